// Package lanes plans how a CPU runs several threads of a kernel in lockstep, one in each SIMD lane, as a GPU
// or ISPC does. That vectorises the parallel loop itself, whatever is inside it. Package emit writes the code.
//
// A value is uniform if it is the same in every lane, and strided if it grows by a constant from lane to lane.
// Both kinds stay scalars. Any other value is varying, and needs a vector. In y[i] = a * x[i], a is uniform, i
// and the addresses are strided, and x[i] is varying.
//
// A branch whose condition is not uniform is divergent: lanes may take different successors. The blocks after
// it run one after the other, each under a mask of its active lanes, until all lanes reconverge.
//
// Read lanes.go first, which infers the shape of each value. divergence.go finds the masked blocks, and cost.go
// decides whether vectorising pays. print.go describes a plan in a dump.
package lanes

import (
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// A Shape says how a value differs between lanes.
type Shape struct {
	// Varying says that the value needs a vector.
	Varying bool
	// Stride is the difference between one lane and the next. For a varying value it is only a prediction, which
	// holds unless a narrow integer has wrapped, as in x[int32(i)]. There, 0 means that nothing is known.
	Stride int64
}

// Uniform reports whether the value is the same in every lane.
func (s Shape) Uniform() bool { return s == Shape{} }

var varying = Shape{Varying: true}

// A Plan says how to vectorise one function.
type Plan struct {
	Func  *ir.Func
	Loops ir.Loops
	// Order has the blocks in an order in which only back edges go backwards, and each loop is contiguous.
	Order []*ir.Block
	// Profitable says that vectorised code is expected to be faster than scalar code.
	Profitable bool
	// Narrow says that most varying values have 32 bits or fewer, so that twice as many lanes fit.
	Narrow bool

	// Masked has the blocks that run under a mask, each with its divergence.
	Masked map[*ir.Block]*Divergence
	// NoReturn has the blocks from which the return cannot be reached, as before a panic. The first lanes to reach
	// one run it at once, and the other lanes are abandoned.
	NoReturn map[*ir.Block]bool
	// LiveOut has the values that are defined in a divergent loop and used after it. Lanes leave such a loop in
	// different iterations, so each lane's last value is kept in a separate vector.
	LiveOut map[*ir.Value]bool

	shapes            map[*ir.Value]Shape
	postDominator     map[*ir.Block]*ir.Block // the immediate post-dominator
	divergentBranches map[*ir.Block]bool
	divergentLoops    map[*ir.Loop]bool // the loops that some lanes leave before others
}

// A Divergence is a set of blocks that run under masks, between a divergent branch and the reconvergence of its
// lanes.
type Divergence struct {
	Blocks        []*ir.Block // sorted as in Plan.Order
	Reconvergence *ir.Block   // the block that all lanes run together again
}

// Analyse returns the plan for a simplified function, or nil if it cannot be vectorised.
// Shapes and divergence depend on each other, so it iterates until neither changes.
func Analyse(f *ir.Func) *Plan {
	loops, reducible := f.Loops()
	if !reducible {
		return nil
	}
	pl := &Plan{Func: f, Loops: loops, LiveOut: map[*ir.Value]bool{}, shapes: map[*ir.Value]Shape{}, divergentLoops: map[*ir.Loop]bool{},
		Masked: map[*ir.Block]*Divergence{}, divergentBranches: map[*ir.Block]bool{}}
	pl.order(nil, f.Blocks)
	if !pl.findPostDominators() {
		return nil
	}
	for changed := true; changed; {
		changed = false
		for _, b := range pl.Order {
			for _, v := range b.Values {
				old, known := pl.shapes[v]
				s := pl.infer(v)
				if known && s != old {
					s = varying
				}
				pl.shapes[v] = s
				changed = changed || !known || s != old
			}
			changed = pl.addDivergence(b) || changed
		}
	}
	pl.finishDivergences()
	pl.Profitable = pl.isProfitable()
	pl.findLiveOut()
	return pl
}

func (pl *Plan) findLiveOut() {
	use := func(b *ir.Block, v *ir.Value) {
		if _, liveOut := pl.ShapeIn(b, v); liveOut {
			pl.LiveOut[v] = true
		}
	}
	for _, b := range pl.Func.Blocks {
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

// Shape returns the shape of a value where it is defined.
func (pl *Plan) Shape(v *ir.Value) Shape { return pl.shapes[v] }

// ShapeIn returns the shape of v where block b uses it. If b lies outside a divergent loop that defines v, the
// shape is varying and liveOut is true: b must use the copy that LiveOut describes.
func (pl *Plan) ShapeIn(b *ir.Block, v *ir.Value) (s Shape, liveOut bool) {
	if v.Block != nil {
		for loop := pl.Loops[v.Block.Index]; !pl.Loops.Contains(loop, b); loop = loop.Parent {
			if pl.divergentLoops[loop] {
				return varying, true
			}
		}
	}
	return pl.shapes[v], false
}

// infer computes the shape of v from the shapes of its arguments.
func (pl *Plan) infer(v *ir.Value) Shape {
	if v.Op == ir.Phi {
		return pl.inferPhi(v)
	}
	args, uniform := make([]Shape, len(v.Args)), true
	for i, a := range v.Args {
		args[i], _ = pl.ShapeIn(v.Block, a)
		uniform = uniform && args[i].Uniform()
	}
	switch {
	case v.IsIntrinsic(intrinsic.Lane):
		return Shape{Stride: 1}
	case v.Op == ir.Alloca:
		return Shape{Stride: SlotSize(v)}
	case v.Op == ir.Call && v.Aux.(*ir.Func).Role == intrinsic.PerLane:
		return varying // Each lane must make the call, even if the arguments are uniform.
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

// inferPhi computes the shape of a phi. A phi that lanes may reach by different edges is varying, even if each
// argument is uniform.
func (pl *Plan) inferPhi(phi *ir.Value) (s Shape) {
	b := phi.Block
	// A loop's header is the exception: the lanes that are still in the loop are all in the same iteration.
	sameIteration := pl.Loops[b.Index] != nil && pl.Loops[b.Index].Header == b && len(b.Preds) == 2 && pl.Masked[b] != nil
	first := true
	for i, a := range phi.Args {
		if !sameIteration && (pl.Masked[b] != nil || pl.Masked[b.Preds[i]] != nil || pl.Diverges(b.Preds[i])) {
			return varying
		}
		if _, known := pl.shapes[a]; known || a.Block == nil {
			next, _ := pl.ShapeIn(b, a)
			if !first && next != s {
				return varying
			}
			s, first = next, false
		}
	}
	return s
}
