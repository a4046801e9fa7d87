package translate

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// An inclusive scan's passes are its phases. In an exclusive scan the input phase
// comes last in the body, and runs first. The statements of the scan phase that do
// not depend on the variables go with it, such as the first of these:
//
//	t := a[i]
//	a[i] = sum
//	//omp:scan exclusive(sum)
//	sum += t

// A carried variable is a thread's own, has a value for each iteration, and is used in both passes.
type carried struct {
	key
	expr ast.Expr // a use of it
	// declared is the index of the statement that declares it, or else one of the constants below.
	declared int
}

const (
	byLoop    = -1 // It is a variable of the loop's header.
	byOutside = -2 // It is private, and outlasts an iteration.
)

// planPasses assigns the statements to the passes, and finds the carried variables.
func (sc *scan) planPasses() {
	if rest := sc.region.rest; rest != nil {
		sc.runSerially(rest[0].stmt.Pos(), "the iterations of this loop cannot be divided among threads")
	}
	for _, r := range sc.standAlone[sc.body] {
		if r.Constructs != directive.Scan {
			sc.runSerially(r.Pos, "%q stands beside the scan directive", r.Constructs)
		}
	}
	aliases := sc.findAliases(sc.region.stmt)
	for _, v := range sc.variables {
		sc.checkOtherNames(v, aliases)
	}
	var early, late []touch
	var lateJump ast.Stmt
	sc.late = make([]bool, len(sc.body.List))
	for i, s := range sc.body.List {
		for _, exit := range exits(s) {
			if jump, ok := exit.(*ast.BranchStmt); !ok || jump.Tok != token.CONTINUE {
				sc.runSerially(exit.Pos(), "this statement may reach from one phase into the other")
			}
		}
		touches := sc.withoutReductions(sc.touchesOf(s, aliases))
		isInput := sc.inclusive == (i < sc.split)
		conflict := slices.IndexFunc(touches, func(t touch) bool {
			return (!isInput || t.variable != nil || t.mode != reads) && slices.ContainsFunc(late, t.conflicts)
		})
		switch {
		case declaresOnlyNames(s):
			if slices.ContainsFunc(touches, func(t touch) bool { return t.variable != nil && sc.region.contains(t.variable.Pos()) }) {
				sc.runSerially(s.Pos(), "this declaration names a variable of the loop")
			}
			continue
		case sc.inclusive:
			sc.late[i] = !isInput
		case !isInput:
			sc.late[i] = conflict >= 0 || lateJump != nil || slices.ContainsFunc(sc.variables, func(v scanVariable) bool { return sc.mentionIn(s, v.key) != nil })
		case lateJump != nil:
			sc.runSerially(lateJump.Pos(), "whether an iteration reaches its input phase depends on the scan's own result")
		case conflict >= 0:
			sc.runSerially(touches[conflict].expr.Pos(), "this part of its input phase may depend on a statement that uses the scan's result; "+
				"put the input into a local variable at the start of the iteration")
		}
		if !sc.late[i] {
			early = append(early, touches...)
			continue
		}
		late = append(late, touches...)
		if jumps := exits(s); jumps != nil {
			lateJump = jumps[0]
		}
	}
	sc.checkScatter(late)
	sc.findCarried(early, late)
}

// checkScatter checks that the second pass does not read an element of its own from a slice in which it
// also stores at an index from the scan, as x[n-1] = x[i] does. Another thread may have overwritten that element.
func (sc *scan) checkScatter(late []touch) {
	derived := map[key]bool{} // the variables whose values come from the scan
	for _, v := range sc.variables {
		derived[v.key] = true
	}
	isFromScan := func(root ast.Node) (found bool) {
		for n := range ast.Preorder(root) {
			e, _ := n.(ast.Expr)
			k, ok := sc.keyOf(e)
			found = found || ok && derived[k]
		}
		return found
	}
	for _, s := range sc.statementsOf(true) {
		for n := range ast.Preorder(s) {
			targets, source := targetsOf(n), n
			switch n := n.(type) {
			case *ast.RangeStmt:
				source = n.X
			case *ast.ValueSpec:
				for _, name := range n.Names {
					targets = append(targets, name)
				}
			}
			for _, target := range targets {
				id, _ := target.(*ast.Ident)
				if v, ok := sc.Info.ObjectOf(id).(*types.Var); ok && isFromScan(source) {
					derived[key{variable: v}] = true
				}
			}
		}
	}
	for _, store := range late {
		if store.mode < adds || store.variable == nil || sc.region.contains(store.variable.Pos()) || !isFromScan(store.expr) {
			continue
		}
		for _, t := range late {
			if t.mode < adds && t.variable != nil && t.conflicts(store) && !isFromScan(t.expr) {
				sc.runSerially(t.expr.Pos(), "another iteration may store into %s before this reads it; read it into a local variable at the start of the iteration", t.variable.Name())
			}
		}
	}
}

