package maptable

import (
	"fmt"
	"math"
	"slices"

	"github.com/omptarget-go/omptarget/internal/base/invariants"
)

// The functions of this file run only in builds with the tag "invariants". Each panics if the
// table's state breaks a rule. A function that looks at an entry needs that entry's primary shard
// locked.

func checkTransition[S comparable](what string, from, to S, allowed []S) {
	if !slices.Contains(allowed, to) {
		invariants.Failf("%s goes from %v to %v", what, from, to)
	}
}

func (k refKind) String() string {
	return [...]string{"dynamic", "hold", "kernel", "pending", "use", "strong", "weak", "transfer"}[k]
}

// require panics with a description of e unless ok. problem completes the panic's sentence about e.
func (e *entry) require(ok bool, problem string) {
	if ok {
		return
	}
	counts := ""
	for kind := range refKinds {
		counts += fmt.Sprintf(" %v=%d", kind, e.count(kind))
	}
	invariants.Failf("the entry %q at [%#x, %#x) %s (state %v,%s)", e.name, e.begin(), e.end(), problem, e.state, counts)
}

func (e *entry) checkRetain(kind refKind, n uint64) {
	e.require(e.state != entryFree, "is retained after its removal")
	e.require(kind < firstTableRef || e.count(kind)+n <= math.MaxUint32, "has a count that overflows")
	e.require(kind != transferRef || !e.isOwned(), "is copied by a construct that does not own it")
	e.require(kind != kernelRef || e.state != entryRemoving, "is given to a kernel during its removal")
}

func (e *entry) checkRelease(kind refKind, n uint64) {
	e.require(e.state != entryFree, "is released after its removal")
	if kind >= firstTableRef && n > e.count(kind) {
		e.require(false, fmt.Sprintf("has a %v count that underflows", kind))
	}
}

// checkTransition checks that e may enter the state next, with the counts that it has.
func (e *entry) checkTransition(next entryState) {
	checkTransition("an entry", e.state, next, entryTransitions[e.state])
	switch next {
	case entryFilling:
		e.checkBlank()
	case entryMapped:
		e.require(e.count(transferRef) == 0, "becomes mapped with a transfer in flight")
	case entryCopyingBack:
		e.require(e.count(transferRef) != 0, "is copied back without a transfer")
		e.require(!e.isKeptByMapping(), "is copied back while a mapping is open")
	}
}

// checkBlank checks that nothing of an entry's earlier life is left in it.
func (e *entry) checkBlank() {
	blank := entry{primary: e.primary, generation: e.generation}
	// Whoever creates an entry sets these fields, so recycling leaves them alone.
	blank.size, blank.base, blank.device, blank.site, blank.index = e.size, e.base, e.device, e.site, e.index
	e.require(*e == blank, "is reused without having been reset")
}

// checkUnused checks that no construct will touch an entry that is about to be recycled.
func (e *entry) checkUnused() {
	e.require(e.count(kernelRef) == 0, "is recycled under a running kernel")
	e.require(e.count(useRef) == 0, "is recycled while a construct uses it")
	e.require(e.count(transferRef) == 0, "is recycled with a transfer in flight")
}

// check checks what holds for every listed entry whenever its primary shard is unlocked.
func (e *entry) check() {
	e.require(e.state != entryFree, "is listed after its removal")
	if e.isOwned() {
		return // Its owner changes it without a lock.
	}
	e.require(e.owner == nil, "has an owner in a state that has none")
	e.require(e.keepers(0) != 0, "has no reference, and nobody is removing it")
	e.require(e.lifetime == lifetimeCounted || e.count(dynamicRef) == 0, "has both an infinite and a finite dynamic count")
	e.require(e.state != entryCopyingBack || e.count(transferRef) != 0, "is copied back without a transfer")
	e.require(e.notified != notNotified, "is mapped without the plugin layer's knowledge")
}

// checkVacant checks that no entry overlaps e, which is about to be listed.
func (g *guard) checkVacant(e *entry) {
	e.require(e.shards == shardsOf(e.begin(), e.end()), "is listed in the wrong shard")
	e.require(g.locked&e.shards == e.shards, "is listed in a shard that is not locked")
	e.require(g.first(e.shards, e.begin(), e.end()) == nil, "overlaps another entry")
}

// checkTable checks every entry, and how the shards list it. All shards are locked.
func (g *guard) checkTable() {
	for i := range g.table.shards {
		var end uintptr
		for it := range g.table.shards[i].entries.All() {
			e := it.Value
			e.check()
			e.require(it.Begin == e.begin() && it.End == e.end(), "is listed under another range")
			e.require(it.Begin >= end, "overlaps another entry")
			e.require(e.primary == shardOf(e.begin()) && e.shards&(1<<i) != 0, "is listed in the wrong shard")
			for set := e.shards; set != 0 && int(e.primary) == i; set &= set - 1 {
				listed := g.lowest(set).entries.At(e.begin())
				e.require(listed != nil && listed.Value == e, "is missing from one of its shards")
			}
			end = it.End
		}
	}
}

// checkTransition checks that c may enter the state next, and has no unfinished work if it is being
// cleared.
func (c *Construct) checkTransition(next constructState) {
	checkTransition("a construct", c.state, next, constructTransitions[c.state])
	switch {
	case next == constructActive && c.state == constructAcquiring && c.numCreated != 0:
		invariants.Failf("a construct has created entries without being tentative")
	case next != constructCollecting:
	case len(c.removals) != 0:
		invariants.Failf("a construct ends with %d entries that it has yet to remove", len(c.removals))
	case len(c.kept)+len(c.usedCandidates)+len(c.copying) != 0:
		invariants.Failf("a construct ends with references that it has yet to release")
	case len(c.copies)+len(c.downloads) != 0:
		invariants.Failf("a construct ends with copies that it has yet to make")
	}
}

// checkExclusive checks what an exclusive kernel has assumed when it enqueued its copies back: that
// nothing else would keep the entries that it created.
func (c *Construct) checkExclusive() {
	g := guard{table: c.table}
	defer g.unlock()
	for i := range c.claims {
		if cl := &c.claims[i]; cl.flags&claimCreated != 0 {
			g.lockPrimary(cl.entry)
			cl.entry.require(cl.entry.keepers(0) == 0, "is still referenced after its exclusive kernel")
		}
	}
}
