package instrument

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/certain"
)

// node wraps the accesses in n. If n is an expression, it counts as read.
func (f *file) node(n ast.Node) {
	switch n := n.(type) {
	case ast.Expr:
		f.expression(n, read)
	case *ast.BlockStmt:
		f.list(n, n.List)
	case *ast.CaseClause:
		for _, e := range n.List {
			f.expression(e, read)
		}
		f.list(n, n.Body)
	case *ast.CommClause:
		if n.Comm != nil {
			f.node(n.Comm)
		}
		f.list(n, n.Body)
	case *ast.AssignStmt:
		f.assignment(n, nil)
	case *ast.IncDecStmt:
		f.expression(n.X, updated)
	case *ast.RangeStmt:
		f.rangeLoop(n, token.NoPos)
	case *ast.TypeSpec:
	case *ast.GenDecl:
		if n.Tok == token.VAR {
			f.children(n)
		}
	case *ast.ValueSpec:
		for _, e := range n.Values {
			f.expression(e, read)
		}
	default:
		f.children(n)
	}
}

// list wraps the accesses in the statements of a block. Only there can
// statements be added next to them.
func (f *file) list(block ast.Node, statements []ast.Stmt) {
	for _, s := range statements {
		f.current = s.Pos()
		start, isJumpedTo := s.Pos(), false
		for labeled, ok := s.(*ast.LabeledStmt); ok; labeled, ok = s.(*ast.LabeledStmt) {
			s = labeled.Stmt
			isJumpedTo = isJumpedTo || f.hasGoto(labeled.Label)
		}
		if isJumpedTo { // A goto cannot jump into a block, so none may open before the label.
			start = token.NoPos
		}
		opened := false
		switch s := s.(type) {
		case *ast.AssignStmt:
			f.assignment(s, block)
		case *ast.RangeStmt:
			opened = start.IsValid() && f.hoistHeaders(s, s.Body, start)
			f.rangeLoop(s, start)
		case *ast.ForStmt:
			if start.IsValid() {
				opened = f.hoistHeaders(s, s.Body, start)
				opened = f.hoistElements(s, start, opened) || opened
			}
			f.node(s)
		default:
			f.node(s)
		}
		if opened {
			f.insert(s.End(), "}")
		}
	}
}

func (f *file) hasGoto(label *ast.Ident) bool {
	for n := range ast.Preorder(f.syntax) {
		if jump, ok := n.(*ast.BranchStmt); ok && jump.Tok == token.GOTO && f.Info.Uses[jump.Label] == f.Info.Defs[label] {
			return true
		}
	}
	return false
}

func isBlank(e ast.Expr) bool {
	id, ok := e.(*ast.Ident)
	return ok && id.Name == "_"
}

// isDiscard reports whether s is _ = x. Such a statement exists only for its
// bounds check or to satisfy the compiler, and does not count as a read.
func isDiscard(s *ast.AssignStmt) bool { return len(s.Lhs) == 1 && isBlank(s.Lhs[0]) }

// assignment wraps the accesses in s, which is a statement of block. The block
// is nil if s is in the header of an if, for or switch.
func (f *file) assignment(s *ast.AssignStmt, block ast.Node) {
	if isDiscard(s) {
		f.expression(s.Rhs[0], addressOnly)
		return
	}
	if id, ok := s.Lhs[0].(*ast.Ident); ok && block != nil && s.Tok == token.DEFINE && len(s.Lhs) == 1 && f.mayBeMapped(s.Rhs[0]) {
		if before, after, ok := f.fieldsRead(f.Info.Defs[id], block); ok {
			f.wrap(s.Rhs[0], before, after)
			return
		}
	}
	if e := s.Lhs[0]; s.Tok != token.ASSIGN && s.Tok != token.DEFINE && block != nil && f.hasEffects(s.Rhs[0]) && !hasShift(s.Rhs[0]) &&
		f.mayBeMapped(e) && !f.hasEffects(e) && !strings.Contains(f.between(s.Pos(), s.TokPos), "\n") {
		// In x[i] += g(), the compiler calls g before it evaluates x[i], and g may
		// change x or i. A check would be called before g, so evaluate the right
		// side into a variable first.
		update := fmt.Sprintf("; %s %s %soperand }", f.rewritten(e, updated), s.Tok, prefix)
		f.replace(s.Pos(), s.TokPos+token.Pos(len(s.Tok.String())), "{ "+prefix+"operand :=")
		f.expression(s.Rhs[0], read)
		f.insert(s.End(), update)
		return
	}
	// A check is a call, so a check on the left side runs before the calls on the
	// right side. Those calls may read the old value, or change which memory the
	// left side names. In that case the check goes after the statement, if the
	// left side can be evaluated again.
	var later string
	calls := slices.ContainsFunc(s.Rhs, f.hasEffects)
	for _, e := range s.Lhs {
		switch {
		case isBlank(e) || s.Tok == token.DEFINE:
		case s.Tok != token.ASSIGN || slices.ContainsFunc(s.Rhs, func(rhs ast.Expr) bool { return f.alwaysReads(rhs, e) }):
			f.expression(e, updated)
		case isReference(f.typeOf(e)) && calls: // The checker detects a changed reference by its value.
		case isReference(f.typeOf(e)):
			f.expression(e, addressOnly)
		case calls && block != nil && f.mayBeMapped(e) && f.canReevaluate(e, s):
			later += "; _ = &" + f.rewritten(e, written)
		default:
			f.expression(e, written)
		}
	}
	for _, e := range s.Rhs {
		f.expression(e, read)
	}
	f.insert(s.End(), later)
}

