package translate

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// This file tells whether two statements of one iteration may be swapped. It goes by
// the names of variables and fields, and does not tell the elements of a slice apart.

// A touch is a statement's use of a variable, or of memory that the variable refers to.
type touch struct {
	place
	mode touchMode
	expr ast.Expr
}

// A place is a variable and a path of fields from it, through any elements and pointers.
type place struct {
	variable *types.Var // nil for whatever a callee may reach without its arguments
	fields   string     // such as ".f.g"
	indirect bool       // it is memory that the variable refers to, and not the variable itself
}

type touchMode uint8

const (
	reads touchMode = iota
	lends           // A function that has a result gets a reference. It counts as reading.
	adds            // Additions can be swapped with each other.
	writes
)

func (p place) overlaps(other touch) bool {
	return p.variable == other.variable && (strings.HasPrefix(p.fields+".", other.fields+".") || strings.HasPrefix(other.fields+".", p.fields+"."))
}

// conflicts reports whether the order of two touches may matter.
func (t touch) conflicts(other touch) bool {
	switch {
	case t.mode < adds && other.mode < adds, t.mode == adds && other.mode == adds:
		return false
	case t.variable == nil:
		return other.variable == nil || other.indirect || other.variable.Kind() == types.PackageVar
	case other.variable == nil:
		return other.conflicts(t)
	}
	return t.overlaps(other) && t.indirect == other.indirect
}

// placeOf returns the place that e denotes or refers into, and false if e does not start at a variable.
// aliases has the places that local variables refer into.
func (f *file) placeOf(e ast.Expr, aliases map[*types.Var]place) (p place, ok bool) {
	inner := func(x ast.Expr, follows bool) {
		p, ok = f.placeOf(x, aliases)
		if ok && follows {
			p = p.referent(aliases)
		}
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.StarExpr:
		inner(e.X, true)
	case *ast.IndexExpr:
		inner(e.X, !is[*types.Array](f.typeOf(e.X)))
	case *ast.SliceExpr:
		inner(e.X, false)
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			inner(e.X, false)
		}
	case *ast.SelectorExpr:
		if sel := f.Info.Selections[e]; sel == nil {
			inner(e.Sel, false)
		} else if sel.Kind() == types.FieldVal {
			inner(e.X, sel.Indirect())
			if len(sel.Index()) == 1 { // A promoted field has several spellings.
				p.fields += "." + e.Sel.Name
			}
		}
	case *ast.Ident:
		v, isVariable := f.Info.ObjectOf(e).(*types.Var)
		return place{variable: v}, isVariable && !v.IsField()
	}
	return p, ok
}

// referent returns the place that a reference in p leads to.
func (p place) referent(aliases map[*types.Var]place) place {
	if to, ok := aliases[p.variable]; ok && !p.indirect {
		to.fields += p.fields
		return to
	}
	p.indirect = true
	return p
}

// findAliases returns the place that each variable declared in s refers into, where its declaration tells.
func (f *file) findAliases(s ast.Stmt) map[*types.Var]place {
	aliases := map[*types.Var]place{}
	define := func(name, value ast.Expr) {
		id, _ := name.(*ast.Ident)
		v, _ := f.Info.Defs[id].(*types.Var)
		if p, ok := f.placeOf(value, aliases); ok && v != nil && holdsAddresses(v.Type()) {
			if !f.isAddressWithin(value) {
				p = p.referent(aliases)
			}
			aliases[v] = p
		}
	}
	for n := range ast.Preorder(s) {
		switch n := n.(type) {
		case *ast.RangeStmt:
			define(n.Value, n.X)
		case *ast.AssignStmt:
			for i := 0; i < len(n.Lhs) && len(n.Lhs) == len(n.Rhs); i++ {
				define(n.Lhs[i], n.Rhs[i])
			}
		case *ast.ValueSpec:
			for i := 0; i < len(n.Names) && len(n.Names) == len(n.Values); i++ {
				define(n.Names[i], n.Values[i])
			}
		}
	}
	return aliases
}

// isAddressWithin reports whether e is &x, or a slice of an array x, and so refers to the place x itself.
func (f *file) isAddressWithin(e ast.Expr) bool {
	slice, isSlice := ast.Unparen(e).(*ast.SliceExpr)
	_, isAddress := ast.Unparen(e).(*ast.UnaryExpr)
	return isAddress || isSlice && is[*types.Array](f.typeOf(slice.X))
}

