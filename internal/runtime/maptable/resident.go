package maptable

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/rtl"
)

// MaxResidentClauses is the most clauses that a ResidentLaunch has room for.
const MaxResidentClauses = 16

// A ResidentLaunch is the fast path for a kernel whose data is present before it starts, and
// stays mapped after it ends. It only raises and lowers counts. It remembers its entries from
// one launch to the next, because a kernel is usually launched on the same data many times.
//
// Call Start, Add each clause, and call Begin. If any of them reports false, nothing has
// changed, and the caller uses a Construct.
type ResidentLaunch struct {
	table   *Table
	shards  shardSet // the shards in which the clauses begin
	clauses []residentClause
}

type residentClause struct {
	begin, end uintptr
	offset     rtl.Ptr // from a host address to its device address
	handle
	released uint64 // how much End has lowered the dynamic count: 0 if `delete` had reset it
	shard    uint8  // the shard of begin
	writes   bool   // the clause has From
	counts   bool   // this is the first clause in its entry, so it raises the counts
}

func (r *residentClause) contains(host, size uintptr) bool {
	return r.begin <= host && host+size <= r.end
}

// Start forgets the clauses of the last launch, and reports whether t allows fast paths.
func (l *ResidentLaunch) Start(t *Table) bool {
	if l.table != t {
		l.table = t
		clear(l.clauses[:cap(l.clauses)])
	}
	l.clauses = l.clauses[:0]
	l.shards = 0
	return !t.needsGeneralPath()
}

// Add adds a clause, and reports whether the fast path can handle it.
func (l *ResidentLaunch) Add(host, size uintptr, typ Type) bool {
	n := len(l.clauses)
	if n == MaxResidentClauses || size == 0 || typ&^usualKernelTypes != 0 {
		return false
	}
	if n == cap(l.clauses) {
		l.clauses = append(l.clauses, residentClause{})
	}
	l.clauses = l.clauses[:n+1]
	r := &l.clauses[n]
	r.begin, r.end, r.shard, r.writes = host, host+size, shardOf(host), typ&From != 0
	l.shards |= 1 << (r.shard % shardCount)
	return true
}

// Covering returns the number of a clause that contains size bytes at host, or -1. The argument
// likely is the number of the clause to try first.
func (l *ResidentLaunch) Covering(host, size uintptr, likely int) int {
	if likely < len(l.clauses) && l.clauses[likely].contains(host, size) {
		return likely
	}
	for i := range l.clauses {
		if l.clauses[i].contains(host, size) {
			return i
		}
	}
	return -1
}

// Begin is [Construct.Begin] if every clause lies in a mapped entry whose primary shard is the
// shard in which the clause begins. Otherwise it does nothing.
func (l *ResidentLaunch) Begin() (done bool) {
	clauses := l.clauses
	g := guard{table: l.table}
	g.relock(l.shards)
	for i := range clauses {
		r := &clauses[i]
		e := r.entry
		if e == nil || e.primary != r.shard || !r.valid() || r.begin-e.begin() >= e.size {
			// The entry of the last launch is not the right one.
			e = l.table.shards[r.shard%shardCount].at(r.begin)
			if e == nil || e.primary != r.shard {
				g.unlock()
				return false
			}
			r.handle = e.handle()
		}
		if e.state != entryMapped || r.end > e.end() {
			g.unlock()
			return false
		}
	}
	for i := range clauses {
		r := &clauses[i]
		e := r.entry
		r.offset = e.device - rtl.Ptr(e.begin())
		if r.writes {
			e.dirty = true
		}
		r.counts = !hasEntry(clauses[:i], e)
		if r.counts {
			e.retain(kernelRef, 1)
			e.retain(dynamicRef, 1)
		}
	}
	if g.locked != 0 {
		g.lowest(g.locked).fastPaths[fastLaunch]++
	}
	g.unlock()
	return true
}

func hasEntry(clauses []residentClause, e *entry) bool {
	for i := range clauses {
		if clauses[i].entry == e {
			return true
		}
	}
	return false
}

// Host returns the host range of clause n, between Begin and Release.
func (l *ResidentLaunch) Host(n int) (data unsafe.Pointer, size uintptr) {
	r := &l.clauses[n]
	return unsafe.Add(r.entry.host, r.begin-r.entry.begin()), r.end - r.begin
}

// Len returns the number of clauses.
func (l *ResidentLaunch) Len() int { return len(l.clauses) }

// Translate returns the device address for a host address in clause n.
func (l *ResidentLaunch) Translate(n int, host uintptr) rtl.Ptr {
	return rtl.Ptr(host) + l.clauses[n].offset
}

// End is [Construct.End] if every entry stays mapped without a copy back. Otherwise it does
// nothing, as happens when another goroutine has unmapped the data during the kernel. The
// caller must then begin a Construct with the same clauses, call [ResidentLaunch.Release],
// and end the Construct.
func (l *ResidentLaunch) End() (done bool) {
	clauses := l.clauses
	g := guard{table: l.table}
	g.relock(l.shards)
	for i := range clauses {
		r := &clauses[i]
		if !r.counts {
			continue
		}
		e := r.entry
		r.released = e.release(dynamicRef, 1)
		e.release(kernelRef, 1)
		// The fast path can end only if a mapping keeps the entry, or if a strong edge does and no
		// construct is at work on it. The copy back is then due later. Every other case needs
		// Construct.afterRelease.
		if !e.isKeptByMapping() && e.keepers(0)&^keptByWeakEdge != keptByStrongEdge {
			retainAgain(clauses[:i+1])
			g.unlock()
			return false
		}
	}
	g.unlock()
	return true
}

// Release lowers the counts that Begin has raised. Call it after End has reported false, once a
// Construct has begun with the same clauses and so keeps the entries.
func (l *ResidentLaunch) Release() {
	g := guard{table: l.table}
	g.relock(l.shards)
	for i := range l.clauses {
		if r := &l.clauses[i]; r.counts {
			r.entry.release(dynamicRef, 1)
			r.entry.release(kernelRef, 1)
		}
	}
	g.unlock()
}

// retainAgain undoes the release of the clauses. Their shards have stayed locked since.
func retainAgain(clauses []residentClause) {
	for i := range clauses {
		if r := &clauses[i]; r.counts {
			r.entry.retain(dynamicRef, r.released)
			r.entry.retain(kernelRef, 1)
		}
	}
}
