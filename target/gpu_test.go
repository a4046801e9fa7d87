package target_test

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

var ptx = abi.Image{Arch: "sm_80", Bytes: []byte(fakegpu.Image)}

func newGPU(t *testing.T, arch string) *fakegpu.Plugin {
	fake := fakegpu.New(t)
	fake.NoGo, fake.Arch, fake.Kernels = true, arch, map[string]func(*rtl.Launch) error{}
	return fake
}

func onGPU(t *testing.T) *rig {
	fake := newGPU(t, "sm_90")
	fake.MaxThreads = 256
	r := newRig(t, fake.Provider())
	r.fake = fake
	return r
}

// A gpuCall is the arguments of a GPU form, taken apart.
type gpuCall struct {
	*abi.Launch
	*formParams
	size      *rtl.Launch
	variables []abi.VariableAddress
	locks     []*uint32
}

func (c *gpuCall) panic() { c.State.Failed, c.Fault.Site = 1, 1 }

// gpuForm returns a kernel whose body runs once for all threads, unless its leader has failed.
func gpuForm(r *rig, form abi.Form, body func(*gpuCall)) *target.Kernel[formParams] {
	form.Symbol = strings.Repeat("k", len(r.fake.Kernels)+1)
	if form.Faults == nil {
		form.Faults = oneFault
	}
	r.fake.Kernels[form.Symbol] = func(l *rtl.Launch) error {
		args := append(l.Args[:len(l.Args):len(l.Args)], 0) // so that its end has an address
		at := uintptr(0)
		next := func(size uintptr) unsafe.Pointer { at += size; return unsafe.Pointer(&args[at-size]) }
		c := &gpuCall{size: l, Launch: (*abi.Launch)(next(unsafe.Sizeof(abi.Launch{})))}
		for range form.Variables {
			c.variables = append(c.variables, *(*abi.VariableAddress)(next(2 * intSize)))
		}
		for range form.Locks {
			c.locks = append(c.locks, *(**uint32)(next(intSize)))
		}
		c.formParams = (*formParams)(c.Params)
		if !form.ParamsInMemory {
			c.formParams = (*formParams)(next(unsafe.Sizeof(formParams{})))
		}
		if int(at) != len(l.Args) || *c.State != (abi.State{}) || c.Fault.Site != 0 || l.Body != nil {
			return errors.New("the arguments have the wrong size, or the workspace is not clean")
		}
		if c.Leader != nil && c.Leader.Failed != 0 {
			c.State.Failed = 1
		} else {
			body(c)
		}
		return nil
	}
	// The first pack has no usable image. The second also has PTX for older and for newer GPUs.
	k := describe(abi.Form{}, form)
	return directive(packOf(k, abi.Image{Arch: "gfx942"}), packOf(k, abi.Image{Arch: "sm_70"}, ptx, abi.Image{Arch: "sm_100"}))
}

// bump increments s, and then panics if n is not 0.
func bump(c *gpuCall) {
	increment(c.s)
	if c.n != 0 {
		c.panic()
	}
}

func TestGPUPanicCopiesNothingBack(t *testing.T) {
	for _, c := range []struct{ n, waits int }{{4, 1}, {16 << 10, 1}, {64 << 10, 2}, {1 << 18, 3}} {
		r := onGPU(t)
		k, s, sum := gpuForm(r, abi.Form{Locks: []string{"a"}}, func(c *gpuCall) {
			*c.sum += 1 + int(*c.locks[0])
			if c.n != 0 {
				*c.locks[0] = 1
			}
			bump(c)
		}), count(0, c.n), new(0)
		r.panicked(k.Launch(r.dev, formParams{s, sum, 1}), "panic at user.go:9: it failed")
		same(r, "after the panic", []int{s[0], s[c.n-1], *sum}, []int{0, c.n - 1, 0})
		before := r.fake.Calls(fakegpu.Wait)
		r.ok(k.Launch(r.dev, formParams{s, sum, 0}))
		same(r, "after the next launch", []int{s[0], s[c.n-1], *sum}, []int{1, c.n, 1})
		same(r, "waits", r.fake.Calls(fakegpu.Wait)-before, c.waits)
	}
}

