package amdgpu

import (
	"context"
	"errors"
	"sync"

	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/hsa"
	"github.com/omptarget-go/omptarget/rtl"
)

// Once maxPending ops of a device are in use, an engine with more than fewPending pending ops waits for
// the older half of them before it takes another. That bounds the number of signals, because only
// 4096 signals in a process can wake a sleeping thread.
const (
	maxPending = 2048
	fewPending = 8
)

// An engine is a queue as the GPU sees it: a chain of ops on memory that the GPU can reach.
// The device's mutex guards it.
type engine struct {
	device             *device
	first, last        *op    // the ends of the list of pending ops
	submitted, retired uint64 // the numbers of ops so far
	retiredBeforeLoss  uint64 // how many were retired before the GPU was lost
	ring               *ring  // the ring that its packets go to until the next wait, or nil
	stuck              error  // set by abandon once the first pending op is known never to end
}

// waitForRoom returns when the engine may take another op. It may unlock the mutex meanwhile.
func (e *engine) waitForRoom() error {
	d, pending := e.device, e.submitted-e.retired
	if len(d.ops)-len(d.idle) < maxPending || pending <= fewPending {
		return d.lost()
	}
	middle := e.first
	for range pending / 2 {
		middle = middle.next
	}
	return d.await(context.Background(), middle)
}

// push appends an op that has been submitted to the pending list.
func (e *engine) push(o *op) {
	o.engine = e
	if e.last == nil {
		e.first = o
	} else {
		e.last.next = o
	}
	e.last = o
	e.submitted++
}

func (e *engine) Wait(ctx context.Context) error {
	e.device.mu.Lock()
	defer e.device.mu.Unlock()
	err := e.waitUpTo(ctx, e.last, e.submitted)
	if e.last == nil && e.ring != nil {
		e.ring.users--
		e.ring = nil
	}
	return err
}

// waitUpTo waits for the engine's first n ops. o is the nth, and is used only if it is still pending.
func (e *engine) waitUpTo(ctx context.Context, o *op, n uint64) error {
	switch {
	case n > e.retired:
		return e.device.await(ctx, o)
	case n > e.retiredBeforeLoss:
		return e.abandon()
	}
	return nil
}

// A marker is a position in an engine's chain. It costs the GPU nothing, and has no signal of its own.
type marker struct {
	engine *engine
	count  uint64 // the number of ops before it
	last   *op    // the last of those ops; once that is retired it may be reused, so see pending first
}

var markers = sync.Pool{New: func() any { return new(marker) }}

func (e *engine) Record() (rtl.Marker, error) {
	m := markers.Get().(*marker)
	e.device.mu.Lock()
	defer e.device.mu.Unlock()
	*m = marker{e, e.submitted, e.last}
	return m, nil
}

func (m *marker) Wait(ctx context.Context) error {
	m.engine.device.mu.Lock()
	defer m.engine.device.mu.Unlock()
	return m.engine.waitUpTo(ctx, m.last, m.count)
}

func (m *marker) Release() {
	*m = marker{}
	markers.Put(m)
}

func (m *marker) pending() bool { return m.count > m.engine.retired }

// After enqueues a barrier, unless the order holds without one.
func (e *engine) After(after rtl.Marker) error {
	d := e.device
	m, ok := after.(*marker)
	if !ok || m.engine.device != d {
		return errors.New("the marker is not one of this device's")
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if m.engine == e || !m.pending() {
		return d.lost()
	}
	if err := e.waitForRoom(); err != nil {
		return err
	}
	r, err := e.ringWithRoom()
	if err != nil || !m.pending() { // The two calls above may have waited, and the marker may be reached by now.
		return err
	}
	o, err := d.newOp([2]*op{e.last, m.last}, 0)
	if err != nil {
		return err
	}
	o.ring = r
	r.Submit(&hsa.Barrier{Dependencies: [5]hsa.Signal{m.last.signal, signalOf(e.last)}, Completion: o.signal}, nil, false)
	e.push(o)
	return nil
}
