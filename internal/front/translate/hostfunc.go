package translate

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/effects"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// This file finds the functions that the host's func values may hold. describe.go makes those that a kernel may call
// known to the runtime.

// A hostFunc is a function that code outside kernels uses as a value.
type hostFunc struct {
	effects.HostFunc
	file  *file
	owner *ast.FuncDecl // the declaration around it, or nil
	// names are those that the runtime may give it, without type arguments. Only a command's functions have two.
	names       []string
	isDescribed bool
	objection   *effects.Cause // the cache of kernelFuncs.Objection
}

// kernelFuncs is the [effects.HostFuncs] of the kernels in one file.
type kernelFuncs struct{ *file }

// All leaves out the literals and method values that the runtime cannot be told about. Generated files also leave
// out their importers, which they cannot know.
func (f kernelFuncs) All() []*effects.HostFunc {
	if f.callable == nil {
		f.callable = []*effects.HostFunc{}
		for _, h := range f.allHostFuncs() {
			if (f.style != Standalone || f.dependsOn(h.file.Types)) && (!h.needsDescription() || h.describer().canDescribeFor(f.file)) {
				f.callable = append(f.callable, &h.HostFunc)
			}
		}
	}
	return f.callable
}

func (f kernelFuncs) Objection(fn *effects.HostFunc) effects.Cause {
	h := f.hostFuncs[fn.Expr]
	if h.objection == nil {
		h.objection = new(f.objectionTo(h))
	}
	return *h.objection
}

func (f kernelFuncs) objectionTo(h *hostFunc) effects.Cause {
	code := new(summary)
	h.file.summarise(h.Expr, code, nil)
	if declared, _ := h.declared(); declared != nil {
		code = &summary{calls: []reference[*types.Func]{{obj: declared}}, usesThread: queryOf(declared) != ""}
	}
	seen := map[*summary]bool{}
	for work := []*summary{code}; len(work) > 0; work = work[1:] {
		if c := work[0]; c.hostConstruct.IsValid() {
			return effects.Cause{Pos: c.hostConstruct, What: "it has a directive that cannot run inside a kernel"}
		} else if f.usesThread(c) {
			return effects.Cause{Pos: h.Expr.Pos(), What: "it uses a declare target variable, a team or thread query, or a directive, and gets no thread through a func value"}
		}
		for _, call := range work[0].calls {
			if callee := f.functionOf(call.obj); callee != nil && !seen[callee.summary] {
				seen[callee.summary] = true
				work = append(work, callee.summary)
			}
		}
	}
	return effects.Cause{}
}

// LooksInto is false for a constant table of functions, which holds no closure and is compiled into the kernel.
func (f kernelFuncs) LooksInto(v *types.Var) bool {
	g := f.globalOf(v)
	return g != nil && effects.MayHoldFunc(v.Type()) && (!f.variables.Of(v).IsConstant() || !g.file.isStatic(g.spec.Values...))
}

// isStatic reports whether expressions consist of constants, functions and composite literals other than maps.
func (f *file) isStatic(list ...ast.Expr) bool {
	return !slices.ContainsFunc(list, func(e ast.Expr) bool {
		if tv := f.Info.Types[e]; tv.Value != nil || tv.IsNil() {
			return false
		}
		switch e := ast.Unparen(e).(type) {
		case *ast.FuncLit:
			return false
		case *ast.UnaryExpr:
			return !f.isStatic(e.X)
		case *ast.KeyValueExpr:
			return !f.isStatic(e.Value)
		case *ast.CompositeLit:
			return is[*types.Map](f.typeOf(e)) || !f.isStatic(e.Elts...)
		}
		fn, _ := f.callee(&ast.CallExpr{Fun: e}).(*types.Func)
		return fn == nil || fn.Signature().Recv() != nil || fn.Signature().TypeParams() != nil
	})
}

// allHostFuncs returns those of the whole program.
func (t *translator) allHostFuncs() []*hostFunc {
	if t.hostFuncs == nil {
		t.hostFuncs = map[ast.Expr]*hostFunc{}
		for _, f := range t.files {
			ast.PreorderStack(f.syntax, nil, f.findHostFunc)
		}
	}
	return t.hostFuncList
}

