package maptable_test

import (
	"fmt"
	"slices"

	"github.com/omptarget-go/omptarget/target"
)

// This file is OpenMP's mapping rules for plain data, in their most naive form. Nothing
// in it depends on the order of a construct's clauses.

type modelClause struct {
	modelSpan
	base int // where its variable starts
	typ  target.MapType
}

func (c modelClause) is(t target.MapType) bool { return c.typ&t == t }

func (c modelClause) GoString() string {
	return fmt.Sprintf("map(%v: [%d:%d] base %d)", c.typ, c.lo, c.hi, c.base)
}

type modelEntry struct {
	modelSpan
	base                int
	dynamic, hold       uint64
	associated, running bool
}

// count returns the count that a clause selects.
func (e *modelEntry) count(c modelClause) *uint64 {
	if c.is(target.Hold) {
		return &e.hold
	}
	return &e.dynamic
}

func (e *modelEntry) dead() bool { return e.dynamic+e.hold == 0 && !e.associated && !e.running }

// A modelUse is a clause with the entry that it acts on.
type modelUse struct {
	modelClause
	entry *modelEntry
}

type modelTable struct {
	entries      []*modelEntry // by address
	host, device []int         // the value of each cell
}

func (m *modelTable) find(c modelClause) *modelEntry {
	for _, e := range m.entries {
		switch {
		case e.overlaps(c.modelSpan):
			return e
		case c.empty() && c.lo < e.hi:
			if e.base <= c.lo {
				return e
			}
			return nil
		}
	}
	return nil
}

func (m *modelTable) add(e *modelEntry) {
	m.entries = append(m.entries, e)
	slices.SortFunc(m.entries, func(a, b *modelEntry) int { return a.lo - b.lo })
	for i := e.lo; i < e.hi; i++ {
		m.device[i] = modelUndefined
	}
}

func (u modelUse) copy(dst, src []int) {
	if s := u.clip(u.entry.modelSpan); !s.empty() {
		copy(dst[s.lo:s.hi], src[s.lo:s.hi])
	}
}

// lookUp sorts clauses into those that can use an entry and those that find none. A
// clause that overlaps an entry and cannot use it is neither.
func (m *modelTable) lookUp(clauses []modelClause) (uses []modelUse, absent []modelClause, causes []error) {
	for _, c := range clauses {
		e := m.find(c)
		fits := e != nil && (c.empty() || e.contains(c.modelSpan))
		switch {
		case !fits && (e == nil || !c.is(target.Implicit)) && c.is(target.Present):
			causes = append(causes, target.ErrNotPresent)
		case e == nil:
			absent = append(absent, c)
		case fits || c.is(target.Implicit):
			uses = append(uses, modelUse{c, e})
		}
	}
	return uses, absent, causes
}

func (m *modelTable) begin(clauses []modelClause) ([]modelUse, []error) {
	points := slices.DeleteFunc(slices.Clone(clauses), func(c modelClause) bool { return !c.empty() })
	ranges := slices.DeleteFunc(slices.Clone(clauses), modelClause.empty)
	uses, absent, causes := m.lookUp(ranges)
	if slices.ContainsFunc(ranges, func(c modelClause) bool {
		e := m.find(c)
		return e != nil && !e.contains(c.modelSpan) && !c.is(target.Implicit)
	}) {
		causes = append(causes, target.ErrOverlap)
	}

	old, device := slices.Clone(m.entries), slices.Clone(m.device)
	var spans []modelSpan
	for _, c := range absent {
		spans = append(spans, c.modelSpan)
	}
	for _, s := range modelMerge(spans) {
		m.add(&modelEntry{modelSpan: s, base: s.lo})
	}
	for _, c := range absent {
		e := m.find(c)
		e.base = min(e.base, c.base)
		uses = append(uses, modelUse{c, e})
	}
	// A zero-length section may count on a new entry, but that does not satisfy Present.
	for _, c := range points {
		if e := m.find(c); c.is(target.Present) && !slices.Contains(old, e) {
			causes = append(causes, target.ErrNotPresent)
		} else if e != nil {
			uses = append(uses, modelUse{c, e})
		}
	}
	if causes != nil {
		m.entries, m.device = old, device
		return nil, causes
	}

	counted := map[*uint64]bool{}
	for _, u := range uses {
		if n := u.entry.count(u.modelClause); !counted[n] && (u.is(target.Hold) || !u.entry.associated) {
			counted[n] = true
			*n++
		}
		if u.is(target.To) && (u.is(target.Always) || !slices.Contains(old, u.entry)) {
			u.copy(m.device, m.host)
		}
	}
	return uses, nil
}

func (m *modelTable) end(uses []modelUse) {
	counted := map[*uint64]bool{}
	for _, u := range uses {
		if n := u.entry.count(u.modelClause); u.is(target.Delete) {
			*n = 0
		} else if !counted[n] && *n > 0 {
			counted[n] = true
			*n--
		}
	}
	for _, u := range uses {
		if u.is(target.From) && (u.is(target.Always) || u.entry.dead()) {
			u.copy(m.host, m.device)
		}
	}
	m.entries = slices.DeleteFunc(m.entries, (*modelEntry).dead)
}

func (m *modelTable) exit(clauses []modelClause) []error {
	uses, _, causes := m.lookUp(clauses)
	if causes == nil {
		m.end(uses)
	}
	return causes
}

func (m *modelTable) endRegion(clauses []modelClause) {
	for i := range clauses {
		clauses[i].typ &^= target.Present
	}
	m.exit(clauses)
}

func (m *modelTable) update(clauses []modelClause) []error {
	uses, _, causes := m.lookUp(slices.DeleteFunc(slices.Clone(clauses), modelClause.empty))
	if causes != nil {
		return causes
	}
	for _, u := range uses {
		if u.is(target.To) {
			u.copy(m.device, m.host)
		} else {
			u.copy(m.host, m.device)
		}
	}
	return nil
}

func (m *modelTable) associate(s modelSpan) []error {
	switch e := m.find(modelClause{modelSpan: s}); {
	case e == nil:
		m.add(&modelEntry{modelSpan: s, base: s.lo, associated: true})
	case !e.associated || e.modelSpan != s:
		return []error{target.ErrInUse}
	}
	return nil
}

func (m *modelTable) disassociate(cell int) []error {
	i := slices.IndexFunc(m.entries, func(e *modelEntry) bool { return e.associated && e.lo == cell })
	switch {
	case i < 0:
		return []error{target.ErrNotAssociated}
	case m.entries[i].hold != 0:
		return []error{target.ErrInUse}
	}
	m.entries = slices.Delete(m.entries, i, i+1)
	return nil
}
