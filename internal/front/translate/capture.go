package translate

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// A capture is a host variable, or a field of one, that a kernel uses.
type capture struct {
	key
	typ  types.Type
	uses []use
	// container is the struct, or the pointer to it, if the capture is a field
	// that the kernel takes instead of the whole struct. See splitIntoFields.
	container ast.Expr

	clause *directive.Clause // the target directive's clause that names the capture, or nil
	item   *directive.Item
	// implicit is the map type that a defaultmap clause gives the capture, or ""
	// if the kernel's reads and writes decide it.
	implicit string

	mode     passMode
	assigned token.Pos     // a place where the kernel may change the variable itself, if any
	root     *effects.Root // the result of the effects analysis; nil for asGlobal
}

// A use is one place where a kernel names a capture.
type use struct {
	expr  ast.Expr
	outer []ast.Node // the nodes that enclose expr, innermost last
}

// parent returns the node that the use is an operand of, looking through
// parentheses, and the nodes that enclose that node.
func (u use) parent() (n ast.Node, outer []ast.Node) {
	for i := len(u.outer) - 1; i >= 0; i-- {
		if _, paren := u.outer[i].(*ast.ParenExpr); !paren {
			return u.outer[i], u.outer[:i]
		}
	}
	return nil, nil
}

// A passMode is how a capture is passed to the kernel.
type passMode uint8

const (
	byValue  passMode = iota // the parameter is a copy: of a scalar, a pointer or a slice's header
	byRef                    // the parameter is the variable's address
	byView                   // the parameter is a view of the elements, of which only some may be mapped
	asGlobal                 // there is no parameter: the kernel uses the package variable, or looks up the device's copy
)

// A captureFinder finds the uses of host variables in one kernel.
type captureFinder struct {
	*file
	kernel, launchRegion *region
	named                map[key]bool        // the variables that the target directive's clauses name
	headers              map[ast.Expr]bool   // the expressions in loop headers that have been visited already
	whole                map[key]bool        // the structs that must not be split into fields
	byName               map[*types.Var]bool // the variables whose values must not be copied into parameters
	found                []*capture
	privatised           []*types.Var // the variables that the kernel's threads have copies of
	analysis             effects.Kernel
}

// privatising are the clauses that give threads copies of their own.
var privatising = []directive.ClauseKind{directive.Private, directive.FirstPrivate, directive.LastPrivate, directive.Reduction}

// privatises reports whether a privatising clause makes copies in a region with
// the given effective constructs. A loop that one thread runs needs no copies
// of its reduction and lastprivate variables.
func privatises(kind directive.ClauseKind, effective directive.Set) bool {
	return kind == directive.Private || kind == directive.FirstPrivate || effective&^directive.Target != 0
}

// analyseKernel makes a plan for r: which host data the kernel uses, how each is
// passed, and which parts of each it reads and writes. It does not split the
// captures in whole into fields, nor pass the values of the variables in byName.
func (f *file) analyseKernel(r *region, whole map[key]bool, byName map[*types.Var]bool) (*captureFinder, []effects.Problem) {
	sc := &captureFinder{file: f, kernel: r, launchRegion: f.launchRegion(r), named: map[key]bool{}, headers: map[ast.Expr]bool{},
		whole: whole, byName: byName, analysis: effects.Kernel{Info: f.Info, Body: r.stmt, Roots: map[ast.Expr]*effects.Root{}}}
	for _, c := range r.Clauses {
		for _, item := range c.Items {
			if k, ok := f.clauseKey(c, item); ok && c.Kind != directive.Depend {
				sc.named[k] = true
			}
		}
	}
	r.plan = new(plan)
	sc.visitRegion(r, nil)
	for _, c := range sc.found {
		sc.findClause(c)
		r.plan.captures = append(r.plan.captures, sc.splitIntoFields(c)...)
	}
	for _, c := range r.plan.captures {
		sc.chooseMode(c)
		if c.mode != asGlobal {
			c.root = &effects.Root{Name: c.String(), Type: c.typ, ByValue: c.mode == byValue || c.mode == byView && isSlice(c.typ),
				Mapped: !c.isImplicit(), Private: c.isPrivateNumbers()}
			for _, u := range c.uses {
				sc.analysis.Roots[u.expr] = c.root
			}
		}
	}
	for _, inner := range f.sharedLoopsIn(r) {
		for _, l := range inner.loops {
			sc.analysis.Once = append(sc.analysis.Once, l.evaluatedOnce()...)
		}
	}
	problems := effects.Analyze(f.translator, &sc.analysis)
	r.plan.generic = sc.analysis.Generic
	f.findVariableUses(r, &sc.analysis)
	return sc, sc.analyseDynamic(problems)
}

