package translate

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/printer"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// atomic returns the code for an atomic directive. A read becomes an atomic
// load, and most plain additions become an atomic add. Anything else becomes a
// compare-and-swap loop, which runs the user's statement on a copy of the
// variable and stores the result if the variable has not changed meanwhile.
func (f *file) atomic(r *region, s scope) string {
	statements := atomicStatements(r)
	x := f.atomicVariable(r, statements)
	switch {
	case r.inner != nil: // checkNesting has reported the nested directive.
		return "{}"
	case x == nil:
		f.errorf(r.stmt.Pos(), "this is not a form that %s takes, such as %s", atomicName(r), atomicExample(r))
		return "{}"
	case !isBasic(f.typeOf(x), types.IsNumeric|types.IsBoolean) || !f.Info.Types[x].Addressable():
		f.errorf(x.Pos(), "atomic needs a variable that is a number or a bool, and %s is not", types.ExprString(x))
		return "{}"
	}
	address := addressOf(f.text(x, s))
	if r.Find(directive.Read) != nil {
		s.replacements = withReplacement(s.replacements, x, f.rt("Load")+"("+address+")")
		return f.body(r, s)
	}
	if delta := f.increment(statements, s); delta != "" && f.style == Device && !r.Ordered && !f.ordersAtomics && isBasic(f.typeOf(x), types.IsInteger|types.IsFloat) {
		return f.atLine(r.stmt.Pos()) + fmt.Sprintf("%s(%s, %s)\n", f.kernelrt("Count"), address, delta)
	} else if delta != "" && isBasic(f.typeOf(x), types.IsInteger) {
		return f.atLine(r.stmt.Pos()) + fmt.Sprintf("%s(%s, %s)\n", f.rt("Add"), address, delta)
	}
	cell, old, value := f.local("cell"), f.local("old"), f.local("value")
	code := "{" + f.atLine(r.stmt.Pos()) + cell + " := " + address + "\n"
	// A capture that follows the update runs after the swap, so it also finds the new value through an alias.
	retried, capture := r.stmt, ast.Stmt(nil)
	if len(statements) == 2 {
		if first, _, _ := splitAssignment(statements[0]); first != nil && sameExpr(first, x) {
			if second, _, _ := splitAssignment(statements[1]); second != nil && !sameExpr(second, x) {
				retried, capture = statements[0], statements[1]
			}
		}
	}
	inside := s
	for n, e := range f.atomicOperands(r.stmt, x) {
		name := value
		if !sameExpr(e, x) && e.Pos() >= retried.End() {
			continue
		} else if !sameExpr(e, x) { // A call or receive is evaluated once, however often the swap is retried.
			name = f.local("operand" + strconv.Itoa(n))
			code += fmt.Sprintf("var %s %s = %s\n", name, f.spell(f.typeOf(e), r.scopePos), f.moved(e, s))
		}
		inside.replacements = withReplacement(inside.replacements, e, name)
	}
	render := func(s ast.Stmt) string { return f.atLine(s.Pos()) + f.text(s, inside) + "\n" }
	var before, after string
	if capture == nil {
		before = f.body(r, inside)
	} else {
		before, after = render(retried), render(capture)
	}
	return code + fmt.Sprintf("for {%[1]s%[2]s := %[3]s(%[4]s)\n%[5]s := %[2]s%[6]sif %[7]s(%[4]s, %[2]s, %[5]s) {\n%[8]sbreak\n}\n}\n}\n",
		f.atLine(r.stmt.Pos()), old, f.rt("Load"), cell, value, before, f.rt("Swap"), after)
}

// atomicStatements returns the statements that an atomic directive governs.
func atomicStatements(r *region) []ast.Stmt {
	if block, ok := r.stmt.(*ast.BlockStmt); ok {
		return block.List
	}
	return []ast.Stmt{r.stmt}
}

// atomicName returns the directive with its clauses, quoted for a message.
func atomicName(r *region) string {
	name := "atomic"
	for _, c := range r.Clauses {
		name += " " + string(c.Kind)
	}
	return quote(name)
}

// atomicExample returns a statement that r's kind of atomic accepts, for a
// message.
func atomicExample(r *region) string {
	switch {
	case r.Find(directive.Read) != nil:
		return "v = x"
	case r.Find(directive.Write) != nil:
		return "x = e"
	case r.Find(directive.Compare) != nil:
		return "if x < e { x = e }"
	case r.Find(directive.Capture) != nil:
		return "{ v = x; x += e }"
	}
	return "x++, x += e or x = x * e"
}

// sameExpr reports whether two expressions are spelled alike.
func sameExpr(a, b ast.Expr) bool {
	whole := func(e ast.Expr) string { // ExprString leaves out the bodies of literals.
		var text strings.Builder
		_ = printer.Fprint(&text, token.NewFileSet(), e)
		return text.String()
	}
	a, b = ast.Unparen(a), ast.Unparen(b)
	return types.ExprString(a) == types.ExprString(b) && whole(a) == whole(b)
}

