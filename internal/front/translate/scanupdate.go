package translate

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// In the input phase a scan's variable has only the contributions of the thread's
// own block. So the phase must do nothing with it but apply the operator.

// updateOperators has, for each built-in reduction with an operator of Go, the
// operators whose left operand may be the variable. The first takes it on either side.
var updateOperators = map[string][]token.Token{
	"+": {token.ADD, token.SUB}, "-": {token.ADD, token.SUB}, "*": {token.MUL},
	"&": {token.AND, token.AND_NOT}, "|": {token.OR}, "^": {token.XOR}, "&&": {token.LAND}, "||": {token.LOR},
}

// checkPhases checks how each phase uses the variables, and reports whether it found no error.
func (sc *scan) checkPhases() bool {
	input, output := sc.phases()
	for _, v := range sc.variables {
		t := sc.typeOf(v.item.Expr.Node)
		if o := sc.operand(v.item); o.isSection || len(v.item.Sections) > 0 && !is[*types.Array](t) || holdsAddresses(t) {
			sc.runSerially(v.item.Pos, "%s is a section, or refers to other memory; scan a number, an array or a struct of those", v.item.Text)
			continue
		}
		for _, s := range output {
			for _, u := range sc.usesIn(s, v.key) {
				if assigns, addresses := sc.changeBy(u); assigns {
					side := map[bool]string{true: "before scan inclusive", false: "after scan exclusive"}[sc.inclusive]
					sc.errorf(u.expr.Pos(), "%s can only be read here; the statements that update it must stand %s", v.key, side)
					return false
				} else if addresses && !sc.isOnlyCopied(u) {
					sc.runSerially(u.expr.Pos(), "its scan phase may change %s through this reference; copy %[1]s to a local variable first", v.key)
				}
			}
		}
		for _, s := range input {
			for _, u := range sc.usesIn(s, v.key) {
				if !sc.checkUpdate(v, u) {
					return false
				}
			}
		}
	}
	return true
}

// holdsAddresses reports whether a copy of a value of type t may share memory with it that can be changed.
func holdsAddresses(t types.Type) bool {
	switch t := effects.Core(t).(type) {
	case *types.Array:
		return holdsAddresses(t.Elem())
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(v *types.Var) bool { return holdsAddresses(v.Type()) })
	case *types.Pointer, *types.Slice, *types.Map, *types.Chan, *types.Signature:
		return true
	}
	_, isParameter := types.Unalias(t).(*types.TypeParam)
	return !isParameter && types.IsInterface(t)
}

// isOnlyCopied reports whether u is the array x in copy(dst, x[:]).
func (f *file) isOnlyCopied(u use) bool {
	parent, outer := u.parent()
	slice, _ := parent.(*ast.SliceExpr)
	grandparent, _ := use{slice, outer}.parent()
	call, _ := grandparent.(*ast.CallExpr)
	return slice != nil && call != nil && f.callee(call) == types.Universe.Lookup("copy") && call.Args[1] == slice
}

// checkUpdate checks one use of v in the input phase, and reports whether it is no error.
func (sc *scan) checkUpdate(v scanVariable, u use) bool {
	t := sc.typeOf(u.expr)
	for is[*types.Array](t) && !sc.isDeclared(v.operator, t) {
		t = elementOf(t)
	}
	i := len(u.outer) - 1
	for !isStatement(u.outer[i]) {
		i--
	}
	s := u.outer[i].(ast.Stmt)
	loop, _ := s.(*ast.RangeStmt)
	test, _ := s.(*ast.IfStmt)
	target, source, assignment := assignmentAround(s, u.expr)
	switch {
	case slices.ContainsFunc(u.outer, func(n ast.Node) bool { _, ok := n.(*ast.FuncLit); return ok }):
	case loop != nil && loop.Value == nil && ast.Unparen(loop.X) == u.expr && is[*types.Array](sc.typeOf(u.expr)):
		return true
	case target == nil && !sc.onlyUpdates(s, v), target != nil && !sc.changesIn(target, v):
	case sc.isDeclared(v.operator, t):
		return true
	case test != nil:
		if v.operator == "&&" || v.operator == "||" || sc.keepsExtreme(test, v) {
			return true
		}
	case target == nil || len(sc.usesIn(target, v.key)) > 1:
	case assignment != token.ASSIGN:
		operator := assignment - token.ADD_ASSIGN + token.ADD
		if source == nil {
			operator = token.ADD
		}
		if !slices.Contains(updateOperators[v.operator], operator) {
			sc.errorf(s.Pos(), "%s does not match the operator %s of the scan of %s", assignment, v.operator, v.key)
			return false
		}
		if source == nil || sc.usesIn(source, v.key) == nil {
			return true
		}
	case sc.usesIn(source, v.key) == nil:
		isTested := slices.ContainsFunc(u.outer, func(n ast.Node) bool { test, ok := n.(*ast.IfStmt); return ok && sc.keepsExtreme(test, v) })
		value := sc.Info.Types[source].Value
		if isTested || value != nil && value.String() == map[string]string{"&&": "false", "||": "true"}[v.operator] {
			return true
		}
		sc.runSerially(s.Pos(), "this overwrites %s, and does not apply the operator %s to it", v.key, v.operator)
	case len(sc.usesIn(source, v.key)) == 1 && sc.applies(v.operator, source, target):
		return true
	}
	sc.runSerially(u.expr.Pos(), "its input phase does more with %s than apply the operator %s to it", v.key, v.operator)
	return true
}

