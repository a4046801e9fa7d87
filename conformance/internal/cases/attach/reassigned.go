//go:build ompgo

package attach

import (
	"context"

	"github.com/omptarget-go/omptarget/conformance/internal/cases/attach/clang"
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

// The host may point an attached pointer elsewhere, and no copy back undoes that. Each
// case runs with directives, and again with C's arguments, whose bytes have no type.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/mapping/attach_host_ptr_from_basic.c", Commit: "0b0b2cf914ab2a651427738cfe25600eda649946",
		About: "A reassigned host pointer is kept by copies back that are skipped, whole, partial, beside it or strided.",
		Needs: suite.Kernels, Run: eachCopyBack,
	}, suite.Case{
		Upstream: "offload/test/mapping/attach_host_ptr_from_target_overlap.c", Commit: "0b0b2cf914ab2a651427738cfe25600eda649946",
		About: "A reassigned host pointer is kept when two copies back of one construct cover it.",
		Needs: suite.Kernels, Run: overlappingCopiesBack,
	}, suite.Case{
		Upstream: "offload/test/mapping/attach_host_ptr_from_update_mapper.c", Commit: "0b0b2cf914ab2a651427738cfe25600eda649946",
		About: "A reassigned host pointer is kept by an update with a mapper.",
		Needs: suite.Kernels, Run: updateWithMapper,
	}, suite.Case{
		Upstream: "offload/test/mapping/attach_host_ptr_from_exit_data_mapper_deferred.c", Commit: "321b92902638c4b40ce3e926adde9bbeb7a65d7d",
		About: "A reassigned host pointer is kept when a mapper's from copies only because a delete goes with it.",
		Needs: suite.Kernels, Run: deleteWithMapper,
	}, suite.Case{
		Upstream: "offload/test/mapping/attach_host_ptr_from_update_strided.c", Commit: "218da27193b353d25878d641c11b6557377fe072",
		About: "Strided updates of structs, with and without nowait, leave each side its own pointers.",
		Needs: suite.Kernels, Run: stridedStructs,
	}, suite.Case{
		Upstream: "offload/test/mapping/attach_host_ptr_from_update_strided_2d.c", Commit: "0b0b2cf914ab2a651427738cfe25600eda649946",
		About: "A strided update in two dimensions moves the named structs' numbers, and none of their pointers.",
		Needs: suite.Kernels, Run: stridedGrid,
	})
}

type twin struct {
	left  *int32
	count int32
	right *int32
}

//omp:declare mapper(withLeft: v twin) map(tofrom: v, v.left)

func (v *twin) components() clang.Args {
	return clang.Join(clang.Var(target.ToFrom, v), clang.Pointee(target.ToFrom, &v.left, 0, 1), clang.Pointee(target.Alloc, &v.right, 0, 0))
}

// A twinScript maps a twin, and later copies it back.
type twinScript struct{ enter, copyBack func(v *twin) }

func enterInGo(v *twin) {
	//omp:target enter data map(to: v, v.left, v.right)
}

func enterInC(t *suite.T) func(*twin) {
	return func(v *twin) {
		clang.Enter(t, clang.Var(target.To, v), clang.Pointee(target.To, &v.left, 0, 1), clang.Pointee(target.To, &v.right, 0, 1))
	}
}

// checkKept sets the device's count to 9 and reassigns the host's pointers, between the
// steps of each script.
func checkKept(t *suite.T, what string, wantCount int32, inGo, inC twinScript) {
	for i, script := range []twinScript{inGo, inC} {
		what := what + []string{" in Go", " in C"}[i]
		targets := new([4]int32)
		v := &twin{&targets[0], 1, &targets[1]}
		//omp:target enter data map(to: targets)
		script.enter(v)
		clang.Points(t, "left pointer", &v.left, 0, v.left)
		//omp:target map(alloc: v)
		v.count = 9
		v.left, v.right = &targets[2], &targets[3]
		script.copyBack(v)
		t.True("the host's pointers are kept by "+what, v.left == &targets[2] && v.right == &targets[3])
		suite.Equal(t, "the count after "+what, v.count, wantCount)
		//omp:target exit data map(delete: v, targets)
	}
}

