package maptable

import (
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/envcfg"

	"github.com/omptarget-go/omptarget/internal/base/interval"
	"github.com/omptarget-go/omptarget/internal/runtime/info"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

const (
	// Addresses are assigned to shards in granules of 8 KiB. That is the smallest span of Go's
	// allocator, which gives each core spans of its own, so cores seldom share a shard.
	granuleBits = 13
	shardBits   = 5
	shardCount  = 1 << shardBits
	// maxFree is the most removed entries that a shard saves for reuse.
	maxFree = 512
)

// A Table is the mapped ranges of one device. It is safe for concurrent use.
type Table struct {
	// Immutable.
	device        int
	log           *info.Log
	generalTraces envcfg.InfoFlags // the trace flags that turn the fast paths off
	attachAlways  bool
	observed      bool
	streams       StreamPool

	unified     atomic.Bool // unified shared memory is required
	generalOnly atomic.Bool // unified or observed is set
	hasSections atomic.Bool // some entry has begun above the start of its variable

	// These decide which copies back check references: see stored.go.
	kernels                    atomic.Uint32 // the kernelKinds that have been launched
	relinksBegun, relinksEnded atomic.Uint64 // the constructs that have changed the links of existing entries

	dynamics atomic.Pointer[map[*layout.Dynamic]bool] // see dynamic.go

	// deferSerial counts the calls of deferCopies. It changes with all shards locked.
	deferSerial atomic.Uint64

	// copyBackMu serializes the rare copies back of entries that nobody owns, so that an older copy
	// cannot overwrite a newer one. No other operation takes this lock.
	copyBackMu sync.Mutex

	associationMu sync.Mutex              // guards associations; never locked together with a shard
	associations  map[uintptr]association // by host address

	_      [64]byte
	shards [shardCount]shard
}

// A shard lists the entries that touch its granules.
type shard struct {
	mu        sync.Mutex // guards the other fields, and the entries whose primary shard this is
	entries   interval.Map[*entry]
	lastFound *entry   // nil, or a listed entry that lookups try first
	free      []*entry // for reuse

	deferred  map[*entry][]deferredCopy // the deferred copies back of each entry, or nil if there are none
	fastPaths [fastPathKinds]uint64     // how often each fast path has been taken; tests read it
	waiting   int                       // how many goroutines wait on the condition changed

	// changed announces that an entry has lost its owner or its last transfer. It is seldom
	// touched, so it also serves as padding between the fields above and the next shard's cache
	// line.
	changed sync.Cond
}

// The kinds of fast path, as indices of shard.fastPaths.
const (
	fastEnter = iota
	fastExit
	fastLaunch
	fastPathKinds
)

// These pools recycle the nodes of the shards' lists and of the entries' links.
var (
	entryLeaves interval.Leaves[*entry]
	linkLeaves  interval.Leaves[link]
)

// Options configure a Table.
type Options struct {
	Device       int // the number of the device, for messages
	Log          *info.Log
	AttachAlways bool // attach even if neither the pointer's entry nor the pointee's is new
	Observed     bool // the Device of every construct is an *observe.Construct
	// Streams is needed for EnterOne and ExitOne only.
	Streams StreamPool
}

// testHookNewTable, if not nil, is called with each new table.
var testHookNewTable func(*Table)

// NewTable returns an empty table.
func NewTable(o Options) *Table {
	t := &Table{device: o.Device, log: o.Log, attachAlways: o.AttachAlways, observed: o.Observed, streams: o.Streams,
		generalTraces: envcfg.InfoAll, associations: map[uintptr]association{}}
	for i := range t.shards {
		// The initial capacities fill whole cache lines, so that the lists of two shards never
		// share a line.
		t.shards[i].free = make([]*entry, 0, 8)
		t.shards[i].entries.Reserve(8)
		t.shards[i].entries.Leaves = &entryLeaves
		t.shards[i].changed.L = &t.shards[i].mu
	}
	t.generalOnly.Store(o.Observed)
	if testHookNewTable != nil {
		testHookNewTable(t)
	}
	return t
}

// needsGeneralPath reports whether the fast paths are off. They write no trace, report nothing
// to tools, and know nothing of unified shared memory.
func (t *Table) needsGeneralPath() bool { return t.generalOnly.Load() || t.log.On(t.generalTraces) }

// RequireUnifiedMemory makes later constructs use host memory in place, unless that memory has an
// entry or the clause for it has Close.
func (t *Table) RequireUnifiedMemory() {
	t.generalOnly.Store(true)
	t.unified.Store(true)
}

// A shardSet has one bit for each shard.
type shardSet uint32

const allShards = ^shardSet(0)

// shardOf returns the shard of an address. Neighbouring granules have different shards.
// Each aligned group of shardCount granules starts at a pseudo-random shard. Otherwise an
// allocator that aligns its arenas would put the first object of every thread in the same shard.
func shardOf(addr uintptr) uint8 {
	granule := uint64(addr) >> granuleBits
	return uint8((granule + (granule>>shardBits)*0x9e3779b97f4a7c15>>(64-shardBits)) % shardCount)
}

// shardsOf returns the shards that the range [begin, end) touches.
func shardsOf(begin, end uintptr) shardSet {
	set := shardSet(1) << shardOf(begin)
	for g := begin>>granuleBits + 1; g <= (end-1)>>granuleBits && set != allShards; g++ {
		set |= 1 << shardOf(g<<granuleBits)
	}
	return set
}
