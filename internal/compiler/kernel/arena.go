package kernel

import (
	"maps"
	"slices"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// An arena is the device memory that a launch provides to each GPU thread, for its scratch memory and for the
// variables that it shares with other threads. It cannot grow, so this file computes an upper
// bound of the arena's size, as a formula that the host evaluates at each launch.

// An arenaBytes is such a formula: a linear function of the ints among the kernel's parameters. It maps the
// offset of each int to its factor, like a list of [abi.Term]. A private copy of a []float64 whose length lies
// at offset 8 needs {8: 8}.
type arenaBytes map[int]int

// constantTerm is the key of the bytes that depend on no parameter.
const constantTerm = -1

// maxFactor keeps the factors of a formula far from overflow.
const maxFactor = 1 << 24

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

// upperBound returns a formula that size never exceeds, or nil if it finds none. depth limits the search. It sets
// *guessed if the formula is only likely to be a bound.
func upperBound(size *ir.Value, depth int, guessed *bool) arenaBytes {
	var args []arenaBytes
	switch size.Op {
	case ir.Const:
		return arenaBytes{constantTerm: int(min(max(size.Int, 0), 1<<36))}
	case ir.Load:
		if base, offset := size.Args[0].Base(); base.IsIntrinsic(intrinsic.Params) && size.Type == ir.I64 {
			return arenaBytes{int(offset): 1}
		}
		return nil
	case ir.Sub: // This is usually a length minus an index, as in s[i:], so the length bounds it.
		*guessed = true
		return upperBound(size.Args[0], depth, guessed)
	case ir.Mul:
		if n := upperBound(size.Args[0], depth, guessed); n != nil && size.Args[1].Op == ir.Const && 0 <= size.Args[1].Int && size.Args[1].Int < maxFactor {
			return arenaBytes{}.plus(n, int(size.Args[1].Int))
		}
		return nil
	case ir.Add, ir.Phi, ir.Select:
		for _, arg := range size.Args {
			if arg.Type == ir.I64 && depth < 8 {
				args = append(args, upperBound(arg, depth+1, guessed))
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

// peak returns the most that a thread takes on any path, with each piece padded to 16 bytes. sizeOf returns the bytes
// that a value takes, or nil. Back edges do not count, because an iteration of a loop usually releases what it has taken.
func (c *compilation) peak(sizeOf func(*ir.Value) *ir.Value) (total arenaBytes) {
	for i, f := range c.funcs {
		after, peak := make([]arenaBytes, len(f.Blocks)), arenaBytes{} // after[j] is what is taken at the end of block j
		for j, b := range f.Blocks {
			for _, p := range b.Preds {
				after[j] = after[j].max(after[p.Index])
			}
			for _, v := range b.Values {
				size := sizeOf(v)
				if size == nil {
					continue
				}
				// The worker loop calls a region indirectly, which hides its sizes. The region is also inlined into the
				// thread that starts it, and is counted there.
				guessed := i >= c.numRoots // It may be called many times.
				n := upperBound(size, 0, &guessed)
				if (n == nil || guessed) && v.Site.CallOf(intrinsic.Worker) == nil {
					c.form.ScratchUnknown = true
				}
				after[j] = after[j].plus(n, 1).plus(arenaBytes{constantTerm: 15}, 1)
			}
			peak = peak.max(after[j])
		}
		total = total.plus(peak, 1)
	}
	return total
}

// terms returns the formula as the host reads it.
func (n arenaBytes) terms() (list []abi.Term) {
	for _, offset := range slices.Sorted(maps.Keys(n)) {
		if n[offset] != 0 {
			list = append(list, abi.Term{Offset: offset, Factor: n[offset]})
		}
	}
	return list
}

// sizeScratch describes in the form how much scratch memory a thread needs.
func (c *compilation) sizeScratch() {
	c.form.ScratchUnknown = c.lifetimes.Accumulates
	c.form.Scratch = c.peak(func(v *ir.Value) *ir.Value {
		if (v.Op == ir.Alloca || v.Op == ir.Allocate) && slices.Contains(c.lifetimes.Scratch, v) {
			return v.AllocatedSize()
		}
		return nil
	}).terms()
}

// sizeArena describes in the form how much of its arena a thread needs for what it shares with other threads.
func (c *compilation) sizeArena() {
	frame := arenaBytes{constantTerm: int(c.shareFrame())}
	c.form.Arena = c.peak(func(v *ir.Value) (size *ir.Value) {
		if v.IsIntrinsic(intrinsic.ReserveArena) {
			size = v.Args[0]
			v.Remove()
		}
		return size
	}).plus(frame, 1).terms()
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
