package lower

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// No kernel can run package fmt. But the result of fmt.Errorf is often only discarded or compared with nil, after
// some functions have returned it. This file finds those errors, which need not be made.

var errorType = types.Universe.Lookup("error").Type()

// unreadable stands for an interface value of which the kernel only learns that it is not nil.
var unreadable = value{ir.Word(-1), null}

func isError(t types.Type) bool { return types.Identical(t, errorType) }

func hasErrors(sig *types.Signature) bool {
	return slices.ContainsFunc(slices.Collect(sig.Results().Variables()), func(v *types.Var) bool { return isError(v.Type()) })
}

// leavesErrorsUnread reports whether a call has errors among its results, and the kernel at most compares them with nil.
func (f *function) leavesErrorsUnread(call *ssa.Call) bool {
	if !hasErrors(call.Call.Signature()) {
		return false
	}
	carriers := []ssa.Value{call}
	for i := 0; i < len(carriers); i++ {
		for _, user := range *carriers[i].Referrers() {
			switch user.(type) {
			case *ssa.DebugRef:
			case *ssa.Extract, *ssa.Phi:
				if v := user.(ssa.Value); isError(v.Type()) && !slices.Contains(carriers, v) {
					carriers = append(carriers, v)
				}
			case *ssa.Return:
				if !f.errorsUnread {
					return false
				}
			default:
				if !comparesWithNil(user) {
					return false
				}
			}
		}
	}
	return true
}

// formatsPlainError reports whether c calls fmt.Errorf with operands that have no methods for it to call.
func formatsPlainError(c *ssa.CallCommon) bool {
	if fn := c.StaticCallee(); fn == nil || fn.String() != "fmt.Errorf" {
		return false
	}
	switch list := c.Args[1].(type) {
	case *ssa.Const:
		return true
	case *ssa.Slice:
		array, ok := list.X.(*ssa.Alloc)
		return ok && array.Comment == "varargs" && !slices.ContainsFunc(storedIn(array), func(v ssa.Value) bool { return !holdsPlain(v) })
	}
	return false
}

// holdsPlain reports whether the interface value v is made from a number, bool or string without methods.
func holdsPlain(v ssa.Value) bool {
	box, ok := v.(*ssa.MakeInterface)
	if ok {
		_, ok = box.X.Type().Underlying().(*types.Basic)
	}
	return ok && types.NewMethodSet(box.X.Type()).Len() == 0
}
