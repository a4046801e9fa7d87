package ir

import (
	"slices"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// Simplify folds constants, removes what is dead or computed twice, and takes variables
// out of memory, until nothing changes. The function is then in order.
func (f *Func) Simplify() {
	for {
		f.Fold()
		if !f.promoteAllocas() && !f.cse() && !f.mergeBlocks() && !f.threadJumps() {
			return
		}
	}
}

// Fold is the quick part of Simplify: it folds constants, and removes what is dead.
func (f *Func) Fold() {
	for f.SortBlocks(); f.foldAll(); {
		f.SortBlocks()
	}
	f.removeDeadValues()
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
				b.Values, b.Controls, b.NoReturn, changed = b.Values[:i+1], nil, true, true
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
			b.Controls, changed = nil, true
		} else if c.Op == Xor && c.Args[1].Is(1) {
			b.Controls[0], b.Succs[0], b.Succs[1] = c.Args[0], b.Succs[1], b.Succs[0]
		}
	}
	return changed
}

// NeverReturns reports whether a thread never gets past v.
func (v *Value) NeverReturns() bool {
	return v.Op == Check && v.Args[0].Is(0) || v.Op == Unsupported || v.IsIntrinsic(intrinsic.ExitThread) || v.IsIntrinsic(intrinsic.FallBack)
}

// removeDeadValues removes the values that nothing needs.
func (f *Func) removeDeadValues() {
	live := make(map[*Value]bool, f.Size())
	var work []*Value
	mark := func(v *Value) {
		if v.Block != nil && !live[v] {
			live[v], work = true, append(work, v)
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

// mergeBlocks joins each block to the only one that it follows, and reports whether there was any.
func (f *Func) mergeBlocks() (merged bool) {
	for _, b := range f.Blocks {
		for len(b.Succs) == 1 && len(b.Succs[0].Preds) == 1 {
			next := b.Succs[0]
			for _, v := range next.Values {
				b.Append(v)
			}
			next.moveTerminator(b)
			next.Values, next.Preds, merged = nil, nil, true
		}
	}
	return merged
}

// threadJumps skips each block that only joins conditions to branch on them, as && and || leave
// behind, where the way is known. It reports whether there was any.
func (f *Func) threadJumps() (threaded bool) {
	uses := map[*Value]int{}
	for _, operand := range f.Operands {
		uses[*operand]++
	}
	for _, b := range f.Blocks {
		if len(b.Values) != 1 || len(b.Succs) != 2 || b.Controls[0] != b.Values[0] || b.Values[0].Op != Phi || uses[b.Values[0]] != 1 ||
			slices.ContainsFunc(b.Preds, func(p *Block) bool { return p.Index >= b.Index }) {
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
			from.Succs[slices.Index(from.Succs, b)], to.Preds = to, append(to.Preds, from)
			b.Preds, phi.Args, threaded = slices.Delete(b.Preds, i, i+1), slices.Delete(phi.Args, i, i+1), true
		}
	}
	return threaded
}

// An expression is all that decides a pure value.
type expression struct {
	op   Op
	typ  Type
	n    int64
	aux  any
	args [3]*Value
}

// A capture is a word of a closure. It is stored once, before anything can load it.
type capture struct {
	closure *Value
	offset  int64
}

func inClosure(access *Value) capture {
	if base, offset := access.Args[0].Base(); base.Op == Alloca && base.Aux != nil {
		return capture{base, offset}
	}
	return capture{}
}

// cse replaces values and checks by equal ones that dominate them, and conditions by what
// is known of them. It reports whether there was any.
func (f *Func) cse() (changed bool) {
	children := make([][]*Block, len(f.Blocks))
	for _, b := range f.Blocks[1:] {
		children[b.Idom.Index] = append(children[b.Idom.Index], b)
	}
	seen, known, captured := map[expression]*Value{}, map[*Value]*Value{}, map[capture]*Value{}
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
		var learnt []*Value
		learn := func(condition *Value, holds bool) {
			if condition.Block != nil {
				known[condition], learnt = Boolean(holds), append(learnt, condition)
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
			case v.Op == Store && inClosure(v).closure != nil:
				captured[inClosure(v)] = v.Args[1]
			case v.Op == Load && captured[inClosure(v)] != nil:
				v.ReplaceWith(captured[inClosure(v)])
				changed = true
			case !v.Op.IsPure() || len(v.Args) > len(e.args):
			case seen[e] != nil:
				v.ReplaceWith(seen[e])
				changed = true
			default:
				seen[e], added = v, append(added, e)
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
		for _, condition := range learnt {
			delete(known, condition)
		}
	}
	visit(f.Blocks[0])
	return changed
}
