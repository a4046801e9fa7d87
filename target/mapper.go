package target

import (
	"cmp"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
)

// A Mapper narrows what mapping a T copies and reaches: `declare mapper`.
//
// A mapped T has all its storage on the device. Only the fields that the mapper
// names are copied, and only the references that it names are followed; the other
// fields are zero there. What it reaches stays mapped as long as the T does.
type Mapper[T any] struct {
	list   func(v *T, parts *Parts)
	cached atomic.Pointer[mapperLayout]
}

const noMapper = "the mapper for %v is nil, or has no function"

// A mapperLayout is the layout of a T under a mapper, and the layout.Generation that it is valid
// for.
type mapperLayout struct {
	*layout.Layout
	generation uint32
}

// NewMapper returns a mapper. The function list gives the mapper's clauses for one element, by
// calling [Parts.Map]. It is called for each element whenever that is mapped or copied, and must
// not run constructs.
func NewMapper[T any](list func(v *T, parts *Parts)) *Mapper[T] { return &Mapper[T]{list: list} }

// Declare makes m the default mapper of T in the whole process, wherever a T is
// reached. Call it before any T is mapped. A type has at most one.
//
//go:noinline
func (m *Mapper[T]) Declare() error {
	if m == nil || m.list == nil {
		return maptable.NewError(InitialDevice, site.Caller(), nil, invalid(noMapper, reflect.TypeFor[T]()))
	}
	if t := reflect.TypeFor[T](); !layout.Declare(t, m.parts) {
		return maptable.NewError(InitialDevice, site.Caller(), nil, invalid("%v has a default mapper already", t))
	}
	return nil
}

// Apply returns cl, whose elements are of type T, with m as its mapper.
func (m *Mapper[T]) Apply(cl Clause) Clause {
	if m == nil || m.list == nil {
		return bad(noMapper, reflect.TypeFor[T]())
	}
	w := cl.wide()
	if w.kind == emptyClause || w.kind == badClause {
		return cl
	}
	if t := reflect.TypeFor[T](); w.data.Layout == nil || w.data.Layout.Type != t || w.kind == stringClause {
		return bad("a mapper for %v needs a clause with elements of that type", t)
	}
	l, generation := m.cached.Load(), layout.Generation()
	if l == nil || l.generation != generation {
		l = &mapperLayout{layout.For[T]().With(m.parts), generation}
		m.cached.Store(l)
	}
	if cl.label != nil {
		cl.label = l.Named(w.data.Name)
		return cl
	}
	w.data.Layout = l.Layout
	return w.box()
}

// Parts collects a mapper's clauses for one element. It is valid only during that call.
type Parts struct {
	element maptable.Clause
	list    []layout.Part
	first   int // list[first:] is this element's
	err     error
}

var partsPool = sync.Pool{New: func() any { return new(Parts) }}

// parts implements layout.Mapper: it appends the parts of the element at elem to list. The table
// calls it while entries are still being built, so it must turn a panic into an error.
func (m *Mapper[T]) parts(elem unsafe.Pointer, list []layout.Part) (parts []layout.Part, err error) {
	v := (*T)(elem)
	p := partsPool.Get().(*Parts)
	*p = Parts{element: maptable.Clause{Begin: elem, Size: unsafe.Sizeof(*v)}, list: list, first: len(list)}
	defer func() {
		if r := recover(); r != nil {
			p.err = newPanicError(r)
		}
		parts = p.list
		if p.err != nil {
			err = fmt.Errorf("the mapper for %v: %w", reflect.TypeFor[T](), p.err)
		}
		*p = Parts{}
		partsPool.Put(p)
	}()
	m.list(v, p)
	return
}

// Map adds clauses: [Var], [Slice] or [Section] for the element or memory inside it, and [Attach]
// or [AttachVar] for what its fields refer to. Their types are [To], [From], [ToFrom] or [Alloc],
// and limit the type of the construct's clause. Naming a value follows all the references in it,
// except for those that another clause attaches. A field can be attached to only one section,
// though several clauses may name that section.
func (p *Parts) Map(clauses ...Clause) {
	if p == nil || p.element.Begin == nil {
		panic(invalid("Parts.Map is called outside a mapper's function"))
	}
	for i := range clauses {
		p.err = cmp.Or(p.err, p.add(clauses[i].wide()))
	}
}

// add converts one clause of a mapper to a layout.Part.
func (p *Parts) add(cl wideClause) error {
	t := MapType(cl.data.Type)
	part := layout.Part{Data: cl.data.Begin, Size: cl.data.Size, Layout: cl.data.Layout, Len: cl.n, Kind: layout.Pointer}
	switch cl.kind {
	case emptyClause:
		return nil
	case badClause:
		return cl.extra.(error)
	case mapClause, memberClause:
		if part.Size != 0 && !encloses(&p.element, uintptr(part.Data), part.Size) {
			return invalid("a clause names memory outside the element; use Attach for what a field refers to")
		}
	case attachSlice, attachPointer:
		part.Slot = cl.extra.(unsafe.Pointer)
		if cl.kind == attachSlice {
			part.Kind = layout.Slice
		}
		if !encloses(&p.element, uintptr(part.Slot), 1) {
			return invalid("the attached field is not in the element; apply a mapper to the clause that reaches it")
		}
	default:
		return invalid("%v cannot stand in a mapper", cl.kind)
	}
	if t&^ToFrom != 0 {
		return invalid("the map type %q cannot stand in a mapper", t)
	}
	if t&To != 0 {
		part.Moves |= layout.In
	}
	if t&From != 0 {
		part.Moves |= layout.Out
	}
	for i := p.first; i < len(p.list) && part.Slot != nil; i++ {
		if p.list[i].Slot == part.Slot {
			return merge(&p.list[i], part)
		}
	}
	p.list = append(p.list, part)
	return nil
}

// merge combines two parts that attach the same field, because a field can be attached only once.
// One of the two must cover the other.
func merge(into *layout.Part, part layout.Part) error {
	covers := func(a, b *layout.Part) bool {
		return b.Size == 0 || a.Layout == b.Layout && a.Moves&b.Moves == b.Moves &&
			encloses(&maptable.Clause{Begin: a.Data, Size: a.Size}, uintptr(b.Data), b.Size)
	}
	switch {
	case into.Data == part.Data && into.Size == part.Size && into.Layout == part.Layout:
		into.Moves |= part.Moves
	case covers(into, &part):
	case covers(&part, into):
		*into = part
	default:
		return invalid("two clauses attach different sections to one field; name one that holds both")
	}
	return nil
}
