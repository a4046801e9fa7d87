package target_test

import (
	"errors"
	"sync"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

type addParams struct {
	dst, src []int
	bias     int32
}

var fakeImage = target.NewImage([]byte("for another device"), []byte(fakegpu.Image))

// compile gives the fake GPU a kernel with parameters of type P.
func compile[P any](r *rig, body func(*P, *rtl.Launch) error) *target.Kernel[P] {
	r.fake.Kernels = map[string]func(*rtl.Launch) error{"k": func(l *rtl.Launch) error {
		return body((*P)(unsafe.Pointer(unsafe.SliceData(l.Args))), l)
	}}
	return target.ImageKernel[P](fakeImage, "k")
}

func add(p *addParams, _ *rtl.Launch) error {
	for i := range p.dst {
		p.dst[i] += p.src[i] + int(p.bias)
	}
	return nil
}

func TestCompiledRegionWaitsOnce(t *testing.T) {
	for name, c := range map[string]struct{ n, resident, waits int }{
		"small":        {n: 4, waits: 1},
		"not packed":   {n: 8 << 10, waits: 1},
		"source there": {n: 4, resident: 1, waits: 1},
		"all resident": {n: 4, resident: 2, waits: 1},
		"beyond a MiB": {n: 1 << 17, waits: 3},
	} {
		t.Run(name, func(t *testing.T) {
			r := onFake(t)
			k, dst, src := compile(r, add), count(0, c.n), count(5, c.n)
			resident := []target.Clause{target.Slice(target.To, src), target.Slice(target.ToFrom, dst)}[:c.resident]
			region, err := r.dev.Data(resident...)
			r.ok(err)
			before := r.fake.Calls(fakegpu.Wait)
			r.ok(k.Launch(r.dev, addParams{dst, src, 100}, target.Slice(target.To, src)))
			same(r, "waits", r.fake.Calls(fakegpu.Wait)-before, c.waits)
			r.ok(region.End())
			same(r, "the ends of dst", []int{dst[0], dst[c.n-1]}, []int{105, 105 + 2*(c.n-1)})
		})
	}
}

func TestCompiledRegionFailsWhole(t *testing.T) {
	for _, call := range []fakegpu.Call{fakegpu.Upload, fakegpu.Launch, fakegpu.Download} {
		t.Run(string(call), func(t *testing.T) {
			r := onFake(t)
			k, dst, src, broken := compile(r, add), count(0, 4), count(5, 4), errors.New("broken")
			r.fake.Intercept(func(c fakegpu.Call) error { return map[fakegpu.Call]error{call: broken}[c] })
			r.fails(k.Launch(r.dev, addParams{dst, src, 0}), broken)
			same(r, "dst", dst, count(0, 4))
			r.entries(0)
			r.fake.Intercept(nil)
			r.ok(k.Launch(r.dev, addParams{dst, src, 0}))
			same(r, "dst", dst, []int{5, 7, 9, 11})
		})
	}
}

func TestCompiledRegionsLoseNoUpdate(t *testing.T) {
	r := onFake(t)
	var mu sync.Mutex
	k := compile(r, func(p *addParams, l *rtl.Launch) error {
		mu.Lock()
		defer mu.Unlock()
		return add(p, l)
	})
	total, ones := []int{0}, []int{1}
	var wg sync.WaitGroup
	for g := range 6 {
		wg.Go(func() {
			for range 200 {
				var region target.Region
				if g%3 == 0 { // Its entries come and go under the others.
					region, _ = r.dev.Data(target.Slice(target.ToFrom, total))
				}
				if err := errors.Join(k.Launch(r.dev, addParams{total, ones, 0}, target.Slice(target.To, ones)), region.End()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	same(r, "total", total, []int{1200})
}

func TestCompiledArgumentsAndSize(t *testing.T) {
	r := onGPU(t)
	type words struct {
		flag    bool
		pointer *int
		literal uintptr
	}
	var threads, size int
	compile(r, func(w *words, l *rtl.Launch) error {
		threads, size = l.Threads, len(l.Args)
		if w.flag {
			*w.pointer += int(w.literal)
		}
		return nil
	})
	v, unused, literal := new(1), new(0), uintptr(1<<20)
	const param, byValue = 0x20, 0x100
	r.ok(target.ImageKernel[bool](fakeImage, "k").Launch(r.dev, true, target.Threads(256), target.Raw([]target.Arg{
		{Base: unsafe.Pointer(unused), Begin: unsafe.Pointer(unused), Size: 8},
		{Base: unsafe.Pointer(v), Begin: unsafe.Pointer(v), Size: 8, Type: target.ToFrom | param},
		{Base: *(*unsafe.Pointer)(unsafe.Pointer(&literal)), Type: byValue | param},
	})))
	same(r, "v, threads and bytes", []int{*v, threads, size}, []int{1 + 1<<20, fakegpu.MaxCompiledThreads, 24})
}

func TestImageVariable(t *testing.T) {
	r := onFake(t)
	k := compile(r, add)
	table, err := target.ImageVariable[int](r.dev, fakeImage, "table")
	r.ok(err)
	r.ok(target.Copy(r.dev, table[1:], r.host, []int{7, 8}))
	r.ok(k.Launch(r.dev, addParams{table, count(1, 3), 0}))
	same(r, "table", fetch(r, r.dev, table), []int{1, 9, 11})

	others, err := target.ImageVariable[int](r.other, fakeImage, "table")
	r.ok(err)
	same(r, "the other device's table", fetch(r, r.other, others), []int{0, 0, 0})
	same(r, "loads", r.fake.Calls(fakegpu.Load), 4) // Each device has refused one form.

	r.fails(errorOf(target.ImageVariable[int](r.dev, fakeImage, "chair")), target.ErrNoSymbol, "chair")
	r.fails(errorOf(target.ImageVariable[[5]byte](r.dev, fakeImage, "table")), target.ErrInvalid, "24 bytes")
	r.fails(errorOf(target.ImageVariable[*int](r.dev, fakeImage, "table")), target.ErrInvalid, "pointers")
}

func TestNoCodeForTheDevice(t *testing.T) {
	r := onFake(t)
	k := compile(r, add)
	r.fails(k.Launch(r.host, addParams{}), target.ErrWrongImage, "kernel k")
	r.fails(target.ImageKernel[int](fakeImage, "missing").Launch(r.dev, 0), target.ErrNoSymbol, "missing")
	r.fails(target.ImageKernel[int](target.NewImage([]byte("one"), []byte("two")), "k").Launch(r.dev, 0), target.ErrWrongImage, "one", "two")
	r.fails(target.ImageKernel[int](target.NewImage(), "k").Launch(r.dev, 0), target.ErrInvalid, "empty")

	gpu := fakegpu.New(t)
	gpu.NoGo = true
	r = newRig(t, gpu.Provider())
	r.fails(launch(r.dev, []int{1}, increment), target.ErrWrongImage, "fake GPU", "Go code")
}
