package lower

import (
	"cmp"
	"go/constant"
	"go/types"
	"reflect"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// This file recognises the kernel runtime's special functions, as package intrinsic describes.

// isNamed reports whether t, a type of the program that is being compiled, has the same package path and name
// as T, a type that is linked into the compiler.
func isNamed[T any](t types.Type) bool {
	named, ok := t.(*types.Named)
	want := reflect.TypeFor[T]()
	return ok && named.Obj().Name() == want.Name() && named.Obj().Pkg() != nil && named.Obj().Pkg().Path() == want.PkgPath()
}

// markerOf returns the constant of type T by which a function of the kernel runtime identifies itself: the only
// argument of a call in its entry block. The result is "" for any other function.
func markerOf[T intrinsic.ID | intrinsic.Role](fn *ssa.Function) T {
	fn = cmp.Or(fn.Origin(), fn)
	if fn.Pkg == nil || !strings.HasPrefix(fn.Pkg.Pkg.Path(), RuntimePath) {
		return ""
	}
	fn.Pkg.Build()
	if fn.Blocks == nil {
		return ""
	}
	for _, instr := range fn.Blocks[0].Instrs {
		if call, ok := instr.(*ssa.Call); ok && len(call.Call.Args) == 1 {
			if c, ok := call.Call.Args[0].(*ssa.Const); ok && isNamed[T](c.Type()) {
				return T(constant.StringVal(c.Value))
			}
		}
	}
	return ""
}

// RoleOf returns the role that a function has in the kernel runtime. The result is "" if fn has no role, or
// is nil.
func RoleOf(fn *ssa.Function) intrinsic.Role {
	if fn == nil {
		return ""
	}
	return markerOf[intrinsic.Role](fn)
}

// WithRole returns the function of the kernel runtime that has the given role.
func (p *Program) WithRole(role intrinsic.Role) *ssa.Function {
	if p.roles == nil {
		p.roles = map[intrinsic.Role]*ssa.Function{}
		for _, fn := range Functions(p.ssa.ImportedPackage(RuntimePath)) {
			p.roles[RoleOf(fn)] = fn
		}
	}
	return p.roles[role]
}

var intrinsicAtomics = map[intrinsic.ID]ir.AtomicOp{
	intrinsic.CompareAndSwap: ir.AtomicCompareAndSwap, intrinsic.AtomicLoad: ir.AtomicLoad,
	intrinsic.AtomicAdd: ir.AtomicAdd, intrinsic.RelaxedAdd: ir.AtomicRelaxedAdd,
	intrinsic.RelaxedLoad: ir.AtomicRelaxedLoad, intrinsic.RelaxedStore: ir.AtomicRelaxedStore,
}

// runtimeIntrinsic emits the body of f, which is the intrinsic id, and returns its results. known is false if
// the compiler does not implement id.
func (f *function) runtimeIntrinsic(id intrinsic.ID, args value) (results value, known bool) {
	if op, ok := ir.OpOf(id); ok && len(f.out.Results) <= 1 {
		v := f.emit(ir.Value{Op: op, Args: args, Aux: id, Site: f.site()})
		if len(f.out.Results) == 0 {
			return nil, true
		}
		v.Type = f.out.Results[0]
		return value{v}, true
	}
	if op, ok := intrinsicAtomics[id]; ok {
		return f.atomic(op, args), true
	}
	switch id {
	case intrinsic.Variable:
		address := f.emit(ir.Value{Op: ir.Lookup, Type: ir.Ptr, Args: args, Aux: id, Site: f.site()})
		length := f.emit(ir.Value{Op: ir.Lookup, Type: ir.I64, Args: args, Aux: id, Site: f.site()})
		return value{address, length}, true
	case intrinsic.Unwinds:
		return value{ir.Boolean(f.Unwinds)}, true
	case intrinsic.CheckNotNil:
		f.emit(ir.Value{Op: ir.Check, Args: value{f.op(ir.NotNil, args[0])}, Aux: nilPointer, Site: f.site()})
		return nil, true
	}
	return nil, false
}
