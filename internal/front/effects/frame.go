package effects

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// A frame is one function in one calling context, that is, as reached through
// one chain of calls. The function literals inside the function share its
// frame.
type frame struct {
	*analysis
	info   *types.Info
	decl   *ast.FuncDecl // nil for the kernel
	caller *frame
	ran    int     // the last round in which the body was analysed
	called context // the contexts of its calls

	variables map[types.Object]*location
	sites     map[site]*location
	callees   map[callKey]*frame
	closures  map[site]*closure
	methods   map[methodKey]*methodCall
	results   []*location // the results of the function or literal that is being analysed

	typeArgs map[*types.TypeParam]types.Type // those that are known, in the caller's terms
}

// A site is an allocation site: an expression that creates memory, such as a
// literal, a make or a temporary.
type site struct {
	node ast.Node
	n    int // tells apart several allocations by one node
}

func (a *analysis) newFrame(info *types.Info, decl *ast.FuncDecl, caller *frame) *frame {
	a.frames++
	return &frame{analysis: a, info: info, decl: decl, caller: caller, variables: map[types.Object]*location{},
		sites: map[site]*location{}, callees: map[callKey]*frame{}, closures: map[site]*closure{},
		methods: map[methodKey]*methodCall{}}
}

// site returns the location for an allocation site, creating it on first use.
func (f *frame) site(node ast.Node, n int) *location {
	l := f.sites[site{node, n}]
	if l == nil {
		l = new(location)
		f.sites[site{node, n}] = l
	}
	return l
}

// variable returns the location of a local variable.
func (f *frame) variable(obj types.Object) *location {
	if f.variables[obj] == nil {
		f.variables[obj] = new(location)
	}
	return f.variables[obj]
}

// root returns the location that the kernel's code uses for r.
func (f *frame) root(r *Root) *location {
	if r.host == nil {
		r.host = f.topLocation(r, r.Name, r.Type)
		r.own = r.host
		f.roots = append(f.roots, r)
		if r.ByValue {
			r.own = new(location)
			f.add(&r.own.stored, r.host.copies())
		}
	}
	return r.own
}

// store assigns v to any of the places.
func (f *frame) store(places []*location, v value, at ast.Node) {
	for _, l := range places {
		f.noteStore(l)
		switch {
		case l.unknown:
			f.storeInUnknown(l, v, at)
		case l.isHost():
			f.storeInHost(l, v, at.Pos())
			f.checkUntypedStore(l, at)
		default:
			f.add(&l.stored, v)
		}
	}
	if f.context&inCritical != 0 {
		f.note(places, Synchronises)
	}
}

// addKey records that key may be a key of a map. A map's keys and elements
// share one location.
func (f *frame) addKey(elements []*location, key ast.Expr) {
	v := f.compare(key)
	for _, l := range elements {
		if l.unknown && comparesAddresses(f.info.TypeOf(key)) {
			f.note([]*location{l}, Compares)
		}
		if l.owner != nil && comparesAddresses(f.info.TypeOf(key)) { // The map's keys are the host's addresses.
			f.retain(l.owner.name, v, f.info.TypeOf(key), key.Pos())
		}
		if l.isOwn() {
			f.add(&l.stored, v)
		} else if l.unknown && l.global == nil {
			f.escape(v, true)
		}
	}
}

// statement analyses s and the statements inside it.
func (f *frame) statement(s ast.Stmt) {
	more := f.guarded(s)
	if loop, ok := s.(*ast.ForStmt); ok && !isCounted(loop) || jumpsBack(s) {
		more |= inWait
	}
	outer := f.position
	f.position = s.Pos()
	f.within(more, func() { f.statementParts(s) })
	f.position = outer
}

