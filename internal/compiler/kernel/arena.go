package kernel

import (
	"maps"
	"slices"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// An arena is the device memory that a launch provides to each GPU thread, for private slices and for the
// variables that it shares with other threads. A GPU thread cannot allocate, so this file computes an upper
// bound of the arena's size, as a formula that the host evaluates at each launch.

// An arenaBytes is such a formula: a linear function of the ints among the kernel's parameters. It maps the
// offset of each int to its factor, like a list of [abi.Term]. A private copy of a []float64 whose length lies
// at offset 8 needs {8: 8}.
type arenaBytes map[int]int

// constantTerm is the key of the bytes that depend on no parameter.
const constantTerm = -1

// unknownSliceBytes is the room for a private slice whose length cannot be bounded from the parameters.
const unknownSliceBytes = 4 << 10

// plus returns n + factor*other.
func (n arenaBytes) plus(other arenaBytes, factor int) arenaBytes {
	sum := arenaBytes{}
	maps.Copy(sum, n)
	for offset, bytes := range other {
		sum[offset] += factor * bytes
	}
	return sum
}

// max returns a bound of both n and other: the larger factor of each term.
func (n arenaBytes) max(other arenaBytes) arenaBytes {
	peak := n.plus(nil, 0)
	for offset, bytes := range other {
		peak[offset] = max(peak[offset], bytes)
	}
	return peak
}

// upperBound returns a formula that size never exceeds, or nil if it finds none. depth limits the search.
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
	case ir.Sub: // This is a length minus an index, as in s[i:], so the length bounds it.
		return upperBound(size.Args[0], depth)
	case ir.Mul:
		if n := upperBound(size.Args[0], depth); n != nil && size.Args[1].Op == ir.Const && size.Args[1].Int >= 0 {
			return arenaBytes{}.plus(n, int(size.Args[1].Int))
		}
		return nil
	case ir.Add, ir.Phi, ir.Select:
		for _, arg := range size.Args {
			if arg.Type == ir.I64 && depth < 8 {
				args = append(args, upperBound(arg, depth+1))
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

// sizeArena sets the form's Arena to the most that a thread reserves on any path, with each reservation padded
// to 16 bytes. Back edges do not count, because an iteration of a loop releases what it has reserved.
func (c *compilation) sizeArena() {
	total := arenaBytes{constantTerm: int(c.shareFrame())}
	for _, f := range c.funcs {
		after, peak := make([]arenaBytes, len(f.Blocks)), arenaBytes{} // after[i] is what is reserved at the end of block i
		for i, b := range f.Blocks {
			for _, p := range b.Preds {
				after[i] = after[i].max(after[p.Index])
			}
			for _, v := range b.Values {
				if !v.IsIntrinsic(intrinsic.ReserveArena) {
					continue
				}
				// The worker loop calls a region indirectly, which hides its sizes. The region is also inlined into the
				// thread that starts it, and is counted there.
				n := upperBound(v.Args[0], 0)
				if n == nil && v.Site.CallOf(intrinsic.Worker) == nil {
					n = arenaBytes{constantTerm: unknownSliceBytes}
				}
				after[i] = after[i].plus(n, 1).plus(arenaBytes{constantTerm: 15}, 1)
				v.Remove()
			}
			peak = peak.max(after[i])
		}
		total = total.plus(peak, 1)
	}
	for _, offset := range slices.Sorted(maps.Keys(total)) {
		if total[offset] != 0 {
			c.form.Arena = append(c.form.Arena, abi.Term{Offset: offset, Factor: total[offset]})
		}
	}
}

// shareFrame moves the local variables of a kernel that forks to the start of the arena, and returns their
// size. The threads of a parallel region use those variables, and a GPU thread cannot reach another's stack.
func (c *compilation) shareFrame() (size int64) {
	var frame *ir.Value
	c.funcs[0].Rewrite(func(b *ir.Block, v *ir.Value) {
		if v.IsIntrinsic(intrinsic.SharedFrame) {
			frame = v
		} else if v.Op == ir.Alloca && c.forks && frame != nil {
			place := b.New(ir.PtrAdd, ir.Ptr, frame.Args[0], ir.Word(size))
			b.Append(&ir.Value{Op: ir.Clear, Args: []*ir.Value{place, ir.Word(v.Int)}})
			size += (v.Int + 15) &^ 15
			v.ReplaceWith(place)
		}
	})
	frame.ReplaceWith(ir.Word(size))
	return size
}
