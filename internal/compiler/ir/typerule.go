package ir

import (
	"reflect"
	"slices"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// This file has the type rules that the table of operations refers to.

func isValue(t Type) bool   { return t != Void }
func isNumeric(t Type) bool { return t.IsInteger() || t.IsFloat() }
func isBits(t Type) bool    { return t.IsInteger() || t == Bool }

// haveTypes reports whether there is one value for each of the types, and has that type.
func haveTypes(values []*Value, types ...Type) bool {
	return slices.EqualFunc(values, types, func(v *Value, t Type) bool { return v.Type == t })
}

func allHaveType(values []*Value, t Type) bool {
	return !slices.ContainsFunc(values, func(v *Value) bool { return v.Type != t })
}

// signature is the rule of an operation whose types are fixed.
func signature(result Type, args ...Type) func(*Value) bool {
	return func(v *Value) bool { return v.Type == result && haveTypes(v.Args, args...) }
}

// yields is the rule of an operation without arguments.
func yields(allowed func(Type) bool) func(*Value) bool {
	return func(v *Value) bool { return allowed(v.Type) }
}

// uniform is the rule of an operation whose arguments all have the type of its result.
func uniform(allowed func(Type) bool) func(*Value) bool {
	return func(v *Value) bool { return allowed(v.Type) && allHaveType(v.Args, v.Type) }
}

func compares(allowed func(Type) bool) func(*Value) bool {
	return func(v *Value) bool {
		return v.Type == Bool && allowed(v.Args[0].Type) && v.Args[1].Type == v.Args[0].Type
	}
}

func converts(from, to func(Type) bool) func(*Value) bool {
	return func(v *Value) bool { return from(v.Args[0].Type) && to(v.Type) }
}

func isNarrower(a, b Type) bool { return a.IsInteger() && b.IsInteger() && a.Size() < b.Size() }

func truncTypes(v *Value) bool  { return isNarrower(v.Type, v.Args[0].Type) }
func extendTypes(v *Value) bool { return isNarrower(v.Args[0].Type, v.Type) }
func selectTypes(v *Value) bool { return isValue(v.Type) && haveTypes(v.Args, Bool, v.Type, v.Type) }
func loadTypes(v *Value) bool   { return isValue(v.Type) && v.Args[0].Type == Ptr }
func storeTypes(v *Value) bool {
	return v.Type == Void && v.Args[0].Type == Ptr && isValue(v.Args[1].Type)
}

// copyTypes also allows what [Value.Remove] leaves of a value without a result.
func copyTypes(v *Value) bool { return v.Type == v.Args[0].Type || v.Type == Void }

func bitcastTypes(v *Value) bool {
	from := v.Args[0].Type
	return isValue(from) && from.Size() == v.Type.Size() && (from == Bool) == (v.Type == Bool)
}

// resultsOf returns the types that a Call or a Dispatch returns, and nil for any other value.
func resultsOf(call *Value) []Type {
	switch aux := call.Aux.(type) {
	case *Func:
		return aux.Results
	case *Targets:
		return aux.Results
	}
	return nil
}

func resultTypes(v *Value) bool { return hasAt(resultsOf(v.Args[0]), v.Int, v.Type) }

func hasAt(types []Type, i int64, t Type) bool {
	return 0 <= i && i < int64(len(types)) && types[i] == t
}

func callTypes(v *Value) bool { return v.Type == Void && haveTypes(v.Args, v.Aux.(*Func).Params...) }

func dispatchTypes(v *Value) bool { return v.Type == Void && v.Args[0].Type == I64 }

func failedTypes(v *Value) bool {
	return v.Type == Bool && (v.Args[0].Op == Call || v.Args[0].Op == Dispatch)
}

func checkTypes(v *Value) bool { return hasDetailsAfter(v, Bool) }
func raiseTypes(v *Value) bool { return hasDetailsAfter(v) }

// hasDetailsAfter requires arguments of the types in want, and then one detail for each of the fault's arguments,
// or for a string its address and length.
func hasDetailsAfter(v *Value, want ...Type) bool {
	for _, kind := range v.Aux.(*abi.Fault).Args {
		if detailTypes[kind] == nil {
			return false
		}
		want = append(want, detailTypes[kind]...)
	}
	return v.Type == Void && haveTypes(v.Args, want...)
}

var detailTypes = map[reflect.Kind][]Type{
	reflect.Bool: {Bool}, reflect.String: {Ptr, I64}, reflect.Float32: {F32}, reflect.Float64: {F64},
	reflect.Int: {I64}, reflect.Int8: {I8}, reflect.Int16: {I16}, reflect.Int32: {I32}, reflect.Int64: {I64},
	reflect.Uint: {I64}, reflect.Uint8: {I8}, reflect.Uint16: {I16}, reflect.Uint32: {I32}, reflect.Uint64: {I64},
	reflect.Uintptr: {I64},
}

func builtinTypes(v *Value) bool {
	t := v.Type
	switch v.Aux.(BuiltinOp) {
	case Negate, Abs, Sqrt, Floor, Ceil, RoundToZero, RoundToEven:
		return t.IsFloat() && haveTypes(v.Args, t)
	case FMA:
		return t.IsFloat() && haveTypes(v.Args, t, t, t)
	case LeadingZeros, TrailingZeros, OnesCount:
		return (t == I32 || t == I64) && haveTypes(v.Args, t)
	}
	return false
}

func atomicTypes(v *Value) bool {
	t := v.Type // the type in memory
	if len(v.Args) > 1 {
		t = v.Args[1].Type
	}
	isWord := t == I32 || t == I64
	switch v.Aux.(AtomicOp) {
	case AtomicLoad, AtomicRelaxedLoad:
		return isWord && haveTypes(v.Args, Ptr)
	case AtomicStore, AtomicRelaxedStore:
		return isWord && v.Type == Void && haveTypes(v.Args, Ptr, t)
	case AtomicAdd, AtomicAnd, AtomicOr, AtomicSwap:
		return isWord && v.Type == t && haveTypes(v.Args, Ptr, t)
	case AtomicCompareAndSwap:
		return isWord && v.Type == Bool && haveTypes(v.Args, Ptr, t, t)
	case AtomicRelaxedAdd:
		// The kernel runtime chooses by the size of a type parameter, so until folding any type may occur.
		return v.Type == Void && v.Args[0].Type == Ptr
	}
	return false
}

func intrinsicTypes(v *Value) bool {
	info, known := intrinsics[v.Aux.(intrinsic.ID)]
	return known && info.op == v.Op && slices.Contains(info.results, v.Type) && haveTypes(v.Args, info.args...)
}
