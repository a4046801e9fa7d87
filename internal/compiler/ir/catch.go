package ir

import (
	"slices"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// A panic usually leaves its function at once, along no edge of the graph. Where a function has something to do
// first, it catches the panic: an ordinary edge leads to a handler, like the edge from LLVM's invoke to a landing
// pad. So the passes need to know nothing of unwinding.
//
//	check c d      becomes    branch c -> next raise;  raise: raise d; jump -> handler
//	call f         becomes    call f; branch (failed call) -> handler next
//
// At the handler the thread has a pending panic. Before it makes a call, the handler must either take that away
// with [intrinsic.SavePanic], or pass it on with [intrinsic.Rethrow].

// MayPanic reports whether a panic may leave v's function from v.
func (v *Value) MayPanic() bool {
	return v.Op == Check || v.IsIntrinsic(intrinsic.Rethrow) || (v.Op == Call || v.Op == Dispatch) && !v.IsCaught()
}

// IsCaught reports whether v is a call whose panics go to a handler, which is the first successor of its block.
func (v *Value) IsCaught() bool {
	b := v.Block
	return len(b.Succs) == 2 && b.Controls[0].Op == Failed && b.Controls[0].Args[0] == v
}

// Catch sends the panics of values to a handler that has no phis. Their blocks must have their terminators.
func (f *Func) Catch(values []*Value, block *Block) { f.catch(values, handler{block: block}) }

// A handler is a block that panics go to, with the argument that each of its phis gets then.
type handler struct {
	block    *Block
	incoming []*Value
}

// releaseCall makes the branch after a caught call dead, and returns the call's handler, which the caller must give
// to the values that replace the call. For any other call it returns the zero handler, which catches nothing.
func releaseCall(call *Value) (h handler) {
	if !call.IsCaught() {
		return h
	}
	b := call.Block
	h.block = b.Succs[0]
	for _, phi := range h.block.Phis() {
		h.incoming = append(h.incoming, phi.Args[slices.Index(h.block.Preds, b)])
	}
	b.Controls[0].ReplaceWith(Boolean(false))
	return h
}

// catch sends the panics of values to h. It ignores those that cannot panic, or have a handler already.
func (f *Func) catch(values []*Value, h handler) {
	if h.block == nil {
		return
	}
	phis := h.block.Phis()
	for _, v := range slices.Backward(values) { // In this order each value of a long block moves only once.
		if !v.MayPanic() {
			continue
		}
		b := v.Block
		next := f.splitAt(v)
		switch v.Op {
		case Call, Dispatch:
			b.Branch(b.Append(&Value{Op: Failed, Type: Bool, Args: []*Value{b.Append(v)}}), h.block, next)
		case Check:
			if !v.NeverReturns() {
				raise := f.NewBlock()
				b.Branch(v.Args[0], next, raise)
				b = raise
			}
			v.Op, v.Args = Raise, v.Args[1:]
			b.Append(v)
			b.Jump(h.block)
		default: // The panic of a Rethrow is pending already.
			b.Jump(h.block)
		}
		for i, phi := range phis {
			phi.Args = append(phi.Args, h.incoming[i])
		}
	}
}
