package translate

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// A nest is the loops that a directive applies to, and the loops that tile and
// unroll directives generate from them.
type nest struct {
	// loops are those whose iterations generated code counts, outermost first.
	loops []*loop
	// rest are the nest's loops inside those. They run as they are written, as
	// part of the body.
	rest []*loop
	// levels are the generated loops, outermost first.
	levels []level
	// divided is how many of the levels threads divide. Level n of those belongs
	// to loop n.
	divided int
}

// A level is one generated loop. It goes through the iteration numbers of a loop
// of the source, or through those that one step of that loop's level above covers.
// So the last level of each loop has the stride 1.
type level struct {
	loop     int
	stride   int64
	unrolled bool
}

// innermost returns the last of all the loops.
func (n *nest) innermost() *loop {
	all := slices.Concat(n.loops, n.rest)
	return all[len(all)-1]
}

// isTransformed reports whether the levels differ from the loops.
func (n *nest) isTransformed() bool {
	return len(n.levels) > len(n.loops) || n.levels[0].unrolled
}

// hasDependentLoops reports whether a header must be evaluated anew for each run of its loop.
func (n *nest) hasDependentLoops() bool {
	return slices.ContainsFunc(n.loops, func(l *loop) bool { return l.dependent })
}

// keep makes the loops after the first count run as they are written.
func (n *nest) keep(count int) {
	n.loops, n.rest = n.loops[:count], slices.Concat(n.loops[count:], n.rest)
	n.levels = slices.DeleteFunc(n.levels, func(v level) bool { return v.loop >= count })
	n.divided = min(n.divided, count)
}

// planNest returns the nest of r. It has no loops after an error.
func (f *file) planNest(r *region) nest {
	n := f.readNest(r)
	if n == nil {
		return nest{}
	}
	for i, l := range n.loops[:len(n.loops)-1] {
		if f.carriesVariable(r, l) {
			n.keep(i + 1)
			break
		}
	}
	f.planDependentLoops(n)
	if r.effective.Has(directive.Distribute | directive.For) {
		f.checkInnerHeaders(r, n)
	}
	return *n
}

// readNest returns the loops that r governs, with the transformations of r and of
// the directives below it. It returns nil after an error.
func (f *file) readNest(r *region) *nest {
	depth, clause := f.depthOf(r)
	if depth < 1 {
		return nil
	}
	n := new(nest)
	for s, below := r.stmt, r.inner; ; {
		if below != nil && below.Constructs.Has(directive.Transforms) {
			if !f.addGenerated(n, r, below, depth-int64(len(n.loops))) {
				return nil
			}
			break
		} else if below != nil {
			f.errorf(below.Pos, "%q must be followed by its loop, not by another directive", r.Constructs)
			return nil
		}
		l := f.readLoop(r, s)
		if l == nil || !f.checkLoop(r, l) {
			return nil
		}
		n.loops, n.levels = append(n.loops, l), append(n.levels, level{loop: len(n.loops), stride: 1})
		n.divided++
		if int64(len(n.loops)) == depth {
			break
		}
		if len(l.body.List) == 1 {
			s = l.body.List[0]
			below = f.governing[s]
		}
		if len(l.body.List) != 1 || below != nil && !below.Constructs.Has(directive.Transforms) || len(f.standAlone[l.body]) != 0 {
			f.errorf(l.body.Lbrace, "%s needs this loop's body to be one more loop, and nothing else", clause)
			return nil
		}
	}
	for i, l := range n.loops {
		f.findDependence(l, n.loops[:i])
	}
	if r.Constructs.Has(directive.Transforms) && !f.transform(n, r) {
		return nil
	}
	return n
}

// depthOf returns how many loops r applies to, and the clause that says so, for a
// message. The depth is 0 after an error.
func (f *file) depthOf(r *region) (depth int64, clause string) {
	if r.Constructs == directive.Tile {
		if c := r.Find(directive.Sizes); c != nil {
			return int64(len(c.Values)), "tile with " + plural(len(c.Values), "size")
		}
		return 0, ""
	}
	c := r.Find(directive.Collapse)
	if c == nil {
		return 1, ""
	}
	depth = f.constantOf(c.Value.Node)
	if depth < 1 {
		f.errorf(c.Value.Node.Pos(), "collapse needs a positive number, not %d", depth)
	}
	return depth, "collapse(" + f.Info.Types[c.Value.Node].Value.String() + ")"
}

