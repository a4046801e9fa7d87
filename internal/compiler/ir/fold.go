package ir

import "encoding/binary"

// resolve follows a chain of Copy values to its source.
func resolve(v *Value) *Value {
	for v.Op == Copy {
		v = v.Args[0]
	}
	return v
}

// same reports whether two values are sure to be equal, bit for bit.
func same(x, y *Value) bool {
	return x == y || x.Op == y.Op && x.Op.IsConstant() && x.Type == y.Type && x.Int == y.Int && x.Aux == y.Aux
}

func isNumber(v *Value) bool { return (v.Op == Const || v.Op == Tag) && !v.Type.IsFloat() }

// isObject reports whether v is an address inside a known object, and so is not nil.
func isObject(v *Value) bool {
	v, _ = v.Base()
	return v.Op == Alloca || v.Op == Allocate || v.Op == Static || v.Op == Global || v.Op == Machine && v.Type == Ptr
}

// maxFoldedAllocation is the largest constant size for which an Allocate becomes an Alloca.
const maxFoldedAllocation = 1 << 10

// fold does constant folding and algebraic simplification of one value. It returns a constant or an existing
// value that equals v, or nil. It may also rewrite v in place into a canonical form. Arithmetic on floats is
// left to clang.
func fold(v *Value) *Value {
	switch {
	case v.Op == Phi:
		return foldPhi(v)
	case v.Op.has(binaryOp) && !v.Args[0].Type.IsFloat():
		return foldBinary(v)
	case len(v.Args) == 0:
		return nil
	}
	switch x := v.Args[0]; {
	case v.Op == Select && x.Op == Const:
		return v.Args[2-x.Int]
	case v.Op == Select && same(v.Args[1], v.Args[2]):
		return v.Args[1]
	case v.Op.has(conversion) && x.Type == v.Type:
		return x
	case (v.Op == Trunc || v.Op == SExt || v.Op == Bitcast) && x.Op == Const:
		return Int(v.Type, x.Int)
	case v.Op == ZExt && x.Op == Const:
		return Int(v.Type, int64(x.Unsigned()))
	case (v.Op == Bitcast && x.Op == Bitcast || v.Op == Trunc && (x.Op == SExt || x.Op == ZExt)) && x.Args[0].Type == v.Type:
		return x.Args[0]
	case v.Op == Allocate && x.Op == Const && 0 <= x.Int && x.Int <= maxFoldedAllocation:
		v.Op, v.Int, v.Args = Alloca, x.Int, nil
	case v.Op == PtrAdd:
		if base, offset := x.Base(); base != x && v.Args[1].Op == Const {
			v.Args = []*Value{base, Word(offset + v.Args[1].Int)}
		}
		if v.Args[1].Is(0) {
			return v.Args[0]
		}
	case v.Op == NotNil && (x.Op == PtrAdd || isObject(x) || x.Op == Const):
		return Boolean(!x.Is(0))
	case v.Op == Translate && (isNumber(x) || x.Op == Translate):
		return x
	case v.Op == TagOf && x.Op == Alloca && x.Aux != nil:
		return x.Aux.(*Value)
	case v.Op == Load || v.Op == TagOf:
		if base, offset := x.Base(); base.Op == Static {
			return base.Aux.(*Data).at(offset, v.Type)
		}
	}
	return nil
}

// foldPhi returns the phi's only argument other than itself, or nil if it has several.
func foldPhi(phi *Value) (only *Value) {
	for _, a := range phi.Args {
		a = resolve(a)
		if a == phi {
			continue
		} else if only != nil && !same(only, a) {
			return nil
		}
		only = a
	}
	return only
}

