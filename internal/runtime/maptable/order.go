package maptable

import (
	"cmp"
	"math/bits"
	"slices"
)

// A key is the host range of an item or of a planned copy, for sorting by address. For a planned
// copy, the field item is an index into the list of copies.
type key struct {
	begin, end uintptr
	item       itemID
}

// An order sorts keys by where they begin. It reuses its storage.
type order struct {
	keys, spare []key
	runs        []run // all runs but the last, which is still open
	unsorted    bool
}

// A run is keys[first:end], which were added in order and lie close together.
type run struct{ first, end int32 }

// reset empties o, and makes room for n keys.
func (o *order) reset(n int) {
	o.keys, o.runs, o.unsorted = o.keys[:0], o.runs[:0], false
	if n > cap(o.keys) {
		o.keys = slices.Grow(o.keys, n)
	}
}

func (o *order) endRun() {
	r := run{end: int32(len(o.keys))}
	if n := len(o.runs); n != 0 {
		r.first = o.runs[n-1].end
	}
	o.runs = append(o.runs, r)
}

func (o *order) add(begin, end uintptr, id itemID) {
	if n := len(o.keys); n != 0 {
		if last := &o.keys[n-1]; begin-last.begin-1 >= 1<<granuleBits { // The key is not just above the last one.
			o.unsorted = o.unsorted || begin < last.begin || begin == last.begin && end > last.end
			o.endRun()
		}
	}
	o.keys = withRoom(o.keys, 1)[:len(o.keys)+1]
	k := &o.keys[len(o.keys)-1]
	k.begin, k.end, k.item = begin, end, id
}

// sorted returns the keys in address order. A few keys, such as clauses, are sorted so that an
// enclosing range comes first, and gives the entry its name. The many keys of a deep copy are
// radix sorted, in linear time.
func (o *order) sorted() []key {
	const digit = 8
	switch {
	case !o.unsorted:
		return o.keys
	case len(o.keys) < 1<<digit:
		slices.SortFunc(o.keys, func(a, b key) int {
			return cmp.Or(cmp.Compare(a.begin, b.begin), cmp.Compare(b.end, a.end), cmp.Compare(a.item, b.item))
		})
		return o.keys
	}
	o.spare = slices.Grow(o.spare[:0], len(o.keys))
	if o.joinRuns() {
		return o.keys
	}
	var varying uint
	for i := range o.keys {
		varying |= uint(o.keys[i].begin ^ o.keys[0].begin)
	}
	o.spare = o.spare[:len(o.keys)]
	for varying != 0 {
		shift := bits.TrailingZeros(varying)
		varying &^= (1<<digit - 1) << shift
		var next [1 << digit]int32
		for i := range o.keys {
			next[uint8(o.keys[i].begin>>shift)]++
		}
		start := int32(0)
		for d, n := range &next {
			next[d], start = start, start+n
		}
		for _, k := range o.keys {
			at := &next[uint8(k.begin>>shift)]
			o.spare[*at] = k
			*at++
		}
		o.keys, o.spare = o.spare, o.keys
	}
	return o.keys
}

// joinRuns sorts the keys if they come in long runs that do not interleave, as the rows of a nested
// slice do when they were allocated one after another. It reports whether it has sorted them.
func (o *order) joinRuns() bool {
	const long = 16
	if len(o.runs) > len(o.keys)/long {
		return false
	}
	o.endRun()
	slices.SortFunc(o.runs, func(a, b run) int { return cmp.Compare(o.keys[a.first].begin, o.keys[b.first].begin) })
	for i, r := range o.runs {
		if i > 0 && o.keys[o.runs[i-1].end-1].begin >= o.keys[r.first].begin {
			return false
		}
		o.spare = append(o.spare, o.keys[r.first:r.end]...)
	}
	o.keys, o.spare = o.spare, o.keys
	return true
}
