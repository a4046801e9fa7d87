//go:build ompgo

package kernels

import (
	"slices"
	"sync"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

// Constructs with nowait.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/offloading/bug47654.cpp",
		Commit:   "c700bc4e459219be892fa6bb0c68a9aa6566bc10",
		About:    "After taskwait the host has both scalars that a nowait kernel wrote.",
		Needs:    suite.Kernels, Run: launching(1, awaitedScalars),
	}, suite.Case{
		Upstream: "offload/test/offloading/bug49334.cpp",
		Commit:   "8559a1067113981f6d1744018f5b9ae0c0acb2a8",
		About:    "A product of matrices is right when each product of two blocks is a task, ordered by depend alone.",
		Needs:    suite.Kernels, Run: launching(blocks*blocks*blocks, blockProducts),
	}, suite.Case{
		Upstream: "offload/test/offloading/bug50022.cpp",
		Commit:   "2318b6cbeeecec5ffd2d4b8dc62601eca36c6fe9",
		About:    "Tasks on the host wait for the copy back of a kernel that they depend on, and for each other.",
		Differs:  "Go has no task directive, so the host's tasks are target regions with if(false).",
		Needs:    suite.Kernels, Run: launching(1, hostTasksAfterKernel),
	}, suite.Case{
		Upstream: "offload/test/offloading/target_depend_nowait.cpp",
		Commit:   "40a00e1ca81a855ad118529953ae0cd00250b5a9",
		About:    "Enter data, two kernels, an update and exit data run in the order of one dependence.",
		Needs:    suite.Kernels, Run: launching(2, chainOfConstructs),
	}, suite.Case{
		Upstream: "offload/test/offloading/target_nowait_target.cpp",
		Commit:   "0dd7eadb69834cc64751cbff60760c43199b9d81",
		About:    "A kernel without nowait waits for the task that it depends on.",
		Needs:    suite.Kernels, Run: launching(2, blockingAfterTask),
	}, suite.Case{
		Upstream: "offload/test/offloading/taskloop_offload_nowait.cpp",
		Commit:   "9ef91c3919ebb29a2cc1231564e2a605f226e72e",
		About:    "Nowait kernels of several goroutines add to one mapped counter, and end before the region does.",
		Differs:  "Go has no taskloop, so its tasks are goroutines.",
		Needs:    suite.Kernels, Run: launching(2, tasksOfGoroutines),
	})
}

// linger returns a number that is not 0, after long enough for a task that does not wait to overtake.
func linger() uint32 {
	x := uint32(1)
	for range 1_000_000 {
		x ^= x << 13
		x ^= x >> 17
		x ^= x << 5
	}
	return x
}

func awaitedScalars(t *suite.T) {
	a, b := 0, 0
	//omp:target map(tofrom: a, b) nowait
	if linger() != 0 {
		a, b = 1, 2
	}
	//omp:taskwait
	suite.Equal(t, "a and b", []int{a, b}, []int{1, 2})
}

// A matrix has blocks×blocks blocks of side×side elements.
const blocks, side = 6, 8

type matrix [blocks][blocks][]float32

func newMatrix(element func(i, j int) float32) (m matrix) {
	for r := range blocks {
		for c := range blocks {
			m[r][c] = suite.Make(side*side, func(k int) float32 { return element(r*side+k/side, c*side+k%side) })
		}
	}
	return m
}

