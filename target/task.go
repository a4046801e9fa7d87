package target

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
)

// A taskState is the progress of a task: waiting, perhaps inFlight, and then ended.
//
// A kernel that moves no data is in flight once it is enqueued on its device. Kernels on the same
// device that depend on it need not wait for the host to see it end: they are enqueued at once,
// behind its event. The kernel in flight is then called their leader.
type taskState uint8

const (
	waiting taskState = iota
	inFlight
	ended
)

// A task is a construct or host function in a Group. A Wait with dependences is a task too.
type task struct {
	// Immutable.
	group    *Group
	kernelOn *Device // the device, if the task launches a kernel there; otherwise nil
	errorTo  *error  // from StoreError
	isWait   bool

	// panicked is set if the task's kernel has panicked, or was skipped because a leader's did.
	panicked atomic.Bool

	// workspace belongs to the task's GPU form while that runs. The device's workspaces.mu guards
	// it.
	workspace *workspace

	op *op // nil for a Wait, and once the task has ended

	// The group's lock guards the rest. Once the task has started, its own goroutine may read them
	// without the lock.
	state      taskState
	blockers   int                // how many tasks this task still waits for
	dependents []*task            // the tasks that wait for this task
	first      [1]*task           // initial storage for dependents, which saves an allocation
	leaders    []*task            // the kernels in flight that this task is enqueued behind
	event      *pluginlayer.Event // marks the end of the kernel, once it is in flight
	ended      chan struct{}      // closed at the end; nil unless something waits for this very task
	err        error              // its own failure, or that of a task it depends on
	uncaught   error              // for a Wait, the first such failure that no StoreError clause has taken
}

// submit adds a decoded construct to the group as a task, and starts it if nothing blocks it.
func (g *Group) submit(o *op) {
	t := &task{group: g, op: o, errorTo: o.errorTo}
	if o.kind == launch {
		o.kernel.capture()
		if !o.onHost {
			t.kernelOn = o.device
		}
		if d := t.kernelOn.watcher(); d != nil {
			o.watchQueued(d)
		}
	}
	if g.add(t, o.depends) {
		go g.work(t)
	}
}

// add orders t after earlier tasks, and reports whether it can start.
func (g *Group) add(t *task, depends []dependence) bool {
	t.dependents = t.first[:0]
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pending++
	if t.errorTo != nil && g.caught[t.errorTo] == nil {
		*t.errorTo = nil
	}
	for _, d := range depends {
		g.storage.record(t, d)
	}
	return t.blockers == 0
}

// dependOn makes t wait for p, which may be nil. The group is locked.
func (t *task) dependOn(p *task) {
	switch {
	case p == nil || p == t:
	case p.state == ended:
		t.inheritError(p)
	case p.state == inFlight && t.kernelOn == p.kernelOn:
		t.leaders = append(t.leaders, p)
	case len(p.dependents) == 0 || p.dependents[len(p.dependents)-1] != t:
		p.dependents = append(p.dependents, t)
		t.blockers++
	}
}

// inheritError makes t fail with the error of p, unless t has an error already.
func (t *task) inheritError(p *task) {
	if t.err == nil {
		t.err = p.err
	}
	switch {
	case !t.isWait || t.uncaught != nil:
	case p.isWait:
		t.uncaught = p.uncaught
	case p.errorTo == nil:
		t.uncaught = p.err
	}
}

var errGoexit = errors.New("runtime.Goexit was called")

// work runs t. If the end of t unblocks other tasks, work goes on with one of them.
func (g *Group) work(t *task) {
	// t is not nil here only if the task has called runtime.Goexit or panicked.
	defer func() {
		if t != nil {
			_ = t.awaitLeaders()
			if next := g.finish(t, t.op.fail(nil, errGoexit)); next != nil {
				go g.work(next)
			}
		}
	}()
	for t != nil {
		err := t.err
		if o := t.op; o != nil {
			if err == nil {
				err = o.run(t)
			}
			t.op = nil
			o.recycle()
		}
		// Even if t failed early, its dependents must come after its leaders.
		_ = t.awaitLeaders()
		t = g.finish(t, err)
	}
}

// finish ends t. Of the tasks that this unblocks, it returns one for the caller to run, and starts
// the others on new goroutines.
func (g *Group) finish(t *task, err error) (next *task) {
	g.mu.Lock()
	defer g.mu.Unlock()
	t.state, t.err = ended, err
	if err != nil && !t.isWait {
		g.noteFailure(t)
	}
	for _, d := range t.dependents {
		d.inheritError(t)
		d.blockers--
		if d.blockers == 0 && next == nil {
			next = d
		} else if d.blockers == 0 {
			go g.work(d)
		}
	}
	t.dependents, t.first[0] = nil, nil
	if t.ended != nil {
		close(t.ended)
	}
	g.pending--
	if g.pending == 0 {
		if g.err == nil && g.caught == nil { // A failure must still reach the tasks that depend on it.
			g.storage.Clear()
		}
		if g.idle != nil {
			close(g.idle)
			g.idle = nil
		}
	}
	return next
}

// enqueueAfterLeaders makes later work on s wait for the kernels of t's leaders. t may be nil.
func (t *task) enqueueAfterLeaders(s *pluginlayer.Stream) error {
	if t != nil {
		for _, l := range t.leaders {
			if err := s.After(l.event); err != nil {
				return err
			}
		}
	}
	return nil
}

// followsPanic reports whether a leader of t has panicked, in which case t's kernel must skip its
// work. The check is needed because a panic does not stop a queue.
func (t *task) followsPanic() bool {
	for _, l := range t.leaders {
		if l.panicked.Load() {
			return true
		}
	}
	return false
}

// awaitLeaders waits until t's leaders have ended, and returns the first of their failures. The
// leaders must lower their reference counts before t does, and before any task that follows t. t
// may be nil.
func (t *task) awaitLeaders() (err error) {
	if t == nil {
		return nil
	}
	for _, l := range t.leaders {
		<-l.ended
		if err == nil {
			err = l.err
		}
	}
	t.leaders = nil
	return err
}

// leaveInFlight marks t's kernel, which has been enqueued on s, as in flight. It starts the kernels
// on the same device that were waiting only for t, and then waits for t's kernel. It waits for the
// leaders first, so that only the oldest kernel of a chain waits in the driver.
func (t *task) leaveInFlight(s *pluginlayer.Stream) error {
	event, err := s.Record()
	if event == nil {
		return err
	}
	g := t.group
	g.mu.Lock()
	t.state = inFlight
	t.event = event
	t.ended = make(chan struct{})
	t.dependents = slices.DeleteFunc(t.dependents, func(d *task) bool {
		if d.kernelOn != t.kernelOn {
			return false
		}
		d.leaders = append(d.leaders, t)
		d.blockers--
		if d.blockers == 0 {
			go g.work(d)
		}
		return true
	})
	g.mu.Unlock()
	for _, l := range t.leaders {
		<-l.ended
	}
	return event.Wait(context.Background())
}
