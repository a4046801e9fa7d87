package kernel

import (
	"maps"
	"slices"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// settings are the constants of package kernelrt.
type settings struct{ onGPU, forks, vectorised, isFallback bool }

func (s settings) value(id intrinsic.ID) *ir.Value {
	return ir.Boolean(map[intrinsic.ID]bool{intrinsic.OnGPU: s.onGPU, intrinsic.Forks: s.forks, intrinsic.Vectorised: s.vectorised, intrinsic.IsFallback: s.isFallback}[id])
}

// A compilation is one form of one kernel: its roots, with all that they call inlined, and the few
// functions that stay calls.
type compilation struct {
	settings
	form      *abi.Form
	roots     int
	funcs     []*ir.Func            // the roots first
	outOfLine map[*ir.Func]*ir.Func // the copy of each function that stays a call
	// opaque names the variables that the host provides with funcs or interfaces in them.
	opaque []string
}

func newCompilation(s settings, form *abi.Form, roots ...*ir.Func) *compilation {
	u := &compilation{settings: s, form: form, roots: len(roots), outOfLine: map[*ir.Func]*ir.Func{}}
	for _, root := range roots {
		u.funcs = append(u.funcs, root.Copy(nil))
	}
	for progress := true; progress; progress = u.findVariables() || u.devirtualise() {
		for i := 0; i < len(u.funcs); i++ {
			u.inlineCalls(u.funcs[i])
		}
	}
	for v := range u.values {
		if v.Op == ir.Dispatch { // Its tag is none of those that exist, or is the host's, which refuse finds.
			v.Op, v.Aux, v.Args = ir.Runtime, intrinsic.ExitThread, nil
		}
	}
	u.simplify()
	return u
}

func (u *compilation) values(yield func(*ir.Value) bool) {
	for _, f := range u.funcs {
		for v := range f.Values {
			if !yield(v) {
				return
			}
		}
	}
}

func (u *compilation) has(id intrinsic.ID) bool {
	for v := range u.values {
		if v.IsIntrinsic(id) {
			return true
		}
	}
	return false
}

// simplify also drops the functions that are no longer called.
func (u *compilation) simplify() {
	called := slices.Clone(u.funcs[:u.roots])
	for i := 0; i < len(called); i++ {
		called[i].Simplify()
		for v := range called[i].Values {
			if callee, ok := v.Aux.(*ir.Func); ok && !slices.Contains(called, callee) {
				called = append(called, callee)
			}
		}
	}
	u.funcs = called
}

// inlineCalls inlines into f for as long as there is a call whose function is known.
func (u *compilation) inlineCalls(f *ir.Func) {
	for simplified := false; ; {
		var calls []*ir.Value
		for v := range f.Values {
			switch {
			case v.Op == ir.Setting:
				v.ReplaceWith(u.value(v.Aux.(intrinsic.ID)))
			case v.Op != ir.Call && (v.Op != ir.Dispatch || !v.MakeDirect()) || slices.Contains(u.funcs, v.Aux.(*ir.Func)):
			case u.keepsCall(f, v):
				v.Aux = u.outOfLineCopy(v.Aux.(*ir.Func), v.Site)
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
	// A function of numbers that is larger than this is left for clang to inline.
	maxInlinedMath = 80
	// Beyond this size, a function takes in only what must be inlined.
	maxSize = 30_000
	// A function of the runtime is inlined into itself until there are so many of it.
	maxRuntimeDepth = 9
)

func (u *compilation) keepsCall(in *ir.Func, call *ir.Value) bool {
	callee, depth := call.Aux.(*ir.Func), 0
	for s := call.Site; s != nil; s = s.Caller {
		if s.Func == callee {
			depth++
		}
	}
	if callee.Runtime { // Its functions come back to themselves where regions and loops nest.
		return callee.Role == intrinsic.PerLane || depth >= maxRuntimeDepth
	}
	callee.Body()
	numeric := !slices.Contains(callee.Params[1:], ir.Ptr) && !slices.Contains(callee.Results, ir.Ptr) && !callee.Anonymous
	return depth > 0 || callee.Size() > maxInlinedMath && (numeric && !u.vectorised || in.Size() > maxSize)
}

func (u *compilation) outOfLineCopy(f *ir.Func, site *ir.Site) *ir.Func {
	if u.outOfLine[f] == nil {
		u.outOfLine[f] = f.Copy(site)
		u.funcs = append(u.funcs, u.outOfLine[f])
	}
	return u.outOfLine[f]
}

// devirtualise makes each Dispatch try one more of the tags that exist, and reports whether any could.
func (u *compilation) devirtualise() (guessed bool) {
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
	for _, f := range u.funcs {
		for _, operand := range f.Operands {
			note(*operand)
		}
	}
	for _, f := range u.funcs {
		for _, v := range slices.Collect(f.Values) {
			if targets, ok := v.Aux.(*ir.Targets); ok {
				for _, tag := range slices.Sorted(maps.Keys(tags)) {
					if !slices.Contains(targets.Tried, tag) && targets.For(tag) != nil {
						f.Devirtualise(v, tag)
						guessed = true
						break
					}
				}
			}
		}
	}
	return guessed
}
