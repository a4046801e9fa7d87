package lower

import (
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// A HostFunc is a function that the host's func values may hold. The runtime's package closure says how it recognises
// those values, and what their closures look like. But for a literal's, they are like the kernel's own.
type HostFunc struct {
	// Names are those that the runtime may know it by, as for [TypeNames].
	Names []string

	fn *ssa.Function
	// instance tells apart the functions of one name. It is a func type, or the receiver's type.
	instance types.Type
}

// HostFuncsIn returns the functions that an instruction uses as values, if the runtime can recognise them.
func HostFuncsIn(instr ssa.Instruction) (list []*HostFunc) {
	for _, operand := range instr.Operands(nil) {
		fn, ok := (*operand).(*ssa.Function)
		if call, isCall := instr.(ssa.CallInstruction); !ok || isCall && operand == &call.Common().Value && fn.Parent() == nil {
			continue
		}
		if h := hostFuncOf(fn); h != nil {
			list = append(list, h)
		}
	}
	return list
}

func hostFuncOf(fn *ssa.Function) *HostFunc {
	h := &HostFunc{fn: fn, instance: fn.Signature}
	object, isDeclared := fn.Object().(*types.Func)
	switch name, _ := describedAs(fn); {
	case name != "" && len(fn.TypeArgs()) == 0:
		h.Names = []string{name}
	case name != "":
		h.instance = funcOfParams(fn.TypeArgs())
		h.Names = h.withInstance(name, name)
	case !isDeclared || fn.Parent() != nil:
		return nil
	case len(fn.FreeVars) > 0: // a method value
		h.instance, name = fn.FreeVars[0].Type(), object.Origin().FullName()+"-fm"
		h.Names = h.withInstance(name, name)
	default:
		h.Names = h.symbols(object)
	}
	if h.Names == nil {
		return nil
	}
	return h
}

// symbols returns the names of a declared function or a method expression. Go's symbol table leaves out type
// arguments, so an instantiation has a name only if its signature determines them.
func (h *HostFunc) symbols(object *types.Func) []string {
	pkg, name, isGeneric := object.Pkg(), object.Name(), len(h.fn.TypeArgs()) > 0
	if object.Signature().Recv() == nil && isGeneric {
		if !signatureDetermines(object.Origin().Signature(), h.fn.TypeArgs()) {
			return nil
		}
		name += "[...]"
	} else if object.Signature().Recv() != nil {
		receiver, format := types.Unalias(h.fn.Signature.Params().At(0).Type()), "T."
		if p, ok := receiver.(*types.Pointer); ok {
			receiver, format = types.Unalias(p.Elem()), "(*T)."
		}
		named, ok := receiver.(*types.Named)
		if !ok || named.Obj().Pkg() == nil {
			return nil
		}
		typeName := named.Obj().Name()
		pkg, isGeneric = named.Obj().Pkg(), named.TypeArgs().Len() > 0
		if isGeneric {
			typeName += "[...]"
		}
		name = strings.Replace(format, "T", typeName, 1) + name
	}
	if isGeneric {
		return h.withInstance(pkg.Path()+"."+name, pathOrMain(pkg)+"."+name)
	}
	return slices.Compact([]string{pkg.Path() + "." + name, pathOrMain(pkg) + "." + name})
}

// withInstance appends the name of h.instance to a function's names in a command's tests and in the command itself.
func (h *HostFunc) withInstance(inTests, inCommand string) []string {
	names := TypeNames(h.instance)
	return slices.Compact([]string{inTests + names[0], inCommand + names[len(names)-1]})
}

// signatureDetermines reports whether no other type arguments give a generic function the signature that these do.
func signatureDetermines(generic *types.Signature, args []types.Type) bool {
	instance, _ := types.Instantiate(nil, generic, args, false) // Only the validation can fail.
	for i := range args {
		others := slices.Clone(args)
		others[i] = types.NewPointer(args[i])
		if other, _ := types.Instantiate(nil, generic, others, false); types.Identical(instance, other) {
			return false
		}
	}
	return true
}

func funcOfParams(params []types.Type) types.Type {
	var list []*types.Var
	for _, t := range params {
		list = append(list, types.NewParam(token.NoPos, nil, "", t))
	}
	return types.NewSignatureType(nil, nil, nil, types.NewTuple(list...), nil, false)
}

// describedAs returns the name of a literal that the translator has described for the runtime, and the names of its
// closures' variables. The name is "" for any other function.
func describedAs(fn *ssa.Function) (name string, variables []string) {
	if fn.Parent() == nil || fn.Blocks == nil {
		return "", nil
	}
	for _, instr := range fn.Blocks[0].Instrs {
		if call, ok := instr.(*ssa.Call); ok && RoleOf(call.Call.StaticCallee()) == intrinsic.Literal {
			text := func(i int) string { return constant.StringVal(call.Call.Args[i].(*ssa.Const).Value) }
			name, variables = text(0), strings.Fields(text(1))
		}
	}
	if slices.ContainsFunc(fn.FreeVars, func(v *ssa.FreeVar) bool { return !slices.Contains(variables, v.Name()) }) {
		return "", nil
	}
	return name, variables
}

// Signature returns the type of the func values.
func (h *HostFunc) Signature() *types.Signature { return h.fn.Signature }

// Captures returns the types of what the closures hold.
func (h *HostFunc) Captures() (list []types.Type) {
	for _, v := range h.fn.FreeVars {
		list = append(list, v.Type())
	}
	return list
}

// IsSame reports whether h and other stand for the same Go function. Package ssa makes a wrapper for each use of a
// method as a value, and the translator may repeat a literal.
func (h *HostFunc) IsSame(other *HostFunc) bool {
	return h.Names[0] == other.Names[0] && types.Identical(h.instance, other.instance)
}

// TagOfHostFunc returns the tag for the host's closures of a function.
func (p *Program) TagOfHostFunc(h *HostFunc) int64 {
	return p.tagOfVersion(version{fn: h.fn, madeByHost: h.fn.Parent() != nil && len(h.fn.FreeVars) > 0})
}

// openHostClosure loads the addresses of a literal's free variables from a closure that the host has made.
func (f *function) openHostClosure(closure *ir.Value) {
	_, variables := describedAs(f.fn)
	for _, v := range f.fn.FreeVars {
		f.values[v] = f.load(v.Type(), f.offset(closure, ir.Ptr.Size()*int64(1+slices.Index(variables, v.Name()))))
	}
}
