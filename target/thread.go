package target

import "errors"

// A Thread is one thread of a running kernel. It is valid only in the call that it
// is given to.
type Thread struct {
	run             *kernelRun
	team            int
	extraTeams      int             // how many teams after this one native code runs in the same call
	num, numThreads int             // this thread's number, and the number of threads in its team
	parallel        *parallelRegion // the parallel region that the thread belongs to, or nil
	nested          bool            // inside a parallel region of several threads

	forked   *parallelRegion // reused for each parallel region that the thread forks
	partials []partial       // the thread's results for reductions
	reduced  int             // how many of partials are in use
	native   *nativeThread
	clock    pollClock
	_        [8]byte // pads a Thread to two cache lines
}

var errNoThread = errors.New("omptarget: the Thread is nil or zero, and not a thread of a running kernel")

// checked returns t. It panics if t is nil or zero.
func (t *Thread) checked() *Thread {
	if t == nil || t.run == nil {
		panic(errNoThread)
	}
	return t
}

// Device returns the device that the kernel runs on, which may be the host.
func (t *Thread) Device() *Device { return t.checked().run.runsOn }

// TeamNum is omp_get_team_num.
func (t *Thread) TeamNum() int { return t.checked().team }

// NumTeams is omp_get_num_teams.
func (t *Thread) NumTeams() int { return t.checked().run.launch.Teams }

// ThreadNum is omp_get_thread_num.
func (t *Thread) ThreadNum() int { return t.checked().num }

// NumThreads is omp_get_num_threads.
func (t *Thread) NumThreads() int { return t.checked().numThreads }

// ThreadLimit is omp_get_thread_limit.
func (t *Thread) ThreadLimit() int { return t.checked().run.threadLimit }

// Share returns this thread's iterations [lo, hi) of a loop of n, which is divided
// among all threads of all teams: `distribute parallel for`.
func (t *Thread) Share(n int) (lo, hi int) { return t.For(t.Distribute(n)) }

// Distribute returns this team's iterations of a loop of n: `distribute`.
func (t *Thread) Distribute(n int) (lo, hi int) {
	t.checked()
	return block(0, n, t.team, t.run.launch.Teams)
}

// For returns this thread's iterations of a loop from begin to end, which is divided
// among the threads of its team: `for nowait`.
func (t *Thread) For(begin, end int) (lo, hi int) {
	t.checked()
	return block(begin, end, t.num, t.numThreads)
}

// block divides [begin, end) into the given number of nearly equal parts, and returns part i.
func block(begin, end, i, parts int) (lo, hi int) {
	if parts == 1 || end <= begin {
		return begin, max(begin, end)
	}
	size, rest := uint(end-begin)/uint(parts), int(uint(end-begin)%uint(parts))
	lo = begin + int(size)*i + min(i, rest)
	hi = lo + int(size)
	if i < rest {
		hi++
	}
	return lo, hi
}

// Parallel is `parallel`: it runs body in n threads of this team, and returns when all have ended.
// With [Auto] the device chooses n. A region nested in another parallel region has one thread.
func (t *Thread) Parallel(n int, body func(t *Thread)) {
	if n < 0 {
		panic(invalid("Parallel(%d) is negative", n))
	}
	if body == nil {
		panic(invalid("Parallel needs a body"))
	}
	n = t.checked().run.threads(n)
	if t.nested {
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
func (t *Thread) Barrier() { t.checked().barrier(false) }

// Combine is a Barrier that also combines the results which the team's threads have given to
// [Reduce]: the end of a `for` with a reduction.
func (t *Thread) Combine() { t.checked().barrier(true) }

func (t *Thread) barrier(combine bool) {
	if t.numThreads > 1 {
		t.parallel.awaitBarrier()
	}
	if combine && t.run.failure.Load() == nil {
		if t.numThreads == 1 {
			t.combine()
			return
		}
		for i := 0; t.num == 0 && i < t.numThreads; i++ {
			t.parallel.members[i].combine()
		}
		t.parallel.awaitBarrier()
	}
	if t.run.failure.Load() != nil {
		panic(errAbandoned)
	}
}

// errAbandoned is the panic value that unwinds a thread after another thread has panicked.
var errAbandoned = errors.New("abandoned")

// Do runs one team. The CPU device calls it.
func (k *kernelRun) Do(team int) {
	t := &k.teams[team]
	if t.run == nil {
		t.run = k
		t.team = team
		t.numThreads = 1
	}
	switch {
	case k.failure.Load() != nil || k.task != nil && k.task.followsPanic():
	case k.launch.Threads == 1:
		t.protect(k.body)
	default:
		t.fork(k.launch.Threads, k.body)
	}
}

// DoRange runs the teams [first, end), one after the other.
func (k *kernelRun) DoRange(first, end int) {
	// One native call can run all the teams, unless the kernel has reductions or parallel regions.
	// Those need each team's own Thread.
	if k.native == nil || k.native.Jobs != 0 || k.launch.Threads != 1 {
		for team := first; team < end; team++ {
			k.Do(team)
		}
		return
	}
	k.teams[first].extraTeams = end - first - 1
	k.Do(first)
	k.teams[first].extraTeams = 0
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
