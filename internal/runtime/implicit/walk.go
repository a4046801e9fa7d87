package implicit

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/interval"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/rtl"
)

// An object is consecutive values of one shape that a root reaches. A large graph has millions,
// so it is kept small.
type object struct {
	data  unsafe.Pointer
	size  uintptr
	shape *shape
	index int32 // of its block or, if it is present, of its clause
	root  uint16

	isWritable bool // the path that leads to it is written
	isPresent  bool // it lies wholly in an entry of the table
}

func (o *object) begin() uintptr  { return uintptr(o.data) }
func (o *object) end() uintptr    { return uintptr(o.data) + o.size }
func (o *object) span() span      { return span{o.begin(), o.end()} }
func (o *object) isWritten() bool { return o.isWritable && o.shape.hasOutput }

// A walker is the state of the walk from one root.
type walker struct {
	tableIsEmpty bool

	// known is a hash set of the root's objects. A slot holds an index into Set.objects, plus 1.
	known []uint32
	first int // the index of the root's first object
	// visited has the parts of long slices whose references have been followed. Without it, the
	// time for many overlapping slices of one array would be quadratic.
	visited map[visitKey]*interval.Map[struct{}]
}

type visitKey struct {
	shape      *shape
	isWritable bool
}

// longSlice is the number of elements from which a slice is noted in walker.visited.
const longSlice = 16

func (s *Set) forgetObjects() {
	s.objects, s.blocks = emptied(s.objects), emptied(s.blocks)
}

// A presence says how a range relates to the data that the table provides.
type presence uint8

const (
	absent  presence = iota
	present          // one entry holds all of it
	// shared says that it is partly present, or overlaps the data of a written clause.
	shared
)

func (s *Set) presenceOf(begin, size uintptr) (p presence) {
	if size == 0 {
		return absent
	}
	if !s.tableIsEmpty {
		s.Table.Overlapping(begin, begin+size, func(from, to uintptr, _ rtl.Ptr) {
			p = shared
			if to-from == size {
				p = present
			}
		})
	}
	if p == absent && s.reserved.overlaps(span{begin, begin + size}) {
		return shared
	}
	return p
}

// usableSize returns how many bytes of a slice the kernel gets, and the presence of its elements.
// If the table provides those, the slice's capacity is its length.
func (s *Set) usableSize(data unsafe.Pointer, size, capacity uintptr) (uintptr, presence) {
	if p := s.presenceOf(uintptr(data), size); p != absent {
		return size, p
	}
	return capacity, absent
}

// walk appends an object for everything that root i reaches, breadth first. It stops at data that
// is present.
func (s *Set) walk(i int) {
	r := &s.roots[i]
	r.walked = true
	s.first = len(s.objects)
	s.known = append(s.known[:0], make([]uint32, 16)...)
	s.note(r.object(i))
	next := s.first
	follow := func() {
		for ; next < len(s.objects); next++ {
			s.followObject(r, next)
		}
	}
	for !survive(follow) {
		s.objects[next].size = 0 // The reference that led here was being changed.
		next++
	}
	s.visited = nil
	if cap(s.known) > maxKept {
		s.known = nil
	}
}

// object returns the object that root i refers to.
func (r *root) object(i int) object {
	return object{data: r.data, size: r.capacity, shape: r.shape, root: uint16(i), isWritable: r.written}
}

// followObject adds what object i refers to.
func (s *Set) followObject(r *root, i int) {
	o := s.objects[i]
	if o.isPresent {
		return
	}
	if i != s.first {
		probe(hostBytes(o.data, o.size))
	}
	if !o.shape.hasRefs {
		return
	}
	headers := r.headersOf(&o)
	visit := func(p *part, offset, _ uintptr, writable bool) {
		if p.isReference() {
			s.followReference(r, o.root, p, unsafe.Add(headers, offset), writable)
		}
	}
	if o.size < longSlice*o.shape.size {
		o.shape.each(0, o.size, o.isWritable, visit)
		return
	}
	s.visitedRanges(&o).Cover(o.begin(), o.end(), func(begin, end uintptr) {
		o.shape.each(begin-o.begin(), end-begin, o.isWritable, visit)
	})
}

// headersOf returns the memory from which the references of o are read.
func (r *root) headersOf(o *object) unsafe.Pointer {
	if r.headers != nil && o.data == r.data && o.shape == r.shape {
		return r.headers
	}
	return o.data
}

func (s *Set) visitedRanges(o *object) *interval.Map[struct{}] {
	key := visitKey{o.shape, o.isWritable}
	if s.visited == nil {
		s.visited = map[visitKey]*interval.Map[struct{}]{}
	}
	if s.visited[key] == nil {
		s.visited[key] = new(interval.Map[struct{}])
	}
	return s.visited[key]
}

// followReference adds the object that the reference at slot refers to.
func (s *Set) followReference(r *root, index uint16, p *part, slot unsafe.Pointer, writable bool) {
	to := p.load(slot)
	data, size, capacity := r.extentOf(to.Header, to.elem)
	isConstant := p.kind == layout.String || to.dynamic != nil && to.dynamic.Boxed
	if capacity == 0 || isConstant && to.elem.isPlain && s.inPlace || s.isDevices(data) {
		return
	}
	size, where := s.usableSize(data, size, capacity)
	if size == 0 {
		return
	}
	if where == shared && !isConstant { // What never changes may have two copies.
		r.place = inTable
	} else if where == present {
		r.hasPresent = true
	}
	s.note(object{data: data, size: size, shape: to.elem, root: index, isWritable: writable && p.kind != layout.String, isPresent: where == present})
}

// isDevices reports whether p lies in device or shared memory, which the device uses as it is.
func (s *Set) isDevices(p unsafe.Pointer) bool {
	if _, pooled := pluginlayer.KindOf(rtl.Ptr(p)); !pooled {
		return false
	}
	kind, owned := s.Stream.Owns(rtl.Ptr(p))
	return owned && kind != rtl.HostMemory
}

// note appends an object, unless the root has reached it before.
func (s *Set) note(o object) {
	slot := s.slotOf(&o)
	if *slot != 0 {
		return
	}
	if len(s.objects) == cap(s.objects) {
		s.objects = slices.Grow(s.objects, max(len(s.objects), 16)) // append would leave more garbage.
	}
	s.objects = append(s.objects, o)
	*slot = uint32(len(s.objects))
	if 2*(len(s.objects)-s.first) > len(s.known) {
		s.known = make([]uint32, 4*len(s.known))
		for i := s.first; i < len(s.objects); i++ {
			*s.slotOf(&s.objects[i]) = uint32(i + 1)
		}
	}
}

// slotOf returns the slot of the hash set that holds o, or else the free slot for it.
func (s *Set) slotOf(o *object) *uint32 {
	mask := uint64(len(s.known) - 1)
	hash := (uint64(o.begin()) + uint64(o.size)<<32) * hashFactor
	for i := hash >> bits.LeadingZeros64(mask); ; i = (i + 1) & mask {
		if n := s.known[i]; n == 0 || s.objects[n-1] == *o {
			return &s.known[i]
		}
	}
}
