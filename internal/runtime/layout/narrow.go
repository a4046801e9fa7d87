package layout

import (
	"fmt"
	"reflect"
	"strings"
)

// A Usage is the parts of a value that a kernel uses, as a tree of field names.
// Pointers, slices and arrays are looked through.
type Usage struct {
	fields map[string]*Usage
	moves  Moves // of everything from here down
	below  Moves // of anything from here down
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

// IsTransient reports whether l leaves out what other users of the same memory may
// need, so that they must not find it mapped.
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

// narrow is given the moves that hold for everything here. Its caller applies u.below.
func (u *Usage) narrow(l *Layout, moves Moves) (*Layout, error) {
	t := l.Type
	moves |= u.moves
	if moves == In|u.below || l.mapper != nil {
		return l, nil
	}
	narrow := newLayout(t)
	narrow.mixed, narrow.bound, narrow.transient = true, l.bound, true
	switch kind := KindOf(t); {
	case kind == Pointer || kind == Slice || kind == Aggregate && t.Kind() == reflect.Array:
		elem := Of(t.Elem())
		if kind != Pointer && elem.IsPlain() { // One transfer is faster than its pieces.
			return l, nil
		}
		elem, err := u.narrow(elem, moves)
		narrow.addPart(field{kind: kind, size: t.Size(), elem: elem})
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

func (l *Layout) addPart(f field) {
	l.fields = append(l.fields, f)
	l.hasRefs = l.hasRefs || f.kind != Aggregate || f.elem.HasRefs()
	l.hasPlain = l.hasPlain || f.kind == Aggregate && f.elem.HasPlain()
	l.custom = true
}
