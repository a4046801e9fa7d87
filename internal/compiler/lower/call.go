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
	return f.callWith(&v.Call, f.value)
}

// callWith lowers a static call, an interface method call or the call of a func value. valueOf supplies the
// operands, which for a deferred call are those that the defer statement saved.
func (f *function) callWith(c *ssa.CallCommon, valueOf func(ssa.Value) value) []value {
	var args value
	for _, a := range c.Args {
		args = append(args, valueOf(a)...)
	}
	if fn, ok := c.Value.(*ssa.Function); ok {
		return f.emitCall(ir.Value{Op: ir.Call, Aux: f.Func(fn), Args: value{null}}, c.Signature(), args)
	}
	callee := valueOf(c.Value)
	if c.IsInvoke() {
		f.check(f.op(ir.Ne, callee[0], ir.Word(0)), nilPointer)
		call := ir.Value{Op: ir.Dispatch, Aux: f.methodTargets(c.Value.Type(), c.Method), Args: value{callee[0], null}}
		return f.emitCall(call, c.Signature(), slices.Concat(callee[1:], args))
	}
	f.check(f.op(ir.NotNil, callee[0]), nilPointer)
	call := ir.Value{Op: ir.Dispatch, Aux: f.funcTargets(c.Signature()), Args: value{f.block.New(ir.TagOf, ir.I64, callee[0]), callee[0]}}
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

// A deferred is a defer statement outside any loop. It runs at most once, so a flag and fixed stack slots can
// take the place of Go's list of deferred calls.
type deferred struct {
	instr    *ssa.Defer
	reached  *ir.Value               // the address of a flag that the statement sets
	operands map[ssa.Value]*ir.Value // the address at which it saves each operand
}

// planDefers allocates the flag and the slots of each defer statement that a kernel can run.
func (f *function) planDefers(blocks []*ssa.BasicBlock) {
	for _, b := range blocks {
		for _, instr := range b.Instrs {
			d, ok := instr.(*ssa.Defer)
			if !ok || d.DeferStack != nil || reaches(b, b, map[*ssa.BasicBlock]bool{}) {
				continue
			}
			if _, isBuiltin := d.Call.Value.(*ssa.Builtin); !isBuiltin {
				plan := deferred{d, f.entryAlloca(1), map[ssa.Value]*ir.Value{}}
				for _, operand := range append(slices.Clip(d.Call.Args), d.Call.Value) {
					plan.operands[operand] = f.entryAlloca(Sizeof(operand.Type()))
				}
				f.defers = append(f.defers, plan)
			}
		}
	}
}

// reaches reports whether a path of at least one edge leads from one block to another.
func reaches(from, to *ssa.BasicBlock, seen map[*ssa.BasicBlock]bool) bool {
	seen[from] = true
	return slices.ContainsFunc(from.Succs, func(s *ssa.BasicBlock) bool { return s == to || !seen[s] && reaches(s, to, seen) })
}

func (f *function) deferCall(instr *ssa.Defer) {
	i := slices.IndexFunc(f.defers, func(d deferred) bool { return d.instr == instr })
	if i < 0 {
		f.refuse("defers a call in a loop, or one of a built-in function")
		return
	}
	for _, operand := range append(slices.Clip(instr.Call.Args), instr.Call.Value) {
		f.store(operand.Type(), f.defers[i].operands[operand], f.value(operand))
	}
	f.store(types.Typ[types.Bool], f.defers[i].reached, value{ir.Boolean(true)})
}

func (f *function) runDefers() {
	for _, d := range slices.Backward(f.defers) {
		f.when(f.load(types.Typ[types.Bool], d.reached)[0], func() {
			f.callWith(&d.instr.Call, func(v ssa.Value) value { return f.load(v.Type(), d.operands[v]) })
		})
	}
}

func (f *function) callBuiltin(v *ssa.Call, name string, operands []ssa.Value) []value {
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
		f.emit(ir.Value{Op: ir.Clear, Args: value{args[0][0], f.bytes(args[0][1], elementOf(operands[0].Type()))}, Site: f.site()})
	case "Sizeof":
		result = value{ir.Word(Sizeof(operands[0].Type()))}
	case "Alignof":
		result = value{ir.Word(sizes.Alignof(operands[0].Type()))}
	case "Add":
		result = value{f.element(args[0][0], f.word(operands[1]), types.Typ[types.Byte])}
	case "Slice", "String":
		n := f.word(operands[1])
		result = value{args[0][0], n, n}[:len(f.reprOf(v.Type()).parts)]
	case "ssa:wrapnilchk":
		result = value{f.checkedAddress(operands[0])}
	case "ssa:deferstack":
		result = value{null}
	case "append":
		return f.refuseValue(v, "may allocate, in append")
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
