package effects

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// This file answers "may this package variable change?", for the translator and
// for the kernel compiler alike. Unlike the analysis of a kernel, it reads whole
// packages once, and takes time linear in their size.
//
// It builds a flow graph with a node for each variable, parameter and result.
// An edge from a to b says that b may refer to a's own memory, or to memory that
// a refers to. So after w := weights[1:] there is an edge from weights to w, and
// w[0] = 1 changes weights.

// A Variable is what is known about a package variable and all the memory that
// it refers to.
type Variable struct {
	// Assigned says that some code stores into it, other than its initialiser.
	Assigned bool
	// Reassigned says that the variable itself may get a new value after the
	// init functions have run.
	Reassigned bool
	// Escapes says that the memory has another name which the analysis cannot
	// follow, so that it may be changed or mapped at any time.
	Escapes bool
	// Exported says that packages which the analysis has not read can name it.
	Exported bool
	// Shares says that it may refer to memory that a kernel can get in another
	// way, rather than only to memory that was made for it.
	Shares bool
}

// IsConstant reports whether the variable provably keeps its initial value.
func (v Variable) IsConstant() bool { return !v.Assigned && !v.Escapes && !v.Exported }

// A Source is one file for [FindVariables].
type Source struct {
	Syntax *ast.File
	Info   *types.Info
	// Mapped are the expressions whose data the file's directives may give a copy
	// on a device.
	Mapped []ast.Expr
}

// Variables is the result of [FindVariables].
type Variables struct {
	isStandard func(*types.Package) bool
	globals    map[string]*node     // by VariableName
	functions  map[string]*function // by full name
	locals     map[*types.Var]*node
	nodes      []*node
	foreign    *node // stands for memory that comes from unknown code
}

// A node is a variable, parameter or result in the flow graph.
type node struct {
	from, to []*node
	global   *types.Var // set for a package variable
	owner    *node      // a package variable that the node flows into

	// These marks spread against the edges.
	written bool // the program stores through it
	leaked  bool // unknown code may keep it
	exposed bool // it is handed out, but not kept: as a function's result, or to a package variable
	mapped  bool // a directive may map it
	holds   bool // a borrowed reference is stored in its memory
	// These marks spread along the edges.
	shared   bool // it may refer to memory that has another name
	borrowed bool // it may refer to memory that is mapped, or comes from unknown code

	stored []*node // what is stored in its memory

	assigned bool // the package variable itself is the target of an assignment
	touched  bool // outside init, the package variable is assigned or has its address taken
}

// A function is the nodes of a function's parameters, with the receiver first,
// and of its results.
type function struct{ params, results []*node }

// VariableName returns the name by which kernels know a package variable.
func VariableName(v *types.Var) string { return v.Pkg().Path() + "." + v.Name() }

// FindVariables analyses the given files, among which must be all those of each
// package whose variables will be asked about. A function in any other file
// lets its arguments escape, unless it is a known one of the standard library.
func FindVariables(sources []Source, isStandard func(*types.Package) bool) *Variables {
	g := &Variables{isStandard: isStandard, globals: map[string]*node{}, functions: map[string]*function{}, locals: map[*types.Var]*node{}}
	g.foreign = g.newNode()
	g.foreign.shared, g.foreign.borrowed = true, true
	var readers []*flowReader
	for _, s := range sources {
		r := &flowReader{Variables: g, Source: s}
		r.declareFunctions()
		readers = append(readers, r)
	}
	for _, r := range readers {
		r.read()
	}
	g.solve()
	return g
}

// Of returns what is known about v.
func (g *Variables) Of(v *types.Var) Variable {
	if sizeOf(v.Type()) == 0 {
		return Variable{}
	}
	n := g.globals[VariableName(v)]
	if n == nil {
		n = new(node)
	}
	found := Variable{Assigned: n.assigned || n.written, Escapes: n.leaked || n.exposed || n.shared}
	found.Shares = n.borrowed || n.holds || n.exposed
	found.Reassigned = n.touched && (found.Assigned || found.Escapes)
	// No program can import the standard library's internal packages.
	found.Exported = v.Exported() && !(g.isStandard(v.Pkg()) && isInternal(v.Pkg().Path()))
	return found
}

