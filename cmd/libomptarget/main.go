// Libomptarget is LLVM's offload library on this runtime, for C and C++ programs that
// clang 22 has built. "make libomptarget" builds it, and docs/c.md says how to use it.
//
// The C files hold the entry points, and all that must work where Go cannot. Each
// calls a Go function that decodes LLVM's arguments and hands them to package target.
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
