package amdgpu

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/hsa"
)

// watched has the open devices of all runtimes.
var watched struct {
	sync.Mutex
	devices []*device // replaced, never changed
	checked time.Time
}

func watch(d *device) {
	watched.Lock()
	defer watched.Unlock()
	watched.devices = append(slices.Clip(watched.devices), d)
}

func unwatch(d *device) {
	watched.Lock()
	defer watched.Unlock()
	watched.devices = slices.DeleteFunc(slices.Clone(watched.devices), func(other *device) bool { return other == d })
}

// handleEvent reports whether waiters will hear of the event. If no device is open it
// is the concern of another library, and ROCr should abort as it does without the plugin.
func handleEvent(e hsa.Event) bool {
	watched.Lock()
	defer watched.Unlock()
	name := "a GPU"
	for _, d := range watched.devices {
		if d.agent == e.Agent {
			name = d.info.UID
		}
	}
	switch e.Type {
	case hsa.MemoryFault:
		lose(everyGPU, fmt.Errorf("memory fault on %s at %#x (%s)", name, e.Address, e.Reasons()))
	case hsa.HardwareException:
		lose(everyGPU, fmt.Errorf("hardware exception on %s", name))
	default:
		return false
	}
	return len(watched.devices) > 0
}

// ringFailed is told of a trap or a bad packet.
func (g *gpu) ringFailed(s hsa.Status) {
	lose(g.agent, fmt.Errorf("a hardware queue of %s has failed: %w", g.info.UID, s))
}

// checkSignal is given a value that the signal of an op has had.
func (g *gpu) checkSignal(value int64) {
	if value < 0 {
		lose(g.agent, fmt.Errorf("a copy has failed on %s (signal %d)", g.info.UID, value))
	}
}

// findFailedCopies is called by whoever has been waiting for long, with no lock held. It may
// be waiting behind a copy that has failed, in its own queue or in one that nobody waits for.
func findFailedCopies() {
	watched.Lock()
	devices, due := watched.devices, time.Since(watched.checked) >= waitSlice
	if due {
		watched.checked = time.Now()
	}
	watched.Unlock()
	if !due {
		return
	}
	for _, d := range devices {
		d.mu.Lock()
		for _, o := range d.ops {
			if o.engine != nil && o.ring == nil {
				d.checkSignal(o.signal.Load())
			}
		}
		d.mu.Unlock()
	}
}

// halt stops the kernels of a device that is lost. The mutex is held.
func (d *device) halt() {
	if d.halted {
		return
	}
	d.halted = true
	for _, r := range d.rings {
		_ = r.Inactivate() // Nothing else could be done.
	}
}

// abandon returns the error for an engine of a lost device, once none of its ops can touch
// memory any more. It may unlock the mutex meanwhile.
//
// Kernels can be stopped, but copies cannot. So it follows the chain for as long as that
// moves, and leaves the rest pending for ever.
func (e *engine) abandon() error {
	d := e.device
	d.halt()
	patience := 500 * time.Millisecond
	for _, o := range d.ops { // A copy may be behind all others. They get a nanosecond for each byte.
		patience += time.Duration(o.size)
	}
	for e.first != nil && e.stuck == nil {
		o := e.first
		o.refs++
		kernel, isCopy := o.kernel, o.ring == nil
		d.mu.Unlock()
		ended := o.signal.Load() == 0 || isCopy && d.outwait(o.signal, patience)
		d.mu.Lock()
		switch {
		case ended:
			d.retire(o, o)
		case kernel != "":
			e.stuck = fmt.Errorf("kernel %s did not end: %w", kernel, d.lost())
		default:
			e.stuck = d.lost()
		}
		d.unref(o)
	}
	return cmp.Or(e.stuck, d.lost())
}

// stuckOn reports whether a copy that will never run names a part of the range, which then
// stays allocated or locked. The rest of a lost device's memory can be given back.
func stuckOn(begin, size uintptr) bool {
	if !anyLost() {
		return false
	}
	watched.Lock()
	devices := watched.devices
	watched.Unlock()
	return slices.ContainsFunc(devices, func(d *device) bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return d.lost() != nil && slices.ContainsFunc(d.ops, func(o *op) bool {
			overlaps := func(p uintptr) bool { return p < begin+size && begin < p+o.size }
			return o.size > 0 && (overlaps(o.dst) || overlaps(o.src) || o.host != nil && overlaps(raw.Address(o.host)))
		})
	})
}

// outwait reports whether a copy ends in time.
func (d *device) outwait(s hsa.Signal, patience time.Duration) bool {
	deadline := time.Now().Add(patience)
	for {
		if value := s.Wait(d.ticks(waitSlice), hsa.Blocked); value < 1 || time.Now().After(deadline) {
			return value == 0
		}
	}
}
