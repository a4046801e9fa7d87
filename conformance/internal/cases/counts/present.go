//go:build ompgo

package counts

import (
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

// The present modifier, on whole variables and zero-length sections.
func init() {
	suite.Add(suite.Case{
		Upstream: mappingTests + "present/target.c", Commit: "51189a2b47deed0d07c926fb3e2114d46e28136d",
		About: "A kernel with present runs on mapped data, and does not run on absent data.",
		Needs: suite.Kernels, Run: presentKernel,
	}, suite.Case{
		Upstream: mappingTests + "present/target_data.c", Commit: "7b3c1006f764bd2ce0a7b7a088029b600b078e71",
		About: "A data region with present counts on mapped data, and is not entered for absent data.",
		Run:   presentRegion,
	}, suite.Case{
		Upstream: mappingTests + "present/target_data_at_exit.c", Commit: "f24d1f94bf290a9a3476449b849a674ec09f00d5",
		About: "A data region checks present at its beginning only.",
		Run:   presentOnlyOnEntry,
	}, suite.Case{
		Upstream: mappingTests + "present/target_enter_data.c", Commit: "373f45f3745f794fc9162e8322196eeadc1c9c83",
		About: "An enter data with present counts on mapped data, and fails on absent data.",
		Run:   presentEnter,
	}, suite.Case{
		Upstream: mappingTests + "present/target_exit_data_delete.c", Commit: "bdb915191ee9551c7efa6c5f9cd41ace22f3cd5d",
		About: "A delete with present removes mapped data, and fails on absent data.",
		Run: presentExit(func(x *int32) {
			//omp:target exit data map(present, delete: x)
		}),
	}, suite.Case{
		Upstream: mappingTests + "present/target_exit_data_release.c", Commit: "5946d7e9badbc8efd7bacf047a8cff5844ae00ec",
		About: "A release with present removes mapped data, and fails on absent data.",
		Run: presentExit(func(x *int32) {
			//omp:target exit data map(present, release: x)
		}),
	}, suite.Case{
		Upstream: mappingTests + "present/target_update.c", Commit: "7d7ac71176f15eac34ec156cd49e79ee1b81cdb0",
		About: "An update with present copies mapped data either way, and fails on absent data.",
		Run:   presentUpdate,
	}, suite.Case{
		Upstream: mappingTests + "present/unified_shared_memory.c", Commit: "0a075dd57b55ea349550823f43cd4119b9c2504d",
		About: "Under unified memory, present accepts data whether or not it was mapped.",
		Needs: suite.Kernels | suite.UnifiedMemory, Run: presentUnified,
	}, suite.Case{
		Upstream: mappingTests + "present/zero_length_array_section.c", Commit: "ea681dc792bb272568ee7ac29530c9b25833e5fe",
		About: "A kernel's zero-length section is present in a mapped array, but not in another zero-length section.",
		Needs: suite.Kernels, Run: presentEmptyKernel,
	}, suite.Case{
		Upstream: mappingTests + "present/zero_length_array_section_exit.c", Commit: "cf6d76f59df119377a4e79e25b1eade4253290de",
		About: "A zero-length section with present releases a mapped array, and fails after a map of no length.",
		Run:   presentEmptyExit,
	})
}

func presentKernel(t *suite.T) {
	x := int32(1)
	launch := func() {
		//omp:target map(present, alloc: x)
		x++
	}
	//omp:target data map(alloc: x)
	{
		//omp:target update to(x)
		silent(t, launch)
		suite.Equal(t, "the host's x", x, 1)
		//omp:target update from(x)
	}
	refused(t, "the kernel", target.ErrNotPresent, extentOf(&x, 1), launch)
	suite.Equal(t, "x after one kernel has run and one has failed", x, 2)
}

func presentRegion(t *suite.T) {
	var x int32
	entered := 0
	region := func() {
		//omp:target data map(present, alloc: x)
		{
			entered++
			suite.Counts(t, "x", &x, 2, 0)
		}
	}
	//omp:target data map(alloc: x)
	silent(t, region)
	refused(t, "the region", target.ErrNotPresent, extentOf(&x, 1), region)
	suite.Equal(t, "the regions entered", entered, 1)
}

func presentOnlyOnEntry(t *suite.T) {
	var x int32
	//omp:target enter data map(alloc: x)
	silent(t, func() {
		//omp:target data map(present, alloc: x)
		{
			suite.Counts(t, "x", &x, 2, 0)
			//omp:target exit data map(delete: x)
			suite.Absent(t, "x before the region's end", &x)
		}
	})
	suite.Absent(t, "x", &x)
}

func presentEnter(t *suite.T) {
	var x int32
	enter := func() {
		//omp:target enter data map(present, alloc: x)
	}
	//omp:target enter data map(alloc: x)
	silent(t, enter)
	suite.Counts(t, "x", &x, 2, 0)
	//omp:target exit data map(delete: x)
	refused(t, "enter data", target.ErrNotPresent, extentOf(&x, 1), enter)
	suite.Absent(t, "x", &x)
}

func presentExit(exit func(x *int32)) func(*suite.T) {
	return func(t *suite.T) {
		var x int32
		//omp:target enter data map(alloc: x)
		silent(t, func() { exit(&x) })
		suite.Absent(t, "x", &x)
		refused(t, "exit data", target.ErrNotPresent, extentOf(&x, 1), func() { exit(&x) })
	}
}

func presentUpdate(t *suite.T) {
	x := int32(7)
	to := func() {
		//omp:target update to(present: x)
	}
	from := func() {
		//omp:target update from(present: x)
	}
	//omp:target enter data map(alloc: x)
	silent(t, to)
	x = 0
	silent(t, from)
	suite.Equal(t, "x after its way there and back", x, 7)
	//omp:target exit data map(delete: x)
	refused(t, "update to", target.ErrNotPresent, extentOf(&x, 1), to)
	refused(t, "update from", target.ErrNotPresent, extentOf(&x, 1), from)
}

func presentUnified(t *suite.T) {
	var x int32
	launch := func() {
		//omp:target map(present, alloc: x)
		if !target.IsInitialDevice() {
			x++
		}
	}
	//omp:target data map(alloc: x)
	silent(t, launch)
	silent(t, launch)
	suite.Equal(t, "the kernels that reached x in place", x, 2)
}

func presentEmptyKernel(t *suite.T) {
	var a [5]int32
	ran := 0
	launch := func() {
		//omp:target map(present, alloc: a[0:0]) map(tofrom: ran)
		if !target.IsInitialDevice() {
			ran++
		}
	}
	//omp:target data map(alloc: a[0:5])
	silent(t, launch)
	//omp:target data map(alloc: a[0:0])
	refused(t, "the kernel", target.ErrNotPresent, extentOf(&a[0], 0), launch)
	suite.Equal(t, "the kernels that ran", ran, 1)
}

func presentEmptyExit(t *suite.T) {
	var a [5]int32
	exit := func() {
		//omp:target exit data map(present, release: a[0:0])
	}
	//omp:target enter data map(alloc: a[0:5])
	silent(t, exit)
	suite.Absent(t, "a", &a)
	//omp:target enter data map(alloc: a[0:0])
	refused(t, "exit data", target.ErrNotPresent, extentOf(&a[0], 0), exit)
}