// mentions reports whether the expression x occurs in n.
func mentions(n ast.Node, x ast.Expr) (found bool) {
	ast.Inspect(n, func(n ast.Node) bool {
		if e, ok := n.(ast.Expr); ok && sameExpr(e, x) {
			found = true
		}
		if sel, ok := n.(*ast.SelectorExpr); ok && !found { // The name after the dot is a field, not a variable.
			found = mentions(sel.X, x)
			return false
		}
		return !found
	})
	return found
}

// splitAssignment returns the two sides and the operator of a statement that
// assigns one value. The source is nil for ++ and --. Both sides are nil for
// any other statement.
func splitAssignment(s ast.Stmt) (target, source ast.Expr, operator token.Token) {
	switch s := s.(type) {
	case *ast.IncDecStmt:
		return s.X, nil, s.Tok
	case *ast.AssignStmt:
		if len(s.Lhs) == 1 {
			return s.Lhs[0], s.Rhs[0], s.Tok
		}
	}
	return nil, nil, token.ILLEGAL
}

// atomicVariable returns the variable that the statements access atomically, or
// nil if the directive does not accept such statements.
func (f *file) atomicVariable(r *region, statements []ast.Stmt) ast.Expr {
	captures, compares := r.Find(directive.Capture) != nil, r.Find(directive.Compare) != nil
	if len(statements) == 0 || len(statements) > 2 || len(statements) == 2 && !captures {
		return nil
	}
	var updated, assigned ast.Expr
	for i, s := range statements {
		if branch, ok := s.(*ast.IfStmt); ok && compares && branch.Init == nil && len(branch.Body.List) == 1 && len(exits(branch)) == 0 {
			x, _, _ := splitAssignment(branch.Body.List[0])
			return x
		}
		target, source, operator := splitAssignment(s)
		switch {
		case target == nil:
			return nil
		case r.Find(directive.Read) != nil:
			for call, ok := ast.Unparen(source).(*ast.CallExpr); ok && f.Info.Types[call.Fun].IsType(); call, ok = ast.Unparen(source).(*ast.CallExpr) {
				source = call.Args[0]
			}
			if operator != token.ASSIGN && operator != token.DEFINE {
				return nil
			}
			return source
		case operator == token.DEFINE:
		case operator != token.ASSIGN || mentions(source, target):
			updated = target
		case r.Find(directive.Write) != nil && len(statements) == 1:
			return target
		case len(statements) == 2:
			if _, other, _ := splitAssignment(statements[1-i]); other != nil && mentions(other, target) {
				assigned = target
			}
		}
	}
	x := cmp.Or(updated, assigned)
	for _, s := range statements { // A failed swap runs both statements again, so the capture must be safe to repeat.
		if target, source, operator := splitAssignment(s); x != nil && !sameExpr(target, x) &&
			(mentions(target, x) || operator != token.ASSIGN && operator != token.DEFINE || mentions(source, target)) {
			return nil
		}
	}
	return x
}

// increment returns the code for the amount that the statements add to the
// variable, or "" unless they are a single x++ or x += e.
func (f *file) increment(statements []ast.Stmt, s scope) string {
	switch _, source, operator := splitAssignment(statements[0]); {
	case len(statements) == 1 && operator == token.INC:
		return "1"
	case len(statements) == 1 && operator == token.ADD_ASSIGN:
		return f.moved(source, s)
	}
	return ""
}

// atomicOperands returns the expressions that the compare-and-swap loop
// replaces with variables: the occurrences of x in s, and the calls and
// receives that can be hoisted out of the loop. A call or receive can be
// hoisted if s always evaluates it and it depends on nothing that s assigns.
func (f *file) atomicOperands(s ast.Stmt, x ast.Expr) (list []ast.Expr) {
	var targets []ast.Expr
	for n := range ast.Preorder(s) {
		targets = append(targets, targetsOf(n)...)
	}
	conditional := func(n ast.Node, stack []ast.Node) bool {
		return slices.ContainsFunc(stack, func(outer ast.Node) bool {
			branch, _ := outer.(*ast.IfStmt)
			logic, _ := outer.(*ast.BinaryExpr)
			return branch != nil && n.Pos() > branch.Cond.End() || logic != nil && (logic.Op == token.LAND || logic.Op == token.LOR) && n.Pos() > logic.OpPos
		})
	}
	ast.PreorderStack(s, nil, func(n ast.Node, stack []ast.Node) bool {
		e, _ := n.(ast.Expr)
		_, isCall := n.(*ast.CallExpr)
		receive, _ := n.(*ast.UnaryExpr)
		tv := f.Info.Types[e]
		switch {
		case e == nil:
			return true
		case sameExpr(e, x) && !isSelected(n, stack):
		default:
			hasEffect := isCall || receive != nil && receive.Op == token.ARROW
			hoistable := hasEffect && tv.Value == nil && is[*types.Basic](tv.Type) && !conditional(n, stack) &&
				!slices.ContainsFunc(targets, func(t ast.Expr) bool { return mentions(e, t) })
			if !hoistable {
				return true
			}
		}
		list = append(list, e)
		return false
	})
	return list
}

// isSelected reports whether n is the name after the dot of a selector.
func isSelected(n ast.Node, stack []ast.Node) bool {
	selector, ok := stack[len(stack)-1].(*ast.SelectorExpr)
	return ok && selector.Sel == n
}
