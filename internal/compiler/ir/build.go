package ir

import (
	"math"
	"slices"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// Int returns a constant integer or address.
func Int(t Type, n int64) *Value {
	if t == Bool {
		n &= 1
	} else {
		shift := 64 - 8*t.Size()
		n = n << shift >> shift
	}
	return &Value{Op: Const, Type: t, Int: n}
}

// Word returns a constant I64.
func Word(n int64) *Value { return Int(I64, n) }

// Boolean returns a constant Bool.
func Boolean(b bool) *Value {
	if b {
		return Int(Bool, 1)
	}
	return Int(Bool, 0)
}

// Float returns a constant F32 or F64.
func Float(t Type, x float64) *Value {
	if t == F32 {
		return Int(t, int64(math.Float32bits(float32(x))))
	}
	return Int(t, int64(math.Float64bits(x)))
}

// Is reports whether v is the constant n.
func (v *Value) Is(n int64) bool { return v.Op == Const && v.Int == n }

// Unsigned returns the bits of a constant, zero-extended.
func (v *Value) Unsigned() uint64 {
	shift := 64 - 8*v.Type.Size()
	return uint64(v.Int) << shift >> shift
}

// IsIntrinsic reports whether v is a call of that intrinsic.
func (v *Value) IsIntrinsic(id intrinsic.ID) bool { return v.Aux == id }

// ReplaceWith turns v into a Copy of x. The next [Func.Fold] makes v's users refer to x itself.
func (v *Value) ReplaceWith(x *Value) { v.Op, v.Args, v.Aux = Copy, []*Value{x}, nil }

// Remove turns v, whose result must be unused, into a dead value that the next [Func.Fold] deletes.
func (v *Value) Remove() { v.ReplaceWith(Boolean(true)) }

// Base splits an address into a base address and a constant offset, which may be 0.
func (v *Value) Base() (*Value, int64) {
	if v.Op == PtrAdd && v.Args[1].Op == Const {
		return v.Args[0], v.Args[1].Int
	}
	return v, 0
}

// NewBlock adds an empty block.
func (f *Func) NewBlock() *Block {
	b := new(Block)
	f.Blocks = append(f.Blocks, b)
	return b
}

// Append adds v to the end of the block.
func (b *Block) Append(v *Value) *Value {
	v.Block = b
	b.Values = append(b.Values, v)
	return v
}

// New appends an operation and returns it. If the operation folds to a constant or to an existing value, New
// returns that value and appends nothing.
func (b *Block) New(op Op, t Type, args ...*Value) *Value {
	v := &Value{Op: op, Type: t, Args: args}
	if simpler := fold(v); simpler != nil {
		return simpler
	}
	return b.Append(v)
}

// NewPhi adds a phi without arguments.
func (b *Block) NewPhi(t Type) *Value {
	phi := &Value{Op: Phi, Type: t, Block: b}
	b.Values = slices.Insert(b.Values, 0, phi)
	return phi
}

// Phis returns the block's phis.
func (b *Block) Phis() (phis []*Value) {
	for _, v := range b.Values {
		if v.Op == Phi {
			phis = append(phis, v)
		}
	}
	return phis
}

// Jump ends the block with a jump.
func (b *Block) Jump(to *Block) {
	b.Succs = append(b.Succs, to)
	to.Preds = append(to.Preds, b)
}

// Branch ends the block with a conditional branch.
func (b *Block) Branch(condition *Value, yes, no *Block) {
	b.Controls = []*Value{condition}
	b.Jump(yes)
	b.Jump(no)
}

// removeEdge removes the edge to successor i.
func (b *Block) removeEdge(i int) {
	to := b.Succs[i]
	at := slices.Index(to.Preds, b)
	b.Succs = slices.Delete(b.Succs, i, i+1)
	to.Preds = slices.Delete(to.Preds, at, at+1)
	for _, phi := range to.Phis() {
		phi.Args = slices.Delete(phi.Args, at, at+1)
	}
}

// moveTerminator moves b's jump, branch or return to another block.
func (b *Block) moveTerminator(to *Block) {
	to.Controls, to.Succs, to.NoReturn = b.Controls, b.Succs, b.NoReturn
	b.Controls, b.Succs, b.NoReturn = nil, nil, false
	for _, s := range to.Succs {
		s.Preds[slices.Index(s.Preds, b)] = to
	}
}

// splitAt splits v's block at v, which it removes. The old block keeps the values before v, and has no
// terminator. The new block, which splitAt returns, has the values after v and the terminator.
func (f *Func) splitAt(v *Value) *Block {
	b, rest := v.Block, f.NewBlock()
	at := len(b.Values) - 1
	for b.Values[at] != v { // From the end, as the values that are passed over leave the block.
		at--
	}
	for _, later := range b.Values[at+1:] {
		rest.Append(later)
	}
	b.Values = b.Values[:at]
	b.moveTerminator(rest)
	return rest
}

// Values iterates over the values of all blocks.
func (f *Func) Values(yield func(*Value) bool) {
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			if !yield(v) {
				return
			}
		}
	}
}

// Operands iterates over every use of a value, by an address through which the use can be changed. user is nil
// if the use is a block's control.
func (f *Func) Operands(yield func(user *Value, operand **Value) bool) {
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			for i := range v.Args {
				if !yield(v, &v.Args[i]) {
					return
				}
			}
		}
		for i := range b.Controls {
			if !yield(nil, &b.Controls[i]) {
				return
			}
		}
	}
}

// Rewrite calls do for each value of each block. Values that do appends to the block are inserted before v.
func (f *Func) Rewrite(do func(b *Block, v *Value)) {
	for _, b := range f.Blocks {
		values := b.Values
		b.Values = make([]*Value, 0, len(values))
		for _, v := range values {
			do(b, v)
			b.Values = append(b.Values, v)
		}
	}
}

// Size returns the number of values.
func (f *Func) Size() (n int) {
	for _, b := range f.Blocks {
		n += len(b.Values)
	}
	return n
}
