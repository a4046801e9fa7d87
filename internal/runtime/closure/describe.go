package closure

import (
	"reflect"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/base/raw"
)

// DescribeLiteral records that a closure was made from the literal with the given name. variables are the addresses
// of its free variables. typeArgs is nil, or in generic code a func type whose parameters are the type arguments.
//
// Neither the closure nor the variables escape, so they stay on the stack if they would have.
func DescribeLiteral(name string, closure unsafe.Pointer, typeArgs reflect.Type, variables []any) {
	code := *(*uintptr)(closure)
	if f := find(code); f != nil && (f.typeArgs == typeArgs || f.isShared) {
		return
	}
	add(newLiteral(name, closure, typeArgs, variables))
}

//go:nocheckptr
func newLiteral(name string, closure unsafe.Pointer, typeArgs reflect.Type, variables []any) *Func {
	f := &Func{Type: structOf(), code: *(*uintptr)(closure), typeArgs: typeArgs}
	var captures []reflect.Type
	for i, v := range variables {
		if *(*unsafe.Pointer)(unsafe.Add(closure, uintptr(i+1)*raw.Word)) != dataOf(v) {
			return f
		}
		captures = append(captures, reflect.TypeOf(v))
	}
	f.Origin, f.Name = name, name
	if typeArgs != nil {
		f.Name += abi.TypeName(typeArgs)
		captures = append(captures, reflect.TypeFor[uintptr]()) // The dictionary is not on the heap, and only Go code uses it.
	}
	f.Type = structOf(captures...)
	return f
}

// dataOf returns the second word of v. Package reflect would make it escape.
func dataOf(v any) unsafe.Pointer { return (*[2]unsafe.Pointer)(unsafe.Pointer(&v))[1] }

// DescribeMethod records the name of the method values that bind makes from a receiver.
func DescribeMethod[R any](name string, bind func(R) any) {
	var receiver R
	t := reflect.TypeFor[R]()
	if t.Kind() == reflect.Interface { // Binding a method checks that the itab is not nil, and does not follow it.
		*(*uintptr)(unsafe.Pointer(&receiver)) = raw.Nowhere()
	}
	add(&Func{Origin: name, Name: name + abi.TypeName(t), Type: structOf(t), code: *(*uintptr)(dataOf(bind(receiver)))})
}
