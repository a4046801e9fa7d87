package kernel

import (
	"maps"
	"slices"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// A need is bytes of a GPU thread's arena: the factor of each abi.Term, by its offset.
type need map[int]int

const fixed = -1

// unknownNeed is what a private slice gets whose length the launch does not tell.
const unknownNeed = 4 << 10

func (n need) plus(other need, factor int) need {
	sum := need{}
	maps.Copy(sum, n)
	for offset, bytes := range other {
		sum[offset] += factor * bytes
	}
	return sum
}

func (n need) orMore(other need) need {
	most := n.plus(nil, 0)
	for offset, bytes := range other {
		most[offset] = max(most[offset], bytes)
	}
	return most
}

// bound returns a need that a size does not exceed, or nil.
func bound(size *ir.Value, depth int) need {
	var args []need
	switch size.Op {
	case ir.Const:
		return need{fixed: int(max(size.Int, 0))}
	case ir.Load:
		if base, offset := size.Args[0].Base(); base.IsIntrinsic(intrinsic.Params) && size.Type == ir.I64 {
			return need{int(offset): 1}
		}
		return nil
	case ir.Sub: // An index is taken from a length.
		return bound(size.Args[0], depth)
	case ir.Mul:
		if n := bound(size.Args[0], depth); n != nil && size.Args[1].Op == ir.Const && size.Args[1].Int >= 0 {
			return need{}.plus(n, int(size.Args[1].Int))
		}
		return nil
	case ir.Add, ir.Phi, ir.Select:
		for _, a := range size.Args {
			if a.Type == ir.I64 && depth < 8 {
				args = append(args, bound(a, depth+1))
			}
		}
	}
	if len(args) == 0 || slices.ContainsFunc(args, func(n need) bool { return n == nil }) {
		return nil
	}
	total := need{}
	for _, n := range args {
		if size.Op == ir.Add {
			total = total.plus(n, 1)
		} else {
			total = total.orMore(n)
		}
	}
	return total
}

// sizeArena works out the most that a thread reserves on any path. What it reserves in a loop
// it releases there.
func (u *unit) sizeArena() {
	total := need{fixed: int(u.shareFrame())}
	for _, f := range u.funcs {
		after, most := make([]need, len(f.Blocks)), need{}
		for i, b := range f.Blocks {
			for _, p := range b.Preds {
				after[i] = after[i].orMore(after[p.Index])
			}
			for _, v := range b.Values {
				if !v.IsIntrinsic(intrinsic.ReserveArena) {
					continue
				}
				// A thread that serves a region needs what the one that starts it does.
				n := bound(v.Args[0], 0)
				if n == nil && v.Site.CallOf(intrinsic.Worker) == nil {
					n = need{fixed: unknownNeed}
				}
				after[i] = after[i].plus(n, 1).plus(need{fixed: 15}, 1)
				v.Drop()
			}
			most = most.orMore(after[i])
		}
		total = total.plus(most, 1)
	}
	for _, offset := range slices.Sorted(maps.Keys(total)) {
		if total[offset] != 0 {
			u.form.Arena = append(u.form.Arena, abi.Term{Offset: offset, Factor: total[offset]})
		}
	}
}

// shareFrame moves the variables of a kernel that forks to the start of the arena, as a GPU
// thread cannot reach another's stack. It returns their size.
func (u *unit) shareFrame() (size int64) {
	var frame *ir.Value
	u.funcs[0].Rewrite(func(b *ir.Block, v *ir.Value) {
		if v.IsIntrinsic(intrinsic.SharedFrame) {
			frame = v
		} else if v.Op == ir.Alloca && u.forks && frame != nil {
			place := b.New(ir.PtrAdd, ir.Ptr, frame.Args[0], ir.Word(size))
			b.Append(&ir.Value{Op: ir.Clear, Args: []*ir.Value{place, ir.Word(v.Int)}})
			size += (v.Int + 15) &^ 15
			v.Become(place)
		}
	})
	frame.Become(ir.Word(size))
	return size
}
