package effects

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// This file deals with the uses of data whose effect depends on a type argument.

// A GenericUse is a use of the host's data that works on a device's copy for
// some type arguments only.
type GenericUse struct {
	Root *Root      // nil for a declare target variable
	Name string     // the name of the data
	Type types.Type // a type parameter in the data's type that need not be a number or bool
	// Path leads from the root to the part of that type. Each step is the name of a field, or
	// "*" for what a pointer or slice refers to. Arrays take no step.
	Path []string
	Kind GenericKind
	Pos  token.Pos
}

// A GenericKind is a way to use a value whose type is a type parameter.
type GenericKind uint8

// The kinds of GenericUse.
const (
	Loaded   GenericKind = iota
	Compared             // with ==, which needs every field
	Stored               // the data is overwritten
	Kept                 // the value is stored in the host's memory
)

// noteGeneric records a GenericUse for each open type parameter in the type of
// l.
func (a *analysis) noteGeneric(l *location, kind GenericKind, pos token.Pos) {
	var visit func(t types.Type, path []string)
	visit = func(t types.Type, path []string) {
		t = withoutArrays(t)
		if isOpen(t) && l.follows && is[*types.Signature](t) {
			return // The analysis follows it like any func value.
		}
		if isOpen(t) && l.capturedBy != nil {
			a.checkCapturedGeneric(l, t, kind)
		} else if isOpen(t) {
			if !slices.ContainsFunc(a.kernel.Generic, func(u GenericUse) bool { return u.Root == l.root && u.Kind == kind && slices.Equal(u.Path, path) }) {
				a.kernel.Generic = append(a.kernel.Generic, GenericUse{l.root, l.name, t, path, kind, pos})
			}
		} else if s, ok := Core(t).(*types.Struct); ok {
			for i := range s.NumFields() {
				if !Excluded(s, i) {
					visit(s.Field(i).Type(), append(slices.Clip(path), s.Field(i).Name()))
				}
			}
		}
	}
	if len(openParameters(l.typ)) > 0 {
		visit(l.typ, l.path())
	}
}

// path returns the steps from the root to l, as in GenericUse.
func (l *location) path() []string {
	switch {
	case l.parent == nil:
		return nil
	case l.field == "":
		return append(l.parent.path(), "*")
	}
	return append(l.parent.path(), l.field)
}

// A methodEffects has the facts about each parameter of a method, with the
// receiver first.
type methodEffects []Access

// everything is what code that cannot be analysed may do.
const everything = Synchronises | Grows | Compares | Replaces

// callUnknownMethod records what the method fn of an interface or a type
// parameter may do to args, if the receiver's type is not known.
func (f *frame) callUnknownMethod(fn *types.Func, args []value, at ast.Node) {
	who := "the method " + fn.Name()
	receivers, complete := f.possibleReceivers(args[0])
	facts := make(methodEffects, len(args))
	for _, t := range receivers {
		found := f.effectsOf(t, fn)
		complete = complete && len(found) == len(facts)
		for i := range min(len(found), len(facts)) {
			facts[i] |= found[i]
		}
	}
	for i, arg := range args {
		if !complete {
			facts[i] |= everything
		}
		f.noteEffects(arg, facts[i], who, at.Pos())
	}
}

// possibleReceivers returns the types that the program gives to the type
// parameters of v. complete is false if v may have yet other types.
func (a *analysis) possibleReceivers(v value) (list []types.Type, complete bool) {
	complete = true
	for _, t := range a.expand(v) {
		if t.isCopy() {
			t.dynamicType = t.at.typ
		}
		if param, ok := types.Unalias(t.dynamicType).(*types.TypeParam); ok {
			arguments, known := a.program.TypeArguments(param)
			list, complete = append(list, arguments...), complete && known
		} else if t.at != nil && (t.at.unknown || t.at.typ == anything) {
			complete = false
		}
	}
	return list, complete && list != nil
}

// A concreteMethod is a method of a type argument.
type concreteMethod struct {
	receiver types.Type
	name     string
}

// effectsOf analyses the method of t that implements fn, as if it were a kernel
// that captures its parameters. It returns nil if there is no such method.
func (a *analysis) effectsOf(t types.Type, fn *types.Func) methodEffects {
	key := concreteMethod{t, fn.Name()}
	if found, ok := a.methodEffects[key]; ok {
		return found
	}
	a.methodEffects[key] = nil // A method that leads back to itself counts as unknown.
	sel, ok := types.LookupSelection(t, false, fn.Pkg(), fn.Name())
	if !ok || sel.Kind() != types.MethodVal {
		return nil
	}
	method := sel.Obj().(*types.Func)
	roots := []*Root{{Type: t, ByValue: true}}
	for param := range method.Signature().Params().Variables() {
		roots = append(roots, &Root{Type: param.Type(), ByValue: true})
	}
	inner := newAnalysis(a.program, new(Kernel))
	inner.methodEffects = a.methodEffects
	top, at := inner.newFrame(nil, nil, nil), &ast.Ident{NamePos: method.Pos()}
	inner.solve(func() {
		var args []value
		for _, r := range roots {
			args = append(args, append(top.load([]*location{top.root(r)}, at.Pos()), top.typeTerm(r.Type)...))
		}
		// The caller may do anything with the results.
		for _, t := range top.reached(slices.Concat(top.callMethod(&sel, args, at)...)) {
			if l := t.at; l != nil && l.root != nil && (t.address || refersToMoreThanNumbers(l.typ)) {
				l.root.access |= everything
			}
		}
	})
	var found methodEffects
	for _, r := range roots {
		if r.access&NeedsHost != 0 {
			r.access |= Replaces
		}
		found = append(found, r.access&^NeedsHost)
	}
	a.methodEffects[key] = found
	return found
}
