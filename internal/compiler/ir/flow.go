package ir

import "slices"

// SortBlocks drops the blocks that cannot be reached, puts the rest in reverse postorder, and
// finds their dominators.
func (f *Func) SortBlocks() {
	var order []*Block
	seen := make(map[*Block]bool, len(f.Blocks))
	var visit func(*Block)
	visit = func(b *Block) {
		seen[b] = true
		for _, s := range slices.Backward(b.Succs) {
			if !seen[s] {
				visit(s)
			}
		}
		order = append(order, b)
	}
	visit(f.Blocks[0])
	for _, b := range f.Blocks {
		for !seen[b] && len(b.Succs) > 0 {
			b.removeEdge(0)
		}
	}
	slices.Reverse(order)
	f.Blocks = order
	for i, b := range order {
		b.Index, b.Idom = i, nil
	}
	for changed := true; changed; {
		changed = false
		for _, b := range order[1:] {
			var idom *Block
			for _, p := range b.Preds {
				if p.Idom != nil || p.Index == 0 {
					idom = commonDominator(idom, p)
				}
			}
			changed = changed || idom != b.Idom
			b.Idom = idom
		}
	}
}

func commonDominator(a, b *Block) *Block {
	for a != nil && a != b {
		if a.Index > b.Index {
			a = a.Idom
		} else {
			b = b.Idom
		}
	}
	return b
}

// Dominates reports whether every path from the entry to other passes through b.
func (b *Block) Dominates(other *Block) bool {
	for other.Index > b.Index {
		other = other.Idom
	}
	return other == b
}

// A Loop is a natural loop: a header, and the blocks that it dominates and that can branch back to it.
type Loop struct {
	Header    *Block
	Blocks    []*Block // in reverse postorder, with the blocks of inner loops
	Parent    *Loop
	Depth     int  // 1 for an outermost one
	Innermost bool // it contains no other loop
}

// Loops has the innermost loop of each block, or nil, by the block's Index.
type Loops []*Loop

// Contains reports whether b lies in l. A nil loop stands for the whole function. A nil block, which is the
// block of a constant, lies in no loop.
func (ls Loops) Contains(l *Loop, b *Block) bool {
	if b == nil || l == nil {
		return l == nil
	}
	in := ls[b.Index]
	for in != nil && in.Depth > l.Depth {
		in = in.Parent
	}
	return in == l
}

// All returns the loops, outer ones first.
func (ls Loops) All() (all []*Loop) {
	for i, l := range ls {
		if l != nil && l.Header.Index == i {
			all = append(all, l)
		}
	}
	return all
}

// Loops finds the natural loops of a function whose blocks are sorted. reducible is false if a cycle can be
// entered at several blocks, which takes a goto. Such a cycle is not among the loops.
func (f *Func) Loops() (loops Loops, reducible bool) {
	loops, reducible = make(Loops, len(f.Blocks)), true
	for _, header := range f.Blocks {
		var work []*Block
		for _, p := range header.Preds {
			if header.Dominates(p) {
				work = append(work, p)
			} else if p.Index >= header.Index {
				reducible = false
			}
		}
		if work == nil {
			continue
		}
		l := &Loop{Header: header, Blocks: []*Block{header}, Parent: loops[header.Index], Depth: 1, Innermost: true}
		if l.Parent != nil {
			l.Depth = l.Parent.Depth + 1
			l.Parent.Innermost = false
		}
		loops[header.Index] = l
		for len(work) > 0 {
			b := work[len(work)-1]
			work = work[:len(work)-1]
			if loops[b.Index] != l {
				loops[b.Index] = l
				l.Blocks = append(l.Blocks, b)
				work = append(work, b.Preds...)
			}
		}
		slices.SortFunc(l.Blocks, func(a, b *Block) int { return a.Index - b.Index })
	}
	return loops, reducible
}

// An ssaUpdater puts one variable into SSA form, like LLVM's SSAUpdater. Record the variable's definitions in
// atEnd, ask for its value with start and end, and then call finish to insert the phis that those have created.
type ssaUpdater struct {
	typ     Type
	atEnd   map[*Block]*Value // the last definition in each block that has one
	atStart map[*Block]*Value // the phi of each block that needs one
	pending []*Value          // phis without arguments yet
}

func newSSAUpdater(t Type) *ssaUpdater {
	return &ssaUpdater{typ: t, atEnd: map[*Block]*Value{}, atStart: map[*Block]*Value{}}
}

// start returns the variable's value on entry to b.
func (u *ssaUpdater) start(b *Block) *Value {
	for len(b.Preds) == 1 {
		b = b.Preds[0]
		if u.atEnd[b] != nil {
			return u.atEnd[b]
		}
	}
	if len(b.Preds) == 0 {
		return Int(u.typ, 0)
	}
	if u.atStart[b] == nil {
		u.atStart[b] = &Value{Op: Phi, Type: u.typ, Block: b}
		u.pending = append(u.pending, u.atStart[b])
	}
	return u.atStart[b]
}

// end returns the variable's value at the end of b.
func (u *ssaUpdater) end(b *Block) *Value {
	if v := u.atEnd[b]; v != nil {
		return v
	}
	return u.start(b)
}

// finish gives the pending phis their arguments, which may create more phis, and inserts them into their
// blocks.
func (u *ssaUpdater) finish() {
	for i := 0; i < len(u.pending); i++ {
		phi := u.pending[i]
		for _, p := range phi.Block.Preds {
			phi.Args = append(phi.Args, u.end(p))
		}
		phi.Block.Values = slices.Insert(phi.Block.Values, 0, phi)
	}
}
