// Package padded has a type whose layout depends on whether its assembly is used.
package padded

type Cell struct {
	_     [padding]byte
	Value int
}
