package implicit

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// HasOutput reports whether Download has anything to do.
func (s *Set) HasOutput() bool { return s.changing != 0 || len(s.outputs) != 0 }

// Download enqueues the downloads of all that the kernel may have written. An exact area goes
// straight to the host's memory.
func (s *Set) Download() error {
	if err := s.downloadPacked(); err != nil {
		return err
	}
	for i := range s.outputs {
		var err error
		switch out := &s.outputs[i]; {
		case out.exact:
			err = s.fetch(out.block, out.area, s.hostRows(out.block, out.area), false)
		case s.InProcess && out.rows == 1 && !s.isObserved():
			out.result = raw.Bytes(s.deviceAddress(out.block, out.begin), out.rowBytes)
		default:
			out.result = s.scratch.take(out.size())
			err = s.fetch(out.block, out.area, out.result, true)
		}
		if err != nil {
			return s.failOn(s.outputs[i].block, err)
		}
	}
	return nil
}

func (s *Set) downloadPacked() error {
	switch {
	case s.changing == 0:
		return nil
	case s.InProcess && !s.isObserved():
		s.result = raw.Bytes(s.packed, s.changing)
		return nil
	}
	s.result = s.scratch.take(s.changing)
	if !s.isObserved() {
		if err := s.Stream.Download(s.result, s.packed, 0); err != nil {
			return s.Construct.Fail(nil, err)
		}
		return nil
	}
	return s.eachChanging(func(b *block) error {
		if err := s.fetch(b, rangeArea(s.spanOf(b), false), s.packedBytes(s.result, b), true); err != nil {
			return s.failOn(b, err)
		}
		return nil
	})
}

// eachChanging calls visit for the packed blocks that may have changed, until it fails.
func (s *Set) eachChanging(visit func(*block) error) error {
	for i := 0; i < len(s.blocks) && s.changing != 0; i++ {
		if b := &s.blocks[i]; b.copied && !b.separate && uintptr(b.device-s.packed) < s.changing {
			if err := visit(b); err != nil {
				return err
			}
		}
	}
	return nil
}

// fetch enqueues the download of an area of b into the buffer to.
func (s *Set) fetch(b *block, a area, to []byte, isDense bool) error {
	s.traceCopy(layout.Out, b, a)
	if a.rows == 1 {
		return s.Stream.Download(to, s.deviceAddress(b, a.begin), 0)
	}
	return s.Stream.DownloadRect(to, s.deviceAddress(b, a.begin), a.rect(isDense))
}

var (
	errReadOnly = errors.New("the kernel has changed it, but the host's memory cannot be written")
	errConflict = errors.New("another goroutine changed it during the launch, and so did the kernel, under a lock or with an atomic operation " +
		"other than an addition whose result is unused; the two cannot be combined on a device that works on a copy")
)

// CopyBack writes to the host's memory the numbers that the kernel has changed.
func (s *Set) CopyBack() (err error) {
	err = s.eachChanging(func(b *block) error {
		return s.checkReferences(b, s.packedBytes(s.image, b), s.packedBytes(s.result, b))
	})
	if err != nil {
		return err
	}
	m := merger{set: s}
	isWritable := survive(func() {
		// A goroutine that finds a flag set must also find the data that was written before the flag.
		for _, atomic := range s.phases(false) {
			if err == nil {
				err = m.mergeAll(atomic)
			}
		}
	})
	if !isWritable {
		return s.failOn(m.block, errReadOnly)
	}
	return err
}

// A merger writes the changes of one block at a time to the host's memory.
type merger struct {
	set      *Set
	block    *block
	access   compiled.Access
	granule  uintptr
	conflict atomic.Bool
}

// mergeAll merges the blocks with atomic operations, or the others.
func (m *merger) mergeAll(atomic bool) error {
	s := m.set
	err := s.eachChanging(func(b *block) error {
		if s.isAtomic(b) != atomic {
			return nil
		}
		return m.mergePacked(b)
	})
	for i := 0; i < len(s.outputs) && err == nil; i++ {
		if out := &s.outputs[i]; s.isAtomic(out.block) == atomic {
			err = m.mergeOutput(out)
		}
	}
	return err
}

