package maptable

import "github.com/omptarget-go/omptarget/internal/runtime/observe"

// Tools see a construct's allocations and copies through its Device. The functions of this file
// report what tools cannot infer from those calls. They call the tools with no shard locked.

func (c *Construct) watcher() *observe.Construct { return c.device.(*observe.Construct) }

func (cl *Clause) variable() observe.Variable {
	return observe.Variable{Name: cl.Name, Layout: cl.Layout, Base: cl.Base, Begin: cl.begin(), End: cl.end()}
}

// maxVariables is the most clauses of one entry that tools are told of.
const maxVariables = 16

// observeCreated reports the new entries, which have their storage.
func (c *Construct) observeCreated() {
	entries := make([]*observe.Entry, len(c.claims))
	for i := range c.claims {
		cl := &c.claims[i]
		if cl.flags&claimCreated == 0 {
			continue
		}
		e := cl.entry
		seen := &observe.Entry{Host: e.host, Device: e.device, Size: e.size, Hidden: e.unlisted,
			Declared: c.initial != nil, Scratch: cl.types&(To|From) == 0}
		for id := cl.head; id != noItem && len(seen.Variables) < maxVariables; id = c.items[id].next {
			if it := &c.items[id]; it.Type&Members == 0 {
				seen.Variables = append(seen.Variables, it.variable())
			}
		}
		if seen.Variables == nil {
			seen.Variables = append(seen.Variables, c.items[cl.head].variable())
		}
		entries[i] = seen
	}
	for _, w := range c.walks {
		parent := c.items[w.item].claim
		if parent == noClaim || entries[parent] == nil {
			continue
		}
		for _, r := range c.references[w.first:w.last] {
			// Only the first path to an entry gives it a parent, so no entry is its own ancestor.
			if it := &c.items[r.item]; !r.repeated && it.claim != noClaim && entries[it.claim] != nil && c.claims[it.claim].firstItem == r.item {
				entries[it.claim].Parent, entries[it.claim].Slot = entries[parent], r.slot
			}
		}
	}
	for _, e := range entries {
		if e != nil {
			c.watcher().Map(e)
		}
	}
}

// observeFound reports the clauses whose data was mapped already.
func (c *Construct) observeFound() {
	w := c.watcher()
	for i := range c.items[:c.numClauses] {
		if it := &c.items[i]; it.claim != noClaim && it.Size != 0 && c.claims[it.claim].flags&claimCreated == 0 {
			if e := w.Device.Find(c.claims[it.claim].device); e != nil {
				w.Tell(observe.Event{Kind: observe.Found, Entry: e, Variable: it.variable(), CopySkipped: it.Type&(To|Always|Implicit) == To})
			}
		}
	}
}

// observeAbsent reports the clauses that an update skips because they are not mapped.
func (c *Construct) observeAbsent() {
	for i := range c.items {
		if it := &c.items[i]; it.claim == noClaim && it.Size != 0 && !c.unified {
			g := guard{table: c.table}
			partly := g.findVisible(&it.Clause, c) != nil
			g.unlock()
			c.watcher().Tell(observe.Event{Kind: observe.Absent, Variable: it.variable(), PartlyMapped: partly})
		}
	}
}

func (c *Construct) observeRemovals() {
	for _, e := range c.removals {
		c.watcher().Unmap(e.host, e.device)
	}
}
