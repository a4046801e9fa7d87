package maptable

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/rtl"
)

// A Construct is one execution of a directive. Call Start and add the clauses, in either
// order. Apply them with one of Enter, Exit, EndRegion and Update, or with Begin and End. Then
// call Clear. The zero Construct is ready for use, and a Construct that is reused allocates
// nothing. It belongs to one goroutine at a time. state.go draws its states.
type Construct struct {
	table   *Table
	device  Device
	site    site.Site
	unified bool // unified shared memory is required, so the device uses unmapped host memory directly
	// ofDirective says that the construct launches a directive's kernel.
	ofDirective bool

	state constructState
	mode  constructMode
	work  workSet
	types Type // the union of the types of all clauses

	items      []item // the clauses, and after them the memory that they reach or attach
	numClauses int    // how many of the items are clauses
	order      order  // sorts the items, and later the copies

	claims     []claim
	numCreated int             // how many of the claims have created their entries
	released   []releasedCount // what an Exit has released, for undoExit
	removals   []*entry        // the entries that the construct owns and will remove

	// deferSerial is the value of Table.deferSerial when the construct last read it. If the
	// construct fails to begin, it takes over only the copies back that were deferred after that.
	// See deferred.go.
	deferSerial uint64

	extra
}

// extra holds what only some constructs need, so that the others do not pay for clearing it.
// Code that stores something here which Clear must reset also sets needsClearExtra.
type extra struct {
	claimOf      map[handle]claimID // the claims on existing entries, once there are many claims
	attachments  []attachment
	attachAlways bool // one of the attachments has Always
	strided      []stridedItem
	initial      [][]byte // for a `declare target` variable: the bytes to upload for each item

	walker         layout.Walker
	visited        []visitedSet
	captured       map[itemID][]layout.Part // see CaptureHeaders
	walks          []walk
	references     []reference
	walkedExisting bool       // a walk has gone through an existing entry
	relinking      bool       // the construct has raised Table.relinksBegun, and not yet Table.relinksEnded
	swaps          []linkSwap // the links that the construct has replaced

	kept           []*entry        // the entries whose use count keep has raised
	skipped        []plannedCopy   // the copies back of survivors, to be made if the construct removes them after all
	candidates     []handle        // the entries that may be garbage in a cycle
	trials         []trial         // for collectCycles
	usedCandidates map[*entry]bool // the candidates whose use count the construct has raised

	copies    []plannedCopy
	relinks   uint64 // the value of Table.relinksEnded before the copies were planned
	patches   []patch
	copying   []*entry // the entries whose transfer count the construct has raised
	downloads []bufferedDownload
	scratch   []byte
}

// An itemID is an index into Construct.items, and a claimID is an index into Construct.claims.
type (
	itemID  int32
	claimID int32
)

const (
	noItem  itemID  = -1
	noClaim claimID = -1
)

var noBlock pluginlayer.Block

// An item is a clause, memory that a deep copy has reached from a clause, or one side of an
// attachment that addLookup has looked up.
type item struct {
	Clause
	claim claimID
	next  itemID // the next item of the same claim
}

// fits reports whether the item may use e, which it overlaps. An implicit clause makes do
// with the part that is mapped.
func (it *item) fits(e *entry) bool {
	return it.Size == 0 || it.Type&Implicit != 0 || e.contains(&it.Clause)
}

// Start says on which table and device the construct acts, and at which site it stands.
func (c *Construct) Start(t *Table, d Device, at site.Site) {
	c.table, c.device, c.site, c.unified = t, d, at, t.unified.Load()
}

// Add adds a clause, and returns its number for [Construct.Place].
func (c *Construct) Add(cl *Clause) int {
	return c.AddRange(cl.Begin, cl.Size, cl.Base, cl.Layout, cl.Name, cl.Type)
}

// AddRange is like Add, but takes the clause's fields as arguments, which saves building a Clause
// in memory.
func (c *Construct) AddRange(begin unsafe.Pointer, size, base uintptr, l *layout.Layout, name string, t Type) int {
	n := len(c.items)
	it := c.newItem()
	it.Begin, it.Size, it.Base, it.Layout, it.Name, it.Type = begin, size, base, l, name, t
	c.numClauses++
	c.types |= t
	if !l.IsPlain() {
		c.work |= needsWalk | needsClearExtra
	}
	return n
}

// Widen adds the bits t to the type of clause n. Call it in place of Add for a second clause with
// the same range.
func (c *Construct) Widen(n int, t Type) {
	c.items[n].Type |= t
	c.types |= t
}

