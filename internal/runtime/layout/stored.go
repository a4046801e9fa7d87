package layout

import (
	"reflect"
	"strconv"
	"strings"

	"github.com/omptarget-go/omptarget/internal/base/raw"
)

// HoldsReferences reports whether there is anything for FindReference to look at.
func (l *Layout) HoldsReferences() bool { return l != nil && l.hasWords }

// FindReference returns the offset of a reference in elements that is neither nil nor an empty
// string. It also looks at maps, channels, funcs, interfaces and unsafe pointers, but not at the
// fields that a tag or a narrowed layout keeps from being copied back. It ignores mappers.
func (l *Layout) FindReference(elements []byte) (offset uintptr, found bool) {
	return l.findReference(elements, l.Size)
}

// findReference is FindReference for elements that start stride bytes apart. It looks at one field
// of all elements at a time.
func (l *Layout) findReference(elements []byte, stride uintptr) (offset uintptr, found bool) {
	if l.withoutMapper != nil {
		l = l.withoutMapper
	}
	for i := range l.fields {
		f := &l.fields[i]
		switch {
		case f.skip&Out != 0:
		case f.isReference:
			word := f.offset
			if f.kind == String {
				word += raw.Word // the length
			}
			for at := word; at < uintptr(len(elements)); at += stride {
				if [raw.Word]byte(elements[at:]) != [raw.Word]byte{} {
					return at - word + f.offset, true
				}
			}
		case f.kind != Aggregate || !f.elem.hasWords:
		case f.size == f.elem.Size:
			if inner, found := f.elem.findReference(elements[f.offset:], stride); found {
				return f.offset + inner, true
			}
		default:
			for at := f.offset; at < uintptr(len(elements)); at += stride {
				if inner, found := f.elem.FindReference(elements[at : at+f.size]); found {
					return at + inner, true
				}
			}
		}
	}
	return 0, false
}

// Path returns the selectors and indices that lead from an element to the value at an offset in it,
// as in ".rows[2].name". It is empty if the element is neither a struct nor an array.
func (l *Layout) Path(offset uintptr) string {
	var path strings.Builder
	for t := l.Type; KindOf(t) == Aggregate; {
		if t.Kind() == reflect.Array {
			t = t.Elem()
			path.WriteString("[" + strconv.Itoa(int(offset/t.Size())) + "]")
			offset %= t.Size()
			continue
		}
		f, ok := fieldAt(t, offset)
		if !ok {
			break
		}
		path.WriteString("." + f.Name)
		t, offset = f.Type, offset-f.Offset
	}
	return path.String()
}

func fieldAt(t reflect.Type, offset uintptr) (reflect.StructField, bool) {
	for f := range t.Fields() {
		if offset-f.Offset < f.Type.Size() {
			return f, true
		}
	}
	return reflect.StructField{}, false
}
