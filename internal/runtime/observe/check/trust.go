package check

import "sync"

// A kernel's read should compare the host's bytes with the shadow, to notice unseen writes. Doing
// so for every read would triple the memory traffic of a memory-bound kernel.
//
// The host's instrumented writes mark their lines as dirty, and those lines are compared before the
// next kernel. That leaves the writes of code that is not instrumented, through references that it
// has kept. To catch them, a large entry that has been mapped for a while is compared in one kernel
// out of eight, and trusted in the others. A kernel's writes always compare, so a late comparison
// can miss a mistake but never invent one.

const (
	minTrustedSize = 64 << 10
	minTrustedAge  = 8 // kernels
	maxDirty       = 1 << 16
)

// dirty lists the host addresses that may have been written since the last kernel began.
var dirty struct {
	sync.Mutex
	spans      []span
	overflowed bool
}

// markDirty adds addresses to dirty.
func markDirty(addresses span) {
	dirty.Lock()
	defer dirty.Unlock()
	switch last := len(dirty.spans) - 1; {
	case last >= 0 && dirty.spans[last].overlaps(span{addresses.begin - 1, addresses.end + 1}):
		dirty.spans[last] = dirty.spans[last].join(addresses)
	case last < maxDirty:
		dirty.spans = append(dirty.spans, addresses)
	default:
		dirty.overflowed = true
	}
}

// beginKernel refreshes the shadows of all dirty memory, and decides whether this kernel compares
// everything.
func (c *checker) beginKernel() {
	dirty.Lock()
	defer dirty.Unlock()
	for _, addresses := range dirty.spans {
		c.eachOnHost(addresses, func(s *shadow, r span) {
			if s.dev != nil && s.copying == 0 {
				s.refresh(r)
			}
		})
	}
	c.kernelsBegun++
	// Hashing with the golden ratio keeps the choice from falling into step with a program's loop.
	c.isThorough = dirty.overflowed || c.kernelsBegun*0x9e3779b97f4a7c15>>61 == 0
	dirty.spans = dirty.spans[:0]
	dirty.overflowed = false
}

// trusts reports whether a read of s need not compare the host's bytes.
func (c *checker) trusts(s *shadow) bool {
	return !c.isThorough && s.Size >= minTrustedSize && c.kernelsBegun-s.createdAt > minTrustedAge
}
