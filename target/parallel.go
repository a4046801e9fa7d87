package target

import (
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/base/workers"
)

// A parallelRegion is the threads of one OpenMP parallel region in a kernel that runs on the CPU,
// and their barrier. Each thread is a goroutine.
type parallelRegion struct {
	members []Thread
	body    func(*Thread)
	// cancellation is the omprt.Cancellation of the for construct that the threads are in.
	cancellation uint32

	round   atomic.Uint32 // how many barriers have been passed
	mu      sync.Mutex    // guards the rest, and writes to round
	running int           // threads that have not ended
	waiting int           // threads at the barrier
	passed  sync.Cond     // signalled when round changes
}

// fork runs body in n threads of t's team, and returns when all have ended.
func (t *Thread) fork(n int, body func(*Thread)) *parallelRegion {
	if t.forked == nil {
		t.forked = new(parallelRegion)
		t.forked.passed.L = &t.forked.mu
	}
	c := t.forked
	if n > cap(c.members) {
		c.members = make([]Thread, n)
	}
	c.members = c.members[:n]
	c.body = body
	c.running = n
	for i := range c.members {
		m := &c.members[i]
		m.run = t.run
		m.team = t.team
		m.num = i
		m.numThreads = n
		m.parallel = c
		m.nested = t.nested || n > 1
	}
	if n > smallTeam && t.run.native != nil {
		takeSystemThreads(n)
		defer returnSystemThreads(n)
	}
	if n == 1 {
		c.Do(0)
	} else {
		workers.Together(n, c)
	}
	c.body = nil
	return c
}

// Do runs thread number num. Package workers calls it.
func (c *parallelRegion) Do(num int) {
	defer c.leave()
	c.members[num].protect(c.body)
}

// leave takes a thread that has ended out of the barrier, so that the others do not wait for it.
func (c *parallelRegion) leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running--
	c.openIfAllWait()
}

// openIfAllWait opens the barrier if every running thread has arrived. c.mu is held.
func (c *parallelRegion) openIfAllWait() {
	if c.waiting > 0 && c.waiting == c.running {
		c.waiting = 0
		c.round.Add(1)
		c.passed.Broadcast()
	}
}

// awaitBarrier returns when every running thread of the region has called it.
func (c *parallelRegion) awaitBarrier() {
	c.mu.Lock()
	round := c.round.Load()
	c.waiting++
	c.openIfAllWait()
	c.mu.Unlock()
	passed := func() bool { return c.round.Load() != round }
	// Polling only pays while every thread has a core of its own.
	if run := c.members[0].run; len(c.members)*run.launch.Teams <= run.runsOn.info.Cores && workers.Poll(passed) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for !passed() {
		c.passed.Wait()
	}
}
