//go:build ompgo

package strided

import "github.com/omptarget-go/omptarget/conformance/internal/suite"

// Upstream's arrays on the stack are arrays here.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/offloading/strided_update_from.c",
		Commit:   "ab3cced834154927e48d4cfc6c199d55008ef714",
		About:    "An update with a step of 2 brings every other element of an array back.",
		Run:      arrayFrom,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_to.c",
		Commit:   "36c5d1a590a9fb12952ca178c178323b5859e300",
		About:    "An update with a step of 2 sends every other element of an array.",
		Run:      arrayTo,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_partial_from.c",
		Commit:   "da86dadb46b6e30b28d0ff46a50b5b0aa4860ef1",
		About:    "A step that does not divide an array's length brings the right elements back.",
		Run:      arrayPartialFrom,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_partial_to.c",
		Commit:   "63df80b30ca49d8e409c79af5d6420d2c603eb71",
		About:    "A step that does not divide an array's length sends the right elements.",
		Run:      arrayPartialTo,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_multiple_update_from.c",
		Commit:   "e222c6d6177ee920e8bb2e0376a21ecad3547901",
		About:    "Two arrays in one from clause each keep their own step and bound.",
		Run:      arraysFrom,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_multiple_to.c",
		Commit:   "2cb6affd64a4148e1481855458c5a55f3c37dc6f",
		About:    "Two arrays in one to clause each keep their own step and bound.",
		Run:      arraysTo,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_count_expression.c",
		Commit:   "2d4b589b09d5163bf7879b673ea4691c9cbc5041",
		About:    "The bound of a strided section of an array may be an expression.",
		Run:      arrayBound,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update_count_expression_misc.c",
		Commit:   "1aa9a46f60fbf370d3ed5e948c1b6cc1a68d5f1e",
		About:    "A computed bound may leave a strided section empty, or with two distant elements.",
		Run:      arrayOddBounds,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update_multiple_arrays_count_expression.c",
		Commit:   "0edfe972ff4bb69798b2c142ca7e471cf234bbb7",
		About:    "Two arrays in one clause each have a computed bound of their own.",
		Run:      arraysBounds,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_variable_stride.c",
		Commit:   "a5b5c9889b7b7c94a6e24f130f8e8c560b408a1d",
		About:    "The step of a section of an array may be a variable.",
		Run:      arrayStep,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_variable_stride_misc.c",
		Commit:   "9e062791efa4fc15fe2a0cb97f260333b5fed894",
		About:    "A variable step may be 1, or half of the array.",
		Run:      arrayOddSteps,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_multiple_arrays_variable_stride.c",
		Commit:   "0e149c61ca4df354c1007e70dd7943e562668bac",
		About:    "Two arrays in one clause each have a variable step of their own.",
		Run:      arraysSteps,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update_variable_count_and_stride.c",
		Commit:   "0edfe972ff4bb69798b2c142ca7e471cf234bbb7",
		About:    "Both the bound and the step of a section of an array may vary.",
		Run:      arrayBoundAndStep,
	})
}

func arrayFrom(t *suite.T) {
	var a [8]float64
	//omp:target data map(to: a)
	downloads(t, func() {
		//omp:target update from(a[0:8:2])
	}, at(a[:], 0, 2, 4, 6))
}

func arrayTo(t *suite.T) {
	var a [8]float64
	//omp:target data map(tofrom: a)
	uploads(t, func() {
		//omp:target update to(a[0:8:2])
	}, at(a[:], 0, 2, 4, 6))
}

func arrayPartialFrom(t *suite.T) {
	var a [11]float64
	//omp:target data map(to: a)
	downloads(t, func() {
		//omp:target update from(a[0:11:3])
	}, at(a[:], 0, 3, 6, 9))
}

func arrayPartialTo(t *suite.T) {
	var a [11]float64
	//omp:target data map(tofrom: a)
	uploads(t, func() {
		//omp:target update to(a[0:11:3])
	}, at(a[:], 0, 3, 6, 9))
}

func arraysFrom(t *suite.T) {
	var a, b [12]float64
	//omp:target data map(to: a, b)
	downloads(t, func() {
		//omp:target update from(a[0:12:4], b[0:10:5])
	}, at(a[:], 0, 4, 8), at(b[:], 0, 5))
}

func arraysTo(t *suite.T) {
	var a, b [12]float64
	//omp:target data map(tofrom: a, b)
	uploads(t, func() {
		//omp:target update to(a[0:12:4], b[0:10:5])
	}, at(a[:], 0, 4, 8), at(b[:], 0, 5))
}

func arrayBound(t *suite.T) {
	var a [10]float64
	for n, moved := range map[int][]int{10: {0, 2, 4, 6, 8}, 7: {0, 2, 4}} {
		_ = n
		//omp:target data map(to: a)
		exchanges(t, func() {
			//omp:target update from(a[0:n/2*2:2])
		}, func() {
			//omp:target update to(a[0:n/2*2:2])
		}, at(a[:], moved...))
	}
}

func arrayOddBounds(t *suite.T) {
	var a [10]float64
	step := 5
	_ = step
	//omp:target data map(to: a)
	{
		downloads(t, func() {
			//omp:target update from(a[0:len(a)%step:2])
		}, at(a[:]))
		downloads(t, func() {
			//omp:target update from(a[0:len(a)-step+1:step])
		}, at(a[:], 0, 5))
	}
}

func arraysBounds(t *suite.T) {
	var a, b [10]float64
	m, n := len(a), len(b)
	_, _ = m, n
	//omp:target data map(to: a, b)
	exchanges(t, func() {
		//omp:target update from(a[0:m/2*2:2], b[0:n/5*2:2])
	}, func() {
		//omp:target update to(a[0:m/2*2:2], b[0:n/5*2:2])
	}, at(a[:], 0, 2, 4, 6, 8), at(b[:], 0, 2))
}

func arrayStep(t *suite.T) {
	var a [10]float64
	for step, moved := range byStep() {
		_ = step
		//omp:target data map(to: a)
		exchanges(t, func() {
			//omp:target update from(a[0:10:step])
		}, func() {
			//omp:target update to(a[0:10:step])
		}, at(a[:], moved...))
	}
}

func arrayOddSteps(t *suite.T) {
	var a [10]float64
	for step, moved := range map[int][]int{1: suite.Iota[int](10), 5: {0, 5}} {
		_ = step
		//omp:target data map(to: a)
		downloads(t, func() {
			//omp:target update from(a[0:10:step])
		}, at(a[:], moved...))
	}
}

func arraysSteps(t *suite.T) {
	var a, b [10]float64
	for _, steps := range [][2]int{{2, 2}, {3, 2}} {
		//omp:target data map(to: a, b)
		exchanges(t, func() {
			//omp:target update from(a[0:10:steps[0]], b[0:10:steps[1]])
		}, func() {
			//omp:target update to(a[0:10:steps[0]], b[0:10:steps[1]])
		}, at(a[:], byStep()[steps[0]]...), at(b[:], byStep()[steps[1]]...))
	}
}

func arrayBoundAndStep(t *suite.T) {
	var a [10]float64
	for _, s := range spans() {
		//omp:target data map(to: a)
		exchanges(t, func() {
			//omp:target update from(a[0:s.end:s.step])
		}, func() {
			//omp:target update to(a[0:s.end:s.step])
		}, at(a[:], s.moved...))
	}
}
