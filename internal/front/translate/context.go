package translate

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"maps"
	"math"
	"slices"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/front/certain"
	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// This file translates ompx_context. The threads of a region with that clause call Poll, which ends
// them once the context has ended. A loop does so before each iteration. If its iterations are
// certain to be short, it polls only before each strip of them, so that the loop itself stays as it was.

// checkContext checks the value of an ompx_context clause.
func (f *file) checkContext(e ast.Expr) bool {
	tv := f.Info.Types[e]
	for _, name := range []string{"Deadline", "Done", "Err", "Value"} {
		var method types.Object
		if tv.IsValue() {
			method, _, _ = types.LookupFieldOrMethod(tv.Type, false, nil, name)
		}
		if _, ok := method.(*types.Func); !ok {
			f.errorf(e.Pos(), "%s is not a context.Context", types.ExprString(e))
			return false
		}
	}
	return true
}

// contextClause returns the runtime clause for the ompx_context of r, if it has one.
func (f *file) contextClause(r *region, s scope) []string {
	if c := r.Find(directive.Context); c != nil {
		return []string{f.api("Context") + "(" + f.text(c.Value.Node, s) + ")"}
	}
	return nil
}

// hasContext reports whether r starts threads that a context can stop.
func (r *region) hasContext() bool {
	return r.effective.Has(outlined) && r.Find(directive.Context) != nil
}

// polls reports whether the threads that run r may belong to a region with a context.
func (f *file) polls(r *region) bool {
	for around := r; around != nil; around = around.parent {
		if around.hasContext() || around.effective.Has(directive.Target) {
			return around.hasContext()
		}
	}
	return r.owner != nil && f.functionOf(f.Info.Defs[r.owner.Name].(*types.Func)).isUnderContext
}

// beforeIteration returns s, in which more code comes before each iteration of the loop with that body.
func (s scope) beforeIteration(body *ast.BlockStmt, code string) scope {
	preambles := map[*ast.BlockStmt]string{}
	maps.Copy(preambles, s.preambles)
	preambles[body] += code
	s.preambles = preambles
	return s
}

// pollSharedLoop returns the scope for the divided loops of r, and whether those poll by strips.
func (f *file) pollSharedLoop(r *region, s scope) (inside scope, inStrips bool) {
	switch {
	case !f.polls(r):
		return s, false
	case f.isShort(r):
		return s, true
	}
	if r.rest != nil { // Those loops may be long, or empty.
		s = s.beforeIteration(r.innermost().body, s.thread+".Poll()\n")
	}
	return s.beforeIteration(r.loops[len(r.loops)-1].body, s.thread+".Poll()\n"), false
}

// strips returns the code that goes around a thread's iterations from lo to hi, to run them strip by strip.
func (f *file) strips(s scope) (opening, closing string) {
	return fmt.Sprintf("for %[1]s := %[2]s(%[3]s, %[4]s, %[5]d, 0, 1); %[1]s.Next(); {\n%[6]s.Poll()\n%[3]s, %[4]s := %[1]s.Lo, %[1]s.Hi\n",
		f.local("strips"), f.rt("Deal"), f.local("lo"), f.local("hi"), abi.Strip, s.thread), "}\n"
}

// pollPlainLoops returns the scope for the statement of r, which has a context. Its outermost loops
// poll even if no directive divides them. A thread must not end while it holds a lock, so if it
// may take one, that applies only to a loop which is all that the region does.
func (f *file) pollPlainLoops(r *region, s scope) scope {
	mayLock := r.plan == nil || r.plan.locks || r.plan.callsUnknown || r.plan.communicates()
	ast.Inspect(r.stmt, func(n ast.Node) bool {
		var body *ast.BlockStmt
		switch n := n.(type) {
		case *ast.ForStmt:
			body = n.Body
		case *ast.RangeStmt:
			body = n.Body
		case *ast.BlockStmt:
			return !mayLock || len(n.List) == 1
		case *ast.CaseClause, *ast.CommClause:
			return !mayLock
		default:
			_, isStatement := n.(ast.Stmt) // A function literal may run on another goroutine.
			return isStatement
		}
		polled := body
		for _, counted := range f.sharedLoopsIn(r) {
			switch {
			case counted.loops[0].body != body:
			case !counted.effective.Has(directive.Transforms):
				return false
			default: // Only the innermost body of the generated loops is written out.
				polled = counted.loops[len(counted.loops)-1].body
			}
		}
		s = s.beforeIteration(polled, f.local("thread")+".Poll()\n")
		return false
	})
	return s
}

// isShort reports whether each iteration of r's loops is certain to take no more than about a microsecond.
func (f *file) isShort(r *region) bool {
	const maxCost = 2000
	budget := maxCost
	inner := r.loops[len(r.loops)-1]
	if r.isTransformed() || inner.value != nil && !isSmall(f.typeOf(inner.value)) {
		return false
	}
	return f.fitsIn(inner.body, &budget)
}

