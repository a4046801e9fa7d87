package ir

import (
	"math"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// A indexRange is the values that an index takes in a loop, as the tests before it compute them. If
// the conditions hold, it gets from low to any of them, and on to high, in less than 2⁶⁴ steps.
// So where low is not above high, it has not wrapped. low is nil if nothing is known.
type indexRange struct {
	low, high  *Value
	conditions []*Value
}

// below returns the conditions that all of a span lies in [0, limit).
func (h *versioner) below(s indexRange, limit *Value) []*Value {
	return []*Value{h.current().New(LeU, Bool, s.low, s.high), h.current().New(LtU, Bool, s.high, limit)}
}

// rangeOf returns the span of an index that block at uses: a sum of counters, each perhaps
// times something invariant.
func (h *versioner) rangeOf(v *Value, at *Block) indexRange {
	if x := h.invariant(v); x != nil {
		return indexRange{low: x, high: x}
	}
	if h.inLanes && v.Op == Add && v.Args[0].Op == Phi && v.Args[1].IsIntrinsic(intrinsic.Lane) {
		v = v.Args[0]
	} else if h.inLanes && v.Op == Phi {
		return indexRange{}
	}
	if l := h.loops[v.Block.Index]; v.Op == Phi && h.loops.Contains(h.loop, v.Block) && h.loops.Contains(l, at) {
		if counter, s := h.inductionVariable(l, at); counter == v {
			return s
		}
	}
	if v.Op != Add && v.Op != Sub && v.Op != Mul {
		return indexRange{}
	}
	x, y := h.rangeOf(v.Args[0], at), h.rangeOf(v.Args[1], at)
	if x.low == nil || y.low == nil || v.Op == Sub && y.low != y.high {
		return indexRange{}
	}
	b := h.current()
	s := indexRange{b.New(v.Op, I64, x.low, y.low), b.New(v.Op, I64, x.high, y.high), append(x.conditions, y.conditions...)}
	if limit := Word(1 << 62); v.Op == Mul || x.low != x.high && y.low != y.high {
		if v.Op == Mul {
			limit = Word(1 << 31)
		}
		s.conditions = append(append(s.conditions, h.below(x, limit)...), h.below(y, limit)...)
	}
	return s
}

// inductionVariable returns the counter of a loop and its span in block at, or nil. In lanes, that is the
// span of the counter plus the lane.
func (h *versioner) inductionVariable(l *Loop, at *Block) (counter *Value, s indexRange) {
	_, exit := h.mustExecute(l)
	if exit == nil {
		return nil, s
	}
	test := exit.Controls[0]
	if test.Op != LtS && test.Op != LeS || test.Args[0].Type != I64 || !h.loops.Contains(l, exit.Succs[0]) {
		return nil, s
	}
	counter, short := test.Args[0], int64(0) // by how much the counter stays short of the limit
	if counter.Op == Add && counter.Args[1].Is(1) {
		counter, short = counter.Args[0], 1
	}
	if counter.Op != Phi || counter.Block != l.Header {
		return nil, s
	}
	first, next, limit := h.invariant(counter.Args[1-l.backEdge()]), counter.Args[l.backEdge()], h.invariant(test.Args[1])
	passed := at != exit && exit.Dominates(at)
	if first == nil || limit == nil || next.Op != Add || next.Args[0] != counter {
		return nil, s
	}
	switch step := next.Args[1]; {
	case h.inLanes && step.IsIntrinsic(intrinsic.Lanes) && passed:
		limit, short = h.current().New(Add, I64, limit, h.invariant(step)), short+1
	case h.inLanes || !step.Is(1):
		return nil, s
	case !passed: // It also has the value that ends the loop.
		short--
	}
	if test.Op == LtS {
		short++
	}
	last := h.current().New(Sub, I64, limit, Word(short))
	s = indexRange{first, last, []*Value{h.current().New(LeS, Bool, first, last)}}
	if test.Op == LeS { // No counter gets past the greatest int.
		s.conditions = append(s.conditions, h.current().New(LtS, Bool, limit, Word(math.MaxInt64)))
	}
	return counter, s
}
