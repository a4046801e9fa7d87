package amdgpu

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/hsa"
)

const (
	minBuffer  = 512 // holds the hidden arguments, and 32 pointers before them
	bufferSlab = 64 << 10
)

// buffers is a device's supply of kernarg memory, which holds kernel arguments and the patterns of fills.
// A buffer's size is a power of two. It is aligned to its size, or to a page if it is larger.
type buffers struct {
	pool  *pool
	slabs []uintptr
	idle  [bits.UintSize][]uintptr // by the logarithm of their size
}

// take returns size bytes, with the whole buffer as their capacity.
func (b *buffers) take(size uintptr) ([]byte, error) {
	class := bits.Len(uint(max(size, minBuffer) - 1))
	idle, whole := &b.idle[class], uintptr(1)<<class
	if len(*idle) == 0 {
		slabSize := max(whole, bufferSlab)
		slab, err := b.pool.allocate(slabSize, true)
		if err != nil {
			return nil, fmt.Errorf("cannot allocate kernarg memory: %w", err)
		}
		b.slabs = append(b.slabs, slab)
		for p := slab; p < slab+slabSize; p += whole {
			*idle = append(*idle, p)
		}
	}
	return raw.Bytes(pop(idle), whole)[:size], nil
}

func (b *buffers) put(buffer []byte) {
	idle := &b.idle[bits.Len(uint(cap(buffer)-1))]
	*idle = append(*idle, raw.Address(buffer))
}

func (b *buffers) free() (err error) {
	for _, slab := range b.slabs {
		err = errors.Join(err, hsa.Free(slab))
	}
	*b = buffers{}
	return err
}

func pop[T any](stack *[]T) T {
	last := len(*stack) - 1
	top := (*stack)[last]
	*stack = (*stack)[:last]
	return top
}