// clauseKey returns the key of the variable that an item names.
func (f *file) clauseKey(c *directive.Clause, item *directive.Item) (key, bool) {
	base := f.operand(item).base
	k, ok := f.keyOf(base)
	// map(*p) and map(p) mean the same, unless *p is itself a slice, pointer or
	// string. Then the clause maps what *p refers to, and the kernel must capture
	// *p. If it captured p, p would be mapped implicitly.
	if t := f.typeOf(base); c.Kind == directive.Map && ok && !isSlice(t) && !is[*types.Pointer](t) && !isBasic(t, types.IsString) {
		k.path = strings.TrimSuffix(k.path, "*")
	}
	return k, ok
}

// visitRegion records the captures in r's clauses and statement. The set
// private has the variables that enclosing regions have privatised.
func (sc *captureFinder) visitRegion(r *region, private map[key]bool) {
	inside := map[key]bool{}
	maps.Copy(inside, private)
	for _, c := range r.Clauses {
		// The host evaluates the clauses that size and place the launch, so they
		// capture nothing.
		launches := (r == sc.kernel || r == sc.launchRegion) && c.Kind != directive.Schedule && c.Kind != directive.DistSchedule
		if c.Value != nil && !launches && evaluates(r, c) {
			sc.read(c.Value.Node, private)
		}
	}
	for c, item := range items(r.Directive, privatising...) {
		if !privatises(c.Kind, r.effective) {
			continue
		}
		o := sc.operand(item)
		k, _ := sc.keyOf(o.base)
		inside[k] = inside[k] || !o.isElement
		if k.variable != nil {
			sc.privatised = append(sc.privatised, k.variable)
		}
		t := sc.typeOf(o.base)
		switch {
		case c.Kind == directive.Private && !isSlice(t):
			if !private[k] && sc.isHostVariable(k.variable) {
				sc.kernel.plan.privateOnly = append(sc.kernel.plan.privateOnly, k)
			}
		case c.Kind == directive.Private || c.Kind == directive.FirstPrivate:
			sc.read(o.base, private)
			if c.Kind == directive.FirstPrivate {
				sc.analysis.Initialisers = append(sc.analysis.Initialisers, o.base)
			}
			if elem := elementOf(t); c.Kind == directive.FirstPrivate && (isSlice(t) && effects.HoldsReferences(elem) || !isSlice(t) && effects.HoldsReferences(t)) {
				sc.analysis.Copies = append(sc.analysis.Copies, o.base)
			}
		default:
			sc.visit(o.base, private, nil)
			if isSlice(t) && !(c.Kind == directive.Reduction && !o.isSection && sc.isDeclared(c.Operator.Text, t)) || c.Kind == directive.Reduction && is[*types.Pointer](t) {
				sc.analysis.Elements = append(sc.analysis.Elements, o.base)
			} else {
				sc.analysis.Writes = append(sc.analysis.Writes, o.base)
			}
			for _, bound := range []ast.Expr{o.lo, o.hi} {
				if bound != nil {
					sc.read(bound, private)
				}
			}
		}
	}
	for _, l := range r.loops {
		for _, e := range l.header() {
			// A shared loop's header is evaluated before r privatises anything, unless it needs the loops around it.
			if r.effective.Has(directive.Distribute|directive.For) && !l.dependent && !slices.Contains(l.unevaluated, e) {
				sc.visit(e, private, nil)
				sc.headers[e] = true
			}
		}
	}
	if r.inner != nil {
		sc.visitRegion(r.inner, inside)
	} else if r.stmt != nil {
		sc.visit(r.stmt, inside, r.stmt)
	}
}

