package loopnest

import (
	"go/ast"
	"go/types"
	"math"

	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// A value is what is known of the result of an expression. An integer or a bool is a *Term, and
// nil is a value of which nothing is known. A reference in that may lead only to parameters that
// are lost and to cells that are untracked.
type value interface{ isValue() }

// A pointer is nil unless valid holds.
type pointer struct {
	to    place
	valid *Term
}

// A slice is a slice or a string: some of the elements at base.
type slice struct {
	base        place
	offset, len *Term
	// room is at most the capacity. For the host's slices it starts as the length, since a
	// device's copy may end there.
	room     *Term
	resliced bool // it may reach beyond the length of the host's slice
	isString bool
}

// An aggregate is a struct, a short array or the results of a call. It does not change.
type aggregate struct{ parts []value }

// A copied is a copy of the host's memory at a place, such as an array or an interface.
type copied struct {
	at     *Term
	refers bool // it may hold references
}

// A zero is the zero value of any type.
type zero struct{}

// A closure is a function literal, with the frame that it was evaluated in.
type closure struct {
	literal *ast.FuncLit
	frame   *frame
}

// A function is a declared function that has no type parameters.
type function struct{ *types.Func }

func (*Term) isValue()      {}
func (pointer) isValue()    {}
func (slice) isValue()      {}
func (*aggregate) isValue() {}
func (copied) isValue()     {}
func (zero) isValue()       {}
func (closure) isValue()    {}
func (function) isValue()   {}

// resolve replaces a type parameter by its argument, if that is known.
func (x *executor) resolve(t types.Type) types.Type {
	if param, ok := types.Unalias(t).(*types.TypeParam); ok && x.typeArgs[param] != nil {
		return x.typeArgs[param]
	}
	return t
}

// under returns the underlying type of t. That is a type parameter if it may be one of several.
func (x *executor) under(t types.Type) types.Type {
	t = types.Unalias(x.resolve(t))
	_, isParam := t.(*types.TypeParam)
	if _, isBasic := effects.Core(t).(*types.Basic); isBasic && isParam {
		return t
	}
	return effects.Core(t)
}

func (x *executor) isBasic(t types.Type, sorts types.BasicInfo) bool {
	return effects.IsBasic(x.resolve(t), sorts)
}

// kindOf returns the kind of the terms of type t, or types.Invalid if its values are no terms.
func (x *executor) kindOf(t types.Type) types.BasicKind {
	basic, ok := x.under(t).(*types.Basic)
	if !ok || basic.Info()&(types.IsInteger|types.IsBoolean) == 0 {
		return types.Invalid
	}
	switch basic.Kind() {
	case types.UntypedBool:
		return types.Bool
	case types.Int, types.UntypedInt, types.UntypedRune:
		return types.Int64
	case types.Uint, types.Uintptr:
		return types.Uint64
	}
	return basic.Kind()
}

// refers reports whether a value of type t may hold a reference of any sort.
func (x *executor) refers(t types.Type) bool {
	switch u := x.under(t).(type) {
	case *types.Array:
		return x.refers(u.Elem())
	case *types.Struct:
		for field := range u.Fields() {
			if x.refers(field.Type()) {
				return true
			}
		}
		return false
	}
	return !x.isBasic(t, types.IsNumeric|types.IsBoolean)
}

func (x *executor) lengthOf(referent *Term) *Term {
	return x.term(Term{Op: Len, Kind: types.Int64, X: referent})
}

// typed gives v the form that belongs to the type t. A value keeps its form in an interface.
func (x *executor) typed(v value, t types.Type) value {
	x.spend(1)
	host, isCopied := v.(copied)
	_, isZero := v.(zero)
	if kind := x.kindOf(t); kind != types.Invalid {
		switch term, isTerm := v.(*Term); {
		case isTerm:
			return x.wrap(kind, term)
		case isCopied:
			return x.term(Term{Op: Load, Kind: kind, X: host.at})
		case isZero && kind == types.Bool:
			return x.no
		case isZero:
			return x.number(0)
		}
		return unknown(kind)
	}
	switch u := x.under(t).(type) {
	case *types.Slice:
		return x.typedSlice(v, false)
	case *types.Basic:
		if u.Info()&types.IsString != 0 {
			return x.typedSlice(v, true)
		}
	case *types.Pointer:
		switch _, isPointer := v.(pointer); {
		case isPointer:
			return v
		case isCopied:
			referent := x.term(Term{Op: Load, X: host.at})
			return pointer{place{at: referent}, x.compare(Less, x.number(0), x.lengthOf(referent))}
		case isZero:
			return pointer{x.private, x.no}
		}
		return pointer{valid: unknown(types.Bool)}
	case *types.Struct:
		if _, ok := v.(*aggregate); ok {
			return v
		}
		parts := make([]value, u.NumFields())
		for i := range parts {
			parts[i] = x.typed(x.fieldOf(v, i), u.Field(i).Type())
		}
		return &aggregate{parts}
	}
	if x.isBasic(t, types.IsNumeric|types.IsBoolean) {
		return nil
	} else if isCopied {
		return copied{host.at, x.refers(t)}
	}
	return v
}

func (x *executor) typedSlice(v value, isString bool) slice {
	switch v := v.(type) {
	case slice:
		return v
	case copied:
		referent := x.term(Term{Op: Load, X: v.at})
		return x.sliceOf(place{at: referent}, x.lengthOf(referent), isString)
	case zero:
		return x.sliceOf(x.private, x.number(0), isString)
	}
	return x.sliceOf(place{}, x.natural(math.MaxInt64), isString)
}

// sliceOf returns the first n elements at base.
func (x *executor) sliceOf(base place, n *Term, isString bool) slice {
	return slice{base: base, offset: x.number(0), len: n, room: n, isString: isString}
}

// fieldOf returns field i of v, which may yet have to be typed.
func (x *executor) fieldOf(v value, i int) value {
	switch v := v.(type) {
	case *aggregate:
		return v.parts[i]
	case copied:
		return copied{x.term(Term{Op: Field, X: v.at, N: int64(i)}), v.refers}
	case zero:
		return v
	}
	return nil
}

// elementOf is like fieldOf, for an element of an array.
func (x *executor) elementOf(v value, index *Term) (element value) {
	switch v := v.(type) {
	case *aggregate:
		if index.Op == Constant && uint64(index.N) < uint64(len(v.parts)) {
			return v.parts[index.N]
		}
		for i, part := range v.parts {
			if i > 0 {
				part = x.merge(x.compare(Less, index, x.number(int64(i))), element, part)
			}
			element = part
		}
		return element
	case copied:
		return copied{x.term(Term{Op: Index, X: v.at, Y: index}), v.refers}
	case zero:
		return v
	}
	return nil
}

// lose gives up on all that the values refer to.
func (x *executor) lose(values ...value) {
	for _, v := range values {
		switch v := v.(type) {
		case pointer:
			x.losePlace(v.to, LostAll)
		case slice:
			if v.isString {
				x.losePlace(v.base, LostReads)
			} else {
				x.losePlace(v.base, LostAll)
			}
		case *aggregate:
			x.lose(v.parts...)
		case copied:
			if v.refers {
				x.losePlace(place{at: v.at}, LostAll)
			}
		case closure:
			for n := range ast.Preorder(v.literal.Body) {
				e, _ := n.(ast.Expr)
				id, _ := n.(*ast.Ident)
				variable, _ := v.frame.info.Uses[id].(*types.Var)
				x.losePlace(x.bound[e].place, LostAll)
				x.losePlace(place{cell: v.frame.lookUp(variable)}, LostAll)
			}
		}
	}
}

func (x *executor) losePlace(p place, loss Loss) {
	if p.cell != nil && !p.cell.untracked {
		x.untracked[p.cell.origin] = true
	} else if p.cell == nil && p.at != nil {
		x.nest.Lost[p.at.Param()] = max(x.nest.Lost[p.at.Param()], loss)
	}
}

// merge returns a value that is a if c holds, and else b.
func (x *executor) merge(c *Term, a, b value) value {
	// The place of a nil pointer or slice does not matter.
	switch p := a.(type) {
	case pointer:
		if q, ok := b.(pointer); ok && p.valid == x.no {
			a = pointer{q.to, x.no}
		} else if ok && q.valid == x.no {
			b = pointer{p.to, x.no}
		}
	case slice:
		if q, ok := b.(slice); ok && p.base == x.private && p.room.is(0) {
			p.base = q.base
			a = p
		} else if ok && q.base == x.private && q.room.is(0) {
			q.base = p.base
			b = q
		}
	}
	return x.combine(a, b, func(a, b *Term) *Term { return x.choose(c, a, b) }, func(a, b value) value { return x.merge(c, a, b) })
}

// combine returns a value that covers a and b, given ways to do so for their terms and their parts.
// It returns a itself if those do.
func (x *executor) combine(a, b value, terms func(a, b *Term) *Term, parts func(a, b value) value) value {
	if a == b {
		return a
	}
	places := func(p, q place) place {
		if p == q {
			return p
		}
		x.lose(a, b)
		if p.cell != nil && q.cell != nil {
			return x.private
		}
		return place{}
	}
	switch a := a.(type) {
	case *Term:
		if b, ok := b.(*Term); ok && (a.Kind == types.Bool) == (b.Kind == types.Bool) {
			return terms(a, b)
		}
	case pointer:
		if b, ok := b.(pointer); ok {
			return pointer{places(a.to, b.to), terms(a.valid, b.valid)}
		}
	case slice:
		if b, ok := b.(slice); ok {
			return slice{places(a.base, b.base), terms(a.offset, b.offset), terms(a.len, b.len), terms(a.room, b.room),
				a.resliced || b.resliced, a.isString && b.isString}
		}
	case *aggregate:
		if b, ok := b.(*aggregate); ok && len(a.parts) == len(b.parts) {
			result := a
			for i := range a.parts {
				if part := parts(a.parts[i], b.parts[i]); part != a.parts[i] {
					result = result.with(i, part)
				}
			}
			return result
		}
	}
	x.lose(a, b)
	return nil
}

// with returns a copy of a in which part i is v.
func (a *aggregate) with(i int, v value) *aggregate {
	parts := append([]value(nil), a.parts...)
	parts[i] = v
	return &aggregate{parts}
}
