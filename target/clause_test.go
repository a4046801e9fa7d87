package target_test

import (
	"errors"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/target"
)

type wide struct {
	head   [64]int
	a      int32
	gap    int32
	b      float64
	values []int
	tail   [64]int
}

func TestMembers(t *testing.T) {
	onBoth(t, func(r *rig) {
		w := &wide{a: 1, gap: 2, b: 3, values: count(0, 2)}
		w.head[0], w.tail[63] = 4, 5
		want := *w
		want.b, want.values = 4, count(1, 2)
		run(r, w, func(there *wide) {
			for _, m := range r.dev.Mappings() {
				if m.Host == address(&w.a) {
					same(r, "size", m.Size, address(&w.tail)-address(&w.a))
				}
			}
			same(r, "present", []bool{target.IsPresent(r.dev, &w.head), target.IsPresent(r.dev, &w.gap)}, []bool{false, true})
			there.b += float64(there.a)
			increment(there.values)
			there.a, there.gap, there.head[0], there.tail[63] = -1, -1, -1, -1
		}, target.Member(w, target.Var(target.ToFrom, &w.values)), target.Member(w, target.Var(target.To, &w.a)),
			target.Member(w, target.Var(target.ToFrom, &w.b)))
		same(r, "host", *w, want)
	})
}

func TestMembersAcrossConstructs(t *testing.T) {
	onBoth(t, func(r *rig) {
		w := &wide{a: 1}
		members := func(mt target.MapType) []target.Clause {
			return []target.Clause{target.Member(w, target.Section(mt, w.head[:], 60, 62)), target.Member(w, target.Var(mt, &w.a))}
		}
		r.enter(members(target.To)...)
		r.entries(1)
		w.a = 2
		r.update(members(target.To)...)
		run(r, w, func(w *wide) { w.head[61] = int(w.a) })
		r.fails(r.dev.Enter(target.Var(target.To, w)), target.ErrOverlap)
		r.exit(members(target.From)...)
		same(r, "element", w.head[61], 2)
	})
}

func TestAttach(t *testing.T) {
	onBoth(t, func(r *rig) {
		v := &record{}
		r.enter(target.Var(target.To, v))
		v.values, v.best = count(0, 4), new(5)
		r.enter(target.Attach(target.To, &v.values, 0, 3), target.AttachVar(target.To, &v.best))
		r.update(target.Var(target.To, v)) // It must leave the attached references alone.
		run(r, v, func(v *record) {
			same(r, "len and cap", []int{len(v.values), cap(v.values)}, []int{3, 3})
			increment(v.values)
			*v.best++
		})
		r.exit(target.Attach(target.From, &v.values, 0, 3), target.AttachVar(target.From, &v.best))
		r.exit(target.Var(target.From, v))
		same(r, "host", v, &record{values: []int{1, 2, 3, 3}, best: new(6)})
	})
}

func TestAttachNeedsSomethingNewOrAlways(t *testing.T) {
	onBoth(t, func(r *rig) {
		v, s := &record{}, count(0, 4)
		length := func(v *record) int { return len(v.values) }
		r.enter(target.Var(target.To, v), target.Slice(target.To, s))
		v.values = s
		same(r, "both present", look(r, v, length, target.Attach(target.To, &v.values, 0, 4)), 0)
		same(r, "always", look(r, v, length, target.Attach(target.Always|target.To, &v.values, 0, 4)), 4)
		same(r, "not from 0", look(r, v, length, target.Attach(target.Always|target.To, &v.values, 1, 4)), 0)
		r.exit(target.Var(target.Release, v), target.Slice(target.Release, s))

		same(r, "without its struct", seen(r, s, target.Attach(target.To, &v.values, 0, 4)), s)
	})
}

func TestUseDevice(t *testing.T) {
	onBoth(t, func(r *rig) {
		host, number, absent := count(0, 4), 7, count(0, 2)
		s, p, unchanged := host[1:], &number, absent
		region, err := r.dev.Data(target.UseDevice(&s), target.UseDeviceVar(&p), target.UseDevice(&unchanged),
			target.Slice(target.ToFrom, host), target.Var(target.ToFrom, &number))
		r.ok(err)
		same(r, "addresses", []uintptr{address(&s[0]), address(p), address(&unchanged[0])},
			[]uintptr{address(target.MappedPtr(r.dev, &host[1])), address(target.MappedPtr(r.dev, &number)), address(&absent[0])})
		run(r, s, increment)
		run(r, p, func(p *int) { *p++ })
		r.entries(2)
		r.ok(region.End())
		same(r, "host", append(host, number), []int{0, 2, 3, 4, 8})
	})
}

