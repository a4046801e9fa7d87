package kernelrt

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
)

// This file has the two ways to end a loop early: the launch's context, and the cancel directive.
//
// A GPU has too many threads for each to read one word in every iteration, least of all a word in the host's
// memory. So there a thread reads it before its first iteration, and then at intervals of time.

// These are the intervals, in microseconds.
const (
	hostInterval   = 2000
	deviceInterval = 20
)

// A timer says when a GPU thread has last read a flag.
type timer struct {
	started bool
	last    uint32
}

// isDue reports whether this is the first call, or the interval has passed since the last that returned true.
func (t *timer) isDue(interval uint32) bool {
	now := clock()
	if t.started && now-t.last < interval {
		return false
	}
	t.started, t.last = true, now
	return true
}

// Poll ends the thread if the launch's context has ended, or another thread has panicked.
func (t *Thread) Poll() {
	if !onGPU() {
		if relaxedLoad(host().Failed) != 0 {
			exitThread()
		}
		return
	}
	// A thread that ends sets State.Failed. So of a team that is starting, only one need ask the host.
	asksHost := t.state.polled.started || t.num == 0
	if l := launch(); t.state.polled.isDue(hostInterval) && (relaxedLoad(&l.State.Failed) != 0 || asksHost && relaxedLoad(&l.Fault.Site) != 0) {
		exitThread()
	}
}

// A Cancellation takes the place of omprt.Cancellation, and has the same methods.
type Cancellation uint32

func (c *Cancellation) Cancel()           { relaxedStore(c, 1) }
func (c *Cancellation) IsCancelled() bool { return relaxedLoad(c) != 0 }

// TeamCancellation takes the place of omprt.TeamCancellation.
func TeamCancellation(t *Thread, own *Cancellation) (shared *Cancellation) {
	switch {
	case t.threads == 1:
		return own
	case onGPU():
		shared = &teamMemory().cancellation
	default:
		address := callHost(abi.TeamCancellation, 0, 0)
		shared = *(**Cancellation)(unsafe.Pointer(&address))
	}
	if t.num == 0 {
		relaxedStore(shared, 0)
	}
	t.Barrier()
	return shared
}

// A Watch is one thread's view of the Cancellation of a [Loop] or [Grid], and has the same methods.
type Watch struct {
	shared *Cancellation
	// These serve GPUs. In vectorised code, seen would make the lanes leave the loop at different times.
	seen bool
	read timer
}

// Watch returns a new view of c.
func (c *Cancellation) Watch() *Watch { return &Watch{shared: c} }

func (w *Watch) Cancel() {
	w.shared.Cancel()
	if onGPU() {
		w.seen = true
	}
}

func (w *Watch) IsCancelled() bool {
	if !onGPU() {
		return w.shared.IsCancelled()
	}
	w.seen = w.seen || w.shared.IsCancelled()
	return w.seen
}

// Until returns the thread to give to a Cancellable loop.
func (t *Thread) Until(w *Watch) *Thread {
	watching := *t
	watching.watch = w
	return &watching
}

// isCancelled reports whether a loop must end before its next iteration.
func (t *Thread) isCancelled(s Split) bool {
	switch {
	case s&Cancellable == 0:
		return false
	case onGPU() && !t.watch.read.isDue(deviceInterval):
		return t.watch.seen
	}
	return t.watch.IsCancelled()
}
