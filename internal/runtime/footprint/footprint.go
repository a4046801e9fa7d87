// Package footprint works out, at a launch, which bytes a kernel may read and write, and whether
// it can still panic.
package footprint

import (
	"reflect"
	"unsafe"
)

// A Params is a set of a kernel's parameters. Bit i stands for field i of their struct. A field
// beyond the 64th is in no set.
type Params uint64

// Has reports whether field i is in the set.
func (s Params) Has(i int) bool { return s>>uint(i)&1 != 0 }

// A Region is Rows runs of RowBytes bytes of host memory, which start Pitch bytes apart.
type Region struct {
	Param                 int // the parameter through which the kernel reaches it
	Begin                 uintptr
	RowBytes, Rows, Pitch uintptr
	// Write says that the kernel may write the region. Otherwise it may read it.
	Write bool
	// Exact says that a kernel which does not panic accesses every byte of it in that way.
	Exact bool
}

// End returns the address after the region's last byte.
func (r *Region) End() uintptr { return r.Begin + (r.Rows-1)*r.Pitch + r.RowBytes }

// A Footprint is what is known of one launch. The zero Footprint knows nothing.
type Footprint struct {
	// CannotPanic says that the kernel neither panics nor fails in any other way.
	CannotPanic bool
	// Regions has all writes through the parameters in KnownWrites, and all reads of numbers through
	// those in KnownReads. No region is empty. They may overlap.
	Regions                 []Region
	KnownReads, KnownWrites Params
	// Loaded are the parameters through which host memory was read in order to find all this. The
	// footprint holds only if the kernel sees the same values there as the host does.
	Loaded Params
}

// A Depth limits the work of an evaluation.
type Depth uint8

const (
	// Flat takes a time that does not depend on the data.
	Flat Depth = iota
	// Deep also visits each element that the kernel goes through, as in rows[i][j] or items[i].x.
	Deep
)

// A Program computes the footprints of one kernel.
type Program struct{}

// Compile binds the description in generated code to the type of the kernel's parameters.
func Compile(description string, params reflect.Type) (*Program, error) { return new(Program), nil }

// Evaluate sets f to the footprint of a launch with the given parameters, which still refer to the
// host's memory. It reuses the storage of f.
func (p *Program) Evaluate(params unsafe.Pointer, depth Depth, f *Footprint) {
	*f = Footprint{Regions: f.Regions[:0]}
}
