package target

import (
	"reflect"
	"strings"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
)

// A View is a kernel's parameter for a slice of which only a part may be mapped. It
// keeps the slice's indices and length, and an index outside that part panics.
type View[T any] struct {
	// Stored images depend on this layout, so it must not change.
	part    []T
	lo, len int
}

// ViewOf returns the view of s to put into a kernel's parameters.
func ViewOf[T any](s []T) View[T] { return View[T]{part: s, len: len(s)} }

// Len returns the length of the host's slice.
func (v *View[T]) Len() int { return v.len }

// At returns the address of element i.
func (v *View[T]) At(i int) *T {
	if j := i - v.lo; uint(j) < uint(len(v.part)) {
		return &v.part[j]
	}
	panic(&abi.SectionError{Index: i, Lo: v.lo, Mapped: len(v.part), Len: v.len})
}

// Mapped returns the part that is mapped, and the index of its first element.
func (v *View[T]) Mapped() (part []T, lo int) { return v.part, v.lo }

func isView(t reflect.Type) bool {
	return t.PkgPath() == reflect.TypeFor[viewHeader]().PkgPath() && strings.HasPrefix(t.Name(), "View[")
}

// A viewHeader has the memory layout of a View of any element type.
type viewHeader struct {
	part    raw.Header
	lo, len int
}

// clip restricts the view to the elements that lie wholly in the host range [begin, end).
func (v *viewHeader) clip(begin, end, elemSize uintptr) {
	start := uintptr(v.part.Data)
	lo := int((max(begin, start) - start + elemSize - 1) / elemSize)
	hi := min(int((max(end, start)-start)/elemSize), v.part.Len)
	if lo >= hi {
		v.part = raw.Header{}
		return
	}
	v.part = raw.Header{Data: unsafe.Add(v.part.Data, uintptr(lo)*elemSize), Len: hi - lo, Cap: hi - lo}
	v.lo += lo
}

// narrow restricts the view to the elements that p covers, and points it at their device copies.
func (v *viewHeader) narrow(p maptable.Placement, elemSize uintptr) {
	v.clip(p.Begin, p.End, elemSize)
	if v.part.Data != nil {
		v.part.Data = raw.Pointer(p.Translate(uintptr(v.part.Data)))
	}
}
