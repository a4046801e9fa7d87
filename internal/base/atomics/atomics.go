// Package atomics has atomic operations on numbers and bools of every size.
package atomics

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/exp/constraints"
)

// Scalar is what the operations work on.
type Scalar interface {
	constraints.Integer | constraints.Float | constraints.Complex | ~bool
}

// An aligned value of 4 or 8 bytes is reinterpreted as an integer for package sync/atomic. Other
// sizes and alignments have no atomic instruction, so they use one of these locks, chosen by
// address. Each lock has its own cache line.

var stripes [64]struct {
	sync.Mutex
	_ [56]byte
}

func stripe[T Scalar](p *T) *sync.Mutex {
	return &stripes[uintptr(unsafe.Pointer(p))/unsafe.Sizeof(*p)%uintptr(len(stripes))].Mutex
}

func as[U, T any](p *T) *U { return (*U)(unsafe.Pointer(p)) }

func isWord[T Scalar](p *T) bool { return unsafe.Sizeof(*p) == 8 && uintptr(unsafe.Pointer(p))%8 == 0 }

// sameBits compares bit patterns. Unlike ==, it finds a NaN equal to itself, and +0 different from
// -0.
func sameBits[T Scalar](a, b *T) bool {
	return unsafe.String(as[byte](a), unsafe.Sizeof(*a)) == unsafe.String(as[byte](b), unsafe.Sizeof(*b))
}

// Load reads *p atomically.
func Load[T Scalar](p *T) T {
	switch {
	case unsafe.Sizeof(*p) == 4:
		return *as[T](new(atomic.LoadUint32(as[uint32](p))))
	case isWord(p):
		return *as[T](new(atomic.LoadUint64(as[uint64](p))))
	}
	mu := stripe(p)
	mu.Lock()
	defer mu.Unlock()
	return *p
}

// Swap is a compare-and-swap: it stores next in *p if *p still has the bits of old, and reports
// whether it did. If next equals old it succeeds without looking at *p, because the Load that
// returned old has then done the whole atomic operation.
func Swap[T Scalar](p *T, old, next T) bool {
	switch {
	case sameBits(&old, &next):
		return true
	case unsafe.Sizeof(*p) == 4:
		return atomic.CompareAndSwapUint32(as[uint32](p), *as[uint32](&old), *as[uint32](&next))
	case isWord(p):
		return atomic.CompareAndSwapUint64(as[uint64](p), *as[uint64](&old), *as[uint64](&next))
	}
	mu := stripe(p)
	mu.Lock()
	defer mu.Unlock()
	if !sameBits(p, &old) {
		return false
	}
	*p = next
	return true
}

// Add adds to an integer atomically.
func Add[T constraints.Integer](p *T, delta T) {
	switch {
	case unsafe.Sizeof(*p) == 4:
		atomic.AddUint32(as[uint32](p), uint32(delta))
	case isWord(p):
		atomic.AddUint64(as[uint64](p), uint64(delta))
	default:
		for old := Load(p); !Swap(p, old, old+delta); {
			old = Load(p)
		}
	}
}
