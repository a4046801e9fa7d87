package ir

import "slices"

// HoistChecks takes bounds checks out of the innermost loops of a simplified function, so that
// clang can vectorise them. Such a loop is there twice afterwards: without the checks, behind
// tests that none can fail, and as it was, to panic where it must.
//
// In a function that runs in lanes only the loop over them is treated, as the tests for one
// inside it would differ from lane to lane.
func (f *Func) HoistChecks(inLanes bool) {
	loops, _ := f.Loops()
	var headers []*Block
	for _, l := range loops.All() {
		if l.Inner && len(l.Header.Preds) == 2 && (!inLanes || slices.ContainsFunc(l.Header.Phis(), countsLanes)) {
			headers = append(headers, l.Header)
		}
	}
	for _, header := range headers {
		h := hoister{Func: f, loops: loops, loop: loops[header.Index], early: map[*Value]*Value{}, inLanes: inLanes}
		h.back = slices.IndexFunc(header.Preds, header.Dominates)
		if h.plan(); len(h.checks) > 0 {
			h.split()
		}
		f.Order()
		loops, _ = f.Loops()
	}
	f.Simplify()
}

func countsLanes(phi *Value) bool {
	return slices.ContainsFunc(phi.Args, func(next *Value) bool { return next.Op == Add && next.Args[1].Named(Machine, "lanes") })
}

// A hoister works on one loop.
type hoister struct {
	*Func
	loops   Loops
	loop    *Loop
	inLanes bool
	back    int // which of the header's predecessors is in the loop

	tests  []*Block          // in a row; each but the last has its condition as its control
	early  map[*Value]*Value // what the tests compute of the loop's values
	checks []*Value          // that the tests make needless
}

func (h *hoister) current() *Block { return h.tests[len(h.tests)-1] }

func (h *hoister) require(condition *Value) {
	h.current().Controls = []*Value{condition}
	h.tests = append(h.tests, h.NewBlock())
}

// invariant returns v as the tests compute it, or nil if it may change in the loop.
func (h *hoister) invariant(v *Value) *Value {
	if x := h.early[v]; x != nil {
		return x
	} else if v.Named(Machine, "lane") {
		return nil
	} else if !h.loops.Has(h.loop, v.Block) {
		return v
	} else if !v.Op.IsPure() || v.Op == Phi || v.Op == Result || v.Op == TagOf || DivS <= v.Op && v.Op <= RemU {
		return nil
	}
	return h.copy(v)
}

func (h *hoister) copy(v *Value) *Value {
	twin := *v
	twin.Args = nil
	for _, a := range v.Args {
		if a = h.invariant(a); a == nil {
			return nil
		}
		twin.Args = append(twin.Args, a)
	}
	h.early[v] = h.current().Append(&twin)
	return &twin
}

// at returns the value that v has when the counter is i, or nil unless v is the counter
// plus something invariant.
func (h *hoister) at(v, counter, i *Value) *Value {
	if v == counter && !h.inLanes || v.Op == Add && v.Args[0] == counter && v.Args[1].Named(Machine, "lane") {
		return i
	}
	for moving := 0; moving < 2 && (v.Op == Add || v.Op == Sub && moving == 0); moving++ {
		if rest := h.invariant(v.Args[1-moving]); rest != nil && h.loops.Has(h.loop, v.Block) {
			if x := h.at(v.Args[moving], counter, i); x != nil {
				return h.current().New(v.Op, I64, x, rest)
			}
		}
	}
	return nil
}

// span returns the counter that the test at the end of exit limits, its first value, and the
// last with which that test passes. The counter is nil if there is none.
func (h *hoister) span(exit *Block) (counter, first, last *Value) {
	test := exit.Controls[0]
	if test.Op != LtS && test.Op != LeS || test.Args[0].Type != I64 || !h.loops.Has(h.loop, exit.Succs[0]) {
		return nil, nil, nil
	}
	counter, ahead := test.Args[0], int64(0)
	if counter.Op == Add && counter.Args[1].Is(1) {
		counter, ahead = counter.Args[0], 1
	}
	if test.Op == LtS {
		ahead++
	}
	limit := h.invariant(test.Args[1])
	if limit == nil || counter.Op != Phi || counter.Block != h.loop.Header {
		return nil, nil, nil
	}
	next := counter.Args[h.back]
	if next.Op != Add || next.Args[0] != counter || !h.isStep(next.Args[1]) {
		return nil, nil, nil
	}
	if h.inLanes { // The last lane is that much further on.
		limit, ahead = h.current().New(Add, I64, limit, h.invariant(next.Args[1])), ahead+1
	}
	return counter, counter.Args[1-h.back], h.current().New(Sub, I64, limit, Word(ahead))
}

