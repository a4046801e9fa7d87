package maptable

import "slices"

// A copy back is left to whoever keeps the data longer. Through edges that may be a
// construct which then fails, and so has never mapped anything:
//
//	data map(tofrom: v) {      // v refers to itself
//	                           enter data map(to: v, huge)   // counts on v
//	}                          // v has an edge, so it is not copied
//	                           // out of memory: v goes
//
// The region cannot see that, and must not wait. So it holds an entry that is
// wanted without a sure count, and bequeaths its copies as it lets go. A construct
// that fails inherits those that were bequeathed while it ran, and makes them if their
// entries go with it.

// A bequest is a copy back of an entry that survives.
type bequest struct {
	move
	serial uint64 // see Table.bequests
}

// bequeath leaves all shards locked. The holds must go before they are unlocked, or a
// construct that begins too late to inherit could take their place.
func (c *Construct) bequeath(g *guard) {
	g.hold(allShards)
	c.inherit(g)
	serial := c.table.bequests.Add(1)
	for _, m := range c.passed {
		if e := m.entry; m.valid() && e.owner == nil && !e.isCounted() {
			s := g.home(e)
			if s.bequests == nil {
				s.bequests = map[*entry][]bequest{}
			}
			others := slices.DeleteFunc(s.bequests[e], func(b bequest) bool { return b.sameAs(&m) })
			s.bequests[e] = append(others, bequest{m, serial})
		}
	}
}

func (m *move) sameAs(o *move) bool {
	return m.host == o.host && m.size == o.size && m.layout == o.layout
}

// inherit adds new bequests to the copies that the construct has passed over, if it has failed.
func (c *Construct) inherit(g *guard) {
	if !c.failed || c.table.bequests.Load() == c.inherited {
		return
	}
	g.hold(allShards)
	for i := range c.table.shards {
		for _, list := range c.table.shards[i].bequests {
			for _, b := range list {
				if b.serial > c.inherited {
					c.usedExtra, c.passed = true, append(c.passed, b.move)
				}
			}
		}
	}
	c.inherited = c.table.bequests.Load()
}

// forgetBequests drops those of an entry that goes.
func (s *shard) forgetBequests(e *entry) {
	delete(s.bequests, e)
	if len(s.bequests) == 0 {
		s.bequests = nil
	}
}
