package layout

import (
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/closure"
)

// A func value is treated as an interface value of one word. That word points to a closure, which is like a box, and
// whose own first word takes the place of the type word.

// AnyKind stands in the key of a func type for a type parameter.
const AnyKind = "_"

// FuncKey returns the key of the func types whose parameters and results have these kinds, as package reflect
// names them.
func FuncKey(params, results []string) string {
	return "func(" + strings.Join(slices.Concat(params, []string{"->"}, results), " ") + ")"
}

func funcKeyOf(t reflect.Type) string {
	var params, results []string
	for in := range t.Ins() {
		params = append(params, in.Kind().String())
	}
	for out := range t.Outs() {
		results = append(results, out.Kind().String())
	}
	return FuncKey(params, results)
}

// Matches reports whether a key stands for t.
func (t *InterfaceType) Matches(key string) bool {
	if !t.IsFunc() || !strings.HasPrefix(key, "func(") {
		return key == t.Key
	}
	kinds := func(key string) []string { return strings.Fields(key[len("func(") : len(key)-1]) }
	return slices.EqualFunc(kinds(key), kinds(t.Key), func(a, b string) bool { return a == b || a == AnyKind && b != "->" })
}

// IsFunc reports whether t is a func type.
func (t *InterfaceType) IsFunc() bool { return t.isFunc }

// loadFunc reads the func value at slot, and the address of its code.
//
//go:norace
func loadFunc(slot unsafe.Pointer) (code uintptr, data unsafe.Pointer) {
	data = *(*unsafe.Pointer)(slot)
	if data == nil {
		return 0, nil
	}
	return LoadCode(data), data
}

// LoadCode reads the address of a closure's code.
//
//go:norace
func LoadCode(closure unsafe.Pointer) uintptr { return *(*uintptr)(closure) }

// withFunc returns the copy of d for the interface values that hold closures of one function, which may be nil.
func (d *Dynamic) withFunc(inner *Dynamic) *Dynamic {
	if inner == nil {
		return d
	}
	copied, ok := d.copies.Load(inner)
	if !ok {
		copied, _ = d.copies.LoadOrStore(inner, &Dynamic{Interface: d.Interface, Word: d.Word, Type: d.Type, Elem: inner.Elem, Boxed: true, Inner: inner})
	}
	return copied.(*Dynamic)
}

// dynamicFunc is Dynamic for a func type.
func (t *InterfaceType) dynamicFunc(code uintptr) *Dynamic {
	fn := closure.Of(code, t.Type)
	if d := (*t.known.Load())[code]; fn == nil || d != nil && d.Func == fn {
		return d
	}
	return t.remember(&Dynamic{Interface: t, Word: code, Type: fn.Type, Func: fn, Elem: Of(fn.Type).boxed(), Boxed: true})
}
