package cuda

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"github.com/omptarget-go/omptarget/plugins/cuda/internal/cu"
)

// A goroutine that polls the GPU only yields between its first queries, because even a short sleep can
// last a millisecond. After yieldFor it sleeps for 1/sleepPart of the time that it has waited, up to maxSleep.
const (
	yieldFor  = 500 * time.Microsecond
	sleepPart = 16
	maxSleep  = 5 * time.Millisecond
)

// await waits for a stream or an event, given the driver's blocking call and its query for it. Unless ctx
// ends first, the work has ended when await returns, whatever the error.
//
// The blocking call notices the end soonest. But it cannot be cancelled, and it
// spins on a core, so only a few goroutines at a time use it and the others poll.
func (d *device) await(ctx context.Context, synchronize, query func() cu.Result) (ended bool, err error) {
	r := cu.ErrNotReady
	if ctx.Done() == nil {
		if d.spinSlots.Add(-1) >= 0 {
			_, r = d.try("", synchronize)
		}
		d.spinSlots.Add(1)
	}
	// A wait that fails does not say whether the work has ended, so queries follow it. If they
	// fail too, the state of the device is unknown, and the context is marked as lost.
	const maxFailures = 3
	var pause backOff
	failures := 0
	for r != cu.Success {
		if r != cu.ErrNotReady {
			failures++
			if r.Sticky() || failures == maxFailures {
				return true, d.markLost(r)
			}
			err = cmp.Or(err, d.check("waiting for the GPU", r))
		} else if pause.wait(ctx) && err == nil {
			return false, ctx.Err()
		}
		_, r = d.try("", query)
	}
	return true, cmp.Or(d.lostError(), err)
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
