package omprt_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/constraints"

	"github.com/omptarget-go/omptarget/target/omprt"
)

// panics checks that f panics with a value whose text has all the words.
func panics(t *testing.T, f func(), words ...string) {
	t.Helper()
	defer func() {
		t.Helper()
		value := recover()
		for _, w := range words {
			if value == nil || !strings.Contains(fmt.Sprint(value), w) {
				t.Errorf("got the panic %v, want one that says %q", value, w)
			}
		}
	}()
	f()
}

var holds = map[omprt.Test]func(i, bound int) bool{
	omprt.Less:         func(i, bound int) bool { return i < bound },
	omprt.LessEqual:    func(i, bound int) bool { return i <= bound },
	omprt.Greater:      func(i, bound int) bool { return i > bound },
	omprt.GreaterEqual: func(i, bound int) bool { return i >= bound },
}

// ends reports whether a loop over a type of 8 bits ever ends in Go.
func ends[T constraints.Integer](i, step T, holds func(T) bool) bool {
	for range 256 {
		if !holds(i) {
			return true
		}
		i += step
	}
	return false
}

// countAll compares every loop over T with the same loop over int, which cannot overflow.
// If Go would wrap around and still end, counting must fail.
func countAll[T constraints.Integer](t *testing.T, least, most int) {
	for test, holds := range holds {
		for _, step := range []int{1, 3, 12, 255} {
			if test >= omprt.Greater {
				step = -step
			}
			for first := least; first <= most; first++ {
				for bound := least; bound <= most; bound++ {
					n := 0
					for i := first; holds(i, bound); i += step {
						n++
					}
					if next := first + n*step; int(T(next)) != next && ends(T(first), T(step), func(i T) bool { return holds(int(i), bound) }) {
						panics(t, func() { omprt.Count(T(first), test, T(bound), step) }, "wrap around")
						continue
					}
					got := omprt.Count(T(first), test, T(bound), step)
					if last := omprt.Nth(T(first), n-1, step); got != n || n > 0 && int(last) != first+(n-1)*step {
						t.Fatalf("from %T(%d) by %d while test %d of %d: %d iterations up to %d, want %d", last, first, step, test, bound, got, last, n)
					}
				}
			}
		}
	}
}

func TestCountOfSmallTypes(t *testing.T) {
	countAll[int8](t, math.MinInt8, math.MaxInt8)
	countAll[uint8](t, 0, math.MaxUint8)
}

func TestCountAtTheExtremes(t *testing.T) {
	const lo, hi, top = int64(math.MinInt64), int64(math.MaxInt64), uint64(math.MaxUint64)
	for i, c := range []struct{ got, want int }{
		{omprt.Count(0, omprt.Less, hi, 1), math.MaxInt},
		{omprt.Count(hi, omprt.LessEqual, hi, 1), 1},
		{omprt.Count(hi, omprt.Less, lo, 1), 0},
		{omprt.Count(lo, omprt.LessEqual, hi, 4), 1 << 62},
		{omprt.Count(lo, omprt.LessEqual, hi, math.MaxInt), 3},
		{omprt.Count(hi, omprt.GreaterEqual, lo, -math.MaxInt), 3},
		{omprt.Count(hi, omprt.GreaterEqual, lo, math.MinInt), 2},
		{omprt.Count(top-3, omprt.LessEqual, top, 1), 4},
		{omprt.Count(top, omprt.Greater, 0, -1<<62), 4},
		{omprt.Times(lo), 0},
		{omprt.Times(uint8(255)), 255},
	} {
		if c.got != c.want {
			t.Errorf("case %d has %d iterations, want %d", i, c.got, c.want)
		}
	}
	if got := omprt.Nth(lo, 2, math.MaxInt); got != hi-1 {
		t.Errorf("the last of the widest steps is at %d, want %d", got, hi-1)
	}
	panics(t, func() { omprt.Count(0, omprt.LessEqual, hi, 1) }, "more iterations")
	panics(t, func() { omprt.Count(hi, omprt.GreaterEqual, lo, -1) }, "more iterations")
	panics(t, func() { omprt.Count(lo, omprt.Less, hi, math.MaxInt) }, "wrap around")
	panics(t, func() { omprt.Times(top) }, "more iterations")
}

func TestCountOfAStepTheWrongWay(t *testing.T) {
	panics(t, func() { omprt.Count(0, omprt.Less, 5, 0) }, "step")
	panics(t, func() { omprt.Count(0, omprt.LessEqual, 0, -1) }, "step")
	panics(t, func() { omprt.Count(5, omprt.Greater, 0, 1) }, "step")
	if n := omprt.Count(5, omprt.Less, 0, -1); n != 0 {
		t.Errorf("a loop that never starts has %d iterations", n)
	}
}

func TestProduct(t *testing.T) {
	got := []int{omprt.Product(2, 3, 4), omprt.Product(math.MaxInt, 1), omprt.Product(math.MaxInt, math.MaxInt, 0)}
	if want := []int{24, math.MaxInt, 0}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	panics(t, func() { omprt.Product(1<<32, 1<<32, 1) }, "more iterations")
	panics(t, func() { omprt.Product(math.MaxInt/2+1, 2) }, "more iterations")
}

func TestRowsCoverARange(t *testing.T) {
	for n := 1; n < 6; n++ {
		for end := range 4 * n {
			for k := range end {
				lo, hi := omprt.Row(k, end, n)
				if lo != k%n || hi > n || k+hi-lo > end || hi != n && k+hi-lo != end {
					t.Fatalf("Row(%d, %d, %d) = %d, %d", k, end, n, lo, hi)
				}
			}
		}
	}
}

func dealt(begin, end, size, i, n int) (chunks [][2]int) {
	for c := omprt.Deal(begin, end, size, i, n); c.Next() && len(chunks) < 100; {
		chunks = append(chunks, [2]int{c.Lo, c.Hi})
	}
	return chunks
}

func TestDealIsARoundRobin(t *testing.T) {
	for _, begin := range []int{0, 7, math.MaxInt - 20} {
		for length := range 21 {
			for _, size := range []int{1, 2, 3, 7, 20, 21, math.MaxInt} {
				for n := 1; n < 6; n++ {
					want := make([][][2]int, n)
					for k, turn := 0, 0; k < length; k, turn = k+min(size, length-k), (turn+1)%n {
						want[turn] = append(want[turn], [2]int{begin + k, begin + k + min(size, length-k)})
					}
					for i := range n {
						if got := dealt(begin, begin+length, size, i, n); !slices.Equal(got, want[i]) {
							t.Fatalf("Deal(%d, %d, %d, %d, %d) gives %v, want %v", begin, begin+length, size, i, n, got, want[i])
						}
					}
				}
			}
		}
	}
	panics(t, func() { omprt.Deal(0, 5, 0, 0, 1) }, "chunk size 0")
}

func TestDealCoversTheLongestLoop(t *testing.T) {
	var all [][2]int
	for i := range 3 {
		all = append(all, dealt(0, math.MaxInt, math.MaxInt/4, i, 3)...)
	}
	slices.SortFunc(all, func(a, b [2]int) int { return a[0] - b[0] })
	next := 0
	for _, c := range all {
		if c[0] != next {
			t.Fatalf("the chunks %v have a gap or an overlap at %d", all, next)
		}
		next = c[1]
	}
	if next != math.MaxInt {
		t.Errorf("the chunks end at %d", next)
	}
}
