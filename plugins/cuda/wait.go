package cuda

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"github.com/omptarget-go/omptarget/plugins/cuda/internal/cu"
)

// A poll yields between its first queries, because a short sleep can last a millisecond.
// Later it sleeps for a small part of the time that it has waited.
const (
	yieldFor  = 500 * time.Microsecond
	sleepPart = 16
	maxSleep  = 5 * time.Millisecond
)

// await waits for a stream or an event, by its two calls. Unless ctx ends first, the
// work has ended when it returns, whatever the error.
//
// The driver's own wait notices the end soonest. But it cannot be cancelled, and it
// spins on a core, so only a few goroutines at a time use it and the others poll.
func (d *device) await(ctx context.Context, synchronize, query func() cu.Result) (ended bool, err error) {
	r := cu.ErrNotReady
	if ctx.Done() == nil {
		if d.spinners.Add(-1) >= 0 {
			_, r = d.try("", synchronize)
		}
		d.spinners.Add(1)
	}
	// A wait that fails does not say whether the work has ended, so it is followed by others. If
	// they fail too, there is no telling what the device does, and it is given up.
	const patience = 3
	var pause backOff
	for failures := 0; r != cu.Success; _, r = d.try("", query) {
		if r != cu.ErrNotReady {
			failures++
			if r.Sticky() || failures == patience {
				return true, d.lose(r)
			}
			err = cmp.Or(err, d.check("waiting for the GPU", r))
		} else if pause.wait(ctx) && err == nil {
			return false, ctx.Err()
		}
	}
	return true, cmp.Or(d.loss(), err)
}

// A backOff spaces the queries of one wait.
type backOff struct{ start time.Time }

// wait returns at once the first time. Later it pauses, and reports whether ctx has ended.
func (b *backOff) wait(ctx context.Context) bool {
	if b.start.IsZero() {
		b.start = time.Now()
		return false
	}
	if waited := time.Since(b.start); waited < yieldFor {
		runtime.Gosched()
	} else {
		time.Sleep(min(waited/sleepPart, maxSleep))
	}
	return ctx.Err() != nil
}
