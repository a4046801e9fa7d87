package lanes

import (
	"slices"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// order adds the blocks of a loop, or with nil those of the function.
func (l *Layout) order(loop *ir.Loop, blocks []*ir.Block) {
	for _, b := range blocks {
		if in := l.Loops[b.Index]; in == loop {
			l.Order = append(l.Order, b)
		} else if in.Header == b && in.Parent == loop {
			l.order(in, in.Blocks)
		}
	}
}

// findPostDominators ignores the ways that end in a panic. It reports whether there is one return.
func (l *Layout) findPostDominators() bool {
	var exits, order []*ir.Block
	l.Doomed = map[*ir.Block]bool{}
	for _, b := range l.Func.Blocks {
		l.Doomed[b] = true
		if len(b.Succs) == 0 && !b.Ended {
			exits = append(exits, b)
		}
	}
	if len(exits) != 1 {
		return false
	}
	rank := map[*ir.Block]int{} // higher towards the return
	var visit func(*ir.Block)
	visit = func(b *ir.Block) {
		delete(l.Doomed, b)
		for _, p := range b.Preds {
			if l.Doomed[p] {
				visit(p)
			}
		}
		rank[b], order = len(order), append(order, b)
	}
	visit(exits[0])
	l.after = map[*ir.Block]*ir.Block{exits[0]: exits[0]}
	for changed := true; changed; {
		changed = false
		for _, b := range slices.Backward(order[:len(order)-1]) {
			var common *ir.Block
			for _, s := range b.Succs {
				if l.after[s] == nil {
					continue
				}
				for common != nil && common != s {
					if rank[common] < rank[s] {
						common = l.after[common]
					} else {
						s = l.after[s]
					}
				}
				common = s
			}
			changed, l.after[b] = changed || l.after[b] != common, common
		}
	}
	return true
}

// Parts reports whether lanes may leave a block in different ways, and none for its doom.
func (l *Layout) Parts(b *ir.Block) bool {
	if len(b.Succs) != 2 || l.Doomed[b.Succs[0]] || l.Doomed[b.Succs[1]] {
		return false
	}
	s, _ := l.ShapeIn(b, b.Controls[0])
	return !s.Uniform()
}

// between returns the blocks that lanes may run after they have parted at b, and where they
// meet again. That is never in a loop which some of them have gone round meanwhile.
func (l *Layout) between(b *ir.Block) (blocks []*ir.Block, meeting *ir.Block) {
	for meeting = l.after[b]; ; meeting = l.after[meeting] {
		seen := map[*ir.Block]bool{meeting: true}
		blocks = []*ir.Block{b}
		for i := 0; i < len(blocks); i++ {
			for _, s := range blocks[i].Succs {
				if !seen[s] && !l.Doomed[s] {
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

// part adds the region after a block at which lanes have been found to part, and reports
// whether that is news. Regions that share a block are one.
func (l *Layout) part(b *ir.Block) bool {
	if l.parted[b] || !l.Parts(b) {
		return false
	}
	l.parted[b] = true
	blocks, meeting := l.between(b)
	for loop := l.Loops[b.Index]; !l.Loops.Has(loop, meeting); loop = loop.Parent {
		l.divergent[loop] = true
	}
	r := new(Region)
	for _, block := range blocks {
		if other := l.Region[block]; other == nil {
			l.Region[block], r.Blocks = r, append(r.Blocks, block)
		} else {
			r = l.unite(r, other)
		}
	}
	return true
}

// unite makes one region of two, and returns it.
func (l *Layout) unite(r, other *Region) *Region {
	if other == r {
		return r
	} else if len(other.Blocks) > len(r.Blocks) {
		r, other = other, r
	}
	for _, moved := range other.Blocks {
		l.Region[moved], r.Blocks = r, append(r.Blocks, moved)
	}
	return r
}

// finishRegions puts the blocks of each in order, and finds its exit. A region whose lanes meet
// inside another, such as at the header of a loop that parts them again, becomes part of that.
func (l *Layout) finishRegions() {
	for _, b := range l.Order {
		for _, s := range b.Succs {
			if l.Region[b] != nil && l.Region[s] != nil {
				l.unite(l.Region[b], l.Region[s])
			}
		}
	}
	for _, r := range l.Region {
		r.Blocks = nil
	}
	for _, b := range l.Order {
		if r := l.Region[b]; r != nil {
			r.Blocks = append(r.Blocks, b)
			for _, s := range b.Succs {
				if l.Region[s] == nil && !l.Doomed[s] {
					r.Exit = s
				}
			}
		}
	}
}
