package loopnest

import (
	"go/ast"
	"go/token"
	"go/types"
	"math"
)

// maxMade is a number of bytes for which make cannot panic.
const maxMade = 1 << 32

func (x *executor) builtin(e *ast.CallExpr, name string) value {
	switch name {
	case "new":
		var initial value = zero{}
		if !x.info.Types[e.Args[0]].IsType() {
			initial = x.value(e.Args[0])
		}
		return pointer{x.newCell(e.Lparen, x.typed(initial, x.under(x.info.TypeOf(e)).(*types.Pointer).Elem())), x.yes}
	case "make":
		return x.make(e)
	case "Sizeof", "Alignof", "Offsetof":
		return nil
	}
	args, pos := x.list(e.Args), e.Pos()
	if len(args) == 0 || len(args) != len(e.Args) {
		x.anything(pos, args...)
		return nil
	}
	t := x.info.TypeOf(e.Args[0])
	first, isSlice := args[0].(slice)
	var elem types.Type
	if s, ok := x.under(t).(*types.Slice); ok {
		elem = s.Elem()
	}
	switch _, lastIsSlice := args[len(args)-1].(slice); {
	case name == "len" && isSlice:
		return first.len
	case name == "len", name == "cap":
		if !isSlice {
			x.lose(args...)
		}
		return x.natural(math.MaxInt64)
	case (name == "min" || name == "max") && x.kindOf(t) != types.Invalid:
		return x.extreme(name == "min", x.kindOf(x.info.TypeOf(e)), args)
	case name == "min", name == "max", name == "real", name == "imag", name == "complex", name == "print", name == "println":
		x.lose(args...)
	case name == "panic":
		x.lose(args...)
		x.check(pos, x.no)
		x.end()
	case name == "clear" && isSlice:
		x.writeElements(pos, first, first.len, elem)
	case name == "copy" && isSlice && lastIsSlice:
		n := x.operate(Min, first.len, args[1].(slice).len)
		x.readElements(pos, args[1].(slice), n, elem)
		x.writeElements(pos, first, n, elem)
		return n
	case name == "append" && isSlice && !e.Ellipsis.IsValid():
		x.lose(args...)
		if first.base.cell == nil {
			x.storeAnywhere(elem)
			return nil
		}
		return x.sliceOf(x.private, x.operate(Add, first.len, x.number(int64(len(args)-1))), false)
	default:
		x.anything(pos, args...)
	}
	return nil
}

// extreme returns the minimum or the maximum of integers.
func (x *executor) extreme(least bool, kind types.BasicKind, args []value) value {
	if kind == types.Invalid {
		return nil
	}
	op, test := Max, token.GTR
	if least {
		op, test = Min, token.LSS
	}
	result := asTerm(args[0], kind)
	for _, arg := range args[1:] {
		if next := asTerm(arg, kind); kind == types.Uint64 {
			result = x.choose(x.order(test, kind, next, result), next, result)
		} else {
			result = x.operate(op, result, next)
		}
	}
	return result
}

func (x *executor) make(e *ast.CallExpr) value {
	args := x.list(e.Args[1:])
	t, ok := x.under(x.info.TypeOf(e)).(*types.Slice)
	if !ok {
		x.check(e.Pos(), x.no)
		return nil
	}
	s := x.sliceOf(x.private, asTerm(args[0], types.Int64), false)
	if len(args) > 1 {
		s.room = asTerm(args[1], types.Int64)
		x.check(e.Pos(), x.compare(Within, s.len, x.operate(Add, s.room, x.number(1))))
	}
	x.check(e.Pos(), x.compare(Within, s.room, x.number(maxMade/max(x.sizeAtMost(t.Elem()), 1))))
	return s
}

// sizeAtMost returns a bound on the size of t, which is maxMade or less.
func (x *executor) sizeAtMost(t types.Type) (size int64) {
	const largest = 24 // the size of a slice, and more than a number has with its padding
	switch u := x.under(t).(type) {
	case *types.Array:
		return min(min(u.Len(), maxMade>>2)*min(x.sizeAtMost(u.Elem()), maxMade), maxMade)
	case *types.Struct:
		for field := range u.Fields() {
			size += x.sizeAtMost(field.Type())
		}
		return min(size, maxMade)
	case *types.TypeParam:
		if !x.isBasic(t, types.IsConstType) {
			return maxMade
		}
	}
	return largest
}
