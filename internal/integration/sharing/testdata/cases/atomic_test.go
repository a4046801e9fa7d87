package cases

import (
	"math"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"
)

func TestIntegerCountsBesideTheHost(t *testing.T) {
	const n, bins = 1 << 10, 16
	repeat(t, func() {
		counts := make([]int64, bins)
		steps := beside(func() {
			for i := range counts {
				atomic.AddInt64(&counts[i], 1)
			}
		}, func() {
			together(t, func(int) {
				//omp:target teams distribute parallel for
				for i := range n {
					//omp:atomic
					counts[i%bins]++
				}
				//omp:target teams distribute parallel for
				for i := range n {
					atomic.AddInt64(&counts[i%bins], 2)
				}
			})
		})
		all(t, "counts", counts, int64(3*workers*n/bins+steps))
	})
}

func addFloat(p *float64, x float64) {
	bits := (*uint64)(unsafe.Pointer(p)) // Package atomic has no floats.
	for {
		if old := atomic.LoadUint64(bits); atomic.CompareAndSwapUint64(bits, old, math.Float64bits(math.Float64frombits(old)+x)) {
			return
		}
	}
}

func TestFloatSumsBesideTheHost(t *testing.T) {
	const n, bins = 1 << 10, 16
	repeat(t, func() {
		sums := make([]float64, bins)
		steps := beside(func() {
			for i := range sums {
				addFloat(&sums[i], 1)
			}
		}, func() {
			together(t, func(int) {
				//omp:target teams distribute parallel for
				for i := range n {
					//omp:atomic
					sums[i%bins] += 0.25
				}
			})
		})
		all(t, "sums", sums, float64(workers*n/bins/4+steps))
	})
}

func TestAtomicMaximumOfSeveralGoroutines(t *testing.T) {
	const n, bins = 1 << 10, 16
	repeat(t, func() {
		peaks := make([]int, bins)
		together(t, func(g int) {
			//omp:target teams distribute parallel for
			for i := range n {
				v := i/bins*workers + (g+i)%workers // Each goroutine has the maximum of some bins.
				//omp:atomic compare
				if peaks[i%bins] < v {
					peaks[i%bins] = v
				}
			}
		})
		all(t, "peaks", peaks, n/bins*workers-1)
	})
}

func TestCriticalSectionOfSeveralGoroutines(t *testing.T) {
	type ledger struct {
		count   int
		entries []int
	}
	const n = 64
	repeat(t, func() {
		l := &ledger{entries: make([]int, workers*n)}
		together(t, func(g int) {
			//omp:target teams distribute parallel for
			for i := range n {
				//omp:critical
				{
					l.entries[l.count] = g*n + i
					l.count++
				}
			}
		})
		same(t, "count", l.count, workers*n)
		seen := make([]int, workers*n)
		for _, e := range l.entries {
			seen[e]++
		}
		all(t, "how often each entry appears", seen, 1)
	})
}

func TestKernelWaitsForTheHost(t *testing.T) {
	repeat(t, func() {
		defer time.AfterFunc(time.Minute, func() { panic("the kernel does not see the host's store") }).Stop()
		ready, data := make([]int32, 1), make([]int, 2)
		time.AfterFunc(200*time.Microsecond, func() {
			data[0] = 21
			atomic.StoreInt32(&ready[0], 1)
		})
		unlessRefused(t, func() {
			//omp:target
			{
				for atomic.LoadInt32(&ready[0]) == 0 {
				}
				data[1] = 2 * data[0]
			}
		})
		same(t, "result", data[1], 42)
	})
}