// Aliases returns the package variables whose memory the local variable v may
// refer to. In known, Assigned says that the memory may be written through v, and
// Escapes that v or its memory has yet other names.
func (g *Variables) Aliases(v *types.Var) (variables []*types.Var, known Variable) {
	start := g.locals[v]
	if start == nil {
		return nil, known
	}
	seen := map[*node]bool{}
	for work := []*node{start}; len(work) > 0; work = work[1:] {
		if n := work[0]; !seen[n] {
			seen[n] = true
			work = append(work, n.from...)
			if n.global != nil {
				variables = append(variables, n.global)
			}
		}
	}
	return variables, Variable{Assigned: start.written, Escapes: start.shared}
}

// IsHandedOut reports whether the local variable v may refer to memory that
// other code gets as a function's result, or through a package variable.
func (g *Variables) IsHandedOut(v *types.Var) bool {
	seen := map[*node]bool{nil: true, g.foreign: true}
	for work := []*node{g.locals[v]}; len(work) > 0; work = work[1:] {
		if n := work[0]; !seen[n] && n.global == nil {
			if n.exposed || n.leaked {
				return true
			}
			seen[n] = true
			work = append(work, n.from...)
		}
	}
	return false
}

func (g *Variables) newNode() *node {
	g.nodes = append(g.nodes, new(node))
	return g.nodes[len(g.nodes)-1]
}

// solve spreads the marks through the graph.
func (g *Variables) solve() {
	upstream := func(n *node) []*node { return n.from }
	g.spread(upstream, func(n *node) *bool { return &n.written })
	g.spread(upstream, func(n *node) *bool { return &n.leaked })
	g.spread(upstream, func(n *node) *bool { return &n.exposed })
	g.spread(upstream, func(n *node) *bool { return &n.mapped })
	for _, n := range g.nodes {
		n.shared = n.shared || n.leaked
		n.borrowed = n.borrowed || n.mapped
		if n.global != nil {
			g.claim(n, n)
		}
	}
	downstream := func(n *node) []*node { return n.to }
	g.spread(downstream, func(n *node) *bool { return &n.shared })
	g.spread(downstream, func(n *node) *bool { return &n.borrowed })
	for _, n := range g.nodes {
		n.holds = slices.ContainsFunc(n.stored, func(v *node) bool { return v.borrowed || v.global != nil || v.owner != nil })
	}
	g.spread(upstream, func(n *node) *bool { return &n.holds })
}

// spread sets a mark on every node that can be reached from a node that has it.
func (g *Variables) spread(next func(*node) []*node, mark func(*node) *bool) {
	work := slices.DeleteFunc(slices.Clone(g.nodes), func(n *node) bool { return !*mark(n) })
	for ; len(work) > 0; work = work[1:] {
		for _, n := range next(work[0]) {
			if !*mark(n) {
				*mark(n) = true
				work = append(work, n)
			}
		}
	}
}

// claim records that n and its sources flow into a package variable. A node
// that flows into two of them makes them aliases of each other.
func (g *Variables) claim(n, owner *node) {
	if n.owner != nil {
		n.shared = n.shared || n.owner != owner
		return
	}
	n.owner = owner
	for _, source := range n.from {
		g.claim(source, owner)
	}
}

// A flowReader adds one file to the flow graph.
type flowReader struct {
	*Variables
	Source
	results []*node // of the function that is being read
	inInit  bool    // the code runs only while its package is initialised
}

func (r *flowReader) node(v *types.Var) *node {
	if v.Kind() != types.PackageVar {
		if r.locals[v] == nil {
			r.locals[v] = r.newNode()
		}
		return r.locals[v]
	}
	name := VariableName(v)
	if r.globals[name] == nil {
		r.globals[name] = r.newNode()
		r.globals[name].global = v
	}
	return r.globals[name]
}

// signature returns the nodes of a function. Any caller may pass its arguments.
func (r *flowReader) signature(sig *types.Signature) *function {
	fn := new(function)
	for _, v := range parameters(sig) {
		fn.params = append(fn.params, r.node(v))
		r.flow(r.ifRefers(v.Type(), r.foreign), r.node(v))
	}
	for v := range sig.Results().Variables() {
		fn.results = append(fn.results, r.node(v))
	}
	return fn
}

func (r *flowReader) declareFunctions() {
	for _, decl := range r.Syntax.Decls {
		if decl, ok := decl.(*ast.FuncDecl); ok && decl.Body != nil {
			if obj, ok := r.Info.Defs[decl.Name].(*types.Func); ok && obj.Name() != "init" {
				r.functions[obj.FullName()] = r.signature(obj.Signature())
			}
		}
	}
}

