//go:build ompgo

package strided

import (
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

// Sections in several dimensions.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_multidim_offset.c",
		Commit:   "a61214e43f7f429493c5662cb99d02a3ef734ddb",
		About:    "A block of every other row, away from the origin, moves in both directions.",
		Run:      offsetBlock,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_multidim_gap.c",
		Commit:   "d61d4d98a341314fc1f2edd73018a044ebc41f57",
		About:    "Dimensions are not merged over the gaps of a step, or of a section further in.",
		Run:      innerGaps,
	}, suite.Case{
		Upstream: "offload/test/offloading/non_contiguous_update.cpp",
		Commit:   "4f359853ef66105d724c46fbd26668368e88be20",
		About:    "Sections in three and four dimensions move the pieces at the right byte offsets.",
		Run:      pieceOffsets,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_empty.c",
		Commit:   "9410a3397c8c8a72800177875efebc1edcb65654",
		About:    "A section that is empty in any dimension moves nothing, and is present even if its array is not.",
		Run:      emptySections,
	})
}

func offsetBlock(t *suite.T) {
	var g [6][6]int32
	//omp:target enter data map(alloc: g[0:6])
	exchanges(t, func() {
		//omp:target update from(g[1:4:2][2:5])
	}, func() {
		//omp:target update to(g[1:4:2][2:5])
	}, at(g[0][:]), at(g[1][:], 2, 3, 4), at(g[2][:]), at(g[3][:], 2, 3, 4), at(g[4][:]), at(g[5][:]))
	//omp:target exit data map(delete: g[0:6])
}

func innerGaps(t *suite.T) {
	// Two steps fill a row exactly, as a dimension that could be merged would.
	var flat [2][4]int32
	//omp:target data map(to: flat)
	exchanges(t, func() {
		//omp:target update from(flat[0:2][1:4:2])
	}, func() {
		//omp:target update to(flat[0:2][1:4:2])
	}, at(flat[0][:], 1, 3), at(flat[1][:], 1, 3))

	var deep [2][3][5][4]int32
	rows := suite.Make(2*3*5, func(n int) row[int32] {
		r := at(deep[n/15][n/5%3][n%5][:])
		if n%5 >= 2 {
			r.moved = []int{0, 1, 2, 3}
		}
		return r
	})
	//omp:target data map(to: deep)
	exchanges(t, func() {
		//omp:target update from(deep[0:2][0:3][2:5][0:4])
	}, func() {
		//omp:target update to(deep[0:2][0:3][2:5][0:4])
	}, rows...)
}

func pieceOffsets(t *suite.T) {
	var ints [3][4][5][6]int32
	intRows := suite.Make(3*4*5, func(n int) []int32 { return ints[n/20][n/5%4][n%5][:] })
	//omp:target data map(to: ints)
	uploads(t, func() {
		//omp:target update to(ints[0:2][1:4][1:3][:])
	}, pieces(intRows, 48, 144, 264, 384, 624, 744, 864)...)

	var reals [3][4][5]float64
	realRows := suite.Make(3*4, func(n int) []float64 { return reals[n/4][n%4][:] })
	//omp:target data map(to: reals)
	uploads(t, func() {
		//omp:target update to(reals[0:3:2][2:4][:3:2])
	}, pieces(realRows, 8, 80, 96, 120, 136, 400, 416, 440, 456)...)
}

func emptySections(t *suite.T) {
	var g [4][6]int32
	from := func() {
		//omp:target update from(present: g[0:0][0:6:2])
		//omp:target update from(present: g[0:4:2][0:0])
	}
	to := func() {
		//omp:target update to(present: g[0:0][0:6:2])
		//omp:target update to(present: g[0:4:2][0:0])
	}
	//omp:target data map(to: g)
	exchanges(t, from, to, at(g[0][:]), at(g[1][:]), at(g[2][:]), at(g[3][:]))

	t.Must(suite.Catch(from))
	t.Must(suite.Catch(to))
	t.Fails("an update that is not empty", target.ErrNotPresent, func() {
		//omp:target update to(present: g[0:4:2][0:1])
	})
}
