package maptable

import (
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// A kernel usually waits for its device three times: before it lets others see its new
// entries, before it lowers its counts, and for the copies back that those decide on.
// One that keeps its new entries to itself knows from the start that they die with it,
// so uploads, kernel and downloads are enqueued together and waited for once.
//
// Whoever wants the same memory meanwhile waits for the kernel, and uploads it again.
// Beyond maxAlone bytes that costs more than the waits.
const maxAlone = 1 << 20

// BeginExclusive is Begin for a kernel whose device is slow to wait for. If it reports true,
// the uploads are still pending. The caller then enqueues the kernel, calls Fetch, and
// waits for the device before End, whatever has failed.
func (c *Construct) BeginExclusive() (alone bool, err error) {
	c.kernel, c.alone = true, !c.usedExtra && c.types&Always == 0 && !c.tracing()
	err = c.begin()
	return c.alone, err
}

// staysAlone reports whether the entries that have been acquired can be kept from others.
func (c *Construct) staysAlone() bool {
	total := uintptr(0)
	for i := range c.claims {
		if cl := &c.claims[i]; cl.did&claimFresh != 0 && !cl.entry.hidden {
			total += cl.entry.size
		}
	}
	return c.fresh > 0 && total <= maxAlone
}

// EnqueueCopiesBack enqueues the copies back of the entries that the kernel has to itself. If the kernel
// can fail without its queue knowing, the caller has guarded the stream: see [pluginlayer.Stream.Guard].
func (c *Construct) EnqueueCopiesBack() error {
	for i := range c.items {
		if it := &c.items[i]; it.Type&From != 0 && it.claim != noClaim {
			if cl := &c.claims[it.claim]; cl.did&claimFresh != 0 {
				c.addMove(cl, it)
				it.Type &^= From
			}
		}
	}
	return c.transfer(layout.Out)
}

// condemnFresh gives up the entries that the construct has made and not published.
func (c *Construct) condemnFresh() {
	g := guard{table: c.table}
	for i := range c.claims {
		if cl := &c.claims[i]; cl.did&claimFresh != 0 {
			g.holdHome(cl.entry)
			cl.entry.draining = true
			c.dying = append(c.dying, cl.entry)
		}
	}
	g.release()
}
