package layout

import (
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"
)

// cache holds every layout that has been built.
var cache struct {
	// recent is a direct-mapped cache that answers nearly every lookup in two loads. Any kind of
	// map would take a tenth of a construct's time. The first type to claim a slot keeps it.
	recent [1024]atomic.Pointer[Layout]
	all    sync.Map // reflect.Type to *Layout

	generation atomic.Uint32

	mu       sync.Mutex // guards the rest, and is held while layouts are built
	mappers  map[reflect.Type]Mapper
	followed map[string]bool // see Follow
}

// keyOf returns the address of the type's descriptor, which is the second word of
// the interface. Comparing the interfaces themselves would take a call.
func keyOf(t reflect.Type) uintptr { return (*[2]uintptr)(unsafe.Pointer(&t))[1] }

// For returns the layout of T.
func For[T any]() *Layout { return Of(reflect.TypeFor[T]()) }

// Of returns the layout of t.
func Of(t reflect.Type) *Layout {
	key := keyOf(t)
	slot := &cache.recent[key/32%uintptr(len(cache.recent))]
	if l := slot.Load(); l != nil && l.key == key {
		return l
	}
	return find(t, slot)
}

// find is the slow path of Of.
func find(t reflect.Type, slot *atomic.Pointer[Layout]) *Layout {
	if l, ok := cache.all.Load(t); ok && slot.Load() != nil {
		return l.(*Layout)
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	l := build(t)
	slot.CompareAndSwap(nil, l)
	return l
}

// Declare makes m the default mapper of t, and reports whether t had none.
func Declare(t reflect.Type, m Mapper) bool {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.mappers[t] != nil {
		return false
	}
	if cache.mappers == nil {
		cache.mappers = map[reflect.Type]Mapper{}
	}
	cache.mappers[t] = m
	forgetLayouts()
	return true
}

// forgetLayouts empties the cache. cache.mu is held.
func forgetLayouts() {
	cache.all.Clear()
	for i := range cache.recent {
		cache.recent[i].Store(nil)
	}
	cache.generation.Add(1)
}

// Generation changes whenever Declare or Follow has made earlier layouts out of date.
func Generation() uint32 { return cache.generation.Load() }

// A builder makes the layouts of a type and of all that it refers to.
type builder struct {
	made    map[reflect.Type]*Layout
	pending []func() // sets the element layouts of references; run last because types may be recursive
}

// build makes and caches the layout of t. cache.mu is held.
func build(t reflect.Type) *Layout {
	b := builder{made: map[reflect.Type]*Layout{}}
	l := b.layout(t)
	for i := 0; i < len(b.pending); i++ {
		b.pending[i]()
	}
	for t, l := range b.made {
		cache.all.Store(t, l)
	}
	return l
}

func (b *builder) layout(t reflect.Type) *Layout {
	if l, ok := cache.all.Load(t); ok {
		return l.(*Layout)
	}
	if l := b.made[t]; l != nil {
		return l
	}
	l := newLayout(t)
	switch kind := KindOf(t); {
	case t.Kind() == reflect.Interface || t.Kind() == reflect.Func:
		face := newInterfaceType(t)
		b.add(l, face.kind(), 0, t, true)
		l.fields[0].face = face
	case kind != Aggregate:
		b.add(l, kind, 0, t, kind != HostOnly || isOpaqueReference(t))
	case t.Kind() == reflect.Array:
		l.addRepeated(0, t.Size(), b.layout(t.Elem()))
	default:
		for f := range t.Fields() {
			if Excluded(f) {
				b.add(l, HostOnly, f.Offset, f.Type, false)
			} else {
				l.addRepeated(f.Offset, f.Type.Size(), b.layout(f.Type))
			}
		}
	}
	if m := cache.mappers[t]; m != nil {
		l = l.With(m)
	}
	b.made[t] = l
	return l
}

// add appends to l a field that is not an array or struct, or that stays on the host.
func (b *builder) add(l *Layout, kind Kind, offset uintptr, t reflect.Type, isReference bool) {
	switch {
	case t.Size() == 0:
	case kind == Plain:
		l.addPlain(offset, t.Size())
	default:
		l.notPlain, l.hasPointers = true, true
		l.fields = append(l.fields, field{kind: kind, offset: offset, size: t.Size(), isReference: isReference})
		l.hasWords = l.hasWords || isReference
		l.hasRefs = l.hasRefs || kind != HostOnly
		if kind == Pointer || kind == Slice {
			last := len(l.fields) - 1
			b.pending = append(b.pending, func() { l.fields[last].elem = b.layout(t.Elem()) })
		}
	}
}

// addPlain appends plain bytes to l. If the previous field is plain too, it is extended over any
// padding.
func (l *Layout) addPlain(offset, size uintptr) {
	l.hasPlain = true
	if last := len(l.fields) - 1; last >= 0 && l.fields[last].kind == Plain {
		l.fields[last].size = offset + size - l.fields[last].offset
		return
	}
	l.fields = append(l.fields, field{kind: Plain, offset: offset, size: size})
}

// addRepeated appends to l a field of size bytes, which holds consecutive values of the layout
// elem.
func (l *Layout) addRepeated(offset, size uintptr, elem *Layout) {
	switch {
	case size == 0:
	case elem.IsPlain():
		l.addPlain(offset, size)
	default:
		l.fields = append(l.fields, field{kind: Aggregate, offset: offset, size: size, elem: elem})
		l.notPlain = true
		l.hasPointers = l.hasPointers || elem.hasPointers
		l.hasPlain = l.hasPlain || elem.hasPlain
		l.hasRefs = l.hasRefs || elem.hasRefs
		l.hasWords = l.hasWords || elem.hasWords
		l.customised = l.customised || elem.customised
	}
}
