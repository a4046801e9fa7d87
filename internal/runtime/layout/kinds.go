package layout

import "reflect"

// A KindSet is the kinds of the numbers and references that some memory holds. Go code can reach
// one byte through two types only if they have a kind in common, unless it uses package unsafe.
type KindSet uint32

// AllKinds is the set for memory of an unknown type.
const AllKinds = ^KindSet(0)

// MayOverlap reports whether memory with these kinds may overlap memory with the others.
func (s KindSet) MayOverlap(other KindSet) bool { return s&other != 0 }

// Kinds returns the kinds in an element, without following references.
func (l *Layout) Kinds() KindSet {
	if l == nil {
		return AllKinds
	}
	return l.kinds
}

func kindsOf(t reflect.Type) (kinds KindSet) {
	switch t.Kind() {
	case reflect.Array:
		return kindsOf(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			kinds |= kindsOf(f.Type)
		}
		return kinds
	case reflect.Uint8: // Programs do view other data as bytes.
		return AllKinds
	}
	// They also view numbers as others of the same size, and complex numbers as pairs.
	if k := t.Kind(); reflect.Int <= k && k <= reflect.Complex128 {
		return 1 << (reflect.Int + reflect.Kind(t.Align()))
	}
	return 1 << t.Kind()
}
