package emit

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// A writer writes the functions of one kernel. Each IR value becomes a C variable, and each block a label. A
// phi has a second variable, with the suffix _in, which its predecessors assign.
//
// In the C, cx points to the thread's context (c/common.h). Despite its name, cx->site is no [ir.Site]: it is
// the number of the fault at which the thread has panicked, or ABORTED, or 0 if there is no panic.
type writer struct {
	*file
	form *abi.Form

	// These describe the function that is being written.
	variables, body strings.Builder
	numbers         map[*ir.Value]int         // the number in the name of each value's C variable
	results         map[*ir.Value][]*ir.Value // the Result values of each call, by index; nil where one is unused
}

// start resets the writer for a new function.
func (w *writer) start(f *ir.Func) {
	w.variables.Reset()
	w.body.Reset()
	w.numbers = map[*ir.Value]int{}
	w.results = map[*ir.Value][]*ir.Value{}
	for v := range f.Values {
		w.numbers[v] = len(w.numbers)
		if v.Op == ir.Call {
			w.results[v] = make([]*ir.Value, len(v.Aux.(*ir.Func).Results))
		}
	}
	for v := range f.Values {
		if v.Op == ir.Result {
			w.results[v.Args[0]][v.Int] = v
		}
	}
}

func (w *writer) printf(format string, args ...any) { fmt.Fprintf(&w.body, "  "+format+"\n", args...) }

func (w *writer) declare(format string, args ...any) {
	fmt.Fprintf(&w.variables, "  "+format+";\n", args...)
}

func (w *writer) name(v *ir.Value) string {
	if v.Block == nil {
		return w.constant(v)
	}
	return fmt.Sprint("v", w.numbers[v])
}

func (w *writer) names(values []*ir.Value) (names []string) {
	for _, v := range values {
		names = append(names, w.name(v))
	}
	return names
}

// root writes an entry point: a function that the host or the GPU starts.
func (w *writer) root(heading string, f *ir.Func) {
	w.blocks(f)
	w.end(heading, f)
}

// end assembles an entry point from the variables and the body that have been written. It adds the epilogue
// that reports a panic to the host.
func (w *writer) end(heading string, f *ir.Func) {
	maxDetails := 0 // the most values that the message of any fault formats
	hasStrings := 0 // 1 if any of those values is a string
	prologue := ""
	for _, fn := range reachable(f) {
		for v := range fn.Values {
			if fn != f && v.Op == ir.Arg {
				// A callee finds the kernel's arguments through cx->args. Setting that costs a GPU
				// a copy of the arguments, so it is done only if a callee reads them.
				prologue = "  cx->args = ARGS;\n"
			} else if fault, ok := v.Aux.(*abi.Fault); ok {
				kinds := fault.Args
				maxDetails = max(maxDetails, len(kinds))
				if slices.Contains(kinds, reflect.String) {
					hasStrings = 1
				}
			}
		}
	}
	fmt.Fprintf(&w.text, "\n%s {\n  CONTEXT;\n  const u32 stack = 0;\n%s%s%sfail:\n  RECORD(%d, %d);\ndone:;\n}\n", heading, &w.variables, prologue, &w.body, maxDetails, hasStrings)
}

// reachable returns f and the functions that it calls, directly or indirectly.
func reachable(f *ir.Func) []*ir.Func {
	all := []*ir.Func{f}
	for i := 0; i < len(all); i++ {
		unseen := slices.DeleteFunc(callees(all[i]), func(c *ir.Func) bool { return slices.Contains(all, c) })
		all = append(all, unseen...)
	}
	return all
}

func callees(f *ir.Func) (list []*ir.Func) {
	for v := range f.Values {
		if callee, ok := v.Aux.(*ir.Func); ok && !slices.Contains(list, callee) {
			list = append(list, callee)
		}
	}
	return list
}

