package ir

import (
	"fmt"
	"slices"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// loopWeight is how many values take clang about as long as one loop does.
const loopWeight = 100

// Weight estimates the work of compiling a function whose blocks are sorted, in values.
func (f *Func) Weight() (n int) {
	loops, _ := f.Loops()
	for _, b := range f.Blocks {
		n += loops.weight(b)
	}
	return n
}

func (ls Loops) weight(b *Block) int {
	if l := ls[b.Index]; l != nil && l.Header == b {
		return len(b.Values) + loopWeight
	}
	return len(b.Values) + 1
}

// Outline moves parts of a simplified function into new functions of about the given weight, and returns those.
// The time that clang takes grows with the square of a function's size, and so does that of HoistChecks.
//
// A part is a subtree of the dominator tree. So it has one entry, and the only values that the rest can take from it
// are the arguments of phis. No part starts inside a loop of less than twice the weight, where a call would cost much.
//
// A function that catches panics stays whole, because a pending panic cannot pass between it and a part.
func (f *Func) Outline(weight int) (parts []*Func) {
	for v := range f.Values {
		if v.Op == Raise || v.Op == Failed || v.IsIntrinsic(intrinsic.Abort) && !v.Block.NoReturn {
			return nil
		}
	}
	f.addPrologue()
	f.splitLongBlocks(max(weight/4, 1))
	f.SortBlocks()
	loops, _ := f.Loops()
	loopWeights := map[*Loop]int{}
	for _, b := range f.Blocks {
		for l := loops[b.Index]; l != nil; l = l.Parent {
			loopWeights[l] += loops.weight(b)
		}
	}

	// These describe what f still has of the subtree below each block.
	below, weights := make([][]*Block, len(f.Blocks)), make([]int, len(f.Blocks))
	for _, b := range slices.Backward(slices.Clone(f.Blocks[1:])) {
		blocks, sum := below[b.Index], weights[b.Index]+loops.weight(b)
		if l := loops[b.Index]; sum >= weight && (l == nil || l.Header != b && loopWeights[l] >= 2*weight) {
			part := &Func{Name: fmt.Sprintf("%s.part%d", f.Name, len(parts)), NoInline: true}
			parts = append(parts, part)
			blocks, sum = f.extract(b, blocks, part), 1
		}
		below[b.Idom.Index] = append(append(below[b.Idom.Index], b), blocks...)
		weights[b.Idom.Index] += sum
		below[b.Index] = nil
	}
	f.Blocks = append([]*Block{f.Blocks[0]}, below[0]...)
	f.SortBlocks()
	f.after(PassOutline)
	return parts
}

// addPrologue adds an entry block for what must stay in f: its parameters, and each Alloca whose address may outlive
// a part.
func (f *Func) addPrologue() {
	shared := map[*Value]bool{}
	for user, operand := range f.Operands {
		isAccess := user != nil && (user.Op == PtrAdd || user.Op == Load || user.Op == Move || user.Op == Clear ||
			user.Op == Store && operand == &user.Args[0])
		base := *operand
		for base.Op == PtrAdd {
			base = base.Args[0]
		}
		if base.Op == Alloca && !isAccess {
			shared[base] = true
		}
	}
	prologue := new(Block)
	for _, b := range f.Blocks {
		for i, v := range b.Values {
			if v.Op == Param {
				prologue.Append(v)
			} else if shared[v] {
				b.Values[i] = &Value{Op: Clear, Args: []*Value{prologue.Append(v), Word(v.Int)}, Block: b}
			}
		}
		b.Values = slices.DeleteFunc(b.Values, func(v *Value) bool { return v.Op == Param })
	}
	prologue.Jump(f.Blocks[0])
	f.Blocks = slices.Insert(f.Blocks, 0, prologue)
}

// splitLongBlocks splits each block but the entry into pieces of about n values. Results stay with their call, and
// phis at the start.
func (f *Func) splitLongBlocks(n int) {
	for _, b := range f.Blocks[1:] {
		for i := len(b.Values) - n; i > 0; i-- {
			if v := b.Values[i]; len(b.Values)-i >= n && v.Op != Phi && v.Op != Result {
				rest := f.splitAt(v)
				v.Block, rest.Values = rest, slices.Insert(rest.Values, 0, v)
				b.Jump(rest)
			}
		}
	}
}

// An exit is a way out of a part: to a block of the caller, or if to is nil by a return from the caller.
type exit struct {
	to *Block
	// leave is the part's block that returns. Its phis are the values that the exit passes on.
	leave *Block
	// first is the index of the first of those among the part's results.
	first int
}

// extract moves the blocks that root dominates into part, with all of root but its phis. It ends root with a call
// of part, whose first result says which exit it has taken. It returns the new blocks that branch on that.
func (f *Func) extract(root *Block, dominated []*Block, part *Func) []*Block {
	entry, phis := part.NewBlock(), root.Phis()
	for _, v := range root.Values[len(phis):] {
		entry.Append(v)
	}
	root.Values = phis
	root.moveTerminator(entry)
	part.Blocks = append(part.Blocks, dominated...)
	exits := part.redirectExits()
	call := root.Append(&Value{Op: Call, Aux: part, Args: part.takeParams(), Site: part.callSite(f)})
	part.SortBlocks()

	var results []*Value
	for i, t := range part.Results {
		results = append(results, root.Append(&Value{Op: Result, Type: t, Int: int64(i), Args: []*Value{call}}))
	}
	if len(exits) == 0 { // The call never returns.
		for _, t := range f.Results {
			root.Controls = append(root.Controls, Int(t, 0))
		}
	}
	var added []*Block
	for i, e := range exits {
		taken := root
		if i+1 < len(exits) {
			next := new(Block)
			taken = new(Block)
			root.Branch(root.New(Eq, Bool, results[0], Word(int64(i))), taken, next)
			root, added = next, append(added, taken, next)
		}
		values := results[e.first:][:len(e.leave.Values)]
		if e.to == nil {
			taken.Controls = slices.Clone(values)
			continue
		}
		for j, phi := range e.to.Phis() {
			phi.Args = append(phi.Args, values[j])
		}
		taken.Jump(e.to)
	}
	return added
}

// redirectExits turns the edges that leave a new part into returns, and sets its result types.
func (f *Func) redirectExits() (exits []exit) {
	blocks, inside := f.Blocks, f.blockSet()
	f.Results = []Type{I64}
	leave := func(from, to *Block, values []*Value) {
		i := slices.IndexFunc(exits, func(e exit) bool { return e.to == to })
		if i < 0 {
			i = len(exits)
			exits = append(exits, exit{to, f.NewBlock(), len(f.Results)})
			for _, v := range values {
				exits[i].leave.Append(&Value{Op: Phi, Type: v.Type})
				f.Results = append(f.Results, v.Type)
			}
		}
		for j, phi := range exits[i].leave.Values {
			phi.Args = append(phi.Args, values[j])
		}
		from.Jump(exits[i].leave)
	}
	for _, b := range blocks {
		if len(b.Succs) == 0 && !b.NoReturn {
			leave(b, nil, b.Controls)
			b.Controls = nil
			continue
		}
		for i, to := range slices.Clone(b.Succs) {
			if inside[to] {
				continue
			}
			var values []*Value
			for _, phi := range to.Phis() {
				values = append(values, phi.Args[slices.Index(to.Preds, b)])
			}
			b.removeEdge(i)
			leave(b, to, values)
			b.Succs[i], b.Succs[len(b.Succs)-1] = b.Succs[len(b.Succs)-1], b.Succs[i] // The new edge takes the old one's place.
		}
	}
	for i, e := range exits {
		e.leave.Controls = []*Value{Word(int64(i))}
		for _, t := range f.Results[1:] {
			e.leave.Controls = append(e.leave.Controls, Int(t, 0))
		}
		copy(e.leave.Controls[e.first:], e.leave.Values)
	}
	return exits
}

func (f *Func) blockSet() map[*Block]bool {
	set := make(map[*Block]bool, len(f.Blocks))
	for _, b := range f.Blocks {
		set[b] = true
	}
	return set
}

// takeParams gives a new part a parameter for each of its caller's values that it uses, and returns those values.
func (f *Func) takeParams() (args []*Value) {
	inside, entry := f.blockSet(), f.Blocks[0]
	paramOf := map[*Value]*Value{}
	var params []*Value
	for _, operand := range f.Operands {
		v := *operand
		if v.Block == nil || inside[v.Block] {
			continue
		}
		if paramOf[v] == nil {
			paramOf[v] = &Value{Op: Param, Type: v.Type, Int: int64(len(args)), Block: entry}
			args, params, f.Params = append(args, v), append(params, paramOf[v]), append(f.Params, v.Type)
		}
		*operand = paramOf[v]
	}
	entry.Values = append(params, entry.Values...)
	return args
}

// callSite returns a site for the call of a part. It is that of the part's last call if it has one, because that
// is what a recursion that is too deep is blamed on.
func (f *Func) callSite(caller *Func) *Site {
	site := &Site{Func: caller}
	for v := range f.Values {
		if v.Op == Call {
			site = v.Site
		}
	}
	return site
}
