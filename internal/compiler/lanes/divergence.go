package lanes

import (
	"slices"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// order appends blocks to Order, keeping each inner loop contiguous. blocks are those of loop, or of the whole
// function if loop is nil.
func (pl *Plan) order(loop *ir.Loop, blocks []*ir.Block) {
	for _, b := range blocks {
		if in := pl.Loops[b.Index]; in == loop {
			pl.Order = append(pl.Order, b)
		} else if in.Header == b && in.Parent == loop {
			pl.order(in, in.Blocks)
		}
	}
}

// findPostDominators fills NoReturn and postDominator. Paths that end in a panic are ignored, so that a bounds
// check does not delay reconvergence. It returns false unless the function has exactly one return.
func (pl *Plan) findPostDominators() bool {
	var exits, order []*ir.Block
	pl.NoReturn = map[*ir.Block]bool{}
	for _, b := range pl.Func.Blocks {
		pl.NoReturn[b] = true
		if len(b.Succs) == 0 && !b.NoReturn {
			exits = append(exits, b)
		}
	}
	if len(exits) != 1 {
		return false
	}
	rank := map[*ir.Block]int{} // the postorder number in the reversed graph, which is highest at the return
	var visit func(*ir.Block)
	visit = func(b *ir.Block) {
		delete(pl.NoReturn, b)
		for _, p := range b.Preds {
			if pl.NoReturn[p] {
				visit(p)
			}
		}
		rank[b] = len(order)
		order = append(order, b)
	}
	visit(exits[0])
	pl.postDominator = map[*ir.Block]*ir.Block{exits[0]: exits[0]}
	for changed := true; changed; {
		changed = false
		for _, b := range slices.Backward(order[:len(order)-1]) {
			var common *ir.Block
			for _, s := range b.Succs {
				if pl.postDominator[s] == nil {
					continue
				}
				for common != nil && common != s {
					if rank[common] < rank[s] {
						common = pl.postDominator[common]
					} else {
						s = pl.postDominator[s]
					}
				}
				common = s
			}
			changed = changed || pl.postDominator[b] != common
			pl.postDominator[b] = common
		}
	}
	return true
}

// Diverges reports whether b ends in a divergent branch: one whose condition is not uniform. A branch to a
// panic does not count, because the lanes that take it never come back.
func (pl *Plan) Diverges(b *ir.Block) bool {
	if len(b.Succs) != 2 || pl.NoReturn[b.Succs[0]] || pl.NoReturn[b.Succs[1]] {
		return false
	}
	s, _ := pl.ShapeIn(b, b.Controls[0])
	return !s.Uniform()
}

// untilReconvergence returns the blocks that lanes may run after they diverge at b, and the block where they
// reconverge. That block is the nearest post-dominator of b at which no lane can be a loop's iteration ahead of
// another.
func (pl *Plan) untilReconvergence(b *ir.Block) (blocks []*ir.Block, reconvergence *ir.Block) {
	for reconvergence = pl.postDominator[b]; ; reconvergence = pl.postDominator[reconvergence] {
		seen := map[*ir.Block]bool{reconvergence: true}
		blocks = []*ir.Block{b}
		for i := 0; i < len(blocks); i++ {
			for _, s := range blocks[i].Succs {
				if !seen[s] && !pl.NoReturn[s] {
					seen[s] = true
					blocks = append(blocks, s)
				}
			}
		}
		midIteration := false
		for loop := pl.Loops[reconvergence.Index]; loop != nil; loop = loop.Parent {
			midIteration = midIteration || loop.Header != reconvergence && seen[loop.Header]
		}
		if !midIteration {
			return blocks[1:], reconvergence
		}
	}
}

// addDivergence masks the blocks after b if b has newly been found to diverge, and reports whether it has.
// Divergences that share a block are merged.
func (pl *Plan) addDivergence(b *ir.Block) bool {
	if pl.divergentBranches[b] || !pl.Diverges(b) {
		return false
	}
	pl.divergentBranches[b] = true
	blocks, reconvergence := pl.untilReconvergence(b)
	for loop := pl.Loops[b.Index]; !pl.Loops.Contains(loop, reconvergence); loop = loop.Parent {
		pl.divergentLoops[loop] = true
	}
	d := new(Divergence)
	for _, block := range blocks {
		if other := pl.Masked[block]; other == nil {
			pl.Masked[block] = d
			d.Blocks = append(d.Blocks, block)
		} else {
			d = pl.merge(d, other)
		}
	}
	return true
}

// merge makes one divergence of two, and returns it.
func (pl *Plan) merge(d, other *Divergence) *Divergence {
	if other == d {
		return d
	} else if len(other.Blocks) > len(d.Blocks) {
		d, other = other, d
	}
	for _, moved := range other.Blocks {
		pl.Masked[moved] = d
		d.Blocks = append(d.Blocks, moved)
	}
	return d
}

// finishDivergences sorts the blocks of each divergence, and finds its reconvergence block. A divergence that
// reconverges inside another, such as at the header of a divergent loop, is first merged into the other.
func (pl *Plan) finishDivergences() {
	for _, b := range pl.Order {
		for _, s := range b.Succs {
			if pl.Masked[b] != nil && pl.Masked[s] != nil {
				pl.merge(pl.Masked[b], pl.Masked[s])
			}
		}
	}
	for _, d := range pl.Masked {
		d.Blocks = nil
	}
	for _, b := range pl.Order {
		if d := pl.Masked[b]; d != nil {
			d.Blocks = append(d.Blocks, b)
			for _, s := range b.Succs {
				if pl.Masked[s] == nil && !pl.NoReturn[s] {
					d.Reconvergence = s
				}
			}
		}
	}
}
