package maptable

import (
	"cmp"
	"context"
	"errors"
	"math/bits"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/rtl"
)

// Enter maps the clauses, for `target enter data` or the start of `target data`.
func (c *Construct) Enter() error {
	if err := c.begin(); err != nil || !c.pinning && len(c.swaps) == 0 {
		return err
	}
	return c.KeepMapped()
}

// Begin maps the clauses of a kernel. Their entries stay until End or Keep, even
// if they are deleted meanwhile.
func (c *Construct) Begin() error {
	c.kernel = true
	return c.begin()
}

// KeepMapped leaves the clauses mapped after Begin, as Enter would have.
func (c *Construct) KeepMapped() error {
	c.release(claimKernel | claimRunning)
	return c.collect()
}

func (c *Construct) begin() error {
	err := c.acquire()
	if err == nil && len(c.attachments) != 0 {
		c.acquireSides()
	}
	if err == nil && c.table.observed {
		c.observeFound()
	}
	slow := err == nil && (c.fresh > 0 || c.types&(Always|attached) != 0)
	c.alone = c.alone && slow && c.staysAlone()
	if slow {
		err = c.populate()
	} else if err == nil && c.tracing() {
		c.traceBegin()
	}
	if err != nil {
		return c.undoBegin(err)
	}
	if c.tentative {
		c.publish()
	}
	if c.behind {
		c.awaitLeaving()
	}
	return nil
}

// counts returns how many counts the claim has raised.
func (cl *claim) counts() uint32 {
	return uint32(bits.OnesCount8(uint8(cl.did & (claimDynamic | claimHold))))
}

// markPending says that the claim's counts on an older entry, whose home is locked, may
// yet be taken back. Some are marked already. An exit that leaves only such counts copies
// back, as nobody else may.
func (cl *claim) markPending(marked uint32) {
	cl.did |= claimPending
	cl.entry.pending += cl.counts() - marked
}

// populate does the slow part of mapping, with no lock held.
func (c *Construct) populate() error {
	if err := c.checkFresh(); err != nil {
		return err
	}
	if err := c.allocate(); err != nil {
		return err
	}
	if err := c.announce(); err != nil {
		return err
	}
	if c.table.observed {
		c.observeFresh()
	}
	if len(c.walks) != 0 || len(c.attachments) != 0 {
		c.link()
	}
	if c.tracing() {
		c.traceBegin()
	}
	err := c.fill()
	if err == nil && c.types&(Always|attached) != 0 {
		err = c.refresh()
	}
	if c.alone && err == nil {
		return nil
	}
	return c.wait(err)
}

// checkFresh refuses new entries for what is not the host's memory. It comes before
// they get storage, which could have the very address of memory that has been freed.
func (c *Construct) checkFresh() error {
	for i := range c.claims {
		if cl := &c.claims[i]; cl.did&claimFresh != 0 && cl.storage&(Private|To) != Private {
			if err := pluginlayer.CheckHost(cl.begin, cl.end-cl.begin); err != nil {
				return c.failOn(cl.entry, err)
			}
		}
	}
	return nil
}

// wait ends the construct's transfers, which err may have cut short.
func (c *Construct) wait(err error) error {
	if waited := c.device.Wait(context.Background()); waited != nil && err == nil {
		err = c.Fail(nil, waited)
	}
	if c.usedExtra {
		err = c.deliver(err)
	}
	return err
}

// Small new entries of one construct share a block. That is one allocation in
// place of many, and lets their copies be packed into one transfer. The price is
// that the block stays until the last of them goes.
const (
	maxShared = 4 << 10
	maxBlock  = 32 << 10
)

func (e *entry) storageSize() uintptr {
	return (e.lead + e.size + e.tail + maxAlignment - 1) &^ (maxAlignment - 1)
}

