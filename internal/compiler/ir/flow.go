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
			changed, b.Idom = changed || idom != b.Idom, idom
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

// Dominates reports whether every path to other passes b.
func (b *Block) Dominates(other *Block) bool {
	for other.Index > b.Index {
		other = other.Idom
	}
	return other == b
}

// A Loop is a block and all that can get back to it.
type Loop struct {
	Header    *Block
	Blocks    []*Block // in order, those of inner loops too
	Parent    *Loop
	Depth     int  // 1 for an outermost one
	Innermost bool // it holds no other
}

// Loops is the innermost loop of each block, by its index.
type Loops []*Loop

// Contains reports whether a block lies in l. All do if l is nil, and none that is nil does.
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

// Loops finds the loops of an ordered function. It is not reducible if a cycle can be
// entered at several blocks, which takes a goto; the loops are then not all of its cycles.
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
			l.Depth, l.Parent.Innermost = l.Parent.Depth+1, false
		}
		for loops[header.Index] = l; len(work) > 0; {
			b := work[len(work)-1]
			work = work[:len(work)-1]
			if loops[b.Index] != l {
				loops[b.Index], l.Blocks, work = l, append(l.Blocks, b), append(work, b.Preds...)
			}
		}
		slices.SortFunc(l.Blocks, func(a, b *Block) int { return a.Index - b.Index })
	}
	return loops, reducible
}

// A ssaUpdater finds the value that a variable has at each place, and adds the phis for that.
type ssaUpdater struct {
	typ     Type
	atEnd   map[*Block]*Value // of the blocks that set it
	atStart map[*Block]*Value
	pending []*Value // phis without arguments yet
}

func newSSAUpdater(t Type) *ssaUpdater {
	return &ssaUpdater{typ: t, atEnd: map[*Block]*Value{}, atStart: map[*Block]*Value{}}
}

// start returns the value on entry to b. The phis that it makes are in no block's list until finish.
func (d *ssaUpdater) start(b *Block) *Value {
	for len(b.Preds) == 1 {
		b = b.Preds[0]
		if d.atEnd[b] != nil {
			return d.atEnd[b]
		}
	}
	if len(b.Preds) == 0 {
		return Int(d.typ, 0)
	}
	if d.atStart[b] == nil {
		d.atStart[b] = &Value{Op: Phi, Type: d.typ, Block: b}
		d.pending = append(d.pending, d.atStart[b])
	}
	return d.atStart[b]
}

func (d *ssaUpdater) end(b *Block) *Value {
	if v := d.atEnd[b]; v != nil {
		return v
	}
	return d.start(b)
}

func (d *ssaUpdater) finish() {
	for i := 0; i < len(d.pending); i++ {
		phi := d.pending[i]
		for _, p := range phi.Block.Preds {
			phi.Args = append(phi.Args, d.end(p))
		}
		phi.Block.Values = slices.Insert(phi.Block.Values, 0, phi)
	}
}
