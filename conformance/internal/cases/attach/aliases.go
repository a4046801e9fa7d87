//go:build ompgo

package attach

import (
	"github.com/omptarget-go/omptarget/conformance/internal/cases/attach/clang"
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
)

// Clauses of one construct that reach the same storage under different names.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/mapping/map_ordering_tgt_alloc_from_to_assumedsize.c", Commit: "c99b7f33f620939a2a0fc10e4d7a72d4c19da5c8",
		About: "An element named through an alias goes in and comes back, between alloc clauses for its array.",
		Needs: suite.Kernels, Run: elementBetweenAllocs,
	}, suite.Case{
		Upstream: "offload/test/mapping/map_ordering_tgt_alloc_from_to_structmembers_assumedsize.c", Commit: "0e3128f66e59da518fe3ad88fc70b22593dbaacd",
		About: "Two fields named through a pointer go in and come back, between alloc clauses for their array.",
		Needs: suite.Kernels, Run: fieldsBetweenAllocs,
	}, suite.Case{
		Upstream: "offload/test/mapping/map_ordering_tgt_exit_data_delete_from_section.c", Commit: "50b351a26b6dd18bb8e1227756817f6334694cb9",
		About: "A section that one exit both deletes and copies back gets its own elements, and no others.",
		Needs: suite.Kernels, Run: deleteAndCopySection,
	})
}

func elementBetweenAllocs(t *suite.T) {
	array := [10]int32{1: 15, 2: 25}
	one, other := array[:], array[:]
	_, _ = one, other
	//omp:target map(alloc: array[:]) map(from: one[1]) map(to: one[1]) map(alloc: other[:0])
	array[1], array[2] = 2*array[1], -1
	suite.Equal(t, "the array", array, [10]int32{1: 30, 2: 25})
}

func fieldsBetweenAllocs(t *suite.T) {
	array := [10]vector{1: {3, 4, 5}}
	p := &array[1]
	log := t.Trace(envcfg.InfoTransfers, func() {
		//omp:target map(alloc: array[:]) map(from: p.X, p.Y) map(to: p.X, p.Y) map(alloc: array[:])
		array[1] = vector{10 * array[1].X, 10 * array[1].Y, -1}
	})
	suite.Equal(t, "the array", array, [10]vector{1: {30, 40, 5}})
	log.Has(clang.CopiedBack(&p.X, 4))
	log.Has(clang.CopiedBack(&p.Y, 4))
	log.Count("from device to host", 2)
}

func deleteAndCopySection(t *suite.T) {
	array := [3]int32{1, 2, 3}
	//omp:target enter data map(to: array)
	//omp:target enter data map(to: array)
	//omp:target map(alloc: array)
	array[0], array[1], array[2] = 10, 20, 30
	//omp:target exit data map(delete: array[1:2]) map(from: array[1:2])
	suite.Equal(t, "the array", array, [3]int32{1, 20, 3})
	suite.Absent(t, "the array", &array)
}
