package target

import (
	"github.com/omptarget-go/omptarget/internal/base/osmem"
	"github.com/omptarget-go/omptarget/internal/base/raw"
)

// privateMemory is the stack of a native thread's private slices. A place in it keeps its
// memory, as a loop asks for the same again and again.
type privateMemory struct {
	places [][]byte
	live   int
}

const (
	privateAlignment = 16
	// maxKeptPrivate is the most that a place keeps from one launch to the next.
	maxKeptPrivate = 64 << 10
	// More than maxOnHeap comes from the system, which can refuse without ending the process.
	maxOnHeap = 16 << 20
)

// allocate returns the address of size zero bytes, or 0.
func (m *privateMemory) allocate(size uintptr) uintptr {
	if m.live == len(m.places) {
		m.places = append(m.places, nil)
	}
	place := &m.places[m.live]
	switch padded := size + privateAlignment; {
	case size > maxOnHeap-privateAlignment:
		size = max(size, maxOnHeap+1) // which tells release where it came from
		p, err := osmem.Map(size)
		if err != nil {
			return 0
		}
		*place = raw.View(p, size)
	case padded > uintptr(len(*place)):
		*place = make([]byte, padded)
	default:
		clear((*place)[:padded])
	}
	m.live++
	return (raw.Address(*place) + privateAlignment - 1) &^ (privateAlignment - 1)
}

// release gives up all but the first n allocations.
func (m *privateMemory) release(n int) {
	for ; m.live > n; m.live-- {
		if place := m.places[m.live-1]; len(place) > maxOnHeap {
			m.places[m.live-1] = nil
			_ = osmem.Unmap(raw.Pointer(raw.Address(place)), uintptr(len(place))) // That fails only for a range that Map did not give.
		}
	}
}

func (m *privateMemory) reset() {
	m.release(0)
	for i, place := range m.places {
		if len(place) > maxKeptPrivate {
			m.places[i] = nil
		}
	}
}
