package footprint

import "math"

// This file decides conditions, and enters the blocks of guards and loops.

// maxFacts limits the time that a bound takes. Further facts are not used.
const maxFacts = 12

// block evaluates the block that instruction i opens, if it can run.
func (m *machine) block(i int32, in *instruction) {
	outer, facts, narrowed := m.scope, len(m.facts), len(m.narrowed)
	runs := true
	switch in.op {
	case opMaybe:
		m.certain = false
	case opIf, opUnless:
		runs = m.assume(in.a, in.op == opIf)
	default:
		runs = m.enterLoop(i, in)
	}
	if runs {
		m.run(i+1, in.end)
	}
	for n := len(m.narrowed) - 1; n >= narrowed; n-- {
		m.registers[m.narrowed[n].symbol].span = m.narrowed[n].before
	}
	m.scope, m.facts, m.narrowed = outer, m.facts[:facts], m.narrowed[:narrowed]
}

// slack sets f to b-a-gap, and reports whether that is a form.
func (m *machine) slack(f *form, a, b int32, gap int64) (ok bool) {
	*f = *m.form(b)
	f.constant, ok = add(f.constant, -gap)
	return ok && m.accumulate(f, -1, m.form(a))
}

// below reports whether a+gap <= b is certain, where gap is 0 or 1.
func (m *machine) below(a, b int32, gap int64) bool {
	var f form
	if m.slack(&f, a, b, gap) {
		return m.least(&f, 0, 0, maxSteps) >= 0
	}
	x, y := m.values(a), m.values(b)
	return x.hi < y.lo || gap == 0 && x.hi == y.lo
}

func (m *machine) isNatural(a int32) bool { return m.least(m.form(a), 0, 0, maxSteps) >= 0 }

// proves reports whether the condition c is certain to have the given value.
func (m *machine) proves(c int32, value bool) bool {
	in := &m.code[c]
	a, b := in.a, in.b
	switch op := in.op; {
	case op == opNot:
		return m.proves(a, !value)
	case op == opBoth && value, op == opEither && !value:
		return m.proves(a, value) && m.proves(b, value)
	case op == opBoth, op == opEither:
		return m.proves(a, value) || m.proves(b, value)
	case op == opLess && value:
		return m.below(a, b, 1)
	case op == opLess:
		return m.below(b, a, 0)
	case op == opEqual && value:
		return m.below(a, b, 0) && m.below(b, a, 0)
	case op == opEqual:
		return m.below(a, b, 1) || m.below(b, a, 1)
	case (op == opWithin || op == opULess) && value:
		return m.isNatural(a) && m.below(a, b, 1)
	case op == opWithin:
		return m.below(a, m.zero, 1) || m.below(b, a, 0)
	case op == opULess:
		return m.isNatural(b) && m.below(b, a, 0)
	case value:
		return m.below(m.zero, c, 1)
	}
	return m.below(c, m.zero, 0)
}

// assume makes use of the knowledge that c has the given value. It reports whether that can be.
func (m *machine) assume(c int32, value bool) bool {
	in := &m.code[c]
	a, b := in.a, in.b
	switch op := in.op; {
	case op == opNot:
		return m.assume(a, !value)
	case op == opBoth && value, op == opEither && !value:
		return m.assume(a, value) && m.assume(b, value)
	case op == opBoth, op == opEither:
		switch {
		case m.proves(c, value):
			return true
		case m.proves(a, !value):
			return m.assume(b, value)
		case m.proves(b, !value):
			return m.assume(a, value)
		}
	case op == opLess && value:
		return m.assumeBelow(a, b, 1)
	case op == opLess:
		return m.assumeBelow(b, a, 0)
	case op == opEqual && value:
		return m.assumeBelow(a, b, 0) && m.assumeBelow(b, a, 0)
	case op == opEqual:
		switch {
		case m.below(a, b, 0):
			return m.assumeBelow(a, b, 1)
		case m.below(b, a, 0):
			return m.assumeBelow(b, a, 1)
		}
	case op == opWithin, op == opULess:
		switch {
		case op == opULess && !m.isNatural(b):
		case value:
			return m.assumeBelow(m.zero, a, 0) && m.assumeBelow(a, b, 1)
		case m.isNatural(a):
			return m.assumeBelow(b, a, 0)
		}
	case value:
		return m.assumeBelow(m.zero, c, 1)
	default:
		return m.assumeBelow(c, m.zero, 0)
	}
	m.certain = false
	return true
}

