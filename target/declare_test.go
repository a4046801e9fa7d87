package target_test

import (
	"runtime"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/target"
)

func TestDeclaredVariableStartsFromItsInitialValue(t *testing.T) {
	onBoth(t, func(r *rig) {
		run(r, 0, func(int) {}) // One device is open before, and one opens after.
		v := newRecord(2)
		r.ok(r.rt.Declare(target.Var(target.To, v)))
		increment(v.values)
		*v = record{id: 50}
		runtime.GC()
		for _, d := range []*target.Device{r.dev, r.other} {
			r.ok(launch(d, v, func(v *record) { same(r, "on the device", v, newRecord(2)); v.bump() }))
			same(r, "host", v, &record{id: 50})
		}
	})
}

func TestDeclaredVariableIsNeverUnmapped(t *testing.T) {
	onBoth(t, func(r *rig) {
		rows := [][]int{{1}, {2}}
		r.ok(r.rt.Declare(target.Slice(target.To, rows)))
		same(r, "present before any construct", target.IsPresent(r.dev, &rows[1][0]), true)
		run(r, rows, incrementRows, target.Slice(target.ToFrom, rows))
		r.exit(target.Slice(target.Delete|target.From, rows))
		same(r, "host", rows, [][]int{{1}, {2}})
		r.update(target.Slice(target.From, rows))
		same(r, "after Update", rows, [][]int{{2}, {3}})
		rows[0] = []int{10, 20}
		run(r, rows, incrementRows, target.Slice(target.Always|target.ToFrom, rows))
		same(r, "after Always", rows, [][]int{{11, 21}, {4}})
		r.entries(3)
	})
}

func TestDeclaredVariableThatReachesAnother(t *testing.T) {
	for _, order := range []string{"pointee first", "pointer first"} {
		t.Run(order, func(t *testing.T) {
			r, table := onFake(t), &[2]int{1, 2}
			current := new(table[:])
			clauses := []target.Clause{target.Var(target.To, table), target.Var(target.To, current)}
			if order == "pointer first" {
				clauses[0], clauses[1] = clauses[1], clauses[0]
			}
			r.ok(r.rt.Declare(clauses[0]))
			r.ok(r.rt.Declare(clauses[1]))
			run(r, current, func(s *[]int) { increment(*s) })
			same(r, "device", seen(r, table[:]), []int{2, 3})
		})
	}
}

func TestBadDeclare(t *testing.T) {
	r, s := onFake(t), count(0, 4)
	for _, cl := range []target.Clause{{}, target.Slice(target.ToFrom, s), target.Section(target.To, s, 1, 1), target.Section(target.To, s, 0, 9), target.Teams(1)} {
		r.fails(r.rt.Declare(cl), target.ErrInvalid)
	}
	first := func() error { return r.rt.Declare(target.Slice(target.To, s[:2])) }
	r.ok(first())
	r.fails(r.rt.Declare(target.Slice(target.To, s[1:])), target.ErrInvalid, lineOf(first).String())
	same(r, "devices opened", r.fake.Calls(fakegpu.Open), 0)

	r.breakCalls(fakegpu.Upload)
	r.fails(launch(r.dev, s[:2], increment), errInjected)
	r.fake.Intercept(nil)
	s[0] = 99
	same(r, "the device at the second attempt", seen(r, s[:2]), count(0, 2))

	r.enter(target.Slice(target.To, s[2:]))
	r.ok(r.rt.Declare(target.Slice(target.To, s[2:])))
	r.fails(r.dev.Enter(), target.ErrInUse, "declared")
	r.exit(target.Slice(target.Release, s[2:]))
}

func TestRequire(t *testing.T) {
	r := onFake(t)
	r.fails(r.rt.Require(0x2), target.ErrInvalid, "0x2")
	for range 2 {
		r.ok(r.rt.Require(target.UnifiedAddress | target.DynamicAllocators))
	}
	r.fails(r.rt.Require(target.UnifiedSharedMemory), target.ErrInvalid, "consistently")
	s := count(0, 2)
	run(r, s, increment, target.Slice(target.To, s))
	same(r, "memory is still separate", s, count(0, 2))

	fake := fakegpu.New(t)
	fake.NoUnifiedMemory = true
	r = newRig(t, fake.Provider())
	r.ok(r.rt.Require(target.UnifiedSharedMemory))
	r.fails(launch(r.dev, s, increment), target.ErrNoDevice, "unified shared memory")
}

func TestUnifiedSharedMemory(t *testing.T) {
	onBoth(t, func(r *rig) {
		r.ok(r.rt.Require(target.UnifiedSharedMemory))
		v, s := newRecord(1), count(0, 4)
		r.ok(r.rt.Declare(target.Var(target.To, v)))
		r.enter(target.Slice(target.To, s))
		r.entries(0)
		run(r, v, (*record).bump)
		run(r, s, increment, target.Slice(target.Present|target.To, s))
		run(r, target.ViewOf(s), func(v target.View[int]) { *v.At(0) = 10 }, target.Section(target.To, s, 2, 3))
		same(r, "in place", [][]int{v.values, s}, [][]int{{2, 3, 4}, {10, 2, 3, 4}})
		same(r, "accessible and present", []bool{target.IsAccessible(r.dev, s), target.IsPresent(r.dev, &s[0])}, []bool{true, false})

		r.enter(target.Slice(target.Close|target.To, s))
		run(r, s, increment)
		same(r, "under Close", s, []int{10, 2, 3, 4})
		r.exit(target.Slice(target.From, s))
		same(r, "after Close", s, []int{11, 3, 4, 5})
	})
}
