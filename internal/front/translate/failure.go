package translate

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// This file translates ompx_error. The code of a construct panics with its failure, so with that
// clause it runs in a function literal whose caller recovers.

// checkErrorVariable checks the value of an ompx_error clause.
func (f *file) checkErrorVariable(e ast.Expr) bool {
	if tv := f.Info.Types[e]; !tv.Addressable() || !types.Identical(tv.Type, types.Universe.Lookup("error").Type()) {
		f.errorf(e.Pos(), "%s is not a variable of type error", types.ExprString(e))
		return false
	}
	return true
}

// launchClause returns the ompx_context or ompx_error clause of r, or nil. Those belong to a whole launch.
func (r *region) launchClause() *directive.Clause {
	if c := r.Find(directive.Context); c != nil {
		return c
	}
	return r.Find(directive.StoreError)
}

// checkLaunchClause checks that r may have its launchClause.
func (f *file) checkLaunchClause(r *region) {
	c, around := r.launchClause(), r.enclosing(outlined)
	if c != nil && around != nil && !r.effective.Has(directive.Target|dataConstructs) {
		f.errorf(c.Pos, "%s applies to all that a region does, so it belongs on the directive at %s", c.Kind, f.shortPosition(around.Pos))
	}
}

// storesFailures reports whether r or a region in it has ompx_error. Control may then leave r at its
// end, even if its statement ends with a return, a panic or an endless loop.
func (f *file) storesFailures(r *region) bool {
	return slices.ContainsFunc(f.regions, func(inner *region) bool { return r.contains(inner.Pos) && inner.Find(directive.StoreError) != nil })
}

// finalReturn returns the return statement that must follow the code of r, which storesFailures, or "".
// One is needed if r's statement is what lets its function do without.
func (f *file) finalReturn(r *region) string {
	if !r.hasResults || f.outlinedParent(r) != nil || !terminates(r.stmt, f.Info) || !isLastIn(r.function, r.stmt) {
		return ""
	}
	for n := range ast.Preorder(f.syntax) {
		var signature *ast.FuncType
		if decl, ok := n.(*ast.FuncDecl); ok && decl.Body == r.function {
			signature = decl.Type
		} else if literal, ok := n.(*ast.FuncLit); ok && literal.Body == r.function {
			signature = literal.Type
		}
		if signature != nil && signature.Results.List[0].Names == nil {
			f.errorf(r.Pos, "with ompx_error the function goes on after a failure, so it needs named results, or a return statement after %q", r.Constructs)
		}
	}
	return f.atLine(r.Pos) + "return\n"
}

// isLastIn reports whether the end of s leads straight to the end of the statement outer, which contains it.
func isLastIn(outer, s ast.Stmt) bool {
	var list []ast.Stmt
	switch outer := outer.(type) {
	case *ast.BlockStmt:
		list = outer.List
	case *ast.CaseClause:
		list = outer.Body
	case *ast.CommClause:
		list = outer.Body
	case *ast.ForStmt, *ast.RangeStmt:
		return outer == s
	}
	if outer == s {
		return true
	}
	for n := range ast.Preorder(outer) {
		inner, ok := n.(ast.Stmt)
		if !ok || inner == outer || s.Pos() < inner.Pos() || inner.End() < s.End() {
			continue
		}
		_, isCase := inner.(*ast.CaseClause)
		_, isComm := inner.(*ast.CommClause)
		return (list == nil || isCase || isComm || inner == list[len(list)-1]) && isLastIn(inner, s)
	}
	return false
}

// catch returns the code of the construct r, changed to store its failure if r has ompx_error.
func (f *file) catch(r *region, code string, s scope) string {
	c := r.Find(directive.StoreError)
	if c == nil {
		return code
	}
	site, variable := f.site(r.Pos), f.text(c.Value.Node, s)
	if r.Find(directive.NoWait) == nil {
		return f.atLine(r.Pos) + fmt.Sprintf("%s = %s.Catch(func() {\n%s})\n", variable, site, code)
	}
	return f.atLine(r.Pos) + fmt.Sprintf("%s.CatchTask(&%s, %s, func(%s %s) {\n%s})\n",
		site, f.local("tasks"), addressOf(variable), f.local("stores"), f.api("Clause"), code)
}

// catchRegion returns the code for target data with ompx_error, from the code that begins the region
// and from the code that runs and ends it. If the region cannot begin, its statement is skipped.
func (f *file) catchRegion(r *region, begin, rest string, s scope) string {
	variable := f.local("failure")
	return f.atLine(r.Pos) + fmt.Sprintf("%[1]s := %[2]s\n*%[1]s = %[3]s.Catch(func() {\n%[4]s%[5]s[%[6]d] = %[1]s\n})\nif %[7]s[%[6]d] == %[1]s {\n%[8]s}\n",
		variable, addressOf(f.text(r.Find(directive.StoreError).Value.Node, s)), f.site(r.Pos), begin, f.local("failures"), r.depth, f.local("failures"), rest)
}

// ownDependence returns a dependence that no other task has, by which the host can wait for the
// kernel that is being launched. Waiting for all tasks would let later ones overwrite stored failures.
func (f *file) ownDependence() string {
	return fmt.Sprintf("%s(%s, &%s)", f.api("DependVar"), f.api("InOut"), f.local("device"))
}