var tooDeep = &abi.Fault{Kind: abi.RuntimeError, Fatal: true, Format: "the recursion is too deep for the device's stack"}

func isRecursive(f *ir.Func) bool {
	return slices.ContainsFunc(callees(f), func(c *ir.Func) bool { return slices.Contains(reachable(c), f) })
}

// frameOf estimates the bytes of stack that a call of f takes. That includes the callees which clang may inline, unless
// they count for themselves.
func frameOf(f *ir.Func) int64 {
	own, inner := 64+8*int64(f.MaxLive()), int64(0)
	for v := range f.Values {
		if v.Op == ir.Alloca {
			own += v.Int + 16
		}
	}
	for _, callee := range callees(f) {
		size := 8 * int64(len(callee.Results))
		if !callee.NoInline && !isRecursive(callee) {
			size += frameOf(callee)
		}
		inner = max(inner, size)
	}
	return own + inner
}

// callee writes a function that is not inlined. A recursive one adds an estimate of its frame to the thread's
// stack use, and panics before the stack could overflow.
func (w *writer) callee(f *ir.Func) {
	w.blocks(f)
	enter, returned := "", ""
	if len(f.Results) > 0 {
		w.declare("%s r0 = 0", typeNames[f.Results[0]])
		returned = " r0"
	}
	if isRecursive(f) {
		frame := frameOf(f)
		var site *ir.Site // the last call in f, which an overflow is blamed on
		for v := range f.Values {
			if v.Op == ir.Call {
				site = v.Site
			}
		}
		w.form.Recurses = w.gpu // Only a GPU launch has to ask for a larger stack.
		enter = fmt.Sprintf("  if (RARELY((stack += %d) > STACK)) { %sgoto fail; }\n", frame, w.raise(tooDeep, site))
	}
	fmt.Fprintf(&w.text, "\n%s {\n  CALLEE;\n%s%s%sdone:\nfail:\n  return%s;\n}\n", w.signature(f), &w.variables, enter, &w.body, returned)
}

// blocks writes the body of a scalar function.
func (w *writer) blocks(f *ir.Func) {
	w.start(f)
	for _, b := range f.Blocks {
		fmt.Fprintf(&w.body, "b%d:;\n", b.Index)
		for _, v := range b.Values {
			if v.Type != ir.Void {
				w.declare("%s %s", typeNames[v.Type], w.name(v))
			}
			if v.Op == ir.Phi {
				w.declare("%s %s_in", typeNames[v.Type], w.name(v))
				w.printf("%s = %[1]s_in;", w.name(v))
			} else if f.IsDispatcher && isTailCall(v) {
				w.printf("%s", w.tailCall(v))
			} else {
				w.printf("%s", w.statement(v, w.names(v.Args), w.name))
			}
		}
		switch {
		case b.NoReturn:
		case len(b.Succs) == 0:
			for i, result := range b.Controls {
				w.printf("%s = %s;", resultPlace(i), w.name(result))
			}
			w.printf("goto done;")
		case len(b.Succs) == 1:
			w.printf("%s", w.jump(b, b.Succs[0]))
		default:
			w.printf("if (%s) { %s } else { %s }", w.condition(b), w.jump(b, b.Succs[0]), w.jump(b, b.Succs[1]))
		}
	}
}

// condition returns the condition of a block's branch. It marks a successor that panics or is cold as unlikely,
// so that clang allocates registers in favour of the other.
func (w *writer) condition(b *ir.Block) string {
	isRare := func(s *ir.Block) bool {
		return s.NoReturn || slices.ContainsFunc(s.Values, func(v *ir.Value) bool { return v.Op == ir.Raise }) ||
			len(s.Values) > 0 && s.Values[0].IsIntrinsic(intrinsic.Cold)
	}
	switch text := w.name(b.Controls[0]); {
	case isRare(b.Succs[0]), b.Controls[0].Op == ir.Failed:
		return "RARELY(" + text + ")"
	case isRare(b.Succs[1]):
		return "!RARELY(!" + text + ")"
	default:
		return text
	}
}

