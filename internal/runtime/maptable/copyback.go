package maptable

import (
	"slices"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// planAlways plans the copies back for the clauses with Always and From, which happen whatever the
// reference counts are.
func (c *Construct) planAlways() {
	c.planClauses(ifPresent, func(it *item) bool { return it.Type.has(Always | From) })
}

// planClauses plans to copy back the chosen clauses, the last one first.
func (c *Construct) planClauses(condition copyCondition, chosen func(*item) bool) {
	first := len(c.copies)
	for i := c.numClauses - 1; i >= 0; i-- {
		if it := &c.items[i]; it.claim != noClaim && chosen(it) {
			c.addCopy(&c.claims[it.claim], it)
		}
	}
	c.plan(first, layout.Out, condition)
}

// planCopiesBack marks for removal the entries that only removed entries kept mapped, and then
// plans the copies back. It runs after all counts have been lowered, so the order of the clauses
// cannot matter.
func (c *Construct) planCopiesBack(condition copyCondition) {
	if len(c.removals) != 0 || len(c.candidates) != 0 {
		c.cascade()
	}
	if c.mode == modeUndoable && c.needs(needsReleaseUses) {
		c.keepUsedClaims()
	}
	c.setState(constructFinishing)
	if c.tracing() {
		c.traceEnd()
	}
	if c.types&From != 0 && (len(c.removals) != 0 || c.needs(needsPlanSurvivors)) {
		c.planClauses(condition, func(it *item) bool { return it.Type&(Always|From) == From })
	}
	if len(c.removals) != 0 && c.types&ReadOnly != 0 {
		c.planDirtyReadOnly()
	}
}

// planDirtyReadOnly plans to copy back the data that this kernel has only read, but that other
// kernels have written. See ReadOnly.
func (c *Construct) planDirtyReadOnly() {
	first := len(c.copies)
	g := guard{table: c.table}
	for i := range c.items {
		if it := &c.items[i]; it.claim != noClaim && it.Type&(ReadOnly|Text) == ReadOnly {
			if cl := &c.claims[it.claim]; cl.types&From == 0 {
				g.lockPrimary(cl.entry)
				if cl.valid() && cl.entry.dirty {
					c.addCopy(cl, it)
				}
			}
		}
	}
	g.unlock()
	c.plan(first, layout.Out, ifUnreferenced)
}

// copyBack makes the planned copies to the host, and waits for them.
func (c *Construct) copyBack() error {
	if !c.needs(needsAwaitTransfers) {
		return c.downloadAll()
	}
	// Other constructs are copying entries that this one removes, and its own copies of those
	// entries must come after theirs. The others may be waiting for this construct in the same
	// way, so it first ends its copies of the entries that it does not remove.
	ofRemoved := slices.DeleteFunc(slices.Clone(c.copies), func(p plannedCopy) bool { return !p.removing })
	patches := slices.Clone(c.patches)
	c.copies = slices.DeleteFunc(c.copies, func(p plannedCopy) bool { return p.removing })
	err := c.downloadAll()
	c.awaitTransfers()
	if err != nil {
		return err
	}
	c.copies, c.patches = ofRemoved, patches
	return c.wait(c.transfer(layout.Out))
}

// downloadAll makes the copies in c.copies, waits for them, and lowers their entries' transfer
// counts.
func (c *Construct) downloadAll() error {
	if c.needs(needsCopyBackLock) {
		c.table.copyBackMu.Lock()
		defer c.table.copyBackMu.Unlock()
	}
	err := c.wait(c.transfer(layout.Out))
	c.endTransfers()
	return err
}

// keepSurvivors calls keep on each entry that an Exit has released and does not remove. The Exit is
// undone if a copy back fails, so until then no other construct may remove those entries.
func (c *Construct) keepSurvivors() {
	g := guard{table: c.table}
	defer g.unlock()
	keep := func(h handle) {
		g.lockPrimary(h.entry)
		if h.valid() && !h.entry.isOwned() {
			c.keep(h.entry)
		}
	}
	for i := range c.claims {
		keep(c.claims[i].handle)
	}
	c.eachReleasedEdge(func(l *link) { keep(l.handle()) })
}

// keepUsedClaims runs once an Exit knows which entries it removes. It lowers the use counts that
// the Exit's claims have raised. For each of those entries that the Exit does not remove, it calls
// keep, which raises the use count again until the Exit ends.
func (c *Construct) keepUsedClaims() {
	g := guard{table: c.table}
	defer g.unlock()
	for i := range c.claims {
		if cl := &c.claims[i]; cl.flags&claimUse != 0 {
			g.lockPrimary(cl.entry)
			cl.entry.release(useRef, 1)
			if cl.entry.owner != c {
				c.keep(cl.entry)
			}
		}
	}
	c.work &^= needsReleaseUses
}

// eachReleasedEdge calls f for each edge that leaves an entry which is marked for removal.
func (c *Construct) eachReleasedEdge(f func(*link)) {
	for _, e := range c.removals {
		if e.links != nil {
			for it := range e.links.All() {
				if it.Value.edge != noEdge {
					f(&it.Value)
				}
			}
		}
	}
}

// A releasedCount is the amount by which an Exit has lowered a dynamic or hold count.
type releasedCount struct {
	handle
	kind refKind
	n    uint64
}

// undoExit restores the counts, edges and entries that an Exit has released.
func (c *Construct) undoExit() {
	g := guard{table: c.table}
	defer g.unlock()
	for _, r := range c.released {
		g.lockPrimary(r.entry)
		if r.valid() {
			r.entry.retain(r.kind, r.n)
		}
	}
	c.eachReleasedEdge(func(l *link) {
		g.lockPrimary(l.target)
		if l.handle().valid() {
			l.retain()
		}
	})
	for _, e := range c.removals {
		g.lockPrimary(e)
		g.primaryShard(e).publish(e)
	}
	c.removals = cleared(c.removals)
}
