// Package compiled holds the program's compiled kernels, between package omprt, which is
// told of them, and package target, which launches them.
package compiled

import (
	"reflect"
	"sync"
)

var registry struct {
	sync.Mutex
	stored    []string
	variables map[string]reflect.Value
}

// Register adds a stored pack. It is decoded when it is first needed.
func Register(stored string) {
	registry.Lock()
	defer registry.Unlock()
	registry.stored = append(registry.stored, stored)
}

// Provide gives the address of a package variable.
func Provide[T any](name string, v *T) {
	registry.Lock()
	defer registry.Unlock()
	if registry.variables == nil {
		registry.variables = map[string]reflect.Value{}
	}
	registry.variables[name] = reflect.ValueOf(v)
}