func TestUseDeviceSection(t *testing.T) {
	onBoth(t, func(r *rig) {
		host := count(0, 8)
		found, absent := target.ViewOf(host), target.ViewOf(host)
		region, err := r.dev.Data(target.UseDeviceSection(&found, 3, 4), target.UseDeviceSection(&absent, 6, 8), target.Section(target.To, host, 2, 5))
		r.ok(err)
		part, lo := found.Mapped()
		same(r, "all of the mapping", fetch(r, r.dev, part), host[2:5])
		same(r, "first index and length", []int{lo, found.Len()}, []int{2, 8})
		same(r, "a miss", address(absent.At(0)), address(&host[0]))
		r.ok(region.End())
		r.entries(0)
	})
}

func TestOrNil(t *testing.T) {
	onBoth(t, func(r *rig) {
		host := count(0, 4)
		mapped, s, p := host[:2], host[2:], &host[3]
		region, err := r.dev.Data(target.UseDevice(&mapped).OrNil(), target.UseDevice(&s).OrNil().Named("s"),
			target.UseDeviceVar(&p).OrNil(), target.Slice(target.To, host[:2]))
		r.ok(err)
		same(r, "mapped", address(&mapped[0]), address(target.MappedPtr(r.dev, &host[0])))
		same(r, "absent", s == nil && p == nil, true)
		r.ok(region.End())
	})
}

func TestUseDeviceKeepsDataMapped(t *testing.T) {
	onBoth(t, func(r *rig) {
		host := count(0, 4)
		r.enter(target.Slice(target.To, host[:3]))
		s := host
		r.fails(errorOf(r.dev.Data(target.UseDevice(&s))), target.ErrPartlyMapped)
		same(r, "unchanged after the failure", address(&s[0]), address(&host[0]))

		s = host[:3]
		region, err := r.dev.Data(target.UseDevice(&s))
		r.ok(err)
		r.exit(target.Slice(target.Release, host[:3]))
		same(r, "device copy", fetch(r, r.dev, s), count(0, 3))
		r.ok(region.End())
	})
}

func TestUseDeviceOfAbsentDataReleasesNothing(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := count(0, 4)
		region, err := r.dev.Data(target.UseDevice(&s))
		r.ok(err)
		r.enter(target.Slice(target.To, s))
		r.ok(region.End())
		r.exit(target.Slice(target.Present|target.Release, s))
	})
}

func TestRegion(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := count(0, 4)
		clauses := []target.Clause{target.Slice(target.Hold|target.ToFrom, s)}
		region, err := r.dev.Data(clauses...)
		r.ok(err)
		clauses[0] = target.Clause{}
		r.exit(target.Slice(target.Delete, s))
		run(r, s, increment)
		same(r, "inside", s, count(0, 4))
		r.ok(region.End())
		same(r, "after", s, count(1, 4))

		r.enter(target.Slice(target.To, s))
		r.ok(region.End())
		r.ok(target.Region{}.End())
		r.exit(target.Slice(target.Present|target.Release, s))
	})
}

func TestFailedCopyBack(t *testing.T) {
	r, s := onFake(t), count(0, 4)
	r.breakCalls(fakegpu.Download)
	r.fails(launch(r.dev, s, increment), errInjected)
	region, err := r.dev.Data(target.Slice(target.ToFrom, s))
	r.ok(err)
	r.fails(region.End(), errInjected)
	r.entries(0)

	r.enter(target.Slice(target.To, s))
	run(r, s, increment)
	r.fails(r.dev.Exit(target.Slice(target.From, s)), errInjected)
	r.fake.Intercept(nil)
	r.exit(target.Slice(target.From, s))
	same(r, "after the second Exit", s, count(1, 4))
}

func TestRawArguments(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := count(0, 4)
		args := []target.Arg{{Base: unsafe.Pointer(&s[0]), Begin: unsafe.Pointer(&s[1]), Size: 2 * intSize, Type: target.ToFrom, Name: "s[1:3]"}}
		region, err := r.dev.Data(target.Raw(args))
		r.ok(err)
		same(r, "name", r.dev.Mappings()[0].Name, "s[1:3]")
		same(r, "address of the base", uintptr(args[0].Device), address(target.MappedPtr(r.dev, &s[1]))-intSize)
		run(r, s[1:3], increment)
		r.ok(region.End())
		same(r, "host", s, []int{0, 2, 3, 3})
	})
}

