package maptable

import (
	"cmp"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// markForRemoval makes the construct the owner of e, which it will remove. The primary shard
// of e is locked.
func (c *Construct) markForRemoval(e *entry) {
	e.setState(entryRemoving)
	e.owner = c
	if e.count(transferRef) != 0 {
		c.work |= needsAwaitTransfers
	}
	c.removals = append(withRoom(c.removals, 1), e)
}

// markCreatedForRemoval gives up the entries that the construct has created and not published.
func (c *Construct) markCreatedForRemoval() {
	g := guard{table: c.table}
	for i := range c.claims {
		if cl := &c.claims[i]; cl.flags&claimCreated != 0 {
			g.lockPrimary(cl.entry)
			c.markForRemoval(cl.entry)
		}
	}
	g.unlock()
}

// cascade releases the edges that leave the entries which are marked for removal. That may
// mark more entries, whose edges it releases in turn.
func (c *Construct) cascade() {
	g := guard{table: c.table}
	next := 0
	for {
		for ; next < len(c.removals); next++ {
			if links := c.removals[next].links; links != nil {
				for l := range links.All() {
					c.releaseEdge(&g, &l.Value)
				}
			}
		}
		if len(c.candidates) == 0 {
			break
		}
		c.collectCycles(&g)
	}
	g.unlock()
}

// removeWithoutCopies removes the marked entries, and all that only they keep.
func (c *Construct) removeWithoutCopies() error {
	c.cascade()
	c.setState(constructFinishing)
	return c.remove()
}

// remove notifies the plugin layer of the marked entries and frees their storage. Only then does it
// take them out of the table, so whoever maps the same host memory next finds that memory no longer
// pinned. It goes on after a failure, and returns the first error.
func (c *Construct) remove() (err error) {
	if len(c.removals) == 0 {
		return nil
	}
	if c.needs(needsAwaitTransfers) {
		c.awaitTransfers()
	}
	if c.tracing() {
		c.traceRemovals()
	}
	if c.table.observed {
		c.observeRemovals()
	}
	shares := uint16(0) // Neighbours that share a block free their shares in one call.
	for i, e := range c.removals {
		if e.links != nil {
			e.links.Clear()
		}
		var failed error
		if e.notified != notNotified {
			failed = c.device.DataUnmapped(e.bytes(), e.notified == notifiedPinned)
		}
		shares++
		if i+1 == len(c.removals) || c.removals[i+1].block != e.block {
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
	for i := len(c.removals) - 1; i >= 0; i-- {
		g.remove(c.removals[i])
	}
	g.unlock()
	c.removals = cleared(c.removals)
	return err
}

// awaitTransfers waits for the copies that other constructs began before this one marked the
// entries for removal.
func (c *Construct) awaitTransfers() {
	g := guard{table: c.table}
	defer g.unlock()
	isCopied := func(e *entry) bool { return e.count(transferRef) != 0 }
	for _, e := range c.removals {
		g.lockPrimary(e)
		if isCopied(e) {
			g.await(e.handle(), isCopied)
		}
	}
	c.work &^= needsAwaitTransfers
}

// keep raises the use count of e and adds e to c.kept, so that e stays in the table until
// removeAndReleaseKept. The primary shard of e is locked.
func (c *Construct) keep(e *entry) {
	e.retain(useRef, 1)
	c.kept = append(c.kept, e)
}

// removeAndReleaseKept removes the marked entries, and then lowers the use count of each entry in
// c.kept. If nothing else keeps such an entry by then, it is removed too.
func (c *Construct) removeAndReleaseKept() error {
	err := c.remove()
	for len(c.kept) != 0 {
		g := guard{table: c.table}
		if c.mayOweLateCopies() {
			c.deferCopies(&g)
		}
		for _, e := range c.kept {
			g.lockPrimary(e)
			e.release(useRef, 1)
			c.afterRelease(e)
		}
		g.unlock()
		c.kept = cleared(c.kept)
		if c.mayOweLateCopies() {
			c.setState(constructDeciding)
		}
		err = firstOf(err, c.removeLate())
	}
	return err
}

// mayOweLateCopies reports whether the construct may have to copy back an entry that it removes
// after it has made its planned copies.
func (c *Construct) mayOweLateCopies() bool { return len(c.skipped) != 0 || c.mode == modeRollback }

// removeLate removes the entries that the construct expected to stay in the table, or that nothing
// keeps once the construct has failed to begin. It first makes the copies back that were skipped
// for them.
func (c *Construct) removeLate() (err error) {
	c.cascade()
	if c.state == constructDeciding {
		c.setState(constructFinishing)
	}
	if len(c.removals) == 0 {
		return nil
	}
	g := guard{table: c.table}
	c.takeOverDeferred(&g)
	g.unlock()
	if len(c.skipped) != 0 {
		if c.mode == modeUndoable {
			c.setMode(modeData)
		}
		c.copies = append(c.copies, c.skipped...)
		c.skipped = cleared(c.skipped)
		c.plan(0, layout.Out, ifUnreferenced)
		err = c.copyBack()
	}
	return firstOf(err, c.remove())
}
