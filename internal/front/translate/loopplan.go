package translate

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/certain"
	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// A loopPlan says what generated code may do with the loops of a directive. It
// is worked out once from the user's source, and every style renders it.
type loopPlan struct {
	// openSchedule says that the iterations may be divided among teams and
	// threads in any way.
	openSchedule bool
	// inLanes says that native code may run several iterations at a time in SIMD
	// lanes.
	inLanes bool
	// countsWithIndex says that the innermost loop can count with the user's own
	// index, which is fastest.
	countsWithIndex bool
	// elements has each x[i] that every iteration evaluates, where i is the
	// innermost index and the body leaves the slice x alone.
	elements []*ast.IndexExpr
}

// maxLanes is the largest number of SIMD lanes that native code has.
const maxLanes = 32

// planLoops returns the plan for the loops of r.
func (f *file) planLoops(r *region) loopPlan {
	inner, schedule := r.loops[len(r.loops)-1], r.Find(directive.Schedule)
	plan := loopPlan{
		openSchedule: r.Find(directive.DistSchedule) == nil && (schedule == nil || schedule.Value == nil && schedule.Type != "static"),
		inLanes:      f.allowsLanes(r) && !r.isTransformed(),
	}
	if r.isTransformed() {
		return plan
	}
	// With <=, the index after the last could overflow.
	if inner.index != nil && inner.value == nil && inner.step == nil && !inner.down && inner.test != token.LEQ {
		plan.countsWithIndex = !f.assigns(inner.body, key{variable: f.Info.Defs[inner.index].(*types.Var)})
	}
	hasRegions := slices.ContainsFunc(f.regions, func(nested *region) bool { return nested != r && r.contains(nested.Pos) })
	if plan.countsWithIndex && !hasRegions && types.Identical(f.typeOf(inner.index), types.Typ[types.Int]) {
		plan.elements = f.certainElements(inner)
	}
	return plan
}

// allowsLanes reports whether the loops of r may run in SIMD lanes. Each lane
// then acts as a thread, so they must be all that a kernel does.
//
// A program that fixes the numbers of teams and threads may rely on the order of
// a thread's iterations, unless it says simd or loop. With simd it may still
// limit the lanes, by safelen or by an if clause.
func (f *file) allowsLanes(r *region) bool {
	kernel := r
	if !r.effective.Has(directive.Target) {
		kernel = r.enclosing(directive.Target)
	}
	if kernel == nil || f.launchRegion(kernel) != r {
		return false
	}
	fixesThreads := false
	for _, c := range slices.Concat(kernel.Clauses, r.Clauses) {
		switch c.Kind {
		case directive.NumTeams, directive.NumThreads, directive.ThreadLimit:
			fixesThreads = true
		case directive.SafeLen:
			if n := f.Info.Types[c.Value.Node].Value; n == nil || constant.Compare(n, token.LSS, constant.MakeInt64(maxLanes)) {
				return false
			}
		case directive.If:
			value := f.Info.Types[c.Value.Node].Value
			isTrue := value != nil && constant.BoolVal(value)
			// If the condition of target is false, the host runs the Go form, which has no lanes.
			onlyOffloads := c.Applies == directive.Target || c.Applies == 0 && slices.Contains(kernel.Clauses, c)
			if isTrue || onlyOffloads {
				continue
			}
			if r.Constructs.Has(directive.Simd) && (c.Applies == 0 || c.Applies == directive.Simd) {
				return false
			}
			fixesThreads = true
		}
	}
	return !fixesThreads || r.Constructs.Has(directive.Simd|directive.Loop)
}

// certainElements returns one x[i] for each slice x that every iteration of l
// indexes with the loop's index i, and that the loop does not assign to.
func (f *file) certainElements(l *loop) (list []*ast.IndexExpr) {
	certain.Inspect(f.Info, l.body, func(n ast.Node) bool {
		e, ok := n.(*ast.IndexExpr)
		if !ok {
			return true
		}
		k, isKey := f.keyOf(e.X)
		index, _ := e.Index.(*ast.Ident)
		isListed := slices.ContainsFunc(list, func(other *ast.IndexExpr) bool { return f.sameElement(other, e) })
		if isKey && isSlice(f.typeOf(e.X)) && f.Info.Uses[index] == f.Info.Defs[l.index] && !isListed && !f.assigns(l.body, k) {
			list = append(list, e)
		}
		return true
	})
	return list
}

// isHarmless reports whether e can be evaluated where Go would not evaluate it:
// it has no side effect, and cannot panic.
func (f *file) isHarmless(e ast.Expr) bool {
	if f.Info.Types[e].Value != nil {
		return true
	}
	switch e := e.(type) {
	case *ast.Ident:
		return true
	case *ast.ParenExpr:
		return f.isHarmless(e.X)
	case *ast.SelectorExpr:
		sel := f.Info.Selections[e]
		return sel == nil || !sel.Indirect() && f.isHarmless(e.X)
	case *ast.UnaryExpr:
		return e.Op != token.ARROW && f.isHarmless(e.X)
	case *ast.BinaryExpr:
		checksY := slices.Contains([]token.Token{token.QUO, token.REM, token.SHL, token.SHR}, e.Op)
		return isBasic(f.typeOf(e.X), types.IsNumeric) && f.isHarmless(e.X) && f.isHarmless(e.Y) && (!checksY || f.Info.Types[e.Y].Value != nil)
	case *ast.CallExpr:
		builtin, _ := f.callee(e).(*types.Builtin)
		isPure := builtin != nil && slices.Contains([]string{"len", "cap", "min", "max"}, builtin.Name()) ||
			f.Info.Types[e.Fun].IsType() && isBasic(f.typeOf(e), types.IsNumeric)
		return isPure && !slices.ContainsFunc(e.Args, func(arg ast.Expr) bool { return !f.isHarmless(arg) })
	}
	return false
}

// hasHarmlessHeader reports whether the trip count of l can be computed even if
// Go would never start the loop. Counting fails for a step that leads the wrong
// way or wraps around, and slicing fails for a nil pointer to an array.
func (f *file) hasHarmlessHeader(l *loop) bool {
	if l.isConstant {
		return true
	}
	if l.step != nil || l.over != nil && is[*types.Pointer](f.typeOf(l.over)) {
		return false
	}
	return !slices.ContainsFunc(l.header(), func(e ast.Expr) bool { return !f.isHarmless(e) })
}
