// Package footprint works out, at a launch, which bytes a kernel may read and write, and whether
// it can still panic.
//
// It evaluates the description that package loopnest has made of the kernel. Each instruction runs
// at most once in a pass, on an affine form that stands for its values in all iterations (form.go,
// arithmetic.go). Loops and guards bound the symbols of those forms (control.go). An access becomes
// a region (shape.go). A pass assumes that the values it loads stay as they are (memory.go). If the
// kernel may write one of them, another pass runs without it (conflict.go). A launch that loads
// the same values as the one before gets the same footprint (repeat.go).
//
// # The description
//
// Generated code stores the description, so an instruction never changes its meaning. Instructions
// are separated by semicolons, and their words by spaces. An operand is a decimal constant, or rN
// for the result of instruction N, counted from 0. A result can be used until the end of its block.
// A kind is bool, or a sized integer type such as uint8. This is "for i := range y { y[i] = 0 }":
//
//	param 0;load r0;len r1;share int64 < 0 r2 1;within r3 r2;need r4;index r1 r3;write r6;end
//
// Places:
//
//	param N, field P N    a field of the parameters, or of the struct at P
//	load P                the integer or bool at P, or what the pointer, slice, string or view at P refers to
//	index P I             an element of an array, or of what load has given for a slice
//	reach P I             the same, but it may lie between the slice's length and its capacity
//	array P N             the first N elements of a slice, as an array
//
// Integers have 64 bits and wrap around. A uint64 is held as the int64 with the same bits.
//
//	len P                 the length of what load has given; for a pointer, 0 if it is nil and else 1
//	any KIND              a value of which nothing more is known
//	wrap KIND A           a conversion
//	add, sub, mul, div, rem, and, or, xor, shl, shr, min, max A B
//	udiv, urem, ushr A B  the operations of uint64
//	choice C, yield R A   a value that depends on C; R gets A in the block where yield stands
//
// Conditions are 0 or 1:
//
//	lt, ult, eq A B       signed <, unsigned <, and ==
//	within A B            0 <= A && A < B
//	both, either C D; not C
//
// Blocks, which last until their end:
//
//	if C, unless C
//	maybe                 a block that need not run
//	for KIND TEST A B S   for i := A; i TEST B; i += S, whose result is i
//	share KIND TEST A B S the same, for a loop of a directive, which panics if it cannot be counted
//
// Effects, whose order means nothing:
//
//	read P, write P
//	need C                the kernel panics unless C holds
//	store CLASS           a write at an unknown address, of a kind, of a reference (ref), or of anything (all)
//	lose N, show N        parameter N has accesses that are not listed; after show, those only read
package footprint

import (
	"runtime/debug"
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

// Evaluate sets f to the footprint of a launch with the given parameters, which still refer to the
// host's memory. That memory must not be on a stack. Evaluate reuses the storage of f.
func (p *Program) Evaluate(params unsafe.Pointer, depth Depth, f *Footprint) {
	*f = Footprint{Regions: f.Regions[:0]}
	if p.machines.New == nil {
		return
	}
	m := p.machines.Get().(*machine)
	m.params, m.depth = params, depth
	if p.followsReferences {
		m.evaluateGuarded(f)
	} else {
		m.evaluate(f)
	}
	m.params = nil
	p.machines.Put(m)
}

// evaluateGuarded leaves f empty if a load faults. That can happen with a slice header which
// another goroutine is writing, and which the kernel itself would not have read.
func (m *machine) evaluateGuarded(f *Footprint) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		cause := recover()
		if _, isFault := cause.(interface{ Addr() uintptr }); cause != nil && !isFault {
			panic(cause)
		}
	}()
	m.evaluate(f)
}

func (m *machine) evaluate(f *Footprint) {
	if !m.repeats() {
		m.solve()
	}
	f.Regions = append(f.Regions, m.regions...)
	f.CannotPanic, f.Loaded = !m.mayPanic, m.loaded
	f.KnownReads, f.KnownWrites = m.all&^m.lostReads, m.all&^m.lostWrites
}

// solve runs passes until one is consistent with the writes that it finds.
func (m *machine) solve() {
	m.history, m.scanned = history{inputs: m.inputs[:0], depth: m.depth}, false
	for _, i := range m.loads {
		m.registers[i].distrusted = false
	}
	m.pass()
	for m.distrustWrittenLoads() {
		m.pass()
	}
	m.regions = m.regions[:0]
	for i := range m.accesses {
		m.regions = append(m.regions, m.accesses[i].region())
	}
	m.complete = !m.scanned
}