// withoutReductions drops the touches of the variables of reductions, whose order does not matter.
func (sc *scan) withoutReductions(touches []touch) []touch {
	for _, item := range items(sc.region.Directive, directive.Reduction) {
		p, _ := sc.placeOf(sc.operand(item).base, nil)
		touches = slices.DeleteFunc(touches, func(t touch) bool { return p.overlaps(t) && len(t.fields) >= len(p.fields) })
	}
	return touches
}

// checkOtherNames checks that the body cannot reach the original of v, which lacks the iteration's value.
func (sc *scan) checkOtherNames(v scanVariable, aliases map[*types.Var]place) {
	const why = "this may use %s under another name; pass its value as an argument"
	p, _ := sc.placeOf(v.item.Expr.Node, nil)
	isLocal := v.variable.Kind() != types.PackageVar
	for _, t := range sc.touchesOf(sc.body, aliases) {
		if p.overlaps(t) && len(t.fields) < len(p.fields) && t.indirect == p.indirect || t.variable == nil && isLocal && sc.hasOtherNames(v.variable, sc.region) {
			sc.runSerially(t.expr.Pos(), why, v.key)
		}
	}
	for n := range ast.Preorder(sc.body) {
		if call, ok := n.(*ast.CallExpr); ok && !isLocal {
			if fn, ok := sc.callee(call).(*types.Func); ok && sc.namesVariable(fn, func(other *types.Var) bool { return other == v.variable }, map[*function]bool{}) {
				sc.runSerially(call.Pos(), why, v.key)
			}
		}
	}
}

// declaresOnlyNames reports whether s declares constants or types, which both passes get.
func declaresOnlyNames(s ast.Stmt) bool {
	decl, ok := s.(*ast.DeclStmt)
	return ok && decl.Decl.(*ast.GenDecl).Tok != token.VAR
}

// codeOf returns s and the expressions in the clauses of the directives that govern it or lie in it.
func (f *file) codeOf(s ast.Stmt) []ast.Node {
	roots := []ast.Node{s}
	for _, r := range f.regions {
		for e := range expressions(r.Directive) {
			if r.stmt == s || s.Pos() < r.Pos && r.Pos < s.End() {
				roots = append(roots, e.Node)
			}
		}
	}
	return roots
}

// mentionIn returns a place where s names k, even in a constant expression, or nil.
func (f *file) mentionIn(s ast.Stmt, k key) ast.Expr {
	for _, root := range f.codeOf(s) {
		for n := range ast.Preorder(root) {
			e, _ := n.(ast.Expr)
			if other, ok := f.keyOf(e); ok && other == k {
				return e
			}
		}
	}
	return nil
}

// statementsOf returns the statements of the second pass, or of the first.
func (sc *scan) statementsOf(second bool) (list []ast.Stmt) {
	for i, s := range sc.body.List {
		if sc.late[i] == second {
			list = append(list, s)
		}
	}
	return list
}

