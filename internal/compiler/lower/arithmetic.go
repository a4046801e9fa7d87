package lower

import (
	"go/token"
	"go/types"
	"math"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

func isSigned(t types.Type) bool { return !is(t, types.IsUnsigned) }

// opFor returns s for signed operands, and u for unsigned ones.
func opFor(signed bool, s, u ir.Op) ir.Op {
	if signed {
		return s
	}
	return u
}

func (f *function) builtin(op ir.BuiltinOp, args ...*ir.Value) *ir.Value {
	return f.emit(ir.Value{Op: ir.Builtin, Type: args[0].Type, Args: args, Aux: op})
}

func (f *function) negate(x *ir.Value) *ir.Value {
	if x.Type.IsFloat() {
		return f.builtin(ir.Negate, x)
	}
	return f.op(ir.Sub, ir.Int(x.Type, 0), x)
}

func (f *function) unary(v *ssa.UnOp) (result value) {
	if v.Op == token.MUL {
		return f.load(v.Type(), f.checkedAddress(v.X))
	}
	for _, x := range f.value(v.X) {
		if v.Op == token.SUB {
			result = append(result, f.negate(x))
		} else {
			result = append(result, f.op(ir.Xor, x, ir.Int(x.Type, -1)))
		}
	}
	return result
}

// plainOps has the operators of Go that are one operation of the IR. DivS is the division of floats here.
var plainOps = map[token.Token]ir.Op{token.ADD: ir.Add, token.SUB: ir.Sub, token.MUL: ir.Mul, token.QUO: ir.DivS,
	token.AND: ir.And, token.OR: ir.Or, token.XOR: ir.Xor}

func (f *function) binary(v *ssa.BinOp) value {
	t, x, y := v.X.Type(), f.value(v.X), f.value(v.Y)
	switch v.Op {
	case token.EQL:
		return value{f.equal(t, x, y)}
	case token.NEQ:
		return value{f.not(f.equal(t, x, y))}
	case token.LSS, token.LEQ:
		return value{f.less(t, x, y, v.Op == token.LEQ)}
	case token.GTR, token.GEQ:
		return value{f.less(t, y, x, v.Op == token.GEQ)}
	case token.SHL, token.SHR:
		return value{f.shift(v, x[0], y[0])}
	case token.AND_NOT:
		return value{f.op(ir.And, x[0], f.op(ir.Xor, y[0], ir.Int(y[0].Type, -1)))}
	}
	switch {
	case is(t, types.IsComplex):
		return f.complex(v.Op, x, y)
	case is(t, types.IsInteger) && (v.Op == token.QUO || v.Op == token.REM):
		return value{f.divide(v.Op, isSigned(t), x[0], y[0])}
	}
	return value{f.op(plainOps[v.Op], x[0], y[0])}
}

func (f *function) divide(op token.Token, signed bool, x, y *ir.Value) *ir.Value {
	f.check(f.op(ir.Ne, y, ir.Int(y.Type, 0)), zeroDivisor)
	if !signed {
		return f.op(opFor(op == token.QUO, ir.DivU, ir.RemU), x, y)
	}
	// Dividing the least number by -1 wraps in Go, and traps on a CPU.
	negates := f.op(ir.Eq, y, ir.Int(y.Type, -1))
	y = f.op(ir.Select, negates, ir.Int(y.Type, 1), y)
	if op == token.REM {
		return f.op(ir.RemS, x, y)
	}
	return f.op(ir.Select, negates, f.negate(x), f.op(ir.DivS, x, y))
}

// shift lowers << and >>. Go defines a shift by the width of x or more, and the IR, like C, does not.
func (f *function) shift(v *ssa.BinOp, x, count *ir.Value) *ir.Value {
	if isSigned(v.Y.Type()) {
		f.check(f.op(ir.LeS, ir.Int(count.Type, 0), count), negativeShift)
	}
	last := ir.Int(x.Type, 8*x.Type.Size()-1)
	inRange := f.op(ir.LeU, count, ir.Int(count.Type, last.Int))
	count = f.resize(count, false, x.Type)
	if v.Op == token.SHR && isSigned(v.Type()) {
		return f.op(ir.ShrS, x, f.op(ir.Select, inRange, count, last))
	}
	return f.op(ir.Select, inRange, f.op(opFor(v.Op == token.SHL, ir.Shl, ir.ShrU), x, f.op(ir.And, count, last)), ir.Int(x.Type, 0))
}

// complex lowers arithmetic on complex numbers. Like gc, it multiplies and divides in float64, even for
// complex64.
func (f *function) complex(op token.Token, x, y value) value {
	if op == token.ADD || op == token.SUB {
		return value{f.op(plainOps[op], x[0], y[0]), f.op(plainOps[op], x[1], y[1])}
	}
	w := f.convertFloats(ir.F64, slices.Concat(x, y))
	if op == token.QUO {
		return f.convertFloats(x[0].Type, f.callRuntime(intrinsic.DivideComplex, w...)[0])
	}
	return f.convertFloats(x[0].Type, value{
		f.op(ir.Sub, f.op(ir.Mul, w[0], w[2]), f.op(ir.Mul, w[1], w[3])),
		f.op(ir.Add, f.op(ir.Mul, w[0], w[3]), f.op(ir.Mul, w[1], w[2])),
	})
}

func (f *function) convertFloats(t ir.Type, v value) (converted value) {
	for _, x := range v {
		converted = append(converted, f.block.New(ir.FloatToFloat, t, x))
	}
	return converted
}

func (f *function) less(t types.Type, x, y value, orEqual bool) *ir.Value {
	if is(t, types.IsString) {
		x, y = f.callRuntime(intrinsic.CompareStrings, slices.Concat(x, y)...)[0], value{ir.Word(0)}
	}
	if orEqual {
		return f.op(opFor(isSigned(t), ir.LeS, ir.LeU), x[0], y[0])
	}
	return f.op(opFor(isSigned(t), ir.LtS, ir.LtU), x[0], y[0])
}

func (f *function) equal(t types.Type, x, y value) *ir.Value {
	all := ir.Boolean(true)
	switch u := t.Underlying().(type) {
	case *types.Struct:
		for i := range u.NumFields() {
			if u.Field(i).Name() != "_" {
				all = f.alsoEqual(all, u.Field(i).Type(), f.field(t, x, i), f.field(t, y, i))
			}
		}
		return all
	case *types.Array:
		return f.equalArrays(u, x, y)
	case *types.Interface:
		return f.equalInterfaces(t, x, y)
	case *types.Basic:
		if is(t, types.IsString) {
			return f.callRuntime(intrinsic.EqualStrings, slices.Concat(x, y)...)[0][0]
		} else if is(t, types.IsComplex) {
			all = f.op(ir.Eq, x[1], y[1])
		}
	}
	return f.op(ir.And, all, f.op(ir.Eq, x[0], y[0]))
}

// equalArrays compares small arrays part by part, and large ones in a loop.
func (f *function) equalArrays(t *types.Array, x, y value) *ir.Value {
	elem, all := t.Elem(), ir.Boolean(true)
	if !f.reprOf(t).large {
		for n := len(f.reprOf(elem).parts); len(x) > 0; x, y = x[n:], y[n:] {
			all = f.alsoEqual(all, elem, x[:n], y[:n])
		}
		return all
	}
	loop, after := f.out.NewBlock(), f.out.NewBlock()
	f.block.Jump(loop)
	f.block = loop
	i := loop.NewPhi(ir.I64)
	all = f.equal(elem, f.partAt(elem, f.element(x[0], i, elem)), f.partAt(elem, f.element(y[0], i, elem)))
	i.Args = value{ir.Word(0), f.op(ir.Add, i, ir.Word(1))}
	f.block.Branch(f.op(ir.And, all, f.op(ir.LtS, i.Args[1], ir.Word(t.Len()))), loop, after)
	f.block = after
	return all
}

// minMax returns min(x, y), or max(x, y) if isMin is false.
func (f *function) minMax(t types.Type, isMin bool, x, y value) (result value) {
	if is(t, types.IsFloat) && !isMin {
		return value{f.negate(f.minMax(t, true, value{f.negate(x[0])}, value{f.negate(y[0])})[0])}
	}
	if is(t, types.IsFloat) {
		// lesser(x, y) and lesser(y, x) differ only if an operand is NaN, or the operands are 0 and -0.
		// ORing their bits then gives NaN or -0, as Go requires.
		lesser := func(a, b *ir.Value) *ir.Value {
			return f.block.New(ir.Bitcast, a.Type.Integer(), f.op(ir.Select, f.op(ir.LtS, a, b), a, b))
		}
		return value{f.block.New(ir.Bitcast, x[0].Type, f.op(ir.Or, lesser(x[0], y[0]), lesser(y[0], x[0])))}
	}
	smaller := f.less(t, x, y, false)
	if !isMin {
		x, y = y, x
	}
	for i := range x {
		result = append(result, f.op(ir.Select, smaller, x[i], y[i]))
	}
	return result
}

// resize truncates or extends an integer to another width.
func (f *function) resize(x *ir.Value, signed bool, to ir.Type) *ir.Value {
	if to.Size() < x.Type.Size() {
		return f.block.New(ir.Trunc, to, x)
	}
	return f.block.New(opFor(signed, ir.SExt, ir.ZExt), to, x)
}

func (f *function) conversion(v, operand ssa.Value) []value {
	from, to, x := operand.Type(), v.Type(), f.value(operand)
	if is(from, types.IsString) != is(to, types.IsString) {
		return []value{f.convertString(v, operand)}
	}
	t := f.reprOf(to).types()[0]
	switch {
	case is(from, types.IsString):
	case x[0].Type == ir.Ptr || t == ir.Ptr:
		x = value{f.block.New(ir.Bitcast, t, x[0])}
	case x[0].Type.IsFloat() && t.IsFloat():
		x = f.convertFloats(t, x)
	case t.IsFloat():
		x = value{f.block.New(opFor(isSigned(from), ir.SignedToFloat, ir.UnsignedToFloat), t, x[0])}
	case x[0].Type.IsFloat():
		x = value{f.floatToInt(x[0], isSigned(to), t)}
	default:
		x = value{f.resize(x[0], isSigned(from), t)}
	}
	return []value{x}
}

// floatToInt converts a float to an integer. If the value does not fit, Go leaves the result to the
// implementation. Every target gives the result of gc on amd64.
func (f *function) floatToInt(x *ir.Value, signed bool, t ir.Type) *ir.Value {
	limit := func(t ir.Type) float64 { return math.Ldexp(1, int(8*t.Size()-1)) }
	convert := func(x *ir.Value, t ir.Type) *ir.Value {
		fits := f.op(ir.LtS, f.builtin(ir.Abs, x), ir.Float(x.Type, limit(t)))
		return f.op(ir.Select, fits, f.block.New(ir.FloatToSigned, t, x), ir.Int(t, -1<<(8*t.Size()-1)))
	}
	switch {
	case t == ir.I64 && !signed:
		half := ir.Float(x.Type, limit(t))
		high := f.op(ir.Or, convert(f.op(ir.Sub, x, half), t), ir.Word(math.MinInt64))
		return f.op(ir.Select, f.op(ir.LtS, x, half), convert(x, t), high)
	case t == ir.I64 || t == ir.I32 && !signed:
		return f.resize(convert(x, ir.I64), true, t)
	}
	return f.resize(convert(x, ir.I32), true, t)
}
