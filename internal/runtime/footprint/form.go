package footprint

import (
	"math"
	"math/bits"
)

// A span is the integers from lo to hi. As a bound on a form, the extreme values stand for infinity.
type span struct{ lo, hi int64 }

var everything = span{math.MinInt64, math.MaxInt64}

func (s span) isOne() bool        { return s.lo == s.hi }
func (s span) holds(t span) bool  { return s.lo <= t.lo && t.hi <= s.hi }
func (s span) hull(t span) span   { return span{min(s.lo, t.lo), max(s.hi, t.hi)} }
func (s span) common(t span) span { return span{max(s.lo, t.lo), min(s.hi, t.hi)} }

const maxSymbols = 6

// A form is a constant plus multiples of symbols, in exact arithmetic. A symbol is the counter of
// a loop, or a value of which only a span is known. It is named by the instruction that made it.
type form struct {
	constant int64
	n        uint16
	symbols  [maxSymbols]uint16
	factors  [maxSymbols]int64 // none is 0
}

func (f *form) set(constant int64) { f.constant, f.n = constant, 0 }

// find returns the position of a symbol in f, or -1.
func (f *form) find(symbol uint16) int {
	for i, s := range f.symbols[:f.n] {
		if s == symbol {
			return i
		}
	}
	return -1
}

// add returns a+b, and whether that is exact.
func add(a, b int64) (int64, bool) {
	sum := a + b
	return sum, (sum^a)&(sum^b) >= 0
}

// multiply returns a*b, and whether that is exact.
func multiply(a, b int64) (int64, bool) {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return int64(lo), int64(hi)-a>>63&b-b>>63&a == int64(lo)>>63
}

// addProduct returns sum + a*b, and whether that is exact.
func addProduct(sum, a, b int64) (int64, bool) {
	product, fits := multiply(a, b)
	sum, ok := add(sum, product)
	return sum, fits && ok
}

// accumulate adds factor*g to f. If the result is no form, it reports false and spoils f.
func (m *machine) accumulate(f *form, factor int64, g *form) (ok bool) {
	f.constant, ok = addProduct(f.constant, factor, g.constant)
	if !ok || factor == 0 {
		return ok
	}
	for j, symbol := range g.symbols[:g.n] {
		i := f.find(symbol)
		if i < 0 && f.n < maxSymbols {
			i = int(f.n)
			f.symbols[i], f.factors[i] = symbol, 0
			f.n++
		} else if i < 0 || m.registers[symbol].unstable {
			return false
		}
		f.factors[i], ok = addProduct(f.factors[i], factor, g.factors[j])
		if !ok {
			return false
		}
		if f.factors[i] == 0 {
			f.remove(i)
		}
	}
	return true
}

func (f *form) remove(i int) {
	f.n--
	f.symbols[i], f.factors[i] = f.symbols[f.n], f.factors[f.n]
}

// box returns the values of f if its symbols vary independently, and whether no bound is infinite.
func (m *machine) box(f *form) (s span, finite bool) {
	s = span{f.constant, f.constant}
	hasLo, hasHi := true, true
	for i, symbol := range f.symbols[:f.n] {
		values, factor := m.registers[symbol].span, f.factors[i]
		if factor < 0 {
			values.lo, values.hi = values.hi, values.lo
		}
		lo, loFits := addProduct(s.lo, factor, values.lo)
		hi, hiFits := addProduct(s.hi, factor, values.hi)
		s, hasLo, hasHi = span{lo, hi}, hasLo && loFits, hasHi && hiFits
	}
	if !hasLo {
		s.lo = math.MinInt64
	}
	if !hasHi {
		s.hi = math.MaxInt64
	}
	return s, hasLo && hasHi
}

// maxSteps limits the facts and definitions that one bound can combine.
const maxSteps = 3

// least returns a lower bound of f. Until that reaches goal, it tries the facts from number first
// on, and the definitions of the symbols that are minima or maxima.
func (m *machine) least(f *form, goal int64, first, steps int) int64 {
	s, _ := m.box(f)
	if s.lo >= goal || steps == 0 || f.n == 0 {
		return s.lo
	}
	goal = min(goal, s.hi)
	for i := first; i < len(m.facts) && s.lo < goal; i++ {
		fact := &m.facts[i]
		for j, symbol := range fact.symbols[:fact.n] {
			at := f.find(symbol)
			if at < 0 || (f.factors[at] < 0) != (fact.factors[j] < 0) {
				continue
			}
			rest, times := *f, f.factors[at]/fact.factors[j]
			if times > 0 && m.accumulate(&rest, -times, fact) {
				s.lo = max(s.lo, m.least(&rest, goal, i+1, steps-1))
			}
			break
		}
	}
	for i := 0; i < int(f.n) && s.lo < goal; i++ {
		in := &m.code[f.symbols[i]]
		if in.op != opMin && in.op != opMax {
			continue
		}
		withA := *f
		withA.remove(i)
		withB := withA
		if !m.accumulate(&withA, f.factors[i], m.form(in.a)) || !m.accumulate(&withB, f.factors[i], m.form(in.b)) {
			continue
		}
		a, b := m.least(&withA, goal, first, steps-1), m.least(&withB, goal, first, steps-1)
		if (in.op == opMax) == (f.factors[i] > 0) {
			return max(s.lo, a, b)
		}
		return max(s.lo, min(a, b))
	}
	return s.lo
}

// values returns the values of register i, narrowed by the facts.
func (m *machine) values(i int32) span {
	f := m.form(i)
	s, _ := m.box(f)
	if f.n < 2 || len(m.facts) == 0 {
		return s
	}
	tight := span{m.least(f, math.MaxInt64, 0, maxSteps), s.hi}
	var negated form
	if m.accumulate(&negated, -1, f) {
		if lo := m.least(&negated, math.MaxInt64, 0, maxSteps); lo > math.MinInt64 {
			tight.hi = min(s.hi, -lo)
		}
	}
	if tight.lo > tight.hi { // The facts contradict each other.
		return s
	}
	return tight
}
