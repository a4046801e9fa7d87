package ir

import (
	"math"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// An indexRange bounds the values that an index takes in a loop. low and high are computed in the loop's
// guards, and low is nil if nothing is known.
//
// The arithmetic may wrap. But if the conditions hold, then counting up from low passes every value of the
// index and reaches high in fewer than 2⁶⁴ steps. So if low <= high as unsigned numbers, the index has not
// wrapped.
type indexRange struct {
	low, high  *Value
	conditions []*Value
}

// below returns the conditions under which all of r lies in [0, limit).
func (lv *versioner) below(r indexRange, limit *Value) []*Value {
	return []*Value{lv.current().New(LeU, Bool, r.low, r.high), lv.current().New(LtU, Bool, r.high, limit)}
}

// rangeOf returns the range of the index v where block at uses it. It understands sums and products of
// induction variables and loop invariants, such as i*n + j.
func (lv *versioner) rangeOf(v *Value, at *Block) indexRange {
	if x := lv.invariant(v); x != nil {
		return indexRange{low: x, high: x}
	}
	if lv.vectorised && v.Op == Add && v.Args[0].Op == Phi && v.Args[1].IsIntrinsic(intrinsic.Lane) {
		v = v.Args[0]
	} else if lv.vectorised && v.Op == Phi {
		return indexRange{}
	}
	if l := lv.loops[v.Block.Index]; v.Op == Phi && lv.loops.Contains(lv.loop, v.Block) && lv.loops.Contains(l, at) {
		if counter, r := lv.inductionVariable(l, at); counter == v {
			return r
		}
	}
	if v.Op != Add && v.Op != Sub && v.Op != Mul {
		return indexRange{}
	}
	x, y := lv.rangeOf(v.Args[0], at), lv.rangeOf(v.Args[1], at)
	if x.low == nil || y.low == nil || v.Op == Sub && y.low != y.high {
		return indexRange{}
	}
	b := lv.current()
	r := indexRange{b.New(v.Op, I64, x.low, y.low), b.New(v.Op, I64, x.high, y.high), append(x.conditions, y.conditions...)}
	// Operands below these limits keep a product, or a sum of two ranges, from wrapping.
	if limit := Word(1 << 62); v.Op == Mul || x.low != x.high && y.low != y.high {
		if v.Op == Mul {
			limit = Word(1 << 31)
		}
		r.conditions = append(append(r.conditions, lv.below(x, limit)...), lv.below(y, limit)...)
	}
	return r
}

// inductionVariable returns the counter of a loop like "for i := first; i < limit; i++", and its range in block
// at. The counter is nil for any other loop. In vectorised code the step is the number of lanes, and the range
// is that of the counter plus the lane's index.
func (lv *versioner) inductionVariable(l *Loop, at *Block) (counter *Value, r indexRange) {
	_, exit := lv.mustExecute(l)
	if exit == nil {
		return nil, r
	}
	test := exit.Controls[0]
	if test.Op != LtS && test.Op != LeS || test.Args[0].Type != I64 || !lv.loops.Contains(l, exit.Succs[0]) {
		return nil, r
	}
	counter, margin := test.Args[0], int64(0) // the counter's last value is limit - margin
	if counter.Op == Add && counter.Args[1].Is(1) {
		counter, margin = counter.Args[0], 1
	}
	if counter.Op != Phi || counter.Block != l.Header {
		return nil, r
	}
	first, next, limit := lv.invariant(counter.Args[1-l.backEdge()]), counter.Args[l.backEdge()], lv.invariant(test.Args[1])
	afterTest := at != exit && exit.Dominates(at)
	if first == nil || limit == nil || next.Op != Add || next.Args[0] != counter {
		return nil, r
	}
	switch step := next.Args[1]; {
	case lv.vectorised && step.IsIntrinsic(intrinsic.Lanes) && afterTest:
		limit, margin = lv.current().New(Add, I64, limit, lv.invariant(step)), margin+1
	case lv.vectorised || !step.Is(1):
		return nil, r
	case !afterTest: // Before the exit test, the counter also takes the value that ends the loop.
		margin--
	}
	if test.Op == LtS {
		margin++
	}
	last := lv.current().New(Sub, I64, limit, Word(margin))
	r = indexRange{first, last, []*Value{lv.current().New(LeS, Bool, first, last)}}
	if margin > 0 { // With a limit of math.MinInt64, last has wrapped, and the loop does not run at all.
		r.conditions = append(r.conditions, lv.current().New(LtS, Bool, last, limit))
	}
	if test.Op == LeS { // With i <= math.MaxInt64, the counter would wrap.
		r.conditions = append(r.conditions, lv.current().New(LtS, Bool, limit, Word(math.MaxInt64)))
	}
	return counter, r
}
