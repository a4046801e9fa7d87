package translate

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// A plan says how a kernel gets its data. It is worked out once, before any text
// is written, and every style of output renders it.
type plan struct {
	captures    []*capture
	privateOnly []key                // the host variables that it uses only through private copies
	generic     []effects.GenericUse // the uses that must be checked for each type argument

	variables    []*variableUse // the package variables that it uses by name, unless they are constant or declare target
	callees      []*function    // the functions that it reaches through direct calls that can go to clones
	callsUnknown bool           // it may run code that the effects analysis has not seen
	locks        bool           // it may take a lock
}

// A variableUse is a kernel's use of a package variable by name.
type variableUse struct {
	*types.Var
	inCallee token.Pos // a use outside the region's own body, if any

	written          bool
	storesReferences bool
	aliased          bool // the launch must look for copies of its memory
	located          bool // all the Go code that uses it can find a device's copy
	nameable         bool // the kernel's file can take its address
}

// variable returns the plan's use of v, or nil.
func (p *plan) variable(v *types.Var) *variableUse {
	if v.Kind() != types.PackageVar {
		return nil
	}
	name := effects.VariableName(v)
	if i := slices.IndexFunc(p.variables, func(u *variableUse) bool { return effects.VariableName(u.Var) == name }); i >= 0 {
		return p.variables[i]
	}
	return nil
}

// planKernels makes the plan of each target region, and the clones that it
// needs to find its package variables.
func (t *translator) planKernels() {
	for _, f := range t.files {
		for _, r := range f.regions {
			if r.effective.Has(directive.Target) && r.stmt != nil && (r.loops != nil || !r.Constructs.Has(directive.Loops)) {
				t.current = r.Pos
				f.planKernel(r)
			}
		}
	}
}

func (f *file) planKernel(r *region) {
	whole, byName := map[key]bool{}, map[*types.Var]bool{}
	sc, problems := f.analyseKernel(r, whole, byName)
	for sc.keepWidenedWhole() || sc.shareWithCallees() {
		sc, problems = f.analyseKernel(r, whole, byName)
	}
	for _, p := range problems {
		if r.contains(p.Pos) || f.Fset.Position(p.Pos).Line == f.Fset.Position(r.Pos).Line {
			f.errorf(p.Pos, "%s", p.Message)
		} else {
			f.errorf(p.Pos, "%s (in the kernel at %s)", p.Message, f.shortPosition(r.Pos))
		}
	}
	for _, v := range sc.privatised {
		if use := r.plan.variable(v); use != nil && use.inCallee.IsValid() && f.variables.Of(v).Assigned {
			f.errorf(use.inCallee, "the kernel at %s gives its threads their own copies of %s, which a callee cannot see; pass it as an argument",
				f.shortPosition(r.Pos), v.Name())
		}
	}
	f.warnOfLostWrites(r)
	f.cloneForVariables(r)
	f.provideVariables(r)
}

// keepWidenedWhole stops the splitting of each struct with a field whose address
// the kernel widens, because that pointer reaches the other fields too. It
// reports whether it found a new one.
func (sc *captureFinder) keepWidenedWhole() (found bool) {
	for _, c := range sc.kernel.plan.captures {
		if c.container != nil && c.root.Widened() {
			k, _ := sc.keyOf(c.container)
			found = found || !sc.whole[k]
			sc.whole[k] = true
		}
	}
	return found
}

// shareWithCallees stops the capture of each package variable that callees use
// too, if either side writes it. It reports whether it found a new one.
func (sc *captureFinder) shareWithCallees() (found bool) {
	for _, c := range sc.kernel.plan.captures {
		use := sc.kernel.plan.variable(c.variable)
		if use != nil && c.root != nil && !sc.byName[c.variable] && (use.written || c.root.Writes() || c.assigned.IsValid()) {
			sc.byName[c.variable] = true
			found = true
		}
	}
	return found
}

