package effects

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// To [Analyze], the host's interface values are host-only, and their methods unknown code. That holds
// for any dynamic type. This file analyses a kernel again, on the assumption that each such value has
// one of the types that the program declares. A launch checks the assumption.
//
// All the interface values of one root share one location for each dynamic type, which is called a
// box. All calls of one method of one type share a frame.

// A Dynamic is the result of [AnalyzeDynamic].
type Dynamic struct {
	// Kernel is a copy of the analysed kernel, and Roots has its root for each of the original's.
	Kernel   *Kernel
	Roots    map[*Root]*Root
	Problems []Problem

	// Interfaces are the types of the host's interface values that the kernel uses.
	Interfaces []*InterfaceUse
	// Types are the dynamic types that the results hold for, if the kernel calls methods.
	Types []types.Type
	// Funcs are the functions that the results hold for, if it calls func values.
	Funcs []*HostFunc
	// Refused are the types and functions that were left out, because their code needs the host's own memory.
	Refused []Refusal
	// Compares says that the kernel may compare the values.
	Compares bool
	// Holders are the package variables on whose interface values the kernel may call methods.
	Holders []*types.Var
	// OnDevice says that some of the values lie in a declare target variable.
	OnDevice bool
}

// An InterfaceUse is a kernel's use of the host's values of one interface type.
type InterfaceUse struct {
	Type types.Type
	// Called says that the kernel may call a method of such a value, also after a type assertion.
	Called bool
}

// A Refusal says why a kernel cannot call the methods of a type on a device's copy.
type Refusal struct {
	Type  types.Type
	Func  *HostFunc // set instead of Type for a function
	Cause Cause
}

// AnalyzeDynamic is like [Analyze], but follows the host's interface values, which it takes to have
// the types in candidates, and its func values. It does not change k.
func AnalyzeDynamic(w Program, k *Kernel, candidates []types.Type, funcs HostFuncs) *Dynamic {
	shared := &candidateSet{all: candidates, refused: map[types.Type]bool{}, funcs: funcs}
	for {
		d := &Dynamic{Roots: map[*Root]*Root{}, Kernel: &Kernel{Info: k.Info, Body: k.Body, Roots: map[ast.Expr]*Root{},
			Reads: k.Reads, Writes: k.Writes, Elements: k.Elements, Copies: k.Copies, Initialisers: k.Initialisers, Once: k.Once}}
		for e, r := range k.Roots {
			if d.Roots[r] == nil {
				d.Roots[r] = &Root{Name: r.Name, Type: r.Type, ByValue: r.ByValue, Mapped: r.Mapped, Private: r.Private}
			}
			d.Kernel.Roots[e] = d.Roots[r]
		}
		a, known := newAnalysis(w, d.Kernel), len(shared.refusals)
		a.dynamic = &dynamicState{Dynamic: d, candidateSet: shared, boxes: map[boxKey]*location{}, methods: map[concreteMethod]*dynamicMethod{}}
		a.dynamic.caller = a.newFrame(k.Info, nil, nil)
		d.Problems = a.analyse()
		if len(shared.refusals) == known { // Otherwise the results include the effects of refused types.
			a.listTypes()
			return d
		}
	}
}

// candidateSet is what the runs of one call of AnalyzeDynamic share.
type candidateSet struct {
	all          []types.Type
	implementers typeutil.Map // from an interface type to its []types.Type
	refused      map[types.Type]bool
	refusals     []Refusal
	funcs        HostFuncs
}

// dynamicState is the part of an analysis that follows the host's interface values.
type dynamicState struct {
	*Dynamic
	*candidateSet
	boxes   map[boxKey]*location
	methods map[concreteMethod]*dynamicMethod
	caller  *frame     // the frame that calls all methods
	running types.Type // the type whose method is being analysed, or nil
	funcState
}

type boxKey struct {
	root *Root
	typ  types.Type
}

