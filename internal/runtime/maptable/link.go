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

// A link records what a reference in an entry holds on the device. Its key is the
// host range of the reference. Uploads write the link in place of the host's
// value, and downloads leave the host's value alone.
type link struct {
	device rtl.Ptr
	len    int // the length and capacity, where the reference has them

	// What a deep copy reached through it. An explicit attachment has only host.
	target     *entry
	generation uint32
	edge       edgeKind
	moves      layout.Moves
	host       unsafe.Pointer
	size       uintptr
	layout     *layout.Layout
}

// An edgeKind says which count of its target a link has raised.
type edgeKind uint8

const (
	noEdge edgeKind = iota // none: it has no target, or the target is its own entry
	strongEdge
	weakEdge
)

func (l *link) handle() handle { return handle{l.target, l.generation} }

// counter needs the target's home locked, and the link to be an edge.
func (l *link) counter() *uint32 {
	if l.edge == strongEdge {
		return &l.target.strong
	}
	return &l.target.weak
}

// A patch is the device's value for the reference at a host address.
type patch struct {
	host, size uintptr
	words      [3]uintptr
}

func patchOf(l *interval.Item[link]) patch {
	return patch{l.Begin, l.End - l.Begin, [3]uintptr{uintptr(l.Value.device), uintptr(l.Value.len), uintptr(l.Value.len)}}
}

// apply writes the part of p that lies in image, which starts at host address origin.
func (p patch) apply(image []byte, origin uintptr) {
	value := raw.View(unsafe.Pointer(&p.words), p.size)
	if p.host < origin {
		copy(image, value[origin-p.host:])
	} else {
		copy(image[p.host-origin:], value)
	}
}

// store is patchOf(l).apply for a link that lies wholly in image.
func store(l *interval.Item[link], image []byte, origin uintptr) {
	words := image[l.Begin-origin : l.End-origin]
	// A reference is aligned in the host's memory, but the image need not be.
	*(*[raw.Word]byte)(words) = *(*[raw.Word]byte)(unsafe.Pointer(&l.Value.device))
	for words = words[raw.Word:]; len(words) > 0; words = words[raw.Word:] {
		*(*[raw.Word]byte)(words) = *(*[raw.Word]byte)(unsafe.Pointer(&l.Value.len))
	}
}

// A linkSwap is a change to the links of an entry, kept until the construct has
// succeeded, when the old link's edge is dropped, or failed, when it is put back.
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
	defer g.release()
	older := func(w walk) bool { return c.claims[c.items[w.item].claim].did&claimFresh == 0 }
	// Another goroutine may have mapped an item since it was walked.
	c.walks = slices.DeleteFunc(c.walks, func(w walk) bool { return older(w) && !c.items[w.item].Type.has(Always|To) })
	c.relinks = slices.ContainsFunc(c.walks, older)

	// New entries are ours alone until an older one links to them, so they come first.
	var pending [][]link
	for _, w := range c.walks {
		parent := &c.claims[c.items[w.item].claim]
		var links []link
		// Only another walk, or a mapper, can have come across the same reference.
		unique := parent.did&claimFresh != 0 && parent.entry.links == nil && !c.items[w.item].Layout.HasMapper()
		for id := w.first; id < w.last; id++ {
			if it := &c.items[id]; parent.did&claimFresh == 0 {
				links = append(links, link{})
				c.makeLink(&g, parent, it, &links[len(links)-1])
			} else if e := parent.entry; unique || e.links == nil || e.links.At(it.slot) == nil {
				c.makeLink(&g, parent, it, e.addLink(it.slot, it.slot+it.kind.Words()*raw.Word))
			} else if l := &e.links.At(it.slot).Value; l.host == it.Begin && l.size == it.Size && l.layout == it.Layout {
				l.moves |= it.moves // Clauses with different mappers have reached the same data.
			}
		}
		if parent.did&claimFresh == 0 {
			pending = append(pending, links)
		}
	}
	for i := range c.claims { // What nothing holds for sure is checked once it is published.
		if cl := &c.claims[i]; cl.did&claimFresh != 0 && !cl.entry.wanted() && cl.entry.strong == 0 {
			c.pin(cl)
		}
	}
	for _, w := range c.walks {
		if older(w) {
			c.relink(&g, w, pending[0])
			pending = pending[1:]
		}
	}
	for i := range c.attachments {
		c.attach(&g, &c.attachments[i])
	}
}

