//go:build ompgo

package counts

import (
	"slices"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

// Clauses that reach beyond what is mapped.
func init() {
	suite.Add(suite.Case{
		Upstream: mappingTests + "alloc_fail.c", Commit: "3dfb143a03c9f2150ef853a239e0c567984be873",
		About: "A section that overlaps a mapped one without fitting in fails, and the error has both ranges.",
		Run:   shiftedSection,
	}, suite.Case{
		Upstream: mappingTests + "present/target_array_extension.c", Commit: "2318b6cbeeecec5ffd2d4b8dc62601eca36c6fe9",
		About: "To a kernel, part of a mapped array is present, and an array of which only a part is mapped is not.",
		Needs: suite.Kernels, Run: atBothEnds(presentPartKernel),
	}, suite.Case{
		Upstream: mappingTests + "present/target_data_array_extension.c", Commit: "dc09492745c469bd3b4e488bec0f8724c0c6f219",
		About: "To a data region, part of a mapped array is present, and an array of which only a part is mapped is not.",
		Run:   atBothEnds(presentPartRegion),
	}, suite.Case{
		Upstream: mappingTests + "present/target_update_array_extension.c", Commit: "373f45f3745f794fc9162e8322196eeadc1c9c83",
		About: "An update with present copies part of a mapped array, and fails if it names more than is mapped.",
		Run:   atBothEnds(presentPartUpdate),
	}, suite.Case{
		Upstream: mappingTests + "target_update_array_extension.c", Commit: "492d65f2bb5cea2ae3492cf8634684aeb8146b54",
		About: "An update copies part of a mapped array, and does nothing if it names more than is mapped.",
		Run:   atBothEnds(partUpdate),
	}, suite.Case{
		Upstream: mappingTests + "target_data_array_extension_at_exit.c", Commit: "651eb607dbd2d96550eabf00571c95b3c3f06213",
		About: "A region whose data was mapped anew inside it copies back its own range, and only if all of that is mapped.",
		Run:   atBothEnds(remappedInRegion),
	}, suite.Case{
		Upstream: mappingTests + "target_implicit_partial_map.c", Commit: "a82ad27afa302005a1e6a08cb6b7b8ce5bdcb2f2",
		About: "A kernel with no clause uses the mapped part of an array, and leaves its count as it was.",
		Needs: suite.Kernels, Run: implicitArrayPart,
	}, suite.Case{
		Upstream: mappingTests + "array_section_implicit_capture.c", Commit: "42915030c33ad76b0c9c2b3144819de1c078d2a4",
		About: "A kernel with no clause finds the mapped sections of its slices, at the host's indices.",
		Needs: suite.Kernels, Run: implicitSliceParts,
	})
}

func shiftedSection(t *suite.T) {
	var a [4]int32
	//omp:target data map(alloc: a[0:2])
	{
		blames(t, refused(t, "the inner region", target.ErrOverlap, extentOf(&a[1], 2), func() {
			//omp:target data map(alloc: a[1:3])
			t.True("the inner region is not entered", false)
		}), extentOf(&a[0], 2))
		suite.Counts(t, "a[0:2]", &a[0], 1, 0)
		suite.Absent(t, "a[2]", &a[2])
	}
}

// atBothEnds runs a case for a short section [lo:hi] at the end of an array of
// zeros, and for one at its start: the whole extends before the one, and after the other.
func atBothEnds(run func(t *suite.T, a []int32, lo, hi int)) func(*suite.T) {
	const n = 20
	return func(t *suite.T) {
		run(t, make([]int32, n), n-3, n)
		run(t, make([]int32, n), 0, 3)
	}
}

// marked returns as many zeros as a has elements, but for v in [lo:hi].
func marked(a []int32, lo, hi int, v int32) []int32 {
	s := make([]int32, len(a))
	for i := lo; i < hi; i++ {
		s[i] = v
	}
	return s
}

func presentPartKernel(t *suite.T, a []int32, lo, hi int) {
	//omp:target data map(to: a)
	{
		silent(t, func() {
			//omp:target map(present, tofrom: a[lo:hi])
			for i := lo; i < hi; i++ {
				a[i] = 4
			}
		})
		suite.Equal(t, "the device's a", suite.Peek(t, a), marked(a, lo, hi, 4))
	}
	//omp:target data map(alloc: a[lo:hi])
	blames(t, refused(t, "the kernel", target.ErrNotPresent, extentOf(&a[0], len(a)), func() {
		//omp:target map(present, tofrom: a)
		a[lo] = 5
	}), extentOf(&a[lo], hi-lo))
	suite.Equal(t, "the host's a", a, make([]int32, len(a)))
}

func presentPartRegion(t *suite.T, a []int32, lo, hi int) {
	//omp:target data map(alloc: a)
	copies(t, func() {
		//omp:target data map(present, tofrom: a[lo:hi])
		suite.Counts(t, "a", &a[0], 2, 0)
	})
	//omp:target data map(alloc: a[lo:hi])
	blames(t, refused(t, "the region", target.ErrNotPresent, extentOf(&a[0], len(a)), func() {
		//omp:target data map(present, tofrom: a)
		t.True("the region is not entered", false)
	}), extentOf(&a[lo], hi-lo))
}

// movesPart checks that two updates of a[lo:hi] copy that much of a, and no more.
func movesPart(t *suite.T, a []int32, lo, hi int, to, from func()) {
	//omp:target data map(to: a)
	{
		copy(a, slices.Repeat([]int32{1}, len(a)))
		silent(t, to)
		suite.Equal(t, "the device's a", suite.Peek(t, a), marked(a, lo, hi, 1))
		clear(a)
		suite.Poke(t, a, slices.Repeat([]int32{2}, len(a)))
		silent(t, from)
		suite.Equal(t, "the host's a", a, marked(a, lo, hi, 2))
	}
}

func presentPartUpdate(t *suite.T, a []int32, lo, hi int) {
	movesPart(t, a, lo, hi, func() {
		//omp:target update to(present: a[lo:hi])
	}, func() {
		//omp:target update from(present: a[lo:hi])
	})
	//omp:target data map(alloc: a[lo:hi])
	copies(t, func() {
		refused(t, "update to", target.ErrNotPresent, extentOf(&a[0], len(a)), func() {
			//omp:target update to(present: a)
		})
		refused(t, "update from", target.ErrNotPresent, extentOf(&a[0], len(a)), func() {
			//omp:target update from(present: a)
		})
	})
}

func partUpdate(t *suite.T, a []int32, lo, hi int) {
	movesPart(t, a, lo, hi, func() {
		//omp:target update to(a[lo:hi])
	}, func() {
		//omp:target update from(a[lo:hi])
	})
	clear(a)
	//omp:target data map(alloc: a[lo:hi])
	{
		there := slices.Repeat([]int32{3}, hi-lo)
		suite.Poke(t, a[lo:hi], there)
		silent(t, func() {
			//omp:target update to(a)
			//omp:target update from(a)
		})
		suite.Equal(t, "the device's section", suite.Peek(t, a[lo:hi]), there)
		suite.Equal(t, "the host's a", a, make([]int32, len(a)))
	}
}

func remappedInRegion(t *suite.T, a []int32, lo, hi int) {
	remap := func(old, anew []int32) {
		//omp:target data map(tofrom: old)
		{
			//omp:target exit data map(delete: old)
			//omp:target enter data map(alloc: anew)
			suite.Poke(t, anew, slices.Repeat([]int32{6}, len(anew)))
		}
	}
	silent(t, func() { remap(a, a[lo:hi]) })
	suite.Equal(t, "a after the region of the whole", a, make([]int32, len(a)))
	suite.Counts(t, "the section that its end passed over", &a[lo], 1, 0)
	//omp:target exit data map(release: a[lo:hi])

	silent(t, func() { remap(a[lo:hi], a) })
	suite.Equal(t, "a after the region of the section", a, marked(a, lo, hi, 6))
	suite.Absent(t, "the whole that its end released", &a[0])
}

func implicitArrayPart(t *suite.T) {
	var a [60]int32
	//omp:target data map(alloc: a[30:32])
	{
		suite.Present(t, "a[30]", &a[30])
		suite.Absent(t, "a[0]", &a[0])
		suite.Absent(t, "a[29]", &a[29])
		//omp:target
		a[30], a[31] = 8, 9
		suite.Equal(t, "the device's section", suite.Peek(t, a[30:32]), []int32{8, 9})
		suite.Counts(t, "the section", &a[30], 1, 0)
	}
	suite.Absent(t, "a[30]", &a[30])
	suite.Equal(t, "the host's a", a, [60]int32{})
}

func implicitSliceParts(t *suite.T) {
	const n, lo, hi = 300, 40, 140
	x, y, z := suite.Iota[float32](n), suite.Make(n, func(i int) float32 { return float32(4 * i) }), make([]float32, n)
	//omp:target enter data map(to: x[lo:hi], y[lo:hi]) map(alloc: z[lo:hi])
	clear(x) // A kernel that read the host's would now be wrong.
	//omp:target
	for i := lo; i < hi; i++ {
		z[i] = x[i] + y[i]
	}
	want := make([]float32, n)
	suite.Equal(t, "z while it is mapped", z, want)
	//omp:target exit data map(from: z[lo:hi]) map(delete: x[lo:hi], y[lo:hi])
	for i := lo; i < hi; i++ {
		want[i] = float32(5 * i)
	}
	suite.Equal(t, "z", z, want)
}
