package omprt_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"golang.org/x/exp/constraints"

	"github.com/omptarget-go/omptarget/target/omprt"
)

// checkNest compares a random nest of three loops with its Nest. In a narrow type T, many of the bounds wrap around.
func checkNest[T constraints.Integer](t *testing.T, r *rand.Rand) {
	small := func(n int) int { return r.IntN(2*n+1) - n }
	planes, height, growth, uniform := r.IntN(4), r.IntN(14), small(4), r.IntN(3) == 0
	first, bound := [3]int{small(20), small(3), small(9)}, [3]int{small(20), small(3), small(9)}
	if uniform {
		growth, first[1], bound[1] = 0, 0, 0
	}
	test, step := omprt.Test(r.IntN(4)), []int{1, 1, 2, 3, 7}[r.IntN(5)]
	if ^T(0) > 0 || T(math.MaxInt8)<<1 < 0 {
		step = 1 // A greater step could wrap around, which is refused.
	}
	if test >= omprt.Greater {
		step = -step
	}
	rows := func(plane int) int { return max(height+growth*plane, 0) }
	at := func(c [3]int, plane, row int) T { return T(c[0] + c[1]*plane + c[2]*row*(1+planes)) }
	span := func(plane, row int) omprt.Span {
		if row < 0 || row >= rows(plane) || plane < 0 || plane >= planes {
			t.Fatalf("the header is evaluated in row %d of plane %d, which does not exist", row, plane)
		}
		return omprt.SpanOf(at(first, plane, row), test, at(bound, plane, row), step)
	}
	var want [][4]int // the plane, the row, the column, and the length of the row
	for plane := range planes {
		for row := range rows(plane) {
			n := omprt.Count(at(first, plane, row), test, at(bound, plane, row), step)
			for column := range n {
				want = append(want, [4]int{plane, row, column, n})
			}
		}
	}
	nest := omprt.Measure(planes, uniform, rows, span)
	if nest.Count != len(want) {
		t.Fatalf("%T from %v to %v by %d: got %d iterations, want %d", T(0), first, bound, step, nest.Count, len(want))
	}
	for try, k := 0, 0; try < 40 && len(want) > 0; try++ {
		if k >= len(want) || r.IntN(3) == 0 {
			k = r.IntN(len(want))
		}
		end, w := k+1+r.IntN(30), want[k]
		plane, row, lo, hi := nest.Row(k, end, rows, span)
		if got, want := [4]int{plane, row, lo, hi}, [4]int{w[0], w[1], w[2], min(w[3], w[2]+end-k)}; got != want {
			t.Fatalf("%T from %v to %v by %d: Row(%d, %d) = %v, want %v", T(0), first, bound, step, k, end, got, want)
		}
		k += hi - lo
	}
}

func TestNestNumbersIterationsInOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		checkNest[int](t, r)
		checkNest[int8](t, r)
		checkNest[uint8](t, r)
	}
}

func TestTriangleIsMeasuredWithoutVisitingItsRows(t *testing.T) {
	const n = 60_000
	calls, want := 0, 0
	rows := func(int) int { return n }
	span := func(_, i int) omprt.Span {
		calls++
		return omprt.SpanOf(i+1, omprt.Less, n, 3)
	}
	for i := range n {
		want += omprt.Count(i+1, omprt.Less, n, 3)
	}
	nest := omprt.Measure(1, true, rows, span)
	_, row, lo, hi := nest.Row(want-1, want, rows, span)
	if nest.Count != want || row != n-2 || lo != 0 || hi != 1 || calls > 4 {
		t.Errorf("got %d iterations, the last in row %d at [%d, %d), after %d headers; want %d, %d, [0, 1) and 4", nest.Count, row, lo, hi, calls, want, n-2)
	}
}