func (h *hoister) isStep(v *Value) bool {
	return h.inLanes && v.Named(Machine, "lanes") || !h.inLanes && v.Is(1)
}

// keeps reports whether the loop leaves memory of type t as it is. Go's types keep a store of
// a number from changing an address or a length.
func (h *hoister) keeps(t Type) bool {
	for _, b := range h.loop.Blocks {
		if slices.ContainsFunc(b.Values, func(v *Value) bool {
			return v.Op.HasEffect() && v.Op != Check && (v.Op != Store || v.Args[1].Type == t)
		}) {
			return false
		}
	}
	return t == Ptr || t == I64
}

// plan makes the tests, from the blocks that every iteration runs.
func (h *hoister) plan() {
	var always []*Block
	for b := h.loop.Header.Preds[h.back]; b != h.loop.Header.Idom; b = b.Idom {
		always = append(always, b)
	}
	slices.Reverse(always)
	leaves := func(b *Block) bool {
		return slices.ContainsFunc(b.Succs, func(s *Block) bool { return !h.loops.Has(h.loop, s) })
	}
	exit := slices.IndexFunc(always, leaves)
	if exit < 0 {
		return
	}
	h.tests = []*Block{h.NewBlock()}
	// A load can go first only if all that guards it has been tested.
	safe := !slices.ContainsFunc(h.loop.Blocks, func(b *Block) bool { return b != always[exit] && leaves(b) })
	for i, b := range always {
		for _, v := range b.Values {
			if v.Op == Load && safe && h.keeps(v.Type) {
				h.copy(v)
			} else if v.Op == Check && h.hoist(v, always[exit], i <= exit) {
				h.checks = append(h.checks, v)
			} else if v.Op == Check {
				safe = false
			}
		}
		if i == exit && i < len(always)-1 {
			counter, first, last := h.span(b)
			if counter == nil {
				return
			}
			h.require(h.current().New(LeS, Bool, first, last))
			if h.inLanes { // That leaves open whether the loop runs at all.
				safe = false
			}
		}
	}
}

// hoist adds the tests that a check always passes, and reports whether it could. One that
// comes before the loop's own test, also sees the iteration that ends the loop.
func (h *hoister) hoist(check *Value, exit *Block, beforeTest bool) bool {
	condition := check.Args[0]
	if holds := h.invariant(condition); holds != nil {
		h.require(holds)
		return true
	}
	counter, first, last := h.span(exit)
	if counter == nil || condition.Op != LtU {
		return false
	}
	b := h.current()
	if beforeTest {
		last = b.New(Add, I64, last, Word(1))
	}
	length, low, high := h.invariant(condition.Args[1]), h.at(condition.Args[0], counter, first), h.at(condition.Args[0], counter, last)
	if length == nil || low == nil {
		return false
	}
	h.require(b.New(And, Bool, b.New(LeS, Bool, first, last), b.New(And, Bool, b.New(LeU, Bool, low, high), b.New(LtU, Bool, high, length))))
	return true
}

// split puts the tests before the loop, and behind them its copy without the checks.
func (h *hoister) split() {
	header := h.loop.Header
	entry, slow := header.Preds[1-h.back], h.NewBlock()
	others := h.outside(h.loop)
	fast := h.clone(h.loop.Blocks)
	for _, check := range h.checks {
		fast.values[check].Drop()
	}
	for v, before := range h.early {
		fast.values[v].Become(before)
	}
	entry.Succs[slices.Index(entry.Succs, header)], h.tests[0].Preds = h.tests[0], []*Block{entry}
	for i, test := range h.tests[:len(h.tests)-1] {
		test.Branch(test.Controls[0], h.tests[i+1], slow)
	}
	slow.Succs, header.Preds[1-h.back] = []*Block{header}, slow
	h.current().Succs, fast.blocks[header].Preds[1-h.back] = []*Block{fast.blocks[header]}, h.current()
	joinCopies(h.loop, others, fast)
	slow.Append(&Value{Op: Runtime, Aux: "rarely"})
	header.Append(&Value{Op: Runtime, Aux: "rarely"})
}
