package kernel

import (
	"maps"
	"slices"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// This file turns indirect calls into guarded direct ones.
//
// A call on one of the host's values may have dozens of targets, which may all make such calls too. Inlining those
// into each other would never end. So a target that makes indirect calls itself is reached through a dispatcher: one
// out-of-line function for each method, which calls out-of-line copies. The other targets are inlined where that
// makes little code. The same goes for a recursion through several of the kernel's own types.

// These limits are in values of the IR, as it is lowered.
const (
	// maxExpansion limits the inlined targets of all calls of one method.
	maxExpansion = 6000
	// maxExpansionForPointers is for a method that may return the address of a new variable, which needs no scratch
	// memory once the method is inlined.
	maxExpansionForPointers = 40_000
	// guardSize is what a guard adds to its target.
	guardSize = 12
	// maxInDispatcher is the size of the largest target that is inlined into a dispatcher.
	maxInDispatcher = 20
)

// maxInlinedDispatcher is the most targets of a dispatcher that clang may inline. For a GPU it would do so at every
// call, and take a time that grows with at least the square of the number of targets.
const maxInlinedDispatcher = 8

// A dispatching is what a compilation knows of its indirect calls.
type dispatching struct {
	host        *hostValues
	dispatchers map[any]*ir.Func // by [ir.Targets.Key]
	expanded    map[any]int      // the size of what has been inlined, by the same key
	extents     map[*ir.Func]extent
	// These have the tags for which each function is called: the host's, and those that the kernel has itself.
	hostTargets, ownTargets map[*ir.Func][]int64
	// guards has the calls in dispatchers, each with the tags for which it is made.
	guards map[*ir.Value][]int64
}

func newDispatching(host *hostValues) dispatching {
	return dispatching{host, map[any]*ir.Func{}, map[any]int{}, map[*ir.Func]extent{}, map[*ir.Func][]int64{}, map[*ir.Func][]int64{}, map[*ir.Value][]int64{}}
}

// An extent describes a function as it will be with its callees inlined.
type extent struct {
	size       int
	dispatches bool
	allocates  bool
}

func (c *compilation) extentOf(f *ir.Func) extent {
	if e, ok := c.extents[f]; ok {
		return e
	}
	c.extents[f] = extent{} // This ends a recursion.
	f.Body()
	e := extent{size: f.Size()}
	for v := range f.Values {
		e.dispatches = e.dispatches || v.Op == ir.Dispatch && v.Args[0].Op != ir.Tag
		e.allocates = e.allocates || v.Op == ir.Alloca
		if callee, ok := v.Aux.(*ir.Func); ok {
			inner := c.extentOf(callee)
			e.dispatches, e.allocates = e.dispatches || inner.dispatches, e.allocates || inner.allocates
			if !c.leavesToClang(callee) {
				e.size = min(e.size+inner.size, maxExpansionForPointers+1)
			}
		}
	}
	c.extents[f] = e
	return e
}

// An indirectCall is a Dispatch, with the tags that it still has to be devirtualised for.
type indirectCall struct {
	*ir.Value
	in   *ir.Func
	tags []int64
}

func (call indirectCall) targets() *ir.Targets { return call.Aux.(*ir.Targets) }

// record adds the call's tags to those of their targets.
func (call indirectCall) record(tagsOf map[*ir.Func][]int64) {
	for _, tag := range call.tags {
		if target := call.targets().For(tag); !slices.Contains(tagsOf[target], tag) {
			tagsOf[target] = append(tagsOf[target], tag)
		}
	}
}

// devirtualise gives indirect calls more guarded direct calls, and reports whether it added any. The whole kernel is
// known, so the only possible targets are those whose tags occur in it, and the candidates for the host's values.
// Repeating this until nothing changes leaves no indirect call for the emitter.
func (c *compilation) devirtualise() bool {
	own, host := ir.TagsIn(c.funcs), c.host.admit(c)
	var onOwn, inTrees []indirectCall
	for _, f := range c.funcs {
		for v := range f.Values {
			targets, ok := v.Aux.(*ir.Targets)
			if !ok {
				continue
			}
			untried := func(tags []int64) []int64 {
				return slices.DeleteFunc(slices.Clone(tags), func(tag int64) bool { return slices.Contains(targets.Tried, tag) || targets.For(tag) == nil })
			}
			if possible, known := v.Args[0].PossibleTags(); known {
				onOwn = append(onOwn, indirectCall{v, f, untried(possible)})
			} else if tags := untried(host); len(tags) > 0 {
				call := indirectCall{v, f, tags}
				call.record(c.hostTargets)
				inTrees = append(inTrees, call)
			} else if call := (indirectCall{v, f, untried(own)}); len(call.tags) > 0 && c.walksTree(call, own) {
				call.record(c.ownTargets)
				inTrees = append(inTrees, call)
			} else if len(call.tags) > 0 { // Inlining the first target may tell more about the rest.
				onOwn = append(onOwn, indirectCall{v, f, call.tags[:1]})
			}
		}
	}
	onOwn = slices.DeleteFunc(onOwn, func(call indirectCall) bool { return len(call.tags) == 0 })
	for _, call := range onOwn {
		call.record(c.ownTargets)
		call.in.Devirtualise(call.Value, call.tags...)
	}
	if len(onOwn) > 0 { // That may show that other calls get no value from the host.
		return true
	}
	c.devirtualiseInTrees(inTrees)
	return len(inTrees) > 0
}

// walksTree reports whether a call on the kernel's own values needs a dispatcher, as those on the host's do. That is so
// inside one of its targets, if several of them make indirect calls.
func (c *compilation) walksTree(call indirectCall, own []int64) bool {
	if call.Site.Func.IsDispatcher {
		return true
	} else if call.Site.Func.Runtime || call.targets().Key == nil {
		return false
	}
	var targets []*ir.Func
	for _, tag := range own {
		if target := call.targets().For(tag); target != nil {
			intern(&targets, target)
		}
	}
	isInside := false
	for s := call.Site; s != nil; s = s.Caller {
		isInside = isInside || slices.Contains(targets, s.Func)
	}
	return isInside && len(slices.DeleteFunc(targets, func(f *ir.Func) bool { return !c.extentOf(f).dispatches })) > 1
}

// devirtualiseInTrees treats all calls of one method alike, since any of them may be the hot one.
func (c *compilation) devirtualiseInTrees(calls []indirectCall) {
	var others []indirectCall
	for _, call := range calls {
		if call.Site.Func.IsDispatcher {
			c.fillDispatcher(call)
		} else {
			others = append(others, call)
		}
	}
	inlined, earlier, count := make([][]int64, len(others)), maps.Clone(c.expanded), map[any]int{}
	for i, call := range others {
		var size int
		inlined[i], size = c.worthInlining(call)
		count[call.targets().Key]++
		c.expanded[call.targets().Key] += size
	}
	for i, call := range others {
		limit, rest := maxExpansion, call.Value
		if c.mayReturnVariable(call) {
			limit = maxExpansionForPointers
		}
		if key := call.targets().Key; c.expanded[key] > limit && call.isOfFuncValue() {
			inlined[i] = c.smallest(call, inlined[i], (maxExpansion-earlier[key])/count[key])
		} else if c.expanded[key] > limit {
			inlined[i] = nil
		}
		if inlined[i] != nil {
			_, rest = call.in.Devirtualise(rest, inlined[i]...)
		}
		if len(inlined[i]) < len(call.tags) {
			rest.Op, rest.Aux = ir.Call, c.dispatcherFor(rest)
		}
	}
}

// mayReturnVariable reports whether some target of a call has variables, and returns an address.
func (c *compilation) mayReturnVariable(call indirectCall) bool {
	return slices.Contains(call.targets().Results, ir.Ptr) &&
		slices.ContainsFunc(call.tags, func(tag int64) bool { return c.extentOf(call.targets().For(tag)).allocates })
}

// worthInlining returns the tags whose targets a call should inline if there is room, and the size of those.
func (c *compilation) worthInlining(call indirectCall) (tags []int64, size int) {
	isNested := false // in the target of another indirect call, but for the kernel runtime's calls of regions
	for s := call.Site; s != nil; s = s.Caller {
		isNested = isNested || c.hostTargets[s.Func] != nil || c.ownTargets[s.Func] != nil && s.Caller != nil && !s.Caller.Func.Runtime
	}
	returnsVariable := c.mayReturnVariable(call)
	counted := map[*ir.Func]bool{}
	for _, tag := range call.tags {
		target := call.targets().For(tag)
		e := c.extentOf(target)
		if e.dispatches && (isNested || !returnsVariable) {
			continue
		}
		tags = append(tags, tag)
		if !counted[target] {
			counted[target] = true
			size += e.size + guardSize
		}
	}
	return tags, size
}

// isOfFuncValue reports whether the call has a closure. Unlike a method's receiver, that is mostly the same in all
// iterations, so it pays to inline some of the targets even if there is no room for all.
func (call indirectCall) isOfFuncValue() bool { return call.Args[1].Op != ir.Const }

// smallest returns those of the tags that have the smallest targets, as far as these fit in room.
func (c *compilation) smallest(call indirectCall, tags []int64, room int) (chosen []int64) {
	size := func(tag int64) int { return c.extentOf(call.targets().For(tag)).size }
	for _, tag := range slices.SortedStableFunc(slices.Values(tags), func(a, b int64) int { return size(a) - size(b) }) {
		room -= size(tag)
		if room >= 0 {
			chosen = append(chosen, tag)
		}
	}
	return chosen
}

// dispatcherFor returns the dispatcher that can take the place of a Dispatch.
func (c *compilation) dispatcherFor(v *ir.Value) *ir.Func {
	key := v.Aux.(*ir.Targets).Key
	if c.dispatchers[key] == nil {
		c.dispatchers[key] = c.outOfLineCopy(ir.NewDispatcher(v), v.Site)
	}
	return c.dispatchers[key]
}

// fillDispatcher adds targets to a dispatcher. Even clang must leave them out of line, so that a recursion
// pays only for the stack of the methods that it calls.
func (c *compilation) fillDispatcher(call indirectCall) {
	direct, _ := call.in.Devirtualise(call.Value, call.tags...)
	call.in.NoInline = call.in.NoInline || len(direct) > maxInlinedDispatcher
	for _, v := range direct {
		target := v.Aux.(*ir.Func)
		c.guards[v] = slices.DeleteFunc(slices.Clone(call.tags), func(tag int64) bool { return call.targets().For(tag) != target })
		if e := c.extentOf(target); e.dispatches || e.size > maxInDispatcher {
			copied := c.outOfLineCopy(target, v.Site)
			copied.NoInline = true
			v.Aux = copied
		}
	}
}
