package maptable

import (
	"cmp"
	"errors"

	"github.com/omptarget-go/omptarget/mapping"
)

// Exit unmaps the clauses, for `target exit data`. If a copy back fails, the
// entries and their counts are as they were, and Exit can be tried again.
func (c *Construct) Exit() error {
	c.undoable = true
	if err := c.lookUp(); err != nil {
		return err
	}
	c.planCopies(ifUncounted)
	if len(c.moves) == 0 {
		return c.releaseSurvivors()
	}
	c.holdSurvivors()
	err := c.copyBack()
	if err != nil {
		c.undoExit()
		c.passed = emptied(c.passed)
	}
	return firstOf(err, c.releaseSurvivors())
}

// EndRegion unmaps the clauses at the end of `target data`. They are looked up
// afresh, as the region may have deleted them. They are unmapped even if a copy
// back fails.
func (c *Construct) EndRegion() error {
	c.types &^= Present
	_ = c.lookUp() // Only Present can fail.
	return c.finish()
}

// End unmaps the clauses after Begin, and copies back if told to.
func (c *Construct) End(copyBack bool) error {
	if !copyBack {
		c.types &^= From | ReadOnly
	}
	if c.types.has(Always | From) {
		c.planAlways()
	}
	if c.alone {
		_ = c.deliver(nil) // Nothing is left to deliver; this takes the scratch memory back.
		c.condemnFresh()
	}
	if c.types&Delete != 0 && copyBack {
		c.resetDeleted()
	}
	c.deciding = c.types&From != 0
	c.release(claimDynamic | claimHold | claimKernel | claimRunning)
	return c.finish()
}

// resetDeleted applies the Delete that a C mapper may put among a kernel's clauses. The
// kernel still keeps the entries.
func (c *Construct) resetDeleted() {
	g := guard{table: c.table}
	defer g.release()
	for i := range c.items {
		if it := &c.items[i]; it.Type&Delete != 0 && it.claim != noClaim {
			if cl := &c.claims[it.claim]; cl.did&claimKernel != 0 {
				g.holdHome(cl.entry)
				c.lower(cl, it.Type)
			}
		}
	}
}

func (c *Construct) finish() error {
	c.planCopies(ifLeaving)
	if len(c.moves) != 0 {
		if err := c.copyBack(); err != nil {
			c.passed = emptied(c.passed)
			return errors.Join(err, c.releaseSurvivors())
		}
	}
	if len(c.held) == 0 {
		return c.remove()
	}
	return c.releaseSurvivors()
}

// checkPresent returns the error of the first clause that is not present as required.
func (c *Construct) checkPresent(g *guard) error {
	for i := range c.items {
		it := &c.items[i]
		if it.Type&Present == 0 {
			continue
		}
		switch e := g.findReady(&it.Clause, c); {
		case e == nil && !c.unified:
			return c.Fail(&it.Clause, mapping.ErrNotPresent)
		case e != nil && it.Size != 0 && it.Type&Implicit == 0 && !e.contains(&it.Clause):
			return c.conflict(&it.Clause, e, overlapCause(it.Type))
		}
	}
	return nil
}

// match finds the entry that an exit or update of item i acts on, if any, and
// returns the claim on it with its home locked.
func (c *Construct) match(g *guard, i int) *claim {
	it := &c.items[i]
	if it.Type&Private != 0 {
		return nil
	}
	e := g.findReady(&it.Clause, c)
	if e == nil || it.Size != 0 && it.Type&Implicit == 0 && !e.contains(&it.Clause) {
		return nil
	}
	it.claim = c.claimOlder(e)
	return &c.claims[it.claim]
}

// lookUp finds the entries of the clauses, and lowers their counts.
func (c *Construct) lookUp() error {
	g := guard{table: c.table}
	if c.types&Present != 0 {
		if err := c.checkPresent(&g); err != nil {
			g.release()
			return err
		}
	}
	if c.types.has(Always | From) {
		// These copies must be sure of their entries before the counts let go of them.
		for i := range c.items {
			c.match(&g, i)
		}
		g.release()
		c.planAlways()
	}
	c.deciding = c.types&From != 0
	for i := range c.items {
		if cl := c.match(&g, i); cl != nil {
			c.lower(cl, c.items[i].Type)
		}
	}
	g.release()
	return nil
}

// lower applies a clause of type t to the claim's entry, whose home is locked.
func (c *Construct) lower(cl *claim, t Type) {
	e, which := cl.entry, countOf(t)
	count, taken := &e.dynamic, &cl.dynamic
	if which == claimHold {
		count, taken = &e.hold, &cl.hold
	}
	step := min(*count, 1)
	if t&Delete != 0 {
		step = *count
	} else if cl.did&which != 0 {
		return
	}
	cl.did |= which
	*count -= step
	*taken += step
	c.reap(e)
	// An Exit copies back what only edges keep, and their holders could remove it before that
	// is planned. Unlike a hold, the pin does not stop this construct from removing it.
	if c.spared && c.undoable && c.deciding && e.owner == nil && e.strong+e.weak != 0 && !e.isCounted() && cl.did&claimRunning == 0 {
		c.pin(cl)
	}
}

