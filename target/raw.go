package target

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/mapping"
	"github.com/omptarget-go/omptarget/rtl"
)

// An Arg is one map argument as LLVM passes it, without a Go type. It serves the C ABI and other
// front ends. Its bytes are copied as they are, so they must not hold Go pointers other than
// attached ones.
type Arg struct {
	Base  unsafe.Pointer // the start of the variable; with PTR_AND_OBJ or ATTACH, the pointer's address
	Begin unsafe.Pointer
	Size  uintptr
	// Type has LLVM's bits: those that MapType names, PTR_AND_OBJ (0x10),
	// TARGET_PARAM (0x20), RETURN_PARAM (0x40), LITERAL (0x100), ATTACH (0x4000),
	// FB_NULLIFY (0x8000), and MEMBER_OF in the top 16, where it may have overflowed.
	Type MapType
	Name string

	// Components, if not nil, are the arguments that a user's mapper has expanded this one into.
	// They are mapped in its place. They inherit its modifiers, and are copied only in the
	// directions that its type allows.
	Components []Arg
	// Dims, in an update, make Begin and Size describe the first of many equal pieces. They are the
	// decoded descriptors of a NON_CONTIG argument.
	Dims []Dimension

	// Device is set when the argument is mapped: the device's address for Base, or with PTR_AND_OBJ
	// for what Base points to. Where nothing is mapped it is the host's address, or with FB_NULLIFY
	// 0. It is not set in Components.
	//
	// For a LITERAL, Device is set to Base. If Base is nil, Device is left unchanged. So put a
	// number into Device directly, where the collector cannot mistake it for a pointer.
	Device rtl.Ptr
}

// A Dimension is one axis of a strided [Arg], outermost first.
type Dimension = mapping.Dimension

// These are the bits of LLVM's map types that MapType has no exported name for.
const (
	rawPtrAndObj   MapType = 0x10
	rawTargetParam MapType = 0x20
	rawReturnParam MapType = 0x40
	rawLiteral     MapType = 0x100
	rawAttach      MapType = 0x4000
	rawNullify     MapType = 0x8000
	rawNonContig   MapType = 1 << 44
	memberShift            = 48
)

// Raw is a clause for a list of untyped arguments. The list must stay as it is
// until the construct, or its region, has ended.
func Raw(args []Arg) Clause {
	return option(rawClause, len(args), unsafe.Pointer(unsafe.SliceData(args)))
}

// args returns the list of a Raw clause.
func (cl *Clause) args() []Arg { return unsafe.Slice((*Arg)(cl.ptr), cl.n) }

// singleRaw returns the only raw argument of a construct, if it qualifies for the table's fast path
// for one clause, and otherwise nil. For a section of a pointer, such as p[0:n], clang adds a
// second argument with ATTACH, which is returned as attachment. An At clause is stored in *at.
func (d *Device) singleRaw(clauses []Clause, allowed MapType, at *site.Site) (data, attachment *Arg) {
	if len(clauses) == 2 && clauses[1].head.kind == atClause {
		*at = site.At((*Source)(clauses[1].ptr))
		clauses = clauses[:1]
	}
	if len(clauses) != 1 || clauses[0].head.kind != rawClause || !d.hasTable() {
		return nil, nil
	}
	args := clauses[0].args()
	if len(args) == 2 && args[1].Type == rawAttach && args[1].Base != nil && args[1].Begin == args[0].Begin {
		attachment, args = &args[1], args[:1]
	}
	if len(args) != 1 {
		return nil, nil
	}
	if a := &args[0]; a.Type&^allowed == 0 && a.Components == nil && a.Dims == nil && a.Begin != nil && a.Size != 0 && a.inRange() {
		return a, attachment
	}
	return nil, nil
}

// enterSingleRaw tries the fast path for an Enter with one raw argument. If done is false, the
// caller must take the general path.
func (d *Device) enterSingleRaw(clauses []Clause, at site.Site) (done bool, err error) {
	a, attachment := d.singleRaw(clauses, ToFrom|Present, &at)
	if a == nil {
		return false, nil
	}
	var pointer uintptr
	if attachment != nil {
		pointer = uintptr(attachment.Base)
		attachment.Device = rtl.Ptr(attachment.Base)
	}
	p, done, err := d.table.EnterOne(a.Begin, a.Size, uintptr(a.Base), pointer, &layout.Label{Name: a.Name}, maptable.Type(a.Type&^From), at)
	if err != nil {
		return true, d.explain(err, DeviceMemory)
	}
	a.Device = p - rtl.Ptr(uintptr(a.Begin)-uintptr(a.Base))
	return done, nil
}

// exitSingleRaw is like enterSingleRaw, for an Exit.
func (d *Device) exitSingleRaw(clauses []Clause, at site.Site) (done bool, err error) {
	a, _ := d.singleRaw(clauses, ToFrom|Delete|Present, &at)
	if a == nil {
		return false, nil
	}
	return d.table.ExitOne(a.Begin, a.Size, &layout.Label{Name: a.Name}, maptable.Type(a.Type&^To), at)
}

// inRange reports whether the argument's size fits an int and its end does not overflow.
func (a *Arg) inRange() bool { return int(a.Size) >= 0 && uintptr(a.Begin)+a.Size >= uintptr(a.Begin) }

// holds reports whether size bytes at p lie in the argument's range.
func (a *Arg) holds(p unsafe.Pointer, size uintptr) bool {
	return uintptr(a.Begin) <= uintptr(p) && uintptr(p)+size <= uintptr(a.Begin)+a.Size
}
