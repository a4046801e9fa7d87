//go:build ompgo

package attach

import (
	"github.com/omptarget-go/omptarget/conformance/internal/cases/attach/clang"
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

const noPointerStores = "A Go kernel cannot store to a mapped pointer, so the steps that upstream's kernels take are made by copies, around launches through target.Raw."

// A kernel takes a pointer by value, unless a clause maps the pointer's own storage.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/mapping/map_ptr_and_star_global.c", Commit: "7f801831d54b66be30b97f5c01031baa5804389b",
		About:   "Mapping a package's pointer with *p gives a kernel the device's pointer, and never brings that back.",
		Differs: noPointerStores, Needs: suite.Kernels,
		Run: func(t *suite.T) { byDereference(t, &packageNumbers) },
	}, suite.Case{
		Upstream: "offload/test/mapping/map_ptr_and_star_local.c", Commit: "c716c001e7ad37c7599e291e041ccb2f7008db8f",
		About:   "Mapping a local pointer with *p gives a kernel the device's pointer, and never brings that back.",
		Differs: noPointerStores, Needs: suite.Kernels,
		Run: func(t *suite.T) { byDereference(t, new(walk[int32])) },
	}, suite.Case{
		Upstream: "offload/test/mapping/map_ptr_and_subscript_global.c", Commit: "40fb3be054a8b21af8ba9aa34a96ba5b92cd1398",
		About:   "Mapping a package's slice with s[0] gives a kernel the device's slice, and never brings that back.",
		Differs: noPointerStores, Needs: suite.Kernels,
		Run: func(t *suite.T) { bySubscript(t, &packageNumbers) },
	}, suite.Case{
		Upstream: "offload/test/mapping/map_ptr_and_subscript_local.c", Commit: "5584fb57d20569577da8147e3267be956cbfa1b3",
		About:   "Mapping a local slice with s[0] gives a kernel the device's slice, and never brings that back.",
		Differs: noPointerStores, Needs: suite.Kernels,
		Run: func(t *suite.T) { bySubscript(t, new(walk[int32])) },
	}, suite.Case{
		Upstream: "offload/test/mapping/map_structptr_and_member_global.c", Commit: "a9881577d54a7cae9f7d6fa9e555388658db511d",
		About:   "Mapping a package's pointer with a field behind it gives a kernel the device's pointer, and never brings that back.",
		Differs: noPointerStores, Needs: suite.Kernels,
		Run: func(t *suite.T) { byField(t, &packageVectors) },
	}, suite.Case{
		Upstream: "offload/test/mapping/map_structptr_and_member_local.c", Commit: "0e0551031bdae46d2de94a1e8b94d4c4a83f829a",
		About:   "Mapping a local pointer with a field behind it gives a kernel the device's pointer, and never brings that back.",
		Differs: noPointerStores, Needs: suite.Kernels,
		Run: func(t *suite.T) { byField(t, new(walk[vector])) },
	})
}

// A walk is an array and two ways into it, each of which is mapped on its own.
type walk[E any] struct {
	array   [10]E
	pointer *E
	slice   []E
}

var (
	packageNumbers walk[int32]
	packageVectors walk[vector]
)

// A sighting is what a kernel has found through a pointer.
type sighting struct {
	Value    int32
	AtDevice bool // the pointer is the address of the expected element's copy
}

func byDereference(t *suite.T, w *walk[int32]) {
	w.array, w.pointer = [10]int32{10, 20, 30}, &w.array[0]
	p, storage := w.pointer, &w.pointer
	//omp:target enter data map(to: w.array[:5])
	//omp:target enter data map(to: storage)
	there := target.MappedSlice(t.Dev, w.array[:5])
	w.array[0] = -1
	var seen [4]sighting
	//omp:target map(from: seen[0]) has_device_addr(there) firstprivate(p)
	{
		seen[0] = sighting{*p, p == &there[0]}
		p = &there[1]
		seen[0].Value += *p
	}
	//omp:target map(*p) map(from: seen[1]) has_device_addr(there)
	seen[1] = sighting{*p, p == &there[0]}
	//omp:target map(to: **storage, storage) map(from: seen[2]) has_device_addr(there)
	seen[2] = sighting{**storage, *storage == &there[0]}
	//omp:target map(present, alloc: storage) map(from: seen[3]) has_device_addr(there)
	seen[3] = sighting{**storage, *storage == &there[0]}
	suite.Equal(t, "what Go's kernels have seen", seen, [4]sighting{{10 + 20, true}, {10, true}, {10, true}, {10, true}})
	//omp:target exit data map(always, from: storage)
	t.True("the host's pointers are as they were", p == &w.array[0] && w.pointer == p)
	//omp:target exit data map(delete: w.array[:5], storage)

	walkNumbers(t, w)
}

