package maptable

import (
	"slices"

	"github.com/omptarget-go/omptarget/mapping"
)

// acquire finds or creates the entry of every item, and raises the counts that the clauses select.
//
// Nobody may see the counts of a construct that can still fail, unless they are marked as pending.
// So acquire starts with the shards of all clauses locked, and leaves them locked until it knows
// whether the construct can fail.
func (c *Construct) acquire() (err error) {
	c.setState(constructAcquiring)
	var shards shardSet
	for i := 0; i < len(c.items) && c.items[i].Size != 0 && shards != allShards; i++ {
		shards |= 1 << shardOf(c.items[i].begin())
	}
	g := guard{table: c.table}
	g.relock(shards)
	present := c.acquirePresent(&g)
	attaches := len(c.attachments) != 0 && (c.attachAlways || c.table.attachAlways)
	if present && c.types&Always == 0 && !attaches {
		g.unlock()
		return nil
	}
	c.setState(constructTentative)
	c.deferSerial = c.table.deferSerial.Load()
	for i := range c.claims {
		c.claims[i].markPending(0)
	}
	if c.needs(needsWalk) && c.initial == nil {
		g.unlock()
		err = c.walk()
		if err != nil {
			return err
		}
		present = c.acquirePresent(&g)
	}
	if !present {
		err = c.acquireInOrder(&g)
	}
	g.unlock()
	return err
}

// acquirePresent claims items for as long as each lies wholly in a mapped entry, and reports
// whether all did. It never waits for an entry, so it can take the items in any order.
func (c *Construct) acquirePresent(g *guard) bool {
	for i := range c.items {
		it := &c.items[i]
		if it.claim != noClaim {
			continue
		}
		if it.Size == 0 || it.Type&(Private|declared) != 0 {
			return false
		}
		primary := shardOf(it.begin())
		g.lock(1 << primary)
		e := c.table.shards[primary].at(it.begin())
		if e == nil || e.primary != primary || e.isOwned() || it.end() > e.end() {
			return false
		}
		isUsual := c.isKernel() && c.state == constructAcquiring && it.Type&^usualKernelTypes == 0 && e.state == entryMapped
		if !isUsual || c.claimOf != nil || len(c.claims) > maxScanned || c.findClaim(e) != noClaim {
			c.claimFitting(itemID(i), e)
			continue
		}
		// This is claimFitting written out for the commonest case: a kernel's first clause in an
		// entry, with only usualKernelTypes. That case is most of what a launch costs.
		id := itemID(i)
		it.claim = c.newClaim(e)
		cl := &c.claims[it.claim]
		cl.head, cl.tail, cl.firstItem = id, id, id
		cl.types, cl.flags = it.Type, claimDynamic|claimKernel
		e.retain(kernelRef, 1)
		e.retain(dynamicRef, 1)
		if it.Type&From != 0 {
			e.dirty = true
		}
	}
	return true
}

// acquireInOrder acquires the remaining items. It takes the items that may create an entry in
// address order, because they may have to wait for the owner of an entry.
func (c *Construct) acquireInOrder(g *guard) error {
	mayCreate := func(it *item) bool {
		return it.Size != 0 && it.Type&Private == 0 && (!c.unified || it.Type&Close != 0)
	}
	// An implicit clause makes do with the part that was mapped before this construct,
	// whichever other clauses it overlaps.
	for i := 0; c.types&Implicit != 0 && i < c.numClauses; i++ {
		if it := &c.items[i]; it.Type&(Implicit|Text) == Implicit && it.claim == noClaim && mayCreate(it) {
			if e := g.findVisible(&it.Clause, c); e != nil && !it.prefersOwnCopy(e) {
				c.claimFitting(itemID(i), e)
			}
		}
	}
	if len(c.items) > maxScanned { // Sorting many items takes too long to do with shards locked.
		g.unlock()
	}
	others := false
	c.order.reset(len(c.items))
	for i := range c.items {
		if it := &c.items[i]; it.claim == noClaim && mayCreate(it) {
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
		if it := &c.items[i]; it.claim == noClaim && !mayCreate(it) {
			err = c.acquireOther(g, itemID(i))
		}
	}
	return err
}

// acquireNext acquires the first item in order. If that item needs a new entry, the items that
// overlap it are acquired too, and share the entry. It returns the items that are left.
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
			// A transient layout copies only the fields that one kernel uses. If all the items have
			// such a layout, the entry is unlisted, because other constructs may need the missing
			// fields.
			transient := it.Layout.IsTransient() && !slices.ContainsFunc(order[1:n], func(k key) bool { return !c.items[k.item].Layout.IsTransient() })
			return order[n:], c.create(g, order[:n], end, transient)
		}
		if !e.isOwned() && e.begin() >= first.end && it.Type&Text == 0 {
			culprit := slices.IndexFunc(order, func(k key) bool { return k.end > e.begin() })
			return nil, c.conflict(&c.items[order[culprit].item].Clause, e, mapping.ErrOverlap)
		}
	}
	switch {
	case e.isOwned():
		g.await(e.handle(), (*entry).isOwned)
		return order, nil
	case it.Type&Text != 0 && !e.contains(&it.Clause), it.prefersOwnCopy(e):
		return order[1:], c.create(g, order[:1], first.end, true)
	}
	return order[1:], c.claimOverlapping(first.item, e)
}

// prefersOwnCopy reports whether an item should get an unlisted entry instead of a part of e. That
// is so if the item is only read and does not fit in e, and only running kernels have mapped e. If
// the program has made e resident, the item must use e.
func (it *item) prefersOwnCopy(e *entry) bool {
	if it.Type&(ReadOnly|From|Present) != ReadOnly || e.contains(&it.Clause) {
		return false
	}
	kernels := e.count(kernelRef)
	return kernels != 0 && e.count(dynamicRef) == kernels && e.count(holdRef) == 0 && e.lifetime == lifetimeCounted
}

