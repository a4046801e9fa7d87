package resident

import (
	"errors"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

const n = 101 // It fills no whole number of vectors.

// addScaled adds a*x to y.
func addScaled(y []int, a int, x []int) {
	//omp:target teams distribute parallel for
	for i := range y {
		y[i] += a * x[i]
	}
}

func ones(length int) []int {
	s := make([]int, length)
	for i := range s {
		s[i] = 1
	}
	return s
}

func TestLaunchesSeeEachOthersResults(t *testing.T) {
	expectLaunches(t, 3, 0)
	x, y := ones(n), check.Count(0, n)
	//omp:target data map(to: x) map(tofrom: y)
	{
		for a := range 3 {
			addScaled(y, a+1, x)
		}
		check.Same(t, "the host's y in the region", y, check.Count(0, n))
	}
	check.Same(t, "y", y, check.Count(6, n))
}

func TestAbsentDataTakesTheGeneralPath(t *testing.T) {
	expectLaunches(t, 1, 2)
	x, y := ones(n), check.Count(0, n)
	addScaled(y, 1, x)
	//omp:target data map(tofrom: y)
	{
		addScaled(y, 10, x)
		//omp:target data map(to: x)
		addScaled(y, 100, x)
	}
	check.Same(t, "y", y, check.Count(111, n))
}

func TestPartsOfOneEntry(t *testing.T) {
	expectLaunches(t, 2, 0)
	s := check.Count(0, 6)
	//omp:target data map(tofrom: s)
	{
		addScaled(s[4:], 10, s[1:3])
		addScaled(s[:1], 100, s[4:5])
	}
	check.List(t, "s", s, 1400, 1, 2, 3, 14, 25)
}

// A kernel remembers the entries of its last launch, and the device may since have moved the data.
func TestDataThatIsMappedAnew(t *testing.T) {
	expectLaunches(t, 4, 0)
	x, y := ones(n), make([]int, n)
	for first := range 4 {
		//omp:target data map(to: x) map(tofrom: y[first:])
		addScaled(y[first:], 1, x)
	}
	check.List(t, "the start of y", y[:4], 1, 2, 3, 4)
	check.All(t, "the rest of y", y[4:], 4)
}

func TestReductionIntoAResidentVariable(t *testing.T) {
	expectLaunches(t, 2, 0)
	s, sum := check.Count(0, n), 0
	//omp:target data map(to: s) map(tofrom: sum)
	for range 2 {
		//omp:target teams distribute parallel for reduction(+: sum)
		for i := range s {
			sum += s[i]
		}
	}
	check.Same(t, "the sum", sum, n*(n-1))
}

func TestParallelRegionWithABarrier(t *testing.T) {
	expectLaunches(t, 1, 0)
	s, reversed := check.Count(0, 4), make([]int, 4)
	//omp:target data map(to: s) map(from: reversed)
	//omp:target
	{
		//omp:parallel num_threads(3)
		{
			//omp:for
			for i := range s {
				s[i] *= 2
			}
			//omp:for
			for i := range s {
				reversed[i] = s[len(s)-1-i]
			}
		}
	}
	check.List(t, "the result", reversed, 6, 4, 2, 0)
}

// Only a compiled kernel panics without a stack, so this also shows that the fast path does not
// run the kernel's Go form.
func TestPanicOfACompiledKernel(t *testing.T) {
	expectLaunches(t, 2, 0)
	x, y := ones(n), make([]int, n)
	//omp:target data map(to: x) map(tofrom: y)
	{
		err := check.Fails(t, func() { addScaled(y, 0, x[:n-1]) }, nil, "index out of range [100] with length 100")
		if p, ok := errors.AsType[*target.PanicError](err); !ok || p.Stack != nil {
			t.Errorf("got %v, want the panic of compiled code", err)
		}
		addScaled(y, 7, x)
	}
	check.All(t, "y", y, 7)
}

func TestConcurrentLaunchesShareAnEntry(t *testing.T) {
	const goroutines, rounds = 4, 5
	expectLaunches(t, goroutines*rounds, 0)
	x, y := ones(n), make([]int, goroutines*n)
	//omp:target data map(to: x) map(tofrom: y)
	{
		var all sync.WaitGroup
		for g := range goroutines {
			all.Go(func() {
				for range rounds {
					addScaled(y[g*n:(g+1)*n], 2, x)
				}
			})
		}
		all.Wait()
	}
	check.All(t, "y", y, 2*rounds)
}