// newItem appends a blank item to c.items. It need not zero the item, because Clear has zeroed the
// spare capacity.
func (c *Construct) newItem() *item {
	n := len(c.items)
	if n < cap(c.items) {
		c.items = c.items[:n+1]
	} else {
		c.items = append(withRoom(c.items, 1), item{})
	}
	it := &c.items[n]
	it.claim, it.next = noClaim, noItem
	return it
}

// Len returns the number of clauses.
func (c *Construct) Len() int { return c.numClauses }

// Clause returns the clause that Add numbered n.
func (c *Construct) Clause(n int) *Clause { return &c.items[n].Clause }

// Covering returns which of the first n clauses maps a kernel's parameter that refers to size
// bytes at host, or -1. It prefers a private clause that contains those bytes, and then any
// clause that contains them. Failing that, it takes a clause for a section or for members of the
// same variable. If partSuffices is set, the kernel can work on a part of the bytes,
// and any overlapping clause serves.
func (c *Construct) Covering(n int, host, size uintptr, partSuffices bool) int {
	containing, partial := -1, -1
	for i := range c.items[:n] {
		switch it := &c.items[i]; {
		case it.begin() <= host && host+size <= it.end():
			// Either this clause is private, or no clause is. In both cases no better one can
			// follow.
			if it.Type&Private == c.types&Private {
				return i
			}
			containing = i
		case it.Base == host || partSuffices && it.begin() < host+size && host < it.end():
			if partial < 0 || it.Type&Members != 0 {
				partial = i
			}
		}
	}
	if containing >= 0 {
		return containing
	}
	return partial
}

// A Placement says where the host range [Begin, End) lies on the device.
type Placement struct {
	Begin, End uintptr
	Device     rtl.Ptr // the device address of Begin
}

// Holds reports whether the placement contains size bytes at a host address.
func (p Placement) Holds(host, size uintptr) bool { return p.Begin <= host && host+size <= p.End }

// Translate returns the device address for a host address, by plain offset.
func (p Placement) Translate(host uintptr) rtl.Ptr { return p.Device + rtl.Ptr(host-p.Begin) }

// Place returns the device storage that Enter or Begin has given to clause n. It may be more than
// the clause asked for, or less if the clause is implicit or has zero length. There is none for a
// zero-length section that matched nothing, or for host memory that is used in place.
func (c *Construct) Place(n int) (p Placement, ok bool) {
	id := c.items[n].claim
	if id == noClaim {
		return Placement{}, false
	}
	cl := &c.claims[id]
	if e := cl.entry; c.isKernel() && e.wholeStruct {
		return Placement{cl.begin - e.padBefore, cl.end + e.padAfter, cl.device - rtl.Ptr(e.padBefore)}, true
	}
	return Placement{cl.begin, cl.end, cl.device}, true
}

// WritesOnlyNewEntries reports, after Begin, whether all the data that the kernel may write lies in
// entries that the construct has created.
func (c *Construct) WritesOnlyNewEntries() bool {
	for i := range c.items {
		if it := &c.items[i]; it.claim != noClaim && c.claims[it.claim].flags&claimCreated == 0 && it.Type&ReadOnly == 0 {
			return false
		}
	}
	return !c.unified
}

// Resident reports, after Begin, whether all the kernel's data was mapped already and no clause has
// Always, so that the launch needs no copies. Under unified shared memory it reports false.
func (c *Construct) Resident() bool {
	return c.numCreated == 0 && c.types&Always == 0 && !c.unified
}

// Clear makes the construct ready for reuse, and drops its pointers to the host's memory.
func (c *Construct) Clear() {
	c.setState(constructCollecting)
	if isOversized(c.items) { // The other lists grow with this one.
		c.order, c.claims, c.removals, c.copies, c.trials = order{}, nil, nil, nil, nil
	}
	c.items = cleared(c.items)
	if len(c.claims) != 0 {
		c.claims = cleared(c.claims)
	}
	if len(c.released) != 0 {
		c.released = cleared(c.released)
	}
	c.table, c.device = nil, nil
	if c.needs(needsClearExtra) {
		c.clearExtra()
	}
	c.mode, c.ofDirective = modeData, false
	c.work = 0
	c.numClauses, c.types, c.numCreated = 0, 0, 0
}

func (c *Construct) clearExtra() {
	c.walkedExisting, c.attachAlways = false, false
	c.claimOf, c.initial, c.captured = nil, nil, nil
	c.attachments, c.strided = cleared(c.attachments), cleared(c.strided)
	c.walks, c.references = cleared(c.walks), cleared(c.references)
	c.swaps, c.skipped = cleared(c.swaps), cleared(c.skipped)
	c.forgetVisits()
}
