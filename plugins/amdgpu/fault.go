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

// openDevices lists the open devices of all runtimes, for the code that looks for failures.
var openDevices struct {
	sync.Mutex
	devices []*device // The slice is replaced and never changed, so it can be read after unlocking.
	checked time.Time // when findFailedCopies last searched
}

func addOpenDevice(d *device) {
	openDevices.Lock()
	defer openDevices.Unlock()
	openDevices.devices = append(slices.Clip(openDevices.devices), d)
}

func removeOpenDevice(d *device) {
	openDevices.Lock()
	defer openDevices.Unlock()
	openDevices.devices = slices.DeleteFunc(slices.Clone(openDevices.devices), func(other *device) bool { return other == d })
}

// handleEvent handles one of ROCr's system events, and reports whether the plugin's waiters will get it as
// an error. If no device is open, the event concerns another library, and ROCr should abort the process
// as it does without the plugin.
func handleEvent(e hsa.Event) bool {
	openDevices.Lock()
	defer openDevices.Unlock()
	name := "a GPU"
	for _, d := range openDevices.devices {
		if d.agent == e.Agent {
			name = d.info.UID
		}
	}
	switch e.Type {
	case hsa.MemoryFault:
		markLost(everyGPU, fmt.Errorf("memory fault on %s at %#x (%s)", name, e.Address, e.Reasons()))
	case hsa.HardwareException:
		markLost(everyGPU, fmt.Errorf("hardware exception on %s", name))
	default:
		return false
	}
	return len(openDevices.devices) > 0
}

// ringFailed is ROCr's callback for a trap or a bad packet in one of the GPU's rings.
func (g *gpu) ringFailed(s hsa.Status) {
	markLost(g.agent, fmt.Errorf("a hardware queue of %s has failed: %w", g.info.UID, s))
}

// checkSignal marks the GPU as lost if value, which was read from an op's signal, says that a copy has failed.
func (g *gpu) checkSignal(value int64) {
	if value < 0 {
		markLost(g.agent, fmt.Errorf("a copy has failed on %s (signal %d)", g.info.UID, value))
	}
}

// findFailedCopies checks the signals of all pending copies. A goroutine that has waited for long calls
// it, with no lock held. ROCr has no callback for a failed copy, and the goroutine may be waiting behind
// one, in its own queue or in a queue that nobody waits for.
func findFailedCopies() {
	openDevices.Lock()
	devices, due := openDevices.devices, time.Since(openDevices.checked) >= waitSlice
	if due {
		openDevices.checked = time.Now()
	}
	openDevices.Unlock()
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
// Kernels can be stopped, but copies cannot. So abandon waits for the pending ops in order, for as
// long as they end. The first op that does not end, and all that follow it, stay pending for ever.
func (e *engine) abandon() error {
	d := e.device
	d.halt()
	timeout := 500 * time.Millisecond
	for _, o := range d.ops { // A copy may be queued behind all others, so allow a nanosecond for each pending byte.
		timeout += time.Duration(o.size)
	}
	for e.first != nil && e.stuck == nil {
		o := e.first
		o.refs++
		kernel, isCopy := o.kernel, o.ring == nil
		d.mu.Unlock()
		ended := o.signal.Load() == 0 || isCopy && d.waitForCopy(o.signal, timeout)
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

// usedByStuckCopy reports whether a copy that will never run refers to a part of the range. Such a range
// must stay allocated or locked. The rest of a lost device's memory can be released.
func usedByStuckCopy(begin, size uintptr) bool {
	if !anyLost() {
		return false
	}
	openDevices.Lock()
	devices := openDevices.devices
	openDevices.Unlock()
	return slices.ContainsFunc(devices, func(d *device) bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return d.lost() != nil && slices.ContainsFunc(d.ops, func(o *op) bool {
			overlaps := func(p uintptr) bool { return p < begin+size && begin < p+o.size }
			return o.size > 0 && (overlaps(o.dst) || overlaps(o.src) || o.host != nil && overlaps(raw.Address(o.host)))
		})
	})
}

// waitForCopy waits for a copy's signal, and reports whether the copy has succeeded within the timeout.
func (d *device) waitForCopy(s hsa.Signal, timeout time.Duration) bool {
	deadline := time.Now().Add(timeout)
	for {
		if value := s.Wait(d.ticks(waitSlice), hsa.Blocked); value < 1 || time.Now().After(deadline) {
			return value == 0
		}
	}
}
