package omprt

import "github.com/omptarget-go/omptarget/internal/runtime/compiled"

// Pack is the type of the variable that embeds a package's compiled kernels. Generated code uses
// this alias because the user's package may have redeclared string.
type Pack = string

// Register adds the compiled kernels of a package to the program.
func Register(pack Pack) bool {
	compiled.Program.Register(pack)
	return true
}

// Provide tells compiled kernels the address of a package variable. name is the path of the
// variable's package, a dot, and the variable's name.
func Provide[T any](name string, v *T) bool {
	compiled.Provide(&compiled.Program, name, v)
	return true
}