// evaluates reports whether the generated code for r has a use for a clause's value.
func evaluates(r *region, c *directive.Clause) bool {
	switch c.Kind {
	case directive.If:
		return r.effective.Has(directive.Parallel) && (c.Applies == 0 || c.Applies.Has(directive.Parallel))
	case directive.NumThreads, directive.Filter, directive.Schedule, directive.DistSchedule:
		return true
	}
	return false
}

// read records the captures in a clause's expression, which the kernel only
// reads.
func (sc *captureFinder) read(e ast.Expr, private map[key]bool) {
	sc.visit(e, private, nil)
	sc.analysis.Reads = append(sc.analysis.Reads, e)
}

// visit records the captures in root. If root is a region's statement, it is
// also passed as governed, so that the region is not entered a second time.
func (sc *captureFinder) visit(root ast.Node, private map[key]bool, governed ast.Stmt) {
	ast.PreorderStack(root, nil, func(n ast.Node, stack []ast.Node) bool {
		if s, ok := n.(ast.Stmt); ok && sc.governing[s] != nil && s != governed {
			sc.visitRegion(sc.governing[s], private)
			return false
		}
		if block, ok := n.(*ast.BlockStmt); ok {
			for _, r := range sc.standAlone[block] {
				if condition := cancelCondition(r); condition != nil {
					sc.read(condition, private)
				}
			}
		}
		e, ok := n.(ast.Expr)
		if sc.headers[e] || sc.Info.Types[e].Value != nil { // A constant, such as len of an array, uses no variable.
			return false
		}
		if call, ok := n.(*ast.CallExpr); ok && sc.callee(call) == types.Unsafe.Scope().Lookup("Offsetof") { // It needs the struct, not the field.
			sc.visit(offsetOperand(call), private, nil)
			return false
		}
		if _, paren := n.(*ast.ParenExpr); !ok || paren {
			return true
		}
		k, ok := sc.keyOf(e)
		switch {
		case !ok || k.path != "" && !private[k] && !sc.named[k]:
			return true
		case !private[k] && sc.isHostVariable(k.variable):
			sc.add(k, use{e, slices.Clone(stack)})
		}
		return false
	})
}

func (sc *captureFinder) isHostVariable(v *types.Var) bool { return !sc.kernel.contains(v.Pos()) }

// isUsedByName reports whether c is a package variable that the kernel uses as
// its callees do, rather than through a parameter.
func (sc *captureFinder) isUsedByName(c *capture) bool {
	if c.variable.Kind() != types.PackageVar || c.path != "" || c.clause != nil || sc.named[c.key] || sc.OnDevice(c.variable) {
		return false
	}
	return !sc.isRenamed(c.variable) && (sc.byName[c.variable] || !sc.isWorthCapturing(c.variable))
}

func (sc *captureFinder) add(k key, u use) {
	i := slices.IndexFunc(sc.found, func(c *capture) bool { return c.key == k })
	if i < 0 {
		i = len(sc.found)
		sc.found = append(sc.found, &capture{key: k, typ: sc.typeOf(u.expr)})
	}
	sc.found[i].uses = append(sc.found[i].uses, u)
}

