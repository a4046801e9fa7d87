package conformance

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/rtl"
)

// A countingKernel is a kernel that counts how often each team has run.
type countingKernel struct {
	runs     [5]atomic.Int32
	whenDone [][5]int32 // the values of runs at each call of Done
}

func (t *countingKernel) Do(team int) { t.runs[team].Add(1) }

func (t *countingKernel) Done() {
	var runs [5]int32
	for i := range runs {
		runs[i] = t.runs[i].Load()
	}
	t.whenDone = append(t.whenDone, runs)
}

func checkGoKernels(c *checker) {
	q := c.queue(c.driver)
	body := new(countingKernel)
	err := q.Launch(&rtl.Launch{Kernel: &rtl.Kernel{Name: "tally"}, Teams: len(body.runs), Threads: 1, Body: body})
	if !c.devices[0].RunsGo {
		if !errors.Is(err, rtl.ErrWrongImage) {
			c.faultf("a Go kernel on a device without RunsGo gives %v, want ErrWrongImage", err)
		}
		return
	}
	c.must("Launch", err)
	c.wait(q)
	if !slices.Equal(body.whenDone, [][5]int32{{1, 1, 1, 1, 1}}) {
		c.faultf("at each call of Done the teams had run %v times, want one call after one run each", body.whenDone)
	}
}

// loadProbe loads the first of c.probes that the device accepts. A probe is an image compiled from
// [ProbeSource].
func (c *checker) loadProbe(loader rtl.Loader) rtl.Module {
	var refusals error
	for _, probe := range c.probes {
		m, err := loader.Load(probe)
		if !errors.Is(err, rtl.ErrWrongImage) {
			c.must("Load", err)
			c.cleanup("Unload", m.Unload)
			return m
		}
		refusals = errors.Join(refusals, err)
	}
	c.stop("the plugin loads images, and none of the %d probes is for it: %v", len(c.probes), refusals)
	return nil
}

func (c *checker) function(m rtl.Module, name string) rtl.Function {
	f, err := m.Function(name)
	c.must("Function "+name, err)
	if f.MaxThreads() < 1 {
		c.stop("%s has a MaxThreads of %d", name, f.MaxThreads())
	}
	return f
}

func checkImages(c *checker) {
	loader, ok := c.driver.(rtl.Loader)
	if !ok {
		return
	}
	for _, junk := range []string{"no image at all", "\x7fELF\x02\x01\x01"} {
		if m, err := loader.Load([]byte(junk)); err == nil {
			c.faultf("Load takes %q", junk)
			c.cleanup("Unload", m.Unload)
		}
	}
	// The image is loaded twice, to check that each module has its own copy of probe_bias.
	m, second := c.loadProbe(loader), c.loadProbe(loader)
	if _, err := m.Function("probe_missing"); !errors.Is(err, rtl.ErrNoSymbol) {
		c.faultf("a missing function gives %v, want ErrNoSymbol", err)
	}
	if _, _, err := m.Variable("probe_missing"); !errors.Is(err, rtl.ErrNoSymbol) {
		c.faultf("a missing variable gives %v, want ErrNoSymbol", err)
	}
	q := c.queue(c.driver)
	bias, size, err := m.Variable("probe_bias")
	c.must("Variable probe_bias", err)
	if size != 8 {
		c.stop("probe_bias has %d bytes, want 8", size)
	}
	c.same("probe_bias", c.get(q, bias, 8), encode([]uint32{7, 11}))
	c.put(q, bias+4, encode(uint32(1000)))
	c.checkLaunchSizes(q, c.function(m, "probe_shape"), 1000)
	c.checkLaunchSizes(q, c.function(second, "probe_shape"), 11)
	c.checkLaunchOrder(q, c.function(m, "probe_step"))
}

func encode[T any](v T) []byte {
	b, _ := binary.Append(nil, binary.NativeEndian, v) // Every caller's type has a fixed size.
	return b
}

// checkLaunchSizes launches probe_shape with several numbers of teams and threads. Each thread
// reports those two numbers, and a third that tests team memory, barriers and variables: the number
// of the thread at the opposite end of its team, plus probe_bias[1]. bias is the value that
// probe_bias[1] should have.
func (c *checker) checkLaunchSizes(q rtl.Queue, f rtl.Function, bias uint32) {
	for _, size := range [][2]int{{1, 1}, {3, 33}, {2, 256}} {
		teams, threads := uint32(size[0]), uint32(min(size[1], f.MaxThreads()))
		var want []uint32
		for i := range teams * threads {
			opposite := i/threads*threads + threads - 1 - i%threads
			want = append(want, teams, threads, opposite+bias)
		}
		out := c.alloc(c.driver, rtl.DeviceMemory, 4*len(want))
		c.launch(q, &rtl.Launch{Kernel: &rtl.Kernel{Name: "probe_shape"}, Teams: int(teams), Threads: int(threads),
			Function: f, Args: encode(uint64(out)), TeamMemory: 4 * uintptr(threads)})
		c.same(fmt.Sprintf("what %d teams of %d threads report", teams, threads), c.get(q, out, 4*len(want)), encode(want))
	}
}

// checkLaunchOrder checks that launches and copies run in the order in which they were enqueued,
// and that each launch gets its own arguments. f is probe_step, which computes y = y*factor + x, so
// any other order gives another result.
func (c *checker) checkLaunchOrder(q rtl.Queue, f rtl.Function) {
	const n, launches = 50, 600
	type arguments struct {
		Y, X      uint64
		N, Factor uint32
	}
	x, y := c.alloc(c.driver, rtl.SharedMemory, 4*n), c.alloc(c.driver, rtl.DeviceMemory, 4*n)
	kernel := &rtl.Kernel{Name: "probe_step"}
	want, addend := make([]uint32, n), make([]uint32, n)
	c.put(q, y, encode(want))
	uploads := 0
	for i := range uint32(launches) {
		if i%7 == 0 {
			for j := range addend {
				addend[j] = i + uint32(j)
			}
			c.must("Upload", q.Upload(x, c.pageable(encode(addend))))
			uploads++
		}
		for j := range want {
			want[j] = want[j]*(2*i+3) + addend[j]
		}
		c.launch(q, &rtl.Launch{Kernel: kernel, Teams: 2, Threads: 1, Function: f, Args: encode(arguments{uint64(y), uint64(x), n, 2*i + 3})})
	}
	c.same(fmt.Sprintf("the result of %d launches after %d uploads", launches, uploads), c.get(q, y, 4*n), encode(want))
}
