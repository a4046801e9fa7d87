package effects

import (
	"go/ast"
	"go/token"
	"go/types"
	"reflect"
	"slices"
)

// [AnalyzeDynamic] takes each func value of the host to hold one of the functions that the program uses as values.
// Like a dynamic type, such a function has one frame for each root that it is reached from, and what its closures hold
// lies in that root's boxes.

// A HostFunc is a function that the host's code uses as a value.
type HostFunc struct {
	Info *types.Info
	// Expr is a literal, a method value or expression, or the name of a function.
	Expr      ast.Expr
	Signature *types.Signature
	// Free are the free variables of a literal.
	Free []*types.Var
}

// HostFuncs answers questions about the host's func values.
type HostFuncs interface {
	// All returns the functions that they may hold.
	All() []*HostFunc
	// Objection says why no launch can call f on a copy, whatever its effects are. It is zero if there is no reason.
	Objection(f *HostFunc) Cause
	// LooksInto reports whether a launch must look at the func values in a package variable, and can.
	LooksInto(v *types.Var) bool
}

// funcState is the part of a dynamicState that follows func values.
type funcState struct {
	hostCalls   map[hostCallKey]*hostCall
	runningFunc *HostFunc // the function that is being analysed, or nil
}

type hostCallKey struct {
	fn     *HostFunc
	root   *Root
	global *location
}

// A hostCall stands for all the calls of one function through one root or package variable.
type hostCall struct {
	*frame
	receiver      *location
	args, results []*location
}

// isFunc reports whether l is a func value of the host that the analysis follows.
func (l *location) isFunc() bool { return l.follows && !l.hostOnly && is[*types.Signature](l.typ) }

// holdsFuncs reports whether l is a package variable whose func values the analysis follows.
func (a *analysis) holdsFuncs(l *location) bool {
	return a.dynamic != nil && l.global != nil && a.dynamic.funcs.LooksInto(l.global.Var)
}

// calledType returns the type of the func value that a call or a range loop calls, or nil for any other node.
func (f *frame) calledType(at ast.Node) types.Type {
	switch at := at.(type) {
	case *ast.CallExpr:
		return f.info.TypeOf(at.Fun)
	case *ast.RangeStmt:
		return f.info.TypeOf(at.X)
	}
	return nil
}

// callHostFuncs analyses a call of a func value of type t in l, which is host data or a package variable.
func (a *analysis) callHostFuncs(l *location, t types.Type, args []value) (results []value) {
	d, key := a.dynamic, hostCallKey{root: l.root}
	if l.global != nil {
		key.global = l
		addNew(&d.Holders, l.global.Var)
	} else {
		t = l.typ
	}
	a.useInterface(t).Called = true
	outer, outerFunc := d.running, d.runningFunc
	for _, key.fn = range d.funcs.All() {
		if !a.mayBeSameFunc(key.fn.Signature, Core(t).(*types.Signature)) {
			continue
		}
		if cause := d.funcs.Objection(key.fn); cause.What != "" {
			d.refuseFunc(key.fn, cause)
		}
		if !d.isRefused(key.fn) {
			addNew(&d.Funcs, key.fn)
			d.running, d.runningFunc = nil, key.fn
			results = merge(results, a.hostCall(key).call(key.fn, args))
		}
	}
	d.running, d.runningFunc = outer, outerFunc
	return results
}

// callBackHostFuncs is callHostFuncs for a call by code without source, which may pass given for any parameter.
func (a *analysis) callBackHostFuncs(l *location, t types.Type, given value) {
	args := slices.Repeat([]value{given}, Core(t).(*types.Signature).Params().Len())
	a.escape(slices.Concat(a.callHostFuncs(l, t, args)...), true)
}

func (d *candidateSet) isRefused(fn *HostFunc) bool {
	return slices.ContainsFunc(d.refusals, func(r Refusal) bool { return r.Func == fn })
}

func (d *candidateSet) refuseFunc(fn *HostFunc, cause Cause) {
	if !d.isRefused(fn) {
		d.refusals = append(d.refusals, Refusal{Func: fn, Cause: cause})
	}
}

// hostCall returns the hostCall for a key, creating it on first use.
func (a *analysis) hostCall(key hostCallKey) *hostCall {
	d := a.dynamic
	if d.hostCalls[key] != nil {
		return d.hostCalls[key]
	} else if d.hostCalls == nil {
		d.hostCalls = map[hostCallKey]*hostCall{}
	}
	captured := func(name string, t types.Type) *location {
		if key.global != nil {
			return key.global
		}
		box := a.topLocation(key.root, name, t)
		box.capturedBy = key.fn
		if key.root != nil {
			key.root.boxes = append(key.root.boxes, box)
		}
		return box
	}
	c := &hostCall{frame: a.newFrame(key.fn.Info, nil, nil)}
	for _, v := range key.fn.Free {
		c.variables[v] = captured(v.Name(), v.Type())
	}
	if sel := key.fn.selection(); sel != nil && sel.Kind() == types.MethodVal {
		c.receiver = captured(types.ExprString(key.fn.Expr.(*ast.SelectorExpr).X), sel.Obj().(*types.Func).Signature().Recv().Type())
	}
	d.hostCalls[key] = c
	return c
}