// A dynamicMethod is a method of a dynamic type. It is also the node that stands for all its calls.
type dynamicMethod struct {
	ast.Ident
	selection *types.Selection
}

// isInterface reports whether l is an interface value of the host that the analysis follows.
func (l *location) isInterface() bool { return l.follows && !l.hostOnly && isInterface(l.typ) }

// topLocation returns a new location for a variable of the host. r is nil for a declare target variable.
func (a *analysis) topLocation(r *Root, name string, t types.Type) *location {
	// A launch follows no interface value that lies in the parameters themselves.
	inParameters := r != nil && (r.Private || r.ByValue && !is[*types.Pointer](r.Type) && !is[*types.Slice](r.Type))
	l := hostLocation(&location{root: r, follows: a.dynamic != nil && !inParameters}, "", name, t)
	l.parent = nil
	return l
}

// box returns the location of the values of type t that the interface value l may hold.
func (a *analysis) box(l *location, t types.Type) *location {
	key := boxKey{l.root, a.canonical(t)}
	if a.dynamic.boxes[key] == nil {
		name := l.name + ".(" + types.TypeString(t, (*types.Package).Name) + ")"
		if l.root != nil {
			name = "the " + types.TypeString(t, (*types.Package).Name) + " in " + l.root.Name
		}
		box := a.topLocation(l.root, name, t)
		a.dynamic.boxes[key] = box
		if l.root != nil {
			l.root.boxes = append(l.root.boxes, box)
		}
		a.allow(key.typ)
	}
	return a.dynamic.boxes[key]
}

// allow adds t to the dynamic types that the results hold for.
func (a *analysis) allow(t types.Type) { addNew(&a.dynamic.Types, a.canonical(t)) }

// useInterface records that the kernel uses the host's values of the interface type t.
func (a *analysis) useInterface(t types.Type) *InterfaceUse {
	d := a.dynamic
	t = a.canonical(t)
	if i := slices.IndexFunc(d.Interfaces, func(use *InterfaceUse) bool { return use.Type == t }); i >= 0 {
		return d.Interfaces[i]
	}
	d.Interfaces, a.changed = append(d.Interfaces, &InterfaceUse{Type: t}), true
	return d.Interfaces[len(d.Interfaces)-1]
}

// noteGlobalInterface records a use of the value in any of the places, if that is an interface or func value of
// type t in a package variable.
func (a *analysis) noteGlobalInterface(places []*location, t types.Type) {
	if a.dynamic == nil || t == nil || !isInterface(t) && !is[*types.Signature](t) {
		return
	}
	holds := func(v term) bool { return isGlobal(v) && (isInterface(t) || a.holdsFuncs(v.at)) }
	for _, l := range places {
		if slices.ContainsFunc(a.expand(value{{at: l}}), holds) {
			a.useInterface(t)
		}
	}
}

func isGlobal(t term) bool { return t.at != nil && t.at.global != nil }

// assertOnHost returns what a type assertion to t gives for the interface value l.
func (a *analysis) assertOnHost(l *location, t types.Type) value {
	if isTypeParam(t) {
		a.needHostForInterface(l, "it asserts that %s has a type parameter's type")
	}
	if types.IsInterface(t) {
		return value{{at: l}}
	}
	return a.box(l, t).copies()
}

// callKnowingTypes analyses a call of a function without source, if all the code that it may run is known.
func (f *frame) callKnowingTypes(fn *types.Func, o opaque, args []value, at ast.Node) (results []value, ok bool) {
	if !o.isAbstract() {
		if !isModelled(fn) {
			return nil, false
		}
		return f.callModelled(fn, o, args, at), true
	}
	// What a modelled package returns is unknown memory, and has one of its own types.
	isOther := func(t term) bool {
		return isTypeParam(t.dynamicType) || t.at != nil && (t.at.owner != nil || t.at.typ == anything || isTypeParam(t.at.typ))
	}
	_, complete := f.dynamicTypes(args[0])
	modelled := isModelled(fn) && !slices.ContainsFunc(f.expand(args[0]), isOther)
	if !complete && !modelled {
		return nil, false
	}
	results = merge(f.dispatch(fn.Pkg(), o.name, args, at), f.callOnHost(fn, args))
	if modelled {
		results = merge(results, f.callModelled(fn, o, args, at))
	}
	return results, true
}

