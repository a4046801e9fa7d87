package target_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/target"
)

// gate adds a task that ends with the error given to the function it returns.
func (r *rig) gate(g *target.Group, depends ...target.Clause) (open func(error)) {
	result := make(chan error, 1)
	r.ok(g.Go(func() error { return <-result }, depends...))
	return func(err error) { result <- err }
}

// A task that depends on a failed task is skipped, which reveals the dependence without any timing.
func TestDependences(t *testing.T) {
	s := count(0, 8)
	in := func(lo, hi int) target.Clause { return target.Depend(target.In, s[lo:hi]) }
	out := func(lo, hi int) target.Clause { return target.Depend(target.Out, s[lo:hi]) }
	for name, c := range map[string]struct {
		first, second target.Clause
		ordered       bool
	}{
		"read after write":  {out(0, 8), in(0, 8), true},
		"write after read":  {in(0, 8), out(0, 8), true},
		"write after write": {out(0, 8), target.Depend(target.InOut, s), true},
		"two reads":         {in(0, 8), in(0, 8), false},
		"overlap above":     {out(0, 5), in(4, 8), true},
		"overlap below":     {in(4, 8), out(0, 5), true},
		"inside":            {out(0, 8), target.DependVar(target.In, &s[3]), true},
		"around":            {out(3, 4), in(0, 8), true},
		"adjacent":          {out(0, 4), out(4, 8), false},
		"empty":             {out(0, 8), out(4, 4), false},
		"nil":               {target.DependVar[int](target.Out, nil), target.DependVar[int](target.Out, nil), false},
	} {
		t.Run(name, func(t *testing.T) {
			r := onGeneric(t)
			var g target.Group
			ran, open := make(chan struct{}), r.gate(&g, c.first)
			r.ok(g.Go(func() error { close(ran); return nil }, c.second))
			if !c.ordered {
				r.await("the independent task", ran)
			}
			open(errInjected)
			same(r, "error", errors.Is(r.wait(&g), errInjected), true)
			select {
			case <-ran:
				same(r, "ordered", false, c.ordered)
			default:
			}
		})
	}
}

func TestRandomTasksMatchSerialOrder(t *testing.T) {
	const size, tasks = 24, 120
	type params struct {
		in, out []int
		salt    int
	}
	mix := func(p params) {
		h := p.salt
		for _, v := range p.in {
			h = 31*h + v
		}
		for i := range p.out {
			p.out[i] = 17*p.out[i] + h
		}
	}
	k := target.NewKernel("mix", func(_ *target.Thread, p *params) { mix(*p) })
	onBoth(t, func(r *rig) {
		for seed := range uint64(10) {
			random := rand.New(rand.NewPCG(seed, 0))
			span := func() (lo, hi int) { lo = random.IntN(size); return lo, min(size, lo+1+random.IntN(6)) }
			s, wantHost, wantDevice := count(0, size), count(0, size), count(0, size)
			var g target.Group
			r.enter(target.Slice(target.To, s), target.NoWait(&g), target.Depend(target.Out, s))
			for salt := range tasks {
				a, b := span()
				c, d := span()
				p := params{s[a:b], s[c:d], salt}
				in, out := target.Depend(target.In, p.in), target.Depend(target.InOut, p.out)
				switch random.IntN(8) {
				case 0:
					r.ok(g.Go(func() error { mix(p); return nil }, in, out))
					mix(params{wantHost[a:b], wantHost[c:d], salt})
				case 1:
					r.update(target.Slice(target.To, p.out), target.NoWait(&g), out)
					copy(wantDevice[c:d], wantHost[c:d])
				case 2:
					r.update(target.Slice(target.From, p.out), target.NoWait(&g), out)
					copy(wantHost[c:d], wantDevice[c:d])
				default:
					r.ok(k.Launch(r.dev, p, target.NoWait(&g), in, out))
					mix(params{wantDevice[a:b], wantDevice[c:d], salt})
				}
			}
			r.ok(r.wait(&g))
			same(r, fmt.Sprint("host, seed ", seed), s, wantHost)
			r.exit(target.Slice(target.From, s))
			same(r, fmt.Sprint("device, seed ", seed), s, wantDevice)
		}
	})
}