// touchesOf returns what s touches. A call in a critical section counts as reading, since threads make
// those in any order anyway.
func (f *file) touchesOf(s ast.Stmt, aliases map[*types.Var]place) (list []touch) {
	add := func(e ast.Expr, mode touchMode, follows bool) {
		if p, ok := f.placeOf(e, aliases); ok {
			if follows && !f.isAddressWithin(e) {
				p = p.referent(aliases)
			}
			list = append(list, touch{p, mode, e})
		}
	}
	visit := func(n ast.Node, stack []ast.Node) bool {
		isUnordered := slices.ContainsFunc(append(stack, n), func(outer ast.Node) bool {
			s, _ := outer.(ast.Stmt)
			return f.governing[s] != nil && f.governing[s].effective.Has(directive.Critical)
		})
		e, _ := n.(ast.Expr)
		parent, _ := use{e, stack}.parent()
		switch n := n.(type) {
		case *ast.ParenExpr, *ast.SliceExpr:
		case *ast.RangeStmt:
			if n.Value != nil {
				add(n.X, reads, !is[*types.Array](f.typeOf(n.X)))
			}
		case *ast.CallExpr:
			_, isStatement := parent.(*ast.ExprStmt)
			operands, hidden := f.touchesOfCall(n, isStatement && !isUnordered)
			for e, mode := range operands {
				add(e, mode, holdsAddresses(f.typeOf(e)))
			}
			list = append(list, hidden...)
		case ast.Expr:
			mode := reads
			id, _ := n.(*ast.Ident)
			if f.Info.Defs[id] != nil || slices.ContainsFunc(targetsOf(parent), func(target ast.Expr) bool { return ast.Unparen(target) == n }) {
				mode = writes
				statement, _ := parent.(ast.Stmt)
				if _, _, operator := splitAssignment(statement); slices.Contains([]token.Token{token.INC, token.DEC, token.ADD_ASSIGN, token.SUB_ASSIGN}, operator) && isBasic(f.typeOf(n), types.IsNumeric) {
					mode = adds
				}
			}
			if !f.isPartOfPlace(n, parent) {
				add(n, mode, false)
			}
		}
		return true
	}
	for _, root := range f.codeOf(s) {
		ast.PreorderStack(root, nil, visit)
	}
	slices.SortStableFunc(list, func(a, b touch) int { return cmp.Compare(a.expr.Pos(), b.expr.Pos()) })
	return list
}

// isPartOfPlace reports whether parent only selects a part of e, or takes its address, and so does not read all of e.
func (f *file) isPartOfPlace(e ast.Expr, parent ast.Node) bool {
	switch parent := parent.(type) {
	case *ast.SelectorExpr:
		sel := f.Info.Selections[parent]
		return parent.Sel == e || sel != nil && sel.Kind() == types.FieldVal && !sel.Indirect()
	case *ast.IndexExpr:
		return ast.Unparen(parent.X) == e && is[*types.Array](f.typeOf(e))
	}
	return false
}

// touchesOfCall returns how a call uses the memory that its operands refer to, and what else it touches.
// A function is taken to write only if it is called for its effects alone.
func (f *file) touchesOfCall(call *ast.CallExpr, forEffects bool) (operands map[ast.Expr]touchMode, hidden []touch) {
	operands = map[ast.Expr]touchMode{}
	mode, hiddenMode := lends, reads
	if forEffects {
		mode, hiddenMode = writes, writes
	}
	hides := !f.Info.Types[call.Fun].IsType()
	switch callee := f.callee(call).(type) {
	case *types.Builtin:
		if name := callee.Name(); name == "copy" {
			operands[call.Args[0]], operands[call.Args[1]] = writes, reads
		} else if name == "clear" || name == "delete" || name == "append" {
			operands[call.Args[0]] = writes
		}
		return operands, nil
	case *types.Func:
		if p := callee.Pkg(); p != nil && (p.Path() == "sync" || p.Path() == "sync/atomic") {
			return nil, nil
		}
		hides = f.namesVariable(callee, func(v *types.Var) bool { return !f.variables.Of(v).IsConstant() }, map[*function]bool{})
	}
	for _, arg := range call.Args {
		if holdsAddresses(f.typeOf(arg)) {
			operands[arg] = mode
		}
	}
	if method, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && f.Info.Selections[method] != nil {
		if fn, ok := f.Info.Selections[method].Obj().(*types.Func); ok && holdsAddresses(fn.Signature().Recv().Type()) {
			operands[method.X] = mode
		}
	}
	if hides {
		hidden = []touch{{mode: hiddenMode, expr: call}}
	}
	return operands, hidden
}

// namesVariable reports whether a function of the program, or one of its callees, names a package variable
// that passes a test.
func (t *translator) namesVariable(obj *types.Func, test func(*types.Var) bool, seen map[*function]bool) bool {
	fn := t.functionOf(obj)
	if fn == nil || seen[fn] || fn.summary == nil {
		return false
	}
	seen[fn] = true
	return slices.ContainsFunc(fn.summary.variables, func(m reference[*types.Var]) bool { return test(m.obj) }) ||
		slices.ContainsFunc(fn.summary.calls, func(m reference[*types.Func]) bool { return t.namesVariable(m.obj, test, seen) })
}
