package instrument

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
)

// small is the size up to which a value has a check that is inlined. It is check.Small.
const small = 64

// A use is what is done with an expression that names memory.
type use uint8

const (
	located use = iota // only its address is needed
	read
	written
	updated
)

func (f *file) wrapAccesses() {
	f.shared, f.assigned, f.hoisted = map[*types.Var]bool{}, map[*types.Var]bool{}, map[ast.Expr]bool{}
	ast.Inspect(f.syntax, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.AssignStmt:
			for _, e := range n.Lhs {
				f.assigned[f.variableOf(e)] = true
			}
		case *ast.RangeStmt:
			f.assigned[f.variableOf(n.Key)], f.assigned[f.variableOf(n.Value)] = true, true
		case *ast.UnaryExpr:
			if n.Op == token.AND {
				f.share(n.X)
			}
		case *ast.SliceExpr:
			if is[*types.Array](f.typeOf(n.X)) {
				f.share(n.X)
			}
		case *ast.SelectorExpr:
			if f.takesAddress(n) {
				f.share(n.X)
			}
		}
		return true
	})
	for _, decl := range f.syntax.Decls {
		if fn, ok := decl.(*ast.FuncDecl); !ok {
			f.node(decl)
		} else if fn.Body != nil && !hasPragma(fn) {
			f.node(fn.Body)
		}
	}
}

// hasPragma reports whether a function has told the compiler that it is special.
func hasPragma(fn *ast.FuncDecl) bool {
	for i := 0; fn.Doc != nil && i < len(fn.Doc.List); i++ {
		if text := fn.Doc.List[i].Text; text == "//go:nosplit" || text == "//go:norace" {
			return true
		}
	}
	return false
}

func is[T types.Type](t types.Type) bool {
	_, ok := t.Underlying().(T)
	return ok
}

func (f *file) typeOf(e ast.Expr) types.Type {
	if t := f.Info.TypeOf(e); t != nil {
		return t
	}
	return types.Typ[types.Invalid]
}

// takesAddress reports whether a selector is a method that needs the address of its operand.
func (f *file) takesAddress(e *ast.SelectorExpr) bool {
	sel := f.Info.Selections[e]
	return sel != nil && sel.Kind() == types.MethodVal && !is[*types.Pointer](f.typeOf(e.X)) &&
		is[*types.Pointer](sel.Obj().(*types.Func).Signature().Recv().Type())
}

// variableOf returns the variable that e is a part of, or nil if e is reached through a reference.
func (f *file) variableOf(e ast.Expr) *types.Var {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		v, _ := f.Info.Uses[e].(*types.Var)
		return v
	case *ast.SelectorExpr:
		if sel := f.Info.Selections[e]; sel == nil {
			return f.variableOf(e.Sel)
		} else if !sel.Indirect() {
			return f.variableOf(e.X)
		}
	case *ast.IndexExpr:
		if is[*types.Array](f.typeOf(e.X)) {
			return f.variableOf(e.X)
		}
	}
	return nil
}

func (f *file) share(e ast.Expr) {
	if v := f.variableOf(e); v != nil {
		f.shared[v] = true
	}
}

// mayBeMapped reports whether e names memory that a clause could.
func (f *file) mayBeMapped(e ast.Expr) bool {
	if !f.Info.Types[e].Addressable() || !isData(f.typeOf(e)) {
		return false
	}
	v := f.variableOf(e)
	return v == nil || f.shared[v] || v.Kind() == types.PackageVar
}

// isData leaves out the types that stay on the host.
func isData(t types.Type) bool {
	if _, ok := types.Unalias(t).(*types.TypeParam); ok {
		return true
	}
	switch t := t.Underlying().(type) {
	case *types.Basic:
		return t.Kind() != types.UnsafePointer && t.Kind() != types.Invalid
	case *types.Array, *types.Struct, *types.Slice, *types.Pointer:
		return true
	}
	return false
}

// isSized reports whether the size of t is the same in every instantiation.
func isSized(t types.Type) bool {
	if _, ok := types.Unalias(t).(*types.TypeParam); ok {
		return false
	}
	switch t := t.Underlying().(type) {
	case *types.Array:
		return isSized(t.Elem())
	case *types.Struct:
		for field := range t.Fields() {
			if !isSized(field.Type()) {
				return false
			}
		}
	}
	return true
}

// hasLength reports whether t is a slice or string, of which the first two words matter.
func hasLength(t types.Type) bool {
	basic, _ := t.Underlying().(*types.Basic)
	return is[*types.Slice](t) || basic != nil && basic.Info()&types.IsString != 0
}

// wrapper returns the text around an address that checks a use of the value of type t there.
func (f *file) wrapper(t types.Type, how use) (before, after string) {
	name := [...]string{read: "Read", written: "Write", updated: "Update"}[how]
	switch {
	case how == read && hasLength(t):
		return checked + ".ReadPart(", fmt.Sprintf(", 0, %d)", f.headerShape())
	case !isSized(t) || f.Sizes.Sizeof(t) > small:
		name += "Any"
	case how == written && f.Sizes.Alignof(t) < 4:
		name += "Narrow"
	}
	return checked + "." + name + "(", ")"
}

