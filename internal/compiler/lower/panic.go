package lower

import (
	"go/ast"
	"go/constant"
	"go/types"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

func runtimeError(format string, args ...reflect.Kind) *abi.Fault {
	return &abi.Fault{Kind: abi.RuntimeError, Format: format, Args: args}
}

// boundsFaults are the two versions of a bounds check's panic, for a signed and for an unsigned index.
type boundsFaults struct{ signed, unsigned *abi.Fault }

func bounds(what, format, negative string) boundsFaults {
	signed := runtimeError(what+" out of range "+format, reflect.Int64, reflect.Int64)
	signed.Negative = what + " out of range " + negative
	return boundsFaults{signed, runtimeError(signed.Format, reflect.Uint64, reflect.Int64)}
}

// unsafeFaults are the panics of unsafe.Slice or of unsafe.String.
type unsafeFaults struct{ length, nilPointer *abi.Fault }

func unsafeFaultsOf(function string) unsafeFaults {
	return unsafeFaults{runtimeError(function + ": len out of range"), runtimeError(function + ": ptr is nil and len is not zero")}
}

// The messages are those of Go's runtime. The key of the maps is true for a slice, and false for an array or
// string.
var (
	nilPointer    = runtimeError("invalid memory address or nil pointer dereference")
	zeroDivisor   = runtimeError("integer divide by zero")
	negativeShift = runtimeError("negative shift amount")
	tooShort      = runtimeError("cannot convert slice with length %d to array or pointer to array with length %d", reflect.Int64, reflect.Int64)

	badUnsafeSlice  = unsafeFaultsOf("unsafe.Slice")
	badUnsafeString = unsafeFaultsOf("unsafe.String")

	badIndex           = bounds("index", "[%d] with length %d", "[%d]")
	lowPastHigh        = bounds("slice bounds", "[%d:%d]", "[%d:]")
	highPastMax        = bounds("slice bounds", "[:%d:%d]", "[:%d:]")
	lowPastHighOfThree = bounds("slice bounds", "[%d:%d:]", "[%d::]")

	pastEnd = map[bool]boundsFaults{
		true:  bounds("slice bounds", "[:%d] with capacity %d", "[:%d]"),
		false: bounds("slice bounds", "[:%d] with length %d", "[:%d]"),
	}
	maxPastEnd = map[bool]boundsFaults{
		true:  bounds("slice bounds", "[::%d] with capacity %d", "[::%d]"),
		false: bounds("slice bounds", "[::%d] with length %d", "[::%d]"),
	}
)

func escapeFormat(text string) string { return strings.ReplaceAll(text, "%", "%%") }

func typeName(t types.Type) string { return types.TypeString(t, (*types.Package).Name) }

// A panicCall describes the call of panic that ends a block. The kernel does not build the argument, since that
// often allocates. For panic(fmt.Sprintf("bad index %d", i)) the format is stored with the kernel, the thread
// reports only i, and the host formats the message. Such reported numbers and strings are the details.
type panicCall struct {
	fault   abi.Fault
	details []ssa.Value
	skipped map[ssa.Instruction]bool // the instructions that only build the argument, and are not lowered
}

// describePanic analyses the panic that ends b. It returns the zero panicCall if b ends otherwise.
func (f *function) describePanic(b *ssa.BasicBlock) (e panicCall) {
	p, ok := b.Instrs[len(b.Instrs)-1].(*ssa.Panic)
	if !ok {
		return e
	}
	x := unbox(p.X)
	e.fault.Kind = abi.Message
	if types.Implements(x.Type(), errorType.Underlying().(*types.Interface)) {
		e.fault.Kind = abi.Error
	}
	const maxDetails = 8
	if !f.describeValue(&e, x) || len(e.details) > maxDetails {
		e.details, e.fault.Args, e.fault.Format = nil, nil, escapeFormat("a value of type "+typeName(x.Type()))
		e.fault.Inexact = true
	}
	mayBeCut := func(v ssa.Value) bool { return is(v.Type(), types.IsString) }
	if e.fault.Kind != abi.RuntimeError && !holdsPredeclared(p.X) || slices.ContainsFunc(e.details, mayBeCut) {
		e.fault.Inexact = true
	}
	e.fault.Fatal = f.inRuntime
	e.findSkipped(p, f.Unwinds)
	return e
}

// holdsPredeclared reports whether the interface value v is made from a predeclared type, which is all that the
// host can rebuild.
func holdsPredeclared(v ssa.Value) bool {
	box, ok := v.(*ssa.MakeInterface)
	if ok {
		_, ok = types.Unalias(box.X.Type()).(*types.Basic)
	}
	return ok
}

// unbox returns the value that v was converted from, through interfaces and changes of type.
func unbox(v ssa.Value) ssa.Value {
	switch v := v.(type) {
	case *ssa.MakeInterface:
		return unbox(v.X)
	case *ssa.ChangeInterface:
		return unbox(v.X)
	case *ssa.ChangeType:
		return unbox(v.X)
	}
	return v
}

// describeValue sets the format and the details for panic(x), and reports whether it could.
func (f *function) describeValue(e *panicCall, x ssa.Value) bool {
	if load, ok := x.(*ssa.UnOp); ok && types.IsInterface(x.Type()) {
		g, ok := load.X.(*ssa.Global)
		if ok {
			f.describeVariable(e, g)
		}
		return ok
	}
	switch c, _ := x.(*ssa.Const); {
	case c != nil && types.IsInterface(x.Type()):
		e.fault = abi.Fault{Kind: abi.Error, Format: "panic called with nil argument"}
		return true
	case isPointer(x.Type()) && isNamed[abi.SectionError](elementOf(x.Type())):
		e.fault.Kind = abi.Section
		return !slices.ContainsFunc(storedIn(x), func(v ssa.Value) bool { return !e.addDetail(v) })
	case is(x.Type(), types.IsNumeric|types.IsBoolean) && e.fault.Kind == abi.Message:
		e.fault.Kind = abi.Value
		return e.addDetail(x)
	}
	return e.addText(x)
}

// describeVariable describes the panic of an error that is a package variable. The message is the error's text
// if that is known at compile time, and otherwise the variable's name.
func (f *function) describeVariable(e *panicCall, g *ssa.Global) {
	if message := map[string]string{"math/bits.divideError": zeroDivisor.Format, "math/bits.overflowError": "integer overflow"}[g.String()]; message != "" {
		e.fault = *runtimeError(message)
		return
	}
	e.fault.Format = escapeFormat(g.Pkg.Pkg.Name() + "." + g.Name())
	if info := f.sources[g.Pkg.Pkg].Info; info != nil {
		init, _ := initialiserOf(info, g.Object())
		if call, ok := init.(*ast.CallExpr); ok && len(call.Args) == 1 && info.Types[call.Args[0]].Value != nil {
			if fn := typeutil.StaticCallee(info, call); fn != nil && fn.FullName() == "errors.New" {
				e.fault.Format = escapeFormat(constant.StringVal(info.Types[call.Args[0]].Value))
			}
		}
	}
}

// addText extends the format and the details by the text of x, and reports whether it could.
func (e *panicCall) addText(x ssa.Value) bool {
	switch x := x.(type) {
	case *ssa.Const:
		if is(x.Type(), types.IsString) {
			e.fault.Format += escapeFormat(constant.StringVal(x.Value))
			return true
		}
	case *ssa.BinOp:
		if is(x.Type(), types.IsString) {
			return e.addText(x.X) && e.addText(x.Y)
		}
	case *ssa.Call:
		if fn := x.Call.StaticCallee(); fn != nil {
			switch args := x.Call.Args; fn.String() {
			case "errors.New", "strconv.Itoa":
				return e.addText(args[0])
			case "fmt.Sprintf", "fmt.Errorf":
				return e.addFormatted(args[0], args[1])
			}
			if packageOf(fn) != nil && packageOf(fn).Pkg.Path() == "fmt" || !is(x.Type(), types.IsNumeric|types.IsBoolean) && fn.Signature.Recv() != nil {
				return false // No kernel could run package fmt, or a typical Error or String method.
			}
		}
	}
	e.fault.Format += "%v"
	return e.addDetail(x)
}

// addFormatted is addText for a call of fmt.Sprintf or fmt.Errorf. If an operand cannot be a detail, the
// message is the bare format.
func (e *panicCall) addFormatted(format, list ssa.Value) bool {
	c, ok := format.(*ssa.Const)
	if !ok {
		return false
	}
	text := constant.StringVal(c.Value)
	if slice, ok := list.(*ssa.Slice); ok {
		if args := storedIn(slice.X); !slices.ContainsFunc(args, func(v ssa.Value) bool { return kindOf(unbox(v).Type()) == reflect.Invalid }) {
			for _, arg := range args {
				e.addDetail(unbox(arg))
				e.fault.Inexact = e.fault.Inexact || !holdsPredeclared(arg)
			}
			e.fault.Format += strings.ReplaceAll(text, "%w", "%v")
			return true
		}
	}
	e.fault.Format += escapeFormat(text)
	e.fault.Inexact = true
	return true
}

// storedIn returns what is stored in the fields or elements of a new variable, in order.
func storedIn(variable ssa.Value) (values []ssa.Value) {
	for _, store := range storesTo(variable) {
		values = append(values, store.Val)
	}
	return values
}

func storesTo(address ssa.Value) (stores []*ssa.Store) {
	if address.Referrers() == nil {
		return nil
	}
	for _, user := range *address.Referrers() {
		switch user := user.(type) {
		case *ssa.Store:
			if user.Addr == address {
				stores = append(stores, user)
			}
		case *ssa.FieldAddr, *ssa.IndexAddr:
			stores = append(stores, storesTo(user.(ssa.Value))...)
		}
	}
	return stores
}

// kindOf returns the kind by which a value of type t is reported, or reflect.Invalid if it cannot be a detail.
// A struct with one field, as errors often are, counts as that field.
func kindOf(t types.Type) reflect.Kind {
	switch u := t.Underlying().(type) {
	case *types.Struct:
		if u.NumFields() == 1 {
			return kindOf(u.Field(0).Type())
		}
	case *types.Basic:
		if u.Kind() == types.String {
			return reflect.String
		} else if u.Kind() <= types.Float64 { // Up to Float64, types.BasicKind and reflect.Kind have the same numbers.
			return reflect.Kind(u.Kind())
		}
	}
	return reflect.Invalid
}

// addDetail adds v to the details, and reports whether its type allows that.
func (e *panicCall) addDetail(v ssa.Value) bool {
	kind := kindOf(types.Default(v.Type()))
	e.details = append(e.details, v)
	e.fault.Args = append(e.fault.Args, kind)
	return kind != reflect.Invalid
}

// findSkipped finds the instructions of p's block that only serve to build its argument. It marks all that the
// argument depends on, and then unmarks whatever something else needs too. If the kernel may recover, it can
// see the effects of calls, so then only those that format the message are skipped.
func (e *panicCall) findSkipped(p *ssa.Panic, mayRecover bool) {
	e.skipped = map[ssa.Instruction]bool{}
	var mark func(ssa.Instruction)
	mark = func(instr ssa.Instruction) {
		if _, isPhi := instr.(*ssa.Phi); isPhi || instr.Block() != p.Block() || e.skipped[instr] {
			return
		} else if call, ok := instr.(*ssa.Call); ok && mayRecover && !onlyFormats(call.Call.StaticCallee()) {
			return
		}
		e.skipped[instr] = true
		for _, operand := range instr.Operands(nil) {
			if def, ok := (*operand).(ssa.Instruction); ok && !slices.Contains(e.details, *operand) {
				mark(def)
			}
		}
		if variable, ok := instr.(*ssa.Alloc); ok {
			for _, store := range storesTo(variable) {
				mark(store)
			}
		}
		if m, ok := instr.(*ssa.MakeMap); ok {
			for _, user := range *m.Referrers() {
				if update, ok := user.(*ssa.MapUpdate); ok && update.Map == m {
					mark(update)
				}
			}
		}
	}
	mark(p)
	for changed := true; changed; {
		changed = false
		for instr := range e.skipped {
			if e.isNeeded(instr) {
				delete(e.skipped, instr)
				changed = true
			}
		}
	}
}

// onlyFormats reports whether fn, which may be nil, does no more than make a message of its arguments.
func onlyFormats(fn *ssa.Function) bool {
	return fn != nil && slices.Contains([]string{"errors.New", "strconv.Itoa", "fmt.Sprint", "fmt.Sprintf", "fmt.Sprintln", "fmt.Errorf"}, fn.String())
}

// isNeeded reports whether a detail, or an instruction that is not skipped, depends on instr.
func (e *panicCall) isNeeded(instr ssa.Instruction) bool {
	switch instr := instr.(type) {
	case *ssa.Store:
		return !e.skipped[instr.Addr.(ssa.Instruction)]
	case *ssa.MapUpdate:
		return !e.skipped[instr.Map.(ssa.Instruction)]
	case *ssa.FieldAddr:
		if def, ok := instr.X.(*ssa.Alloc); ok && !e.skipped[def] {
			return true
		}
	case *ssa.IndexAddr:
		if def, ok := instr.X.(*ssa.Alloc); ok && !e.skipped[def] {
			return true
		}
	}
	v, ok := instr.(ssa.Value)
	return ok && (slices.Contains(e.details, v) || slices.ContainsFunc(*v.Referrers(), func(user ssa.Instruction) bool { return !e.skipped[user] }))
}

// panic emits the panic as a check that always fails.
func (f *function) panic(e panicCall) {
	args := value{ir.Boolean(false)}
	for _, detail := range e.details {
		args = append(args, f.value(detail)...)
	}
	f.emit(ir.Value{Op: ir.Check, Args: args, Aux: &e.fault, Site: f.site()})
	f.block.NoReturn = true
}
