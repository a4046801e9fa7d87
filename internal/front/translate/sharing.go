package translate

import (
	"go/ast"
	"go/types"
	"maps"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// checkDefaultNone reports each variable that a region with default(none) uses, and that none of its clauses lists.
func (f *file) checkDefaultNone(r *region) {
	if c := r.Find(directive.Default); c == nil || c.Type != "none" || r.stmt == nil || r.incomplete {
		return
	}
	reported := map[key]bool{}
	var visitRegion func(inner *region, listed map[key]bool)
	visit := func(root ast.Node, listed map[key]bool, governed ast.Stmt) {
		ast.Inspect(root, func(n ast.Node) bool {
			if s, ok := n.(ast.Stmt); ok && f.governing[s] != nil && s != governed {
				visitRegion(f.governing[s], listed)
				return false
			}
			block, _ := n.(*ast.BlockStmt)
			for _, inner := range f.standAlone[block] {
				if cancelCondition(inner) != nil {
					visitRegion(inner, listed)
				}
			}
			e, _ := n.(ast.Expr)
			k, ok := f.keyOf(e)
			switch {
			case f.Info.Types[e].Value != nil, ok && (listed[k] || r.contains(k.variable.Pos())):
				return false
			case !ok || k.path != "":
				return true
			case !reported[k]:
				reported[k] = true
				f.errorf(e.Pos(), "%s needs a data-sharing clause such as shared(%[1]s), because of default(none)", types.ExprString(ast.Unparen(e)))
			}
			return false
		})
	}
	visitRegion = func(inner *region, outside map[key]bool) {
		listed := maps.Clone(outside)
		for _, c := range inner.Clauses {
			for _, item := range c.Items {
				if k, ok := f.clauseKey(c, item); ok && c.Kind != directive.Depend && (inner == r || c.Kind == directive.Private) {
					listed[k] = true
				}
			}
			for e := range clauseExpressions(c) {
				if inner != r && c.Kind != directive.Private {
					visit(e.Node, outside, nil)
				}
			}
		}
		if inner.inner != nil {
			visitRegion(inner.inner, listed)
		} else if inner.stmt != nil {
			visit(inner.stmt, listed, inner.stmt)
		}
	}
	visitRegion(r, map[key]bool{})
}