// findClause sets a capture's clause, item and implicit map type from the
// target directive.
func (sc *captureFinder) findClause(c *capture) {
	// A later kind in this list overrides an earlier one: a map clause overrides
	// the mapping that a reduction implies, which overrides firstprivate.
	for _, kind := range []directive.ClauseKind{directive.Private, directive.FirstPrivate, directive.LastPrivate, directive.Reduction,
		directive.IsDevicePtr, directive.HasDeviceAddr, directive.Map} {
		for clause, item := range items(sc.kernel.Directive, kind) {
			if k, _ := sc.clauseKey(clause, item); k == c.key {
				if c.clause != nil && c.clause.Kind == directive.Reduction && kind == directive.Reduction {
					item = nil // Several sections have reductions, so the whole variable is mapped.
				}
				c.clause, c.item = clause, item
			}
		}
	}
	category := "aggregate"
	if is[*types.Pointer](c.typ) {
		category = "pointer"
	} else if is[*types.Basic](c.typ) {
		category = "scalar"
	}
	for _, clause := range sc.kernel.Clauses {
		if clause.Kind == directive.DefaultMap && (clause.Category == "" || clause.Category == category) && clause.Type != "default" {
			c.implicit = clause.Type
		}
	}
	if c.clause == nil && c.implicit == "none" && !sc.kernel.incomplete && !sc.named[c.key] && !sc.OnDevice(c.variable) && !sc.isUsedByName(c) {
		sc.errorf(c.uses[0].expr.Pos(), "%s needs a clause, because of defaultmap(none)", c)
	}
}

// splitIntoFields returns one capture for each field of a struct if the kernel
// only ever selects fields of it, and otherwise c alone. Each field can then be
// present on the device, or mapped in part, independently of the others.
func (sc *captureFinder) splitIntoFields(c *capture) (parts []*capture) {
	hasClause := c.clause != nil || c.implicit != "" && c.implicit != "none"
	if hasClause || sc.whole[c.key] || sc.OnDevice(c.variable) || sc.isUsedByName(c) || effects.HostOnly(c.typ) != "" {
		return []*capture{c}
	}
	var fields []*capture
	for _, u := range c.uses {
		parent, outer := u.parent()
		selector, _ := parent.(*ast.SelectorExpr)
		sel := sc.Info.Selections[selector]
		if sel == nil || sel.Kind() != types.FieldVal || len(sel.Index()) != 1 || sc.isExcluded(sel) || effects.HostOnly(sel.Type()) != "" ||
			!sc.canSpell(sel.Type(), sc.kernel.scopePos) {
			return []*capture{c}
		}
		k, _ := sc.keyOf(selector)
		i := slices.IndexFunc(fields, func(c *capture) bool { return c.key == k })
		if i < 0 {
			i = len(fields)
			fields = append(fields, &capture{key: k, typ: sel.Type(), container: cmp.Or(c.container, u.expr)})
		}
		fields[i].uses = append(fields[i].uses, use{selector, outer})
	}
	for _, field := range fields {
		if is[*types.Struct](field.typ) {
			parts = append(parts, sc.splitIntoFields(field)...)
		} else {
			parts = append(parts, field)
		}
	}
	return parts
}

// isExcluded reports whether the selected field has the tag omp:"-".
func (sc *captureFinder) isExcluded(sel *types.Selection) bool {
	t := sel.Recv()
	if p, ok := effects.Core(t).(*types.Pointer); ok {
		t = p.Elem()
	}
	return effects.Excluded(effects.Core(t).(*types.Struct), sel.Index()[0])
}

// kind returns the kind of the clause that governs c, or "" if there is none.
func (c *capture) kind() directive.ClauseKind {
	switch {
	case c.clause != nil:
		return c.clause.Kind
	case c.implicit == "firstprivate":
		return directive.FirstPrivate
	}
	return ""
}

// mayLackContainer reports whether c is a field that is reached through a pointer,
// which may be nil.
func (f *file) mayLackContainer(c *capture) bool {
	return c.container != nil && is[*types.Pointer](f.typeOf(c.container))
}

// isPrivateNumbers reports whether a clause gives the threads their own copies of
// all the memory that c stands for.
func (c *capture) isPrivateNumbers() bool {
	t := c.typ
	if isSlice(t) {
		t = elementOf(t)
	}
	return slices.Contains(privatising, c.kind()) && (c.kind() != directive.FirstPrivate || !effects.HoldsReferences(t) && !c.isDynamic())
}

