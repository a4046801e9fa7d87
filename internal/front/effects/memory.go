package effects

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"
)

// A location is a piece of memory. An array is the same location as its elements.
type location struct {
	parent *location
	field  string      // of parent, or "" for what parent refers to
	below  []*location // the fields and the pointee that have been asked for
	depth  int

	// The host's data is a tree, folded where its types recur. Nothing stores a
	// reference into it, so the shape of the tree is all there is to know.
	typ           types.Type // nil for the kernel's own memory
	name          string
	bound         bool   // it stays on the host
	what          string // why
	read, written bool   // with everything below
	recursive     bool

	outside bool       // it stands for all that can be reached from it
	global  *types.Var // that it is reached from, if any

	// The kernel's own memory holds whatever has been stored in it.
	stored value
	flat   value // see contents
	round  int   // in which flat was brought up to date
}

func (l *location) isHost() bool { return l.typ != nil }

func (l *location) writtenBelow() bool {
	return l.written || slices.ContainsFunc(l.below, (*location).writtenBelow)
}

// A term is one thing that a value may be.
type term struct {
	at      *location
	address bool     // a reference to at, rather than a copy of what it holds
	fn      *closure // or else a function
}

// A value is a set of terms. A number is the empty set.
type value []term

func (a *analysis) add(to *value, v value) {
	for _, t := range v {
		if !slices.Contains(*to, t) {
			*to, a.changed = append(*to, t), true
		}
	}
}

func hostLocation(parent *location, field, name string, t types.Type) *location {
	l := &location{parent: parent, field: field, name: name, typ: withoutArrays(t)}
	l.what = HostOnly(l.typ)
	l.bound = l.what != ""
	return l
}

func outsideLocation(global *types.Var) *location {
	l := &location{outside: true, global: global}
	l.stored = value{{at: l, address: true}, {fn: &unknown}}
	return l
}

func (l *location) child(field string) *location {
	if i := slices.IndexFunc(l.below, func(c *location) bool { return c.field == field }); i >= 0 {
		return l.below[i]
	}
	return nil
}

// maxDepth ends the nesting of fields that interfaces make possible.
const maxDepth = 12

// fieldOf returns a field of l, or nil if the host's type has none of that name.
func (l *location) fieldOf(name string) *location {
	if c := l.child(name); c != nil {
		return c
	}
	var c *location
	if !l.isHost() {
		if l.outside || l.depth == maxDepth {
			return l
		}
		c = &location{parent: l, field: name, depth: l.depth + 1}
	} else if s, ok := Core(l.typ).(*types.Struct); ok {
		for i := range s.NumFields() {
			if f := s.Field(i); f.Name() == name {
				if c = hostLocation(l, name, l.name+"."+name, f.Type()); Excluded(s, i) {
					c.bound, c.what = true, `tagged omp:"-"`
				}
			}
		}
	}
	if c != nil {
		l.below = append(l.below, c)
	}
	return c
}

// pointee returns what the host's l refers to, or nil.
func (l *location) pointee() *location {
	if c := l.child(""); c != nil || l.bound {
		return c
	}
	var c *location
	switch t := Core(l.typ).(type) {
	case *types.Pointer:
		c = hostLocation(l, "", l.name, t.Elem())
	case *types.Slice:
		c = hostLocation(l, "", l.name+"[i]", t.Elem())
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

// contents returns all that the kernel's own l may hold, by way of any number of copies.
func (a *analysis) contents(l *location) value {
	if l.round == a.round {
		a.add(&l.flat, l.stored)
		return l.flat
	}
	l.round = a.round
	a.add(&l.flat, l.stored)
	if l.parent != nil {
		for _, t := range a.contents(l.parent) {
			if t.at != nil && !t.address {
				if f := t.at.fieldOf(l.field); f != nil && f != l {
					a.add(&l.flat, value{{at: f}})
				}
			}
		}
	}
	for i := 0; i < len(l.flat); i++ {
		if t := l.flat[i]; t.at != nil && !t.address && !t.at.isHost() && t.at != l {
			a.add(&l.flat, a.contents(t.at))
		}
	}
	return l.flat
}

// expand returns v with the contents of the kernel's own memory that it is a copy of.
func (a *analysis) expand(v value) value {
	all := slices.Clone(v)
	for _, t := range v {
		if t.at != nil && !t.address && !t.at.isHost() {
			all = append(all, a.contents(t.at)...)
		}
	}
	return all
}

// load returns the value in any of the places. Numbers are read there and then; the
// parts of anything else only when they are looked at.
func (a *analysis) load(places []*location, pos token.Pos) (v value) {
	for _, l := range places {
		v = append(v, term{at: l})
	}
	for _, t := range a.expand(v) {
		if l := t.at; l != nil && !t.address && l.isHost() {
			a.checkReachable(l, pos)
			switch Core(l.typ).(type) {
			case *types.Struct, *types.Pointer, *types.Slice:
			default:
				l.read = true
				a.noteGeneric(l, false)
			}
		}
	}
	return v
}

func (a *analysis) checkReachable(l *location, pos token.Pos) {
	if l.bound {
		message := fmt.Sprintf("%s is %s and stays on the host, so a kernel cannot use it", l.name, l.what)
		if _, isFunc := Core(l.typ).(*types.Signature); isFunc && l.parent == nil {
			message += "; declare it inside the region, or as a function of the package"
		}
		a.problem(pos, message)
	}
}

// follow returns the places that v may refer to.
func (a *analysis) follow(v value) (places []*location) {
	for _, t := range a.expand(v) {
		l := t.at
		if l != nil && !t.address {
			if l = nil; t.at.isHost() {
				l = t.at.pointee()
			}
		}
		if l != nil && !slices.Contains(places, l) {
			places = append(places, l)
		}
	}
	return places
}

// escape gives v to code that may read all that it reaches, and perhaps write it.
func (a *analysis) escape(v value, writes bool) {
	seen := map[term]bool{}
	var visit func(t term)
	visit = func(t term) {
		l := t.at
		if l == nil || seen[t] {
			return
		}
		if seen[t] = true; !l.isHost() {
			for _, inner := range a.contents(l) {
				visit(inner)
			}
			for _, field := range l.below {
				visit(term{at: field})
			}
			return
		}
		a.noteGeneric(l, false)
		if l.read = true; writes && (t.address || HoldsReferences(l.typ)) {
			l.written = true
		}
	}
	for _, t := range v {
		visit(t)
	}
}
