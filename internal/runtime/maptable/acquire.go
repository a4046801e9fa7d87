package maptable

import (
	"slices"

	"github.com/omptarget-go/omptarget/mapping"
)

// acquire finds or makes the entry of every item that has none yet, and counts on it.
//
// Nobody may see the counts of a construct that can still fail unless they are marked as
// pending. So it starts with the homes of all clauses locked, until it knows which kind it is.
func (c *Construct) acquire() (err error) {
	var homes shardSet
	for i := 0; i < len(c.items) && c.items[i].Size != 0 && homes != allShards; i++ {
		homes |= 1 << shardOf(c.items[i].begin())
	}
	g := guard{table: c.table}
	g.relock(homes)
	present := c.acquirePresent(&g)
	if present && c.types&Always == 0 && (len(c.attachments) == 0 || !c.insists && !c.table.attachAlways) {
		g.release()
		return nil
	}
	c.tentative, c.inherited = true, c.table.bequests.Load()
	for i := range c.claims {
		c.claims[i].markPending(0)
	}
	if c.deep && c.initial == nil {
		g.release()
		err = c.walk()
		if err != nil {
			return err
		}
		present = c.acquirePresent(&g)
	}
	if !present {
		err = c.acquireInOrder(&g)
	}
	g.release()
	return err
}

// acquirePresent claims items for as long as they are simply present, which needs no
// order, and reports whether all were.
func (c *Construct) acquirePresent(g *guard) bool {
	for i := range c.items {
		it := &c.items[i]
		if it.claim != noClaim {
			continue
		}
		if it.Size == 0 || it.Type&(Private|declared) != 0 {
			return false
		}
		home := shardOf(it.begin())
		g.hold(1 << home)
		e := c.table.shards[home].at(it.begin())
		if e == nil || e.home != home || e.owner != nil || it.end() > e.end() {
			return false
		}
		if !c.kernel || c.tentative || it.Type&^(To|From|Present|Implicit|Close|ReadOnly) != 0 || e.leaving || c.claimOf != nil || len(c.claims) > maxScanned || c.findClaim(e) != noClaim {
			c.count(itemID(i), e)
			continue
		}
		// This is count for a kernel's usual clause, which is most of what a launch costs.
		it.claim = c.newClaim(e)
		cl := &c.claims[it.claim]
		cl.head, cl.tail, cl.rank, cl.storage, cl.did = itemID(i), itemID(i), itemID(i), it.Type, claimDynamic|claimKernel
		e.kernels++
		e.written = e.written || it.Type&From != 0
		if e.lasting == counted {
			e.dynamic++
		}
	}
	return true
}

func (c *Construct) acquireInOrder(g *guard) error {
	makes := func(it *item) bool {
		return it.Size != 0 && it.Type&Private == 0 && (!c.unified || it.Type&Close != 0)
	}
	// An implicit clause makes do with the part of it that was there before, whatever
	// else it overlaps.
	for i := 0; c.types&Implicit != 0 && i < c.clauses; i++ {
		if it := &c.items[i]; it.Type&(Implicit|Text) == Implicit && it.claim == noClaim && makes(it) {
			if e := g.findReady(&it.Clause, c); e != nil && !it.avoids(e) {
				c.count(itemID(i), e)
			}
		}
	}
	if len(c.items) > maxScanned {
		g.release()
	}
	others := false
	c.order.reset()
	for i := range c.items {
		if it := &c.items[i]; it.claim == noClaim && makes(it) {
			c.order.add(it.begin(), it.end(), itemID(i))
		} else if it.claim == noClaim {
			others = true
		}
	}
	order := c.order.sorted()
	c.claims = slices.Grow(c.claims, len(order))

	var err error
	for len(order) > 0 && err == nil {
		order, err = c.acquireNext(g, order)
	}
	for i := 0; others && i < len(c.items) && err == nil; i++ {
		if it := &c.items[i]; it.claim == noClaim && !makes(it) {
			err = c.acquireOther(g, itemID(i))
		}
	}
	return err
}

// acquireNext deals with the first of the items in order, and with those that
// share a new entry with it. It returns the rest.
func (c *Construct) acquireNext(g *guard, order []key) ([]key, error) {
	first := order[0]
	it := &c.items[first.item]
	e := g.find(first.begin, first.end)
	if e == nil {
		n, end := 1, first.end
		for ; n < len(order) && order[n].begin < end; n++ {
			end = max(end, order[n].end)
		}
		if end != first.end {
			e = g.find(first.begin, end)
		}
		if e == nil {
			transient := it.Layout.IsTransient() && !slices.ContainsFunc(order[1:n], func(k key) bool { return !c.items[k.item].Layout.IsTransient() })
			return order[n:], c.create(g, order[:n], end, transient)
		}
		if e.owner == nil && e.begin() >= first.end && it.Type&Text == 0 {
			culprit := slices.IndexFunc(order, func(k key) bool { return k.end > e.begin() })
			return nil, c.conflict(&c.items[order[culprit].item].Clause, e, mapping.ErrOverlap)
		}
	}
	switch {
	case e.owner != nil:
		g.await(e.handle(), func(e *entry) bool { return e.owner != nil })
		return order, nil
	case it.Type&Text != 0 && !e.contains(&it.Clause), it.avoids(e):
		return order[1:], c.create(g, order[:1], first.end, true)
	}
	return order[1:], c.join(first.item, e)
}

// avoids reports whether an item had better have a copy outside the table than a part
// of e. It is only read, and e is no section that the program has made resident, but
// what other kernels happen to be running on.
func (it *item) avoids(e *entry) bool {
	return it.Type&(ReadOnly|From|Present) == ReadOnly && !e.contains(&it.Clause) &&
		e.kernels != 0 && e.dynamic == uint64(e.kernels) && e.hold == 0 && e.lasting == counted
}

