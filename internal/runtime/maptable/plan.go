package maptable

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// A plannedCopy is a copy, in either direction, of a part of an entry that has been filled.
type plannedCopy struct {
	handle
	condition   copyCondition
	removing    bool  // the construct is removing the entry
	checked     bool  // the copy back checks the device's references: see stored.go
	first, last int32 // Construct.patches[first:last] are the links in the range
	host        unsafe.Pointer
	size        uintptr // 0 if the copy has been dropped from the plan
	layout      *layout.Layout
}

func (p *plannedCopy) begin() uintptr { return uintptr(p.host) }
func (p *plannedCopy) end() uintptr   { return uintptr(p.host) + p.size }

// isDirect reports whether every byte of the range is copied as it is, which needs no scratch buffer.
func (p *plannedCopy) isDirect() bool { return p.first == p.last && p.layout.IsPlain() }

// isEmpty reports whether the range has no byte to copy or to check.
func (p *plannedCopy) isEmpty() bool { return !p.layout.HasPlain() && !p.checked }

// addCopy plans to copy the part of an item that lies in the claim's entry.
func (c *Construct) addCopy(cl *claim, it *item) *plannedCopy {
	host, size := cl.clip(it)
	if size == 0 {
		return nil
	}
	c.copies = append(c.copies, plannedCopy{handle: cl.handle, host: host, size: size, layout: it.Layout})
	return &c.copies[len(c.copies)-1]
}

// notePatches records the links in a copy's range, so that the copy can treat those references
// specially after the shard is unlocked. The entry's primary shard is locked.
func (c *Construct) notePatches(p *plannedCopy) {
	if p.entry.links == nil {
		return
	}
	c.work |= needsClearExtra
	p.first = int32(len(c.patches))
	for l := range p.entry.links.Overlapping(p.begin(), p.end()) {
		c.patches = append(c.patches, patchOf(l))
	}
	p.last = int32(len(c.patches))
}

// A copyCondition says in which case a planned copy is made.
type copyCondition uint8

const (
	// ifPresent is for updates, and for clauses with Always.
	ifPresent copyCondition = iota
	// ifUnreferenced copies if neither a mapping nor an edge keeps the entry. Usually this
	// construct is then removing the entry. Otherwise another construct is about to remove it, and
	// will not copy it back.
	ifUnreferenced
	// ifUnmapped copies if no mapping keeps the entry, even if an edge does. Without it,
	//
	//	enter data map(to: s)      // reaches s.p
	//	exit data map(from: s.p)
	//	exit data map(delete: s)
	//
	// would lose the results.
	ifUnmapped
)

// holdsFor reports whether the condition holds for an entry that nobody owns. The entry's
// primary shard is locked.
func (condition copyCondition) holdsFor(e *entry) bool {
	switch condition {
	case ifUnreferenced:
		return e.keepers(0)&(keptByMapping|keptByEdge) == 0
	case ifUnmapped:
		return !e.isKeptByMapping()
	}
	return true
}

// plan decides which of c.copies[first:] are made. It drops the copies whose condition does not
// hold, and adds copies for all the data that the remaining ones reach. It follows the entries'
// links, because the host's references may have changed since the data was mapped. For each copy of
// an entry that the construct does not own, it raises the transfer count until endTransfers.
func (c *Construct) plan(first int, dir layout.Moves, condition copyCondition) {
	for i := first; i < len(c.copies); i++ {
		c.copies[i].condition = condition
	}
	if c.needs(needsWalk) && first < len(c.copies) {
		c.copies = withRoom(c.copies, len(c.removals)) // A deep copy usually copies all that it removes.
	}
	checked := c.checkedCopies(dir)
	if first == 0 && checked != checkNone {
		c.relinks = c.table.relinksEnded.Load()
	}
	g := guard{table: c.table}
	for i := first; i < len(c.copies); i++ {
		p := &c.copies[i]
		e := p.entry
		g.lockPrimary(e)
		switch {
		case !p.valid():
			p.size = 0
			continue
		case e.owner == c:
			// What this entry reaches is copied only if that is being removed too.
			p.condition = min(p.condition, ifUnreferenced)
			p.removing = true
		case e.isOwned() || !p.condition.holdsFor(e):
			c.noteSkipped(p)
			p.size = 0
			continue
		default:
			c.beginTransfer(e)
			if p.condition != ifPresent {
				c.beginUnownedCopyBack(p)
			}
		}
		p.checked = p.layout.HoldsReferences() && checked.includes(p)
		if e.links != nil {
			c.followLinks(i, dir)
		}
	}
	g.unlock()
	if len(c.visited) != 0 {
		c.forgetVisits()
	}
}

