//go:build ompgo

package kernels

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
	"golang.org/x/exp/constraints"
)

// What can be reduced: numbers of each type, elements, and the variables of a team.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/offloading/bug49021.cpp",
		Commit:   "c700bc4e459219be892fa6bb0c68a9aa6566bc10",
		About:    "Floats of both sizes are passed, summed over all teams, and summed within each team.",
		Needs:    suite.Kernels, Run: launching(2*3, func(t *suite.T) {
			flatAndNested[float32](t, 0.2, 1)
			flatAndNested[float64](t, 0.2, 1)
		}),
	}, suite.Case{
		Upstream: "offload/test/offloading/complex_reduction.cpp",
		Commit:   "33200b53a733e1d6d82c03fb5af127a808f33bbf",
		About:    "Complex numbers are passed and summed, by the built-in operator and by a declared one.",
		Needs:    suite.Kernels, Run: launching(2*3+1, func(t *suite.T) {
			flatAndNested[complex64](t, 0.2+1i, 1-1i)
			flatAndNested[complex128](t, 0.2+1i, 1-1i)
			declaredSum(t)
		}),
	}, suite.Case{
		Upstream: "openmp/libomptarget/test/offloading/generic_reduction.c",
		Commit:   "62945a170b139f191eff587b268252cc47547688",
		About:    "Parallel regions that follow each other in one team each add one for every thread.",
		Needs:    suite.Kernels, Run: launching(1, successiveRegions),
	}, suite.Case{
		Upstream: "offload/test/mapping/reduction_implicit_map.cpp",
		Commit:   "a82ad27afa302005a1e6a08cb6b7b8ce5bdcb2f2",
		About:    "An element in a reduction clause is mapped without a map clause.",
		Needs:    suite.Kernels, Run: launching(1, implicitElement),
	}, suite.Case{
		Upstream: "offload/test/offloading/parallel_target_teams_reduction.cpp",
		Commit:   "827626e108441049d6e4f7a0e3841c6b49e6678c",
		About:    "Goroutines reduce into neighbouring elements of one slice at once.",
		Needs:    suite.Kernels, Run: launching(8, neighbouringElements),
	}, suite.Case{
		Upstream: "offload/test/offloading/kernel_launch_environment_reduction.c",
		Commit:   "66fd9a7e19dca5603448bca7da306af525a39b29",
		About:    "Reductions that are in flight together, as tasks or from goroutines, do not mix.",
		Needs:    suite.Kernels, Run: launching(2*32, overlappingReductions),
	}, suite.Case{
		Upstream: "offload/test/offloading/parallel_target_teams_reduction_max.cpp",
		Commit:   "c1898945db2df630cb2ee74dd552b9bc8ac489f4",
		About:    "The operator max finds the last of several peaks, and the largest value, for each type.",
		Needs:    suite.Kernels, Run: launching(3*spikes+5, func(t *suite.T) {
			lastPeaks[int32](t)
			lastPeaks[uint32](t)
			lastPeaks[int64](t)
			largest[int32](t, math.MinInt32, -4, -3)
			largest[uint32](t, 0, 3, 1<<31)
			largest[int64](t, math.MinInt64, -4, -3)
			largest[float32](t, -math.MaxFloat32, -4, -3)
			largest[float64](t, -math.MaxFloat64, -4, -3)
		}),
	}, suite.Case{
		Upstream: "offload/test/offloading/parallel_target_teams_reduction_min.cpp",
		Commit:   "5ab9a703f3ebe245420176246ed8ea13348bceed",
		About:    "The operator min finds the first of several dips, and the smallest value, for each type.",
		Needs:    suite.Kernels, Run: launching(3*spikes+5, func(t *suite.T) {
			firstDips[int32](t)
			firstDips[uint32](t)
			firstDips[int64](t)
			smallest[int32](t, math.MaxInt32, 3, 2)
			smallest[uint32](t, math.MaxUint32, 1<<31, 2)
			smallest[int64](t, math.MaxInt64, 3, 2)
			smallest[float32](t, math.MaxFloat32, 3, 2)
			smallest[float64](t, math.MaxFloat64, 3, 2)
		}),
	})
}

// multiples returns the first hundred multiples of unit. Their sum is 4950 units, exactly.
func multiples[T constraints.Float | constraints.Complex](unit T) []T {
	next := -unit
	return suite.Make(100, func(int) T { next += unit; return next })
}

func flatAndNested[T constraints.Float | constraints.Complex](t *suite.T, value, unit T) {
	var echo, sum T
	//omp:target map(from: echo)
	echo = value
	suite.Equal(t, fmt.Sprintf("the %T that the kernel got", value), echo, value)

	x := multiples(unit)
	//omp:target teams distribute parallel for map(to: x) reduction(+: sum)
	for i := range x {
		sum += x[i]
	}
	suite.Equal(t, fmt.Sprintf("the sum of %T", sum), sum, 4950*unit)

	parts := make([]T, 10)
	//omp:target teams distribute map(to: x) map(from: parts)
	for p := range parts {
		var part T
		//omp:parallel for reduction(+: part)
		for i := 10 * p; i < 10*(p+1); i++ {
			part += x[i]
		}
		parts[p] = part
	}
	suite.Equal(t, fmt.Sprintf("the sums of ten %T", sum), parts, suite.Make(10, func(p int) T { return 10*x[10*p] + 45*unit }))
}

