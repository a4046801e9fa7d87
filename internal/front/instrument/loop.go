package instrument

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/certain"
)

// Most checks run in inner loops. This file hoists those that can be made once,
// before the loop.

// hoistHeaders hoists the checks of the slice headers p.f that every iteration
// of a loop reads, if p does not change. A kernel cannot change a header, so
// one check is enough. The checks go into a new block that opens at start; if
// it returns true, the caller must close the block.
func (f *file) hoistHeaders(loop ast.Stmt, body *ast.BlockStmt, start token.Pos) (opened bool) {
	checks := map[string]string{} // by the text of the selector
	roots := []ast.Node{body}
	if s, ok := loop.(*ast.ForStmt); ok && s.Cond != nil {
		roots = append(roots, s.Cond)
	}
	for _, root := range roots {
		f.certainReads(root, func(index *ast.IndexExpr) {
			if e, ok := index.X.(*ast.SelectorExpr); ok {
				if check := f.headerCheck(e, loop); check != "" {
					checks[f.text(e)] = f.lineOf(e.Pos()) + check
					f.hoisted[e] = true
				}
			}
		})
	}
	if len(checks) == 0 {
		return false
	}
	f.insert(start, "{ ")
	for _, name := range slices.Sorted(maps.Keys(checks)) {
		f.insert(start, checks[name])
	}
	f.insert(start, f.lineOf(start))
	return true
}

// lineOf returns a /*line*/ comment that gives the text after it the position
// at.
func (f *file) lineOf(at token.Pos) string {
	p := f.Fset.Position(at)
	return fmt.Sprintf("/*line :%d:%d*/", p.Line, max(p.Column, 1))
}

// hoistElements hoists checks out of a loop "for k := lo; k < hi; k++" whose
// body satisfies onlyComputes. It checks the bounds, and the whole range of
// each x[k] that every iteration reads. If it returns true, it has opened a
// block at start, unless isOpen says that there is one already.
func (f *file) hoistElements(loop *ast.ForStmt, start token.Pos, isOpen bool) (opened bool) {
	init, _ := loop.Init.(*ast.AssignStmt)
	cond, _ := loop.Cond.(*ast.BinaryExpr)
	post, _ := loop.Post.(*ast.IncDecStmt)
	if init == nil || cond == nil || post == nil || init.Tok != token.DEFINE || len(init.Lhs) != 1 || cond.Op != token.LSS || post.Tok != token.INC {
		return false
	}
	k := f.Info.Defs[init.Lhs[0].(*ast.Ident)]
	isIndex := func(e ast.Expr) bool { id, _ := e.(*ast.Ident); return id != nil && f.Info.Uses[id] == k }
	// isInvariant reports whether e has no side effects and the loop does not
	// change its value.
	isInvariant := func(e ast.Expr) bool {
		for n := range ast.Preorder(e) {
			id, _ := n.(*ast.Ident)
			used := f.Info.Uses[id]
			if v, ok := used.(*types.Var); ok && !v.IsField() && f.changes(loop.Body, v) || used != nil && loop.Pos() <= used.Pos() && used.Pos() < loop.End() {
				return false
			}
		}
		return !f.hasEffects(e) && !strings.Contains(f.text(e), "\n")
	}
	lo, hi := init.Rhs[0], cond.Y
	if k == nil || k.Type() != types.Typ[types.Int] || !isIndex(cond.X) || !isIndex(post.X) || f.changes(loop.Body, k.(*types.Var)) ||
		!f.onlyComputes(loop.Body) || !isInvariant(lo) || !isInvariant(hi) {
		return false
	}
	var checks string
	f.certainReads(loop.Body, func(e *ast.IndexExpr) {
		if s, ok := coreOf(f.typeOf(e.X)).(*types.Slice); ok && is[*types.Basic](s.Elem()) && isIndex(e.Index) && isInvariant(e.X) {
			checks += f.lineOf(e.Pos()) + fmt.Sprintf("%s.ReadRange(%s, %[3]slo, %[3]shi); ", checked, f.rewritten(e.X, read), prefix)
			f.hoisted[e] = true
		}
	})
	if checks == "" {
		return false
	}
	if !isOpen {
		f.insert(start, "{ ")
	}
	f.insert(start, fmt.Sprintf("if %[1]slo, %[1]shi := %[2]s.Bounds(%[3]s, %[4]s); %[1]slo < %[1]shi { %[5]s}; ",
		prefix, checked, f.rewritten(lo, read), f.rewritten(hi, read), checks)+f.lineOf(start))
	for _, bound := range []ast.Expr{lo, hi} {
		for n := range ast.Preorder(bound) {
			if e, ok := n.(ast.Expr); ok {
				f.hoisted[e] = true
			}
		}
	}
	return true
}