// callOnHost analyses a call of the abstract method fn, for the host's interface values that args[0] may be.
func (f *frame) callOnHost(fn *types.Func, args []value) (results []value) {
	d, declared := f.dynamic, fn.Signature().Recv().Type()
	receivers, order := map[types.Type]value{}, []types.Type(nil)
	seen := map[term]bool{}
	for _, t := range f.expand(args[0]) {
		l := t.at
		if !t.isCopy() || seen[t] || !l.isInterface() && l.global == nil {
			continue
		}
		seen[t] = true
		if l.global != nil {
			addNew(&d.Holders, l.global.Var)
			f.useInterface(declared)
		} else {
			f.useInterface(l.typ).Called = true
		}
		for _, candidate := range d.implementing(declared) {
			if d.refused[candidate] || l.global == nil && !slices.Contains(d.implementing(l.typ), candidate) {
				continue
			} else if receivers[candidate] == nil {
				order = append(order, candidate)
			}
			if l.global != nil {
				receivers[candidate] = append(receivers[candidate], t)
			} else {
				receivers[candidate] = append(receivers[candidate], f.box(l, candidate).copies()...)
			}
		}
	}
	outer, outerFunc := d.running, d.runningFunc
	d.runningFunc = nil
	for _, candidate := range order {
		key := concreteMethod{candidate, fn.Id()}
		if d.methods[key] == nil {
			sel, _ := types.LookupSelection(candidate, false, fn.Pkg(), fn.Name())
			d.methods[key] = &dynamicMethod{ast.Ident{NamePos: sel.Obj().Pos()}, &sel}
			f.allow(candidate)
		}
		d.running = candidate
		results = merge(results, d.caller.callMethod(d.methods[key].selection, slices.Concat([]value{receivers[candidate]}, args[1:]), d.methods[key]))
	}
	d.running, d.runningFunc = outer, outerFunc
	return results
}

// object records something that a device's copy does not support. If the method of a dynamic type does
// it, the type is refused, and so is a function of the host that does.
func (a *analysis) object(cause Cause) {
	if d := a.dynamic; d != nil && d.runningFunc != nil {
		d.refuseFunc(d.runningFunc, cause)
	} else if d != nil && d.running != nil && !d.refused[d.running] {
		d.refused[d.running] = true
		d.refusals = append(d.refusals, Refusal{Type: d.running, Cause: cause})
	}
}

// initialise gives the threads' copies of an interface or func variable the value of their original e. The copy of
// anything else is not followed, so it must not lead to the host's code.
func (f *frame) initialise(e ast.Expr) {
	t := f.info.TypeOf(e)
	if id, ok := ast.Unparen(e).(*ast.Ident); ok && (isInterface(t) || is[*types.Signature](t)) && f.info.Uses[id].(*types.Var).Kind() != types.PackageVar {
		f.add(&f.variable(f.info.Uses[id]).stored, f.value(e))
	} else if f.dynamic != nil && MayHoldFunc(t) {
		f.escape(f.value(e), true)
	}
}

// checkSeen checks that l, which goes to code that the analysis cannot see, leads to no interface value.
// That code could call any method of it.
func (a *analysis) checkSeen(l *location) {
	if l.isHost() && l.follows && MayHoldFunc(l.typ) {
		a.needHostForInterface(l, "it passes %s, which is or holds a func or an interface value, to code that ompgo cannot analyse")
	}
}