func isStatement(n ast.Node) bool {
	_, ok := n.(ast.Stmt)
	return ok
}

// assignmentAround is splitAssignment, and for an assignment of several values returns the pair that e lies in.
func assignmentAround(s ast.Stmt, e ast.Expr) (target, source ast.Expr, operator token.Token) {
	if s, ok := s.(*ast.AssignStmt); ok && len(s.Lhs) == len(s.Rhs) {
		i := slices.IndexFunc(slices.Concat(s.Lhs, s.Rhs), func(side ast.Expr) bool { return e.End() <= side.End() }) % len(s.Lhs)
		return s.Lhs[i], s.Rhs[i], s.Tok
	}
	return splitAssignment(s)
}

// changesIn reports whether the target of an assignment is v, or a part of it.
func (sc *scan) changesIn(target ast.Expr, v scanVariable) bool {
	return slices.ContainsFunc(sc.usesIn(&ast.IncDecStmt{X: target}, v.key), sc.changes)
}

// onlyUpdates reports whether s has no effect but to change v.
func (sc *scan) onlyUpdates(s ast.Stmt, v scanVariable) bool {
	switch s := s.(type) {
	case nil:
		return true
	case *ast.BlockStmt:
		return !slices.ContainsFunc(s.List, func(s ast.Stmt) bool { return !sc.onlyUpdates(s, v) })
	case *ast.IfStmt:
		return sc.onlyUpdates(s.Body, v) && sc.onlyUpdates(s.Else, v)
	case *ast.ExprStmt:
		return slices.ContainsFunc(sc.usesIn(s, v.key), sc.changes)
	case *ast.AssignStmt, *ast.IncDecStmt:
		return !slices.ContainsFunc(targetsOf(s), func(e ast.Expr) bool { return !sc.changesIn(e, v) })
	}
	return false
}

// keepsExtreme reports whether s applies the operator min or max to v, as "if x > v { v = x }" does.
// The condition may have further terms that do not depend on v.
func (sc *scan) keepsExtreme(s *ast.IfStmt, v scanVariable) bool {
	if s.Else != nil || len(s.Body.List) != 1 || len(sc.usesIn(s.Cond, v.key)) != 1 {
		return false
	}
	larger, smaller, assignment := splitAssignment(s.Body.List[0])
	if v.operator == "max" {
		larger, smaller = smaller, larger
	}
	var tests func(e ast.Expr) bool
	tests = func(e ast.Expr) bool {
		switch e, _ := ast.Unparen(e).(*ast.BinaryExpr); {
		case e == nil:
			return false
		case e.Op == token.LAND:
			return tests(e.X) || tests(e.Y)
		case e.Op == token.GTR || e.Op == token.GEQ:
			return sameExpr(e.X, larger) && sameExpr(e.Y, smaller)
		default:
			return (e.Op == token.LSS || e.Op == token.LEQ) && sameExpr(e.X, smaller) && sameExpr(e.Y, larger)
		}
	}
	return (v.operator == "min" || v.operator == "max") && assignment == token.ASSIGN && tests(s.Cond)
}

// applies reports whether e combines target with other values by a built-in reduction's operator.
func (sc *scan) applies(operator string, e, target ast.Expr) bool {
	operators := updateOperators[operator]
	switch e := ast.Unparen(e).(type) {
	case *ast.BinaryExpr:
		return slices.Contains(operators, e.Op) && (sc.applies(operator, e.X, target) || e.Op == operators[0] && sc.applies(operator, e.Y, target))
	case *ast.CallExpr:
		callee := sc.callee(e)
		isOperator := callee != nil && (callee == types.Universe.Lookup(operator) ||
			callee.Pkg() != nil && callee.Pkg().Path() == "math" && callee.Name() == map[string]string{"min": "Min", "max": "Max"}[operator])
		return isOperator && slices.ContainsFunc(e.Args, func(arg ast.Expr) bool { return sc.applies(operator, arg, target) })
	}
	return sameExpr(e, target)
}
