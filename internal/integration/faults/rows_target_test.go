//go:build unix

package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"unsafe"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

const huge = math.MaxInt

var noRuntimes = []*target.Runtime{nil, new(target.Runtime)}

var runtimeRows = rows{
	"target: New": func(p *probe) {
		with := func(change func(*target.Config)) error {
			cfg := target.Config{Config: envcfg.Default()}
			change(&cfg)
			return errorOf(target.New(cfg))
		}
		p.ok(errorOf(target.New(target.Config{})))
		p.invalid(with(func(c *target.Config) { c.GenericDevices = huge }), "OMPGO_GENERIC_DEVICES")
		p.invalid(with(func(c *target.Config) { c.NumTeams = -1 }), "OMP_NUM_TEAMS")
		p.invalid(with(func(c *target.Config) { c.Plugins = []string{"absent"} }), `no plugin "absent"`)
		p.invalid(with(func(c *target.Config) { c.Providers = []rtl.Provider{{Name: "empty"}} }), "no New function")
		r, err := target.New(target.Config{Providers: []rtl.Provider{{New: func(envcfg.Config) rtl.Plugin { return nil }}}})
		p.ok(err)
		p.fails(r.Plugins()[0].Reason, nil, "returned nil")
	},
	"target: Runtime.Device Runtime.SetDefaultDevice Runtime.DefaultDevice": func(p *probe) {
		for _, num := range []int{-2, 3, huge, math.MinInt} {
			p.fails(errorOf(p.Device(num)), target.ErrNoDevice, fmt.Sprint(num))
			p.fails(p.SetDefaultDevice(num), target.ErrNoDevice, fmt.Sprint(num))
		}
		p.badRuntimes(func(r *target.Runtime) error { return errorOf(r.Device(0)) })
		p.badRuntimes(func(r *target.Runtime) error { return errorOf(r.DefaultDevice()) })
		p.badRuntimes(func(r *target.Runtime) error { return r.SetDefaultDevice(0) })
	},
	"target: Runtime.Host Runtime.NumDevices Runtime.Plugins Runtime.DeviceByUID Runtime.SetInfo": func(p *probe) {
		for _, r := range noRuntimes {
			r.SetInfo(math.MaxUint32)
			d, found := r.DeviceByUID("")
			answers(p, []any{r.Host(), r.NumDevices(), r.Plugins(), d, found}, "[<nil> 0 [] <nil> false]")
		}
	},
	"target: Runtime.Close": func(p *probe) {
		p.badRuntimes((*target.Runtime).Close)
		p.ok(p.closed.Close())
	},
	"target: Runtime.DumpTables": func(p *probe) {
		p.badRuntimes(func(r *target.Runtime) error { return r.DumpTables(io.Discard) })
		p.invalid(p.DumpTables(nil), "writer is nil")
	},
	"target: Runtime.Require": func(p *probe) {
		p.badRuntimes(func(r *target.Runtime) error { return r.Require(0) })
		p.invalid(p.Require(math.MaxUint32), "requirements")
		p.fails(p.closed.Require(0), target.ErrClosed, "")
	},
	"target: Device.Num Device.IsHost Device.Info Device.Mappings Device.Pinned Device.PoolStats": func(p *probe) {
		for _, d := range []*target.Device{nil, new(target.Device)} {
			answers(p, []any{d.Num(), d.IsHost(), d.Info() == rtl.Info{}}, "[-2 false true]")
		}
		for _, d := range []*target.Device{nil, new(target.Device), p.closed.dev} {
			answers(p, []any{d.Mappings(), d.Pinned(), d.PoolStats(target.DeviceMemory).Blocks}, "[[] [] 0]")
		}
		answers(p, p.dev.PoolStats(math.MaxUint8).Blocks, "0")
	},
	"target: Device.Trim": func(p *probe) { p.badDevices((*target.Device).Trim) },
	"target: Group.Go Group.Wait NoWait": func(p *probe) {
		var g, none *target.Group = new(target.Group), nil
		var noContext context.Context
		work := func() error { return nil }
		p.invalid(g.Go(nil), "needs a function")
		p.invalid(g.Go(work, target.Slice(target.To, p.host)), "cannot stand")
		p.invalid(none.Go(work), "needs a group")
		p.invalid(none.Wait(p.Context()), "needs a group")
		p.invalid(g.Wait(noContext), "needs a context")
		p.invalid(g.Wait(p.Context(), target.Loop(1)), "cannot stand")
		p.invalid(p.dev.Enter(target.NoWait(nil)), "needs a group")
		p.badDevices(func(d *target.Device) error { return errors.Join(d.Enter(target.NoWait(g)), g.Wait(p.Context())) })
	},
	"target: Context StoreError Thread.Poll": func(p *probe) {
		var noContext context.Context
		p.invalid(p.dev.Enter(target.Context(noContext)), "the context is nil")
		p.invalid(p.dev.Enter(target.NoWait(new(target.Group)), target.StoreError(nil)), "needs a variable")
		for _, t := range []*target.Thread{nil, {}} { // A check of its own would keep Poll from being inlined.
			p.panics(t.Poll, "nil pointer dereference")
		}
	},
	"target: Depend DependVar": func(p *probe) {
		var g target.Group
		p.invalid(g.Wait(p.Context(), target.Depend(0, p.host)), "not a kind of dependence")
		p.invalid(g.Wait(p.Context(), target.DependVar(math.MaxUint8, &g)), "not a kind of dependence")
		p.ok(g.Wait(p.Context(), target.Depend[int](target.In, nil), target.DependVar[int](target.Out, nil), target.Depend(target.In, p.freed)))
	},
	"target: MapType.String": func(p *probe) { answers(p, target.MapType(1<<63), "0x8000000000000000") },
	"target: OutOfMemoryError.Error OutOfMemoryError.Unwrap PanicError.Error PanicError.Unwrap": func(p *probe) {
		p.fails(new(target.OutOfMemoryError), nil, "asked for 0")
		p.fails(new(target.PanicError), nil, "an unknown line")
		p.ok(errors.Join(new(target.OutOfMemoryError).Unwrap(), new(target.PanicError).Unwrap()))
	},
}

