package emit

import (
	"fmt"
	"strings"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

var (
	typeNames   = [...]string{"void", "bool", "u8", "u16", "u32", "u64", "f32", "f64", "ptr"}
	signedNames = [...]string{"void", "bool", "s8", "s16", "s32", "s64", "f32", "f64", "s64"}

	operators = map[ir.Op]string{ir.Add: "+", ir.Sub: "-", ir.Mul: "*", ir.DivS: "/", ir.DivU: "/", ir.RemS: "%", ir.RemU: "%",
		ir.And: "&", ir.Or: "|", ir.Xor: "^", ir.Shl: "<<", ir.ShrS: ">>", ir.ShrU: ">>",
		ir.Eq: "==", ir.Ne: "!=", ir.LtS: "<", ir.LeS: "<=", ir.LtU: "<", ir.LeU: "<="}
)

// unexpected returns the internal error for a value that has no C.
func unexpected(v *ir.Value) string {
	return fmt.Sprintf("the operation %v has reached the emitter", v.Op)
}

// constant returns the text of a value that belongs to no block.
func (f *file) constant(v *ir.Value) string {
	switch {
	case v.Op == ir.Static:
		return "(ptr)" + f.dataName(v.Aux.(*ir.Data))
	case v.Op != ir.Const && v.Op != ir.Tag:
		panic(unexpected(v))
	case v.Type.IsFloat():
		return fmt.Sprintf("BITS(%s, (%s)%#xull)", typeNames[v.Type], typeNames[v.Type.Integer()], v.Unsigned())
	}
	return fmt.Sprintf("(%s)%dull", typeNames[v.Type], v.Unsigned())
}

// expression returns the C expression for a value without effects. args has the C for its arguments.
func expression(v *ir.Value, args []string) string {
	t := typeNames[v.Type]
	if operator, ok := operators[v.Op]; ok {
		as := ""
		if from := v.Args[0].Type; v.Op.IsSigned() {
			as = "(" + signedNames[from] + ")"
		} else if from.Size() < 4 { // C would promote the operands to signed int.
			as = "(u32)"
		}
		return fmt.Sprintf("(%s)(%s%s %s %[2]s%[5]s)", t, as, args[0], operator, args[1])
	}
	switch v.Op {
	case ir.Param:
		return fmt.Sprint("p", v.Int)
	case ir.MulHigh:
		return fmt.Sprintf("(u64)((unsigned __int128)%s * %s >> 64)", args[0], args[1])
	case ir.Select:
		return fmt.Sprintf("%s ? %s : %s", args[0], args[1], args[2])
	case ir.SExt, ir.SignedToFloat:
		return fmt.Sprintf("(%s)(%s)%s", t, signedNames[v.Args[0].Type], args[0])
	case ir.FloatToSigned:
		return fmt.Sprintf("(%s)(%s)%s", t, signedNames[v.Type], args[0])
	case ir.Trunc, ir.ZExt, ir.FloatToFloat, ir.UnsignedToFloat:
		return fmt.Sprintf("(%s)%s", t, args[0])
	case ir.Bitcast:
		if !v.Type.IsFloat() && !v.Args[0].Type.IsFloat() {
			return fmt.Sprintf("(%s)%s", t, args[0])
		}
		return fmt.Sprintf("BITS(%s, %s)", t, args[0])
	case ir.Builtin:
		return fmt.Sprintf("op_%s(%s)", v.Aux, strings.Join(args, ", "))
	case ir.PtrAdd:
		if v.Args[0].Op == ir.Const { // C has no arithmetic on a null pointer.
			return fmt.Sprintf("(ptr)((u64)%s + %s)", args[0], args[1])
		}
		return fmt.Sprintf("%s + (s64)%s", args[0], args[1])
	case ir.NotNil:
		return args[0] + " != 0"
	case ir.Load, ir.TagOf:
		return fmt.Sprintf("*(%s *)%s", t, args[0])
	case ir.Machine:
		return fmt.Sprint("MACHINE_", v.Aux)
	case ir.Arg:
		block := "ARGS"
		if v.Aux == (ir.OfParams{}) {
			block = "*(ptr *)ARGS"
		}
		if v.Type == ir.Ptr {
			return fmt.Sprintf("GLOBAL(*(ptr *)(%s + %d))", block, v.Int)
		}
		return fmt.Sprintf("*(%s *)(%s + %d)", t, block, v.Int)
	}
	panic(unexpected(v))
}
