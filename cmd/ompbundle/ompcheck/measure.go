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

// A measurement is the time of one piece of work, done in two ways.
type measurement struct {
	Work       string
	Bytes      envcfg.Bytes // that it moves, or 0
	Ours, Base time.Duration
}

// A rig is the first device, through the runtime and through bare calls. Its methods
// do nothing after the first failure.
type rig struct {
	subject
	runtimes     []*target.Runtime
	host, device *target.Device
	image        *target.Image
	gpu          bare.GPU
	err          error
}

func (s subject) measure(benchmark func(*rig)) error {
	r := &rig{subject: s}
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

func (r *rig) check(err error) {
	if r.err == nil {
		r.err = err
	}
}

// open makes a runtime, and returns its host and its first device.
func (r *rig) open(settings envcfg.Config) (host, device *target.Device) {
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

// bare runs f as a C program would: on one thread, which has been prepared once.
func (r *rig) bare(f func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	r.gpu.Enter()
	f()
}

// A way does the work n times, and returns how long that took.
type way func(n int) time.Duration

func (r *rig) repeat(work func() error) way {
	return func(n int) time.Duration {
		began := time.Now()
		for i := 0; i < n && r.err == nil; i++ {
			r.err = work()
		}
		return time.Since(began)
	}
}

// repeatBare adds the wait.
func (r *rig) repeatBare(work func()) way {
	repeat := r.repeat(func() error {
		work()
		return r.gpu.Wait()
	})
	return func(n int) (took time.Duration) {
		r.bare(func() { took = repeat(n) })
		return took
	}
}

// compare reports the medians of rounds in which the two ways take turns, so that a
// change in the machine's clocks or load falls on both.
func (r *rig) compare(work string, bytes int, ours, base way) {
	rounds, round := 9, 15*time.Millisecond
	if r.short {
		rounds, round = 1, 0
	}
	var medians [2]time.Duration
	var times [2][]time.Duration
	var counts [2]int
	ways := [2]way{ours, base}
	for i, do := range ways {
		do(1) // The first time allocates, loads and faults pages in.
		counts[i] = int(max(1, round/max(do(2)/2, time.Microsecond)))
	}
	for range rounds {
		for i, do := range ways {
			times[i] = append(times[i], do(counts[i])/time.Duration(counts[i]))
		}
	}
	for i := range ways {
		medians[i] = slices.Sorted(slices.Values(times[i]))[rounds/2]
	}
	if r.err == nil {
		r.err = message{Measurement: &measurement{work, envcfg.Bytes(bytes), medians[0], medians[1]}}.send()
	}
}
