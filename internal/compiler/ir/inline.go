package ir

import (
	"slices"

	"github.com/omptarget-go/omptarget/internal/abi"
)

// A cloner maps the values and blocks that have been cloned to their copies.
type cloner struct {
	values map[*Value]*Value
	blocks map[*Block]*Block
}

// clone adds copies of blocks to f. A copy's edges to blocks outside the list, and its uses of outside values,
// stay as in the original. The caller must add the matching Preds and Succs to those outside blocks.
func (f *Func) clone(blocks []*Block) cloner {
	c := cloner{map[*Value]*Value{}, map[*Block]*Block{}}
	for _, b := range blocks {
		copied := f.NewBlock()
		copied.NoReturn = b.NoReturn
		c.blocks[b] = copied
		for _, v := range b.Values {
			c.values[v] = copied.Append(new(*v))
		}
	}
	for _, b := range blocks {
		copied := c.blocks[b]
		copied.Preds = mapped(b.Preds, c.blocks)
		copied.Succs = mapped(b.Succs, c.blocks)
		copied.Controls = mapped(b.Controls, c.values)
		for _, v := range copied.Values {
			v.Args = mapped(v.Args, c.values)
		}
	}
	return c
}

// mapped returns a copy of list in which each key of to is replaced by its value.
func mapped[T comparable](list []T, to map[T]T) []T {
	list = slices.Clone(list)
	for i, old := range list {
		if copied, ok := to[old]; ok {
			list[i] = copied
		}
	}
	return list
}

// Body returns f's blocks, and lowers f first if that has not been done.
func (f *Func) Body() []*Block {
	if f.Blocks == nil {
		f.Lower()
		f.after(PassLower)
	}
	return f.Blocks
}

// Copy returns a deep copy of f. Its sites get caller as their outermost call, so that messages can say how the
// function was reached.
func (f *Func) Copy(caller *Site) *Func {
	copied := new(*f)
	copied.Blocks, copied.Lower = nil, nil
	for _, v := range copied.clone(f.Body()).values {
		v.Site = v.Site.inlinedAt(caller)
	}
	return copied
}

// inlinedAt returns a copy of s whose chain of calls continues with caller. It returns nil for nil.
func (s *Site) inlinedAt(caller *Site) *Site {
	if s == nil {
		return nil
	}
	return &Site{s.Position, s.Func, s.Caller.appendCaller(caller)}
}

// appendCaller is inlinedAt for the rest of a chain, which may be empty.
func (s *Site) appendCaller(caller *Site) *Site {
	if s == nil {
		return caller
	}
	return s.inlinedAt(caller)
}

// Inline replaces each of the calls by a copy of its callee's body.
func (f *Func) Inline(calls []*Value) {
	results := map[*Value][]*Value{}
	for _, call := range slices.Backward(calls) { // In this order each value of a long block moves only once.
		callee, before := call.Aux.(*Func), call.Block
		h := releaseCall(call)
		after := f.splitAt(call)
		var inlined []*Value
		for _, t := range callee.Results {
			results[call] = append(results[call], after.NewPhi(t))
		}
		c := f.clone(callee.Body())
		before.Jump(c.blocks[callee.Blocks[0]])
		for _, original := range callee.Blocks {
			b := c.blocks[original]
			inlined = append(inlined, b.Values...)
			for _, v := range b.Values {
				v.Site = v.Site.inlinedAt(call.Site)
				if v.Op == Param {
					v.ReplaceWith(call.Args[v.Int])
				}
			}
			if len(b.Succs) == 0 && !b.NoReturn {
				for i, phi := range results[call] {
					phi.Args = append(phi.Args, b.Controls[i])
				}
				b.Controls = nil
				b.Jump(after)
			}
		}
		f.catch(inlined, h)
	}
	f.replaceResults(results)
	f.after(PassInline)
}

// replaceResults replaces the Result values of each call in results by the values listed for it.
func (f *Func) replaceResults(results map[*Value][]*Value) {
	for v := range f.Values {
		if v.Op == Result && results[v.Args[0]] != nil {
			v.ReplaceWith(results[v.Args[0]][v.Int])
		}
	}
}

// MakeDirect turns a Dispatch whose tag is constant into a Call, and reports whether it could.
func (v *Value) MakeDirect() bool {
	if v.Args[0].Op != Tag {
		return false
	}
	target := v.Aux.(*Targets).For(v.Args[0].Int)
	if target != nil {
		v.Op, v.Aux, v.Args = Call, target, v.Args[1:]
	}
	return target != nil
}

// Devirtualise puts a guarded direct call in front of a Dispatch:
//
//	if the dispatch's tag == tag { call the tag's function } else { dispatch }
//
// The remaining Dispatch records the tag as tried.
func (f *Func) Devirtualise(dispatch *Value, tag int64) {
	targets, before := dispatch.Aux.(*Targets), dispatch.Block
	h := releaseCall(dispatch)
	after, match, other := f.splitAt(dispatch), f.NewBlock(), f.NewBlock()
	before.Branch(before.New(Eq, Bool, dispatch.Args[0], Word(tag)), match, other)
	calls := []*Value{
		match.Append(&Value{Op: Call, Args: slices.Clone(dispatch.Args[1:]), Aux: targets.For(tag), Site: dispatch.Site}),
		other.Append(&Value{Op: Dispatch, Args: dispatch.Args, Site: dispatch.Site,
			Aux: &Targets{targets.Results, targets.For, append(slices.Clip(targets.Tried), tag)}}),
	}
	var phis []*Value
	for _, t := range targets.Results {
		phis = append(phis, after.NewPhi(t))
	}
	for _, call := range calls {
		for i, phi := range phis {
			phi.Args = append(phi.Args, call.Block.Append(&Value{Op: Result, Type: phi.Type, Args: []*Value{call}, Int: int64(i)}))
		}
		call.Block.Jump(after)
	}
	f.catch(calls, h)
	f.replaceResults(map[*Value][]*Value{dispatch: phis})
	f.after(PassDevirtualise)
}

var unknownTarget = &abi.Fault{Kind: abi.RuntimeError, Fatal: true, Format: "call of a func or interface value that was not made in the kernel"}

// FailDispatches turns each Dispatch into a panic. The caller has devirtualised them for every tag that occurs in
// the kernel, so a thread gets there only with a value from elsewhere, as through package unsafe.
func (f *Func) FailDispatches() {
	zeros := map[*Value][]*Value{}
	for _, v := range slices.Collect(f.Values) {
		if v.Op != Dispatch {
			continue
		}
		zeros[v] = []*Value{}
		for _, t := range v.Aux.(*Targets).Results {
			zeros[v] = append(zeros[v], Int(t, 0))
		}
		h := releaseCall(v)
		v.Op, v.Args, v.Aux = Check, []*Value{Boolean(false)}, unknownTarget
		f.catch([]*Value{v}, h)
	}
	if len(zeros) > 0 {
		f.replaceResults(zeros)
		f.after(PassDevirtualise)
	}
}