func (f *frame) statementParts(s ast.Stmt) {
	ast.Inspect(s, func(n ast.Node) bool {
		if inner, ok := n.(ast.Stmt); ok && inner != s {
			f.statement(inner)
			return false
		}
		switch n := n.(type) {
		case ast.Expr: // A condition, or some other expression on its own.
			f.use(n)
		case *ast.AssignStmt:
			if id, ok := n.Lhs[0].(*ast.Ident); ok && id.Name == "_" && len(n.Lhs) == 1 {
				f.drop(n.Rhs[0])
				break
			}
			f.assign(n.Lhs, n.Rhs, n.Tok != token.ASSIGN && n.Tok != token.DEFINE)
		case *ast.IncDecStmt:
			f.assign([]ast.Expr{n.X}, nil, true)
		case *ast.ValueSpec:
			names := make([]ast.Expr, len(n.Names))
			for i, name := range n.Names {
				names[i] = name
			}
			f.assign(names, n.Values, false)
		case *ast.ReturnStmt:
			for i, v := range f.values(n.Results) {
				if i < len(f.results) {
					f.add(&f.results[i].stored, v)
				}
			}
		case *ast.SendStmt:
			f.noteBlocking(n.Pos(), "it sends on a channel")
			f.store(f.deref(f.value(n.Chan)), f.value(n.Value), n)
		case *ast.ExprStmt:
			f.drop(n.X)
		case *ast.DeferStmt:
			f.drop(n.Call)
		case *ast.GoStmt:
			f.noteBlocking(n.Pos(), "it starts a goroutine")
			f.drop(n.Call)
		case *ast.SwitchStmt:
			f.compareCases(n)
			return true
		case *ast.RangeStmt:
			f.rangeOver(n)
			f.statement(n.Body)
		case *ast.TypeSwitchStmt:
			f.typeSwitch(n)
			return true
		case *ast.TypeSpec:
		default:
			return true
		}
		return false
	})
}

// compareCases records the comparisons of a switch's tag with its cases.
func (f *frame) compareCases(s *ast.SwitchStmt) {
	if s.Tag == nil || !comparesAddresses(f.info.TypeOf(s.Tag)) {
		return
	}
	for _, clause := range s.Body.List {
		for _, e := range clause.(*ast.CaseClause).List {
			if !f.info.Types[e].IsNil() {
				f.compare(s.Tag)
				f.compare(e)
			}
		}
	}
}

// use evaluates e as the operand of a comparison or other operator, which reads
// every field of a struct.
func (f *frame) use(e ast.Expr) value {
	v := f.value(e)
	switch Core(f.info.TypeOf(e)).(type) {
	case *types.Pointer, *types.Slice:
		f.deref(v)
	default:
		f.escape(v, false)
		f.checkComparison(v, e.Pos())
	}
	return v
}

// assign analyses an assignment. If reads is set, it also reads its targets, as
// += does.
func (f *frame) assign(lhs, rhs []ast.Expr, reads bool) {
	values := f.values(rhs)
	for i, target := range lhs {
		var v value
		if i < len(values) {
			v = values[i]
		}
		if id, ok := target.(*ast.Ident); ok && id.Name == "_" {
			continue
		}
		places := f.places(target)
		if index, ok := ast.Unparen(target).(*ast.IndexExpr); ok && is[*types.Map](f.info.TypeOf(index.X)) {
			for _, l := range places {
				if l.unknown { // The map keeps its key.
					f.storeInUnknown(l, f.value(index.Index), index.Index)
				}
			}
		}
		if reads {
			f.load(places, target.Pos())
		}
		f.store(places, v, target)
	}
}

// values evaluates a list of expressions, or one call with several results.
func (f *frame) values(list []ast.Expr) (values []value) {
	if len(list) == 1 {
		if call, ok := ast.Unparen(list[0]).(*ast.CallExpr); ok && f.kernel.Roots[call] == nil {
			return f.call(call)
		}
	}
	for _, e := range list {
		values = append(values, f.value(e))
	}
	return values
}

