package target_test

import (
	"errors"
	"sync"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/target"
)

// A buffer uses only the first n of its elements.
type buffer struct {
	n, spare int
	data     []int
	scratch  []int
}

func usedPart(b *buffer, parts *target.Parts) {
	parts.Map(target.Var(target.To, &b.n), target.Attach(target.ToFrom, &b.data, 0, b.n))
}

func newBuffer(n int) buffer { return buffer{n, 7, count(0, 4), count(0, 4)} }

func TestNamedMapper(t *testing.T) {
	mapper := target.NewMapper(usedPart)
	onBoth(t, func(r *rig) {
		list := []buffer{newBuffer(2), newBuffer(3)}
		run(r, list, func(list []buffer) {
			same(r, "on the device", list, []buffer{{n: 2, data: count(0, 2)}, {n: 3, data: count(0, 3)}})
			same(r, "entries", len(r.dev.Mappings()), 3)
			for i := range list {
				increment(list[i].data)
				list[i].n, list[i].spare = -1, -1
			}
		}, mapper.Apply(target.Slice(target.ToFrom, list)))
		same(r, "host", list, []buffer{{2, 7, []int{1, 2, 2, 3}, count(0, 4)}, {3, 7, []int{1, 2, 3, 3}, count(0, 4)}})
		same(r, "without the mapper", look(r, list, func(list []buffer) int { return len(list[0].scratch) }), 4)
	})
}

func TestMapperAcrossConstructs(t *testing.T) {
	mapper := target.NewMapper(usedPart)
	onBoth(t, func(r *rig) {
		b := new(newBuffer(2))
		with := func(mt target.MapType) target.Clause { return mapper.Apply(target.Var(mt, b)) }
		r.enter(with(target.To))
		b.data[0], b.spare = 10, 70
		r.update(with(target.To))
		run(r, b, func(b *buffer) {
			same(r, "on the device", b, &buffer{n: 2, data: []int{10, 1}})
			increment(b.data)
		})
		r.update(with(target.From))
		same(r, "after Update", b.data, []int{11, 2, 2, 3})
		b.n = 0 // What was reached is released, whatever the mapper would say now.
		r.exit(with(target.Release))
		r.entries(0)
	})
}

func TestMapperOfWholeElement(t *testing.T) {
	mapper := target.NewMapper(func(b *buffer, parts *target.Parts) {
		parts.Map(target.Var(target.ToFrom, b), target.Attach(target.ToFrom, &b.data, 0, b.n))
	})
	onBoth(t, func(r *rig) {
		for _, n := range []int{0, 1} {
			b := new(newBuffer(n))
			run(r, b, func(b *buffer) {
				same(r, "lengths and spare", []int{len(b.data), len(b.scratch), b.spare}, []int{n, 4, 7})
				b.spare++
			}, mapper.Apply(target.Var(target.ToFrom, b)))
			same(r, "spare", b.spare, 8)
		}
	})
}

func TestMapperSectionNotFromZero(t *testing.T) {
	mapper := target.NewMapper(func(b *buffer, parts *target.Parts) { parts.Map(target.Attach(target.ToFrom, &b.data, 1, 3)) })
	onBoth(t, func(r *rig) {
		b := new(newBuffer(0))
		r.enter(mapper.Apply(target.Var(target.To, b)))
		same(r, "the field is nil", look(r, b, func(b *buffer) bool { return b.data == nil }), true)
		run(r, target.ViewOf(b.data), func(v target.View[int]) { *v.At(2) = 20 })
		r.exit(mapper.Apply(target.Var(target.From, b)))
		same(r, "host", b.data, []int{0, 1, 20, 3})
	})
}

func TestMapperLimitsDirections(t *testing.T) {
	type cell struct {
		inside int
		far    *int
	}
	types := []target.MapType{target.Alloc, target.To, target.From, target.ToFrom}
	onBoth(t, func(r *rig) {
		for _, inner := range types {
			mapper := target.NewMapper(func(c *cell, parts *target.Parts) {
				parts.Map(target.Var(inner, &c.inside), target.AttachVar(inner, &c.far))
			})
			for i, outer := range types {
				// Pooled memory is not zeroed, so each round has a value that no other had.
				value := 1000 + 10*int(inner) + i
				c := &cell{value, new(value)}
				what, in, out := inner.String()+" under "+outer.String(), inner&outer&target.To != 0, inner&outer&target.From != 0
				run(r, c, func(c *cell) {
					same(r, what+": copied in", []bool{c.inside == value, *c.far == value}, []bool{in, in})
					c.inside, *c.far = -1, -1
				}, mapper.Apply(target.Var(outer, c)))
				same(r, what+": copied back", []bool{c.inside == -1, *c.far == -1}, []bool{out, out})
			}
		}
	})
}

