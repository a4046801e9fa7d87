package implicit

import (
	"slices"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/rtl"
)

// copies is the launch's own device memory.
type copies struct {
	allocations []pluginlayer.Block

	// Small blocks, and those with references, are packed into one allocation, so that a deep copy
	// takes one transfer. image is the bytes that were sent there. The blocks that may change come
	// first, and take the first changing bytes.
	packed        rtl.Ptr
	image, result []byte
	changing      uintptr

	outputs       []output
	reads, writes []area // of the block at hand
	scratch       scratch
}

// An output is an area of a separate block that the kernel may write.
type output struct {
	area
	block *block
	// sent and result are its rows before and after the kernel. They are nil if it is exact.
	sent, result []byte
}

// A plain block has its own transfers from minSeparate bytes. If the footprint can narrow them, it
// has from minNarrowed.
const (
	minSeparate = 16 << 10
	minNarrowed = 256
)

// CopyIn enqueues the uploads of the launch's own copies, saves what an undo would need, and points
// the parameters at the copies.
func (s *Set) CopyIn() error {
	s.acquire()
	if s.inPlace {
		s.save()
		s.reportInPlace()
	}
	if len(s.blocks) != 0 {
		if err := s.allocate(); err != nil {
			return err
		}
		if err := s.upload(); err != nil {
			return err
		}
	}
	for i := range s.roots {
		if r := &s.roots[i]; r.slot != nil && (r.place == relocated || r.capacity == 0 && r.place == onHost) {
			storeReference(r.slot, r.kind, s.translate(loadReference(r.slot, r.kind), r.shape))
		}
	}
	return nil
}

// translate returns the kernel's value for a reference to values of the shape elem.
func (s *Set) translate(h raw.Header, elem *shape) raw.Header {
	if h.Data == nil {
		return raw.Header{}
	}
	size := uintptr(h.Len) * elem.size
	there, usable := s.find(uintptr(h.Data), size)
	switch {
	case there == uintptr(h.Data), there == 0 && (s.inPlace || s.isDevices(h.Data)):
	case there != 0:
		h.Data = raw.Pointer(there)
		h.Cap = max(h.Len, min(h.Cap, int(usable/max(elem.size, 1))))
	case size == 0:
		h.Data = raw.Pointer(raw.Nowhere())
		if elem.size != 0 {
			h.Cap = 0
		}
	default:
		return raw.Header{} // Another goroutine has changed it since the walk, so the kernel does not use it.
	}
	return h
}

// mayChange reports whether the copy of a block must be examined after the kernel.
func (s *Set) mayChange(b *block) (may bool) {
	s.eachPiece(b, func(o *object, _ uintptr) { may = may || s.mayBeReplaced(o) })
	return may || b.written
}

// allocate gives each copied block its device address, which has the alignment of the host's.
func (s *Set) allocate() error {
	var total uintptr
	var largest *block
	for _, changing := range []bool{true, false} {
		for i := range s.blocks {
			b := &s.blocks[i]
			if !b.copied || s.mayChange(b) != changing {
				continue
			}
			whole := s.spanOf(b)
			b.separate = s.deservesOwnTransfers(b)
			if b.separate {
				p, err := s.allocateFor(b, whole.begin%alignment+whole.size())
				if err != nil {
					return err
				}
				b.device = p + rtl.Ptr(whole.begin%alignment)
				continue
			}
			b.device = rtl.Ptr(total + whole.begin%alignment)
			total = (uintptr(b.device) + whole.size() + alignment - 1) &^ (alignment - 1)
			if largest == nil || whole.size() > s.spanOf(largest).size() {
				largest = b
			}
		}
		if changing {
			s.changing = total
		}
	}
	if total == 0 {
		return nil
	}
	var err error
	s.packed, err = s.allocateFor(largest, total)
	for i := range s.blocks {
		if b := &s.blocks[i]; b.copied && !b.separate {
			b.device += s.packed
		}
	}
	if err == nil {
		s.image = s.scratch.take(total)
	}
	return err
}

// alignment is the strictest that a Go type has.
const alignment = 8

// allocateFor allocates device memory, and blames b if there is none.
func (s *Set) allocateFor(b *block, size uintptr) (rtl.Ptr, error) {
	a, err := s.Stream.AllocBlock(size, 1)
	if err != nil {
		return 0, s.failOn(b, err)
	}
	s.allocations = append(s.allocations, a)
	return a.Ptr(), nil
}