// needHostForInterface is needHost for the current statement. format has a verb for the name of l.
func (a *analysis) needHostForInterface(l *location, format string) {
	cause := causef(a.position, "give the kernel a value of a concrete type", format, l.name)
	a.needHost(l.root, cause, "a kernel cannot do this on a device's copy: "+cause.What)
}

// compareOnHost records that v, of type t, is compared with a value that need not be nil. t may be nil.
func (a *analysis) compareOnHost(v value, t types.Type) {
	var compared []types.Type
	for _, term := range a.reached(v) {
		if l := term.at; term.isCopy() && l.follows {
			compared = append(compared, l.typ)
		} else if isGlobal(term) && t != nil {
			compared = append(compared, t)
		}
	}
	// The comparison goes on into the fields of the dynamic values.
	for seen := map[types.Type]bool{}; len(compared) > 0; compared = compared[1:] {
		t := withoutArrays(compared[0])
		if seen[t] {
			continue
		}
		seen[t] = true
		switch core := Core(t).(type) {
		case *types.Interface:
			a.dynamic.Compares = true
			a.useInterface(t)
			if !core.Empty() {
				compared = append(compared, a.dynamic.implementing(t)...)
			}
		case *types.Struct:
			for field := range core.Fields() {
				compared = append(compared, field.Type())
			}
		}
	}
}

// finishBoxes marks the interface values of each root as written if any of its boxes is.
func (a *analysis) finishBoxes() {
	var mark func(l *location)
	mark = func(l *location) {
		l.written = l.written || l.isInterface() || l.isFunc()
		for _, child := range l.children {
			mark(child)
		}
	}
	for _, r := range a.roots {
		if slices.ContainsFunc(r.boxes, (*location).writtenBelow) {
			mark(r.host)
		}
	}
}

// listTypes completes the lists of types, after the last run.
func (a *analysis) listTypes() {
	d := a.dynamic
	d.Refused = d.refusals
	for _, use := range d.Interfaces {
		if !isInterface(use.Type) {
			continue
		}
		// Nothing tells a package variable's interface values apart.
		use.Called = use.Called || len(d.Holders) > 0
		if use.Called {
			for _, t := range d.implementing(use.Type) {
				a.allow(t)
			}
		}
	}
	d.Types = slices.DeleteFunc(d.Types, func(t types.Type) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(d.refused)), func(other types.Type) bool { return types.Identical(t, other) })
	})
	d.Holders = slices.DeleteFunc(d.Holders, func(v *types.Var) bool { return IsModelled(v.Pkg()) })
}

// implementing returns the candidates that may implement an interface type.
func (d *candidateSet) implementing(face types.Type) []types.Type {
	list, ok := d.implementers.At(face).([]types.Type)
	if !ok {
		list = slices.DeleteFunc(slices.Clone(d.all), func(t types.Type) bool { return !mayImplement(t, face.Underlying().(*types.Interface)) })
		d.implementers.Set(face, list)
	}
	return list
}

// typeArgs returns the type arguments of the method's receiver.
func (m *dynamicMethod) typeArgs() map[*types.TypeParam]types.Type {
	fn, args := m.selection.Obj().(*types.Func), map[*types.TypeParam]types.Type{}
	receiver := fn.Signature().Recv().Type()
	if elem := pointeeType(receiver); elem != nil {
		receiver = elem
	}
	if named, ok := types.Unalias(receiver).(*types.Named); ok {
		for i, param := range slices.Collect(fn.Origin().Signature().RecvTypeParams().TypeParams()) {
			args[param] = named.TypeArgs().At(i)
		}
	}
	return args
}

// storeInterface records a store into the interface or func value l.
func (a *analysis) storeInterface(l *location, pos token.Pos) {
	what := HostOnly(l.typ)
	a.needHost(l.root, causef(pos, adviceForStores, "it stores %s value in %s", what, l.name),
		"a kernel cannot store into "+l.name+", which is mapped and is "+what+": the store would not be copied back")
}
