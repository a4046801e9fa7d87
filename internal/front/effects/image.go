package effects

import (
	"go/ast"
	"go/types"
	"slices"
)

// This file models packages image and image/color for [AnalyzeDynamic]. They do nothing with an
// interface value but call its own methods, and return it.

// IsModelled reports whether [AnalyzeDynamic] knows what the methods of all types of a package of the
// standard library do.
func IsModelled(p *types.Package) bool {
	return p != nil && (p.Path() == "image" || p.Path() == "image/color")
}

// isModelled reports whether callModelled can analyse a call of fn.
func isModelled(fn *types.Func) bool {
	return IsModelled(fn.Pkg()) && !slices.ContainsFunc(parameters(fn.Signature()), func(v *types.Var) bool {
		named, _ := types.Unalias(v.Type()).(*types.Named)
		return is[*types.Signature](v.Type()) || isInterface(v.Type()) && (named == nil || !IsModelled(named.Obj().Pkg()))
	})
}

// callModelled analyses a call of a function or a method of a modelled package. If the method is abstract,
// it stands for the implementations that those packages have.
func (f *frame) callModelled(fn *types.Func, o opaque, args []value, at ast.Node) (results []value) {
	var held value // the interface values in the arguments
	for i, arg := range args {
		if i == 0 && o.isAbstract() {
			f.useInterface(o.params[0].Type()) // The library's own variables have such values.
			continue
		}
		f.eachInterface(arg, o.params[i].Type(), at, func(v value, face *types.Interface) {
			held = append(held, v...)
			for m := range face.Methods() {
				f.callFunc(m, append([]value{v}, slices.Repeat([]value{f.unknown}, m.Signature().Params().Len())...), at)
			}
		})
		f.lend(arg, o.writes(i), func(*location) {})
		if f.context&inCritical != 0 && o.writes(i) {
			f.noteEffects(arg, Synchronises, o.name, at.Pos())
		}
	}
	for result := range fn.Signature().Results().Variables() {
		v := f.opaqueResult(o, result.Type(), args, nil, at)
		if reaches(result.Type(), isInterface, map[types.Type]bool{}) {
			v = slices.Concat(v, held)
		}
		results = append(results, v)
	}
	return results
}

// eachInterface calls visit for the interface values that v, of type t, is or refers to. t must not be
// recursive.
func (f *frame) eachInterface(v value, t types.Type, at ast.Node, visit func(value, *types.Interface)) {
	if !reaches(t, isInterface, map[types.Type]bool{}) {
		return
	}
	switch core := Core(t).(type) {
	case *types.Interface:
		for _, l := range f.copied(v) {
			f.checkReachable(l, at.Pos())
		}
		visit(v, core)
	case *types.Struct:
		for field := range core.Fields() {
			f.eachInterface(f.fields(v, field.Name()), field.Type(), at, visit)
		}
	case interface{ Elem() types.Type }: // a pointer or a slice
		f.eachInterface(f.load(f.deref(v), at.Pos()), core.Elem(), at, visit)
	}
}
