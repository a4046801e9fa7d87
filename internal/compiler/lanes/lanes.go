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
	Step int64
}

// Uniform reports whether the value is the same in every lane.
func (s Shape) Uniform() bool { return s == Shape{} }

var varying = Shape{Varying: true}

// A Layout is the plan for one function.
type Layout struct {
	Func  *ir.Func
	Loops ir.Loops
	// Order has the blocks so that only back edges go backwards, and each loop is in one piece.
	Order []*ir.Block
	// Narrow says that its numbers are mostly 32 bits or less, so that twice the lanes fit.
	Narrow bool

	// Region has the blocks that run under a mask.
	Region map[*ir.Block]*Region
	// Doomed has those that never get to the return. The first lanes to reach one go on alone.
	Doomed map[*ir.Block]bool
	// Kept has the values that lanes use after they have left a loop which others are still in.
	Kept map[*ir.Value]bool

	shapes    map[*ir.Value]Shape
	after     map[*ir.Block]*ir.Block // the immediate post-dominator
	parted    map[*ir.Block]bool
	divergent map[*ir.Loop]bool // that some lanes leave before others
}

// A Region is blocks among which lanes are apart.
type Region struct {
	Blocks []*ir.Block // in Order
	Exit   *ir.Block   // where all meet again
}

// Plan returns the layout of a simplified function, or nil if it is better off as it is.
func Plan(f *ir.Func) *Layout {
	loops, reducible := f.Loops()
	if !reducible {
		return nil
	}
	l := &Layout{Func: f, Loops: loops, Kept: map[*ir.Value]bool{}, shapes: map[*ir.Value]Shape{}, divergent: map[*ir.Loop]bool{},
		Region: map[*ir.Block]*Region{}, parted: map[*ir.Block]bool{}}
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
			changed = l.part(b) || changed
		}
	}
	l.finishRegions()
	if !l.pays() {
		return nil
	}
	l.findKept()
	return l
}

func (l *Layout) findKept() {
	use := func(b *ir.Block, v *ir.Value) {
		if _, kept := l.ShapeIn(b, v); kept {
			l.Kept[v] = true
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
func (l *Layout) Shape(v *ir.Value) Shape { return l.shapes[v] }

// ShapeIn returns that of a value where a block uses it, and whether that is its kept copy.
func (l *Layout) ShapeIn(b *ir.Block, v *ir.Value) (s Shape, kept bool) {
	if v.Block != nil {
		for loop := l.Loops[v.Block.Index]; !l.Loops.Has(loop, b); loop = loop.Parent {
			if l.divergent[loop] {
				return varying, true
			}
		}
	}
	return l.shapes[v], false
}

func (l *Layout) infer(v *ir.Value) Shape {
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
		return Shape{Step: 1}
	case v.Op == ir.Alloca:
		return Shape{Step: SlotSize(v)}
	case v.Op == ir.Call && v.Aux.(*ir.Func).Role == intrinsic.PerLane:
		return varying // Each lane hands in its own result, even if all are equal.
	case uniform:
		return Shape{}
	case v.Type.IsFloat() || v.Type == ir.Bool:
		return varying
	}
	for _, a := range args {
		if a.Varying && a.Step == 0 {
			return varying
		}
	}
	x := args[0]
	switch {
	case v.Op == ir.Add || v.Op == ir.PtrAdd:
		return Shape{x.Varying || args[1].Varying, x.Step + args[1].Step}
	case v.Op == ir.Sub:
		return Shape{x.Varying || args[1].Varying, x.Step - args[1].Step}
	case v.Op == ir.Mul && v.Args[1].Op == ir.Const:
		return Shape{x.Varying, x.Step * v.Args[1].Int}
	case v.Op == ir.Shl && v.Args[1].Op == ir.Const:
		return Shape{x.Varying, x.Step << v.Args[1].Unsigned()}
	case v.Op == ir.Trunc || v.Op == ir.Bitcast:
		return x
	case v.Op == ir.SExt || v.Op == ir.ZExt:
		return Shape{true, x.Step}
	}
	return varying
}

// SlotSize returns the distance between the lanes' copies of a variable in memory.
func SlotSize(alloca *ir.Value) int64 { return (max(alloca.Int, 1) + 7) &^ 7 }

func (l *Layout) inferPhi(phi *ir.Value) (s Shape) {
	b := phi.Block
	// The lanes that are in a loop have all gone round it equally often.
	inStep := l.Loops[b.Index] != nil && l.Loops[b.Index].Header == b && len(b.Preds) == 2 && l.Region[b] != nil
	first := true
	for i, a := range phi.Args {
		if !inStep && (l.Region[b] != nil || l.Region[b.Preds[i]] != nil || l.Parts(b.Preds[i])) {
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
