package lower

import (
	"go/types"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

func (f *function) call(v *ssa.Call) []value {
	if b, ok := v.Call.Value.(*ssa.Builtin); ok {
		return f.callBuiltin(v, b.Name(), v.Call.Args)
	}
	unread := f.leavesErrorsUnread(v)
	if unread && formatsPlainError(&v.Call) {
		return []value{unreadable}
	}
	if packageOf(f.fn) == nil { // Go lets recover work through a wrapper, such as that of a method value.
		return f.callWith(&v.Call, f.value, f.panicking, unread)
	}
	return f.callWith(&v.Call, f.value, nil, unread)
}

// callWith lowers a static call, an interface method call or the call of a func value. valueOf supplies the
// operands, which for a deferred call are those that the defer statement saved. If panicking is not nil, the callee
// may recover, and that is the address of the flag which it then clears. errorsUnread is as in [manner].
func (f *function) callWith(c *ssa.CallCommon, valueOf func(ssa.Value) value, panicking *ir.Value, errorsUnread bool) []value {
	m := manner{duringPanic: panicking != nil, errorsUnread: errorsUnread}
	var args value
	for _, a := range c.Args {
		args = append(args, valueOf(a)...)
	}
	if panicking != nil {
		args = append(args, panicking)
	}
	if fn, ok := c.Value.(*ssa.Function); ok {
		return f.emitCall(ir.Value{Op: ir.Call, Aux: f.funcFor(version{fn: fn, manner: m}), Args: value{null}}, c.Signature(), args)
	}
	if c.IsInvoke() {
		return f.invoke(c, valueOf(c.Value), args, m)
	}
	return f.callValue(c.Signature(), valueOf(c.Value)[0], args, m)
}

// callValue lowers the call of a func value. It may go to any tagged function with that signature.
func (f *function) callValue(sig *types.Signature, closure *ir.Value, args value, m manner) []value {
	type key struct {
		sig types.Type
		manner
	}
	p := f.Program
	targets := &ir.Targets{Results: f.resultTypes(sig), Key: key{p.canonical(sig), m}, For: func(tag int64) *ir.Func {
		v := p.tagged[tag-1].version
		if v.fn == nil || !types.IdenticalIgnoreTags(v.fn.Signature, sig) {
			return nil
		}
		v.manner = m
		return p.funcFor(v)
	}}
	f.check(f.op(ir.NotNil, closure), nilPointer)
	tag := f.translate(sig, f.block.New(ir.TagOf, ir.I64, closure))
	return f.emitCall(ir.Value{Op: ir.Dispatch, Aux: targets, Args: value{tag, closure}}, sig, args)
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
