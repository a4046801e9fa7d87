package target_test

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/omptarget-go/omptarget/target"
)

// spread runs body as a kernel without parameters.
func spread(d *target.Device, body func(*target.Thread), clauses ...target.Clause) error {
	return target.NewKernel("spread", func(t *target.Thread, _ *struct{}) { body(t) }).Launch(d, struct{}{}, clauses...)
}

// The fake GPU prefers 3 teams of 2 threads, and allows 64 teams of 8.
func TestLaunchSize(t *testing.T) {
	type list = []target.Clause
	for name, c := range map[string]struct {
		clauses               list
		envTeams, envLimit    int
		teams, threads, limit int
	}{
		"plain":                  {nil, 0, 0, 1, 1, 8},
		"plain ignores settings": {nil, 5, 0, 1, 1, 8},
		"teams":                  {list{target.Teams(5)}, 0, 0, 5, 1, 8},
		"auto teams":             {list{target.Teams(target.Auto)}, 0, 0, 3, 1, 8},
		"threads":                {list{target.Threads(3)}, 0, 0, 1, 3, 8},
		"auto threads":           {list{target.Threads(target.Auto)}, 0, 0, 1, 2, 8},
		"too many":               {list{target.Teams(math.MaxInt), target.Threads(math.MaxInt)}, 0, 0, 64, 8, 8},
		"long loop":              {list{target.Loop(math.MaxInt)}, 0, 0, 3, 2, 8},
		"short loop":             {list{target.Loop(3)}, 0, 0, 2, 2, 8},
		"empty loop":             {list{target.Loop(0)}, 0, 0, 1, 2, 8},
		"loop with sizes":        {list{target.Loop(100), target.Teams(7), target.Threads(5)}, 0, 0, 7, 5, 8},
		"thread limit":           {list{target.Threads(6), target.ThreadLimit(4)}, 0, 0, 1, 4, 4},
		"OMP_NUM_TEAMS":          {list{target.Loop(100)}, 5, 0, 5, 2, 8},
		"OMP_TEAMS_THREAD_LIMIT": {list{target.Loop(100)}, 0, 1, 3, 1, 1},
		"clauses beat settings":  {list{target.Teams(2), target.Threads(8), target.ThreadLimit(6)}, 5, 3, 2, 6, 6},
	} {
		t.Run(name, func(t *testing.T) {
			r := onFake(t, func(cfg *target.Config) { cfg.NumTeams, cfg.TeamsThreadLimit = c.envTeams, c.envLimit })
			calls := make([]atomic.Int32, c.teams*c.threads)
			r.ok(spread(r.dev, func(t *target.Thread) {
				same(r, "teams, threads and limit", []int{t.NumTeams(), t.NumThreads(), t.ThreadLimit()}, []int{c.teams, c.threads, c.limit})
				calls[t.TeamNum()*c.threads+t.ThreadNum()].Add(1)
			}, c.clauses...))
			for i := range calls {
				same(r, fmt.Sprint("calls of thread ", i), calls[i].Load(), 1)
			}
		})
	}
}

func TestShareCoversEachIterationOnce(t *testing.T) {
	k := target.NewKernel("share", func(t *target.Thread, s *[]int) {
		lo, hi := t.Share(len(*s))
		if most := len(*s)/(t.NumTeams()*t.NumThreads()) + 1; hi-lo > most {
			panic(fmt.Sprintf("a share of %d, want at most %d", hi-lo, most))
		}
		increment((*s)[lo:hi])
	})
	onAll(t, func(r *rig) {
		for _, n := range []int{0, 1, 7, 1000} {
			for _, size := range [][2]int{{target.Auto, target.Auto}, {1, 1}, {5, 3}, {2, 8}, {9, 1}} {
				s := count(0, n)
				r.ok(k.Launch(r.dev, s, target.Loop(n), target.Teams(size[0]), target.Threads(size[1])))
				same(r, fmt.Sprint(n, " iterations in ", size), s, count(1, n))
			}
		}
	})
}

func TestForOfExtremeRanges(t *testing.T) {
	r := onGeneric(t)
	for _, loop := range [][2]int{{-5, 6}, {math.MinInt, math.MaxInt}, {math.MaxInt - 1, math.MaxInt}, {4, 4}, {4, -4}} {
		var lo, hi [3]int
		r.ok(spread(r.dev, func(t *target.Thread) { lo[t.ThreadNum()], hi[t.ThreadNum()] = t.For(loop[0], loop[1]) }, target.Threads(3)))
		same(r, fmt.Sprint("bounds of ", loop), append(lo[:], max(loop[0], loop[1])), append([]int{loop[0]}, hi[:]...))
		same(r, fmt.Sprint("order in ", loop), slices.IsSorted(append(lo[:], hi[2])), true)
	}
}

