//go:build linux

package main

// #cgo CFLAGS: -O2 -Wall
// #cgo LDFLAGS: -ldl
// #include <stdlib.h>
// #include "abi.h"
import "C"

import (
	"runtime"
	"runtime/debug"
	"sync"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/workers"
)

var (
	started sync.Once
	cores   int // GOMAXPROCS at the start

	growing sync.Mutex // held while GOMAXPROCS changes
)

// goArrive is each thread's first call into Go. The thread keeps the same goroutine from then on.
// threads is the number of such threads that are alive.
//
//export goArrive
func goArrive(threads C.int) {
	started.Do(func() {
		cores = runtime.GOMAXPROCS(0)
		workers.Confine(cores)
		start()
	})
	debug.SetPanicOnFault(true) // See explainFault.
	growStack(-1)
	raiseMaxProcs(int(threads))
}

// growStack grows the goroutine's stack to leave room for a signal handler. A handler that a C
// program has installed without SA_ONSTACK runs on whatever stack its thread is using, and a
// goroutine's stack starts tiny. Callers pass -1, so the large frame is reserved but never touched.
//
//go:noinline
func growStack(i int) byte {
	if i < 0 {
		return 0
	}
	var one, two [100 << 10]byte // A larger variable would move to the heap.
	one[i], two[i] = 1, 2
	return one[i/2] + two[i/2]
}

// raiseMaxProcs keeps GOMAXPROCS high enough for every C thread to have a P of Go's scheduler. A
// thread that has returned to C keeps its P, and a thread that finds no idle P waits up to 10 ms
// for the scheduler to take one back.
func raiseMaxProcs(threads int) {
	growing.Lock()
	defer growing.Unlock()
	if runtime.GOMAXPROCS(0) < cores+threads-1 {
		runtime.GOMAXPROCS(cores + 2*threads)
	}
}

// getenv asks the C library: Go has only the environment that the process began with.
func getenv(name string) (string, bool) {
	value := withString(name, func(s *C.char) *C.char { return C.getenv(s) })
	return C.GoString(value), value != nil
}

// withString calls f with a copy of s for C.
func withString[T any](s string, f func(*C.char) T) T {
	copied := C.CString(s)
	defer C.free(unsafe.Pointer(copied))
	return f(copied)
}

// printText writes to the program's standard output.
func printText(text string) {
	withString(text, func(s *C.char) bool { C.print(s); return true })
}
