package maptable

import "slices"

// A construct leaves its copy back to whoever keeps the data longer. If an edge keeps the data, the
// edge may last only because of a construct which then fails to begin, and so has never mapped
// anything:
//
//	goroutine 1                goroutine 2
//	data map(tofrom: v) {                                    // v refers to itself
//	                           enter data map(to: v, huge)   // raises v's count
//	}                                                        // v has an edge, so it is not copied
//	                           out of memory                 // v is removed
//
// The region cannot know that the other construct will fail, and must not wait to find out. So the
// region calls keep on each entry that only a construct at work still needs. When the region
// releases those entries, it records in the table the copies back that it has skipped. A construct
// that fails takes over the copies that were deferred while it ran, and makes the copies of the
// entries that it removes.

// A deferredCopy is a copy back that was skipped, because its entry stayed in the table.
type deferredCopy struct {
	plannedCopy
	serial uint64 // the value of Table.deferSerial when it was recorded
}

// deferCopies records the construct's skipped copies, and leaves all shards locked. The caller must
// release the entries in Construct.kept before it unlocks the shards. Otherwise a construct that
// begins too late to take over the copies could become the last to keep those entries.
func (c *Construct) deferCopies(g *guard) {
	g.lock(allShards)
	c.takeOverDeferred(g)
	serial := c.table.deferSerial.Add(1)
	for _, p := range c.skipped {
		if e := p.entry; p.valid() && !e.isOwned() && !e.isKeptByMapping() {
			s := g.primaryShard(e)
			if s.deferred == nil {
				s.deferred = map[*entry][]deferredCopy{}
			}
			others := slices.DeleteFunc(s.deferred[e], func(d deferredCopy) bool { return d.sameAs(&p) })
			s.deferred[e] = append(others, deferredCopy{p, serial})
		}
	}
}

func (p *plannedCopy) sameAs(other *plannedCopy) bool {
	return p.host == other.host && p.size == other.size && p.layout == other.layout
}

// takeOverDeferred adds the newly deferred copies to the construct's skipped copies, if the
// construct has failed to begin.
func (c *Construct) takeOverDeferred(g *guard) {
	if c.mode != modeRollback || c.table.deferSerial.Load() == c.deferSerial {
		return
	}
	g.lock(allShards)
	for i := range c.table.shards {
		for _, list := range c.table.shards[i].deferred {
			for _, d := range list {
				if d.serial > c.deferSerial {
					c.work |= needsClearExtra
					c.skipped = append(c.skipped, d.plannedCopy)
				}
			}
		}
	}
	c.deferSerial = c.table.deferSerial.Load()
}

// forgetDeferred drops the deferred copies of an entry that is being recycled.
func (s *shard) forgetDeferred(e *entry) {
	delete(s.deferred, e)
	if len(s.deferred) == 0 {
		s.deferred = nil
	}
}
