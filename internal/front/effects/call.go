package effects

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// A closure is an abstract func value.
type closure struct {
	frame *frame // the frame that created the value
	at    ast.Node
	arity int

	// One of the next four groups of fields is set.

	// A function literal, or the body of a range-over-func loop:
	params  [][]*location
	results []*location
	// A declared function, with its receiver if it is a method value:
	declared *types.Func
	receiver *location
	// A method expression:
	method *types.Selection
	// An iterator from the standard library, and the values that it yields:
	yields *location

	called context  // the contexts of its calls
	given  location // the arguments that code without source may call it with
	ran    int      // the last round in which callBack analysed it
}

// closure returns the closure for a site, creating it on first use.
func (f *frame) closure(at site, t types.Type) *closure {
	if f.closures[at] == nil {
		f.closures[at] = &closure{frame: f, at: at.node, arity: Core(t).(*types.Signature).Params().Len()}
	}
	return f.closures[at]
}

// callBack analyses a call of c by code without source, which may pass given
// for any parameter. The results escape.
func (c *closure) callBack(given value) {
	f := c.frame
	f.add(&c.given.stored, given)
	if c.ran != f.round {
		c.ran = f.round
		args := slices.Repeat([]value{{{at: &c.given}}}, c.arity)
		f.escape(slices.Concat(f.callValue(value{{fn: c}}, args, c.at)...), true)
	}
}

// callBackAll is callBack for each function that the value functions may be.
func (a *analysis) callBackAll(functions, given value) {
	for _, t := range a.expand(functions) {
		if t.fn != nil {
			t.fn.callBack(given)
		} else if t.isCopy() && t.at.isFunc() {
			a.callBackHostFuncs(t.at, t.at.typ, given)
		} else if t.isCopy() && t.at.unknown {
			a.escape(given, true)
		}
	}
}

// A callKey identifies a callee at one call site.
type callKey struct {
	at   ast.Node
	decl *ast.FuncDecl
}

// maxFrames bounds the work on a program with very many call chains. Beyond it,
// a function has one frame for all its callers, which is less precise but still
// sound.
const maxFrames = 1000

// signature returns the variables of a function's parameters and results.
func (f *frame) signature(t *ast.FuncType) (params [][]*location, results []*location) {
	each := func(list *ast.FieldList, add func(*location)) {
		for i := 0; list != nil && i < len(list.List); i++ {
			field := list.List[i]
			for _, name := range field.Names {
				add(f.variable(f.info.Defs[name]))
			}
			if len(field.Names) == 0 {
				add(f.site(field, 0))
			}
		}
	}
	each(t.Params, func(l *location) { params = append(params, []*location{l}) })
	each(t.Results, func(l *location) { results = append(results, l) })
	return params, results
}

// functionLiteral analyses the body of a literal, in the frame of the function
// around it, and returns its closure.
func (f *frame) functionLiteral(e *ast.FuncLit) *closure {
	c := f.closure(site{e, 0}, f.info.TypeOf(e))
	c.params, c.results = f.signature(e.Type)
	outer := f.results
	f.results = c.results
	f.within(c.called, func() { f.statement(e.Body) })
	f.results = outer
	return c
}

// functionValue evaluates an expression that names a function or method without
// calling it.
func (f *frame) functionValue(e ast.Expr) value {
	fn, ok := typeutil.Callee(f.info, &ast.CallExpr{Fun: e}).(*types.Func)
	if !ok {
		return nil
	}
	c := f.closure(site{e, 0}, f.info.TypeOf(e))
	selector, _ := WithoutTypeArgs(f.info, e).(*ast.SelectorExpr)
	switch sel := f.info.Selections[selector]; {
	case sel == nil:
		c.declared = fn
	case sel.Kind() == types.MethodVal:
		c.declared, c.receiver = fn, f.site(e, 1)
		f.add(&c.receiver.stored, f.receiver(f.places(selector.X), f.info.TypeOf(selector.X), sel, e.Pos()))
	default:
		c.method = sel
	}
	return value{{fn: c}}
}

