package loopnest

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// call evaluates a call or a conversion. The flag used says that its results are.
func (x *executor) call(e *ast.CallExpr, used bool) value {
	if tv := x.info.Types[e.Fun]; tv.IsType() {
		return x.convert(e.Args[0], tv.Type)
	}
	earlier := x.readings
	var callee value
	var args []value
	var typeArgs *types.TypeList
	selector, _ := ast.Unparen(e.Fun).(*ast.SelectorExpr)
	switch obj := typeutil.Callee(x.info, e).(type) {
	case *types.Builtin:
		return x.builtin(e, obj.Name())
	case *types.Func:
		if obj.Signature().Recv() == nil {
			callee, typeArgs = function{obj}, x.info.Instances[calleeName(e.Fun)].TypeArgs
		} else if sel := x.info.Selections[selector]; sel != nil && sel.Kind() == types.MethodVal {
			method, receiver := x.method(selector)
			callee, args, typeArgs = function{method}, []value{receiver}, receiverTypeArgs(method)
		}
	default:
		callee = x.value(e.Fun)
	}
	args = append(args, x.arguments(e)...)
	result, known := x.invoke(e, callee, typeArgs, args, used)
	if !known {
		x.anything(e.Pos(), append(args, callee)...)
	}
	// Go does not say whether a statement reads a variable before or after a call that changes it.
	for _, r := range earlier {
		if x.get(r.cell) != r.value {
			x.losePlace(place{cell: r.cell}, LostAll)
		}
	}
	return result
}

// calleeName returns the identifier in the expression for a declared function.
func calleeName(e ast.Expr) *ast.Ident {
	switch e := ast.Unparen(e).(type) {
	case *ast.IndexExpr:
		return calleeName(e.X)
	case *ast.IndexListExpr:
		return calleeName(e.X)
	case *ast.SelectorExpr:
		return e.Sel
	default:
		return e.(*ast.Ident)
	}
}

// receiverOf returns the named type of a method, or nil.
func receiverOf(method *types.Func) *types.Named {
	if method.Signature().Recv() == nil {
		return nil
	}
	t := types.Unalias(method.Signature().Recv().Type())
	if p, ok := t.(*types.Pointer); ok {
		t = types.Unalias(p.Elem())
	}
	named, _ := t.(*types.Named)
	return named
}

func receiverTypeArgs(method *types.Func) *types.TypeList {
	if named := receiverOf(method); named != nil {
		return named.TypeArgs()
	}
	return nil
}

// method returns the method that e selects, and evaluates its receiver.
func (x *executor) method(e *ast.SelectorExpr) (*types.Func, value) {
	sel := x.info.Selections[e]
	method, path := sel.Obj().(*types.Func), sel.Index()
	if t := x.resolve(sel.Recv()); t != sel.Recv() {
		obj, index, _ := types.LookupFieldOrMethod(t, false, method.Pkg(), method.Name())
		concrete, ok := obj.(*types.Func)
		if !ok {
			panic(unsupported{})
		}
		method, path = concrete, index
	}
	p, t := x.selected(e.X, path[:len(path)-1])
	receiver := method.Signature().Recv().Type()
	_, wantsPointer := types.Unalias(receiver).(*types.Pointer)
	switch ptr, isPointer := x.under(t).(*types.Pointer); {
	case types.IsInterface(receiver):
	case wantsPointer && !isPointer:
		return method, pointer{p, x.yes}
	case isPointer && !wantsPointer:
		p, t = x.deref(e.Pos(), x.load(e.Pos(), p, t)), ptr.Elem()
	}
	return method, x.load(e.Pos(), p, t)
}

// arguments returns one value for each parameter.
func (x *executor) arguments(e *ast.CallExpr) []value {
	args := x.list(e.Args)
	signature, ok := x.under(x.info.TypeOf(e.Fun)).(*types.Signature)
	if !ok || !signature.Variadic() || e.Ellipsis.IsValid() {
		return args
	}
	last := signature.Params().Len() - 1
	rest := new(aggregate)
	for _, v := range args[last:] {
		rest.parts = append(rest.parts, x.typed(v, signature.Params().At(last).Type().(*types.Slice).Elem()))
	}
	return append(args[:last], x.sliceOf(x.newCell(e.Lparen, rest), x.number(int64(len(rest.parts))), false))
}

// invoke executes a callee, and reports whether that is known.
func (x *executor) invoke(e *ast.CallExpr, callee value, typeArgs *types.TypeList, args []value, used bool) (value, bool) {
	switch callee := callee.(type) {
	case closure:
		f := &frame{info: callee.frame.info, outer: callee.frame, typeArgs: callee.frame.typeArgs, body: callee.literal.Body}
		return x.inline(f, f.info.TypeOf(callee.literal).(*types.Signature), args)
	case function:
		source := x.program.Callee(callee.Func)
		if source == nil {
			source = modelOf(callee.Func)
		}
		if source == nil {
			return x.library(e, callee.Func, args, used)
		}
		signature := source.Info.Defs[source.Decl.Name].(*types.Func).Signature()
		params := slices.AppendSeq(slices.Collect(signature.TypeParams().TypeParams()), signature.RecvTypeParams().TypeParams())
		if len(params) != typeArgs.Len() || x.active[source.Decl.Body] {
			return nil, false
		}
		// A type argument such as []T still needs the caller's own.
		f := &frame{info: source.Info, typeArgs: map[*types.TypeParam]types.Type{}, body: source.Decl.Body}
		maps.Copy(f.typeArgs, x.typeArgs)
		for i, param := range params {
			if x.typeArgs[param] != nil {
				return nil, false
			}
			f.typeArgs[param] = x.resolve(typeArgs.At(i))
		}
		return x.inline(f, signature, args)
	}
	return nil, false
}

// inline executes the body of f and returns its results, unless it reports false.
func (x *executor) inline(f *frame, signature *types.Signature, args []value) (value, bool) {
	if x.active[f.body] || x.steps > inlineBudget || !isStructured(f.body) {
		return nil, false
	}
	caller, atomic := x.frame, x.atomic
	x.frame, x.atomic, x.active[f.body] = f, false, true
	defer func() { x.frame, x.atomic, x.active[f.body] = caller, atomic, false }()
	f.variables, f.results = map[*types.Var]*cell{}, slices.Collect(signature.Results().Variables())
	params := slices.Collect(signature.Params().Variables())
	if signature.Recv() != nil {
		params = slices.Insert(params, 0, signature.Recv())
	}
	for i, param := range params {
		x.declare(param, args[i])
	}
	for _, result := range f.results {
		x.declare(result, zero{})
	}
	entry, mark := x.block, len(x.jumps)
	x.statement(f.body)
	x.join(entry, mark, append(x.arrivals(mark, token.RETURN, f.body), x.state)...)
	if x.ended {
		return nil, true
	}
	results := new(aggregate)
	for _, result := range f.results {
		results.parts = append(results.parts, x.load(f.body.End(), x.variable(f.body.End(), result), result.Type()))
	}
	if len(results.parts) == 1 {
		return results.parts[0], true
	}
	return results, true
}
