//go:build ompgo

package kernels

import (
	"fmt"
	"math"
	"slices"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
	"golang.org/x/exp/constraints"
)

// Sums, in each way that constructs can nest.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/offloading/multiple_reductions_simple.c",
		Commit:   "4e3981daf073a4a71a7de5e968cac0759242642a",
		About:    "Two variables in one reduction clause each keep their initial value.",
		Needs:    suite.Kernels, Run: launching(1, twoSums),
	}, suite.Case{
		Upstream: "offload/test/offloading/multiple_reductions.cpp",
		Commit:   "de54387829d4375cb3d62eb5bee06386d8fdfad0",
		About:    "Sums and maxima of three types are right in combined and in nested constructs.",
		Needs:    suite.Kernels, Run: launching(3*6+1, func(t *suite.T) {
			scalarShapes[float64](t)
			scalarShapes[uint32](t)
			scalarShapes[uint64](t)
			scalarPi(t)
		}),
	}, suite.Case{
		Upstream: "offload/test/offloading/array_reductions.cpp",
		Commit:   "ae2d14a610207df50393c6e62d9ca1c61e31fe97",
		About:    "Sums and maxima of sections are right in combined and in nested constructs.",
		Needs:    suite.Kernels, Run: launching(6+1, func(t *suite.T) {
			sectionShapes(t)
			sectionPi(t)
		}),
	})
}

type number interface {
	constraints.Integer | constraints.Float
}

func plus[T number](a, b T) T { return a + b }

// idle is work for a thread that never has a negative result.
func idle(thread int) int {
	for j := range 100 {
		thread = thread*9/10 + j
	}
	return thread
}

// leibniz is term i of a series for π/4. The error of a sum is below the next term.
func leibniz(i int) float64 { return float64(1-i%2*2) / float64(2*i+1) }

func nearPi(sum float64, terms int) bool { return math.Abs(sum-math.Pi/4) < math.Abs(leibniz(terms)) }

func twoSums(t *suite.T) {
	var a, b uint32 = 0, 1
	//omp:target teams distribute parallel for reduction(+: a, b)
	for i := range uint32(10_000) {
		a += i
		b += i
	}
	suite.Equal(t, "the sums", []uint32{a, b}, []uint32{49_995_000, 49_995_001})
}

func scalarShapes[T number](t *suite.T) {
	const n = 10_000
	x, y := suite.Iota[T](n), suite.Iota[T](n)
	var sum, top T
	// expect checks the two, in 32 bits where T has no more, and clears them.
	expect := func(what string, wantSum, wantTop uint64) {
		suite.Equal(t, fmt.Sprintf("%s of %T", what, sum), []T{sum, top}, []T{T(wantSum), T(wantTop)})
		sum, top = 0, 0
	}
	const all, squares = n * (n - 1) / 2, (n - 1) * n * (2*n - 1) / 6
	//omp:target enter data map(to: x, y)

	//omp:target teams distribute parallel for reduction(+: sum)
	for i := range x {
		sum += x[i]
	}
	expect("the sum", all, 0)

	//omp:target teams distribute parallel for reduction(+: sum)
	for i := range x {
		sum = plus(sum, x[i])
	}
	expect("the sum through a call", all, 0)

	//omp:target teams distribute parallel for reduction(+: sum)
	for i := range x {
		sum += x[i] * y[i]
	}
	expect("the dot product", squares, 0)

	//omp:target teams distribute parallel for reduction(+: sum) reduction(max: top)
	for i := range x {
		sum += x[i]
		top = max(top, x[i])
	}
	expect("two reductions in one loop", all, n-1)

	//omp:target map(tofrom: sum, top)
	//omp:teams reduction(+: sum) reduction(max: top)
	{
		//omp:distribute parallel for reduction(+: sum)
		for i := range x {
			sum += x[i]
		}
		//omp:distribute parallel for reduction(max: top)
		for i := range x {
			top = max(top, x[i])
		}
	}
	expect("two reductions in two loops", all, n-1)

	//omp:target map(tofrom: sum)
	//omp:teams reduction(+: sum)
	{
		//omp:distribute parallel for reduction(+: sum)
		for i := range x {
			sum += x[i]
		}
		//omp:parallel
		if idle(target.ThreadNum()) < 0 {
			sum++
		}
	}
	expect("the sum before other work", all, 0)

	//omp:target exit data map(delete: x, y)
}