// constantOf returns the value of an integer constant.
func (f *file) constantOf(e ast.Expr) int64 {
	n, _ := constant.Int64Val(constant.ToInt(f.Info.Types[e].Value))
	return n
}

// declaredBy returns the loop that declares the variable which n names, or nil.
func (f *file) declaredBy(n ast.Node, loops []*loop) *loop {
	id, _ := n.(*ast.Ident)
	for _, l := range loops {
		if v := f.Info.Uses[id]; v != nil && (v == f.Info.Defs[l.index] || v == f.Info.Defs[l.value]) {
			return l
		}
	}
	return nil
}

// firstUse returns the first use in e of a variable of the loops, or nil.
func (f *file) firstUse(e ast.Expr, loops []*loop) *ast.Ident {
	for n := range ast.Preorder(e) {
		if f.declaredBy(n, loops) != nil {
			return n.(*ast.Ident)
		}
	}
	return nil
}

// findDependence sets the fields dependent and unevaluated of l, which lies in the
// loops outer.
func (f *file) findDependence(l *loop, outer []*loop) {
	l.dependent, l.unevaluated = false, nil
	for _, part := range l.header() {
		ast.Inspect(part, func(n ast.Node) bool {
			e, _ := n.(ast.Expr)
			_, isCall := n.(*ast.CallExpr)
			if l.isConstant || isCall && f.Info.Types[e].Value != nil {
				if f.firstUse(e, outer) != nil {
					l.unevaluated = append(l.unevaluated, e)
				}
				return false
			}
			l.dependent = l.dependent || f.declaredBy(n, outer) != nil
			return true
		})
	}
}

// carriesVariable reports whether the loops of r inside l must run in one go, because
// they may change a variable that l declares, or the element that it has copied.
func (f *file) carriesVariable(r *region, l *loop) bool {
	for _, id := range []*ast.Ident{l.index, l.value} {
		if v, ok := f.Info.Defs[id].(*types.Var); ok && f.assigns(l.body, key{variable: v}) {
			return true
		}
	}
	if l.value == nil {
		return false
	}
	operand := withoutSlicing(l.over)
	if k, ok := f.keyOf(operand); ok && k.variable.Kind() == types.PackageVar && f.callsOtherCode(l.body) {
		return true
	}
	return slices.ContainsFunc(f.namesOfElements(r, operand), func(x ast.Expr) bool {
		assigns, lends := f.elementUses(l.body, x)
		return assigns || lends || f.lendsContainer(l.body, x)
	})
}

func (f *file) callsOtherCode(s ast.Stmt) bool {
	for n := range ast.Preorder(s) {
		if call, ok := n.(*ast.CallExpr); ok && !f.onlyComputes(call) {
			return true
		}
	}
	return false
}

// namesOfElements returns x, and the variables that the function around r makes from x or makes
// x from, and through which the elements of x may be changed: slices, pointers and closures.
func (f *file) namesOfElements(r *region, x ast.Expr) []ast.Expr {
	var function ast.Node = r.function
	if r.owner != nil {
		function = r.owner
	}
	names := []ast.Expr{x}
	add := func(e ast.Expr) {
		_, isKey := f.keyOf(e)
		id, _ := e.(*ast.Ident)
		if (isKey || f.Info.Defs[id] != nil) && !slices.ContainsFunc(names, func(name ast.Expr) bool { return f.sameElement(name, e) }) {
			names = append(names, e)
		}
	}
	for i := 0; i < len(names); i++ {
		for n := range ast.Preorder(function) {
			targets, sources := assignedValues(n)
			for j, source := range sources {
				if r.contains(source.Pos()) {
					continue
				}
				assigns, lends := f.elementUses(&ast.ExprStmt{X: source}, names[i])
				if _, isCall := ast.Unparen(source).(*ast.CallExpr); (assigns || lends) && !isCall {
					add(targets[j])
				} else if f.sameElement(targets[j], names[i]) {
					add(withoutSlicing(source))
				}
			}
		}
	}
	return names
}

