package lower

import (
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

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
	f.refuseIfRecovers(&instr.Call)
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

// A kernel runs deferred calls when their function returns, but a panic ends the thread at once. So a deferred
// call that may recover must be refused at its defer statement. It is not enough to refuse the call of recover
// itself, which the optimiser may remove: the function may never return, or recover only if it has not finished.

// refuseIfRecovers adds a refusal that applies if the deferred call c goes to a function that calls recover.
func (f *function) refuseIfRecovers(c *ssa.CallCommon) {
	if fn := c.StaticCallee(); fn != nil {
		f.emit(ir.Value{Op: ir.Call, Args: value{null}, Aux: f.recoverProbe(fn), Site: f.site()})
		return
	}
	callee := f.scalar(c.Value)
	dispatch := func(tag *ir.Value, target func(tag int64) *ssa.Function) {
		f.emit(ir.Value{Op: ir.Dispatch, Args: value{tag, null}, Site: f.site(), Aux: targets(nil, target, f.recoverProbe)})
	}
	if c.IsInvoke() {
		f.check(f.op(ir.Ne, callee, ir.Word(0)), nilPointer) // Go selects the method at the defer statement.
		dispatch(callee, f.methodByTag(c.Value.Type(), c.Method))
		return
	}
	f.when(f.op(ir.NotNil, callee), func() {
		dispatch(f.block.New(ir.TagOf, ir.I64, callee), f.funcByTag(c.Signature()))
	})
}

// recoverProbe returns a function that is refused if fn may call recover, and otherwise does
// nothing.
func (p *Program) recoverProbe(fn *ssa.Function) *ir.Func {
	fn = unwrap(fn)
	like := p.Func(fn)
	probe := &ir.Func{Name: like.Name, Params: like.Params[:1], Library: like.Library, Anonymous: like.Anonymous}
	entry := probe.NewBlock()
	if pos, refusal := p.findRecover(fn); refusal != nil {
		entry.Append(&ir.Value{Op: ir.Unsupported, Aux: refusal, Site: &ir.Site{Position: p.ssa.Fset.Position(pos), Func: probe}})
		entry.NoReturn = true
	}
	return probe
}

// unwrap returns the method that a wrapper calls, such as that of a method value, or else fn. Go lets recover work
// through wrappers.
func unwrap(fn *ssa.Function) *ssa.Function {
	if packageOf(fn) != nil {
		return fn
	}
	for _, b := range fn.Blocks {
		for _, instr := range b.Instrs {
			if call, ok := instr.(*ssa.Call); ok && call.Call.StaticCallee() != nil {
				return unwrap(call.Call.StaticCallee())
			}
		}
	}
	return fn
}

// findRecover returns a refusal, with its position, if fn may stop a panic when it is deferred. That takes a
// call of recover in fn itself.
func (p *Program) findRecover(fn *ssa.Function) (token.Pos, *ir.Refusal) {
	pkg := packageOf(fn)
	if pkg != nil && p.sources[pkg.Pkg].Info == nil {
		return fn.Pos(), p.lacksBody(fn)
	} else if pkg != nil {
		pkg.Build()
	}
	if fn.Blocks == nil {
		return token.NoPos, nil
	}
	live := []*ssa.BasicBlock{fn.Blocks[0]}
	for i := 0; i < len(live); i++ {
		for _, instr := range live[i].Instrs {
			call, ok := instr.(*ssa.Call)
			if !ok {
				continue
			}
			if builtin, ok := call.Call.Value.(*ssa.Builtin); ok && builtin.Name() == "recover" {
				return call.Pos(), &ir.Refusal{What: "calls recover"}
			}
		}
		for _, s := range possibleSuccessors(live[i]) {
			if !slices.Contains(live, s) {
				live = append(live, s)
			}
		}
	}
	return token.NoPos, nil
}

// possibleSuccessors leaves out the branch that a constant condition rules out, as in "if debug { ... }".
func possibleSuccessors(b *ssa.BasicBlock) []*ssa.BasicBlock {
	if branch, ok := b.Instrs[len(b.Instrs)-1].(*ssa.If); ok {
		if c, ok := branch.Cond.(*ssa.Const); ok && constant.BoolVal(c.Value) {
			return b.Succs[:1]
		} else if ok {
			return b.Succs[1:]
		}
	}
	return b.Succs
}
