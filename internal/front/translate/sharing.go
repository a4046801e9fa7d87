package translate

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// applyDefault carries out r's default clause. It reports the variables that no clause lists, or adds a clause for them.
func (f *file) applyDefault(r *region) {
	c := r.Find(directive.Default)
	if c == nil || c.Type == "shared" || r.stmt == nil || r.incomplete {
		return
	}
	added := &directive.Clause{Kind: directive.ClauseKind(c.Type), Pos: c.Pos}
	for _, use := range f.unlistedVariables(r) {
		name := types.ExprString(use)
		k, _ := f.keyOf(use)
		isPartlyListed := slices.ContainsFunc(r.Clauses, func(c *directive.Clause) bool {
			return slices.ContainsFunc(c.Items, func(item *directive.Item) bool {
				other, _ := f.clauseKey(c, item)
				return other.variable == k.variable && c.Kind != directive.Depend
			})
		})
		// A private slice has elements of its own, which is too surprising to happen without its name.
		if c.Type == "none" || isPartlyListed || isSlice(k.variable.Type()) {
			f.errorf(use.Pos(), "%s needs a data-sharing clause such as shared(%[1]s), because of default(%[2]s)", name, c.Type)
		} else if e := f.expressionAt(c.Pos, name); f.check(e, r.scopePos) {
			added.Items = append(added.Items, &directive.Item{Expr: e, Text: name, Pos: c.Pos})
		}
	}
	if added.Items != nil {
		r.Clauses = append(r.Clauses, added)
	}
}

// expressionAt returns the name of a variable as if a directive had it at pos.
func (f *file) expressionAt(pos token.Pos, name string) *directive.Expr {
	node, _ := parser.ParseExprFrom(f.Fset, f.name+" (directive)", name, parser.SkipObjectResolution) // A name always parses.
	file, at := f.Fset.File(node.Pos()), f.Fset.Position(pos)
	file.AddLineColumnInfo(0, at.Filename, at.Line, at.Column)
	f.sources[file] = name
	return &directive.Expr{Node: node, Source: name}
}

// unlistedVariables returns the first use of each variable from outside r that none of its clauses lists.
func (f *file) unlistedVariables(r *region) (uses []ast.Expr) {
	found := map[key]bool{}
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
			case !found[k]:
				found[k] = true
				uses = append(uses, ast.Unparen(e))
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
	return uses
}
