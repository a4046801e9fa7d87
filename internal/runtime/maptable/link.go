package maptable

import (
	"context"
	"slices"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/interval"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/rtl"
)

// A link records the device's value of one reference in an entry: a pointer, slice, string or interface.
// Its key is the host range of the reference. An upload writes the link in place of the host's
// value, and a download leaves the host's value alone.
type link struct {
	device rtl.Ptr
	len    int // the length and capacity, where the reference has them
	// dynamic is the dynamic type of an interface, whose data word is device.
	dynamic *layout.Dynamic

	// These describe what a deep copy has reached through the reference. An explicit attachment
	// sets only host.
	target     *entry
	generation uint32
	edge       edgeKind
	directions layout.Moves
	host       unsafe.Pointer
	size       uintptr
	layout     *layout.Layout
}

// An edgeKind says which count of its target a link has raised.
type edgeKind uint8

const (
	noEdge edgeKind = iota // the link has no target, or its target is the entry that holds it
	strongEdge
	weakEdge
)

func (l *link) handle() handle { return handle{l.target, l.generation} }

// retain raises the strong or weak count of the edge's target. The target's primary shard is
// locked, unless the target is a new entry that only the caller can reach.
func (l *link) retain() {
	if l.edge == strongEdge {
		l.target.retain(strongRef, 1)
	} else {
		l.target.retain(weakRef, 1)
	}
}

// release lowers the strong or weak count of the edge's target. The target's primary shard is
// locked.
func (l *link) release() {
	if l.edge == strongEdge {
		l.target.release(strongRef, 1)
	} else {
		l.target.release(weakRef, 1)
	}
}

// A patch is the device's value for the reference at a host address.
type patch struct {
	host, size uintptr
	words      [3]uintptr
}

func patchOf(l *interval.Item[link]) patch {
	if d := l.Value.dynamic; d != nil && d.Func == nil {
		return patch{l.Begin, l.End - l.Begin, [3]uintptr{d.Word, uintptr(l.Value.device)}}
	}
	return patch{l.Begin, l.End - l.Begin, [3]uintptr{uintptr(l.Value.device), uintptr(l.Value.len), uintptr(l.Value.len)}}
}

// apply writes the part of p that lies in buffer, whose first byte stands for the host address origin.
func (p patch) apply(buffer []byte, origin uintptr) {
	value := raw.View(unsafe.Pointer(&p.words), p.size)
	if p.host < origin {
		copy(buffer, value[origin-p.host:])
	} else {
		copy(buffer[p.host-origin:], value)
	}
}

// storeLink is patchOf(l).apply for a link that lies wholly in buffer.
func storeLink(l *interval.Item[link], buffer []byte, origin uintptr) {
	if l.Value.dynamic != nil {
		patchOf(l).apply(buffer, origin)
		return
	}
	words := buffer[l.Begin-origin : l.End-origin]
	// A reference is aligned in the host's memory, but the scratch buffer need not be.
	*(*[raw.Word]byte)(words) = *(*[raw.Word]byte)(unsafe.Pointer(&l.Value.device))
	for words = words[raw.Word:]; len(words) > 0; words = words[raw.Word:] {
		*(*[raw.Word]byte)(words) = *(*[raw.Word]byte)(unsafe.Pointer(&l.Value.len))
	}
}

// A linkSwap records that a construct has replaced a link. If the construct succeeds, the old
// link's edge is released. If it fails, the old link is put back.
type linkSwap struct {
	entry      *entry
	begin, end uintptr
	old        link
	existed    bool
	descriptor []byte // if not nil, the swap is an attachment that is yet to be uploaded
}

// link records the references that the walks found, and then the attachments.
func (c *Construct) link() {
	g := guard{table: c.table}
	defer g.unlock()
	isExisting := func(w walk) bool { return c.claims[c.items[w.item].claim].flags&claimCreated == 0 }
	// Another goroutine may have mapped an item since it was walked.
	c.walks = slices.DeleteFunc(c.walks, func(w walk) bool { return isExisting(w) && !c.items[w.item].Type.has(Always|To) })
	c.walkedExisting = slices.ContainsFunc(c.walks, isExisting)
	if c.walkedExisting || len(c.attachments) != 0 {
		c.beginRelinking()
	}

	// No other construct can reach a new entry until an existing entry links to it. So the links
	// of new entries are stored first, and those of existing entries are collected in pending.
	var pending [][]link
	for _, w := range c.walks {
		parent := &c.claims[c.items[w.item].claim]
		var links []link
		// Only another walk, or a mapper, can have come across the same reference.
		unique := parent.flags&claimCreated != 0 && parent.entry.links == nil && !c.items[w.item].Layout.HasMapper()
		references := c.references[w.first:w.last]
		if e := parent.entry; parent.flags&claimCreated != 0 && e.links == nil && len(references) != 0 {
			e.makeLinks(len(references))
		}
		for i := range references {
			if r := &references[i]; parent.flags&claimCreated == 0 {
				links = append(links, link{})
				c.makeLink(&g, parent, r, &links[len(links)-1])
			} else if e := parent.entry; unique || e.links.At(r.slot) == nil {
				c.makeLink(&g, parent, r, e.links.Add(r.slot, r.end()))
			} else if l, it := &e.links.At(r.slot).Value, &c.items[r.item]; l.host == it.Begin && l.size == it.Size && l.layout == it.Layout {
				l.directions |= r.directions // Clauses with different mappers have reached the same data.
			}
		}
		if parent.flags&claimCreated == 0 {
			pending = append(pending, links)
		}
	}
	// A new entry that only weak edges keep may be garbage from the start. Raising its use count
	// makes the construct examine it when it releases its claims.
	for i := range c.claims {
		cl := &c.claims[i]
		if cl.flags&claimCreated != 0 && cl.entry.count(strongRef) == 0 && cl.entry.keepers(0)&^keptByEdge == 0 {
			c.use(cl)
		}
	}
	for _, w := range c.walks {
		if isExisting(w) {
			c.relink(&g, w, pending[0])
			pending = pending[1:]
		}
	}
	for i := range c.attachments {
		c.attach(&g, &c.attachments[i])
	}
}

