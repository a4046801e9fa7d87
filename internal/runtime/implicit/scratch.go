package implicit

import "github.com/omptarget-go/omptarget/internal/base/workers"

// scratch hands out the buffers of one launch. It grows to what the previous launch needed, so that a
// repeated launch allocates nothing. Its Set lies in a sync.Pool, so the collector takes it
// once the kernel is no longer launched.
type scratch struct {
	memory []byte
	used   uintptr // how much the launch has asked for
	wanted uintptr // how much the previous launch asked for
}

// take returns a buffer whose contents are undefined.
func (s *scratch) take(size uintptr) []byte {
	start := s.used
	s.used += (size + alignment - 1) &^ (alignment - 1)
	if start == 0 && uintptr(len(s.memory)) < max(s.used, s.wanted) {
		s.memory = make([]byte, max(s.used, s.wanted))
	}
	if s.used > uintptr(len(s.memory)) {
		return make([]byte, size, s.used-start)
	}
	return s.memory[start:][:size]
}

// reset takes all buffers back.
func (s *scratch) reset() { s.wanted, s.used = s.used, 0 }

// gather returns a buffer with the rows of an area, without the gaps between them. host is the
// area's memory. If whole is set, no number is torn.
func (s *Set) gather(a area, host []byte, whole bool) []byte {
	buffer := s.scratch.take(a.size())
	if a.rows == 1 && a.rowBytes <= piece { // This needs no closure, and so no allocation.
		snapshot(buffer, host, whole)
		return buffer
	}
	a.eachRun(func(dense, sparse, size uintptr) { snapshot(buffer[dense:], host[sparse:][:size], whole) })
	return buffer
}

// eachRun calls visit for runs of bytes that make up the area, on all cores if it is large. dense
// and sparse are a run's offsets in a buffer without gaps and in the host's memory.
func (a area) eachRun(visit func(dense, sparse, size uintptr)) {
	if a.rows == 1 {
		// Pieces start at aligned addresses, so that none ends inside a number.
		skew := a.begin % alignment
		workers.InPieces(skew+a.rowBytes, piece, func(begin, end uintptr) {
			begin = max(begin, skew) - skew
			visit(begin, begin, end-skew-begin)
		})
		return
	}
	workers.InPieces(a.rows, max(piece/max(a.rowBytes, minGap), 1), func(first, end uintptr) {
		for row := first; row < end; row++ {
			visit(row*a.rowBytes, row*a.pitch, a.rowBytes)
		}
	})
}

// piece is how many bytes a core copies or compares at a time.
const piece = 256 << 10
