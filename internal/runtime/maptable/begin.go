package maptable

import (
	"errors"
)

// A mapping begins in three steps. The construct finds or creates its entries (acquire.go),
// allocates and uploads the new ones (populate.go), and publishes them (this file).

// Enter maps the clauses, for `target enter data` or the start of `target data`.
func (c *Construct) Enter() error {
	if err := c.begin(); err != nil {
		return err
	}
	if c.needs(needsReleaseUses) || len(c.swaps) != 0 {
		return c.KeepMapped()
	}
	c.setState(constructFinishing)
	return nil
}

// Begin maps the clauses of a kernel. Their entries stay in the table until End or KeepMapped, even
// if another construct applies `delete` to them meanwhile.
func (c *Construct) Begin() error {
	c.setMode(modeKernel)
	return c.begin()
}

// KeepMapped takes the place of End. It leaves the clauses mapped, as Enter would have.
func (c *Construct) KeepMapped() error {
	c.setState(constructReleasing)
	c.releaseClaims(claimKernel | claimUse)
	return c.removeWithoutCopies()
}

// begin maps the clauses for Enter, Begin and BeginExclusive. If it fails, it undoes its work.
func (c *Construct) begin() error {
	if err := c.acquire(); err != nil {
		return c.undoBegin(err)
	}
	if len(c.attachments) != 0 {
		c.acquireAttachmentSides()
	}
	if c.table.observed {
		c.observeFound()
	}
	if c.mode == modeExclusive && !c.isWorthExclusive() {
		c.setMode(modeKernel)
	}
	if c.numCreated > 0 || c.types&(Always|attached) != 0 {
		if err := c.populate(); err != nil {
			return c.undoBegin(err)
		}
		c.endRelinking()
	} else if c.tracing() {
		c.traceBegin()
	}
	if c.state == constructTentative {
		c.publish()
	}
	c.setState(constructActive)
	if c.needs(needsAwaitCopiesBack) {
		c.awaitCopiesBack()
	}
	return nil
}

// publish makes the new entries visible to other constructs, all at once, and confirms the
// pending counts on existing entries.
func (c *Construct) publish() {
	var shards shardSet
	for i := range c.claims {
		shards |= 1 << c.claims[i].entry.primary
	}
	g := guard{table: c.table}
	g.lock(shards)
	for i := range c.claims {
		if cl := &c.claims[i]; cl.flags&claimCreated != 0 {
			if c.mode != modeExclusive {
				g.primaryShard(cl.entry).publish(cl.entry)
			}
		} else if cl.flags&claimPending != 0 && cl.valid() {
			cl.entry.release(pendingRef, cl.raisedCounts())
			if cl.entry.mayBeCopyingBack() {
				c.work |= needsAwaitCopiesBack
			}
		}
	}
	g.unlock()
}

// awaitCopiesBack waits until no other construct is copying a claimed entry back. Otherwise
// that older copy could arrive after this construct's own results, and overwrite them.
func (c *Construct) awaitCopiesBack() {
	g := guard{table: c.table}
	defer g.unlock()
	for i := range c.claims {
		g.await(c.claims[i].handle, (*entry).mayBeCopyingBack)
	}
}

// undoBegin takes back all that begin has done, and returns cause.
func (c *Construct) undoBegin(cause error) error {
	c.setMode(modeRollback)
	c.unlink()
	c.endRelinking()
	c.markCreatedForRemoval()
	c.setState(constructDeciding)
	c.releaseClaims(claimDynamic | claimHold | claimKernel | claimUse | claimPending)
	if err := firstOf(c.removeLate(), c.removeAndReleaseKept()); err != nil {
		return errors.Join(cause, err)
	}
	return cause
}
