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

// A capture is something of the host's that a kernel uses.
type capture struct {
	key
	typ  types.Type
	uses []use
	// guard is the struct, or the pointer to it, if this is a field that the kernel takes
	// in place of the whole.
	guard ast.Expr

	clause *directive.Clause // of the target directive that names it, or nil
	item   *directive.Item
	// implicit is the type that defaultmap gives it, or "" if the kernel's use decides.
	implicit string

	form     form
	assigned token.Pos // where the kernel may change the variable itself
	root     *effects.Root
}

// A use is one place where a kernel names a capture.
type use struct {
	expr  ast.Expr
	outer []ast.Node // around it, innermost last
}

// parent returns the node that n is an operand of, looking through parentheses.
func (u use) parent() (n ast.Node, outer []ast.Node) {
	for i := len(u.outer) - 1; i >= 0; i-- {
		if _, paren := u.outer[i].(*ast.ParenExpr); !paren {
			return u.outer[i], u.outer[:i]
		}
	}
	return nil, nil
}

// A form is how a capture reaches the kernel.
type form uint8

const (
	byValue  form = iota // the parameter is a copy: of a scalar, a pointer or a slice's header
	byRef                // it is the variable's address
	byView               // it is a view of the elements, of which only some may be mapped
	asGlobal             // there is none: the kernel looks up the device's own variable
)

// A scanner finds the uses of the host's variables in a kernel.
type scanner struct {
	*file
	kernel, head *region
	named        map[key]bool      // by the target directive
	headers      map[ast.Expr]bool // of loops, that have been scanned
	found        []*capture
	analysis     effects.Kernel
}

// privatising are the clauses that give threads copies of their own.
var privatising = []directive.ClauseKind{directive.Private, directive.FirstPrivate, directive.LastPrivate, directive.Reduction}

// privatises reports whether a clause has any effect in a region that does acts. A loop
// that one thread runs has its reduction and lastprivate variables as they are.
func privatises(kind directive.ClauseKind, acts directive.Set) bool {
	return kind == directive.Private || kind == directive.FirstPrivate || acts&^directive.Target != 0
}

// findCaptures works out what a kernel takes from the host, and how.
func (f *file) findCaptures(r *region) {
	if r.captures != nil {
		return
	}
	sc := &scanner{file: f, kernel: r, head: f.head(r), named: map[key]bool{}, headers: map[ast.Expr]bool{}, found: []*capture{},
		analysis: effects.Kernel{Info: f.Info, Body: r.stmt, Roots: map[ast.Expr]*effects.Root{}}}
	for _, c := range r.Clauses {
		for _, item := range c.Items {
			if k, ok := f.clauseKey(c, item); ok && c.Kind != directive.Depend {
				sc.named[k] = true
			}
		}
	}
	sc.region(r, nil)
	for _, c := range sc.found {
		sc.describe(c)
		r.captures = append(r.captures, sc.split(c)...)
	}
	if r.captures == nil {
		r.captures = []*capture{}
	}
	for _, c := range r.captures {
		sc.chooseForm(c)
		if c.form != asGlobal {
			c.root = &effects.Root{Name: c.String(), Type: c.typ, ByValue: c.form == byValue || c.form == byView && isSlice(c.typ)}
			for _, u := range c.uses {
				sc.analysis.Roots[u.expr] = c.root
			}
		}
	}
	for _, p := range effects.Analyze(f.translator, &sc.analysis) {
		if r.contains(p.Pos) || f.Fset.Position(p.Pos).Line == f.Fset.Position(r.Pos).Line {
			f.errorf(p.Pos, "%s", p.Message)
		} else {
			f.errorf(p.Pos, "%s (in the kernel at %s)", p.Message, f.shortPosition(r.Pos))
		}
	}
	r.generic = sc.analysis.Generic
	f.checkSharedGlobals(r, sc.analysis.WrittenGlobals)
	f.warnOfLostWrites(r)
}

// clauseKey returns the variable that an item is about.
func (f *file) clauseKey(c *directive.Clause, item *directive.Item) (key, bool) {
	base := f.operand(item).base
	k, ok := f.keyOf(base)
	// map(*p) and map(p) say the same, unless *p is itself a reference. Then the clause is
	// for what that refers to, and the kernel must take *p: p would be mapped implicitly.
	if t := f.typeOf(base); c.Kind == directive.Map && ok && !isSlice(t) && !is[*types.Pointer](t) && !isBasic(t, types.IsString) {
		k.path = strings.TrimSuffix(k.path, "*")
	}
	return k, ok
}

