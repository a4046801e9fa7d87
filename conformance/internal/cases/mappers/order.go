//go:build ompgo

package mappers

import (
	"slices"

	"github.com/omptarget-go/omptarget/conformance/internal/cases/attach/clang"
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/target"
)

// The order of a mapper's clauses, and of those around it, does not matter.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/mapping/map_ordering_ptee_tgt_alloc_mapper_alloc_from_to.c", Commit: "a68d2be88098fa7ba6f8e0fed91b1a83b6d153e4",
		About: "A mapper's to and from both copy a section that alloc clauses name before and after them.",
		Needs: suite.Kernels, Run: allocAroundMapper,
	}, suite.Case{
		Upstream: "offload/test/mapping/map_ordering_ptee_tgt_data_alloc_tgt_mapper_present_delete_from_to.c", Commit: "b9fc599800e2892554300193528ac84c5a967e05",
		About:   "A mapper's to does not copy a present section, and its from does when a delete through an alias removes it.",
		Differs: "As in OpenMP 5.2 a Go mapper cannot delete, so there the section comes back with the exit that deletes it; the mapper's own delete is asserted through target.Raw.",
		Needs:   suite.Kernels, Run: deleteInMapper,
	}, suite.Case{
		Upstream: "offload/test/mapping/map_ordering_tgt_exit_data_from_mapper_overlap.c", Commit: "a68d2be88098fa7ba6f8e0fed91b1a83b6d153e4",
		About: "A whole struct comes back, although a mapper in the same exit names less of one of its fields.",
		Needs: suite.Kernels, Run: mapperOverlapsWhole,
	})
}

type aliases struct{ main, other *items }

//omp:declare mapper(everyWay: a aliases) map(alloc: a.main) map(from: a.main) map(to: a.main) map(alloc: a.main)

func allocAroundMapper(t *suite.T) {
	x := &items{1: 21}
	a := aliases{x, x}
	check := func(language string, want int32, f func()) {
		log := t.Trace(envcfg.InfoMappingChanged|envcfg.InfoTransfers, f)
		log.Has(clang.Created(x, 40), clang.CopiedIn(x, 40), clang.CopiedBack(x, 40))
		suite.Equal(t, "x in "+language, *x, items{1: want})
	}
	check("Go", 42, func() {
		//omp:target map(alloc: a.main) map(mapper(everyWay), tofrom: a)
		a.main[1] *= 2
	})
	check("Go, with the mapper alone", 84, func() {
		//omp:target map(mapper(everyWay), tofrom: a)
		a.main[1] *= 2
	})
	if !t.Dev.Info().RunsGo { // Only a Go kernel takes clang's arguments.
		return
	}
	check("C", 168, func() {
		t.Must(doubleSecond.Launch(t.Dev, &a.main, clang.Clause(a.section(target.Alloc), clang.Mapped(target.ToFrom, &a, func(a *aliases) clang.Args {
			return clang.Join(clang.Var(target.Alloc, &a.main), a.section(target.Alloc), a.section(target.From), a.section(target.To), a.section(target.Alloc))
		}))))
	})
}

func (a *aliases) section(t target.MapType) clang.Args { return clang.Pointee(t, &a.main, 0, 1) }

var doubleSecond = target.NewKernel("doubleSecond", func(_ *target.Thread, pointer ***items) { (**pointer)[1] *= 2 })

func deleteInMapper(t *suite.T) {
	x := &items{1: 21}
	a := aliases{x, x}
	check := func(language string, f func()) {
		//omp:target data map(alloc: x)
		{
			x[1] = 21
			suite.Poke(t, x[:], slices.Repeat([]int32{4}, len(x)))
			log := t.Trace(envcfg.InfoTransfers, f)
			log.Lacks(clang.CopiedIn(x, 40))
			log.Count(clang.CopiedBack(x, 40), 1)
			suite.Equal(t, "x[1] in "+language, x[1], 8)
			suite.Absent(t, "x", x)
		}
	}
	check("Go", func() {
		//omp:target map(mapper(everyWay), tofrom: a)
		a.main[1] *= 2
		suite.Equal(t, "x[1] while it is still mapped", x[1], 21)
		//omp:target exit data map(delete: a.other[:0]) map(from: a.main)
	})
	if !t.Dev.Info().RunsGo { // Only a Go kernel takes clang's arguments.
		return
	}
	check("C", func() {
		t.Must(doubleSecond.Launch(t.Dev, &a.main, clang.Clause(clang.Mapped(target.ToFrom, &a, func(a *aliases) clang.Args {
			return clang.Join(clang.Var(target.Alloc, &a.main), a.section(target.Present), clang.Pointee(target.Delete, &a.other, 0, 0),
				a.section(target.From), a.section(target.To), a.section(target.Alloc))
		}))))
	})
}

type (
	corner struct{ X, Y int32 }
	frame  struct {
		Corner        corner
		Width, Height int32
	}
)

//omp:declare mapper(onlyX: c corner) map(tofrom: c.X)

func mapperOverlapsWhole(t *suite.T) {
	var f frame
	fill := func(v int32) {
		//omp:target enter data map(alloc: f)
		//omp:target map(present, alloc: f)
		f = frame{corner{v, v + 1}, v + 2, v + 3}
		t.True("nothing has come back before the exit", f.Width != v+2)
	}
	fill(10)
	t.Trace(envcfg.InfoTransfers, func() {
		//omp:target exit data map(from: f) map(mapper(onlyX), from: f.Corner)
	}).Has(clang.CopiedBack(&f, 16))
	suite.Equal(t, "f in Go", f, frame{corner{10, 11}, 12, 13})

	fill(20)
	t.Trace(envcfg.InfoTransfers, func() {
		clang.Exit(t, clang.Var(target.From, &f),
			clang.Mapped(target.From, &f.Corner, func(c *corner) clang.Args { return clang.Var(target.ToFrom, &c.X) }))
	}).Has(clang.CopiedBack(&f, 16))
	suite.Equal(t, "f in C", f, frame{corner{20, 21}, 22, 23})
}
