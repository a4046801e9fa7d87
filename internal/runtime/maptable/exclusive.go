package maptable

import (
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// A kernel usually waits for its device three times: for the uploads, before it publishes its new
// entries; for the kernel, before it lowers its counts; and for the copies back, which depend on
// those counts. An exclusive kernel never publishes its new entries, so it knows from the start
// that nothing else will keep them. It enqueues the uploads, the kernel and the downloads together,
// and waits once.
//
// A construct that wants the same memory meanwhile has to wait for the kernel, and then upload the
// data again. Beyond maxExclusive bytes, that costs more than the waits that are saved, so a kernel
// with more new data is not exclusive.
const maxExclusive = 1 << 20

// BeginExclusive is Begin for a kernel whose device is slow to wait for. If it reports true,
// the kernel is exclusive, and its uploads are still pending. The caller then enqueues the
// kernel, calls EnqueueCopiesBack, and waits for the device before End, whatever has failed.
func (c *Construct) BeginExclusive() (exclusive bool, err error) {
	if c.needs(needsClearExtra) || c.types&Always != 0 || c.tracing() {
		return false, c.Begin()
	}
	c.setMode(modeExclusive)
	err = c.begin()
	return c.mode == modeExclusive, err
}

// isWorthExclusive reports whether the construct has created entries, and the listed ones total at
// most maxExclusive bytes.
func (c *Construct) isWorthExclusive() bool {
	if c.numCreated == 0 {
		return false
	}
	total := uintptr(0)
	for i := range c.claims {
		if cl := &c.claims[i]; cl.flags&claimCreated != 0 && !cl.entry.unlisted {
			total += cl.entry.size
		}
	}
	return total <= maxExclusive
}

// EnqueueCopiesBack enqueues the copies back of the entries that an exclusive kernel has created.
// If the kernel can fail without its queue reporting an error, the caller must first make the
// copies depend on the kernel's success: see [pluginlayer.Stream.Guard].
func (c *Construct) EnqueueCopiesBack() error {
	for i := range c.items {
		if it := &c.items[i]; it.Type&From != 0 && it.claim != noClaim {
			if cl := &c.claims[it.claim]; cl.flags&claimCreated != 0 {
				c.addCopy(cl, it)
				it.Type &^= From
			}
		}
	}
	return c.transfer(layout.Out)
}
