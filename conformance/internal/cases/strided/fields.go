//go:build ompgo

package strided

import "github.com/omptarget-go/omptarget/conformance/internal/suite"

const shifted = "The elements that the section names are moved, where upstream expects others from a field that does not start its struct."

// Sections of an array in a mapped struct.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/offloading/target_update_strided_struct_from.c",
		Commit:   "5330dedae313541921a983949014b55477ac665a",
		About:    "Every other element of a field comes back from a struct that a mapper has mapped.",
		Needs:    suite.Kernels, Run: mapperFieldFrom,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_struct_partial_from.c",
		Commit:   "1b6498c15d3db25289d0f816a62792e8c012da12",
		About:    "A strided update of a field under a mapper stops at its bound.",
		Needs:    suite.Kernels, Run: mapperFieldPartialFrom,
	}, suite.Case{
		Upstream: "offload/test/offloading/target_update_strided_struct_to.c",
		Commit:   "561144d25e3ea887b55737d9a15ed22e71714b44",
		About:    "An update with a step of 2 sends every other element of a field.",
		Run:      fieldTo,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_struct_partial_to.c",
		Commit:   "a61214e43f7f429493c5662cb99d02a3ef734ddb",
		About:    "A strided update of a field to the device stops at its bound.",
		Run:      fieldPartialTo,
	}, suite.Case{
		Upstream: "offload/test/offloading/target_update_strided_struct_multiple_from.c",
		Commit:   "c3b02f0b2998e2179d9a4aaabce407275301dfe2",
		About:    "The fields of two structs in one from clause each keep their own step.",
		Run:      fieldsFrom,
	}, suite.Case{
		Upstream: "offload/test/offloading/target_update_strided_struct_multiple_to.c",
		Commit:   "02c95d63b83e8ba5e498f0509c99319fb8dc631e",
		About:    "The fields of two structs in one to clause each keep their own step.",
		Run:      fieldsTo,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_struct_count_expression.c",
		Commit:   "9ef91c3919ebb29a2cc1231564e2a605f226e72e",
		About:    "The bound of a strided section of a field may be computed from another field.",
		Differs:  shifted, Run: fieldBound,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_struct_variable_stride.c",
		Commit:   "bf7d359b1b3bb64af8cb8d5aa82bd98e3799f422",
		About:    "The step of a section of a field may be another field.",
		Differs:  shifted, Run: fieldStep,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update/strided_update_struct_variable_count_and_stride.c",
		Commit:   "c8eb3a9706c21e21b98a8e662619ea835813e61d",
		About:    "Both the bound and the step of a section of a field may be other fields.",
		Differs:  shifted, Run: fieldBoundAndStep,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update_count_expression_complex.c",
		Commit:   "0edfe972ff4bb69798b2c142ca7e471cf234bbb7",
		About:    "The starts and bounds of strided sections of two structs may be any expressions.",
		Differs:  shifted, Run: fieldsComputedBounds,
	}, suite.Case{
		Upstream: "offload/test/offloading/strided_update_variable_stride_complex.c",
		Commit:   "990686fb38d0ac95ac4ae76a6a9586fd56128d0c",
		About:    "The starts and steps of sections of two structs may be any expressions.",
		Differs:  shifted, Run: fieldsComputedSteps,
	})
}

// A series has its array first.
type series struct {
	values [16]float64
	used   int
}

//omp:declare mapper(inward: s series) map(to: s, s.used, s.values[0:s.used])

// underMapper runs a kernel on a mapped series, and then checks an update from the device.
func underMapper(t *suite.T, used int, update func(s *series), moved ...int) {
	s := series{used: used}
	//omp:target data map(mapper(inward), to: s)
	{
		//omp:target map(mapper(inward), tofrom: s)
		for i := range s.used {
			s.values[i] += float64(i)
		}
		suite.Equal(t, "the host's values after the kernel", s.values, [16]float64{})
		suite.Equal(t, "the device's values after the kernel", suite.Peek(t, s.values[:used]), suite.Iota[float64](used))
		downloads(t, func() { update(&s) }, at(s.values[:], moved...))
	}
}

func mapperFieldFrom(t *suite.T) {
	underMapper(t, 16, func(s *series) {
		//omp:target update from(s.values[0:16:2])
	}, 0, 2, 4, 6, 8, 10, 12, 14)
}

func mapperFieldPartialFrom(t *suite.T) {
	underMapper(t, 11, func(s *series) {
		//omp:target update from(s.values[0:6:3])
	}, 0, 3)
}

