package lower

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// makeInterface builds an interface value: the tag of its dynamic type, and a pointer. A value that is not
// itself a pointer is copied to the stack.
func (f *function) makeInterface(v *ssa.MakeInterface) value {
	t, x := v.X.Type(), f.value(v.X)
	if !isPointer(t) {
		x = value{f.spill(t, x)}
	}
	return value{f.tagOfType(t), x[0]}
}

// typeAssert lowers x.(T), and returns the value and the comma-ok flag.
func (f *function) typeAssert(v *ssa.TypeAssert) []value {
	x, t := f.value(v.X), v.AssertedType
	matches, result := f.op(ir.Ne, x[0], ir.Word(0)), x
	if iface, ok := t.Underlying().(*types.Interface); ok && !types.Implements(v.X.Type(), iface) {
		return f.refuseValue(v, "asks whether a value implements %v", t)
	} else if !ok {
		matches = f.op(ir.Eq, x[0], ir.Word(f.tagOfType(t).Int))
		variable := f.alloca(Sizeof(t))
		f.when(matches, func() {
			result = x[1:]
			if !isPointer(t) {
				result = f.load(t, x[1])
			}
			f.store(t, variable, result)
		})
		result = f.load(t, variable)
	}
	if !v.CommaOk {
		f.check(matches, wrongType(t))
	}
	return []value{result, {matches}}
}

func (f *function) call(v *ssa.Call) []value {
	if b, ok := v.Call.Value.(*ssa.Builtin); ok {
		return f.callBuiltin(v, b.Name(), v.Call.Args)
	}
	if packageOf(f.fn) == nil { // Go lets recover work through a wrapper, such as that of a method value.
		return f.callWith(&v.Call, f.value, f.panicking)
	}
	return f.callWith(&v.Call, f.value, nil)
}

// callWith lowers a static call, an interface method call or the call of a func value. valueOf supplies the
// operands, which for a deferred call are those that the defer statement saved. If panicking is not nil, the callee
// may recover, and that is the address of the flag which it then clears.
func (f *function) callWith(c *ssa.CallCommon, valueOf func(ssa.Value) value, panicking *ir.Value) []value {
	var args value
	for _, a := range c.Args {
		args = append(args, valueOf(a)...)
	}
	if panicking != nil {
		args = append(args, panicking)
	}
	lower := func(fn *ssa.Function) *ir.Func { return f.funcFor(version{fn, panicking != nil}) }
	if fn, ok := c.Value.(*ssa.Function); ok {
		return f.emitCall(ir.Value{Op: ir.Call, Aux: lower(fn), Args: value{null}}, c.Signature(), args)
	}
	callee, results := valueOf(c.Value), f.resultTypes(c.Signature())
	if c.IsInvoke() {
		f.check(f.op(ir.Ne, callee[0], ir.Word(0)), nilPointer)
		call := ir.Value{Op: ir.Dispatch, Aux: targets(results, f.methodByTag(c.Value.Type(), c.Method), lower), Args: value{callee[0], null}}
		return f.emitCall(call, c.Signature(), slices.Concat(callee[1:], args))
	}
	f.check(f.op(ir.NotNil, callee[0]), nilPointer)
	call := ir.Value{Op: ir.Dispatch, Aux: targets(results, f.funcByTag(c.Signature()), lower), Args: value{f.block.New(ir.TagOf, ir.I64, callee[0]), callee[0]}}
	return f.emitCall(call, c.Signature(), args)
}

// callRuntime calls the function of the kernel runtime that has the given role.
func (f *function) callRuntime(role intrinsic.Role, args ...*ir.Value) []value {
	fn := f.WithRole(role)
	return f.emitCall(ir.Value{Op: ir.Call, Aux: f.Func(fn), Args: value{null}}, fn.Signature, args)
}

// emitCall emits the call v and returns its results. v.Args must already end with the closure. emitCall appends
// an address for each large result, and then args.
func (f *function) emitCall(v ir.Value, sig *types.Signature, args value) []value {
	results := make([]value, sig.Results().Len())
	for i := range results {
		if s := f.reprOf(sig.Results().At(i).Type()); s.large {
			results[i] = value{f.alloca(s.size)}
			v.Args = append(v.Args, results[i][0])
		}
	}
	v.Args, v.Site = append(v.Args, args...), f.site()
	call, n := f.emit(v), int64(0)
	for i := range results {
		if results[i] != nil {
			continue
		}
		for _, t := range f.reprOf(sig.Results().At(i).Type()).types() {
			results[i] = append(results[i], f.emit(ir.Value{Op: ir.Result, Type: t, Args: value{call}, Int: n}))
			n++
		}
	}
	return results
}
