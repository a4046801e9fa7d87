package target

import (
	"strings"
	"sync"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// Uses lists the parts of a value that one kernel reads and writes.
type Uses struct {
	usage   layout.Usage
	layouts sync.Map // *layout.Layout to the layout of only the used parts
}

// NewUses takes two lists of paths, separated by blanks. A path is field names joined by dots, and
// passes through pointers, slices and arrays. It stands for the field and everything that the field
// reaches. "." is the whole value, and "f._" is f without any of its fields.
func NewUses(reads, writes string) *Uses {
	u := new(Uses)
	for path := range strings.FieldsSeq(reads) {
		u.usage.Add(path, layout.In)
	}
	for path := range strings.FieldsSeq(writes) {
		u.usage.Add(path, layout.In|layout.Out)
	}
	return u
}

// Only narrows a kernel's [Var] or [Slice] clause. If the data is not mapped already, the kernel
// gets a copy of only the parts that it uses, and only the parts that it writes are copied back. No
// other construct can find that copy.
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

// Attached returns the host slice that corresponds to the device's copy of *field. If the field is
// mapped on d, that is the slice that was attached to it, whatever the host has assigned since.
// Otherwise it is *field.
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
