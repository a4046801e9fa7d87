package lanes

import (
	"math"
	"slices"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// These are the costs of an operation for each lane, relative to 1 for the same operation in scalar code.
const (
	uniformCost = 1.0 / 16 // the operation is done once for all lanes
	vectorCost  = 1.0 / 4
	// An operation that is done lane by lane must extract its operands from vectors. It is charged more than that,
	// because the scalar code may well have a loop there that clang would vectorise.
	scalarisedCost = 6
)

// IsContiguous reports whether the lanes of a load or store of type t access consecutive elements. If the
// address is varying, that is only likely, and must be tested at run time.
func IsContiguous(address Shape, t ir.Type) bool { return address.Stride == t.Size() }

// always, if not empty, overrides the cost model. The test of random kernels sets it through the linker, since
// few of its kernels would be profitable.
var always string

// isProfitable estimates whether vectorised code is faster than scalar code, taking each loop to run 16 times.
// It also sets Narrow.
func (pl *Plan) isProfitable() bool {
	var scalar, vectorised, narrow, wide float64
	frame := int64(0)
	for v := range pl.Func.Values {
		weight := 1.0
		if loop := pl.Loops[v.Block.Index]; loop != nil {
			weight = math.Pow(16, float64(loop.Depth))
		}
		if v.Op == ir.Alloca {
			frame += v.Int
		}
		if pl.NoReturn[v.Block] {
			continue
		}
		cost := pl.cost(v)
		if pl.Masked[v.Block] != nil && v.Op == ir.Phi && pl.divergentLoops[pl.Loops[v.Block.Index]] {
			cost *= 4 // The slowest lane keeps the others waiting.
		}
		scalar += weight * pl.frequency(v.Block) * pl.scalarWork(v)
		vectorised += weight * cost
		if s := pl.shapes[v]; s.Varying && s.Stride == 0 && v.Type.Size() == 8 {
			wide += weight
		} else if s.Varying && v.Type != ir.Bool && v.Type != ir.Void {
			narrow += weight
		}
	}
	const maxFrame = 4 << 10 // for each lane
	pl.Narrow = narrow > 2*wide
	return frame <= maxFrame && (vectorised < 0.8*scalar || always != "")
}

// frequency estimates the fraction of its loops' iterations in which a scalar thread runs b. Vectorised code
// gets no such discount for a masked block, since nearly always some lane needs it.
func (pl *Plan) frequency(b *ir.Block) float64 {
	fraction := 1.0
	for loop := pl.Loops[b.Index]; loop != nil && pl.Masked[b] != nil; b, loop = loop.Header, loop.Parent {
		if slices.ContainsFunc(loop.Header.Preds, func(p *ir.Block) bool { return pl.Loops.Contains(loop, p) && !b.Dominates(p) }) {
			fraction *= 0.3
		}
	}
	return fraction
}

// scalarWork returns the cost of v in scalar code. Counters, addresses and checks are cheap there, because a
// superscalar CPU executes them beside the real work.
func (pl *Plan) scalarWork(v *ir.Value) float64 {
	if v.Op == ir.Load || v.Op == ir.Store || pl.shapes[v].Varying && v.Type != ir.Bool && v.Type != ir.Ptr && v.Op != ir.Check && v.Op != ir.Phi {
		return 1
	}
	return 0.3
}

// cost returns the cost of v for each lane of vectorised code.
func (pl *Plan) cost(v *ir.Value) float64 {
	s := pl.shapes[v]
	switch v.Op {
	case ir.Load, ir.Store:
		t := v.Type
		if v.Op == ir.Store {
			t = v.Args[1].Type
		}
		if address, _ := pl.ShapeIn(v.Block, v.Args[0]); address.Uniform() {
			return uniformCost
		} else if !IsContiguous(address, t) {
			return scalarisedCost
		}
		return vectorCost
	case ir.Call, ir.Move, ir.Clear:
		if !s.Uniform() {
			return scalarisedCost
		}
	case ir.MulHigh: // It takes four multiplications.
		if s.Varying {
			return 8 * vectorCost
		}
	}
	if v.Op.IsDivision() && s.Varying && !v.Type.IsFloat() {
		return 2
	}
	if s.Varying {
		return vectorCost
	}
	return uniformCost
}
