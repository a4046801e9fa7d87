package maptable

import (
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/rtl"
)

// An attachment has the items whose entries hold its two sides, once they are known.
type attachment struct {
	Attachment
	pointer, pointee itemID
}

// Attach adds an attachment, which Enter and Begin carry out after all clauses.
func (c *Construct) Attach(a Attachment) { c.AttachClauses(&a, -1, -1) }

// AttachClauses is Attach for a pointer that lies in one of the construct's clauses, and
// a pointee that starts another. A number of -1 leaves that side to be looked up.
// Only this way can a pointer in a private copy be attached.
func (c *Construct) AttachClauses(a *Attachment, pointer, pointee int) {
	c.usedExtra = true
	c.attachments = roomy(c.attachments, 1)[:len(c.attachments)+1]
	to := &c.attachments[len(c.attachments)-1] // Filled in place, as a copy would stall on its stores.
	to.Pointer, to.Size, to.Pointee, to.Slice, to.Len = a.Pointer, a.Size, a.Pointee, a.Slice, a.Len
	to.Always, to.NilIfAbsent, to.pointer, to.pointee = a.Always, a.NilIfAbsent, itemID(pointer), itemID(pointee)
	c.insists = c.insists || a.Always
	if pointer >= 0 {
		c.items[pointer].Type |= attached
	}
	if pointee >= 0 {
		c.items[pointee].Type |= attached
	}
}

// acquireSides looks up the sides of the attachments, once the clauses have their entries.
// clang asks for an attachment with every section of a pointer, and nearly all come to nothing.
func (c *Construct) acquireSides() {
	if c.fresh == 0 && !c.table.attachAlways && !c.insists {
		c.attachments = emptied(c.attachments)
		return
	}
	g := guard{table: c.table}
	for i := range c.attachments {
		a := &c.attachments[i]
		if a.pointer == noItem {
			a.pointer = c.glanceAt(&g, Clause{Begin: a.Pointer, Size: raw.Word})
		}
		if c.items[a.pointer].claim == noClaim {
			a.pointer = noItem
			continue
		}
		c.types |= attached
		if a.pointee == noItem {
			a.pointee = c.glanceAt(&g, Clause{Begin: a.Pointee})
		}
	}
	g.release()
}

// glanceAt adds an item that keeps the entry which holds cl, if any, and counts nothing.
func (c *Construct) glanceAt(g *guard, cl Clause) itemID {
	id := itemID(len(c.items))
	cl.Type = glance | attached
	c.grow().Clause = cl
	_ = c.acquireOther(g, id) // Only a clause can fail.
	return id
}

// attach carries out one explicit attachment in the table.
func (c *Construct) attach(g *guard, a *attachment) {
	if a.pointer == noItem {
		return
	}
	holder, pointee := &c.claims[c.items[a.pointer].claim], c.items[a.pointee].claim
	begin, end := uintptr(a.Pointer), uintptr(a.Pointer)+raw.Word
	if a.Slice {
		end = begin + layout.Slice.Words()*raw.Word
	}
	if begin < holder.begin || max(end, begin+a.Size) > holder.end {
		return
	}
	offset := uintptr(a.Pointee) - *(*uintptr)(a.Pointer)
	did := holder.did
	var l link
	var target *entry
	switch {
	case pointee != noClaim:
		to := &c.claims[pointee]
		did, target = did|to.did, to.entry
		if a.Slice {
			l.host = a.Pointee
		}
		if !a.Slice || offset == 0 { // For the others, see makeLink.
			l.device, l.len = to.device+rtl.Ptr(uintptr(a.Pointee)-to.begin-offset), a.Len
		}
	case c.unified || !a.NilIfAbsent || offset != 0:
		return
	}
	if did&claimFresh == 0 && !a.Always && !c.table.attachAlways {
		return
	}
	e := holder.entry
	g.holdHome(e)
	if e.links != nil {
		if old := e.links.At(begin); old != nil && a.Size <= end-begin && // A descriptor's bounds may have changed.
			(old.Value.device == l.device && old.Value.len == l.len || target != nil && old.Value.target == target) {
			return
		}
	}
	s := c.swapLink(e, begin, end, l)
	if holder.did&claimFresh == 0 || a.Size > end-begin {
		s.descriptor = c.borrow(max(a.Size, end-begin))
		copy(s.descriptor, raw.View(a.Pointer, a.Size))
		patchOf(e.links.First(begin, end)).apply(s.descriptor, begin)
	}
}

func (c *Construct) uploadAttached() error {
	for i := range c.swaps {
		if s := &c.swaps[i]; s.descriptor != nil {
			if err := c.device.Upload(s.entry.translate(s.begin), s.descriptor, 0); err != nil {
				return c.failOn(s.entry, err)
			}
		}
	}
	return nil
}