// begins checks each construct that maps data on a clause.
func (p *probe) begins(cl target.Clause, check func(error)) {
	p.Helper()
	check(p.dev.Enter(cl))
	check(p.dev.Enter(target.Slice(target.To, p.mapped), target.Slice(target.To, p.host), cl))
	check(errorOf(p.dev.Data(cl)))
	check(p.add.Launch(p.dev, params{}, cl))
}

// refuses checks that every construct refuses a clause.
func (p *probe) refuses(cl target.Clause, words string) {
	p.Helper()
	p.begins(cl, func(err error) { p.Helper(); p.invalid(err, words) })
	p.invalid(p.dev.Exit(cl), words)
	p.invalid(p.dev.Update(cl), words)
	p.invalid(p.Host().Enter(cl), words)
}

var constructRows = rows{
	"target: Device.Enter Device.Exit Device.Update Device.Data Region.End": func(p *probe) {
		to := target.Slice(target.To, p.host)
		p.badDevices(func(d *target.Device) error { return d.Enter(to) })
		p.badDevices(func(d *target.Device) error { return d.Exit(target.Slice(target.From, p.host)) })
		p.badDevices(func(d *target.Device) error { return d.Update(to, target.If(false)) })
		p.badDevices(func(d *target.Device) error { return errorOf(d.Data(to)) })
		p.badHostMemory(target.ErrNotHostMemory, func(s []int64) error { return p.dev.Enter(target.Slice(target.To, s)) })
		p.badHostMemory(target.ErrNotHostMemory, func(s []int64) error { return errorOf(p.dev.Data(to, target.Slice(target.To, s))) })
		for _, s := range [][]int64{p.own, p.ofOtherRuntime, p.freed, p.freedPinned} {
			p.fails(p.dev.Exit(target.Slice(target.Present|target.From, s)), target.ErrNotPresent, "")
			p.fails(p.dev.Update(target.Slice(target.Present|target.To, s)), target.ErrNotPresent, "")
		}
		p.fails(p.peer.Exit(target.Slice(target.Present|target.From, p.mapped)), target.ErrNotPresent, "device 1")
		region, err := p.elsewhere.dev.Data(to)
		p.ok(errors.Join(err, target.Region{}.End(), p.dev.Enter(target.Clause{}), p.elsewhere.Close()))
		p.fails(region.End(), target.ErrClosed, "")
		p.ok(region.End())
	},
	"target: Slice Var String": func(p *probe) {
		p.refuses(target.Slice(math.MaxUint64, p.host), "not a map type")
		p.refuses(target.Var(0x4000, &p.host[0]), "map type")
		p.refuses(target.String(1<<20, "text"), "not a map type")
		p.ok(p.dev.Enter(target.Slice[int](target.To, nil), target.Var[int](target.To, nil), target.Slice(target.To, make([]struct{}, huge))))
		// What a value reaches is checked like a clause, and a device's copy of a value is not read.
		p.freedHostMemory(func(s []int64) error { return p.dev.Enter(target.Var(target.To, &node{Row: s})) })
		p.fails(p.dev.Enter(target.Var(target.To, &node{Row: p.ofPeer})), target.ErrNotHostMemory, "device 1")
		value := &node{Row: p.host}
		p.ok(p.dev.Enter(target.Var(target.To, value)))
		p.fails(p.peer.Enter(target.Var(target.To, target.MappedPtr(p.dev, value))), target.ErrNotHostMemory, "device 0")
		var g target.Group
		p.ok(p.add.Launch(p.peer, params{}, target.Var(target.Implicit|target.To, target.MappedPtr(p.dev, value)), target.NoWait(&g)))
		p.fails(g.Wait(p.Context()), target.ErrNotHostMemory, "device 0")
		p.ok(p.dev.Exit(target.Var(target.Release, value)))
	},
	"target: Section Attach AttachVar": func(p *probe) {
		for _, r := range [][2]int{{-1, 1}, {2, 1}, {0, huge}, {math.MinInt, huge}} {
			p.refuses(target.Section(target.To, p.host, r[0], r[1]), "out of range")
			p.refuses(target.Attach(target.To, &p.host, r[0], r[1]), "out of range")
		}
		p.refuses(target.Section[int](target.To, nil, 0, 1), "out of range")
		p.refuses(target.Attach[int](target.To, nil, 0, 0), "nil field")
		p.refuses(target.AttachVar[int](target.To, nil), "nil field")
		p.badHostMemory(target.ErrNotHostMemory, func(s []int64) error { return p.dev.Enter(target.Attach(target.To, &s, 1, 2)) })
	},
	"target: Member": func(p *probe) {
		p.refuses(target.Member[node](nil, target.Slice(target.To, p.host)), "inside the")
		p.refuses(target.Member(new(node), target.Slice(target.To, p.host)), "inside the")
		p.refuses(target.Member(new(node), target.Loop(1)), "inside the")
	},
	"target: Strided": func(p *probe) {
		p.refuses(target.Strided(target.To, p.mapped), "needs a range")
		p.refuses(target.Strided(target.To, p.mapped, target.Range{}, target.Range{}), "not an array")
		for _, r := range []target.Range{{Lo: -1}, {Lo: 2, Hi: 1}, {Hi: huge}, {Hi: 2, Step: -1}} {
			p.refuses(target.Strided(target.To, p.mapped, r), "not within")
		}
		p.ok(p.dev.Update(target.Strided(target.To, p.mapped, target.Range{Hi: length, Step: huge}), target.Strided[int](target.To, nil, target.Range{})))
		p.ok(p.dev.Update(target.Strided(target.To, make([]struct{}, huge), target.Range{Hi: huge, Step: 2})))
	},
	"target: UseDevice UseDeviceVar UseDeviceSection Clause.OrNil": func(p *probe) {
		p.refuses(target.UseDevice[int](nil), "nil pointer")
		p.refuses(target.UseDeviceVar[int](nil).OrNil(), "nil pointer")
		p.refuses(target.UseDeviceSection[int](nil, 0, 0), "nil pointer")
		p.refuses(target.UseDeviceSection(new(target.ViewOf(p.mapped)), -1, huge), "out of range")
		p.refuses(target.UseDeviceSection(new(target.View[int]), 0, 1), "out of range")
		p.refuses(target.Slice(target.To, p.host).OrNil(), "OrNil needs")
		p.invalid(p.dev.Enter(target.UseDevice(&p.mapped)), "cannot stand")
	},
	"target: At If Clause.Named": func(p *probe) {
		p.ok(p.dev.Enter(target.At(nil), target.Clause{}.Named("nothing"), target.If(true)))
		p.invalid(p.dev.Enter(target.At(&target.Source{Line: -1}), target.Loop(1).Named("")), "an unknown line")
		p.invalid(target.Memset(p.dev, p.own, 0, target.If(false)), "If cannot stand")
	},
	"target: NewUses Clause.Only": func(p *probe) {
		value := target.Var(target.ToFrom, new(node))
		p.refuses(value.Only(nil), "and its uses")
		p.refuses(target.Loop(1).Only(new(target.Uses)), "Only needs")
		p.refuses(value.Only(target.NewUses("Absent", "Row")), "no field Absent")
		p.ok(p.add.Launch(p.dev, params{}, value.Only(new(target.Uses))))
		p.badHostMemory(target.ErrNotHostMemory, func(s []int64) error {
			return p.add.Launch(p.dev, params{}, target.Slice(target.To, s).Only(target.NewUses(".", "")))
		})
	},
	"target: NewMapper Mapper.Apply Mapper.Declare Parts.Map": func(p *probe) {
		type undeclared struct{ Row []int64 }
		value := target.Var(target.To, new(undeclared))
		for _, m := range []*target.Mapper[undeclared]{nil, {}, target.NewMapper[undeclared](nil)} {
			p.refuses(m.Apply(value), "has no function")
			p.invalid(m.Declare(), "has no function")
		}
		p.refuses(rowMapper.Apply(value), "elements of that type")
		p.refuses(rowMapper.Apply(target.Loop(1)), "elements of that type")
		var kept *target.Parts
		outside := target.NewMapper(func(_ *undeclared, parts *target.Parts) {
			kept = parts
			parts.Map(target.Slice(target.To, p.host))
		})
		p.begins(outside.Apply(value), func(err error) { p.invalid(err, "outside the element") })
		for _, parts := range []*target.Parts{nil, {}, kept} {
			p.panics(func() { parts.Map(value) }, "outside a mapper")
		}
	},
	"target: Raw": func(p *probe) {
		begin := unsafe.Pointer(&p.mapped[0])
		raw := func(args ...target.Arg) target.Clause { return target.Raw(args) }
		p.ok(p.dev.Enter(target.Raw(nil), raw(target.Arg{})))
		p.refuses(raw(target.Arg{Size: 8, Type: target.To}), "address is nil")
		p.refuses(raw(target.Arg{Begin: begin, Size: math.MaxUint, Type: target.To}), "out of range")
		p.refuses(raw(target.Arg{Begin: begin, Size: 8, Type: 0x10}), "nil address")
		endless := make([]target.Arg, 1)
		endless[0].Components = endless
		p.refuses(target.Raw(endless), "nested")
		for _, dims := range [][]target.Dimension{{{Count: huge, Stride: 16}}, {{Count: huge}, {Count: huge}}, {{Count: 3, Stride: huge}}} {
			p.invalid(p.dev.Update(raw(target.Arg{Begin: begin, Size: 8, Type: target.To, Dims: dims})), "out of range")
		}
		p.fails(p.add.Launch(p.Host(), params{}, raw(target.Arg{Begin: begin, Size: huge / 4, Type: target.Private})), target.ErrOutOfMemory, "")
		p.badHostMemory(target.ErrNotHostMemory, func(s []int64) error {
			return p.dev.Enter(raw(target.Arg{Begin: unsafe.Pointer(unsafe.SliceData(s)), Size: 8, Type: target.To}))
		})
	},
	"target: Runtime.Declare": func(p *probe) {
		variable := target.Slice(target.To, p.host)
		p.badRuntimes(func(r *target.Runtime) error { return r.Declare(variable) })
		p.fails(p.closed.Declare(variable), target.ErrClosed, "")
		for _, cl := range []target.Clause{{}, target.Loop(1), target.Slice(target.From, p.host), target.Section(target.To, p.host, 1, 1)} {
			p.invalid(p.Declare(cl), "Declare takes")
		}
		p.badHostMemory(target.ErrNotHostMemory, func(s []int64) error { return p.Declare(target.Slice(target.To, s)) })
	},
	"target: NewKernel Kernel.Launch": func(p *probe) {
		for _, k := range []*target.Kernel[int]{nil, {}, target.NewKernel[int]("", nil)} {
			p.invalid(k.Launch(p.dev, 0), "no body")
		}
		p.badDevices(func(d *target.Device) error { return p.add.Launch(d, params{}) })
		p.invalid(target.NewKernel("", func(*target.Thread, *chan int) {}).Launch(p.Host(), nil), "stays on the host")
		reads := func(d *target.Device, s []int64, clauses ...target.Clause) error {
			return p.add.Launch(d, params{Dst: filled(length, 0), A: s, B: s}, clauses...)
		}
		for _, t := range []target.MapType{target.Implicit | target.ToFrom, target.DeviceAddr} {
			if p.pooled || t != target.DeviceAddr { // Outside the pools it may be another library's memory by now.
				p.fails(reads(p.dev, p.freed, target.Slice(t, p.freed)), target.ErrNotAllocated, "freed")
			}
			p.fails(reads(p.dev, p.ofPeer, target.Slice(t, p.ofPeer)), nil, "device 1")
			p.fails(reads(p.dev, p.ofOtherRuntime, target.Slice(t, p.ofOtherRuntime)), nil, "another runtime")
		}
		p.fails(reads(p.dev, p.freed), target.ErrNotAllocated, "freed")
		p.fails(reads(p.dev, p.ofPeer), target.ErrNotAllocated, "device 1")
		p.fails(reads(p.dev, p.ofOtherRuntime), nil, "another runtime")
		p.freedHostMemory(func(s []int64) error { return reads(p.dev, s) })
		p.badHostMemory(target.ErrNotHostMemory, func(s []int64) error { return reads(p.Host(), s) })
		for _, d := range []*target.Device{p.dev, p.Host()} {
			var g target.Group
			p.badHostMemory(target.ErrNotHostMemory, func(s []int64) error { return reads(d, p.host, target.Slice(target.FirstPrivate, s)) })
			p.badHostMemory(target.ErrNotHostMemory, func(s []int64) error {
				return errors.Join(reads(d, p.host, target.Slice(target.FirstPrivate, s), target.NoWait(&g)), g.Wait(p.Context()))
			})
		}
	},
	"target: NewImage ImageKernel ImageVariable": func(p *probe) {
		p.invalid(target.ImageKernel[int](nil, "k").Launch(p.dev, 0), "no body")
		for _, image := range []*target.Image{{}, target.NewImage()} {
			p.invalid(target.ImageKernel[int](image, "k").Launch(p.dev, 0), "image is empty")
		}
		for _, image := range []*target.Image{target.NewImage(nil), target.NewImage([]byte("\x7fELF, and no more"))} {
			p.fails(target.ImageKernel[int](image, "").Launch(p.dev, 0), nil, "image")
			p.fails(errorOf(target.ImageVariable[int](p.dev, image, "")), nil, "image")
			p.fails(errorOf(target.ImageVariable[int](p.Host(), image, "")), target.ErrWrongImage, "only Go kernels")
		}
		p.invalid(errorOf(target.ImageVariable[int](p.dev, nil, "v")), "image is empty")
		p.badDevices(func(d *target.Device) error { return errorOf(target.ImageVariable[int](d, nil, "v")) })
	},
}

