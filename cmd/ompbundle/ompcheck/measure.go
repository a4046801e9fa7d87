package main

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/omptarget-go/omptarget/cmd/ompbundle/internal/bare"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// A measurement is the time of one piece of work, done our way and by a
// baseline.
type measurement struct {
	Work       string
	Bytes      envcfg.Bytes // the bytes that the work moves, or 0
	Ours, Base time.Duration
}

// A harness has the first device open twice: through the runtime, and through
// bare calls of the driver. Its methods do nothing after the first failure.
type harness struct {
	subject
	runtimes     []*target.Runtime
	host, device *target.Device
	image        *target.Image
	gpu          bare.GPU
	err          error
}

// measure opens a harness on the plugin, runs the benchmark, and closes the
// harness.
func (s subject) measure(benchmark func(*harness)) error {
	r := &harness{subject: s}
	r.host, r.device = r.open(s.settings)
	if r.err != nil {
		return r.err
	}
	pattern := "*.ptx"
	if s.provider.Name == "amdgpu" {
		processor, _, _ := strings.Cut(r.device.Info().Arch, ":")
		pattern = processor + ".hsaco"
	}
	images, err := s.images(pattern)
	if err != nil {
		return err
	}
	r.image = target.NewImage(images[0])
	runtime.LockOSThread()
	r.gpu, err = bare.Open(s.provider.Name, images[0])
	runtime.UnlockOSThread()
	if err != nil {
		return err
	}
	benchmark(r)
	for _, rt := range r.runtimes {
		r.check(rt.Close())
	}
	r.bare(func() { r.check(r.gpu.Close()) })
	return r.err
}

// check records err, unless there has been a failure already.
func (r *harness) check(err error) {
	if r.err == nil {
		r.err = err
	}
}

// open makes a runtime, and returns its host and its first device.
func (r *harness) open(settings envcfg.Config) (host, device *target.Device) {
	rt, err := target.New(target.Config{Config: settings, Providers: []rtl.Provider{r.provider}})
	r.check(err)
	if err != nil {
		return nil, nil
	}
	r.runtimes = append(r.runtimes, rt)
	if rt.NumDevices() == 0 {
		r.check(errors.Join(errors.New("there is no device"), rt.Plugins()[0].Reason))
		return nil, nil
	}
	device, err = rt.Device(0)
	r.check(err)
	return rt.Host(), device
}

// bare runs f as a C program would: locked to one OS thread, which is prepared
// once beforehand.
func (r *harness) bare(f func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	r.gpu.Enter()
	f()
}

// A timer does some work n times, and returns how long that took.
type timer func(n int) time.Duration

// repeat returns the timer for work that uses the runtime.
func (r *harness) repeat(work func() error) timer {
	return func(n int) time.Duration {
		began := time.Now()
		for i := 0; i < n && r.err == nil; i++ {
			r.err = work()
		}
		return time.Since(began)
	}
}

// repeatBare returns the timer for work that uses the bare driver. It waits for
// the GPU after each repetition.
func (r *harness) repeatBare(work func()) timer {
	repeat := r.repeat(func() error {
		work()
		return r.gpu.Wait()
	})
	return func(n int) (took time.Duration) {
		r.bare(func() { took = repeat(n) })
		return took
	}
}

// compare sends the parent the median times of ours and base. The two take
// turns over several rounds, so that a change in the machine's clock speed or
// load affects both.
func (r *harness) compare(work string, bytes int, ours, base timer) {
	rounds, round := 9, 15*time.Millisecond
	if r.short {
		rounds, round = 1, 0
	}
	var medians [2]time.Duration
	var times [2][]time.Duration
	var counts [2]int
	timers := [2]timer{ours, base}
	for i, do := range timers {
		do(1) // Warm up: the first run allocates, loads code and faults pages in.
		counts[i] = int(max(1, round/max(do(2)/2, time.Microsecond)))
	}
	for range rounds {
		for i, do := range timers {
			times[i] = append(times[i], do(counts[i])/time.Duration(counts[i]))
		}
	}
	for i := range timers {
		medians[i] = slices.Sorted(slices.Values(times[i]))[rounds/2]
	}
	if r.err == nil {
		r.err = message{Measurement: &measurement{work, envcfg.Bytes(bytes), medians[0], medians[1]}}.send()
	}
}
