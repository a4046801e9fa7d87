package loopnest

import (
	"go/ast"
	"go/token"
	"go/types"
)

func (x *executor) unary(e *ast.UnaryExpr, t types.Type) value {
	switch e.Op {
	case token.AND:
		return pointer{x.place(e.X), x.yes}
	case token.NOT:
		return x.not(x.condition(e.X))
	case token.SUB:
		return x.arithmetic(e.Pos(), token.SUB, t, x.number(0), x.value(e.X), nil)
	case token.XOR:
		return x.arithmetic(e.Pos(), token.XOR, t, x.number(-1), x.value(e.X), nil)
	case token.ARROW:
		x.anything(e.Pos(), x.value(e.X))
		return nil
	}
	return x.value(e.X)
}

func (x *executor) binary(e *ast.BinaryExpr, t types.Type) value {
	if e.Op == token.LAND || e.Op == token.LOR {
		return x.shortCircuit(e.Op, x.condition(e.X), func() *Term { return x.condition(e.Y) })
	}
	a, b := x.value(e.X), x.value(e.Y)
	switch kind := x.kindOf(x.info.TypeOf(e.X)); {
	case e.Op == token.EQL:
		return x.equal(e.X, e.Y, a, b)
	case e.Op == token.NEQ:
		return x.not(x.equal(e.X, e.Y, a, b))
	case mirrored[e.Op] == 0:
		return x.arithmetic(e.OpPos, e.Op, t, a, b, e.Y)
	case kind != types.Invalid:
		return x.order(e.Op, kind, asTerm(a, kind), asTerm(b, kind))
	}
	x.inspect(e.Pos(), a)
	x.inspect(e.Pos(), b)
	return nil
}

// shortCircuit returns "first op second()" for && or ||.
func (x *executor) shortCircuit(op token.Token, first *Term, second func() *Term) *Term {
	result := first
	if op == token.LAND {
		x.branch(first, func() { result = x.both(first, second()) }, func() {})
	} else {
		x.branch(first, func() {}, func() { result = x.either(first, second()) })
	}
	return result
}

// order returns "a test b" for <, <=, > or >=.
func (x *executor) order(test token.Token, kind types.BasicKind, a, b *Term) *Term {
	op := Less
	if kind == types.Uint64 {
		op = ULess
	}
	if test == token.GTR || test == token.LEQ {
		a, b = b, a
	}
	if test == token.LEQ || test == token.GEQ {
		return x.not(x.compare(op, a, b))
	}
	return x.compare(op, a, b)
}

// equal returns "left == right", whose operands have the values a and b.
func (x *executor) equal(left, right ast.Expr, a, b value) *Term {
	if x.info.Types[left].IsNil() {
		left, right, a, b = right, left, b, a
	}
	t, u := x.info.TypeOf(left), x.info.TypeOf(right)
	_, isPointer := x.under(t).(*types.Pointer)
	switch kind := x.kindOf(t); {
	case x.info.Types[right].IsNil() && isPointer:
		return x.not(a.(pointer).valid)
	case x.info.Types[right].IsNil():
	case !x.isComparable(t) || !x.isComparable(u):
		x.lose(a, b)
		x.check(left.Pos(), x.no)
	case kind == types.Bool:
		return x.choose(asTerm(a, kind), asTerm(b, kind), x.not(asTerm(b, kind)))
	case kind != types.Invalid:
		return x.compare(Equal, asTerm(a, kind), asTerm(b, kind))
	case !isPointer:
		x.inspect(left.Pos(), a)
		x.inspect(right.Pos(), b)
	}
	return unknown(types.Bool)
}

// isComparable reports whether values of type t can be compared without a panic.
func (x *executor) isComparable(t types.Type) bool {
	switch u := x.under(t).(type) {
	case *types.Array:
		return x.isComparable(u.Elem())
	case *types.Struct:
		for field := range u.Fields() {
			if !x.isComparable(field.Type()) {
				return false
			}
		}
	case *types.Interface, *types.TypeParam:
		return x.isBasic(t, types.IsConstType)
	}
	return true
}

// operators has the operations for signed operands and for uint64.
var operators = map[token.Token][2]Op{
	token.ADD: {Add, Add}, token.SUB: {Sub, Sub}, token.MUL: {Mul, Mul}, token.QUO: {Div, UDiv}, token.REM: {Rem, URem},
	token.AND: {And, And}, token.AND_NOT: {And, And}, token.OR: {Or, Or}, token.XOR: {Xor, Xor}, token.SHL: {Shl, Shl}, token.SHR: {Shr, UShr},
}

// arithmetic returns "a op b", of type t. For a division or a shift, right is the expression for b.
func (x *executor) arithmetic(pos token.Pos, op token.Token, t types.Type, a, b value, right ast.Expr) value {
	operand := asTerm(b, types.Int64)
	switch {
	case right == nil || x.info.Types[right].Value != nil && !operand.is(0):
	case (op == token.QUO || op == token.REM) && !x.isBasic(t, types.IsFloat|types.IsComplex):
		x.check(pos, x.not(x.compare(Equal, operand, x.number(0))))
	case (op == token.SHL || op == token.SHR) && !x.isBasic(x.info.TypeOf(right), types.IsUnsigned):
		x.check(pos, x.atMost(x.number(0), operand))
	}
	kind := x.kindOf(t)
	if kind == types.Invalid {
		x.inspect(pos, a)
		x.inspect(pos, b)
		return nil
	}
	if op == token.AND_NOT {
		operand = x.operate(Xor, operand, x.number(-1))
	}
	operation := operators[op][0]
	if kind == types.Uint64 {
		operation = operators[op][1]
	}
	return x.wrap(kind, x.operate(operation, asTerm(a, kind), operand))
}

// convert returns the value of e, converted to t.
func (x *executor) convert(e ast.Expr, t types.Type) value {
	v, from := x.value(e), x.info.TypeOf(e)
	s, isSlice := v.(slice)
	_, fromSlice := x.under(from).(*types.Slice)
	to := x.under(t)
	_, toSlice := to.(*types.Slice)
	_, toInterface := to.(*types.Interface)
	_, fromParam := x.under(from).(*types.TypeParam)
	_, toParam := to.(*types.TypeParam)
	isUnsafe := func(t types.Type) bool { return types.Identical(x.under(t), types.Typ[types.UnsafePointer]) }
	switch {
	case toInterface, x.info.Types[e].IsNil():
		return v
	case x.isBasic(from, types.IsNumeric|types.IsBoolean):
		if x.kindOf(from) == types.Invalid || x.kindOf(t) == types.Invalid {
			return nil
		}
	case isUnsafe(from), isUnsafe(t), fromParam, toParam:
		x.anything(e.Pos(), v)
		return nil
	case isSlice && !fromSlice && toSlice: // The bytes or runes of a string.
		x.inspect(e.Pos(), s)
		if x.kindOf(to.(*types.Slice).Elem()) != types.Uint8 {
			return nil
		}
		return x.sliceOf(x.private, s.len, false)
	case fromSlice && x.isBasic(t, types.IsString):
		x.readElements(e.Pos(), s, s.len, x.under(from).(*types.Slice).Elem())
		return nil
	case fromSlice && !toSlice:
		array, isArray := to.(*types.Array)
		if !isArray {
			array = x.under(to.(*types.Pointer).Elem()).(*types.Array)
			x.lose(s)
		}
		x.check(e.Pos(), x.atMost(x.number(array.Len()), s.len))
		if isArray {
			x.readElements(e.Pos(), s, x.number(array.Len()), array.Elem())
		}
		return nil
	}
	return v
}
