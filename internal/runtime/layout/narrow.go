package layout

import (
	"fmt"
	"reflect"
	"strings"
)

// A Usage is the parts of a value that a kernel uses, as a tree of field names. Pointers, slices
// and arrays add no level to the tree.
type Usage struct {
	fields map[string]*Usage
	moves  Moves // the directions that everything from here down needs
	below  Moves // the directions that anything from here down needs
}

// NewUsage returns the usage with the paths in reads and writes, which blanks separate.
func NewUsage(reads, writes string) *Usage {
	u := new(Usage)
	for path := range strings.FieldsSeq(reads) {
		u.Add(path, In)
	}
	for path := range strings.FieldsSeq(writes) {
		u.Add(path, In|Out)
	}
	return u
}

// Add records a path of field names joined by dots. "." is the whole value, and a
// last name of "_" is a struct of which no field is used.
func (u *Usage) Add(path string, moves Moves) {
	u.below |= moves
	name, rest, _ := strings.Cut(path, ".")
	switch name {
	case "":
		u.moves |= moves
	case "_":
	default:
		if u.fields == nil {
			u.fields = map[string]*Usage{}
		}
		if u.fields[name] == nil {
			u.fields[name] = new(Usage)
		}
		u.fields[name].Add(rest, moves)
	}
}

// Writes reports whether any part is written.
func (u *Usage) Writes() bool { return u.below&Out != 0 }

// IsWhole reports whether all parts are used in the same way.
func (u *Usage) IsWhole() bool { return u.moves == In|u.below }

// IsTransient reports whether l came from Narrow. A copy with such a layout lacks parts that other
// constructs may need, so they must not find it in the table.
func (l *Layout) IsTransient() bool { return l != nil && l.transient }

// Narrow returns the transient layout that copies and follows only what u says.
func (l *Layout) Narrow(u *Usage) (*Layout, error) {
	narrow, err := u.narrow(l, 0)
	if err != nil || narrow.transient {
		return narrow, err
	}
	whole := newLayout(l.Type)
	whole.addRepeated(0, l.Size, l)
	whole.transient = true
	return whole, nil
}

// narrow restricts l to the parts that u uses. moves are the directions that an enclosing path has
// asked for everything here. The caller limits the result to the directions u.below.
func (u *Usage) narrow(l *Layout, moves Moves) (*Layout, error) {
	t := l.Type
	moves |= u.moves
	if moves == In|u.below || l.mapper != nil {
		return l, nil
	}
	narrow := newLayout(t)
	narrow.notPlain = true
	narrow.hasPointers = l.hasPointers
	narrow.transient = true
	switch kind := KindOf(t); {
	case kind == Pointer || kind == Slice || kind == Aggregate && t.Kind() == reflect.Array:
		elem := Of(t.Elem())
		if kind != Pointer && elem.IsPlain() { // One whole transfer is faster than many pieces.
			return l, nil
		}
		elem, err := u.narrow(elem, moves)
		narrow.addPart(field{kind: kind, size: t.Size(), elem: elem, isReference: kind != Aggregate})
		return narrow, err
	case kind != Aggregate:
		return l, nil
	}
	for name := range u.fields {
		if f, ok := t.FieldByName(name); !ok || len(f.Index) != 1 {
			return nil, fmt.Errorf("%v has no field %s", t, name)
		}
	}
	for f := range t.Fields() {
		used := u.fields[f.Name]
		if used == nil {
			used = new(Usage)
			if moves == 0 {
				continue
			}
		}
		if Excluded(f) || f.Type.Size() == 0 {
			continue
		}
		elem, err := used.narrow(Of(f.Type), moves)
		if err != nil {
			return nil, err
		}
		narrow.addPart(field{kind: Aggregate, offset: f.Offset, size: f.Type.Size(), elem: elem, skip: Out &^ (moves | used.below)})
	}
	return narrow, nil
}

// addPart appends a field to a layout that is being narrowed.
func (l *Layout) addPart(f field) {
	l.fields = append(l.fields, f)
	l.hasRefs = l.hasRefs || f.kind != Aggregate || f.elem.HasRefs()
	l.hasPlain = l.hasPlain || f.kind == Aggregate && f.elem.HasPlain()
	l.hasWords = l.hasWords || f.isReference || f.elem.hasWords
	l.customised = true
}
