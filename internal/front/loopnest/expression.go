package loopnest

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
)

// list returns the values of expressions, or the results of one call.
func (x *executor) list(expressions []ast.Expr) (values []value) {
	for _, e := range expressions {
		v := x.value(e)
		if tuple, ok := x.info.TypeOf(e).(*types.Tuple); ok {
			for i := range tuple.Len() {
				values = append(values, x.fieldOf(v, i))
			}
			break
		}
		values = append(values, v)
	}
	return values
}

func (x *executor) integer(e ast.Expr) *Term   { return asTerm(x.value(e), types.Int64) }
func (x *executor) condition(e ast.Expr) *Term { return asTerm(x.value(e), types.Bool) }

// asTerm returns a term for v, which is none if its type is a type parameter.
func asTerm(v value, kind types.BasicKind) *Term {
	if t, ok := v.(*Term); ok {
		return t
	}
	return unknown(kind)
}

// value evaluates e.
func (x *executor) value(e ast.Expr) value {
	e = ast.Unparen(e)
	t := x.info.TypeOf(e)
	if c := x.info.Types[e].Value; c != nil {
		return x.typed(x.constant(c, t), t)
	} else if _, ok := x.bound[e]; ok {
		return x.load(e.Pos(), x.place(e), t)
	}
	return x.typed(x.evaluate(e, t), t)
}

func (x *executor) constant(c constant.Value, t types.Type) value {
	switch {
	case c.Kind() == constant.Bool:
		return x.truth(constant.BoolVal(c))
	case c.Kind() == constant.String:
		return x.sliceOf(x.private, x.number(int64(len(constant.StringVal(c)))), true)
	case x.kindOf(t) == types.Invalid:
		return nil
	}
	n, exact := constant.Int64Val(constant.ToInt(c))
	if !exact {
		bits, _ := constant.Uint64Val(constant.ToInt(c))
		n = int64(bits)
	}
	return x.number(n)
}

func (x *executor) evaluate(e ast.Expr, t types.Type) value {
	switch e := e.(type) {
	case *ast.Ident:
		switch obj := x.info.Uses[e].(type) {
		case *types.Nil:
			return zero{}
		case *types.Func:
			if obj.Signature().TypeParams().Len() > 0 {
				return nil
			}
			return function{obj}
		}
	case *ast.SelectorExpr:
		switch sel := x.info.Selections[e]; {
		case sel == nil:
			return x.evaluate(e.Sel, t)
		case sel.Kind() == types.MethodVal:
			_, receiver := x.method(e)
			x.anything(e.Pos(), receiver)
			return nil
		case sel.Kind() == types.MethodExpr:
			return nil
		}
	case *ast.IndexExpr:
		switch u := x.under(x.info.TypeOf(e.X)).(type) {
		case *types.Signature:
			return nil
		case *types.Map:
			x.lose(x.value(e.X))
			x.inspect(e.Pos(), x.value(e.Index))
			x.check(e.Pos(), x.truth(x.isComparable(u.Key())))
			return nil
		}
	case *ast.IndexListExpr:
		return nil
	case *ast.FuncLit:
		return closure{e, x.frame}
	case *ast.CompositeLit:
		return x.literal(e, t)
	case *ast.SliceExpr:
		return x.reslice(e)
	case *ast.TypeAssertExpr:
		x.lose(x.value(e.X))
		_, hasOK := t.(*types.Tuple)
		x.check(e.Pos(), x.truth(hasOK))
		return nil
	case *ast.CallExpr:
		return x.call(e, true)
	case *ast.UnaryExpr:
		return x.unary(e, t)
	case *ast.BinaryExpr:
		return x.binary(e, t)
	}
	return x.load(e.Pos(), x.place(e), t)
}

// place evaluates e to a place. If e is not addressable, that is a new cell with its value.
func (x *executor) place(e ast.Expr) place {
	e = ast.Unparen(e)
	if b, ok := x.bound[e]; ok {
		x.check(e.Pos(), b.exists)
		return b.place
	}
	switch e := e.(type) {
	case *ast.Ident:
		if v, ok := x.info.Uses[e].(*types.Var); ok {
			return x.variable(e.Pos(), v)
		}
	case *ast.StarExpr:
		return x.deref(e.Pos(), x.value(e.X))
	case *ast.SelectorExpr:
		if sel := x.info.Selections[e]; sel != nil && sel.Kind() == types.FieldVal {
			p, _ := x.selected(e.X, sel.Index())
			return p
		} else if v, ok := x.info.Uses[e.Sel].(*types.Var); ok {
			return x.variable(e.Pos(), v)
		}
	case *ast.IndexExpr:
		if _, isMap := x.under(x.info.TypeOf(e.X)).(*types.Map); isMap {
			x.anything(e.Pos(), x.value(e.X), x.value(e.Index))
			return place{}
		}
		s, _ := x.elements(e.X)
		index := x.integer(e.Index)
		x.check(e.Lbrack, x.compare(Within, index, s.len))
		return x.element(s, index)
	}
	return x.newCell(e, x.value(e))
}

