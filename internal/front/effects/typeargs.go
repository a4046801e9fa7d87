package effects

import (
	"go/ast"
	"go/types"

	"golang.org/x/tools/go/types/typeutil"
)

// WithoutTypeArgs returns the f or x.M of an expression that names a function or
// method, without its parentheses and type arguments.
func WithoutTypeArgs(info *types.Info, e ast.Expr) ast.Expr {
	switch e := ast.Unparen(e).(type) {
	case *ast.IndexExpr:
		if is[*types.Signature](info.TypeOf(e.X)) {
			return ast.Unparen(e.X)
		}
	case *ast.IndexListExpr:
		return ast.Unparen(e.X)
	}
	return ast.Unparen(e)
}

// typeArgsAt returns the type argument for each type parameter of callee and of its
// receiver, if at is a direct call of it.
func (f *frame) typeArgsAt(at ast.Node, callee *Func) map[*types.TypeParam]types.Type {
	if method, ok := at.(*dynamicMethod); ok {
		return method.typeArgs()
	}
	call, ok := at.(*ast.CallExpr)
	if !ok {
		return nil
	}
	fn, ok := typeutil.Callee(f.info, call).(*types.Func)
	if !ok || f.program.Func(fn) != callee {
		return nil
	}
	args := map[*types.TypeParam]types.Type{}
	bind := func(params *types.TypeParamList, list *types.TypeList) {
		for i := range min(params.Len(), list.Len()) {
			args[params.At(i)] = list.At(i)
		}
	}
	declared, name := fn.Origin().Signature(), WithoutTypeArgs(f.info, call.Fun)
	if selector, ok := name.(*ast.SelectorExpr); ok {
		name = selector.Sel
		if sel := f.info.Selections[selector]; sel != nil {
			receiver := types.Unalias(sel.Obj().(*types.Func).Signature().Recv().Type())
			if p, ok := receiver.(*types.Pointer); ok {
				receiver = types.Unalias(p.Elem())
			}
			if named, ok := receiver.(*types.Named); ok {
				bind(declared.RecvTypeParams(), named.TypeArgs())
			}
		}
	}
	if id, ok := name.(*ast.Ident); ok {
		bind(declared.TypeParams(), f.info.Instances[id].TypeArgs)
	}
	return args
}

// instantiate returns the type that t stands for in this frame, if t is a type
// parameter whose argument is known. Otherwise it returns t.
func (f *frame) instantiate(t types.Type) types.Type {
	if param, ok := types.Unalias(t).(*types.TypeParam); ok && f.typeArgs[param] != nil {
		return f.caller.instantiate(f.typeArgs[param])
	}
	return t
}

// typeOfValue is typeTerm for an expression of this frame.
func (f *frame) typeOfValue(t types.Type) value {
	if f.dynamic != nil { // A method call on a type parameter's value would make the interface values in it unknown.
		t = f.instantiate(t)
	}
	return f.typeTerm(t)
}