// release takes back some of what begin has done to its claims, and drops the
// edges of the links that it has replaced.
func (c *Construct) release(what claimed) {
	g := guard{table: c.table}
	if c.deep {
		// What a value reaches is let go of first. Else another construct could take the
		// value's last count, and find the rest still in use.
		for i := range c.claims {
			if cl := &c.claims[i]; cl.did&(claimRunning|claimDynamic|claimHold) == claimRunning {
				c.releaseClaim(&g, cl, claimRunning)
				cl.did &^= claimRunning
			}
		}
	}
	for i := range c.claims {
		if cl := &c.claims[i]; cl.did&what != 0 {
			c.releaseClaim(&g, cl, cl.did&what)
		}
	}
	for i := range c.swaps {
		c.dropEdge(&g, &c.swaps[i].old)
	}
	g.release()
}

func (c *Construct) releaseClaim(g *guard, cl *claim, did claimed) {
	e := cl.entry
	g.holdHome(e)
	if !cl.valid() {
		return
	}
	if did&claimDynamic != 0 && e.dynamic != 0 {
		e.dynamic--
	}
	if did&claimHold != 0 && e.hold != 0 {
		e.hold--
	}
	if did&claimKernel != 0 {
		e.kernels--
	}
	if did&claimRunning != 0 {
		e.running--
	}
	if did&claimPending != 0 {
		e.pending -= cl.counts()
	}
	if !e.isCounted() {
		c.reap(e)
	}
}

// reap takes e, whose home is locked, for removal if nothing keeps it any more.
func (c *Construct) reap(e *entry) {
	switch {
	case e.isCounted() || e.owner != nil:
	case e.wanted() && !c.pinsAlone(e):
		// The copy back may be this construct's to make. What keeps e now could remove it
		// before that is planned, and knows nothing of the copy.
		c.spared = true
		if c.deciding {
			c.hold(e)
		}
	case e.strong != 0:
		c.spared = true
	case e.weak == 0:
		c.condemn(e)
	default:
		c.spared = true
		if e.links != nil {
			c.suspect(e)
		}
	}
}

// pinsAlone reports whether e, whose home is locked, is wanted only for pins that do not
// stop this construct from removing it: those of an Exit, and of a suspect.
func (c *Construct) pinsAlone(e *entry) bool {
	if e.dynamic|e.hold|uint64(e.kernels)|uint64(e.lasting) != 0 {
		return false
	}
	own := uint32(0)
	if c.suspected[e] {
		own++
	}
	if c.undoable && c.pinning {
		if id := c.findClaim(e); id != noClaim && c.claims[id].did&claimRunning != 0 {
			own++
		}
	}
	return e.running == own
}

func (c *Construct) condemn(e *entry) {
	e.owner, e.draining = c, true
	c.shared = c.shared || e.transfers != 0
	c.dying = append(roomy(c.dying, 1), e)
}

func (c *Construct) dropEdge(g *guard, l *link) {
	if l.edge == noEdge {
		return
	}
	e := l.target
	g.holdHome(e)
	filling := func(e *entry) bool { return e.owner != nil && e.owner != c && !e.draining }
	if l.handle().valid() && filling(e) {
		// Its owner has linked to it, so it is past waiting for anything.
		g.await(l.handle(), filling)
	}
	if l.handle().valid() {
		*l.counter()--
		c.reap(e)
	}
}

// cascade drops the edges of the dying entries, which may condemn more.
func (c *Construct) cascade() {
	g := guard{table: c.table}
	for next := 0; ; c.sweepCycles(&g) {
		for ; next < len(c.dying); next++ {
			if links := c.dying[next].links; links != nil {
				for l := range links.All() {
					c.dropEdge(&g, &l.Value)
				}
			}
		}
		if len(c.suspects) == 0 {
			break
		}
	}
	g.release()
}

// collect removes what the construct has let go of, without copying back.
func (c *Construct) collect() error {
	c.cascade()
	return c.remove()
}

// remove tells the plugin layer of the dying entries, frees their storage, and only
// then takes them out of the table: whoever maps their memory next finds it unlocked.
// It goes on after a failure.
func (c *Construct) remove() (err error) {
	if len(c.dying) == 0 {
		return nil
	}
	if c.shared {
		c.awaitTransfers()
	}
	if c.tracing() {
		c.traceRemovals()
	}
	if c.table.observed {
		c.observeDying()
	}
	shares := uint16(0)
	for i, e := range c.dying {
		if e.links != nil {
			e.links.Clear()
		}
		var failed error
		if e.told {
			failed = c.device.DataUnmapped(e.bytes(), e.pinned)
		}
		shares++
		if i+1 == len(c.dying) || c.dying[i+1].block != e.block {
			if e.block != noBlock {
				failed = cmp.Or(failed, c.device.FreeBlock(e.block, shares))
			}
			shares = 0
		}
		if failed != nil && err == nil {
			err = c.failOn(e, failed)
		}
	}
	g := guard{table: c.table}
	for i := len(c.dying) - 1; i >= 0; i-- {
		g.retire(c.dying[i])
	}
	g.release()
	c.dying = emptied(c.dying)
	return err
}

// awaitTransfers waits for the copies that others began before the entries died.
func (c *Construct) awaitTransfers() {
	g := guard{table: c.table}
	defer g.release()
	for _, e := range c.dying {
		g.holdHome(e)
		if e.transfers != 0 {
			g.await(e.handle(), func(e *entry) bool { return e.transfers != 0 })
		}
	}
	c.shared = false
}