// jump returns the C for an edge: the assignments to the phis of the edge's destination, and a goto.
func (w *writer) jump(from, to *ir.Block) (text string) {
	for _, phi := range to.Phis() {
		text += fmt.Sprintf("%s_in = %s; ", w.name(phi), w.name(phi.Args[slices.Index(to.Preds, from)]))
	}
	return fmt.Sprintf("%sgoto b%d;", text, to.Index)
}

// statement returns the C that executes v for one thread. args has the C for its arguments, and resultName
// gives the place to which a result is assigned.
func (w *writer) statement(v *ir.Value, args []string, resultName func(*ir.Value) string) string {
	switch v.Op {
	case ir.Result:
		return ""
	case ir.Alloca:
		w.declare("u64 %s_memory[%d]", w.name(v), v.Int/8+1)
		return fmt.Sprintf("%s = (ptr)%[1]s_memory; __builtin_memset(%[1]s, 0, %d);", w.name(v), v.Int)
	case ir.Store:
		return fmt.Sprintf("*(%s *)%s = %s;", typeNames[v.Args[1].Type], args[0], args[1])
	case ir.Move:
		return fmt.Sprintf("__builtin_memmove(%s);", strings.Join(args, ", "))
	case ir.Clear:
		return fmt.Sprintf("__builtin_memset(%s, 0, %s);", args[0], args[1])
	case ir.Check:
		return fmt.Sprintf("if (RARELY(!%s)) { %s }", args[0], w.panic(v, args[1:]))
	case ir.Raise:
		return w.panic(v, args)
	case ir.Failed:
		return assign(v, resultName, "cx->site != 0")
	case ir.Call:
		return w.call(v, args, resultName)
	case ir.Atomic:
		t := v.Type
		if len(v.Args) > 1 {
			t = v.Args[1].Type
		}
		return assign(v, resultName, fmt.Sprintf("atomic_%s((%s *)%s)", v.Aux, typeNames[t], strings.Join(args, ", ")))
	case ir.Runtime:
		if v.IsIntrinsic(intrinsic.Rethrow) {
			return "goto fail;"
		}
		return assign(v, resultName, fmt.Sprintf("RUNTIME_%s(%s)", v.Aux, strings.Join(args, ", ")))
	}
	return assign(v, resultName, expression(v, args))
}

func assign(v *ir.Value, resultName func(*ir.Value) string, text string) string {
	if v.Type == ir.Void {
		return text + ";"
	}
	return resultName(v) + " = " + text + ";"
}

// resultPlace returns the place to which a function assigns its result with index i.
func resultPlace(i int) string {
	if i == 0 {
		return "r0"
	}
	return fmt.Sprint("*r", i)
}

// isTailCall reports whether v is a call after which its function does nothing but return the call's results.
func isTailCall(v *ir.Value) bool {
	if v.Op != ir.Call {
		return false
	}
	b, index := v.Block, map[*ir.Value]int{} // for each value that equals a result, 1 more than its index
	for _, later := range b.Values[slices.Index(b.Values, v)+1:] {
		if later.Op != ir.Result || later.Args[0] != v {
			return false
		}
		index[later] = int(later.Int) + 1
	}
	for ; len(b.Succs) == 1 && b.Succs[0].Index > b.Index; b = b.Succs[0] {
		for _, phi := range b.Succs[0].Values {
			if phi.Op != ir.Phi {
				return false
			}
			index[phi] = index[phi.Args[slices.Index(phi.Block.Preds, b)]]
		}
	}
	for i, result := range b.Controls {
		if index[result] != i+1 {
			return false
		}
	}
	return len(b.Succs) == 0 && !b.NoReturn && len(b.Controls) == len(v.Aux.(*ir.Func).Results)
}

