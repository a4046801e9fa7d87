package maptable

import (
	"slices"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// planAlways plans the copies back that happen whatever the counts.
func (c *Construct) planAlways() {
	c.planClauses(ifPresent, func(it *item) bool { return it.Type.has(Always | From) })
}

// planClauses plans to copy back the clauses that are chosen, last first.
func (c *Construct) planClauses(r reach, chosen func(*item) bool) {
	from := len(c.moves)
	for i := c.clauses - 1; i >= 0; i-- {
		if it := &c.items[i]; it.claim != noClaim && chosen(it) {
			c.addMove(&c.claims[it.claim], it)
		}
	}
	c.plan(from, layout.Out, r)
}

// planCopies finds out what dies with the construct, and plans the copies back. It
// decides after all counts are down, so the order of the clauses cannot matter.
func (c *Construct) planCopies(r reach) {
	if len(c.dying) != 0 || len(c.suspects) != 0 {
		c.cascade()
	}
	if c.undoable && c.pinning {
		c.holdPinned()
	}
	c.deciding = false
	if c.tracing() {
		c.traceEnd()
	}
	if c.types&From != 0 && (len(c.dying) != 0 || c.spared) {
		c.planClauses(r, func(it *item) bool { return it.Type&(Always|From) == From })
	}
	if len(c.dying) != 0 && c.types&ReadOnly != 0 {
		c.planForOthers()
	}
}

// planForOthers plans to copy back what other kernels have written. See ReadOnly.
func (c *Construct) planForOthers() {
	from := len(c.moves)
	g := guard{table: c.table}
	for i := range c.items {
		if it := &c.items[i]; it.claim != noClaim && it.Type&(ReadOnly|Text) == ReadOnly {
			if cl := &c.claims[it.claim]; cl.storage&From == 0 {
				g.holdHome(cl.entry)
				if cl.valid() && cl.entry.written {
					c.addMove(cl, it)
				}
			}
		}
	}
	g.release()
	c.plan(from, layout.Out, ifLeaving)
}

func (c *Construct) copyBack() error {
	if !c.shared {
		return c.downloadAll()
	}
	// Others are copying entries that this construct removes, and its own copies must
	// come after theirs. They may be waiting likewise, so it ends its other copies first.
	own := slices.DeleteFunc(slices.Clone(c.moves), func(m move) bool { return !m.own })
	words := slices.Clone(c.words)
	c.moves = slices.DeleteFunc(c.moves, func(m move) bool { return m.own })
	err := c.downloadAll()
	c.awaitTransfers()
	if err != nil {
		return err
	}
	c.moves, c.words = own, words
	return c.wait(c.transfer(layout.Out))
}

func (c *Construct) downloadAll() error {
	if c.leaves {
		c.table.leaving.Lock()
		defer c.table.leaving.Unlock()
	}
	err := c.wait(c.transfer(layout.Out))
	c.endTransfers()
	return err
}

// holdSurvivors keeps what an Exit has let go of, but has not condemned, from being
// removed by others while the Exit may still be undone.
func (c *Construct) holdSurvivors() {
	g := guard{table: c.table}
	defer g.release()
	hold := func(h handle) {
		g.holdHome(h.entry)
		if h.valid() && h.entry.owner == nil {
			c.hold(h.entry)
		}
	}
	for i := range c.claims {
		hold(c.claims[i].handle)
	}
	c.eachDyingEdge(func(l *link) { hold(l.handle()) })
}

// holdPinned turns the pins of an Exit into holds, now that it knows what it removes itself.
func (c *Construct) holdPinned() {
	g := guard{table: c.table}
	defer g.release()
	for i := range c.claims {
		if cl := &c.claims[i]; cl.did&claimRunning != 0 {
			g.holdHome(cl.entry)
			cl.entry.running--
			if cl.entry.owner != c {
				c.hold(cl.entry)
			}
		}
	}
	c.pinning = false
}

// hold keeps e, whose home is locked, until releaseSurvivors.
func (c *Construct) hold(e *entry) {
	e.running++
	c.held = append(c.held, e)
}

func (c *Construct) eachDyingEdge(f func(*link)) {
	for _, e := range c.dying {
		if e.links != nil {
			for it := range e.links.All() {
				if it.Value.edge != noEdge {
					f(&it.Value)
				}
			}
		}
	}
}

// releaseSurvivors removes the dying entries, and then lets go of those that are held.
func (c *Construct) releaseSurvivors() error {
	err := c.remove()
	for len(c.held) != 0 {
		g := guard{table: c.table}
		if len(c.passed) != 0 || c.failed {
			c.bequeath(&g)
		}
		for _, e := range c.held {
			g.holdHome(e)
			e.running--
			c.reap(e)
		}
		g.release()
		c.held = emptied(c.held)
		err = firstOf(err, c.removeLate())
	}
	return err
}

// removeLate removes what dies after all, or with a construct that has failed. Its last user
// has left the copy back to this construct.
func (c *Construct) removeLate() (err error) {
	c.deciding = len(c.passed) != 0 || c.failed
	c.cascade()
	c.deciding = false
	if len(c.dying) == 0 {
		return nil
	}
	g := guard{table: c.table}
	c.inherit(&g)
	g.release()
	if len(c.passed) != 0 {
		c.moves, c.undoable = append(c.moves, c.passed...), false
		c.passed = emptied(c.passed)
		c.plan(0, layout.Out, ifLeaving)
		err = c.copyBack()
	}
	return firstOf(err, c.remove())
}

// undoExit brings back what Exit has let go of.
func (c *Construct) undoExit() {
	g := guard{table: c.table}
	defer g.release()
	for i := range c.claims {
		cl := &c.claims[i]
		g.holdHome(cl.entry)
		if cl.valid() {
			cl.entry.dynamic += cl.dynamic
			cl.entry.hold += cl.hold
		}
	}
	c.eachDyingEdge(func(l *link) {
		g.holdHome(l.target)
		if l.handle().valid() {
			*l.counter()++
		}
	})
	for _, e := range c.dying {
		g.disown(e)
	}
	c.dying = emptied(c.dying)
}
