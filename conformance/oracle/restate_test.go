//go:build linux

package oracle

import "slices"

// A departure is the first cell of a row of docs/departures.md.
type departure string

const (
	countsOnce       departure = "B1"
	alwaysAttached   departure = "B3"
	hostPointers     departure = "B4"
	stridedElements  departure = "B5"
	implicitOverrun  departure = "B6"
	pointerReleased  departure = "B7"
	unifiedPresent   departure = "B9"
	pinnedUses       departure = "B10"
	associations     departure = "B11"
	failures         departure = "Failures"
	sharedEntry      departure = "Overlapping clauses of one construct"
	orphanMember     departure = "A member whose struct is not in the same entry"
	attachesNew      departure = "Which memory counts as newly mapped, for `ATTACH`"
	pointerInPlace   departure = "`PTR_AND_OBJ` with a pointer in unified memory"
	unmatchedPointee departure = "`PTR_AND_OBJ` with an absent zero-length pointee"
	updateOrder      departure = "`to` and `from` of the same bytes in one update"
	emptyUpdate      departure = "An update of a zero-length section with `present`"
	nullified        departure = "`FB_NULLIFY`"
)

var departures = []departure{countsOnce, alwaysAttached, hostPointers, stridedElements, implicitOverrun, pointerReleased,
	unifiedPresent, pinnedUses, associations, failures, sharedEntry, orphanMember, attachesNew, pointerInPlace, unmatchedPointee, updateOrder, emptyUpdate, nullified}

// A restatement is a construct as LLVM must be told it, to do what the departures say.
// Where none applies it is the construct itself.
type restatement struct {
	args    []arg
	index   []int // in args of each original argument
	uploads []arg // for an update afterwards
}

// A part is the data of an argument, or the pointer of one with PTR_AND_OBJ.
type part struct {
	arg
	of        int // which argument
	isPointer bool
	entry     *entry
}

func partsOf(args []arg) (parts []part) {
	for i, a := range args {
		if a.typ.any(ptrAndObj) {
			parts = append(parts, part{arg: arg{span: a.slot(), typ: a.typ & (member | hold | closeBit | present), base: a.pointer}, of: i, isPointer: true})
			a.typ &^= member
		}
		parts = append(parts, part{arg: a, of: i})
	}
	return parts
}

// A count is one of the two of an entry.
type count struct {
	entry *entry
	kind  bits
}

// countOnce makes p count if it is the first to come to its count, and only then.
func (m *match) countOnce(p *part, counted map[count]bool) {
	c := count{p.entry, p.typ & hold}
	switch first := !counted[c]; {
	case first && p.typ.any(member) && m.departs(orphanMember):
		p.typ &^= member
	case !first && !p.typ.any(member) && m.departs(countsOnce):
		p.typ |= uncounted
	}
	counted[c] = true
}

func (m *match) restateEnd(old table, args []arg) (r restatement) {
	parts := partsOf(args)
	counted, deleted := map[count]bool{}, map[count]bool{}
	for i := range parts {
		p := &parts[i]
		p.entry = old.holding(p.span)
		if p.typ.any(implicit) {
			p.entry = old.meeting(p.span)
		}
		if p.entry != nil && !p.typ.any(attach) {
			m.countOnce(p, counted)
			c := count{p.entry, p.typ & hold}
			deleted[c] = deleted[c] || p.typ.any(del)
		}
	}
	emptied := func(c count, n int) bool { return n == 0 || n > 0 && deleted[c] || n == 1 && counted[c] }
	for _, p := range parts {
		if e := p.entry; e != nil && p.typ.any(from) && p.size() != 0 {
			removed := emptied(count{e, 0}, e.dynamic) && emptied(count{e, hold}, e.hold)
			own, other := e.dynamic, e.hold
			if p.typ.any(hold) {
				own, other = other, own
			}
			// LLVM asks whether this argument alone would remove the entry.
			if removed && !p.typ.any(always) && (other != 0 || deleted[count{e, p.typ&hold ^ hold}] || own > 1 && !p.typ.any(del)) && m.departs(countsOnce) {
				p.typ |= always
			}
			if (removed || p.typ.any(always)) && !e.contains(p.span) && m.departs(implicitOverrun) {
				p.span = p.clip(e.span)
			}
		}
		switch {
		case p.isPointer:
			if matters := p.entry != nil && !p.typ.any(member) || p.entry == nil && p.typ.any(present); !matters || !m.departs(pointerReleased) {
				continue
			}
		case p.typ.all(ptrAndObj | member): // LLVM would count it all the same.
			p.typ &^= ptrAndObj
		case p.typ.any(ptrAndObj):
			p.typ |= args[p.of].typ & member
		}
		r.args = append(r.args, p.arg)
	}
	return r
}

func (m *match) restateUpdate(old table, args []arg) (r restatement) {
	r.args = piecesOf(args)
	changed, reorder := false, false
	for i, a := range r.args {
		if m.setting.unified && a.typ.any(present) && old.meeting(a.span) == nil && m.departs(unifiedPresent) {
			r.args[i].typ, changed = a.typ&^present, true
		}
		if r.args[i].typ.any(present) && a.size() == 0 && m.departs(emptyUpdate) {
			r.args[i].typ, changed = a.typ&^present, true
		}
		reorder = reorder || a.typ.any(to) && old.holding(a.span) != nil && slices.ContainsFunc(r.args[:i], func(b arg) bool {
			return b.typ.any(from) && b.clip(a.span).size() > 0 && old.holding(b.span) != nil
		})
	}
	if reorder && m.departs(updateOrder) {
		slices.SortStableFunc(r.args, func(a, b arg) int { return int(b.typ&to) - int(a.typ&to) })
		return r
	}
	// Where there are no gaps LLVM moves only the first piece.
	if !changed && !(slices.ContainsFunc(args, arg.gapless) && m.departs(stridedElements)) {
		r.args = args
	}
	return r
}
