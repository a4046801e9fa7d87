package target

import (
	"context"
	"slices"
	"sync"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/site"
)

// A Group is a set of tasks: constructs with [NoWait], and host functions. Its tasks run
// concurrently, except that tasks with conflicting dependences run in the order in which they were
// added. When a task fails, the tasks that depend on it are skipped. The zero Group is empty and
// ready for use. It must not be copied.
type Group struct {
	mu      sync.Mutex // guards the rest, and the scheduling fields of its tasks
	storage storageMap
	pending int           // tasks that have not ended
	idle    chan struct{} // closed when pending falls to 0; nil if nobody waits
	err     error         // the first failure that Wait has not yet returned
	// caught has the first failure for each variable of a StoreError clause, until Wait finds the group empty.
	caught map[*error]*caughtFailure
}

// NoWait makes the construct a task of g, so that the construct's call returns at once. Clauses and
// parameters are captured at that call; the data that they map is read when the task runs. The
// construct returns only mistakes in its clauses. [Group.Wait] returns any other failure.
func NoWait(g *Group) Clause {
	if g == nil {
		return bad("NoWait needs a group")
	}
	return option(noWaitClause, 0, unsafe.Pointer(g))
}

// StoreError is ompx_error, for a task. It sets *err to nil at once. If the task fails, or is
// skipped, the first [Group.Wait] to return after that stores the failure in *err instead of
// returning it. Tasks may share the variable: it then gets the first of their failures, and later
// tasks leave it alone until a Wait without dependences has returned.
//
// Given to a Wait with dependences, it receives the failure of any task that is waited for, also of
// one that has a StoreError of its own.
func StoreError(err *error) Clause {
	if err == nil {
		return bad("StoreError needs a variable")
	}
	return option(errorClause, 0, unsafe.Pointer(err))
}

// A caughtFailure is the failure of a task with StoreError.
type caughtFailure struct {
	err    error
	stored bool
}

// noteFailure keeps the failure of t for Wait, unless an earlier one takes its place. g is locked.
func (g *Group) noteFailure(t *task) {
	switch {
	case t.errorTo == nil && g.err == nil:
		g.err = t.err
	case t.errorTo != nil && g.caught[t.errorTo] == nil:
		if g.caught == nil {
			g.caught = map[*error]*caughtFailure{}
		}
		g.caught[t.errorTo] = &caughtFailure{err: t.err}
	}
}

// storeFailures gives each variable of a StoreError clause its failure, once. g is locked.
func (g *Group) storeFailures() {
	for variable, failure := range g.caught {
		if !failure.stored {
			*variable, failure.stored = failure.err, true
		}
	}
}

// Go adds a task that calls f on the host, ordered by the given dependences. Wait
// returns the error of f as it is. A panic in f ends the process, as in any goroutine.
//
//go:noinline
func (g *Group) Go(f func() error, depends ...Clause) error {
	if f == nil {
		return (*Device)(nil).fail(site.Caller(), nil, invalid("Go needs a function"))
	}
	return doRoutine(nil, site.Caller(), slices.Concat(depends, []Clause{NoWait(g)}), func(*op) error { return f() })
}

// doRoutine calls work, now or as a task, as the clauses say.
func doRoutine(d *Device, at site.Site, clauses []Clause, work func(*op) error) error {
	o := ops.Get().(*op)
	o.usedExtras = true
	o.work = work
	return o.do(d, routine, at, clauses)
}

// Wait is `taskwait`. It returns when the group has no task left, and reports the first failure
// since the last Wait that found the group empty. Given dependences, it waits only for the tasks
// that a new task with those dependences would wait for, and reports a failure among them.
//
// If ctx ends first, Wait returns its error and the tasks go on.
//
//go:noinline
func (g *Group) Wait(ctx context.Context, depends ...Clause) error {
	switch {
	case g == nil:
		return (*Device)(nil).fail(site.Caller(), nil, invalid("Wait needs a group"))
	case ctx == nil:
		return (*Device)(nil).fail(site.Caller(), nil, invalid("Wait needs a context"))
	case len(depends) != 0:
		return g.waitFor(ctx, site.Caller(), depends)
	}
	for {
		g.mu.Lock()
		err, pending := g.err, g.pending
		if pending == 0 {
			g.storeFailures()
			g.err, g.caught = nil, nil
			g.storage.Clear()
		} else if g.idle == nil {
			g.idle = make(chan struct{})
		}
		idle := g.idle
		g.mu.Unlock()
		if pending == 0 {
			return err
		}
		select {
		case <-idle:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// waitFor is Wait with dependences. It adds an empty task that has them, and waits for that task.
func (g *Group) waitFor(ctx context.Context, at site.Site, clauses []Clause) error {
	var depends []dependence
	var errorTo *error
	for i := range clauses {
		switch cl := clauses[i].wide(); cl.kind {
		case emptyClause:
		case dependClause:
			depends = append(depends, dependenceOf(&clauses[i]))
		case errorClause:
			errorTo = (*error)(clauses[i].ptr)
		case badClause:
			return (*Device)(nil).fail(at, nil, cl.extra.(error))
		default:
			return (*Device)(nil).fail(at, nil, invalid("%v cannot stand in Wait", cl.kind))
		}
	}
	t := &task{group: g, isWait: true, ended: make(chan struct{})}
	if g.add(t, depends) {
		g.work(t)
	}
	select {
	case <-t.ended:
	case <-ctx.Done():
		return ctx.Err()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.storeFailures()
	if errorTo == nil {
		return t.uncaught
	}
	*errorTo = t.err
	return nil
}