// changes reports whether body assigns to v, or to a part of v. The body must
// satisfy onlyComputes, since calls are not followed.
func (f *file) changes(body *ast.BlockStmt, v *types.Var) bool {
	isV := func(e ast.Expr) bool { return f.variableOf(e) == v }
	for n := range ast.Preorder(body) {
		assignment, _ := n.(*ast.AssignStmt)
		step, _ := n.(*ast.IncDecStmt)
		if assignment != nil && slices.ContainsFunc(assignment.Lhs, isV) || step != nil && isV(step.X) {
			return true
		}
	}
	return false
}

// certainReads calls yield for the index expressions that are evaluated whenever
// root is, and not just for their addresses.
func (f *file) certainReads(root ast.Node, yield func(*ast.IndexExpr)) {
	certain.Inspect(f.Info, root, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.UnaryExpr:
			return n.Op != token.AND
		case *ast.AssignStmt:
			return !isDiscard(n)
		case *ast.IndexExpr:
			yield(n)
		}
		return true
	})
}

// headerCheck returns the statement that checks the slice header e, of the
// shape p.f, before a loop. It returns "" if the check cannot be hoisted. The
// check does not panic if p is nil.
func (f *file) headerCheck(e *ast.SelectorExpr, loop ast.Stmt) string {
	id, _ := e.X.(*ast.Ident)
	v, _ := f.Info.Uses[id].(*types.Var)
	sel := f.Info.Selections[e]
	if v == nil || sel == nil || sel.Kind() != types.FieldVal || len(sel.Index()) != 1 || !is[*types.Slice](sel.Type()) ||
		v.Kind() == types.PackageVar || f.addressTaken[v] || v.Pos() >= loop.Pos() || f.assigned[v] {
		return ""
	}
	p, ok := types.Unalias(v.Type()).(*types.Pointer)
	if !ok || !isSized(p.Elem()) {
		return ""
	}
	_, offset := f.fieldOf(p.Elem(), sel.Index()[0], 0)
	return fmt.Sprintf("%s.ReadPart(%s, %d, %d); ", checked, id.Name, offset, f.headerShape())
}

// headerShape returns the shape argument of checked.ReadPart, size<<8 |
// alignment, for the pointer and length of a slice or string.
func (f *file) headerShape() int64 { return 2 * f.Sizes.Sizeof(types.Typ[types.Uintptr]) << 8 }

// onlyComputes reports whether a loop's body always runs to its end, makes no
// calls, and writes only local variables that cannot be mapped. Such a loop
// reads all its elements as they were when it began.
func (f *file) onlyComputes(body *ast.BlockStmt) bool {
	for n := range ast.Preorder(body) {
		switch n := n.(type) {
		case *ast.BranchStmt, *ast.ReturnStmt, *ast.RangeStmt, *ast.SendStmt, *ast.SelectStmt:
			return false
		case *ast.UnaryExpr:
			if n.Op == token.ARROW {
				return false
			}
		case *ast.CallExpr:
			if !f.Info.Types[n.Fun].IsType() {
				return false
			}
		case *ast.IncDecStmt:
			if f.mayBeMapped(n.X) {
				return false
			}
		case *ast.AssignStmt:
			if slices.ContainsFunc(n.Lhs, f.mayBeMapped) {
				return false
			}
		}
	}
	return true
}

// leavesEarly reports whether a loop with this body may end before its last iteration.
func leavesEarly(body *ast.BlockStmt) bool {
	for n := range ast.Preorder(body) {
		jump, _ := n.(*ast.BranchStmt)
		if _, returns := n.(*ast.ReturnStmt); returns || jump != nil && (jump.Tok != token.CONTINUE || jump.Label != nil) {
			return true
		}
	}
	return false
}
