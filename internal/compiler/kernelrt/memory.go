package kernelrt

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
)

// arena returns where that of a GPU thread starts.
func (t *Thread) arena(team, thread int) unsafe.Pointer {
	return unsafe.Add(launch().Arena, uintptr(team*hardwareThreads()+thread)*launch().ArenaSize)
}

// allocate returns n elements that other threads can reach too. Natively they are zero. n is
// at most room, which the compiler bounds to size a GPU's arena.
func allocate[E any](t *Thread, n, room int) []E {
	var e E
	size := uintptr(n) * unsafe.Sizeof(e)
	var p uintptr
	if onGPU() {
		reserveArena(uintptr(room) * unsafe.Sizeof(e))
		p = t.state.top
		if size > t.state.end-p {
			panic("a private slice is longer than was known at the launch, and the GPU has no room for it")
		}
		t.state.top += (size + 15) &^ 15
	} else {
		p = callHost(abi.Allocate, size, 0)
		if p == 0 {
			panic("there is no memory for a private slice")
		}
		t.state.allocations++
	}
	return unsafe.Slice(*(**E)(unsafe.Pointer(&p)), n)
}

// Fresh returns a private slice of n zero elements.
func Fresh[S ~[]E, E any](t *Thread, n int) S {
	s := allocate[E](t, n, n)
	if onGPU() {
		clear(s)
	}
	return s
}

// Clone returns a firstprivate copy of s.
func Clone[S ~[]E, E any](t *Thread, s S) S {
	c := Fresh[S](t, cap(s))[:len(s)]
	copy(c, s)
	return c
}

// A Mark is how much private memory a thread has.
type Mark struct {
	top         uintptr
	allocations int
}

// Mark and Release enclose the life of private slices.
func (t *Thread) Mark() Mark { return Mark{t.state.top, t.state.allocations} }

func (t *Thread) Release(m Mark) {
	if t.state.allocations != m.allocations {
		callHost(abi.Release, uintptr(m.allocations), 0)
	}
	t.state.top, t.state.allocations = m.top, m.allocations
}

// Global returns the device's copy of a declare target variable, or nil.
func Global[T any](_ *Thread, v *T) *T {
	data, _ := variable(unsafe.Pointer(v), false)
	return (*T)(data)
}

// GlobalSlice is Global for a slice with a link clause.
func GlobalSlice[S ~[]E, E any](_ *Thread, s *S) *S {
	data, n := variable(unsafe.Pointer(s), true)
	if data == nil {
		return nil
	}
	return new(S(unsafe.Slice((*E)(data), n)))
}
