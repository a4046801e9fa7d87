package lower

import (
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// A deferred is a defer statement outside any loop. It runs at most once, so a flag and fixed stack slots can
// take the place of Go's list of deferred calls.
type deferred struct {
	instr    *ssa.Defer
	reached  *ir.Value               // the address of a flag that the statement sets
	operands map[ssa.Value]*ir.Value // the address at which it saves each operand
	// panics has the values from which a panic makes this call first, and then those of the earlier statements.
	panics []*ir.Value
}

var flagType = types.Typ[types.Bool]

// deferCall lowers a defer statement. The blocks are lowered in reverse postorder, so a path that has passed the
// statement gets only to code that is lowered later.
func (f *function) deferCall(instr *ssa.Defer) {
	_, isBuiltin := instr.Call.Value.(*ssa.Builtin)
	if b := instr.Block(); isBuiltin || instr.DeferStack != nil || reaches(b, b, map[*ssa.BasicBlock]bool{}) {
		f.refuse("defers a call in a loop, or one of a built-in function")
		return
	}
	if instr.Call.IsInvoke() {
		f.check(f.op(ir.Ne, f.scalar(instr.Call.Value), ir.Word(0)), nilPointer) // Go selects the method at the statement.
	}
	d := &deferred{instr: instr, reached: f.entryAlloca(1), operands: map[ssa.Value]*ir.Value{}}
	for _, operand := range append(slices.Clip(instr.Call.Args), instr.Call.Value) {
		d.operands[operand] = f.entryAlloca(Sizeof(operand.Type()))
		f.store(operand.Type(), d.operands[operand], f.value(operand))
	}
	f.store(flagType, d.reached, value{ir.Boolean(true)})
	f.defers = append(f.defers, d)
	f.catchFor(len(f.defers) - 1)
	if !f.Unwinds {
		f.runtime(intrinsic.Defers, ir.Void)
	}
}

// reaches reports whether a path of at least one edge leads from one block to another.
func reaches(from, to *ssa.BasicBlock, seen map[*ssa.BasicBlock]bool) bool {
	seen[from] = true
	return slices.ContainsFunc(from.Succs, func(s *ssa.BasicBlock) bool { return s == to || !seen[s] && reaches(s, to, seen) })
}

// catchFor makes the panics of the code that is lowered next start with the deferred call of that index, or with
// none for -1.
func (f *function) catchFor(i int) {
	f.panics = nil
	if i >= 0 && f.Unwinds {
		f.panics = &f.defers[i].panics
	}
}

// runDefers makes the deferred calls before a return.
func (f *function) runDefers() {
	for i := range slices.Backward(f.defers) {
		f.catchFor(i - 1)
		f.runDeferred(f.defers[i], nil)
	}
	f.catchFor(len(f.defers) - 1)
}

// runDeferred makes a deferred call if its statement has run. panicking is as for [function.callWith].
func (f *function) runDeferred(d *deferred, panicking *ir.Value) {
	f.pos = d.instr.Pos()
	f.when(f.load(flagType, d.reached)[0], func() {
		f.callWith(&d.instr.Call, func(v ssa.Value) value { return f.load(v.Type(), d.operands[v]) }, panicking, hasErrors(d.instr.Call.Signature()))
	})
}

// unwind adds the code that makes the deferred calls during a panic. Each call has a handler, which saves the
// panic in place of any earlier one, and joins the sequence of calls before its own. At the end the function
// panics again, or returns if a call has recovered.
//
//	handler 1: save; panicking = true
//	           call 1, whose panic goes to handler 0; skip handler 0
//	handler 0: save; panicking = true
//	           call 0, whose panic leaves the function
//	           if panicking { restore; rethrow }; return
func (f *function) unwind() {
	if !f.Unwinds || f.defers == nil {
		return
	}
	saved, panicking := f.entryAlloca(abi.SavedPanicSize), f.entryAlloca(1)
	f.block = f.out.NewBlock()
	for i, d := range slices.Backward(f.defers) {
		handler, call := f.out.NewBlock(), f.out.NewBlock()
		f.block.Jump(call)
		f.out.Catch(d.panics, handler)
		f.block, f.panics = handler, nil
		f.when(f.runtime(intrinsic.IsFatal, ir.Bool), func() { f.runtime(intrinsic.Rethrow, ir.Void) })
		f.runtime(intrinsic.SavePanic, ir.Void, saved)
		f.store(flagType, panicking, value{ir.Boolean(true)})
		f.block.Jump(call)
		f.block = call
		f.catchFor(i - 1)
		f.runDeferred(d, panicking)
	}
	f.when(f.load(flagType, panicking)[0], func() {
		f.runtime(intrinsic.RestorePanic, ir.Void, saved)
		f.runtime(intrinsic.Rethrow, ir.Void)
	})
	for _, instr := range f.fn.Recover.Instrs {
		f.instruction(instr)
	}
}

// recover lowers a call of recover. A kernel does not build the value of a panic, so the result is good only for
// a comparison with nil.
func (f *function) recover(call *ssa.Call) value {
	if f.panicking == nil {
		return f.zero(call.Type())
	}
	recovered := f.load(flagType, f.panicking)[0]
	f.store(flagType, f.panicking, value{ir.Boolean(false)})
	if slices.ContainsFunc(*call.Referrers(), func(user ssa.Instruction) bool { return !comparesWithNil(user) }) {
		f.when(recovered, func() { f.refuse("uses the value that recover returns") })
	}
	return value{f.block.New(ir.Select, ir.I64, recovered, unreadable[0], ir.Word(0)), null}
}

func comparesWithNil(instr ssa.Instruction) bool {
	isNil := func(v ssa.Value) bool {
		c, ok := v.(*ssa.Const)
		return ok && c.IsNil()
	}
	op, ok := instr.(*ssa.BinOp)
	return ok && (op.Op == token.EQL || op.Op == token.NEQ) && (isNil(op.X) || isNil(op.Y))
}

// catchForTry completes the function of the kernel runtime that returns false if its callee panics.
func (f *function) catchForTry() {
	handler := f.out.NewBlock()
	handler.Controls = value{ir.Boolean(false)}
	f.out.Catch(slices.Collect(f.out.Values), handler)
}
