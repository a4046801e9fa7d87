package lanes

import (
	"math"
	"slices"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// A lane's share of an operation, where one on scalars costs 1.
const (
	uniformCost = 1.0 / 16 // it is done once for all lanes
	vectorCost  = 1.0 / 4
	// One that is done lane by lane must take its operands out of vectors. It weighs more than
	// that, because the scalar code may well have a loop there that clang vectorises.
	scalarisedCost = 6
)

// IsContiguous reports whether the lanes of an access to memory are, or are likely to be, neighbours.
func IsContiguous(address Shape, t ir.Type) bool { return address.Stride == t.Size() }

// always is set through the linker by the test of random kernels, for which few would pay.
var always string

// isProfitable estimates whether lanes are faster than scalar code. It also sets Narrow.
func (l *Plan) isProfitable() bool {
	var scalar, inLanes, narrow, wide float64
	frame := int64(0)
	for v := range l.Func.Values {
		weight := 1.0
		if loop := l.Loops[v.Block.Index]; loop != nil {
			weight = math.Pow(16, float64(loop.Depth))
		}
		if v.Op == ir.Alloca {
			frame += v.Int
		}
		if l.NoReturn[v.Block] {
			continue
		}
		cost := l.cost(v)
		if l.Masked[v.Block] != nil && v.Op == ir.Phi && l.divergentLoops[l.Loops[v.Block.Index]] {
			cost *= 4 // The slowest lane keeps the others waiting.
		}
		scalar, inLanes = scalar+weight*l.frequency(v.Block)*l.scalarWork(v), inLanes+weight*cost
		if s := l.shapes[v]; s.Varying && s.Stride == 0 && v.Type.Size() == 8 {
			wide += weight
		} else if s.Varying && v.Type != ir.Bool && v.Type != ir.Void {
			narrow += weight
		}
	}
	const maxFrame = 4 << 10 // for each lane
	l.Narrow = narrow > 2*wide
	return frame <= maxFrame && (inLanes < 0.8*scalar || always != "")
}

// frequency guesses in how many of its loop's iterations one thread runs a block. Lanes run one
// behind a branch that parts them in nearly all, as some lane is likely to take it.
func (l *Plan) frequency(b *ir.Block) float64 {
	share := 1.0
	for loop := l.Loops[b.Index]; loop != nil && l.Masked[b] != nil; b, loop = loop.Header, loop.Parent {
		if slices.ContainsFunc(loop.Header.Preds, func(p *ir.Block) bool { return l.Loops.Contains(loop, p) && !b.Dominates(p) }) {
			share *= 0.3
		}
	}
	return share
}

// scalarWork returns what v costs in scalar code, where a CPU counts and checks on the side.
func (l *Plan) scalarWork(v *ir.Value) float64 {
	if v.Op == ir.Load || v.Op == ir.Store || l.shapes[v].Varying && v.Type != ir.Bool && v.Type != ir.Ptr && v.Op != ir.Check && v.Op != ir.Phi {
		return 1
	}
	return 0.3
}

func (l *Plan) cost(v *ir.Value) float64 {
	s := l.shapes[v]
	switch v.Op {
	case ir.Load, ir.Store:
		t := v.Type
		if v.Op == ir.Store {
			t = v.Args[1].Type
		}
		if address, _ := l.ShapeIn(v.Block, v.Args[0]); address.Uniform() {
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
	case ir.DivS, ir.DivU, ir.RemS, ir.RemU:
		if s.Varying && !v.Type.IsFloat() {
			return 2
		}
	}
	if s.Varying {
		return vectorCost
	}
	return uniformCost
}
