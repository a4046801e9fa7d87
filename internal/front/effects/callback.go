package effects

import (
	"go/ast"
	"go/types"
	"slices"
)

// This file models the calls that code without source makes back into the
// program: to the methods of the values that it is given as interfaces.

// dynamicTypes returns the types that v is known to have. complete is false if
// v may also have others, because it comes from unknown code or has the type of
// a type parameter.
func (a *analysis) dynamicTypes(v value) (list []types.Type, complete bool) {
	complete = true
	for _, t := range a.expand(v) {
		switch l := t.at; {
		case isGlobal(t) && t.isCopy() && a.dynamic != nil: // See callOnHost.
			continue
		case l != nil && (l.unknown || l.typ == anything):
			complete = false
			continue
		case l != nil && l.isHost() && t.address:
			t = a.typeTerm(types.NewPointer(l.typ))[0]
		case l != nil && l.isHost() && !isInterface(l.typ):
			t = a.typeTerm(l.typ)[0]
		}
		if isTypeParam(t.dynamicType) {
			complete = false
		} else if t.dynamicType != nil && !slices.Contains(list, t.dynamicType) {
			list = append(list, t.dynamicType)
		}
	}
	return list, complete
}

// dispatch analyses a call through an interface. It calls the named method of
// each dynamic type that args[0] is known to have.
func (f *frame) dispatch(pkg *types.Package, name string, args []value, at ast.Node) (results []value) {
	candidates, _ := f.dynamicTypes(args[0])
	for _, t := range candidates {
		if sel, ok := types.LookupSelection(t, false, pkg, name); ok && sel.Kind() == types.MethodVal &&
			sel.Obj().(*types.Func).Signature().Params().Len() == len(args)-1 {
			results = merge(results, f.callMethod(&sel, slices.Concat([]value{f.narrow(args[0], t)}, args[1:]), at))
		}
	}
	return results
}

// callBackMethods models the calls that o may make of the methods of arg, which
// is its argument i or one of its variadic arguments.
//
// The methods that o is certain to be able to call are analysed. A library can
// also find methods by type assertion, and in the values that arg refers to, as
// fmt finds String in the elements of a slice. If the program has written such
// a method, it may write all that arg refers to.
func (f *frame) callBackMethods(o opaque, i int, arg value, at ast.Node) {
	t := o.params[i].Type()
	var analysed []string
	call := func(pkg *types.Package, name string, arity int) {
		analysed = append(analysed, name)
		results := f.dispatch(pkg, name, append([]value{arg}, slices.Repeat([]value{f.unknown}, arity)...), at)
		f.escape(slices.Concat(results...), o.writes(i))
	}
	if o.prints() && i == len(o.params)-1 {
		call(nil, "String", 0)
		call(nil, "Error", 0)
		call(nil, "GoString", 0)
		call(nil, "Format", 2)
	} else if face, ok := Core(t).(*types.Interface); ok {
		for m := range face.Methods() {
			call(m.Pkg(), m.Name(), m.Signature().Params().Len())
		}
	}
	if o.name == "Errorf" { // The result wraps the argument, and errors.As hands that out.
		analysed = nil
	}
	search := methodSearch{analysis: f.analysis, callee: o, seenTypes: map[types.Type]bool{}, opened: map[*location]bool{}, seen: map[*location]bool{}}
	direct, _ := f.dynamicTypes(arg)
	for _, t := range direct {
		search.inMethodsOf(t, analysed)
		search.below(t)
	}
	search.inValue(arg, true)
	if search.found {
		f.escape(arg, true)
	}
}

// A methodSearch looks for methods of the program that a library function may
// call on its argument.
type methodSearch struct {
	*analysis
	callee    opaque
	seenTypes map[types.Type]bool
	opened    map[*location]bool // by inMemory
	seen      map[*location]bool // by inFields
	found     bool
}

// inValue searches the types of the values that v refers to, and v's own types
// unless isArgument is set.
func (s *methodSearch) inValue(v value, isArgument bool) {
	for _, t := range s.expand(v) {
		switch l := t.at; {
		case isTypeParam(t.dynamicType) || t.dynamicType != nil && !isArgument:
			s.inType(t.dynamicType)
		case l == nil || l.unknown:
		case l.isHost() && isArgument && l.typ != anything:
			s.below(l.typ)
		case l.isHost():
			s.inType(l.typ)
		case t.address:
			s.inMemory(l)
		}
	}
	for _, t := range v {
		if t.isCopy() && t.at.isOwn() {
			s.inFields(t.at)
		}
	}
}

// inMemory searches all that has been stored in the kernel's own location l.
func (s *methodSearch) inMemory(l *location) {
	if !s.opened[l] {
		s.opened[l] = true
		s.inValue(s.sources(l), false)
		s.inFields(l)
	}
}

func (s *methodSearch) inFields(l *location) {
	if s.seen[l] {
		return
	}
	s.seen[l] = true
	for _, field := range l.children {
		s.inMemory(field)
	}
	for _, t := range s.sources(l) {
		if t.isCopy() && t.at.isOwn() {
			s.inFields(t.at)
		}
	}
}

func (s *methodSearch) inType(t types.Type) {
	if s.seenTypes[t] {
		return
	}
	s.seenTypes[t] = true
	if t == anything || isTypeParam(t) && !IsBasic(t, types.IsNumeric|types.IsBoolean) {
		s.found = s.found || s.callee.callsMethods()
		return
	}
	s.inMethodsOf(t, nil)
	s.inMethodsOf(types.NewPointer(t), nil)
	s.below(t)
}

// below searches the types of the fields and elements of t.
func (s *methodSearch) below(t types.Type) {
	if elem := pointeeType(t); elem != nil { // The pointer has the methods of its pointee.
		t = elem
	}
	if isTypeParam(t) {
		s.inType(t)
	}
	switch core := Core(t).(type) {
	case interface{ Elem() types.Type }:
		s.inType(core.Elem())
	case *types.Struct:
		for field := range core.Fields() {
			s.inType(field.Type())
		}
	}
}

func (s *methodSearch) inMethodsOf(t types.Type, except []string) {
	for m := range types.NewMethodSet(t).Methods() {
		fn := m.Obj().(*types.Func)
		if !slices.Contains(except, fn.Name()) && s.callee.mayCall(fn) && s.program.Func(fn) != nil {
			s.found = true
			addNew(&s.kernel.Unknown.Methods, fn)
		}
	}
}
