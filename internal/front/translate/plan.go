package translate

import (
	"go/token"
	"go/types"
	"maps"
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

	dynamic *dynamicPlan // nil unless it uses the host's interface values

	variables    []*variableUse // the package variables that it uses by name, unless they are constant or declare target
	callees      []*function    // the functions that it reaches through direct calls that can go to clones
	callsUnknown bool           // it may run code that the effects analysis has not seen
	locks        bool           // it may take a lock
	sharesLocals bool           // it has the address of a local variable that would otherwise be firstprivate
	// blocks and signals say how it may exchange data with other goroutines. See effects.Kernel.
	blocks  effects.Cause
	signals bool
	// closedOver is a local variable that may be mapped, and that a closure from
	// the host would use in place if the kernel called it.
	closedOver *types.Var
	// hostClosures are the func values of the program that its unknown calls may call.
	hostClosures []funcValue
	// variablesWithFuncs are the package variables, constant or not, that it may take those from.
	variablesWithFuncs []*types.Var
}

// A variableUse is a kernel's use of a package variable by name.
type variableUse struct {
	*types.Var
	inCallee token.Pos // a use outside the region's own body, if any

	analysed         bool // the effects analysis has seen a use
	written          bool
	storesReferences bool
	access           effects.Access
	aliased          bool // the launch must look for copies of its memory
	located          bool // all the Go code that uses it can find a device's copy
	nameable         bool // the kernel's file can take its address
}

// communicates reports whether the kernel may see what other goroutines do while it runs.
func (p *plan) communicates() bool { return p.signals || p.blocks.What != "" }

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
	for sc.keepWidenedWhole() || sc.shareWithCallees() || sc.shareWithPointers() {
		sc, problems = f.analyseKernel(r, whole, byName)
	}
	for _, p := range problems {
		if !r.contains(p.Pos) && f.Fset.Position(p.Pos).Line != f.Fset.Position(r.Pos).Line {
			p.Message += " (in the kernel at " + f.shortPosition(r.Pos) + ")"
		}
		if f.growsSliceAt(p.Pos) {
			p.Message += "; " + adviceForAppend
		}
		f.report(Diagnostic{p.Pos, p.Message, p.Warning})
	}
	for _, v := range sc.privatised {
		if use := r.plan.variable(v); use != nil && use.inCallee.IsValid() && f.variables.Of(v).Assigned {
			f.errorf(use.inCallee, "the kernel at %s gives its threads their own copies of %s, which a callee cannot see; pass it as an argument",
				f.shortPosition(r.Pos), v.Name())
		}
	}
	r.plan.sharesLocals = slices.ContainsFunc(slices.Collect(maps.Keys(byName)), func(v *types.Var) bool { return v.Kind() != types.PackageVar })
	sc.markUnrepeatable()
	sc.checkClosures()
	sc.checkInitialClosures()
	sc.checkLockedMaps()
	if causes := sc.analysis.Causes; causes != nil {
		for i := range causes {
			if f.growsSliceAt(causes[i].Pos) {
				causes[i].Advice = adviceForAppend
			}
		}
		f.hostKernels = append(f.hostKernels, HostKernel{r.Pos, causes})
	}
	f.warnOfLostWrites(r)
	sc.warnOfKeptCopies()
	f.noteFollowed(r)
	f.describeFuncs(r)
	f.cloneForVariables(r)
	f.provideVariables(r)
}

// keepWidenedWhole stops the splitting of each struct with a field whose address
// the kernel widens, because that pointer reaches the other fields too. So it does
// for a slice field that another goroutine may assign to while the kernel runs. It
// reports whether it found a new one.
func (sc *captureFinder) keepWidenedWhole() (found bool) {
	for _, c := range sc.kernel.plan.captures {
		if c.container != nil && (c.root.Widened() || isSlice(c.typ) && c.mode != byRef && sc.seesLaterValues() && !sc.isInDataRegion()) {
			k, _ := sc.keyOf(c.container)
			found = found || !sc.whole[k]
			sc.whole[k] = true
		}
	}
	return found
}

// shareWithCallees stops the capture of each package variable that callees use
// too, if either side writes it, and of a scalar that the kernel may write
// through a pointer. It reports whether it found a new one.
func (sc *captureFinder) shareWithCallees() (found bool) {
	for _, c := range sc.kernel.plan.captures {
		if c.variable.Kind() != types.PackageVar || c.root == nil || sc.byName[c.variable] {
			continue
		}
		use := sc.kernel.plan.variable(c.variable)
		if use != nil && (use.written || c.root.Writes() || c.assigned.IsValid()) || sc.mayBeWrittenThroughPointer(c) || sc.mayOutliveKernel(c) ||
			c.root.IsCopyUsedAtomically() && sc.kernel.Find(directive.NoWait) == nil ||
			c.root.ByValue && sc.seesLaterValues() && sc.variables.Of(c.variable).Reassigned {
			sc.byName[c.variable] = true
			found = true
		}
	}
	return found
}

// mayBeWrittenThroughPointer reports whether c is a firstprivate package variable
// whose original the kernel may write, as after p := &limit.
func (sc *captureFinder) mayBeWrittenThroughPointer(c *capture) bool {
	return c.mode == byValue && is[*types.Basic](c.typ) && sc.variables.Of(c.variable).Escapes && sc.mayWrite(c.typ)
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
// might have given the variable a new value. The same holds for a shared local variable.
func (f *file) mustFinishFirst(r *region) bool {
	return r.Find(directive.NoWait) != nil && (r.plan.sharesLocals || slices.ContainsFunc(r.plan.variables, func(use *variableUse) bool {
		known := f.variables.Of(use.Var)
		return known.Reassigned && effects.HostOnly(use.Type()) == "" || known.Escapes && is[*types.Basic](use.Type())
	}))
}
