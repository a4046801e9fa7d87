package amdgpu

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/hsa"
)

// An op is one copy, kernel or barrier, with the signal that the GPU takes from 1 to 0
// when it has run. The ops of an engine form a chain in which each waits on the GPU for the one
// before it, so the host need only wait for the last.
//
// An op is pending from its submission until the host has seen it end, and retires it. It
// goes back to the device's idle list with its last reference, and not before: if its signal
// were set to 1 again too soon, whatever depends on it would miss the 0.
//
// The functions in this file are called with the device's mutex held, except waitFor.
type op struct {
	signal hsa.Signal // never changes
	refs   int        // one of its own, one for each op that depends on it, one for each waiter

	engine *engine // nil unless pending
	next   *op     // the next pending op of the engine
	deps   [2]*op  // the engine's previous op, and an op of another engine; either may be nil
	buffer []byte  // from the device's buffers, or nil

	ring   *ring  // nil for a copy
	kernel string // the kernel's name, for errors

	dst, src, size uintptr // of a copy; for a rectangle, size covers the side with the larger pitch
	host           []byte  // the host memory of a copy, which this reference keeps alive
	betweenGPUs    bool    // It is counted in losses.crossing.
}

func (d *device) addOp() error {
	signal, err := hsa.NewSignal()
	if err == nil {
		o := &op{signal: signal}
		d.ops, d.idle = append(d.ops, o), append(d.idle, o)
	}
	return err
}

// newOp returns an op with one reference, which depends on deps, and has a buffer
// of that size unless it is 0.
func (d *device) newOp(deps [2]*op, bufferSize uintptr) (*op, error) {
	if len(d.idle) == 0 {
		if err := d.addOp(); err != nil {
			return nil, err
		}
	}
	var buffer []byte
	if bufferSize > 0 {
		var err error
		buffer, err = d.buffers.take(bufferSize)
		if err != nil {
			return nil, err
		}
	}
	o := pop(&d.idle)
	o.refs, o.deps, o.buffer = 1, deps, buffer
	for _, dep := range deps {
		if dep != nil {
			dep.refs++
		}
	}
	o.signal.Store(1)
	return o, nil
}

// signalOf returns the signal of o. If o is nil it returns 0, which ROCr takes as no signal.
func signalOf(o *op) hsa.Signal {
	if o == nil {
		return 0
	}
	return o.signal
}

// drop releases the dependencies, the buffer and the own reference of an op that has ended, or was never submitted.
func (d *device) drop(o *op) {
	for _, dep := range o.deps {
		if dep != nil {
			d.unref(dep)
		}
	}
	if o.buffer != nil {
		d.buffers.put(o.buffer)
	}
	if o.betweenGPUs {
		o.betweenGPUs = false
		losses.crossing.Add(-1)
	}
	o.engine, o.next, o.deps, o.buffer = nil, nil, [2]*op{}, nil
	o.ring, o.kernel, o.size, o.host = nil, "", 0, nil
	d.unref(o)
}

func (d *device) unref(o *op) {
	o.refs--
	if o.refs == 0 {
		d.idle = append(d.idle, o)
	}
}

// retire retires last, which has ended, and all ops that it has waited for, directly or not.
// seen is an op whose signal the caller has read as 0, so that it need not be read again.
func (d *device) retire(last, seen *op) {
	for last.engine != nil {
		e := last.engine
		o := e.first
		if other := o.deps[1]; other != nil {
			d.retire(other, seen)
		}
		// AMD's GPUs never get past a failed copy, but the HSA standard lets a barrier do so. So check each copy.
		if o.ring == nil && o != seen {
			d.checkSignal(o.signal.Load())
		}
		if i := slices.Index(d.blits, o); i >= 0 {
			d.blits = slices.Delete(d.blits, i, i+1)
		}
		e.first = o.next
		if e.first == nil {
			e.last = nil
		}
		e.retired++
		if d.lost() == nil {
			e.retiredBeforeLoss = e.retired
		}
		d.drop(o)
	}
}

// await waits for a pending op, and retires it. It unlocks the mutex while it waits.
func (d *device) await(ctx context.Context, o *op) error {
	e := o.engine
	o.refs++
	defer d.unref(o)
	d.mu.Unlock()
	err := d.waitFor(ctx, o.signal)
	d.mu.Lock()
	if err == nil {
		d.retire(o, o)
	}
	if d.lost() != nil { // This holds even if o has ended, because a copy that faults may still complete.
		return e.abandon()
	}
	return err
}

// A wait in the driver cannot be interrupted, so a long wait is made of slices. Between them the waiter
// checks its context, and looks for failures. ROCr spins for the first 200 µs of a slice, then
// sleeps whole milliseconds, and spins for the rest. This length leaves little to spin for.
const waitSlice = 10*time.Millisecond + 250*time.Microsecond

// waitFor returns nil when the signal is 0.
func (d *device) waitFor(ctx context.Context, s hsa.Signal) error {
	spin := d.plugin.cfg.AMDGPUBusyWait
	start := time.Now()
	for waited := time.Duration(0); ; waited = time.Since(start) {
		if waited >= waitSlice {
			findFailedCopies()
		}
		if err := cmp.Or(d.lost(), ctx.Err()); err != nil {
			return err
		}
		slice, state := waitSlice, hsa.Blocked
		if waited < spin {
			slice, state = min(spin-waited, waitSlice), hsa.Active
		}
		value := s.Wait(d.ticks(slice), state)
		if value == 0 {
			return nil
		}
		d.checkSignal(value)
	}
}

func (d *device) ticks(t time.Duration) uint64 {
	return uint64(t.Seconds() * float64(d.system.frequency))
}