// acquireOther deals with an item that makes no entry in the table. It comes after
// those that do, so it may find theirs; and it must not wait, being out of order.
func (c *Construct) acquireOther(g *guard, id itemID) error {
	it := &c.items[id]
	if it.Type&Private != 0 {
		if it.Size == 0 {
			return nil
		}
		return c.create(g, []key{{it.begin(), it.end(), id}}, it.end(), true)
	}
	if it.Size == 0 && it.Type&reached != 0 {
		return nil
	}
	e := g.findReady(&it.Clause, c)
	switch {
	case it.Type&Present != 0 && !c.unified && (e == nil || e.owner == c):
		return c.Fail(&it.Clause, mapping.ErrNotPresent)
	case e == nil || it.Type&(glance|Text) != 0 && it.Size != 0 && !e.contains(&it.Clause):
		return nil
	}
	return c.join(id, e)
}

// join counts an item on an entry that it overlaps, whose home is locked.
func (c *Construct) join(id itemID, e *entry) error {
	it := &c.items[id]
	if it.Size != 0 && !e.contains(&it.Clause) && it.Type&Implicit == 0 {
		return c.conflict(&it.Clause, e, overlapCause(it.Type))
	}
	if it.Type&declared != 0 && e.wanted() { // Another global may have reached it first.
		return c.conflict(&it.Clause, e, errDeclaredLate)
	}
	c.count(id, e)
	return nil
}

// count is join for an item that is known to fit.
func (c *Construct) count(id itemID, e *entry) {
	to := c.claimOlder(e)
	marked := c.claims[to].counts()
	cl := c.enrol(id, to)
	if c.tentative && cl.did&claimFresh == 0 {
		cl.markPending(marked)
	}
	c.behind = c.behind || e.leaving
	// A count can be deleted under us, so whoever has more to do to the entry
	// keeps it present by other means.
	if cl.did&(claimRunning|claimKernel|claimFresh) == 0 && c.items[id].Type&(Always|reached|attached) != 0 {
		c.pin(cl)
	}
}

func (c *Construct) pin(cl *claim) {
	cl.did |= claimRunning
	cl.entry.running++
	c.pinning = true
}

// enrol adds an item to a claim, and raises the count that it selects unless the
// construct has done so already.
func (c *Construct) enrol(id itemID, to claimID) *claim {
	it, cl := &c.items[id], &c.claims[to]
	it.claim = to
	if cl.head == noItem {
		cl.head, cl.rank = id, id
	} else {
		c.items[cl.tail].next, cl.rank = id, min(cl.rank, id)
	}
	cl.tail = id
	cl.storage |= it.Type
	if c.kernel && it.Type&From != 0 {
		cl.entry.written = true
	}
	if !it.Layout.IsPlain() {
		cl.did |= claimMixed
	}
	count := countOf(it.Type)
	if it.Type&(reached|glance) != 0 || cl.did&count != 0 {
		return cl
	}
	cl.did |= count
	if c.kernel && cl.did&claimKernel == 0 {
		cl.did |= claimKernel
		cl.entry.kernels++
	}
	if e := cl.entry; count == claimHold {
		e.hold++
	} else if it.Type&declared != 0 {
		e.lasting = global
	} else if e.lasting == counted {
		e.dynamic++
	}
	return cl
}

// create makes one entry for a run of overlapping items. Unless it is to be hidden,
// the shards of its range are locked.
func (c *Construct) create(g *guard, run []key, end uintptr, hidden bool) error {
	if c.types&Present != 0 && !c.unified {
		for _, k := range run {
			if it := &c.items[k.item]; it.Type&Present != 0 {
				return c.Fail(&it.Clause, mapping.ErrNotPresent)
			}
		}
	}
	first := &c.items[run[0].item]
	g.hold(1 << shardOf(first.begin()))
	e := g.newEntry(first.begin())
	e.host, e.size, e.base, e.hidden = first.Begin, end-first.begin(), first.Base, hidden
	e.owner, e.layout, e.name, e.site = c, first.Layout, first.Name, c.site
	e.claim = c.newClaim(e)
	c.fresh++
	var cl *claim
	for _, k := range run {
		cl = c.enrol(k.item, e.claim)
	}
	cl.did |= claimFresh
	if len(run) > 1 || cl.storage&Members != 0 {
		c.surround(e, run)
	}
	if !hidden {
		g.list(e)
	}
	return nil
}

// maxAlignment is the strictest alignment that a device copy keeps.
const maxAlignment = 16

// surround gives e storage before and after its range. In
//
//	struct { int a, b; double c; } s;
//	map(s.b, s.c)
//
// the range starts 4 bytes into s. Copied to the start of an aligned block, c would
// lie at offset 4. So the copy starts as far into the block as the range does into
// its alignment. A Go struct gets room for all of itself, because a pointer to it
// must lie inside its storage.
func (c *Construct) surround(e *entry, run []key) {
	begin, end, alignment := e.begin(), e.end(), uintptr(1)
	if run[len(run)-1].begin != begin {
		alignment = maxAlignment
	}
	for _, k := range run {
		it := &c.items[k.item]
		e.base = min(e.base, it.Base)
		if it.Type&Members != 0 {
			if base := it.Base | maxAlignment; it.Layout == nil {
				alignment = max(alignment, base&-base)
			} else {
				begin, end, e.whole = min(begin, it.Base), max(end, it.Base+it.Layout.Size), true
				alignment = maxAlignment
			}
		}
	}
	e.lead, e.tail = e.begin()-begin+begin%alignment, end-e.end()
}
