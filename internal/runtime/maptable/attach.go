package maptable

import (
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/rtl"
)

// An attachment is an Attachment with the items of its two sides, the pointer and the pointee.
// A side is noItem until it has been looked up.
type attachment struct {
	Attachment
	pointer, pointee itemID
}

// Attach adds an attachment, which Enter and Begin carry out after all clauses.
func (c *Construct) Attach(a Attachment) { c.AttachClauses(&a, -1, -1) }

// AttachClauses is Attach for a pointer that lies in the clause with the number pointer, and a
// pointee that starts the clause with the number pointee. A number of -1 leaves that side to be
// looked up. This is the only way to attach a pointer that lies in a private copy.
func (c *Construct) AttachClauses(a *Attachment, pointer, pointee int) {
	c.work |= needsClearExtra
	c.attachments = withRoom(c.attachments, 1)[:len(c.attachments)+1]
	// The fields are copied one by one. A copy of the whole struct would stall the CPU on the
	// caller's recent stores to it.
	to := &c.attachments[len(c.attachments)-1]
	to.Pointer, to.Size, to.Pointee, to.Slice, to.Len = a.Pointer, a.Size, a.Pointee, a.Slice, a.Len
	to.Always, to.NilIfAbsent = a.Always, a.NilIfAbsent
	to.pointer, to.pointee = itemID(pointer), itemID(pointee)
	c.attachAlways = c.attachAlways || a.Always
	if pointer >= 0 {
		c.items[pointer].Type |= attached
	}
	if pointee >= 0 {
		c.items[pointee].Type |= attached
	}
}

// acquireAttachmentSides looks up the sides of the attachments, once the clauses have their
// entries. clang asks for an attachment with every section of a pointer, and nearly all such
// attachments do nothing, because neither side has a new entry.
func (c *Construct) acquireAttachmentSides() {
	if c.numCreated == 0 && !c.table.attachAlways && !c.attachAlways {
		c.attachments = cleared(c.attachments)
		return
	}
	g := guard{table: c.table}
	for i := range c.attachments {
		a := &c.attachments[i]
		if a.pointer == noItem {
			a.pointer = c.addLookup(&g, Clause{Begin: a.Pointer, Size: raw.Word})
		}
		if c.items[a.pointer].claim == noClaim {
			a.pointer = noItem
			continue
		}
		c.types |= attached
		if a.pointee == noItem {
			a.pointee = c.addLookup(&g, Clause{Begin: a.Pointee})
		}
	}
	g.unlock()
}

// addLookup adds an item that keeps the entry which contains cl, if there is one. It raises
// neither the dynamic count nor the hold count.
func (c *Construct) addLookup(g *guard, cl Clause) itemID {
	id := itemID(len(c.items))
	cl.Type = lookupOnly | attached
	c.newItem().Clause = cl
	_ = c.acquireOther(g, id) // A lookup cannot fail.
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
	flags := holder.flags
	var l link
	var target *entry
	switch {
	case pointee != noClaim:
		to := &c.claims[pointee]
		flags |= to.flags
		target = to.entry
		if a.Slice {
			l.host = a.Pointee
		}
		if !a.Slice || offset == 0 { // Any other slice stays nil, for the reason given in makeLink.
			l.device, l.len = to.device+rtl.Ptr(uintptr(a.Pointee)-to.begin-offset), a.Len
		}
	case c.unified || !a.NilIfAbsent || offset != 0:
		return
	}
	if flags&claimCreated == 0 && !a.Always && !c.table.attachAlways {
		return
	}
	e := holder.entry
	g.lockPrimary(e)
	isDescriptor := a.Size > end-begin // A descriptor is always uploaded, as its bounds may have changed.
	if e.links != nil && !isDescriptor {
		if old := e.links.At(begin); old != nil {
			sameValue := old.Value.device == l.device && old.Value.len == l.len
			if sameValue || target != nil && old.Value.target == target {
				return
			}
		}
	}
	s := c.swapLink(e, begin, end, l)
	if holder.flags&claimCreated == 0 || isDescriptor {
		s.descriptor = c.scratchBytes(max(a.Size, end-begin))
		copy(s.descriptor, raw.View(a.Pointer, a.Size))
		patchOf(e.links.First(begin, end)).apply(s.descriptor, begin)
	}
}

// uploadAttached uploads the attachments that fill has not uploaded with a new entry: those in
// existing entries, and descriptors.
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
