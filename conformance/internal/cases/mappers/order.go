//go:build ompgo

package mappers

import (
	"github.com/omptarget-go/omptarget/conformance/internal/cases/attach/clang"
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/target"
)

// The order of a mapper's clauses, and of those around it, does not matter.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/mapping/map_ordering_tgt_exit_data_from_mapper_overlap.c", Commit: "a68d2be88098fa7ba6f8e0fed91b1a83b6d153e4",
		About: "A whole struct comes back, although a mapper in the same exit names less of one of its fields.",
		Needs: suite.Kernels, Run: mapperOverlapsWhole,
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