func (r *flowReader) read() {
	for _, decl := range r.Syntax.Decls {
		fn, isFunc := decl.(*ast.FuncDecl)
		r.inInit = !isFunc || fn.Recv == nil && fn.Name.Name == "init"
		if !isFunc {
			r.statements(decl)
		} else if obj, ok := r.Info.Defs[fn.Name].(*types.Func); ok && fn.Body != nil {
			r.results = r.signature(obj.Signature()).results
			if obj.Exported() || fn.Recv != nil { // A method may be called through an interface.
				expose(r.results)
			}
			r.statements(fn.Body)
		}
	}
	for _, e := range r.Mapped {
		for _, n := range slices.Concat(r.storage(e), r.value(e)) {
			n.leaked, n.mapped = true, true
		}
	}
}

func leak(nodes []*node) {
	for _, n := range nodes {
		n.leaked = true
	}
}

func expose(nodes []*node) {
	for _, n := range nodes {
		n.exposed = true
	}
}

func write(nodes []*node) {
	for _, n := range nodes {
		n.written = true
	}
}

// flow adds an edge from each of the sources.
func (r *flowReader) flow(sources []*node, to *node) {
	sources = slices.DeleteFunc(slices.Clone(sources), func(n *node) bool { return n == to })
	for _, from := range sources {
		from.to = append(from.to, to)
		to.from = append(to.from, from)
	}
	if to.global != nil && to.global.Exported() {
		leak(sources)
	} else if to.global != nil {
		expose(sources)
	}
}

// ifRefers returns nodes if a value of type t can refer to memory that may be
// written, and otherwise nil.
func (r *flowReader) ifRefers(t types.Type, nodes ...*node) []*node {
	if t == nil || !canAlias(t) {
		return nil
	}
	return nodes
}

// statements reads the statements and declarations in root.
func (r *flowReader) statements(root ast.Node) {
	ast.Inspect(root, func(n ast.Node) bool {
		switch n := n.(type) {
		case ast.Expr:
			r.value(n)
		case *ast.AssignStmt:
			for i, v := range r.values(n.Rhs, len(n.Lhs)) {
				r.assign(n.Lhs[i], v)
			}
		case *ast.IncDecStmt:
			r.assign(n.X, nil)
		case *ast.ValueSpec:
			for i, v := range r.values(n.Values, len(n.Names)) {
				if variable, ok := r.Info.Defs[n.Names[i]].(*types.Var); ok && variable.Name() != "_" {
					r.flow(r.ifRefers(variable.Type(), v...), r.node(variable))
				}
			}
		case *ast.ReturnStmt:
			for i, v := range r.values(n.Results, len(r.results)) {
				r.flow(v, r.results[i])
			}
		case *ast.SendStmt:
			r.storeThrough(r.value(n.Chan), r.value(n.Value))
		case *ast.RangeStmt:
			r.rangeOver(n)
		case *ast.TypeSwitchStmt:
			r.typeSwitch(n)
		case *ast.TypeSpec, *ast.ImportSpec:
		default:
			return true
		}
		return false
	})
}

func (r *flowReader) rangeOver(s *ast.RangeStmt) {
	elements := r.value(s.X)
	if is[*types.Signature](r.Info.TypeOf(s.X)) {
		elements = []*node{r.foreign}
	}
	for _, e := range []ast.Expr{s.Key, s.Value} {
		if e != nil {
			r.assign(e, r.ifRefers(r.Info.TypeOf(e), elements...))
		}
	}
	r.statements(s.Body)
}

func (r *flowReader) typeSwitch(s *ast.TypeSwitchStmt) {
	if s.Init != nil {
		r.statements(s.Init)
	}
	var operand ast.Expr
	switch guard := s.Assign.(type) {
	case *ast.AssignStmt:
		operand = guard.Rhs[0]
	case *ast.ExprStmt:
		operand = guard.X
	}
	v := r.value(ast.Unparen(operand).(*ast.TypeAssertExpr).X)
	for _, clause := range s.Body.List {
		if variable, ok := r.Info.Implicits[clause].(*types.Var); ok {
			r.flow(v, r.node(variable))
		}
	}
	r.statements(s.Body)
}

