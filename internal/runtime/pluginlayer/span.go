package pluginlayer

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/base/interval"
	"github.com/omptarget-go/omptarget/rtl"
)

// A span is one allocation of the driver, cut into equal slots. Its free list lies in Go memory and
// not in the slots, because the host may not be able to access device memory.
type span struct {
	// Immutable.
	pool     *pool
	stripe   *stripe
	base     rtl.Ptr
	slotSize uintptr
	class    sizeClass

	// Guarded by stripe.mu.
	shares []uint16 // for each slot, how many shares have yet to be released
	free   []uint16 // the indices of the free slots; the last is used next
	links  [2]struct{ prev, next *span }
}

func (s *span) size() uintptr { return s.slotSize * uintptr(len(s.shares)) }
func (s *span) unused() bool  { return len(s.free) == len(s.shares) }

// A Block is memory from a pool. The zero Block is no memory.
type Block struct {
	span *span
	slot uint16
}

// Ptr returns the block's first byte.
func (b Block) Ptr() rtl.Ptr { return b.span.base + rtl.Ptr(b.span.slotSize*uintptr(b.slot)) }

// A listID picks one of the two lists that a span can be on at once.
type listID uint8

const (
	vacantList listID = iota // spans of one class that have a free slot
	unusedList               // spans of any class whose slots are all free
)

// A spanList is doubly linked through its spans, newest first.
type spanList struct{ newest, oldest *span }

func (l *spanList) push(id listID, s *span) {
	s.links[id].next = l.newest
	if l.newest != nil {
		l.newest.links[id].prev = s
	} else {
		l.oldest = s
	}
	l.newest = s
}

func (l *spanList) remove(id listID, s *span) {
	link := &s.links[id]
	if link.prev != nil {
		link.prev.links[id].next = link.next
	} else {
		l.newest = link.next
	}
	if link.next != nil {
		link.next.links[id].prev = link.prev
	} else {
		l.oldest = link.prev
	}
	link.prev, link.next = nil, nil
}

// A sizeClass numbers the block sizes: multiples of 16 up to 256, and above that eight sizes
// between each power of two and the next, so that rounding up wastes at most an eighth.
type sizeClass int16

const unpooled sizeClass = -1

// classify returns the class of a request, and the size of that class's blocks.
func classify(size uintptr) (sizeClass, uintptr) {
	shift := max(bits.Len(uint(size-1))-4, 4)
	steps := (size - 1) >> shift
	return sizeClass((shift-4)*8 + int(steps)), (steps + 1) << shift
}

// spans indexes the spans of all devices, which share the process's address space.
var spans spanIndex

// A spanIndex finds the span of an address.
type spanIndex struct {
	// Every span there ever was lies in [lowest, highest). The Go heap normally lies outside that
	// range, so asking about a Go pointer takes no lock.
	lowest, highest atomic.Uintptr

	mu    sync.RWMutex // guards the fields below, and writes to the bounds
	spans interval.Map[*span]

	// The latest spans to be removed are remembered, so that a use of freed memory gets a clear error.
	removed     interval.Map[int] // the removed spans' ranges, each with its index in removedAt
	removedAt   [256]uintptr      // a ring of their first addresses
	nextRemoved int               // the index of the oldest in removedAt
}

func (x *spanIndex) add(s *span) {
	begin, end := uintptr(s.base), uintptr(s.base)+s.size()
	x.mu.Lock()
	defer x.mu.Unlock()
	x.spans.Insert(begin, end, s)
	if lowest := x.lowest.Load(); lowest == 0 || begin < lowest {
		x.lowest.Store(begin)
	}
	x.highest.Store(max(x.highest.Load(), end))
}

func (x *spanIndex) remove(s *span) {
	x.mu.Lock()
	defer x.mu.Unlock()
	begin, end := uintptr(s.base), uintptr(s.base)+s.size()
	x.spans.Delete(begin)
	for it := x.removed.First(begin, end); it != nil; it = x.removed.First(begin, end) {
		x.removed.Delete(it.Begin)
	}
	slot := x.nextRemoved
	if oldest := x.removed.At(x.removedAt[slot]); oldest != nil && oldest.Value == slot {
		x.removed.Delete(oldest.Begin)
	}
	x.removed.Insert(begin, end, slot)
	x.removedAt[slot] = begin
	x.nextRemoved = (slot + 1) % len(x.removedAt)
}

func (x *spanIndex) mayHold(p uintptr) bool { return p >= x.lowest.Load() && p < x.highest.Load() }

func (x *spanIndex) find(p rtl.Ptr) *span {
	if !x.mayHold(uintptr(p)) {
		return nil
	}
	s, _ := x.search(p)
	return s
}

// search returns the span that holds p. If there is none, it reports whether p lay in a span that was removed lately.
func (x *spanIndex) search(p rtl.Ptr) (s *span, gone bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if it := x.spans.At(uintptr(p)); it != nil {
		return it.Value, false
	}
	return nil, x.removed.At(uintptr(p)) != nil
}

func (x *spanIndex) all() (list []*span) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for it := range x.spans.All() {
		list = append(list, it.Value)
	}
	return list
}
