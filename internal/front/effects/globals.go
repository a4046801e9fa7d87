package effects

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// This file records what one kernel does with the package variables that are
// not among its roots. Each is unknown memory to the analysis.

// A GlobalUse is a kernel's use of a package variable, and of the memory that
// the variable refers to.
type GlobalUse struct {
	Var *types.Var
	// InCallee is the position of a use outside the kernel's own body, if any.
	InCallee token.Pos
	Written  bool
	// StoresReferences says that a write may store a pointer, slice, string or
	// host-only value. That works only on the host's own memory, and in Go code.
	StoresReferences bool
}

// UnknownCalls are the calls that the analysis could not follow.
type UnknownCalls struct {
	// Methods are methods of interfaces, whose implementations may be any, and
	// methods of the program that a library may call.
	Methods []*types.Func
	// Signatures are the types of func values that may hold any function.
	Signatures []types.Type
}

func addNew[T comparable](list *[]T, element T) {
	if !slices.Contains(*list, element) {
		*list = append(*list, element)
	}
}

// global returns the location of a package variable that is named at pos.
func (f *frame) global(v *types.Var, pos token.Pos) *location {
	l := f.globals[v]
	if l == nil {
		if f.program.OnDevice(v) {
			l = hostLocation(nil, "", v.Name(), v.Type())
		} else {
			l = &location{unknown: true, global: &GlobalUse{Var: v}}
			f.kernel.Globals = append(f.kernel.Globals, l.global)
		}
		f.globals[v] = l
	}
	if l.global != nil && f.decl != nil && !l.global.InCallee.IsValid() {
		l.global.InCallee = pos
	}
	return l
}

// storedType returns the type of what the assignment target, call or send at
// stores, or nil if that is not known.
func (f *frame) storedType(at ast.Node) types.Type {
	switch at := at.(type) {
	case *ast.SendStmt:
		return f.info.TypeOf(at.Value)
	case *ast.CallExpr:
		if len(at.Args) > 0 {
			if container, ok := Core(f.info.TypeOf(at.Args[0])).(interface{ Elem() types.Type }); ok {
				return container.Elem()
			}
		}
	case ast.Expr:
		return f.info.TypeOf(at)
	}
	return nil
}

// storeInGlobal records a store of v into a package variable or the memory that
// it refers to. A reference to a device's copy would dangle after the kernel, so
// storing one is a problem.
func (f *frame) storeInGlobal(use *GlobalUse, v value, at ast.Node) {
	use.Written = true
	t := f.storedType(at)
	if t == nil {
		t = use.Var.Type()
	}
	isString := func(t types.Type) bool { return IsBasic(t, types.IsString) }
	hasStrings := reaches(t, isString, map[types.Type]bool{})
	if !hasStrings && !canAlias(t) && hostOnlyBelow(t) == "" {
		return
	}
	use.StoresReferences = true
	f.stores = append(f.stores, globalStore{use, v, at.Pos(), hasStrings || hostOnlyBelow(t) != ""})
}

// A globalStore is a store of references into a package variable.
type globalStore struct {
	use   *GlobalUse
	value value
	pos   token.Pos
	// mayHoldText says that the value may have a string or a closure in it. The
	// analysis does not follow where the bytes of those come from.
	mayHoldText bool
}

// checkGlobalStores reports the stores that may leave a reference to a device's
// copy in a package variable.
func (a *analysis) checkGlobalStores() {
	mapsText := false
	for _, r := range a.kernel.Roots {
		mapsText = mapsText || reaches(r.Type, func(t types.Type) bool { return IsBasic(t, types.IsString) || isTypeParam(t) }, map[types.Type]bool{})
	}
	for _, s := range a.stores {
		if s.mayHoldText && mapsText || a.mayReferToHost(s.value, map[*location]bool{}) {
			a.problem(s.pos, "a kernel cannot store this in the package variable %s: it may refer to mapped data, "+
				"whose copy on the device ends with the kernel", s.use.Var.Name())
		}
	}
}

// mayReferToHost reports whether v may hold the address of any of the host's
// data that the kernel is given.
func (a *analysis) mayReferToHost(v value, seen map[*location]bool) bool {
	return slices.ContainsFunc(v, func(t term) bool {
		switch l := t.at; {
		case l == nil:
			return t.fn != nil
		case l.unknown:
			return l.global == nil && a.lent
		case l.isHost():
			return t.address || mayRefer(l.typ)
		case seen[l]:
			return false
		}
		seen[t.at] = true
		inside := slices.Clone(a.sources(t.at))
		for _, field := range t.at.children {
			inside = append(inside, term{at: field})
		}
		return a.mayReferToHost(inside, seen)
	})
}
