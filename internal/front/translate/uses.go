package translate

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// A variableFinder lists the package variables that one kernel uses by name.
type variableFinder struct {
	*file
	plan     *plan
	seen     map[visit]bool
	reflects bool // it has followed all that reflection can call
	unwraps  bool // the kernel may take the data out of an error
}

// A visit is a piece of code, with the way in which a kernel reaches it.
type visit struct {
	code  *summary
	route route
}

// A route is a way in which a kernel reaches code. Each implies the one before.
type route uint8

const (
	direct     route = iota // through calls that can go to clones
	indirect                // through a call that cannot, so the code does not know its thread
	unanalysed              // through a call that the effects analysis could not follow
)

// findVariableUses fills in the plan of r from the analysis of its effects.
func (f *file) findVariableUses(r *region, k *effects.Kernel) {
	vf := &variableFinder{file: f, plan: r.plan, seen: map[visit]bool{}}
	add := vf.add
	if r.plan.dynamic != nil { // What this analysis adds is used by the host's methods and funcs.
		add = vf.addUnnamed
	}
	for _, g := range k.Globals {
		if effects.MayHoldFunc(g.Var.Type()) {
			r.plan.variablesWithFuncs = append(r.plan.variablesWithFuncs, g.Var)
		}
		if use := add(g.Var); use != nil {
			use.inCallee = cmp.Or(use.inCallee, g.InCallee)
			use.analysed = true
			use.written = use.written || g.Written
			use.storesReferences = use.storesReferences || g.StoresReferences
			use.access |= g.Access
			use.located = use.located && !g.StoresReferences
		}
	}
	body := new(summary)
	f.summariseBody(f.launchRegion(r), body)
	vf.follow(body, direct)
	for _, fn := range k.Indirect {
		vf.followFunction(fn, indirect)
	}
	for _, m := range k.Unknown.Methods {
		vf.followMethod(m)
	}
	for _, signature := range k.Unknown.Signatures {
		vf.followValues(signature)
	}
	for _, use := range r.plan.variables {
		if vf.unwraps && types.IsInterface(use.Type()) && !f.IsStandard(use.Pkg()) {
			use.aliased = true
			use.access |= effects.Replaces // A copy would lack what the library finds in it.
		}
	}
	r.plan.callsUnknown = r.plan.callsUnknown || len(k.Unknown.Methods)+len(k.Unknown.Signatures) > 0
	r.plan.locks, r.plan.blocks, r.plan.signals = r.plan.locks || k.Locks, cmp.Or(r.plan.blocks, k.Blocks), r.plan.signals || k.Signals
}

// add returns the plan's use of v, which it creates if need be. It returns nil
// for a constant or declare target variable.
func (vf *variableFinder) add(v *types.Var) *variableUse {
	use := vf.plan.variable(v)
	if use == nil && !vf.OnDevice(v) && !vf.variables.Of(v).IsConstant() {
		use = &variableUse{Var: v, aliased: vf.isAliased(v), located: vf.isLocated(v), nameable: vf.canName(v)}
		vf.plan.variables = append(vf.plan.variables, use)
	}
	return use
}

// addUnnamed is add for a variable that the kernel's own code may not refer to. The
// plan must not name one of its own package, as that might make an initialisation cycle.
func (vf *variableFinder) addUnnamed(v *types.Var) *variableUse {
	isNew := vf.plan.variable(v) == nil
	use := vf.add(v)
	if isNew && use != nil && use.Pkg().Path() == vf.Types.Path() {
		use.nameable = false
	}
	return use
}

// canName reports whether a declaration in f can refer to the package variable v.
func (f *file) canName(v *types.Var) bool {
	if g := f.globalOf(v); g != nil && g.file.isTest() && !f.isTest() {
		return false
	}
	return v.Pkg().Path() == f.Types.Path() || v.Exported() && f.mayImport(v.Pkg().Path()) && f.dependsOn(v.Pkg())
}

// dependsOn reports whether f's package is p or imports it, directly or not.
func (f *file) dependsOn(p *types.Package) bool {
	if f.dependencies == nil {
		f.dependencies = map[string]bool{}
		for work := []*types.Package{f.Types}; len(work) > 0; work = work[1:] {
			if !f.dependencies[work[0].Path()] {
				f.dependencies[work[0].Path()] = true
				work = append(work, work[0].Imports()...)
			}
		}
	}
	return f.dependencies[p.Path()]
}