func (f *frame) rangeOver(s *ast.RangeStmt) {
	if sig, ok := Core(f.info.TypeOf(s.X)).(*types.Signature); ok {
		yield := f.closure(site{s, 0}, sig.Params().At(0).Type()) // The loop's body.
		yield.params = nil
		for _, e := range []ast.Expr{s.Key, s.Value} {
			if e != nil {
				yield.params = append(yield.params, f.places(e))
			}
		}
		f.callValue(f.value(s.X), []value{{{fn: yield}}}, s)
		return
	}
	elements := f.elements(s.X)
	_, isMap := Core(f.info.TypeOf(s.X)).(*types.Map)
	_, isChan := Core(f.info.TypeOf(s.X)).(*types.Chan)
	if isChan {
		f.noteBlocking(s.Pos(), "it receives from a channel")
	}
	if s.Key != nil {
		var key value
		if isMap || isChan {
			key = f.load(elements, s.X.Pos())
		}
		f.store(f.places(s.Key), key, s.Key)
	}
	if s.Value != nil {
		f.store(f.places(s.Value), f.load(elements, s.X.Pos()), s.Value)
	}
}

// elements returns the locations that the elements of x may lie in. If x has a
// type parameter's type, it may be both an array and a slice.
func (f *frame) elements(x ast.Expr) (places []*location) {
	terms := termsOrCore(f.info.TypeOf(x))
	if slices.ContainsFunc(terms, is[*types.Array]) {
		places = f.places(x)
	}
	if slices.ContainsFunc(terms, func(t types.Type) bool { return !is[*types.Array](t) }) {
		places = append(places, f.deref(f.value(x))...)
	}
	return places
}

func (f *frame) typeSwitch(s *ast.TypeSwitchStmt) {
	assign, ok := s.Assign.(*ast.AssignStmt)
	if !ok {
		return
	}
	v := f.value(assign.Rhs[0])
	for _, clause := range s.Body.List {
		if obj := f.info.Implicits[clause]; obj != nil {
			f.add(&f.variable(obj).stored, f.narrow(v, f.instantiate(obj.Type())))
		}
	}
}

// places returns the locations that the value of e may lie in, and checks that
// none is host-only.
func (f *frame) places(e ast.Expr) []*location {
	places := f.findPlaces(e)
	for _, l := range places {
		f.checkReachable(l, e.Pos())
		f.checkUntyped(l, HostOnly(f.info.TypeOf(e)), e.Pos())
	}
	f.noteGlobalInterface(places, f.info.TypeOf(e))
	return places
}

func (f *frame) findPlaces(e ast.Expr) []*location {
	if r := f.kernel.Roots[e]; r != nil && f.decl == nil {
		return []*location{f.root(r)}
	}
	switch e := e.(type) {
	case *ast.ParenExpr:
		return f.places(e.X)
	case *ast.Ident:
		if v, ok := f.info.ObjectOf(e).(*types.Var); ok && v.Kind() == types.PackageVar {
			return []*location{f.global(v, e.Pos())}
		} else if ok {
			return []*location{f.variable(v)}
		} else if f.info.ObjectOf(e) == nil {
			return nil
		}
	case *ast.StarExpr:
		return f.deref(f.value(e.X))
	case *ast.SelectorExpr:
		if sel := f.info.Selections[e]; sel == nil {
			return f.places(e.Sel)
		} else if sel.Kind() == types.FieldVal {
			places, _ := f.descend(f.places(e.X), f.info.TypeOf(e.X), sel.Index(), e.Pos())
			return places
		}
	case *ast.IndexExpr:
		switch Core(f.info.TypeOf(e.X)).(type) {
		case *types.Signature:
		case *types.Map:
			places := f.elements(e.X)
			f.addKey(places, e.Index)
			return places
		default:
			f.use(e.Index)
			return f.elements(e.X)
		}
	case *ast.CompositeLit:
		return []*location{f.literal(e)}
	}
	temporary := f.site(e, 0)
	f.add(&temporary.stored, f.compute(e))
	return []*location{temporary}
}

