package maptable

import (
	"math/bits"
	"unsafe"

	"github.com/omptarget-go/omptarget/rtl"
)

// A claim is a construct's record of one entry: which of its items lie in the entry, and what it
// has done to the entry's counts. However many items there are, each count changes once.
type claim struct {
	handle
	flags      claimFlags
	head, tail itemID // the list of the claim's items, linked by item.next
	firstItem  itemID // the lowest ID among its items
	types      Type   // the union of its items' types

	// These repeat fields of the entry, for use after the entry may have been recycled.
	begin, end uintptr
	device     rtl.Ptr
}

// claimFlags say what a construct has done to the entry of a claim.
type claimFlags uint8

const (
	claimCreated claimFlags = 1 << iota // it has created the entry
	claimDynamic                        // it has changed the dynamic count
	claimHold                           // it has changed the hold count
	claimUse                            // it has raised the use count
	claimKernel                         // it has raised the kernel count
	claimPending                        // it has marked its counts as pending
	claimMixed                          // it maps something other than plain bytes in the entry
)

// countFlag returns the flag of the count that a clause of type t selects.
func countFlag(t Type) claimFlags {
	if t&Hold != 0 {
		return claimHold
	}
	return claimDynamic
}

// raisedCounts returns how many of the dynamic and hold counts the claim has raised.
func (cl *claim) raisedCounts() uint64 {
	return uint64(bits.OnesCount8(uint8(cl.flags & (claimDynamic | claimHold))))
}

// markPending records that the claim's counts on an existing entry may yet be taken back. marked is
// the number of those counts that an earlier call has marked. If only pending counts remain after
// another construct's release, that construct copies the entry back, because this one may fail and
// never do so. The entry's primary shard is locked.
func (cl *claim) markPending(marked uint64) {
	cl.flags |= claimPending
	cl.entry.retain(pendingRef, cl.raisedCounts()-marked)
}

// use raises the use count of the claim's entry, whose primary shard is locked.
func (c *Construct) use(cl *claim) {
	cl.flags |= claimUse
	cl.entry.retain(useRef, 1)
	c.work |= needsReleaseUses
}

// findClaim returns the construct's claim on e, or noClaim. The primary shard of e is locked.
func (c *Construct) findClaim(e *entry) claimID {
	if e.owner == c && e.state == entryFilling {
		return claimID(e.index)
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

// claimExisting returns the claim on an entry that is in the table already, and adds
// the claim if the construct has none.
func (c *Construct) claimExisting(e *entry) claimID {
	if c.claimOf == nil && len(c.claims) > maxScanned {
		c.work |= needsClearExtra
		c.claimOf = map[handle]claimID{}
		for i := range c.claims {
			if c.claims[i].flags&claimCreated == 0 {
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

// clip returns the part of an item that lies in the claim's entry. Only an implicit
// clause can reach beyond its entry.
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
