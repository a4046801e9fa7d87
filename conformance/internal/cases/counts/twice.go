//go:build ompgo

package counts

import (
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
)

// The same clause twice in one construct.
func init() {
	suite.Add(suite.Case{
		Upstream: mappingTests + "map_ordering_tgt_exit_data_always_always.c", Commit: "2f4a9bd0bd41cfab7ac1856729e3e8fd625549de",
		About: "An exit data that says always, from twice copies once.",
		Run:   exitAlwaysTwice,
	}, suite.Case{
		Upstream: mappingTests + "duplicate_mappings_1.cpp", Commit: "131e8473e88a98434fcd00a441f26e83a1df832e",
		About: "A nested field's section that two clauses name is copied once each way.",
		Needs: suite.Kernels, Run: sectionTwice,
	}, suite.Case{
		Upstream: mappingTests + "duplicate_mappings_2.cpp", Commit: "15fb095ef7533d23f923ec114f2c11569050f032",
		About: "A slice that two nested mappers reach is copied once each way.",
		Needs: suite.Kernels, Run: mappersTwice,
	})
}

func exitAlwaysTwice(t *suite.T) {
	x := make([]int32, 1)
	exitInRegion(t, x, 0, 1, func() {
		//omp:target exit data map(always, from: x) map(always, from: x)
	})
}

func sectionTwice(t *suite.T) {
	var v struct{ in struct{ cells []int32 } }
	v.in.cells = []int32{1, 2, 3, 4, 5, 6}
	cells := extentOf(&v.in.cells[0], 6)
	copies(t, func() {
		//omp:target map(tofrom: v.in.cells[0:6]) map(tofrom: v.in.cells[0:6])
		v.in.cells[0] += v.in.cells[5]
	}, upload(cells), download(cells))
	suite.Equal(t, "the cells", v.in.cells, []int32{7, 2, 3, 4, 5, 6})
}

type (
	tray    struct{ cells []int32 }
	cabinet struct{ top tray }
)

//omp:declare mapper(v tray) map(v, v.cells[0:6])
//omp:declare mapper(v cabinet) map(v, v.top)

func mappersTwice(t *suite.T) {
	v := cabinet{tray{[]int32{1, 2, 3, 4, 5, 6}}}
	log := t.Trace(envcfg.InfoTransfers, func() {
		//omp:target map(tofrom: v)
		v.top.cells[0] += v.top.cells[5]
	})
	log.Count(string(upload(extentOf(&v.top.cells[0], 6))), 1)
	log.Count(string(download(extentOf(&v.top.cells[0], 6))), 1)
	suite.Equal(t, "the cells", v.top.cells, []int32{7, 2, 3, 4, 5, 6})
}
