package pluginlayer

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/base/interval"
	"github.com/omptarget-go/omptarget/rtl"
)

// A span is one allocation of the driver, cut into equal slots. Its bookkeeping
// lies on the host, which may not be able to touch the memory itself.
type span struct {
	// Immutable.
	pool     *pool
	lane     *lane
	base     rtl.Ptr
	slotSize uintptr
	class    sizeClass

	// Guarded by lane.mu.
	shares []uint16 // for each slot, how many owners have yet to free it
	free   []uint16 // the slots without owners; the last is used next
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
	unusedList               // spans of any class that have nothing else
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

// A sizeClass numbers the block sizes: multiples of 16 up to 256, and from there
// eight to each doubling, so that rounding up wastes at most an eighth.
type sizeClass int16

const unpooled sizeClass = -1

// classify returns the class of a request, and the size of that class's blocks.
func classify(size uintptr) (sizeClass, uintptr) {
	shift := max(bits.Len(uint(size-1))-4, 4)
	steps := (size - 1) >> shift
	return sizeClass((shift-4)*8 + int(steps)), (steps + 1) << shift
}

// spans has those of all devices, which share the process's address space.
var spans spanIndex

// A spanIndex finds the span of an address.
type spanIndex struct {
	// Every span there ever was lies in [lowest, highest). The Go heap does not,
	// so asking about a Go pointer takes no lock.
	lowest, highest atomic.Uintptr

	mu    sync.RWMutex // guards the rest, and writes to the bounds
	spans interval.Map[*span]

	gone     interval.Map[int] // the latest to be removed, and their places in goneAt
	goneAt   [256]uintptr      // a ring of where they began
	nextGone int               // its oldest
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
	for it := x.gone.First(begin, end); it != nil; it = x.gone.First(begin, end) {
		x.gone.Delete(it.Begin)
	}
	slot := x.nextGone
	if oldest := x.gone.At(x.goneAt[slot]); oldest != nil && oldest.Value == slot {
		x.gone.Delete(oldest.Begin)
	}
	x.gone.Insert(begin, end, slot)
	x.goneAt[slot], x.nextGone = begin, (slot+1)%len(x.goneAt)
}

func (x *spanIndex) mayHold(p uintptr) bool { return p >= x.lowest.Load() && p < x.highest.Load() }

func (x *spanIndex) find(p rtl.Ptr) *span {
	if !x.mayHold(uintptr(p)) {
		return nil
	}
	s, _ := x.search(p)
	return s
}

// search returns the span of p, or else whether it lay in one of the latest to be removed.
func (x *spanIndex) search(p rtl.Ptr) (s *span, gone bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if it := x.spans.At(uintptr(p)); it != nil {
		return it.Value, false
	}
	return nil, x.gone.At(uintptr(p)) != nil
}

func (x *spanIndex) all() (list []*span) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for it := range x.spans.All() {
		list = append(list, it.Value)
	}
	return list
}
