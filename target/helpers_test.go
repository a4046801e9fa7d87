package target_test

import (
	"context"
	"errors"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/google/go-cmp/cmp"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// A rig is one test's runtime and devices. When the test ends nothing may be left mapped, allocated
// or pinned, except for declared variables.
type rig struct {
	*testing.T
	rt               *target.Runtime
	dev, other, host *target.Device
	fake             *fakegpu.Plugin // nil on the generic plugin
}

type setting func(*target.Config)

func newRig(t *testing.T, provider rtl.Provider, settings ...setting) *rig {
	t.Helper()
	cfg := target.Config{Config: envcfg.Default(), Providers: []rtl.Provider{provider}}
	for _, set := range settings {
		set(&cfg)
	}
	rt, err := target.New(cfg)
	r := &rig{T: t, rt: rt}
	r.ok(err)
	r.host = rt.Host()
	r.dev, _ = rt.Device(0)
	r.other, _ = rt.Device(1)
	t.Cleanup(func() {
		for _, d := range rt.Plugins()[0].Devices {
			if !t.Failed() {
				r.checkEmpty(d)
			}
		}
		if err := rt.Close(); err != nil {
			t.Errorf("Close: %v", err)
		}
	})
	return r
}

func (r *rig) checkEmpty(d *target.Device) {
	mappings := d.Mappings()
	for _, m := range mappings {
		if m.Associated || !m.Infinite && (m.Reached == 0 || m.Dynamic+m.Hold != 0) {
			r.Errorf("device %d still maps %+v", d.Num(), m)
		}
	}
	for _, m := range mappings {
		if m.Infinite {
			return // A declared variable, and all that it reaches, stays until Close.
		}
	}
	for _, kind := range kinds {
		if stats := d.PoolStats(kind); stats.Live != 0 || stats.Blocks != 0 {
			r.Errorf("device %d still has %v memory: %+v", d.Num(), kind, stats)
		}
	}
	if pins := d.Pinned(); len(pins)+len(mappings) != 0 {
		r.Errorf("device %d still pins %+v and maps %+v", d.Num(), pins, mappings)
	}
}

var kinds = []target.Kind{target.DeviceMemory, target.HostMemory, target.SharedMemory}

func onGeneric(t *testing.T, settings ...setting) *rig {
	return newRig(t, generic.Provider(), settings...)
}

func onFake(t *testing.T, settings ...setting) *rig {
	fake := fakegpu.New(t)
	r := newRig(t, fake.Provider(), settings...)
	r.fake = fake
	return r
}

// onBoth runs a test on the generic plugin and on the fake GPU.
func onBoth(t *testing.T, test func(*rig), settings ...setting) {
	t.Run("generic", func(t *testing.T) { test(onGeneric(t, settings...)) })
	t.Run("fake", func(t *testing.T) { test(onFake(t, settings...)) })
}

// onAll is onBoth, and once more with the host as the device.
func onAll(t *testing.T, test func(*rig), settings ...setting) {
	onBoth(t, test, settings...)
	t.Run("host", func(t *testing.T) {
		r := onGeneric(t, settings...)
		r.dev = r.host
		test(r)
	})
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// fails checks that err is an Error with that cause, whose text has all the words.
func (r *rig) fails(err, cause error, words ...string) *target.Error {
	r.Helper()
	e, ok := errors.AsType[*target.Error](err)
	if !ok || cause != nil && !errors.Is(err, cause) {
		r.Fatalf("got the error %v, want an Error caused by: %v", err, cause)
	}
	for _, w := range words {
		if !strings.Contains(err.Error(), w) {
			r.Errorf("the error does not say %q: %v", w, err)
		}
	}
	return e
}

// panicked checks that err reports a panic, and that its text has all the words.
func (r *rig) panicked(err error, words ...string) *target.PanicError {
	r.Helper()
	p, ok := errors.AsType[*target.PanicError](r.fails(err, nil, words...))
	if !ok {
		r.Fatalf("got the error %v, want a PanicError", err)
	}
	return p
}

// entries checks how many mappings the device has.
func (r *rig) entries(want int) {
	r.Helper()
	if got := r.dev.Mappings(); len(got) != want {
		r.Fatalf("the device has %d mappings, want %d: %+v", len(got), want, got)
	}
}

func (r *rig) enter(clauses ...target.Clause) {
	r.Helper()
	r.ok(r.dev.Enter(clauses...))
}

func (r *rig) exit(clauses ...target.Clause) {
	r.Helper()
	r.ok(r.dev.Exit(clauses...))
}

func (r *rig) update(clauses ...target.Clause) {
	r.Helper()
	r.ok(r.dev.Update(clauses...))
}

// patience is a timeout that turns a hang into a failure. No result depends on it.
const patience = time.Minute

func (r *rig) wait(g *target.Group, depends ...target.Clause) error {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	return g.Wait(ctx, depends...)
}

func (r *rig) await(what string, done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(patience):
		r.Errorf("waited in vain for %s", what)
	}
}

func same[T any](r *rig, what string, got, want T) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Errorf("%s (-want +got):\n%s", what, cmp.Diff(want, got, cmp.Exporter(func(reflect.Type) bool { return true })))
	}
}

// launch runs body as a kernel of one thread, unless the clauses ask for more.
func launch[P any](d *target.Device, params P, body func(P), clauses ...target.Clause) error {
	return target.NewKernel("test", func(_ *target.Thread, p *P) { body(*p) }).Launch(d, params, clauses...)
}

func run[P any](r *rig, params P, body func(P), clauses ...target.Clause) {
	r.Helper()
	r.ok(launch(r.dev, params, body, clauses...))
}

// look runs f in a kernel, on the kernel's copy of params, and returns the result. The result must
// not refer to device memory.
func look[P, R any](r *rig, params P, f func(P) R, clauses ...target.Clause) (result R) {
	r.Helper()
	run(r, params, func(p P) { result = f(p) }, clauses...)
	return result
}

// seen returns the elements that a kernel finds in s.
func seen[T any](r *rig, s []T, clauses ...target.Clause) []T {
	r.Helper()
	return look(r, s, func(s []T) []T { return append([]T{}, s...) }, clauses...)
}

func increment(s []int) {
	for i := range s {
		s[i]++
	}
}

// count returns first, first+1 and so on.
func count(first, n int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = first + i
	}
	return s
}

const intSize = unsafe.Sizeof(int(0))

func address[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

// lineOf returns where a function literal starts.
func lineOf[F any](f F) target.Source {
	pc := reflect.ValueOf(f).Pointer()
	file, line := runtime.FuncForPC(pc).FileLine(pc)
	return target.Source{File: file, Line: line}
}

// errorOf returns the error of a call that has two results.
func errorOf[T any](_ T, err error) error { return err }

func allocate[T any](r *rig, d *target.Device, kind target.Kind, n int) []T {
	r.Helper()
	s, err := target.Allocate[T](d, kind, n)
	r.ok(err)
	r.Cleanup(func() { r.ok(target.Free(d, s)) })
	return s
}

// fetch returns a host copy of memory of d.
func fetch[T any](r *rig, d *target.Device, s []T) []T {
	r.Helper()
	copied := make([]T, len(s))
	r.ok(target.Copy(r.host, copied, d, s))
	return copied
}

var errInjected = errors.New("injected failure")

// breakCalls makes every call of one kind to the fake GPU fail.
func (r *rig) breakCalls(broken fakegpu.Call) {
	r.fake.Intercept(func(c fakegpu.Call) error {
		if c == broken {
			return errInjected
		}
		return nil
	})
}
