// Package layout knows which bytes of a Go value may be copied to a device, which are references to
// follow, and which stay on the host.
//
// Bytes are plain if they can be copied unchanged. A reference is a pointer, string or slice, or an
// interface or func of a type that some kernel uses (interface.go, func.go). A mapper is OpenMP's `declare mapper`: a
// function that chooses the parts of an element to map.
//
// Read layout.go first. build.go makes and caches layouts, walk.go visits the plain bytes and
// references of a value, stored.go finds the references in a device's copy, and narrow.go restricts a
// layout to the fields that one kernel uses.
package layout

import (
	"cmp"
	"iter"
	"reflect"
	"strings"
)

// A Kind says what the runtime does with a value of some type. The values of Pointer, String and
// Slice are their sizes in words.
type Kind uint8

const (
	Plain     Kind = iota // copied as it is
	Pointer               // followed; one word
	String                // followed; two words
	Slice                 // followed; three words
	HostOnly              // zero on the device, and never copied back
	Aggregate             // an array or struct: look inside
	Interface             // followed; two words. Only a field has this kind, and only after Follow
	Func                  // likewise; one word
)

// Words returns how many words a reference of this kind takes.
func (k Kind) Words() uintptr {
	switch k {
	case Func:
		return 1
	case Interface:
		return 2
	}
	return uintptr(k)
}

// KindOf classifies a type.
func KindOf(t reflect.Type) Kind {
	if boundToHost(t) || isOpaqueReference(t) {
		return HostOnly
	}
	switch t.Kind() {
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

// isOpaqueReference reports whether values of type t refer to memory that a deep copy cannot follow.
func isOpaqueReference(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Map, reflect.Chan, reflect.Func, reflect.Interface, reflect.UnsafePointer:
		return true
	}
	return false
}

// Excluded reports whether the tag omp:"-" keeps a field on the host.
func Excluded(f reflect.StructField) bool { return strings.TrimSpace(f.Tag.Get("omp")) == "-" }

func boundToHost(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && BoundToHost(t.PkgPath(), t.Name())
}

// BoundToHost reports whether the struct type with that package path and name must stay on the
// host. Such types are locks, a time's location, and other state of the standard library that
// changes behind the program's back or must not be written.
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
	kinds   KindSet

	fields        []field
	mapper        Mapper
	withoutMapper *Layout // the layout of the same type without the mapper

	notPlain    bool // not every byte is copied unchanged
	hasPointers bool // the type has references or host-only fields, whatever mappers say
	hasPlain    bool // some byte may be plain
	hasRefs     bool // there may be a reference
	hasWords    bool // there is a word for FindReference to look at
	transient   bool // see IsTransient
	customised  bool // a mapper, or Narrow, decides what is copied of some part
}

// A field is a run of plain bytes, a reference, a host-only value, or an Aggregate: size bytes of
// consecutive values of the layout elem.
type field struct {
	kind         Kind
	skip         Moves // the directions in which the field is not copied
	isReference  bool  // the field is a reference, or an opaque one: see isOpaqueReference
	offset, size uintptr
	elem         *Layout
	face         *InterfaceType // set for an interface, whether it is followed or not
}

// A Field is a part of an element: a run of plain bytes, a reference to values of the layout Elem,
// a host-only value, or an Aggregate of consecutive values of the layout Elem.
type Field struct {
	Kind         Kind
	ReadOnly     bool // neither it nor what it reaches is copied back
	Offset, Size uintptr
	Elem         *Layout
	Interface    *InterfaceType // set for an interface, whether it is followed or not
}

// Fields yields the parts of an element that are copied or followed. A layout with a mapper of its
// own yields those that it would have without the mapper.
func (l *Layout) Fields() iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for _, f := range cmp.Or(l.withoutMapper, l).fields {
			if !yield(Field{f.kind, f.skip&Out != 0, f.offset, f.size, f.elem, f.face}) {
				return
			}
		}
	}
}

// IsMapped reports whether the layout has a mapper of its own.
func (l *Layout) IsMapped() bool { return l.mapper != nil }

// IsPlain reports whether every byte is copied as it is.
func (l *Layout) IsPlain() bool { return l == nil || !l.notPlain }

// PointerFree reports whether the type itself has no references or host-only fields. Unlike
// IsPlain, it ignores mappers.
func (l *Layout) PointerFree() bool { return l == nil || !l.hasPointers }

// HasPlain reports whether any byte may be copied.
func (l *Layout) HasPlain() bool { return l == nil || l.hasPlain }

// HasRefs reports whether there may be anything to follow.
func (l *Layout) HasRefs() bool { return l != nil && l.hasRefs }

// HasMapper reports whether a mapper decides about any part of an element.
func (l *Layout) HasMapper() bool { return l != nil && l.customised }

// With returns the layout of the same type under mapper m, which replaces any mapper that l has.
func (l *Layout) With(m Mapper) *Layout {
	if l.withoutMapper != nil {
		l = l.withoutMapper
	}
	with := newLayout(l.Type)
	with.mapper = m
	with.withoutMapper = l
	with.hasPointers, with.hasWords = l.hasPointers, l.hasWords
	// A mapper may choose anything, so assume the most general case.
	with.notPlain, with.hasPlain, with.hasRefs, with.customised = true, true, true, true
	return with
}

func newLayout(t reflect.Type) *Layout {
	l := &Layout{Type: t, Size: t.Size(), key: keyOf(t), kinds: kindsOf(t)}
	l.unnamed.Layout = l
	return l
}
