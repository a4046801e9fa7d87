package maptable

import (
	"context"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/rtl"
)

// A Type is a map type with its modifiers. Neither To nor From means alloc at the beginning of a
// mapping and release at its end. Each bit that also exists in LLVM has LLVM's value.
type Type uint32

const (
	To       Type = 0x1
	From     Type = 0x2
	Always   Type = 0x4
	Delete   Type = 0x8
	Private  Type = 0x80 // a kernel's own copy, in an unlisted entry; with To, firstprivate
	Implicit Type = 0x200
	Close    Type = 0x400
	Present  Type = 0x1000
	Hold     Type = 0x2000

	// ReadOnly marks a kernel's clause that stands for tofrom, and lacks From because the
	// kernel writes nothing. If that kernel is the last to release the entry, it still copies
	// back what other kernels have written.
	ReadOnly Type = 0x800
	// Members marks a range that spans some members of the struct at Base. The device copy
	// preserves the struct's alignment. If the clause has a Layout, which is that of the struct,
	// the copy also has room for the rest of the struct.
	Members Type = 1 << 24
	// Text marks the bytes of a string, or an interface's box. They never change, so if they overlap an
	// entry without fitting in it, they get an unlisted entry of their own.
	Text Type = 1 << 25

	reached    Type = 1 << 26 // the item was found by a deep copy; an edge keeps its entry, not a mapping
	lookupOnly Type = 1 << 27 // the item neither creates an entry nor raises a dynamic or hold count
	declared   Type = 1 << 28 // the item is a `declare target` variable, whose count is infinite
	strided    Type = 1 << 29 // the item has a stridedItem
	attached   Type = 1 << 30 // the item holds the pointer or the pointee of an attachment

	// usualKernelTypes are the bits that ask nothing more of a kernel than a dynamic count on
	// an entry which is present.
	usualKernelTypes = To | From | Present | Implicit | Close | ReadOnly
)

func (t Type) has(bits Type) bool { return t&bits == bits }

// A Clause names one range of host memory.
type Clause struct {
	// Begin is the start of the range. It is a pointer so that the garbage collector does not free
	// the memory while it is mapped.
	Begin unsafe.Pointer
	// Size 0 is a zero-length section. If it finds an entry it raises that entry's count, but it
	// never creates an entry or copies data.
	Size uintptr
	// Base is where the variable starts, which for a section lies below Begin.
	Base uintptr
	// Layout describes the elements, or is nil for plain bytes.
	Layout *layout.Layout
	Name   string
	Type   Type
}

func (cl *Clause) begin() uintptr { return uintptr(cl.Begin) }
func (cl *Clause) end() uintptr   { return uintptr(cl.Begin) + cl.Size }

// An Attachment asks that a mapped pointer be made to point at the device copy of
// its pointee, if both are present and the construct has created the entry of either.
type Attachment struct {
	// Pointer is where the host's pointer lies.
	Pointer unsafe.Pointer
	// Size is the size of a pointer, or of a descriptor that starts with the pointer.
	Size uintptr
	// Pointee is the first mapped byte of the object that the pointer points at.
	Pointee unsafe.Pointer
	// Slice says that Pointer is a Go slice, of which Len elements are mapped.
	Slice bool
	Len   int
	// Always attaches even if the construct has created neither entry.
	Always bool
	// NilIfAbsent sets the device's pointer to nil if the host's pointer equals Pointee, and
	// Pointee is not mapped.
	NilIfAbsent bool
}

// A Device is what one construct uses to allocate, copy and notify on a device.
// [pluginlayer.Stream] implements it, and documents the methods.
type Device interface {
	AllocBlock(size uintptr, shares uint16) (pluginlayer.Block, error)
	FreeBlock(b pluginlayer.Block, shares uint16) error
	Owns(p rtl.Ptr) (rtl.Kind, bool)

	DataMapped(host []byte) (pinned bool, err error)
	DataUnmapped(host []byte, pinned bool) error

	Upload(dst rtl.Ptr, src []byte, slack uintptr) error
	Download(dst []byte, src rtl.Ptr, slack uintptr) error
	UploadRect(dst rtl.Ptr, src []byte, r rtl.Rect) error
	DownloadRect(dst []byte, src rtl.Ptr, r rtl.Rect) error
	Wait(ctx context.Context) error
}
