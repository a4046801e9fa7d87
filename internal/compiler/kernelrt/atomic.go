package kernelrt

import (
	"unsafe"

	"golang.org/x/exp/constraints"
)

// This file has the device's versions of the atomic operations of package omprt. A value that lies within an
// aligned word is accessed through that word. A complex number does not, so a lock protects it.

type scalar interface {
	constraints.Integer | constraints.Float | constraints.Complex | ~bool
}

const wideLock = "atomic " // The blank keeps it apart from the names of the user's critical sections.

// as reinterprets the memory at p as a U.
func as[U, T any](p *T) *U { return (*U)(unsafe.Pointer(p)) }

// isWide reports whether *p is larger than its alignment, as a complex number is.
func isWide[T scalar](p *T) bool { return unsafe.Sizeof(*p) > unsafe.Alignof(*p) }

// containingWord returns the aligned word that holds the 1 or 2 bytes of *p, and their offset in it, in bits.
func containingWord[T scalar](p *T) (word *uint32, shift uintptr) {
	offset := uintptr(unsafe.Pointer(p)) % 4
	return (*uint32)(unsafe.Add(unsafe.Pointer(p), -int(offset))), 8 * offset
}

// bits returns the bits of a value that is not wide, zero-extended.
func bits[T scalar](v T) uint64 {
	switch unsafe.Sizeof(v) {
	case 1:
		return uint64(*as[uint8](&v))
	case 2:
		return uint64(*as[uint16](&v))
	case 4:
		return uint64(*as[uint32](&v))
	}
	return *as[uint64](&v)
}

// Load reads *p atomically.
func Load[T scalar](p *T) (v T) {
	checkNotNil(unsafe.Pointer(p))
	switch word, shift := containingWord(p); {
	case isWide(p):
		Critical(wideLock, func() { v = *p })
	case unsafe.Sizeof(v) == 8:
		*as[uint64](&v) = atomicLoad(as[uint64](p))
	case unsafe.Sizeof(v) == 4:
		*as[uint32](&v) = atomicLoad(as[uint32](p))
	case unsafe.Sizeof(v) == 2:
		*as[uint16](&v) = uint16(atomicLoad(word) >> shift)
	default:
		*as[uint8](&v) = uint8(atomicLoad(word) >> shift)
	}
	return v
}

// Swap stores next in *p if that still has the bits of old, and reports whether it did.
func Swap[T scalar](p *T, old, next T) (swapped bool) {
	switch size := unsafe.Sizeof(old); {
	case isWide(p):
		Critical(wideLock, func() {
			swapped = unsafe.String(as[byte](p), size) == unsafe.String(as[byte](&old), size)
			if swapped {
				*p = next
			}
		})
		return swapped
	case bits(old) == bits(next):
		return true
	case size == 8:
		return compareAndSwap(as[uint64](p), bits(old), bits(next))
	case size == 4:
		return compareAndSwap(as[uint32](p), uint32(bits(old)), uint32(bits(next)))
	}
	word, shift := containingWord(p)
	others := atomicLoad(word) &^ ((1<<(8*unsafe.Sizeof(old)%32) - 1) << shift)
	return compareAndSwap(word, others|uint32(bits(old))<<shift, others|uint32(bits(next))<<shift)
}

// Add adds to an integer atomically.
func Add[T constraints.Integer](p *T, delta T) {
	checkNotNil(unsafe.Pointer(p))
	switch unsafe.Sizeof(delta) {
	case 8:
		atomicAdd(as[uint64](p), uint64(delta))
	case 4:
		atomicAdd(as[uint32](p), uint32(delta))
	default:
		addBySwaps(p, delta)
	}
}

// Count adds to *p with relaxed ordering, which is the default of OpenMP's atomic directive. A GPU does that
// many times faster than [Add].
func Count[T constraints.Integer | constraints.Float](p *T, delta T) {
	checkNotNil(unsafe.Pointer(p))
	if unsafe.Sizeof(delta) >= 4 {
		relaxedAdd(p, delta)
	} else {
		addBySwaps(p, delta)
	}
}

func addBySwaps[T constraints.Integer | constraints.Float](p *T, delta T) {
	for old := Load(p); !Swap(p, old, old+delta); {
		old = Load(p)
	}
}
