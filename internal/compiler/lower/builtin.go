package lower

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// callBuiltin lowers the call of a built-in function, or of one of package unsafe.
func (f *function) callBuiltin(v *ssa.Call, name string, operands []ssa.Value) []value {
	switch name {
	case "Sizeof":
		return []value{{ir.Word(Sizeof(operands[0].Type()))}}
	case "Alignof":
		return []value{{ir.Word(sizes.Alignof(operands[0].Type()))}}
	case "print", "println":
		f.print(name, operands)
		return nil
	case "Offsetof":
		return []value{{ir.Word(f.selectorOffset(v))}}
	}
	var args []value
	for _, operand := range operands {
		args = append(args, f.value(operand))
		switch operand.Type().Underlying().(type) {
		case *types.Map:
			return f.refuseValue(v, "uses a map")
		case *types.Chan:
			return f.refuseValue(v, "uses a channel")
		}
	}
	var result value
	switch name {
	case "len", "cap":
		result = value{f.length(operands[0], name)}
	case "real", "SliceData", "StringData":
		result = args[0][:1]
	case "imag":
		result = args[0][1:]
	case "complex":
		result = slices.Concat(args...)
	case "min", "max":
		result = args[0]
		for _, next := range args[1:] {
			result = f.minMax(v.Type(), name == "min", result, next)
		}
	case "copy":
		elem := elementOf(operands[0].Type())
		result = f.minMax(v.Type(), true, args[0][1:2], args[1][1:2])
		f.move(args[0][0], args[1][0], f.bytes(result[0], elem), elem)
	case "clear":
		elem := elementOf(operands[0].Type())
		v := f.emit(ir.Value{Op: ir.Clear, Args: value{args[0][0], f.bytes(args[0][1], elem)}, Site: f.site()})
		if f.reprOf(elem).pointers {
			v.Int = ir.HoldsPointers
		}
	case "Add":
		result = value{f.element(args[0][0], f.word(operands[1]), types.Typ[types.Byte])}
	case "Slice":
		n := f.word(operands[1])
		f.checkUnsafeLength(badUnsafeSlice, args[0][0], n, Sizeof(elementOf(v.Type())))
		result = value{args[0][0], n, n}
	case "String":
		n := f.word(operands[1])
		f.checkUnsafeLength(badUnsafeString, args[0][0], n, 1)
		result = value{args[0][0], n}
	case "ssa:wrapnilchk":
		result = value{f.checkedAddress(operands[0])}
	case "ssa:deferstack":
		result = value{null}
	case "recover":
		result = f.recover(v)
	case "append":
		result = f.append(v, args[0], args[1])
	default:
		return f.refuseValue(v, "calls %s", name)
	}
	return []value{result}
}

func (f *function) length(x ssa.Value, name string) *ir.Value {
	t := x.Type()
	if isPointer(t) {
		t = elementOf(t)
	}
	if array, ok := t.Underlying().(*types.Array); ok {
		return ir.Word(array.Len())
	}
	if name == "cap" {
		return f.value(x)[2]
	}
	return f.value(x)[1]
}

// checkUnsafeLength makes the checks of unsafe.Slice and unsafe.String: that n elements of the given size fit
// between p and the end of the address space, and that there are none if p is nil.
func (f *function) checkUnsafeLength(faults unsafeFaults, p, n *ir.Value, elemSize int64) {
	f.check(f.op(ir.LeS, ir.Word(0), n), faults.length)
	address := f.block.New(ir.Bitcast, ir.I64, p)
	f.check(f.op(ir.Or, f.op(ir.Ne, address, ir.Word(0)), f.op(ir.Eq, n, ir.Word(0))), faults.nilPointer)
	if elemSize > 0 {
		f.check(f.op(ir.LeU, n, f.op(ir.DivU, f.negate(address), ir.Word(elemSize))), faults.length)
	}
}

// selectorOffset returns the result of unsafe.Offsetof(x.f) in a generic function. If f is promoted from
// embedded structs, package ssa selects each of those in turn, and only the source says how many they are.
func (f *function) selectorOffset(call *ssa.Call) (offset int64) {
	var selection *types.Selection
	for n := range ast.Preorder(f.fn.Syntax()) {
		if e, ok := n.(*ast.CallExpr); ok && e.Lparen == call.Pos() {
			selection = f.sources[packageOf(f.fn).Pkg].Info.Selections[ast.Unparen(e.Args[0]).(*ast.SelectorExpr)]
		}
	}
	operand := call.Call.Args[0]
	if load, ok := operand.(*ssa.UnOp); ok {
		operand = load.X
	}
	for _, index := range slices.Backward(selection.Index()) {
		operand = *operand.(ssa.Instruction).Operands(nil)[0] // the struct of a Field, or its address for a FieldAddr
		t := operand.Type()
		if isPointer(t) {
			t = elementOf(t)
		}
		offset += offsetOf(t.Underlying().(*types.Struct), index)
	}
	return offset
}