func blockProducts(t *suite.T) {
	// Small whole numbers make the sums exact in any order, so the tasks record theirs as digits.
	orders := make([]int, blocks*blocks)
	left := func(i, j int) float32 { return float32((3*i + j) % 17) }
	right := func(i, j int) float32 { return float32((i + 5*j) % 13) }
	as, bs, cs := newMatrix(left), newMatrix(right), newMatrix(func(int, int) float32 { return 0 })
	for n := range blocks * blocks * blocks {
		row, column, inner := n/(blocks*blocks), n/blocks%blocks, n%blocks
		a, b, c, order := as[row][inner], bs[inner][column], cs[row][column], &orders[n/blocks]
		//omp:target depend(in: a[0], b[0]) depend(inout: c[0]) map(to: a, b) map(tofrom: c, order) nowait
		if n > 0 || linger() != 0 {
			*order = *order*10 + inner + 1
			//omp:parallel for
			for i := range side {
				for j := range side {
					for k := range side {
						c[i*side+j] += a[i*side+k] * b[k*side+j]
					}
				}
			}
		}
	}
	//omp:taskwait
	suite.Equal(t, "the order of each block's tasks", orders, slices.Repeat([]int{123456}, len(orders)))
	suite.Equal(t, "the product", cs, newMatrix(func(i, j int) (sum float32) {
		for k := range blocks * side {
			sum += left(i, k) * right(k, j)
		}
		return sum
	}))
}

func hostTasksAfterKernel(t *suite.T) {
	digits := 0 // Each task appends its own.
	//omp:target map(tofrom: digits) depend(out: digits) nowait
	if linger() != 0 {
		digits = 10*digits + 1
	}
	//omp:target if(false) map(tofrom: digits) depend(inout: digits) nowait
	if linger() != 0 && target.IsInitialDevice() {
		digits = 10*digits + 2
	}
	//omp:target if(false) map(tofrom: digits) depend(inout: digits) nowait
	if target.IsInitialDevice() {
		digits = 10*digits + 3
	}
	//omp:taskwait
	suite.Equal(t, "the order of the tasks", digits, 123)
}

func chainOfConstructs(t *suite.T) {
	a, b := suite.Iota[int32](1024), suite.Iota[int32](1024)
	var wg sync.WaitGroup
	wg.Go(func() { // Its return waits for its tasks.
		//omp:target enter data map(to: a, b) depend(out: a[0]) nowait
		//omp:target map(a, b) depend(out: a[0]) nowait
		if linger() != 0 {
			for i := range a {
				a[i], b[i] = a[i]+1, b[i]+2
			}
		}
		//omp:target teams num_teams(1) map(a, b) depend(out: a[0]) nowait
		for i := range a {
			a[i], b[i] = 3*a[i], 5*b[i]
		}
		//omp:target update from(a) depend(out: a[0]) nowait
		//omp:target exit data map(release: a) map(from: b) depend(out: a[0]) nowait
	})
	wg.Wait()
	suite.Equal(t, "a, which the update copied", a, suite.Make(len(a), func(i int) int32 { return 3 * int32(i+1) }))
	suite.Equal(t, "b, which the exit copied", b, suite.Make(len(b), func(i int) int32 { return 5 * int32(i+2) }))
	suite.Absent(t, "a", &a[0])
	suite.Absent(t, "b", &b[0])
}

func blockingAfterTask(t *suite.T) {
	x, sum := suite.Iota[int](1024), 0
	//omp:target map(tofrom: sum) map(to: x) depend(inout: x[0]) nowait
	if linger() != 0 {
		for _, v := range x {
			sum += v
		}
	}
	//omp:target map(tofrom: sum) map(to: x) depend(inout: x[0])
	{
		sum *= 2
		for _, v := range x {
			sum += v
		}
	}
	suite.Equal(t, "the sum, with no taskwait", sum, 3*1023*512)
}

func tasksOfGoroutines(t *suite.T) {
	const tasks, iterations = 2, 182
	var counter float32
	//omp:target data map(tofrom: counter)
	{
		var wg sync.WaitGroup
		for range tasks {
			wg.Go(func() {
				//omp:target teams distribute parallel for map(tofrom: counter) nowait
				for range iterations {
					//omp:atomic update
					counter = counter + 1
				}
			})
		}
		wg.Wait()
		suite.Equal(t, "the host's counter inside the region", counter, 0)
	}
	suite.Equal(t, "the counter", counter, tasks*iterations)
}
