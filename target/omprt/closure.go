package omprt

import (
	"reflect"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/closure"
)

// Closure returns f, a function literal that a kernel may call, and tells the runtime what such closures hold.
// variables are the addresses of the literal's free variables, in the order in which it first mentions them.
func Closure[F any](name string, f F, variables ...any) F {
	closure.DescribeLiteral(name, *(*unsafe.Pointer)(unsafe.Pointer(&f)), nil, variables) // A func is a pointer to its closure.
	return f
}

// GenericClosure is [Closure] for a literal in generic code. Args is a func type whose parameters are the type
// arguments of that code.
func GenericClosure[Args, F any](name string, f F, variables ...any) F {
	closure.DescribeLiteral(name, *(*unsafe.Pointer)(unsafe.Pointer(&f)), reflect.TypeFor[Args](), variables)
	return f
}

// Bound is the type of the result of the function that [MethodValue] is given.
type Bound = any

// MethodValue tells the runtime about a method value that a kernel may call. bind makes one from a receiver.
func MethodValue[R any](name string, bind func(R) Bound) bool {
	closure.DescribeMethod(name, bind)
	return true
}
