package ir

import "slices"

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
