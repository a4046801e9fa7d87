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

// A function is one that is being lowered.
type function struct {
	*Program
	fn        *ssa.Function
	out       *ir.Func
	inRuntime bool // it is the device's runtime, which needs no checks

	block *ir.Block // that is being filled
	entry *ir.Block // the entry, which has the memory that lasts for the whole call
	pos   token.Pos

	values  map[ssa.Value]value
	tuples  map[ssa.Value][]value
	results []*ir.Value // where the large ones go
	defers  []deferred
}

var null = ir.Int(ir.Ptr, 0)

func (p *Program) lower(fn *ssa.Function, out *ir.Func) {
	path, name := nameOf(fn)
	f := &function{Program: p, fn: fn, out: out, inRuntime: path == RuntimePath, pos: fn.Pos(),
		values: map[ssa.Value]value{}, tuples: map[ssa.Value][]value{}}
	f.entry = out.NewBlock()
	f.block = f.entry
	var params value
	for i, t := range out.Params {
		params = append(params, f.emit(ir.Value{Op: ir.Param, Type: t, Int: int64(i)}))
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
		// A package that is asked for comes with Go in place of its assembly, if it has that.
		refusal := &ir.Refusal{What: "has no Go source", Package: path}
		if pkg != nil && p.sources[pkg.Pkg].Info == nil {
			refusal.What = "only runs on the host"
		}
		f.emit(ir.Value{Op: ir.Unsupported, Aux: refusal, Site: f.site()})
		f.block.NoReturn = true
		return
	}
	f.bind(params)
	f.body()
}

// bind gives the parameters and free variables their values.
func (f *function) bind(params value) {
	closure, params := params[0], params[1:]
	for result := range f.fn.Signature.Results().Variables() {
		if f.reprOf(result.Type()).large {
			f.results, params = append(f.results, params[0]), params[1:]
		}
	}
	for _, p := range f.fn.Params {
		n := len(f.reprOf(p.Type()).types())
		f.values[p], params = params[:n], params[n:]
	}
	f.openClosure(closure)
}

func (f *function) body() {
	blocks := f.reachable()
	first, last := map[*ssa.BasicBlock]*ir.Block{}, map[*ssa.BasicBlock]*ir.Block{}
	var joins []*pendingPhi
	f.planDefers(blocks)
	for _, b := range blocks {
		f.block = f.out.NewBlock()
		first[b] = f.block
		joins = append(joins, f.phis(b)...)
		exit := f.describePanic(b)
		for _, instr := range inOrderOfGC(b) {
			if instr.Pos().IsValid() {
				f.pos = instr.Pos()
			}
			if _, panics := instr.(*ssa.Panic); panics {
				f.panic(exit)
			} else if !exit.skipped[instr] {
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
	for _, j := range joins {
		for i, p := range j.phi.Block().Preds {
			f.block = last[p]
			f.addPhiEdge(j, j.phi.Edges[i])
		}
	}
}

// reachable returns the blocks in reverse postorder, without the one for recovering.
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
	phi    *ssa.Phi
	typ    types.Type // of what is joined
	copies bool       // that is what the edges point to
	parts  value      // the phis, or the memory that a large value passes through
}

func (f *function) phis(b *ssa.BasicBlock) (joins []*pendingPhi) {
	for _, instr := range b.Instrs {
		phi, ok := instr.(*ssa.Phi)
		if !ok {
			break
		}
		j := &pendingPhi{phi: phi, typ: phi.Type(), copies: isPerIteration(phi)}
		if j.copies {
			j.typ = elementOf(j.typ)
		}
		if s := f.reprOf(j.typ); s.large {
			j.parts = value{f.entryAlloca(s.size)}
			f.values[phi] = f.load(j.typ, j.parts[0])
		} else {
			for _, t := range s.types() {
				j.parts = append(j.parts, f.block.NewPhi(t))
			}
			f.values[phi] = j.parts
		}
		if j.copies {
			f.values[phi] = value{f.spill(j.typ, f.values[phi])}
		}
		joins = append(joins, j)
	}
	return joins
}

// isPerIteration reports whether a phi joins variables that are reached through nothing else,
// as those of a for loop are. One fresh variable can then stand for them.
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

func (f *function) addPhiEdge(j *pendingPhi, edge ssa.Value) {
	v := f.value(edge)
	if j.copies {
		v = f.load(j.typ, v[0])
	}
	if f.reprOf(j.typ).large {
		f.store(j.typ, j.parts[0], v)
		return
	}
	for i, phi := range j.parts {
		phi.Args = append(phi.Args, v[i])
	}
}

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
			return f.refused(v, "allocates a string")
		}
		return one(f.binary(v))
	case *ssa.UnOp:
		if v.Op == token.ARROW {
			return f.refused(v, "uses a channel")
		}
		return one(f.unary(v))
	case *ssa.Convert:
		return f.conversion(v, v.X)
	case *ssa.MultiConvert:
		return f.conversion(v, v.X)
	case *ssa.ChangeType:
		return one(f.value(v.X))
	case *ssa.ChangeInterface:
		return one(f.value(v.X))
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
		return f.assert(v)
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
		return f.refused(v, "allocates a slice whose length is no constant")
	case *ssa.MakeChan, *ssa.Select:
		return f.refused(v, "uses a channel")
	}
	return f.refused(v, "uses a map")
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

func (f *function) site() *ir.Site {
	return &ir.Site{Position: f.ssa.Fset.Position(f.pos), Func: f.out}
}

func (f *function) emit(v ir.Value) *ir.Value { return f.block.Append(&v) }

// op emits an operation whose type is that of its last argument, or for a comparison Bool.
func (f *function) op(op ir.Op, args ...*ir.Value) *ir.Value {
	if ir.Eq <= op && op <= ir.LeU || op == ir.NotNil {
		return f.block.New(op, ir.Bool, args...)
	}
	return f.block.New(op, args[len(args)-1].Type, args...)
}

func (f *function) not(x *ir.Value) *ir.Value { return f.op(ir.Xor, x, ir.Boolean(true)) }

func (f *function) check(holds *ir.Value, fault *abi.Fault, details ...*ir.Value) {
	if !f.inRuntime && !holds.Is(1) {
		f.emit(ir.Value{Op: ir.Check, Args: append(value{holds}, details...), Aux: fault, Site: f.site()})
	}
}

func (f *function) refuse(format string, args ...any) {
	f.emit(ir.Value{Op: ir.Unsupported, Aux: &ir.Refusal{What: fmt.Sprintf(format, args...)}, Site: f.site()})
}

// refused is refuse for an instruction with a value, and returns zeros for that.
func (f *function) refused(v ssa.Value, format string, args ...any) (zeros []value) {
	f.refuse(format, args...)
	tuple, several := v.Type().(*types.Tuple)
	if !several {
		return []value{f.zero(v.Type())}
	}
	for element := range tuple.Variables() {
		if element.Type() == types.Typ[types.Invalid] { // of a range that does not use it
			zeros = append(zeros, nil)
		} else {
			zeros = append(zeros, f.zero(element.Type()))
		}
	}
	return zeros
}

// when emits what then does under a condition.
func (f *function) when(condition *ir.Value, then func()) {
	body, after := f.out.NewBlock(), f.out.NewBlock()
	f.block.Branch(condition, body, after)
	f.block = body
	then()
	f.block.Jump(after)
	f.block = after
}
