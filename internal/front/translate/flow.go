package translate

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// declares reports whether s is a declaration or a := statement.
func declares(s ast.Stmt) bool {
	assign, ok := s.(*ast.AssignStmt)
	_, isDecl := s.(*ast.DeclStmt)
	return isDecl || ok && assign.Tok == token.DEFINE
}

// exits returns the statements in s whose effect reaches outside s: jumps out
// of it, returns and defers.
func exits(s ast.Stmt) (list []ast.Stmt) {
	labels := map[string]bool{}
	ast.Inspect(s, func(n ast.Node) bool {
		if l, ok := n.(*ast.LabeledStmt); ok {
			labels[l.Label.Name] = true
		}
		_, isFunc := n.(*ast.FuncLit)
		return !isFunc
	})
	ast.PreorderStack(s, nil, func(n ast.Node, stack []ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncLit:
			return false
		case *ast.ReturnStmt, *ast.DeferStmt:
			list = append(list, n.(ast.Stmt))
		case *ast.BranchStmt:
			staysInside := slices.ContainsFunc(stack, func(outer ast.Node) bool {
				switch outer.(type) {
				case *ast.ForStmt, *ast.RangeStmt:
					return true
				case *ast.SwitchStmt, *ast.TypeSwitchStmt, *ast.SelectStmt:
					return n.Tok != token.CONTINUE
				}
				return false
			})
			if n.Label != nil {
				staysInside = labels[n.Label.Name]
			}
			if !staysInside {
				list = append(list, n)
			}
		}
		return true
	})
	return list
}

// terminates reports whether control cannot flow out of the end of s.
func terminates(s ast.Stmt, info *types.Info) bool {
	endsInTerminator := func(list []ast.Stmt) bool {
		for _, s := range slices.Backward(list) {
			if _, isEmpty := s.(*ast.EmptyStmt); !isEmpty {
				return terminates(s, info)
			}
		}
		return false
	}
	breaksOut := func(body *ast.BlockStmt) bool {
		for _, exit := range exits(body) {
			if jump, ok := exit.(*ast.BranchStmt); ok && jump.Tok == token.BREAK {
				return true
			}
		}
		return false
	}
	allCasesTerminate := func(body *ast.BlockStmt, needsDefault bool) bool {
		for _, c := range body.List {
			var list []ast.Stmt
			switch c := c.(type) {
			case *ast.CaseClause:
				list = c.Body
				needsDefault = needsDefault && c.List != nil
			case *ast.CommClause:
				list = c.Body
			}
			if !endsInTerminator(list) {
				return false
			}
		}
		return !needsDefault && !breaksOut(body)
	}
	switch s := unlabel(s).(type) {
	case *ast.ReturnStmt:
		return true
	case *ast.BranchStmt:
		return s.Tok == token.GOTO || s.Tok == token.FALLTHROUGH
	case *ast.BlockStmt:
		return endsInTerminator(s.List)
	case *ast.IfStmt:
		return s.Else != nil && terminates(s.Body, info) && terminates(s.Else, info)
	case *ast.ForStmt:
		return s.Cond == nil && !breaksOut(s.Body)
	case *ast.SwitchStmt:
		return allCasesTerminate(s.Body, true)
	case *ast.TypeSwitchStmt:
		return allCasesTerminate(s.Body, true)
	case *ast.SelectStmt:
		return allCasesTerminate(s.Body, false)
	case *ast.ExprStmt:
		if call, ok := ast.Unparen(s.X).(*ast.CallExpr); ok {
			builtin, ok := typeutil.Callee(info, call).(*types.Builtin)
			return ok && builtin.Name() == "panic"
		}
	}
	return false
}

// endsFunction reports whether r's statement may be what lets its function do
// without a final return, as a panic does. Its code must then terminate too.
// The code of target data does, since it keeps the statement in place.
func (f *file) endsFunction(r *region) bool {
	return r.hasResults && !r.effective.Has(directive.TargetData) && f.outlinedParent(r) == nil && terminates(r.stmt, f.Info) && !f.storesFailures(r)
}

// terminator returns the terminating statement that follows the code of r. It is
// never reached, because r either panics or never ends.
func (f *file) terminator(r *region, s scope) (code string) {
	code = f.atLine(r.Pos)
	if s.frame != nil && s.frame.tasks {
		code += f.waitForTasks() + "\n"
	}
	if !f.isPredeclared("panic", r.scopePos) {
		return code + "for {\n}\n"
	}
	return code + "panic(\"a region has ended although its statement cannot\")\n"
}

// The rest of this file handles a label on the statement that a directive governs.
// The label moves with the statement into the generated block, where break and
// continue need it. Go forbids a goto into a block, so a goto from outside the
// region is redirected to a second label, the outer label, just before the block.

// labelled returns the region whose statement has the label that id names, or nil.
func (f *file) labelled(id *ast.Ident) *region {
	label := f.Info.ObjectOf(id)
	for stmt, r := range f.governing {
		if label != nil && stmt.Pos() <= label.Pos() && label.Pos() < unlabel(stmt).Pos() {
			return r
		}
	}
	return nil
}

// entersFromOutside reports whether a jump to a label of r's statement is a
// goto from outside r.
func entersFromOutside(jump *ast.BranchStmt, r *region) bool {
	return jump.Tok == token.GOTO && !r.contains(jump.Pos())
}

// jumpsTo reports whether any jump targets label, which labels r's statement. If
// inside is true, only the jumps within r count. Otherwise only the gotos from
// outside r do.
func (f *file) jumpsTo(label *ast.Ident, r *region, inside bool) (found bool) {
	ast.Inspect(r.function, func(n ast.Node) bool {
		if jump, ok := n.(*ast.BranchStmt); ok && jump.Label != nil && f.Info.Uses[jump.Label] == f.Info.Defs[label] {
			found = found || entersFromOutside(jump, r) != inside
		}
		return !found
	})
	return found
}

// outerLabel returns the name that replaces label in the gotos from outside its region.
func (f *file) outerLabel(label *ast.Ident) string { return f.local("before_" + label.Name) }

// outerLabels returns the labels that go before r's generated block, for gotos
// from outside.
func (f *file) outerLabels(r *region) (code string) {
	for s, ok := r.stmt.(*ast.LabeledStmt); ok; s, ok = s.Stmt.(*ast.LabeledStmt) {
		if f.jumpsTo(s.Label, r, false) {
			code += f.outerLabel(s.Label) + ":\n"
		}
	}
	return code
}
