package target

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
)

// A task goes through these states. A kernel that moves no data is in flight from
// when it is enqueued. Kernels that depend on it need not wait for the host to see
// it end: they are enqueued behind its event at once, and it is their leader.
type taskState uint8

const (
	waiting taskState = iota
	inFlight
	ended
)

type task struct {
	// Immutable.
	group    *Group
	kernelOn *Device // if it is a kernel for a device

	panicked atomic.Bool // its kernel has, or was skipped because a leader's had

	workspace *workspace // of its GPU form, until that has ended; guarded by the device's workspaces

	op *op // nil for a wait, and once it has ended

	// Guarded by the group's lock until the task starts, or for others to read.
	state      taskState
	blockers   int     // tasks that it still waits for
	dependents []*task // that wait for it
	first      [1]*task
	leaders    []*task
	event      *pluginlayer.Event
	ended      chan struct{} // made for whoever must wait for this task alone
	err        error         // its own failure, or that of a task it depends on
}

func (g *Group) submit(o *op) {
	t := &task{group: g, op: o}
	if o.verb == launch {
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
	for _, d := range depends {
		g.storage.record(t, d)
	}
	return t.blockers == 0
}

// after makes t depend on p, which may be nil. The group is locked.
func (t *task) after(p *task) {
	switch {
	case p == nil || p == t:
	case p.state == ended:
		t.inherit(p)
	case p.state == inFlight && t.kernelOn == p.kernelOn:
		t.leaders = append(t.leaders, p)
	case len(p.dependents) == 0 || p.dependents[len(p.dependents)-1] != t:
		p.dependents = append(p.dependents, t)
		t.blockers++
	}
}

func (t *task) inherit(p *task) {
	if t.err == nil {
		t.err = p.err
	}
}

var errGoexit = errors.New("runtime.Goexit was called")

// work runs t, and goes on with a task that was waiting for it, if there is one.
func (g *Group) work(t *task) {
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
		_ = t.awaitLeaders() // If it did not get that far, its dependents must still come after them.
		t = g.finish(t, err)
	}
}

// finish ends t. It starts the tasks that can run now, but for one that it returns.
func (g *Group) finish(t *task, err error) (next *task) {
	g.mu.Lock()
	defer g.mu.Unlock()
	t.state, t.err = ended, err
	if g.err == nil {
		g.err = err
	}
	for _, d := range t.dependents {
		d.inherit(t)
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
		if g.err == nil { // A failure must still reach the tasks that depend on it.
			g.storage.Clear()
		}
		if g.idle != nil {
			close(g.idle)
			g.idle = nil
		}
	}
	return next
}

// follow orders a stream after t's leaders. t may be nil, as in the next method.
func (t *task) follow(s *pluginlayer.Stream) error {
	if t != nil {
		for _, l := range t.leaders {
			if err := s.After(l.event); err != nil {
				return err
			}
		}
	}
	return nil
}

// followsPanic tells a kernel that is about to start whether to skip its work. A panic
// does not stop a queue.
func (t *task) followsPanic() bool {
	for _, l := range t.leaders {
		if l.panicked.Load() {
			return true
		}
	}
	return false
}

// awaitLeaders returns when t's leaders have ended, with the failure of one. Their
// counts must be down before t's, and before those of anything that follows t.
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

// leaveInFlight starts the kernels that only wait for t's, which is on the stream,
// and then waits for it. Only the oldest of a chain waits in the driver.
func (t *task) leaveInFlight(s *pluginlayer.Stream) error {
	event, err := s.Record()
	if event == nil {
		return err
	}
	g := t.group
	g.mu.Lock()
	t.state, t.event, t.ended = inFlight, event, make(chan struct{})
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