func TestGPUSteadyStateIsALaunchAndAWait(t *testing.T) {
	r, s := onGPU(t), count(0, 4)
	k := gpuForm(r, abi.Form{Arena: []abi.Term{{Offset: -1, Factor: 32}}, Locks: []string{"a"}}, bump)
	r.enter(target.Slice(target.To, s))
	r.ok(k.Launch(r.dev, formParams{s: s}))
	var calls []fakegpu.Call
	r.fake.Intercept(func(c fakegpu.Call) error { calls = append(calls, c); return nil })
	r.ok(k.Launch(r.dev, formParams{s: s}))
	same(r, "calls", calls, []fakegpu.Call{fakegpu.Launch, fakegpu.Wait})
	r.exit(target.Slice(target.From, s))
	same(r, "s", s, count(2, 4))
}

func TestGPULaunchSurvivesEachFailure(t *testing.T) {
	for _, call := range []fakegpu.Call{fakegpu.Load, fakegpu.Alloc, fakegpu.Fill, fakegpu.Upload, fakegpu.Launch, fakegpu.Download, fakegpu.Wait} {
		r, s := onGPU(t), count(0, 4)
		k := gpuForm(r, abi.Form{ParamsInMemory: true, Locks: []string{"a"}}, bump)
		r.breakCalls(call)
		r.fails(k.Launch(r.dev, formParams{s: s}), errInjected)
		r.fake.Intercept(nil)
		r.ok(k.Launch(r.dev, formParams{s: s}))
		same(r, "s after a failed "+string(call), s, count(1, 4))
	}
}

func TestGPULaunchSize(t *testing.T) {
	type size struct {
		teams, threads, starters int
		arena, shared, stack     uintptr
	}
	perN := []abi.Term{{Offset: -1, Factor: 1}, {Offset: int(unsafe.Offsetof(formParams{}.n)), Factor: 8}}
	for name, c := range map[string]struct {
		form    abi.Form
		n       int
		clauses []target.Clause
		want    size
	}{
		"loop":         {abi.Form{TeamMemory: true}, 0, []target.Clause{target.Loop(99)}, size{48, 2, 2, 0, abi.TeamMemory(2), 0}},
		"lone threads": {abi.Form{}, 0, []target.Clause{target.Loop(3), target.Threads(1)}, size{3, 1, 1, 0, 0, 0}},
		"forks":        {abi.Form{Forks: true, Recurses: true}, 0, nil, size{1, 65, 1, 0, 0, abi.RecursionStack}},
		"forks many":   {abi.Form{Forks: true, Threads: 65}, 0, nil, size{1, 129, 1, 0, 0, 0}},
		"forks any":    {abi.Form{Forks: true, Threads: -1}, 0, nil, size{1, 193, 1, 0, 0, 0}},
		"limit":        {abi.Form{Forks: true, Threads: 99}, 0, []target.Clause{target.ThreadLimit(3)}, size{1, 65, 1, 0, 0, 0}},
		"forks none":   {abi.Form{Forks: true}, 0, []target.Clause{target.ThreadLimit(1)}, size{1, 1, 1, 0, 0, 0}},
		"arena":        {abi.Form{Arena: perN, ParamsInMemory: true}, 5, []target.Clause{target.Loop(99)}, size{3, 2, 2, 48, 0, 0}},
		"negative":     {abi.Form{Arena: perN}, -5, nil, size{1, 1, 1, 16, 0, 0}},
		"large arena":  {abi.Form{Arena: perN}, 1 << 24, []target.Clause{target.Loop(99)}, size{1, 1, 1, 1<<27 + 16, 0, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			r, got := onGPU(t), size{}
			r.ok(gpuForm(r, c.form, func(call *gpuCall) {
				l := call.size
				got = size{l.Teams, l.Threads, int(call.Threads), call.ArenaSize, l.TeamMemory, l.Stack}
				clear(unsafe.Slice((*byte)(call.Arena), min(int(call.ArenaSize)*l.Teams*l.Threads, 1<<10)))
				same(r, "n", call.n, c.n)
			}).Launch(r.dev, formParams{n: c.n}, c.clauses...))
			same(r, "the size", got, c.want)
		})
	}
	r := onGPU(t)
	r.fails(gpuForm(r, abi.Form{Arena: perN}, bump).Launch(r.dev, formParams{n: math.MaxInt}), target.ErrOutOfMemory, "private memory")
}

