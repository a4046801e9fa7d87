package cases

import (
	"strings"
	"sync/atomic"
	"testing"
)

func mustPanic(t *testing.T, message string, launch func()) {
	t.Helper()
	if err := failure(launch); err == nil || !strings.Contains(err.Error(), message) {
		t.Errorf("got the error %v, want one with %q", err, message)
	}
}

func TestPanicLeavesTheDataAsItWas(t *testing.T) {
	type node struct{ v int }
	const n = 1 << 10
	repeat(t, func() {
		x, divisors := filled(n, 6), append(filled(n-1, 2), 0)
		mustPanic(t, "index out of range", func() {
			//omp:target teams distribute parallel for
			for i := range n + 1 {
				x[i]++
			}
		})
		mustPanic(t, "divide by zero", func() {
			//omp:target teams distribute parallel for
			for i := range x {
				x[i] /= divisors[i]
			}
		})
		nodes, values := make([]*node, n), filled(n, node{6})
		for i := range n - 1 {
			nodes[i] = &values[i]
		}
		mustPanic(t, "nil pointer", func() {
			//omp:target teams distribute parallel for
			for _, p := range nodes {
				p.v++
			}
		})
		all(t, "x", x, 6)
		all(t, "nodes", values, node{6})
	})
}

func TestPanicKeepsAnotherGoroutinesWrites(t *testing.T) {
	const n = 1 << 12
	mine, divisors := make([]bool, 2*n), append(filled(n-1, 1), 0)
	for i := range n {
		mine[2*i] = true
	}
	repeat(t, func() {
		x, count := make([]int, 2*n), make([]int64, 1)
		steps := beside(func() {
			for i := range n {
				x[2*i+1]++
			}
			atomic.AddInt64(&count[0], 1)
		}, func() {
			mustPanic(t, "divide by zero", func() {
				//omp:target teams distribute parallel for
				for i := range n {
					x[2*i] = 7 / divisors[i]
				}
			})
			mustPanic(t, "divide by zero", func() {
				//omp:target teams distribute parallel for
				for i := range x {
					if mine[i] {
						x[i] = 7 / divisors[i/2]
					}
				}
			})
			mustPanic(t, "divide by zero", func() {
				//omp:target teams distribute parallel for
				for i := range n {
					//omp:atomic
					count[0] += int64(7 / divisors[i])
				}
			})
		})
		same(t, "the host's count", count[0], int64(steps))
		for i := 0; i < n && !t.Failed(); i++ {
			same(t, "the kernel's element", x[2*i], 0)
			same(t, "the host's element", x[2*i+1], steps)
		}
	})
}

// No iteration can write the second half of y, because it panics first. So that half is another goroutine's.
func TestPanicLeavesWhatTheKernelDidNotReach(t *testing.T) {
	const n = 1 << 16
	repeat(t, func() {
		x, y := filled(n/2, 1), filled(n, 0)
		steps := beside(func() { y[n-1]++ }, func() {
			err := failure(func() {
				//omp:target teams distribute parallel for
				for i := range y {
					y[i] = 2 * x[i]
				}
			})
			same(t, "the launch fails", err != nil, true)
		})
		same(t, "the other goroutine's count", y[n-1], steps)
		all(t, "the rest of y", y[:n-1], 0)
	})
}