// hasShift reports whether e contains a shift. The type of a shift can depend
// on its context, so such an expression cannot be moved into a variable.
func hasShift(e ast.Expr) bool {
	for n := range ast.Preorder(e) {
		if operation, ok := n.(*ast.BinaryExpr); ok && (operation.Op == token.SHL || operation.Op == token.SHR) {
			return true
		}
	}
	return false
}

func isReference(t types.Type) bool { return is[*types.Pointer](t) || hasLength(t) }

// rewritten returns the text of e with its checks, without adding edits to the
// file.
func (f *file) rewritten(e ast.Expr, how use) string {
	apart := *f
	apart.edits = nil
	apart.replaceExits(e)
	apart.expression(e, how)
	return apart.apply(e.Pos(), e.End())
}

// hasEffects reports whether evaluating e may run other code, or have another
// side effect.
func (f *file) hasEffects(e ast.Expr) (found bool) {
	ast.Inspect(e, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.CallExpr:
			tv := f.Info.Types[n.Fun]
			id, _ := ast.Unparen(n.Fun).(*ast.Ident)
			found = found || !tv.IsType() && (!tv.IsBuiltin() || id != nil && (id.Name == "copy" || id.Name == "recover"))
		case *ast.UnaryExpr:
			found = found || n.Op == token.ARROW
		case *ast.FuncLit:
			return false
		}
		return !found
	})
	return found
}

// alwaysReads reports whether evaluating e is certain to read x, judging by
// their text.
func (f *file) alwaysReads(e, x ast.Expr) (found bool) {
	if f.hasEffects(x) && !strings.Contains(f.text(x), ".At(") { // View.At is a call, but names the same element each time.
		return false
	}
	certain.Inspect(f.Info, e, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.UnaryExpr:
			return n.Op != token.AND
		case ast.Expr:
			if f.text(n) == f.text(x) {
				found = is[*types.Basic](f.typeOf(x))
			}
		}
		return !found
	})
	return found
}

// canReevaluate reports whether e, which s assigns to, names the same memory
// when it is evaluated again after s.
func (f *file) canReevaluate(e ast.Expr, s *ast.AssignStmt) bool {
	if f.hasEffects(e) || strings.Contains(f.text(e), "\n") {
		return false
	}
	for n := range ast.Preorder(e) {
		part, ok := n.(ast.Expr)
		if ok && part != e && slices.ContainsFunc(s.Lhs, func(assigned ast.Expr) bool { return f.mayBeSame(part, assigned) }) {
			return false
		}
	}
	return true
}

// mayBeSame reports whether two expressions have the same text, or are elements
// of the same slice or array.
func (f *file) mayBeSame(a, b ast.Expr) bool {
	x, aIsElement := a.(*ast.IndexExpr)
	y, bIsElement := b.(*ast.IndexExpr)
	return f.text(a) == f.text(b) || aIsElement && bIsElement && f.text(x.X) == f.text(y.X)
}

// rangeLoop wraps the accesses of a range loop. If start is valid, a block may
// open there, and each element of a slice is checked as the loop reaches it:
//
//	{ over := x; for i, v := range over { check(&over[i]); ... } }
func (f *file) rangeLoop(s *ast.RangeStmt, start token.Pos) {
	t := f.typeOf(s.X)
	hasValue := s.Value != nil && !isBlank(s.Value)
	slice, _ := coreOf(t).(*types.Slice)
	if s.Tok == token.ASSIGN {
		for _, e := range []ast.Expr{s.Key, s.Value} {
			if e != nil && !isBlank(e) {
				f.expression(e, written)
			}
		}
	}
	if hasValue && slice != nil && is[*types.Basic](slice.Elem()) && s.Tok == token.DEFINE && f.onlyComputes(s.Body) {
		f.through(f.onSlice("ReadAll", s.X), s.X, "")
		f.node(s.Body)
		return
	}
	if !hasValue || slice == nil || !isData(slice.Elem()) || s.Tok != token.DEFINE || !start.IsValid() ||
		strings.Contains(f.between(s.For, s.X.Pos()), "\n") || strings.Contains(f.text(s.X), "\n") {
		before, after, isArray := f.elementsRead(t)
		switch pointer, _ := t.Underlying().(*types.Pointer); {
		case hasValue && isArray && f.mayBeMapped(s.X) && !leavesEarly(s.Body):
			f.wrap(s.X, before, after)
		case hasValue:
			f.expression(s.X, read)
		case (is[*types.Array](t) || pointer != nil) && !f.hasEffects(s.X): // Go does not evaluate such an operand unless it has a call.
		default:
			f.indexedOperand(s.X)
		}
		f.node(s.Body)
		return
	}
	over, key := prefix+"over", s.Key.(*ast.Ident).Name
	if key == "_" {
		key = prefix + "key"
		f.replace(s.Key.Pos(), s.Key.End(), key)
	}
	before, after, ok := f.fieldsRead(f.Info.Defs[s.Value.(*ast.Ident)], s.Body)
	if !ok {
		before, after = f.wrapper(slice.Elem(), read)
	}
	f.insert(start, fmt.Sprintf("{ %s := %s; ", over, f.rewritten(s.X, read)))
	f.replace(s.X.Pos(), s.X.End(), over)
	f.insert(s.Body.Lbrace+1, fmt.Sprintf("_ = %s&%s[%s]%s;", before, over, key, after))
	f.node(s.Body)
	f.insert(s.End(), "}")
}
