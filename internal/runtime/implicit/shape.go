package implicit

import (
	"reflect"
	"sync"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// A shape is a layout with what this package needs to know about it. It is immutable.
type shape struct {
	layout *layout.Layout
	size   uintptr
	parts  []part // empty if isPlain

	// isPlain says that the type has only numbers and bools. It is then copied whole even if the
	// kernel uses some fields only, because the footprint narrows it better.
	isPlain       bool
	hasRefs       bool
	hasInterfaces bool // some of the references are interfaces
	hasOutput     bool // some plain byte may be written
	hasMapper     bool
	kinds         layout.KindSet
	// granule divides the size and offset of each number in the type.
	granule uintptr
}

// A part is a layout.Field. elem is nil for plain bytes, host-only values and interfaces.
type part struct {
	kind         layout.Kind
	readOnly     bool
	offset, size uintptr
	elem         *shape
	face         *interfaceShape
}

// An interfaceShape is an interface type that a kernel uses.
type interfaceShape struct {
	*layout.InterfaceType
	dynamic *compiled.Dynamic
	elems   sync.Map // *layout.Dynamic to *shape
}

var shapes = struct {
	sync.Mutex
	of map[shapeKey]*shape
}{of: map[shapeKey]*shape{}}

type shapeKey struct {
	layout  *layout.Layout
	dynamic *compiled.Dynamic
}

// textShape is the shape of a string's bytes. They have no kind, as nothing can write them.
var textShape = &shape{layout: layout.For[byte](), size: 1, isPlain: true, granule: 1}

// shapeOf returns the shape that follows the interface values which dynamic uses. That may be nil.
func shapeOf(l *layout.Layout, dynamic *compiled.Dynamic) *shape {
	shapes.Lock()
	defer shapes.Unlock()
	b := shapeBuilder{dynamic: dynamic}
	s := b.build(l)
	for i := 0; i < len(b.references); i++ {
		r := b.references[i]
		r.from.parts[r.part].elem = b.build(r.to)
	}
	return s
}

// A shapeBuilder makes shapes. It follows references last, because types may be recursive.
type shapeBuilder struct {
	dynamic    *compiled.Dynamic
	references []pendingReference
}

type pendingReference struct {
	from *shape
	part int
	to   *layout.Layout
}

func (b *shapeBuilder) build(l *layout.Layout) *shape {
	if s := shapes.of[shapeKey{l, b.dynamic}]; s != nil {
		return s
	}
	s := &shape{layout: l, size: l.Size, isPlain: l.PointerFree(), hasOutput: l.IsPlain(), hasMapper: l.IsMapped(),
		kinds: l.Kinds(), granule: granuleOf(l.Type)}
	shapes.of[shapeKey{l, b.dynamic}] = s
	for f := range l.Fields() {
		p := part{kind: f.Kind, readOnly: f.ReadOnly, offset: f.Offset, size: f.Size}
		switch f.Kind {
		case layout.Plain:
			s.hasOutput = s.hasOutput || !p.readOnly
		case layout.Aggregate:
			p.elem = b.build(f.Elem)
			s.hasRefs = s.hasRefs || p.elem.hasRefs
			s.hasInterfaces = s.hasInterfaces || p.elem.hasInterfaces
			s.hasOutput = s.hasOutput || p.elem.hasOutput && !p.readOnly
			s.hasMapper = s.hasMapper || p.elem.hasMapper
		case layout.Interface, layout.Func:
			if !b.dynamic.Uses(f.Interface) {
				p.kind = layout.HostOnly
				break
			}
			p.face, s.hasRefs, s.hasInterfaces = &interfaceShape{InterfaceType: f.Interface, dynamic: b.dynamic}, true, true
		case layout.String:
			p.elem, s.hasRefs = textShape, true
		case layout.Pointer, layout.Slice:
			b.references = append(b.references, pendingReference{s, len(s.parts), f.Elem})
			s.hasRefs = true
		}
		if !s.isPlain {
			s.parts = append(s.parts, p)
		}
	}
	return s
}

// granuleOf returns the least alignment of any number in a value of type t.
func granuleOf(t reflect.Type) uintptr {
	granule := uintptr(t.Align())
	switch t.Kind() {
	case reflect.Array:
		granule = granuleOf(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if f.Type.Size() != 0 {
				granule = min(granule, granuleOf(f.Type))
			}
		}
	}
	return granule
}

// eachReached calls visit once for each shape that lies behind a reference, at any depth.
func (s *shape) eachReached(visit func(*shape)) {
	seen := map[*shape]bool{}
	var descend func(s *shape)
	descend = func(s *shape) {
		for _, p := range s.parts {
			if p.kind == layout.Aggregate {
				descend(p.elem)
			} else if p.elem != nil && !seen[p.elem] {
				seen[p.elem] = true
				visit(p.elem)
				descend(p.elem)
			}
		}
	}
	descend(s)
}

// mayReplace reports whether the writable parts of s include a reference or a host-only value.
func (s *shape) mayReplace(seen map[*shape]bool) bool {
	if !s.layout.IsTransient() {
		return !s.isPlain
	}
	seen[s] = true
	for _, p := range s.parts {
		if !p.readOnly && p.elem != nil && !seen[p.elem] && p.elem.mayReplace(seen) {
			return true
		}
	}
	return false
}

// each calls visit for the plain runs, references and host-only values in size bytes of
// consecutive elements, which start at offset. writable says whether the kernel may write a part,
// or for a reference what lies behind it.
func (s *shape) each(offset, size uintptr, writable bool, visit func(p *part, offset, size uintptr, writable bool)) {
	if s.isPlain {
		visit(&plainPart, offset, size, writable && s.hasOutput)
		return
	}
	for end := offset + size; offset < end; offset += s.size {
		for i := range s.parts {
			if p := &s.parts[i]; p.kind == layout.Aggregate {
				p.elem.each(offset+p.offset, p.size, writable && !p.readOnly, visit)
			} else {
				visit(p, offset+p.offset, p.size, writable && !p.readOnly)
			}
		}
	}
}

var plainPart = part{kind: layout.Plain}

func (p *part) isReference() bool { return p.elem != nil || p.face != nil }

// A referent is what a reference refers to.
type referent struct {
	raw.Header
	elem    *shape
	dynamic *layout.Dynamic // set for an interface that is not nil
}

// load reads the reference p, which lies at slot.
func (p *part) load(slot unsafe.Pointer) referent {
	if p.face == nil {
		return referent{loadReference(slot, p.kind), p.elem, nil}
	}
	d, data := p.face.Load(slot)
	if data == nil {
		return referent{elem: textShape, dynamic: d}
	}
	elem, ok := p.face.elems.Load(d)
	if !ok {
		elem = shapeOf(d.Elem, p.face.dynamic)
		p.face.elems.Store(d, elem)
	}
	return referent{raw.Header{Data: data, Len: 1, Cap: 1}, elem.(*shape), d}
}
