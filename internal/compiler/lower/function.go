package lower

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// A function is the state of lowering one Go function.
type function struct {
	*Program
	fn        *ssa.Function
	out       *ir.Func
	inRuntime bool // fn belongs to the kernel runtime, which gets no nil or bounds checks

	block *ir.Block // the block that is being filled
	entry *ir.Block // the entry block, which holds the allocas that last for the whole call
	pos   token.Pos // the position of the current instruction

	values  map[ssa.Value]value
	tuples  map[ssa.Value][]value
	results []*ir.Value // the addresses to which large results are written

	defers []*deferred  // the defer statements that have been lowered
	panics *[]*ir.Value // if not nil, collects the values that may panic, for a handler
	// panicking is the address of the flag that recover tests and clears. It is nil unless this is the version of
	// fn that a deferred call runs during a panic.
	panicking *ir.Value
	// errorsUnread is as in [manner].
	errorsUnread bool
}

var null = ir.Int(ir.Ptr, 0)

// lower fills out with the body of a function.
func (p *Program) lower(v version, out *ir.Func) {
	fn := v.fn
	path, name := nameOf(fn)
	f := &function{Program: p, fn: fn, out: out, inRuntime: path == RuntimePath, pos: fn.Pos(), errorsUnread: v.errorsUnread,
		values: map[ssa.Value]value{}, tuples: map[ssa.Value][]value{}}
	f.entry = out.NewBlock()
	f.block = f.entry
	var params value
	for i, t := range out.Params {
		params = append(params, f.emit(ir.Value{Op: ir.Param, Type: t, Int: int64(i)}))
	}
	if v.duringPanic {
		params, f.panicking = params[:len(params)-1], params[len(params)-1]
	}
	if results, ok := f.intrinsic(path, name, params[1:]); ok {
		f.block.Controls = results
		return
	}
	pkg := packageOf(fn)
	if pkg != nil {
		pkg.Build()
	}
	if fn.Blocks == nil {
		f.emit(ir.Value{Op: ir.Unsupported, Aux: p.lacksBody(fn), Site: f.site()})
		f.block.NoReturn = true
		return
	}
	f.bind(params[1:])
	if v.madeByHost {
		f.openHostClosure(params[0])
	} else {
		f.openClosure(params[0])
	}
	f.body()
	f.unwind()
	if out.Role == intrinsic.Try {
		f.catchForTry()
	}
}

// lacksBody returns the refusal of a function whose body has not been loaded, or is not written in Go. It names
// the package, because asking the loader for its source may help in both cases: the loader replaces assembly by
// the pure Go version, if there is one.
func (p *Program) lacksBody(fn *ssa.Function) *ir.Refusal {
	path, _ := nameOf(fn)
	if pkg := packageOf(fn); pkg != nil && p.sources[pkg.Pkg].Info == nil {
		return &ir.Refusal{What: "only runs on the host", Package: path}
	}
	return &ir.Refusal{What: "has no Go source", Package: path}
}

// bind gives the parameters their values.
func (f *function) bind(params value) {
	for result := range f.fn.Signature.Results().Variables() {
		if f.reprOf(result.Type()).large {
			f.results, params = append(f.results, params[0]), params[1:]
		}
	}
	for _, p := range f.fn.Params {
		n := len(f.reprOf(p.Type()).types())
		f.values[p], params = params[:n], params[n:]
	}
}

// body lowers the function's blocks. One ssa block may become several IR blocks, so the edges and the arguments
// of phis are added at the end, between the last block of each predecessor and the first of its successor.
func (f *function) body() {
	blocks := f.reachable()
	first, last := map[*ssa.BasicBlock]*ir.Block{}, map[*ssa.BasicBlock]*ir.Block{}
	var pending []*pendingPhi
	ranges := f.unevaluatedRanges()
	for _, b := range blocks {
		f.block = f.out.NewBlock()
		first[b] = f.block
		pending = append(pending, f.phis(b)...)
		panicked, unevaluated := f.describePanic(b), unevaluatedOperands(b)
		if ranges != nil {
			addUnevaluated(unevaluated, b, ranges)
		}
		for _, instr := range inGCOrder(b) {
			if instr.Pos().IsValid() {
				f.pos = instr.Pos()
			}
			if _, panics := instr.(*ssa.Panic); panics {
				f.panic(panicked)
			} else if !panicked.skipped[instr] && !unevaluated[instr] {
				f.instruction(instr)
			}
		}
		last[b] = f.block
	}
	f.entry.Jump(first[blocks[0]])
	for _, b := range blocks {
		for _, s := range b.Succs {
			last[b].Succs = append(last[b].Succs, first[s])
		}
		for _, p := range b.Preds {
			first[b].Preds = append(first[b].Preds, last[p])
		}
	}
	for _, pp := range pending {
		for i, p := range pp.phi.Block().Preds {
			f.block = last[p]
			f.addPhiEdge(pp, pp.phi.Edges[i])
		}
	}
}