func (m *merger) start(b *block) {
	m.block = b
	m.access, m.granule = m.set.accessOf(b)
}

func (m *merger) finish() error {
	if m.conflict.Load() {
		return m.set.failOn(m.block, errConflict)
	}
	return nil
}

func (m *merger) mergePacked(b *block) error {
	s := m.set
	sent, result := s.packedBytes(s.image, b), s.packedBytes(s.result, b)
	if bytes.Equal(sent, result) {
		return nil
	}
	m.start(b)
	s.eachPiece(b, func(o *object, from uintptr) {
		if !o.isWritten() {
			return
		}
		start := o.begin() - s.spanOf(b).begin
		o.shape.each(from, o.size-from, true, func(p *part, offset, size uintptr, writable bool) {
			if p.kind == layout.Plain && writable {
				m.merge(hostBytes(unsafe.Add(o.data, offset), size), sent[start+offset:][:size], result[start+offset:][:size])
			}
		})
	})
	return m.finish()
}

func (m *merger) mergeOutput(out *output) error {
	if out.exact {
		return nil
	}
	m.start(out.block)
	host := m.set.hostRows(out.block, out.area)
	out.eachRun(func(dense, sparse, size uintptr) {
		sent := zeros[:]
		if out.sent != nil {
			sent = out.sent[dense:]
		}
		m.merge(host[sparse:][:size], sent[:size], out.result[dense:][:size])
	})
	return m.finish()
}

// merge gives the host each number whose result differs from what was sent.
func (m *merger) merge(host, sent, result []byte) {
	if m.access&atomicAccess != 0 || m.set.Communicates {
		m.mergeAtomically(host, sent, result)
	} else {
		mergeNumbers(host, sent, result, m.granule)
	}
}

// mergeNumbers is merge for numbers of at least granule bytes, which no other goroutine accesses if
// the kernel has changed them.
func mergeNumbers(host, sent, result []byte, granule uintptr) {
	const stretch = 512 // bytes that are compared at once, since most may be unchanged
	all := granule | raw.Address(host) | uintptr(len(host))
	for len(host) > 0 {
		n := min(len(host), stretch)
		if !bytes.Equal(sent[:n], result[:n]) {
			switch all & -all {
			case 8:
				mergeAs[[8]byte](host[:n], sent, result)
			case 4:
				mergeAs[[4]byte](host[:n], sent, result)
			case 2:
				mergeAs[[2]byte](host[:n], sent, result)
			default:
				mergeAs[[1]byte](host[:n], sent, result)
			}
		}
		host, sent, result = host[n:], sent[n:], result[n:]
	}
}

// mergeAs merges numbers of the size of T. It compares a word of them at a time, and stores it at once if all have changed.
func mergeAs[T [1]byte | [2]byte | [4]byte | [8]byte](host, sent, result []byte) {
	var zero T
	const word = 8
	size := len(zero)
	tops := math.MaxUint64 / (uint64(math.MaxUint64) >> (64 - 8*size)) << (8*size - 1) // the top bit of each number
	sent, result = sent[:len(host):len(host)], result[:len(host):len(host)]
	i := 0
	for ; i <= len(host)-word; i += word {
		value := binary.LittleEndian.Uint64(result[i : i+word])
		difference := value ^ binary.LittleEndian.Uint64(sent[i:i+word])
		changed := (difference&^tops + ^tops | difference) & tops // The sum carries any lower bit into the top one.
		if changed == tops {
			binary.LittleEndian.PutUint64(host[i:i+word], value)
			continue
		}
		for ; changed != 0; changed &= changed - 1 {
			at := i + bits.TrailingZeros64(changed)>>3 - (size - 1)
			*(*T)(unsafe.Pointer(&host[at])) = T(result[at:])
		}
	}
	for ; i < len(host); i += size {
		if value := T(result[i:]); value != T(sent[i:]) {
			*(*T)(unsafe.Pointer(&host[i])) = value
		}
	}
}