// receiver returns the receiver argument for the method sel, selected from an
// operand of type t that lies in any of the places. It takes the address or
// dereferences as Go does.
func (f *frame) receiver(places []*location, t types.Type, sel *types.Selection, pos token.Pos) value {
	places, t = f.descend(places, t, sel.Index()[:len(sel.Index())-1], pos)
	for _, l := range places {
		f.checkReachable(l, pos)
	}
	f.noteGlobalInterface(places, t)
	switch wanted := sel.Obj().(*types.Func).Signature().Recv().Type(); {
	case types.IsInterface(wanted):
	case is[*types.Pointer](wanted) && !is[*types.Pointer](t):
		return addresses(places)
	case is[*types.Pointer](t) && !is[*types.Pointer](wanted):
		places = f.deref(f.load(places, pos))
	}
	return f.load(places, pos)
}

// call returns the values of a call's results.
func (f *frame) call(e *ast.CallExpr) []value {
	if f.info.Types[e].Value != nil {
		return []value{f.value(e)}
	}
	t := f.info.TypeOf(e)
	results := []types.Type{t}
	if tuple, ok := t.(*types.Tuple); ok {
		results = nil
		for v := range tuple.Variables() {
			results = append(results, v.Type())
		}
	}
	var values []value
	for _, t := range results {
		values = append(values, f.typeOfValue(t))
	}
	return merge(values, f.apply(e))
}

// merge returns the union of two lists of results, position by position.
func merge(results, others []value) []value {
	for i, v := range others {
		if i == len(results) {
			results = append(results, nil)
		}
		results[i] = slices.Concat(results[i], v)
	}
	return results
}

// apply analyses a conversion, a call of a builtin, or a call of a function.
func (f *frame) apply(e *ast.CallExpr) []value {
	if f.info.Types[e.Fun].IsType() {
		return []value{f.convert(e)}
	}
	callee := typeutil.Callee(f.info, e)
	if builtin, ok := callee.(*types.Builtin); ok {
		return []value{f.builtin(builtin.Name(), e)}
	}
	args := f.values(e.Args)
	if sig, ok := Core(f.info.TypeOf(e.Fun)).(*types.Signature); ok && sig.Variadic() && !e.Ellipsis.IsValid() {
		fixed, rest := min(sig.Params().Len()-1, len(args)), f.site(e, 1)
		f.add(&rest.stored, slices.Concat(args[fixed:]...))
		args = append(args[:fixed], addresses([]*location{rest}))
	}
	fn, ok := callee.(*types.Func)
	selector, _ := WithoutTypeArgs(f.info, e.Fun).(*ast.SelectorExpr)
	switch sel := f.info.Selections[selector]; {
	case !ok || sel != nil && sel.Kind() != types.MethodVal:
		return f.callValue(f.value(e.Fun), args, e)
	case sel != nil:
		args = slices.Insert(args, 0, f.receiver(f.places(selector.X), f.info.TypeOf(selector.X), sel, selector.Pos()))
	}
	return f.callFunc(fn, args, e)
}

// callValue analyses a call of each function that callee may be.
func (f *frame) callValue(callee value, args []value, at ast.Node) (results []value) {
	for _, t := range f.expand(callee) {
		switch c := t.fn; {
		case t.isCopy() && (t.at.isFunc() || f.holdsFuncs(t.at) && f.calledType(at) != nil):
			results = merge(results, f.callHostFuncs(t.at, f.calledType(at), args))
		case t.isCopy() && t.at.unknown:
			f.checkUnknownCall(t.at, args, at.Pos())
			f.escape(slices.Concat(args...), true)
			f.noteUnseenCode(slices.Concat(args...), "a func value", at.Pos())
			if loop, ok := at.(*ast.RangeStmt); ok {
				addNew(&f.kernel.Unknown.Signatures, Core(f.info.TypeOf(loop.X)))
			}
			if call, ok := at.(*ast.CallExpr); ok {
				if sig, ok := Core(f.info.TypeOf(call.Fun)).(*types.Signature); ok {
					addNew(&f.kernel.Unknown.Signatures, types.Type(sig))
					results = merge(results, slices.Repeat([]value{f.unknown}, sig.Results().Len()))
				}
			}
		case c == nil:
		case c.yields != nil:
			f.callBackAll(slices.Concat(args...), value{{at: c.yields}})
		case c.method != nil:
			results = merge(results, f.callMethod(c.method, args, at))
		case c.receiver != nil:
			addNew(&f.kernel.Indirect, c.declared)
			results = merge(results, f.callFunc(c.declared, slices.Concat([]value{{{at: c.receiver}}}, args), at))
		case c.declared != nil:
			addNew(&f.kernel.Indirect, c.declared)
			results = merge(results, f.callFunc(c.declared, args, at))
		default:
			f.inherit(&c.called)
			results = merge(results, c.frame.passArguments(c.params, c.results, args, at))
		}
	}
	return results
}

