package maptable

import (
	"slices"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/rtl"
)

// A Construct is one directive at work. Call Start, add the clauses, apply them
// with one of Enter, Exit, EndRegion, Update, or Begin and End, and
// call Clear. The zero Construct is ready for Start, and one that is reused
// allocates nothing. It belongs to one goroutine at a time.
type Construct struct {
	table   *Table
	device  Device
	site    site.Site
	unified bool // host memory is used in place

	items   []item // the clauses, and after them what they reach or attach
	clauses int    // how many of items are clauses
	types   Type   // of all clauses together
	deep    bool   // some clause may reach other memory
	kernel  bool
	alone   bool  // see BeginAlone
	order   order // of the items, and later of the moves

	claims  []claim
	fresh   int  // how many claims made their entry
	pinning bool // some claim has claimRunning

	tentative bool   // it may yet fail to begin, so its counts are pending
	failed    bool   // it has, and is being undone
	inherited uint64 // the bequests up to this serial are not its concern

	dying    []*entry // that the construct owns and will remove
	behind   bool     // a claimed entry was leaving
	leaves   bool     // it has marked an entry as leaving
	undoable bool     // it is an Exit
	deciding bool     // it is lowering counts, and has yet to plan its copies back
	spared   bool     // an entry has lost its last count, and stays all the same
	shared   bool     // one of them was being copied when it died

	// What only some constructs need is apart, so that the rest need not clear it.
	usedExtra bool
	extra
}

type extra struct {
	claimOf     map[handle]claimID // of older entries, when there are many claims
	attachments []attachment
	insists     bool // one of them has Always
	strided     []stridedItem
	initial     [][]byte // for a global: the bytes to upload for each item

	walker   layout.Walker
	visited  []visitedSet
	captured map[itemID][]layout.Part
	walks    []walk
	relinks  bool       // a walk went through an older entry
	swaps    []linkSwap // links of older entries that were replaced

	held      []*entry        // survivors that it keeps until its copies have ended
	passed    []move          // the copies of survivors, to be made anew if one dies after all
	suspects  []handle        // that may be garbage in a cycle
	suspected map[*entry]bool // those of them that it pins until they are swept

	moves      []move
	words      []patch
	copying    []*entry // whose transfers the construct has raised
	deliveries []delivery
	scratch    []byte
}

// An itemID is an index into Construct.items, and a claimID one into claims.
type (
	itemID  int32
	claimID int32
)

const (
	noItem  itemID  = -1
	noClaim claimID = -1
)

var noBlock pluginlayer.Block

// An item is a clause, or memory that one reaches.
type item struct {
	Clause
	claim claimID
	next  itemID // of the same claim

	// For what is reached: the reference to it.
	kind  layout.Kind
	moves layout.Moves
	cut   bool // it is a section that does not start where the reference points
	slot  uintptr
	len   int
}

// A claim is what a construct has done to one entry.
type claim struct {
	handle
	did        claimed
	head, tail itemID // its items
	rank       itemID // the earliest of them
	storage    Type   // of all of them together

	// Copies, for use after the entry may have gone.
	begin, end uintptr
	device     rtl.Ptr

	dynamic, hold uint64 // how much an exit has taken from each count
}

type claimed uint8

const (
	claimFresh   claimed = 1 << iota // made it
	claimDynamic                     // changed its dynamic count
	claimHold                        // changed its hold count
	claimRunning                     // keeps it present
	claimKernel                      // is one of its kernels
	claimPending                     // has marked its counts as pending
	claimMixed                       // maps something other than plain bytes in it
)

// countOf returns the count that a clause of type t selects.
func countOf(t Type) claimed {
	if t&Hold != 0 {
		return claimHold
	}
	return claimDynamic
}

// Start begins a construct that stands at the given place.
func (c *Construct) Start(t *Table, d Device, at site.Site) {
	c.table, c.device, c.site, c.unified = t, d, at, t.unified.Load()
}

// Add adds a clause, and returns its number for [Construct.Place].
func (c *Construct) Add(cl *Clause) int {
	return c.AddRange(cl.Begin, cl.Size, cl.Base, cl.Layout, cl.Name, cl.Type)
}

// AddRange is Add with the clause's fields in registers.
func (c *Construct) AddRange(begin unsafe.Pointer, size, base uintptr, l *layout.Layout, name string, t Type) int {
	n := len(c.items)
	it := c.grow()
	it.Begin, it.Size, it.Base, it.Layout, it.Name, it.Type = begin, size, base, l, name, t
	c.clauses++
	c.types |= t
	if !l.IsPlain() {
		c.deep, c.usedExtra = true, true
	}
	return n
}

// Widen is Add for a clause with the same range as clause n, which takes on its type.
func (c *Construct) Widen(n int, t Type) {
	c.items[n].Type |= t
	c.types |= t
}

// grow appends a blank item. Clear has left the spare ones zero.
func (c *Construct) grow() *item {
	n := len(c.items)
	if n < cap(c.items) {
		c.items = c.items[:n+1]
	} else {
		c.items = append(roomy(c.items, 1), item{})
	}
	it := &c.items[n]
	it.claim, it.next = noClaim, noItem
	return it
}

// Len returns the number of clauses.
func (c *Construct) Len() int { return c.clauses }

// Clause returns the clause that Add numbered n.
func (c *Construct) Clause(n int) *Clause { return &c.items[n].Clause }