// makeLink fills in the blank link l for the reference to an item, and counts its edge.
func (c *Construct) makeLink(g *guard, parent *claim, it *item, l *link) {
	l.device, l.len, l.host = rtl.Ptr(it.begin()), it.len, it.Begin
	if it.claim == noClaim {
		if it.Begin == nil {
			l.device = rtl.Ptr(raw.Nowhere())
		}
	} else {
		to := &c.claims[it.claim]
		l.device = to.device + rtl.Ptr(it.begin()-to.begin)
		l.target, l.generation = to.entry, to.generation
		l.moves, l.size, l.layout = it.moves, it.Size, it.Layout
		if to != parent {
			fresh := to.did&claimFresh != 0
			l.edge = strongEdge
			if c.relinks || fresh && to.rank < parent.rank {
				l.edge = weakEdge
			}
			if !fresh {
				g.holdHome(to.entry)
			}
			*l.counter()++
		}
	}
	if it.cut {
		// The slice would have to start outside its storage. Such a pointer can crash
		// the collector, and would let a kernel read what is not mapped.
		l.device, l.len = 0, 0
	}
}

func (e *entry) addLink(begin, end uintptr) *link {
	if e.links == nil {
		e.links = &interval.Map[link]{Leaves: &linkLeaves}
	}
	return e.links.Add(begin, end)
}

// swapLink gives a reference in e, whose home is locked, a new link.
func (c *Construct) swapLink(e *entry, begin, end uintptr, l link) *linkSwap {
	s := linkSwap{entry: e, begin: begin, end: end}
	var current *interval.Item[link]
	if e.links != nil {
		current = e.links.First(begin, end)
	}
	if current == nil {
		*e.addLink(begin, end) = l
	} else {
		s.begin, s.end, s.old, s.existed = current.Begin, current.End, current.Value, true
		current.Value = l
	}
	c.swaps = append(c.swaps, s)
	return &c.swaps[len(c.swaps)-1]
}

// relink replaces what a part of an older entry had reached with what it reaches now.
func (c *Construct) relink(g *guard, w walk, links []link) {
	e := c.claims[c.items[w.item].claim].entry
	g.holdHome(e)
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
		it := &c.items[w.first+itemID(i)]
		c.swapLink(e, it.slot, it.slot+it.kind.Words()*raw.Word, l)
	}
}

// unlink puts back the links that a failed construct had replaced, in the table
// and, as far as the device still listens, there too. Afterwards the swaps hold
// the construct's own links, whose edges release drops.
func (c *Construct) unlink() {
	if len(c.swaps) == 0 {
		return
	}
	for i := len(c.swaps) - 1; i >= 0; i-- {
		s := &c.swaps[i]
		g := guard{table: c.table}
		g.holdHome(s.entry)
		current := s.entry.links.At(s.begin)
		if current == nil { // A rival has undone its own swap of the same reference.
			s.entry.addLink(s.begin, s.end)
			current = s.entry.links.At(s.begin)
		}
		current.Value, s.old = s.old, current.Value
		restored := patchOf(current)
		if !s.existed {
			s.entry.links.Delete(s.begin)
		}
		g.release()
		image := c.borrow(restored.size)
		restored.apply(image, restored.host)
		_ = c.device.Upload(s.entry.translate(s.begin), image, 0) // The first failure is the one to report.
	}
	_ = c.deliver(c.device.Wait(context.Background()))
}
