package omprt

import (
	"fmt"
	"math"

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
		distance /= stride
	}
	if distance >= math.MaxInt {
		panic("a parallel loop has more iterations than an int can count")
	}
	return int(distance) + 1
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
		panic("collapsed loops have more iterations than an int can count")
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
