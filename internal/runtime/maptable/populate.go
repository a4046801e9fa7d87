package maptable

import (
	"cmp"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/rtl"
)

// populate does the slow part of mapping, with no shard locked: it allocates and fills the new
// entries, and uploads to existing entries what the clauses ask for.
func (c *Construct) populate() error {
	if err := c.checkHostMemory(); err != nil {
		return err
	}
	if err := c.allocate(); err != nil {
		return err
	}
	if err := c.notifyMapped(); err != nil {
		return err
	}
	if c.table.observed {
		c.observeCreated()
	}
	if len(c.walks) != 0 || len(c.attachments) != 0 {
		c.link()
	}
	if c.tracing() {
		c.traceBegin()
	}
	err := c.fill()
	if err == nil && c.types&(Always|attached) != 0 {
		err = c.uploadToExisting()
	}
	if c.mode == modeExclusive && err == nil {
		return nil // The kernel waits once, after it has enqueued its copies back.
	}
	return c.wait(err)
}

// checkHostMemory refuses a new entry whose range is not host memory, such as device memory that
// has been freed. It runs before allocate, which could hand out that very address again.
func (c *Construct) checkHostMemory() error {
	for i := range c.claims {
		if cl := &c.claims[i]; cl.flags&claimCreated != 0 && cl.types&(Private|To) != Private {
			if err := pluginlayer.CheckHost(cl.begin, cl.end-cl.begin); err != nil {
				return c.failOn(cl.entry, err)
			}
		}
	}
	return nil
}

// Small new entries of one construct share a block. That is one allocation in
// place of many, and lets their copies be batched into one transfer. The price is
// that the block stays until the last of them goes.
const (
	maxShared = 4 << 10
	maxBlock  = 32 << 10
)

// storageSize returns how much of a shared block e takes.
func (e *entry) storageSize() uintptr {
	return (e.padBefore + e.size + e.padAfter + maxAlignment - 1) &^ (maxAlignment - 1)
}

// allocate gives the new entries their storage.
func (c *Construct) allocate() error {
	for rest := c.claims; len(rest) > 0; {
		n, total, shares := 0, uintptr(0), uint16(0)
		var first *entry
		for ; n < len(rest); n++ {
			if rest[n].flags&claimCreated == 0 {
				continue
			}
			size := rest[n].entry.storageSize()
			if first == nil {
				first = rest[n].entry
			} else if size > maxShared || first.storageSize() > maxShared || total+size > maxBlock {
				break
			}
			total += size
			shares++
		}
		if first == nil {
			break
		}
		if shares == 1 {
			total = first.padBefore + first.size + first.padAfter
		}
		block, err := c.device.AllocBlock(total, shares)
		if err != nil {
			return c.failOn(first, err)
		}
		next := block.Ptr()
		for i := range rest[:n] {
			if cl := &rest[i]; cl.flags&claimCreated != 0 {
				e := cl.entry
				cl.device = next + rtl.Ptr(e.padBefore)
				e.block, e.device = block, cl.device
				next += rtl.Ptr(e.storageSize())
			}
		}
		rest = rest[n:]
	}
	return nil
}

// notifyMapped tells the plugin layer of the new entries.
func (c *Construct) notifyMapped() error {
	for i := range c.claims {
		if cl := &c.claims[i]; cl.flags&claimCreated != 0 && !cl.entry.unlisted {
			e := cl.entry
			pinned, err := c.device.DataMapped(e.bytes())
			if err != nil {
				return c.failOn(e, err)
			}
			e.notified = notificationFor(pinned)
		}
	}
	return nil
}