// findHostFunc is the callback of allHostFuncs for ast.PreorderStack.
func (f *file) findHostFunc(n ast.Node, stack []ast.Node) bool {
	if s, ok := n.(ast.Stmt); ok {
		for r := f.governing[s]; r != nil; r = r.inner {
			if r.effective.Has(directive.Target) {
				return false
			}
		}
	}
	e, ok := n.(ast.Expr)
	if !ok || !f.Info.Types[e].IsValue() || f.Info.Types[e].Value != nil { // A call in a constant would make it none.
		return f.Info.Types[e].Value == nil
	}
	h := &hostFunc{HostFunc: effects.HostFunc{Info: f.Info, Expr: e}, file: f}
	h.Signature, _ = f.Info.TypeOf(e).(*types.Signature)
	h.owner, _ = stack[1].(*ast.FuncDecl)
	literal, isLiteral := e.(*ast.FuncLit)
	declared, _ := h.declared()
	if h.Signature == nil || !isLiteral && declared == nil {
		return true
	}
	if instance, ok := f.Info.Instances[calleeName(&ast.CallExpr{Fun: e})]; ok {
		h.Signature = instance.Type.(*types.Signature)
	}
	if isLiteral {
		h.Free = f.freeVariables(literal)
	}
	if f.mayReachKernel(use{e, stack}) {
		f.addHostFunc(h)
	}
	return isLiteral || f.Info.Selections[asSelector(e)] != nil
}

// addHostFunc adds h to the program's list, unless the runtime cannot recognise it or the file has used it before.
func (f *file) addHostFunc(h *hostFunc) {
	h.names = h.runtimeNames()
	for _, other := range slices.Backward(f.hostFuncList) {
		if other.file != f {
			break
		} else if slices.Equal(other.names, h.names) && types.Identical(other.Signature, h.Signature) && types.Identical(other.receiver(), h.receiver()) {
			return
		}
	}
	if h.names != nil {
		f.hostFuncs[h.Expr], f.hostFuncList = h, append(f.hostFuncList, h)
	}
}

func asSelector(e ast.Expr) *ast.SelectorExpr {
	selector, _ := e.(*ast.SelectorExpr)
	return selector
}

// declared returns the function or method that h names, if any, and the selection of a method.
func (h *hostFunc) declared() (*types.Func, *types.Selection) {
	if _, paren := h.Expr.(*ast.ParenExpr); paren {
		return nil, nil
	}
	fn, _ := h.file.callee(&ast.CallExpr{Fun: h.Expr}).(*types.Func)
	return fn, h.Info.Selections[asSelector(h.Expr)]
}

// receiver returns the type of the receiver that the method value h holds, or nil if h is none.
func (h *hostFunc) receiver() types.Type {
	if _, sel := h.declared(); sel != nil && sel.Kind() == types.MethodVal {
		return sel.Obj().(*types.Func).Signature().Recv().Type()
	}
	return nil
}

// needsDescription reports whether Go's symbol table does not tell the runtime enough.
func (h *hostFunc) needsDescription() bool {
	_, isLiteral := h.Expr.(*ast.FuncLit)
	return isLiteral || h.receiver() != nil
}

// runtimeNames returns what the runtime's package closure calls h, or nil if it cannot recognise h.
func (h *hostFunc) runtimeNames() []string {
	fn, sel := h.declared()
	if fn == nil {
		at := h.file.Fset.PositionFor(h.Expr.Pos(), false)
		if _, ok := h.typeParameters(); !ok {
			return nil
		}
		return []string{withoutSpaces(fmt.Sprintf("%s/%s:%d:%d", h.file.Types.Path(), filepath.Base(at.Filename), at.Line, at.Column))}
	}
	if receiver := h.receiver(); receiver != nil {
		if h.describer() == nil || types.IsInterface(receiver) && !types.Identical(receiver, sel.Recv()) {
			return nil
		}
		return []string{withoutSpaces(fn.Origin().FullName()) + "-fm"}
	}
	pkg, name := fn.Pkg(), fn.Name()
	if sel != nil {
		receiver, format := types.Unalias(sel.Recv()), "%s.%s"
		if p, ok := receiver.(*types.Pointer); ok {
			receiver, format = types.Unalias(p.Elem()), "(*%s).%s"
		}
		named, ok := receiver.(*types.Named)
		if !ok || named.Obj().Pkg() == nil {
			return nil
		}
		pkg, name = named.Obj().Pkg(), fmt.Sprintf(format, named.Obj().Name()+elided(named.TypeArgs().Len()), name)
	} else {
		name += elided(fn.Origin().Signature().TypeParams().Len())
	}
	if pkg.Name() == "main" { // In its tests, a command has its import path.
		return slices.Compact([]string{"main." + name, pkg.Path() + "." + name})
	}
	return []string{pkg.Path() + "." + name}
}

// elided returns what Go's symbol table has for a number of type arguments.
func elided(typeArgs int) string {
	if typeArgs == 0 {
		return ""
	}
	return "[...]"
}

func withoutSpaces(s string) string { return strings.Join(strings.Fields(s), "") }

