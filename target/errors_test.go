package target_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/target"
)

func TestErrorsNameTheCallersLine(t *testing.T) {
	r, s := onFake(t), count(0, 4)
	var g target.Group
	d, absent, later := r.dev, target.Slice(target.Present, s), target.NoWait(&g)
	k := target.NewKernel("idle", func(*target.Thread, *int) {})
	bad := target.NewKernel("bad", func(*target.Thread, *int) { panic("no") })
	array := target.Array[int]{Device: d, Data: s, Shape: []int{4}}
	lost := onFake(t, func(cfg *target.Config) { cfg.DefaultDevice = 7 })
	broken := onFake(t)
	run(broken, s, increment)
	broken.breakCalls(fakegpu.Free)
	var enterer interface{ Enter(...target.Clause) error } = d
	enter, free := d.Enter, target.Free[int]
	indirect := struct {
		enter func(...target.Clause) error
		free  func(*target.Device, []int) error
	}{enter, free}
	waited := func(err error) error { return errors.Join(err, r.wait(&g)) }

	for name, call := range map[string]func() error{
		"Enter":            func() error { return d.Enter(absent) },
		"Exit":             func() error { return d.Exit(absent) },
		"Update":           func() error { return d.Update(target.Slice(target.Present|target.To, s)) },
		"Data":             func() error { return errorOf(d.Data(absent)) },
		"Launch":           func() error { return k.Launch(d, 0, absent) },
		"Launch panics":    func() error { return bad.Launch(d, 0) },
		"Launch on host":   func() error { return bad.Launch(r.host, 0) },
		"nil kernel":       func() error { return (*target.Kernel[int])(nil).Launch(d, 0) },
		"nil body":         func() error { return target.NewKernel[int]("none", nil).Launch(d, 0) },
		"bad clause":       func() error { return d.Enter(target.Teams(-1)) },
		"task":             func() error { return waited(k.Launch(d, 0, absent, later)) },
		"copy task":        func() error { return waited(target.Copy(d, s, d, s, later)) },
		"Go":               func() error { return g.Go(nil) },
		"Go with a clause": func() error { return g.Go(t.Context().Err, absent) },
		"Wait":             func() error { return g.Wait(t.Context(), absent) },
		"Allocate":         func() error { return errorOf(target.Allocate[int](d, target.DeviceMemory, -1)) },
		"Free":             func() error { return target.Free(d, s) },
		"Copy":             func() error { return target.Copy(d, s, d, s) },
		"CopyRect":         func() error { return target.CopyRect(array, array, []int{1}) },
		"Memset":           func() error { return target.Memset(d, s, 0) },
		"Associate":        func() error { return target.Associate(d, s, s) },
		"Disassociate":     func() error { return target.Disassociate(d, s) },
		"Lock":             func() error { return errorOf(target.Lock(d, s[:0])) },
		"Unlock":           func() error { return target.Unlock(d, s) },
		"Trim":             func() error { return broken.dev.Trim() },
		"Device":           func() error { return errorOf(r.rt.Device(7)) },
		"DefaultDevice":    func() error { return errorOf(lost.rt.DefaultDevice()) },
		"SetDefaultDevice": func() error { return r.rt.SetDefaultDevice(7) },
		"Require":          func() error { return r.rt.Require(1) },
		"Declare":          func() error { return r.rt.Declare(absent) },
		"interface":        func() error { return enterer.Enter(absent) },
		"method value":     func() error { return indirect.enter(absent) },
		"function value":   func() error { return indirect.free(d, s) },
	} {
		same(r, name, r.fails(call(), nil).Source, lineOf(call))
	}
}

func TestEndNamesTheRegionsLine(t *testing.T) {
	r, s := onFake(t), count(0, 4)
	begin := func() (target.Region, error) { return r.dev.Data(target.Slice(target.From, s)) }
	region, err := begin()
	r.ok(err)
	r.breakCalls(fakegpu.Download)
	same(r, "line", r.fails(region.End(), errInjected).Source, lineOf(begin))
}

func TestDeferredCallNamesItsLine(t *testing.T) {
	r, s := onFake(t), count(0, 4)
	enter := func() { defer r.dev.Enter(target.Slice(target.To, s)) }
	enter()
	same(r, "line", r.dev.Mappings()[0].Source, lineOf(enter))
	r.exit(target.Slice(target.Release, s))
}

func TestAtReplacesTheLine(t *testing.T) {
	r, s := onFake(t), count(0, 4)
	source := target.Source{File: "model.go", Line: 12, Column: 3}
	for _, cl := range []target.Clause{target.Slice(target.Present, s), target.Teams(-1)} {
		same(r, "At first", r.fails(r.dev.Enter(target.At(&source), cl), nil, "model.go:12:3").Source, source)
		same(r, "At last", r.fails(r.dev.Enter(cl, target.At(&source)), nil).Source, source)
	}
	same(r, "a routine", r.fails(target.Memset(r.dev, s, 0, target.At(&source)), nil).Source, source)
	r.fails(r.dev.Enter(target.At(nil), target.Teams(-1)), nil, "errors_test.go")
}

