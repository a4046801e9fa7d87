package maptable

// Edges are counted, and counting alone never frees a cycle. So there are two kinds.
// Strong edges form no cycle: they lead to entries that a deep copy found later, or
// that were there before. All others are weak. An entry with a strong edge to it is
// kept by whatever keeps the other end, and needs no thought. One that is left with
// only weak edges is a suspect, and sweepCycles decides about it and about all that
// it reaches. Trees and ordinary nested slices never get here.

// A trial is what sweepCycles knows of one entry.
type trial struct {
	inner uint32 // edges to it from entries on trial
	live  bool
}

// suspect notes e, whose home is locked, for the next sweep. A construct that may have to
// copy it back pins it until then, as another's sweep would remove it uncopied.
func (c *Construct) suspect(e *entry) {
	c.suspects = append(c.suspects, e.handle())
	if (c.deciding || len(c.passed) != 0) && !c.suspected[e] {
		if c.suspected == nil {
			c.suspected = map[*entry]bool{}
		}
		c.suspected[e] = true
		e.running++
	}
}

// sweepCycles condemns the entries that only suspects, or each other, keep. It
// locks the whole table, for a time linear in what the suspects reach.
func (c *Construct) sweepCycles(g *guard) {
	g.hold(allShards)
	for e := range c.suspected {
		e.running--
	}
	c.suspected = nil
	trials := map[*entry]trial{}
	var tried []*entry
	try := func(h handle) bool {
		e := h.entry
		// An entry without links is in no cycle. An owned one is alive, or is another's to remove.
		if !h.valid() || e.owner != nil || e.links == nil {
			return false
		}
		if _, ok := trials[e]; !ok {
			trials[e] = trial{}
			tried = append(tried, e)
		}
		return true
	}
	wanted := func(e *entry) bool {
		if !e.wanted() || c.pinsAlone(e) {
			return false
		}
		if c.deciding && !e.isCounted() { // See reap.
			c.hold(e)
		}
		return true
	}
	for _, h := range c.suspects {
		if h.valid() && h.entry.owner == nil && !wanted(h.entry) && h.entry.strong == 0 {
			try(h)
		}
	}
	c.suspects = emptied(c.suspects)

	for i := 0; i < len(tried); i++ {
		for it := range tried[i].links.All() {
			if l := &it.Value; l.edge != noEdge && try(l.handle()) {
				// A survivor may hang on a weak edge, so its own can vouch for nothing.
				*l.counter()--
				l.edge = weakEdge
				l.target.weak++
				trials[l.target] = trial{inner: trials[l.target].inner + 1}
			}
		}
	}

	var live []*entry
	keep := func(e *entry) {
		if t, ok := trials[e]; ok && !t.live {
			trials[e] = trial{t.inner, true}
			live = append(live, e)
		}
	}
	for _, e := range tried {
		if wanted(e) || e.strong+e.weak > trials[e].inner {
			keep(e)
		}
	}
	for i := 0; i < len(live); i++ {
		for it := range live[i].links.All() {
			if l := &it.Value; l.edge != noEdge && l.handle().valid() {
				keep(l.target)
			}
		}
	}
	for _, e := range tried {
		if !trials[e].live {
			c.condemn(e)
		}
	}
}