func (x *executor) variable(pos token.Pos, v *types.Var) place {
	switch c := x.lookUp(v); {
	case c == nil:
		x.check(pos, x.truth(!x.program.MayBeAbsent(v)))
		return place{}
	case c.untracked:
		return x.private
	default:
		return place{c, x.whole}
	}
}

// selected returns the place and the type of the field that a path leads to from e.
func (x *executor) selected(e ast.Expr, path []int) (place, types.Type) {
	p, t := x.place(e), x.info.TypeOf(e)
	for _, i := range path {
		if ptr, ok := x.under(t).(*types.Pointer); ok {
			p, t = x.deref(e.End(), x.load(e.Pos(), p, t)), ptr.Elem()
		}
		p, t = x.field(p, i), x.under(t).(*types.Struct).Field(i).Type()
	}
	return p, t
}

// elements evaluates something that can be indexed, and returns the type of its elements too.
func (x *executor) elements(e ast.Expr) (slice, types.Type) {
	switch u := x.under(x.info.TypeOf(e)).(type) {
	case *types.Array:
		return x.sliceOf(x.place(e), x.number(u.Len()), false), u.Elem()
	case *types.Pointer:
		if array, ok := x.under(u.Elem()).(*types.Array); ok {
			return x.sliceOf(x.deref(e.Pos(), x.value(e)), x.number(array.Len()), false), array.Elem()
		}
	case *types.Slice:
		return x.value(e).(slice), u.Elem()
	case *types.Basic:
		return x.typedSlice(x.value(e), true), types.Typ[types.Byte]
	}
	panic(unsupported{})
}

func (x *executor) reslice(e *ast.SliceExpr) slice {
	s, _ := x.elements(e.X)
	lo, hi, room := x.number(0), s.len, s.room
	if e.Low != nil {
		lo = x.integer(e.Low)
		x.check(e.Lbrack, x.atMost(x.number(0), lo))
	}
	if e.High != nil {
		hi = x.integer(e.High)
		s.resliced = !s.isString
	}
	if e.Max != nil {
		room = x.integer(e.Max)
		x.check(e.Lbrack, x.atMost(room, s.room))
	} else if s.isString {
		room = s.len
	}
	if e.High != nil {
		x.check(e.Lbrack, x.atMost(hi, room))
	}
	x.check(e.Lbrack, x.atMost(lo, hi))
	s.offset, s.len, s.room = x.operate(Add, s.offset, lo), x.operate(Sub, hi, lo), x.operate(Sub, room, lo)
	return s
}

// maxTable is the length of the longest array whose elements are followed.
const maxTable = 16

func (x *executor) literal(e *ast.CompositeLit, t types.Type) value {
	switch u := x.under(t).(type) {
	case *types.Pointer: // An element whose &T has been left out.
		return pointer{x.newCell(e, x.literal(e, u.Elem())), x.yes}
	case *types.Struct:
		v := x.typed(zero{}, t).(*aggregate)
		for i, element := range e.Elts {
			if pair, ok := element.(*ast.KeyValueExpr); ok {
				for i = 0; u.Field(i).Name() != pair.Key.(*ast.Ident).Name; {
					i++
				}
				element = pair.Value
			}
			v = v.with(i, x.typed(x.value(element), u.Field(i).Type()))
		}
		return v
	case *types.Array:
		v, _ := x.table(e, u.Elem(), u.Len())
		return v
	case *types.Slice:
		v, n := x.table(e, u.Elem(), 0)
		return x.sliceOf(x.newCell(e.Lbrace, v), x.number(n), false)
	}
	for _, element := range e.Elts {
		pair, ok := element.(*ast.KeyValueExpr)
		if !ok {
			panic(unsupported{})
		}
		x.anything(e.Pos(), x.value(pair.Key), x.value(pair.Value))
	}
	return nil
}

// table returns the array of a literal's elements, and its length, which is at least n.
func (x *executor) table(e *ast.CompositeLit, elem types.Type, n int64) (value, int64) {
	parts, next := map[int64]value{}, int64(0)
	for _, element := range e.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			next, _ = constant.Int64Val(constant.ToInt(x.info.Types[pair.Key].Value))
			element = pair.Value
		}
		parts[next] = x.typed(x.value(element), elem)
		next++
		n = max(n, next)
	}
	if n > maxTable {
		for _, v := range parts {
			x.lose(v)
		}
		return nil, n
	}
	table := new(aggregate)
	for i := range n {
		v, isGiven := parts[i]
		if !isGiven {
			v = x.typed(zero{}, elem)
		}
		table.parts = append(table.parts, v)
	}
	return table, n
}