func (sc *scanner) region(r *region, private map[key]bool) {
	inside := map[key]bool{}
	maps.Copy(inside, private)
	for _, c := range r.Clauses {
		// The host evaluates what says how and where to launch.
		launches := (r == sc.kernel || r == sc.head) && c.Kind != directive.Schedule && c.Kind != directive.DistSchedule
		if c.Value != nil && !launches && evaluates(r, c) {
			sc.read(c.Value.Node, private)
		}
	}
	for c, item := range items(r.Directive, privatising...) {
		if !privatises(c.Kind, r.acts) {
			continue
		}
		o := sc.operand(item)
		k, _ := sc.keyOf(o.base)
		inside[k] = inside[k] || !o.single
		t := sc.typeOf(o.base)
		switch {
		case c.Kind == directive.Private && !isSlice(t):
			if !private[k] && sc.isHosts(k.variable) {
				sc.kernel.hidden = append(sc.kernel.hidden, k)
			}
		case c.Kind == directive.Private || c.Kind == directive.FirstPrivate:
			sc.read(o.base, private)
			if elem := elementOf(t); c.Kind == directive.FirstPrivate && (isSlice(t) && effects.HoldsReferences(elem) || !isSlice(t) && effects.HoldsReferences(t)) {
				sc.analysis.Copies = append(sc.analysis.Copies, o.base)
			}
		default:
			sc.node(o.base, private, nil)
			if isSlice(t) && !(c.Kind == directive.Reduction && !o.cut && sc.isDeclared(c.Operator.Text, t)) || c.Kind == directive.Reduction && is[*types.Pointer](t) {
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
			if r.acts.Has(directive.Distribute | directive.For) { // It is evaluated before anything is private.
				sc.node(e, private, nil)
				sc.headers[e] = true
			}
		}
	}
	if r.inner != nil {
		sc.region(r.inner, inside)
	} else if r.stmt != nil {
		sc.node(r.stmt, inside, r.stmt)
	}
}

// evaluates reports whether the generated code for r has a use for a clause's value.
func evaluates(r *region, c *directive.Clause) bool {
	switch c.Kind {
	case directive.If:
		return r.acts.Has(directive.Parallel) && (c.Applies == 0 || c.Applies.Has(directive.Parallel))
	case directive.NumThreads, directive.Schedule, directive.DistSchedule:
		return true
	}
	return false
}

func (sc *scanner) read(e ast.Expr, private map[key]bool) {
	sc.node(e, private, nil)
	sc.analysis.Reads = append(sc.analysis.Reads, e)
}

func (sc *scanner) node(root ast.Node, private map[key]bool, governed ast.Stmt) {
	ast.PreorderStack(root, nil, func(n ast.Node, stack []ast.Node) bool {
		if s, ok := n.(ast.Stmt); ok && sc.governing[s] != nil && s != governed {
			sc.region(sc.governing[s], private)
			return false
		}
		e, ok := n.(ast.Expr)
		if sc.headers[e] {
			return false
		}
		if _, paren := n.(*ast.ParenExpr); !ok || paren {
			return true
		}
		k, ok := sc.keyOf(e)
		switch {
		case !ok || k.path != "" && !private[k] && !sc.named[k]:
			return true
		case !private[k] && sc.isHosts(k.variable) && (sc.named[k] || !sc.isConstant(k.variable)):
			sc.add(k, use{e, slices.Clone(stack)})
		}
		return false
	})
}

func (sc *scanner) isHosts(v *types.Var) bool { return !sc.kernel.contains(v.Pos()) }

// isConstant reports whether a kernel may use a package variable where it is.
func (sc *scanner) isConstant(v *types.Var) bool {
	g := sc.globalOf(v)
	// What it refers to may be written through an alias, which only mapping gets right.
	return v.Kind() == types.PackageVar && (g == nil || !g.changed.IsValid() && !g.onDevice && !effects.HoldsReferences(v.Type()))
}

func (sc *scanner) add(k key, u use) {
	i := slices.IndexFunc(sc.found, func(c *capture) bool { return c.key == k })
	if i < 0 {
		i, sc.found = len(sc.found), append(sc.found, &capture{key: k, typ: sc.typeOf(u.expr)})
	}
	sc.found[i].uses = append(sc.found[i].uses, u)
}

// describe finds what the target directive says about a capture.
func (sc *scanner) describe(c *capture) {
	// A map clause outranks what a reduction implies, and that outranks firstprivate.
	for _, kind := range []directive.ClauseKind{directive.Private, directive.FirstPrivate, directive.LastPrivate, directive.Reduction,
		directive.IsDevicePtr, directive.HasDeviceAddr, directive.Map} {
		for clause, item := range items(sc.kernel.Directive, kind) {
			if k, _ := sc.clauseKey(clause, item); k == c.key {
				if c.clause != nil && c.clause.Kind == directive.Reduction && kind == directive.Reduction {
					item = nil // Several parts have reductions, and one mapping must hold them.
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
	if g := sc.globalOf(c.variable); c.clause == nil && c.implicit == "none" && !sc.kernel.incomplete && !sc.named[c.key] && (g == nil || !g.onDevice) {
		sc.errorf(c.uses[0].expr.Pos(), "%s needs a clause, because of defaultmap(none)", c)
	}
}

// split returns the fields of a struct in its place, if the kernel names nothing but
// fields. Each can then be present, or mapped in part, on its own.
func (sc *scanner) split(c *capture) (parts []*capture) {
	if g := sc.globalOf(c.variable); c.clause != nil || c.implicit != "" && c.implicit != "none" || g != nil && g.onDevice || effects.HostOnly(c.typ) != "" {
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
			i, fields = len(fields), append(fields, &capture{key: k, typ: sel.Type(), guard: cmp.Or(c.guard, u.expr)})
		}
		fields[i].uses = append(fields[i].uses, use{selector, outer})
	}
	for _, field := range fields {
		if is[*types.Struct](field.typ) {
			parts = append(parts, sc.split(field)...)
		} else {
			parts = append(parts, field)
		}
	}
	return parts
}

func (sc *scanner) isExcluded(sel *types.Selection) bool {
	t := sel.Recv()
	if p, ok := effects.Core(t).(*types.Pointer); ok {
		t = p.Elem()
	}
	return effects.Excluded(effects.Core(t).(*types.Struct), sel.Index()[0])
}

// kind returns the kind of the clause that decides about c, or "".
func (c *capture) kind() directive.ClauseKind {
	switch {
	case c.clause != nil:
		return c.clause.Kind
	case c.implicit == "firstprivate":
		return directive.FirstPrivate
	}
	return ""
}

func (sc *scanner) chooseForm(c *capture) {
	indexed := false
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
	_, isArray := c.typ.Underlying().(*types.Array) // and no type parameter
	kind := c.kind()
	isOwn := kind == directive.Private || kind == directive.FirstPrivate
	mapped := !isOwn && (kind != "" || c.implicit != "" && c.implicit != "none")
	mayBePartial := indexed && (kind == "" || c.item != nil && !isOwn && sc.operand(c.item).cut)
	switch g := sc.globalOf(c.variable); {
	case g != nil && g.onDevice && !isOwn && c.path == "" && !(g.link && c.clause != nil):
		c.form = asGlobal
	case isSlice(c.typ) && c.assigned.IsValid() && !isOwn:
		c.form = byRef // The analysis finds out whether anything is stored there.
	case isSlice(c.typ) && mayBePartial, isArray && mayBePartial:
		c.form = byView
	case isSlice(c.typ):
	case c.guard != nil:
		c.form = byRef
	case is[*types.Pointer](c.typ) || isBasic(c.typ, types.IsString):
		if mapped && c.assigned.IsValid() && kind != directive.IsDevicePtr {
			sc.errorf(c.assigned, "a kernel cannot assign to %s, which is mapped and is a pointer or string: the store would not be copied back", c)
		}
	case is[*types.Basic](c.typ) && !mapped, isOwn:
	default:
		c.form = byRef
	}
}

// changes reports whether a use may change the variable itself, rather than what it refers to.
func (f *file) changes(u use) bool {
	for {
		parent, outer := u.parent()
		t := f.typeOf(u.expr)
		switch p := parent.(type) {
		case *ast.IndexExpr:
			if ast.Unparen(p.X) != u.expr || !is[*types.Array](t) {
				return false
			}
		case *ast.SelectorExpr:
			if sel := f.Info.Selections[p]; sel == nil || is[*types.Pointer](t) {
				return false
			} else if method, ok := sel.Obj().(*types.Func); ok {
				return is[*types.Pointer](method.Signature().Recv().Type())
			}
		case *ast.SliceExpr:
			return ast.Unparen(p.X) == u.expr && is[*types.Array](t)
		case *ast.UnaryExpr:
			return p.Op == token.AND
		default:
			return slices.ContainsFunc(targetsOf(parent), func(e ast.Expr) bool { return ast.Unparen(e) == u.expr })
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
