package kernel

import (
	"slices"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/emit"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// This file finds what a kernel needs from the host, and lays it out as package kernelrt says.

const (
	launchSize   = int64(unsafe.Sizeof(abi.Launch{}))
	variableSize = int64(unsafe.Sizeof(abi.VariableAddress{}))
	// maxArguments is the most bytes that every GPU takes.
	maxArguments = 4096
)

func intern[T comparable](list *[]T, element T) int64 {
	if !slices.Contains(*list, element) {
		*list = append(*list, element)
	}
	return int64(slices.Index(*list, element))
}

func (u *compilation) variableOffset(v *ir.Variable, kind abi.VariableKind) int64 {
	return launchSize + variableSize*intern(&u.form.Variables, abi.Variable{Name: v.Name, Kind: kind})
}

// isProvided reports whether v is the address of a constant from the host. It is for before placeArguments.
func (u *compilation) isProvided(v *ir.Value) bool {
	return v.Op == ir.Arg && u.form.Variables[(v.Int-launchSize)/variableSize].Kind == abi.Constant
}

func becomeArg(v *ir.Value, offset int64) { v.Op, v.Int, v.Args, v.Aux = ir.Arg, offset, nil, nil }

// findVariables replaces each package variable by its constant value or by an argument, where
// it can, and reports whether there was one.
func (u *compilation) findVariables() (found bool) {
	for v := range u.values {
		if v.IsIntrinsic(intrinsic.Variable) && v.Args[0].Op == ir.Global {
			kind := abi.Declared
			if v.Args[1].Is(1) {
				kind = abi.LinkedSlice
			}
			offset := u.variableOffset(v.Args[0].Aux.(*ir.Variable), kind)
			if v.Type != ir.Ptr {
				offset += int64(unsafe.Offsetof(abi.VariableAddress{}.Len))
			}
			becomeArg(v, offset)
			found = true
		}
	}
	for _, f := range u.funcs {
		var args []*ir.Value
		for _, operand := range f.Operands {
			switch variable, ok := (*operand).Aux.(*ir.Variable); {
			case !ok:
			case variable.Value() != nil:
				*operand, found = &ir.Value{Op: ir.Static, Type: ir.Ptr, Aux: variable.Value()}, true
			case variable.HostProvides:
				*operand, found = &ir.Value{Op: ir.Arg, Type: ir.Ptr, Int: u.variableOffset(variable, abi.Constant), Block: f.Blocks[0]}, true
				args = append(args, *operand)
				if variable.Opaque {
					intern(&u.opaque, variable.Name)
				}
			}
		}
		f.Blocks[0].Values = append(args, f.Blocks[0].Values...)
	}
	return found
}

// constantString returns a constant string, from its address and length.
func constantString(args []*ir.Value) string {
	if args[0].Op != ir.Static {
		return ""
	}
	return string(args[0].Aux.(*ir.Data).Bytes[:args[1].Int])
}

// placeArguments gives locks and parameters their places, once the variables have theirs.
// It returns the size of the arguments.
func (u *compilation) placeArguments(paramsSize int64) (size int64) {
	size = launchSize + variableSize*int64(len(u.form.Variables))
	for v := range u.values {
		if v.IsIntrinsic(intrinsic.LockIndex) {
			v.ReplaceWith(ir.Word(intern(&u.form.Locks, constantString(v.Args))))
		} else if v.IsIntrinsic(intrinsic.LockWord) {
			becomeArg(v, size+8*intern(&u.form.Locks, constantString(v.Args)))
		}
	}
	if u.onGPU {
		size += 8 * int64(len(u.form.Locks))
	}
	inMemory := !u.onlyLoads(intrinsic.Params) || u.onGPU && size+paramsSize > maxArguments
	for v := range u.values {
		if v.Op != ir.Load {
			continue
		}
		switch base, offset := v.Args[0].Base(); {
		case base.IsIntrinsic(intrinsic.Launch):
			becomeArg(v, offset)
		case !base.IsIntrinsic(intrinsic.Params) || inMemory:
		case u.onGPU:
			becomeArg(v, size+offset)
		default:
			becomeArg(v, offset)
			v.Aux = emit.OfParams{}
		}
	}
	for v := range u.values {
		if v.IsIntrinsic(intrinsic.Params) {
			becomeArg(v, int64(unsafe.Offsetof(abi.Launch{}.Params)))
		}
	}
	u.form.ParamsInMemory = inMemory && u.onGPU
	if u.onGPU && !inMemory {
		size += paramsSize
	}
	return size
}

// onlyLoads reports whether an address that the machine provides is only used to load at
// constant offsets.
func (u *compilation) onlyLoads(id intrinsic.ID) bool {
	for _, f := range u.funcs {
		for user, operand := range f.Operands {
			if base, _ := (*operand).Base(); base.IsIntrinsic(id) &&
				(user == nil || user.Op != ir.Load && (user.Op != ir.PtrAdd || user.Args[1].Op != ir.Const)) {
				return false
			}
		}
	}
	return true
}
