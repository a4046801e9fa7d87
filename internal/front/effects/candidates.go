package effects

import (
	"cmp"
	"go/ast"
	"go/types"
	"maps"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// This file lists the types that the host's interface values may hold.

// A Package is a type-checked package.
type Package struct {
	Types *types.Package
	Info  *types.Info
}

// Candidates returns the concrete types that the packages declare or instantiate, and those of the
// modelled packages that they import. It also returns those modelled packages.
func Candidates(w Program, packages []Package) (list []types.Type, modelled []*types.Package) {
	var seen typeutil.Map
	add := func(t types.Type) {
		if types.IsInterface(t) {
			return
		}
		for _, t := range []types.Type{t, types.NewPointer(t)} {
			if seen.Set(t, true) == nil {
				list = append(list, t)
			}
		}
	}
	declare := func(obj types.Object) {
		if name, ok := obj.(*types.TypeName); ok && !name.IsAlias() && !isTypeParam(obj.Type()) && typeParameters(obj).Len() == 0 {
			add(obj.Type())
		}
	}
	byPosition := func(a, b *ast.Ident) int { return cmp.Compare(a.Pos(), b.Pos()) }
	imported := map[*types.Package]bool{}
	for _, p := range packages {
		for _, id := range slices.SortedFunc(maps.Keys(p.Info.Defs), byPosition) {
			declare(p.Info.Defs[id])
		}
		for _, id := range slices.SortedFunc(maps.Keys(p.Info.Instances), byPosition) {
			if named, ok := types.Unalias(p.Info.Instances[id].Type).(*types.Named); ok && !w.IsStandard(named.Obj().Pkg()) {
				for _, t := range instancesOf(w, named) {
					add(t)
				}
			}
		}
		for work := slices.Clone(p.Types.Imports()); len(work) > 0; work = work[1:] {
			if other := work[0]; !imported[other] {
				imported[other] = true
				work = append(work, other.Imports()...)
				if IsModelled(other) && other.Complete() {
					modelled = append(modelled, other)
				}
			}
		}
	}
	for _, p := range modelled {
		for _, name := range p.Scope().Names() {
			declare(p.Scope().Lookup(name))
		}
	}
	return list, modelled
}

// instancesOf returns the instances that t stands for, whose type arguments may be type parameters.
func instancesOf(w Program, t *types.Named) (instances []types.Type) {
	const maxInstances = 64
	lists := [][]types.Type{nil}
	for argument := range t.TypeArgs().Types() {
		choices := []types.Type{argument}
		if param, ok := types.Unalias(argument).(*types.TypeParam); ok {
			choices, _ = w.TypeArguments(param)
		}
		var longer [][]types.Type
		for _, choice := range choices {
			for _, list := range lists {
				if len(longer) < maxInstances && !reaches(choice, isTypeParam, map[types.Type]bool{}) {
					longer = append(longer, append(slices.Clip(list), choice))
				}
			}
		}
		lists = longer
	}
	for _, list := range lists {
		if instance, err := types.Instantiate(nil, t.Origin(), list, true); err == nil {
			instances = append(instances, instance)
		}
	}
	return instances
}

// mayImplement reports whether t may implement an interface. It compares signatures loosely, which
// holds for generic interfaces and across the variants of a package too.
func mayImplement(t types.Type, face *types.Interface) bool {
	alike := func(a, b *types.Tuple) bool {
		return slices.EqualFunc(slices.Collect(a.Variables()), slices.Collect(b.Variables()), func(v, w *types.Var) bool {
			return mayBeSame(v.Type(), w.Type(), 0)
		})
	}
	for m := range face.Methods() {
		sel, ok := types.LookupSelection(t, false, m.Pkg(), m.Name())
		if !ok || sel.Kind() != types.MethodVal {
			return false
		}
		if has := sel.Obj().(*types.Func).Signature(); !alike(has.Params(), m.Signature().Params()) || !alike(has.Results(), m.Signature().Results()) {
			return false
		}
	}
	return true
}