// descend returns the places and the type of the field that a path of indices leads to.
func (f *frame) descend(places []*location, t types.Type, path []int, pos token.Pos) ([]*location, types.Type) {
	for _, i := range path {
		if p, ok := Core(t).(*types.Pointer); ok {
			places, t = f.deref(f.load(places, pos)), p.Elem()
		}
		field := Core(t).(*types.Struct).Field(i)
		var next []*location
		for _, l := range places {
			if Excluded(Core(t).(*types.Struct), i) {
				f.checkUntyped(l, `tagged omp:"-"`, pos)
			}
			l = f.fieldOf(l, field.Name())
			if l != nil {
				next = append(next, l)
			}
		}
		places, t = next, field.Type()
	}
	return places, t
}

// addresses returns the value that points to any of the places.
func addresses(places []*location) (v value) {
	for _, l := range places {
		v = append(v, term{at: l, address: true})
	}
	return v
}

// value evaluates e.
func (f *frame) value(e ast.Expr) value {
	tv := f.info.Types[e]
	if e == nil || tv.IsType() || tv.IsNil() {
		return nil
	}
	t := f.info.TypeOf(e)
	if tv.Value != nil {
		return f.typeTerm(t)
	}
	v := f.load(f.places(e), e.Pos())
	if basic, ok := Core(t).(*types.Basic); ok && basic.Kind() != types.UnsafePointer {
		v = nil
	}
	return append(v, f.typeOfValue(t)...)
}

// compute evaluates an expression that is not a variable, a field, an element
// or a dereference.
func (f *frame) compute(e ast.Expr) value {
	switch e := e.(type) {
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return addresses(f.places(e.X))
		} else if e.Op == token.ARROW {
			f.noteBlocking(e.Pos(), "it receives from a channel")
			return f.load(f.deref(f.value(e.X)), e.Pos())
		}
		f.use(e.X)
	case *ast.BinaryExpr:
		operand := f.use
		if (e.Op == token.EQL || e.Op == token.NEQ) && !f.info.Types[e.X].IsNil() && !f.info.Types[e.Y].IsNil() {
			operand = f.compare
		}
		f.noteNilTest(e, slices.Concat(operand(e.X), operand(e.Y)))
	case *ast.SliceExpr:
		for _, bound := range []ast.Expr{e.Low, e.High, e.Max} {
			f.value(bound)
		}
		elements := f.elements(e.X)
		if e.High != nil && !f.isLengthOf(e.High, e.X) || e.Max != nil && !f.isLengthOf(e.Max, e.X) {
			f.noteCapacity(e.X, elements, Reslices)
		}
		return addresses(elements)
	case *ast.TypeAssertExpr:
		if e.Type == nil {
			return f.value(e.X)
		}
		return f.narrow(f.value(e.X), f.instantiate(f.info.TypeOf(e.Type)))
	case *ast.CallExpr:
		if results := f.call(e); len(results) > 0 {
			return results[0]
		}
	case *ast.FuncLit:
		return value{{fn: f.functionLiteral(e)}}
	case *ast.Ident, *ast.SelectorExpr, *ast.IndexExpr, *ast.IndexListExpr:
		return f.functionValue(e)
	}
	return nil
}

// literal returns the place that holds the value of a composite literal.
func (f *frame) literal(e *ast.CompositeLit) *location {
	holder, t := f.site(e, 0), Core(f.info.TypeOf(e))
	parts := holder
	if p, ok := t.(*types.Pointer); ok { // An element that stands for &T{...}.
		parts, t = f.site(e, 1), Core(p.Elem())
		f.add(&holder.stored, addresses([]*location{parts}))
	}
	s, isStruct := t.(*types.Struct)
	if _, isArray := t.(*types.Array); !isStruct && !isArray {
		elements := f.site(e, 2)
		f.add(&parts.stored, addresses([]*location{elements}))
		parts = elements
	}
	for i, element := range e.Elts {
		to := parts
		pair, keyed := element.(*ast.KeyValueExpr)
		switch {
		case keyed && isStruct:
			to, element = f.fieldOf(parts, pair.Key.(*ast.Ident).Name), pair.Value
		case keyed:
			f.addKey([]*location{to}, pair.Key)
			element = pair.Value
		case isStruct:
			to = f.fieldOf(parts, s.Field(i).Name())
		}
		f.add(&to.stored, f.value(element))
	}
	return holder
}
