package suite

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/omptarget-go/omptarget/internal/base/osmem"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// An Outcome is how a case has ended. With neither field set it has passed.
type Outcome struct {
	Skipped  string   // why it did not run
	Failures []string // each with its position
}

// Run runs c in this process. The caller has started the process with c.Env in its environment, and
// with standard error going to the file named stderr. Requiring unified memory cannot be undone, so
// either all cases of one process need UnifiedMemory, or none does.
func Run(c *Case, stderr string) Outcome {
	t := &T{Runtime: target.Default(), stderr: stderr}
	t.Dev, _ = t.Runtime.DefaultDevice()
	if t.Dev == nil {
		// The runner has checked that there is a default device without c.Env, so the case has
		// removed it on purpose.
		t.Dev = t.Runtime.Host()
	}
	if skipReason := t.meetNeeds(c.Needs); skipReason != "" {
		return Outcome{Skipped: skipReason}
	}
	t.protect(func() {
		if c.Needs&UnifiedMemory != 0 {
			t.Must(t.Runtime.Require(target.UnifiedSharedMemory))
		}
		before := resourcesOf(t.Runtime)
		t.protect(func() { c.Run(t) })
		for _, f := range slices.Backward(t.cleanups) {
			t.protect(f)
		}
		t.check(t.checks > 0, "the case has checked nothing")
		if !t.failed() {
			Equal(t, "what the runtime holds after the case", resourcesOf(t.Runtime), before)
		}
	})
	return Outcome{Failures: t.failures}
}

// meetNeeds sets t.Other if the case needs it. It returns the reason to skip the case, or "".
func (t *T) meetNeeds(needs Needs) (skipReason string) {
	for _, p := range t.Runtime.Plugins() {
		if i := slices.Index(p.Devices, t.Dev); i >= 0 && len(p.Devices) > 1 && needs&TwoDevices != 0 {
			t.Other = p.Devices[(i+1)%len(p.Devices)]
		}
	}
	switch info := t.Dev.Info(); {
	case needs&Kernels != 0 && !info.RunsGo && compiled.Program.CheckGPU(info.Arch) != nil:
		return "the device cannot run Go kernels, and they were not compiled for " + info.Arch
	case needs&TwoDevices != 0 && t.Other == nil:
		return "the plugin has only one device"
	case needs&UnifiedMemory != 0 && !info.UnifiedMemory:
		return "the device has no unified memory"
	case needs&Locks != 0 && !hasLocks(t.Dev):
		return "the plugin cannot lock host memory"
	}
	return ""
}

// hasLocks reports whether d's plugin can lock memory at all. Any other failure is left for the case to report.
func hasLocks(d *target.Device) bool {
	sample := make([]byte, 64)
	_, err := target.Lock(d, sample)
	if err == nil {
		err = target.Unlock(d, sample)
	}
	return !errors.Is(err, errors.ErrUnsupported)
}

// protect calls f on a new goroutine, because [T.Must] ends the goroutine that calls it. It fails
// the case if f panics, or ends its goroutine without having recorded a failure.
func (t *T) protect(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		returned := false
		defer func() {
			if v := recover(); v != nil {
				t.check(false, "panic: %v\n%s", v, debug.Stack())
			} else if !returned && !t.failed() {
				t.check(false, "the case has ended its goroutine early")
			}
		}()
		f()
		returned = true
	}()
	<-done
}

func (t *T) failed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.failures) > 0
}

// resources lists all that a runtime holds. Run compares the lists from before and after a case to
// find leaks. The entries of `declare target` variables are in both.
type resources struct {
	Default int // the number of the default device
	Entries []string
	Pinned  []string
	Blocks  []string
	Locked  uintptr // bytes that the CPU devices have locked
}

func resourcesOf(r *target.Runtime) (s resources) {
	if d, err := r.DefaultDevice(); err == nil {
		s.Default = d.Num()
	}
	for _, p := range r.Plugins() {
		for _, d := range p.Devices {
			for _, m := range d.Mappings() {
				s.Entries = append(s.Entries, fmt.Sprintf("device %d: %s from %v, %d bytes, counts %d and %d",
					d.Num(), m.Name, m.Source, m.Size, m.Dynamic, m.Hold))
			}
			for _, p := range d.Pinned() {
				s.Pinned = append(s.Pinned, fmt.Sprintf("device %d: %d bytes at %#x, for %d mappings and %d locks",
					d.Num(), p.Size, p.Host, p.Mappings, p.Locks))
			}
			for _, kind := range []rtl.Kind{rtl.DeviceMemory, rtl.HostMemory, rtl.SharedMemory} {
				if pool := d.PoolStats(kind); pool.Blocks != 0 {
					s.Blocks = append(s.Blocks, fmt.Sprintf("device %d: %d of %v memory, %v in all", d.Num(), pool.Blocks, kind, pool.Live))
				}
			}
		}
	}
	s.Locked = osmem.Locked()
	return s
}