// mayReachKernel reports whether the func value that u makes may become one of the host's data. It does not if it is
// only called, or is a callback of the standard library.
func (f *file) mayReachKernel(u use) bool {
	var names, values []ast.Expr
	switch parent, _ := u.parent(); parent := parent.(type) {
	case *ast.CallExpr:
		if ast.Unparen(parent.Fun) == u.expr {
			return false
		}
		fn, _ := f.callee(parent).(*types.Func)
		i := slices.IndexFunc(parent.Args, func(arg ast.Expr) bool { return ast.Unparen(arg) == u.expr })
		if fn == nil || fn.Pkg() == nil || !f.IsStandard(fn.Pkg()) {
			return true
		}
		params := fn.Origin().Signature().Params()
		return i >= params.Len() || !is[*types.Signature](params.At(i).Type().Underlying())
	case *ast.AssignStmt:
		names, values = parent.Lhs, parent.Rhs
	case *ast.ValueSpec:
		for _, name := range parent.Names {
			names = append(names, name)
		}
		values = parent.Values
	}
	if i := slices.Index(values, u.expr); i >= 0 && len(names) == len(values) {
		id, _ := names[i].(*ast.Ident)
		if v, ok := f.Info.Defs[id].(*types.Var); ok && v.Kind() != types.PackageVar {
			return !f.isOnlyCalled(v, u.outer[1])
		}
	}
	return true
}

// isOnlyCalled reports whether the local variable v, which lies in decl, is only called, and neither by a region nor
// by a literal that captures it.
func (f *file) isOnlyCalled(v *types.Var, decl ast.Node) bool {
	only := true
	ast.PreorderStack(decl, nil, func(n ast.Node, stack []ast.Node) bool {
		if id, ok := n.(*ast.Ident); ok && f.Info.Uses[id] == v {
			call, _ := stack[len(stack)-1].(*ast.CallExpr)
			only = only && call != nil && call.Fun == id && !slices.ContainsFunc(f.regions, func(r *region) bool { return r.contains(id.Pos()) }) &&
				!slices.ContainsFunc(stack, func(outer ast.Node) bool { _, ok := outer.(*ast.FuncLit); return ok && v.Pos() < outer.Pos() })
		}
		return only
	})
	return only
}

// typeParameters returns those of the declaration around h. ok is false unless they can all be named there.
func (h *hostFunc) typeParameters() (list []types.Type, ok bool) {
	if h.owner == nil {
		return nil, true
	}
	sig := h.Info.Defs[h.owner.Name].Type().(*types.Signature)
	for p := range cmp.Or(sig.TypeParams(), sig.RecvTypeParams()).TypeParams() {
		if p.Obj().Name() == "_" || !h.file.canSpell(p, h.Expr.Pos()) {
			return nil, false
		}
		list = append(list, p)
	}
	return list, true
}

// funcKey returns the key by which the runtime knows a func type.
func funcKey(sig *types.Signature) string {
	kinds := func(tuple *types.Tuple) (list []string) {
		for v := range tuple.Variables() {
			list = append(list, kindName(v.Type()))
		}
		return list
	}
	return layout.FuncKey(kinds(sig.Params()), kinds(sig.Results()))
}

// kindName returns the name that package reflect has for the kind of t.
func kindName(t types.Type) string {
	if _, ok := types.Unalias(t).(*types.TypeParam); ok {
		return layout.AnyKind
	}
	var kind reflect.Kind
	switch t := t.Underlying().(type) {
	case *types.Basic:
		return types.Typ[t.Kind()].String()
	case *types.Array:
		kind = reflect.Array
	case *types.Chan:
		kind = reflect.Chan
	case *types.Interface:
		kind = reflect.Interface
	case *types.Map:
		kind = reflect.Map
	case *types.Pointer:
		kind = reflect.Pointer
	case *types.Signature:
		kind = reflect.Func
	case *types.Slice:
		kind = reflect.Slice
	case *types.Struct:
		kind = reflect.Struct
	}
	return kind.String()
}

// funcsField returns the field Funcs of an omprt.Dynamic after a comma, or "".
func (f *file) funcsField(d *dynamicPlan) string {
	var names []string
	for _, fn := range d.Funcs {
		names = append(names, f.hostFuncs[fn.Expr].names...)
	}
	if names == nil {
		return ""
	}
	return fmt.Sprintf(",\nFuncs: %q", strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), " "))
}

// lookIntoHolders makes the launch of the kernel r find the package variables whose func values the kernel calls.
// What their closures hold may have any other name.
func (f *file) lookIntoHolders(r *region) {
	for _, v := range r.plan.dynamic.Holders {
		if !(kernelFuncs{f}).LooksInto(v) || !r.plan.dynamic.callsFuncs() {
			continue
		}
		use := r.plan.variable(v)
		if use == nil { // Its initialiser may have made a closure.
			i := slices.IndexFunc(r.plan.dynamic.Kernel.Globals, func(g *effects.GlobalUse) bool { return g.Var == v })
			g := r.plan.dynamic.Kernel.Globals[i]
			use = &variableUse{Var: v, analysed: true, written: g.Written, access: g.Access, nameable: f.canName(v) && v.Pkg().Path() != f.Types.Path()}
			r.plan.variables = append(r.plan.variables, use)
		}
		use.aliased = true
	}
}
