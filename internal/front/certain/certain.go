// Package certain answers one question for the translator and for -check: which
// parts of a statement or expression are evaluated whenever it is? Both use the
// answer to move a check of x[i] in front of a loop.
package certain

import (
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

// Inspect is like [ast.Inspect], but calls visit only for the nodes that are
// evaluated whenever root is, unless a run-time check fails first. It never
// calls visit with nil.
//
// It leaves out branches, the bodies of loops and function literals, and the
// right operands of && and ||. It stops for good at anything that may jump,
// block or fail to return. For example, in
//
//	a[i] = f(b[i])
//
// only b[i] is certain, because f may panic before a[i] is indexed.
func Inspect(info *types.Info, root ast.Node, visit func(ast.Node) bool) {
	w := walker{info: info, visit: visit}
	w.walk(root)
}

type walker struct {
	info    *types.Info
	visit   func(ast.Node) bool
	stopped bool
}

func (w *walker) walk(root ast.Node) {
	if root == nil {
		return
	}
	ast.Inspect(root, func(n ast.Node) bool {
		if n == nil || w.stopped {
			return false
		}
		if e, ok := n.(ast.Expr); ok && Unevaluated(w.info, e) {
			return false
		}
		if !w.visit(n) {
			w.skip(n)
			return false
		}
		operands, isSpecial := w.certainOperands(n)
		for _, operand := range operands {
			w.walk(operand)
		}
		if isSpecial {
			w.skip(n)
		}
		return !isSpecial
	})
}

// certainOperands returns the parts of n that n is certain to evaluate, in
// order. It returns false for a node that simply evaluates all its parts from
// left to right, and then goes on.
func (w *walker) certainOperands(n ast.Node) (operands []ast.Node, isSpecial bool) {
	add := func(list ...ast.Expr) {
		for _, e := range list {
			operands = append(operands, e)
		}
	}
	switch n := n.(type) {
	case *ast.BinaryExpr:
		if n.Op != token.LAND && n.Op != token.LOR {
			return nil, false
		}
		add(n.X)
	case *ast.UnaryExpr:
		add(n.X)
	case *ast.CallExpr:
		add(n.Fun)
		add(n.Args...)
	case *ast.AssignStmt:
		add(n.Rhs...)
		add(n.Lhs...)
	case *ast.ReturnStmt:
		add(n.Results...)
	case *ast.IfStmt:
		operands = []ast.Node{n.Init, n.Cond}
	case *ast.SwitchStmt:
		operands = []ast.Node{n.Init, n.Tag}
	case *ast.ForStmt:
		operands = []ast.Node{n.Init, n.Cond}
	case *ast.RangeStmt:
		if _, isConstant := ConstantRange(w.info, n); !isConstant {
			add(n.X)
		}
	case *ast.FuncLit, *ast.TypeSwitchStmt, *ast.SelectStmt, *ast.SendStmt, *ast.BranchStmt:
	default:
		return nil, false
	}
	return operands, true
}

// skip stops the walk if control may not reach the end of root.
func (w *walker) skip(root ast.Node) {
	ast.Inspect(root, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncLit:
			return false
		case *ast.BranchStmt, *ast.ReturnStmt, *ast.SelectStmt, *ast.SendStmt:
			w.stopped = true
		case *ast.ForStmt:
			w.stopped = w.stopped || n.Cond == nil
		case *ast.RangeStmt:
			switch w.info.TypeOf(n.X).Underlying().(type) {
			case *types.Chan, *types.Signature, *types.Interface: // The last is the constraint of a type parameter.
				w.stopped = true
			}
		case *ast.UnaryExpr:
			w.stopped = w.stopped || n.Op == token.ARROW
		case *ast.CallExpr:
			w.stopped = w.stopped || !returns(w.info, n)
		}
		return !w.stopped
	})
}

const targetPath = "github.com/omptarget-go/omptarget/target"

// returns reports whether a call is known to return, unless a run-time check
// fails. The calls of views and of package omprt are what the translator puts
// in place of indexing and slicing.
func returns(info *types.Info, call *ast.CallExpr) bool {
	switch callee := typeutil.Callee(info, call).(type) {
	case *types.Builtin:
		return callee.Name() != "panic"
	case *types.Func:
		name := callee.Origin().FullName()
		return strings.HasPrefix(name, "math.") || strings.HasPrefix(name, "(*"+targetPath+".View[") ||
			name == targetPath+"/omprt.Part" || name == targetPath+"/omprt.Whole"
	}
	return info.Types[call.Fun].IsType()
}

// Unevaluated reports whether Go computes e without evaluating its operands. So
// it is with a constant, such as len of an array, and with unsafe.Sizeof,
// Alignof and Offsetof, which are not constant in generic code.
func Unevaluated(info *types.Info, e ast.Expr) bool {
	if call, ok := e.(*ast.CallExpr); ok {
		builtin, ok := typeutil.Callee(info, call).(*types.Builtin)
		if ok && (builtin.Name() == "Sizeof" || builtin.Name() == "Alignof" || builtin.Name() == "Offsetof") {
			return true
		}
	}
	return info.Types[e].Value != nil
}

// ConstantRange returns the trip count of "for i := range x" if x is an array or
// a pointer to one, and Go does not evaluate x. A nil pointer will then do.
func ConstantRange(info *types.Info, s *ast.RangeStmt) (n int64, ok bool) {
	if id, _ := s.Value.(*ast.Ident); s.Value != nil && (id == nil || id.Name != "_") {
		return 0, false
	}
	n, ok = ArrayLen(info.TypeOf(s.X))
	ast.Inspect(s.X, func(part ast.Node) bool {
		switch part := part.(type) {
		case *ast.FuncLit:
			return false
		case *ast.CallExpr:
			if info.Types[part].Value != nil {
				return false
			}
			ok = ok && info.Types[part.Fun].IsType()
		case *ast.UnaryExpr:
			ok = ok && part.Op != token.ARROW
		}
		return ok
	})
	return n, ok
}

// ArrayLen returns the length of an array type, or of the array that t points to.
func ArrayLen(t types.Type) (n int64, ok bool) {
	if pointer, isPointer := t.Underlying().(*types.Pointer); isPointer {
		t = pointer.Elem()
	}
	if array, isArray := t.Underlying().(*types.Array); isArray {
		return array.Len(), true
	}
	return 0, false
}
