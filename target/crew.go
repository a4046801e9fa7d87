package target

import (
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/base/workers"
)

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