type methodKey struct {
	at       ast.Node
	receiver types.Type
	method   types.Object
}

// A methodCall is the state of an indirect method call, whose receiver is a
// value rather than a variable.
type methodCall struct {
	receiver location
	running  bool // stops the recursion when types that embed interfaces wrap each other
	// These have the other arguments and the results of all calls, for those that the recursion has stopped.
	args, results []*location
}

// callMethod calls a method on the first of args.
func (f *frame) callMethod(sel *types.Selection, args []value, at ast.Node) []value {
	if len(args) == 0 {
		return nil // The call cannot happen: this method only shares a location with the real callee.
	}
	key := methodKey{at, sel.Recv(), sel.Obj()}
	if f.methods[key] == nil {
		f.methods[key] = new(methodCall)
	}
	m := f.methods[key]
	f.add(&m.receiver.stored, args[0])
	if m.running {
		f.join(&m.args, args[1:])
		return f.join(&m.results, nil)
	}
	addNew(&f.kernel.Indirect, sel.Obj().(*types.Func))
	m.running = true
	defer func() { m.running = false }()
	receiver := f.receiver([]*location{&m.receiver}, sel.Recv(), sel, at.Pos())
	return f.join(&m.results, f.callFunc(sel.Obj().(*types.Func), slices.Concat([]value{receiver}, f.join(&m.args, args[1:])), at))
}

// join stores each of the values in the location at its position, and returns what the locations hold.
func (a *analysis) join(list *[]*location, values []value) (all []value) {
	for i, v := range values {
		if i == len(*list) {
			*list, a.changed = append(*list, new(location)), true
		}
		a.add(&(*list)[i].stored, v)
	}
	for _, l := range *list {
		all = append(all, slices.Clip(l.stored))
	}
	return all
}

// passArguments stores args in the parameters, and returns the values of the
// results.
func (f *frame) passArguments(params [][]*location, results []*location, args []value, at ast.Node) (values []value) {
	for i := range min(len(params), len(args)) {
		f.store(params[i], args[i], at)
	}
	for _, l := range results {
		values = append(values, value{{at: l}})
	}
	return values
}

// callFunc calls a declared function. A receiver is the first of args.
func (f *frame) callFunc(fn *types.Func, args []value, at ast.Node) []value {
	source := f.program.Func(fn)
	if source == nil || source.Decl.Body == nil {
		return f.callOpaque(fn, args, at)
	}
	callee := f.frameFor(source, at)
	params, results := callee.signature(source.Decl.Type)
	if source.Decl.Recv != nil {
		receiver, _ := callee.signature(&ast.FuncType{Params: source.Decl.Recv})
		params = append(receiver, params...)
	}
	values := callee.passArguments(params, results, args, at)
	f.inherit(&callee.called)
	if callee.ran != f.round {
		callee.ran, callee.results = f.round, results
		f.within(callee.called, func() { callee.statement(source.Decl.Body) })
		for _, e := range source.Clauses {
			f.escape(callee.value(e), false)
		}
	}
	return values
}

// frameFor returns the frame of the callee at a call site. A recursive call
// reuses the frame that the function already has in the chain of callers.
func (f *frame) frameFor(source *Func, at ast.Node) *frame {
	key := callKey{at, source.Decl}
	callee := f.callees[key]
	for outer := f; callee == nil && outer != nil; outer = outer.caller {
		if outer.decl == source.Decl {
			callee = outer
		}
	}
	if callee == nil && f.frames >= maxFrames {
		callee = f.shared[source.Decl]
	}
	if callee == nil {
		callee = f.newFrame(source.Info, source.Decl, f)
		callee.typeArgs = f.typeArgsAt(at, source)
		f.shared[source.Decl] = callee
	} else if f.callees[key] == nil && len(callee.typeArgs) > 0 { // This call may have other type arguments.
		callee.typeArgs, f.changed = nil, true
	}
	f.callees[key] = callee
	return callee
}