// inKernel returns the error of a kernel with that body.
func (p *probe) inKernel(body func(*target.Thread), clauses ...target.Clause) error {
	return target.NewKernel("probe", func(t *target.Thread, _ *struct{}) { body(t) }).Launch(p.dev, struct{}{}, clauses...)
}

// badThreads checks a function on each thread that no kernel has been given.
func (p *probe) badThreads(f func(*target.Thread)) {
	p.Helper()
	for _, t := range []*target.Thread{nil, {}} {
		p.panics(func() { f(t) }, "not a thread of a running kernel")
	}
}

var kernelRows = rows{
	"target: Loop Teams Threads ThreadLimit": func(p *probe) {
		for _, count := range []func(int) target.Clause{target.Teams, target.Threads, target.ThreadLimit} {
			p.refuses(count(-1), "is negative")
			p.invalid(p.dev.Enter(count(1)), "cannot stand")
		}
		about := p.dev.Info()
		for _, cl := range []target.Clause{target.Loop(math.MinInt), target.Loop(huge), target.Teams(huge), target.Threads(huge), target.ThreadLimit(huge)} {
			p.ok(p.inKernel(func(t *target.Thread) {
				if t.NumTeams() < 1 || t.NumTeams() > about.MaxTeams || t.NumThreads() < 1 || t.ThreadLimit() > about.MaxThreads {
					panic("the launch is not within the device's limits")
				}
			}, cl))
		}
	},
	"target: Thread.Device Thread.TeamNum Thread.NumTeams Thread.ThreadNum Thread.NumThreads Thread.ThreadLimit Thread.Barrier Thread.Combine": func(p *probe) {
		for _, query := range []func(*target.Thread) int{(*target.Thread).TeamNum, (*target.Thread).NumTeams, (*target.Thread).ThreadNum,
			(*target.Thread).NumThreads, (*target.Thread).ThreadLimit, func(t *target.Thread) int { return t.Device().Num() }} {
			p.badThreads(func(t *target.Thread) { query(t) })
		}
		p.badThreads((*target.Thread).Barrier)
		p.badThreads((*target.Thread).Combine)
	},
	"target: Thread.Share Thread.Distribute Thread.For": func(p *probe) {
		p.badThreads(func(t *target.Thread) { t.Share(1) })
		p.badThreads(func(t *target.Thread) { t.Distribute(1) })
		p.badThreads(func(t *target.Thread) { t.For(0, 1) })
		p.ok(p.inKernel(func(t *target.Thread) {
			answers(p, fmt.Sprint(t.Share(math.MinInt)), "0 0")
			answers(p, fmt.Sprint(t.Distribute(-1)), "0 0")
			if lo, hi := t.For(math.MinInt, huge); t.ThreadNum() == 0 && (lo != math.MinInt || hi != 0) {
				p.Errorf("the first half of all numbers is [%d, %d)", lo, hi)
			}
		}, target.Teams(2), target.Threads(2)))
	},
	"target: Locate": func(p *probe) {
		p.badThreads(func(t *target.Thread) { target.Locate(t, new(int)) })
		p.ok(p.inKernel(func(t *target.Thread) { answers(p, fmt.Sprint(target.Locate[int](t, nil)), "<nil>") }))
	},
	"target: Thread.Parallel": func(p *probe) {
		nothing := func(*target.Thread) {}
		p.badThreads(func(t *target.Thread) { t.Parallel(1, nothing) })
		p.invalid(p.inKernel(func(t *target.Thread) { t.Parallel(-1, nothing) }), "is negative")
		p.invalid(p.inKernel(func(t *target.Thread) { t.Parallel(2, nil) }), "needs a body")
		p.ok(p.inKernel(func(t *target.Thread) { t.Parallel(huge, nothing) }))
	},
	"target: Reduce ReduceSlice": func(p *probe) {
		p.badThreads(func(t *target.Thread) { target.Reduce(t, new(int), 1, target.Sum) })
		p.badThreads(func(t *target.Thread) { target.ReduceSlice(t, p.host, p.host, target.Sum) })
		p.invalid(p.inKernel(func(t *target.Thread) { target.Reduce(t, nil, 1, target.Sum) }), "needs a variable")
		p.invalid(p.inKernel(func(t *target.Thread) { target.Reduce(t, new(int), 1, nil) }), "an operator")
		p.invalid(p.inKernel(func(t *target.Thread) { target.ReduceSlice(t, p.host, p.host, nil) }), "an operator")
		p.invalid(p.inKernel(func(t *target.Thread) { target.ReduceSlice(t, nil, p.host, target.Sum) }), "4 elements into 0")
	},
	"target: Sum Product Min Max": func(p *probe) { // They are Go's operators.
		answers(p, []any{target.Sum[int8](127, 1), target.Product[uint8](16, 16), target.Min(math.NaN(), 0), target.Max(0, math.NaN())}, "[-128 0 NaN NaN]")
	},
	"target: ViewOf View.At View.Len View.Mapped": func(p *probe) {
		for _, v := range []target.View[int64]{{}, target.ViewOf[int64](nil)} {
			answers(p, fmt.Sprint(v.Len())+fmt.Sprint(v.Mapped()), "0[] 0")
		}
		for _, i := range []int{-1, length, huge, math.MinInt} {
			p.panics(func() { new(target.ViewOf(p.host)).At(i) }, fmt.Sprintf("index out of range [%d] with length 4", i))
		}
	},
}

