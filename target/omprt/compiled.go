package omprt

import "github.com/omptarget-go/omptarget/internal/runtime/compiled"

// Pack names the type of embedded kernels, even in a package that has its own meaning for string.
type Pack = string

// Register adds the compiled kernels of a package to the program.
func Register(pack Pack) bool {
	compiled.Program.Register(pack)
	return true
}

// Provide tells compiled kernels where a package variable is. Its name starts with the
// path of its package and a dot.
func Provide[T any](name string, v *T) bool {
	compiled.Provide(&compiled.Program, name, v)
	return true
}