// A variableFinder lists the package variables that one kernel uses by name.
type variableFinder struct {
	*file
	plan *plan
	seen map[visit]bool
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
	for _, g := range k.Globals {
		if use := vf.add(g.Var); use != nil {
			use.inCallee = g.InCallee
			use.written = use.written || g.Written
			use.storesReferences = use.storesReferences || g.StoresReferences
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
	r.plan.callsUnknown = len(k.Unknown.Methods)+len(k.Unknown.Signatures) > 0
	r.plan.locks = k.Locks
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
			use = vf.add(m.obj)
			if use != nil && use.Pkg().Path() == vf.Types.Path() { // Naming it might make an initialisation cycle.
				use.nameable = false
			}
		}
		if use != nil && by != direct {
			use.located = false
			use.written = use.written || by == unanalysed && vf.variables.Of(m.obj).Reassigned
		}
	}
	for _, m := range c.calls {
		vf.followFunction(m.obj, by)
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
	if by == direct && !vf.seen[visit{fn.summary, by}] {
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

// followValues follows each function that a func value of the given type may hold.
func (vf *variableFinder) followValues(signature types.Type) {
	for _, value := range vf.allFuncValues() {
		if vf.mayReach(value.file) && mayBeSameFunc(value.signature, signature) {
			vf.follow(value.summary, unanalysed)
		}
	}
}

// mayBeSameFunc reports whether two func types may be the same, for some type
// arguments. It compares only the kinds of their parameters and results.
func mayBeSameFunc(a, b types.Type) bool {
	x, y := effects.Core(a).(*types.Signature), effects.Core(b).(*types.Signature)
	alike := func(a, b *types.Tuple) bool {
		return slices.EqualFunc(slices.Collect(a.Variables()), slices.Collect(b.Variables()), func(v, w *types.Var) bool {
			s, isBasic := v.Type().Underlying().(*types.Basic)
			t, isBasicToo := w.Type().Underlying().(*types.Basic)
			return types.IsInterface(v.Type()) || types.IsInterface(w.Type()) || isBasic == isBasicToo && (!isBasic || s.Kind() == t.Kind())
		})
	}
	return alike(x.Params(), y.Params()) && alike(x.Results(), y.Results())
}

// cloneForVariables gives a clone to each callee of the kernel r that leads to a
// variable which it must locate.
func (f *file) cloneForVariables(r *region) {
	leads := map[*function]bool{}
	for changed := true; changed; {
		changed = false
		for _, fn := range slices.Backward(r.plan.callees) {
			names := slices.ContainsFunc(fn.summary.variables, func(m reference[*types.Var]) bool {
				use := r.plan.variable(m.obj)
				return use != nil && use.located
			})
			calls := slices.ContainsFunc(fn.summary.calls, func(m reference[*types.Func]) bool { return leads[f.functionOf(m.obj)] })
			if !leads[fn] && (names || calls) {
				leads[fn] = true
				changed = true
			}
		}
	}
	for _, fn := range r.plan.callees {
		if leads[fn] && fn.clone == "" {
			fn.nameClone()
		}
	}
}

// provideVariables asks for the address of each aliased variable that the
// kernel r cannot name.
func (f *file) provideVariables(r *region) {
	writes := slices.ContainsFunc(r.plan.captures, func(c *capture) bool { return c.root != nil && c.root.Writes() })
	for _, use := range r.plan.variables {
		switch g := f.globalOf(use.Var); {
		case !use.aliased || use.nameable || g == nil:
		case g.file.canRewrite(f):
			g.provided = true
		case f.style == Standalone && g.file.hasDirectives() && !use.Exported(): // It is provided in advance.
		case writes && use.inCallee.IsValid():
			f.warnf(r.Pos, "the callee at %s uses %s.%s, whose file ompgo cannot rewrite here; it will not see what a kernel writes through an alias of that variable",
				f.shortPosition(use.inCallee), use.Pkg().Name(), use.Name())
		}
	}
}

// mustFinishFirst reports whether the host must wait for the kernel r in spite of
// nowait. A callee reads a package variable when it runs, and by then the host
// might have given the variable a new value.
func (f *file) mustFinishFirst(r *region) bool {
	return r.Find(directive.NoWait) != nil && slices.ContainsFunc(r.plan.variables, func(use *variableUse) bool {
		known := f.variables.Of(use.Var)
		return known.Reassigned && effects.HostOnly(use.Type()) == "" || known.Escapes && is[*types.Basic](use.Type())
	})
}

// A funcValue is a function literal, or a declared function that is used as a
// value.
type funcValue struct {
	file      *file
	pos       token.Pos
	signature types.Type
	summary   *summary
	inRegion  bool // it is made inside an outlined region
}

// allFuncValues returns the func values that the program makes.
func (t *translator) allFuncValues() []funcValue {
	if t.funcValues != nil {
		return t.funcValues
	}
	t.funcValues = []funcValue{}
	for _, f := range t.files {
		called := map[*ast.Ident]bool{}
		add := func(e ast.Expr, c *summary) {
			inRegion := slices.ContainsFunc(f.regions, func(r *region) bool { return r.effective.Has(outlined) && r.contains(e.Pos()) })
			t.funcValues = append(t.funcValues, funcValue{f, e.Pos(), f.typeOf(e), c, inRegion})
		}
		for n := range ast.Preorder(f.syntax) {
			switch n := n.(type) {
			case *ast.CallExpr:
				called[calleeName(n)] = true
			case *ast.FuncLit:
				c := new(summary)
				f.summarise(n.Body, c, nil)
				add(n, c)
			case *ast.Ident:
				if fn, ok := f.Info.Uses[n].(*types.Func); ok && !called[n] {
					add(n, &summary{calls: []reference[*types.Func]{{obj: fn}}, orphaned: queryOf(fn) != ""})
				}
			}
		}
	}
	return t.funcValues
}
