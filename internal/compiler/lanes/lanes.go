// Package lanes plans how a CPU runs several threads of a kernel in lockstep, one in each lane
// of its vectors, as a GPU does. That vectorises the parallel loop itself, whatever is inside.
//
// Most values are the same in every lane, or differ by a constant step, and stay scalars.
// Where lanes may part ways, blocks run one after the other under masks until all have met again.
package lanes

import (
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// A Shape says how a value differs between lanes.
type Shape struct {
	// Varying says that it takes a vector. Otherwise it grows by Step from lane to lane.
	Varying bool
	// Step, for a varying value, is what it grows by unless a narrow integer has wrapped, or 0.
	Stride int64
}

// Uniform reports whether the value is the same in every lane.
func (s Shape) Uniform() bool { return s == Shape{} }

var varying = Shape{Varying: true}

// A Plan is the plan for one function.
type Plan struct {
	Func  *ir.Func
	Loops ir.Loops
	// Order has the blocks so that only back edges go backwards, and each loop is in one piece.
	Order []*ir.Block
	// Narrow says that its numbers are mostly 32 bits or less, so that twice the lanes fit.
	Narrow bool

	// Masked has the blocks that run under a mask.
	Masked map[*ir.Block]*Divergence
	// NoReturn has those that never get to the return. The first lanes to reach one go on alone.
	NoReturn map[*ir.Block]bool
	// LiveOut has the values that lanes use after they have left a loop which others are still in.
	LiveOut map[*ir.Value]bool

	shapes            map[*ir.Value]Shape
	postDominator     map[*ir.Block]*ir.Block // the immediate post-dominator
	divergentBranches map[*ir.Block]bool
	divergentLoops    map[*ir.Loop]bool // that some lanes leave before others
}

// A Divergence is blocks among which lanes are apart.
type Divergence struct {
	Blocks        []*ir.Block // in Order
	Reconvergence *ir.Block   // where all meet again
}

// Analyse returns the layout of a simplified function, or nil if it is better off as it is.
func Analyse(f *ir.Func) *Plan {
	loops, reducible := f.Loops()
	if !reducible {
		return nil
	}
	l := &Plan{Func: f, Loops: loops, LiveOut: map[*ir.Value]bool{}, shapes: map[*ir.Value]Shape{}, divergentLoops: map[*ir.Loop]bool{},
		Masked: map[*ir.Block]*Divergence{}, divergentBranches: map[*ir.Block]bool{}}
	l.order(nil, f.Blocks)
	if !l.findPostDominators() {
		return nil
	}
	for changed := true; changed; {
		changed = false
		for _, b := range l.Order {
			for _, v := range b.Values {
				old, known := l.shapes[v]
				s := l.infer(v)
				if known && s != old {
					s = varying
				}
				l.shapes[v], changed = s, changed || !known || s != old
			}
			changed = l.addDivergence(b) || changed
		}
	}
	l.finishDivergences()
	if !l.isProfitable() {
		return nil
	}
	l.findLiveOut()
	return l
}

func (l *Plan) findLiveOut() {
	use := func(b *ir.Block, v *ir.Value) {
		if _, kept := l.ShapeIn(b, v); kept {
			l.LiveOut[v] = true
		}
	}
	for _, b := range l.Func.Blocks {
		for _, v := range b.Values {
			for i, a := range v.Args {
				if v.Op == ir.Phi {
					use(b.Preds[i], a)
				} else {
					use(b, a)
				}
			}
		}
		for _, control := range b.Controls {
			use(b, control)
		}
	}
}

// Shape returns that of a value where it is made.
func (l *Plan) Shape(v *ir.Value) Shape { return l.shapes[v] }

// ShapeIn returns that of a value where a block uses it, and whether that is its kept copy.
func (l *Plan) ShapeIn(b *ir.Block, v *ir.Value) (s Shape, kept bool) {
	if v.Block != nil {
		for loop := l.Loops[v.Block.Index]; !l.Loops.Contains(loop, b); loop = loop.Parent {
			if l.divergentLoops[loop] {
				return varying, true
			}
		}
	}
	return l.shapes[v], false
}

func (l *Plan) infer(v *ir.Value) Shape {
	if v.Op == ir.Phi {
		return l.inferPhi(v)
	}
	args, uniform := make([]Shape, len(v.Args)), true
	for i, a := range v.Args {
		args[i], _ = l.ShapeIn(v.Block, a)
		uniform = uniform && args[i].Uniform()
	}
	switch {
	case v.IsIntrinsic(intrinsic.Lane):
		return Shape{Stride: 1}
	case v.Op == ir.Alloca:
		return Shape{Stride: SlotSize(v)}
	case v.Op == ir.Call && v.Aux.(*ir.Func).Role == intrinsic.PerLane:
		return varying // Each lane hands in its own result, even if all are equal.
	case uniform:
		return Shape{}
	case v.Type.IsFloat() || v.Type == ir.Bool:
		return varying
	}
	for _, a := range args {
		if a.Varying && a.Stride == 0 {
			return varying
		}
	}
	x := args[0]
	switch {
	case v.Op == ir.Add || v.Op == ir.PtrAdd:
		return Shape{x.Varying || args[1].Varying, x.Stride + args[1].Stride}
	case v.Op == ir.Sub:
		return Shape{x.Varying || args[1].Varying, x.Stride - args[1].Stride}
	case v.Op == ir.Mul && v.Args[1].Op == ir.Const:
		return Shape{x.Varying, x.Stride * v.Args[1].Int}
	case v.Op == ir.Shl && v.Args[1].Op == ir.Const:
		return Shape{x.Varying, x.Stride << v.Args[1].Unsigned()}
	case v.Op == ir.Trunc || v.Op == ir.Bitcast:
		return x
	case v.Op == ir.SExt || v.Op == ir.ZExt:
		return Shape{true, x.Stride}
	}
	return varying
}

// SlotSize returns the distance between the lanes' copies of a variable in memory.
func SlotSize(alloca *ir.Value) int64 { return (max(alloca.Int, 1) + 7) &^ 7 }

func (l *Plan) inferPhi(phi *ir.Value) (s Shape) {
	b := phi.Block
	// The lanes that are in a loop have all gone round it equally often.
	inStep := l.Loops[b.Index] != nil && l.Loops[b.Index].Header == b && len(b.Preds) == 2 && l.Masked[b] != nil
	first := true
	for i, a := range phi.Args {
		if !inStep && (l.Masked[b] != nil || l.Masked[b.Preds[i]] != nil || l.Diverges(b.Preds[i])) {
			return varying
		}
		if _, known := l.shapes[a]; known || a.Block == nil {
			next, _ := l.ShapeIn(b, a)
			if !first && next != s {
				return varying
			}
			s, first = next, false
		}
	}
	return s
}
