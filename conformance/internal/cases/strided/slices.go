//go:build ompgo

package strided

import "github.com/omptarget-go/omptarget/conformance/internal/suite"

// Upstream's pointers to the heap are slices here.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_from_pointer.c",
		Commit:   "56971e478754299d58bfdcc275cc20461bc84d10",
		About:    "An update with a step of 2 brings every other element of a slice back.",
		Run:      sliceFrom,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_to_pointer.c",
		Commit:   "bd306ce9335f33667bdbdf408c2edf1534375389",
		About:    "An update with a step of 2 sends every other element of a slice that was mapped without a copy.",
		Run:      sliceTo,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_ptr_partial_from.c",
		Commit:   "9e062791efa4fc15fe2a0cb97f260333b5fed894",
		About:    "A strided update from the device stops at its bound, before the slice ends.",
		Run:      slicePartialFrom,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_ptr_partial_to.c",
		Commit:   "5baf89712e7b5484f286b59a289f19f92560467c",
		About:    "A strided update to the device stops at its bound, before the slice ends.",
		Run:      slicePartialTo,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_ptr_multiple_update_from.c",
		Commit:   "7d2ea051224e4943369d2c1e883cf3943f6b4a72",
		About:    "Two slices in one from clause each keep their own step.",
		Run:      slicesFrom,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_ptr_multiple_to.c",
		Commit:   "aa375618eda8568cabb29df2b080f1e03d64bfb6",
		About:    "Two slices in one to clause each keep their own step.",
		Run:      slicesTo,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_ptr_count_expression.c",
		Commit:   "36c5d1a590a9fb12952ca178c178323b5859e300",
		About:    "The bound of a strided section of a slice may be an expression.",
		Run:      sliceBound,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_ptr_variable_stride.c",
		Commit:   "1b6498c15d3db25289d0f816a62792e8c012da12",
		About:    "The step of a section of a slice may be a variable.",
		Run:      sliceStep,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_ptr_variable_count_and_stride.c",
		Commit:   "6802ec91b7b3b3c6acddaffaae858c7de8f951e8",
		About:    "Both the bound and the step of a section of a slice may vary.",
		Run:      sliceBoundAndStep,
	})
}

func sliceFrom(t *suite.T) {
	s := make([]float64, 32)
	//omp:target data map(to: s)
	downloads(t, func() {
		//omp:target update from(s[0:32:2])
	}, at(s, suite.Make(16, func(i int) int { return 2 * i })...))
}

func sliceTo(t *suite.T) {
	s := make([]float64, 16)
	//omp:target data map(from: s)
	uploads(t, func() {
		//omp:target update to(s[0:16:2])
	}, at(s, 0, 2, 4, 6, 8, 10, 12, 14))
	suite.Equal(t, "the start of s after the region", s[:4], []float64{1, -2, 3, -4})
}

func slicePartialFrom(t *suite.T) {
	s := make([]float64, 11)
	//omp:target data map(to: s)
	downloads(t, func() {
		//omp:target update from(s[0:6:3])
	}, at(s, 0, 3))
}

func slicePartialTo(t *suite.T) {
	s := make([]float64, 11)
	//omp:target data map(tofrom: s)
	uploads(t, func() {
		//omp:target update to(s[0:6:3])
	}, at(s, 0, 3))
}

func slicesFrom(t *suite.T) {
	a, b := make([]float64, 12), make([]float64, 12)
	//omp:target data map(to: a, b)
	downloads(t, func() {
		//omp:target update from(a[0:12:2], b[0:12:3])
	}, at(a, 0, 2, 4, 6, 8, 10), at(b, 0, 3, 6, 9))
}

func slicesTo(t *suite.T) {
	a, b := make([]float64, 12), make([]float64, 12)
	//omp:target data map(tofrom: a, b)
	uploads(t, func() {
		//omp:target update to(a[0:12:2], b[0:12:3])
	}, at(a, 0, 2, 4, 6, 8, 10), at(b, 0, 3, 6, 9))
}

// entered checks two updates of a slice of ten between enter data and exit data.
func entered(t *suite.T, moved []int, from, to func(s []float64)) {
	s := make([]float64, 10)
	//omp:target enter data map(to: s)
	exchanges(t, func() { from(s) }, func() { to(s) }, at(s, moved...))
	downloads(t, func() {
		//omp:target update from(s)
	}, at(s, suite.Iota[int](len(s))...))
	//omp:target exit data map(delete: s)
}

func sliceBound(t *suite.T) {
	entered(t, []int{0, 2, 4, 6, 8}, func(s []float64) {
		//omp:target update from(s[0:len(s)/2*2:2])
	}, func(s []float64) {
		//omp:target update to(s[0:len(s)/2*2:2])
	})
}

func sliceStep(t *suite.T) {
	for step, moved := range byStep() {
		_ = step
		entered(t, moved, func(s []float64) {
			//omp:target update from(s[0:10:step])
		}, func(s []float64) {
			//omp:target update to(s[0:10:step])
		})
	}
}

func sliceBoundAndStep(t *suite.T) {
	for _, r := range spans() {
		entered(t, r.moved, func(s []float64) {
			//omp:target update from(s[0:r.end:r.step])
		}, func(s []float64) {
			//omp:target update to(s[0:r.end:r.step])
		})
	}
}