// tailCall returns the C for a tail call, which clang can turn into a jump. The caller's caller will test for a panic.
func (w *writer) tailCall(v *ir.Value) string {
	callee := v.Aux.(*ir.Func)
	args := append([]string{"cx", "stack"}, w.names(v.Args)...)
	for i := 1; i < len(callee.Results); i++ {
		args = append(args, fmt.Sprint("r", i))
	}
	call := fmt.Sprintf("%s(%s);", w.funcName(callee), strings.Join(args, ", "))
	if len(callee.Results) == 0 {
		return call + " return;"
	}
	return "return " + call
}

// call returns the C for a call. A panic comes back through cx->site.
func (w *writer) call(v *ir.Value, args []string, resultName func(*ir.Value) string) string {
	callee := v.Aux.(*ir.Func)
	args = append([]string{"cx", "stack"}, args...)
	var before, after string
	for i, result := range slices.Backward(w.results[v]) {
		before += fmt.Sprintf("%s result%d%s", typeNames[callee.Results[i]], i, map[bool]string{true: " = ", false: "; "}[i == 0])
		if result != nil {
			after += fmt.Sprintf("%s = result%d; ", resultName(result), i)
		}
	}
	for i := 1; i < len(callee.Results); i++ {
		args = append(args, fmt.Sprint("&result", i))
	}
	if v.IsCaught() {
		after = "if (!cx->site) { " + after + "} "
	} else {
		after = "if (RARELY(cx->site)) goto fail; " + after
	}
	return fmt.Sprintf("{ %s%s(%s); %s}", before, w.funcName(callee), strings.Join(args, ", "), after)
}

// panic returns the C that records the panic of a Check or a Raise in the thread's context, and for a Check then
// unwinds. The details are the values that the message formats, and args has the C for them. A string takes two:
// its address and its length.
func (w *writer) panic(v *ir.Value, args []string) string {
	fault, details := v.Aux.(*abi.Fault), v.Args[len(v.Args)-len(args):]
	text := w.raise(fault, v.Site)
	for i, kind := range fault.Args {
		if kind == reflect.String {
			text += fmt.Sprintf("cx->texts[%d] = %s; ", i, args[0])
			args, details = args[1:], details[1:]
		}
		switch t := details[0].Type; {
		case t.IsFloat():
			text += fmt.Sprintf("cx->details[%d] = BITS(%s, %s); ", i, typeNames[t.Integer()], args[0])
		case reflect.Int <= kind && kind <= reflect.Int64:
			text += fmt.Sprintf("cx->details[%d] = (%s)%s; ", i, signedNames[t], args[0])
		default:
			text += fmt.Sprintf("cx->details[%d] = %s; ", i, args[0])
		}
		args, details = args[1:], details[1:]
	}
	if v.Op == ir.Check {
		text += "goto fail;"
	}
	return text
}

// raise returns the C that makes a fault the thread's pending panic, without its details.
func (w *writer) raise(fault *abi.Fault, site *ir.Site) string {
	text := fmt.Sprintf("cx->site = %d; ", w.fault(fault, site))
	if fault.Fatal {
		text += "cx->fatal = 1; "
	}
	return text
}

// fault adds a copy of template to the form's faults, unless an equal one is there, and returns its number,
// which counts from 1. The fault's position is site. If site is in an inlined library function, the position
// is instead that of the innermost call from the user's code.
func (w *writer) fault(template *abi.Fault, site *ir.Site) int {
	for site.Func.Library && site.Caller != nil {
		site = site.Caller
	}
	fault := *template
	fault.File, fault.Line = w.fileName(site.Position.Filename), site.Position.Line
	i := slices.IndexFunc(w.form.Faults, func(other abi.Fault) bool { return other.Line == fault.Line && reflect.DeepEqual(other, fault) })
	if i < 0 {
		i = len(w.form.Faults)
		w.form.Faults = append(w.form.Faults, fault)
	}
	return i + 1
}
