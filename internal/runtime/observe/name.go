package observe

import (
	"reflect"
	"strconv"
	"strings"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// A Variable is the range of host memory that a clause names. For an allocation it is a range of
// device memory.
type Variable struct {
	Name       string // as written in the clause, or ""
	Layout     *layout.Layout
	Base       uintptr // where index 0 lies
	Begin, End uintptr
}

// Root returns the variable's name without a section: "x" for "x[2:8]". For data without a name it
// returns a description of the type.
func (v *Variable) Root() string {
	name := v.Name
	if open := strings.LastIndexByte(name, '['); open > 0 && strings.HasSuffix(name, "]") && strings.Contains(name[open:], ":") {
		name = name[:open]
	}
	switch {
	case name != "":
		return name
	case v.Layout != nil:
		return "(" + v.Layout.Type.String() + " data)"
	}
	return "(untyped data)"
}

// Path returns the smallest selector that, written after the root, covers the addresses [begin,
// end): "[3:8]", "[2].Mass", or "" for the whole of a single value.
func (v *Variable) Path(begin, end uintptr) string {
	elem := reflect.TypeFor[byte]()
	base := v.Begin // The Base of an untyped argument may be any address.
	if v.Layout != nil && v.Layout.Size != 0 {
		elem, base = v.Layout.Type, min(v.Base, v.Begin)
	}
	begin, end = max(begin, v.Begin), min(end, v.End)
	switch {
	case begin >= end:
		return ""
	case v.End-base == elem.Size():
		return pathInValue(elem, begin-base, end-1-base)
	}
	return pathInArray(elem, begin-base, end-1-base)
}

// pathInArray is Path for the bytes at the offsets first to last, inclusive, in an array of elem.
func pathInArray(elem reflect.Type, first, last uintptr) string {
	lo, hi := first/elem.Size(), last/elem.Size()
	if lo != hi {
		return "[" + strconv.Itoa(int(lo)) + ":" + strconv.Itoa(int(hi)+1) + "]"
	}
	return "[" + strconv.Itoa(int(lo)) + "]" + pathInValue(elem, first%elem.Size(), last%elem.Size())
}

// pathInValue is like pathInArray, for a single value of type t.
func pathInValue(t reflect.Type, first, last uintptr) string {
	switch t.Kind() {
	case reflect.Array:
		return pathInArray(t.Elem(), first, last)
	case reflect.Struct:
		for f := range t.Fields() {
			if f.Offset <= first && last < f.Offset+f.Type.Size() {
				return "." + f.Name + pathInValue(f.Type, first-f.Offset, last-f.Offset)
			}
		}
	}
	return ""
}

// IsPadding reports whether the byte at an address belongs to no field.
func (v *Variable) IsPadding(address uintptr) bool { return v.kindAt(address) == reflect.Invalid }

// IsReference reports whether the byte at an address belongs to a pointer, or to the header of a
// slice or string.
func (v *Variable) IsReference(address uintptr) bool {
	k := v.kindAt(address)
	return k == reflect.Pointer || k == reflect.Slice || k == reflect.String
}

// kindAt returns the kind of the innermost field or element at an address, or reflect.Invalid for
// padding and for an address outside v.
func (v *Variable) kindAt(address uintptr) reflect.Kind {
	switch {
	case address < v.Begin || address >= v.End:
		return reflect.Invalid
	case v.Layout == nil || v.Layout.Size == 0:
		return reflect.Uint8
	}
	return kindAt(v.Layout.Type, (address-v.Begin)%v.Layout.Size)
}

func kindAt(t reflect.Type, offset uintptr) reflect.Kind {
	switch t.Kind() {
	case reflect.Array:
		return kindAt(t.Elem(), offset%t.Elem().Size())
	case reflect.Struct:
		for f := range t.Fields() {
			if offset-f.Offset < f.Type.Size() && f.Name != "_" {
				return kindAt(f.Type, offset-f.Offset)
			}
		}
		return reflect.Invalid
	}
	return t.Kind()
}

// Origin returns the address of the entry's first byte as its Variables see it: the host's address
// for a mapping, and the device's for an allocation.
func (e *Entry) Origin() uintptr {
	if e.Host == nil {
		return uintptr(e.Device)
	}
	return uintptr(e.Host)
}

// At returns the variable that holds the byte at an offset in the entry, or else the first
// variable.
func (e *Entry) At(offset uintptr) *Variable {
	for i := range e.Variables {
		if v := &e.Variables[i]; e.Origin()+offset-v.Begin < v.End-v.Begin {
			return v
		}
	}
	return &e.Variables[0]
}

// Name returns an expression for the variable at an offset, such as "x" or "s.rows[3]".
func (e *Entry) Name(offset uintptr) string {
	const maxSteps = 4 // The path through a linked list could be very long.
	path := ""
	for steps := 0; e.Parent != nil; steps++ {
		if steps == maxSteps {
			return e.At(offset).Root() + "..." + strings.TrimPrefix(path, ".")
		}
		slot := e.Slot
		e = e.Parent
		offset = slot - e.Origin()
		path = e.At(offset).Path(slot, slot+1) + path
	}
	return e.At(offset).Root() + path
}

// Section returns an expression for the whole mapped part of the variable at an offset, as a clause
// would write it, such as "x[lo:hi]".
func (e *Entry) Section(offset uintptr) string {
	if v := e.At(offset); e.Parent == nil && v.Name != "" {
		return v.Name
	}
	return e.Name(offset)
}

// Elements is [Variable.Path] for offsets into the entry.
func (e *Entry) Elements(begin, end uintptr) string {
	return e.At(begin).Path(e.Origin()+begin, e.Origin()+end)
}
