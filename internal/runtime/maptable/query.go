package maptable

import (
	"cmp"
	"iter"
	"slices"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/invariants"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/rtl"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/mapping"
)

// Find returns the entry that contains the byte at a host address. Its Source is not
// filled in.
func (t *Table) Find(host uintptr) (found mapping.Entry, ok bool) {
	g := guard{table: t}
	if e := g.find(host, host+1); e != nil && !e.isOwned() {
		found, ok = e.summary(), true
	}
	g.unlock()
	if ok && t.log.On(envcfg.InfoMappingExists) {
		t.traceExisting(found, &Clause{Size: 1}, host, suppressed, "")
	}
	return found, ok
}

// Attached takes the host address of a slice header, slot, and returns the host slice whose
// elements the device's copy of that header refers to. data is nil if no slice is attached there.
// ok is false if slot is not mapped, or if the attachment does not correspond to a host slice.
func (t *Table) Attached(slot uintptr) (data unsafe.Pointer, length int, ok bool) {
	g := guard{table: t}
	defer g.unlock()
	e := g.find(slot, slot+1)
	if e == nil || e.isOwned() {
		return nil, 0, false
	}
	if e.links != nil {
		if l := e.links.At(slot); l != nil && (l.Value.host != nil || l.Value.device != 0) {
			return l.Value.host, l.Value.len, l.Value.host != nil && l.Value.device != 0
		}
	}
	return nil, 0, true
}

// Entries lists the table by host address, as it is at one moment.
func (t *Table) Entries() []mapping.Entry {
	var list []mapping.Entry
	var sites []site.Site
	g := guard{table: t}
	g.lock(allShards)
	if invariants.Enabled {
		g.checkTable()
	}
	for e := range g.entries() {
		entry := e.summary()
		entry.Name = describe(e.name, e.layout)
		list = append(list, entry)
		sites = append(sites, e.site)
	}
	g.unlock()
	// Turning a site into a file and line is slow, so it is done with no lock held.
	for i := range list {
		if i > 0 && sites[i] == sites[i-1] {
			list[i].Source = list[i-1].Source
		} else {
			list[i].Source = sites[i].Source()
		}
	}
	slices.SortFunc(list, func(a, b mapping.Entry) int { return cmp.Compare(a.Host, b.Host) })
	return list
}

// entries yields each entry that is not owned, once. All shards are locked.
func (g *guard) entries() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for i := range g.table.shards {
			for it := range g.table.shards[i].entries.All() {
				if e := it.Value; int(e.primary) == i && !e.isOwned() && !yield(e) {
					return
				}
			}
		}
	}
}

// Overlapping calls visit for each part of the host range [begin, end) that is present, in order,
// with the device address of that part. The entry cannot go away during the call, and visit must
// not use the table.
func (t *Table) Overlapping(begin, end uintptr, visit func(begin, end uintptr, device rtl.Ptr)) {
	for begin < end {
		g := guard{table: t}
		e := g.find(begin, end)
		if e == nil {
			g.unlock()
			return
		}
		from := max(begin, e.begin())
		begin = min(end, e.end())
		if !e.isOwned() {
			visit(from, begin, e.translate(from))
		}
		g.unlock()
	}
}

// IsEmpty reports whether the table has no entries. It takes no lock, so it may miss an entry whose
// mapping does not happen before the call.
//
//go:norace
func (t *Table) IsEmpty() bool {
	for i := range t.shards {
		if !t.shards[i].entries.EmptyUnseen() {
			return false
		}
	}
	return true
}

// Kinds returns the kinds of value that the entries may hold. For a large table that is all kinds.
func (t *Table) Kinds() (kinds layout.KindSet) {
	const maxExamined = 256
	g := guard{table: t}
	defer g.unlock()
	examined := 0
	for i := range t.shards {
		g.lock(1 << i)
		for it := range t.shards[i].entries.All() {
			examined++
			if e := it.Value; examined > maxExamined || int(e.primary) == i && e.merged {
				return layout.AllKinds
			} else if int(e.primary) == i {
				kinds |= e.layout.Kinds()
			}
		}
	}
	return kinds
}
