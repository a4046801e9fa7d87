package implicit

import (
	"cmp"
	"slices"
	"sort"
	"unsafe"

	"github.com/omptarget-go/omptarget/rtl"
)

// A block is a run of objects that overlap each other.
type block struct {
	first, last int32   // it has those of Set.objects[first:last] that are not present
	end         uintptr // the address after it
	device      rtl.Ptr // the address of its copy

	copied  bool
	written bool
	// separate says that the copy has its own allocation and transfers. Otherwise it lies in
	// copies.image.
	separate bool
}

func (s *Set) spanOf(b *block) span { return span{s.objects[b.first].begin(), b.end} }

// formBlocks sorts the objects, and groups those that overlap.
func (s *Set) formBlocks() {
	s.objects = slices.DeleteFunc(s.objects, func(o object) bool { return o.size == 0 })
	slices.SortFunc(s.objects, func(a, b object) int {
		if a.data != b.data {
			return cmp.Compare(a.begin(), b.begin())
		}
		return cmp.Compare(b.size, a.size)
	})
	s.blocks = slices.Grow(s.blocks[:0], len(s.objects))
	for i := range s.objects {
		o := &s.objects[i]
		if o.isPresent {
			continue
		}
		if len(s.blocks) == 0 || o.begin() >= s.blocks[len(s.blocks)-1].end {
			s.blocks = append(s.blocks, block{first: int32(i)})
		}
		o.index = int32(len(s.blocks) - 1)
		b := &s.blocks[o.index]
		b.last, b.end = int32(i+1), max(b.end, o.end())
		b.written = b.written || o.isWritten()
	}
}

// eachPiece calls visit for the objects of a block, from the offset at which an earlier object of
// the same shape and root has ended.
func (s *Set) eachPiece(b *block, visit func(o *object, offset uintptr)) {
	var last *object
	for i := b.first; i < b.last; i++ {
		switch o := &s.objects[i]; {
		case o.isPresent:
		case last == nil || o.shape != last.shape || o.root != last.root || o.isWritable != last.isWritable || o.begin() >= last.end():
			visit(o, 0)
			last = o
		case o.end() > last.end():
			visit(o, last.end()-o.begin())
			last = o
		}
	}
}

// eachReference calls visit for the references in o from an offset on, with their host values.
func (s *Set) eachReference(o *object, from uintptr, visit func(p *part, offset uintptr, to referent)) {
	if !o.shape.hasRefs {
		return
	}
	headers := s.roots[o.root].headersOf(o)
	o.shape.each(from, o.size-from, false, func(p *part, offset, _ uintptr, _ bool) {
		if p.isReference() {
			visit(p, offset, p.load(unsafe.Add(headers, offset)))
		}
	})
}

// objectAt returns the largest object that starts at a host address, if it has at least size bytes.
// It passes over the objects of the roots in the table.
func (s *Set) objectAt(host, size uintptr) *object {
	i := sort.Search(len(s.objects), func(i int) bool { return s.objects[i].begin() >= host })
	for ; i < len(s.objects) && s.objects[i].begin() == host && s.objects[i].size >= size; i++ {
		if o := &s.objects[i]; s.roots[o.root].place != inTable {
			return o
		}
	}
	return nil
}

// find returns the kernel's address for the object at a host address that has at least size bytes,
// and how many bytes the kernel may use there. It returns 0 and 0 if there is no such object.
func (s *Set) find(host, size uintptr) (there, usable uintptr) {
	switch o := s.objectAt(host, size); {
	case o == nil:
		return 0, 0
	case o.isPresent:
		p, _ := s.Construct.Place(int(o.index))
		return uintptr(p.Translate(host)), o.size
	case s.blocks[o.index].copied:
		return uintptr(s.deviceAddress(&s.blocks[o.index], host)), o.size
	default:
		return host, o.size
	}
}