func (vf *variableFinder) follow(c *summary, by route) {
	if vf.seen[visit{c, by}] {
		return
	}
	vf.seen[visit{c, by}] = true
	for _, m := range c.variables {
		use := vf.plan.variable(m.obj)
		if use == nil && by == unanalysed {
			use = vf.addUnnamed(m.obj)
		}
		if use != nil && by != direct {
			use.located = false
			use.written = use.written || by == unanalysed && vf.variables.Of(m.obj).Assigned
		}
	}
	for _, m := range c.calls {
		vf.followFunction(m.obj, by)
		vf.unwraps = vf.unwraps || slices.Contains([]string{"errors.As", "errors.AsType", "errors.Unwrap"}, m.obj.Origin().FullName())
	}
	if slices.ContainsFunc(slices.Concat(c.calls, c.interfaceMethods, c.funcValues), callsByReflection) {
		vf.followReflection()
	}
	if by != unanalysed {
		return
	}
	for _, m := range slices.Concat(c.funcValues, c.callbacks) {
		vf.followFunction(m.obj, by)
	}
	for _, m := range c.interfaceMethods {
		vf.followMethod(m.obj)
	}
	for _, signature := range c.valueCalls {
		vf.followValues(signature)
	}
}

func (vf *variableFinder) followFunction(obj *types.Func, by route) {
	fn := vf.functionOf(obj)
	if fn == nil {
		return
	}
	if by == direct && !fn.file.canRewrite(vf.file) {
		by = indirect
	}
	if by == direct && !slices.Contains(vf.plan.callees, fn) {
		vf.plan.callees = append(vf.plan.callees, fn)
	}
	vf.follow(fn.summary, by)
}

// mayReach reports whether an unknown call in the kernel may run code of the
// file other. Generated files leave out their importers, which they cannot know.
func (vf *variableFinder) mayReach(other *file) bool {
	return vf.style != Standalone || vf.dependsOn(other.Types)
}

// followMethod follows m, or each method that may implement it.
func (vf *variableFinder) followMethod(m *types.Func) {
	if !types.IsInterface(m.Signature().Recv().Type()) {
		vf.followFunction(m, unanalysed)
		return
	}
	for _, fn := range vf.methods[m.Name()] {
		if vf.mayReach(fn.file) && hasMethodsOf(fn.obj.Signature().Recv().Type(), m) {
			vf.follow(fn.summary, unanalysed)
		}
	}
}

// callsByReflection reports whether a function lets the kernel call a method or a
// func value whose name and type it never mentions.
func callsByReflection(fn reference[*types.Func]) bool {
	if fn.obj.Pkg() == nil {
		return false
	}
	name, path := fn.obj.Name(), fn.obj.Pkg().Path()
	switch {
	case strings.HasPrefix(name, "Method"), strings.HasPrefix(name, "Call"):
		// An interface of the program may stand for reflect.Type or reflect.Value.
		return path == "reflect" || strings.Contains(fn.obj.Type().String(), "reflect.")
	case strings.HasPrefix(name, "Execute"):
		return path == "text/template" || path == "html/template"
	}
	return false
}

// followReflection follows all that reflection can call: the exported methods, and
// the func values.
func (vf *variableFinder) followReflection() {
	if vf.reflects {
		return
	}
	vf.reflects, vf.plan.callsUnknown = true, true
	vf.followValues(nil)
	for _, name := range slices.Sorted(maps.Keys(vf.methods)) {
		for _, fn := range vf.methods[name] {
			if token.IsExported(name) && vf.mayReach(fn.file) {
				vf.follow(fn.summary, unanalysed)
			}
		}
	}
}

// followValues follows each function that a func value of the given type may hold.
// A nil type stands for any.
func (vf *variableFinder) followValues(signature types.Type) {
	for _, value := range vf.allFuncValues() {
		if vf.mayReach(value.file) && (signature == nil || mayBeSameFunc(value.signature, signature)) {
			vf.follow(value.summary, unanalysed)
			vf.followFreeVariables(value)
			vf.plan.hostClosures = append(vf.plan.hostClosures, value)
		}
	}
}

