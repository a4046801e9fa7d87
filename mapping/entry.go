package mapping

import (
	"fmt"

	"github.com/omptarget-go/omptarget/rtl"
)

// An Entry describes one mapped range.
type Entry struct {
	Host   uintptr
	Size   uintptr
	Device rtl.Ptr

	Dynamic    uint64 // 0 if Infinite
	Hold       uint64
	Infinite   bool // a declared global, or an association
	Associated bool // the latter: its storage is the program's own
	Reached    int  // references to it in other entries, which a deep copy attached

	Name   string // its type, if the clause gave no name
	Source Source // of the construct that made it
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
