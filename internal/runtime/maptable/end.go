package maptable

import (
	"errors"

	"github.com/omptarget-go/omptarget/internal/base/invariants"
	"github.com/omptarget-go/omptarget/mapping"
)

// A mapping ends in three steps. The construct lowers its counts (this file), plans and makes the
// copies back (copyback.go), and removes the entries that nothing keeps (remove.go).

// Exit unmaps the clauses, for `target exit data`. If a copy back fails, the
// entries and their counts are as they were, and Exit can be tried again.
func (c *Construct) Exit() error {
	c.setMode(modeUndoable)
	if err := c.releaseClauses(); err != nil {
		return err
	}
	c.planCopiesBack(ifUnmapped)
	if len(c.copies) == 0 {
		return c.removeAndReleaseKept()
	}
	c.keepSurvivors()
	err := c.copyBack()
	if err != nil {
		c.undoExit()
		c.skipped = cleared(c.skipped)
	}
	return firstOf(err, c.removeAndReleaseKept())
}

// EndRegion unmaps the clauses at the end of `target data`. They are looked up again, as the region
// may have removed their entries. They are unmapped even if a copy back fails.
func (c *Construct) EndRegion() error {
	c.types &^= Present
	_ = c.releaseClauses() // Only Present can fail.
	return c.finish()
}

// End unmaps the clauses after Begin. It copies nothing back unless copyBack is set.
func (c *Construct) End(copyBack bool) error {
	if !copyBack {
		c.types &^= From | ReadOnly
	}
	if c.types.has(Always | From) {
		c.planAlways()
	}
	if c.mode == modeExclusive {
		_ = c.finishDownloads(nil) // No download is buffered; this only frees the scratch memory for reuse.
		c.markCreatedForRemoval()
	}
	if c.types&Delete != 0 && copyBack {
		c.applyDeletes()
	}
	c.startReleasing()
	c.releaseClaims(claimDynamic | claimHold | claimKernel | claimUse)
	if invariants.Enabled && c.mode == modeExclusive {
		c.checkExclusive()
	}
	return c.finish()
}

// startReleasing enters the state in which the construct lowers the counts of its clauses.
func (c *Construct) startReleasing() {
	next := constructReleasing
	if c.types&From != 0 {
		next = constructDeciding
	}
	c.setState(next)
}

// applyDeletes applies the Delete that a C mapper may put among a kernel's clauses. The kernel
// count, which Delete does not reset, still keeps the entries.
func (c *Construct) applyDeletes() {
	g := guard{table: c.table}
	defer g.unlock()
	for i := range c.items {
		if it := &c.items[i]; it.Type&Delete != 0 && it.claim != noClaim {
			if cl := &c.claims[it.claim]; cl.flags&claimKernel != 0 {
				g.lockPrimary(cl.entry)
				c.releaseClause(cl, it.Type)
			}
		}
	}
}

// finish makes the copies back, and removes the entries that nothing keeps any more. Unlike Exit,
// it restores nothing if a copy fails.
func (c *Construct) finish() error {
	c.planCopiesBack(ifUnreferenced)
	if len(c.copies) != 0 {
		if err := c.copyBack(); err != nil {
			c.skipped = cleared(c.skipped)
			return errors.Join(err, c.removeAndReleaseKept())
		}
	}
	if len(c.kept) == 0 {
		return c.remove()
	}
	return c.removeAndReleaseKept()
}

// checkPresent returns the error of the first clause that is not present as required.
func (c *Construct) checkPresent(g *guard) error {
	for i := range c.items {
		it := &c.items[i]
		if it.Type&Present == 0 {
			continue
		}
		switch e := g.findVisible(&it.Clause, c); {
		case e == nil && !c.unified:
			return c.Fail(&it.Clause, mapping.ErrNotPresent)
		case e != nil && !it.fits(e):
			return c.conflict(&it.Clause, e, overlapCause(it.Type))
		}
	}
	return nil
}

// match finds the entry that an exit or update of item i acts on. It returns the claim on that
// entry with its primary shard locked, or nil if there is no such entry.
func (c *Construct) match(g *guard, i int) *claim {
	it := &c.items[i]
	if it.Type&Private != 0 {
		return nil
	}
	e := g.findVisible(&it.Clause, c)
	if e == nil || !it.fits(e) {
		return nil
	}
	it.claim = c.claimExisting(e)
	return &c.claims[it.claim]
}

// releaseClauses looks up the entries of a data construct's clauses, and lowers their counts.
func (c *Construct) releaseClauses() error {
	g := guard{table: c.table}
	if c.types&Present != 0 {
		if err := c.checkPresent(&g); err != nil {
			g.unlock()
			return err
		}
	}
	if c.types.has(Always | From) {
		// These copies raise the transfer counts first. Once the counts are lowered, another
		// construct could remove the entries.
		for i := range c.items {
			c.match(&g, i)
		}
		g.unlock()
		c.planAlways()
	}
	c.startReleasing()
	for i := range c.items {
		if cl := c.match(&g, i); cl != nil {
			c.releaseClause(cl, c.items[i].Type)
		}
	}
	g.unlock()
	return nil
}

