package pluginlayer_test

import (
	"fmt"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/expect"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// deviceOf returns device 0 of a new runtime. The test must leave nothing on it.
func deviceOf(t *testing.T, plugin rtl.Plugin) *target.Device {
	provider := rtl.Provider{Name: "fake", New: func(envcfg.Config) rtl.Plugin { return plugin }}
	runtime, err := target.New(target.Config{Config: envcfg.Default(), Providers: []rtl.Provider{provider}})
	expect.NoError(t, err)
	d, err := runtime.Device(0)
	expect.NoError(t, err)
	t.Cleanup(func() {
		blocks := d.PoolStats(target.DeviceMemory).Blocks + d.PoolStats(target.HostMemory).Blocks
		if blocks != 0 || len(d.Mappings()) != 0 || len(d.Pinned()) != 0 {
			t.Errorf("left over: %d blocks, entries %v, pins %v", blocks, d.Mappings(), d.Pinned())
		}
		expect.NoError(t, runtime.Close())
	})
	return d
}

func TestConstructBatchesItsSmallClauses(t *testing.T) {
	const clauses, pitch = 40, 128
	for name, place := range map[string]func(int) int{
		"ascending":  func(i int) int { return i },
		"descending": func(i int) int { return clauses - 1 - i },
		"shuffled":   func(i int) int { return i * 17 % clauses },
	} {
		for _, isBare := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " bare=", isBare), func(t *testing.T) {
				fake := fakegpu.New(t)
				fake.Bare = isBare
				d := deviceOf(t, fake)
				host, want := expect.Noise(1, clauses*pitch), expect.Noise(1, clauses*pitch)
				part := func(b []byte, i int) []byte { return b[place(i)*pitch+i%5:][:1+2*i] }
				var list []target.Clause
				for i := range clauses {
					list = append(list, target.Slice(target.ToFrom, part(host, i)))
				}
				region, err := d.Data(list...)
				expect.NoError(t, err)
				for i := range clauses {
					there := target.MappedSlice(d, part(host, i))
					expect.Bytes(t, there, part(host, i))
					copy(there, expect.Noise(byte(i), len(there)))
					copy(part(want, i), there)
				}
				expect.NoError(t, region.End())
				expect.Bytes(t, host, want)
				if up, down := fake.Calls(fakegpu.Upload), fake.Calls(fakegpu.Download); up != 1 || down != 1 {
					t.Errorf("%d uploads and %d downloads, want one of each", up, down)
				}
			})
		}
	}
}

// Data that holds pointers is uploaded from an image that the runtime makes.
func TestConstructsImageLivesUntilWait(t *testing.T) {
	type node struct {
		Value int
		Next  *int
	}
	d := deviceOf(t, tapped{fakegpu.New(t), weakly(t)})
	region, err := d.Data(target.Slice(target.To, make([]node, 2*kib)), target.Slice(target.To, make([]node, 64*kib)))
	expect.NoError(t, err)
	expect.NoError(t, region.End())
}
