//go:build (linux || darwin) && (amd64 || arm64)

package dynlib

import (
	"runtime"
	"unsafe"

	"github.com/ebitengine/purego"
)

func open(name string, shared bool) (uintptr, error) {
	scope := purego.RTLD_LOCAL
	if shared {
		scope = purego.RTLD_GLOBAL
	}
	runtime.LockOSThread() // The loader keeps its error message with the thread.
	defer runtime.UnlockOSThread()
	return purego.Dlopen(name, purego.RTLD_NOW|scope)
}

func lookup(handle uintptr, name string) uintptr {
	address, _ := purego.Dlsym(handle, name) // An address of 0 says as much as the error.
	return address
}

func call(f Func, args []uintptr) uintptr {
	result, _, _ := purego.SyscallN(uintptr(f), args...)
	return result
}

// CallWith calls f, a C function that takes one pointer and returns nothing. *p must lie on the
// heap.
//
// It is for launching kernels, which would take longer through purego, because purego passes every
// register that any function might take.
func CallWith[T any](f Func, p *T) { cgocall(uintptr(f), unsafe.Pointer(p)) }

// cgocall is the runtime's way into C, which purego uses too. The runtime promises to keep it.
//
//go:linkname cgocall runtime.cgocall
func cgocall(f uintptr, arg unsafe.Pointer) int32

// Callback returns a C function that calls fn, a Go function of integers and pointers, from any
// thread. A process can make only 2,000 callbacks and never frees them, so make each one once. fn
// must not panic.
func Callback[F any](fn F) uintptr { return purego.NewCallback(fn) }