//omp:declare reduction(phasors: complex128: omp_out += omp_in)

func declaredSum(t *suite.T) {
	x, sum := multiples[complex128](1-1i), 2i
	//omp:target teams distribute parallel for map(to: x) reduction(phasors: sum)
	for i := range x {
		sum += x[i]
	}
	suite.Equal(t, "the declared sum", sum, 4950-4948i)
}

func successiveRegions(t *suite.T) {
	sum, threads := 0, 0
	//omp:target teams num_teams(1) map(tofrom: sum, threads)
	for range 3 {
		//omp:parallel reduction(+: sum)
		{
			sum++
			if target.ThreadNum() == 0 {
				threads += target.NumThreads()
			}
		}
	}
	t.True("each region had a thread", threads >= 3)
	suite.Equal(t, "the sum", sum, threads)
}

func implicitElement(t *suite.T) {
	x, result := suite.Iota[int32](101), []int32{0, -1}
	//omp:target teams distribute parallel for reduction(+: result[0]) map(to: x)
	for i := range x {
		result[0] += x[i]
	}
	suite.Equal(t, "the result, and its neighbour", result, []int32{5050, -1})
}

func neighbouringElements(t *suite.T) {
	sums := make([]int32, 8)
	var wg sync.WaitGroup
	for g := range sums {
		wg.Go(func() {
			//omp:target teams distribute parallel for reduction(+: sums[g])
			for range 8 {
				sums[g] += int32(g + 1)
			}
		})
	}
	wg.Wait()
	suite.Equal(t, "sums", sums, []int32{8, 16, 24, 32, 40, 48, 56, 64})
}

func overlappingReductions(t *suite.T) {
	const n = 4096
	sums, want := make([]int64, 32), suite.Make(32, func(k int) int64 { return n * int64(k+1) })
	for k := range sums {
		//omp:target teams distribute parallel for map(tofrom: sums[k:k+1]) reduction(+: sums[k]) firstprivate(k) nowait
		for range n {
			sums[k] += int64(k + 1)
		}
	}
	//omp:taskwait
	suite.Equal(t, "the sums of tasks", sums, want)

	clear(sums)
	var wg sync.WaitGroup
	for k := range sums {
		wg.Go(func() {
			var sum int64
			//omp:target teams distribute parallel for map(tofrom: sum) reduction(+: sum) firstprivate(k)
			for range n {
				sum += int64(k + 1)
			}
			sums[k] = sum
		})
	}
	wg.Wait()
	suite.Equal(t, "the sums of goroutines", sums, want)
}

const samples, spikes = 1000, 8

// spiked returns zeros, with the height at even distances from the first.
func spiked(height float32) []float32 {
	x := make([]float32, samples)
	for i := 0; i < samples; i += samples / spikes {
		x[i] = height
	}
	return x
}

// lastPeaks finds the last peak and levels it, until none is left.
func lastPeaks[I constraints.Integer](t *suite.T) {
	x := spiked(1)
	for k := spikes - 1; k >= 0; k-- {
		var at I
		//omp:target teams distribute parallel for reduction(max: at) map(always, to: x)
		for i := I(0); i < I(len(x)-1); i++ {
			if x[i] > x[i+1] {
				at = max(at, i)
			}
		}
		suite.Equal(t, fmt.Sprintf("the last peak as %T", at), int(at), k*samples/spikes)
		x[k*samples/spikes] = 0
	}
}

func firstDips[I constraints.Integer](t *suite.T) {
	x := spiked(-1)
	for k := range spikes {
		at := I(len(x))
		//omp:target teams distribute parallel for reduction(min: at) map(always, to: x)
		for i := I(0); i < I(len(x)-1); i++ {
			if x[i] < x[i+1] {
				at = min(at, i)
			}
		}
		suite.Equal(t, fmt.Sprintf("the first dip as %T", at), int(at), k*samples/spikes)
		x[k*samples/spikes] = 0
	}
}

// The callers choose values on the far side of 0, where a wrong identity would win.
func largest[T number](t *suite.T, found, usual, outlier T) {
	x := slices.Repeat([]T{usual}, samples)
	x[samples/2] = outlier
	//omp:target teams distribute parallel for reduction(max: found) map(always, to: x)
	for i := range x {
		found = max(found, x[i])
	}
	suite.Equal(t, fmt.Sprintf("the largest %T", found), found, outlier)
}

func smallest[T number](t *suite.T, found, usual, outlier T) {
	x := slices.Repeat([]T{usual}, samples)
	x[samples/2] = outlier
	//omp:target teams distribute parallel for reduction(min: found) map(always, to: x)
	for i := range x {
		found = min(found, x[i])
	}
	suite.Equal(t, fmt.Sprintf("the smallest %T", found), found, outlier)
}
