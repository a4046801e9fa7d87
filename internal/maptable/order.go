package maptable

import (
	"cmp"
	"math/bits"
	"slices"
)

// A key is the place of an item, or of a move, in address order.
type key struct {
	begin, end uintptr
	item       itemID
}

// An order sorts keys by where they begin. It keeps its storage between uses.
type order struct {
	keys, spare []key
	unsorted    bool
}

func (o *order) reset() { o.keys, o.unsorted = o.keys[:0], false }

func (o *order) add(begin, end uintptr, id itemID) {
	if last := len(o.keys) - 1; last >= 0 && (begin < o.keys[last].begin || begin == o.keys[last].begin && end > o.keys[last].end) {
		o.unsorted = true
	}
	o.keys = roomy(o.keys, 1)[:len(o.keys)+1]
	k := &o.keys[len(o.keys)-1]
	k.begin, k.end, k.item = begin, end, id
}

// sorted returns the keys in order. Among the few that are clauses an enclosing range
// comes first, and so names the entry. The many of a deep copy are sorted by their
// digits, in linear time.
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
	var varying uint
	for i := range o.keys {
		varying |= uint(o.keys[i].begin ^ o.keys[0].begin)
	}
	o.spare = slices.Grow(o.spare[:0], len(o.keys))[:len(o.keys)]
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
