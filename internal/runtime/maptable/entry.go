package maptable

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/interval"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/mapping"
	"github.com/omptarget-go/omptarget/rtl"
)

// An entry is one mapped range. Entries are recycled within their home shard.
// The fields that finding present data reads come first, and share a cache line.
type entry struct {
	// Set by the owner that fills the entry, and fixed from then on.
	host   unsafe.Pointer
	size   uintptr
	device rtl.Ptr // of host

	// Guarded by the home shard.
	dynamic, hold uint64
	owner         *Construct // that is filling or draining it, or nil
	kernels       uint32     // that have counted on it, and keep it even if that count is deleted
	pending       uint32     // how much of dynamic and hold is of constructs that may yet fail
	draining      bool       // which of the two the owner does

	home    uint8 // immutable
	lasting lasting
	hidden  bool // not listed in the table
	told    bool // DataMapped has succeeded
	pinned  bool // what it returned
	leaving bool // guarded by the home shard: it is being copied back for good, though not removed
	whole   bool // the storage around the range is the rest of a Go struct

	// Guarded by the home shard.
	written      bool   // by a kernel that would have copied it back, had it been the last
	strong, weak uint32 // edges to it; see cycle.go
	running      uint32 // constructs that keep it present while they work on it
	generation   uint32 // changes when it is recycled
	transfers    uint32 // constructs that copy it, which its removal waits for
	links        *interval.Map[link]

	// Set by the owner that fills the entry.
	claim      claimID // in the owner, while it is being filled
	shards     shardSet
	base       uintptr
	lead, tail uintptr // storage before and after the range
	block      pluginlayer.Block
	layout     *layout.Layout
	name       string
	site       site.Site
}

// lasting says why an entry's dynamic count is infinite.
type lasting uint8

const (
	counted lasting = iota
	global
	associated
)

func (e *entry) begin() uintptr { return uintptr(e.host) }
func (e *entry) end() uintptr   { return uintptr(e.host) + e.size }
func (e *entry) bytes() []byte  { return raw.View(e.host, e.size) }

func (e *entry) clause() *Clause {
	return &Clause{Begin: e.host, Size: e.size, Name: e.name, Layout: e.layout}
}

func (e *entry) contains(cl *Clause) bool { return e.begin() <= cl.begin() && cl.end() <= e.end() }

func (e *entry) translate(host uintptr) rtl.Ptr { return e.device + rtl.Ptr(host-e.begin()) }

// isCounted reports whether a mapping of e is sure to be open.
func (e *entry) isCounted() bool {
	return e.dynamic+e.hold > uint64(e.pending) || e.kernels > e.pending || e.lasting != counted
}

// wanted reports whether anything but edges keeps e.
func (e *entry) wanted() bool {
	return e.dynamic|e.hold|uint64(e.kernels|e.running)|uint64(e.lasting) != 0
}

// A handle names an entry that may have been recycled since.
type handle struct {
	entry      *entry
	generation uint32
}

func (e *entry) handle() handle { return handle{e, e.generation} }

// valid needs the entry's home locked.
func (h handle) valid() bool { return h.entry.generation == h.generation }

func (e *entry) snapshot() mapping.Entry {
	s := e.counts()
	s.Name, s.Source = describe(e.name, e.layout), e.site.Source()
	return s
}

// counts is snapshot without the parts that are slow to make.
func (e *entry) counts() mapping.Entry {
	return mapping.Entry{Host: e.begin(), Size: e.size, Device: e.device, Dynamic: e.dynamic, Hold: e.hold,
		Infinite: e.lasting != counted, Associated: e.lasting == associated, Reached: int(e.strong + e.weak), Name: e.name}
}
