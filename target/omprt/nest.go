package omprt

import (
	"math"

	"golang.org/x/exp/constraints"
)

// A Nest numbers the iterations of collapsed loops whose bounds are affine in the variables of the
// loops around them, as in a triangle. A row is one run of the innermost loop, and a plane one run
// of the loop around that.
//
// Generated code describes the loops by two functions, which evaluate their headers. rows returns
// the number of rows in a plane, and span the innermost header in one row. They are passed to each
// call and never stored, so that they do not escape.
//
// Each thread has a Nest of its own, which remembers the plane and the row that it has last been in.
type Nest struct {
	// Count is the number of iterations.
	Count int

	planes  int
	uniform bool // all planes have the same shape

	number, start int // the current plane, and the iterations before it
	plane         plane
}

// Measure returns the Nest of some loops. It takes constant time if uniform says that the headers
// are the same in all planes, and otherwise constant time for each plane.
func Measure(planes int, uniform bool, rows func(plane int) int, span func(plane, row int) Span) Nest {
	n := Nest{planes: planes, uniform: uniform}
	if uniform {
		planes = min(planes, 1)
	}
	for n.number = planes; n.number > 0; {
		n.number--
		n.plane = measurePlane(n.number, rows, span)
		n.Count = addCounts(n.Count, n.plane.count)
	}
	if uniform {
		n.Count = Product(n.Count, n.planes)
	}
	return n
}

// Row is like the function [Row]: it returns the run of the innermost loop that starts at iteration
// k of the nest, and stops at end or at the end of its row.
func (n *Nest) Row(k, end int, rows func(plane int) int, span func(plane, row int) Span) (plane, row, lo, hi int) {
	p := &n.plane
	for k < n.start || k-n.start >= p.count {
		if n.uniform {
			n.number, n.start = k/p.count, k-k%p.count
			break
		}
		backwards := k < n.start
		if backwards {
			n.number--
		} else {
			n.number, n.start = n.number+1, n.start+p.count
		}
		checkSteady(0 <= n.number && n.number < n.planes)
		*p = measurePlane(n.number, rows, span)
		if backwards {
			n.start -= p.count
		}
	}
	offset := k - n.start
	if offset < p.rowStart || offset > p.rowEnd && p.linear {
		p.moveBefore(offset)
	}
	for offset >= p.rowEnd {
		p.row++
		checkSteady(p.row < p.end)
		p.rowStart, p.rowEnd = p.rowEnd, p.rowEnd+span(n.number, p.row).count
	}
	lo = offset - p.rowStart
	return n.number, p.row, lo, lo + min(p.rowEnd-offset, end-k)
}

func checkSteady(ok bool) {
	if !ok {
		panic("the bounds of collapsed loops have changed while the loops ran")
	}
}

func addCounts(a, b int) int {
	if a > math.MaxInt-b {
		panic(tooManyIterations)
	}
	return a + b
}

// A Span is the header of a loop, as the values from lo up to and without hi.
type Span struct {
	count          int
	lo, hi, stride int64
	small          bool // lo and hi are exact, and their differences cannot overflow
}

// SpanOf returns the Span of `for i := first; i test bound; i += step`.
func SpanOf[T constraints.Integer](first T, test Test, bound T, step int) Span {
	s := Span{count: Count(first, test, bound, step), lo: int64(first), hi: int64(bound), stride: int64(step)}
	s.small = (first < 0) == (s.lo < 0) && (bound < 0) == (s.hi < 0) && within(s.lo, 1<<60) && within(s.hi, 1<<60)
	if test >= Greater {
		s.lo, s.hi, s.stride = s.hi, s.lo, -s.stride
	}
	if test == LessEqual || test == GreaterEqual {
		s.hi++
	}
	return s
}

func within(v, limit int64) bool { return -limit < v && v < limit }

// A plane is the rows of one plane of a Nest.
type plane struct {
	count      int
	first, end int // the rows outside this range are empty

	// linear says that row first+k spans width+k*slope values, of which it takes every stride-th.
	// Otherwise a bound wraps around or is huge, and the rows are counted one by one.
	linear               bool
	width, slope, stride int64

	row, rowStart, rowEnd int // the current row, and its iterations within the plane
}

func measurePlane(number int, rows func(plane int) int, span func(plane, row int) Span) plane {
	p := plane{end: rows(number), row: -1}
	if p.end == 0 {
		return p
	}
	// An affine bound that is on its line in the last row has not wrapped around in any row.
	const limit = 1 << 31
	a, b, z := span(number, 0), span(number, min(1, p.end-1)), span(number, p.end-1)
	steps, loSlope, hiSlope := int64(p.end-1), b.lo-a.lo, b.hi-a.hi
	p.width, p.slope, p.stride = a.hi-a.lo, hiSlope-loSlope, a.stride
	p.linear = a.small && b.small && z.small && steps < limit && within(loSlope, limit) && within(hiSlope, limit) &&
		z.lo-a.lo == steps*loSlope && z.hi-a.hi == steps*hiSlope &&
		0 < p.stride && p.stride < limit && max(p.width, z.hi-z.lo) < min(limit, math.MaxInt>>1) && max(a.count, z.count) <= math.MaxInt/p.end
	switch {
	case !p.linear:
		for row := range p.end {
			p.count = addCounts(p.count, span(number, row).count)
		}
		return p
	case a.count == 0 && z.count == 0:
		p.end = 0
	case a.count == 0:
		p.first = int(-p.width/p.slope) + 1
		p.width += int64(p.first) * p.slope
	case z.count == 0:
		p.end = int((p.width-1)/-p.slope) + 1
	}
	p.row, p.count = p.first-1, p.before(p.end)
	return p
}

// before returns the number of iterations before a row of a linear plane.
func (p *plane) before(row int) int {
	n, least, slope := int64(row-p.first), p.width, p.slope
	if slope < 0 {
		least, slope = least+(n-1)*slope, -slope
	}
	return int(floorSum(n, slope, least+p.stride-1, p.stride))
}

// moveBefore moves to the end of a row from which iteration offset of the plane lies ahead. In a
// linear plane, that iteration is then in the next row.
func (p *plane) moveBefore(offset int) {
	row, start := p.first, 0
	for end := p.end; p.linear && end-row > 1; {
		middle := row + (end-row)>>1
		if n := p.before(middle); n <= offset {
			row, start = middle, n
		} else {
			end = middle
		}
	}
	p.row, p.rowStart, p.rowEnd = row-1, start, start
}

// floorSum returns the sum of (a*k+b)/m for k from 0 to n-1, where a and b are not negative. It
// counts the grid points under a line, and reduces the slope as Euclid's algorithm does.
func floorSum(n, a, b, m int64) (sum int64) {
	for m > 1 && n > 0 {
		sum += (n*(n-1)>>1)*(a/m) + n*(b/m)
		top := a%m*n + b%m
		n, a, b, m = top/m, m, top%m, a%m
	}
	return sum + (n*(n-1)>>1)*a + n*b
}

// Tiles returns how many tiles of a size cover a loop of n iterations.
func Tiles(n, size int) int { return n/size + min(n%size, 1) }