// acquireOther acquires an item that adds no listed entry to the table: a private item, a
// zero-length item, or host memory that is used in place. Such items are acquired last, so they may
// find the construct's new entries. acquireOther must not wait for an entry, because it does not
// run in address order.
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
	e := g.findVisible(&it.Clause, c)
	switch {
	case it.Type&Present != 0 && !c.unified && (e == nil || e.owner == c):
		return c.Fail(&it.Clause, mapping.ErrNotPresent)
	case e == nil || it.Type&(lookupOnly|Text) != 0 && it.Size != 0 && !e.contains(&it.Clause):
		return nil
	}
	return c.claimOverlapping(id, e)
}

// claimOverlapping adds an item to the claim on an entry that it overlaps, or fails if the item
// cannot use that entry. The primary shard of e is locked.
func (c *Construct) claimOverlapping(id itemID, e *entry) error {
	it := &c.items[id]
	if !it.fits(e) {
		return c.conflict(&it.Clause, e, overlapCause(it.Type))
	}
	// A variable that is mapped already cannot be declared, unless only edges keep it: the deep
	// copy of another `declare target` variable may have reached it first.
	if it.Type&declared != 0 && e.keepers(0)&^keptByEdge != 0 {
		return c.conflict(&it.Clause, e, errDeclaredLate)
	}
	c.claimFitting(id, e)
	return nil
}

// claimFitting is claimOverlapping for an item that is known to fit.
func (c *Construct) claimFitting(id itemID, e *entry) {
	to := c.claimExisting(e)
	marked := c.claims[to].raisedCounts()
	cl := c.addToClaim(id, to)
	if c.state == constructTentative && cl.flags&claimCreated == 0 {
		cl.markPending(marked)
	}
	if e.state == entryCopyingBack {
		c.work |= needsAwaitCopiesBack
	}
	// Another goroutine can reset the dynamic or hold count with `delete` at any time. So a
	// construct that has more work to do on the entry also raises the use count.
	if cl.flags&(claimUse|claimKernel|claimCreated) == 0 && c.items[id].Type&(Always|reached|attached) != 0 {
		c.use(cl)
	}
}

// addToClaim adds an item to a claim, and raises the count that the item's type selects unless the
// construct has done so already.
func (c *Construct) addToClaim(id itemID, to claimID) *claim {
	it, cl := &c.items[id], &c.claims[to]
	it.claim = to
	if cl.head == noItem {
		cl.head, cl.firstItem = id, id
	} else {
		c.items[cl.tail].next = id
		cl.firstItem = min(cl.firstItem, id)
	}
	cl.tail = id
	cl.types |= it.Type
	if c.isKernel() && it.Type&From != 0 {
		cl.entry.dirty = true
	}
	if !it.Layout.IsPlain() {
		cl.flags |= claimMixed
	}
	count := countFlag(it.Type)
	if it.Type&(reached|lookupOnly) != 0 || cl.flags&count != 0 {
		return cl
	}
	cl.flags |= count
	if c.isKernel() && cl.flags&claimKernel == 0 {
		cl.flags |= claimKernel
		cl.entry.retain(kernelRef, 1)
	}
	if e := cl.entry; count == claimHold {
		e.retain(holdRef, 1)
	} else if it.Type&declared != 0 {
		e.lifetime = lifetimeGlobal
	} else {
		e.retain(dynamicRef, 1)
	}
	return cl
}

// create makes one entry for a run of overlapping items, which ends at the address end. Unless
// the entry is to be unlisted, the shards of its range are locked.
func (c *Construct) create(g *guard, run []key, end uintptr, unlisted bool) error {
	if c.types&Present != 0 && !c.unified {
		for _, k := range run {
			if it := &c.items[k.item]; it.Type&Present != 0 {
				return c.Fail(&it.Clause, mapping.ErrNotPresent)
			}
		}
	}
	first := &c.items[run[0].item]
	primary := shardOf(first.begin())
	g.lock(1 << primary)
	e := c.table.shards[primary].newEntry(primary)
	e.host, e.size, e.base, e.unlisted = first.Begin, end-first.begin(), first.Base, unlisted
	e.owner, e.layout, e.name, e.site = c, first.Layout, first.Name, c.site
	id := c.newClaim(e)
	e.index = int32(id)
	c.numCreated++
	var cl *claim
	for _, k := range run {
		cl = c.addToClaim(k.item, id)
	}
	cl.flags |= claimCreated
	if len(run) > 1 || cl.types&Members != 0 {
		c.addPadding(e, run)
		e.merged = true
	}
	if !unlisted {
		g.insert(e)
	}
	return nil
}

// maxAlignment is the strictest alignment that a device copy preserves.
const maxAlignment = 16

// addPadding gives e storage before and after its range. In
//
//	struct { int a, b; double c; } s;
//	map(s.b, s.c)
//
// the range starts 4 bytes into s. Copied to the start of an aligned block, c would lie at offset
// 4. So the copy starts 4 bytes into the block, which preserves each member's alignment. A Go
// struct gets room for all of itself, because a Go pointer to the struct must point into its
// storage.
func (c *Construct) addPadding(e *entry, run []key) {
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
				begin, end = min(begin, it.Base), max(end, it.Base+it.Layout.Size)
				e.wholeStruct = true
				alignment = maxAlignment
			}
		}
	}
	e.padBefore, e.padAfter = e.begin()-begin+begin%alignment, end-e.end()
}
