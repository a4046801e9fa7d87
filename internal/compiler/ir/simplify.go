package ir

import (
	"slices"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// Simplify runs the scalar optimisations until nothing changes: constant folding, dead code elimination,
// constant tables, mem2reg, common subexpression elimination, block merging and jump threading. It leaves the blocks sorted.
func (f *Func) Simplify() {
	for {
		f.Fold()
		if !slices.ContainsFunc(scalarPasses, f.runScalarPass) {
			return
		}
	}
}

// A scalarPass is one step of Simplify. It needs a folded function, and reports whether it changed anything.
type scalarPass struct {
	name Pass
	run  func(*Func) bool
}

var scalarPasses = []scalarPass{
	{PassTables, (*Func).makeTables},
	{PassMem2Reg, (*Func).promoteAllocas},
	{PassCSE, (*Func).cse},
	{PassMerge, (*Func).mergeBlocks},
	{PassThread, (*Func).threadJumps},
}

func (f *Func) runScalarPass(p scalarPass) (changed bool) {
	changed = p.run(f)
	if changed {
		f.after(p.name)
	}
	return changed
}

// Fold is the cheap part of Simplify: it folds constants, and removes unreachable blocks and dead values.
func (f *Func) Fold() {
	for f.SortBlocks(); f.foldAll(); {
		f.SortBlocks()
	}
	f.removeDeadValues()
	f.after(PassFold)
}

// foldAll folds each value and branch once, and reports whether any has changed.
func (f *Func) foldAll() (changed bool) {
	for _, b := range f.Blocks {
		for i, v := range b.Values {
			for j, a := range v.Args {
				v.Args[j] = resolve(a)
			}
			if v.Op == Check && v.Args[0].Is(1) {
				v.Remove()
			} else if simpler := fold(v); simpler != nil {
				v.ReplaceWith(simpler)
				changed = true
			} else if v.NeverReturns() && (!b.NoReturn || i < len(b.Values)-1) {
				for len(b.Succs) > 0 {
					b.removeEdge(0)
				}
				b.Values = b.Values[:i+1]
				b.Controls = nil
				b.NoReturn = true
				changed = true
				break
			}
		}
		for i, c := range b.Controls {
			b.Controls[i] = resolve(c)
		}
		if len(b.Succs) != 2 {
			continue
		}
		if c := b.Controls[0]; c.Op == Const {
			b.removeEdge(int(c.Int))
			b.Controls = nil
			changed = true
		} else if c.Op == Xor && c.Args[1].Is(1) {
			// Branch on x instead of !x.
			b.Controls[0] = c.Args[0]
			b.Succs[0], b.Succs[1] = b.Succs[1], b.Succs[0]
		}
	}
	return changed
}

// NeverReturns reports whether a thread never gets past v.
func (v *Value) NeverReturns() bool {
	return v.Op == Check && v.Args[0].Is(0) || v.Op == Unsupported || v.IsIntrinsic(intrinsic.Rethrow) || v.IsIntrinsic(intrinsic.FallBack)
}

// removeDeadValues removes the values that no effect and no terminator depends on.
func (f *Func) removeDeadValues() {
	live := make(map[*Value]bool, f.Size())
	var work []*Value
	mark := func(v *Value) {
		if v.Block != nil && !live[v] {
			live[v] = true
			work = append(work, v)
		}
	}
	for user, operand := range f.Operands {
		*operand = resolve(*operand)
		if user == nil {
			mark(*operand)
		}
	}
	for v := range f.Values {
		if v.Op.HasEffect() {
			mark(v)
		}
	}
	for len(work) > 0 {
		v := work[len(work)-1]
		work = work[:len(work)-1]
		for _, a := range v.Args {
			mark(a)
		}
	}
	for _, b := range f.Blocks {
		b.Values = slices.DeleteFunc(b.Values, func(v *Value) bool { return !live[v] })
	}
}

// mergeBlocks merges each block into its only predecessor, if that has no other successor. It reports whether
// it merged any.
func (f *Func) mergeBlocks() (merged bool) {
	for _, b := range f.Blocks {
		for len(b.Succs) == 1 && len(b.Succs[0].Preds) == 1 {
			next := b.Succs[0]
			for _, v := range next.Values {
				b.Append(v)
			}
			next.moveTerminator(b)
			next.Values, next.Preds = nil, nil
			merged = true
		}
	}
	return merged
}

// threadJumps does jump threading, and reports whether it changed anything. The operators && and || leave
// blocks that only branch on a phi. A predecessor that gives the phi a constant can jump straight to the
// target: in c := a && b; if c {...}, the edge for a false a goes directly to the else branch. Loop headers are
// left alone, so that loops stay reducible.
func (f *Func) threadJumps() (threaded bool) {
	uses := map[*Value]int{}
	for _, operand := range f.Operands {
		uses[*operand]++
	}
	for _, b := range f.Blocks {
		onlyBranchesOnPhi := len(b.Values) == 1 && len(b.Succs) == 2 && b.Controls[0] == b.Values[0] &&
			b.Values[0].Op == Phi && uses[b.Values[0]] == 1
		if !onlyBranchesOnPhi || slices.ContainsFunc(b.Preds, func(p *Block) bool { return p.Index >= b.Index }) {
			continue
		}
		for i := len(b.Preds) - 1; i >= 0; i-- {
			phi, from := b.Values[0], b.Preds[i]
			if phi.Args[i].Op != Const {
				continue
			}
			to := b.Succs[1-phi.Args[i].Int]
			if to.Index <= b.Index || slices.Contains(from.Succs, to) {
				continue
			}
			for _, next := range to.Phis() {
				next.Args = append(next.Args, next.Args[slices.Index(to.Preds, b)])
			}
			from.Succs[slices.Index(from.Succs, b)] = to
			to.Preds = append(to.Preds, from)
			b.Preds = slices.Delete(b.Preds, i, i+1)
			phi.Args = slices.Delete(phi.Args, i, i+1)
			threaded = true
		}
	}
	return threaded
}

// An expression is the key by which cse recognises equal pure values.
type expression struct {
	op   Op
	typ  Type
	n    int64
	aux  any
	args [3]*Value
}

// A closureWord identifies a word of a closure. Each is stored once, before anything can load it.
type closureWord struct {
	closure *Value
	offset  int64
}

// closureWordOf returns the word that a load or store accesses, or the zero closureWord if that is in no
// closure.
func closureWordOf(access *Value) closureWord {
	if base, offset := access.Args[0].Base(); base.Op == Alloca && base.Aux != nil {
		return closureWord{base, offset}
	}
	return closureWord{}
}

// cse eliminates common subexpressions in one walk of the dominator tree, and reports whether it changed
// anything.
//   - A pure value is replaced by an equal one that dominates it.
//   - A condition is replaced by a constant where a dominating branch or check has decided it. That removes the
//     second bounds check of x[i] + x[i].
//   - A load from a closure is replaced by the value that was stored there.
func (f *Func) cse() (changed bool) {
	children := make([][]*Block, len(f.Blocks))
	for _, b := range f.Blocks[1:] {
		children[b.Idom.Index] = append(children[b.Idom.Index], b)
	}
	seen, known, captured := map[expression]*Value{}, map[*Value]*Value{}, map[closureWord]*Value{}
	canonical := func(v *Value) *Value {
		v = resolve(v)
		if known[v] != nil {
			changed = true
			return known[v]
		}
		e := expression{op: v.Op, typ: v.Type, n: v.Int, aux: v.Aux}
		if v.Block != nil {
			return v
		} else if seen[e] == nil {
			seen[e] = v
		}
		return seen[e]
	}
	var visit func(*Block)
	visit = func(b *Block) {
		var added []expression
		var learned []*Value
		learn := func(condition *Value, holds bool) {
			if condition.Block != nil {
				known[condition] = Boolean(holds)
				learned = append(learned, condition)
			}
		}
		if len(b.Preds) == 1 && len(b.Preds[0].Succs) == 2 {
			learn(b.Preds[0].Controls[0], b.Preds[0].Succs[0] == b)
		}
		for _, v := range b.Values {
			if v.Op == Phi {
				continue
			}
			for i, a := range v.Args {
				v.Args[i] = canonical(a)
			}
			e := expression{op: v.Op, typ: v.Type, n: v.Int, aux: v.Aux}
			copy(e.args[:], v.Args)
			switch {
			case v.Op == Check:
				learn(v.Args[0], true)
			case v.Op == Store && closureWordOf(v).closure != nil:
				captured[closureWordOf(v)] = v.Args[1]
			case v.Op == Load && captured[closureWordOf(v)] != nil:
				v.ReplaceWith(captured[closureWordOf(v)])
				changed = true
			case !v.Op.IsPure() || len(v.Args) > len(e.args):
			case seen[e] != nil:
				v.ReplaceWith(seen[e])
				changed = true
			default:
				seen[e] = v
				added = append(added, e)
			}
		}
		for i, c := range b.Controls {
			b.Controls[i] = canonical(c)
		}
		for _, child := range children[b.Index] {
			visit(child)
		}
		for _, e := range added {
			delete(seen, e)
		}
		for _, condition := range learned {
			delete(known, condition)
		}
	}
	visit(f.Blocks[0])
	return changed
}
