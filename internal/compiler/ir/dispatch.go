package ir

import (
	"slices"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
)

// This file removes indirect calls, and the translation of the host's words to tags: see package abi.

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

// Devirtualise puts a guarded direct call in front of a Dispatch, for each function that some of the tags stand for:
//
//	if the dispatch's tag is one of the function's { call the function } else { dispatch }
//
// It returns the calls, and the remaining Dispatch, which records the tags as tried.
func (f *Func) Devirtualise(dispatch *Value, tags ...int64) (calls []*Value, rest *Value) {
	targets, b := *dispatch.Aux.(*Targets), dispatch.Block
	h := releaseCall(dispatch)
	after := f.splitAt(dispatch)
	var callees []*Func
	tagsOf := map[*Func][]int64{}
	for _, tag := range tags {
		callee := targets.For(tag)
		if tagsOf[callee] == nil {
			callees = append(callees, callee)
		}
		tagsOf[callee] = append(tagsOf[callee], tag)
	}
	for _, callee := range callees {
		matches, match, other := Boolean(false), f.NewBlock(), f.NewBlock()
		for _, tag := range tagsOf[callee] {
			matches = b.New(Or, Bool, matches, b.New(Eq, Bool, dispatch.Args[0], Word(tag)))
		}
		b.Branch(matches, match, other)
		calls = append(calls, match.Append(&Value{Op: Call, Args: slices.Clone(dispatch.Args[1:]), Aux: callee, Site: dispatch.Site}))
		b = other
	}
	targets.Tried = slices.Concat(targets.Tried, tags)
	rest = b.Append(&Value{Op: Dispatch, Args: dispatch.Args, Site: dispatch.Site, Aux: &targets})
	var phis []*Value
	for _, t := range targets.Results {
		phis = append(phis, after.NewPhi(t))
	}
	all := append(slices.Clip(calls), rest)
	for _, call := range all {
		for i, phi := range phis {
			phi.Args = append(phi.Args, call.Block.Append(&Value{Op: Result, Type: phi.Type, Args: []*Value{call}, Int: int64(i)}))
		}
		call.Block.Jump(after)
	}
	f.catch(all, h)
	f.replaceResults(map[*Value][]*Value{dispatch: phis})
	f.after(PassDevirtualise)
	return calls, rest
}

// NewDispatcher returns a function that does nothing but a Dispatch like v. Its parameters are v's arguments.
func NewDispatcher(v *Value) *Func {
	targets := *v.Aux.(*Targets)
	targets.Tried = nil
	f := &Func{Name: "dispatch", Results: targets.Results, Library: true, Anonymous: true, IsDispatcher: true}
	b, call := f.NewBlock(), &Value{Op: Dispatch, Aux: &targets, Site: &Site{Position: v.Site.Position, Func: f}}
	for i, a := range v.Args {
		f.Params = append(f.Params, a.Type)
		call.Args = append(call.Args, b.Append(&Value{Op: Param, Type: a.Type, Int: int64(i)}))
	}
	b.Append(call)
	for i, t := range f.Results {
		b.Controls = append(b.Controls, b.Append(&Value{Op: Result, Type: t, Args: []*Value{call}, Int: int64(i)}))
	}
	return f
}

// UnknownTag is the panic for a func or interface value that has no tag.
var UnknownTag = &abi.Fault{Kind: abi.RuntimeError, Fatal: true, Format: "use of a func or interface value that the kernel was not compiled for"}

// FailDispatches turns each Dispatch into a panic. The caller has devirtualised them for every tag that the kernel or
// the host may use, so a thread gets there only with a value from elsewhere, as through package unsafe.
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
		v.Op, v.Args, v.Aux = Check, []*Value{Boolean(false)}, UnknownTag
		f.catch([]*Value{v}, h)
	}
	if len(zeros) > 0 {
		f.replaceResults(zeros)
		f.after(PassDevirtualise)
	}
}

