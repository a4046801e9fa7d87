package effects

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// This file records what one kernel does with the package variables that it is
// not given as a [Root]. Unless such a variable has a copy on the device, the
// analysis treats it as unknown memory, whose fields and pointees it does not tell
// apart.

// A GlobalUse is a kernel's use of a package variable, and of the memory that
// the variable refers to.
type GlobalUse struct {
	Var *types.Var
	// InCallee is the position of a use outside the kernel's own body, if any.
	InCallee token.Pos
	Written  bool
	// StoresReferences says that a write may store a pointer, slice, string or
	// host-only value. Such a store works only in the kernel's Go form, and only on
	// the host's own memory.
	StoresReferences bool
}

// UnknownCalls are the calls that the analysis could not follow.
type UnknownCalls struct {
	// Methods are the interface methods whose receiver's dynamic type is not known,
	// and the methods of the program that a library may call.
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

// storedType returns the type of the value that a store writes, or nil if the type
// is not known. store is the target of an assignment, a send statement, or a call
// such as copy(dst, src) that writes the elements of its first argument.
func (f *frame) storedType(store ast.Node) types.Type {
	switch store := store.(type) {
	case *ast.SendStmt:
		return f.info.TypeOf(store.Value)
	case *ast.CallExpr:
		if len(store.Args) > 0 {
			if container, ok := Core(f.info.TypeOf(store.Args[0])).(interface{ Elem() types.Type }); ok {
				return container.Elem()
			}
		}
	case ast.Expr:
		return f.info.TypeOf(store)
	}
	return nil
}

// storeInGlobal records a store of v into a package variable or the memory that
// the variable refers to. A stored reference to a device's copy would dangle after
// the kernel, so checkGlobalStores later examines each store of references.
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
	// mayHideStrings says that the value may contain a string, either directly or
	// inside a host-only value such as a closure. The analysis does not track where
	// a string's bytes lie, so they may be part of any mapped string.
	mayHideStrings bool
}

// checkGlobalStores reports the stores that may leave a reference to a device's
// copy in a package variable.
func (a *analysis) checkGlobalStores() {
	mayBeString := func(t types.Type) bool { return IsBasic(t, types.IsString) || isTypeParam(t) }
	mapsStrings := false
	for _, r := range a.kernel.Roots {
		mapsStrings = mapsStrings || reaches(r.Type, mayBeString, map[types.Type]bool{})
	}
	for _, s := range a.stores {
		if s.mayHideStrings && mapsStrings || a.mayReferToHost(s.value, map[*location]bool{}) {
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
			return t.fn != nil // A closure may have captured the data.
		case l.unknown:
			// Unknown memory may hold any reference that has escaped.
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
