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

// An entry is one mapped range. Entries are recycled within their primary shard.
// The fields that a lookup of present data reads come first, and share a cache line.
type entry struct {
	// Set by the owner that fills the entry, and fixed from then on.
	host   unsafe.Pointer
	size   uintptr
	device rtl.Ptr // the device address of host

	primary uint8 // the index of the primary shard; immutable

	// Guarded by the primary shard.
	state      entryState
	lifetime   lifetime
	dirty      bool   // a kernel that maps the entry with From has run on it; see ReadOnly
	generation uint32 // changes when the entry is recycled
	refs       refCounts
	owner      *Construct // nil unless a Construct is filling or removing the entry
	links      *interval.Map[link]

	// Set by the owner that fills the entry.
	unlisted            bool // no shard lists the entry, so no lookup finds it
	wholeStruct         bool // the padding is the rest of a Go struct
	merged              bool // it was made for several items, so its layout may not describe all of it
	notified            notification
	index               int32    // of the owner's claim while the entry is being filled, and later of its trial
	shards              shardSet // the shards that list the entry
	base                uintptr  // where the variable starts; see Clause.Base
	padBefore, padAfter uintptr  // device storage around the range; see addPadding
	block               pluginlayer.Block
	layout              *layout.Layout
	name                string
	site                site.Site
}

// A lifetime says whether an entry's dynamic count is infinite, and why.
type lifetime uint8

const (
	lifetimeCounted    lifetime = iota // the dynamic count is finite
	lifetimeGlobal                     // a `declare target` variable
	lifetimeAssociated                 // an association with the program's own device memory
)

// A notification says what the plugin layer knows of an entry.
type notification uint8

const (
	notNotified      notification = iota
	notifiedUnpinned              // DataMapped has succeeded
	notifiedPinned                // DataMapped has succeeded, and found or made the host memory pinned
)

// notificationFor returns the notification for a call of DataMapped that has succeeded.
func notificationFor(pinned bool) notification {
	if pinned {
		return notifiedPinned
	}
	return notifiedUnpinned
}

func (e *entry) begin() uintptr { return uintptr(e.host) }
func (e *entry) end() uintptr   { return uintptr(e.host) + e.size }
func (e *entry) bytes() []byte  { return raw.View(e.host, e.size) }

// clause returns a clause for all of e, to name it in an error.
func (e *entry) clause() *Clause {
	return &Clause{Begin: e.host, Size: e.size, Name: e.name, Layout: e.layout}
}

func (e *entry) contains(cl *Clause) bool { return e.begin() <= cl.begin() && cl.end() <= e.end() }

// translate returns the device address for a host address, by its offset from the start of e.
func (e *entry) translate(host uintptr) rtl.Ptr { return e.device + rtl.Ptr(host-e.begin()) }

// A handle names an entry that may have been removed and recycled since.
type handle struct {
	entry      *entry
	generation uint32
}

func (e *entry) handle() handle { return handle{e, e.generation} }

// valid reports whether the entry has not been recycled. The entry's primary shard is locked.
func (h handle) valid() bool { return h.entry.generation == h.generation }

// snapshot describes e as programs see it.
func (e *entry) snapshot() mapping.Entry {
	s := e.summary()
	s.Name, s.Source = describe(e.name, e.layout), e.site.Source()
	return s
}

// summary is snapshot without the parts that are slow to compute.
func (e *entry) summary() mapping.Entry {
	return mapping.Entry{Host: e.begin(), Size: e.size, Device: e.device, Dynamic: e.count(dynamicRef), Hold: e.count(holdRef),
		Infinite: e.lifetime != lifetimeCounted, Associated: e.lifetime == lifetimeAssociated, Reached: int(e.edges()), Name: e.name}
}