func TestTaskCapturesAtTheDirective(t *testing.T) {
	type params struct {
		n               int
		copied, in, out []int
	}
	onAll(t, func(r *rig) {
		var g target.Group
		out := make([]int, 3)
		p := params{1, []int{2}, []int{3}, out}
		open := r.gate(&g, target.Depend(target.Out, out))
		clauses := []target.Clause{target.NoWait(&g), target.Depend(target.Out, out), target.Slice(target.FirstPrivate, p.copied)}
		run(r, p, func(p params) { copy(p.out, []int{p.n, p.copied[0], p.in[0]}) }, clauses...)
		p.n, p.copied[0], p.in[0], p.out = 10, 20, 30, nil
		clear(clauses)
		open(nil)
		r.ok(r.wait(&g))
		same(r, "a number, firstprivate data and mapped data", out, []int{1, 2, 30})
	})
}

func TestFailureSkipsDependents(t *testing.T) {
	onBoth(t, func(r *rig) {
		var g target.Group
		a, b, apart := count(0, 2), count(0, 2), count(0, 2)
		task := func(s []int, depends ...target.Clause) {
			run(r, s, increment, append(depends, target.NoWait(&g), target.Depend(target.Out, s))...)
		}
		failing := func() error {
			return r.dev.Enter(target.Slice(target.Present, a), target.NoWait(&g), target.Depend(target.Out, a))
		}
		r.ok(failing())
		task(a)
		task(b, target.Depend(target.In, a))
		task(apart)
		r.ok(r.wait(&g, target.Depend(target.In, apart)))
		r.fails(r.wait(&g, target.Depend(target.In, b)), target.ErrNotPresent)
		task(b) // What it depends on has failed before it was added.
		same(r, "file", r.fails(r.wait(&g), target.ErrNotPresent).Source.File, lineOf(failing).File)
		same(r, "data", [][]int{a, b, apart}, [][]int{{0, 1}, {0, 1}, {1, 2}})

		task(a) // Wait has collected the failure.
		r.ok(r.wait(&g))
		same(r, "data afterwards", a, count(1, 2))
	})
}

func TestWaitWithContext(t *testing.T) {
	onBoth(t, func(r *rig) {
		var g target.Group
		r.ok(r.wait(&g))
		s, apart := count(0, 2), count(0, 2)
		open := r.gate(&g, target.Depend(target.Out, s))
		run(r, s, increment, target.NoWait(&g), target.Depend(target.Out, s))
		run(r, apart, increment, target.NoWait(&g), target.Depend(target.Out, apart))
		r.ok(r.wait(&g, target.Depend(target.In, apart)))
		same(r, "what was waited for", apart, count(1, 2))

		ctx, cancel := context.WithCancel(r.Context())
		go cancel()
		same(r, "Wait", g.Wait(ctx), context.Canceled)
		same(r, "Wait with a dependence", g.Wait(ctx, target.Depend(target.In, s)), context.Canceled)
		open(nil)
		r.ok(r.wait(&g))
		same(r, "the tasks went on", s, count(1, 2))
	})
}

func TestGoexitInTask(t *testing.T) {
	r, s := onGeneric(t), count(0, 2)
	for _, add := range []func(*target.Group) error{
		func(g *target.Group) error {
			return g.Go(func() error { runtime.Goexit(); return nil }, target.Depend(target.Out, s))
		},
		func(g *target.Group) error {
			return launch(r.dev, s, func([]int) { runtime.Goexit() }, target.NoWait(g), target.Depend(target.Out, s))
		},
	} {
		var g target.Group
		r.ok(add(&g))
		run(r, s, increment, target.NoWait(&g), target.Depend(target.Out, s))
		r.fails(r.wait(&g), nil, "Goexit")
		same(r, "host", s, count(0, 2))
	}
}

// stall keeps the fake GPU from running a kernel until n events are recorded. It
// returns the number of times that the host had waited for a queue by then.
func (r *rig) stall(n int32) (waits *atomic.Int32) {
	var records atomic.Int32
	waits, recorded := new(atomic.Int32), make(chan struct{})
	r.fake.Intercept(func(c fakegpu.Call) error {
		switch {
		case c == fakegpu.Record && records.Add(1) == n:
			close(recorded)
		case c == fakegpu.Launch:
			r.await("the whole chain to be enqueued", recorded)
		case c == fakegpu.Wait && records.Load() < n:
			waits.Add(1)
		}
		return nil
	})
	return waits
}