func TestNestedMappers(t *testing.T) {
	type shelf struct {
		inline buffer
		far    *buffer
	}
	inner := target.NewMapper(usedPart)
	outer := target.NewMapper(func(s *shelf, parts *target.Parts) {
		parts.Map(inner.Apply(target.Var(target.ToFrom, &s.inline)), inner.Apply(target.AttachVar(target.To, &s.far)))
	})
	onBoth(t, func(r *rig) {
		s := &shelf{newBuffer(1), new(newBuffer(2))}
		run(r, s, func(s *shelf) {
			same(r, "on the device", s, &shelf{buffer{n: 1, data: []int{0}}, &buffer{n: 2, data: []int{0, 1}}})
			incrementRows([][]int{s.inline.data, s.far.data})
		}, outer.Apply(target.Var(target.ToFrom, s)))
		same(r, "host", [][]int{s.inline.data, s.far.data}, [][]int{{1, 1, 2, 3}, {0, 1, 2, 3}})
	})
}

func TestRecursiveMapper(t *testing.T) {
	var forward *target.Mapper[node]
	forward = target.NewMapper(func(n *node, parts *target.Parts) {
		parts.Map(target.Var(target.ToFrom, &n.value), forward.Apply(target.AttachVar(target.ToFrom, &n.next)))
	})
	onBoth(t, func(r *rig) {
		a, b, c := &node{value: 1}, &node{value: 2, prev: &node{}}, &node{value: 3}
		a.next, b.next, c.next = b, c, b
		run(r, a, func(a *node) {
			same(r, "the cycle is kept and prev is not", a.next.next.next == a.next && a.next.prev == nil, true)
			same(r, "entries", len(r.dev.Mappings()), 3)
			a.next.next.value = 30
		}, forward.Apply(target.Var(target.ToFrom, a)))
		same(r, "value", c.value, 30)
	})
}

// A default mapper lasts for the process, so only one test uses this type.
type defaulted buffer

var declareDefault = sync.OnceValue(func() error {
	return target.NewMapper(func(d *defaulted, parts *target.Parts) { usedPart((*buffer)(d), parts) }).Declare()
})

func TestDefaultMapper(t *testing.T) {
	type holder struct {
		inline [1]defaulted
		list   []defaulted
		far    *defaulted
	}
	onBoth(t, func(r *rig) {
		r.ok(declareDefault())
		full, narrow := defaulted(newBuffer(1)), defaulted{n: 1, data: []int{0}}
		run(r, &holder{[1]defaulted{full}, []defaulted{full}, &full}, func(h *holder) {
			same(r, "on the device", h, &holder{[1]defaulted{narrow}, []defaulted{narrow}, &narrow})
		})

		named := target.NewMapper(func(d *defaulted, parts *target.Parts) { parts.Map(target.Var(target.To, &d.spare)) })
		run(r, &full, func(d *defaulted) { same(r, "under a named mapper", d, &defaulted{spare: 7}) }, named.Apply(target.Var(target.To, &full)))

		again := func() error { return named.Declare() }
		same(r, "line", r.fails(again(), target.ErrInvalid, "defaulted", "already").Source, lineOf(again))
	})
}

