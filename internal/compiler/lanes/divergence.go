package lanes

import (
	"slices"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// order adds the blocks of a loop, or with nil those of the function.
func (l *Plan) order(loop *ir.Loop, blocks []*ir.Block) {
	for _, b := range blocks {
		if in := l.Loops[b.Index]; in == loop {
			l.Order = append(l.Order, b)
		} else if in.Header == b && in.Parent == loop {
			l.order(in, in.Blocks)
		}
	}
}

// findPostDominators ignores the ways that end in a panic. It reports whether there is one return.
func (l *Plan) findPostDominators() bool {
	var exits, order []*ir.Block
	l.NoReturn = map[*ir.Block]bool{}
	for _, b := range l.Func.Blocks {
		l.NoReturn[b] = true
		if len(b.Succs) == 0 && !b.NoReturn {
			exits = append(exits, b)
		}
	}
	if len(exits) != 1 {
		return false
	}
	rank := map[*ir.Block]int{} // higher towards the return
	var visit func(*ir.Block)
	visit = func(b *ir.Block) {
		delete(l.NoReturn, b)
		for _, p := range b.Preds {
			if l.NoReturn[p] {
				visit(p)
			}
		}
		rank[b], order = len(order), append(order, b)
	}
	visit(exits[0])
	l.postDominator = map[*ir.Block]*ir.Block{exits[0]: exits[0]}
	for changed := true; changed; {
		changed = false
		for _, b := range slices.Backward(order[:len(order)-1]) {
			var common *ir.Block
			for _, s := range b.Succs {
				if l.postDominator[s] == nil {
					continue
				}
				for common != nil && common != s {
					if rank[common] < rank[s] {
						common = l.postDominator[common]
					} else {
						s = l.postDominator[s]
					}
				}
				common = s
			}
			changed, l.postDominator[b] = changed || l.postDominator[b] != common, common
		}
	}
	return true
}

// Diverges reports whether lanes may leave a block in different ways, and none for its doom.
func (l *Plan) Diverges(b *ir.Block) bool {
	if len(b.Succs) != 2 || l.NoReturn[b.Succs[0]] || l.NoReturn[b.Succs[1]] {
		return false
	}
	s, _ := l.ShapeIn(b, b.Controls[0])
	return !s.Uniform()
}

// untilReconvergence returns the blocks that lanes may run after they have parted at b, and where they
// meet again. That is never in a loop which some of them have gone round meanwhile.
func (l *Plan) untilReconvergence(b *ir.Block) (blocks []*ir.Block, meeting *ir.Block) {
	for meeting = l.postDominator[b]; ; meeting = l.postDominator[meeting] {
		seen := map[*ir.Block]bool{meeting: true}
		blocks = []*ir.Block{b}
		for i := 0; i < len(blocks); i++ {
			for _, s := range blocks[i].Succs {
				if !seen[s] && !l.NoReturn[s] {
					seen[s], blocks = true, append(blocks, s)
				}
			}
		}
		goesRound := false
		for loop := l.Loops[meeting.Index]; loop != nil; loop = loop.Parent {
			goesRound = goesRound || loop.Header != meeting && seen[loop.Header]
		}
		if !goesRound {
			return blocks[1:], meeting
		}
	}
}

// addDivergence adds the region after a block at which lanes have been found to part, and reports
// whether that is news. Regions that share a block are one.
func (l *Plan) addDivergence(b *ir.Block) bool {
	if l.divergentBranches[b] || !l.Diverges(b) {
		return false
	}
	l.divergentBranches[b] = true
	blocks, meeting := l.untilReconvergence(b)
	for loop := l.Loops[b.Index]; !l.Loops.Contains(loop, meeting); loop = loop.Parent {
		l.divergentLoops[loop] = true
	}
	r := new(Divergence)
	for _, block := range blocks {
		if other := l.Masked[block]; other == nil {
			l.Masked[block], r.Blocks = r, append(r.Blocks, block)
		} else {
			r = l.unite(r, other)
		}
	}
	return true
}

// unite makes one region of two, and returns it.
func (l *Plan) unite(r, other *Divergence) *Divergence {
	if other == r {
		return r
	} else if len(other.Blocks) > len(r.Blocks) {
		r, other = other, r
	}
	for _, moved := range other.Blocks {
		l.Masked[moved], r.Blocks = r, append(r.Blocks, moved)
	}
	return r
}

// finishDivergences puts the blocks of each in order, and finds its exit. A region whose lanes meet
// inside another, such as at the header of a loop that parts them again, becomes part of that.
func (l *Plan) finishDivergences() {
	for _, b := range l.Order {
		for _, s := range b.Succs {
			if l.Masked[b] != nil && l.Masked[s] != nil {
				l.unite(l.Masked[b], l.Masked[s])
			}
		}
	}
	for _, r := range l.Masked {
		r.Blocks = nil
	}
	for _, b := range l.Order {
		if r := l.Masked[b]; r != nil {
			r.Blocks = append(r.Blocks, b)
			for _, s := range b.Succs {
				if l.Masked[s] == nil && !l.NoReturn[s] {
					r.Reconvergence = s
				}
			}
		}
	}
}
