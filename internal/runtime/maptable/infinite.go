package maptable

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/mapping"
	"github.com/omptarget-go/omptarget/rtl"
)

// A Global is a `declare target` variable, with a snapshot of its value and of all that it
// reached when it was declared. It is immutable.
type Global struct {
	site       site.Site
	items      []item
	walks      []walk
	references []reference
	initial    [][]byte
}

// NewGlobal takes the snapshot of a variable.
func NewGlobal(cl Clause, at site.Site) (*Global, error) {
	c := Construct{site: at}
	cl.Type = To | declared
	c.Add(&cl)
	if err := c.walk(); err != nil {
		return nil, err
	}
	g := &Global{site: at, items: c.items, walks: c.walks, references: c.references}
	for i := range c.items {
		it := &c.items[i]
		if err := pluginlayer.CheckHost(it.begin(), it.Size); err != nil {
			return nil, c.Fail(&it.Clause, err)
		}
		g.initial = append(g.initial, bytes.Clone(raw.View(it.Begin, it.Size)))
	}
	return g, nil
}

// Overlaps reports whether cl overlaps the variable, and if so where the variable was declared.
func (g *Global) Overlaps(cl *Clause) (site.Source, bool) {
	if v := &g.items[0]; v.begin() < cl.end() && cl.begin() < v.end() {
		return g.site.Source(), true
	}
	return site.Source{}, false
}

// Declare creates the entry of g from g's snapshot. The entry is infinite: no clause changes its
// dynamic count. The construct must have no clauses.
func (c *Construct) Declare(g *Global) error {
	if c.unified {
		return nil
	}
	c.work |= needsClearExtra
	c.site, c.initial = g.site, g.initial
	c.items, c.walks = append(c.items, g.items...), append(c.walks, g.walks...)
	c.references = append(c.references, g.references...)
	c.numClauses, c.types = 1, g.items[0].Type
	return c.Enter()
}

// Associate makes an infinite entry for cl whose storage is the program's own device memory.
// Repeating the same association changes nothing.
func (c *Construct) Associate(cl *Clause, device rtl.Ptr) error {
	return c.addInfinite(cl, device, lifetimeAssociated)
}

// AddVariable makes an infinite entry for cl whose storage is a variable of a loaded
// image. Only RemoveVariable removes it.
func (c *Construct) AddVariable(cl *Clause, device rtl.Ptr) error {
	return c.addInfinite(cl, device, lifetimeGlobal)
}

// RemoveVariable undoes AddVariable. The host's memory may be gone already.
func (c *Construct) RemoveVariable(cl *Clause) error {
	if err := c.markInfiniteForRemoval(cl, lifetimeGlobal); err != nil {
		return err
	}
	return c.removeWithoutCopies()
}

// addInfinite makes an infinite entry whose storage belongs to the caller, unless the same entry
// exists already.
func (c *Construct) addInfinite(cl *Clause, device rtl.Ptr, why lifetime) error {
	c.setState(constructFinishing)
	if err := pluginlayer.CheckHost(cl.begin(), cl.Size); err != nil {
		return c.Fail(cl, err)
	}
	e, err := c.reserve(cl, device, why)
	if e == nil {
		return err
	}
	pinned, err := c.device.DataMapped(e.bytes())
	if err == nil {
		e.notified = notificationFor(pinned)
		if why == lifetimeAssociated {
			c.table.noteAssociation(cl.begin(), &association{device, cl.Size, c.site})
		}
		if c.tracing() {
			c.traceCreation(e, e.summary())
		}
	}
	g := guard{table: c.table}
	defer g.unlock()
	g.lockPrimary(e)
	if err != nil {
		e.setState(entryRemoving)
		g.remove(e)
		return c.Fail(cl, err)
	}
	g.primaryShard(e).publish(e)
	return nil
}

// reserve creates the entry for addInfinite. It returns nil if the same entry exists, and an
// error if another entry is in the way.
func (c *Construct) reserve(cl *Clause, device rtl.Ptr, why lifetime) (*entry, error) {
	g := guard{table: c.table}
	defer g.unlock()
	for e := g.find(cl.begin(), cl.end()); e != nil; e = g.find(cl.begin(), cl.end()) {
		switch {
		case e.isOwned():
			g.await(e.handle(), (*entry).isOwned)
		case e.lifetime == why && e.host == cl.Begin && e.size == cl.Size && e.device == device:
			return nil, nil
		default:
			return nil, c.conflict(cl, e, fmt.Errorf("cannot be associated: it is %w", rtl.ErrInUse))
		}
	}
	primary := shardOf(cl.begin())
	e := c.table.shards[primary].newEntry(primary)
	e.host, e.size, e.base, e.device, e.lifetime = cl.Begin, cl.Size, cl.begin(), device, why
	e.owner, e.layout, e.name, e.site = c, cl.Layout, cl.Name, c.site
	g.insert(e)
	return e, nil
}

// Disassociate removes the association that starts at cl.Begin. It succeeds even if mappings
// without Hold are still open on the entry.
func (c *Construct) Disassociate(cl *Clause) error {
	if err := c.markInfiniteForRemoval(cl, lifetimeAssociated); err != nil {
		return err
	}
	c.table.noteAssociation(cl.begin(), nil)
	return c.removeWithoutCopies()
}

// An association is the device memory that the program has given to an entry.
type association struct {
	device rtl.Ptr
	size   uintptr
	site   site.Site
}

// noteAssociation records the association of a host address, or forgets it if a is nil. The caller
// owns the entry at that address, so the records change in the same order as the entries.
func (t *Table) noteAssociation(host uintptr, a *association) {
	t.associationMu.Lock()
	defer t.associationMu.Unlock()
	delete(t.associations, host)
	if a != nil {
		t.associations[host] = *a
	}
}

// CheckUnassociated returns an error if any of the device memory is associated.
func (t *Table) CheckUnassociated(device rtl.Ptr, size uintptr) error {
	t.associationMu.Lock()
	defer t.associationMu.Unlock()
	for _, a := range t.associations {
		if a.device < device+rtl.Ptr(size) && device < a.device+rtl.Ptr(a.size) {
			return fmt.Errorf("is %w by the association made at %v", rtl.ErrInUse, a.site.Source())
		}
	}
	return nil
}

// markInfiniteForRemoval marks the entry that starts at cl.Begin, if the entry's lifetime equals
// the argument why and the entry is not in use.
func (c *Construct) markInfiniteForRemoval(cl *Clause, why lifetime) error {
	g := guard{table: c.table}
	defer g.unlock()
	switch e := g.findVisible(&Clause{Begin: cl.Begin, Size: 1}, nil); {
	case e == nil:
		return c.Fail(cl, mapping.ErrNotAssociated)
	case e.lifetime != why || e.host != cl.Begin:
		return c.conflict(cl, e, mapping.ErrNotAssociated)
	case e.count(holdRef)+e.count(kernelRef)+e.count(useRef)+e.edges() != 0:
		return c.conflict(cl, e, fmt.Errorf("is %w by a hold, a kernel or a mapped reference", rtl.ErrInUse))
	default:
		c.markForRemoval(e)
		return nil
	}
}

// RemoveAll removes every entry, without copying back. No other construct may be at work.
func (c *Construct) RemoveAll() error {
	g := guard{table: c.table}
	g.lock(allShards)
	for e := range g.entries() {
		c.markForRemoval(e)
	}
	g.unlock()
	slices.Reverse(c.removals)
	return c.removeWithoutCopies()
}
