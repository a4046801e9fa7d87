package kernelrt

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
)

// arena returns the start of a GPU thread's arena. thread is the hardware's number within the team.
func (t *Thread) arena(team, thread int) unsafe.Pointer {
	return unsafe.Add(launch().Arena, uintptr(team*hardwareThreads()+thread)*launch().ArenaSize)
}

// allocate returns n elements that other threads can reach too. They are zeroed in native code only. maxLen is
// an upper bound of n, from which the compiler works out the size of a GPU thread's arena.
func allocate[E any](t *Thread, n, maxLen int) []E {
	var e E
	size := uintptr(n) * unsafe.Sizeof(e)
	var p uintptr
	if onGPU() {
		reserveArena(uintptr(maxLen) * unsafe.Sizeof(e))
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

// A Mark records how much private memory a thread has allocated.
type Mark struct {
	top         uintptr
	allocations int
}

// Mark returns the present state of the thread's private memory, for a later Release.
func (t *Thread) Mark() Mark { return Mark{t.state.top, t.state.allocations} }

// Release frees the private slices that have been allocated since m.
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
