// Libomptarget is LLVM's offload library on this runtime, for C and C++ programs that clang 22 has
// built. "make libomptarget" builds it, and docs/c.md says how to use it.
//
// The C files hold the entry points, and the code that must work where Go cannot run, as in a child
// of fork. An entry point calls a Go function that decodes LLVM's arguments and hands them to
// package target.
//
// Start with constructs.c and construct.go. library.go keeps the registered libraries, which are
// the executable and its shared libraries with offloaded code. refresh.go and loader.go load their
// images on a device.
package main

import (
	"fmt"
	"os"
)

// main never runs in the library.
func main() {
	fmt.Fprintln(os.Stderr, `libomptarget is a shared library for Linux: build it with "make libomptarget"`)
	os.Exit(2)
}
