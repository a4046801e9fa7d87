package kernel

import (
	"maps"
	"slices"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// A arenaBytes is bytes of a GPU thread's arena: the factor of each abi.Term, by its offset.
type arenaBytes map[int]int

const constantTerm = -1

// unknownNeed is what a private slice gets whose length the launch does not tell.
const unknownSliceBytes = 4 << 10

func (n arenaBytes) plus(other arenaBytes, factor int) arenaBytes {
	sum := arenaBytes{}
	maps.Copy(sum, n)
	for offset, bytes := range other {
		sum[offset] += factor * bytes
	}
	return sum
}

func (n arenaBytes) max(other arenaBytes) arenaBytes {
	most := n.plus(nil, 0)
	for offset, bytes := range other {
		most[offset] = max(most[offset], bytes)
	}
	return most
}

// upperBound returns a need that a size does not exceed, or nil.
func upperBound(size *ir.Value, depth int) arenaBytes {
	var args []arenaBytes
	switch size.Op {
	case ir.Const:
		return arenaBytes{constantTerm: int(max(size.Int, 0))}
	case ir.Load:
		if base, offset := size.Args[0].Base(); base.IsIntrinsic(intrinsic.Params) && size.Type == ir.I64 {
			return arenaBytes{int(offset): 1}
		}
		return nil
	case ir.Sub: // An index is taken from a length.
		return upperBound(size.Args[0], depth)
	case ir.Mul:
		if n := upperBound(size.Args[0], depth); n != nil && size.Args[1].Op == ir.Const && size.Args[1].Int >= 0 {
			return arenaBytes{}.plus(n, int(size.Args[1].Int))
		}
		return nil
	case ir.Add, ir.Phi, ir.Select:
		for _, a := range size.Args {
			if a.Type == ir.I64 && depth < 8 {
				args = append(args, upperBound(a, depth+1))
			}
		}
	}
	if len(args) == 0 || slices.ContainsFunc(args, func(n arenaBytes) bool { return n == nil }) {
		return nil
	}
	total := arenaBytes{}
	for _, n := range args {
		if size.Op == ir.Add {
			total = total.plus(n, 1)
		} else {
			total = total.max(n)
		}
	}
	return total
}

// sizeArena works out the most that a thread reserves on any path. What it reserves in a loop
// it releases there.
func (u *compilation) sizeArena() {
	total := arenaBytes{constantTerm: int(u.shareFrame())}
	for _, f := range u.funcs {
		after, most := make([]arenaBytes, len(f.Blocks)), arenaBytes{}
		for i, b := range f.Blocks {
			for _, p := range b.Preds {
				after[i] = after[i].max(after[p.Index])
			}
			for _, v := range b.Values {
				if !v.IsIntrinsic(intrinsic.ReserveArena) {
					continue
				}
				// A thread that serves a region needs what the one that starts it does.
				n := upperBound(v.Args[0], 0)
				if n == nil && v.Site.CallOf(intrinsic.Worker) == nil {
					n = arenaBytes{constantTerm: unknownSliceBytes}
				}
				after[i] = after[i].plus(n, 1).plus(arenaBytes{constantTerm: 15}, 1)
				v.Remove()
			}
			most = most.max(after[i])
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
func (u *compilation) shareFrame() (size int64) {
	var frame *ir.Value
	u.funcs[0].Rewrite(func(b *ir.Block, v *ir.Value) {
		if v.IsIntrinsic(intrinsic.SharedFrame) {
			frame = v
		} else if v.Op == ir.Alloca && u.forks && frame != nil {
			place := b.New(ir.PtrAdd, ir.Ptr, frame.Args[0], ir.Word(size))
			b.Append(&ir.Value{Op: ir.Clear, Args: []*ir.Value{place, ir.Word(v.Int)}})
			size += (v.Int + 15) &^ 15
			v.ReplaceWith(place)
		}
	})
	frame.ReplaceWith(ir.Word(size))
	return size
}
