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
			stays := slices.ContainsFunc(stack, func(outer ast.Node) bool {
				switch outer.(type) {
				case *ast.ForStmt, *ast.RangeStmt:
					return true
				case *ast.SwitchStmt, *ast.TypeSwitchStmt, *ast.SelectStmt:
					return n.Tok != token.CONTINUE
				}
				return false
			})
			if n.Label != nil {
				stays = labels[n.Label.Name]
			}
			if !stays {
				list = append(list, n)
			}
		}
		return true
	})
	return list
}

// terminates reports whether control cannot flow out of the end of s.
func terminates(s ast.Stmt, info *types.Info) bool {
	last := func(list []ast.Stmt) bool {
		for _, s := range slices.Backward(list) {
			if _, isEmpty := s.(*ast.EmptyStmt); !isEmpty {
				return terminates(s, info)
			}
		}
		return false
	}
	breaks := func(body *ast.BlockStmt) bool {
		for _, exit := range exits(body) {
			if jump, ok := exit.(*ast.BranchStmt); ok && jump.Tok == token.BREAK {
				return true
			}
		}
		return false
	}
	cases := func(body *ast.BlockStmt, needsDefault bool) bool {
		for _, c := range body.List {
			var list []ast.Stmt
			switch c := c.(type) {
			case *ast.CaseClause:
				list = c.Body
				needsDefault = needsDefault && c.List != nil
			case *ast.CommClause:
				list = c.Body
			}
			if !last(list) {
				return false
			}
		}
		return !needsDefault && !breaks(body)
	}
	switch s := unlabel(s).(type) {
	case *ast.ReturnStmt:
		return true
	case *ast.BranchStmt:
		return s.Tok == token.GOTO || s.Tok == token.FALLTHROUGH
	case *ast.BlockStmt:
		return last(s.List)
	case *ast.IfStmt:
		return s.Else != nil && terminates(s.Body, info) && terminates(s.Else, info)
	case *ast.ForStmt:
		return s.Cond == nil && !breaks(s.Body)
	case *ast.SwitchStmt:
		return cases(s.Body, true)
	case *ast.TypeSwitchStmt:
		return cases(s.Body, true)
	case *ast.SelectStmt:
		return cases(s.Body, false)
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
	return r.hasResults && !r.effective.Has(directive.TargetData) && f.outlinedParent(r) == nil && terminates(r.stmt, f.Info)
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

// A label on a directive's statement ends up inside the generated block, where break
// and continue need it. A goto cannot jump there, so it gets a second label outside.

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

// jumpsTo reports whether a label of r's statement is the target of a jump from
// inside r or, if inside is false, from outside r.
func (f *file) jumpsTo(label *ast.Ident, r *region, inside bool) (found bool) {
	ast.Inspect(r.function, func(n ast.Node) bool {
		if jump, ok := n.(*ast.BranchStmt); ok && jump.Label != nil && f.Info.Uses[jump.Label] == f.Info.Defs[label] {
			found = found || entersFromOutside(jump, r) != inside
		}
		return !found
	})
	return found
}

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