// reachable returns the blocks in reverse postorder. That leaves out ssa's recover block, to which no edge
// leads.
func (f *function) reachable() (order []*ssa.BasicBlock) {
	seen := map[*ssa.BasicBlock]bool{}
	var visit func(*ssa.BasicBlock)
	visit = func(b *ssa.BasicBlock) {
		seen[b] = true
		for _, s := range slices.Backward(b.Succs) {
			if !seen[s] {
				visit(s)
			}
		}
		order = append(order, b)
	}
	visit(f.fn.Blocks[0])
	slices.Reverse(order)
	return order
}

// A pendingPhi is a phi whose edges have yet to be lowered.
type pendingPhi struct {
	phi          *ssa.Phi
	typ          types.Type // the type of the merged value
	perIteration bool       // the edges are addresses of variables, whose contents are merged: see isPerIteration
	parts        value      // the IR's phis, or the memory that a large value passes through
}

// phis creates the IR's phis for those of a block, as yet without arguments.
func (f *function) phis(b *ssa.BasicBlock) (pending []*pendingPhi) {
	for _, instr := range b.Instrs {
		phi, ok := instr.(*ssa.Phi)
		if !ok {
			break
		}
		pp := &pendingPhi{phi: phi, typ: phi.Type(), perIteration: isPerIteration(phi)}
		if pp.perIteration {
			pp.typ = elementOf(pp.typ)
		}
		if s := f.reprOf(pp.typ); s.large {
			pp.parts = value{f.entryAlloca(s.size)}
			f.values[phi] = f.load(pp.typ, pp.parts[0])
		} else {
			for _, t := range s.types() {
				pp.parts = append(pp.parts, f.block.NewPhi(t))
			}
			f.values[phi] = pp.parts
		}
		if pp.perIteration {
			f.values[phi] = value{f.spill(pp.typ, f.values[phi])}
		}
		pending = append(pending, pp)
	}
	return pending
}

// isPerIteration reports whether a phi merges the addresses of variables that nothing else refers to
// afterwards. Package ssa makes such a phi for the variable of a for loop that a closure captures, since each
// iteration has its own copy. Merging the contents into one fresh variable is equivalent, and does not look
// like an escape.
func isPerIteration(phi *ssa.Phi) bool {
	for i, edge := range phi.Edges {
		variable, ok := edge.(*ssa.Alloc)
		if !ok || variable.Block() != phi.Block().Preds[i] {
			return false
		}
		for _, user := range *variable.Referrers() {
			store, _ := user.(*ssa.Store)
			_, loads := user.(*ssa.UnOp)
			if user != phi && (user.Block() != variable.Block() || !loads && (store == nil || store.Val == edge)) {
				return false
			}
		}
	}
	return true
}

func (f *function) addPhiEdge(pp *pendingPhi, edge ssa.Value) {
	v := f.value(edge)
	if pp.perIteration {
		v = f.load(pp.typ, v[0])
	}
	if f.reprOf(pp.typ).large {
		f.store(pp.typ, pp.parts[0], v)
		return
	}
	for i, phi := range pp.parts {
		phi.Args = append(phi.Args, v[i])
	}
}

// value returns the lowered value of an operand.
func (f *function) value(v ssa.Value) value {
	switch v := v.(type) {
	case *ssa.Const:
		return f.constant(v)
	case *ssa.Function:
		return value{f.closure(v)}
	case *ssa.Global:
		return value{{Op: ir.Global, Type: ir.Ptr, Aux: f.variable(v)}}
	}
	return f.values[v]
}

// scalar returns a value that has one part.
func (f *function) scalar(v ssa.Value) *ir.Value { return f.value(v)[0] }

func (f *function) instruction(instr ssa.Instruction) {
	switch i := instr.(type) {
	case *ssa.Phi, *ssa.Jump, *ssa.DebugRef:
	case *ssa.If:
		f.block.Controls = value{f.scalar(i.Cond)}
	case *ssa.Return:
		f.ret(i)
	case *ssa.Store:
		f.store(i.Val.Type(), f.checkedAddress(i.Addr), f.value(i.Val))
	case *ssa.Defer:
		f.deferCall(i)
	case *ssa.RunDefers:
		f.runDefers()
	case *ssa.Go:
		f.refuse("starts a goroutine")
	case *ssa.Send:
		f.refuse("uses a channel")
	case *ssa.MapUpdate:
		f.refuse("uses a map")
	case ssa.Value:
		results := f.evaluate(i)
		if _, several := i.Type().(*types.Tuple); several {
			f.tuples[i] = results
		} else {
			f.values[i] = results[0]
		}
	}
}

