package cases

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

// The kernels of this file index through order, so a launch cannot prove that they do not panic, or
// what they write.
var order = []int{3, 1, 0, 2}

var countLock sync.Mutex

func increment(p *int) {
	countLock.Lock()
	defer countLock.Unlock()
	*p++
}

func TestCalleeLocksAPackageMutex(t *testing.T) {
	const n = 400
	repeat(t, func() {
		counts, order := make([]int, 4), order
		steps := beside(func() {
			for i := range counts {
				increment(&counts[i])
			}
		}, func() {
			unlessRefused(t, func() {
				//omp:target teams distribute parallel for
				for i := range n {
					increment(&counts[order[i%4]])
				}
			})
		})
		all(t, "counts", counts, n/4+steps)
	})
}

var finished = make(chan int, 4)

func announce(i int) { finished <- i }

func TestCalleeSendsOnAPackageChannel(t *testing.T) {
	repeat(t, func() {
		y, order, sum := make([]int, 4), order, 0
		beside(func() {
			for len(finished) > 0 {
				sum += y[<-finished]
			}
		}, func() {
			unlessRefused(t, func() {
				//omp:target teams distribute parallel for
				for i := range order {
					y[order[i]] = 25
					announce(order[i])
					for range 100 {
						runtime.Gosched()
					}
				}
			})
		})
		same(t, "what the receiver has read", sum, 100)
	})
}

var published atomic.Pointer[[]int]

func publishedAt(i int) int { return (*published.Load())[i] }

func TestCalleeFollowsAnAtomicPointer(t *testing.T) {
	repeat(t, func() {
		y, order := make([]int, 4), order
		published.Store(new(y))
		unlessRefused(t, func() {
			//omp:target teams distribute parallel for
			for i := range order {
				y[order[i]] = 5
				y[order[i]] += publishedAt(order[i])
			}
		})
		all(t, "y", y, 10)
	})
}

var started, assigned = make(chan bool), make(chan bool)

func awaitAssignments() {
	started <- true
	<-assigned
}

func TestKernelWaitsAndThenReadsVariables(t *testing.T) {
	repeat(t, func() {
		n, x, got := 1, []int{1}, []int{0}
		holder, stop := &struct{ x []int }{x}, make(chan bool)
		defer close(stop)
		go func() {
			select {
			case <-started:
				n, x, holder.x = 100, []int{20}, []int{3}
				assigned <- true
			case <-stop:
			}
		}()
		unlessRefused(t, func() {
			//omp:target
			{
				awaitAssignments()
				got[0] = n + x[0] + holder.x[0]
			}
		})
		same(t, "the sum", got[0], 123)
	})
}

func TestAtomicCounterInALocalVariable(t *testing.T) {
	repeat(t, func() {
		var count int64
		//omp:target teams distribute parallel for
		for range 100 {
			atomic.AddInt64(&count, 2)
		}
		same(t, "count", count, 200)
	})
}

func TestResultsArriveBeforeTheirFlag(t *testing.T) {
	const n = 1 << 13
	repeat(t, func() {
		all := make([]int32, n+1) // The flag comes first in memory.
		done, y, order, early := all[:1:1], all[1:], order, false
		beside(func() { early = early || atomic.LoadInt32(&done[0]) == 1 && y[n-1] != 7 }, func() {
			//omp:target
			{
				for i := range n {
					y[i&^3+order[i%4]] = 7
				}
				atomic.StoreInt32(&done[0], 1)
			}
		})
		same(t, "the flag came first", early, false)
	})
}

func TestSpareCapacityBeforeResidentData(t *testing.T) {
	repeat(t, func() {
		whole, order := make([]int, 400), order
		head, tail := whole[:50], whole[300:]
		//omp:target data map(to: tail)
		//omp:target
		head[:cap(head)][50+order[0]] = cap(head)
		same(t, "the spare element", whole[53], 400)
		_ = tail
	})
}

// On a copy the lock keeps nobody out, so a launch may fail. It must not lose the host's updates in silence.
func TestSpinLockSharedWithTheHost(t *testing.T) {
	repeat(t, func() {
		lock, count, took, added := make([]int32, 1), make([]int64, 1), make([]int64, 1), int64(0)
		steps := beside(func() {
			for !atomic.CompareAndSwapInt32(&lock[0], 0, 1) {
			}
			atomic.AddInt64(&count[0], 1)
			atomic.StoreInt32(&lock[0], 0)
		}, func() {
			for range 20 {
				took[0] = 0
				err := failure(func() {
					//omp:target
					for gaveUp := false; !gaveUp; gaveUp = true { // The copy of a lock that is held is never freed.
						if atomic.CompareAndSwapInt32(&lock[0], 0, 1) {
							count[0]++
							took[0] = 1
							atomic.StoreInt32(&lock[0], 0)
						}
					}
				})
				if err == nil {
					added += took[0]
				}
			}
		})
		same(t, "count", count[0], int64(steps)+added)
	})
}

func TestKernelWaitsWithGoto(t *testing.T) {
	repeat(t, func() {
		ready := make([]int32, 1)
		go atomic.StoreInt32(&ready[0], 1)
		unlessRefused(t, func() {
			//omp:target
			{
			again:
				if atomic.LoadInt32(&ready[0]) == 0 {
					goto again
				}
			}
		})
	})
}