// followFreeVariables looks at the memory that a func value from the host holds
// on to. The value uses that memory in place, and no launch can look into it.
func (vf *variableFinder) followFreeVariables(value funcValue) {
	for _, free := range value.free {
		aliases, known := vf.variables.Aliases(free)
		for _, v := range aliases {
			if use := vf.addUnnamed(v); use != nil {
				use.located = false
				use.written = use.written || known.Assigned
			}
		}
		if known.Escapes && vf.plan.closedOver == nil && effects.MayReachData(free.Type()) {
			vf.plan.closedOver = free
		}
	}
}

// mayBeSameFunc reports whether two func types may be the same, for some type
// arguments. It compares only the kinds of their parameters and results.
func mayBeSameFunc(a, b types.Type) bool {
	x, y := effects.Core(a).(*types.Signature), effects.Core(b).(*types.Signature)
	alike := func(a, b *types.Tuple) bool {
		return slices.EqualFunc(slices.Collect(a.Variables()), slices.Collect(b.Variables()), func(v, w *types.Var) bool {
			return mayBeSameType(v.Type(), w.Type())
		})
	}
	return alike(x.Params(), y.Params()) && alike(x.Results(), y.Results())
}

func mayBeSameType(a, b types.Type) bool {
	_, isOpen := types.Unalias(a).(*types.TypeParam)
	_, isOpenToo := types.Unalias(b).(*types.TypeParam)
	if basic, ok := a.Underlying().(*types.Basic); ok && !isOpenToo {
		return types.Identical(basic, b.Underlying())
	}
	return isOpen || isOpenToo || reflect.TypeOf(a.Underlying()) == reflect.TypeOf(b.Underlying())
}

// A funcValue is a function literal, or a declared function that is used as a
// value.
type funcValue struct {
	file      *file
	pos       token.Pos
	signature types.Type
	summary   *summary
	free      []*types.Var // the local variables that it refers to, or a method's receiver
	inRegion  bool         // it is made inside an outlined region
}

// allFuncValues returns the func values that the program makes.
func (t *translator) allFuncValues() []funcValue {
	if t.funcValues != nil {
		return t.funcValues
	}
	t.funcValues = []funcValue{}
	for _, f := range t.files {
		called := map[*ast.Ident]bool{}
		add := func(e ast.Expr, c *summary, free []*types.Var) {
			inRegion := slices.ContainsFunc(f.regions, func(r *region) bool { return r.effective.Has(outlined) && r.contains(e.Pos()) })
			if inRegion { // It refers to what the region does.
				free = nil
			}
			t.funcValues = append(t.funcValues, funcValue{f, e.Pos(), f.typeOf(e), c, free, inRegion})
		}
		for n := range ast.Preorder(f.syntax) {
			switch n := n.(type) {
			case *ast.CallExpr:
				called[calleeName(n)] = true
			case *ast.FuncLit:
				c := new(summary)
				f.summarise(n.Body, c, nil)
				add(n, c, f.freeVariables(n))
			case *ast.Ident:
				if fn, ok := f.Info.Uses[n].(*types.Func); ok && !called[n] {
					var receiver []*types.Var
					if declared := t.functionOf(fn); declared != nil && declared.Decl.Recv != nil {
						receiver = []*types.Var{declared.obj.Signature().Recv()}
					}
					add(n, &summary{calls: []reference[*types.Func]{{obj: fn}}, orphaned: queryOf(fn) != ""}, receiver)
				}
			}
		}
	}
	return t.funcValues
}

// freeVariables returns the local variables from outside that a literal uses.
func (f *file) freeVariables(literal *ast.FuncLit) (free []*types.Var) {
	for n := range ast.Preorder(literal.Body) {
		id, _ := n.(*ast.Ident)
		v, ok := f.Info.Uses[id].(*types.Var)
		if ok && !v.IsField() && v.Kind() != types.PackageVar && v.Pos() < literal.Pos() && !slices.Contains(free, v) {
			free = append(free, v)
		}
	}
	return free
}
