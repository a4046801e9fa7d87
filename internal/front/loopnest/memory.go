package loopnest

import (
	"go/token"
	"go/types"
	"slices"
)

// A cell is a variable of the kernel's own.
type cell struct {
	id        int // its index among a state's values
	origin    any // the variable, the expression or the number of the parameter that it was made for
	level     int // as for the executor
	untracked bool
}

// A place is an addressable piece of memory. With a cell, at is a path in that. Without, at is a
// place in the host's memory, or nil if nothing is known.
type place struct {
	cell *cell
	at   *Term
}

// A reading is a cell with the value that it had.
type reading struct {
	cell  *cell
	value value
}

func (x *executor) newCell(origin any, v value) place {
	if x.untracked[origin] {
		x.lose(v)
		return x.private
	}
	c := &cell{id: x.cells, origin: origin, level: x.level}
	x.cells++
	x.set(c, v)
	return place{c, x.whole}
}

// part returns the place that an operation selects in p.
func (x *executor) part(p place, operation Term) place {
	if p.at != nil {
		operation.X = p.at
		p.at = x.term(operation)
	}
	return p
}

func (x *executor) field(p place, i int) place { return x.part(p, Term{Op: Field, N: int64(i)}) }

func (x *executor) element(s slice, index *Term) place {
	op := Index
	if s.resliced && s.base.at != nil && s.base.at.Op == Load {
		op = Reach
	}
	return x.part(s.base, Term{Op: op, Y: x.operate(Add, s.offset, index)})
}

// deref returns the place that the pointer v points to.
func (x *executor) deref(pos token.Pos, v value) place {
	p, ok := v.(pointer)
	if !ok {
		panic(unsupported{})
	}
	x.check(pos, p.valid)
	return p.to
}

func (x *executor) check(pos token.Pos, cond *Term) {
	if cond != x.yes {
		x.block.Checks = append(x.block.Checks, Check{pos, cond})
	}
}

// access records a read or a write, if p is a known place in the host's memory.
func (x *executor) access(pos token.Pos, p place, write bool) {
	if p.cell == nil && p.at != nil {
		x.block.Accesses = append(x.block.Accesses, Access{pos, p.at, write})
	}
}

// load returns the value of type t at p.
func (x *executor) load(pos token.Pos, p place, t types.Type) value {
	switch {
	case p.at == nil:
		return x.typed(nil, t)
	case p.cell != nil:
		x.readings = append(x.readings, reading{p.cell, x.get(p.cell)})
		return x.typed(x.follow(x.get(p.cell), p.at), t)
	}
	v := x.typed(copied{at: p.at}, t)
	switch v.(type) {
	case pointer, slice:
	default:
		x.access(pos, p, false)
	}
	return v
}

// follow returns the part of v that a path leads to.
func (x *executor) follow(v value, path *Term) value {
	switch path.Op {
	case Field:
		return x.fieldOf(x.follow(v, path.X), int(path.N))
	case Index:
		return x.elementOf(x.follow(v, path.X), path.Y)
	}
	return v
}

// store writes a value of type t to p.
func (x *executor) store(pos token.Pos, p place, v value, t types.Type) {
	if p.cell != nil && !p.cell.untracked {
		// Another thread may see the store to a cell from outside the region.
		if p.cell.level < x.level || !x.replace(p.cell, p.at, x.typed(v, t)) {
			x.losePlace(p, LostAll)
		}
		return
	}
	x.lose(v)
	if p == (place{}) {
		x.storeAnywhere(t)
	} else if x.atomic {
		x.access(pos, p, false)
	}
	x.access(pos, p, true)
}

// replace sets a part of a cell, and reports whether it could. It cannot set an element.
func (x *executor) replace(c *cell, path *Term, v value) bool {
	switch path.Op {
	case Field:
		outer, ok := x.follow(x.get(c), path.X).(*aggregate)
		return ok && x.replace(c, path.X, outer.with(int(path.N), v))
	case Index:
		return false
	}
	x.set(c, v)
	return true
}

// storeAnywhere records the write of a value of type t to an unknown address.
func (x *executor) storeAnywhere(t types.Type) {
	switch u := x.under(t).(type) {
	case *types.Array:
		x.storeAnywhere(u.Elem())
	case *types.Struct:
		for field := range u.Fields() {
			x.storeAnywhere(field.Type())
		}
	case *types.Basic, *types.TypeParam:
		if kind := x.kindOf(t); kind != types.Invalid {
			x.storeClass(Class(types.Typ[kind].Name()))
		} else if !x.isBasic(t, types.IsFloat|types.IsComplex) {
			x.storeClass(Everything)
		}
	default:
		x.storeClass(References)
	}
}

func (x *executor) storeClass(c Class) {
	if !slices.Contains(x.block.Stores, c) {
		x.block.Stores = append(x.block.Stores, c)
	}
}

// anything records that code which the analysis cannot see gets some values.
func (x *executor) anything(pos token.Pos, values ...value) {
	x.lose(values...)
	x.check(pos, x.no)
	x.storeClass(Everything)
}

// readElements records reads of the first n elements of s, whose values go where they are not followed.
func (x *executor) readElements(pos token.Pos, s slice, n *Term, elem types.Type) {
	x.forEach(pos, n, func(i *Term) { x.lose(x.load(pos, x.element(s, i), elem)) })
}

// writeElements records writes of unknown values to the first n elements of s.
func (x *executor) writeElements(pos token.Pos, s slice, n *Term, elem types.Type) {
	x.forEach(pos, n, func(i *Term) { x.store(pos, x.element(s, i), nil, elem) })
}

// inspect records that an operation such as a comparison may read all that v refers to.
func (x *executor) inspect(pos token.Pos, v value) {
	if s, ok := v.(slice); ok && s.isString {
		x.maybe(func() { x.readElements(pos, s, s.len, types.Typ[types.Byte]) })
	} else {
		x.lose(v)
	}
}
