package omprt

import (
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/runtime/bridge"
	"github.com/omptarget-go/omptarget/target"
)

// A Cancellation is the flag through which the threads of one loop carry out the cancel directive.
type Cancellation uint32

// Cancel tells the other threads to leave the loop.
func (c *Cancellation) Cancel() { atomic.StoreUint32((*uint32)(c), 1) }

// IsCancelled reports whether a thread has called Cancel.
func (c *Cancellation) IsCancelled() bool { return atomic.LoadUint32((*uint32)(c)) != 0 }

// TeamCancellation returns a cleared flag that the threads of t's team share, or own if t is alone.
// All of them must call it, and must meet at a barrier before they call it again.
func TeamCancellation(t *target.Thread, own *Cancellation) *Cancellation {
	if t.NumThreads() == 1 {
		return own
	}
	shared := bridge.Get[*target.Runtime, *target.Device, *target.Image]().TeamCancellation(t)
	if t.ThreadNum() == 0 {
		atomic.StoreUint32(shared, 0)
	}
	t.Barrier()
	return (*Cancellation)(shared)
}