func eachCopyBack(t *suite.T) {
	check := func(what string, wantCount int32, inGo, inC func(v *twin)) {
		checkKept(t, what, wantCount, twinScript{enterInGo, inGo}, twinScript{enterInC(t), inC})
	}
	check("a skipped copy", 1, func(v *twin) {
		//omp:target map(tofrom: v)
		v.count++
	}, func(v *twin) { clang.Data(t, clang.Var(target.ToFrom, v), func() {}) })
	check("an exit", 9, func(v *twin) {
		//omp:target exit data map(from: v) map(release: v.left)
	}, func(v *twin) { clang.Exit(t, clang.Var(target.From, v), clang.Pointee(target.Release, &v.left, 0, 1)) })
	check("a copy of the pointer alone", 1, func(v *twin) {
		storage := &v.left
		//omp:target map(always, from: storage)
		_ = storage
	}, func(v *twin) { clang.Data(t, clang.Var(target.Always|target.From, &v.left), func() {}) })
	check("an update of the count", 9, func(v *twin) {
		//omp:target update from(v.count)
	}, func(v *twin) { clang.Update(t, clang.Var(target.From, &v.count)) })

	targets := new([4]int32)
	var pointers [4]*int32
	strided := func(language string, enter, update func()) {
		pointers = [4]*int32{1: &targets[1], 2: &targets[2]}
		enter()
		pointers[1] = &targets[0]
		update()
		t.True("a strided update keeps the host's pointers in "+language, pointers == [4]*int32{1: &targets[0], 2: &targets[2]})
		//omp:target exit data map(delete: pointers, targets[1], targets[2])
	}
	strided("Go", func() {
		//omp:target enter data map(to: pointers)
	}, func() {
		//omp:target update from(pointers[0:4:2])
	})
	strided("C", func() {
		clang.Enter(t, clang.Var(target.To, &pointers), clang.Pointee(target.To, &pointers[1], 0, 1), clang.Pointee(target.To, &pointers[2], 0, 1))
	}, func() {
		clang.Update(t, clang.Strided(target.From, &pointers[0], target.Dimension{Count: 2, Stride: 16}))
	})
}

func overlappingCopiesBack(t *suite.T) {
	checkKept(t, "two copies", 9, twinScript{enterInGo, func(v *twin) {
		storage := &v.left
		//omp:target map(always, from: v, storage)
		_ = storage
	}}, twinScript{enterInC(t), func(v *twin) {
		const back = target.Always | target.From
		clang.Data(t, clang.Within(clang.Var(target.Alloc, v), clang.Var(back, v), clang.Var(back, &v.left)), func() {})
	}})
}

func updateWithMapper(t *suite.T) {
	checkKept(t, "an update", 9, twinScript{func(v *twin) {
		//omp:target enter data map(mapper(withLeft), to: v)
	}, func(v *twin) {
		//omp:target update from(mapper(withLeft): v)
	}}, twinScript{
		func(v *twin) { clang.Enter(t, clang.Mapped(target.To, v, (*twin).components)) },
		func(v *twin) { clang.Update(t, clang.Mapped(target.From, v, (*twin).components)) },
	})
}

func deleteWithMapper(t *suite.T) {
	checkKept(t, "an exit that deletes", 9, twinScript{func(v *twin) {
		//omp:target enter data map(mapper(withLeft), to: v)
		//omp:target enter data map(mapper(withLeft), to: v)
	}, func(v *twin) {
		//omp:target exit data map(mapper(withLeft), delete: v) map(mapper(withLeft), from: v)
		suite.Absent(t, "v", v)
	}}, twinScript{func(v *twin) {
		clang.Enter(t, clang.Mapped(target.To, v, (*twin).components))
		clang.Enter(t, clang.Mapped(target.To, v, (*twin).components))
	}, func(v *twin) {
		clang.Exit(t, clang.Mapped(target.Delete, v, (*twin).components), clang.Mapped(target.From, v, (*twin).components))
		suite.Absent(t, "v", v)
	}})
}

// withTagged calls the functions in turn, each while n new structs are mapped in its way.
func withTagged(t *suite.T, n int, inGo, inC func(all []tagged)) {
	pointees := suite.Make(n, func(i int) int32 { return int32(70 + i) })
	fresh := func() []tagged { return suite.Make(n, func(i int) tagged { return tagged{&pointees[i], int32(i)} }) }
	all := fresh()
	//omp:target data map(to: pointees, all)
	inGo(all)

	all = fresh()
	args := clang.Join(clang.Section(target.To, &pointees[0], 0, uintptr(n)), clang.Section(target.To, &all[0], 0, uintptr(n)))
	for i := range all {
		args = clang.Join(args, clang.Pointee(target.To, &all[i].p, 0, 1))
	}
	clang.Data(t, args, func() { inC(all) })
}

