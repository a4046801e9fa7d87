package workers

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// A Task is work in numbered parts. Do must not panic.
type Task interface {
	Do(part int)
}

// doRange does the parts [first, end), in one call if the task has a DoRange method.
func doRange(task Task, first, end int) {
	if task, ok := task.(interface{ DoRange(first, end int) }); ok {
		task.DoRange(first, end)
		return
	}
	for part := first; part < end; part++ {
		task.Do(part)
	}
}

// A job is one call of Each or Together.
type job struct {
	task     Task
	together bool
	shares   []share      // for Each: the parts, divided by worker index
	members  atomic.Int64 // for Together: the last part handed out

	helpers atomic.Int32   // how many goroutines are helping, for polling
	helping sync.WaitGroup // the same count, for sleeping
	extra   func()         // j.runExtra, bound once so that a go statement allocates nothing
}

// A share is the parts that one worker does before it steals from the others. That way a core gets
// the same data from one kernel to the next, and still has it in its cache. The padding gives each
// share its own cache line.
type share struct {
	next atomic.Int64
	end  int64
	_    [48]byte
}

var jobs = sync.Pool{New: func() any {
	j := new(job)
	j.extra = j.runExtra
	return j
}}

// addHelper counts one more goroutine that finish must wait for, until it calls removeHelper.
func (j *job) addHelper() {
	j.helping.Add(1)
	j.helpers.Add(1)
}

func (j *job) removeHelper() {
	j.helpers.Add(-1)
	j.helping.Done()
}

// runExtra is the body of a goroutine that Together has started for lack of idle workers.
func (j *job) runExtra() {
	defer j.removeHelper()
	j.work(0)
}

// work does the share with the given index and then what is left of the other shares. It returns
// the number of parts that it did. For Together it does exactly one part.
func (j *job) work(index int) (done int) {
	if j.together {
		j.task.Do(int(j.members.Add(1)))
		return 1
	}
	for i := range j.shares {
		s := &j.shares[(index+i)%len(j.shares)]
		for s.next.Load() < s.end {
			if part := s.next.Add(1) - 1; part < s.end {
				j.task.Do(int(part))
				done++
			}
		}
	}
	return done
}

// finish withdraws the offers that no worker has taken, waits for the helpers, and recycles j.
func (j *job) finish(offered []*worker) {
	for _, w := range offered {
		w.withdraw(j)
	}
	Poll(func() bool { return j.helpers.Load() == 0 })
	j.helping.Wait()
	j.task = nil
	jobs.Put(j)
}

// Together runs parts 0 to n-1 all at the same time, so that they may wait for
// each other. Part 0 runs on the caller.
func Together(n int, task Task) {
	j := jobs.Get().(*job)
	j.task, j.together = task, true
	j.members.Store(0)
	defer j.finish(nil)
	missing := n - 1
	for _, w := range workersFor(math.MaxInt) {
		if missing > 0 && w.propose(j) {
			missing--
		}
	}
	for range missing {
		j.addHelper()
		go j.extra()
	}
	task.Do(0)
}

// Each runs parts 0 to n-1 in any order, on as many cores as are free.
func Each(n int, task Task) { spread(0, n, task) }

// spread runs parts first to n-1 on all free cores. It returns the average time of the parts that
// the caller ran.
func spread(first, n int, task Task) time.Duration {
	helpers := workersFor(max(n-first-1, 0))
	j := jobs.Get().(*job)
	j.task, j.together = task, false
	shares := len(helpers) + 1
	if cap(j.shares) < shares {
		j.shares = make([]share, shares)
	}
	j.shares = j.shares[:shares]
	for i := range j.shares {
		j.shares[i].next.Store(int64(first + (n-first)*i/shares))
		j.shares[i].end = int64(first + (n-first)*(i+1)/shares)
	}
	defer j.finish(helpers)
	for _, w := range helpers {
		w.propose(j)
	}
	start := now()
	done := j.work(0)
	return (now() - start) / time.Duration(max(done, 1))
}

// tiny is the duration below which work is cheaper to do on the caller than to share.
const tiny = 4 * time.Microsecond

// A Cost remembers how long a task took for each unit of its size. A trip count
// alone cannot tell a tiny kernel from a long one. The zero Cost knows nothing.
type Cost struct {
	picoseconds atomic.Int64
}

func (c *Cost) record(took time.Duration, size int) {
	// Many goroutines may run one kernel, so store only a change of more than a quarter. That keeps
	// the cache line shared.
	ps := max(took.Nanoseconds()*1000/int64(size), 1)
	if old := c.picoseconds.Load(); ps > old+old/4 || ps < old-old/4 {
		c.picoseconds.Store(ps)
	}
}

// Each is like the function Each, but keeps a task on the caller as long as it
// looks tiny. size is the amount of work in all parts together, in any unit.
func (c *Cost) Each(n int, task Task, size int) {
	if n == 1 {
		task.Do(0)
		return
	}
	size = max(size, 1)
	done := 0
	if ps := c.picoseconds.Load(); ps != 0 && float64(ps)*float64(size) < float64(tiny)*1000 {
		// The estimate may be wrong, so look at the clock at growing intervals.
		start, took := now(), time.Duration(0)
		for stop := 1; done < n && took < tiny; stop *= 8 {
			doRange(task, done, min(stop, n))
			done = min(stop, n)
			took = now() - start
		}
		if done == n {
			c.record(took, size)
			return
		}
	}
	c.record(spread(done, n, task)*time.Duration(n), size)
}
