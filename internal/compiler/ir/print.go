package ir

import (
	"fmt"
	"strings"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

var opNames = strings.Fields(`const tag static global param phi copy result add sub mul divs divu rems remu mulhigh and or xor shl shrs shru
	eq ne lts les ltu leu select trunc sext zext ftof stof utof ftos bitcast builtin ptradd notnil tagof setting arg machine lookup
	alloca load store move clear atomic call dispatch check unsupported runtime`)

var typeNames = strings.Fields("void bool i8 i16 i32 i64 f32 f64 ptr")

func (op Op) String() string  { return opNames[op] }
func (t Type) String() string { return typeNames[t] }

// Format lists a function with sorted blocks, for tests and debugging. note, if not nil, adds to a value's
// line.
func (f *Func) Format(note func(*Value) string) string {
	names := map[*Value]string{}
	for v := range f.Values {
		names[v] = fmt.Sprint("v", len(names))
	}
	list := func(values []*Value) (text string) {
		for _, v := range values {
			switch {
			case v.Block != nil:
				text += " " + names[v]
			case v.Op == Const:
				text += fmt.Sprint(" ", v.Int)
			default:
				text += " " + v.Op.String()
			}
		}
		return text
	}
	var out strings.Builder
	for _, b := range f.Blocks {
		fmt.Fprintf(&out, "b%d:\n", b.Index)
		for _, v := range b.Values {
			line := fmt.Sprintf("  %s = %v %v%s", names[v], v.Op, v.Type, list(v.Args))
			switch v.Aux.(type) {
			case intrinsic.ID, AtomicOp, BuiltinOp:
				line += fmt.Sprint(" ", v.Aux)
			}
			if note != nil {
				line += note(v)
			}
			fmt.Fprintln(&out, line)
		}
		fmt.Fprintf(&out, "  ->%s", list(b.Controls))
		for _, s := range b.Succs {
			fmt.Fprintf(&out, " b%d", s.Index)
		}
		fmt.Fprintln(&out)
	}
	return out.String()
}