// retag sets the device's tags to count up from base, points the host's structs
// elsewhere, and checks what update leaves.
func retag(t *suite.T, what string, all []tagged, base int32, update func(), want ...int32) {
	//omp:target
	for i := range all {
		all[i].tag = base + int32(i)
	}
	elsewhere := make([]int32, len(all))
	for i := range all {
		all[i].p = &elsewhere[i]
	}
	update()
	suite.Equal(t, "the tags after "+what, suite.Make(len(all), func(i int) int32 { return all[i].tag }), want)
	for i := range all {
		t.True("a host pointer is kept by "+what, all[i].p == &elsewhere[i])
	}
}

func stridedStructs(t *suite.T) {
	check := func(language string, all []tagged, to, from, fromLater func()) {
		for i := range all {
			all[i].tag += 10
		}
		to()
		var seen [4][2]int32
		//omp:target map(from: seen)
		for i := range seen {
			seen[i] = [2]int32{*all[i].p, all[i].tag}
		}
		suite.Equal(t, "the device's pointees and tags in "+language, seen, [4][2]int32{{70, 10}, {71, 1}, {72, 12}, {73, 3}})
		for i := range all {
			clang.Points(t, "pointer", &all[i].p, 0, all[i].p)
		}
		retag(t, "an update in "+language, all, 20, from, 20, 11, 22, 13)
		retag(t, "an update with nowait in "+language, all, 30, fromLater, 30, 11, 32, 13)
	}
	withTagged(t, 4, func(all []tagged) {
		check("Go", all, func() {
			//omp:target update to(all[0:4:2])
		}, func() {
			//omp:target update from(all[0:4:2])
		}, func() {
			//omp:target update from(all[0:4:2]) nowait
			//omp:taskwait
		})
	}, func(all []tagged) {
		even := func(m target.MapType) clang.Args {
			return clang.Strided(m, &all[0], target.Dimension{Count: 2, Stride: 32})
		}
		check("C", all, func() { clang.Update(t, even(target.To)) }, func() { clang.Update(t, even(target.From)) }, func() {
			var tasks target.Group
			t.Must(t.Dev.Update(clang.Clause(even(target.From)), target.NoWait(&tasks)))
			t.Must(tasks.Wait(context.Background()))
		})
	})
}

func stridedGrid(t *suite.T) {
	pointees, elsewhere := new([8]int32), new([8]int32)
	var grid [2][4]tagged
	each := func(f func(k int, cell *tagged)) {
		for k := range 8 {
			f(k, &grid[k/4][k%4])
		}
	}
	check := func(language string, enter, update func()) {
		each(func(k int, cell *tagged) { *cell = tagged{p: &pointees[k]} })
		//omp:target enter data map(to: pointees)
		enter()
		//omp:target
		for k := range 8 {
			grid[k/4][k%4].tag = int32(10 + k)
		}
		each(func(k int, cell *tagged) { cell.p = &elsewhere[k] })
		update()
		var tags [8]int32
		each(func(k int, cell *tagged) {
			tags[k] = cell.tag
			t.True("a host pointer is kept in "+language, cell.p == &elsewhere[k])
		})
		suite.Equal(t, "the tags in "+language, tags, [8]int32{0, 11, 0, 13, 0, 15, 0, 17})
		//omp:target exit data map(delete: grid, pointees)
	}
	check("Go", func() {
		//omp:target enter data map(to: grid)
	}, func() {
		//omp:target update from(grid[0:2][1:4:2])
	})
	check("C", func() {
		args := clang.Var(target.To, &grid)
		each(func(_ int, cell *tagged) { args = clang.Join(args, clang.Pointee(target.To, &cell.p, 0, 1)) })
		clang.Enter(t, args)
	}, func() {
		clang.Update(t, clang.Strided(target.From, &grid[0][1], target.Dimension{Count: 2, Stride: 64}, target.Dimension{Count: 2, Stride: 32}))
	})
}
