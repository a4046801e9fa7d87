package effects

import (
	"go/token"
	"go/types"
	"slices"
)

// A location is a piece of abstract memory. It is of one of three kinds: the
// host's data, the kernel's own memory, or unknown memory. An array is the same
// location as its elements.
type location struct {
	parent   *location
	field    string      // the name of this field of parent, or "" for parent's pointee
	children []*location // the fields and the pointee that the analysis has visited

	// Host data is a tree of locations that follows its type. Where a type
	// recurs, as in a linked list, the pointee is the ancestor of that type. A
	// reference that is stored in host data escapes, so the tree's shape gives all
	// the points-to facts that are needed.
	root          *Root      // nil for a declare target variable, and for any other memory
	typ           types.Type // nil for any other memory
	name          string     // for messages
	follows       bool       // the interface values at and below it are not host-only: see AnalyzeDynamic
	capturedBy    *HostFunc  // the function whose closures hold it, if any
	hostOnly      bool       // the data stays on the host
	what          string     // why it does, such as "a map"
	read, written bool       // the access covers all the locations below this one too
	inArray       bool       // the location is an array, and typ is that of its elements
	recursive     bool       // a location below this one points back to it

	widened bool // the location is a whole object, and a pointer into it is widened
	overrun bool // the location is the pointee of a host pointer, and the kernel reaches beyond it

	// Unknown memory has no known shape. It is its own fields and pointee, and
	// may hold any function. A value that is stored in it escapes.
	unknown   bool
	global    *GlobalUse // the package variable that it is reached from, if any
	owner     *location  // the host-only data that it is reached from, if any
	container string     // if it is the inside of a library's container, the package variable that holds that

	inside *location // the unknown memory whose owner or container this is

	// The kernel's own memory holds whatever has been stored in it.
	stored, flat     value    // see sources and contents
	storedAt, flatAt int      // the rounds in which they were brought up to date
	size             int      // the number of fields in the tree; kept in its topmost location
	folded           []string // the fields that share this location, because the tree exceeds maxFields
}

func (l *location) isHost() bool { return l.typ != nil }
func (l *location) isOwn() bool  { return l.typ == nil && !l.unknown }

// isMapped reports whether the host data l is a copy that a clause or directive asks for.
func (l *location) isMapped() bool { return l.root == nil || l.root.Mapped }

// isElement reports whether the host data l is an element of a slice.
func (l *location) isElement() bool {
	return l.field == "" && l.parent != nil && is[*types.Slice](l.parent.typ)
}

// isInsideHostOnly reports whether l or a location above it is host-only.
func (l *location) isInsideHostOnly() bool {
	return l != nil && (l.hostOnly || l.parent.isInsideHostOnly())
}

// mayBeWritten reports whether any part of l is written, also by an access above it.
func (l *location) mayBeWritten() bool {
	for above := l.parent; above != nil; above = above.parent {
		if above.written {
			return true
		}
	}
	return l.writtenBelow()
}

// copies returns the value that a load from l gives. Nothing is known about the
// contents of host-only data.
func (l *location) copies() value {
	if !l.hostOnly || l.isMapped() {
		return value{{at: l}}
	} else if l.inside == nil {
		l.inside = &location{unknown: true, owner: l}
	}
	return value{{at: l}, {at: l.inside}}
}

// writtenBelow reports whether l or any location below it is written.
func (l *location) writtenBelow() bool {
	return l.written || slices.ContainsFunc(l.children, (*location).writtenBelow)
}

// A term is one member of a points-to set: one thing that a value may be. The
// zero term stands for any value that refers to nothing and has no methods,
// such as a number.
type term struct {
	at          *location
	address     bool       // the value is a reference to at, rather than a copy of what at holds
	fn          *closure   // set instead of at if the value is a function
	dynamicType types.Type // set instead of at and fn for a type that the value has had, to resolve its methods
}

func (t term) isCopy() bool { return t.at != nil && !t.address }

// A value is a points-to set. Nil is the empty set.
type value []term

// A member is the fact that a term is in a value.
type member struct {
	of *value
	term
}

// add adds the terms of v to a value, and sets a.changed if any is new.
func (a *analysis) add(to *value, v value) {
	for _, t := range v {
		if !a.members[member{to, t}] {
			*to = append(*to, t)
			a.members[member{to, t}] = true
			a.changed = true
		}
	}
}

// typeTerm returns the value that records only that an expression has type t.
func (a *analysis) typeTerm(t types.Type) value {
	switch types.Unalias(t).(type) {
	case *types.Named, *types.Pointer, *types.Struct, *types.TypeParam:
		if isInterface(t) {
			return nil
		}
		return value{{dynamicType: a.canonical(t)}}
	case *types.Interface:
		return nil
	}
	return value{{}}
}

// canonical returns one representative of the types that are identical to t.
func (a *analysis) canonical(t types.Type) types.Type {
	if a.canonicalTypes.At(t) == nil {
		a.canonicalTypes.Set(t, t)
	}
	return a.canonicalTypes.At(t).(types.Type)
}

func hostLocation(parent *location, field, name string, t types.Type) *location {
	l := &location{parent: parent, root: parent.root, follows: parent.follows, capturedBy: parent.capturedBy, field: field, name: name, typ: withoutArrays(t), inArray: is[*types.Array](t)}
	if !l.follows || !isInterface(l.typ) && !is[*types.Signature](l.typ) {
		l.what = HostOnly(l.typ)
	}
	l.hostOnly = l.what != ""
	return l
}

