package layout

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/closure"
)

// An interface value is a type word and a data word. A copy has the host's type word, and its data
// word is translated like a pointer. The data word is the value itself if that is one pointer.
// Otherwise it points to a box, which holds the value and never changes.

// MethodsKey returns the key of the interface types that have methods of these names. Such a key
// is the same for go/types and reflect, and for all instances of a generic type.
func MethodsKey(names []string) string { return strings.Join(slices.Sorted(slices.Values(names)), " ") }

// Follow makes deep copies follow the values of the interface types with that key. Others stay on the host.
func Follow(key string) {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.followed[key] {
		return
	}
	if cache.followed == nil {
		cache.followed = map[string]bool{}
	}
	cache.followed[key] = true
	forgetLayouts()
}

// An InterfaceType is an interface or func type, with the dynamic types that have been met in its values.
type InterfaceType struct {
	Type reflect.Type
	Key  string // see MethodsKey and FuncKey

	isFunc bool
	known  atomic.Pointer[map[uintptr]*Dynamic] // by type word
	mu     sync.Mutex                           // is held to replace known
}

func newInterfaceType(t reflect.Type) *InterfaceType {
	face := &InterfaceType{Type: t, isFunc: t.Kind() == reflect.Func}
	if face.isFunc {
		face.Key = funcKeyOf(t)
	} else {
		var names []string
		for i := range t.NumMethod() {
			names = append(names, t.Method(i).Name)
		}
		face.Key = MethodsKey(names)
	}
	face.known.Store(&map[uintptr]*Dynamic{})
	return face
}

// kind returns the kind of t's values. cache.mu is held.
func (t *InterfaceType) kind() Kind {
	switch {
	case !slices.ContainsFunc(slices.Collect(maps.Keys(cache.followed)), t.Matches):
		return HostOnly
	case t.isFunc:
		return Func
	}
	return Interface
}

// A Dynamic is one dynamic type of an interface type, or one function of a func type. It is immutable.
type Dynamic struct {
	Interface *InterfaceType
	Word      uintptr // the type word
	Type      reflect.Type
	Func      *closure.Func // nil for an interface
	// Elem is the layout of what the data word points to. It is nil if that stays on the host, as a map does.
	Elem  *Layout
	Boxed bool

	// FuncType is set if the data word is a func value that is followed. Elem then depends on the function, so Load
	// returns a copy for each, whose Inner is that function.
	FuncType *InterfaceType
	Inner    *Dynamic
	copies   *sync.Map // by Inner
}

// LoadInterface reads the words of the interface value at slot. If another goroutine is assigning to
// it, they may not belong together. They are read until they stay the same, which leaves only the
// case of a writer that is descheduled between its two stores.
//
//go:norace
func LoadInterface(slot unsafe.Pointer) (word uintptr, data unsafe.Pointer) {
	for range 4 {
		word, data = loadInterfaceWords(slot)
		if again, dataAgain := loadInterfaceWords(slot); word == again && data == dataAgain {
			return word, data
		}
	}
	return 0, nil
}

//go:norace
//go:noinline
func loadInterfaceWords(slot unsafe.Pointer) (uintptr, unsafe.Pointer) {
	return *(*uintptr)(slot), *(*unsafe.Pointer)(unsafe.Add(slot, raw.Word))
}

// LoadWords reads the type word and the data word of the value at slot.
func (t *InterfaceType) LoadWords(slot unsafe.Pointer) (word uintptr, data unsafe.Pointer) {
	if t.isFunc {
		return loadFunc(slot)
	}
	return LoadInterface(slot)
}

// Load returns the dynamic type of the value at slot, and the memory that a deep copy reaches
// through it. The former is nil for a nil interface, and the latter if there is none.
func (t *InterfaceType) Load(slot unsafe.Pointer) (*Dynamic, unsafe.Pointer) {
	word, data := t.LoadWords(slot)
	d := t.Dynamic(word)
	if d != nil && d.FuncType != nil && data != nil {
		d = d.withFunc(d.FuncType.Dynamic(LoadCode(data)))
	}
	if d == nil || d.Elem == nil {
		return d, nil
	}
	return d, data
}

