package footprint

import (
	"math"
	"math/bits"
)

// calculate evaluates an operation on integers. The result is a form in the operands' symbols if
// it is affine and cannot overflow, and otherwise a new symbol.
func (m *machine) calculate(i int32, in *instruction) {
	result, a, b := m.form(i), m.form(in.a), m.form(in.b)
	if a.n == 0 && b.n == 0 {
		if value, ok := fold(in, a.constant, b.constant); ok {
			result.set(value)
			return
		}
	}
	affine := false
	switch {
	case in.op == opAdd:
		*result = *a
		affine = m.accumulate(result, 1, b)
	case in.op == opSub:
		*result = *a
		affine = m.accumulate(result, -1, b)
	case in.op == opMul && b.n == 0:
		result.set(0)
		affine = m.accumulate(result, b.constant, a)
	case in.op == opMul && a.n == 0:
		result.set(0)
		affine = m.accumulate(result, a.constant, b)
	case in.op == opShl && b.n == 0 && uint64(b.constant) < 63:
		result.set(0)
		affine = m.accumulate(result, 1<<b.constant, a)
	}
	if affine {
		if _, finite := m.box(result); finite {
			return
		}
	}
	x, y := m.values(in.a), m.values(in.b)
	switch {
	case in.op == opWrap && spans[in.kind].holds(x), in.op == opMin && x.hi <= y.lo, in.op == opMax && x.lo >= y.hi,
		(in.op == opRem || in.op == opURem) && x.lo >= 0 && x.hi < y.lo:
		*result = *a
	case in.op == opMin && y.hi <= x.lo, in.op == opMax && y.lo >= x.hi:
		*result = *b
	default:
		m.setSpan(i, bound(in, x, y))
	}
}

// fold returns the result of an operation, unless that panics.
func fold(in *instruction, a, b int64) (int64, bool) {
	switch in.op {
	case opWrap:
		s := spans[in.kind]
		return (a-s.lo)&(s.hi-s.lo) + s.lo, true
	case opAdd:
		return a + b, true
	case opSub:
		return a - b, true
	case opMul:
		return a * b, true
	case opAnd:
		return a & b, true
	case opOr:
		return a | b, true
	case opXor:
		return a ^ b, true
	case opShl:
		return a << uint64(b), true
	case opShr:
		return a >> uint64(b), true
	case opUShr:
		return int64(uint64(a) >> uint64(b)), true
	case opMin:
		return min(a, b), true
	case opMax:
		return max(a, b), true
	}
	switch {
	case b == 0:
		return 0, false
	case in.op == opDiv:
		return a / b, true
	case in.op == opRem:
		return a % b, true
	case in.op == opUDiv:
		return int64(uint64(a) / uint64(b)), true
	}
	return int64(uint64(a) % uint64(b)), true
}

// bound returns the results that an operation may have on operands in x and y.
func bound(in *instruction, x, y span) span {
	natural := x.lo >= 0 && y.lo >= 0
	switch op := in.op; {
	case op == opWrap:
		return spans[in.kind]
	case op == opMin, op == opMax:
		return corners(in, x, y)
	case op == opAdd, op == opSub, op == opMul, op == opShl && y.lo >= 0 && y.hi < 63:
		if staysInRange(op, x, y) {
			return corners(in, x, y)
		}
	case op == opDiv && y.lo >= 0 && y.hi > 0, op == opUDiv && natural && y.hi > 0:
		return corners(in, x, span{max(y.lo, 1), y.hi})
	case op == opUDiv && y.lo > 1:
		return span{0, int64(math.MaxUint64 / uint64(y.lo))}
	case op == opRem && y.lo >= 0 && y.hi > 0:
		return x.hull(span{}).common(span{1 - y.hi, y.hi - 1})
	case op == opURem && y.lo >= 0 && y.hi > 0:
		if x.lo >= 0 {
			return span{0, min(x.hi, y.hi-1)}
		}
		return span{0, y.hi - 1}
	case op == opShr && y.lo >= 0, op == opUShr && natural:
		return corners(in, x, y)
	case op == opShr, op == opUShr && x.lo >= 0:
		return x.hull(span{})
	case op == opUShr && y.lo > 0:
		return span{0, int64(uint64(math.MaxUint64) >> y.lo)}
	case op == opAnd && natural:
		return span{0, min(x.hi, y.hi)}
	case op == opAnd && x.lo >= 0:
		return span{0, x.hi}
	case op == opAnd && y.lo >= 0:
		return span{0, y.hi}
	case (op == opOr || op == opXor) && natural:
		return span{0, 1<<bits.Len64(uint64(x.hi|y.hi)) - 1}
	}
	return everything
}

// corners bounds an operation that is monotonic in each operand.
func corners(in *instruction, x, y span) span {
	a, _ := fold(in, x.lo, y.lo)
	b, _ := fold(in, x.lo, y.hi)
	c, _ := fold(in, x.hi, y.lo)
	d, _ := fold(in, x.hi, y.hi)
	return span{min(a, b, c, d), max(a, b, c, d)}
}

// staysInRange reports whether a sum, difference, product or left shift cannot overflow.
func staysInRange(op op, x, y span) bool {
	for _, a := range [...]int64{x.lo, x.hi} {
		for _, b := range [...]int64{y.lo, y.hi} {
			var fits bool
			switch op {
			case opAdd:
				_, fits = add(a, b)
			case opSub:
				_, fits = addProduct(a, -1, b)
			case opMul:
				_, fits = multiply(a, b)
			case opShl:
				_, fits = multiply(a, 1<<b)
			}
			if !fits {
				return false
			}
		}
	}
	return true
}
