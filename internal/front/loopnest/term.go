package loopnest

import (
	"go/types"
	"math"
)

// A builder makes terms, and each only once.
type builder struct {
	terms   map[Term]*Term
	yes, no *Term
}

func newBuilder() builder {
	b := builder{terms: map[Term]*Term{}}
	b.yes, b.no = b.term(Term{Op: Constant, Kind: types.Bool, N: 1}), b.term(Term{Op: Constant, Kind: types.Bool})
	return b
}

// maxSize limits the size of a term. A larger one, such as a hash, is unknown.
const maxSize = 400

func (b *builder) term(t Term) *Term {
	t.size = 1
	for _, operand := range []*Term{t.X, t.Y, t.Z} {
		if operand != nil {
			t.size += operand.size
		}
	}
	if t.size > maxSize && t.Kind != types.Invalid {
		return unknown(t.Kind)
	}
	if b.terms[t] == nil {
		b.terms[t] = new(t)
	}
	return b.terms[t]
}

// unknown returns a new term, which may have any value of its kind.
func unknown(kind types.BasicKind) *Term { return &Term{Op: Unknown, Kind: kind, size: 1} }

// natural returns a new term that is not negative, and not above a power of two less one.
func (b *builder) natural(mask int64) *Term {
	return b.operate(And, unknown(types.Int64), b.number(mask))
}

func (b *builder) number(n int64) *Term { return b.term(Term{Op: Constant, Kind: types.Int64, N: n}) }

func (t *Term) is(n int64) bool { return t.Op == Constant && t.N == n }

func (b *builder) truth(holds bool) *Term {
	if holds {
		return b.yes
	}
	return b.no
}

// operate returns an operation on two integers.
func (b *builder) operate(op Op, x, y *Term) *Term {
	constants := x.Op == Constant && y.Op == Constant
	switch {
	case constants && op == Add:
		return b.number(x.N + y.N)
	case constants && op == Sub:
		return b.number(x.N - y.N)
	case constants && op == Mul:
		return b.number(x.N * y.N)
	case (op == Add || op == Sub) && y.is(0), op == Mul && y.is(1):
		return x
	case op == Add && x.is(0), op == Mul && x.is(1):
		return y
	}
	return b.term(Term{Op: op, Kind: types.Int64, X: x, Y: y})
}

// compare returns a comparison of two integers.
func (b *builder) compare(op Op, x, y *Term) *Term {
	if x.Op != Constant || y.Op != Constant {
		return b.term(Term{Op: op, Kind: types.Bool, X: x, Y: y})
	}
	switch op {
	case Less:
		return b.truth(x.N < y.N)
	case ULess:
		return b.truth(uint64(x.N) < uint64(y.N))
	case Within:
		return b.truth(0 <= x.N && x.N < y.N)
	}
	return b.truth(x.N == y.N)
}

func (b *builder) atMost(x, y *Term) *Term { return b.not(b.compare(Less, y, x)) }

func (b *builder) not(c *Term) *Term {
	switch c.Op {
	case Constant:
		return b.truth(c.N == 0)
	case Not:
		return c.X
	}
	return b.term(Term{Op: Not, Kind: types.Bool, X: c})
}

func (b *builder) both(c, d *Term) *Term   { return b.connect(Both, b.yes, c, d) }
func (b *builder) either(c, d *Term) *Term { return b.connect(Either, b.no, c, d) }

func (b *builder) connect(op Op, identity, c, d *Term) *Term {
	switch {
	case c == identity, d == b.not(identity):
		return d
	case d == identity, c == b.not(identity):
		return c
	}
	return b.term(Term{Op: op, Kind: types.Bool, X: c, Y: d})
}

// choose returns x if c holds, and else y.
func (b *builder) choose(c, x, y *Term) *Term {
	switch {
	case x == y, c == b.yes:
		return x
	case c == b.no:
		return y
	case x.Kind == types.Bool:
		return b.either(b.both(c, x), b.both(b.not(c), y))
	}
	return b.term(Term{Op: Choice, Kind: types.Int64, X: c, Y: x, Z: y})
}

// limits has the least and greatest values of the integer types that are narrower than a term.
var limits = map[types.BasicKind][2]int64{
	types.Int8: {math.MinInt8, math.MaxInt8}, types.Int16: {math.MinInt16, math.MaxInt16}, types.Int32: {math.MinInt32, math.MaxInt32},
	types.Uint8: {0, math.MaxUint8}, types.Uint16: {0, math.MaxUint16}, types.Uint32: {0, math.MaxUint32},
}

// wrap converts x to a kind.
func (b *builder) wrap(kind types.BasicKind, x *Term) *Term {
	to, narrows := limits[kind]
	from, isNarrow := limits[x.Kind]
	if x.Op == Constant {
		from, isNarrow = [2]int64{x.N, x.N}, true
	}
	if !narrows || isNarrow && to[0] <= from[0] && from[1] <= to[1] {
		return x
	}
	return b.term(Term{Op: Wrap, Kind: kind, X: x})
}