// findCarried finds the carried variables, given what the passes touch.
func (sc *scan) findCarried(early, late []touch) {
	for _, s := range sc.statementsOf(true) {
		for _, root := range sc.codeOf(s) {
			for n := range ast.Preorder(root) {
				e, _ := n.(ast.Expr)
				if k, ok := sc.keyOf(e); ok && !slices.ContainsFunc(sc.carried, func(c carried) bool { return c.key == k }) {
					sc.considerCarrying(k, e)
				}
			}
		}
	}
	for _, t := range early {
		if t.mode != reads && t.indirect && t.variable != nil && sc.isThreadsOwn(key{variable: t.variable}) &&
			slices.ContainsFunc(late, func(other touch) bool { return other.indirect && t.overlaps(other) }) {
			sc.runSerially(t.expr.Pos(), "both phases use the memory of %s, which may be the same for all of a thread's iterations", t.variable.Name())
		}
	}
	for _, c := range sc.carried {
		if c.declared == byOutside && sc.region.Find(directive.LastPrivate) != nil && exits(sc.body) != nil {
			sc.runSerially(c.expr.Pos(), "both phases use %s, and the last iteration may skip the second", c.key)
		}
		t := sc.typeOf(c.expr)
		if !sc.canSpell(t, sc.region.scopePos) {
			sc.runSerially(c.expr.Pos(), "both phases use %s, whose type %s cannot be named at the loop's directive", c.key, sc.typeName(t))
		} else if pos := sc.findOwnMemory(); holdsAddresses(t) && pos.IsValid() {
			sc.runSerially(c.expr.Pos(), "both phases use %s, which may refer to the iteration's own memory from line %d", c.key, sc.Fset.Position(pos).Line)
		}
		if other := sc.Info.Scopes[sc.body].Lookup(c.variable.Name()); c.declared < 0 && other != nil &&
			slices.ContainsFunc(sc.statementsOf(false), func(s ast.Stmt) bool { return s.Pos() <= other.Pos() && other.Pos() < s.End() }) {
			sc.runSerially(other.Pos(), "this hides another %s, which both phases use", other.Name())
		}
	}
}

// considerCarrying adds k, which the second pass names in e, to the carried variables if it is one.
func (sc *scan) considerCarrying(k key, e ast.Expr) {
	v := k.variable
	switch i := slices.IndexFunc(sc.body.List, func(s ast.Stmt) bool { return s.Pos() <= v.Pos() && v.Pos() < s.End() }); {
	case sc.region.contains(v.Pos()) && k.path != "":
	case i >= 0:
		if !sc.late[i] {
			sc.carried = append(sc.carried, carried{k, e, i})
		}
	case sc.region.contains(v.Pos()):
		sc.carried = append(sc.carried, carried{k, e, byLoop})
	case sc.isThreadsOwn(k):
		if slices.ContainsFunc(sc.statementsOf(false), func(s ast.Stmt) bool { return slices.ContainsFunc(sc.usesIn(s, k), sc.changes) }) {
			sc.carried = append(sc.carried, carried{k, e, byOutside})
		}
	}
}

// isThreadsOwn reports whether each thread has its own k, which is declared outside the loop, and is no
// variable of a reduction.
func (sc *scan) isThreadsOwn(k key) bool {
	for r := sc.region; r != nil && !sc.region.contains(k.variable.Pos()); r = r.parent {
		for c, item := range items(r.Directive, privatising...) {
			if other, _ := sc.clauseKey(c, item); other == k {
				return c.Kind != directive.Reduction
			}
		}
		if r.effective.Has(outlined) {
			return k.path == "" && r.contains(k.variable.Pos())
		} else if r.parent == nil {
			return k.path == "" && k.variable.Kind() != types.PackageVar
		}
	}
	return false
}

// findOwnMemory returns a place where the first pass makes a reference to memory that need not last
// until the second, or token.NoPos.
func (sc *scan) findOwnMemory() (found token.Pos) {
	for _, s := range sc.statementsOf(false) {
		ast.PreorderStack(s, nil, func(n ast.Node, stack []ast.Node) bool {
			isFresh := false
			switch n := n.(type) {
			case *ast.FuncLit:
				isFresh = true
			case *ast.CompositeLit:
				isFresh = isSlice(sc.typeOf(n))
			case *ast.UnaryExpr:
				_, isLiteral := ast.Unparen(n.X).(*ast.CompositeLit)
				isFresh = isLiteral && n.Op == token.AND
			case *ast.CallExpr:
				builtin, _ := sc.callee(n).(*types.Builtin)
				isFresh = builtin != nil && slices.Contains([]string{"make", "new", "append"}, builtin.Name())
			case *ast.Ident:
				if k, ok := sc.keyOf(n); ok && (sc.region.contains(k.variable.Pos()) || sc.isThreadsOwn(k)) {
					_, isFresh = sc.changeBy(use{n, stack})
				}
			}
			if isFresh && !found.IsValid() {
				found = n.Pos()
			}
			return true
		})
	}
	return found
}