// assignedValues returns the two sides of an assignment or declaration that has a value for each variable.
func assignedValues(n ast.Node) (targets, sources []ast.Expr) {
	switch n := n.(type) {
	case *ast.AssignStmt:
		targets, sources = n.Lhs, n.Rhs
	case *ast.ValueSpec:
		for _, name := range n.Names {
			targets = append(targets, name)
		}
		sources = n.Values
	}
	if len(targets) != len(sources) {
		return nil, nil
	}
	return targets, sources
}

// withoutSlicing returns the x of x[i:j].
func withoutSlicing(e ast.Expr) ast.Expr {
	if slice, ok := ast.Unparen(e).(*ast.SliceExpr); ok {
		return withoutSlicing(slice.X)
	}
	return ast.Unparen(e)
}

// lendsContainer reports whether x is a field, and s uses a struct around it other than
// by selecting a field, as a call of a method does.
func (f *file) lendsContainer(s ast.Stmt, x ast.Expr) (found bool) {
	field, isKey := f.keyOf(x)
	ast.Inspect(s, func(n ast.Node) bool {
		e, _ := n.(ast.Expr)
		if k, ok := f.keyOf(e); isKey && ok && k.variable == field.variable {
			found = found || strings.HasPrefix(field.path, strings.TrimSuffix(k.path, "*")+".")
			return false
		}
		return true
	})
	return found
}

// elementUses reports whether s assigns to an element of x, and whether it lets
// other code do so.
func (f *file) elementUses(s ast.Stmt, x ast.Expr) (assigns, lends bool) {
	ast.PreorderStack(s, nil, func(n ast.Node, stack []ast.Node) bool {
		e, _ := n.(ast.Expr)
		if _, paren := n.(*ast.ParenExpr); e == nil || paren || !f.sameElement(e, x) {
			return true
		}
		u := use{e, stack}
		parent, outer := u.parent()
		for slice, ok := parent.(*ast.SliceExpr); ok; slice, ok = parent.(*ast.SliceExpr) {
			parent, outer = use{slice, outer}.parent()
		}
		switch parent := parent.(type) {
		case *ast.IndexExpr:
			changes, addresses := f.changeBy(use{parent, outer})
			assigns, lends = assigns || changes, lends || addresses
		case *ast.RangeStmt:
		case *ast.CallExpr:
			builtin, _ := f.callee(parent).(*types.Builtin)
			lends = lends || builtin == nil || builtin.Name() != "len" && builtin.Name() != "cap"
		default:
			lends = true
		}
		return false
	})
	return assigns, lends
}

// planDependentLoops keeps as many loops as an omprt.Nest can number. After the
// loops that depend on no other, those are two with affine headers, and then any
// whose headers can be evaluated in advance.
func (f *file) planDependentLoops(n *nest) {
	count := slices.IndexFunc(n.loops, func(l *loop) bool { return l.dependent })
	if count < 0 {
		return
	}
	plain := len(n.loops) // the loops before this one have no other levels
	for i, v := range n.levels {
		if v.stride != 1 || v.unrolled || v.loop != i {
			plain = min(plain, v.loop)
		}
	}
	isFixed := func(l *loop) bool { return !l.dependent && f.hasHarmlessHeader(l) }
	for end := min(count+2, plain); count < end && !isFixed(n.loops[count]) && f.isAffine(n.loops[count], n.loops[:count]); count++ {
		n.loops[count].dependent, n.loops[count].unevaluated = true, nil
	}
	for count < plain && isFixed(n.loops[count]) {
		count++
	}
	n.keep(count)
}

