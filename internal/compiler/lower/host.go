package lower

import (
	"go/constant"
	"go/types"
	"reflect"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// This file has the functions that native code asks the host to carry out. A GPU cannot ask.

// hostFunction emits the body of such a function, and reports whether it is one.
func (f *function) hostFunction(name string, args value) bool {
	switch name {
	case "runtime.KeepAlive": // The launch keeps all of the host's data alive.
	case "runtime.GC":
		f.refuseOnGPU("only runs on the host")
		f.ask(abi.Collect, ir.Word(0), ir.Word(0))
	case "os.Exit":
		f.refuseOnGPU("only runs on the host")
		f.ask(abi.Exit, args[0], ir.Word(0))
	default:
		return false
	}
	return true
}

func (f *function) refuseOnGPU(what string) {
	onGPU := f.emit(ir.Value{Op: ir.Setting, Type: ir.Bool, Aux: intrinsic.OnGPU, Site: f.site()})
	f.when(onGPU, func() { f.refuse("%s", what) })
}

func (f *function) ask(r abi.Request, a, b *ir.Value) {
	f.runtime(intrinsic.CallHost, ir.I64, ir.Word(int64(r)), a, b)
}

// print lowers a call of the built-in function print or println.
func (f *function) print(name string, operands []ssa.Value) {
	f.refuseOnGPU("calls " + name)
	for i, operand := range operands {
		if name == "println" && i > 0 {
			f.printText(" ")
		}
		f.printValue(types.Default(operand.Type()), f.value(operand))
	}
	if name == "println" {
		f.printText("\n")
	}
	f.ask(abi.Flush, ir.Word(0), ir.Word(0))
}

func (f *function) printText(text string) {
	t := types.Typ[types.String]
	f.printValue(t, f.constant(ssa.NewConst(constant.MakeString(text), t)))
}

func (f *function) printValue(t types.Type, v value) {
	kind := reflect.UnsafePointer
	switch u := t.Underlying().(type) {
	case *types.Slice:
		f.printText("[")
		f.printValue(types.Typ[types.Int], v[1:2])
		f.printText("/")
		f.printValue(types.Typ[types.Int], v[2:])
		f.printText("]")
		f.printValue(types.Typ[types.UnsafePointer], v[:1])
		return
	case *types.Interface:
		f.printText("(")
		f.printValue(types.Typ[types.UnsafePointer], value{f.block.New(ir.Bitcast, ir.Ptr, v[0])})
		f.printText(",")
		f.printValue(types.Typ[types.UnsafePointer], v[1:])
		f.printText(")")
		return
	case *types.Basic:
		if u.Kind() == types.String {
			kind = reflect.String
		} else if u.Kind() <= types.Complex128 { // Up to Complex128, types.BasicKind and reflect.Kind have the same numbers.
			kind = reflect.Kind(u.Kind())
		}
	case *types.Struct, *types.Array: // Only a generic function can get here, and gc rejects it.
		f.refuse("prints a struct or an array")
		return
	}
	operand := f.alloca(16)
	f.store(t, operand, v)
	f.ask(abi.Print, ir.Word(int64(kind)), f.block.New(ir.Bitcast, ir.I64, operand))
}
