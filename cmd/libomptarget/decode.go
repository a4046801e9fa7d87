//go:build linux

package main

// #cgo noescape call_mapper
// #include <stdlib.h>
// #include "abi.h"
import "C"

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// These are the map-type bits that change the meaning of an argument's base, begin and size.
const (
	ptrAndObj   target.MapType = 0x10
	returnParam target.MapType = 0x40
	literal     target.MapType = 0x100
	attach      target.MapType = 0x4000
	nonContig   target.MapType = 1 << 44
	memberShift                = 48
)

// A call holds the decoded arguments of one construct. Calls are recycled, so a construct allocates
// nothing.
type call struct {
	snapshot   *snapshot
	types      target.MapType // the OR of the types of all arguments
	args       []target.Arg
	components []target.Arg
	dims       []target.Dimension
}

var calls = sync.Pool{New: func() any { return new(call) }}

func newCall(snap *snapshot) *call {
	c := calls.Get().(*call)
	c.snapshot, c.types = snap, 0
	return c
}

// maxKeptComponents bounds the size of a recycled call. Only the collector empties a sync.Pool, and
// it never runs in a program that makes no garbage.
const maxKeptComponents = 1 << 16

func (c *call) recycle() {
	if cap(c.components) <= maxKeptComponents {
		c.components, c.dims = c.components[:0], c.dims[:0]
		calls.Put(c)
	}
}

// decode converts the n arguments in clang's arrays to c.args, and runs their mappers.
func (c *call) decode(arrays *C.map_arrays, n int) error {
	c.args = slices.Grow(c.args[:0], n)[:n]
	args, in, types := c.args, *arrays, C.int64_t(0)
	for i := range args {
		t := *at(in.types, i)
		set(&args[i], *at(in.bases, i), *at(in.begins, i), *at(in.sizes, i), t)
		types |= t
	}
	c.types = target.MapType(types)
	if in.names == nil && in.mappers == nil && c.types&nonContig == 0 {
		return nil
	}
	for i := range args {
		a, name := &args[i], C.uintptr_t(0)
		if in.names != nil {
			name = *at(in.names, i)
			c.name(a, name)
		}
		if a.Type&nonContig != 0 {
			if err := c.decodeStrides(a); err != nil {
				return err
			}
		}
		if in.mappers != nil && *at(in.mappers, i) != 0 && a.Type&(literal|attach|target.Private) == 0 {
			c.expand(a, *at(in.mappers, i), name)
		}
	}
	return nil
}

// at returns an element of a C array.
func at[T any](array *T, i int) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(array), uintptr(i)*unsafe.Sizeof(*array)))
}

// set fills in every field of a. It assigns them one by one, because building an Arg and copying it
// would stall the CPU on its stores.
func set(a *target.Arg, base, begin C.uintptr_t, size, t C.int64_t) {
	a.Size = uintptr(size)
	a.Type = target.MapType(t)
	a.Device = rtl.Ptr(base)
	if a.Type&(literal|ptrAndObj) == literal {
		base, begin = 0, 0
	}
	a.Base = raw.Pointer(uintptr(base))
	a.Begin = raw.Pointer(uintptr(begin))
	a.Name, a.Components, a.Dims = "", nil, nil
}

func (c *call) name(a *target.Arg, name C.uintptr_t) {
	if name != 0 {
		a.Name = *c.snapshot.names.get(uintptr(name), parseName)
	}
}

// expand calls a user's mapper for a, or for each piece of a strided a, and stores the results in
// a.Components.
func (c *call) expand(a *target.Arg, mapper, name C.uintptr_t) {
	var list C.component_list
	piece := C.component{base: C.uintptr_t(uintptr(a.Base)), size: C.int64_t(a.Size), _type: C.int64_t(a.Type &^ nonContig), name: name}
	eachPiece(uintptr(a.Begin), a.Dims, func(begin uintptr) {
		piece.begin = C.uintptr_t(begin)
		C.call_mapper(mapper, &list, piece)
	})
	defer C.free(unsafe.Pointer(list.begin))

	pushed, used := between(list.begin, list.end), len(c.components)
	c.components = slices.Grow(c.components, len(pushed)+1)[:used+len(pushed)] // Not nil, even if empty.
	a.Components = c.components[used:]
	a.Dims = nil
	a.Type &^= nonContig
	for i := range pushed {
		from, to := &pushed[i], &a.Components[i]
		set(to, from.base, from.begin, from.size, from._type)
		c.name(to, from.name)
	}
}

// eachPiece calls f with the address of each piece of a strided argument.
func eachPiece(begin uintptr, dims []target.Dimension, f func(begin uintptr)) {
	if len(dims) == 0 {
		f(begin)
		return
	}
	for i := range dims[0].Count {
		eachPiece(begin+i*dims[0].Stride, dims[1:], f)
	}
}

// returnAddresses stores the device addresses that use_device_ptr and use_device_addr ask for in
// arrays.bases, where clang's code reads them.
func (c *call) returnAddresses(arrays *C.map_arrays) {
	for i := 0; c.types&returnParam != 0 && i < len(c.args); i++ {
		if a := &c.args[i]; a.Type&returnParam != 0 {
			*at(arrays.bases, i) = C.uintptr_t(a.Device)
		}
	}
}