// isAffine reports whether the bounds of l are affine in the indices of the loops
// outer, and its step is fixed.
func (f *file) isAffine(l *loop, outer []*loop) bool {
	degree := func(e ast.Expr) int { return f.degree(e, outer) }
	switch slice, _ := ast.Unparen(l.over).(*ast.SliceExpr); {
	case l.first != nil:
		return degree(l.first) <= 1 && degree(l.bound) <= 1 && (l.step == nil || degree(l.step) == 0 && f.isHarmless(l.step))
	case slice != nil:
		return degree(slice.X) == 0 && !slices.ContainsFunc([]ast.Expr{slice.Low, slice.High, slice.Max}, func(e ast.Expr) bool { return e != nil && degree(e) > 1 })
	}
	return (isSlice(f.typeOf(l.over)) || isBasic(f.typeOf(l.over), types.IsInteger)) && degree(l.over) <= 1
}

// degree returns 0 if e has the same value throughout the loops, 1 if it is affine
// in their indices, and more otherwise. An affine value may wrap around, in the
// arithmetic of its own type only.
func (f *file) degree(e ast.Expr, loops []*loop) int {
	const other = 2
	e = ast.Unparen(e)
	if f.Info.Types[e].Value != nil {
		return 0
	}
	if l := f.declaredBy(e, loops); l != nil && f.Info.Uses[e.(*ast.Ident)] == f.Info.Defs[l.index] {
		return 1
	}
	if k, ok := f.keyOf(e); ok && f.firstUse(e, loops) == nil && !f.assigns(loops[0].body, k) {
		return 0
	}
	switch e := e.(type) {
	case *ast.UnaryExpr:
		if e.Op == token.ADD || e.Op == token.SUB || e.Op == token.XOR {
			return f.degree(e.X, loops)
		}
	case *ast.BinaryExpr:
		switch x, y := f.degree(e.X, loops), f.degree(e.Y, loops); {
		case e.Op == token.ADD || e.Op == token.SUB:
			return max(x, y)
		case e.Op == token.MUL || e.Op == token.SHL && y == 0 || x+y == 0:
			return x + y
		}
	case *ast.CallExpr:
		builtin, _ := f.callee(e).(*types.Builtin)
		isPure := builtin != nil && slices.Contains([]string{"len", "cap", "min", "max"}, builtin.Name())
		converts := f.Info.Types[e.Fun].IsType()
		if (isPure || converts) && !slices.ContainsFunc(e.Args, func(arg ast.Expr) bool { return f.degree(arg, loops) > 0 }) {
			return 0
		}
		if converts && isBasic(f.typeOf(e), types.IsInteger) {
			_, isName := ast.Unparen(e.Args[0]).(*ast.Ident)
			from, _ := f.typeOf(e.Args[0]).Underlying().(*types.Basic)
			if isName || from != nil && slices.Contains([]types.BasicKind{types.Int, types.Uint, types.Int64, types.Uint64}, from.Kind()) {
				return f.degree(e.Args[0], loops)
			}
		}
	}
	return other
}

// checkInnerHeaders checks the headers that depend on outer loops. A thread
// evaluates those among its iterations, where its private variables are in force.
func (f *file) checkInnerHeaders(r *region, n *nest) {
	for _, l := range slices.Concat(n.loops, n.rest) {
		for _, part := range l.header() {
			for node := range ast.Preorder(part) {
				e, _ := node.(ast.Expr)
				k, isKey := f.keyOf(e)
				for c, item := range items(r.Directive, directive.Private, directive.LastPrivate, directive.Reduction) {
					if named, _ := f.clauseKey(c, item); l.dependent && isKey && named == k && is[*types.Basic](f.typeOf(e)) {
						f.errorf(e.Pos(), "this loop cannot be split among threads: its bounds depend on %s, which is in a %s clause", k, c.Kind)
					}
				}
				index, _ := node.(*ast.IndexExpr)
				if index == nil || !l.dependent || r.Find(directive.LastPrivate) == nil {
					continue
				}
				if assigns, _ := f.elementUses(l.body, index.X); assigns {
					f.errorf(index.Pos(), "lastprivate must find the last iteration in advance, but the loop changes %s, on which its bounds depend", types.ExprString(index.X))
				}
			}
		}
	}
}
