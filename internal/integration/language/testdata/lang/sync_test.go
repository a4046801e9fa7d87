package lang

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

type number interface {
	integer | ~float32 | ~float64 | ~complex64 | ~complex128
}

// addAtomically has threads meet on neighbouring elements, which may share a word.
func addAtomically[T number](t *testing.T) {
	s := make([]T, 4)
	//omp:target teams distribute parallel for num_teams(2) num_threads(3)
	for range 60 {
		//omp:atomic
		s[0]++
		//omp:atomic update
		s[1] += 2
		//omp:atomic seq_cst
		s[2] = 1 + s[2]
		//omp:atomic
		s[3]--
	}
	var zero T
	check.List(t, fmt.Sprintf("%T", s), s, 60, 120, 60, zero-60)
}

func TestAtomicSizes(t *testing.T) {
	check.Clean(t)
	type named uint16
	for _, test := range []func(*testing.T){
		addAtomically[int8], addAtomically[named], addAtomically[int32], addAtomically[uint64], addAtomically[int],
		addAtomically[float32], addAtomically[float64], addAtomically[complex64], addAtomically[complex128],
	} {
		test(t)
	}
}

func TestAtomicOperators(t *testing.T) {
	check.Clean(t)
	x := struct{ sub, mul, div, and, or, xor, clear, left, right, flip, grouped int }{0, 1, 1 << 20, 0xfff, 0, 1, 0xfff, 1, 1 << 20, 3, 1}
	//omp:target parallel for num_threads(3)
	for i := range uint8(9) {
		//omp:atomic
		x.sub -= int(i) + 1
		//omp:atomic
		x.mul = x.mul * 3
		//omp:atomic
		x.div /= 2
		//omp:atomic
		x.and &= ^(1 << i)
		//omp:atomic
		x.or |= 1 << i
		//omp:atomic
		x.xor ^= 1 << i
		//omp:atomic
		x.clear &^= 1 << i
		//omp:atomic
		x.left <<= i
		//omp:atomic
		x.right = x.right >> 1
		//omp:atomic
		x.flip = 10 - x.flip
		//omp:atomic
		x.grouped *= 1 + 1
	}
	check.List(t, "x", []int{x.sub, x.mul, x.div, x.and, x.or, x.xor, x.clear, x.left, x.right, x.flip, x.grouped},
		-45, 19683, 1<<11, 0xe00, 0x1ff, 0x1fe, 0xe00, 1<<36, 1<<11, 7, 512)
}

func TestAtomicReadAndWrite(t *testing.T) {
	check.Clean(t)
	ready, value, got := false, 0.0, 0.0
	//omp:target parallel num_threads(2) map(ready, value, got)
	if target.ThreadNum() == 0 {
		//omp:atomic write
		value = 2.5
		//omp:atomic write release
		ready = true
	} else {
		for seen := false; !seen; {
			//omp:atomic read acquire
			seen = ready
		}
		//omp:atomic read
		got = value
	}
	check.Same(t, "got", got, 2.5)
}

func TestAtomicCapture(t *testing.T) {
	check.Clean(t)
	const n = 200
	var x [3]int
	before, after, swapped := make([]int, n), make([]int, n), make([]int, n)
	//omp:target teams distribute parallel for num_teams(2) num_threads(3)
	for i := range n {
		//omp:atomic capture
		{
			before[i] = x[0]
			x[0]++
		}
		//omp:atomic update capture
		{
			x[1] += 1
			after[i] = x[1]
		}
		//omp:atomic capture
		{
			swapped[i] = x[2]
			x[2] = i + 1
		}
	}
	check.Same(t, "before", slices.Sorted(slices.Values(before)), check.Count(0, n))
	check.Same(t, "after", slices.Sorted(slices.Values(after)), check.Count(1, n))
	check.Same(t, "swapped", slices.Sorted(slices.Values(append(swapped, x[2]))), check.Count(0, n+1))
}

func TestAtomicCompare(t *testing.T) {
	check.Clean(t)
	least, most, owner, second, third := math.Inf(1), int16(0), 0, 0, 0
	olds, losers, won := make([]int, 50), make([]int, 50), make([]bool, 50)
	//omp:target parallel for num_threads(4) map(least, most, owner, second, third)
	for i := range 50 {
		v := i*7%50 + 1
		//omp:atomic compare
		if float64(v) < least {
			least = float64(v)
		}
		//omp:atomic compare
		if most < int16(v) {
			most = int16(v)
		}
		//omp:atomic compare capture
		{
			olds[i] = owner
			if owner == 0 {
				owner = i + 1
			}
		}
		//omp:atomic compare capture
		if second == 0 {
			second = i + 1
		} else {
			losers[i] = second
		}
		//omp:atomic compare capture
		{
			won[i] = third == 0
			if won[i] {
				third = i + 1
			}
		}
	}
	check.List(t, "least and most", []float64{least, float64(most)}, 1, 50)
	check.Same(t, "what the winners saw", [2]int{olds[owner-1], losers[second-1]}, [2]int{})
	check.All(t, "old values", slices.Delete(olds, owner-1, owner), owner)
	check.All(t, "the losers' values", slices.Delete(losers, second-1, second), second)
	check.Same(t, "the winner", won[third-1], true)
	check.All(t, "the others", slices.Delete(won, third-1, third), false)
}