func bySubscript(t *suite.T, w *walk[int32]) {
	w.array, w.slice = [10]int32{10, 20, 30}, w.array[:5]
	s, storage := w.slice, &w.slice
	//omp:target enter data map(to: storage)
	//omp:target enter data map(to: s)
	there := target.MappedSlice(t.Dev, s)
	w.array[0] = -1
	var seen [4]sighting
	//omp:target map(s[0]) map(from: seen[0]) has_device_addr(there)
	seen[0] = sighting{s[0], &s[0] == &there[0]}
	//omp:target map(to: (*storage)[0], storage) map(from: seen[1]) has_device_addr(there)
	seen[1] = sighting{(*storage)[0], &(*storage)[0] == &there[0]}
	//omp:target map(to: storage, (*storage)[0]) map(from: seen[2]) has_device_addr(there)
	seen[2] = sighting{(*storage)[1], &(*storage)[1] == &there[1]}
	//omp:target map(present, alloc: storage) map(from: seen[3]) has_device_addr(there)
	seen[3] = sighting{(*storage)[2], &(*storage)[2] == &there[2]}
	suite.Equal(t, "what Go's kernels have seen", seen, [4]sighting{{10, true}, {10, true}, {20, true}, {30, true}})
	//omp:target exit data map(always, from: storage)
	t.True("the host's slice is as it was", &w.slice[0] == &w.array[0] && len(w.slice) == 5 && cap(w.slice) == 10)
	//omp:target exit data map(delete: s, storage)

	walkNumbers(t, w)
}

func byField(t *suite.T, w *walk[vector]) {
	w.array, w.pointer = [10]vector{{X: 10}, {X: 20}, {X: 30}}, &w.array[0]
	p, storage := w.pointer, &w.pointer
	//omp:target enter data map(to: w.array)
	//omp:target enter data map(to: storage, p.X)
	there := target.MappedSlice(t.Dev, w.array[:])
	w.array[0].X = -1
	var seen [3]sighting
	//omp:target map(p.X) map(from: seen[0]) has_device_addr(there)
	seen[0] = sighting{p.X, p == &there[0]}
	//omp:target map(to: (*storage).X, storage) map(from: seen[1]) has_device_addr(there)
	seen[1] = sighting{(*storage).X, *storage == &there[0]}
	//omp:target map(present, alloc: storage) map(from: seen[2]) has_device_addr(there)
	seen[2] = sighting{(*storage).X, *storage == &there[0]}
	suite.Equal(t, "what Go's kernels have seen", seen, [3]sighting{{10, true}, {10, true}, {10, true}})
	//omp:target exit data map(always, from: storage)
	t.True("the host's pointer is as it was", w.pointer == &w.array[0])
	//omp:target exit data map(delete: storage, w.array)

	w.array[0].X = 10
	item := func(m target.MapType) clang.Args {
		return clang.Join(clang.Var(m, &w.pointer.X), clang.Attach(&w.pointer, 0))
	}
	clang.Enter(t, clang.Var(target.To, &w.array))
	clang.Enter(t, clang.Var(target.To, &w.pointer), item(target.To))
	walkInC(t, w, item)
	clang.Exit(t, clang.Var(target.Delete, &w.pointer), clang.Var(target.Delete, &w.array))
}

// walkNumbers serves *p and p[0], which have the same arguments.
func walkNumbers(t *suite.T, w *walk[int32]) {
	w.array, w.pointer = [10]int32{10, 20, 30}, &w.array[0]
	clang.Enter(t, clang.Var(target.To, &w.pointer))
	clang.Enter(t, clang.Pointee(target.To, &w.pointer, 0, 5))
	walkInC(t, w, func(m target.MapType) clang.Args { return clang.Pointee(m, &w.pointer, 0, 1) })
	clang.Exit(t, clang.Pointee(target.Delete, &w.pointer, 0, 5), clang.Var(target.Delete, &w.pointer))
}

// A look is a kernel's parameters: the pointer by value or by its storage, and where its
// storage and its pointee should be on the device.
type look[E any] struct {
	pointer, wantPointer *E
	storage, wantStorage **E
	report               *report[E]
}

type report[E any] struct {
	Value                E
	InPlace, AtItsTarget bool
}

// walkInC launches kernels on w.pointer, which is attached, and steps the device's
// pointer between them. No later construct may attach it afresh.
func walkInC[E any](t *suite.T, w *walk[E], item func(target.MapType) clang.Args) {
	if !t.Dev.Info().RunsGo { // Only a Go kernel takes clang's arguments.
		return
	}
	kernel := target.NewKernel("look", func(_ *target.Thread, l *look[E]) {
		p := l.pointer
		if l.storage != nil {
			p = *l.storage
		}
		*l.report = report[E]{*p, l.storage == l.wantStorage, p == l.wantPointer}
	})
	launch := func(what string, l look[E], at int, args ...clang.Args) {
		l.wantPointer, l.wantStorage, l.report = target.MappedPtr(t.Dev, &w.array[at]), target.MappedPtr(t.Dev, &w.pointer), new(report[E])
		t.Must(kernel.Launch(t.Dev, l, clang.Clause(args...)))
		suite.Equal(t, "what C's kernel with "+what+" has seen", *l.report, report[E]{w.array[at], l.storage != nil, true})
	}
	step := func(to int) {
		suite.Poke(t, clang.Word(&w.pointer), []uintptr{suite.Address(target.MappedPtr(t.Dev, &w.array[to]))})
	}
	storage := clang.Var(target.To, &w.pointer)
	clang.Points(t, "pointer", &w.pointer, 0, &w.array[0])
	launch("the pointee alone", look[E]{pointer: w.pointer}, 0, item(target.ToFrom))
	launch("the pointee and then the pointer", look[E]{storage: &w.pointer}, 0, item(target.To), storage)
	step(1)
	launch("the pointer and then the pointee", look[E]{storage: &w.pointer}, 1, storage, item(target.To))
	step(2)
	launch("the pointer alone", look[E]{storage: &w.pointer}, 2, clang.Var(target.Present, &w.pointer))
	clang.Exit(t, clang.Var(target.Always|target.From, &w.pointer))
	t.True("the host's pointer is as it was in C", w.pointer == &w.array[0])
}