// makeLink fills in the blank link l for a reference, and counts its edge.
func (c *Construct) makeLink(g *guard, parent *claim, r *reference, l *link) {
	it := &c.items[r.item]
	l.device, l.len, l.host = rtl.Ptr(it.begin()), r.len, it.Begin
	if r.dynamic != nil {
		l.dynamic = r.dynamic
		c.table.noteDynamic(r.dynamic)
	}
	if it.claim == noClaim {
		if it.Begin == nil {
			l.device = rtl.Ptr(raw.Nowhere())
		}
	} else {
		to := &c.claims[it.claim]
		l.device = to.device + rtl.Ptr(it.begin()-to.begin)
		l.target, l.generation = to.entry, to.generation
		l.directions, l.size, l.layout = r.directions, it.Size, it.Layout
		if to != parent {
			created := to.flags&claimCreated != 0
			l.edge = strongEdge
			if c.walkedExisting || created && to.firstItem < parent.firstItem {
				l.edge = weakEdge
			}
			if !created {
				g.lockPrimary(to.entry)
			}
			l.retain()
		}
	}
	if r.isNil {
		// A slice for a section would have to start outside its storage. Such a pointer can crash
		// the collector, and would let a kernel read what is not mapped.
		l.device, l.len = 0, 0
	}
}

// makeLinks gives e an empty set of links, for n that are expected.
func (e *entry) makeLinks(n int) {
	e.links = &interval.Map[link]{Leaves: &linkLeaves}
	e.links.Reserve(n)
}

func (e *entry) addLink(begin, end uintptr) *link {
	if e.links == nil {
		e.makeLinks(1)
	}
	return e.links.Add(begin, end)
}

// swapLink gives a reference in e a new link. The primary shard of e is locked.
func (c *Construct) swapLink(e *entry, begin, end uintptr, l link) *linkSwap {
	s := linkSwap{entry: e, begin: begin, end: end}
	var current *interval.Item[link]
	if e.links != nil {
		current = e.links.First(begin, end)
	}
	if current == nil {
		*e.addLink(begin, end) = l
	} else {
		s.begin, s.end = current.Begin, current.End
		s.old, s.existed = current.Value, true
		current.Value = l
	}
	c.swaps = append(c.swaps, s)
	return &c.swaps[len(c.swaps)-1]
}

// relink replaces the links in the walked part of an existing entry with the given ones.
func (c *Construct) relink(g *guard, w walk, links []link) {
	e := c.claims[c.items[w.item].claim].entry
	g.lockPrimary(e)
	if e.links != nil {
		for l := range e.links.Overlapping(w.begin, w.end) {
			// An explicit attachment stays, unless the host's reference is nil now.
			if l.Value.target != nil || *(*uintptr)(unsafe.Add(e.host, l.Begin-e.begin())) == 0 {
				c.swaps = append(c.swaps, linkSwap{entry: e, begin: l.Begin, end: l.End, old: l.Value, existed: true})
				l.Value = link{}
			}
		}
	}
	for i, l := range links {
		r := &c.references[int(w.first)+i]
		c.swapLink(e, r.slot, r.end(), l)
	}
}

// unlink puts back the links that a failed construct has replaced. It restores the device's
// copies of them too, if the device still works. Afterwards the swaps hold the construct's own
// links, whose edges releaseClaims drops.
func (c *Construct) unlink() {
	if len(c.swaps) == 0 {
		return
	}
	for i := len(c.swaps) - 1; i >= 0; i-- {
		s := &c.swaps[i]
		g := guard{table: c.table}
		g.lockPrimary(s.entry)
		current := s.entry.links.At(s.begin)
		if current == nil { // Another construct has undone its own swap of the same reference.
			s.entry.addLink(s.begin, s.end)
			current = s.entry.links.At(s.begin)
		}
		current.Value, s.old = s.old, current.Value
		restored := patchOf(current)
		if !s.existed {
			s.entry.links.Delete(s.begin)
		}
		g.unlock()
		buffer := c.scratchBytes(restored.size)
		restored.apply(buffer, restored.host)
		_ = c.device.Upload(s.entry.translate(s.begin), buffer, 0) // The first failure is the one to report.
	}
	_ = c.finishDownloads(c.device.Wait(context.Background()))
}