func TestAtomicEvaluatesItsOperandsOnce(t *testing.T) {
	check.Clean(t)
	s, calls := make([]float64, 1), make([]int, 4)
	count := func(thread, result int) int {
		calls[thread]++
		return result
	}
	//omp:parallel for num_threads(4)
	for range 4000 {
		//omp:atomic
		s[count(target.ThreadNum(), 0)] += float64(count(target.ThreadNum(), 1))
	}
	check.All(t, "calls", calls, 2000)
	check.List(t, "s", s, 4000)
}

func TestCritical(t *testing.T) {
	check.Clean(t)
	var x struct{ plain, named int }
	//omp:target parallel for num_threads(4)
	for i := range 400 {
		//omp:critical
		{
			x.plain++
			//omp:critical(inner)
			x.named++
		}
		//omp:critical(inner)
		x.named += i % 2
		addInCritical(&x.plain)
	}
	check.List(t, "x", []int{x.plain, x.named}, 800, 600)

	check.Fails(t, func() {
		//omp:target parallel num_threads(2)
		//omp:critical
		panic("inside")
	}, nil, "inside")
	addInCritical(&x.plain)
	check.Same(t, "after a panic has left the section", x.plain, 801)
}

func addInCritical(p *int) {
	//omp:critical
	*p++
}

func TestBarriers(t *testing.T) {
	check.Clean(t)
	const n = 4
	var cells, sums [n]int
	var singles [2]int
	//omp:target parallel num_threads(n)
	for round := range 20 {
		me := target.ThreadNum()
		cells[me] = round
		//omp:barrier
		sums[me] += cells[(me+1)%n]
		//omp:single nowait
		singles[0]++
		//omp:barrier
		//omp:for
		for i := range cells {
			cells[n-1-i] = 100
		}
		sums[me] += cells[me]
		//omp:single
		singles[1]++
		sums[me] += singles[1]
	}
	check.All(t, "sums", sums[:], 190+2000+210)
	check.Same(t, "singles", singles, [2]int{20, 20})
}

// normalize binds to the parallel region of its caller, if there is one.
func normalize(s []float64, total *float64, calls *int) {
	//omp:single
	*total = 0
	part := 0.0
	//omp:for nowait
	for _, v := range s {
		part += v
	}
	//omp:critical
	*total += part
	//omp:barrier
	//omp:for
	for i := range s {
		s[i] /= *total
	}
	//omp:atomic
	*calls++
}

func TestOrphanedDirectives(t *testing.T) {
	check.Clean(t)
	a, b, c := []float64{1, 1, 2, 4}, []float64{4, 4, 8, 16}, []float64{2, 2, 4, 8}
	total, calls := 0.0, 0
	//omp:target parallel num_threads(3) map(total, calls)
	normalize(a, &total, &calls)
	//omp:parallel num_threads(2)
	normalize(b, &total, &calls)
	normalize(c, &total, &calls)
	for _, s := range [][]float64{a, b, c} {
		check.List(t, "normalized", s, 0.125, 0.125, 0.25, 0.5)
	}
	check.Same(t, "calls", calls, 6)
}

func rowSum(row []int) (sum, threads int) {
	//omp:parallel for num_threads(2) reduction(+: sum) reduction(max: threads)
	for _, v := range row {
		sum += v
		threads = target.NumThreads()
	}
	return
}

func TestParallelInACallee(t *testing.T) {
	check.Clean(t)
	rows, got := [][]int{{1, 2, 3}, {4, 5}}, [3][2]int{}
	//omp:target teams distribute num_teams(2)
	for i := range rows {
		got[i][0], got[i][1] = rowSum(rows[i])
	}
	got[2][0], got[2][1] = rowSum(rows[0])
	check.Same(t, "sums and threads", got, [3][2]int{{6, 2}, {9, 2}, {6, 2}})
}

func TestAtomicOperands(t *testing.T) {
	check.Clean(t)
	bins, keys, points, most := make([]float64, 2), []int{0, 1, 1, 1}, []vec{{1, 2}}, 0
	//omp:target parallel for num_threads(4) map(most)
	for i := range keys {
		//omp:atomic
		bins[keys[i]] += vec{x: 1}.plus(vec{x: points[0].x}).x
		//omp:atomic
		most = max(most, keys[i]+i)
		//omp:atomic
		points[0].y = float64(len(keys)) + points[0].y
	}
	check.List(t, "results", append(bins, float64(most), points[0].y), 2, 6, 4, 18)
}

func TestAtomicCaptureThroughAnAlias(t *testing.T) {
	check.Clean(t)
	x, got := []int{1}, []int{0}
	alias := x
	//omp:target
	//omp:atomic capture
	{
		x[0] += 2
		got[0] = x[0] + alias[0]
	}
	check.List(t, "the captured sum", got, 6)
}

func TestAtomicTellsLiteralsApart(t *testing.T) {
	check.Clean(t)
	x := []int{1, 10}
	//omp:target
	//omp:atomic
	x[[1]int{0}[0]] -= x[[1]int{1}[0]]
	check.List(t, "x", x, -9, 10)
}