// assign records an assignment of v to target.
func (r *flowReader) assign(target ast.Expr, v []*node) {
	if id, ok := ast.Unparen(target).(*ast.Ident); ok && id.Name == "_" {
		return
	}
	if index, ok := ast.Unparen(target).(*ast.IndexExpr); ok { // A map keeps its key.
		v = slices.Concat(v, r.ifRefers(r.Info.TypeOf(index.Index), r.storage(index.Index)...))
	}
	variable, through := r.place(target)
	r.storeThrough(through, v)
	if variable != nil {
		variable.assigned = true
		variable.touched = variable.touched || !r.inInit
		r.flow(v, variable)
	} else {
		leak(v)
	}
}

// storeThrough records a store of v into the memory that the references refer
// to. Other references to that memory can then reach v, so v escapes.
func (r *flowReader) storeThrough(references, v []*node) {
	write(references)
	if len(references) > 0 && len(v) > 0 {
		leak(v)
		leak(references)
		for _, n := range references {
			n.stored = append(n.stored, v...)
		}
	}
}

// place returns the variable that e is a part of, or else the references that e
// is reached through. It returns both for an element of a type parameter's
// value, which may be an array or a slice.
func (r *flowReader) place(e ast.Expr) (variable *node, through []*node) {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		if v, ok := r.Info.ObjectOf(e).(*types.Var); ok {
			return r.node(v), nil
		}
		return nil, nil
	case *ast.StarExpr:
		return nil, r.value(e.X)
	case *ast.SelectorExpr:
		if sel := r.Info.Selections[e]; sel == nil {
			return r.place(e.Sel)
		} else if sel.Indirect() {
			return nil, r.value(e.X)
		}
		return r.place(e.X)
	case *ast.IndexExpr:
		r.value(e.Index)
		return r.elements(e.X)
	}
	return nil, r.value(e)
}

// elements is like place, for the elements of x.
func (r *flowReader) elements(x ast.Expr) (variable *node, through []*node) {
	switch t := Core(r.Info.TypeOf(x)).(type) {
	case *types.Array, *types.TypeParam:
		variable, through = r.place(x)
		if variable != nil && isTypeParam(t) {
			through = []*node{variable}
		}
		return variable, through
	}
	return nil, r.value(x)
}

// storage returns the nodes whose memory e lies in.
func (r *flowReader) storage(e ast.Expr) []*node {
	variable, through := r.place(e)
	if variable != nil {
		return append(through, variable)
	}
	return through
}

// address returns the value of a reference to a place.
func (r *flowReader) address(variable *node, through []*node) []*node {
	if variable == nil {
		return through
	}
	variable.touched = variable.touched || !r.inInit
	return append(through, variable)
}

// values evaluates a list of n expressions, or one expression with n values.
func (r *flowReader) values(list []ast.Expr, n int) (values [][]*node) {
	if len(list) == 1 && n > 1 {
		if call, ok := ast.Unparen(list[0]).(*ast.CallExpr); ok {
			return slices.Repeat([][]*node{r.call(call)}, n)
		}
		return [][]*node{r.value(list[0]), nil} // The second is the bool of a comma-ok expression.
	}
	for _, e := range list {
		values = append(values, r.value(e))
	}
	return values
}

// value evaluates e, and returns the nodes whose memory the result may refer to.
func (r *flowReader) value(e ast.Expr) []*node {
	if tv := r.Info.Types[e]; e == nil || tv.IsType() || tv.Value != nil {
		return nil
	}
	return r.ifRefers(r.Info.TypeOf(e), r.compute(e)...)
}

func (r *flowReader) compute(e ast.Expr) (v []*node) {
	switch e := e.(type) {
	case *ast.ParenExpr:
		return r.value(e.X)
	case *ast.Ident:
		if fn, ok := r.Info.Uses[e].(*types.Func); ok && r.functionOf(fn) != nil { // Anything may call a func value.
			expose(r.functionOf(fn).results)
		}
		return r.storage(e)
	case *ast.SelectorExpr:
		sel := r.Info.Selections[e]
		if sel == nil {
			return r.compute(e.Sel)
		} else if sel.Kind() == types.MethodVal {
			leak(r.receiver(e.X, sel))
		} else if sel.Kind() == types.FieldVal {
			return r.storage(e)
		}
	case *ast.StarExpr, *ast.IndexExpr:
		if index, ok := e.(*ast.IndexExpr); ok && is[*types.Signature](r.Info.TypeOf(index.X)) {
			return r.value(index.X)
		}
		return r.storage(e)
	case *ast.IndexListExpr:
		return r.value(e.X)
	case *ast.SliceExpr:
		r.values([]ast.Expr{e.Low, e.High, e.Max}, 3)
		return r.address(r.elements(e.X))
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return r.address(r.place(e.X))
		}
		return r.value(e.X)
	case *ast.BinaryExpr:
		r.value(e.X)
		r.value(e.Y)
	case *ast.TypeAssertExpr:
		return r.value(e.X)
	case *ast.KeyValueExpr:
		if key, ok := e.Key.(*ast.Ident); !ok || !isField(r.Info.Uses[key]) {
			v = r.value(e.Key)
		}
		return slices.Concat(v, r.value(e.Value))
	case *ast.CompositeLit:
		for _, element := range e.Elts {
			if pair, ok := element.(*ast.KeyValueExpr); ok {
				v = append(v, r.compute(pair)...)
			} else {
				v = append(v, r.value(element)...)
			}
		}
	case *ast.FuncLit:
		r.literal(e)
	case *ast.CallExpr:
		return r.call(e)
	}
	return v
}

