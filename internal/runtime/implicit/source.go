package implicit

import (
	"reflect"
	"unsafe"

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
}

// NoParam is the Param of a package variable.
const NoParam = -1

// NewSource describes a root that is a reference of the given kind to values of type elem.
func NewSource(d compiled.Data, kind layout.Kind, elem reflect.Type) (*Source, error) {
	usage := layout.NewUsage(d.Reads, d.Writes)
	l := layout.Of(elem)
	if !l.IsPlain() && !usage.IsWhole() && d.Access&compiled.HostOnly == 0 {
		var err error
		l, err = l.Narrow(usage)
		if err != nil {
			return nil, err
		}
	}
	s := &Source{Data: d, kind: kind, shape: shapeOf(l), written: usage.Writes() && kind != layout.String}
	if kind == layout.String {
		s.shape = textShape
	}
	s.hasMapper = s.shape.hasMapper
	s.shape.eachReached(func(other *shape) {
		s.reached |= other.kinds
		s.hasMapper = s.hasMapper || other.hasMapper
	})
	if !s.written || !s.shape.mayReplace(map[*shape]bool{}) {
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

// Reslices reports whether the kernel may use a slice's spare capacity.
func (s *Source) Reslices() bool { return s.Access&compiled.Reslices != 0 }

func (s *Source) has(a compiled.Access) bool { return s.Access&a != 0 }