// origins returns the values among which phis and selects choose to get v. It leaves out the results of a Dispatch,
// because each target of that gets a call of its own.
func origins(v *Value, seen map[*Value]bool) (list []*Value) {
	if seen[v] {
		return nil
	}
	seen[v] = true
	choices := v.Args
	switch {
	case v.Op == Result && v.Args[0].Op == Dispatch:
		return nil
	case v.Op == Select:
		choices = choices[1:]
	case v.Op != Phi && v.Op != Copy:
		return []*Value{v}
	}
	for _, choice := range choices {
		list = append(list, origins(choice, seen)...)
	}
	return list
}

// PossibleTags returns the tags that v may equal, sorted. known is false if v is not a choice among constants.
func (v *Value) PossibleTags() (tags []int64, known bool) {
	seen := map[*Value]bool{}
	work := origins(v, seen)
	for i := 0; i < len(work); i++ {
		switch o := work[i]; o.Op {
		case Const:
		case Tag:
			tags = append(tags, o.Int)
		case Translate:
			work = append(work, origins(o.Args[0], seen)...)
		default:
			return nil, false
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags), true
}

// MayBeHostWord reports whether v, the first word of an interface value or a closure, may be anything but 0 or a tag.
func (v *Value) MayBeHostWord() bool {
	return slices.ContainsFunc(origins(v, map[*Value]bool{}), func(o *Value) bool {
		if o.Op == TagOf {
			return slices.ContainsFunc(origins(o.Args[0], map[*Value]bool{}), func(closure *Value) bool { return closure.Op != Alloca && !closure.Op.IsConstant() })
		}
		return !o.Op.IsConstant() && o.Op != Translate
	})
}

// ExpandTranslations replaces each Translate in a simplified function. Where isNeeded says so, the replacement is a
// lookup in the [abi.TagTable] that the kernel's arguments describe at the given offset. Elsewhere it is the word itself.
func (f *Func) ExpandTranslations(table int64, isNeeded func(*Value) bool) (changed bool) {
	var all, needed []*Value
	for v := range f.Values {
		if v.Op == Translate {
			all = append(all, v)
			if isNeeded(v) {
				needed = append(needed, v)
			}
		}
	}
	if all == nil {
		return false
	}
	loops, _ := f.Loops()
	for _, v := range needed {
		// A lookup is safe anywhere, and the table never changes. So it leaves the loops in which its word is invariant.
		b, word := v.Block, v.Args[0]
		at := slices.Index(b.Values, v)
		for l := loops[b.Index]; l != nil && !loops.Contains(l, word.Block); l = loops[b.Index] {
			b = l.Header.Idom
			at = len(b.Values)
		}
		later := slices.Clone(b.Values[at:])
		b.Values = b.Values[:at]
		v.Args = []*Value{b.lookUp(word, table)}
		b.Values = append(b.Values, later...)
	}
	for _, v := range all {
		v.ReplaceWith(v.Args[0])
	}
	f.after(PassTranslate)
	return true
}

// lookUp appends the operations of [abi.TagTable.Translate].
func (b *Block) lookUp(word *Value, table int64) *Value {
	slots := b.Append(&Value{Op: Arg, Type: Ptr, Int: table})
	key := b.Append(&Value{Op: Arg, Type: I64, Int: table + int64(unsafe.Offsetof(abi.VariableAddress{}.Len))})
	index := b.New(ShrU, I64, b.New(Mul, I64, word, key), b.New(And, I64, key, Word(63)))
	slot := b.New(PtrAdd, Ptr, slots, b.New(Mul, I64, index, Word(int64(unsafe.Sizeof(abi.TagSlot{})))))
	tag := b.New(Load, I64, b.New(PtrAdd, Ptr, slot, Word(int64(unsafe.Offsetof(abi.TagSlot{}.Tag)))))
	return b.New(Select, I64, b.New(Eq, Bool, b.New(Load, I64, slot), word), tag, word)
}
