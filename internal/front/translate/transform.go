package translate

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"math"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/certain"
	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// This file checks the tile and unroll directives, and applies them to the levels
// of a nest. levels.go writes the result.

const (
	// defaultFactor is how often a loop is unrolled if its directive gives no number.
	defaultFactor = 4
	// maxImplicitFull is the greatest trip count that unroll without a clause unrolls fully.
	maxImplicitFull = 16
	// maxStride keeps the iterations of a tile countable in an int of any size.
	maxStride = 1 << 30
)

// addGenerated adds to n the loops that the transformation below generates, of
// which r needs depth. It reports whether it could.
func (f *file) addGenerated(n *nest, r, below *region, depth int64) bool {
	inner := f.readNest(below)
	if inner == nil {
		return false
	}
	usable := int64(inner.divided)
	if below.Constructs == directive.Tile && r.Constructs.Has(directive.Loops) {
		usable *= 2 // The loops within a tile may be collapsed too, but one thread runs them.
	}
	switch {
	case usable == 0:
		f.errorf(below.Pos, "%q needs a loop, and this directive leaves none; give it a partial clause", r.Constructs)
		return false
	case usable < depth:
		f.errorf(below.Pos, "%q needs %s here, and this directive generates %d that it can take", r.Constructs, plural(int(depth), "loop"), usable)
		return false
	}
	for _, v := range inner.levels {
		v.loop += len(n.loops)
		n.levels = append(n.levels, v)
	}
	n.loops = append(n.loops, inner.loops...)
	n.divided += int(min(depth, int64(inner.divided)))
	return true
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// transform applies the tile or unroll directive r to n, and reports whether it could.
func (f *file) transform(n *nest, r *region) bool {
	if r.incomplete {
		return false
	}
	if r.Constructs == directive.Tile {
		var sizes []int64
		for _, size := range r.Find(directive.Sizes).Values {
			sizes = append(sizes, f.constantOf(size.Node))
		}
		return f.checkRectangular(n) && f.stripMine(n, r, sizes, false)
	}
	count, isConstant := f.constantCount(n.loops[0])
	switch partial := r.Find(directive.Partial); {
	case partial != nil && partial.Value != nil:
		return f.stripMine(n, r, []int64{f.constantOf(partial.Value.Node)}, true)
	case partial != nil:
		return f.stripMine(n, r, []int64{defaultFactor}, true)
	case r.Find(directive.Full) != nil && !isConstant:
		f.errorf(n.loops[0].stmt.Pos(), "unroll full needs a constant number of iterations; for this loop, write partial(%d)", defaultFactor)
		return false
	case r.Find(directive.Full) != nil || isConstant && count <= maxImplicitFull:
		n.levels[0].unrolled = true
	case f.style != Device && !f.stripMine(n, r, []int64{defaultFactor}, true): // In compiled code, clang chooses.
		return false
	}
	n.divided = 0
	return true
}

// stripMine splits each of the first levels in two: one that takes steps of a size,
// and one that goes through such a step. All of the first kind come first.
func (f *file) stripMine(n *nest, r *region, sizes []int64, unrolls bool) bool {
	outer := slices.Clone(n.levels[:len(sizes)])
	for i, size := range sizes {
		if size > maxStride/outer[i].stride {
			f.errorf(r.Pos, "%q would put more than %d iterations of a loop together", r.Constructs, maxStride)
			return false
		}
		outer[i].stride *= size
		n.levels[i].unrolled = unrolls
	}
	n.levels = append(outer, n.levels...)
	return true
}

// checkRectangular checks that the loops of a tile directive have fixed bounds.
func (f *file) checkRectangular(n *nest) bool {
	for i, l := range n.loops {
		for _, part := range l.header() {
			if id := f.firstUse(part, n.loops[:i]); id != nil && l.dependent {
				f.errorf(id.Pos(), "this loop cannot be tiled: its bounds depend on %s", id.Name)
				return false
			}
			if i == 0 && slices.Contains(l.evaluatedOnce(), part) {
				continue
			}
			for node := range ast.Preorder(part) {
				e, _ := node.(ast.Expr)
				if k, ok := f.keyOf(e); ok && (is[*types.Basic](f.typeOf(e)) || isSlice(f.typeOf(e))) && f.assignsTo(n.innermost().body, k) {
					f.errorf(e.Pos(), "this loop cannot be tiled: its bounds depend on %s, which its body changes", k)
					return false
				}
			}
		}
	}
	return true
}

// assignsTo reports whether s has an assignment to a variable.
func (f *file) assignsTo(s ast.Stmt, variable key) bool {
	for n := range ast.Preorder(s) {
		if slices.ContainsFunc(targetsOf(n), func(e ast.Expr) bool { k, ok := f.keyOf(e); return ok && k == variable }) {
			return true
		}
	}
	return false
}

// constantCount returns the trip count of l, if its header has only constants.
func (f *file) constantCount(l *loop) (count int64, ok bool) {
	if l.isConstant {
		return l.length, true
	}
	if l.over != nil && elementOf(f.typeOf(l.over)) != nil {
		return certain.ArrayLen(f.typeOf(l.over))
	}
	if slices.ContainsFunc(l.header(), func(e ast.Expr) bool { return f.Info.Types[e].Value == nil }) {
		return 0, false
	}
	value := func(e ast.Expr, otherwise int64) constant.Value {
		if e == nil {
			return constant.MakeInt64(otherwise)
		}
		return constant.ToInt(f.Info.Types[e].Value)
	}
	one, step := constant.MakeInt64(1), value(l.step, 1)
	distance := constant.BinaryOp(value(cmp.Or(l.bound, l.over), 0), token.SUB, value(l.first, 0))
	if l.test == token.GTR || l.test == token.GEQ {
		distance = constant.UnaryOp(token.SUB, distance, 0)
	}
	if l.test != token.LEQ && l.test != token.GEQ {
		distance = constant.BinaryOp(distance, token.SUB, one)
	}
	if constant.Sign(distance) < 0 {
		return 0, true
	}
	if constant.Sign(step) < 0 {
		step = constant.UnaryOp(token.SUB, step, 0)
	}
	count, ok = constant.Int64Val(constant.BinaryOp(constant.BinaryOp(distance, token.QUO_ASSIGN, step), token.ADD, one))
	return count, ok && count <= math.MaxInt32
}

// staysAsWritten reports whether r is an unroll directive that has no effect,
// because its loop may not run the iterations that its header gives at the start.
func (f *file) staysAsWritten(r *region) bool {
	if r.Constructs != directive.Unroll {
		return false
	}
	inner, l := r.innermost(), r.loops[0]
	leaves := slices.ContainsFunc(exits(inner.body), func(exit ast.Stmt) bool {
		jump, _ := exit.(*ast.BranchStmt)
		return jump == nil || !inner.continues(jump)
	})
	if leaves || !r.isTransformed() {
		return true
	}
	for n := range ast.Preorder(l.body) { // A reference may outlive an iteration, and in an old file it sees the later ones.
		_, isFunc := n.(*ast.FuncLit)
		unary, _ := n.(*ast.UnaryExpr)
		if (isFunc || unary != nil && unary.Op == token.AND) && f.isOlderThan("go1.22") {
			return true
		}
	}
	if l.first == nil {
		return false
	}
	return f.assigns(l.body, key{variable: f.Info.Defs[l.index].(*types.Var)}) || !f.isSteady(l.bound, r) || l.step != nil && !f.isSteady(l.step, r)
}

// isSteady reports whether e has no side effect, and keeps its value while the
// statement of r runs.
func (f *file) isSteady(e ast.Expr, r *region) bool {
	steady := true
	var loaded []types.Type // the types of what e reads from memory that has other names
	ast.Inspect(e, func(n ast.Node) bool {
		e, _ := n.(ast.Expr)
		if e == nil || !f.Info.Types[e].IsValue() || f.Info.Types[e].Value != nil {
			return false
		}
		switch e := e.(type) {
		case *ast.Ident:
			k, _ := f.keyOf(e)
			steady = steady && k.variable != nil && !f.assigns(r.stmt, k)
			if steady && !f.isNeverChanged(k.variable, r) && f.hasOtherNames(k.variable, r) {
				loaded = append(loaded, f.typeOf(e))
			}
		case *ast.SelectorExpr, *ast.IndexExpr, *ast.StarExpr:
			loaded = append(loaded, f.typeOf(e))
		case *ast.CallExpr:
			steady = steady && f.onlyComputes(e)
			for _, arg := range e.Args {
				steady = steady && f.isSteady(arg, r) && !is[*types.Map](f.typeOf(arg)) && !is[*types.Chan](f.typeOf(arg))
			}
			return false
		case *ast.UnaryExpr:
			steady = steady && e.Op != token.ARROW
		}
		return steady
	})
	return steady && (loaded == nil || !f.mayStore(r, loaded))
}

// isNeverChanged reports whether v is a local variable that keeps its first value.
func (f *file) isNeverChanged(v *types.Var, r *region) bool {
	return v.Kind() != types.PackageVar && v.Kind() != types.ResultVar && r.owner != nil && !f.assigns(r.owner.Body, key{variable: v})
}

// onlyComputes reports whether a call is known to write no memory.
func (f *file) onlyComputes(call *ast.CallExpr) bool {
	switch callee := f.callee(call).(type) {
	case *types.Builtin:
		return slices.Contains([]string{"len", "cap", "min", "max", "real", "imag", "complex"}, callee.Name())
	case *types.Func:
		return callee.Pkg() != nil && (callee.Pkg().Path() == "math" || callee.Pkg().Path() == "math/bits")
	}
	return f.Info.Types[call.Fun].IsType()
}

// mayStore reports whether memory of one of the given types, other than local
// variables, may change while the statement of r runs.
func (f *file) mayStore(r *region, loaded []types.Type) bool {
	if slices.ContainsFunc(f.regions, func(inner *region) bool {
		return r.contains(inner.Pos) && !inner.Constructs.Has(directive.Transforms|directive.Simd)
	}) {
		return true
	}
	for n := range ast.Preorder(r.stmt) {
		switch n := n.(type) {
		case *ast.CallExpr:
			if !f.onlyComputes(n) {
				return true
			}
		case *ast.UnaryExpr:
			if n.Op == token.ARROW {
				return true
			}
		case *ast.RangeStmt:
			if is[*types.Signature](f.typeOf(n.X)) || is[*types.Chan](f.typeOf(n.X)) {
				return true
			}
		case *ast.SendStmt:
			return true
		}
		for _, target := range targetsOf(n) {
			if id, ok := ast.Unparen(target).(*ast.Ident); ok {
				if v, _ := f.Info.Uses[id].(*types.Var); v == nil || r.contains(v.Pos()) || !f.hasOtherNames(v, r) {
					continue
				}
			}
			stored, isBasic := f.typeOf(target).Underlying().(*types.Basic)
			if !isBasic || slices.ContainsFunc(loaded, func(t types.Type) bool { return types.IsInterface(t) || types.Identical(t.Underlying(), stored) }) {
				return true
			}
		}
	}
	return false
}
