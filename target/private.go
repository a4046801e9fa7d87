package target

import (
	"github.com/omptarget-go/omptarget/internal/base/osmem"
	"github.com/omptarget-go/omptarget/internal/base/raw"
)

// privateMemory is a stack allocator for the chunks of a native thread's arena. A released buffer
// stays on the stack for reuse, because each launch asks for the same sizes again.
type privateMemory struct {
	buffers [][]byte
	live    int // how many buffers are in use
	// isRefused says that the thread was denied memory, so that its launch would give up.
	isRefused bool
}

const (
	privateAlignment = 16
	// maxKeptPrivate is the size of the largest buffer that is kept from one launch to the next.
	maxKeptPrivate = 64 << 10
	// A buffer larger than maxOnHeap comes from the operating system, where a failed allocation is
	// an error. In the Go heap it would end the process.
	maxOnHeap = 16 << 20
)

// allocate returns the address of size zeroed bytes, or 0 if there is no memory.
func (m *privateMemory) allocate(size uintptr) uintptr {
	if m.live == len(m.buffers) {
		m.buffers = append(m.buffers, nil)
	}
	buffer := &m.buffers[m.live]
	switch padded := size + privateAlignment; {
	case size > maxOnHeap-privateAlignment:
		size = max(size, maxOnHeap+1) // By this size, release knows to unmap the buffer.
		p, err := osmem.Map(size)
		if err != nil {
			return 0
		}
		*buffer = raw.View(p, size)
	case padded > uintptr(len(*buffer)):
		*buffer = make([]byte, padded)
	default:
		clear((*buffer)[:padded])
	}
	m.live++
	return (raw.Address(*buffer) + privateAlignment - 1) &^ (privateAlignment - 1)
}

// size returns the bytes that are in use.
func (m *privateMemory) size() (n int) {
	for _, buffer := range m.buffers[:m.live] {
		n += len(buffer)
	}
	return n
}

// release frees all allocations except the first n.
func (m *privateMemory) release(n int) {
	for ; m.live > n; m.live-- {
		if buffer := m.buffers[m.live-1]; len(buffer) > maxOnHeap {
			m.buffers[m.live-1] = nil
			// Unmap fails only for a range that did not come from Map.
			_ = osmem.Unmap(raw.Pointer(raw.Address(buffer)), uintptr(len(buffer)))
		}
	}
}

// reset frees all allocations, and drops the buffers that are too large to keep.
func (m *privateMemory) reset() {
	m.release(0)
	m.isRefused = false
	for i, buffer := range m.buffers {
		if len(buffer) > maxKeptPrivate {
			m.buffers[i] = nil
		}
	}
}