// fitsIn takes the cost of code from a budget, in nodes of syntax, and reports whether any is left.
// Code with an operation whose time depends on its operands never fits.
func (f *file) fitsIn(code ast.Node, budget *int) bool {
	if slices.ContainsFunc(f.regions, func(r *region) bool {
		return code.Pos() <= r.Pos && r.Pos < code.End() && r.Constructs != directive.Scan
	}) {
		return false
	}
	fits := true
	ast.PreorderStack(code, nil, func(n ast.Node, stack []ast.Node) bool {
		*budget--
		switch n := n.(type) {
		case *ast.ForStmt, *ast.RangeStmt:
			fits = fits && f.loopFitsIn(n, budget)
			return false
		case *ast.GoStmt, *ast.DeferStmt, *ast.SelectStmt, *ast.SendStmt, *ast.FuncLit:
			fits = false
		case *ast.BranchStmt:
			fits = fits && !isGoto(n)
		case *ast.CallExpr:
			fits = fits && f.callFitsIn(n, budget)
		}
		e, isExpr := n.(ast.Expr)
		if tv := f.Info.Types[e]; isExpr && tv.Value != nil {
			return false
		} else if isExpr && (tv.IsValue() || tv.IsType()) && !isSmall(tv.Type) {
			fits = fits && f.isAccessedInPart(e, stack[len(stack)-1])
		}
		fits = fits && *budget > 0
		return fits
	})
	return fits
}

// loopFitsIn is fitsIn for a loop, which fits only if its header consists of constants.
func (f *file) loopFitsIn(s ast.Node, budget *int) bool {
	number := func(e ast.Expr) (float64, bool) {
		value := f.Info.Types[e].Value
		if value == nil || constant.ToInt(value).Kind() != constant.Int {
			return 0, false
		}
		n, _ := constant.Float64Val(value)
		return n, true
	}
	var body *ast.BlockStmt
	var trips float64
	var isKnown bool
	switch s := s.(type) {
	case *ast.RangeStmt:
		body = s.Body
		trips, isKnown = number(s.X)
		if length, isArray := certain.ArrayLen(f.typeOf(s.X)); isArray && f.isHarmless(s.X) && isSmall(elementOf(f.typeOf(s.X))) {
			trips, isKnown = float64(length), true
		}
	case *ast.ForStmt:
		var l loop
		if f.readForClause(&l, s) != "" || l.step != nil || f.assigns(s.Body, key{variable: f.Info.Defs[l.index].(*types.Var)}) {
			return false
		}
		first, hasFirst := number(l.first)
		bound, hasBound := number(l.bound)
		body, trips, isKnown = s.Body, math.Abs(bound-first)+1, hasFirst && hasBound
	}
	before := *budget
	if !isKnown || trips > float64(before) || !f.fitsIn(body, budget) {
		return false
	}
	*budget = before - max(int(trips), 1)*(before-*budget)
	return *budget > 0
}

func isGoto(n ast.Node) bool {
	jump, ok := n.(*ast.BranchStmt)
	return ok && jump.Tok == token.GOTO
}

// callFitsIn is fitsIn for the callee of a call.
func (f *file) callFitsIn(call *ast.CallExpr, budget *int) bool {
	const mathCost = 100
	switch callee := f.callee(call).(type) {
	case *types.Builtin:
		return slices.Contains([]string{"len", "cap", "min", "max", "real", "imag", "complex", "panic"}, callee.Name())
	case *types.Func:
		if p := callee.Pkg(); p != nil && (p.Path() == "math" || p.Path() == "math/bits") {
			*budget -= mathCost
			return !slices.Contains([]string{"Jn", "Yn", "Mod", "Remainder"}, callee.Name())
		}
		fn := f.functionOf(callee)
		return fn != nil && fn.Decl.Body != nil && fn.file.fitsIn(fn.Decl.Body, budget)
	}
	return f.Info.Types[call.Fun].IsType()
}

// isAccessedInPart reports whether the parent of e takes only a part of it, or its address or length.
func (f *file) isAccessedInPart(e ast.Expr, parent ast.Node) bool {
	switch parent := parent.(type) {
	case *ast.IndexExpr:
		return parent.X == e && !is[*types.Map](f.typeOf(e))
	case *ast.SliceExpr:
		return parent.X == e
	case *ast.SelectorExpr:
		sel := f.Info.Selections[parent]
		return sel != nil && sel.Kind() == types.FieldVal
	case *ast.UnaryExpr:
		return parent.Op == token.AND
	case *ast.CallExpr:
		builtin, ok := f.callee(parent).(*types.Builtin)
		return ok && builtin.Name() == "len"
	}
	return false
}

// isSmall reports whether copying and comparing values of type t takes a short, fixed time.
func isSmall(t types.Type) bool {
	const maxParts = 16
	switch u := t.Underlying().(type) {
	case *types.Pointer, *types.Slice, *types.Signature:
		return true
	case *types.Array:
		return u.Len() <= maxParts && isBasic(u.Elem(), types.IsNumeric|types.IsBoolean)
	case *types.Struct:
		return u.NumFields() <= maxParts && !slices.ContainsFunc(slices.Collect(u.Fields()), func(v *types.Var) bool { return !isSmall(v.Type()) })
	case *types.Tuple:
		return !slices.ContainsFunc(slices.Collect(u.Variables()), func(v *types.Var) bool { return !isSmall(v.Type()) })
	}
	return isBasic(t, types.IsNumeric|types.IsBoolean) || isSlice(t)
}
