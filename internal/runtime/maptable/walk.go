package maptable

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/interval"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/rtl"
)

// A walk is one pass through the references in a part of an item.
type walk struct {
	begin, end  uintptr
	item        itemID
	first, last int32 // the walk has found Construct.references[first:last]
}

// A reference is a pointer, slice, string or interface that a walk has found, and that is not nil.
type reference struct {
	slot       uintptr         // its host address
	len        int             // the length of the slice or string
	dynamic    *layout.Dynamic // of an interface
	item       itemID          // the memory that it refers to
	kind       layout.Kind
	directions layout.Moves // the directions of copy that mappers allow
	// isNil says that the device's pointer is nil: the item is a section that does not start where the
	// reference points, or an interface holds a nil pointer or a value that stays on the host.
	isNil    bool
	repeated bool // an earlier reference has led to the same item
}

// end returns the host address after the reference.
func (r *reference) end() uintptr { return r.slot + r.kind.Words()*raw.Word }

// A visitedSet is the memory that has been walked with one layout and for one purpose. The purpose
// is a map type for Construct.walk, and a copyCondition for followLinks.
type visitedSet struct {
	layout  *layout.Layout
	purpose Type
	ranges  interval.Map[itemID] // for a walk, each has the last item that has added to it
}

// walkPurposes are the bits of a map type that the reached items inherit.
const walkPurposes = Always | To | From | Close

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
			err = c.visit(it.Layout, it.Type&walkPurposes, id, it.begin(), it.end(),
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
func (c *Construct) visit(l *layout.Layout, purpose Type, id itemID, begin, end uintptr, f func(begin, end uintptr) error) error {
	var err error
	c.visitedSet(l, purpose).CoverWith(begin, end, id, func(begin, end uintptr) {
		if err == nil {
			err = f(begin, end)
		}
	})
	return err
}

// visitedRange returns the range around a host address that has been visited with the layout l and
// that purpose, or nil.
func (c *Construct) visitedRange(l *layout.Layout, purpose Type, host uintptr) *interval.Item[itemID] {
	if ranges := c.findVisited(l, purpose); ranges != nil {
		return ranges.At(host)
	}
	return nil
}

func (c *Construct) findVisited(l *layout.Layout, purpose Type) *interval.Map[itemID] {
	for i := range c.visited {
		if v := &c.visited[i]; v.layout == l && v.purpose == purpose {
			return &v.ranges
		}
	}
	return nil
}

func (c *Construct) visitedSet(l *layout.Layout, purpose Type) *interval.Map[itemID] {
	if ranges := c.findVisited(l, purpose); ranges != nil {
		return ranges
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

// walkRange records each reference in a part of item id, with an item for what it refers to.
func (c *Construct) walkRange(id itemID, begin, end uintptr) error {
	parent := c.items[id].Clause
	if err := pluginlayer.CheckHost(begin, end-begin); err != nil {
		return c.Fail(&parent, err)
	}
	first := int32(len(c.references))
	elements := int((end - begin) / parent.Layout.Size) // Most have one reference.
	c.items, c.references = withRoom(c.items, elements), withRoom(c.references, elements)
	inherited := reached | parent.Type&(Close|ReadOnly)
	if parent.Layout.IsTransient() {
		inherited |= ReadOnly
	}
	add := func(p *layout.Part) {
		c.types |= inherited & ReadOnly
		c.references = withRoom(c.references, 1)[:len(c.references)+1]
		r := &c.references[len(c.references)-1]
		r.slot, r.len, r.kind, r.directions, r.isNil = uintptr(p.Slot), p.Len, p.Kind, p.Moves, p.Cut || p.Data == nil && p.Dynamic != nil
		r.dynamic = p.Dynamic
		t := inherited
		if p.Dynamic != nil && p.Dynamic.Boxed { // Like a string, a box never changes, and may overlap others.
			t |= To | Text
		}
		if p.Kind == layout.String {
			t |= To | Text
			r.directions = 0
		} else {
			if p.Moves&layout.Out != 0 {
				t |= parent.Type & From
			}
			if p.Moves&layout.In != 0 {
				t |= parent.Type & (To | Always)
			}
		}
		if p.Layout.HasRefs() {
			// A reference back to an item that has been walked, as in a doubly linked list, needs no
			// second item.
			if seen := c.visitedRange(p.Layout, t&walkPurposes, uintptr(p.Data)); seen != nil {
				if it := &c.items[seen.Value]; it.Begin == p.Data && it.Size == p.Size && it.Type == t {
					r.item, r.repeated = seen.Value, true
					return
				}
			}
		}
		r.item, r.repeated = itemID(len(c.items)), false
		it := c.newItem()
		it.Begin, it.Size, it.Base, it.Layout, it.Name, it.Type = p.Data, p.Size, uintptr(p.Data), p.Layout, parent.Name, t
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
	c.walks = append(withRoom(c.walks, 1), walk{begin, end, id, first, int32(len(c.references))})
	return nil
}
