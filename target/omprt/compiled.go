package omprt

import "github.com/omptarget-go/omptarget/internal/compiled"

// Register adds the compiled kernels of a package to the program.
func Register(pack string) bool {
	compiled.Program.Register(pack)
	return true
}

// Provide tells compiled kernels where a package variable is. Its name starts with the
// path of its package and a dot.
func Provide[T any](name string, v *T) bool {
	compiled.Provide(&compiled.Program, name, v)
	return true
}