// expression wraps the accesses in e, which is used in the given way.
func (f *file) expression(e ast.Expr, how use) {
	if tv := f.Info.Types[e]; e == nil || tv.Value != nil || tv.IsType() {
		return
	}
	if paren, ok := e.(*ast.ParenExpr); ok {
		f.expression(paren.X, how)
		return
	}
	if how == located || !f.mayBeMapped(e) || f.hoisted[e] {
		f.operands(e)
		return
	}
	before, after := f.wrapper(f.typeOf(e), how)
	f.wrap(e, before, after)
}

// wrap passes the address of e through a call.
func (f *file) wrap(e ast.Expr, before, after string) {
	f.insert(e.Pos(), "(*"+before+"&")
	f.operands(e)
	f.insert(e.End(), after+")")
}

// operands wraps the accesses that it takes to evaluate e, short of reading what it names.
func (f *file) operands(e ast.Expr) {
	switch e := e.(type) {
	case *ast.Ident:
	case *ast.IndexExpr:
		f.base(e.X)
		f.expression(e.Index, read)
	case *ast.SliceExpr:
		f.base(e.X)
		for _, bound := range []ast.Expr{e.Low, e.High, e.Max} {
			f.expression(bound, read)
		}
	case *ast.SelectorExpr:
		switch sel := f.Info.Selections[e]; {
		case sel == nil:
		case is[*types.Pointer](f.typeOf(e.X)), sel.Kind() == types.MethodVal && len(sel.Index()) == 1 && !f.takesAddress(e):
			f.expression(e.X, read)
		default:
			f.expression(e.X, located)
		}
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			f.expression(e.X, located)
		} else {
			f.expression(e.X, read)
		}
	case *ast.CallExpr:
		f.call(e)
	case *ast.FuncLit:
		f.node(e.Body)
	default:
		f.children(e)
	}
}

// base is for what is indexed or sliced.
func (f *file) base(e ast.Expr) {
	if t := f.typeOf(e); is[*types.Array](t) || !isSized(t) {
		f.expression(e, located)
	} else {
		f.expression(e, read)
	}
}

// children deals with all that lies directly in n.
func (f *file) children(n ast.Node) {
	ast.Inspect(n, func(child ast.Node) bool {
		if child != n && child != nil {
			f.node(child)
		}
		return child == n
	})
}

// fieldsRead returns the wrapper for a struct that is copied into the variable v, if the code in
// scope uses only fields of that. It checks just those.
func (f *file) fieldsRead(v types.Object, scope ast.Node) (before, after string, ok bool) {
	if v == nil || !isSized(v.Type()) || !is[*types.Struct](v.Type()) {
		return "", "", false
	}
	ok = true
	seen := map[int64]bool{}
	ast.PreorderStack(scope, nil, func(n ast.Node, stack []ast.Node) bool {
		if id, isIdent := n.(*ast.Ident); !isIdent || f.Info.Uses[id] != v {
			return ok
		}
		t, offset, depth := v.Type(), int64(0), len(stack)
		for ; depth > 0; depth-- {
			selector, _ := stack[depth-1].(*ast.SelectorExpr)
			sel := f.Info.Selections[selector]
			if sel == nil || sel.Kind() != types.FieldVal || sel.Indirect() {
				break
			}
			for _, i := range sel.Index() {
				t, offset = f.fieldOf(t, i, offset)
			}
			n = selector
		}
		assignment, _ := stack[max(depth-1, 0)].(*ast.AssignStmt)
		switch size := f.Sizes.Sizeof(t); {
		case assignment != nil && isDiscard(assignment):
		case depth == len(stack) || assignment != nil && n.End() <= assignment.TokPos: // It is used whole, or changed.
			ok = false
		case !seen[offset] && size <= small && isData(t) && !hasLength(t):
			seen[offset] = true
			before, after = before+checked+".ReadPart(", after+fmt.Sprintf(", %d, %d)", offset, size<<8|f.Sizes.Alignof(t))
		}
		return ok
	})
	return before, after, ok
}

// elementsRead returns the wrapper for an array of numbers, if t is one, of which each is read.
func (f *file) elementsRead(t types.Type) (before, after string, ok bool) {
	array, ok := t.Underlying().(*types.Array)
	if !ok || !is[*types.Basic](array.Elem()) || hasLength(array.Elem()) {
		return "", "", false
	}
	return checked + ".ReadEach(", fmt.Sprintf(", %d)", f.Sizes.Sizeof(array.Elem())), true
}

// fieldOf returns the type and offset of a field of the struct at an offset.
func (f *file) fieldOf(t types.Type, i int, offset int64) (types.Type, int64) {
	var fields []*types.Var
	for field := range t.Underlying().(*types.Struct).Fields() {
		fields = append(fields, field)
	}
	return fields[i].Type(), offset + f.Sizes.Offsetsof(fields)[i]
}
