package implicit

import (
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
	// sent and result are its rows before and after the kernel. They are nil if it is exact, and
	// sent is nil too if it was all zeros.
	sent, result []byte
}

// A plain block has its own transfers from minSeparate bytes. If the footprint can narrow them, it
// has from minNarrowed.
const (
	minSeparate = 16 << 10
	minNarrowed = 256
)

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
