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
	// Access never has NeedsHost. It has Replaces only as noteNilTest says.
	Access Access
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
			l = f.topLocation(nil, v.Name(), v.Type())
		} else {
			l = &location{unknown: true, global: &GlobalUse{Var: v}}
			f.kernel.Globals = append(f.kernel.Globals, l.global)
			f.kernel.MeetsInterfaces = f.kernel.MeetsInterfaces || MayHoldFunc(v.Type())
		}
		f.globals[v] = l
	}
	if l.global != nil && (f.decl != nil || f.dynamic != nil && f.dynamic.runningFunc != nil) && !l.global.InCallee.IsValid() {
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
				return f.instantiate(container.Elem())
			}
		}
	case ast.Expr:
		return f.instantiate(f.info.TypeOf(store))
	}
	return nil
}

// storeInUnknown records a store of v into the unknown memory l, which may belong
// to a package variable or to host-only data.
func (f *frame) storeInUnknown(l *location, v value, at ast.Node) {
	f.escape(v, true)
	t := f.storedType(at)
	switch use := l.global; {
	case l.owner != nil:
		l.owner.written = true
		f.retain(l.owner.name, v, t, at.Pos())
	case l.container != "":
		f.retainInContainer(l.container, v, at.Pos())
	case use != nil:
		use.Written = true
		if t == nil {
			t = use.Var.Type()
		}
		use.StoresReferences = use.StoresReferences || reachesString(t) || canAlias(t) || hostOnlyBelow(t) != ""
		f.retain(use.describe(), v, t, at.Pos())
	}
}

func (use *GlobalUse) describe() string { return "the package variable " + use.Var.Name() }

// containerOf returns the memory inside the container of the library that
// receiver refers to, if a package variable holds that. Otherwise it returns nil.
func (a *analysis) containerOf(receiver value) *location {
	for _, l := range a.deref(receiver) {
		if l.container != "" {
			return l
		} else if l.global != nil {
			if l.inside == nil {
				l.inside = &location{unknown: true, container: l.global.describe()}
			}
			return l.inside
		}
	}
	return nil
}

// noteNilTest records if e compares a map or channel of a package variable with nil. That is all that compiled
// code can do with one. A device's copy lacks it, so as for Replaces the launch must fail unless it is nil.
func (f *frame) noteNilTest(e *ast.BinaryExpr, operands value) {
	isHostOnly := func(e ast.Expr) bool { return is[*types.Map](f.info.TypeOf(e)) || is[*types.Chan](f.info.TypeOf(e)) }
	if !isHostOnly(e.X) && !isHostOnly(e.Y) {
		return
	}
	for _, t := range f.expand(operands) {
		if t.at != nil && t.at.global != nil {
			t.at.global.Access |= Replaces
		}
	}
}
