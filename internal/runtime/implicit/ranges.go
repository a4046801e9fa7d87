package implicit

import (
	"cmp"
	"slices"
	"sort"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// A span is the host addresses [begin, end).
type span struct{ begin, end uintptr }

func (s span) overlaps(other span) bool { return s.begin < other.end && other.begin < s.end }
func (s span) contains(other span) bool { return s.begin <= other.begin && other.end <= s.end }
func (s span) size() uintptr            { return s.end - s.begin }

// A rangeSet is a set of addresses, and the kinds of the values that lie there.
type rangeSet struct {
	spans    []span
	kinds    layout.KindSet
	unsorted bool // the spans may be out of order, and may overlap
}

func (r *rangeSet) add(begin, size uintptr, kinds layout.KindSet) {
	r.spans = append(r.spans, span{begin, begin + size})
	r.kinds |= kinds
	r.unsorted = true
}

func (r *rangeSet) clear() { *r = rangeSet{spans: emptied(r.spans)} }

func (r *rangeSet) overlaps(s span) bool {
	if len(r.spans) == 0 {
		return false
	}
	if r.unsorted {
		r.sort()
	}
	i := sort.Search(len(r.spans), func(i int) bool { return r.spans[i].end > s.begin })
	return i < len(r.spans) && r.spans[i].begin < s.end
}

func (r *rangeSet) sort() {
	slices.SortFunc(r.spans, func(a, b span) int { return cmp.Compare(a.begin, b.begin) })
	merged := r.spans[:1]
	for _, s := range r.spans[1:] {
		if last := &merged[len(merged)-1]; s.begin <= last.end {
			last.end = max(last.end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	r.spans, r.unsorted = merged, false
}
