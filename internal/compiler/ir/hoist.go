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
			return !l.Innermost && !slices.ContainsFunc(all, func(m *Loop) bool { return m.Parent == l && !m.Innermost })
		})
	}
	f.hoistFrom(inLanes, func(l *Loop, _ []*Loop) bool {
		return l.Innermost && (!inLanes || slices.ContainsFunc(l.Header.Phis(), stepsByLanes))
	})
}

func stepsByLanes(phi *Value) bool {
	return slices.ContainsFunc(phi.Args, func(next *Value) bool { return next.Op == Add && next.Args[1].IsIntrinsic(intrinsic.Lanes) })
}

func (f *Func) hoistFrom(inLanes bool, chosen func(l *Loop, all []*Loop) bool) {
	loops, _ := f.Loops()
	all := loops.All()
	for _, l := range slices.DeleteFunc(slices.Clone(all), func(l *Loop) bool { return len(l.Header.Preds) != 2 || !chosen(l, all) }) {
		h := versioner{Func: f, loops: loops, loop: loops[l.Header.Index], inLanes: inLanes, guards: []*Block{f.NewBlock()}, hoisted: map[*Value]*Value{},
			invariantLoads: map[*Value]bool{}}
		if h.loop.Innermost && h.planInner() || !h.loop.Innermost && h.planNest() {
			h.versionLoop()
		}
		f.SortBlocks()
		loops, _ = f.Loops()
	}
	f.Simplify()
}

// A versioner works on one loop.
type versioner struct {
	*Func
	loops   Loops
	loop    *Loop
	inLanes bool

	guards         []*Block          // in a row; each but the last has its condition as its control
	hoisted        map[*Value]*Value // what the tests compute of the loop's values
	invariantLoads map[*Value]bool   // the loads that they may make too
	checks         []*Value          // that the tests make needless
}

func (h *versioner) current() *Block { return h.guards[len(h.guards)-1] }

func (h *versioner) require(conditions ...*Value) {
	all := Boolean(true)
	for _, condition := range conditions {
		all = h.current().New(And, Bool, all, condition)
	}
	h.current().Controls = []*Value{all}
	h.guards = append(h.guards, h.NewBlock())
}

// invariant returns v as the tests compute it, or nil if it may change in the loop.
func (h *versioner) invariant(v *Value) *Value {
	switch {
	case h.hoisted[v] != nil:
		return h.hoisted[v]
	case v.IsIntrinsic(intrinsic.Lane):
		return nil
	case !h.loops.Contains(h.loop, v.Block):
		return v
	case h.invariantLoads[v]:
	case !v.Op.IsPure() || v.Op == Phi || v.Op == Result || v.Op == TagOf || DivS <= v.Op && v.Op <= RemU:
		return nil
	}
	return h.copyToGuard(v)
}

func (h *versioner) copyToGuard(v *Value) *Value {
	twin := *v
	twin.Args = nil
	for _, a := range v.Args {
		a = h.invariant(a)
		if a == nil {
			return nil
		}
		twin.Args = append(twin.Args, a)
	}
	h.hoisted[v] = h.current().Append(&twin)
	return &twin
}

// backEdge returns which of the two predecessors of a loop's header is in the loop.
func (l *Loop) backEdge() int { return slices.IndexFunc(l.Header.Preds, l.Header.Dominates) }

// mustExecute returns the blocks that each iteration of a loop runs, and the first of them that may leave it.
func (h *versioner) mustExecute(l *Loop) (blocks []*Block, exit *Block) {
	if len(l.Header.Preds) != 2 {
		return nil, nil
	}
	for b := l.Header.Preds[l.backEdge()]; b != l.Header.Idom; b = b.Idom {
		if h.loops[b.Index] != l {
			continue
		}
		blocks = append(blocks, b)
		if h.exitsLoop(l, b) {
			exit = b
		}
	}
	slices.Reverse(blocks)
	return blocks, exit
}

func (h *versioner) exitsLoop(l *Loop, b *Block) bool {
	return slices.ContainsFunc(b.Succs, func(s *Block) bool { return !h.loops.Contains(l, s) })
}

// preserves reports whether the loop leaves memory of type t as it is. Go's types keep a store of
// a number from changing an address or a length.
func (h *versioner) preserves(t Type) bool {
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
func (h *versioner) planInner() bool {
	blocks, exit := h.mustExecute(h.loop)
	// A load can go first only if all that guards it has been tested.
	safe := !slices.ContainsFunc(h.loop.Blocks, func(b *Block) bool { return b != exit && h.exitsLoop(h.loop, b) })
	for i, b := range blocks {
		for _, v := range b.Values {
			if v.Op == Load && safe && h.preserves(v.Type) {
				// A plain number waits until a test needs it: through package unsafe, a store of another type may change it.
				h.invariantLoads[v] = true
				if v.Type == Ptr {
					h.invariant(v)
				}
			} else if v.Op == Check && !h.hoist(v) {
				safe = false
			}
		}
		if b == exit && i+1 < len(blocks) {
			if counter, r := h.inductionVariable(h.loop, blocks[i+1]); counter != nil && !h.inLanes {
				h.require(r.conditions...)
			} else {
				safe = false
			}
		}
	}
	return len(h.checks) > 0
}

// planNest makes the tests for a loop around others. They are worth it if one of those is left without a check.
func (h *versioner) planNest() (worthIt bool) {
	for _, l := range h.loops.All() {
		if l != h.loop && l.Parent != h.loop {
			continue
		}
		blocks, _ := h.mustExecute(l)
		before, left := len(h.checks), false
		for _, b := range blocks {
			for _, v := range b.Values {
				left = v.Op == Check && !h.hoist(v) || left
			}
		}
		worthIt = worthIt || l.Innermost && len(h.checks) > before && !left
	}
	return worthIt
}

// hoist adds the tests that a check always passes, and reports whether it could.
func (h *versioner) hoist(check *Value) bool {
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

// versionLoop puts the tests before the loop, and behind them its copy without the checks.
func (h *versioner) versionLoop() {
	header, in := h.loop.Header, 1-h.loop.backEdge()
	entry, slow := header.Preds[in], h.NewBlock()
	others := h.outside(h.loop)
	fast := h.clone(h.loop.Blocks)
	for _, check := range h.checks {
		fast.values[check].Remove()
	}
	for v, before := range h.hoisted {
		fast.values[v].ReplaceWith(before)
	}
	entry.Succs[slices.Index(entry.Succs, header)], h.guards[0].Preds = h.guards[0], []*Block{entry}
	for i, test := range h.guards[:len(h.guards)-1] {
		test.Branch(test.Controls[0], h.guards[i+1], slow)
	}
	slow.Succs, header.Preds[in] = []*Block{header}, slow
	h.current().Succs, fast.blocks[header].Preds[in] = []*Block{fast.blocks[header]}, h.current()
	joinCopies(h.loop, others, fast)
	slow.Append(&Value{Op: Runtime, Aux: intrinsic.Cold})
	if h.loop.Innermost {
		header.Append(&Value{Op: Runtime, Aux: intrinsic.Cold})
	}
}
