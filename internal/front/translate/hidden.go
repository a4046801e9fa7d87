package translate

import (
	"go/ast"
	"go/types"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// A launch looks through the package variables that its kernel uses, for memory
// that also has a copy. This file finds the kernels that may reach their own data
// in a way that no launch can look into. Those must use the host's memory.

// checkClosures looks whether the kernel calls a package variable to which the
// program may have assigned a closure over the kernel's data. Such a closure uses
// the host's memory, so the kernel must too.
func (sc *captureFinder) checkClosures() {
	r := sc.kernel
	i := slices.IndexFunc(r.plan.variables, func(use *variableUse) bool {
		return use.analysed && sc.variables.Of(use.Var).Assigned && effects.MayHoldFunc(use.Type())
	})
	if r.plan.closedOver == nil || i < 0 {
		return
	}
	name, free := r.plan.variables[i].Name(), r.plan.closedOver.Name()+" ("+sc.shortPosition(r.plan.closedOver.Pos())+")"
	data := slices.DeleteFunc(r.plan.parameters(), func(c *capture) bool { return c.mode == byValue && is[*types.Basic](c.typ) })
	if !sc.seesClosures() && slices.ContainsFunc(data, func(c *capture) bool { return c.root.Mapped && !c.root.Private }) {
		sc.errorf(r.Pos, "this kernel may call a func in the package variable %s, and that may be a closure which uses the host's %s "+
			"instead of the device's copy; pass the data as an argument", name, free)
	}
	// The closure may also write what the kernel only reads. If one root needs the
	// host's memory, then all data that is absent from the device is used in place.
	changes := slices.ContainsFunc(data, func(c *capture) bool { return c.root.MayChange() })
	for _, c := range data {
		if c.root.MayChange() || !changes && !c.root.Private {
			sc.needHostForClosure(c, effects.Cause{Pos: r.Pos, Advice: "pass the data as an argument",
				What: "it may call a func in the package variable " + name + ", and that may be a closure which uses the host's " + free})
		}
	}
}

// seesClosures reports whether a launch of the kernel can look into the closures that it may call.
func (sc *captureFinder) seesClosures() bool {
	return sc.kernel.plan.dynamic.callsFuncs() &&
		!slices.ContainsFunc(sc.kernel.plan.hostClosures, func(v funcValue) bool { return v.free != nil && !v.file.canDescribeFor(sc.file) })
}

// needHostForClosure is needHost for a cause that lies in a closure. If the launch can look into closures, it holds
// only for one that the launch does not know.
func (sc *captureFinder) needHostForClosure(c *capture, cause effects.Cause) {
	if d := sc.kernel.plan.dynamic; !d.callsFuncs() {
		sc.needHost(c, cause)
	} else if d.hasFallback {
		new(effects.Kernel).NeedHost(c.root, cause) // The cause does not keep the kernel from being compiled.
	}
}

// checkInitialClosures is like checkClosures, for a closure that the initialiser
// of a package variable has made.
func (sc *captureFinder) checkInitialClosures() {
	for _, use := range sc.kernel.plan.variablesWithFuncs {
		made := sc.initialiserOf(use)
		for _, value := range sc.kernel.plan.hostClosures {
			if !slices.ContainsFunc(made, func(n ast.Node) bool { return n.Pos() <= value.pos && value.pos < n.End() }) {
				continue
			}
			for _, free := range value.free {
				if _, known := sc.variables.Aliases(free); sc.variables.IsHandedOut(free) {
					sc.needHostFor(types.NewPointer(free.Type()), known.Assigned, sc.needHostForClosure, "it may call a func in the package variable "+use.Name()+
						", and that may be a closure which uses the host's "+free.Name()+" ("+sc.shortPosition(free.Pos())+")")
				}
			}
		}
	}
}

// initialiserOf returns the declaration of a package variable, and those of the
// functions that its initialiser calls.
func (t *translator) initialiserOf(v *types.Var) (code []ast.Node) {
	g := t.globalOf(v)
	if g == nil {
		return nil
	}
	code, work := []ast.Node{g.spec}, []*summary{new(summary)}
	g.file.summarise(g.spec, work[0], nil)
	for ; len(work) > 0; work = work[1:] {
		for _, call := range work[0].calls {
			if fn := t.functionOf(call.obj); fn != nil && !slices.Contains(code, ast.Node(fn.Decl)) {
				code, work = append(code, fn.Decl), append(work, fn.summary)
			}
		}
	}
	return code
}

// checkLockedMaps looks at the maps in the package variables of a kernel that
// takes a lock. Another goroutine may be changing them, so no launch reads them.
func (sc *captureFinder) checkLockedMaps() {
	for _, use := range sc.kernel.plan.variables {
		if known := sc.variables.Of(use.Var); sc.kernel.plan.locks && use.aliased && (known.Shares || known.Exported) {
			for _, m := range effects.MapsIn(use.Type()) {
				sc.needHostFor(m, use.written, sc.needHost, "it takes a lock and uses a map in the package variable "+use.Name())
			}
		}
	}
}

// needHostFor finds the captures that may share memory with a hidden value of type
// t, if the kernel writes either of the two, and calls needHost for them. how says how it reaches that value.
// The types alone prove no overlap, so a capture with a clause only gets a warning.
func (sc *captureFinder) needHostFor(t types.Type, written bool, needHost func(*capture, effects.Cause), how string) {
	for _, c := range sc.kernel.plan.parameters() {
		memory := c.typ
		if !c.root.ByValue {
			memory = types.NewPointer(memory)
		}
		if c.root.Private || !written && !c.root.Writes() || !effects.MayOverlap(t, memory) {
			continue
		}
		what := how + ", which may share memory with " + c.String()
		if c.root.Mapped {
			sc.warnf(sc.kernel.Pos, "the kernel has a copy of %s, but %s; pass the data as an argument, or remove the clause", c, what)
		}
		needHost(c, effects.Cause{Pos: sc.kernel.Pos, What: what, Advice: "pass the data as an argument"})
	}
}
