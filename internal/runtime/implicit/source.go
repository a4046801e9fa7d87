package implicit

import (
	"reflect"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
)

// A Source is what all launches of a kernel know about one root. It is immutable.
type Source struct {
	compiled.Data
	kind    layout.Kind // of the reference that leads to the data
	shape   *shape
	written bool
	// reached are the kinds of value that lie behind the references in the data.
	reached   layout.KindSet
	hasMapper bool
	hasText   bool // it is a string, or reaches one

	// Fallback takes its place if the kernel reaches a dynamic type for which Data need not hold. It may be nil.
	Fallback *Source
}

// NoParam is the Param of a package variable.
const NoParam = -1

// NewSource describes a root that is a reference of the given kind to values of type elem. A copy of it
// has only those interface values that dynamic uses, which may be nil.
func NewSource(d compiled.Data, kind layout.Kind, elem reflect.Type, dynamic *compiled.Dynamic) (*Source, error) {
	usage := layout.NewUsage(d.Reads, d.Writes)
	l := layout.Of(elem)
	if !l.IsPlain() && !usage.IsWhole() && d.Access&compiled.HostOnly == 0 {
		var err error
		l, err = l.Narrow(usage)
		if err != nil {
			return nil, err
		}
	}
	s := &Source{Data: d, kind: kind, shape: shapeOf(l, dynamic), written: usage.Writes() && kind != layout.String}
	if kind == layout.String {
		s.shape = textShape
	}
	s.hasMapper, s.hasText = s.shape.hasMapper, s.shape == textShape
	hasInterfaces := s.shape.hasInterfaces
	s.shape.eachReached(func(other *shape) {
		s.reached |= other.kinds
		s.hasMapper = s.hasMapper || other.hasMapper
		s.hasText = s.hasText || other == textShape
		hasInterfaces = hasInterfaces || other.hasInterfaces
	})
	if hasInterfaces {
		s.reached, s.hasText = layout.AllKinds, true
	}
	if s.Param != NoParam && (!s.written || !s.shape.mayReplace(map[*shape]bool{})) { // For a variable, see holdsHostValue.
		s.Access &^= compiled.Replaces
	}
	return s, nil
}

// Type returns the map type that the data has if it goes through the table.
func (s *Source) Type() maptable.Type {
	switch {
	case s.kind == layout.String:
		return maptable.To | maptable.Implicit | maptable.Text
	case s.written:
		return maptable.To | maptable.From | maptable.Implicit
	}
	return maptable.To | maptable.ReadOnly | maptable.Implicit
}

// Clause returns the clause that maps size bytes of the data through the table.
func (s *Source) Clause(data unsafe.Pointer, size uintptr) *maptable.Clause {
	return &maptable.Clause{Begin: data, Size: size, Base: uintptr(data), Layout: s.shape.layout, Name: s.Name, Type: s.Type()}
}

// NeedsChecks reports whether a launch has more to do for the data than to find it present.
func (s *Source) NeedsChecks() bool { return s.Access&(compiled.HostOnly|compiled.Replaces) != 0 }

// UsesCapacity reports whether the kernel may use a slice's spare capacity.
func (s *Source) UsesCapacity() bool { return s.has(compiled.Reslices | compiled.Grows) }

// extentOf returns the memory that a reference refers to: the bytes of its elements, and
// those with as much of the spare capacity as a copy gets.
func (s *Source) extentOf(h raw.Header, elem *shape) (data unsafe.Pointer, size, capacity uintptr) {
	if h.Data == nil {
		return nil, 0, 0
	}
	size, capacity = uintptr(h.Len)*elem.size, uintptr(h.Cap)*elem.size
	switch {
	case s.has(compiled.Grows) || capacity == 0:
	case s.has(compiled.Reslices):
		capacity = min(capacity, size+max(size, minSpare/elem.size*elem.size))
	default:
		capacity = size
	}
	return h.Data, size, capacity
}

// A copy of a slice that the kernel only reslices has as much spare capacity as it has elements, or
// minSpare bytes. Few slice expressions go beyond the length, and one that goes beyond this panics.
// With all of its capacity, a small window would cost as much as the array around it.
const minSpare = 64 << 10

// referable returns the kinds of value that a reference in the data may refer to.
func (s *Source) referable() layout.KindSet {
	if s.hasText {
		return s.reached | layout.For[string]().Kinds()
	}
	return s.reached
}

func (s *Source) has(a compiled.Access) bool { return s.Access&a != 0 }
