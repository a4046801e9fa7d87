//go:build linux

package oracle

import "slices"

// makes reports whether p needs a new entry.
func (m *match) makes(p part, old table) bool {
	if p.size() == 0 || old.meeting(p.span) != nil {
		return false
	}
	if m.setting.unified {
		return p.typ.any(closeBit)
	}
	return !p.typ.any(present)
}

// foresee returns the table with the entries that the parts will make.
func (m *match) foresee(parts []part, old table) table {
	var fresh table
	for _, p := range slices.SortedFunc(slices.Values(parts), func(a, b part) int { return a.lo - b.lo }) {
		switch last := len(fresh) - 1; {
		case !m.makes(p, old):
		case last >= 0 && fresh[last].overlaps(p.span):
			fresh[last].span, fresh[last].base = fresh[last].hull(p.span), min(fresh[last].base, p.base)
		default:
			fresh = append(fresh, &entry{span: p.span, base: p.base})
		}
	}
	return slices.SortedFunc(slices.Values(append(fresh, old...)), func(a, b *entry) int { return a.lo - b.lo })
}

// A beginning is restateBegin's way through the parts, in LLVM's order.
type beginning struct {
	*match
	restatement
	old, all table // before the construct, and after it
	counted  map[count]bool
	made     map[int]span // what LLVM takes for new: a later range replaces one with the same start
	pointers []span       // that PTR_AND_OBJ has attached so far
}

func (m *match) restateBegin(old table, args []arg) restatement {
	parts := partsOf(args)
	b := beginning{match: m, old: old, all: m.foresee(parts, old), counted: map[count]bool{}, made: map[int]span{}}
	b.index = make([]int, len(args))
	for i := range parts {
		if p := &parts[i]; !p.typ.any(attach) {
			b.visit(p)
			if p.typ.any(ptrAndObj) {
				b.pointers = append(b.pointers, p.slot())
			}
		}
	}
	for _, late := range []bool{false, true} {
		for i, p := range parts {
			if !p.isPointer && b.isLate(p) == late {
				b.emit(p, parts[max(i-1, 0)])
			}
		}
	}
	return b.restatement
}

// visit finds the entry of p, and adjusts its type and range.
func (b *beginning) visit(p *part) {
	unified := b.setting.unified
	p.entry = b.all.meeting(p.span)
	if p.size() != 0 && b.old.meeting(p.span) != nil && (!unified || p.typ.any(closeBit)) {
		p.entry = b.old.meeting(p.span)
	}
	isNew := p.entry != nil && !slices.Contains(b.old, p.entry)
	if p.typ.any(present) && (isNew || p.entry == nil) {
		if unified && (p.size() == 0 || p.typ.any(closeBit)) && b.departs(unifiedPresent) {
			p.typ &^= present
		} else if !unified && isNew && b.departs(countsOnce) { // It must fail before the others make its entry.
			b.args = slices.Insert(b.args, 0, arg{span: p.span, typ: present, base: p.base})
		}
	}
	if p.entry == nil {
		return
	}
	dynamic, held := count{p.entry, 0}, count{p.entry, hold}
	if isNew && !b.counted[dynamic] && !b.counted[held] {
		b.made[p.entry.lo] = p.entry.span
		if lead, ok := b.lead(*p, b.old); ok {
			b.args, b.counted[count{p.entry, p.typ & hold}] = append(b.args, lead), true
		}
	}
	b.countOnce(p, b.counted)
	copies := p.size() != 0 && p.typ.any(to) && (isNew || p.typ.any(always))
	if p.size() != 0 && p.typ.any(implicit) && !p.entry.contains(p.span) &&
		(copies && b.departs(implicitOverrun) || b.all.meeting(p.span) != p.entry && b.departs(sharedEntry)) {
		p.span = p.clip(p.entry.span)
	}
	// LLVM takes a member for new while the counts add up to 1.
	if both := b.counted[dynamic] && b.counted[held]; isNew && !both && p.typ.any(member) {
		b.made[p.lo] = p.span
	} else if isNew && both && p.typ&(to|always) == to && b.departs(countsOnce) {
		p.typ |= always
	}
	if copies && (p.entry.attachedIn(p.span) || slices.ContainsFunc(b.pointers, p.overlaps)) && b.departs(alwaysAttached) {
		b.uploads = append(b.uploads, arg{span: p.span, typ: to, base: p.base})
	}
}

// isLate reports whether p must come last: it is empty, and would find an entry by its
// base until another has come between them.
func (b *beginning) isLate(p part) bool {
	reaches := func(e *entry) bool { return e.base <= p.lo && p.lo < e.lo }
	return p.size() == 0 && p.entry == nil && !p.typ.any(attach) && slices.ContainsFunc(b.all, reaches) && b.departs(countsOnce)
}

// emit adds the argument for p. With PTR_AND_OBJ, previous is its pointer.
func (b *beginning) emit(p, previous part) {
	if p.typ&(attach|always) == attach && !b.setting.attachAlways && b.overlooked(p.arg) && b.departs(attachesNew) {
		p.typ |= always
	}
	if pointer := previous; p.typ.any(ptrAndObj) {
		inPlace := b.setting.unified && pointer.entry == nil && (p.entry != nil || p.size() == 0)
		garbles := pointer.entry != nil && p.entry == nil && p.size() == 0 && (b.setting.unified || p.base != p.lo)
		if p.typ.any(member) || p.typ&present != pointer.typ&present ||
			inPlace && b.departs(pointerInPlace) || garbles && b.departs(unmatchedPointee) {
			// One argument cannot say this, but three can.
			p.typ &^= ptrAndObj
			b.args = append(b.args, pointer.arg, attachment(p.arg, always, p.pointer))
		} else {
			p.typ |= pointer.typ & uncounted
		}
	}
	b.index[p.of], b.args = len(b.args), append(b.args, p.arg)
}

// overlooked reports whether an attachment has a new entry on one side, and LLVM sees none.
func (b *beginning) overlooked(a arg) bool {
	for _, s := range b.made {
		if s.contains(span{a.lo, a.lo + 1}) || s.contains(span{a.pointer, a.pointer + 1}) {
			return false
		}
	}
	pointer, pointee := b.all.holding(a.slot()), b.all.meeting(a.span)
	return pointer != nil && pointee != nil && !(slices.Contains(b.old, pointer) && slices.Contains(b.old, pointee))
}

// lead returns an argument that makes the new entry of p, the first part to come to it,
// unless p would make just that entry itself.
func (m *match) lead(p part, old table) (arg, bool) {
	lead := arg{span: p.entry.span, typ: p.typ&hold | closeBit, base: p.entry.base}
	switch {
	case !m.makes(p, old):
		return lead, m.departs(countsOnce)
	case p.span != lead.span || p.base != lead.base:
		return lead, m.departs(sharedEntry)
	}
	return lead, false
}