// assumeBelow makes use of a+gap <= b, and reports whether that can be.
func (m *machine) assumeBelow(a, b int32, gap int64) bool {
	var f form
	if m.below(a, b, gap) {
		return true
	} else if m.below(b, a, 1-gap) {
		return false
	} else if !m.slack(&f, a, b, gap) {
		m.certain = false
		return true
	}
	varying, exact := 0, true
	for _, symbol := range f.symbols[:f.n] {
		if r := &m.registers[symbol]; !r.isOne() {
			varying++
			exact = exact && r.counter && !r.unstable
		}
	}
	for i := range int(f.n) {
		rest := f
		rest.remove(i)
		others, _ := m.box(&rest)
		r, factor := &m.registers[f.symbols[i]], f.factors[i]
		if r.unstable || others.hi == math.MaxInt64 || others.hi == math.MinInt64 || factor == math.MinInt64 {
			exact = false
			continue
		}
		m.narrowed = append(m.narrowed, narrowing{f.symbols[i], r.span})
		if factor > 0 {
			r.lo = max(r.lo, -floorDivide(others.hi, factor))
		} else {
			r.hi = min(r.hi, floorDivide(others.hi, -factor))
		}
		if r.lo > r.hi {
			return false
		}
	}
	if varying > 1 && len(m.facts) < maxFacts {
		m.facts = append(m.facts, f)
	}
	m.certain = m.certain && exact && varying == 1
	return true
}

// floorDivide divides by a positive number, and rounds down.
func floorDivide(a, b int64) int64 {
	if b == 1 {
		return a
	} else if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

// enterLoop sets the variable of the loop that instruction i opens, and reports whether the loop can iterate.
func (m *machine) enterLoop(i int32, in *instruction) bool {
	r := &m.registers[i]
	r.unstable = m.registers[in.a].unstable
	first, limit, step, valid := m.values(in.a), m.values(in.b), m.values(in.c), spans[in.kind]
	gap, low, high := int64(1), in.a, in.b
	if in.inclusive {
		gap = 0
	}
	if in.down {
		low, high = high, low
	}
	if in.kind == kindUint64 {
		valid.lo = 0
	}
	if !valid.holds(first) || !valid.holds(limit) {
		return m.enterUncounted(i, in)
	}
	// values has the variable's values if no step wraps around.
	values := span{first.lo, limit.hi - gap}
	if in.down {
		values = span{limit.lo + gap, first.hi}
	}
	if m.below(high, low, 1-gap) {
		return false
	}
	after, fits := add(values.hi, step.hi)
	towards := step.lo > 0
	if in.down {
		after, fits = add(values.lo, step.lo)
		towards = step.hi < 0 && step.lo > math.MinInt64
	}
	if !towards || !fits || after < valid.lo || after > valid.hi || values.lo > values.hi {
		return m.enterUncounted(i, in)
	}
	// A fixed distance from the first value to the limit gives a fixed trip count.
	var distance form
	fixed := step.isOne() && m.slack(&distance, low, high, gap) && distance.n == 0
	longest := distance.constant
	if !fixed {
		longest, fits = addProduct(values.hi, -1, values.lo)
	}
	if in.op == opShare {
		shared, ok := addProduct(m.shared, m.shared, longest)
		m.shared, m.mayPanic = shared, m.mayPanic || !fits || !ok || shared == math.MaxInt64
	}
	if fixed || fits && step.isOne() && first.isOne() {
		var counter form
		if stride := max(step.lo, -step.lo); stride > 1 {
			longest /= stride
		}
		m.setSpan(i, span{0, longest})
		counter, r.form, r.counter = r.form, *m.form(in.a), true
		if !m.accumulate(&r.form, step.lo, &counter) {
			fixed = false
			m.setSpan(i, values)
		}
	} else {
		m.setSpan(i, values)
	}
	if fixed {
		return true
	}
	m.certain = false
	if in.down {
		return m.assumeBelow(i, in.a, 0) && m.assumeBelow(in.b, i, gap)
	}
	return m.assumeBelow(in.a, i, 0) && m.assumeBelow(i, in.b, gap)
}

// enterUncounted enters a loop whose variable may wrap around.
func (m *machine) enterUncounted(i int32, in *instruction) bool {
	m.setSpan(i, spans[in.kind])
	m.certain, m.mayPanic = false, m.mayPanic || in.op == opShare
	return true
}
