package check

import "sync"

// Comparing all that each kernel reads would triple the traffic of one that is bound by memory.
// The host's checked writes are known by their lines, and are looked at before the next kernel.
// That leaves those of code without checks, through references that it has kept. For them, a large
// entry that has been there for a while is compared in one kernel of eight. A kernel's writes
// always compare, so a late look can only miss a mistake.

const (
	minTrustedSize = 64 << 10
	minTrustedAge  = 8 // kernels
	maxStirred     = 1 << 16
)

// stirred lists the host's addresses that may have been written since the last kernel began.
var stirred struct {
	sync.Mutex
	spans      []span
	overflowed bool
}

func stir(addresses span) {
	stirred.Lock()
	defer stirred.Unlock()
	switch last := len(stirred.spans) - 1; {
	case last >= 0 && stirred.spans[last].overlaps(span{addresses.begin - 1, addresses.end + 1}):
		stirred.spans[last] = stirred.spans[last].join(addresses)
	case last < maxStirred:
		stirred.spans = append(stirred.spans, addresses)
	default:
		stirred.overflowed = true
	}
}

// beginKernel takes note of those writes.
func (c *checker) beginKernel() {
	stirred.Lock()
	defer stirred.Unlock()
	for _, addresses := range stirred.spans {
		c.eachOnHost(addresses, func(s *shadow, r span) {
			if s.dev != nil && s.copying == 0 {
				s.refresh(r)
			}
		})
	}
	c.kernels++
	// The golden ratio keeps the choice out of step with a program's loop.
	c.isThorough = stirred.overflowed || c.kernels*0x9e3779b97f4a7c15>>61 == 0
	stirred.spans, stirred.overflowed = stirred.spans[:0], false
}

// trusts reports whether a read of s need not compare the host's bytes.
func (c *checker) trusts(s *shadow) bool {
	return !c.isThorough && s.Size >= minTrustedSize && c.kernels-s.born > minTrustedAge
}
