package maptable_test

import (
	"slices"

	"github.com/omptarget-go/omptarget/target"
)

// This file is the rules of deep copy, in their most naive form: an entry exists exactly
// while a counted one reaches it through the references that were recorded.

// The model's memory is an array of nodes, a gap, and an array of numbers. Node i is
// two cells: 2i is its value, and 2i+1 its references.
const (
	graphNodes   = 8
	graphNumbers = 10
	graphFirst   = 2*graphNodes + 1 // the cell of the first number
	graphCells   = graphFirst + graphNumbers
)

// graphRefs is what a node refers to. An empty span is nil.
type graphRefs struct {
	next, kids, data, cell modelSpan
	name                   string
}

func (r graphRefs) spans() []modelSpan {
	return slices.DeleteFunc([]modelSpan{r.next, r.kids, r.data, r.cell}, modelSpan.empty)
}

// graphNodesIn returns the nodes whose references lie in s.
func graphNodesIn(s modelSpan) (nodes []int) {
	for i := range graphNodes {
		if s.contains(modelSpan{2*i + 1, 2*i + 2}) {
			nodes = append(nodes, i)
		}
	}
	return nodes
}

type graphTable struct {
	modelTable
	wired, recorded [graphNodes]graphRefs // by the host, and by the last walk
}

func (m *graphTable) entryOf(s modelSpan) *modelEntry { return m.find(modelClause{modelSpan: s}) }

// enter returns why the clauses cannot be mapped, or nil.
func (m *graphTable) enter(clauses []modelClause) []error {
	items := slices.Clone(clauses)
	var absent, uploads []modelSpan
	var walked []int
	for i := 0; i < len(items); i++ {
		it := items[i]
		switch e := m.find(it); {
		case e == nil:
			absent = append(absent, it.modelSpan)
		case !e.contains(it.modelSpan):
			return []error{target.ErrOverlap}
		case !it.is(target.Always | target.To):
			continue
		}
		if it.is(target.To) {
			uploads = append(uploads, it.modelSpan)
		}
		for _, n := range graphNodesIn(it.modelSpan) {
			walked = append(walked, n)
			for _, s := range m.wired[n].spans() {
				if reached := (modelClause{modelSpan: s, typ: it.typ}); !slices.Contains(items, reached) {
					items = append(items, reached)
				}
			}
		}
	}
	for _, s := range modelMerge(absent) {
		m.add(&modelEntry{modelSpan: s})
	}
	for _, s := range uploads {
		copy(m.device[s.lo:s.hi], m.host[s.lo:s.hi])
	}
	for _, n := range walked {
		m.recorded[n] = m.wired[n]
	}
	var counted []*modelEntry
	for _, c := range clauses {
		if e := m.find(c); !slices.Contains(counted, e) {
			counted = append(counted, e)
			e.dynamic++
		}
	}
	return nil
}

// edges returns the target of each recorded reference that leads out of e.
func (m *graphTable) edges(e *modelEntry) (targets []*modelEntry) {
	for _, n := range graphNodesIn(e.modelSpan) {
		for _, s := range m.recorded[n].spans() {
			if to := m.entryOf(s); to != e {
				targets = append(targets, to)
			}
		}
	}
	return targets
}

func (m *graphTable) live() map[*modelEntry]bool {
	live := map[*modelEntry]bool{}
	var mark func(*modelEntry)
	mark = func(e *modelEntry) {
		if !live[e] {
			live[e] = true
			for _, to := range m.edges(e) {
				mark(to)
			}
		}
	}
	for _, e := range m.entries {
		if e.dynamic != 0 {
			mark(e)
		}
	}
	return live
}

func (m *graphTable) collect() {
	live := m.live()
	m.entries = slices.DeleteFunc(m.entries, func(e *modelEntry) bool { return !live[e] })
}

// reach returns the cells of s and of all that it has reached, without entering an
// entry for which through is false.
func (m *graphTable) reach(s modelSpan, through func(*modelEntry) bool) (cells []int) {
	for spans, i := []modelSpan{s}, 0; i < len(spans); i++ {
		if !through(m.entryOf(spans[i])) {
			continue
		}
		for cell := spans[i].lo; cell < spans[i].hi; cell++ {
			cells = append(cells, cell)
		}
		for _, n := range graphNodesIn(spans[i]) {
			for _, to := range m.recorded[n].spans() {
				if !slices.Contains(spans, to) {
					spans = append(spans, to)
				}
			}
		}
	}
	return cells
}

func graphAll(*modelEntry) bool { return true }

func graphCopy(dst, src, cells []int) {
	for _, i := range cells {
		dst[i] = src[i]
	}
}

// leave is the end of a kernel, or if isExit an Exit.
func (m *graphTable) leave(clauses []modelClause, isExit bool) {
	uses, _, _ := m.lookUp(clauses)
	counted := map[*modelEntry]bool{}
	for _, u := range uses {
		if u.is(target.Delete) {
			u.entry.dynamic = 0
		} else if !counted[u.entry] && u.entry.dynamic > 0 {
			counted[u.entry] = true
			u.entry.dynamic--
		}
	}
	live := m.live()
	dying := func(e *modelEntry) bool { return !live[e] }
	uncounted := func(e *modelEntry) bool { return e.dynamic == 0 }
	var back []int
	for _, u := range uses {
		switch {
		case !u.is(target.From):
		case u.is(target.Always):
			back = append(back, m.reach(u.modelSpan, graphAll)...)
		case isExit && live[u.entry]:
			back = append(back, m.reach(u.modelSpan, uncounted)...)
		case isExit:
			// The rules leave open whether it copies what only another value's edge keeps.
			for _, cell := range m.reach(u.modelSpan, uncounted) {
				m.host[cell] = modelUndefined
			}
			fallthrough
		default:
			back = append(back, m.reach(u.modelSpan, dying)...)
		}
	}
	graphCopy(m.host, m.device, back)
	m.collect()
}

func (m *graphTable) updateDeep(clauses []modelClause) {
	uses, _, _ := m.lookUp(clauses)
	for _, u := range uses {
		if cells := m.reach(u.modelSpan, graphAll); u.is(target.To) {
			graphCopy(m.device, m.host, cells)
		} else {
			graphCopy(m.host, m.device, cells)
		}
	}
}
