package maptable

import (
	"math/bits"

	"github.com/omptarget-go/omptarget/internal/base/interval"
)

// A guard holds shard locks, and keeps them from one entry to the next while they
// suffice. The function that makes a guard releases it.
type guard struct {
	table *Table
	held  shardSet
}

// hold locks at least set. It may let go of everything in between.
func (g *guard) hold(set shardSet) {
	if g.held&set != set {
		g.relock(set)
	}
}

func (g *guard) relock(set shardSet) {
	if g.held != 0 {
		g.release()
	}
	for rest := set; rest != 0; rest &= rest - 1 {
		g.lowest(rest).mu.Lock()
	}
	g.held = set
}

func (g *guard) release() {
	for ; g.held != 0; g.held &= g.held - 1 {
		g.lowest(g.held).mu.Unlock()
	}
}

func (g *guard) lowest(set shardSet) *shard {
	return &g.table.shards[bits.TrailingZeros32(uint32(set))%shardCount]
}

func (g *guard) home(e *entry) *shard { return &g.table.shards[e.home%shardCount] }

func (g *guard) holdHome(e *entry) { g.hold(1 << (e.home % shardCount)) }

// await sleeps, with no lock, for as long as h is valid and busy says so.
func (g *guard) await(h handle, busy func(*entry) bool) {
	if home := shardSet(1) << h.entry.home; g.held != home {
		g.relock(home)
	}
	for h.valid() && busy(h.entry) {
		s := g.home(h.entry)
		s.waiting++
		s.changed.Wait()
		s.waiting--
	}
}

// signal wakes those that await an entry of the locked shard.
func (s *shard) signal() {
	if s.waiting != 0 {
		s.changed.Broadcast()
	}
}

// at returns the entry that holds addr, an address of the locked shard, or nil.
func (s *shard) at(addr uintptr) *entry {
	if e := s.recent; e != nil && addr-e.begin() < e.size {
		return e
	}
	if it := s.entries.Next(addr); it != nil && it.Begin <= addr {
		s.recent = it.Value
		return it.Value
	}
	return nil
}

func (s *shard) unlist(e *entry) {
	s.entries.Delete(e.begin())
	s.recent = nil
}

// find returns the lowest entry that overlaps [begin, end), with its home locked.
// If there is none, all shards of the range are locked.
func (g *guard) find(begin, end uintptr) *entry {
	first := shardOf(begin)
	need := shardSet(1) << first
	for {
		g.hold(need)
		found := g.table.shards[first].entries.First(begin, end)
		if found == nil || found.Begin > begin {
			if set := shardsOf(begin, end); g.held&set != set {
				need |= set
				continue
			} else if set&(set-1) != 0 {
				found = g.first(set, begin, end)
			}
		}
		if found == nil {
			return nil
		}
		home := shardSet(1) << (found.Value.home % shardCount)
		if g.held&home != 0 {
			return found.Value
		}
		need |= home
	}
}

func (g *guard) first(set shardSet, begin, end uintptr) (found *interval.Item[*entry]) {
	for ; set != 0; set &= set - 1 {
		if it := g.lowest(set).entries.First(begin, end); it != nil && (found == nil || it.Begin < found.Begin) {
			found = it
		}
	}
	return found
}

// findPoint returns the entry that a zero-length section at addr belongs to: the
// one that holds addr, or else the next one up if its variable starts early enough.
func (g *guard) findPoint(addr uintptr) *entry {
	if e := g.find(addr, addr+1); e != nil || !g.table.offsets.Load() {
		return e
	}
	g.hold(allShards)
	if next := g.first(allShards, addr, ^uintptr(0)); next != nil && min(next.Value.base, next.Begin) <= addr {
		return next.Value
	}
	return nil
}

// findReady returns the entry for cl, which may only overlap it, if no construct
// other than self owns that entry.
func (g *guard) findReady(cl *Clause, self *Construct) (e *entry) {
	if cl.Size != 0 {
		e = g.find(cl.begin(), cl.end())
	} else if cl.Begin != nil {
		e = g.findPoint(cl.begin())
	}
	if e != nil && e.owner != nil && e.owner != self {
		return nil
	}
	return e
}

// newEntry returns a blank entry of the shard of begin, which is locked.
func (g *guard) newEntry(begin uintptr) *entry {
	home := shardOf(begin)
	s := &g.table.shards[home]
	last := len(s.spare) - 1
	if last < 0 {
		return &entry{home: home}
	}
	e := s.spare[last]
	s.spare[last] = nil
	s.spare = s.spare[:last]
	return e
}

// list enters e in its shards, which are locked.
func (g *guard) list(e *entry) {
	e.shards = shardsOf(e.begin(), e.end())
	for set := e.shards; set != 0; set &= set - 1 {
		g.lowest(set).entries.Insert(e.begin(), e.end(), e)
	}
	if e.base < e.begin() && !g.table.offsets.Load() {
		g.table.offsets.Store(true)
	}
}

// retire takes e, which the caller owns, out of the table, and recycles it.
func (g *guard) retire(e *entry) {
	g.hold(e.shards | 1<<e.home)
	for set := e.shards; set != 0; set &= set - 1 {
		g.lowest(set).unlist(e)
	}
	g.home(e).recycle(e)
}

func (s *shard) recycle(e *entry) {
	// Holders of a handle read home without a lock, so it is not written again.
	e.generation++
	if s.bequests != nil {
		s.forgetBequests(e)
	}
	e.host, e.owner, e.links, e.layout, e.name = nil, nil, nil, nil, ""
	e.dynamic, e.hold, e.running, e.strong, e.weak, e.pending, e.kernels, e.shards = 0, 0, 0, 0, 0, 0, 0, 0
	e.draining, e.hidden, e.told, e.pinned, e.whole, e.lasting = false, false, false, false, false, counted
	e.lead, e.tail, e.block, e.written = 0, 0, noBlock, false
	if len(s.spare) < maxSpare {
		s.spare = append(s.spare, e)
	}
	s.signal()
}

// disown makes e, which the caller owns, visible to everyone.
func (g *guard) disown(e *entry) {
	g.holdHome(e)
	e.owner, e.draining = nil, false
	g.home(e).signal()
}