// selection returns that of a method value or a method expression, and otherwise nil.
func (fn *HostFunc) selection() *types.Selection {
	selector, _ := fn.Expr.(*ast.SelectorExpr)
	return fn.Info.Selections[selector]
}

// call analyses one more call. The function itself is analysed once in each round.
func (c *hostCall) call(fn *HostFunc, args []value) []value {
	args = c.join(&c.args, args)
	c.inherit(&c.called)
	if c.ran == c.round {
		return c.join(&c.results, nil)
	}
	c.ran = c.round
	var results []value
	c.within(c.called, func() {
		callee := c.compute
		if c.receiver != nil {
			callee = c.boundMethod
		}
		results = c.callValue(callee(fn.Expr), args, fn.Expr)
	})
	return c.join(&c.results, results)
}

// boundMethod evaluates the method value e, whose receiver the host has bound.
func (c *hostCall) boundMethod(e ast.Expr) value {
	bound := c.closure(site{e, 0}, c.info.TypeOf(e))
	bound.declared, bound.receiver = c.info.Selections[e.(*ast.SelectorExpr)].Obj().(*types.Func), c.site(e, 1)
	t := bound.declared.Signature().Recv().Type()
	c.add(&bound.receiver.stored, append(c.load([]*location{c.receiver}, e.Pos()), c.typeTerm(t)...))
	c.noteGlobalInterface([]*location{c.receiver}, t)
	return value{{fn: bound}}
}

// mayBeSameFunc reports whether two signatures are the same for some type arguments that the program has.
func (a *analysis) mayBeSameFunc(x, y *types.Signature) bool {
	alike := func(x, y *types.Tuple) bool {
		return slices.EqualFunc(slices.Collect(x.Variables()), slices.Collect(y.Variables()), func(v, w *types.Var) bool {
			return a.mayBeIdentical(v.Type(), w.Type(), maxTypeDepth)
		})
	}
	return x.Variadic() == y.Variadic() && alike(x.Params(), y.Params()) && alike(x.Results(), y.Results())
}

// maxTypeDepth is how many levels of a type mayBeIdentical compares.
const maxTypeDepth = 5

// mayBeIdentical is mayBeSameFunc for any types. It goes by names, which holds across the variants of a package too.
func (a *analysis) mayBeIdentical(x, y types.Type, depth int) bool {
	x, y = types.Unalias(x), types.Unalias(y)
	if isTypeParam(y) {
		x, y = y, x
	}
	param, isParam := x.(*types.TypeParam)
	switch {
	case depth == 0:
		return true
	case isParam:
		list, complete := a.program.TypeArguments(param)
		return !complete || slices.ContainsFunc(list, func(t types.Type) bool { return a.mayBeIdentical(t, y, depth-1) })
	case reflect.TypeOf(x) != reflect.TypeOf(y):
		return false
	}
	switch x := x.(type) {
	case *types.Basic:
		return types.Identical(x, y)
	case *types.Named:
		one, other := x.Obj(), y.(*types.Named).Obj()
		return one.Name() == other.Name() && (one.Pkg() == nil || other.Pkg() == nil || one.Pkg().Path() == other.Pkg().Path())
	case interface{ Elem() types.Type }:
		return a.mayBeIdentical(x.Elem(), y.(interface{ Elem() types.Type }).Elem(), depth-1)
	}
	return true
}

// A generic kernel may pass its data to a function of the host that knows the type argument. The location then lacks the
// types of what that function uses, so the function's own expressions must tell what a copy cannot support.

// isUntyped reports whether a function of the host may know more about the type of l than the analysis does.
func (a *analysis) isUntyped(l *location) bool {
	return a.dynamic != nil && a.dynamic.runningFunc != nil && l.isHost() && (l.typ == anything || isOpen(l.typ))
}

// checkUntyped checks a use of l. what says why the part that is used stays on the host, or is "".
func (a *analysis) checkUntyped(l *location, what string, pos token.Pos) {
	if what != "" && a.isUntyped(l) {
		a.object(causef(pos, "", "it uses a part of %s that is %s", l.name, what))
	}
}

// checkUntypedStore checks a store into l.
func (f *frame) checkUntypedStore(l *location, at ast.Node) {
	if l.typ != anything || !f.isUntyped(l) {
		return
	}
	if t := f.storedType(at); t == nil || isMoreThanNumbers(t) {
		f.object(causef(at.Pos(), "", "it may store a reference in %s", l.name))
	}
}

// checkCapturedGeneric checks a use of a closure's data l, in which the type parameter t occurs.
func (a *analysis) checkCapturedGeneric(l *location, t types.Type, kind GenericKind) {
	list, complete := a.program.TypeArguments(types.Unalias(t).(*types.TypeParam))
	unfit := func(t types.Type) bool { return HasHostOnlyParts(t) || (kind == Stored || kind == Kept) && mayRefer(t) }
	if !complete || slices.ContainsFunc(list, unfit) {
		a.dynamic.refuseFunc(l.capturedBy, causef(l.capturedBy.Expr.Pos(), "", "it uses %s, whose type %v may need the host's own memory", l.name, t))
	}
}
