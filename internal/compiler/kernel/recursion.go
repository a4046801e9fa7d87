package kernel

import (
	"slices"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// A kernel often recurses only through a type that its launches never meet. One that takes an image.Image does, since the
// colour of an *image.Uniform may be another. Its launches need not be ready to give up until the host has such a value.

// markRecursiveCandidates sets the form's GivesUpForCandidates, if the kernel cannot recurse without some of the host's
// values, and marks those.
func (c *compilation) markRecursiveCandidates() {
	own := ir.TagsIn(c.funcs)
	isOwn := func(tag int64) bool { return slices.Contains(own, tag) }
	var needed []int64
	callees := map[*ir.Func][]*ir.Func{} // without the calls that need one of those tags
	for _, f := range c.funcs {
		for v := range f.Values {
			callee, ok := v.Aux.(*ir.Func)
			if tags := c.guards[v]; ok && tags != nil && !slices.ContainsFunc(tags, isOwn) && slices.Contains(withCallees(callee), f) {
				needed = append(needed, tags...)
			} else if ok {
				callees[f] = append(callees[f], callee)
			}
		}
	}
	if hasCycle(callees) {
		return
	}
	c.form.GivesUpForCandidates = true
	for _, list := range [][]abi.Candidate{c.form.Types, c.form.Funcs} {
		for i := range list {
			list[i].Recursive = slices.Contains(needed, int64(list[i].Tag))
		}
	}
}

// hasCycle reports whether a call graph has a cycle. It removes the functions that lead to none.
func hasCycle(callees map[*ir.Func][]*ir.Func) bool {
	for before := -1; len(callees) != before; {
		before = len(callees)
		for f, list := range callees {
			if !slices.ContainsFunc(list, func(callee *ir.Func) bool { return callees[callee] != nil }) {
				delete(callees, f)
			}
		}
	}
	return len(callees) != 0
}