func TestResidentChainIsEnqueuedBehindEvents(t *testing.T) {
	const length = 9
	r, digits := onFake(t), new(0)
	var g target.Group
	order := []target.Clause{target.NoWait(&g), target.DependVar(target.InOut, digits)}
	r.enter(target.Var(target.To, digits))
	waits := r.stall(length)
	for i := range length {
		run(r, digits, func(p *int) { *p = appendDigit(*p, i+1) }, order...)
	}
	r.exit(append(order, target.Var(target.From, digits))...)
	r.ok(r.wait(&g))
	same(r, "waits before all was enqueued", waits.Load(), 0)
	same(r, "result", *digits, 123456789)
	same(r, "downloads", r.fake.Calls(fakegpu.Download), 1)
}

// chain runs a kernel and then one that increments s, as dependent tasks on present
// data. The second, which takes the clauses, is added before the first can start.
func chain(r *rig, s []int, first func(*target.Thread, *[]int), clauses ...target.Clause) error {
	var g target.Group
	order := []target.Clause{target.NoWait(&g), target.Depend(target.InOut, s)}
	r.enter(target.Slice(target.To, s))
	defer r.exit(target.Slice(target.From, s))
	open := r.gate(&g, order[1])
	r.ok(target.NewKernel("first", func(t *target.Thread, s *[]int) {
		for range 100 { // The second kernel may be enqueued meanwhile.
			runtime.Gosched()
		}
		first(t, s)
	}).Launch(r.dev, s, order...))
	run(r, s, increment, append(clauses, order...)...)
	open(nil)
	return r.wait(&g)
}

func TestPanicSkipsChainedKernel(t *testing.T) {
	onBoth(t, func(r *rig) {
		for i := 0; i < 20 && !r.Failed(); i++ {
			s := count(0, 2)
			r.fails(chain(r, s, func(*target.Thread, *[]int) { panic(errInjected) }), errInjected)
			same(r, "data", s, count(0, 2))
		}
	})
}

func TestChainedKernelSeesReduction(t *testing.T) {
	// The operator yields so that a kernel which does not wait for it gets ahead.
	slowProduct := func(a, b int) int {
		for range 100 {
			runtime.Gosched()
		}
		return a * b
	}
	onBoth(t, func(r *rig) {
		for i := 0; i < 20 && !r.Failed(); i++ {
			s := []int{2, 2}
			scale := func(t *target.Thread, s *[]int) { target.ReduceSlice(t, *s, []int{10, 10}, slowProduct) }
			r.ok(chain(r, s, scale, target.Slice(target.To, count(0, i%2)))) // An upload makes the lazy queue run.
			same(r, "data", s, []int{21, 21})
		}
	})
}

func TestDeviceFailureInChain(t *testing.T) {
	for _, call := range []fakegpu.Call{fakegpu.Launch, fakegpu.Record} {
		r, s := onFake(t), count(0, 2)
		r.breakCalls(call)
		err := chain(r, s, func(_ *target.Thread, s *[]int) { increment(*s) })
		if call == fakegpu.Record { // Events are only a short cut.
			r.ok(err)
			same(r, "data without events", s, count(2, 2))
		} else {
			r.fails(err, errInjected, "kernel first")
			same(r, "data", s, count(0, 2))
		}
	}
}

func TestTasksAcrossDevices(t *testing.T) {
	onBoth(t, func(r *rig) {
		var g target.Group
		a, b := allocate[int](r, r.dev, target.DeviceMemory, 4), allocate[int](r, r.other, target.DeviceMemory, 4)
		result := make([]int, 4)
		order := []target.Clause{target.NoWait(&g), target.Depend(target.InOut, a)}
		open := r.gate(&g, order[1])
		r.ok(target.Memset(r.dev, a, 0, order...))
		run(r, a, increment, order...)
		r.ok(target.Copy(r.other, b, r.dev, a, order...))
		r.ok(launch(r.other, b, increment, order...))
		r.ok(target.Copy(r.host, result, r.other, b, order...))
		run(r, result, increment, append(order, target.If(false))...)
		open(nil)
		r.ok(r.wait(&g))
		same(r, "result", result, slices.Repeat([]int{3}, 4))
	})
}