// Dynamic returns the dynamic type that a type word stands for. It returns nil for 0, and for a word
// that is plainly none, as one behind a torn reference may be. Such a word may also cause a fault.
func (t *InterfaceType) Dynamic(word uintptr) *Dynamic {
	if t.isFunc && word != 0 {
		return t.dynamicFunc(word)
	}
	if d := (*t.known.Load())[word]; d != nil || word == 0 {
		return d
	}
	typ := t.typeOf(word)
	if typ == nil {
		return nil
	}
	d := &Dynamic{Interface: t, Word: word, Type: typ, Boxed: !raw.IsDirect(typ)}
	if d.Boxed {
		d.Elem = Of(typ).boxed()
	} else if f := Of(typ).onlyField(); f.kind == Pointer {
		d.Elem = f.elem
	} else if f.kind == Func {
		d.FuncType, d.copies = f.face, new(sync.Map)
	}
	return t.remember(d)
}

// remember adds d to the known dynamic types, unless another goroutine has been faster.
func (t *InterfaceType) remember(d *Dynamic) *Dynamic {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := (*t.known.Load())[d.Word]; old != nil && old.Func == d.Func {
		return old
	}
	known := maps.Clone(*t.known.Load())
	known[d.Word] = d
	t.known.Store(&known)
	return d
}

// typeOf is the slow path of Dynamic.
//
//go:nocheckptr
func (t *InterfaceType) typeOf(word uintptr) reflect.Type {
	if t.Type.NumMethod() != 0 { // The word points to an itab, which starts with its two types.
		itab := (*[2]uintptr)(raw.Pointer(word))
		if face := typeAt(itab[0]); face == nil || face.Kind() != reflect.Interface {
			return nil
		}
		word = itab[1]
	}
	return typeAt(word)
}

// typeAt returns the type with a descriptor at that address, or nil if the memory cannot be one.
//
//go:nocheckptr
func typeAt(address uintptr) reflect.Type {
	const firstPage = 4096
	if address < firstPage || address%raw.Word != 0 {
		return nil
	}
	var value any
	*(*uintptr)(unsafe.Pointer(&value)) = address // The collector does not read a type word.
	t := reflect.TypeOf(value)
	align := uintptr(t.Align())
	if t.Kind() == reflect.Invalid || t.Kind() > reflect.UnsafePointer || align == 0 || raw.Word%align != 0 || t.Size()%align != 0 {
		return nil
	}
	return t
}

// boxed returns the layout of a box. It is never copied back, though what it refers to may be.
func (l *Layout) boxed() *Layout {
	l = cmp.Or(l.withoutMapper, l)
	box := newLayout(l.Type)
	box.notPlain, box.hasPointers, box.hasPlain, box.hasRefs, box.hasWords = true, l.hasPointers, l.hasPlain, l.hasRefs, l.hasWords
	for _, f := range l.fields {
		switch f.kind {
		case Plain:
			f.skip = Out
		case Aggregate:
			f.elem = f.elem.boxed()
		}
		box.fields = append(box.fields, f)
	}
	return box
}

// onlyField returns the innermost field of a value that consists of one pointer.
func (l *Layout) onlyField() field {
	f := cmp.Or(l.withoutMapper, l).fields[0]
	if f.kind == Aggregate {
		return f.elem.onlyField()
	}
	return f
}

// Reaches reports whether an interface type that passes a test is a part of an element, or of what
// that refers to through pointers and slices.
func (l *Layout) Reaches(test func(*InterfaceType) bool) bool {
	seen := map[*Layout]bool{}
	var search func(l *Layout) bool
	search = func(l *Layout) bool {
		if l.PointerFree() || seen[l] {
			return false
		}
		seen[l] = true
		for f := range l.Fields() {
			if f.Interface != nil && test(f.Interface) || search(f.Elem) {
				return true
			}
		}
		return false
	}
	return search(l)
}
