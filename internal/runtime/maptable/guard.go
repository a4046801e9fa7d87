package maptable

import (
	"math/bits"

	"github.com/omptarget-go/omptarget/internal/base/invariants"

	"github.com/omptarget-go/omptarget/internal/base/interval"
)

// A guard holds shard locks. When its user goes on to another entry, the guard relocks only if that
// entry needs a shard which is not locked yet. The function that declares a guard unlocks it.
type guard struct {
	table  *Table
	locked shardSet
}

// lock makes sure that the shards of set are locked. To respect the lock order, it may first unlock
// all shards, so what the caller has read under them may be out of date.
func (g *guard) lock(set shardSet) {
	if g.locked&set != set {
		g.relock(set)
	}
}

// relock unlocks all shards, and locks those of set in ascending order.
func (g *guard) relock(set shardSet) {
	if g.locked != 0 {
		g.unlock()
	}
	for rest := set; rest != 0; rest &= rest - 1 {
		g.lowest(rest).mu.Lock()
	}
	g.locked = set
}

func (g *guard) unlock() {
	for ; g.locked != 0; g.locked &= g.locked - 1 {
		g.lowest(g.locked).mu.Unlock()
	}
}

// lowest returns the first shard of a set that is not empty.
func (g *guard) lowest(set shardSet) *shard {
	return &g.table.shards[bits.TrailingZeros32(uint32(set))%shardCount]
}

func (g *guard) primaryShard(e *entry) *shard { return &g.table.shards[e.primary%shardCount] }

func (g *guard) lockPrimary(e *entry) { g.lock(1 << (e.primary % shardCount)) }

// await sleeps, with no shard locked, for as long as h is valid and its entry is busy. It returns
// with the entry's primary shard locked.
func (g *guard) await(h handle, busy func(*entry) bool) {
	if primary := shardSet(1) << h.entry.primary; g.locked != primary {
		g.relock(primary)
	}
	for h.valid() && busy(h.entry) {
		s := g.primaryShard(h.entry)
		s.waiting++
		s.changed.Wait()
		s.waiting--
	}
}

// signal wakes the goroutines that await an entry of the locked shard.
func (s *shard) signal() {
	if s.waiting != 0 {
		s.changed.Broadcast()
	}
}

// at returns the entry that contains addr, or nil. The shard is that of addr, and is locked.
func (s *shard) at(addr uintptr) *entry {
	if e := s.lastFound; e != nil && addr-e.begin() < e.size {
		return e
	}
	if it := s.entries.Next(addr); it != nil && it.Begin <= addr {
		s.lastFound = it.Value
		return it.Value
	}
	return nil
}

func (s *shard) delete(e *entry) {
	s.entries.Delete(e.begin())
	s.lastFound = nil
}

// find returns the lowest entry that overlaps [begin, end), with its primary shard locked.
// If there is none, all shards of the range are locked.
func (g *guard) find(begin, end uintptr) *entry {
	first := shardOf(begin)
	need := shardSet(1) << first
	for {
		g.lock(need)
		found := g.table.shards[first].entries.First(begin, end)
		if found == nil || found.Begin > begin {
			if set := shardsOf(begin, end); g.locked&set != set {
				need |= set
				continue
			} else if set&(set-1) != 0 {
				found = g.first(set, begin, end)
			}
		}
		if found == nil {
			return nil
		}
		primary := shardSet(1) << (found.Value.primary % shardCount)
		if g.locked&primary != 0 {
			return found.Value
		}
		need |= primary
	}
}

// first returns the lowest entry that overlaps [begin, end) in the locked shards of set.
func (g *guard) first(set shardSet, begin, end uintptr) (found *interval.Item[*entry]) {
	for ; set != 0; set &= set - 1 {
		if it := g.lowest(set).entries.First(begin, end); it != nil && (found == nil || it.Begin < found.Begin) {
			found = it
		}
	}
	return found
}

// findPoint returns the entry that a zero-length section at addr belongs to. That is the entry
// which contains addr, or else the first entry above addr, if that entry's variable starts at or
// below addr.
func (g *guard) findPoint(addr uintptr) *entry {
	if e := g.find(addr, addr+1); e != nil || !g.table.hasSections.Load() {
		return e
	}
	g.lock(allShards)
	if next := g.first(allShards, addr, ^uintptr(0)); next != nil && min(next.Value.base, next.Begin) <= addr {
		return next.Value
	}
	return nil
}

// findVisible returns the entry for cl, which overlaps cl but need not contain it. An owned entry
// is visible only to its owner. self is the calling construct, or nil.
func (g *guard) findVisible(cl *Clause, self *Construct) (e *entry) {
	if cl.Size != 0 {
		e = g.find(cl.begin(), cl.end())
	} else if cl.Begin != nil {
		e = g.findPoint(cl.begin())
	}
	if e != nil && e.isOwned() && (e.owner != self || self == nil) {
		return nil
	}
	return e
}

// newEntry returns a blank entry in the state entryFilling, whose primary shard is s. The shard
// has the given index, and is locked.
func (s *shard) newEntry(index uint8) (e *entry) {
	if last := len(s.free) - 1; last < 0 {
		e = &entry{primary: index}
	} else {
		e = s.free[last]
		s.free[last] = nil
		s.free = s.free[:last]
	}
	e.setState(entryFilling)
	return e
}

// insert lists e in the shards of its range, which are locked.
func (g *guard) insert(e *entry) {
	e.shards = shardsOf(e.begin(), e.end())
	if invariants.Enabled {
		g.checkVacant(e)
	}
	for set := e.shards; set != 0; set &= set - 1 {
		g.lowest(set).entries.Insert(e.begin(), e.end(), e)
	}
	g.table.noteSection(e)
}

// noteSection sets hasSections if e begins above the start of its variable. From then on, findPoint
// also searches above an address.
func (t *Table) noteSection(e *entry) {
	if e.base < e.begin() && !t.hasSections.Load() {
		t.hasSections.Store(true)
	}
}

// remove takes e, which the caller owns, out of the table, and recycles it.
func (g *guard) remove(e *entry) {
	g.lock(e.shards | 1<<e.primary)
	for set := e.shards; set != 0; set &= set - 1 {
		g.lowest(set).delete(e)
	}
	g.primaryShard(e).recycle(e)
}

// recycle resets an entry that no shard lists any more, and saves it for reuse. s is its primary
// shard, and is locked. The field primary is never written again, because the holder of a stale
// handle reads it without a lock.
func (s *shard) recycle(e *entry) {
	if invariants.Enabled {
		e.checkUnused()
	}
	if e.hasRefs() {
		e.releaseAll()
	}
	e.setState(entryFree)
	e.generation++
	if s.deferred != nil {
		s.forgetDeferred(e)
	}
	e.host, e.owner, e.links, e.layout, e.name = nil, nil, nil, nil, ""
	e.lifetime, e.dirty, e.merged = lifetimeCounted, false, false
	e.unlisted, e.wholeStruct, e.notified, e.shards = false, false, notNotified, 0
	e.padBefore, e.padAfter, e.block = 0, 0, noBlock
	if len(s.free) < maxFree {
		s.free = append(s.free, e)
	}
	s.signal()
}

// publish makes e, which the caller owns, visible to everyone. s is its primary shard, and is locked.
func (s *shard) publish(e *entry) {
	e.setState(entryMapped)
	e.owner = nil
	s.signal()
}