func (s *Set) failOn(b *block, err error) error {
	cl := s.clauseFor(&s.objects[b.first])
	cl.Size = s.spanOf(b).size()
	return s.Construct.Fail(cl, err)
}

func (s *Set) deservesOwnTransfers(b *block) bool {
	size := s.spanOf(b).size()
	plain, narrowed := size >= minNarrowed, true
	if plain {
		s.eachPiece(b, func(o *object, _ uintptr) {
			plain = plain && o.shape.isPlain
			narrowed = narrowed && s.footprint.KnownReads.Has(s.roots[o.root].Param)
		})
	}
	return plain && (narrowed || size >= minSeparate)
}

// upload enqueues the uploads of all copied blocks.
func (s *Set) upload() error {
	s.reportCopies()
	clear(s.image)
	for i := range s.blocks {
		var err error
		switch b := &s.blocks[i]; {
		case !b.copied:
		case b.separate:
			err = s.uploadSeparate(b)
		default:
			survive(func() { s.fillImage(b) }) // What cannot be read is not used.
			if s.isObserved() {
				err = s.send(b, rangeArea(s.spanOf(b), false), s.packedBytes(s.image, b), true)
			}
		}
		if err != nil {
			return s.failOn(&s.blocks[i], err)
		}
	}
	if len(s.image) == 0 || s.isObserved() {
		return nil
	}
	if err := s.Stream.Upload(s.packed, s.image, 0); err != nil {
		return s.Construct.Fail(nil, err)
	}
	return nil
}

// packedBytes returns the part of image, or of a buffer like it, that holds a block.
func (s *Set) packedBytes(image []byte, b *block) []byte {
	return image[b.device-s.packed:][:s.spanOf(b).size()]
}

// fillImage writes a block's plain bytes and the device's values of its references to the image.
// The rest stays zero, so a word that a kernel reads as a pointer is never garbage.
func (s *Set) fillImage(b *block) {
	image, begin := s.packedBytes(s.image, b), s.spanOf(b).begin
	s.eachPiece(b, func(o *object, from uintptr) {
		o.shape.each(from, o.size-from, false, func(p *part, offset, size uintptr, _ bool) {
			if p.kind == layout.Plain {
				snapshot(image[o.begin()-begin+offset:], hostBytes(unsafe.Add(o.data, offset), size), s.roots[o.root].has(atomicAccess))
			}
		})
	})
	// References come last, in case an object with a wrong length has run over some.
	s.eachPiece(b, func(o *object, from uintptr) {
		s.eachReference(o, from, func(p *part, offset uintptr, h raw.Header) {
			h = s.translate(h, p.elem)
			words := [...]uintptr{uintptr(h.Data), uintptr(h.Len), uintptr(h.Cap)}
			copy(image[o.begin()-begin+offset:], raw.View(unsafe.Pointer(&words), p.size))
		})
	})
}

const atomicAccess = compiled.Adds | compiled.Synchronises

// accessOf returns the ways in which the kernel uses a block, and the size of the least number that
// it may write there.
func (s *Set) accessOf(b *block) (access compiled.Access, granule uintptr) {
	granule = alignment
	s.eachPiece(b, func(o *object, _ uintptr) {
		access |= s.roots[o.root].Access
		granule = min(granule, o.shape.granule)
	})
	if access&compiled.Reinterprets != 0 {
		granule = 1
	}
	return access, granule
}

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
			a.exact = a.exact && !isAtomic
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
		if !a.exact {
			out.sent = s.gather(a, s.hostRows(b, a), isAtomic)
			if err := s.send(b, a, out.sent, true); err != nil {
				return err
			}
		}
		s.outputs = append(s.outputs, out)
	}
	return nil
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

// free frees the launch's device memory.
func (s *Set) free() (err error) {
	if len(s.allocations) == 0 {
		return nil
	}
	s.reportFrees()
	for _, a := range s.allocations {
		if e := s.Stream.FreeBlock(a, 1); e != nil && err == nil {
			err = s.Construct.Fail(nil, e)
		}
	}
	s.allocations, s.outputs = emptied(s.allocations), emptied(s.outputs)
	s.packed, s.image, s.result, s.changing = 0, nil, nil, 0
	return err
}
