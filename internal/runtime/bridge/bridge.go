// Package bridge gives the C library and package omprt access to some unexported functions of
// package target, so that target's public API need not grow for their sake. Package target calls
// Provide from its init function, and the others call Get.
package bridge

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/rtl"
)

// Hooks are functions of package target. R, D and I are its *Runtime, *Device and *Image. They are
// type parameters because this package cannot import target, which imports it.
type Hooks[R, D, I any] struct {
	// Trust makes the device routines of a new runtime believe the program about which device a
	// pointer belongs to, as LLVM's do. They still refuse memory that has been freed to a pool.
	Trust func(R)
	// Owner returns the device whose pools hold p, or nil.
	Owner func(r R, p rtl.Ptr) (D, rtl.Kind)

	// Load returns a device's module of an image, loading it if need be.
	Load func(D, I) (rtl.Module, error)
	// Unload undoes Load. None of the image's kernels may be running.
	Unload func(D, I) error

	// SetDirective lets a new *target.Kernel, of any parameters, run a directive's compiled forms.
	SetDirective func(kernel any, d *compiled.Directive)

	// TeamCancellation returns a word that a *target.Thread shares with the others of its parallel region.
	TeamCancellation func(thread any) *uint32

	// AddVariable maps a host variable onto its counterpart in a module, with an infinite
	// count, until RemoveVariable.
	AddVariable    func(D, Variable) error
	RemoveVariable func(D, Variable) error
}

// A Variable is a `declare target` variable of a compiled program.
type Variable struct {
	Name   string
	Host   unsafe.Pointer
	Size   uintptr
	Device rtl.Ptr
}

var hooks any

// Provide is for the init function of package target.
func Provide[R, D, I any](h *Hooks[R, D, I]) { hooks = h }

// Get returns what package target has provided.
func Get[R, D, I any]() *Hooks[R, D, I] { return hooks.(*Hooks[R, D, I]) }
