package omprt

import (
	"reflect"
	"strings"

	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// A Dynamic is the part of a [Plan] for a kernel that uses the host's interface or func values. The plan's
// Data holds only for the dynamic types that it allows.
//
// A type is named by the path of its package, a dot and its own name, after a star for a pointer.
type Dynamic struct {
	// Interfaces are the interface types whose values the kernel uses.
	Interfaces []Interface
	// Types are the dynamic types whose methods have been analysed, with spaces between them. The path of
	// a package stands for all of its exported types.
	Types string
	// Funcs is the same for the functions that func values may hold.
	Funcs   string
	Refused []Refusal
	// Compares says that the kernel may compare interface values.
	Compares bool
	// Holders are the package variables on whose interface values it may call methods, with spaces between
	// them. OnDevice says that it uses the interface values in a declare target variable.
	Holders  string
	OnDevice bool
	// If KnowsWrites is set, Writes has all the package variables that the kernel may write, with spaces
	// between them.
	Writes      string
	KnowsWrites bool
	// If HasFallback is set, Fallback has those of the plan's Data that differ for any other dynamic
	// type. Otherwise such a type makes the launch fail.
	Fallback    []Data
	HasFallback bool
	// WritesCopies says that the kernel calls func values, and writes data that has a clause.
	WritesCopies bool
}

// An Interface stands for the interface types whose methods have the same names, or for the func types
// whose parameters and results have the same kinds.
type Interface struct {
	// Methods are those names, sorted and with spaces between them. For func types it is like
	// "func(slice _ -> bool)", where _ is any kind.
	Methods string
	// Called says that the kernel may call such a func, or a method of such a value. Otherwise any dynamic type is allowed.
	Called bool
}

// A Refusal says why a function, or the methods of a dynamic type, need the host's own memory.
type Refusal struct{ Type, Cause string }

// Follow makes deep copies follow the values of the given interface types, each named as by
// [Interface.Methods]. It is for the types that a kernel of the program uses.
func Follow(interfaces ...string) bool {
	for _, key := range interfaces {
		layout.Follow(key)
	}
	return true
}

// describe returns the runtime's form of d, for a kernel with parameters of type params.
func (d *Dynamic) describe(params reflect.Type) *compiled.Dynamic {
	if d == nil {
		return nil
	}
	described := &compiled.Dynamic{Called: map[string]bool{}, Types: strings.Fields(d.Types), Funcs: strings.Fields(d.Funcs), Refused: map[string]string{},
		Compares: d.Compares, Holders: strings.Fields(d.Holders), OnDevice: d.OnDevice, Fallback: describe(d.Fallback, params), HasFallback: d.HasFallback,
		WritesCopies: d.WritesCopies}
	described.Writes, described.KnowsWrites = strings.Fields(d.Writes), d.KnowsWrites
	for _, face := range d.Interfaces {
		Follow(face.Methods) // The kernel may run before its file's variables are initialised.
		described.Called[face.Methods] = face.Called
	}
	for _, r := range d.Refused {
		described.Refused[r.Type] = r.Cause
	}
	return described
}