func TestMapperMisuse(t *testing.T) {
	outside := count(0, 2)
	for says, clause := range map[string]func(*buffer) target.Clause{
		"use Attach":              func(b *buffer) target.Clause { return target.Slice(target.To, b.data) },
		"not in the element":      func(*buffer) target.Clause { return target.Attach(target.To, &outside, 0, 2) },
		"[0:9] is out of range":   func(b *buffer) target.Clause { return target.Attach(target.To, &b.data, 0, 9) },
		`"always, to" cannot`:     func(b *buffer) target.Clause { return target.Var(target.Always|target.To, &b.n) },
		"Teams cannot stand in a": func(*buffer) target.Clause { return target.Teams(2) },
	} {
		t.Run(says, func(t *testing.T) {
			r, b := onFake(t), new(newBuffer(2))
			mapper := target.NewMapper(func(b *buffer, parts *target.Parts) { parts.Map(clause(b)) })
			r.fails(r.dev.Enter(target.Slice(target.To, outside), mapper.Apply(target.Var(target.To, b))), target.ErrInvalid, says, "buffer")
		})
	}
	r := onFake(t)
	r.fails(r.dev.Enter(target.NewMapper(usedPart).Apply(target.Slice(target.To, outside))), target.ErrInvalid, "buffer")
	r.fails(r.dev.Enter(target.NewMapper(usedPart).Apply(target.Teams(1))), target.ErrInvalid, "buffer")
}

// A mapper is called several times for each construct, and may panic in any of them.
func TestMapperPanics(t *testing.T) {
	onBoth(t, func(r *rig) {
		var left int
		countDown := func() { _ = 1 / left }
		mapper := target.NewMapper(func(b *buffer, parts *target.Parts) {
			left--
			countDown()
			usedPart(b, parts)
		})
		list := []buffer{newBuffer(1), newBuffer(2)}
		for calls := 1; ; calls++ {
			left = calls
			err := launch(r.dev, list, func([]buffer) {}, mapper.Apply(target.Slice(target.ToFrom, list)))
			r.entries(0)
			if left > 0 {
				r.ok(err)
				same(r, "some launch failed", calls > 1, true)
				return
			}
			same(r, "line", r.panicked(err, "mapper", "divide by zero").Source, lineOf(countDown))
		}
	})
}

func TestMapperNamesAFieldTwice(t *testing.T) {
	type section struct {
		t      target.MapType
		lo, hi int
	}
	naming := func(sections ...section) *target.Mapper[buffer] {
		return target.NewMapper(func(b *buffer, parts *target.Parts) {
			for _, s := range sections {
				parts.Map(target.Attach(s.t, &b.data, s.lo, s.hi))
			}
		})
	}
	alloc, to, from := section{target.Alloc, 0, 3}, section{target.To, 0, 3}, section{target.From, 0, 3}
	onBoth(t, func(r *rig) {
		for what, mappers := range map[string][]*target.Mapper[buffer]{
			"each direction apart": {naming(alloc, from, to, alloc)},
			"a part and the whole": {naming(section{target.To, 1, 2}, section{target.ToFrom, 0, 3}, section{target.From, 0, 1})},
			"two mappers":          {naming(to), naming(from)},
		} {
			list := []buffer{newBuffer(0), newBuffer(0)}
			var clauses []target.Clause
			for _, m := range mappers {
				clauses = append(clauses, m.Apply(target.Slice(target.ToFrom, list)))
			}
			run(r, list, func(list []buffer) { increment(list[1].data) }, clauses...)
			same(r, what, list[1].data, []int{1, 2, 3, 3})
		}
		b := newBuffer(0)
		err := r.dev.Enter(naming(section{target.To, 0, 2}, section{target.From, 2, 4}).Apply(target.Var(target.To, &b)))
		same(r, "two sections are refused", errors.Is(err, target.ErrInvalid), true)
	})
}

func TestDeleteAmongAKernelsRawArguments(t *testing.T) {
	onBoth(t, func(r *rig) {
		for _, types := range [][]target.MapType{{target.Delete | target.From}, {target.Delete, target.From}, {target.From, target.Delete}} {
			x := count(0, 2)
			for range 2 {
				same(r, "enter", r.dev.Enter(target.Slice(target.To, x)), nil)
			}
			var args []target.Arg
			for _, t := range types {
				args = append(args, target.Arg{Base: unsafe.Pointer(&x[0]), Begin: unsafe.Pointer(&x[0]), Size: 2 * unsafe.Sizeof(x[0]), Type: t})
			}
			run(r, x, increment, target.Raw(args))
			same(r, "host", x, []int{1, 2})
			same(r, "present", target.IsPresent(r.dev, &x[0]), false)
		}
	})
}