func scalarPi(t *suite.T) {
	const terms = 10_000
	sum := 0.0
	//omp:target teams distribute parallel for reduction(+: sum)
	for i := range terms {
		sum += leibniz(i)
	}
	t.True(fmt.Sprintf("%v is near π", 4*sum), nearPi(sum, terms))
}

const columns = 32

func sectionShapes(t *suite.T) {
	const n = 1000
	// Row i has i+j in column j, so that no two columns have the same results.
	x := suite.Make(n*columns, func(k int) float64 { return float64(k/columns + k%columns) })
	y := slices.Clone(x)
	var none, all, squares, last [columns]float64
	for k, v := range x {
		j := k % columns
		all[j], squares[j], last[j] = all[j]+v, squares[j]+v*v, v
	}
	sums, tops := make([]float64, columns), make([]float64, columns)
	expect := func(what string, wantSums, wantTops [columns]float64) {
		suite.Equal(t, what, [][]float64{sums, tops}, [][]float64{wantSums[:], wantTops[:]})
		clear(sums)
		clear(tops)
	}
	//omp:target enter data map(to: x, y)

	//omp:target teams distribute parallel for reduction(+: sums[0:columns])
	for i := range n {
		for j := range columns {
			sums[j] += x[i*columns+j]
		}
	}
	expect("the sums", all, none)

	//omp:target teams distribute parallel for reduction(+: sums[0:columns])
	for i := range n {
		for j := range columns {
			sums[j] = plus(sums[j], x[i*columns+j])
		}
	}
	expect("the sums through a call", all, none)

	//omp:target teams distribute parallel for reduction(+: sums[0:columns])
	for i := range n {
		for j := range columns {
			sums[j] += x[i*columns+j] * y[i*columns+j]
		}
	}
	expect("the dot products", squares, none)

	//omp:target teams distribute parallel for reduction(+: sums[0:columns]) reduction(max: tops[0:columns])
	for i := range n {
		for j := range columns {
			sums[j] += x[i*columns+j]
			tops[j] = max(tops[j], x[i*columns+j])
		}
	}
	expect("two reductions in one loop", all, last)

	//omp:target map(tofrom: sums[0:columns], tops[0:columns])
	//omp:teams reduction(+: sums[0:columns]) reduction(max: tops[0:columns])
	{
		//omp:distribute parallel for reduction(+: sums[0:columns])
		for i := range n {
			for j := range columns {
				sums[j] += x[i*columns+j]
			}
		}
		//omp:distribute parallel for reduction(max: tops[0:columns])
		for i := range n {
			for j := range columns {
				tops[j] = max(tops[j], x[i*columns+j])
			}
		}
	}
	expect("two reductions in two loops", all, last)

	//omp:target map(tofrom: sums[0:columns])
	//omp:teams reduction(+: sums[0:columns])
	{
		//omp:distribute parallel for reduction(+: sums[0:columns])
		for i := range n {
			for j := range columns {
				sums[j] += x[i*columns+j]
			}
		}
		//omp:parallel
		if idle(target.ThreadNum()) < 0 {
			tops[0]++
		}
	}
	expect("the sums before other work", all, none)

	//omp:target exit data map(delete: x, y)
}

func sectionPi(t *suite.T) {
	const terms = 10_000
	sums := make([]float64, columns)
	//omp:target teams distribute parallel for reduction(+: sums[0:columns])
	for i := range terms {
		term := leibniz(i)
		for j := range columns {
			sums[j] += term
		}
	}
	for _, sum := range sums {
		t.True(fmt.Sprintf("%v is near π", 4*sum), nearPi(sum, terms))
	}
}