// beginTransfer makes the removal of e wait for endTransfers. The primary shard of e is locked.
func (c *Construct) beginTransfer(e *entry) {
	e.retain(transferRef, 1)
	c.copying = append(c.copying, e)
}

// beginUnownedCopyBack prepares the copy back of an entry that has lost its last mapping, but
// is not this construct's to remove. The entry's primary shard is locked.
func (c *Construct) beginUnownedCopyBack(p *plannedCopy) {
	// The edges that leave the entry will outlast this construct, so they must not stop the
	// copies of what the entry reaches.
	p.condition = ifUnmapped
	if p.entry.state != entryCopyingBack {
		p.entry.setState(entryCopyingBack)
	}
	c.work |= needsCopyBackLock
	c.noteSkipped(p) // A kernel may write the entry again before this construct releases it.
}

// endTransfers lowers the transfer counts that the construct has raised, so that removals can go
// on.
func (c *Construct) endTransfers() {
	if len(c.copying) == 0 {
		return
	}
	g := guard{table: c.table}
	for _, e := range c.copying {
		g.lockPrimary(e)
		e.release(transferRef, 1)
		if e.count(transferRef) == 0 {
			if e.state == entryCopyingBack {
				e.setState(entryMapped)
			}
			g.primaryShard(e).signal()
		}
	}
	g.unlock()
	c.copying = cleared(c.copying)
}

// noteSkipped remembers the copy of an entry that stays for now, if the construct may yet come
// to remove that entry. See removeLate.
func (c *Construct) noteSkipped(p *plannedCopy) {
	if c.mode == modeUndoable || len(c.kept) != 0 {
		c.work |= needsClearExtra
		c.skipped = append(c.skipped, *p)
	}
}

// hasFollowed reports whether followLinks has been through all that l leads to, with that condition.
func (c *Construct) hasFollowed(l *link, condition copyCondition) bool {
	seen := c.visitedRange(l.layout, Type(condition), uintptr(l.host))
	return seen != nil && uintptr(l.host)+l.size <= seen.End
}

// followLinks plans copies for what the links in the range of copy i lead to. The primary shard
// of that copy's entry is locked.
func (c *Construct) followLinks(i int, dir layout.Moves) {
	p := &c.copies[i]
	if p.layout.IsPlain() || dir == layout.In && p.layout.HasPlain() && !p.layout.HasMapper() {
		c.notePatches(p) // In the other cases, the layout already makes the copy skip the references.
	}
	if p.layout.IsPlain() {
		return
	}
	links, condition := p.entry.links, p.condition
	seen := true
	_ = c.visit(p.layout, Type(condition), noItem, p.begin(), p.end(), func(begin, end uintptr) error {
		seen = false
		for it := range links.Overlapping(begin, end) {
			if l := &it.Value; l.directions&dir != 0 && !(l.layout.HasRefs() && c.hasFollowed(l, condition)) {
				// The element is filled in place. Copying a struct that has just been built would
				// stall the CPU on those stores.
				c.copies = withRoom(c.copies, 1)[:len(c.copies)+1]
				next := &c.copies[len(c.copies)-1]
				next.entry, next.generation = l.target, l.generation
				next.condition, next.removing, next.checked = condition, false, false
				next.first, next.last = 0, 0
				next.host, next.size, next.layout = l.host, l.size, l.layout
			}
		}
		return nil
	})
	p = &c.copies[i]
	if seen || p.isEmpty() {
		p.size = 0
	}
}