var routineRows = rows{
	"target: Allocate": func(p *probe) {
		p.badDevices(func(d *target.Device) error { return errorOf(target.Allocate[int](d, target.DeviceMemory, 1)) })
		for _, d := range []*target.Device{p.dev, p.Host()} {
			p.invalid(errorOf(target.Allocate[int](d, target.DeviceMemory, -1)), "-1 elements")
			p.invalid(errorOf(target.Allocate[int](d, target.DeviceMemory, huge)), "elements")
			p.invalid(errorOf(target.Allocate[int](d, math.MaxUint8, 1)), "invalid memory")
			p.invalid(errorOf(target.Allocate[*int](d, target.DeviceMemory, 1)), "holds pointers")
			for _, kind := range []target.Kind{target.DeviceMemory, target.HostMemory, target.SharedMemory} {
				p.fails(errorOf(target.Allocate[byte](d, kind, huge)), target.ErrOutOfMemory, "")
				p.fails(errorOf(target.Allocate[byte](d, kind, huge/4)), target.ErrOutOfMemory, "")
			}
		}
	},
	"target: Free": func(p *probe) {
		p.badDevices(func(d *target.Device) error { return target.Free(d, p.own) })
		p.badDeviceMemory(func(s []int64) error { return target.Free(p.dev, s) })
		p.badHostMemory(target.ErrNotAllocated, func(s []int64) error { return target.Free(p.Host(), s) })
		p.fails(target.Free(p.dev, p.own[1:]), target.ErrNotAllocated, "8 bytes into")
		p.fails(target.Free(p.elsewhere.Host(), p.pinned), target.ErrNotAllocated, "another runtime")
		p.fails(target.Free(p.dev, target.MappedSlice(p.dev, p.mapped)), target.ErrNotAllocated, "")
		p.ok(target.Free[int](p.dev, nil))
	},
	"target: Copy Memset": func(p *probe) {
		p.badDevices(func(d *target.Device) error { return target.Copy(d, p.own, p.Host(), p.host) })
		p.badDevices(func(d *target.Device) error { return target.Copy(p.Host(), p.host, d, p.own) })
		p.badDevices(func(d *target.Device) error { return target.Memset(d, p.own, 0) })
		p.badDeviceMemory(func(s []int64) error { return target.Copy(p.dev, s, p.Host(), p.host) })
		p.badDeviceMemory(func(s []int64) error { return target.Copy(p.peer, p.ofPeer, p.dev, s) })
		p.badDeviceMemory(func(s []int64) error { return target.Memset(p.dev, s, 0) })
		p.badHostMemory(target.ErrNotAllocated, func(s []int64) error { return target.Copy(p.dev, p.own, p.Host(), s) })
		p.badHostMemory(target.ErrNotAllocated, func(s []int64) error { return target.Copy(p.Host(), s, p.dev, p.own) })
		p.badHostMemory(target.ErrNotAllocated, func(s []int64) error { return target.Memset(p.Host(), s, 0) })
		p.invalid(target.Copy(p.dev, nil, p.Host(), p.host), "do not fit")
		p.invalid(target.Copy(p.dev, p.own[1:], p.dev, p.own[:2]), "overlap")
		p.invalid(target.Memset(p.Host(), make([]*int, 1), 1), "holds pointers")
	},
	"target: CopyRect": func(p *probe) {
		square := func(d *target.Device, s []int64) target.Array[int64] {
			return target.Array[int64]{Device: d, Data: s, Shape: []int{2, 2}}
		}
		here, there, all := square(p.Host(), p.host), square(p.dev, p.own), []int{2, 2}
		p.badDevices(func(d *target.Device) error { return target.CopyRect(square(d, p.own), here, all) })
		p.badDeviceMemory(func(s []int64) error { return target.CopyRect(square(p.dev, s), here, all) })
		p.badHostMemory(target.ErrNotAllocated, func(s []int64) error { return target.CopyRect(there, square(p.Host(), s), all) })
		p.invalid(target.CopyRect(target.Array[int]{}, target.Array[int]{}, nil), "at least one")
		for _, bad := range [][]int{{-1, 1}, {huge, huge}, {math.MinInt, 0}} {
			p.invalid(target.CopyRect(there, here, bad), "not within")
			p.invalid(target.CopyRect(there, target.Array[int64]{Device: p.Host(), Data: p.host, Shape: all, Offset: bad}, all), "not within")
			p.invalid(target.CopyRect(there, target.Array[int64]{Device: p.Host(), Data: p.host, Shape: bad}, all), "shape")
		}
		here.Shape, there.Shape = []int{huge, 1, 0}, []int{huge, 1, 0}
		p.ok(target.CopyRect(there, here, here.Shape)) // at once, as it is empty
	},
	"target: Associate Disassociate": func(p *probe) {
		p.badDevices(func(d *target.Device) error { return target.Associate(d, p.host, p.own) })
		p.badDevices(func(d *target.Device) error { return target.Disassociate(d, p.host) })
		p.badDeviceMemory(func(s []int64) error { return target.Associate(p.dev, p.host, s) })
		p.badHostMemory(target.ErrNotHostMemory, func(s []int64) error { return target.Associate(p.dev, s, p.own) })
		p.badHostMemory(target.ErrNotHostMemory, func(s []int64) error { return target.Disassociate(p.dev, s) })
		p.invalid(target.Associate(p.dev, nil, p.own), "not empty")
		p.invalid(target.Associate(p.dev, p.host, nil), "cannot hold")
		p.invalid(target.Associate(p.Host(), p.host, p.own), "other than the host")
		p.fails(target.Associate(p.dev, p.mapped, p.own), target.ErrInUse, "was mapped at")
		p.fails(target.Disassociate(p.dev, p.mapped), target.ErrNotAssociated, "")
	},
	"target: Lock Unlock": func(p *probe) {
		p.badDevices(func(d *target.Device) error { return errorOf(target.Lock(d, p.host)) })
		p.badDevices(func(d *target.Device) error { return target.Unlock(d, p.host) })
		p.badHostMemory(target.ErrNotHostMemory, func(s []int64) error { return errorOf(target.Lock(p.dev, s)) })
		p.badHostMemory(target.ErrNotHostMemory, func(s []int64) error { return target.Unlock(p.dev, s) })
		p.invalid(errorOf(target.Lock[int](p.dev, nil)), "not empty")
		p.ok(errorOf(target.Lock(p.dev, p.host)))
		p.fails(target.Unlock(p.peer, p.host), target.ErrNotLocked, "")
		p.ok(target.Unlock(p.dev, p.host))
		p.fails(target.Unlock(p.dev, p.host), target.ErrNotLocked, "")
	},
	"target: IsPresent MappedPtr MappedSlice IsAccessible Attached": func(p *probe) {
		ask := func(d *target.Device, s []int64) []bool {
			first := unsafe.SliceData(s)
			return []bool{target.IsPresent(d, first), target.MappedPtr(d, first) != nil, target.MappedSlice(d, s) != nil,
				target.IsAccessible(d, s), len(target.Attached(d, &s)) != len(s), target.Attached[int](d, nil) != nil}
		}
		const no = "[false false false false false false]"
		for _, d := range []*target.Device{nil, {}, p.closed.dev, p.peer} {
			answers(p, ask(d, p.mapped), no)
		}
		for _, s := range [][]int64{nil, p.own, p.ofOtherRuntime, p.freed, p.freedPinned} {
			answers(p, ask(p.dev, s), no)
		}
		for _, s := range [][]int64{nil, p.own, p.ofOtherRuntime, p.freedPinned, p.ofClosedRuntime} {
			answers(p, target.IsAccessible(p.Host(), s), "false")
		}
	},
	"target: Interop": func(p *probe) {
		use := func(target.Native) error { return nil }
		p.badDevices(func(d *target.Device) error { return target.Interop(d, use) })
		p.invalid(target.Interop(p.dev, nil), "function is nil")
		p.fails(target.Interop(p.Host(), use), errors.ErrUnsupported, "the host")
	},
}
