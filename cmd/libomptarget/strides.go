//go:build linux

package main

// #include "abi.h"
import "C"

import (
	"errors"
	"unsafe"

	"github.com/omptarget-go/omptarget/target"
)

var errStrides = errors.New("clang has not described a strided section in full; give it a 'target update' of its own")

// decodeStrides turns clang's descriptor at a.Begin into the first piece and the dimensions.
//
// The descriptor's offsets count elements, and its strides are bytes with the step multiplied in.
// So offset*stride is the true offset only for a step of 1. The innermost axis can be corrected,
// because the descriptor ends with the size of an element. For the outer axes nothing tells what
// the step was.
func (c *call) decodeStrides(a *target.Arg) error {
	axes, element, ok := readDescriptor(a)
	if !ok {
		return errStrides
	}
	first, used := a.Base, len(c.dims)
	if a.Type&ptrAndObj != 0 {
		first = *(*unsafe.Pointer)(first)
	}
	for i, axis := range axes {
		unit := axis.stride
		if i == len(axes)-1 {
			unit = element.stride
		}
		first = unsafe.Add(first, axis.offset*unit)
		c.dims = append(c.dims, target.Dimension{Count: uintptr(axis.count), Stride: uintptr(axis.stride)})
	}
	// For a member of a struct, Base is the struct. Only the parent argument, which spans all
	// mapped members, tells where this member is.
	if parent := int(a.Type>>memberShift) - 1; 0 <= parent && parent < len(c.args) && a.Type&ptrAndObj == 0 {
		span := &c.args[parent]
		if span.Size == uintptr(element.stride) {
			first = span.Begin
		} else if first != span.Begin {
			return errStrides
		}
	}
	a.Begin = first
	a.Size = uintptr(element.stride)
	a.Dims = c.dims[used:]
	return nil
}

// readDescriptor splits the descriptor of a into its axes and its last dimension, which is {0, 1,
// element size}.
//
// a.Size should be the number of dimensions. But if the innermost length is not a constant, clang
// puts that length in bytes there instead. So the end of the descriptor has to be searched for.
func readDescriptor(a *target.Arg) (axes []C.dimension, element C.dimension, ok bool) {
	const maxAxes = 16
	first := (*C.dimension)(a.Begin)
	for n := 1; n <= maxAxes && first != nil; n++ {
		last, element := at(first, n-1), *at(first, n)
		if element.offset == 0 && element.count == 1 && element.stride != 0 &&
			(a.Size == uintptr(n+1) || a.Size == uintptr(last.count*element.stride) && last.stride%element.stride == 0) {
			return unsafe.Slice(first, n), element, true
		}
	}
	return nil, element, false
}
