package ir

import "slices"

// Unroll completely unrolls the short loops of a simplified function that index a small local array. The
// indices become constants, so that promoteAllocas can keep the array in registers.
func (f *Func) Unroll() {
	for {
		loops, _ := f.Loops()
		all := loops.All()
		i := slices.IndexFunc(all, func(l *Loop) bool { return tripCount(loops, l) > 0 })
		if i < 0 {
			return
		}
		for n := tripCount(loops, all[i]); n > 0; n-- {
			f.peel(all[i])
		}
		f.after(PassUnroll)
		f.Simplify()
	}
}

// tripCount returns how often the header of a loop runs. It returns 0 if that is not a small constant, or if
// the loop indexes no small local array.
func tripCount(loops Loops, l *Loop) int {
	const maxTrips, maxSize = 17, 1000
	size, indexes := 0, false
	for _, b := range l.Blocks {
		size += len(b.Values)
		indexes = indexes || slices.ContainsFunc(b.Values, func(v *Value) bool {
			if v.Op != PtrAdd || v.Args[1].Op == Const {
				return false
			}
			base, _ := v.Args[0].Base()
			return base.Op == Alloca && base.Int <= 256
		})
	}
	if !l.Innermost || !indexes || len(l.Header.Preds) != 2 {
		return 0
	}
	back := slices.IndexFunc(l.Header.Preds, l.Header.Dominates)
	exit := slices.IndexFunc(l.Blocks, func(b *Block) bool {
		return len(b.Succs) == 2 && loops.Contains(l, b.Succs[0]) != loops.Contains(l, b.Succs[1]) && b.Dominates(l.Header.Preds[back])
	})
	if exit < 0 {
		return 0
	}
	// Simulate the loop's counters until the exit is taken.
	known := map[*Value]*Value{}
	for n := 1; n <= maxTrips && n*size <= maxSize; n++ {
		next := map[*Value]*Value{}
		for _, phi := range l.Header.Phis() {
			next[phi] = constantOf(phi.Args[1-back], nil)
			if n > 1 {
				next[phi] = constantOf(phi.Args[back], known)
			}
		}
		known = next
		if taken := constantOf(l.Blocks[exit].Controls[0], known); taken == nil {
			return 0
		} else if !loops.Contains(l, l.Blocks[exit].Succs[1-taken.Int]) {
			return n
		}
	}
	return 0
}

// constantOf evaluates a counter, or a comparison of one, given the values of the known phis. It returns nil if
// the result is not a constant.
func constantOf(v *Value, known map[*Value]*Value) *Value {
	if v.Op == Const && !v.Type.IsFloat() {
		return v
	}
	if (v.Op == Add || v.Op.IsComparison()) && (v.Args[0].Op == Const || v.Args[1].Op == Const) {
		if x, y := constantOf(v.Args[0], known), constantOf(v.Args[1], known); x != nil && y != nil {
			return evaluate(v.Op, x, y)
		}
	}
	return known[v]
}

// peel puts a copy of one iteration before a loop whose header has two predecessors.
func (f *Func) peel(l *Loop) {
	header := l.Header
	in := slices.IndexFunc(header.Preds, func(p *Block) bool { return !slices.Contains(l.Blocks, p) })
	entry, others := header.Preds[in], f.outside(l)
	first := f.clone(l.Blocks)
	start, end := first.blocks[header], first.blocks[header.Preds[1-in]]
	entry.Succs[slices.Index(entry.Succs, header)] = start
	end.Succs[slices.Index(end.Succs, start)] = header
	header.Preds[in] = end
	start.Preds = []*Block{entry}
	for _, phi := range header.Phis() {
		copied := first.values[phi]
		phi.Args[in] = copied.Args[1-in]
		copied.Args = copied.Args[in:][:1]
	}
	joinCopies(l, others, first)
}

// outside returns the blocks that are not in a loop.
func (f *Func) outside(l *Loop) []*Block {
	return slices.DeleteFunc(slices.Clone(f.Blocks), func(b *Block) bool { return slices.Contains(l.Blocks, b) })
}

// joinCopies repairs SSA form after the loop l has been cloned as c. The loop's exit blocks get the copies as
// predecessors too. In the blocks users, each use of a value from the loop becomes a use of the original or the
// copy, whichever has run last.
func joinCopies(l *Loop, users []*Block, c cloner) {
	for _, b := range l.Blocks {
		for _, s := range b.Succs {
			if c.blocks[s] == nil {
				for _, phi := range s.Phis() {
					phi.Args = append(phi.Args, phi.Args[slices.Index(s.Preds, b)])
				}
				s.Preds = append(s.Preds, c.blocks[b])
			}
		}
	}
	updaters := map[*Value]*ssaUpdater{}
	var all []*ssaUpdater
	join := func(v *Value, at *Block, atEnd bool) *Value {
		copied := c.values[v]
		if copied == nil {
			return v
		}
		u := updaters[v]
		if u == nil {
			u = newSSAUpdater(v.Type)
			u.atEnd[v.Block] = v
			u.atEnd[copied.Block] = copied
			updaters[v] = u
			all = append(all, u)
		}
		if atEnd {
			return u.end(at)
		}
		return u.start(at)
	}
	for _, b := range users {
		for _, v := range b.Values {
			for i, a := range v.Args {
				if v.Op == Phi {
					v.Args[i] = join(a, b.Preds[i], true)
				} else {
					v.Args[i] = join(a, b, false)
				}
			}
		}
		for i, control := range b.Controls {
			b.Controls[i] = join(control, b, false)
		}
	}
	for _, u := range all {
		u.finish()
	}
}
