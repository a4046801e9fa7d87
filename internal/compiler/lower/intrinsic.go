package lower

import (
	"regexp"
	"strings"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// intrinsic emits the body of a function that the compiler implements itself, and returns its results.
// known is false for any other function.
func (f *function) intrinsic(path, name string, args value) (results value, known bool) {
	switch path {
	case "os", "runtime":
		return nil, f.hostFunction(path+"."+name, args)
	case "math":
		if builtin := mathBuiltins[name]; builtin != "" {
			return value{f.builtin(builtin, args...)}, true
		}
	case "math/bits":
		return f.bitsIntrinsic(name, args)
	case "sync/atomic":
		if match := atomicName.FindStringSubmatch(name); match != nil {
			return f.atomic(ir.AtomicOp(strings.ToLower(match[1])), args), true
		}
	case "internal/abi":
		if name == "NoEscape" {
			return args, true
		}
	case "sort":
		if name == "sliceLength" || name == "swapElements" {
			return f.onSlice(name, args), true
		}
	case RuntimePath:
		return f.runtimeIntrinsic(markerOf[intrinsic.ID](f.fn), args)
	}
	return nil, false
}

// mathBuiltins has the functions of package math that become one operation. IEEE 754 defines their results
// exactly, so every target gives the same bits.
var mathBuiltins = map[string]ir.BuiltinOp{"Sqrt": ir.Sqrt, "sqrt": ir.Sqrt, "Abs": ir.Abs, "Floor": ir.Floor, "Ceil": ir.Ceil,
	"Trunc": ir.RoundToZero, "RoundToEven": ir.RoundToEven, "FMA": ir.FMA}

func (f *function) bitsIntrinsic(name string, args value) (value, bool) {
	count := func(builtin ir.BuiltinOp) *ir.Value { return f.resize(f.builtin(builtin, args[0]), false, ir.I64) }
	switch name {
	case "Len32", "Len64":
		return value{f.op(ir.Sub, ir.Word(8*args[0].Type.Size()), count(ir.LeadingZeros))}, true
	case "TrailingZeros32", "TrailingZeros64":
		return value{count(ir.TrailingZeros)}, true
	case "OnesCount32", "OnesCount64":
		return value{count(ir.OnesCount)}, true
	case "Mul64":
		return value{f.op(ir.MulHigh, args...), f.op(ir.Mul, args...)}, true
	}
	return nil, false
}

var atomicName = regexp.MustCompile(`^(Load|Store|Add|Swap|CompareAndSwap|And|Or)(Int32|Int64|Uint32|Uint64|Uintptr)$`)

func (f *function) atomic(op ir.AtomicOp, args value) value {
	f.check(f.op(ir.NotNil, args[0]), nilPointer)
	v := f.emit(ir.Value{Op: ir.Atomic, Args: args, Aux: op, Site: f.site()})
	if len(f.out.Results) == 0 {
		return nil
	}
	v.Type = f.out.Results[0]
	if op == ir.AtomicAdd && !f.inRuntime { // The Add functions of sync/atomic return the new value, and the IR's the old one.
		v = f.op(ir.Add, v, args[1])
	}
	return value{v}
}
