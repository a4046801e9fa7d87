package layout

import (
	"reflect"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/closure"
)

// An Object is Size bytes of consecutive values of one layout, in host memory.
type Object struct {
	Data   unsafe.Pointer
	Size   uintptr
	Layout *Layout
}

// Begin and End return the addresses that bound the object.
func (o Object) Begin() uintptr { return uintptr(o.Data) }
func (o Object) End() uintptr   { return uintptr(o.Data) + o.Size }

// A Reach finds the memory that Go code can write, starting from a variable. Unlike a [Walker] it
// ignores mappers and tags, passes over strings, and looks into interfaces, maps and known closures. The zero Reach
// is ready for use.
type Reach struct {
	// Objects are what Add has found. They may overlap.
	Objects []Object
	// MetUnknownClosure says that a closure may refer to more than Objects.
	MetUnknownClosure bool
	visited           map[Object]bool
}

// Reset empties r, and keeps its storage.
func (r *Reach) Reset() {
	clear(r.Objects)
	r.Objects = r.Objects[:0]
	clear(r.visited)
	r.MetUnknownClosure = false
}

// Add finds the value at p and all that it refers to. It reads only the objects for which canRead
// is true. It looks into maps only if inMaps is set, because to iterate over a map that another
// goroutine is changing ends the process.
func (r *Reach) Add(p unsafe.Pointer, t reflect.Type, inMaps bool, canRead func(Object) bool) {
	next := len(r.Objects)
	for r.note(p, t, 1); next < len(r.Objects); next++ {
		o := r.Objects[next]
		if o.Layout.PointerFree() || !canRead(o) {
			continue
		}
		for offset := uintptr(0); offset < o.Size; offset += o.Layout.Size {
			r.follow(unsafe.Add(o.Data, offset), o.Layout.Type, inMaps)
		}
	}
}

// note adds n values of type t, unless they have been found before.
func (r *Reach) note(p unsafe.Pointer, t reflect.Type, n int) {
	if p == nil || n == 0 || t.Size() == 0 || boundToHost(t) {
		return
	}
	o := Object{p, uintptr(n) * t.Size(), Of(t)}
	if !o.Layout.PointerFree() {
		if r.visited[o] {
			return
		} else if r.visited == nil {
			r.visited = map[Object]bool{}
		}
		r.visited[o] = true
	}
	r.Objects = append(r.Objects, o)
}

// follow adds what the value at p refers to. The kernel may use only some fields of a variable
// while other goroutines write the rest, so the race detector must not see these reads.
//
//go:norace
func (r *Reach) follow(p unsafe.Pointer, t reflect.Type, inMaps bool) {
	switch t.Kind() {
	case reflect.Pointer:
		r.note(*(*unsafe.Pointer)(p), t.Elem(), 1)
	case reflect.Slice:
		header := *(*raw.Header)(p)
		r.note(header.Data, t.Elem(), header.Len)
	case reflect.Array:
		for i := 0; i < t.Len() && !Of(t.Elem()).PointerFree(); i++ {
			r.follow(unsafe.Add(p, uintptr(i)*t.Elem().Size()), t.Elem(), inMaps)
		}
	case reflect.Struct:
		for i := 0; i < t.NumField() && !boundToHost(t); i++ {
			r.follow(unsafe.Add(p, t.Field(i).Offset), t.Field(i).Type, inMaps)
		}
	case reflect.Interface:
		words := *(*[2]unsafe.Pointer)(p)
		r.followCopy(reflect.NewAt(t, unsafe.Pointer(&words)).Elem().Elem(), inMaps)
	case reflect.Func:
		if code, data := loadFunc(p); data != nil {
			if fn := closure.Of(code, t); fn != nil {
				r.MetUnknownClosure = r.MetUnknownClosure || fn.Name == ""
				r.follow(data, fn.Type, inMaps)
			}
		}
	case reflect.Map:
		if !inMaps || !mayRefer(t.Key()) && !mayRefer(t.Elem()) {
			return
		}
		// A map can hold itself, so it counts as an object that has been visited.
		m := Object{Data: *(*unsafe.Pointer)(p)}
		if r.visited[m] {
			return
		}
		r.visited[m] = true
		for key, value := range reflect.NewAt(t, unsafe.Pointer(&m.Data)).Elem().Seq2() {
			r.followCopy(key, inMaps)
			r.followCopy(value, inMaps)
		}
	}
}

// followCopy is follow for a value without an address, which may be the zero Value.
func (r *Reach) followCopy(v reflect.Value, inMaps bool) {
	if v.IsValid() && mayRefer(v.Type()) {
		held := reflect.New(v.Type())
		held.Elem().Set(v)
		r.follow(held.UnsafePointer(), v.Type(), inMaps)
	}
}

func mayRefer(t reflect.Type) bool { return t.Kind() != reflect.String && !Of(t).PointerFree() }
