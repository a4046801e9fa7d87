package mapping

import (
	"fmt"

	"github.com/omptarget-go/omptarget/rtl"
)

// An Entry describes one mapped range.
type Entry struct {
	Host   uintptr // the address of the range's first byte
	Size   uintptr // in bytes
	Device rtl.Ptr // the address of the device's copy

	Dynamic    uint64 // the dynamic reference count; 0 if Infinite
	Hold       uint64 // the reference count of ompx_hold
	Infinite   bool   // the entry is a `declare target` variable or an association
	Associated bool   // target.Associate made the entry, with device memory that the program provided
	Reached    int    // how many pointers, slices and strings in other entries keep this one mapped, after deep copies

	Name   string // the clause's name for the data, or else the name of the data's type
	Source Source // the position of the construct that created the entry
}

// A Source is a position in a source file.
type Source struct {
	File   string
	Line   int
	Column int // 0 if unknown
}

// String returns "file:line", or "file:line:column" if the column is known.
func (s Source) String() string {
	switch {
	case s.File == "":
		return "an unknown line"
	case s.Column == 0:
		return fmt.Sprintf("%s:%d", s.File, s.Line)
	}
	return fmt.Sprintf("%s:%d:%d", s.File, s.Line, s.Column)
}

// A Dimension is one axis of a strided update: Count pieces, Stride bytes apart.
type Dimension struct {
	Count, Stride uintptr
}
