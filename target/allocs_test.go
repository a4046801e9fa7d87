package target_test

import (
	"errors"
	"testing"

	"github.com/omptarget-go/omptarget/target"
)

func TestPresentDataAllocatesNothing(t *testing.T) {
	if raceEnabled {
		t.Skip("the race detector makes sync.Pool drop what it is given")
	}
	type params struct {
		s   []int
		sum *int
	}
	r, s, sum, v := onGeneric(t), count(0, 1000), new(0), newRecord(1)
	p := params{s, sum}
	all := []target.Clause{target.Slice(target.Alloc, s), target.Var(target.Alloc, sum), target.Var(target.Alloc, v)}
	r.enter(all...)
	defer r.exit(all...)

	loop := target.NewKernel("loop", func(t *target.Thread, p *params) {
		lo, hi := t.Share(len(p.s))
		increment(p.s[lo:hi])
	})
	reduce := target.NewKernel("reduce", func(t *target.Thread, p *params) {
		lo, hi := t.Share(len(p.s))
		target.Reduce(t, p.sum, hi-lo, target.Sum)
	})
	deep := target.NewKernel("deep", func(_ *target.Thread, v **record) { (*v).bump() })
	view := target.NewKernel("view", func(_ *target.Thread, v *target.View[int]) { *v.At(5)++ })
	d := r.dev
	for name, construct := range map[string]func() error{
		"enter and exit": func() error {
			return errors.Join(d.Enter(target.Slice(target.To, s).Named("s")), d.Exit(target.Slice(target.From, s)))
		},
		"deep enter and exit": func() error {
			return errors.Join(d.Enter(target.Var(target.To, v)), d.Exit(target.Var(target.From, v)))
		},
		"region": func() error {
			region, err := d.Data(target.Slice(target.ToFrom, s))
			return errors.Join(err, region.End())
		},
		"update":      func() error { return d.Update(target.Slice(target.To, s), target.Var(target.From, sum)) },
		"launch":      func() error { return loop.Launch(d, p, target.Slice(target.ToFrom, s)) },
		"implicit":    func() error { return loop.Launch(d, p) },
		"loop":        func() error { return loop.Launch(d, p, target.Loop(len(s))) },
		"reduction":   func() error { return reduce.Launch(d, p, target.Loop(len(s))) },
		"threads":     func() error { return reduce.Launch(d, p, target.Teams(2), target.Threads(2)) },
		"deep launch": func() error { return deep.Launch(d, v) },
		"view":        func() error { return view.Launch(d, target.ViewOf(s), target.Section(target.To, s, 4, 8)) },
	} {
		if allocs := testing.AllocsPerRun(100, func() { r.ok(construct()) }); allocs != 0 {
			t.Errorf("%s: %v allocations", name, allocs)
		}
	}
}