// at returns the constant of type t at an offset, or nil if it cannot be read as that type.
func (d *Data) at(offset int64, t Type) *Value {
	if offset < 0 || offset+t.Size() > int64(len(d.Bytes)) {
		return nil
	}
	if word := d.Words[offset&^7]; word != nil {
		if word.Type == t {
			return word
		}
		return nil
	}
	var bits [8]byte
	copy(bits[:], d.Bytes[offset:][:t.Size()])
	return Int(t, int64(binary.LittleEndian.Uint64(bits[:])))
}

func foldBinary(v *Value) *Value {
	x, y := v.Args[0], v.Args[1]
	if isNumber(x) && isNumber(y) {
		return evaluate(v.Op, x, y)
	}
	if v.Op.has(commutative) && x.Op == Const {
		x, y = y, x
	}
	if v.Op == Sub && y.Op == Const {
		v.Op, y = Add, Int(y.Type, -y.Int)
	}
	if x.Op == v.Op && y.Op == Const && (v.Op == Add || v.Op == Mul || v.Op == Xor) && x.Args[1].Op == Const {
		x, y = x.Args[0], evaluate(v.Op, x.Args[1], y)
	}
	v.Args[0], v.Args[1] = x, y
	ones := y.Op == Const && y.Int == Int(y.Type, -1).Int
	switch v.Op {
	case Add, Or, Xor, Shl, ShrS, ShrU:
		if y.Is(0) {
			return x
		} else if v.Op == Or && ones {
			return y
		}
	case Sub:
		if x == y {
			return Int(v.Type, 0)
		} else if x.Op == Add && x.Args[0] == y {
			return x.Args[1]
		} else if x.Op == Mul && y.Op == Mul {
			return rowLength(x, y)
		}
	case Mul, And:
		if y.Is(0) {
			return y
		} else if v.Op == Mul && y.Is(1) || v.Op == And && (ones || x == y) {
			return x
		}
	case DivS, DivU:
		if y.Is(1) {
			return x
		}
	case RemS, RemU:
		if y.Is(1) {
			return Int(v.Type, 0)
		}
	case Eq, Ne:
		if x == y || isObject(x) && y.Is(0) {
			return Boolean(x == y == (v.Op == Eq))
		}
	case LtS, LtU, LeS, LeU:
		if x == y || v.Op == LeU && x.Is(0) || v.Op == LtU && y.Is(0) {
			return Boolean(v.Op == LeS || v.Op == LeU)
		}
	}
	return nil
}

// rowLength returns n if end and start are (i+1)*n and i*n, or else nil. That gives the row m[i*n:(i+1)*n] of a
// matrix a length which does not depend on i.
func rowLength(end, start *Value) *Value {
	for a := range 2 {
		for b := range 2 {
			if next, n := end.Args[a], end.Args[1-a]; n == start.Args[1-b] && next.Op == Add && next.Args[0] == start.Args[b] && next.Args[1].Is(1) {
				return n
			}
		}
	}
	return nil
}

// evaluate computes a binary operation on integer constants. It returns nil for MulHigh.
func evaluate(op Op, x, y *Value) *Value {
	a, b, ua, ub := x.Int, y.Int, x.Unsigned(), y.Unsigned()
	if op.IsDivision() && b == 0 { // The check before the division fails, so any result will do.
		return y
	}
	var n int64
	switch op {
	case Add:
		n = a + b
	case Sub:
		n = a - b
	case Mul:
		n = a * b
	case DivS:
		n = a / b
	case DivU:
		n = int64(ua / ub)
	case RemS:
		n = a % b
	case RemU:
		n = int64(ua % ub)
	case And:
		n = a & b
	case Or:
		n = a | b
	case Xor:
		n = a ^ b
	case Shl:
		n = a << ub
	case ShrS:
		n = a >> ub
	case ShrU:
		n = int64(ua >> ub)
	case MulHigh:
		return nil
	default:
		return Boolean(map[Op]bool{Eq: a == b, Ne: a != b, LtS: a < b, LeS: a <= b, LtU: ua < ub, LeU: ua <= ub}[op])
	}
	return Int(x.Type, n)
}
