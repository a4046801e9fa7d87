package kernelrt

import (
	"strconv"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// Each thread has an arena, from whose end it takes scratch memory by lowering a pointer. The compiler inserts the calls
// that allocate it, and that release it at the end of an iteration or a call.
//
// On a GPU the arena is one piece of device memory. The thread takes the buffers through which it exchanges results with
// other threads from the start, so that their offsets do not depend on its use of scratch memory. In native code the
// arena is a list of chunks, which the host provides on demand, and takes back when the thread ends.

// A span is the addresses from low to high-1. Both are multiples of alignment.
type span struct{ low, high uintptr }

const alignment = 16

// An arenaState is what a thread knows of its arena.
type arenaState struct {
	free  span // the unused part of the arena, or of its current chunk
	first span // the room in the first chunk, if there is one
}

// A chunk is the header that precedes the room in a piece of a native arena.
type chunk struct {
	next         span    // the room in the next chunk, if there is one
	number, size uintptr // its place in the list, from 1, and the bytes of its room
}

// These do not compile if the compiler provides too little memory.
const (
	_ = intrinsic.ArenaStateSize - unsafe.Sizeof(arenaState{})
	_ = intrinsic.MarkSize - unsafe.Sizeof(span{})
)

// pointerAt returns an address as a pointer.
func pointerAt[T any](address uintptr) *T { return *as[*T](&address) }

// AllocateScratch returns size bytes of scratch memory, which are not zeroed.
func AllocateScratch(size uintptr) unsafe.Pointer {
	role(intrinsic.Allocate)
	free := &arena().free
	size = (size + alignment - 1) &^ (alignment - 1)
	if onGPU() {
		needRoom(size)
	} else if size >= free.high-free.low && !nextChunk(size) {
		panic("there is no memory for " + strconv.Itoa(int(size)) + " more bytes of scratch memory")
	}
	free.high -= size
	return unsafe.Pointer(pointerAt[byte](free.high))
}

// needRoom panics unless a GPU thread's arena has size free bytes.
func needRoom(size uintptr) {
	if free := arena().free; size > free.high-free.low {
		panic("a GPU thread has run out of scratch memory: it needs " + strconv.Itoa(int(size)) + " more bytes, and " +
			strconv.Itoa(int(free.high-free.low)) + " of its " + strconv.Itoa(int(launch().ArenaSize)) + " are free; raise OMPGO_GPU_SCRATCH_SIZE")
	}
}

// nextChunk moves on to a chunk that has room for more than size bytes, and reports whether it could. It asks the host
// only if the thread has not been there before with as much.
func nextChunk(size uintptr) bool {
	role(intrinsic.NextChunk)
	const header, smallest, largestDoubled = unsafe.Sizeof(chunk{}), 16 << 10, 8 << 20
	a := arena()
	next, current := &a.first, chunk{}
	if a.free.low != 0 {
		c := pointerAt[chunk](a.free.low - header)
		next, current = &c.next, *c
	}
	if room := next.high - next.low; size >= room {
		room = max((size+size/4)&^(alignment-1)+alignment, min(2*max(room, current.size), largestDoubled), smallest)
		callHost(abi.Release, current.number, 0)
		start := callHost(abi.Allocate, header+room, 0)
		if start == 0 {
			return false
		}
		*pointerAt[chunk](start) = chunk{number: current.number + 1, size: room}
		*next = span{start + header, start + header + room}
	}
	a.free = *next
	return true
}

// SetMark records the state of the scratch memory, for ReleaseScratch.
func SetMark(mark *span) {
	role(intrinsic.SetMark)
	*mark = arena().free
}

// SetMarkIfMoved is SetMark if scratch memory has been allocated since the mark before was set, and not released.
func SetMarkIfMoved(mark, before *span) {
	role(intrinsic.SetMarkIfMoved)
	if arena().free.high != before.high {
		SetMark(mark)
	}
}

// ReleaseScratch frees the scratch memory that has been allocated since mark was last set.
func ReleaseScratch(mark *span) {
	role(intrinsic.Release)
	arena().free.high = mark.high
	if !onGPU() {
		arena().free.low = mark.low
	}
}

// Fresh returns a private slice of n zero elements.
func Fresh[S ~[]E, E any](_ *Thread, n int) S { return make(S, n) }

// Clone returns a firstprivate copy of s.
func Clone[S ~[]E, E any](t *Thread, s S) S {
	c := Fresh[S](t, cap(s))[:len(s)]
	copy(c, s)
	return c
}

// arena returns the start of a GPU thread's arena. thread is the hardware's number within the team.
func (t *Thread) arena(team, thread int) unsafe.Pointer {
	return unsafe.Add(launch().Arena, uintptr(team*hardwareThreads()+thread)*launch().ArenaSize)
}

// allocate returns a buffer of n elements. On a GPU they are not zeroed, and other threads may use them. maxLen is
// an upper bound of n, from which the compiler works out the size of the arena.
func allocate[E any](n, maxLen int) []E {
	if !onGPU() {
		return make([]E, n)
	}
	var e E
	size, p := (uintptr(n)*unsafe.Sizeof(e)+alignment-1)&^(alignment-1), arena().free.low
	reserveArena(uintptr(maxLen) * unsafe.Sizeof(e))
	needRoom(size)
	arena().free.low += size
	return unsafe.Slice(pointerAt[E](p), n)
}

// release frees a buffer that allocate has returned, and all later ones.
func release[E any](buffer []E) {
	if onGPU() {
		arena().free.low = uintptr(unsafe.Pointer(unsafe.SliceData(buffer)))
	}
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
