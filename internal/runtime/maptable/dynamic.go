package maptable

import (
	"iter"
	"maps"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// A launch must know the dynamic types in the interface values that its kernel can reach. For data
// that is present, those are the types that it had when it was mapped.

// noteDynamic records that a link of the table has the dynamic type d.
func (t *Table) noteDynamic(d *layout.Dynamic) {
	for {
		old, all := t.dynamics.Load(), map[*layout.Dynamic]bool(nil)
		if old != nil {
			all = *old
		}
		if all[d] {
			return
		}
		more := map[*layout.Dynamic]bool{d: true}
		maps.Copy(more, all)
		if t.dynamics.CompareAndSwap(old, &more) {
			return
		}
	}
}

// Dynamics yields each dynamic type that has ever been mapped.
func (t *Table) Dynamics() iter.Seq[*layout.Dynamic] {
	return func(yield func(*layout.Dynamic) bool) {
		if all := t.dynamics.Load(); all != nil {
			maps.Keys(*all)(yield)
		}
	}
}

// DynamicsFrom returns the dynamic types in the present parts of some host ranges, and in all that
// those reach on the device. It takes time linear in the number of links.
func (t *Table) DynamicsFrom(ranges iter.Seq2[uintptr, uintptr]) iter.Seq[*layout.Dynamic] {
	type part struct {
		handle
		begin, end uintptr
	}
	var work []part
	for begin, end := range ranges {
		for begin < end {
			g := guard{table: t}
			from := begin
			begin = end
			if e := g.find(from, end); e != nil {
				begin = e.end()
				work = append(work, part{e.handle(), from, end})
			}
			g.unlock()
		}
	}
	found, seen := map[*layout.Dynamic]bool{}, map[part]bool{}
	g := guard{table: t}
	defer g.unlock()
	for ; len(work) > 0; work = work[1:] {
		p := work[0]
		g.lockPrimary(p.entry)
		if !p.valid() || p.entry.isOwned() || p.entry.links == nil {
			continue
		}
		for it := range p.entry.links.Overlapping(p.begin, p.end) {
			l := &it.Value
			if l.dynamic != nil {
				found[l.dynamic] = true
			}
			if next := (part{l.handle(), uintptr(l.host), uintptr(l.host) + l.size}); l.target != nil && l.layout.HasRefs() && !seen[next] {
				seen[next] = true
				work = append(work, next)
			}
		}
	}
	return maps.Keys(found)
}
