package instrument

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
)

// small is the largest size in bytes of a value whose check is inlined. It must
// equal check.Small.
const small = 64

// A use is the kind of access to an expression that names memory.
type use uint8

const (
	addressOnly use = iota // only its address is needed
	read
	written
	updated // read and then written, as by +=
)

// wrapAccesses adds the checks to the file. It first finds the variables that
// are assigned to or have their address taken.
func (f *file) wrapAccesses() {
	f.addressTaken, f.assigned, f.hoisted = map[*types.Var]bool{}, map[*types.Var]bool{}, map[ast.Expr]bool{}
	ast.Inspect(f.syntax, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.AssignStmt:
			for _, e := range n.Lhs {
				f.assigned[f.variableOf(e)] = true
			}
		case *ast.RangeStmt:
			f.assigned[f.variableOf(n.Key)] = true
			f.assigned[f.variableOf(n.Value)] = true
		case *ast.UnaryExpr:
			if n.Op == token.AND {
				f.markAddressTaken(n.X)
			}
		case *ast.SliceExpr:
			if is[*types.Array](f.typeOf(n.X)) {
				f.markAddressTaken(n.X)
			}
		case *ast.SelectorExpr:
			if f.takesAddress(n) {
				f.markAddressTaken(n.X)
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

// hasPragma reports whether a function is marked //go:nosplit or //go:norace,
// and so must get no checks.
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

// markAddressTaken records that the address of e, and so of its variable, is
// taken.
func (f *file) markAddressTaken(e ast.Expr) {
	if v := f.variableOf(e); v != nil {
		f.addressTaken[v] = true
	}
}

// mayBeMapped reports whether e names memory that a map clause could put on a
// device. A local variable whose address is never taken cannot be mapped.
func (f *file) mayBeMapped(e ast.Expr) bool {
	if !f.Info.Types[e].Addressable() || !isData(f.typeOf(e)) {
		return false
	}
	v := f.variableOf(e)
	return v == nil || f.addressTaken[v] || v.Kind() == types.PackageVar
}

// isData reports whether values of type t can be mapped. Maps, channels, funcs
// and interfaces stay on the host.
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

// hasLength reports whether t is a slice or string. Only the first two words of
// such a value, the pointer and the length, are checked.
func hasLength(t types.Type) bool {
	basic, _ := t.Underlying().(*types.Basic)
	return is[*types.Slice](t) || basic != nil && basic.Info()&types.IsString != 0
}

// wrapper returns the text to put before and after an address, to check a use
// of the value of type t at that address.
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
	if how == addressOnly || !f.mayBeMapped(e) || f.hoisted[e] {
		f.operands(e)
		return
	}
	before, after := f.wrapper(f.typeOf(e), how)
	f.wrap(e, before, after)
}

// wrap rewrites e as (*before&e after), so that its address passes through a
// check.
func (f *file) wrap(e ast.Expr, before, after string) {
	f.insert(e.Pos(), "(*"+before+"&")
	f.operands(e)
	f.insert(e.End(), after+")")
}

// operands wraps the accesses that are needed to find the address of e, but not
// the access to e itself.
func (f *file) operands(e ast.Expr) {
	switch e := e.(type) {
	case *ast.Ident:
	case *ast.IndexExpr:
		f.indexedOperand(e.X)
		f.expression(e.Index, read)
	case *ast.SliceExpr:
		f.indexedOperand(e.X)
		for _, bound := range []ast.Expr{e.Low, e.High, e.Max} {
			f.expression(bound, read)
		}
	case *ast.SelectorExpr:
		switch sel := f.Info.Selections[e]; {
		case sel == nil:
		case is[*types.Pointer](f.typeOf(e.X)), sel.Kind() == types.MethodVal && len(sel.Index()) == 1 && !f.takesAddress(e):
			f.expression(e.X, read)
		default:
			f.expression(e.X, addressOnly)
		}
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			f.expression(e.X, addressOnly)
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

// indexedOperand wraps the accesses in e, which is indexed or sliced. That
// reads a slice's header, but only locates an array.
func (f *file) indexedOperand(e ast.Expr) {
	if t := f.typeOf(e); is[*types.Array](t) || !isSized(t) {
		f.expression(e, addressOnly)
	} else {
		f.expression(e, read)
	}
}

// children wraps the accesses in each direct child of n.
func (f *file) children(n ast.Node) {
	ast.Inspect(n, func(child ast.Node) bool {
		if child != n && child != nil {
			f.node(child)
		}
		return child == n
	})
}

// fieldsRead returns a wrapper for a struct that is copied into the variable v,
// which checks only the fields of v that the code in scope reads. It returns
// false if that code uses v as a whole or assigns to it.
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
		case depth == len(stack) || assignment != nil && n.End() <= assignment.TokPos: // v is used as a whole, or assigned to.
			ok = false
		case !seen[offset] && size <= small && isData(t) && !hasLength(t):
			seen[offset] = true
			before += checked + ".ReadPart("
			after += fmt.Sprintf(", %d, %d)", offset, size<<8|f.Sizes.Alignof(t))
		}
		return ok
	})
	return before, after, ok
}

// elementsRead returns a wrapper that checks a read of every element of an
// array of type t. It returns false unless t is an array of numbers or bools.
func (f *file) elementsRead(t types.Type) (before, after string, ok bool) {
	array, ok := t.Underlying().(*types.Array)
	if !ok || !is[*types.Basic](array.Elem()) || hasLength(array.Elem()) {
		return "", "", false
	}
	return checked + ".ReadEach(", fmt.Sprintf(", %d)", f.Sizes.Sizeof(array.Elem())), true
}

// fieldOf returns the type and offset of field i of a struct of type t that
// lies at the given offset.
func (f *file) fieldOf(t types.Type, i int, offset int64) (types.Type, int64) {
	var fields []*types.Var
	for field := range t.Underlying().(*types.Struct).Fields() {
		fields = append(fields, field)
	}
	return fields[i].Type(), offset + f.Sizes.Offsetsof(fields)[i]
}
