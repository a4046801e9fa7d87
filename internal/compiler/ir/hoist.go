package ir

import (
	"slices"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// HoistChecks takes bounds checks out of the loops of a simplified function, so that clang can
// vectorise them. Such a loop is there twice afterwards: without the checks, behind tests that
// none can fail, and as it was, to panic where it must.
//
// It first tries each loop around innermost ones, which spares short rows their tests, and then
// the innermost. In a function that runs in lanes it treats only the loop over them, as the tests
// for one inside that would differ from lane to lane.
func (f *Func) HoistChecks(inLanes bool) {
	if !inLanes {
		f.hoistFrom(false, func(l *Loop, all []*Loop) bool {
			return !l.Inner && !slices.ContainsFunc(all, func(m *Loop) bool { return m.Parent == l && !m.Inner })
		})
	}
	f.hoistFrom(inLanes, func(l *Loop, _ []*Loop) bool {
		return l.Inner && (!inLanes || slices.ContainsFunc(l.Header.Phis(), countsLanes))
	})
}

func countsLanes(phi *Value) bool {
	return slices.ContainsFunc(phi.Args, func(next *Value) bool { return next.Op == Add && next.Args[1].IsIntrinsic(intrinsic.Lanes) })
}

func (f *Func) hoistFrom(inLanes bool, chosen func(l *Loop, all []*Loop) bool) {
	loops, _ := f.Loops()
	all := loops.All()
	for _, l := range slices.DeleteFunc(slices.Clone(all), func(l *Loop) bool { return len(l.Header.Preds) != 2 || !chosen(l, all) }) {
		h := hoister{Func: f, loops: loops, loop: loops[l.Header.Index], inLanes: inLanes, tests: []*Block{f.NewBlock()}, early: map[*Value]*Value{},
			steady: map[*Value]bool{}}
		if h.loop.Inner && h.planInner() || !h.loop.Inner && h.planNest() {
			h.split()
		}
		f.Order()
		loops, _ = f.Loops()
	}
	f.Simplify()
}

// A hoister works on one loop.
type hoister struct {
	*Func
	loops   Loops
	loop    *Loop
	inLanes bool

	tests  []*Block          // in a row; each but the last has its condition as its control
	early  map[*Value]*Value // what the tests compute of the loop's values
	steady map[*Value]bool   // the loads that they may make too
	checks []*Value          // that the tests make needless
}

func (h *hoister) current() *Block { return h.tests[len(h.tests)-1] }

func (h *hoister) require(conditions ...*Value) {
	all := Truth(true)
	for _, condition := range conditions {
		all = h.current().New(And, Bool, all, condition)
	}
	h.current().Controls = []*Value{all}
	h.tests = append(h.tests, h.NewBlock())
}

// invariant returns v as the tests compute it, or nil if it may change in the loop.
func (h *hoister) invariant(v *Value) *Value {
	switch {
	case h.early[v] != nil:
		return h.early[v]
	case v.IsIntrinsic(intrinsic.Lane):
		return nil
	case !h.loops.Has(h.loop, v.Block):
		return v
	case h.steady[v]:
	case !v.Op.IsPure() || v.Op == Phi || v.Op == Result || v.Op == TagOf || DivS <= v.Op && v.Op <= RemU:
		return nil
	}
	return h.copy(v)
}

func (h *hoister) copy(v *Value) *Value {
	twin := *v
	twin.Args = nil
	for _, a := range v.Args {
		a = h.invariant(a)
		if a == nil {
			return nil
		}
		twin.Args = append(twin.Args, a)
	}
	h.early[v] = h.current().Append(&twin)
	return &twin
}

// back returns which of the two predecessors of a loop's header is in the loop.
func (l *Loop) back() int { return slices.IndexFunc(l.Header.Preds, l.Header.Dominates) }

// always returns the blocks that each iteration of a loop runs, and the first of them that may leave it.
func (h *hoister) always(l *Loop) (blocks []*Block, exit *Block) {
	if len(l.Header.Preds) != 2 {
		return nil, nil
	}
	for b := l.Header.Preds[l.back()]; b != l.Header.Idom; b = b.Idom {
		if h.loops[b.Index] != l {
			continue
		}
		blocks = append(blocks, b)
		if h.leaves(l, b) {
			exit = b
		}
	}
	slices.Reverse(blocks)
	return blocks, exit
}

func (h *hoister) leaves(l *Loop, b *Block) bool {
	return slices.ContainsFunc(b.Succs, func(s *Block) bool { return !h.loops.Has(l, s) })
}

// keeps reports whether the loop leaves memory of type t as it is. Go's types keep a store of
// a number from changing an address or a length.
func (h *hoister) keeps(t Type) bool {
	for _, b := range h.loop.Blocks {
		if slices.ContainsFunc(b.Values, func(v *Value) bool {
			return v.Op.HasEffect() && v.Op != Check && (v.Op != Store || v.Args[1].Type == t)
		}) {
			return false
		}
	}
	return t == Ptr || t == I64
}

// planInner makes the tests for an innermost loop, and reports whether they are worth it. It
// also loads beforehand what never changes, such as the header of a row.
func (h *hoister) planInner() bool {
	blocks, exit := h.always(h.loop)
	// A load can go first only if all that guards it has been tested.
	safe := !slices.ContainsFunc(h.loop.Blocks, func(b *Block) bool { return b != exit && h.leaves(h.loop, b) })
	for i, b := range blocks {
		for _, v := range b.Values {
			if v.Op == Load && safe && h.keeps(v.Type) {
				// A plain number waits until a test needs it: through package unsafe, a store of another type may change it.
				h.steady[v] = true
				if v.Type == Ptr {
					h.invariant(v)
				}
			} else if v.Op == Check && !h.hoist(v) {
				safe = false
			}
		}
		if b == exit && i+1 < len(blocks) {
			if counter, r := h.count(h.loop, blocks[i+1]); counter != nil && !h.inLanes {
				h.require(r.conditions...)
			} else {
				safe = false
			}
		}
	}
	return len(h.checks) > 0
}

// planNest makes the tests for a loop around others. They are worth it if one of those is left without a check.
func (h *hoister) planNest() (worthIt bool) {
	for _, l := range h.loops.All() {
		if l != h.loop && l.Parent != h.loop {
			continue
		}
		blocks, _ := h.always(l)
		before, left := len(h.checks), false
		for _, b := range blocks {
			for _, v := range b.Values {
				left = v.Op == Check && !h.hoist(v) || left
			}
		}
		worthIt = worthIt || l.Inner && len(h.checks) > before && !left
	}
	return worthIt
}

// hoist adds the tests that a check always passes, and reports whether it could.
func (h *hoister) hoist(check *Value) bool {
	condition := check.Args[0]
	if holds := h.invariant(condition); holds != nil {
		h.require(holds)
	} else if condition.Op != LtU || h.invariant(condition.Args[1]) == nil {
		return false
	} else if r := h.rangeOf(condition.Args[0], check.Block); r.low != nil {
		h.require(append(r.conditions, h.below(r, h.invariant(condition.Args[1]))...)...)
	} else {
		return false
	}
	h.checks = append(h.checks, check)
	return true
}

// split puts the tests before the loop, and behind them its copy without the checks.
func (h *hoister) split() {
	header, in := h.loop.Header, 1-h.loop.back()
	entry, slow := header.Preds[in], h.NewBlock()
	others := h.outside(h.loop)
	fast := h.clone(h.loop.Blocks)
	for _, check := range h.checks {
		fast.values[check].Drop()
	}
	for v, before := range h.early {
		fast.values[v].Become(before)
	}
	entry.Succs[slices.Index(entry.Succs, header)], h.tests[0].Preds = h.tests[0], []*Block{entry}
	for i, test := range h.tests[:len(h.tests)-1] {
		test.Branch(test.Controls[0], h.tests[i+1], slow)
	}
	slow.Succs, header.Preds[in] = []*Block{header}, slow
	h.current().Succs, fast.blocks[header].Preds[in] = []*Block{fast.blocks[header]}, h.current()
	joinCopies(h.loop, others, fast)
	slow.Append(&Value{Op: Runtime, Aux: intrinsic.Cold})
	if h.loop.Inner {
		header.Append(&Value{Op: Runtime, Aux: intrinsic.Cold})
	}
}
