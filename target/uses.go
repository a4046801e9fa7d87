package target

import (
	"sync"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// Uses lists the parts of a value that one kernel reads and writes.
type Uses struct {
	usage   layout.Usage
	layouts sync.Map // maps the *layout.Layout of a whole value to the layout of its used parts
}

// NewUses returns the Uses of a kernel that reads the paths in reads and writes those in writes.
// Blanks separate the paths. A path is field names joined by dots, such as "grid.cells.heat", and
// passes through pointers, slices and arrays without naming them. It stands for the last field and
// everything that the field reaches. The path "." is the whole value, and "f._" is the field f
// without any of its own fields.
func NewUses(reads, writes string) *Uses {
	return &Uses{usage: *layout.NewUsage(reads, writes)}
}

// Only narrows a kernel's [Var] or [Slice] clause to the parts that u lists. If the data is not
// mapped already, the kernel gets a copy of only those parts, and only the parts that it writes are
// copied back. That copy is not in the device's table, so no other construct can find it.
func (cl Clause) Only(u *Uses) Clause {
	switch {
	case cl.head.kind == emptyClause || cl.wide().kind == badClause:
		return cl
	case cl.head.kind != mapClause || u == nil:
		return bad("Only needs a Var or Slice clause, and its uses")
	}
	whole := cl.label.Layout
	narrow, ok := u.layouts.Load(whole)
	if !ok {
		l, err := whole.Narrow(&u.usage)
		if err != nil {
			return bad("%v", err)
		}
		narrow, _ = u.layouts.LoadOrStore(whole, l)
	}
	if !u.usage.Writes() {
		cl.head.typ &^= uint16(From)
	}
	cl.head.kind = narrowClause
	cl.label = narrow.(*layout.Layout).Named(cl.label.Name)
	return cl
}

// Attached returns the host slice whose elements the device's copy of *field refers to. If the
// field is mapped on d, that is the slice which the field held when it was attached, even if the
// host has assigned another since. Otherwise the result is *field.
func Attached[T any](d *Device, field *[]T) []T {
	if field == nil {
		return nil
	}
	if d.isOpen() {
		if data, n, ok := d.table.Attached(uintptr(unsafe.Pointer(field))); ok {
			return unsafe.Slice((*T)(data), n)
		}
	}
	return *field
}
