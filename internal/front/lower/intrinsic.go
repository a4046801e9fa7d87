package lower

import (
	"regexp"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/ir"
)

// intrinsic makes the body of a function that the compiler knows, and returns its results.
func (f *function) intrinsic(path, name string, args value) (results value, known bool) {
	switch path {
	case "math":
		if builtin := mathBuiltins[name]; builtin != "" {
			return value{f.builtin(builtin, args...)}, true
		}
	case "math/bits":
		return f.bitsIntrinsic(name, args)
	case "sync/atomic":
		if match := atomicName.FindStringSubmatch(name); match != nil {
			return f.atomic(match[1], args), true
		}
	case DevicePath:
		return f.deviceIntrinsic(name, args)
	}
	return nil, false
}

// These are exact in IEEE 754, so every target gives the same bits.
var mathBuiltins = map[string]string{"Sqrt": "sqrt", "sqrt": "sqrt", "Abs": "abs", "Floor": "floor", "Ceil": "ceil",
	"Trunc": "trunc", "RoundToEven": "roundeven", "FMA": "fma"}

func (f *function) bitsIntrinsic(name string, args value) (value, bool) {
	count := func(builtin string) *ir.Value { return f.resize(f.builtin(builtin, args[0]), false, ir.I64) }
	switch name {
	case "Len32", "Len64":
		return value{f.op(ir.Sub, ir.Word(8*args[0].Type.Size()), count("clz"))}, true
	case "TrailingZeros32", "TrailingZeros64":
		return value{count("ctz")}, true
	case "OnesCount32", "OnesCount64":
		return value{count("popcount")}, true
	case "Mul64":
		return value{f.op(ir.MulHigh, args...), f.op(ir.Mul, args...)}, true
	}
	return nil, false
}

var atomicName = regexp.MustCompile(`^(Load|Store|Add|Swap|CompareAndSwap|And|Or)(Int32|Int64|Uint32|Uint64|Uintptr)$`)

func (f *function) atomic(operation string, args value) value {
	f.check(f.op(ir.NotNil, args[0]), nilPointer)
	v := f.emit(ir.Value{Op: ir.Atomic, Args: args, Aux: strings.ToLower(operation), Site: f.site()})
	if len(f.out.Results) == 0 {
		return nil
	}
	if v.Type = f.out.Results[0]; operation == "Add" && !f.trusted { // Go's returns the sum.
		v = f.op(ir.Add, v, args[1])
	}
	return value{v}
}

// deviceOps has the functions of package device's intrinsic.go that are one value, with their name as its Aux.
var deviceOps = map[string]ir.Op{
	"onGPU": ir.Setting, "forks": ir.Setting, "inLanes": ir.Setting, "spare": ir.Setting,

	"always": ir.Machine, "lanes": ir.Machine, "lane": ir.Machine, "launch": ir.Machine, "params": ir.Machine, "host": ir.Machine, "teamMemory": ir.Machine,
	"hardwareThread": ir.Machine, "hardwareThreads": ir.Machine, "hardwareTeam": ir.Machine, "hardwareTeams": ir.Machine,

	"lockIndex": ir.Lookup, "lockWord": ir.Lookup,

	"anonymous": ir.Runtime, "identified": ir.Runtime, "forking": ir.Runtime, "leave": ir.Runtime, "giveUp": ir.Runtime,
	"ask": ir.Runtime, "barrier": ir.Runtime, "frame": ir.Runtime, "reserve": ir.Runtime, "anyLane": ir.Runtime, "caught": ir.Runtime, "rethrow": ir.Runtime,
}

func (f *function) deviceIntrinsic(name string, args value) (results value, known bool) {
	if op, ok := deviceOps[name]; ok {
		v := f.emit(ir.Value{Op: op, Args: args, Aux: name, Site: f.site()})
		if len(f.out.Results) == 0 {
			return nil, true
		}
		v.Type = f.out.Results[0]
		return value{v}, true
	}
	switch name {
	case "variable":
		return value{f.emit(ir.Value{Op: ir.Lookup, Type: ir.Ptr, Args: args, Aux: name, Site: f.site()}),
			f.emit(ir.Value{Op: ir.Lookup, Type: ir.I64, Args: args, Aux: name, Site: f.site()})}, true
	case "swap":
		return f.atomic("CompareAndSwap", args), true
	case "load":
		return f.atomic("Load", args), true
	case "add":
		return f.atomic("Add", args), true
	case "count":
		return f.atomic("Count", args), true
	case "checkNotNil":
		f.emit(ir.Value{Op: ir.Check, Args: value{f.op(ir.NotNil, args[0])}, Aux: nilPointer, Site: f.site()})
		return nil, true
	}
	return nil, false
}
