package target

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/omptarget-go/omptarget/internal/abi"
)

// Context is ompx_context: the construct fails with the error of ctx if ctx has ended before the
// construct starts, or before its kernel has finished. As after a panic, nothing is then copied back,
// and no reduction is combined. A running kernel stops where it calls [Thread.Poll] or waits for
// other threads. The clause cannot stand in [Device.Exit], and does not apply to [Region.End].
func Context(ctx context.Context) Clause {
	switch {
	case ctx == nil:
		return bad("the context is nil")
	case ctx.Done() == nil: // It can never end.
		return Clause{}
	}
	return wideClause{kind: contextClause, extra: ctx}.box()
}

// contextError returns the error of a context that has ended, with its cause if it has one.
func contextError(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	switch {
	case cause == nil:
		return err
	case errors.Is(cause, err):
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}

// Poll ends the thread if the launch's [Context] has ended. After another thread's panic it does so
// within about a thousand calls. It costs little more than a bounds check.
func (t *Thread) Poll() {
	t.clock.skips--
	if t.clock.skips < t.run.leastSkips.Load() { // One comparison keeps the method small enough to inline.
		t.pollSlowly()
	}
}

// A pollClock makes Poll read the time only now and then.
type pollClock struct {
	skips, interval int32         // the calls that are left before the next reading, and those between two readings
	left            time.Duration // until the deadline, at the last reading
}

// pollSlowly also yields to the timer of a deadline that has passed. While kernels occupy all
// processors, Go would run that timer only after a time slice of 10 to 20 ms.
func (t *Thread) pollSlowly() {
	const maxInterval, maxGap = 1024, 200 * time.Microsecond
	k, c := t.checked().run, &t.clock
	c.skips = maxInterval
	if !k.deadline.IsZero() {
		left := time.Until(k.deadline)
		if gap := c.left - left; 0 <= gap && gap < maxGap {
			c.interval = min(2*c.interval+1, maxInterval)
		} else {
			c.interval = 0
		}
		c.skips, c.left = c.interval, left
		if left <= 0 && k.failure.Load() == nil {
			runtime.Gosched()
		}
	}
	if k.failure.Load() != nil {
		panic(errAbandoned)
	}
}

// stopped is the failure of a kernel whose context has ended.
var stopped = new(PanicError)

// watchContext makes the kernel fail when its context ends, from now until endWatch.
func (k *kernelRun) watchContext() {
	if k.ctx == nil {
		return
	}
	if k.ctx.Err() != nil { // It has ended while the data was being copied.
		k.stop()
	}
	k.deadline, _ = k.ctx.Deadline()
	told := make(chan struct{})
	unregister := context.AfterFunc(k.ctx, func() {
		defer close(told)
		k.stop()
	})
	k.stopWatching = func() {
		if !unregister() {
			<-told
		}
	}
}

// stop tells the threads of every form that the context has ended.
func (k *kernelRun) stop() {
	k.failure.CompareAndSwap(nil, stopped)
	k.leastSkips.Store(math.MaxInt32)
	if k.gpu != nil {
		atomic.CompareAndSwapUint64(&k.workspace.fault.Site, 0, abi.Stopped)
	}
}

// endWatch decides whether the context has ended a kernel that is no longer running. The results
// are combined and copied back only afterwards, so a later end changes nothing.
func (k *kernelRun) endWatch() {
	if k.stopWatching == nil {
		return
	}
	k.stopWatching()
	k.stopWatching, k.deadline = nil, time.Time{}
	k.leastSkips.Store(0)
	if k.ctx.Err() != nil {
		k.failure.CompareAndSwap(nil, stopped)
	}
}
