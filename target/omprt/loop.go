package omprt

import (
	"fmt"
	"math"
	"unsafe"

	"golang.org/x/exp/constraints"
)

// A Test is the comparison in a loop's condition.
type Test uint8

// The tests <, <=, > and >=.
const (
	Less Test = iota
	LessEqual
	Greater
	GreaterEqual
)

// Count returns the trip count of `for i := first; i test bound; i += step`.
func Count[T constraints.Integer](first T, test Test, bound T, step int) int {
	stride := uint64(step)
	towards := step > 0
	if test >= Greater { // Count the same range upwards.
		first, bound = bound, first
		stride = -stride
		towards = step < 0
	}
	inclusive := test == LessEqual || test == GreaterEqual
	if first > bound || first == bound && !inclusive {
		return 0
	}
	if !towards {
		panic("the step of a parallel loop must lead towards its bound")
	}
	distance := uint64(bound) - uint64(first)
	if !inclusive {
		distance--
	}
	if stride != 1 {
		if wraps(first, bound, test, stride, distance%stride) {
			panic("the variable of a parallel loop would wrap around before it reaches its bound")
		}
		distance /= stride
	}
	if distance >= math.MaxInt {
		panic("a parallel loop has more iterations than an int can count")
	}
	return int(distance) + 1
}

// wraps reports whether the step after a loop's last iteration overflows, so that Go would run more
// iterations and then stop. For example, "i := uint8(0); i < 250; i += 100" goes on from 200 to 44.
// It is false for a loop that Go would never end, such as "i := uint8(0); i <= 255; i++", which runs
// each value once.
//
// The loop covers the range from lo to hi, and its last value is rest short of the farthest one that
// passes the test.
func wraps[T constraints.Integer](lo, hi T, test Test, stride, rest uint64) bool {
	most := ^T(0)
	if most < 0 {
		most = T(uint64(1)<<(8*unsafe.Sizeof(most)-1) - 1)
	}
	room := uint64(most) - uint64(hi) // the number of values that fail the test
	if test >= Greater {
		room = uint64(lo) - uint64(most+1)
	}
	if test == Less || test == Greater {
		room++
	}
	// However often it wraps, the variable only takes values that differ by multiples of this.
	spacing := stride & -stride
	return stride-rest > room && spacing-rest&(spacing-1) <= room
}

// Times returns the trip count of `for range n`.
func Times[T constraints.Integer](n T) int { return Count(0, Less, n, 1) }

// Nth returns the loop variable of iteration k.
func Nth[T constraints.Integer](first T, k, step int) T { return first + T(k*step) }

// Least is min.
func Least(n int, others ...int) int {
	for _, other := range others {
		n = min(n, other)
	}
	return n
}

const tooManyIterations = "collapsed loops have more iterations than an int can count"

// Product returns the trip count of collapsed loops.
func Product(counts ...int) int {
	total, overflows := 1, false
	for _, n := range counts {
		if n == 0 {
			return 0
		}
		overflows = overflows || total > math.MaxInt/n
		total *= n
	}
	if overflows {
		panic(tooManyIterations)
	}
	return total
}

// Row returns the next run of the innermost of some collapsed loops, as indices [lo, hi) of that
// loop, which has n iterations. k and end count iterations of the whole nest: the run starts at k,
// and stops at end or at the end of the innermost loop.
func Row(k, end, n int) (lo, hi int) {
	lo = k % n
	return lo, lo + min(n-lo, end-k)
}

// Chunks iterates over one thread's or team's chunks of a loop, which are assigned round-robin. The
// assignment is fixed even for a dynamic schedule, because a reduction must give the same bits on
// every run.
type Chunks struct {
	Lo, Hi            int
	end, size, stride int
}

// Deal returns the chunks of [begin, end) that belong to thread or team i of n. A chunk has size
// iterations.
func Deal(begin, end, size, i, n int) Chunks {
	if size < 1 {
		panic(fmt.Sprintf("the chunk size %d is not positive", size))
	}
	size = min(size, max(end-begin, 1), math.MaxInt/2/n)
	// Hi is where the chunk before the first would have ended.
	return Chunks{Hi: begin + (i-n+1)*size, end: end, size: size, stride: (n - 1) * size}
}

// Next moves to the next chunk, and reports whether there is one.
func (c *Chunks) Next() bool {
	if c.end-c.stride <= c.Hi {
		return false
	}
	c.Lo = c.Hi + c.stride
	c.Hi = c.Lo + min(c.size, c.end-c.Lo)
	return true
}
