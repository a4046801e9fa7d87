package effects

import (
	"go/token"
	"go/types"
	"slices"
)

// A location is a piece of memory: the host's, the kernel's own, or outside both. An
// array is the same location as its elements.
type location struct {
	parent *location
	field  string      // of parent, or "" for what parent refers to
	below  []*location // the fields and the pointee that have been asked for

	// The host's data is a tree, folded where its types recur. Nothing stores a
	// reference into it, so the shape of the tree is all there is to know.
	typ           types.Type // nil for any other memory
	name          string
	bound         bool   // it stays on the host
	what          string // why
	read, written bool   // with everything below
	recursive     bool

	// Memory of unknown shape is its own fields and pointee, and may be any function.
	// What is stored there escapes.
	outside bool
	global  *types.Var // that it is reached from, if any

	// The kernel's own memory holds whatever has been stored in it.
	stored, flat     value    // see sources and contents
	storedAt, flatAt int      // the rounds in which they were brought up to date
	size             int      // of the tree, at its top
	folded           []string // the fields that share this location
}

func (l *location) isHost() bool { return l.typ != nil }
func (l *location) isOwn() bool  { return l.typ == nil && !l.outside }

func (l *location) writtenBelow() bool {
	return l.written || slices.ContainsFunc(l.below, (*location).writtenBelow)
}

// A term is one thing that a value may be. The zero term is anything that refers to
// nothing and has no methods, such as a number.
type term struct {
	at      *location
	address bool       // a reference to at, rather than a copy of what it holds
	fn      *closure   // or else a function
	tag     types.Type // or else a type that the value has had, for the sake of its methods
}

func (t term) isCopy() bool { return t.at != nil && !t.address }

// A value is a set of terms. Nil is the empty set.
type value []term

type member struct {
	of *value
	term
}

func (a *analysis) add(to *value, v value) {
	for _, t := range v {
		if !a.members[member{to, t}] {
			*to, a.members[member{to, t}], a.changed = append(*to, t), true, true
		}
	}
}

// tag returns what a value is known to be by its type alone.
func (a *analysis) tag(t types.Type) value {
	switch types.Unalias(t).(type) {
	case *types.Named, *types.Pointer, *types.Struct:
		if types.IsInterface(t) {
			return nil
		} else if a.tags.At(t) == nil {
			a.tags.Set(t, t)
		}
		return value{{tag: a.tags.At(t).(types.Type)}}
	case *types.Interface:
		return nil
	}
	return value{{}}
}

func hostLocation(parent *location, field, name string, t types.Type) *location {
	l := &location{parent: parent, field: field, name: name, typ: withoutArrays(t)}
	l.what = HostOnly(l.typ)
	l.bound = l.what != ""
	return l
}

func (l *location) child(field string) *location {
	if i := slices.IndexFunc(l.below, func(c *location) bool { return c.field == field }); i >= 0 {
		return l.below[i]
	}
	return nil
}

// maxFields ends the nesting of fields that interfaces make possible.
const maxFields = 100

// fieldOf returns a field of l, or nil if the host's type has none of that name.
func (a *analysis) fieldOf(l *location, name string) *location {
	if c := l.child(name); c != nil {
		return c
	} else if l.outside || slices.Contains(l.folded, name) {
		return l
	}
	var c *location
	switch s := Core(l.typ).(type) {
	case nil:
		top := l
		for top.parent != nil {
			top = top.parent
		}
		top.size++
		if top.size > maxFields {
			l.folded, a.changed = append(l.folded, name), true
			return l
		}
		c = &location{parent: l, field: name}
	case *types.TypeParam:
		return l.pointee()
	case *types.Struct:
		for i := range s.NumFields() {
			if f := s.Field(i); f.Name() == name {
				c = hostLocation(l, name, l.name+"."+name, f.Type())
				if Excluded(s, i) {
					c.bound, c.what = true, `tagged omp:"-"`
				}
			}
		}
	default:
		if l.typ == anything {
			return l
		}
	}
	if c != nil {
		l.below = append(l.below, c)
	}
	return c
}

// fields returns a field of each struct that v is a copy of.
func (a *analysis) fields(v value, name string) (fields value) {
	for _, t := range v {
		if t.isCopy() {
			if l := a.fieldOf(t.at, name); l != nil {
				fields = append(fields, term{at: l})
			}
		}
	}
	return fields
}

// anything is the type of all that a value of a type parameter may refer to.
var anything types.Type = types.Typ[types.Invalid]