func TestParallel(t *testing.T) {
	k := target.NewKernel("parallel", func(t *target.Thread, s *[]int) {
		begin, end := t.Distribute(len(*s))
		for _, n := range []int{3, 1, target.Auto, 100} {
			t.Parallel(n, func(inner *target.Thread) {
				if inner.TeamNum() != t.TeamNum() || n != target.Auto && inner.NumThreads() != min(n, 4) {
					panic(fmt.Sprintf("Parallel(%d) has %d threads of team %d", n, inner.NumThreads(), inner.TeamNum()))
				}
				lo, hi := inner.For(begin, end)
				if inner.NumThreads() == 1 {
					increment((*s)[lo:hi])
					return
				}
				inner.Parallel(5, func(nested *target.Thread) {
					nested.Barrier()
					increment((*s)[lo:hi]) // once, as it has one thread
				})
			})
		}
	})
	onAll(t, func(r *rig) {
		s := count(0, 50)
		r.ok(k.Launch(r.dev, s, target.Teams(3), target.ThreadLimit(4)))
		same(r, "data", s, count(4, 50))
		r.fails(spread(r.dev, func(t *target.Thread) { t.Parallel(-1, func(*target.Thread) {}) }), target.ErrInvalid, "Parallel(-1)")
	})
}

func TestBarrier(t *testing.T) {
	const teams, threads, rounds = 3, 5, 23
	rotate := target.NewKernel("rotate", func(t *target.Thread, s *[]int) {
		own := (*s)[t.TeamNum()*threads:][:threads]
		for range rounds {
			next := own[(t.ThreadNum()+1)%threads]
			t.Barrier()
			own[t.ThreadNum()] = next
			t.Barrier()
		}
	})
	onAll(t, func(r *rig) {
		s := count(0, teams*threads)
		r.ok(rotate.Launch(r.dev, s, target.Teams(teams), target.Threads(threads)))
		for i, v := range s {
			same(r, fmt.Sprint("element ", i), v, i/threads*threads+(i+rounds)%threads)
		}

		var passed atomic.Int32
		r.ok(spread(r.dev, func(t *target.Thread) {
			for range t.ThreadNum() { // Those that have ended are not waited for.
				t.Barrier()
				passed.Add(1)
			}
		}, target.Threads(4)))
		same(r, "barriers passed", passed.Load(), 6)
	})
}

func TestKernelUsesAllCores(t *testing.T) {
	r, cores := onGeneric(t), runtime.GOMAXPROCS(0)
	var running atomic.Int64
	var met atomic.Bool
	k := target.NewKernel("linger", func(*target.Thread, *int) {
		defer running.Add(-1)
		if running.Add(1) == int64(cores) {
			met.Store(true)
		}
		for i := 0; i < 20 && !met.Load(); i++ { // Teams must not wait for each other for ever.
			time.Sleep(time.Millisecond)
		}
	})
	for deadline := time.Now().Add(patience); !met.Load(); {
		if time.Now().After(deadline) {
			t.Fatalf("%d teams never ran at once", cores)
		}
		r.ok(k.Launch(r.dev, 0, target.Loop(1<<20)))
	}
}

func TestKernelFromManyGoroutines(t *testing.T) {
	type params struct{ shared, own []int }
	k := target.NewKernel("add", func(t *target.Thread, p *params) {
		for lo, hi := t.Share(len(p.own)); lo < hi; lo++ {
			p.own[lo] += p.shared[lo]
		}
	})
	onBoth(t, func(r *rig) {
		ones := slices.Repeat([]int{1}, 64)
		var wg sync.WaitGroup
		for i := range 4 {
			wg.Go(func() {
				own := count(i, 64)
				for range 50 {
					same(r, "error", k.Launch(r.dev, params{ones, own}, target.Loop(64), target.Slice(target.To, ones)), nil)
				}
				same(r, "result", own, count(i+50, 64))
			})
		}
		wg.Wait()
	})
}

func TestPrivateData(t *testing.T) {
	type params struct {
		array          [2]int
		blank, copied  []int
		inside, shared []int
		section        target.View[int]
	}
	onAll(t, func(r *rig) {
		blank, copied, shared, whole := count(1, 3), count(1, 3), count(1, 3), count(1, 4)
		p := params{[2]int{1, 2}, blank, copied, copied[1:], shared, target.ViewOf(whole)}
		for range 2 { // The second launch gets recycled memory.
			run(r, p, func(p params) {
				same(r, "at the start", [][]int{p.array[:], p.blank, p.copied, {*p.section.At(2)}}, [][]int{{1, 2}, {0, 0, 0}, {1, 2, 3}, {3}})
				incrementRows([][]int{p.array[:], p.blank, p.inside, p.shared})
				*p.section.At(2) = -1
				same(r, "a part of a private slice", p.copied, []int{1, 3, 4})
			}, target.Slice(target.Private, blank), target.Slice(target.FirstPrivate, copied), target.Section(target.FirstPrivate, whole, 2, 3))
		}
		same(r, "host", [][]int{blank, copied, shared, whole}, [][]int{{1, 2, 3}, {1, 2, 3}, {3, 4, 5}, {1, 2, 3, 4}})
	})
}

