package ir

import "slices"

// A cloner copies blocks into a function.
type cloner struct {
	values map[*Value]*Value
	blocks map[*Block]*Block
}

// clone adds copies of blocks to f. Their edges to other blocks, and their uses of other
// values, are left as they are, and the other ends are not told.
func (f *Func) clone(blocks []*Block) cloner {
	c := cloner{map[*Value]*Value{}, map[*Block]*Block{}}
	for _, b := range blocks {
		twin := f.NewBlock()
		c.blocks[b], twin.NoReturn = twin, b.NoReturn
		for _, v := range b.Values {
			c.values[v] = twin.Append(new(*v))
		}
	}
	for _, b := range blocks {
		twin := c.blocks[b]
		twin.Preds, twin.Succs, twin.Controls = mapped(b.Preds, c.blocks), mapped(b.Succs, c.blocks), mapped(b.Controls, c.values)
		for _, v := range twin.Values {
			v.Args = mapped(v.Args, c.values)
		}
	}
	return c
}

func mapped[T comparable](list []T, to map[T]T) []T {
	list = slices.Clone(list)
	for i, old := range list {
		if twin, ok := to[old]; ok {
			list[i] = twin
		}
	}
	return list
}

// Body returns f's blocks, which are made when they are first needed.
func (f *Func) Body() []*Block {
	if f.Blocks == nil {
		f.Lower()
	}
	return f.Blocks
}

// Copy returns a function that can be changed without harm to f, as if caller had called it.
func (f *Func) Copy(caller *Site) *Func {
	twin := new(*f)
	twin.Blocks, twin.Lower = nil, nil
	for _, v := range twin.clone(f.Body()).values {
		v.Site = v.Site.inlinedAt(caller)
	}
	return twin
}

func (s *Site) inlinedAt(caller *Site) *Site {
	if s == nil {
		return nil
	}
	return &Site{s.Position, s.Func, s.Caller.underOr(caller)}
}

func (s *Site) underOr(caller *Site) *Site {
	if s == nil {
		return caller
	}
	return s.inlinedAt(caller)
}

// Inline replaces calls by the bodies of their functions.
func (f *Func) Inline(calls []*Value) {
	results := map[*Value][]*Value{}
	for _, call := range calls {
		callee, before := call.Aux.(*Func), call.Block
		after := f.splitAt(call)
		for _, t := range callee.Results {
			results[call] = append(results[call], after.NewPhi(t))
		}
		c := f.clone(callee.Body())
		before.Jump(c.blocks[callee.Blocks[0]])
		for _, original := range callee.Blocks {
			b := c.blocks[original]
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
	}
	f.replaceResults(results)
}

func (f *Func) replaceResults(results map[*Value][]*Value) {
	for v := range f.Values {
		if v.Op == Result && results[v.Args[0]] != nil {
			v.ReplaceWith(results[v.Args[0]][v.Int])
		}
	}
}

// MakeDirect makes a Dispatch with a constant tag a Call, and reports whether it could.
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

// Devirtualise makes a Dispatch call the function for one tag directly, where it has that tag.
func (f *Func) Devirtualise(dispatch *Value, tag int64) {
	targets, before := dispatch.Aux.(*Targets), dispatch.Block
	after, right, wrong := f.splitAt(dispatch), f.NewBlock(), f.NewBlock()
	before.Branch(before.New(Eq, Bool, dispatch.Args[0], Word(tag)), right, wrong)
	calls := []*Value{
		right.Append(&Value{Op: Call, Args: slices.Clone(dispatch.Args[1:]), Aux: targets.For(tag), Site: dispatch.Site}),
		wrong.Append(&Value{Op: Dispatch, Args: dispatch.Args, Site: dispatch.Site,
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
	f.replaceResults(map[*Value][]*Value{dispatch: phis})
}
