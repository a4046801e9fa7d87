package maptable

// An entry counts the edges that lead to it, and counting alone never frees a cycle. So there are
// two kinds of edge. Strong edges form no cycle: each leads to an entry that the deep copy found
// later than the edge's source, or that was in the table before. All other edges are weak.
//
// An entry with a strong edge to it lives as long as the source of that edge. An entry that is left
// with only weak edges may be part of a garbage cycle. It becomes a candidate, and collectCycles
// decides whether to remove it and all that it reaches. The method is trial deletion: among those
// entries, one is live only if something outside them keeps it, or a live entry reaches it. Trees
// and ordinary nested slices have no weak edges, and never need collectCycles.

// A trial is what collectCycles knows of one entry.
type trial struct {
	entry    *entry
	internal uint32 // the edges to the entry from other entries on trial
	live     bool
}

// trialOf returns the trial of e, or nil. The field e.index may be left over from an earlier use,
// so it counts only if it leads back to e. All shards are locked.
func (c *Construct) trialOf(e *entry) *trial {
	if int(e.index) < len(c.trials) && c.trials[e.index].entry == e {
		return &c.trials[e.index]
	}
	return nil
}

// try puts an entry on trial if it may be in a cycle, and returns its trial or nil.
func (c *Construct) try(h handle) *trial {
	e := h.entry
	// An entry without links is in no cycle. An owned entry is new, or is being removed already.
	if !h.valid() || e.isOwned() || e.links == nil {
		return nil
	}
	if c.trialOf(e) == nil {
		e.index = int32(len(c.trials))
		c.trials = append(withRoom(c.trials, 1), trial{entry: e})
	}
	return &c.trials[e.index]
}

// addCycleCandidate notes e for the next call of collectCycles. A construct that may have to copy e
// back raises e's use count until then. Otherwise another construct's collection could remove e
// without a copy back. The primary shard of e is locked.
func (c *Construct) addCycleCandidate(e *entry) {
	c.candidates = append(c.candidates, e.handle())
	mayCopyBack := c.state == constructDeciding || len(c.skipped) != 0
	if mayCopyBack && !c.usedCandidates[e] {
		if c.usedCandidates == nil {
			c.usedCandidates = map[*entry]bool{}
		}
		c.usedCandidates[e] = true
		e.retain(useRef, 1)
	}
}

// collectCycles marks for removal the candidates, and the entries that they reach, which are kept
// only by edges from one another. It locks the whole table, for a time that is linear in what the
// candidates reach.
func (c *Construct) collectCycles(g *guard) {
	g.lock(allShards)
	for e := range c.usedCandidates {
		e.release(useRef, 1)
	}
	c.usedCandidates = nil

	// Put the candidates on trial, and then all that they reach.
	c.trials = withRoom(c.trials, c.numCreated)
	for _, h := range c.candidates {
		if h.valid() && !h.entry.isOwned() && !c.keepIfRoot(h.entry) && h.entry.count(strongRef) == 0 {
			c.try(h)
		}
	}
	c.candidates = cleared(c.candidates)
	for i := 0; i < len(c.trials); i++ {
		for it := range c.trials[i].entry.links.All() {
			l := &it.Value
			if l.edge == noEdge {
				continue
			}
			if t := c.try(l.handle()); t != nil {
				// An entry that survives the trial may be kept by a weak edge only. So the edges
				// that leave it no longer prove their targets alive, and become weak too.
				l.release()
				l.edge = weakEdge
				l.retain()
				t.internal++
			}
		}
	}

	// An entry is live if something outside the trial keeps it, or if a live entry reaches it.
	var live []*entry
	markLive := func(t *trial) {
		if t != nil && !t.live {
			t.live = true
			live = append(live, t.entry)
		}
	}
	for i := range c.trials {
		if t := &c.trials[i]; c.keepIfRoot(t.entry) || t.entry.edges() > uint64(t.internal) {
			markLive(t)
		}
	}
	for i := 0; i < len(live); i++ {
		for it := range live[i].links.All() {
			if l := &it.Value; l.edge != noEdge && l.handle().valid() && !l.target.isOwned() {
				markLive(c.trialOf(l.target))
			}
		}
	}
	c.removals = withRoom(c.removals, len(c.trials)-len(live))
	for _, t := range c.trials {
		if !t.live {
			c.markForRemoval(t.entry)
		}
	}
	clear(c.trials)
	c.trials = c.trials[:0]
}

// keepIfRoot reports whether e is a root of the collection: something other than edges keeps it. If
// that is only another construct's work, this construct may still owe the copy back, and calls keep
// on e as afterRelease would.
func (c *Construct) keepIfRoot(e *entry) bool {
	keepers := e.keepers(c.ownUses(e))
	if keepers&keptByConstruct != 0 && c.state == constructDeciding {
		c.keep(e)
	}
	return keepers&^keptByEdge != 0
}
