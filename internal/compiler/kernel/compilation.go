package kernel

import (
	"go/types"
	"slices"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// settings are the compile-time constants that the kernel runtime branches on. Each is described at the
// function of the same name in package kernelrt.
type settings struct{ onGPU, forks, vectorised, isFallback bool }

func (s settings) value(id intrinsic.ID) *ir.Value {
	return ir.Boolean(map[intrinsic.ID]bool{intrinsic.OnGPU: s.onGPU, intrinsic.Forks: s.forks, intrinsic.Vectorised: s.vectorised, intrinsic.IsFallback: s.isFallback}[id])
}

// limits restrict what a compilation inlines.
type limits struct {
	budget            int  // see usualBudget
	callsTried        bool // the function that the kernel runtime's try calls stays a call: see allocatesInTry
	sentinelsFromHost bool // no [ir.Variable.IsSentinel] is compiled in, since the host's values may be compared with it
}

// A compilation is the IR of one kernel under one choice of settings: its roots (entry points), with nearly all
// that they call inlined, and the few functions that are not inlined.
type compilation struct {
	settings
	dispatching
	form      *abi.Form
	debugger  *debugger
	numRoots  int
	funcs     []*ir.Func            // the roots first
	outOfLine map[*ir.Func]*ir.Func // this compilation's copy of each function that is not inlined

	limits
	copies     map[*ir.Func]int // how many calls of each function have been considered for inlining
	overBudget bool             // some call has stayed a call because of the budget

	lifetimes    *ir.Lifetimes
	sentinelTags []int64 // the dynamic types of the sentinels that are compiled in

	// variableTypes has the types of the variables from the host.
	variableTypes []types.Type
}

// newCompilation optimises a kernel, and starts again with other limits if the result asks for them, or without a
// candidate for the host's values that gets it refused.
func (r *roots) newCompilation(s settings, form *abi.Form, roots ...*ir.Func) *compilation {
	before, within := *form, limits{budget: usualBudget}
	for {
		c := compileWithin(within, s, form, r.host, r.debugger, roots)
		refusals := c.refusals()
		if slices.ContainsFunc(refusals, func(refusal *Refusal) bool { return refusal.missing != "" && r.canLoad(refusal.missing) }) {
			return c // The compiler will start again with more source.
		}
		// A call that is not inlined hides much from the optimiser, so it may be the cause of a refusal or an escape.
		if c.overBudget && (refusals != nil || c.onlyEscapes()) {
			within.budget = largeBudget
		}
		within.callsTried = within.callsTried || c.onGPU && c.allocatesInTry()
		within.sentinelsFromHost = within.sentinelsFromHost || slices.ContainsFunc(c.sentinelTags, func(tag int64) bool { return r.host.byTag[tag] != nil })
		if within == c.limits {
			if !r.host.dropBlamed(c) {
				return c
			}
			within = limits{budget: usualBudget}
		}
		*form = before
	}
}

// compileWithin copies the roots, and then inlines, resolves package variables and devirtualises until
// nothing changes. Each of these steps may expose work for the others.
func compileWithin(l limits, s settings, form *abi.Form, host *hostValues, d *debugger, roots []*ir.Func) *compilation {
	c := &compilation{settings: s, form: form, debugger: d, numRoots: len(roots), outOfLine: map[*ir.Func]*ir.Func{},
		limits: l, copies: map[*ir.Func]int{}, dispatching: newDispatching(host)}
	host.restart()
	for _, root := range roots {
		c.add(root.Copy(nil))
	}
	c.after(PassStart, c.funcs...)
	for progress := true; progress; progress = c.findVariables() || c.devirtualise() {
		for i := 0; i < len(c.funcs); i++ {
			c.inlineCalls(c.funcs[i])
		}
	}
	for _, f := range c.funcs {
		f.FailDispatches()
	}
	c.simplify()
	c.expandTranslations()
	c.findLifetimes()
	return c
}

// values iterates over the values of all functions.
func (c *compilation) values(yield func(*ir.Value) bool) {
	for _, f := range c.funcs {
		for v := range f.Values {
			if !yield(v) {
				return
			}
		}
	}
}

// has reports whether any function still calls an intrinsic.
func (c *compilation) has(id intrinsic.ID) bool {
	for v := range c.values {
		if v.IsIntrinsic(id) {
			return true
		}
	}
	return false
}

// simplify simplifies each function, and drops those that are no longer called.
func (c *compilation) simplify() {
	called := slices.Clone(c.funcs[:c.numRoots])
	for i := 0; i < len(called); i++ {
		called[i].Simplify()
		for v := range called[i].Values {
			if callee, ok := v.Aux.(*ir.Func); ok && !slices.Contains(called, callee) {
				called = append(called, callee)
			}
		}
	}
	c.funcs = called
}
