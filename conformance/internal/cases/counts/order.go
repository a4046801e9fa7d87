//go:build ompgo

package counts

import (
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

// The order of clauses for the same data in one construct.
func init() {
	suite.Add(suite.Case{
		Upstream: mappingTests + "map_ordering_tgt_alloc_from_to.c", Commit: "50f040097bfd6b70dddde1937fc4e131d16918d7",
		About: "A kernel copies in and back although alloc and from stand before to.",
		Needs: suite.Kernels, Run: kernelAllocFromTo,
	}, suite.Case{
		Upstream: mappingTests + "map_ordering_tgt_alloc_tofrom.c", Commit: "c99b7f33f620939a2a0fc10e4d7a72d4c19da5c8",
		About: "A kernel copies in and back although tofrom stands between two allocs.",
		Needs: suite.Kernels, Run: kernelAllocToFrom,
	}, suite.Case{
		Upstream: mappingTests + "map_ordering_tgt_alloc_present_tofrom.c", Commit: "115e36d4c83909a8ace1e5ce4f0717a51683f855",
		About: "An earlier clause of the same construct does not satisfy present.",
		Needs: suite.Kernels, Run: kernelAllocPresent,
	}, suite.Case{
		Upstream: mappingTests + "map_ordering_tgt_data_alloc_from.c", Commit: "87cf13432d018656a405a75e5e671cd76218e27b",
		About: "A data region copies back, and not in, when from stands between two allocs.",
		Run:   regionAllocFrom,
	}, suite.Case{
		Upstream: mappingTests + "map_ordering_tgt_data_alloc_to_from.c", Commit: "2f4a9bd0bd41cfab7ac1856729e3e8fd625549de",
		About: "A data region copies in and back although to and from stand between two allocs.",
		Run:   regionAllocToAndFrom,
	}, suite.Case{
		Upstream: mappingTests + "map_ordering_tgt_data_alloc_tofrom.c", Commit: "2f4a9bd0bd41cfab7ac1856729e3e8fd625549de",
		About: "A data region copies in and back although tofrom stands between two allocs.",
		Run:   regionAllocToFrom,
	}, suite.Case{
		Upstream: mappingTests + "map_ordering_tgt_exit_data_delete_from.c", Commit: "50f040097bfd6b70dddde1937fc4e131d16918d7",
		About: "A from between two deletes copies back data that was mapped twice.",
		Run:   exitDeleteFrom,
	}, suite.Case{
		Upstream: mappingTests + "map_ordering_tgt_exit_data_delete_from_assumedsize.c", Commit: "2f4a9bd0bd41cfab7ac1856729e3e8fd625549de",
		About: "An element is copied back when an earlier clause deletes its array through a section of no length.",
		Run:   exitAliasDeleteFrom,
	}, suite.Case{
		Upstream: mappingTests + "map_ordering_tgt_exit_data_from_delete_assumedsize.c", Commit: "2f4a9bd0bd41cfab7ac1856729e3e8fd625549de",
		About: "An element is copied back when a later clause deletes its array through a section of no length.",
		Run:   exitAliasFromDelete,
	})
}

func kernelAllocFromTo(t *suite.T) {
	x := int32(14)
	copies(t, func() {
		//omp:target map(alloc: x) map(from: x) map(to: x) map(alloc: x)
		x *= 3
	}, upload(extentOf(&x, 1)), download(extentOf(&x, 1)))
	suite.Equal(t, "x", x, 42)
}

func kernelAllocToFrom(t *suite.T) {
	x := int32(14)
	copies(t, func() {
		//omp:target map(alloc: x) map(tofrom: x) map(alloc: x)
		x *= 3
	}, upload(extentOf(&x, 1)), download(extentOf(&x, 1)))
	suite.Equal(t, "x", x, 42)
}

func kernelAllocPresent(t *suite.T) {
	x := int32(14)
	refused(t, "the kernel", target.ErrNotPresent, extentOf(&x, 1), func() {
		//omp:target map(alloc: x) map(present, alloc: x) map(tofrom: x)
		x *= 3
	})
	suite.Equal(t, "x", x, 14)
	suite.Absent(t, "x", &x)
}

func regionAllocFrom(t *suite.T) {
	x := []int32{14}
	copies(t, func() {
		//omp:target data map(alloc: x) map(from: x) map(alloc: x)
		{
			suite.Counts(t, "x", &x[0], 1, 0)
			suite.Poke(t, x, []int32{42})
		}
	}, download(extentOf(&x[0], 1)))
	suite.Equal(t, "x", x[0], 42)
}

// triple changes the device's copy of x, which a region has just mapped.
func triple(t *suite.T, x []int32) {
	suite.Counts(t, "x", &x[0], 1, 0)
	suite.Poke(t, x, []int32{3 * suite.Peek(t, x)[0]})
}

func regionAllocToAndFrom(t *suite.T) {
	x := []int32{14}
	copies(t, func() {
		//omp:target data map(alloc: x) map(to: x) map(from: x) map(alloc: x)
		triple(t, x)
	}, upload(extentOf(&x[0], 1)), download(extentOf(&x[0], 1)))
	suite.Equal(t, "x", x[0], 42)
}

func regionAllocToFrom(t *suite.T) {
	x := []int32{14}
	copies(t, func() {
		//omp:target data map(alloc: x) map(tofrom: x) map(alloc: x)
		triple(t, x)
	}, upload(extentOf(&x[0], 1)), download(extentOf(&x[0], 1)))
	suite.Equal(t, "x", x[0], 42)
}

// exitInRegion calls exit on x, whose count is 2 and whose device copy holds the numbers
// from 1. The only copy from first to last must be that of x[i], by exit, which leaves the count.
func exitInRegion(t *suite.T, x []int32, i int, count uint64, exit func()) {
	want := make([]int32, len(x))
	want[i] = int32(i + 1)
	copies(t, func() {
		//omp:target data map(alloc: x)
		{
			//omp:target enter data map(alloc: x) map(to: x)
			suite.Counts(t, "x before the exit", &x[0], 2, 0)
			suite.Poke(t, x, suite.Iota[int32](len(x) + 1)[1:])
			exit()
			suite.Equal(t, "x", x, want)
			suite.Counts(t, "x after the exit", &x[0], count, 0)
		}
	}, download(extentOf(&x[i], 1)))
}

func exitDeleteFrom(t *suite.T) {
	x := make([]int32, 1)
	exitInRegion(t, x, 0, 0, func() {
		//omp:target exit data map(delete: x) map(from: x) map(delete: x)
	})
}

// C's p[:], of unknown length, is a section of no length to the runtime.
func exitAliasDeleteFrom(t *suite.T) {
	x := make([]int32, 10)
	exitInRegion(t, x, 1, 0, func() {
		//omp:target exit data map(delete: x[:0]) map(from: x[1])
	})
}

func exitAliasFromDelete(t *suite.T) {
	x := make([]int32, 10)
	exitInRegion(t, x, 1, 0, func() {
		//omp:target exit data map(from: x[1]) map(delete: x[1:1])
	})
}