func fieldTo(t *suite.T) {
	var s series
	//omp:target data map(tofrom: s)
	uploads(t, func() {
		//omp:target update to(s.values[0:16:2])
	}, at(s.values[:], 0, 2, 4, 6, 8, 10, 12, 14))
}

func fieldPartialTo(t *suite.T) {
	var s series
	//omp:target data map(tofrom: s)
	uploads(t, func() {
		//omp:target update to(s.values[0:6:3])
	}, at(s.values[:], 0, 3))
}

func fieldsFrom(t *suite.T) {
	var a, b series
	//omp:target data map(to: a, b)
	downloads(t, func() {
		//omp:target update from(a.values[0:12:2], b.values[0:12:3])
	}, at(a.values[:], 0, 2, 4, 6, 8, 10), at(b.values[:], 0, 3, 6, 9))
}

func fieldsTo(t *suite.T) {
	var a, b series
	//omp:target data map(tofrom: a, b)
	uploads(t, func() {
		//omp:target update to(a.values[0:12:2], b.values[0:12:3])
	}, at(a.values[:], 0, 2, 4, 6, 8, 10), at(b.values[:], 0, 3, 6, 9))
}

// A window has its array last. That starts at no multiple of the steps that the cases
// take, so a section counted from the start of the struct hits the wrong elements.
type window struct {
	start, end, step int16
	values           [20]float64
}

func fieldBound(t *suite.T) {
	w := window{end: 10}
	//omp:target data map(alloc: w)
	exchanges(t, func() {
		//omp:target update from(w.values[0:w.end/2*2:2])
	}, func() {
		//omp:target update to(w.values[0:w.end/2*2:2])
	}, at(w.values[:], 0, 2, 4, 6, 8))
}

func fieldStep(t *suite.T) {
	for step, moved := range byStep() {
		w := window{step: int16(step)}
		//omp:target data map(to: w)
		exchanges(t, func() {
			//omp:target update from(w.values[0:10:w.step])
		}, func() {
			//omp:target update to(w.values[0:10:w.step])
		}, at(w.values[:], moved...))
	}
}

func fieldBoundAndStep(t *suite.T) {
	for _, s := range spans() {
		w := window{end: int16(s.end), step: int16(s.step)}
		//omp:target data map(to: w)
		exchanges(t, func() {
			//omp:target update from(w.values[0:w.end:w.step])
		}, func() {
			//omp:target update to(w.values[0:w.end:w.step])
		}, at(w.values[:], s.moved...))
	}
}

func fieldsComputedBounds(t *suite.T) {
	a, b := window{start: 2, end: 10}, window{start: 1, end: 10}
	//omp:target data map(to: a, b)
	{
		exchanges(t, func() {
			//omp:target update from(a.values[0:a.end-2:2], b.values[0:b.end*4/5:2])
		}, func() {
			//omp:target update to(a.values[0:a.end-2:2], b.values[0:b.end*4/5:2])
		}, at(a.values[:], 0, 2, 4, 6), at(b.values[:], 0, 2, 4, 6))
		exchanges(t, func() {
			//omp:target update from(a.values[a.start:a.end-a.start%2:2], b.values[b.start:b.end-b.start%2:2])
		}, func() {
			//omp:target update to(a.values[a.start:a.end-a.start%2:2], b.values[b.start:b.end-b.start%2:2])
		}, at(a.values[:], 2, 4, 6, 8), at(b.values[:], 1, 3, 5, 7))
	}
}

func fieldsComputedSteps(t *suite.T) {
	a, b := window{start: 2, step: 1}, window{start: 1, step: 3}
	//omp:target data map(to: a, b)
	{
		exchanges(t, func() {
			//omp:target update from(a.values[0:10:a.step*2], b.values[0:6:(b.step+1)/2])
		}, func() {
			//omp:target update to(a.values[0:10:a.step*2], b.values[0:6:(b.step+1)/2])
		}, at(a.values[:], 0, 2, 4, 6, 8), at(b.values[:], 0, 2, 4))
		a.step, b.step = 2, 2 // It is the host's fields that count.
		exchanges(t, func() {
			//omp:target update from(a.values[a.start:9:a.step], b.values[b.start:9:b.step])
		}, func() {
			//omp:target update to(a.values[a.start:9:a.step], b.values[b.start:9:b.step])
		}, at(a.values[:], 2, 4, 6, 8), at(b.values[:], 1, 3, 5, 7))
	}
}
