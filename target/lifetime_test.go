package target_test

import (
	"runtime"
	"testing"
	"weak"

	"github.com/omptarget-go/omptarget/target"
)

func TestMappingKeepsObjectsAlive(t *testing.T) {
	onBoth(t, func(r *rig) {
		root, values := func() (weak.Pointer[record], weak.Pointer[int]) {
			v := newRecord(1)
			r.enter(target.Var(target.To, v))
			defer func() { v.values = nil }() // Only the table knows them now.
			return weak.Make(v), weak.Make(&v.values[0])
		}()
		runtime.GC()
		if root.Value() == nil || values.Value() == nil {
			r.Fatalf("mapped data was collected: the struct is %v, its elements %v", root.Value(), values.Value())
		}
		run(r, root.Value(), (*record).bump)
		r.exit(target.Var(target.From, root.Value()))
		runtime.GC()
		same(r, "collected after Exit", root.Value() == nil && values.Value() == nil, true)
	})
}

// One collection must suffice: a second would also empty the runtime's pools, and hide
// what their recycled objects still point to.
func TestUnmappedObjectsAreCollected(t *testing.T) {
	sum := target.NewKernel("sum", func(t *target.Thread, v **record) { target.Reduce(t, &(*v).id, 1, target.Sum) })
	mapper := target.NewMapper(func(v *record, parts *target.Parts) { parts.Map(target.Attach(target.ToFrom, &v.values, 0, 2)) })
	var g target.Group
	var region target.Region
	for name, use := range map[string]func(*rig, *record){
		"kernel":         func(r *rig, v *record) { r.ok(sum.Launch(r.dev, v, target.Teams(2), target.Threads(2))) },
		"kernel on host": func(r *rig, v *record) { r.ok(sum.Launch(r.host, v, target.Teams(2))) },
		"firstprivate":   func(r *rig, v *record) { r.ok(sum.Launch(r.dev, v, target.Var(target.FirstPrivate, v))) },
		"mapper":         func(r *rig, v *record) { r.ok(sum.Launch(r.dev, v, mapper.Apply(target.Var(target.ToFrom, v)))) },
		"member":         func(r *rig, v *record) { r.ok(sum.Launch(r.dev, v, target.Member(v, target.Var(target.To, &v.id)))) },
		"failure": func(r *rig, v *record) {
			r.fails(sum.Launch(r.dev, v, target.Var(target.Present, v)), target.ErrNotPresent)
		},
		"task": func(r *rig, v *record) {
			r.ok(sum.Launch(r.dev, v, target.NoWait(&g), target.DependVar(target.Out, v)))
			r.ok(r.wait(&g))
		},
		"ended region": func(r *rig, v *record) {
			var err error
			region, err = r.dev.Data(target.Var(target.ToFrom, v))
			r.ok(err)
			r.update(target.Strided(target.To, v.values, target.Range{Hi: 3, Step: 2}))
			r.ok(region.End())
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(r *rig) {
				root, values := func() (weak.Pointer[record], weak.Pointer[int]) {
					v := newRecord(1)
					use(r, v)
					return weak.Make(v), weak.Make(&v.values[0])
				}()
				runtime.GC()
				same(r, "the struct and its elements are collected", []bool{root.Value() == nil, values.Value() == nil}, []bool{true, true})
			})
		})
	}
	runtime.KeepAlive(&g)
	runtime.KeepAlive(&region)
	runtime.KeepAlive(sum)
}

//go:noinline
func growStack(depth int) byte {
	var frame [1024]byte
	frame[depth] = 1
	if depth > 0 {
		frame[0] = growStack(depth - 1)
	}
	return frame[depth/2]
}

type local = [4]int

// moved reports whether *p moves when the stack grows.
func moved(p *local) bool {
	before := address(p)
	growStack(256)
	return address(p) != before
}

// Each case hands a local array to the runtime in one way only, and so has its own
// declaration. Had the array stayed on the stack, it would move when that grows.
func TestLocalVariablesEscape(t *testing.T) {
	mapped := func(r *rig, cl target.Clause) {
		r.enter(cl)
		r.Cleanup(func() { r.exit(cl) })
	}
	idle := target.NewKernel("idle", func(*target.Thread, *[]int) {})
	for name, test := range map[string]func(*rig) bool{
		"control": func(*rig) bool { var x local; return !moved(&x) },
		"Var":     func(r *rig) bool { var x local; mapped(r, target.Var(target.Alloc, &x)); return moved(&x) },
		"Slice":   func(r *rig) bool { var x local; mapped(r, target.Slice(target.Alloc, x[:])); return moved(&x) },
		"Section": func(r *rig) bool { var x local; mapped(r, target.Section(target.Alloc, x[:], 1, 2)); return moved(&x) },
		"Enter alone": func(r *rig) bool {
			var x local
			r.ok(r.dev.Enter(target.Var(target.To, &x)))
			r.Cleanup(func() { r.ok(r.rt.Close()) })
			return moved(&x)
		},
		"reached": func(r *rig) bool {
			var x local
			holder := struct{ p *local }{&x}
			mapped(r, target.Var(target.Alloc, &holder))
			return moved(&x)
		},
		"parameter": func(r *rig) bool { var x local; r.ok(idle.Launch(r.dev, x[:])); return moved(&x) },
		"Declare":   func(r *rig) bool { var x local; r.ok(r.rt.Declare(target.Var(target.To, &x))); return moved(&x) },
		"Memset":    func(r *rig) bool { var x local; r.ok(target.Memset(r.host, x[:], 1)); return moved(&x) },
		"Copy":      func(r *rig) bool { var x local; r.ok(target.Copy(r.host, count(0, 4), r.host, x[:])); return moved(&x) },
		"dependence": func(r *rig) bool {
			var x local
			var g target.Group
			r.ok(g.Go(func() error { return nil }, target.DependVar(target.Out, &x)))
			r.ok(r.wait(&g))
			return moved(&x)
		},
		"Lock": func(r *rig) bool {
			var x local
			_, err := target.Lock(r.dev, x[:])
			r.ok(err)
			r.Cleanup(func() { r.ok(r.rt.Close()) })
			return moved(&x)
		},
		"Associate": func(r *rig) bool {
			var x local
			storage, err := target.Allocate[int](r.dev, target.DeviceMemory, len(x))
			r.ok(err)
			r.ok(target.Associate(r.dev, x[:], storage))
			r.Cleanup(func() { r.ok(r.rt.Close()) })
			return moved(&x)
		},
	} {
		t.Run(name, func(t *testing.T) {
			if test(onFake(t)) {
				t.Error("the variable moved with the stack, or in the control did not")
			}
		})
	}
}

func TestRunningKernelHoldsItsEntries(t *testing.T) {
	onBoth(t, func(r *rig) {
		rows := [][]int{count(0, 4)}
		r.enter(target.Slice(target.To, rows))
		var g target.Group
		started, deleted := make(chan struct{}), make(chan struct{})
		run(r, rows, func(rows [][]int) {
			close(started)
			r.await("Delete", deleted)
			same(r, "rows after Delete", rows, [][]int{count(0, 4)})
		}, target.NoWait(&g))
		r.await("the kernel", started)
		r.exit(target.Slice(target.Delete, rows))
		run(r, count(100, 4), increment) // It would reuse memory that had been freed.
		same(r, "entries while it runs", len(r.dev.Mappings()), 2)
		close(deleted)
		r.ok(r.wait(&g))
		r.entries(0)
	})
}