func TestBadClauses(t *testing.T) {
	r, s, w := onFake(t), count(0, 4), new(wide)
	var g target.Group
	enter, exit, update := r.dev.Enter, r.dev.Exit, r.dev.Update
	data := func(clauses ...target.Clause) error { return errorOf(r.dev.Data(clauses...)) }
	kernel := func(clauses ...target.Clause) error {
		return launch(r.dev, 0, func(int) { t.Error("it ran") }, clauses...)
	}
	memset := func(clauses ...target.Clause) error { return target.Memset(r.host, s, 1, clauses...) }
	wait := func(clauses ...target.Clause) error { return r.wait(&g, clauses...) }
	for _, c := range []struct {
		construct func(...target.Clause) error
		clause    target.Clause
		says      string
	}{
		{enter, target.Slice(target.From, s), `"from" cannot stand in Enter`},
		{enter, target.Slice(target.Delete, s), `"delete" cannot stand in Enter`},
		{enter, target.Slice(target.Hold|target.To, s), "ompx_hold"},
		{enter, target.Slice(target.FirstPrivate, s), "firstprivate"},
		{enter, target.Slice(target.DeviceAddr, s), "has_device_addr"},
		{enter, target.Slice(0x40, s), "0x40"},
		{enter, target.Slice(1<<40, s), "not a map type"},
		{exit, target.Slice(target.To, s), `"to" cannot stand in Exit`},
		{update, target.Slice(target.ToFrom, s), `"tofrom" cannot stand in Update`},
		{update, target.Slice(target.Alloc, s), `"alloc" cannot stand in Update`},
		{data, target.Slice(target.Delete, s), "cannot stand in Data"},
		{kernel, target.Slice(target.Private|target.From, s), "cannot stand in Launch"},
		{enter, target.Section(target.To, s, -1, 2), "[-1:2]"},
		{enter, target.Section(target.To, s, 3, 2), "[3:2]"},
		{enter, target.Section(target.To, s, 0, 5).Named("samples"), "samples"},
		{enter, target.Member(w, target.Slice(target.To, s)), "wide"},
		{enter, target.Member((*wide)(nil), target.Var(target.To, &w.a)), "wide"},
		{enter, target.Attach[int](target.To, nil, 0, 0), "nil field"},
		{enter, target.AttachVar[int](target.To, nil), "nil field"},
		{data, target.UseDevice[int](nil), "nil pointer"},
		{data, target.UseDeviceVar[int](nil), "nil pointer"},
		{data, target.UseDeviceSection[int](nil, 0, 0), "nil pointer"},
		{data, target.UseDeviceSection(new(target.ViewOf(s)), 2, 5), "[2:5]"},
		{data, target.Slice(target.To, s).OrNil(), "OrNil needs UseDevice"},
		{enter, target.UseDeviceSection(new(target.ViewOf(s)), 0, 1), "UseDeviceSection cannot stand in Enter"},
		{enter, target.UseDevice(&s), "UseDevice cannot stand in Enter"},
		{enter, target.Strided(target.To, s, target.Range{Hi: 4}), "Strided cannot stand in Enter"},
		{update, target.Strided(target.To, s), "needs a range"},
		{update, target.Strided(target.To, s, target.Range{Hi: 5}), "[0:5:0]"},
		{update, target.Strided(target.To, s, target.Range{Hi: 4, Step: -1}), "[0:4:-1]"},
		{update, target.Strided(target.To, s, target.Range{Hi: 4}, target.Range{Hi: 1}), "not an array"},
		{enter, target.Loop(1), "Loop cannot stand in Enter"},
		{kernel, target.Teams(-1), "Teams(-1)"},
		{kernel, target.Threads(-2), "Threads(-2)"},
		{kernel, target.ThreadLimit(-3), "ThreadLimit(-3)"},
		{kernel, target.NoWait(nil), "needs a group"},
		{data, target.NoWait(&g), "NoWait cannot stand in Data"},
		{kernel, target.Depend(target.In, s), "needs NoWait"},
		{wait, target.Depend(0, s), "kind of dependence"},
		{wait, target.Slice(target.To, s), "cannot stand in Wait"},
		{memset, target.Slice(target.To, s), "a map clause cannot"},
		{memset, target.If(false), "If cannot"},
		{enter, target.Raw([]target.Arg{{Size: 8}}), "nil"},
	} {
		r.fails(c.construct(target.Clause{}, c.clause), target.ErrInvalid, c.says)
	}
	same(r, "data", s, count(0, 4))
	same(r, "devices opened", r.fake.Calls(fakegpu.Open), 0)
}

func TestMapTypeString(t *testing.T) {
	for mt, want := range map[target.MapType]string{
		target.Alloc:                  "alloc",
		target.Present:                "present, alloc",
		target.Always | target.ToFrom: "always, tofrom",
		target.From | target.Delete:   "from, delete",
		target.FirstPrivate:           "firstprivate",
		target.Private:                "private",
		target.To | 0x40:              "to, 0x40",
	} {
		if got := mt.String(); got != want {
			t.Errorf("%#x is %q, want %q", uint64(mt), got, want)
		}
	}
}

func TestEmptyUpdateNeedsNothingPresent(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := &struct{ x []int }{count(0, 4)}
		same(r, "to", r.dev.Update(target.Section(target.Present|target.To, s.x, 1, 1)), nil)
		same(r, "an attached section", r.dev.Update(target.Attach(target.Present|target.From, &s.x, 1, 1)), nil)
		same(r, "one element", errors.Is(r.dev.Update(target.Section(target.Present|target.To, s.x, 1, 2)), target.ErrNotPresent), true)
		same(r, "a map", errors.Is(r.dev.Enter(target.Section(target.Present, s.x, 1, 1)), target.ErrNotPresent), true)
	})
}
