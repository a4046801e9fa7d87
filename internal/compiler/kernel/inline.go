package kernel

import (
	"slices"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// Nearly every call is inlined, because escape analysis and vectorisation work on one function. These limits keep
// the code about proportional to the source. Sizes are in values of the IR.
const (
	// maxInlinedMath is the size above which a function without pointers in its signature is left for clang to inline.
	maxInlinedMath = 80
	// maxInlinedInLibrary is the size, with its callees, above which the standard library does not inline its own function.
	maxInlinedInLibrary = 200
	// maxSize is the size of a caller above which only small functions and the kernel runtime are inlined into it.
	maxSize = 30_000
	// maxRuntimeDepth is how deep a function of the kernel runtime is inlined into itself.
	maxRuntimeDepth = 9

	// usualBudget limits the total size of the copies of one function that itself makes calls. Without it, twenty
	// small functions that each call the next one twice would become a million copies of the last.
	usualBudget = 2000
	// largeBudget is for a kernel that is refused within usualBudget.
	largeBudget = 64_000
	// freeCopies is how many copies any function may have, whatever their size. The kernel runtime alone
	// makes up to four of a loop's body.
	freeCopies = 32
)

// inlineCalls replaces the settings in f by constants and inlines its direct calls. It simplifies f between
// rounds, which may make indirect calls direct, and stops when no call is left to inline.
func (c *compilation) inlineCalls(f *ir.Func) {
	for simplified := false; ; {
		for v := range f.Values {
			if v.Op == ir.Setting {
				v.ReplaceWith(c.value(v.Aux.(intrinsic.ID)))
			}
		}
		if !simplified {
			f.Fold() // This keeps the calls in dead branches from being inlined.
		}
		calls := c.chooseCalls(f)
		switch {
		case len(calls) > 0:
			f.Inline(calls)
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

// chooseCalls returns the calls in f to inline, in order. It points its other direct calls at out-of-line copies.
func (c *compilation) chooseCalls(f *ir.Func) []*ir.Value {
	var calls []*ir.Value
	for v := range f.Values {
		isDirect := v.Op == ir.Call || v.Op == ir.Dispatch && v.MakeDirect()
		if isDirect && !slices.Contains(c.funcs, v.Aux.(*ir.Func)) {
			calls = append(calls, v)
			c.copies[v.Aux.(*ir.Func)]++
		}
	}
	callerSize := f.Size()
	return slices.DeleteFunc(calls, func(call *ir.Value) bool {
		keep := c.keepsCall(call, callerSize)
		if keep {
			call.Aux = c.outOfLineCopy(call.Aux.(*ir.Func), call.Site)
		}
		return keep
	})
}

// keepsCall reports whether a call stays a call, because it is recursive or would make too much code.
func (c *compilation) keepsCall(call *ir.Value, callerSize int) bool {
	callee, depth := call.Aux.(*ir.Func), 0
	for s := call.Site; s != nil && !s.Func.IsDispatcher; s = s.Caller { // What lies beyond is just the first of many callers.
		if s.Func == callee {
			depth++
		}
	}
	if callee.Runtime { // These functions appear recursive where regions and loops nest.
		return callee.Role.StaysACall() || depth >= maxRuntimeDepth
	}
	if c.callsTried && call.Site.Func.Role == intrinsic.Try {
		return true
	}
	callee.Body()
	size, copies := callee.Size(), c.copies[callee]
	switch {
	case depth > 0, c.leavesToClang(callee), size > maxInlinedMath && callerSize > maxSize:
		return true
	case copies > freeCopies && copies*size > c.budget && makesCalls(callee), c.sharesInLibrary(call):
		c.overBudget = true
		return true
	}
	return false
}

// sharesInLibrary reports whether a call within the standard library runs so much code that all callers should share one
// copy. The program's own calls are inlined, so that a panic for a bad argument cites the right line.
func (c *compilation) sharesInLibrary(call *ir.Value) bool {
	callee := call.Aux.(*ir.Func)
	if c.budget != usualBudget || c.vectorised || !callee.Library || callee.Anonymous || !call.Site.Func.Library {
		return false
	}
	e := c.extentOf(callee)
	return e.size > maxInlinedInLibrary && !e.dispatches
}

// leavesToClang reports whether f, which has been lowered, is a long computation on numbers. Inlining one tells
// nothing about the kernel.
func (c *compilation) leavesToClang(f *ir.Func) bool {
	numeric := !slices.Contains(f.Params[1:], ir.Ptr) && !slices.Contains(f.Results, ir.Ptr) && !f.Anonymous
	return numeric && !c.vectorised && f.Size() > maxInlinedMath
}

func makesCalls(f *ir.Func) bool {
	for v := range f.Values {
		if v.Op == ir.Call || v.Op == ir.Dispatch {
			return true
		}
	}
	return false
}

// outOfLineCopy returns the compilation's own copy of a function that is not inlined.
func (c *compilation) outOfLineCopy(f *ir.Func, site *ir.Site) *ir.Func {
	if c.outOfLine[f] == nil {
		c.outOfLine[f] = f.Copy(site)
		c.add(c.outOfLine[f])
	}
	return c.outOfLine[f]
}

// limitClangsInlining marks the out-of-line functions that clang must not inline. For a GPU it inlines whatever
// is not recursive, so a tree of calls would grow there as it would have here.
func (c *compilation) limitClangsInlining() {
	callers := map[*ir.Func][]*ir.Func{} // with one element for each call
	for _, f := range c.funcs {
		for v := range f.Values {
			if callee, ok := v.Aux.(*ir.Func); ok {
				callers[callee] = append(callers[callee], f)
			}
		}
	}
	copies := map[*ir.Func]int{} // how many clang may make
	var count func(f *ir.Func) int
	count = func(f *ir.Func) int {
		if copies[f] == 0 {
			copies[f] = 1 // This ends a recursion, and is right for a root.
			n := 0
			for _, caller := range callers[f] {
				n += count(caller)
			}
			f.NoInline = f.NoInline || n > freeCopies && n*f.Size() > maxSize
			if !f.NoInline {
				copies[f] = max(n, 1)
			}
		}
		return copies[f]
	}
	for _, f := range c.funcs {
		count(f)
	}
}