// fill uploads the contents of the new entries.
func (c *Construct) fill() error {
	var block pluginlayer.Block
	var written rtl.Ptr // the end of the part of block that may hold data
	buffered := 0
	for i := range c.claims {
		cl := &c.claims[i]
		if cl.flags&claimCreated == 0 {
			continue
		}
		e := cl.entry
		if e.block != block {
			block, written = e.block, e.device-rtl.Ptr(e.padBefore)
		}
		var err error
		if cl.flags&claimMixed != 0 || e.links != nil || cl.types&(Private|To) == Private {
			buffered++
			if buffered%maxBuffered == 0 && len(c.swaps) == 0 { // A swap may have a descriptor in scratch memory.
				if err := c.drainBuffers(); err != nil {
					return err
				}
			}
			err = c.fillFromBuffer(cl, written)
		} else if it := &c.items[cl.head]; cl.head == cl.tail && it.Type&To != 0 && c.initial == nil {
			// One item covers the whole entry, as in most rows of a deep copy.
			err = c.device.Upload(e.device, e.bytes(), uintptr(e.device-written))
		} else if cl.types&To != 0 {
			err = c.eachUpload(cl, func(_ *layout.Layout, host uintptr, from unsafe.Pointer, size uintptr) error {
				dst := e.translate(host)
				slack := uintptr(dst - min(written, dst))
				written = max(written, dst+rtl.Ptr(size))
				return c.device.Upload(dst, raw.View(from, size), slack)
			})
		} else {
			continue
		}
		if err != nil {
			return c.failOn(e, err)
		}
		written = e.device + rtl.Ptr(e.size+e.padAfter)
	}
	return nil
}

// eachUpload calls f for the ranges of a new entry that are copied in, leaving out
// what overlapping clauses repeat. The bytes for the address host lie at from.
func (c *Construct) eachUpload(cl *claim, f func(l *layout.Layout, host uintptr, from unsafe.Pointer, size uintptr) error) error {
	var last *layout.Layout
	var begin, end uintptr // the range that has been uploaded already, with the layout last
	for id := cl.head; id != noItem; id = c.items[id].next {
		it := &c.items[id]
		host, size := it.Begin, it.Size
		if it.Type&Implicit != 0 {
			host, size = cl.clip(it)
		}
		if it.Type&To == 0 || size == 0 {
			continue
		}
		start, stop := uintptr(host), uintptr(host)+size
		if begin <= start && start < end && (it.Layout == last || it.Layout.IsPlain() && last.IsPlain()) {
			if stop <= end {
				continue
			}
			start = end
		} else {
			begin = start
		}
		last, end = it.Layout, stop
		from := it.Begin
		if c.initial != nil {
			from = unsafe.Pointer(unsafe.SliceData(c.initial[id]))
		}
		if err := f(it.Layout, start, unsafe.Add(from, start-it.begin()), stop-start); err != nil {
			return err
		}
	}
	return nil
}

// fillFromBuffer uploads all the storage of a new entry in one piece. It starts from zeros, adds the
// plain bytes that are copied in, and then the device's values of the references. So a word that
// a kernel reads as a pointer is never garbage or a host address.
func (c *Construct) fillFromBuffer(cl *claim, written rtl.Ptr) error {
	e := cl.entry
	buffer := c.scratchBytes(e.padBefore + e.size + e.padAfter)
	origin := e.begin() - e.padBefore
	clear(buffer)
	err := c.eachUpload(cl, func(l *layout.Layout, host uintptr, from unsafe.Pointer, size uintptr) error {
		return c.gather(buffer[host-origin:], l, from, size)
	})
	if err != nil {
		return err
	}
	if e.links != nil {
		for l := range e.links.All() {
			storeLink(l, buffer, origin)
		}
	}
	dst := e.device - rtl.Ptr(e.padBefore)
	return c.device.Upload(dst, buffer, uintptr(dst-written))
}

// uploadToExisting uploads what goes to existing entries: clauses with Always, and attachments.
func (c *Construct) uploadToExisting() error {
	g := guard{table: c.table}
	for i := range c.items {
		if it := &c.items[i]; it.Type.has(Always|To) && it.claim != noClaim {
			if cl := &c.claims[it.claim]; cl.flags&claimCreated == 0 {
				if p := c.addCopy(cl, it); p != nil {
					g.lockPrimary(p.entry)
					c.notePatches(p)
				}
			}
		}
	}
	g.unlock()
	return cmp.Or(c.transfer(layout.In), c.uploadAttached())
}