func TestFirstPrivateOfPresentData(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := count(0, 3)
		r.enter(target.Slice(target.To, s))
		increment(s)
		run(r, s, func(s []int) { same(r, "the host's values", s, count(1, 3)); clear(s) }, target.Slice(target.FirstPrivate, s))
		r.exit(target.Slice(target.From, s))
		same(r, "the mapped copy", s, count(0, 3))
	})
}

func TestConstructsOnTheHost(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := count(0, 3)
		var where *target.Device
		k := target.NewKernel("where", func(t *target.Thread, s *[]int) { where = t.Device(); increment(*s) })
		for _, c := range []struct {
			on, want *target.Device
			offload  bool
			first    int
		}{{r.dev, r.dev, true, 0}, {r.dev, r.host, false, 1}, {r.host, r.host, true, 2}} {
			r.ok(k.Launch(c.on, s, target.If(c.offload), target.Slice(target.To, s)))
			same(r, "ran in the right place", where == c.want, true)
			same(r, "host", s, count(c.first, 3))
		}
		r.enter(target.Slice(target.To, s), target.If(false))
		r.ok(r.host.Enter(target.Slice(target.Present|target.To, s)))
		region, err := r.dev.Data(target.If(false), target.Slice(target.ToFrom, s))
		r.ok(err)
		r.entries(0)
		r.enter(target.Slice(target.To, s))
		r.ok(region.End())
		r.exit(target.Slice(target.Present|target.Release, s))
	})
}

func TestDeviceMemoryAsParameter(t *testing.T) {
	onBoth(t, func(r *rig) {
		for _, kind := range kinds {
			s := allocate[int](r, r.dev, kind, 4)
			r.ok(target.Copy(r.dev, s, r.host, count(0, 4)))
			run(r, s[1:], func(there []int) {
				same(r, fmt.Sprint(kind, " memory is used in place"), &there[0] == &s[1], kind != target.HostMemory)
				increment(there)
			})
			run(r, target.ViewOf(s), func(v target.View[int]) { *v.At(0)++ })
			run(r, [][]int{s}, incrementRows)
			run(r, s, increment, target.Slice(target.DeviceAddr, s))
			same(r, fmt.Sprint(kind, " memory"), fetch(r, r.dev, s), count(3, 4))
		}

		host := count(0, 4)
		r.enter(target.Slice(target.To, host))
		run(r, target.MappedSlice(r.dev, host), increment)
		r.exit(target.Slice(target.From, host))
		same(r, "through MappedSlice", host, count(1, 4))
	})
}

func TestImplicitClauseForDeviceMemory(t *testing.T) {
	type point struct{ X, Y int }
	onBoth(t, func(r *rig) {
		s := allocate[int](r, r.dev, target.DeviceMemory, 4)
		r.ok(target.Copy(r.dev, s, r.host, count(0, 4)))
		run(r, [2][]int{s, s}, func(both [2][]int) { increment(both[0]); increment(both[1]) }, target.Slice(target.ToFrom|target.Implicit, s))
		same(r, "a slice", fetch(r, r.dev, s), count(2, 4))

		p := &allocate[point](r, r.dev, target.DeviceMemory, 1)[0]
		run(r, p, func(there *point) { same(r, "a narrowed pointer is used in place", there == p, true) },
			target.Var(target.ToFrom|target.Implicit, p).Only(target.NewUses("X", "Y")))
		r.entries(0)
	})
}

func TestBadDeviceMemoryAsParameter(t *testing.T) {
	onBoth(t, func(r *rig) {
		allocate[int](r, r.dev, target.DeviceMemory, 4) // It keeps the pool's slab in use.
		freed, err := target.Allocate[int](r.dev, target.DeviceMemory, 4)
		r.ok(err)
		r.ok(target.Free(r.dev, freed))
		r.fails(launch(r.dev, freed, increment), target.ErrNotAllocated)
		r.fails(launch(r.dev, allocate[int](r, r.other, target.DeviceMemory, 4), increment), target.ErrNotAllocated, "device 1")
	})
}

// The host cannot read a GPU's memory, so mapping it would crash the process there.
func TestDeviceMemoryCannotBeMapped(t *testing.T) {
	for name, use := range map[string]func(*rig, []int) error{
		"clause":  func(r *rig, s []int) error { return launch(r.dev, s, increment, target.Slice(target.ToFrom, s)) },
		"reached": func(r *rig, s []int) error { return launch(r.dev, [][]int{s}, incrementRows) },
	} {
		t.Run(name, func(t *testing.T) {
			r := onFake(t)
			r.fails(use(r, allocate[int](r, r.other, target.DeviceMemory, 4)), nil, "device 1")
		})
	}
}