// chooseMode decides how a capture is passed to the kernel.
func (sc *captureFinder) chooseMode(c *capture) {
	indexed := sc.mayLackContainer(c) // Only the code for a view can panic for a nil pointer.
	for _, u := range c.uses {
		if sc.changes(u) && !c.assigned.IsValid() {
			c.assigned = u.expr.Pos()
		}
		switch parent, _ := u.parent(); parent.(type) {
		case nil, *ast.IndexExpr, *ast.SliceExpr, *ast.RangeStmt, *ast.CallExpr:
			indexed = true
		}
	}
	for _, e := range sc.analysis.Writes {
		if slices.ContainsFunc(c.uses, func(u use) bool { return u.expr == e }) && !c.assigned.IsValid() {
			c.assigned = e.Pos()
		}
	}
	_, isArray := c.typ.Underlying().(*types.Array) // Unlike is[*types.Array], this is false for a type parameter.
	kind := c.kind()
	isOwn := kind == directive.Private || kind == directive.FirstPrivate
	mapped := !isOwn && (kind != "" || c.implicit != "" && c.implicit != "none")
	mayBePartial := indexed && (kind == "" || c.item != nil && !isOwn && sc.operand(c.item).isSection)
	switch g := sc.globalOf(c.variable); {
	case g != nil && g.onDevice && !isOwn && c.path == "" && !(g.link && c.clause != nil), sc.isUsedByName(c):
		c.mode = asGlobal
	case sc.byName[c.variable] && c.variable.Kind() != types.PackageVar && c.path == "" && kind == "":
		c.mode = byRef
	case isSlice(c.typ) && c.assigned.IsValid() && !isOwn:
		c.mode = byRef // The effects analysis finds out whether the header is really stored to.
	case isSlice(c.typ) && mayBePartial, isArray && mayBePartial:
		c.mode = byView
	case isSlice(c.typ):
	case c.container != nil, effects.HostOnly(c.typ) != "" && kind == "", c.isDynamic() && kind == directive.FirstPrivate:
		c.mode = byRef
	case is[*types.Pointer](c.typ) || isBasic(c.typ, types.IsString):
		if mapped && c.assigned.IsValid() && kind != directive.IsDevicePtr {
			sc.errorf(c.assigned, "a kernel cannot assign to %s, which is mapped and is a pointer or string: the store would not be copied back", c)
		}
	case is[*types.Basic](c.typ) && !mapped, isOwn:
	default:
		c.mode = byRef
	}
}

// changes reports whether a use may change the variable itself, rather than what it refers to.
func (f *file) changes(u use) bool {
	assigns, addresses := f.changeBy(u)
	return assigns || addresses
}

// changeBy reports whether a use assigns to the variable or to a part of it, and
// whether it makes a reference to either.
func (f *file) changeBy(u use) (assigns, addresses bool) {
	for {
		parent, outer := u.parent()
		t := f.typeOf(u.expr)
		switch p := parent.(type) {
		case *ast.IndexExpr:
			if ast.Unparen(p.X) != u.expr || !is[*types.Array](t) {
				return false, false
			}
		case *ast.SelectorExpr:
			if sel := f.Info.Selections[p]; sel == nil || is[*types.Pointer](t) {
				return false, false
			} else if method, ok := sel.Obj().(*types.Func); ok {
				return false, is[*types.Pointer](method.Signature().Recv().Type())
			}
		case *ast.SliceExpr:
			return false, ast.Unparen(p.X) == u.expr && is[*types.Array](t)
		case *ast.UnaryExpr:
			return false, p.Op == token.AND
		default:
			return slices.ContainsFunc(targetsOf(parent), func(e ast.Expr) bool { return ast.Unparen(e) == u.expr }), false
		}
		u = use{parent.(ast.Expr), outer}
	}
}

// targetsOf returns what a statement assigns to.
func targetsOf(n ast.Node) []ast.Expr {
	switch n := n.(type) {
	case *ast.AssignStmt:
		return n.Lhs
	case *ast.IncDecStmt:
		return []ast.Expr{n.X}
	case *ast.RangeStmt:
		return slices.DeleteFunc([]ast.Expr{n.Key, n.Value}, func(e ast.Expr) bool { return e == nil })
	}
	return nil
}