// Covering returns the one of the first n clauses that says how a kernel's parameter
// for size bytes at host is mapped, or -1. That is a clause that contains them,
// private ones first; or else one for a section or members of that same variable;
// or else, if the kernel can do with a part, one that overlaps them.
func (c *Construct) Covering(n int, host, size uintptr, part bool) int {
	containing, partial := -1, -1
	for i := range c.items[:n] {
		switch it := &c.items[i]; {
		case it.begin() <= host && host+size <= it.end():
			if it.Type&Private == c.types&Private {
				return i
			}
			containing = i
		case it.Base == host || part && it.begin() < host+size && host < it.end():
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
	Device     rtl.Ptr // of Begin
}

// Holds reports whether size bytes at a host address are placed.
func (p Placement) Holds(host, size uintptr) bool { return p.Begin <= host && host+size <= p.End }

// Translate returns the device address for a host address, by plain offset.
func (p Placement) Translate(host uintptr) rtl.Ptr { return p.Device + rtl.Ptr(host-p.Begin) }

// Place returns the device storage that clause n was given by Enter or
// Begin. It may be more than the clause asked for, or for an implicit or
// zero-length clause less. There is none for a zero-length section that matched
// nothing, or for host memory that is used in place.
func (c *Construct) Place(n int) (p Placement, ok bool) {
	id := c.items[n].claim
	if id == noClaim {
		return Placement{}, false
	}
	cl := &c.claims[id]
	if e := cl.entry; c.kernel && e.whole {
		return Placement{cl.begin - e.lead, cl.end + e.tail, cl.device - rtl.Ptr(e.lead)}, true
	}
	return Placement{cl.begin, cl.end, cl.device}, true
}

// Resident reports whether a kernel that has begun moves no data, before or after.
func (c *Construct) Resident() bool {
	return c.fresh == 0 && c.types&Always == 0 && !c.unified
}

// isOversized reports whether a list is large, and its last use needed little of it.
// A large construct is often repeated, and fresh memory costs more than filling it.
func isOversized[T any](s []T) bool { return cap(s) > 1<<14 && len(s) < cap(s)/4 }

// roomy returns s with room for n more. It at least doubles, where append would copy a
// list of millions five times over.
func roomy[T any](s []T, n int) []T {
	if n > cap(s)-len(s) {
		return slices.Grow(s, max(n, len(s)))
	}
	return s
}

// emptied returns s with no elements, and with no pointers left behind in it.
func emptied[T any](s []T) []T {
	if isOversized(s) {
		return nil
	}
	clear(s)
	return s[:0]
}

// Clear makes the construct ready for Start, and lets go of the host's memory.
func (c *Construct) Clear() {
	if isOversized(c.items) { // The other lists grow with this one.
		c.order, c.claims, c.dying, c.moves = order{}, nil, nil, nil
	}
	c.items = emptied(c.items)
	if len(c.claims) != 0 {
		c.claims = emptied(c.claims)
	}
	c.table, c.device = nil, nil
	c.clauses, c.types, c.fresh, c.alone, c.deciding, c.tentative = 0, 0, 0, false, false, false
	c.failed = false
	c.deep, c.kernel, c.pinning, c.spared, c.behind, c.leaves, c.undoable = false, false, false, false, false, false, false
	if c.usedExtra {
		c.clearExtra()
	}
}

func (c *Construct) clearExtra() {
	c.usedExtra, c.relinks, c.insists, c.claimOf, c.initial, c.captured = false, false, false, nil, nil, nil
	c.attachments, c.strided = emptied(c.attachments), emptied(c.strided)
	c.walks, c.swaps, c.passed = emptied(c.walks), emptied(c.swaps), emptied(c.passed)
	c.forgetVisits()
}

// findClaim returns the construct's claim on e, whose home is locked.
func (c *Construct) findClaim(e *entry) claimID {
	if e.owner == c && !e.draining {
		return e.claim
	}
	h := e.handle()
	if c.claimOf != nil {
		if id, ok := c.claimOf[h]; ok {
			return id
		}
		return noClaim
	}
	for i := range c.claims {
		if c.claims[i].handle == h {
			return claimID(i)
		}
	}
	return noClaim
}

// maxScanned is the most claims that findClaim looks through one by one.
const maxScanned = 24

// claimOlder returns the claim on an entry that is in the table already.
func (c *Construct) claimOlder(e *entry) claimID {
	if c.claimOf == nil && len(c.claims) > maxScanned {
		c.usedExtra, c.claimOf = true, map[handle]claimID{}
		for i := range c.claims {
			if c.claims[i].did&claimFresh == 0 {
				c.claimOf[c.claims[i].handle] = claimID(i)
			}
		}
	}
	id := c.findClaim(e)
	if id == noClaim {
		id = c.newClaim(e)
		if c.claimOf != nil {
			c.claimOf[e.handle()] = id
		}
	}
	return id
}

func (c *Construct) newClaim(e *entry) claimID {
	n := len(c.claims)
	if n < cap(c.claims) {
		c.claims = c.claims[:n+1]
	} else {
		c.claims = append(c.claims, claim{})
	}
	cl := &c.claims[n]
	cl.entry, cl.generation, cl.head = e, e.generation, noItem
	cl.begin, cl.end, cl.device = e.begin(), e.end(), e.device
	return claimID(n)
}

// clip returns the part of it that lies in the claim's entry. Only an implicit
// clause has any other.
func (cl *claim) clip(it *item) (host unsafe.Pointer, size uintptr) {
	begin, end := max(it.begin(), cl.begin), min(it.end(), cl.end)
	if begin >= end {
		return nil, 0
	}
	if l := it.Layout; !l.IsPlain() { // whole elements only
		begin += (l.Size - (begin-it.begin())%l.Size) % l.Size
		end -= (end - it.begin()) % l.Size
		if begin >= end {
			return nil, 0
		}
	}
	return unsafe.Add(it.Begin, begin-it.begin()), end - begin
}
