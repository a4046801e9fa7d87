package implicit

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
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

// upload enqueues the uploads of all copied blocks. It reads those with atomic operations first, so
// a kernel that finds a flag set also finds the data that was written before the flag.
func (s *Set) upload() error {
	s.reportCopies()
	clear(s.image)
	for _, atomic := range s.phases(true) {
		for i := range s.blocks {
			if b := &s.blocks[i]; b.copied && s.isAtomic(b) == atomic {
				if err := s.uploadBlock(b); err != nil {
					return s.failOn(b, err)
				}
			}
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

func (s *Set) uploadBlock(b *block) error {
	if b.separate {
		return s.uploadSeparate(b)
	}
	survive(func() { s.fillImage(b) }) // What cannot be read is not used.
	if s.isObserved() {
		return s.send(b, rangeArea(s.spanOf(b), false), s.packedBytes(s.image, b), true)
	}
	return nil
}

// phases returns the values of isAtomic in the order in which to treat the blocks.
func (s *Set) phases(atomicFirst bool) []bool {
	switch {
	case !s.hasAtomics:
		return bothPhases[:1]
	case atomicFirst:
		return bothPhases[1:]
	}
	return bothPhases[:2]
}

var bothPhases = []bool{false, true, false}

// isAtomic reports whether the kernel may use atomic operations on a block.
func (s *Set) isAtomic(b *block) bool {
	if !s.hasAtomics {
		return false
	}
	access, _ := s.accessOf(b)
	return access&atomicAccess != 0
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
		s.eachReference(o, from, func(p *part, offset uintptr, to referent) {
			h := s.translate(to.Header, to.elem)
			words := [...]uintptr{uintptr(h.Data), uintptr(h.Len), uintptr(h.Cap)}
			if to.dynamic != nil && p.kind == layout.Interface {
				words[0], words[1] = to.dynamic.Word, uintptr(h.Data)
			}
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