func TestOverlapError(t *testing.T) {
	onBoth(t, func(r *rig) {
		s, bystander := count(0, 8), count(0, 2)
		head, tail := target.Slice(target.To, s[:4]).Named("head"), target.Slice(target.To, s[2:]).Named("tail")
		earlier := func() error { return r.other.Enter(head) }
		later := func() error { return r.other.Enter(target.Slice(target.To, bystander), tail) }
		r.ok(earlier())
		e := r.fails(later(), target.ErrOverlap, "device 1", "tail", "head", fmt.Sprintf("%d bytes at %#x", 6*intSize, &s[2]),
			lineOf(later).String(), lineOf(earlier).String(), "map the enclosing slice first")
		same(r, "fields", *e, target.Error{Device: 1, Source: lineOf(later), Name: "tail", Host: address(&s[2]), Size: 6 * intSize, Conflict: e.Conflict, Err: e.Err})
		same(r, "conflict", []any{e.Conflict.Name, e.Conflict.Host, e.Conflict.Size, e.Conflict.Source}, []any{"head", address(&s[0]), 4 * intSize, lineOf(earlier)})
		same(r, "another cause", errors.Is(e, target.ErrNotPresent), false)
		r.ok(r.other.Exit(target.Slice(target.Release, s[:4])))
	})
}

func TestErrorsNameTheVariable(t *testing.T) {
	type params struct{ grid struct{ cells []int } }
	onBoth(t, func(r *rig) {
		var p params
		p.grid.cells = count(0, 4)
		absent := target.Slice(target.Present, p.grid.cells)
		same(r, "by its type", r.fails(r.dev.Enter(absent), target.ErrNotPresent).Name, "int data")
		same(r, "by its parameter", r.fails(launch(r.dev, p, func(params) {}, absent), target.ErrNotPresent).Name, "grid.cells")
		same(r, "by its name", r.fails(launch(r.dev, p, func(params) {}, absent.Named("u")), target.ErrNotPresent).Name, "u")
	})
}

func TestOutOfMemory(t *testing.T) {
	const MiB = 1 << 20
	onBoth(t, func(r *rig) {
		if r.fake != nil {
			r.fake.Memory = 16 * MiB
		}
		big, small, extra, huge := make([]byte, 4*MiB), make([]byte, MiB), make([]byte, MiB), make([]byte, 12*MiB)
		both := []target.Clause{target.Slice(target.Alloc, small).Named("small"), target.Slice(target.Alloc, big).Named("big")}
		enter := func() error { return r.dev.Enter(both...) }
		alloc := func() ([]byte, error) { return target.Allocate[byte](r.dev, target.DeviceMemory, 2*MiB) }
		r.ok(enter())
		own, err := alloc()
		r.ok(err)
		for _, err := range []error{
			r.dev.Enter(target.Slice(target.To, extra), target.Slice(target.To, huge)),
			launch(r.dev, huge, func([]byte) {}),
			errorOf(target.Allocate[byte](r.dev, target.DeviceMemory, len(huge))),
		} {
			r.fails(err, target.ErrOutOfMemory, "asked for "+envcfg.Bytes(12*MiB).String(), envcfg.Bytes(7*MiB).String()+" live", "big", lineOf(alloc).String())
			oom, ok := errors.AsType[*target.OutOfMemoryError](err)
			if !ok {
				r.Fatalf("%v is no OutOfMemoryError", err)
			}
			same(r, "owners", oom.Owners, []target.Owner{{Name: "big", Source: lineOf(enter), Size: 4 * MiB},
				{Name: "an allocation", Source: lineOf(alloc), Size: 2 * MiB}, {Name: "small", Source: lineOf(enter), Size: MiB}})
			if strings.Contains(err.Error(), "at 0x0") {
				r.Errorf("the error names an address that does not exist: %v", err)
			}
		}
		r.exit(both...)
		r.ok(target.Free(r.dev, own))
		run(r, huge, func([]byte) {}) // It fits once the idle memory is given back.
	}, func(cfg *target.Config) { cfg.GenericMemory = 16 * MiB })
}

// everyUse calls each construct and routine that needs a device.
func everyUse(d, host *target.Device) map[string]error {
	s := count(0, 4)
	array := func(d *target.Device) target.Array[int] {
		return target.Array[int]{Device: d, Data: s, Shape: []int{4}}
	}
	var g target.Group
	return map[string]error{
		"Enter":        d.Enter(target.Slice(target.To, s)),
		"Exit":         d.Exit(target.Slice(target.From, s)),
		"Update":       d.Update(target.Slice(target.To, s)),
		"Data":         errorOf(d.Data(target.Slice(target.To, s))),
		"Launch":       launch(d, s, increment),
		"Launch, If":   launch(d, s, increment, target.If(false)),
		"task":         errors.Join(launch(d, s, increment, target.NoWait(&g)), g.Wait(context.Background())),
		"Allocate":     errorOf(target.Allocate[int](d, target.DeviceMemory, 1)),
		"Free":         target.Free(d, s),
		"Copy to":      target.Copy(d, s, host, s),
		"Copy from":    target.Copy(host, s, d, s),
		"CopyRect":     target.CopyRect(array(host), array(d), []int{1}),
		"Memset":       target.Memset(d, s, 0),
		"Associate":    target.Associate(d, s, s),
		"Disassociate": target.Disassociate(d, s),
		"Lock":         errorOf(target.Lock(d, s)),
		"Unlock":       target.Unlock(d, s),
	}
}

func TestNilDevice(t *testing.T) {
	r := onFake(t)
	for _, d := range []*target.Device{nil, new(target.Device)} {
		for name, err := range everyUse(d, r.host) {
			if !errors.Is(err, target.ErrNoDevice) {
				t.Errorf("%s: got %v, want ErrNoDevice", name, err)
			}
		}
		same(r, "mappings and pins", len(d.Mappings())+len(d.Pinned()), 0)
	}
}