// child returns the location below l for a field, or for the pointee if field
// is "". It returns nil if there is none yet.
func (l *location) child(field string) *location {
	if i := slices.IndexFunc(l.children, func(c *location) bool { return c.field == field }); i >= 0 {
		return l.children[i]
	}
	return nil
}

// maxFields bounds the size of a tree of the kernel's own locations. Through
// interfaces, a program can nest structs without end.
const maxFields = 100

// fieldOf returns a field of l, or nil if the host's type has none of that name.
func (a *analysis) fieldOf(l *location, name string) *location {
	if c := l.child(name); c != nil {
		return c
	} else if l.unknown || slices.Contains(l.folded, name) {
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
			l.folded = append(l.folded, name)
			a.changed = true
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
					c.hostOnly, c.what = true, `tagged omp:"-"`
				}
			}
		}
	default:
		if l.typ == anything {
			return l
		}
	}
	if c != nil {
		l.children = append(l.children, c)
	}
	return c
}

// fields returns a field of each struct that v is a copy of.
func (a *analysis) fields(v value, name string) (fields value) {
	for _, t := range v {
		if t.isCopy() {
			if l := a.fieldOf(t.at, name); l != nil {
				fields = append(fields, l.copies()...)
			}
		}
	}
	return fields
}

// anything is the type of all that a value of a type parameter may refer to.
var anything types.Type = types.Typ[types.Invalid]

// pointee returns the location that l refers to, or nil. l must be host data or
// unknown memory.
func (l *location) pointee() *location {
	if l.unknown || l.typ == anything {
		return l
	} else if c := l.child(""); c != nil || l.hostOnly {
		return c
	}
	var c *location
	switch t := Core(l.typ).(type) {
	case *types.Pointer:
		c = hostLocation(l, "", l.name, t.Elem())
	case *types.Slice:
		c = hostLocation(l, "", l.name+"[i]", t.Elem())
	case *types.TypeParam:
		c = hostLocation(l, "", l.name, anything)
		l.read = true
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
	l.children = append(l.children, c)
	return c
}

// sources returns the values that have been stored in l, directly or as part of
// a struct. l must be the kernel's own memory.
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

// contents is like sources, but follows copies of the kernel's own memory
// transitively.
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

// narrow models the type assertion v.(t). It returns v without the host data
// that cannot have type t.
func (a *analysis) narrow(v value, t types.Type) (kept value) {
	seen := map[term]bool{}
	for v = slices.Clone(v); len(v) > 0; v = v[1:] {
		keep := !seen[v[0]]
		seen[v[0]] = true
		switch l := v[0].at; {
		case !keep || l == nil:
		case l.unknown:
			v = append(v, a.kept...)
		case l.isHost() && v[0].address:
			keep = mayBeSame(types.NewPointer(l.typ), t, 0)
		case l.isInterface():
			kept, keep = append(kept, a.assertOnHost(l, t)...), false
		case l.isHost():
			keep = mayBeSame(l.typ, t, 0)
		case l.isOwn() && !v[0].address: // Look through a copy to its sources; keep the copy only if it has fields.
			v = append(v, a.sources(l)...)
			keep = len(l.children)+len(l.folded) > 0
		}
		if keep {
			kept = append(kept, v[0])
		}
	}
	return kept
}

// load returns the value in any of the places. A number counts as read at once.
// The parts of a struct, and what a pointer or slice refers to, count as read
// only when they are used.
func (a *analysis) load(places []*location, pos token.Pos) (v value) {
	a.noteLoads(places...)
	for _, l := range places {
		v = append(v, l.copies()...)
	}
	for _, l := range a.copied(v) {
		a.checkReachable(l, pos)
		switch Core(l.typ).(type) {
		case *types.Struct, *types.Pointer, *types.Slice:
		default:
			l.read = true
			a.noteGeneric(l, Loaded, pos)
		}
	}
	return v
}

// deref returns the places that v may refer to.
func (a *analysis) deref(v value) (places []*location) {
	seen := map[*location]bool{nil: true}
	for _, t := range a.expand(v) {
		l := t.at
		if t.isCopy() {
			l = l.pointee()
		}
		if !seen[l] {
			places = append(places, l)
			seen[l] = true
		}
	}
	return places
}

// escape passes v to code that may read everything reachable from it. If writes
// is set, that code may also write all of it, and call the functions in it.
func (a *analysis) escape(v value, writes bool) { a.lend(v, writes, a.checkSeen) }

// lend is like escape. It calls check for each location of the host that the code may write through.
func (a *analysis) lend(v value, writes bool, check func(*location)) {
	seen := map[term]bool{}
	var visit func(t term)
	visit = func(t term) {
		if seen[t] {
			return
		}
		seen[t] = true
		switch l := t.at; {
		case t.fn != nil && writes:
			t.fn.callBack(a.unknown)
		case l == nil:
		case l.unknown:
			if l.global != nil && writes && (t.address || canAlias(l.global.Var.Type())) {
				l.global.Written = true
				a.noteStore(l)
			}
		case l.isHost():
			a.noteLoads(l)
			a.noteGeneric(l, Loaded, token.NoPos)
			l.read = true
			if writes {
				check(l)
			}
			if writes && (t.address || mayRefer(l.typ)) {
				l.written = true
				a.noteStore(l)
				if l.root != nil {
					l.root.lent = true
				} else {
					a.lentDeclared = true
				}
			}
		default:
			if writes && t.address {
				a.add(&l.stored, a.unknown)
			}
			for _, inner := range a.sources(l) {
				visit(inner)
			}
			for _, field := range l.children {
				visit(term{at: field})
			}
		}
	}
	for _, t := range v {
		visit(t)
	}
}
