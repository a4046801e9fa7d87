package maptable

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/info"
	"github.com/omptarget-go/omptarget/internal/interval"
)

const (
	// Memory is dealt out to the shards in granules. A granule is the smallest span
	// of Go's allocator, which gives each core spans of its own.
	granuleBits = 13
	shardBits   = 5
	shardCount  = 1 << shardBits
	// maxSpare bounds the entries that a shard keeps for reuse.
	maxSpare = 512
)

// A Table is the mapped ranges of one device. It is safe for concurrent use.
type Table struct {
	// Immutable.
	device       int
	log          *info.Log
	attachAlways bool
	observed     bool
	lender       Lender

	unified atomic.Bool // unified shared memory is required
	offsets atomic.Bool // some entry has started above its base

	// leaving makes the rare copies back of entries that nobody owns take turns, so that
	// an older one cannot land last. Nothing else waits for it.
	leaving sync.Mutex

	associationMu sync.Mutex              // guards associations; never held with a shard
	associations  map[uintptr]association // by host address

	_      [64]byte
	shards [shardCount]shard
}

type shard struct {
	mu      sync.Mutex // guards the rest, and the entries whose home this is
	entries interval.Map[*entry]
	recent  *entry // the last one found; it is listed here
	spare   []*entry
	changed sync.Cond // an entry has lost its owner or its last transfer
	_       [40]byte
}

var (
	entryLeaves interval.Leaves[*entry]
	linkLeaves  interval.Leaves[link]
)

// Options configure a Table.
type Options struct {
	Device       int // its number, for messages
	Log          *info.Log
	AttachAlways bool // attach even if neither side is new
	Observed     bool // the Device of every construct is an *observe.Construct
	// Lender is needed for EnterOne and ExitOne only.
	Lender Lender
}

// NewTable returns an empty table.
func NewTable(o Options) *Table {
	t := &Table{device: o.Device, log: o.Log, attachAlways: o.AttachAlways, observed: o.Observed, lender: o.Lender,
		associations: map[uintptr]association{}}
	for i := range t.shards {
		t.shards[i].entries.Leaves = &entryLeaves
		t.shards[i].changed.L = &t.shards[i].mu
	}
	return t
}

// RequireUnifiedMemory makes later constructs use host memory in place, unless it
// has an entry or their clause says Close.
func (t *Table) RequireUnifiedMemory() { t.unified.Store(true) }

// A shardSet has one bit for each shard.
type shardSet uint32

const allShards = ^shardSet(0)

// shardOf gives neighbouring granules different shards. Each aligned group of
// shardCount starts at a shard of its own, or allocators that align their arenas
// would send the first object of every thread to the same one.
func shardOf(addr uintptr) uint8 {
	granule := uint64(addr) >> granuleBits
	return uint8((granule + (granule>>shardBits)*0x9e3779b97f4a7c15>>(64-shardBits)) % shardCount)
}

func shardsOf(begin, end uintptr) shardSet {
	set := shardSet(1) << shardOf(begin)
	for g := begin>>granuleBits + 1; g <= (end-1)>>granuleBits && set != allShards; g++ {
		set |= 1 << shardOf(g<<granuleBits)
	}
	return set
}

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
		g.home(h.entry).changed.Wait()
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
	e.host, e.owner, e.links, e.layout, e.name = nil, nil, nil, nil, ""
	e.dynamic, e.hold, e.running, e.strong, e.weak, e.pending, e.kernels, e.shards = 0, 0, 0, 0, 0, 0, 0, 0
	e.draining, e.hidden, e.told, e.pinned, e.whole, e.lasting = false, false, false, false, false, counted
	e.lead, e.tail, e.block, e.written = 0, 0, noBlock, false
	if len(s.spare) < maxSpare {
		s.spare = append(s.spare, e)
	}
	s.changed.Broadcast()
}

// disown makes e, which the caller owns, visible to everyone.
func (g *guard) disown(e *entry) {
	g.holdHome(e)
	e.owner, e.draining = nil, false
	g.home(e).changed.Broadcast()
}