// refsToRelease returns the amount by which a clause of type t lowers its count.
func refsToRelease(t Type) uint64 {
	if t&Delete != 0 {
		return allRefs
	}
	return 1
}

// releaseClause lowers the count that a clause of type t selects, unless another clause of the
// construct has done so. The primary shard of the claim's entry is locked.
func (c *Construct) releaseClause(cl *claim, t Type) {
	e, flag := cl.entry, countFlag(t)
	if cl.flags&flag != 0 && t&Delete == 0 {
		return
	}
	cl.flags |= flag
	kind := dynamicRef
	if flag == claimHold {
		kind = holdRef
	}
	if n := e.release(kind, refsToRelease(t)); c.mode == modeUndoable {
		c.released = append(c.released, releasedCount{cl.handle, kind, n})
	}
	keepers := c.afterRelease(e)
	// An Exit copies back even what edges still keep, and another construct could drop those edges
	// and remove the entry before the copy is planned. So the claim raises the use count. Unlike a
	// call of keep, that does not stop this construct from removing the entry itself.
	if keepers&keptByEdge != 0 && c.mode == modeUndoable && c.state == constructDeciding && cl.flags&claimUse == 0 {
		c.use(cl)
	}
}

// releaseClaims lowers the chosen counts that begin has raised, and drops the edges of the links
// that the construct has replaced.
func (c *Construct) releaseClaims(chosen claimFlags) {
	g := guard{table: c.table}
	if c.needs(needsWalk) {
		// The entries that a deep copy has reached are released before the clauses' own entries.
		// Otherwise another construct could end the last mapping of a clause's entry, and find the
		// reached entries still in use.
		for i := range c.claims {
			if cl := &c.claims[i]; cl.flags&(claimUse|claimDynamic|claimHold) == claimUse {
				c.releaseClaim(&g, cl, claimUse)
				cl.flags &^= claimUse
			}
		}
	}
	for i := range c.claims {
		if cl := &c.claims[i]; cl.flags&chosen != 0 {
			c.releaseClaim(&g, cl, cl.flags&chosen)
		}
	}
	for i := range c.swaps {
		c.releaseEdge(&g, &c.swaps[i].old)
	}
	g.unlock()
}

// releaseClaim lowers the counts that flags name on the claim's entry, unless the entry has been
// recycled.
func (c *Construct) releaseClaim(g *guard, cl *claim, flags claimFlags) {
	e := cl.entry
	g.lockPrimary(e)
	if !cl.valid() {
		return
	}
	if flags&claimDynamic != 0 {
		e.release(dynamicRef, 1)
	}
	if flags&claimHold != 0 {
		e.release(holdRef, 1)
	}
	if flags&claimKernel != 0 {
		e.release(kernelRef, 1)
	}
	if flags&claimUse != 0 {
		e.release(useRef, 1)
	}
	if flags&claimPending != 0 {
		e.release(pendingRef, cl.raisedCounts())
	}
	if !e.isKeptByMapping() { // The test saves a call for each entry of most kernels.
		c.afterRelease(e)
	}
}

// releaseEdge lowers the edge count of a link's target, if the link is an edge.
func (c *Construct) releaseEdge(g *guard, l *link) {
	if l.edge == noEdge {
		return
	}
	e := l.target
	g.lockPrimary(e)
	isFilledByAnother := func(e *entry) bool { return e.state == entryFilling && e.owner != c }
	if l.handle().valid() && isFilledByAnother(e) {
		// This wait cannot deadlock: the owner has made a link to the entry, so it has
		// acquired all its entries and waits for no other construct.
		g.await(l.handle(), isFilledByAnother)
	}
	if l.handle().valid() {
		l.release()
		c.afterRelease(e)
	}
}

// afterRelease acts on an entry after the construct has lowered one of its counts. It marks the
// entry for removal if nothing keeps the entry any more. It returns what keeps the entry, or 0 if
// the entry has an owner. The entry's primary shard has been locked since the release.
func (c *Construct) afterRelease(e *entry) keeperSet {
	if e.isOwned() {
		return 0
	}
	keepers := e.keepers(0)
	if keepers&keptByConstruct != 0 {
		keepers = e.keepers(c.ownUses(e))
	}
	switch {
	case keepers == keptByMapping:
		return keepers
	case keepers == 0:
		c.markForRemoval(e)
		return keepers
	case keepers&keptByConstruct != 0:
		// The copy back may be this construct's to make. The other construct knows nothing of
		// that copy, and could remove the entry before the copy is planned.
		if c.state == constructDeciding {
			c.keep(e)
		}
	case keepers == keptByWeakEdge && e.links != nil:
		c.addCycleCandidate(e)
	}
	c.work |= needsPlanSurvivors
	return keepers
}

// ownUses returns the part of e's use count that does not stop this construct from removing e: what
// it has added for an Exit's claim, and for a cycle candidate. The primary shard of e is locked.
func (c *Construct) ownUses(e *entry) (n uint64) {
	if c.usedCandidates[e] {
		n++
	}
	if c.mode == modeUndoable && c.needs(needsReleaseUses) {
		if id := c.findClaim(e); id != noClaim && c.claims[id].flags&claimUse != 0 {
			n++
		}
	}
	return n
}
