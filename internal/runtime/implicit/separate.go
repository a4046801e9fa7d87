package implicit

import (
	"bytes"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/rtl"
)

// This file uploads the plain blocks that have transfers of their own, as far as the footprint needs.

// findAreas sets s.reads and s.writes to what the kernel may read and write of a plain block.
func (s *Set) findAreas(b *block, isAtomic bool) {
	f, whole := &s.footprint, s.spanOf(b)
	s.reads, s.writes = s.reads[:0], s.writes[:0]
	s.eachPiece(b, func(o *object, _ uintptr) {
		param := s.roots[o.root].Param
		if !f.KnownReads.Has(param) || o.shape == textShape {
			s.reads = append(s.reads, rangeArea(o.span(), false))
		}
		if o.isWritten() && !f.KnownWrites.Has(param) {
			s.writes = append(s.writes, rangeArea(o.span(), false))
		}
	})
	for i := range f.Regions {
		a := areaOf(&f.Regions[i]).widened()
		if !whole.overlaps(a.span()) {
			continue
		}
		if !whole.contains(a.span()) {
			a = rangeArea(span{max(a.begin, whole.begin), min(a.span().end, whole.end)}, false)
		}
		if f.Regions[i].Write {
			a.exact = a.exact && !isAtomic && !s.Communicates
			s.writes = append(s.writes, a)
		} else {
			s.reads = append(s.reads, a)
		}
	}
	s.reads, s.writes = union(s.reads, whole), union(s.writes, whole)
}

// uploadSeparate enqueues the uploads of what the kernel may read of a plain block, and of what it
// may or may not write. For the latter it keeps the very bytes that are sent.
func (s *Set) uploadSeparate(b *block) error {
	access, _ := s.accessOf(b)
	isAtomic := access&atomicAccess != 0
	s.findAreas(b, isAtomic)
	for _, a := range s.reads {
		if slices.ContainsFunc(s.writes, func(w area) bool { return !w.exact && w.covers(a) }) {
			continue
		}
		from := s.hostRows(b, a)
		hidden := raw.RaceDetector || isAtomic
		if hidden {
			from = s.gather(a, from, isAtomic)
		}
		if err := s.send(b, a, from, hidden); err != nil {
			return err
		}
	}
	for _, a := range s.writes {
		out := output{area: a, block: b}
		isCleared := !a.exact && !isAtomic && s.clearIfZero(b, a)
		if !a.exact && !isCleared {
			out.sent = s.gather(a, s.hostRows(b, a), isAtomic)
			if err := s.send(b, a, out.sent, true); err != nil {
				return err
			}
		}
		s.outputs = append(s.outputs, out)
	}
	return nil
}

// zeros stands for the bytes that were sent, in each run of an output that was all zeros. It is never written.
var zeros [piece]byte

// clearIfZero clears the copy of an area if the host's memory is all zeros, and reports whether it has. That is so for
// the new slice that takes a function's result, and saves keeping a second copy to compare with.
func (s *Set) clearIfZero(b *block, a area) bool {
	if !s.InProcess || s.isObserved() || raw.RaceDetector || a.rows != 1 || a.rowBytes <= piece {
		return false
	}
	host, device := s.hostRows(b, a), raw.Bytes(s.deviceAddress(b, a.begin), a.rowBytes)
	var hasData atomic.Bool
	a.eachRun(func(offset, _, size uintptr) {
		if !hasData.Load() && bytes.Equal(host[offset:][:size], zeros[:size]) {
			clear(device[offset:][:size])
		} else {
			hasData.Store(true)
		}
	})
	return !hasData.Load()
}

// hostRows returns the host's memory from the first to the last byte of an area in b.
func (s *Set) hostRows(b *block, a area) []byte {
	first := &s.objects[b.first]
	return hostBytes(unsafe.Add(first.data, a.begin-first.begin()), a.span().size())
}

// deviceAddress returns where the copy of b has the byte with a host address.
func (s *Set) deviceAddress(b *block, host uintptr) rtl.Ptr {
	return b.device + rtl.Ptr(host-s.spanOf(b).begin)
}

// rect describes the transfer of an area. If isDense is set, the host's buffer has no gaps between
// the rows.
func (a area) rect(isDense bool) rtl.Rect {
	r := rtl.Rect{RowBytes: a.rowBytes, Rows: a.rows, HostPitch: a.pitch, DevicePitch: a.pitch}
	if isDense {
		r.HostPitch = a.rowBytes
	}
	return r
}

// send enqueues the upload of an area of b from the buffer from.
func (s *Set) send(b *block, a area, from []byte, isDense bool) error {
	s.traceCopy(layout.In, b, a)
	if a.rows == 1 {
		return s.Stream.Upload(s.deviceAddress(b, a.begin), from, 0)
	}
	return s.Stream.UploadRect(s.deviceAddress(b, a.begin), from, a.rect(isDense))
}
