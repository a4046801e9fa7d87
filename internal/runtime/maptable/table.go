package maptable

import (
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/base/interval"
	"github.com/omptarget-go/omptarget/internal/runtime/info"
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
	lender       StreamPool

	unified atomic.Bool // unified shared memory is required
	offsets atomic.Bool // some entry has started above its base

	bequests atomic.Uint64 // how often any have been made; it changes with all shards locked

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
	waiting int       // for changed

	bequests map[*entry][]bequest // nil unless there are any
	_        [24]byte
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
	// Streams is needed for EnterOne and ExitOne only.
	Streams StreamPool
}

// NewTable returns an empty table.
func NewTable(o Options) *Table {
	t := &Table{device: o.Device, log: o.Log, attachAlways: o.AttachAlways, observed: o.Observed, lender: o.Streams,
		associations: map[uintptr]association{}}
	for i := range t.shards {
		// Lists that start with whole cache lines share none with another shard's.
		t.shards[i].spare = make([]*entry, 0, 8)
		t.shards[i].entries.Reserve(8)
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
