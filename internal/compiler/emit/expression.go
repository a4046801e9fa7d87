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

// readsSigned reports whether an operation takes its integers as signed.
func readsSigned(op ir.Op) bool {
	return op == ir.DivS || op == ir.RemS || op == ir.ShrS || op == ir.LtS || op == ir.LeS || op == ir.SExt || op == ir.SignedToFloat
}

// constant returns the text of a value that belongs to no block.
func (f *file) constant(v *ir.Value) string {
	switch {
	case v.Op == ir.Static:
		return "(ptr)" + f.dataName(v.Aux.(*ir.Data))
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
		if from := v.Args[0].Type; readsSigned(v.Op) {
			as = "(" + signedNames[from] + ")"
		} else if from < ir.I32 { // C would promote the operands to signed int.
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
	case ir.Bitcast:
		if v.Type != ir.Ptr && v.Args[0].Type != ir.Ptr {
			return fmt.Sprintf("BITS(%s, %s)", t, args[0])
		}
	case ir.Builtin:
		return fmt.Sprintf("op_%s(%s)", v.Aux, strings.Join(args, ", "))
	case ir.PtrAdd:
		return fmt.Sprintf("%s + (s64)%s", args[0], args[1])
	case ir.NotNil:
		return args[0] + " != 0"
	case ir.Load, ir.TagOf:
		return fmt.Sprintf("*(%s *)%s", t, args[0])
	case ir.Machine:
		return fmt.Sprint("MACHINE_", v.Aux)
	case ir.Arg:
		block := "ARGS"
		if v.Aux == (OfParams{}) {
			block = "*(ptr *)ARGS"
		}
		if v.Type == ir.Ptr {
			return fmt.Sprintf("GLOBAL(*(ptr *)(%s + %d))", block, v.Int)
		}
		return fmt.Sprintf("*(%s *)(%s + %d)", t, block, v.Int)
	}
	return fmt.Sprintf("(%s)%s", t, args[0]) // a conversion
}
