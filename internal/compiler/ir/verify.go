package ir

import (
	"fmt"
	"slices"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// Verify returns the first rule that f breaks, or nil. The rules hold after every pass:
//
//   - Each edge is listed at both of its ends, and the entry has no predecessor.
//   - A block's controls suit its terminator, and a NoReturn block ends in a value that ends the thread.
//   - Phis come first, with an argument for each predecessor.
//   - Each value has the arguments, the types and the Aux that the table of operations prescribes.
//   - Each definition dominates its uses. A phi uses its argument at the end of the matching predecessor.
//
// Passes leave unreachable blocks for the next Fold to delete, so only the edges of those are checked. Verify
// changes nothing, and does not rely on Index or Idom. Its errors name values and blocks as [Format] does.
func (f *Func) Verify() error {
	_, err := verify(f)
	return err
}

// VerifyFinal is Verify for a function that is about to be emitted. Its blocks must also be sorted, and the
// emitter must have C for each of its values.
func (f *Func) VerifyFinal() error {
	vf, err := verify(f)
	if err != nil {
		return err
	}
	for i, b := range f.Blocks {
		if b.Index != i || !vf.isReachable(b) || i > 0 && b.Idom != vf.blocks[b].idom.block {
			return vf.errorAt(b, nil, "the blocks are not sorted")
		}
		for _, v := range slices.Concat(b.Values, b.Controls) {
			for _, x := range append([]*Value{v}, v.Args...) {
				if id, ok := x.Aux.(intrinsic.ID); ok && !intrinsics[id].emitted {
					return vf.errorAt(b, v, "the intrinsic %s is left for the emitter", id)
				} else if x.Op.has(transient) {
					return vf.errorAt(b, v, "the operation %v is left for the emitter", x.Op)
				}
			}
		}
	}
	return nil
}

type verifier struct {
	*Func
	blocks    map[*Block]*treeNode
	positions map[*Value]int // the index of each value in its block
	results   map[callResult]bool
}

// A treeNode is a block's place in the dominator tree. The blocks that it dominates have the preorder numbers
// from first to first+size-1. size is 0 for an unreachable block.
type treeNode struct {
	block       *Block
	idom        *treeNode
	postorder   int // in the control flow graph, from 1
	first, size int
}

type callResult struct {
	call  *Value
	index int64
}

func verify(f *Func) (*verifier, error) {
	vf := &verifier{f, make(map[*Block]*treeNode, len(f.Blocks)), make(map[*Value]int, f.Size()), map[callResult]bool{}}
	if len(f.Blocks) == 0 {
		return nil, fmt.Errorf("%s has no blocks", f.Name)
	}
	for _, step := range []func(*Block) error{vf.register, vf.edges} {
		for _, b := range f.Blocks {
			if err := step(b); err != nil {
				return nil, err
			}
		}
	}
	vf.findDominators()
	for _, b := range f.Blocks {
		if !vf.isReachable(b) {
			continue
		}
		if err := vf.block(b); err != nil {
			return nil, err
		}
	}
	return vf, nil
}

// errorAt returns an error about v, or about the block b if v is nil or a constant.
func (vf *verifier) errorAt(b *Block, v *Value, format string, args ...any) error {
	place := fmt.Sprint("b", slices.Index(vf.Blocks, b))
	if v != nil && v.Block != nil {
		place += ": " + newPrinter(vf.Func).value(v)
	}
	return fmt.Errorf("%s: %s: %s", vf.Name, place, fmt.Sprintf(format, args...))
}

func (vf *verifier) register(b *Block) error {
	if vf.blocks[b] != nil {
		return vf.errorAt(b, nil, "the block is listed twice")
	}
	vf.blocks[b] = &treeNode{block: b}
	for i, v := range b.Values {
		if _, twice := vf.positions[v]; twice {
			return vf.errorAt(b, v, "the value is listed twice")
		} else if v.Block != b {
			return vf.errorAt(b, v, "the value's Block is not the block that lists it")
		}
		vf.positions[v] = i
	}
	return nil
}

func (vf *verifier) edges(b *Block) error {
	if b == vf.Blocks[0] && len(b.Preds) > 0 {
		return vf.errorAt(b, nil, "the entry has a predecessor")
	}
	for _, other := range slices.Concat(b.Succs, b.Preds) {
		if vf.blocks[other] == nil {
			return vf.errorAt(b, nil, "an edge leads outside the function")
		}
	}
	for _, s := range b.Succs {
		if count(s.Preds, b) != count(b.Succs, s) {
			return vf.errorAt(b, nil, "the edge to b%d is not listed at both ends", slices.Index(vf.Blocks, s))
		}
	}
	for _, p := range b.Preds {
		if !slices.Contains(p.Succs, b) {
			return vf.errorAt(b, nil, "the edge from b%d is not listed at both ends", slices.Index(vf.Blocks, p))
		}
	}
	return nil
}

func count(blocks []*Block, b *Block) (n int) {
	for _, other := range blocks {
		if other == b {
			n++
		}
	}
	return n
}

// findDominators builds the dominator tree by the method of Cooper, Harvey and Kennedy. [Func.SortBlocks] does
// so too, but it changes the function, and is among what is being checked.
func (vf *verifier) findDominators() {
	var order []*treeNode
	var visit func(*treeNode)
	visit = func(n *treeNode) {
		n.size = 1
		for _, s := range n.block.Succs {
			if !vf.isReachable(s) {
				visit(vf.blocks[s])
			}
		}
		order = append(order, n)
		n.postorder = len(order)
	}
	entry := vf.blocks[vf.Blocks[0]]
	visit(entry)
	entry.idom = entry
	order = order[:len(order)-1]
	for changed := true; changed; {
		changed = false
		for _, n := range slices.Backward(order) {
			var idom *treeNode
			for _, p := range n.block.Preds {
				if pred := vf.blocks[p]; pred.idom != nil {
					idom = commonAncestor(idom, pred)
				}
			}
			changed = changed || idom != n.idom
			n.idom = idom
		}
	}
	for _, n := range order {
		n.idom.size += n.size
	}
	taken := make([]int, len(order)+2) // how many numbers each node has given to its children so far
	for _, n := range slices.Backward(order) {
		n.first = n.idom.first + 1 + taken[n.idom.postorder]
		taken[n.idom.postorder] += n.size
	}
}

func commonAncestor(a, b *treeNode) *treeNode {
	for a != nil && a != b {
		if a.postorder < b.postorder {
			a = a.idom
		} else {
			b = b.idom
		}
	}
	return b
}

func (vf *verifier) isReachable(b *Block) bool { return vf.blocks[b].size > 0 }

func (vf *verifier) block(b *Block) error {
	pastPhis := false
	for _, v := range b.Values {
		if v.Op == Phi && pastPhis {
			return vf.errorAt(b, v, "a phi follows another operation")
		}
		pastPhis = pastPhis || v.Op != Phi && v.Op != Copy // A Copy may be what is left of a phi.
		if problem := vf.value(v); problem != "" {
			return vf.errorAt(b, v, "%s", problem)
		}
	}
	if problem := vf.terminator(b); problem != "" {
		return vf.errorAt(b, nil, "%s", problem)
	}
	return nil
}

// terminator returns what is wrong with the end of a block, or "".
func (vf *verifier) terminator(b *Block) (problem string) {
	for i, control := range b.Controls {
		if problem := vf.use(control, b, len(b.Values)); problem != "" {
			return fmt.Sprintf("control %d %s", i, problem)
		}
	}
	switch {
	case b.NoReturn && len(b.Succs)+len(b.Controls) > 0:
		return "a NoReturn block has successors or controls"
	case b.NoReturn && (len(b.Values) == 0 || !b.Values[len(b.Values)-1].NeverReturns()):
		return "a thread may get to the end of a NoReturn block"
	case !b.NoReturn && len(b.Succs) == 0 && !haveTypes(b.Controls, vf.Results...):
		return "the return does not have the types of the function's results"
	case len(b.Succs) == 1 && len(b.Controls) > 0:
		return "a jump has a control"
	case len(b.Succs) == 2 && !haveTypes(b.Controls, Bool):
		return "a branch needs one bool"
	case len(b.Succs) > 2:
		return "the block has more than two successors"
	}
	return ""
}

// value returns what is wrong with a value of a block, or "".
func (vf *verifier) value(v *Value) (problem string) {
	b := v.Block
	if v.Op == Phi && len(v.Args) != len(b.Preds) {
		return fmt.Sprintf("the phi has %d arguments for %d predecessors", len(v.Args), len(b.Preds))
	}
	for i, a := range v.Args {
		in, position := b, vf.positions[v]
		if v.Op == Phi {
			in, position = b.Preds[i], len(b.Preds[i].Values)
		}
		if problem := vf.use(a, in, position); problem != "" {
			return fmt.Sprintf("argument %d %s", i, problem)
		}
		// The emitter finds a phi's argument by the predecessor, so two edges from one block must agree.
		if v.Op == Phi && count(in.Succs, b) > 1 && !same(resolve(a), resolve(v.Args[slices.Index(b.Preds, in)])) {
			return "the phi has different arguments for one predecessor"
		}
	}
	if problem := againstTable(v); problem != "" {
		return problem
	}
	switch {
	case v.Op.IsConstant():
		return "a constant is in a block"
	case v.Op == Param && !hasAt(vf.Params, v.Int, v.Type):
		return "the function has no such parameter"
	case v.Op == Failed && (v.Args[0].Block != b || !v.Args[0].IsCaught() || vf.positions[v] != len(b.Values)-1):
		return "the call's block does not end with a branch on this value"
	case v.Op == Alloca && v.Int < 0:
		return "the size is negative"
	case v.Op == Result && vf.results[callResult{v.Args[0], v.Int}]:
		return "the call has two values for this result"
	case v.Op == Result:
		vf.results[callResult{v.Args[0], v.Int}] = true
	}
	return ""
}

// use returns why v cannot be used before the value at a position of block b, or "".
func (vf *verifier) use(v *Value, b *Block, position int) (problem string) {
	if v == nil {
		return "is nil"
	} else if !vf.isReachable(b) {
		return ""
	}
	if v.Block == nil && v.Op.isKnown() && v.Op.IsConstant() {
		if problem := againstTable(v); problem != "" {
			return "is a bad constant: " + problem
		} else if v.Op == Const && v.Int != Int(v.Type, v.Int).Int {
			return "is a constant with more bits than its type"
		}
		return ""
	}
	defined, listed := vf.positions[v]
	if !listed {
		return "is not in the function"
	}
	def, user := vf.blocks[v.Block], vf.blocks[b]
	if def == user && defined >= position || user.first < def.first || user.first >= def.first+def.size {
		return "does not dominate its use"
	}
	return ""
}

// againstTable returns how a value differs from its row in the table of operations, or "".
func againstTable(v *Value) (problem string) {
	if !v.Op.isKnown() {
		return "the operation is unknown"
	}
	switch info := &ops[v.Op]; {
	case len(v.Args) < info.args || len(v.Args) > info.args && !v.Op.has(variadic):
		return "the number of arguments is wrong"
	case !info.aux.allows(v.Aux):
		return fmt.Sprintf("the Aux cannot be %T", v.Aux)
	case !info.types(v):
		return "the types are wrong"
	case v.Op.has(needsSite) && v.Site == nil:
		return "the value has no site"
	}
	return ""
}

func (k auxKind) allows(aux any) bool {
	switch aux := aux.(type) {
	case nil:
		return k == auxNone || k == auxTagOrNil || k == auxOfParamsOrNil
	case *Data:
		return k == auxData
	case *Variable:
		return k == auxVariable
	case BuiltinOp:
		return k == auxBuiltin
	case intrinsic.ID:
		return k == auxIntrinsic
	case AtomicOp:
		return k == auxAtomic
	case *Func:
		return k == auxFunc
	case *Targets:
		return k == auxTargets
	case *abi.Fault:
		return k == auxFault
	case *Refusal:
		return k == auxRefusal
	case *Value:
		return k == auxTagOrNil && aux.Op == Tag
	case StaticType:
		return k == auxStaticType
	case OfParams:
		return k == auxOfParamsOrNil
	}
	return false
}
