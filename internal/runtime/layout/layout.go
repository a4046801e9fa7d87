// Package layout knows which bytes of a Go value may cross to a device, which are
// references to follow, and which stay on the host.
package layout

import (
	"reflect"
	"strings"
)

// A Kind is what the runtime does with a value of some type.
type Kind uint8

const (
	Plain     Kind = iota // copied as it is
	Pointer               // followed; one word
	String                // followed; two words
	Slice                 // followed; three words
	HostOnly              // zero on the device, and never copied back
	Aggregate             // an array or struct: look inside
)

// Words returns how many words a reference of this kind takes.
func (k Kind) Words() uintptr { return uintptr(k) }

// KindOf classifies a type.
func KindOf(t reflect.Type) Kind {
	if boundToHost(t) {
		return HostOnly
	}
	switch t.Kind() {
	case reflect.Map, reflect.Chan, reflect.Func, reflect.Interface, reflect.UnsafePointer:
		return HostOnly
	case reflect.Pointer:
		if boundToHost(t.Elem()) {
			return HostOnly
		}
		return Pointer
	case reflect.String:
		return String
	case reflect.Slice:
		return Slice
	case reflect.Array, reflect.Struct:
		return Aggregate
	}
	return Plain
}

// Excluded reports whether the tag omp:"-" keeps a field on the host.
func Excluded(f reflect.StructField) bool { return strings.TrimSpace(f.Tag.Get("omp")) == "-" }

func boundToHost(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && BoundToHost(t.PkgPath(), t.Name())
}

// BoundToHost reports whether a struct type is a lock, a time's location, or other state of
// the standard library that changes under the program or must not be written to.
func BoundToHost(path, name string) bool {
	switch path {
	case "sync", "os", "reflect", "runtime", "unique", "weak":
		return true
	case "time":
		return name != "Time"
	default:
		return strings.HasPrefix(path, "internal/")
	}
}

// A Layout describes the elements of one type. It is immutable. A nil *Layout
// describes plain bytes.
type Layout struct {
	Type reflect.Type
	Size uintptr

	unnamed Label
	key     uintptr // keyOf(Type)

	fields []field
	mapper Mapper
	bare   *Layout // the same type without mapper

	mixed     bool // not every byte is plain
	bound     bool // the same, leaving mappers aside
	hasPlain  bool // some byte may be
	hasRefs   bool // there may be a reference
	transient bool
	custom    bool // a mapper decides about some of it
}

// A field is a run of plain bytes, a reference, or an Aggregate of size bytes of elem.
type field struct {
	kind         Kind
	skip         Moves // in which it is not copied
	offset, size uintptr
	elem         *Layout
}

// IsPlain reports whether every byte is copied as it is.
func (l *Layout) IsPlain() bool { return l == nil || !l.mixed }

// PointerFree reports whether the type is plain by its nature, whatever its mappers say.
func (l *Layout) PointerFree() bool { return l == nil || !l.bound }

// HasPlain reports whether any byte may be copied.
func (l *Layout) HasPlain() bool { return l == nil || l.hasPlain }

// HasRefs reports whether there may be anything to follow.
func (l *Layout) HasRefs() bool { return l != nil && l.hasRefs }

// HasMapper reports whether a mapper decides about any part of an element.
func (l *Layout) HasMapper() bool { return l != nil && l.custom }

// With returns the layout of the same type under mapper m.
func (l *Layout) With(m Mapper) *Layout {
	if l.bare != nil {
		l = l.bare
	}
	with := newLayout(l.Type)
	with.mapper, with.bare, with.bound = m, l, l.bound
	with.mixed, with.hasPlain, with.hasRefs, with.custom = true, true, true, true
	return with
}

func newLayout(t reflect.Type) *Layout {
	l := &Layout{Type: t, Size: t.Size(), key: keyOf(t)}
	l.unnamed.Layout = l
	return l
}