func isField(obj types.Object) bool {
	v, ok := obj.(*types.Var)
	return ok && v.IsField()
}

// literal reads a function literal, which any code may call at any time.
func (r *flowReader) literal(e *ast.FuncLit) {
	results, inInit := r.results, r.inInit
	r.results, r.inInit = r.signature(r.Info.TypeOf(e).(*types.Signature)).results, false
	expose(r.results)
	r.statements(e.Body)
	r.results, r.inInit = results, inInit
}

func (r *flowReader) functionOf(fn *types.Func) *function { return r.functions[fn.Origin().FullName()] }

// receiver returns the receiver argument of the method sel of x.
func (r *flowReader) receiver(x ast.Expr, sel *types.Selection) []*node {
	wanted := sel.Obj().(*types.Func).Signature().Recv().Type()
	if is[*types.Pointer](wanted) && !is[*types.Pointer](r.Info.TypeOf(x)) {
		return r.address(r.place(x))
	}
	return r.ifRefers(wanted, r.value(x)...)
}

// call returns the union of the results of a call.
func (r *flowReader) call(e *ast.CallExpr) []*node {
	if r.Info.Types[e.Fun].IsType() {
		v := r.value(e.Args[0])
		if isUnsafePointer(r.Info.TypeOf(e)) {
			leak(v)
			return []*node{r.foreign}
		}
		return v
	}
	count := len(e.Args)
	if count == 1 {
		if tuple, ok := r.Info.TypeOf(e.Args[0]).(*types.Tuple); ok {
			count = tuple.Len()
		}
	}
	args := r.values(e.Args, count)
	callee := typeutil.Callee(r.Info, e)
	if builtin, ok := callee.(*types.Builtin); ok {
		return r.builtin(builtin.Name(), e, args)
	}
	fn, isStatic := callee.(*types.Func)
	selector, _ := WithoutTypeArgs(r.Info, e.Fun).(*ast.SelectorExpr)
	if sel := r.Info.Selections[selector]; !isStatic || sel != nil && sel.Kind() != types.MethodVal {
		r.value(e.Fun)
		leak(slices.Concat(args...))
		return []*node{r.foreign}
	} else if sel != nil {
		args = slices.Insert(args, 0, r.receiver(selector.X, sel))
	}
	if known := r.functionOf(fn); known != nil {
		for i, v := range args {
			r.flow(v, known.params[min(i, len(known.params)-1)])
		}
		return known.results
	}
	o := opaqueOf(r.isStandard, fn)
	for i, v := range args {
		i = min(i, len(o.params)-1)
		if !o.onlyInspects(i) {
			leak(v)
		}
		if !o.isAbstract() && (o.writes(i) || o.rearranges()) {
			write(v)
		}
	}
	return []*node{r.foreign}
}

// builtin returns the result of a call of a built-in function.
func (r *flowReader) builtin(name string, e *ast.CallExpr, args [][]*node) []*node {
	all := slices.Concat(args...)
	switch name {
	case "len", "cap", "make", "min", "max", "complex", "real", "imag", "print", "println":
		return nil
	case "new":
		return all
	case "clear", "delete", "close":
		write(args[0])
		return nil
	case "append", "copy":
		added := slices.Concat(args[1:]...)
		if s, ok := Core(r.Info.TypeOf(e.Args[0])).(*types.Slice); ok {
			added = r.ifRefers(s.Elem(), added...)
		}
		r.storeThrough(args[0], added)
		return slices.Concat(args[0], added)
	}
	leak(all) // panic, recover and package unsafe
	return []*node{r.foreign}
}
