package abi

import "fmt"

// A SectionError is the panic of an index outside the mapped part of a slice. A compiled
// kernel reports its fields, in this order, as the arguments of a fault of the kind [Section].
type SectionError struct {
	Index int
	// The mapped part has Mapped elements from index Lo on, of the Len that the host's slice has.
	Lo, Mapped, Len int
}

// RuntimeError makes it a [runtime.Error], as any other index out of range is.
func (e *SectionError) RuntimeError() {}

func (e *SectionError) Error() string {
	if e.Index < 0 || e.Index >= e.Len {
		return fmt.Sprintf("runtime error: index out of range [%d] with length %d", e.Index, e.Len)
	}
	return fmt.Sprintf("index [%d] is outside the mapped section [%d:%d] of a slice with length %d", e.Index, e.Lo, e.Lo+e.Mapped, e.Len)
}
