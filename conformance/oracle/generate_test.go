//go:build linux

package oracle

import (
	"math/rand/v2"
	"slices"
)

const (
	programLength = 120
	cells         = 96 // of an arena; most ranges are whole cells, so that they often meet
	maxArena      = cells * 512
)

// A generator knows nothing of the runtimes. It aims at mapped data by going back to
// the constructs that it has written.
type generator struct {
	*rand.Rand
	arena, cell int
	unified     bool
	device      side
	entered     [devices][][]arg // by enter, and not yet taken back
	opened      [devices][][]arg // by data, and not yet ended
	associated  [devices][]span
	locked      [devices][]span
}

func generate(s setting, seed, number uint64) program {
	g := generator{Rand: rand.New(rand.NewPCG(seed, number)), cell: word, unified: s.unified}
	if g.oneIn(8) { // Such entries lie in several shards, and in blocks of their own.
		g.cell = maxArena / cells
	}
	g.arena = cells * g.cell
	p := program{arena: g.arena, setting: s}
	locks := g.oneIn(3)
	for range programLength {
		if g.oneIn(6) {
			g.device = side(g.IntN(devices))
		}
		p.ops = append(p.ops, g.op(locks))
	}
	return p
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) maybe(n int, b bits) bits {
	if g.oneIn(n) {
		return b
	}
	return 0
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

// take removes a random element, if there is one.
func take[T any](g *generator, list *[]T) (v T, ok bool) {
	if len(*list) == 0 {
		return v, false
	}
	i := g.IntN(len(*list))
	v = (*list)[i]
	*list = slices.Delete(*list, i, i+1)
	return v, true
}

func (g *generator) op(locks bool) op {
	d := g.device
	o := op{device: d}
	one := func(v verb, s span) op {
		o.verb, o.args = v, append(o.args, arg{span: s, base: s.lo})
		return o
	}
	again := func(list *[]span) span {
		if s, ok := take(g, list); ok && !g.oneIn(5) {
			return s
		}
		return g.filled()
	}
	switch n := g.IntN(100); {
	case n < 20:
		o.verb, o.args = enter, g.args(enter)
		g.entered[d] = append(g.entered[d], o.args)
	case n < 28:
		o.verb, o.args = data, g.args(data)
		g.opened[d] = append(g.opened[d], o.args)
	case n < 36 && len(g.opened[d]) != 0:
		g.opened[d] = g.opened[d][:len(g.opened[d])-1]
		o.verb = end
		return o
	case n < 53:
		o.verb, o.args = exit, g.exitArgs()
	case n < 63:
		o.verb, o.args = update, g.args(update)
	case n < 68:
		return one(query, g.span())
	case n < 77:
		o.device = host
		return one(write, g.wide())
	case n < 86:
		return one(write, g.wide())
	case n < 89:
		one(memcpy, g.filled())
		o.device, o.peer = pick(g, d, d, host), side(g.IntN(devices+1))
		g.device = o.peer % devices
		return one(memcpy, g.filled())
	case n < 90:
		return one(memset, g.filled())
	case n < 92 || !locks && n >= 94 && n < 96:
		g.associated[d] = append(g.associated[d], pick(g, g.fresh(), g.filled()))
		return one(associate, g.associated[d][len(g.associated[d])-1])
	case n < 94 || !locks:
		return one(disassociate, again(&g.associated[d]))
	case n < 97:
		g.locked[d] = append(g.locked[d], pick(g, g.fresh(), g.filled()))
		return one(lock, g.locked[d][len(g.locked[d])-1])
	default:
		return one(unlock, again(&g.locked[d]))
	}
	o.typed = g.oneIn(2)
	return o
}

// fit moves the ends of a range into the arena.
func (g *generator) fit(lo, hi int) span {
	lo = min(max(lo, 0), g.arena-1)
	return span{lo, min(max(hi, lo), g.arena)}
}

// step is a short distance, mostly of whole cells.
func (g *generator) step() int {
	if g.oneIn(8) {
		return pick(g, 1, 2, 4, 4, 12)
	}
	return (1 + g.IntN(4)) * g.cell
}

func (g *generator) fresh() span {
	lo := g.IntN(cells) * g.cell
	if g.oneIn(8) {
		lo += g.step()
	}
	return g.fit(lo, lo+g.step()+g.IntN(3)*g.cell)
}

func (g *generator) wide() span {
	s := g.span()
	return g.fit(s.lo-g.IntN(16)*g.cell, s.hi+g.IntN(16)*g.cell+1)
}

// known returns a range that may be mapped or locked.
func (g *generator) known() span {
	d := g.device
	lists := slices.Concat(g.entered[d], g.opened[d])
	for _, s := range slices.Concat(g.associated[d], g.locked[d]) {
		lists = append(lists, []arg{{span: s}})
	}
	if len(lists) == 0 {
		return g.fresh()
	}
	return pick(g, pick(g, lists...)...).span
}

// inside returns a part of s, which is not empty unless s is.
func (g *generator) inside(s span) span {
	if s.size() == 0 {
		return s
	}
	unit := pick(g, 1, 4, g.cell, g.cell)
	lo := s.lo + g.IntN(s.size())/unit*unit
	return span{lo, min(s.hi, lo+(1+g.IntN(s.hi-lo)/unit)*unit)}
}

// near returns a range that has to do with s.
func (g *generator) near(s span) span {
	switch n := g.IntN(20); {
	case n < 7:
		return s
	case n < 13:
		return g.inside(s)
	case n < 15: // touching
		return pick(g, g.fit(s.hi, s.hi+g.step()), g.fit(s.lo-g.step(), s.lo))
	case n < 17: // overlapping
		in := g.inside(s)
		return pick(g, g.fit(in.lo, s.hi+g.step()), g.fit(s.lo-g.step(), in.hi), g.fit(s.lo-g.step(), s.hi+g.step()))
	}
	at := pick(g, s.lo, s.hi, s.lo-g.step(), g.inside(s).lo)
	return g.fit(at, at)
}

func (g *generator) span() span {
	if g.oneIn(4) {
		return g.fresh()
	}
	return g.near(g.known())
}

func (g *generator) filled() span {
	s := g.span()
	return span{s.lo, max(s.hi, s.lo+1)}
}

func (g *generator) mapType(v verb) bits {
	var t bits
	switch v {
	case update:
		return pick(g, to, from) | g.maybe(10, present)
	case enter:
		t = pick(g, 0, to, to, to, to|from) | g.maybe(16, hold)
	case data:
		t = pick(g, 0, to, from, to|from, to|from) | g.maybe(4, hold)
	default:
		t = pick(g, 0, from, from, from, to|from, del, del|from) | g.maybe(16, hold)
	}
	if g.unified {
		t |= closeBit &^ g.maybe(3, closeBit)
	}
	return t | g.maybe(6, always) | g.maybe(20, present) | g.maybe(16, closeBit)
}

func (g *generator) section(s span, t bits) arg {
	a := arg{span: s, typ: t, base: s.lo}
	if g.oneIn(4) {
		a.base = max(0, s.lo-g.step())
	}
	return a
}

// args returns what a compiler would make of one or more clauses.
func (g *generator) args(v verb) (list []arg) {
	for range pick(g, 1, 1, 1, 1, 2, 2, 3, 4) {
		s := g.span()
		if len(list) != 0 && g.oneIn(4) {
			s = g.near(pick(g, list...).span)
		} else if v.begins() && g.oneIn(3) {
			s = g.fresh()
		}
		a := g.section(s, g.mapType(v))
		switch n := g.IntN(20); {
		case n < 3 && s.size() != 0:
			list = g.members(list, v, s)
		case n < 7:
			list = g.pointee(list, a, g.slotFor(list))
		case n < 8 && v.begins():
			at := g.inside(s).lo
			list = append(list, g.section(span{at, at}, returnParam|g.maybe(8, nullify)))
		case n < 10 && v != update:
			a.typ |= implicit
			list = append(list, a)
		case n < 11 && v == update && s.size() != 0:
			list = append(list, g.strided(s, a.typ))
		case n < 11 && v.begins():
			a.typ |= returnParam
			fallthrough
		default:
			list = append(list, a)
		}
	}
	return list
}

// strided returns pieces that start with s, and may go past its end.
func (g *generator) strided(s span, t bits) arg {
	size := min(pick(g, 1, word, word, g.step()), s.size())
	a := arg{span: span{s.lo, s.lo + size}, typ: t, base: s.lo, stride: size * (1 + g.IntN(4))}
	a.pieces = min(1+g.IntN(5), 1+(g.arena-a.hi)/a.stride)
	return a
}

// slotFor returns the place of a pointer that may be mapped.
func (g *generator) slotFor(list []arg) int {
	s := g.known()
	if len(list) != 0 && g.oneIn(2) {
		s = pick(g, list...).span
	} else if g.oneIn(5) {
		s = g.fresh()
	}
	return min(g.inside(s).lo&^(word-1), g.arena-word)
}

// pointee adds a, as reached through the pointer at slot. A pointer has one value, so
// it stands once in a construct.
func (g *generator) pointee(list []arg, a arg, slot int) []arg {
	if slices.ContainsFunc(list, func(b arg) bool { return b.typ.any(ptrAndObj|attach) && b.pointer == slot }) {
		return list
	}
	if g.oneIn(3) && a.size() != 0 {
		a.span = g.fit(a.lo, a.lo+len(typedPointee{}))
	}
	if a.typ.any(member) || g.oneIn(3) {
		a.typ, a.pointer = a.typ|ptrAndObj, slot
		return append(list, a)
	}
	link := attachment(a, pick(g, 0, a.typ&always, a.typ&always, always), slot)
	if g.oneIn(5) {
		return append(list, link, a)
	}
	return append(list, a, link)
}

// members adds some members of a struct that lie in s, after the parent that spans them.
func (g *generator) members(list []arg, v verb, s span) []arg {
	parent, base := len(list), max(0, s.lo-pick(g, 0, 0, 4, 4, 8, 12, 20))
	list = append(list, arg{span: span{s.hi, s.lo}, base: base})
	shared := g.mapType(v) & hold
	for i := range 1 + g.IntN(3) {
		a := arg{span: g.inside(s), typ: g.mapType(v)&^hold | shared | member, base: base}
		covered := a.span
		if slot := (a.lo + word - 1) &^ (word - 1); i != 0 && g.oneIn(3) && slot+word <= s.hi {
			list, covered = g.pointee(list, g.section(g.span(), a.typ), slot), span{slot, slot + word}
		} else {
			list = append(list, a)
		}
		list[parent].span = list[parent].hull(covered)
		list[parent].typ |= a.typ & (hold | present)
	}
	if g.unified && !g.oneIn(4) {
		list[parent].typ |= closeBit
	}
	return list
}

// exitArgs mostly takes back an earlier enter, with other types.
func (g *generator) exitArgs() []arg {
	if g.oneIn(4) {
		return g.args(exit)
	}
	list, ok := take(g, &g.entered[g.device])
	if !ok {
		return g.args(exit)
	}
	list = slices.Clone(list)
	for i := range list {
		isParent := !list[i].typ.any(member) && i+1 < len(list) && list[i+1].typ.any(member)
		if a := &list[i]; !isParent && !a.typ.any(attach) {
			a.typ = a.typ&(member|ptrAndObj|implicit|hold) | g.mapType(exit)&^hold
		}
	}
	return list
}
