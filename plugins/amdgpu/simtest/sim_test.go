package simtest

import (
	_ "embed"
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/plugins/amdgpu"
	"github.com/omptarget-go/omptarget/rtl"
)

//go:embed testdata/kernels.c
var source []byte

// A device is the real plugin's, with the kernels loaded.
type device struct {
	*testing.T
	driver rtl.Driver
	queue  rtl.Queue
	module rtl.Module
}

// simulate runs body for each version of code object. The stand-in for ROCr has no
// host functions here, so only the simulator can produce a result.
func simulate(t *testing.T, body func(*device)) {
	for _, version := range []string{"5", "6"} {
		t.Run("v"+version, func(t *testing.T) {
			standin.ROCr{}.Run(t, func(hsa *standin.HSA) {
				g := &gpu{memory: hsa}
				hsa.OnDispatch(func(d standin.Dispatch) error {
					err := g.execute(d.Packet)
					if err != nil {
						t.Errorf("simulating %s: %v", d.Kernel, err)
					}
					return err
				})
				body(open(t, standin.AMDGCN(t, source, "gfx942", "-mcode-object-version="+version)))
			})
		})
	}
}

func open(t *testing.T, image []byte) *device {
	d := &device{T: t}
	var err error
	d.driver, err = amdgpu.Provider().New(envcfg.Default()).Open(0)
	d.opened(err, func() error { return d.driver.Close() })
	d.module, err = d.driver.(rtl.Loader).Load(image)
	d.opened(err, func() error { return d.module.Unload() })
	d.queue, err = d.driver.NewQueue()
	d.opened(err, func() error { return d.queue.Close() })
	return d
}

func (d *device) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *device) opened(err error, close func() error) {
	d.Helper()
	d.must(err)
	d.Cleanup(func() { d.must(close()) })
}

func encode[T any](value T) []byte {
	b, err := binary.Append(nil, le, value)
	if err != nil {
		panic(fmt.Sprintf("encoding a %T: %v", value, err))
	}
	return b
}

func upload[T any](d *device, values []T) uint64 {
	b := encode(values)
	p, err := d.driver.Alloc(rtl.DeviceMemory, uintptr(len(b)))
	d.opened(err, func() error { return d.driver.Free(rtl.DeviceMemory, p, uintptr(len(b))) })
	d.must(d.queue.Upload(p, rtl.HostBuffer{Bytes: b}))
	return uint64(p)
}

func (d *device) launch(name string, l rtl.Launch) {
	var err error
	l.Function, err = d.module.Function(name)
	d.must(err)
	d.must(d.queue.Launch(&l))
}

// expect is the only place that waits.
func expect[T any](d *device, p uint64, want []T) {
	d.Helper()
	b, got := make([]byte, binary.Size(want)), make([]T, len(want))
	d.must(d.queue.Download(rtl.HostBuffer{Bytes: b}, rtl.Ptr(p)))
	d.must(d.queue.Wait(d.Context()))
	_, err := binary.Decode(b, le, got)
	d.must(err)
	if diff := cmp.Diff(want, got); diff != "" {
		d.Errorf("(-want +got):\n%s", diff)
	}
}

// Three teams of a wave and a half stride through all but the last element.
func TestSaxpy(t *testing.T) {
	const n, a = 1000, 2.7
	type args struct {
		Y, X uint64
		A    float32
		N    uint32
	}
	simulate(t, func(d *device) {
		x, y := make([]float32, n+1), make([]float32, n+1)
		for i := range x {
			x[i], y[i] = float32(i+1)/7, 1/float32(i+1)
		}
		p := args{upload(d, y), upload(d, x), a, n}
		d.launch("saxpy", rtl.Launch{Teams: 3, Threads: 96, Args: encode(p)})
		for i := range n {
			y[i] += float32(a * x[i]) // The conversion keeps Go from fusing the two steps.
		}
		expect(d, p.Y, y)
	})
}

func TestTeamMemoryAndVariable(t *testing.T) {
	const teams, threads = 2, 256
	simulate(t, func(d *device) {
		check := func(bias uint32) {
			d.Helper()
			values, want := make([]uint32, teams*threads), make([]uint32, teams*threads)
			for i := range values {
				values[i] = uint32(i * i)
				want[i/threads*threads+threads-1-i%threads] = 3*values[i] + bias
			}
			p := upload(d, values)
			d.launch("mirror", rtl.Launch{Teams: teams, Threads: threads, TeamMemory: 4 * threads, Args: encode(p)})
			expect(d, p, want)
		}
		check(7) // its initial value
		bias, _, err := d.module.Variable("bias")
		d.must(err)
		d.must(d.queue.Upload(bias, rtl.HostBuffer{Bytes: encode(uint32(1000))}))
		check(1000)
	})
}
