package target

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/site"
	"github.com/omptarget-go/omptarget/internal/workers"
)

// A Thread is one thread of a running kernel. It is valid only in the call that it
// is given to.
type Thread struct {
	run         *kernelRun
	team        int
	num, number int   // of this thread, and of threads in its team
	crew        *crew // that it is a member of, or nil
	nested      bool  // inside a parallel region of several threads

	forked   *crew // reused for its parallel regions
	partials []partial
	reduced  int // how many of partials are in use
	_        [40]byte
}

// Device returns the device that the kernel runs on, which may be the host.
func (t *Thread) Device() *Device { return t.run.where }

// TeamNum is omp_get_team_num.
func (t *Thread) TeamNum() int { return t.team }

// NumTeams is omp_get_num_teams.
func (t *Thread) NumTeams() int { return t.run.launch.Teams }

// ThreadNum is omp_get_thread_num.
func (t *Thread) ThreadNum() int { return t.num }

// NumThreads is omp_get_num_threads.
func (t *Thread) NumThreads() int { return t.number }

// ThreadLimit is omp_get_thread_limit.
func (t *Thread) ThreadLimit() int { return t.run.threadLimit }

// Share returns this thread's iterations [lo, hi) of a loop of n, which is divided
// among all threads of all teams: `distribute parallel for`.
func (t *Thread) Share(n int) (lo, hi int) { return t.For(t.Distribute(n)) }

// Distribute returns this team's iterations of a loop of n: `distribute`.
func (t *Thread) Distribute(n int) (lo, hi int) { return block(0, n, t.team, t.run.launch.Teams) }

// For returns this thread's iterations of a loop from begin to end, which is divided
// among the threads of its team: `for nowait`.
func (t *Thread) For(begin, end int) (lo, hi int) { return block(begin, end, t.num, t.number) }

// block returns part i of parts nearly equal ones.
func block(begin, end, i, parts int) (lo, hi int) {
	if parts == 1 || end <= begin {
		return begin, max(begin, end)
	}
	size, rest := uint(end-begin)/uint(parts), int(uint(end-begin)%uint(parts))
	lo = begin + int(size)*i + min(i, rest)
	if hi = lo + int(size); i < rest {
		hi++
	}
	return lo, hi
}

// Parallel is `parallel`: it runs body in n threads of this team, or in [Auto] many,
// and returns when all have ended. Inside another parallel region there is one.
func (t *Thread) Parallel(n int, body func(t *Thread)) {
	if n < 0 {
		panic(invalid("Parallel(%d) is negative", n))
	}
	if n = t.run.threads(n); t.nested {
		n = 1
	}
	c := t.fork(n, body)
	if t.run.failure.Load() != nil {
		panic(errAbandoned)
	}
	for i := range c.members {
		c.members[i].combine()
	}
}

// Barrier waits until every thread of the team that is still running has called it.
func (t *Thread) Barrier() { t.barrier(false) }

// Combine is a Barrier at which the results that the team's threads have handed to
// [Reduce] are combined: the end of a `for` with a reduction.
func (t *Thread) Combine() { t.barrier(true) }

func (t *Thread) barrier(combine bool) {
	if t.number > 1 {
		t.crew.meet()
	}
	if combine && t.run.failure.Load() == nil {
		if t.number == 1 {
			t.combine()
			return
		}
		for i := 0; t.num == 0 && i < t.number; i++ {
			t.crew.members[i].combine()
		}
		t.crew.meet()
	}
	if t.run.failure.Load() != nil {
		panic(errAbandoned)
	}
}

// errAbandoned ends a thread because another has panicked.
var errAbandoned = errors.New("abandoned")

// Do runs one team.
func (k *kernelRun) Do(team int) {
	t := &k.teams[team]
	if t.run == nil {
		t.run, t.team, t.number = k, team, 1
	}
	switch {
	case k.failure.Load() != nil || k.task != nil && k.task.followsPanic():
	case k.launch.Threads == 1:
		t.protect(k.body)
	default:
		t.fork(k.launch.Threads, k.body)
	}
}

// protect calls body, and records a panic as the kernel's failure.
func (t *Thread) protect(body func(*Thread)) {
	returned := false
	defer func() {
		if returned {
			return
		}
		if r := recover(); r == nil {
			t.run.failure.CompareAndSwap(nil, newPanicError(errGoexit))
		} else if r != errAbandoned {
			t.run.failure.CompareAndSwap(nil, newPanicError(r))
		}
	}()
	body(t)
	returned = true
}

// A crew is the threads of one parallel region.
type crew struct {
	members []Thread
	body    func(*Thread)

	round   atomic.Uint32 // how many barriers have been passed
	mu      sync.Mutex    // guards the rest, and writes to round
	running int
	waiting int
	passed  sync.Cond
}

// fork runs body in n threads of t's team.
func (t *Thread) fork(n int, body func(*Thread)) *crew {
	if t.forked == nil {
		t.forked = new(crew)
		t.forked.passed.L = &t.forked.mu
	}
	c := t.forked
	if n > cap(c.members) {
		c.members = make([]Thread, n)
	}
	c.members, c.body, c.running = c.members[:n], body, n
	for i := range c.members {
		m := &c.members[i]
		m.run, m.team, m.num, m.number, m.crew, m.nested = t.run, t.team, i, n, c, t.nested || n > 1
	}
	if n == 1 {
		c.Do(0)
	} else {
		workers.Together(n, c)
	}
	c.body = nil
	return c
}

// Do runs one thread.
func (c *crew) Do(num int) {
	defer c.leave()
	c.members[num].protect(c.body)
}

// leave keeps a thread that has ended from stranding the others at a barrier.
func (c *crew) leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running--
	c.openIfAllWait()
}

func (c *crew) openIfAllWait() {
	if c.waiting > 0 && c.waiting == c.running {
		c.waiting = 0
		c.round.Add(1)
		c.passed.Broadcast()
	}
}

func (c *crew) meet() {
	c.mu.Lock()
	round := c.round.Load()
	c.waiting++
	c.openIfAllWait()
	c.mu.Unlock()
	passed := func() bool { return c.round.Load() != round }
	// Polling only pays while every thread has a core of its own.
	if run := c.members[0].run; len(c.members)*run.launch.Teams <= run.where.info.Cores && workers.Poll(passed) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for !passed() {
		c.passed.Wait()
	}
}

// A PanicError is the cause of an [Error] when a kernel or a mapper has panicked.
type PanicError struct {
	Value  any    // given to panic
	Source Source // of the panic
	Stack  []byte // of the goroutine that panicked
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic at %v: %v", e.Source, e.Value) }

// Unwrap returns Value if it is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// newPanicError must be called by the deferred function that recovered value.
func newPanicError(value any) *PanicError {
	return &PanicError{Value: value, Source: site.OfPanic(), Stack: debug.Stack()}
}
