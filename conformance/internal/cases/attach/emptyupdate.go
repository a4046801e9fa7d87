//go:build ompgo

package attach

import (
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
)

func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/mapping/present/zero_length_array_section_update.c", Commit: "bde12367c8ee71767771a05baa6940ebd4823932",
		About: "An update of a zero-length section with present needs no mapping, and moves nothing.",
		Run:   emptyUpdate,
	})
}

func emptyUpdate(t *suite.T) {
	array := [5]int32{1, 2, 3, 4, 5}
	_ = array[:] // Only directives read these values.
	update := func() {
		//omp:target update to(present: array[:0])
		//omp:target update from(present: array[:0])
	}
	t.Must(suite.Catch(update))
	//omp:target data map(to: array)
	{
		array = [5]int32{6, 7, 8, 9, 10}
		update()
		suite.Equal(t, "the host's array", array, [5]int32{6, 7, 8, 9, 10})
		suite.Equal(t, "the device's array", suite.Peek(t, array[:]), []int32{1, 2, 3, 4, 5})
	}
}