// allocate gives the new entries their storage.
func (c *Construct) allocate() error {
	for rest := c.claims; len(rest) > 0; {
		n, total, shares := 0, uintptr(0), uint16(0)
		var first *entry
		for ; n < len(rest); n++ {
			if rest[n].did&claimFresh == 0 {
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
			total = first.lead + first.size + first.tail
		}
		block, err := c.device.AllocBlock(total, shares)
		if err != nil {
			return c.failOn(first, err)
		}
		next := block.Ptr()
		for i := range rest[:n] {
			if cl := &rest[i]; cl.did&claimFresh != 0 {
				e := cl.entry
				cl.device = next + rtl.Ptr(e.lead)
				e.block, e.device = block, cl.device
				next += rtl.Ptr(e.storageSize())
			}
		}
		rest = rest[n:]
	}
	return nil
}

// announce tells the plugin layer of the new entries.
func (c *Construct) announce() (err error) {
	for i := range c.claims {
		if cl := &c.claims[i]; cl.did&claimFresh != 0 && !cl.entry.hidden {
			e := cl.entry
			e.pinned, err = c.device.DataMapped(e.bytes())
			if err != nil {
				return c.failOn(e, err)
			}
			e.told = true
		}
	}
	return nil
}

// fill uploads the contents of the new entries.
func (c *Construct) fill() error {
	var block pluginlayer.Block
	var written rtl.Ptr // how far block may hold anything
	for i := range c.claims {
		cl := &c.claims[i]
		if cl.did&claimFresh == 0 {
			continue
		}
		e := cl.entry
		if e.block != block {
			block, written = e.block, e.device-rtl.Ptr(e.lead)
		}
		var err error
		if cl.did&claimMixed != 0 || e.links != nil || cl.storage&(Private|To) == Private {
			err = c.fillImage(cl, written)
		} else if it := &c.items[cl.head]; cl.head == cl.tail && it.Type&To != 0 && c.initial == nil { // as in most rows of a deep copy
			err = c.device.Upload(e.device, e.bytes(), uintptr(e.device-written))
		} else if cl.storage&To != 0 {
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
		written = e.device + rtl.Ptr(e.size+e.tail)
	}
	return nil
}

// eachUpload calls f for the ranges of a new entry that are copied in, leaving out
// what overlapping clauses repeat. The bytes for the address host lie at from.
func (c *Construct) eachUpload(cl *claim, f func(l *layout.Layout, host uintptr, from unsafe.Pointer, size uintptr) error) error {
	var last *layout.Layout
	var begin, end uintptr // done already, with layout last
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

// fillImage uploads all the storage of a new entry in one piece: zeros, under the
// plain bytes that are copied in, under the attached references. So no word that a
// kernel reads as a pointer is ever garbage or a host address.
func (c *Construct) fillImage(cl *claim, written rtl.Ptr) error {
	e := cl.entry
	image, origin := c.borrow(e.lead+e.size+e.tail), e.begin()-e.lead
	clear(image)
	err := c.eachUpload(cl, func(l *layout.Layout, host uintptr, from unsafe.Pointer, size uintptr) error {
		return c.gather(image[host-origin:], l, from, size)
	})
	if err != nil {
		return err
	}
	if e.links != nil {
		for l := range e.links.All() {
			store(l, image, origin)
		}
	}
	dst := e.device - rtl.Ptr(e.lead)
	return c.device.Upload(dst, image, uintptr(dst-written))
}

// refresh uploads what goes to older entries: clauses with Always, and attachments.
func (c *Construct) refresh() error {
	g := guard{table: c.table}
	for i := range c.items {
		if it := &c.items[i]; it.Type.has(Always|To) && it.claim != noClaim {
			if cl := &c.claims[it.claim]; cl.did&claimFresh == 0 {
				if m := c.addMove(cl, it); m != nil {
					g.holdHome(m.entry)
					c.notePatches(m)
				}
			}
		}
	}
	g.release()
	return cmp.Or(c.transfer(layout.In), c.uploadAttached())
}

// publish lets others see the new entries, all at once, and confirms the counts on
// older ones.
func (c *Construct) publish() {
	var homes shardSet
	for i := range c.claims {
		homes |= 1 << c.claims[i].entry.home
	}
	g := guard{table: c.table}
	g.hold(homes)
	for i := range c.claims {
		if cl := &c.claims[i]; cl.did&claimFresh != 0 {
			if !c.alone {
				g.disown(cl.entry)
			}
		} else if cl.did&claimPending != 0 && cl.valid() {
			c.behind = c.behind || cl.entry.leaving
			cl.entry.pending -= cl.counts()
		}
	}
	g.release()
}

// awaitLeaving waits until no exit is copying a claimed entry back, so that the
// construct's own results cannot be overtaken.
func (c *Construct) awaitLeaving() {
	g := guard{table: c.table}
	defer g.release()
	for i := range c.claims {
		g.await(c.claims[i].handle, func(e *entry) bool { return e.leaving })
	}
}

// undoBegin takes back all that begin has done.
func (c *Construct) undoBegin(cause error) error {
	c.unlink()
	c.condemnFresh()
	c.failed, c.deciding = true, true
	c.release(claimDynamic | claimHold | claimKernel | claimRunning | claimPending)
	if err := firstOf(c.removeLate(), c.releaseSurvivors()); err != nil {
		return errors.Join(cause, err)
	}
	return cause
}
