package ir

import (
	"slices"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// HoistChecks moves bounds checks out of the loops of a simplified function, so that clang can vectorise them.
// It does so by loop versioning: guards before the loop test that no check can fail, and choose between a copy
// without the checks and the original loop, which panics in the right iteration.
//
//	if 0 <= n-1 && n-1 < len(x) {
//		for i := range n { x[i] = 0 } // without a check
//	} else {
//		for i := range n { x[i] = 0 } // with its check
//	}
//
// It first versions each loop whose inner loops are all innermost, so that a short inner loop does not pay for
// guards each time that it starts. Then it versions the innermost loops. vectorised says that f runs one thread
// in each SIMD lane. Only the loop that steps by the number of lanes is then versioned, because the guards of a
// loop inside it would differ from lane to lane.
func (f *Func) HoistChecks(vectorised bool) {
	if !vectorised {
		f.hoistFrom(false, func(l *Loop, all []*Loop) bool {
			return !l.Innermost && !slices.ContainsFunc(all, func(m *Loop) bool { return m.Parent == l && !m.Innermost })
		})
	}
	f.hoistFrom(vectorised, func(l *Loop, _ []*Loop) bool {
		return l.Innermost && (!vectorised || slices.ContainsFunc(l.Header.Phis(), stepsByLanes))
	})
}

// stepsByLanes reports whether a phi is a counter that grows by the number of lanes.
func stepsByLanes(phi *Value) bool {
	return slices.ContainsFunc(phi.Args, func(next *Value) bool { return next.Op == Add && next.Args[1].IsIntrinsic(intrinsic.Lanes) })
}

// hoistFrom versions each chosen loop where that pays. The header must have one entry edge and one back edge.
func (f *Func) hoistFrom(vectorised bool, chosen func(l *Loop, all []*Loop) bool) {
	loops, _ := f.Loops()
	all := loops.All()
	for _, l := range slices.DeleteFunc(slices.Clone(all), func(l *Loop) bool { return !chosen(l, all) }) {
		if len(l.Header.Preds) != 2 { // Versioning a loop that exits straight to this one has added an edge.
			continue
		}
		if lv := f.planVersions(loops, loops[l.Header.Index], vectorised); lv != nil {
			lv.versionLoop()
		}
		f.SortBlocks()
		f.after(PassHoist)
		loops, _ = f.Loops()
	}
	f.Simplify()
}

// planVersions builds the guards for a loop. It returns nil if versioning the loop does not pay.
func (f *Func) planVersions(loops Loops, l *Loop, vectorised bool) *versioner {
	start := func() *versioner {
		return &versioner{Func: f, loops: loops, loop: l, vectorised: vectorised, guards: []*Block{f.NewBlock()},
			hoisted: map[*Value]*Value{}, invariantLoads: map[*Value]bool{}}
	}
	if !l.Innermost {
		if lv := start(); lv.planNest() {
			return lv
		}
		return nil
	}
	if lv := start(); lv.planInner(lv.seldomChanges) && lv.requireNoOverlap() {
		return lv
	}
	if lv := start(); lv.planInner(func(Type) bool { return false }) {
		return lv
	}
	return nil
}

// A versioner plans and carries out the versioning of one loop.
type versioner struct {
	*Func
	loops      Loops
	loop       *Loop
	vectorised bool

	guards         []*Block          // a chain of blocks; the control of each but the last is a condition for the fast copy
	hoisted        map[*Value]*Value // the guards' copy of each loop-invariant value
	invariantLoads map[*Value]bool   // the loads that may be hoisted too
	hoistedLoads   []*Value          // the guards' copies of those that have been
	checks         []*Value          // the checks that the guards make redundant
}

// current returns the guard block that is being filled.
func (lv *versioner) current() *Block { return lv.guards[len(lv.guards)-1] }

// require ends the current guard with a test of all the conditions. Later guards may rely on them.
func (lv *versioner) require(conditions ...*Value) {
	all := Boolean(true)
	for _, condition := range conditions {
		all = lv.current().New(And, Bool, all, condition)
	}
	lv.current().Controls = []*Value{all}
	lv.guards = append(lv.guards, lv.NewBlock())
}

// invariant returns a value that equals v and is available in the guards, or nil if v may change in the loop or
// is unsafe to compute early.
func (lv *versioner) invariant(v *Value) *Value {
	switch {
	case lv.hoisted[v] != nil:
		return lv.hoisted[v]
	case v.IsIntrinsic(intrinsic.Lane):
		return nil
	case !lv.loops.Contains(lv.loop, v.Block):
		return v
	case lv.invariantLoads[v]:
	case !v.Op.CanSpeculate() || v.Op == Phi || v.Op == Result:
		return nil
	}
	return lv.copyToGuard(v)
}

// copyToGuard copies v into the current guard. It returns nil if an argument is not invariant.
func (lv *versioner) copyToGuard(v *Value) *Value {
	copied := *v
	copied.Args = nil
	for _, a := range v.Args {
		a = lv.invariant(a)
		if a == nil {
			return nil
		}
		copied.Args = append(copied.Args, a)
	}
	lv.hoisted[v] = lv.current().Append(&copied)
	if v.Op == Load {
		lv.hoistedLoads = append(lv.hoistedLoads, &copied)
	}
	return &copied
}

// backEdge returns the index, among the header's two predecessors, of the one inside the loop.
func (l *Loop) backEdge() int { return slices.IndexFunc(l.Header.Preds, l.Header.Dominates) }

// mustExecute returns the blocks that every complete iteration of l runs, without those of inner loops. exit is
// the first of them that may leave the loop.
func (lv *versioner) mustExecute(l *Loop) (blocks []*Block, exit *Block) {
	if len(l.Header.Preds) != 2 {
		return nil, nil
	}
	for b := l.Header.Preds[l.backEdge()]; b != l.Header.Idom; b = b.Idom {
		if lv.loops[b.Index] != l {
			continue
		}
		blocks = append(blocks, b)
		if lv.exitsLoop(l, b) {
			exit = b
		}
	}
	slices.Reverse(blocks)
	return blocks, exit
}

func (lv *versioner) exitsLoop(l *Loop, b *Block) bool {
	return slices.ContainsFunc(b.Succs, func(s *Block) bool { return !lv.loops.Contains(l, s) })
}

// planInner builds the guards for an innermost loop, and reports whether they remove any check. It also hoists
// loads from invariant addresses, such as that of the slice header rows[i] in a loop over rows[i][j], if
// hoistsLoads is true for their type. The caller must then ensure that the loop does not change what they load.
func (lv *versioner) planInner(hoistsLoads func(Type) bool) bool {
	blocks, exit := lv.mustExecute(lv.loop)
	// A load may be hoisted only while the guards cover every check and exit that comes before it.
	safe := !slices.ContainsFunc(lv.loop.Blocks, func(b *Block) bool { return b != exit && lv.exitsLoop(lv.loop, b) })
	for i, b := range blocks {
		for _, v := range b.Values {
			if v.Op == Load && safe && hoistsLoads(v.Type) {
				// An integer is hoisted only if a guard needs it, because each hoisted load costs guards of its own.
				lv.invariantLoads[v] = true
				if v.Type == Ptr {
					lv.invariant(v)
				}
			} else if v.Op == Check && !lv.hoist(v) {
				safe = false
			}
		}
		if b == exit && i+1 < len(blocks) {
			if counter, r := lv.inductionVariable(lv.loop, blocks[i+1]); counter != nil && !lv.vectorised {
				lv.require(r.conditions...)
			} else {
				safe = false
			}
		}
	}
	return len(lv.checks) > 0
}

// planNest builds the guards for a loop that contains others. It reports whether they free an inner loop of all
// the checks that it runs in every iteration.
func (lv *versioner) planNest() (worthIt bool) {
	for _, l := range lv.loops.All() {
		if l != lv.loop && l.Parent != lv.loop {
			continue
		}
		blocks, _ := lv.mustExecute(l)
		before, checkRemains := len(lv.checks), false
		for _, b := range blocks {
			for _, v := range b.Values {
				checkRemains = v.Op == Check && !lv.hoist(v) || checkRemains
			}
		}
		worthIt = worthIt || l.Innermost && len(lv.checks) > before && !checkRemains
	}
	return worthIt
}

// hoist adds guards which ensure that a check passes in every iteration, and reports whether it could.
func (lv *versioner) hoist(check *Value) bool {
	condition := check.Args[0]
	if holds := lv.invariant(condition); holds != nil {
		lv.require(holds)
	} else if condition.Op != LtU || lv.invariant(condition.Args[1]) == nil {
		return false
	} else if r := lv.rangeOf(condition.Args[0], check.Block); r.low != nil {
		lv.require(append(r.conditions, lv.below(r, lv.invariant(condition.Args[1]))...)...)
	} else {
		return false
	}
	lv.checks = append(lv.checks, check)
	return true
}

// versionLoop clones the loop without its redundant checks, and links the guards in front of both versions.
func (lv *versioner) versionLoop() {
	header, in := lv.loop.Header, 1-lv.loop.backEdge()
	entry, slow := header.Preds[in], lv.NewBlock()
	others := lv.outside(lv.loop)
	fast := lv.clone(lv.loop.Blocks)
	for _, check := range lv.checks {
		fast.values[check].Remove()
	}
	for v, before := range lv.hoisted {
		fast.values[v].ReplaceWith(before)
	}
	entry.Succs[slices.Index(entry.Succs, header)] = lv.guards[0]
	lv.guards[0].Preds = []*Block{entry}
	for i, guard := range lv.guards[:len(lv.guards)-1] {
		guard.Branch(guard.Controls[0], lv.guards[i+1], slow)
	}
	slow.Succs = []*Block{header}
	header.Preds[in] = slow
	lv.current().Succs = []*Block{fast.blocks[header]}
	fast.blocks[header].Preds[in] = lv.current()
	joinCopies(lv.loop, others, fast)
	slow.Append(&Value{Op: Runtime, Aux: intrinsic.Cold})
	if lv.loop.Innermost {
		header.Append(&Value{Op: Runtime, Aux: intrinsic.Cold})
	}
}
