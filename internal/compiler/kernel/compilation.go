package kernel

import (
	"maps"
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

// A compilation is the IR of one kernel under one choice of settings: its roots (entry points), with nearly all
// that they call inlined, and the few functions that are not inlined.
type compilation struct {
	settings
	form      *abi.Form
	numRoots  int
	funcs     []*ir.Func            // the roots first
	outOfLine map[*ir.Func]*ir.Func // this compilation's copy of each function that is not inlined
	// opaque names the variables from the host through which a func or an interface can be reached.
	opaque []string
}

// newCompilation copies the roots, and then inlines, resolves package variables and devirtualises until
// nothing changes. Each of these steps may expose work for the others.
func newCompilation(s settings, form *abi.Form, roots ...*ir.Func) *compilation {
	c := &compilation{settings: s, form: form, numRoots: len(roots), outOfLine: map[*ir.Func]*ir.Func{}}
	for _, root := range roots {
		c.funcs = append(c.funcs, root.Copy(nil))
	}
	for progress := true; progress; progress = c.findVariables() || c.devirtualise() {
		for i := 0; i < len(c.funcs); i++ {
			c.inlineCalls(c.funcs[i])
		}
	}
	for v := range c.values {
		if v.Op == ir.Dispatch {
			// Every tag in the kernel has been tried, so this call is unreachable, unless the func or
			// interface value comes from the host. refuseValue reports that case.
			v.Op, v.Aux, v.Args = ir.Runtime, intrinsic.ExitThread, nil
		}
	}
	c.simplify()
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

// inlineCalls replaces the settings in f by constants and inlines its direct calls. It simplifies f between
// rounds, which may make indirect calls direct, and stops when no call is left to inline.
func (c *compilation) inlineCalls(f *ir.Func) {
	for simplified := false; ; {
		var calls []*ir.Value
		for v := range f.Values {
			switch {
			case v.Op == ir.Setting:
				v.ReplaceWith(c.value(v.Aux.(intrinsic.ID)))
			case v.Op != ir.Call && (v.Op != ir.Dispatch || !v.MakeDirect()): // not a direct call
			case slices.Contains(c.funcs, v.Aux.(*ir.Func)): // already calls an out-of-line copy
			case c.keepsCall(f, v):
				v.Aux = c.outOfLineCopy(v.Aux.(*ir.Func), v.Site)
			default:
				calls = append(calls, v)
			}
		}
		switch {
		case len(calls) > 0:
			// Folding first keeps the calls in dead branches from being inlined.
			f.Fold()
			f.Inline(slices.DeleteFunc(calls, func(v *ir.Value) bool {
				return v.Block.Index >= len(f.Blocks) || f.Blocks[v.Block.Index] != v.Block || !slices.Contains(v.Block.Values, v)
			}))
			simplified = false
		case simplified:
			return
		default:
			f.Simplify()
			f.Unroll()
			simplified = true
		}
	}
}

const (
	// maxInlinedMath is the size, in values, above which a function without pointers in its signature is left for
	// clang to inline.
	maxInlinedMath = 80
	// maxSize is the size of a caller above which only small functions and the kernel runtime are inlined into it.
	maxSize = 30_000
	// maxRuntimeDepth is how deep a function of the kernel runtime is inlined into itself.
	maxRuntimeDepth = 9
)

// keepsCall reports whether a call in the function in stays a call, because it is recursive or too large.
func (c *compilation) keepsCall(in *ir.Func, call *ir.Value) bool {
	callee, depth := call.Aux.(*ir.Func), 0
	for s := call.Site; s != nil; s = s.Caller {
		if s.Func == callee {
			depth++
		}
	}
	if callee.Runtime { // These functions appear recursive where regions and loops nest.
		return callee.Role == intrinsic.PerLane || depth >= maxRuntimeDepth
	}
	callee.Body()
	numeric := !slices.Contains(callee.Params[1:], ir.Ptr) && !slices.Contains(callee.Results, ir.Ptr) && !callee.Anonymous
	return depth > 0 || callee.Size() > maxInlinedMath && (numeric && !c.vectorised || in.Size() > maxSize)
}

// outOfLineCopy returns the compilation's own copy of a function that is not inlined.
func (c *compilation) outOfLineCopy(f *ir.Func, site *ir.Site) *ir.Func {
	if c.outOfLine[f] == nil {
		c.outOfLine[f] = f.Copy(site)
		c.funcs = append(c.funcs, c.outOfLine[f])
	}
	return c.outOfLine[f]
}

// devirtualise gives each indirect call one more guarded direct call, and reports whether it added any. The
// whole kernel is known, so the only possible targets are the functions and types whose tags occur in it.
// Repeating this until nothing changes leaves no indirect call for the emitter.
func (c *compilation) devirtualise() (changed bool) {
	tags, seen := map[int64]bool{}, map[*ir.Data]bool{}
	var note func(*ir.Value)
	note = func(v *ir.Value) {
		if data, ok := v.Aux.(*ir.Data); ok && !seen[data] {
			seen[data] = true
			for _, word := range data.Words {
				note(word)
			}
		} else if v.Op == ir.Tag {
			tags[v.Int] = true
		}
	}
	for _, f := range c.funcs {
		for _, operand := range f.Operands {
			note(*operand)
		}
	}
	for _, f := range c.funcs {
		for _, v := range slices.Collect(f.Values) {
			if targets, ok := v.Aux.(*ir.Targets); ok {
				for _, tag := range slices.Sorted(maps.Keys(tags)) {
					if !slices.Contains(targets.Tried, tag) && targets.For(tag) != nil {
						f.Devirtualise(v, tag)
						changed = true
						break
					}
				}
			}
		}
	}
	return changed
}
