package kernel

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
	"github.com/omptarget-go/omptarget/internal/compiler/lower"
)

// hostValues says which of the host's interface and func values one form of a kernel is compiled for.
//
// The form uses such a type if a Translate for that type survives the optimiser, and if the type can be reached
// from the kernel's data. The candidates for that type are then admitted. Their code may use more such types,
// and their fields and captures may lead to more. A candidate is dropped if its code gets the kernel refused.
type hostValues struct {
	program *lower.Program
	scope   *scope
	params  types.Type
	// admitsNone is for a form that is refused if it uses any of the host's values.
	admitsNone bool

	used       []types.Type
	candidates []*candidate
	byTag      map[int64]*candidate
	// settled says that the lists are complete. The form's later compilations must agree with its first.
	settled bool

	dropped map[int64]*Refusal // by tag
}

// A candidate is a dynamic type or a function that the host's values may have.
type candidate struct {
	abi.Candidate // without its name
	names         []string
	isFunc        bool
	// holds has the types of the data that a value brings with it.
	holds []types.Type
}

// restart forgets all but the candidates that have been dropped.
func (h *hostValues) restart() {
	if !h.settled {
		h.used, h.candidates, h.byTag = nil, nil, map[int64]*candidate{}
	}
}

// admit adds the candidates that a compilation has come to need, and returns the tags of all that it has.
func (h *hostValues) admit(c *compilation) (tags []int64) {
	translated := map[ir.StaticType]bool{}
	for v := range c.values {
		if v.Op == ir.Translate && v.Args[0].MayBeHostWord() {
			translated[v.Aux.(ir.StaticType)] = true
		}
	}
	for n := -1; len(translated) > 0 && !h.settled && n < len(h.used); {
		n = len(h.used)
		for _, t := range h.reachable(c.variableTypes) {
			if translated[lower.StaticType(t)] && !slices.ContainsFunc(h.used, func(u types.Type) bool { return types.Identical(t, u) }) {
				h.use(t)
			}
		}
	}
	for _, candidate := range h.candidates {
		if candidate.Refusal == "" {
			tags = append(tags, int64(candidate.Tag))
		}
	}
	return tags
}

// use adds the candidates for an interface or func type.
func (h *hostValues) use(static types.Type) {
	h.used = append(h.used, static)
	if h.admitsNone {
		return
	}
	if !types.IsInterface(static) {
		for _, fn := range h.scope.funcs(static) {
			h.add(&candidate{names: fn.Names, isFunc: true, holds: fn.Captures(), Candidate: abi.Candidate{Tag: int(h.program.TagOfHostFunc(fn))}})
		}
		return
	}
	for _, t := range h.dynamicTypes(static) {
		h.add(&candidate{Candidate: t.Candidate, names: lower.TypeNames(t.Type), holds: []types.Type{t.Type}})
	}
}

func (h *hostValues) dynamicTypes(iface types.Type) (list []DynamicType) {
	for _, t := range h.scope.dynamicTypes(iface) {
		list = append(list, DynamicType{t, abi.Candidate{Tag: int(h.program.TagOfType(t)), Size: uintptr(lower.Sizeof(t)), Direct: h.program.IsDirect(t)}})
	}
	return list
}

func (h *hostValues) add(c *candidate) {
	if h.byTag[int64(c.Tag)] != nil {
		return
	}
	if r := h.dropped[int64(c.Tag)]; r != nil {
		c.Refusal = r.String()
	}
	for _, other := range h.candidates {
		if other.names[0] == c.names[0] {
			c.Refusal = "the program has two types of that name, which the runtime cannot tell apart"
			other.Refusal = c.Refusal
		}
	}
	h.candidates, h.byTag[int64(c.Tag)] = append(h.candidates, c), c
}

// reachable returns the interface and func types to which the kernel's parameters, its package variables and the candidates lead.
func (h *hostValues) reachable(variables []types.Type) (found []types.Type) {
	work := append([]types.Type{h.params}, variables...)
	for _, c := range h.candidates {
		if c.Refusal == "" {
			work = append(work, c.holds...)
		}
	}
	var seen typeutil.Map
	for i := 0; i < len(work); i++ {
		if seen.Set(work[i], true) != nil {
			continue
		}
		switch u := work[i].Underlying().(type) {
		case *types.Interface, *types.Signature:
			found = append(found, work[i])
		case *types.Struct:
			for f := range u.Fields() {
				work = append(work, f.Type())
			}
		case *types.Array, *types.Slice, *types.Pointer:
			work = append(work, u.(interface{ Elem() types.Type }).Elem())
		}
	}
	return found
}

// dropBlamed drops the candidates whose code has got a compilation refused, and reports whether there were any.
func (h *hostValues) dropBlamed(c *compilation) (found bool) {
	if h.settled || h.candidates == nil {
		return false
	}
	for _, r := range c.refusals() {
		for _, tag := range c.blame(r) {
			if h.dropped[tag] == nil {
				h.dropped[tag], found = r, true
			}
		}
		h.scope.need(r.missing)
	}
	return found
}

// blame returns the tags of the candidates without which a refusal's code would not be reached, as far as it can tell.
func (c *compilation) blame(r *Refusal) (tags []int64) {
	for s := r.site; s != nil; s = s.Caller {
		if tags := c.hostTargets[s.Func]; tags != nil {
			return tags
		}
	}
	// The code may be the method of a value that a candidate's method has made.
	var made []int64
	for s := r.site; s != nil && made == nil; s = s.Caller {
		made = c.ownTargets[s.Func]
	}
	for target, hostTags := range c.hostTargets {
		if slices.ContainsFunc(ir.TagsIn(withCallees(target)), func(tag int64) bool { return slices.Contains(made, tag) }) {
			tags = append(tags, hostTags...)
		}
	}
	return tags
}

// withCallees returns f, and the functions that it calls directly or through others.
func withCallees(f *ir.Func) []*ir.Func {
	all := []*ir.Func{f}
	for i := 0; i < len(all); i++ {
		for v := range all[i].Values {
			if callee, ok := v.Aux.(*ir.Func); ok {
				intern(&all, callee)
			}
		}
	}
	return all
}

// describe lists the host's types in a form, which settles them.
func (h *hostValues) describe(form *abi.Form) {
	h.settled = true
	for _, t := range h.used {
		form.HostTypes = append(form.HostTypes, lower.TypeNames(t)...)
	}
	for _, c := range h.candidates {
		described := c.Candidate
		if c.Refusal != "" {
			described = abi.Candidate{Refusal: c.Refusal}
		}
		list := &form.Types
		if c.isFunc {
			list = &form.Funcs
		}
		for _, described.Name = range c.names {
			*list = append(*list, described)
		}
	}
}

// expandTranslations makes the Translate values for the types that the form uses look their words up in its table.
func (c *compilation) expandTranslations() {
	used, table := map[ir.StaticType]bool{}, int64(0)
	for _, t := range c.host.used {
		used[lower.StaticType(t)] = true
		table = launchSize + variableSize*intern(&c.form.Variables, abi.Variable{Kind: abi.Tags})
	}
	for _, f := range c.funcs {
		if f.ExpandTranslations(table, func(v *ir.Value) bool { return used[v.Aux.(ir.StaticType)] && v.Args[0].MayBeHostWord() }) {
			f.Simplify()
		}
	}
}