// evaluate returns the value of an instruction, or those of its tuple.
func (f *function) evaluate(v ssa.Value) []value {
	one := func(parts value) []value { return []value{parts} }
	switch v := v.(type) {
	case *ssa.Alloc:
		return one(value{f.alloca(Sizeof(elementOf(v.Type())))})
	case *ssa.BinOp:
		if v.Op == token.ADD && is(v.Type(), types.IsString) {
			return one(f.concatenate(v))
		}
		return one(f.binary(v))
	case *ssa.UnOp:
		if v.Op == token.ARROW {
			return f.refuseValue(v, "uses a channel")
		}
		return one(f.unary(v))
	case *ssa.Convert:
		return f.conversion(v, v.X)
	case *ssa.MultiConvert:
		return f.conversion(v, v.X)
	case *ssa.ChangeType:
		return one(f.changeType(v.X, v.Type()))
	case *ssa.ChangeInterface:
		return one(f.changeType(v.X, v.Type()))
	case *ssa.Extract:
		return one(f.tuples[v.Tuple][v.Index])
	case *ssa.Field:
		return one(f.field(v.X.Type(), f.value(v.X), v.Field))
	case *ssa.FieldAddr:
		return one(value{f.offset(f.checkedAddress(v.X), offsetOf(elementOf(v.X.Type()).Underlying().(*types.Struct), v.Field))})
	case *ssa.Index:
		return one(f.index(v))
	case *ssa.IndexAddr:
		return one(value{f.indexAddress(v)})
	case *ssa.Slice:
		return one(f.slice(v))
	case *ssa.SliceToArrayPointer:
		s, n := f.value(v.X), ir.Word(elementOf(v.Type()).Underlying().(*types.Array).Len())
		f.check(f.op(ir.LeS, n, s[1]), tooShort, s[1], n)
		return one(s[:1])
	case *ssa.MakeClosure:
		return one(value{f.makeClosure(v)})
	case *ssa.MakeInterface:
		return one(f.makeInterface(v))
	case *ssa.TypeAssert:
		return f.typeAssert(v)
	case *ssa.Call:
		return f.call(v)
	case *ssa.Range:
		if is(v.X.Type(), types.IsString) {
			return one(slices.Concat(f.value(v.X), value{f.alloca(8)}))
		}
		f.refuse("uses a map")
		return one(nil)
	case *ssa.Next:
		if v.IsString {
			return f.callRuntime(intrinsic.NextRune, f.value(v.Iter)...)
		}
	case *ssa.MakeSlice:
		return one(f.makeSlice(v))
	case *ssa.MakeChan, *ssa.Select:
		return f.refuseValue(v, "uses a channel")
	}
	return f.refuseValue(v, "uses a map")
}

func (f *function) ret(r *ssa.Return) {
	var parts value
	large := f.results
	for _, result := range r.Results {
		if f.reprOf(result.Type()).large {
			f.store(result.Type(), large[0], f.value(result))
			large = large[1:]
		} else {
			parts = append(parts, f.value(result)...)
		}
	}
	f.block.Controls = parts
}

// site returns the source position of the current instruction.
func (f *function) site() *ir.Site {
	return &ir.Site{Position: f.ssa.Fset.Position(f.pos), Func: f.out}
}

func (f *function) emit(v ir.Value) *ir.Value {
	f.block.Append(&v)
	if f.panics != nil && v.MayPanic() {
		*f.panics = append(*f.panics, &v)
	}
	return &v
}

// runtime emits an intrinsic that has effects.
func (f *function) runtime(id intrinsic.ID, t ir.Type, args ...*ir.Value) *ir.Value {
	return f.emit(ir.Value{Op: ir.Runtime, Type: t, Args: args, Aux: id, Site: f.site()})
}

// op emits an operation. Its type is Bool for a comparison, and otherwise that of its last argument.
func (f *function) op(op ir.Op, args ...*ir.Value) *ir.Value {
	if op.IsComparison() || op == ir.NotNil {
		return f.block.New(op, ir.Bool, args...)
	}
	return f.block.New(op, args[len(args)-1].Type, args...)
}

func (f *function) not(x *ir.Value) *ir.Value { return f.op(ir.Xor, x, ir.Boolean(true)) }

// check emits a run-time check: unless condition holds, the thread panics with fault, whose message uses
// details.
func (f *function) check(condition *ir.Value, fault *abi.Fault, details ...*ir.Value) {
	if !f.inRuntime && !condition.Is(1) {
		f.emit(ir.Value{Op: ir.Check, Args: append(value{condition}, details...), Aux: fault, Site: f.site()})
	}
}

// refuse marks the current place as one that no compiled kernel can run. The text continues "it ...".
func (f *function) refuse(format string, args ...any) {
	f.emit(ir.Value{Op: ir.Unsupported, Aux: &ir.Refusal{What: fmt.Sprintf(format, args...)}, Site: f.site()})
}

// refuseValue is refuse for an instruction that has a value. It returns zeros, so that lowering can go on.
func (f *function) refuseValue(v ssa.Value, format string, args ...any) (zeros []value) {
	f.refuse(format, args...)
	tuple, several := v.Type().(*types.Tuple)
	if !several {
		return []value{f.zero(v.Type())}
	}
	for element := range tuple.Variables() {
		if element.Type() == types.Typ[types.Invalid] { // the key or value that a range statement does not use
			zeros = append(zeros, nil)
		} else {
			zeros = append(zeros, f.zero(element.Type()))
		}
	}
	return zeros
}

// when emits "if condition { ... }", and calls then to emit the body.
func (f *function) when(condition *ir.Value, then func()) {
	body, after := f.out.NewBlock(), f.out.NewBlock()
	f.block.Branch(condition, body, after)
	f.block = body
	then()
	f.block.Jump(after)
	f.block = after
}
