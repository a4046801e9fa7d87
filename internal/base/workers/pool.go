// Package workers runs kernels and large copies on all cores, on goroutines that last for the life
// of the process. The caller always takes a share of the work, so a job finishes even when every
// worker is busy with another job.
//
// job.go has the two ways to run a task, [Each] and [Together]. pool.go has the workers.
package workers

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// spinTime is how long a goroutine polls before it sleeps. Waking a sleeper takes tens of
// microseconds, which is longer than many kernels run.
const spinTime = 100 * time.Microsecond

// A worker is one long-lived goroutine.
type worker struct {
	// offer is nil while the worker is idle. It is a job while that job is offered to the worker,
	// and &taken once the worker has accepted it.
	offer  atomic.Pointer[job]
	asleep atomic.Bool
	wake   chan struct{}
	index  int // immutable; the caller of a job has index 0
	_      [96]byte
}

var (
	taken job // marks a busy worker

	poolMu sync.Mutex // serialises changes to pool
	pool   atomic.Pointer[[]*worker]

	cores atomic.Int64 // see Confine

	epoch = time.Now()
)

// Confine keeps jobs to n cores, for a process that raises GOMAXPROCS for other reasons.
func Confine(n int) { cores.Store(int64(n)) }

func now() time.Duration { return time.Since(epoch) }

// workersFor returns one worker for each core except the caller's, but at most limit. It starts
// workers as needed.
func workersFor(limit int) []*worker {
	n := min(limit, runtime.GOMAXPROCS(0)-1)
	if most := cores.Load(); most > 0 {
		n = min(n, int(most)-1)
	}
	if all := pool.Load(); all != nil && len(*all) >= n {
		return (*all)[:n]
	}
	poolMu.Lock()
	defer poolMu.Unlock()
	var all []*worker
	if old := pool.Load(); old != nil {
		all = slices.Clone(*old)
	}
	for len(all) < n {
		w := &worker{wake: make(chan struct{}, 1), index: len(all) + 1}
		all = append(all, w)
		go w.serve()
	}
	pool.Store(&all)
	return all[:n]
}

// propose offers j to w, and reports whether w was idle.
func (w *worker) propose(j *job) bool {
	if w.offer.Load() != nil {
		return false
	}
	j.addHelper()
	if !w.offer.CompareAndSwap(nil, j) {
		j.removeHelper()
		return false
	}
	if w.asleep.Load() {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
	return true
}

// withdraw takes back an offer of j that w has not taken.
func (w *worker) withdraw(j *job) {
	if w.offer.Load() == j && w.offer.CompareAndSwap(j, nil) {
		j.removeHelper()
	}
}

// serve is the worker's main loop.
func (w *worker) serve() {
	defer func() { go w.serve() }() // Only runtime.Goexit in a task gets here.
	for {
		if !Poll(func() bool { return w.offer.Load() != nil }) {
			w.asleep.Store(true)
			if w.offer.Load() == nil {
				<-w.wake
			}
			w.asleep.Store(false)
		}
		if j := w.offer.Load(); j != nil && w.offer.CompareAndSwap(j, &taken) {
			w.help(j)
		}
	}
}

func (w *worker) help(j *job) {
	defer func() {
		w.offer.Store(nil)
		j.removeHelper()
	}()
	j.work(w.index)
}

// Poll spins for a short while until done returns true, and reports whether it did. It never
// sleeps, but lets other goroutines run in between.
func Poll(done func() bool) bool {
	var deadline time.Duration
	for {
		for range 2048 {
			if done() {
				return true
			}
		}
		if t := now(); deadline == 0 {
			deadline = t + spinTime
		} else if t > deadline {
			return false
		}
		runtime.Gosched()
	}
}