func TestGPUVariables(t *testing.T) {
	r := onGPU(t)
	checkVariables(r, gpuForm(r, abi.Form{Variables: formVariables}, func(c *gpuCall) {
		for i, v := range c.variables {
			c.s[i] = -1
			if v.Data != nil {
				c.s[i] = *(*int)(v.Data) + v.Len
			}
		}
	}))
}

func TestGPUTasksAfterAPanicDoNothing(t *testing.T) {
	r := onGPU(t)
	k := gpuForm(r, abi.Form{}, func(c *gpuCall) { runtime.Gosched(); bump(c) })
	r.fake.Kernels["plain"] = func(l *rtl.Launch) error { increment(*(*[]int)(unsafe.Pointer(&l.Args[0]))); return nil }
	plain := target.ImageKernel[[]int](fakeImage, "plain")
	for round := range 200 {
		var g target.Group
		a, b, failing := count(0, 1), count(0, 1), round%5
		r.enter(target.Slice(target.To, a), target.Slice(target.To, b))
		for i := range 5 {
			p := formParams{s: a}
			if i == failing {
				p.n = 1
			}
			r.ok(k.Launch(r.dev, p, target.NoWait(&g), target.DependVar(target.InOut, &a[0])))
		}
		r.ok(k.Launch(r.dev, formParams{s: b}, target.NoWait(&g), target.DependVar(target.InOut, &b[0])))
		if both := []target.Clause{target.NoWait(&g), target.DependVar(target.In, &a[0]), target.DependVar(target.InOut, &b[0])}; round%2 == 0 {
			r.ok(k.Launch(r.dev, formParams{s: b}, both...))
		} else {
			r.ok(plain.Launch(r.dev, b, both...))
		}
		r.panicked(r.wait(&g), "it failed")
		r.exit(target.Slice(target.From, a), target.Slice(target.From, b))
		same(r, "the kernels that ran", []int{a[0], b[0]}, []int{failing + 1, 1})
	}
}

func TestPanicValuesOfCompiledCode(t *testing.T) {
	minus := func(n int) uint64 { return uint64(-n) }
	index := abi.Fault{Kind: abi.RuntimeError, Format: "index out of range [%d] with length %d", Negative: "index out of range [%d]", Args: []reflect.Kind{reflect.Int, reflect.Int}}
	for _, c := range []struct {
		fault abi.Fault
		args  [8]uint64
		want  any // a string stands for the text of an error, unless it is a Message
	}{
		{index, [8]uint64{5, 3}, "runtime error: index out of range [5] with length 3"},
		{index, [8]uint64{minus(1), 3}, "runtime error: index out of range [-1]"},
		{abi.Fault{Kind: abi.Section}, [8]uint64{1, 2, 3, 9}, "index [1] is outside the mapped section [2:5] of a slice with length 9"},
		{abi.Fault{Kind: abi.Error, Format: "%v %v", Args: []reflect.Kind{reflect.Bool, reflect.Int8}}, [8]uint64{1, 255}, "true -1"},
		{abi.Fault{Kind: abi.Message, Format: "%s|%s", Args: []reflect.Kind{reflect.String, reflect.String}}, [8]uint64{2, 999}, "xx|" + strings.Repeat("x", 182) + "..."},
		{abi.Fault{Kind: abi.Value, Args: []reflect.Kind{reflect.Float32}}, [8]uint64{uint64(math.Float32bits(1.5))}, float32(1.5)},
	} {
		r := onGPU(t)
		got := r.panicked(gpuForm(r, abi.Form{Faults: []abi.Fault{c.fault}}, func(call *gpuCall) {
			call.panic()
			call.Fault.Args = c.args
			copy(call.Fault.Text[:], strings.Repeat("x", 200))
		}).Launch(r.dev, formParams{})).Value
		_, isRuntime := got.(runtime.Error)
		same(r, "it is a runtime.Error", isRuntime, c.fault.Kind == abi.RuntimeError || c.fault.Kind == abi.Section)
		if isRuntime || c.fault.Kind == abi.Error {
			got = got.(error).Error()
		}
		same(r, "the value", got, c.want)
	}
}