// convert evaluates a conversion.
func (f *frame) convert(e *ast.CallExpr) value {
	if p := f.reinterpreted(e); p != nil {
		return f.viewAs(p, sizeOf(pointeeType(f.info.TypeOf(e))))
	} else if isUnsafePointer(f.info.TypeOf(e)) {
		if _, isSum := ast.Unparen(e.Args[0]).(*ast.BinaryExpr); isSum { // unsafe.Pointer(uintptr(p) + offset)
			f.offsetPointer()
		}
		return f.viewAs(e.Args[0], unknownExtent)
	}
	v := f.value(e.Args[0])
	_, fromSlice := Core(f.info.TypeOf(e.Args[0])).(*types.Slice)
	switch Core(f.info.TypeOf(e)).(type) {
	case *types.Basic:
		f.escape(v, false)
		if isUnsafePointer(f.info.TypeOf(e.Args[0])) { // The program may compare the address as a number.
			f.note(f.targets(v), Compares)
		}
	case *types.Array:
		if fromSlice {
			return f.load(f.deref(v), e.Pos())
		}
	}
	return v
}

// appendInPlace records that a call of append may store added in the array of slice.
func (f *frame) appendInPlace(slice, added value, call *ast.CallExpr) {
	for _, t := range f.expand(slice) {
		switch l := t.at; {
		case l == nil:
		case t.address || l.global != nil || l.owner != nil: // An address comes from reslicing, which may have made room.
			f.store(f.deref(value{t}), added, call)
		case l.unknown:
			f.escape(added, false)
		case l.pointee() != nil:
			f.storeInCapacity(l.pointee(), added, call.Pos())
			if f.context&inCritical != 0 {
				f.note([]*location{l}, Synchronises)
			}
		}
	}
}

// builtin evaluates a call of a built-in function.
func (f *frame) builtin(name string, e *ast.CallExpr) value {
	if (name == "Slice" || name == "String") && len(e.Args) == 2 {
		return f.viewAsSlice(e)
	}
	args := f.values(e.Args)
	fresh := f.site(e, 1)
	switch name {
	case "len":
		f.deref(args[0])
	case "cap":
		f.noteCapacity(e.Args[0], f.deref(args[0]), Grows)
	case "new", "make":
		if name == "new" {
			f.add(&fresh.stored, args[0])
		}
		return addresses([]*location{fresh})
	case "clear":
		f.store(f.deref(args[0]), nil, e)
	case "copy":
		f.store(f.deref(args[0]), f.load(f.deref(args[1]), e.Pos()), e)
	case "append":
		old, added := f.deref(args[0]), slices.Concat(args[1:]...)
		if e.Ellipsis.IsValid() {
			added = f.load(f.deref(added), e.Pos())
		}
		f.add(&fresh.stored, append(f.load(old, e.Pos()), added...))
		f.escape(f.load(old, e.Pos()), false)
		f.note(old, Grows)
		f.appendInPlace(args[0], added, e)
		return addresses(append(old, fresh))
	case "delete":
		f.store(f.deref(args[0]), nil, e)
		if len(e.Args) == 2 {
			f.addKey(f.deref(args[0]), e.Args[1])
		}
		f.escape(args[1], false)
	case "close":
		f.noteBlocking(e.Pos(), "it closes a channel")
		f.escape(args[0], false)
	case "min", "max", "complex", "real", "imag", "print", "println":
		f.escape(slices.Concat(args...), false)
	case "panic":
		f.escape(args[0], false)
		f.add(&f.thrown.stored, args[0])
	case "recover":
		return append(value{{at: &f.thrown}}, f.unknown...)
	default: // package unsafe
		f.escape(slices.Concat(args...), true)
		f.add(&f.punned, slices.Concat(args...))
		f.note(f.targets(slices.Concat(args...)), Reinterprets|Grows)
		if name == "Add" {
			f.offsetPointer()
		}
		return f.unknown
	}
	return nil
}
