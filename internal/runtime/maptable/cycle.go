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
	internal uint64 // the edges to the entry from other entries on trial
	live     bool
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
	trials := map[*entry]trial{}
	var tried []*entry
	try := func(h handle) bool {
		e := h.entry
		// An entry without links is in no cycle. An owned entry is new, or is being removed already.
		if !h.valid() || e.isOwned() || e.links == nil {
			return false
		}
		if _, ok := trials[e]; !ok {
			trials[e] = trial{}
			tried = append(tried, e)
		}
		return true
	}
	for _, h := range c.candidates {
		if h.valid() && !h.entry.isOwned() && !c.keepIfRoot(h.entry) && h.entry.count(strongRef) == 0 {
			try(h)
		}
	}
	c.candidates = cleared(c.candidates)
	for i := 0; i < len(tried); i++ {
		for it := range tried[i].links.All() {
			if l := &it.Value; l.edge != noEdge && try(l.handle()) {
				// An entry that survives the trial may be kept by a weak edge only. So the edges
				// that leave it no longer prove their targets alive, and become weak too.
				l.release()
				l.edge = weakEdge
				l.retain()
				trials[l.target] = trial{internal: trials[l.target].internal + 1}
			}
		}
	}

	// An entry is live if something outside the trial keeps it, or if a live entry reaches it.
	var live []*entry
	markLive := func(e *entry) {
		if t, ok := trials[e]; ok && !t.live {
			trials[e] = trial{t.internal, true}
			live = append(live, e)
		}
	}
	for _, e := range tried {
		if c.keepIfRoot(e) || e.edges() > trials[e].internal {
			markLive(e)
		}
	}
	for i := 0; i < len(live); i++ {
		for it := range live[i].links.All() {
			if l := &it.Value; l.edge != noEdge && l.handle().valid() {
				markLive(l.target)
			}
		}
	}
	for _, e := range tried {
		if !trials[e].live {
			c.markForRemoval(e)
		}
	}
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
