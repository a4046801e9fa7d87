package implicit

import (
	"cmp"
	"slices"

	"github.com/omptarget-go/omptarget/internal/runtime/footprint"
)

// An area is rows of the host's memory that one transfer moves.
type area struct {
	begin                 uintptr
	rowBytes, rows, pitch uintptr
	exact                 bool // the kernel writes every byte of it
}

func rangeArea(s span, exact bool) area { return area{s.begin, s.size(), 1, s.size(), exact} }

// areaOf returns the area with the bytes of a region.
func areaOf(r *footprint.Region) area {
	if r.Rows == 1 || r.Pitch <= r.RowBytes {
		return rangeArea(span{r.Begin, r.End()}, r.Exact)
	}
	return area{r.Begin, r.RowBytes, r.Rows, r.Pitch, r.Exact}
}

func (a area) span() span    { return span{a.begin, a.begin + (a.rows-1)*a.pitch + a.rowBytes} }
func (a area) size() uintptr { return a.rows * a.rowBytes }

// minGap is the least distance between rows that is worth skipping in a transfer.
const minGap = 64

// widened returns a, or the range around it if its rows lie close together.
func (a area) widened() area {
	if a.rows > 1 && a.pitch < a.rowBytes+minGap {
		return rangeArea(a.span(), false)
	}
	return a
}

// join returns one area that covers a and b, whose spans overlap or touch. a does not start after b.
func join(a, b area) area {
	whole := span{a.begin, max(a.span().end, b.span().end)}
	if a.rows == 1 && b.rows == 1 {
		return rangeArea(whole, a.exact && b.exact)
	}
	pitch := max(a.pitch, b.pitch)
	if a.rows == 1 {
		pitch = b.pitch
	} else if b.rows == 1 {
		pitch = a.pitch
	} else if a.pitch != b.pitch {
		return rangeArea(whole, false)
	}
	row, column := (b.begin-a.begin)/pitch, (b.begin-a.begin)%pitch
	joined := area{a.begin, max(a.rowBytes, column+b.rowBytes), max(a.rows, row+b.rows), pitch, false}
	// b may also be seen as starting to the left of a, one row further down.
	if left := pitch - column; left < a.begin && max(a.rowBytes+left, b.rowBytes) < joined.rowBytes {
		joined = area{a.begin - left, max(a.rowBytes+left, b.rowBytes), max(a.rows, row+1+b.rows), pitch, false}
	}
	if joined.rowBytes >= pitch {
		return rangeArea(whole, false)
	}
	isSame := func(other area) bool { return other.begin == joined.begin && other.size() == joined.size() }
	joined.exact = a.exact && isSame(a) || b.exact && isSame(b)
	return joined.widened()
}

// union replaces areas by few that cover them, lie within limit, and whose spans are disjoint.
func union(areas []area, limit span) []area {
	slices.SortFunc(areas, func(a, b area) int { return cmp.Compare(a.begin, b.begin) })
	merged := areas[:0]
	for _, a := range areas {
		for len(merged) > 0 && a.begin <= merged[len(merged)-1].span().end {
			last := merged[len(merged)-1]
			merged = merged[:len(merged)-1]
			if a.begin < last.begin {
				a, last = last, a
			}
			a = join(last, a)
			if s := a.span(); !limit.contains(s) {
				a = rangeArea(span{max(s.begin, limit.begin), min(s.end, limit.end)}, false)
			}
		}
		merged = append(merged, a)
	}
	return merged
}

// covers reports whether a is certain to have every byte of b.
func (a area) covers(b area) bool {
	a.exact = b.exact
	return a == b || a.rows == 1 && a.span().contains(b.span())
}
