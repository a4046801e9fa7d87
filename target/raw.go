package target

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/mapping"
	"github.com/omptarget-go/omptarget/rtl"
)

// An Arg is one map argument in LLVM's untyped form, for the C ABI and other front
// ends. Its bytes are copied as they are, so they must not hold Go pointers other
// than attached ones.
type Arg struct {
	Base  unsafe.Pointer // of the variable; with PTR_AND_OBJ or ATTACH, of the pointer
	Begin unsafe.Pointer
	Size  uintptr
	// Type has LLVM's bits: those that MapType names, PTR_AND_OBJ (0x10),
	// TARGET_PARAM (0x20), RETURN_PARAM (0x40), LITERAL (0x100), ATTACH (0x4000),
	// FB_NULLIFY (0x8000), and MEMBER_OF in the top 16, where it may have overflowed.
	Type MapType
	Name string

	// Components, if not nil, are what a user's mapper has made of the argument. They
	// are mapped in its place, under its modifiers and no more than its directions.
	Components []Arg
	// Dims, in an update, make Begin and Size the first of many pieces. It is the
	// decoded form of NON_CONTIG.
	Dims []Dimension

	// Device is set when the argument is mapped: the device's address for Base, or
	// with PTR_AND_OBJ for what Base points to. Where nothing is mapped it is the
	// host's address, or with FB_NULLIFY 0. It is not set in Components.
	//
	// A LITERAL passes Base on. If that is nil Device stays as it is, which is the way
	// for a number that the collector must not take for a pointer.
	Device rtl.Ptr
}

// A Dimension is one axis of a strided [Arg], outermost first.
type Dimension = mapping.Dimension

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

// loneRaw returns the only argument of a construct if that may take the table's short
// way, and the attachment that clang puts after a section of a pointer, if it is there.
func (d *Device) loneRaw(clauses []Clause, allowed MapType, at *site.Site) (data, attachment *Arg) {
	if len(clauses) == 2 && clauses[1].head.kind == atClause {
		*at, clauses = site.At((*Source)(clauses[1].ptr)), clauses[:1]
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

func (d *Device) enterLoneRaw(clauses []Clause, at site.Site) (done bool, err error) {
	a, attachment := d.loneRaw(clauses, ToFrom|Present, &at)
	if a == nil {
		return false, nil
	}
	var pointer uintptr
	if attachment != nil {
		pointer, attachment.Device = uintptr(attachment.Base), rtl.Ptr(attachment.Base)
	}
	p, done, err := d.table.EnterOne(a.Begin, a.Size, uintptr(a.Base), pointer, &layout.Label{Name: a.Name}, maptable.Type(a.Type&^From), at)
	if err != nil {
		return true, d.explain(err, DeviceMemory)
	}
	a.Device = p - rtl.Ptr(uintptr(a.Begin)-uintptr(a.Base))
	return done, nil
}

func (d *Device) exitLoneRaw(clauses []Clause, at site.Site) (done bool, err error) {
	a, _ := d.loneRaw(clauses, ToFrom|Delete|Present, &at)
	if a == nil {
		return false, nil
	}
	return d.table.ExitOne(a.Begin, a.Size, &layout.Label{Name: a.Name}, maptable.Type(a.Type&^To), at)
}

func (a *Arg) inRange() bool { return int(a.Size) >= 0 && uintptr(a.Begin)+a.Size >= uintptr(a.Begin) }

// holds reports whether size bytes at p lie in the argument's range.
func (a *Arg) holds(p unsafe.Pointer, size uintptr) bool {
	return uintptr(a.Begin) <= uintptr(p) && uintptr(p)+size <= uintptr(a.Begin)+a.Size
}
