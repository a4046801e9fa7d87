package kernel

import (
	"slices"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// This file finds what a kernel needs from the host, and lays out its arguments as [abi.Launch] describes.

const (
	launchSize   = int64(unsafe.Sizeof(abi.Launch{}))
	variableSize = int64(unsafe.Sizeof(abi.VariableAddress{}))
	// maxArguments is the size in bytes of the largest arguments that every GPU accepts.
	maxArguments = 4096
)

// intern returns the index of element in list, to which it appends the element if it is new.
func intern[T comparable](list *[]T, element T) int64 {
	if !slices.Contains(*list, element) {
		*list = append(*list, element)
	}
	return int64(slices.Index(*list, element))
}

// variableOffset adds a package variable to the form, and returns the offset of its address in the arguments.
func (c *compilation) variableOffset(v *ir.Variable, kind abi.VariableKind) int64 {
	intern(&c.variableTypes, v.Type)
	return launchSize + variableSize*intern(&c.form.Variables, abi.Variable{Name: v.Name, Kind: kind, MayChange: v.MayChange && kind == abi.Provided})
}

// isProvided reports whether v is the address of a package variable that the host provides. It must
// be called before placeArguments, while such addresses are the only ir.Arg values.
func (c *compilation) isProvided(v *ir.Value) bool {
	return v.Op == ir.Arg && c.form.Variables[(v.Int-launchSize)/variableSize].Kind == abi.Provided
}

// becomeArg turns v into a read of the kernel's arguments at offset.
func becomeArg(v *ir.Value, offset int64) { v.Op, v.Int, v.Args, v.Aux = ir.Arg, offset, nil, nil }

// findVariables resolves references to package variables, and reports whether it resolved any. A variable whose
// value is known becomes constant data. The address of one that the host provides becomes an argument. Any
// other stays as it is, and refusals reports it.
func (c *compilation) findVariables() (found bool) {
	for v := range c.values {
		if v.IsIntrinsic(intrinsic.Variable) && v.Args[0].Op == ir.Global {
			kind := abi.Declared
			if v.Args[1].Is(1) {
				kind = abi.LinkedSlice
			}
			offset := c.variableOffset(v.Args[0].Aux.(*ir.Variable), kind)
			if v.Type != ir.Ptr {
				offset += int64(unsafe.Offsetof(abi.VariableAddress{}.Len))
			}
			becomeArg(v, offset)
			found = true
		}
	}
	for _, f := range c.funcs {
		var args []*ir.Value
		for _, operand := range f.Operands {
			switch variable, ok := (*operand).Aux.(*ir.Variable); {
			case !ok:
			case variable.IsSentinel && !variable.HasSource && !c.sentinelsFromHost:
			case variable.Value() != nil && !(variable.IsSentinel && c.sentinelsFromHost):
				if word := variable.Value().Words[0]; variable.IsSentinel && word != nil {
					intern(&c.sentinelTags, word.Int)
				}
				*operand = &ir.Value{Op: ir.Static, Type: ir.Ptr, Aux: variable.Value()}
				found = true
			case variable.HostProvides:
				*operand = &ir.Value{Op: ir.Arg, Type: ir.Ptr, Int: c.variableOffset(variable, abi.Provided), Block: f.Blocks[0]}
				found = true
				args = append(args, *operand)
			}
		}
		f.Blocks[0].Values = append(args, f.Blocks[0].Values...)
	}
	if found {
		c.after(PassVariables, c.funcs...)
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

// placeArguments lays out the locks and the parameters after the variables, turns loads from them into reads of
// the arguments, and returns the size of the arguments. The parameters stay in memory if the kernel does more
// than load from them, or if they are too large for a GPU's arguments.
func (c *compilation) placeArguments(paramsSize int64) (size int64) {
	size = launchSize + variableSize*int64(len(c.form.Variables))
	for v := range c.values {
		if v.IsIntrinsic(intrinsic.LockIndex) {
			v.ReplaceWith(ir.Word(intern(&c.form.Locks, constantString(v.Args))))
		} else if v.IsIntrinsic(intrinsic.LockWord) {
			becomeArg(v, size+8*intern(&c.form.Locks, constantString(v.Args)))
		}
	}
	if c.onGPU {
		size += 8 * int64(len(c.form.Locks))
	}
	inMemory := !c.onlyLoads(intrinsic.Params) || c.onGPU && size+paramsSize > maxArguments
	for v := range c.values {
		if v.Op != ir.Load {
			continue
		}
		switch base, offset := v.Args[0].Base(); {
		case base.IsIntrinsic(intrinsic.Launch):
			becomeArg(v, offset)
		case !base.IsIntrinsic(intrinsic.Params) || inMemory:
		case c.onGPU:
			becomeArg(v, size+offset)
		default:
			becomeArg(v, offset)
			v.Aux = ir.OfParams{}
		}
	}
	for v := range c.values {
		if v.IsIntrinsic(intrinsic.Params) {
			becomeArg(v, int64(unsafe.Offsetof(abi.Launch{}.Params)))
		}
	}
	c.form.ParamsInMemory = inMemory && c.onGPU
	if c.onGPU && !inMemory {
		size += paramsSize
	}
	return size
}

// onlyLoads reports whether the address that an intrinsic returns is used only for loads at constant offsets.
func (c *compilation) onlyLoads(id intrinsic.ID) bool {
	for _, f := range c.funcs {
		for user, operand := range f.Operands {
			if base, _ := (*operand).Base(); base.IsIntrinsic(id) &&
				(user == nil || user.Op != ir.Load && (user.Op != ir.PtrAdd || user.Args[1].Op != ir.Const)) {
				return false
			}
		}
	}
	return true
}