func TestGPUNeverRunsTheGoForm(t *testing.T) {
	r, k := onGPU(t), describe(abi.Form{}, abi.Form{Symbol: "k"})
	for want, kernel := range map[string]*target.Kernel[formParams]{
		"it is only Go code, and the device is sm_90":                 directive(),
		"it was compiled for gfx942, sm_100, and the device is sm_90": directive(packOf(k, abi.Image{Arch: "gfx942"}, abi.Image{Arch: "sm_100"})),
		"a GPU cannot run it: it makes a map":                         directive(packOf(describe(abi.Form{}, abi.Form{Refusal: "it makes a map"}), ptx)),
	} {
		r.fails(kernel.Launch(r.dev, formParams{}), target.ErrWrongImage, want)
	}
}

func TestDefaultDeviceRunsAllKernels(t *testing.T) {
	good, refused := describe(abi.Form{}, abi.Form{Symbol: "k"}), describe(abi.Form{}, abi.Form{Refusal: "it makes a map"})
	refused.Line++
	onlyGo, damaged := registryOf(), registryOf()
	onlyGo.NoteDirectives()
	damaged.Register("rubbish")
	// The devices are two of gfx90a, two of sm_90, and the generic ones.
	for name, c := range map[string]struct {
		kernels        *compiled.Registry
		rank           int
		want, warnings int
		reason         string
	}{
		"no directives": {kernels: registryOf()},
		"AMD":           {kernels: registryOf(packOf(good, abi.Image{Arch: "gfx90a"}))},
		"older PTX":     {registryOf(packOf(good, ptx)), 0, 2, 2, "device 0 (fake GPU) is not the default device: the kernel at user.go:7: it was compiled for sm_80"},
		"ranks":         {registryOf(packOf(good, ptx)), 3, 3, 2, "-offload-arch=gfx90a\n"},
		"one refusal":   {registryOf(packOf(good, ptx), packOf(refused, ptx)), 0, 4, 4, "user.go:8: a GPU cannot run it: it makes a map"},
		"only Go":       {onlyGo, 0, 4, 4, "only Go code"},
		"damaged":       {damaged, 0, 4, 4, "not compiled kernels"},
	} {
		t.Run(name, func(t *testing.T) {
			var log bytes.Buffer
			cfg := target.Config{Config: envcfg.Default(), Log: &log,
				Providers: []rtl.Provider{newGPU(t, "gfx90a:xnack-").Provider(), newGPU(t, "sm_90").Provider(), generic.Provider()}}
			cfg.LocalRank = c.rank
			rt, err := target.New(cfg)
			r := &rig{T: t}
			r.ok(err)
			rt.ServeKernels(c.kernels)
			for range 2 {
				d, err := rt.DefaultDevice()
				r.ok(err)
				same(r, "the default device", d.Num(), c.want)
			}
			if got := log.String(); strings.Count(got, "\n") != c.warnings || !strings.Contains(got, c.reason) {
				t.Errorf("the log is %q, want %d lines with %q", got, c.warnings, c.reason)
			}
		})
	}
}