// pointee returns what l, which is not the kernel's own, refers to, or nil.
func (l *location) pointee() *location {
	if l.outside || l.typ == anything {
		return l
	} else if c := l.child(""); c != nil || l.bound {
		return c
	}
	var c *location
	switch t := Core(l.typ).(type) {
	case *types.Pointer:
		c = hostLocation(l, "", l.name, t.Elem())
	case *types.Slice:
		c = hostLocation(l, "", l.name+"[i]", t.Elem())
	case *types.TypeParam:
		c, l.read = hostLocation(l, "", l.name, anything), true
	default:
		l.read = true
		return nil
	}
	for above := l; above != nil; above = above.parent {
		if types.Identical(above.typ, c.typ) {
			above.recursive = true
			return above
		}
	}
	l.below = append(l.below, c)
	return c
}

// sources returns what has been stored in the kernel's own l, alone or as part of a struct.
func (a *analysis) sources(l *location) value {
	if l.storedAt != a.round {
		l.storedAt = a.round
		if l.parent != nil {
			a.add(&l.stored, a.fields(a.sources(l.parent), l.field))
		}
		for _, name := range l.folded {
			a.add(&l.stored, a.fields(l.stored, name))
		}
	}
	return l.stored
}

// contents returns all that the kernel's own l may hold, by way of any number of copies.
func (a *analysis) contents(l *location) value {
	if l.flatAt != a.round {
		l.flatAt = a.round
		a.add(&l.flat, a.expand(a.sources(l)))
	}
	return l.flat
}

// expand returns v with each copy of the kernel's own memory replaced by its contents.
func (a *analysis) expand(v value) (all value) {
	for _, t := range v {
		if t.isCopy() && t.at.isOwn() {
			all = append(all, a.contents(t.at)...)
		} else {
			all = append(all, t)
		}
	}
	return all
}

// copied returns the host's locations that v may be a copy of.
func (a *analysis) copied(v value) (places []*location) {
	for _, t := range a.expand(v) {
		if t.isCopy() && t.at.isHost() && !slices.Contains(places, t.at) {
			places = append(places, t.at)
		}
	}
	return places
}

// narrow returns v, which has been in an interface, without the host's data that cannot be a t.
func (a *analysis) narrow(v value, t types.Type) (kept value) {
	seen := map[term]bool{}
	for v = slices.Clone(v); len(v) > 0; v = v[1:] {
		keep := !seen[v[0]]
		seen[v[0]] = true
		switch l := v[0].at; {
		case !keep || l == nil:
		case l.outside:
			v = append(v, a.kept...)
		case l.isHost() && v[0].address:
			keep = alike(types.NewPointer(l.typ), t, 0)
		case l.isHost():
			keep = alike(l.typ, t, 0)
		case l.isOwn() && !v[0].address: // It matters for its fields and for its sources.
			v, keep = append(v, a.sources(l)...), len(l.below)+len(l.folded) > 0
		}
		if keep {
			kept = append(kept, v[0])
		}
	}
	return kept
}

// load returns the value in any of the places. Numbers are read there and then; the
// parts of anything else only when they are looked at.
func (a *analysis) load(places []*location, pos token.Pos) (v value) {
	for _, l := range places {
		v = append(v, term{at: l})
	}
	for _, l := range a.copied(v) {
		a.checkReachable(l, pos)
		switch Core(l.typ).(type) {
		case *types.Struct, *types.Pointer, *types.Slice:
		default:
			l.read = true
			a.noteGeneric(l, false)
		}
	}
	return v
}

// follow returns the places that v may refer to.
func (a *analysis) follow(v value) (places []*location) {
	seen := map[*location]bool{nil: true}
	for _, t := range a.expand(v) {
		l := t.at
		if t.isCopy() {
			l = l.pointee()
		}
		if !seen[l] {
			places, seen[l] = append(places, l), true
		}
	}
	return places
}

// escape gives v to code that may read all that it reaches, and perhaps write and call it.
func (a *analysis) escape(v value, writes bool) {
	seen := map[term]bool{}
	var visit func(t term)
	visit = func(t term) {
		if seen[t] {
			return
		}
		seen[t] = true
		switch l := t.at; {
		case t.fn != nil && writes:
			t.fn.callBack(a.outside)
		case l == nil || l.outside:
		case l.isHost():
			a.noteGeneric(l, false)
			l.read = true
			l.written = l.written || writes && (t.address || mayRefer(l.typ))
		default:
			if writes && t.address {
				a.add(&l.stored, a.outside)
			}
			for _, inner := range a.sources(l) {
				visit(inner)
			}
			for _, field := range l.below {
				visit(term{at: field})
			}
		}
	}
	for _, t := range v {
		visit(t)
	}
}
