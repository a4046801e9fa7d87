package maptable

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/interval"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/rtl"
)

// A walk is one pass through the references in a part of an item.
type walk struct {
	item        itemID
	begin, end  uintptr
	first, last itemID // the walk has found the items [first, last)
}

// A visitedSet is the memory that has been walked with one layout and for one purpose. The purpose
// is a map type for Construct.walk, and a copyCondition for followLinks.
type visitedSet struct {
	layout  *layout.Layout
	purpose Type
	ranges  interval.Map[struct{}]
}

// walk appends an item for everything that the clauses reach, breadth first. It
// stops at data that is present, and claims its entry at once, so that the data stays present.
func (c *Construct) walk() error {
	defer c.forgetVisits()
	for id := itemID(0); int(id) < len(c.items); id++ {
		it := &c.items[id]
		if !it.Layout.HasRefs() || it.Size == 0 || it.Type&Members != 0 || it.Type&(Private|To) == Private {
			continue
		}
		if it.Type&Private != 0 { // A private copy shares nothing with other clauses.
			if err := c.walkRange(id, it.begin(), it.end()); err != nil {
				return err
			}
			continue
		}
		mustWalk, err := c.claimIfPresent(id)
		if err == nil && mustWalk {
			err = c.visit(it.Layout, it.Type&(Always|To|From|Close), it.begin(), it.end(),
				func(begin, end uintptr) error { return c.walkRange(id, begin, end) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// CaptureHeaders reads the references in each implicitly mapped struct now, for a construct that
// will begin later. The host may assign other slices to the struct's fields before then.
func (c *Construct) CaptureHeaders() {
	for i := range c.items {
		it := &c.items[i]
		if it.Type&Implicit == 0 || !it.Layout.HasRefs() || it.Size != it.Layout.Size || pluginlayer.CheckHost(it.begin(), it.Size) != nil {
			continue
		}
		c.UseHeaders(i, it.Begin)
	}
}

// UseHeaders reads the references of clause n, which is one struct, from the copy of it at headers.
func (c *Construct) UseHeaders(n int, headers unsafe.Pointer) {
	it := &c.items[n]
	var parts []layout.Part
	err := c.walker.Refs(it.Layout, headers, it.Size, func(p *layout.Part) {
		parts = append(parts, *p)
		parts[len(parts)-1].Slot = unsafe.Add(it.Begin, uintptr(p.Slot)-uintptr(headers))
	})
	if err != nil {
		return // The walk will meet the same error.
	}
	if c.captured == nil {
		c.captured = map[itemID][]layout.Part{}
	}
	c.captured[itemID(n)] = parts
}

// claimIfPresent claims the entry of an item that is present, and reports whether the item's
// references must be walked.
func (c *Construct) claimIfPresent(id itemID) (mustWalk bool, err error) {
	if c.table == nil { // A global's snapshot is for no device in particular.
		return true, nil
	}
	it := &c.items[id]
	if it.claim != noClaim {
		return it.Type.has(Always | To), nil
	}
	g := guard{table: c.table}
	defer g.unlock()
	e := g.findVisible(&it.Clause, c)
	if e == nil || it.prefersOwnCopy(e) {
		return it.Type&Close != 0 || !c.unified, nil
	}
	return it.Type.has(Always|To) && e.contains(&it.Clause), c.claimOverlapping(id, e)
}

// visit calls f for the parts of [begin, end) that have not been visited yet with the layout l and
// the same purpose.
func (c *Construct) visit(l *layout.Layout, purpose Type, begin, end uintptr, f func(begin, end uintptr) error) error {
	var err error
	c.visitedSet(l, purpose).Cover(begin, end, func(begin, end uintptr) {
		if err == nil {
			err = f(begin, end)
		}
	})
	return err
}

func (c *Construct) visitedSet(l *layout.Layout, purpose Type) *interval.Map[struct{}] {
	for i := range c.visited {
		if v := &c.visited[i]; v.layout == l && v.purpose == purpose {
			return &v.ranges
		}
	}
	n := len(c.visited)
	if n < cap(c.visited) {
		c.visited = c.visited[:n+1]
	} else {
		c.visited = append(c.visited, visitedSet{})
	}
	c.work |= needsClearExtra
	c.visited[n].layout, c.visited[n].purpose = l, purpose
	return &c.visited[n].ranges
}

func (c *Construct) forgetVisits() {
	for i := range c.visited {
		c.visited[i].ranges.Clear()
	}
	c.visited = c.visited[:0]
}

// walkRange appends an item for each reference in a part of item id.
func (c *Construct) walkRange(id itemID, begin, end uintptr) error {
	parent := c.items[id].Clause
	if err := pluginlayer.CheckHost(begin, end-begin); err != nil {
		return c.Fail(&parent, err)
	}
	first := itemID(len(c.items))
	c.items = withRoom(c.items, int((end-begin)/parent.Layout.Size)) // Most elements have one reference.
	add := func(p *layout.Part) {
		it := c.newItem()
		it.Begin, it.Size, it.Base, it.Layout, it.Name = p.Data, p.Size, uintptr(p.Data), p.Layout, parent.Name
		it.kind, it.directions, it.slot, it.len = p.Kind, p.Moves, uintptr(p.Slot), p.Len
		it.offsetSection = p.Cut
		it.Type = reached | parent.Type&(Close|ReadOnly)
		if parent.Layout.IsTransient() {
			it.Type |= ReadOnly
			c.types |= ReadOnly
		}
		if p.Kind != layout.String && p.Moves&layout.Out != 0 {
			it.Type |= parent.Type & From
		}
		if p.Kind == layout.String {
			it.Type |= To | Text
			it.directions = 0
		} else if p.Moves&layout.In != 0 {
			it.Type |= parent.Type & (To | Always)
		}
		if p.Size == 0 {
			it.Begin = nil
		} else if c.device != nil {
			if kind, ok := c.device.Owns(rtl.Ptr(p.Data)); ok && kind != rtl.HostMemory {
				it.Size = 0 // This is device or shared memory, which the device uses as it is.
			}
		}
	}
	if parts, ok := c.captured[id]; ok {
		for i := range parts {
			add(&parts[i])
		}
	} else if err := c.walker.Refs(parent.Layout, unsafe.Add(parent.Begin, begin-parent.begin()), end-begin, add); err != nil {
		return c.Fail(&parent, err)
	}
	c.walks = append(withRoom(c.walks, 1), walk{id, begin, end, first, itemID(len(c.items))})
	return nil
}
