//go:build ompgo

package counts

import (
	"os"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/target"
)

// When entries come and go.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/env/base_ptr_ref_count.c", Commit: "66542e2944f8adb842ac9a27b610d811a0643580",
		About: "A function's own slice variable adds no count, and a declared pointer is attached to what a construct maps.",
		Needs: suite.Kernels, Run: basePointers,
	}, suite.Case{
		Upstream: mappingTests + "data_absent_at_exit.c", Commit: "4ff01902b769b9382f9b7ba8d001d1c039f5daa1",
		About: "The end of a region and exit data pass over absent data, even with always.",
		Run:   absentAtExit,
	}, suite.Case{
		Upstream: "openmp/libomptarget/test/offloading/lone_target_exit_data.c", Commit: "3a6ecd0290b9ccd07912939a24097bff91c4dc57",
		About: "An exit data that is the first use of a runtime does nothing.",
		Run:   loneExit,
	}, suite.Case{
		Upstream: mappingTests + "delete_inf_refcount.c", Commit: "5fee631c9cc3dce485f30044a87d007962bcdf29",
		About: "Neither enter data nor delete changes the mapping of a declared variable.",
		Needs: suite.Kernels, Run: deleteDeclared,
	}, suite.Case{
		Upstream: mappingTests + "multiple_deletes_within_one_struct.c", Commit: "a1a27030acd78964fe28d13fc0b509c63cca9ee3",
		About: "A member and another member's section are mapped without the rest of their struct, and deleted together.",
		Run:   deleteMembers,
	}, suite.Case{
		Upstream: mappingTests + "map_back_race.cpp", Commit: "72b82bc4b421f6c61fe38d722c628845c2e8ffe5",
		About: "No increment is lost when host threads map one counter in and back at the same time.",
		Needs: suite.Kernels, Run: copyBackRace,
	})
}

//omp:declare target
var tally *int32

func addToTally() { *tally++ }

func basePointers(t *suite.T) {
	create := func() []int32 {
		s := make([]int32, 10)
		//omp:target enter data map(to: s[:10])
		return s
	}
	destroy := func(s []int32) {
		suite.Counts(t, "a slice", &s[0], 1, 0)
		//omp:target exit data map(delete: s[:10])
	}
	log := t.Trace(envcfg.InfoMappingExists|envcfg.InfoMappingChanged, func() {
		a, b := create(), create()
		destroy(a)
		destroy(b)
	})
	log.Count("Creating new map entry", 2)
	log.Count("Removing map entry", 2)
	log.Lacks("RefCount=2")

	tally = new(int32)
	copies(t, func() {
		//omp:target map(tally)
		addToTally()
	}, upload(extentOf(tally, 1)), download(extentOf(tally, 1)))
	suite.Equal(t, "the tally after a kernel that maps it", *tally, 1)

	//omp:target data map(tally)
	{
		//omp:target
		addToTally()
		suite.Equal(t, "the host's tally in a region", *tally, 1)
	}
	suite.Equal(t, "the tally after the region", *tally, 2)
}

func absentAtExit(t *suite.T) {
	a, b, c, d := 1, 2, 3, 4
	copies(t, func() {
		//omp:target data map(from: a) map(always, from: d)
		{
			suite.Present(t, "a", &a)
			//omp:target exit data map(delete: a, d)
		}
		//omp:target exit data map(from: a) map(release: b) map(delete: c) map(always, from: d)
	})
	suite.Equal(t, "the variables", []int{a, b, c, d}, []int{1, 2, 3, 4})
}

func loneExit(t *suite.T) {
	x := 17
	copies(t, func() {
		//omp:target exit data map(from: x)
	})

	// The runner has opened the default runtime's devices, so the first use needs another.
	settings, _ := envcfg.Parse(os.LookupEnv)
	fresh, err := target.New(target.Config{Config: settings})
	t.Must(err)
	t.Cleanup(func() { t.Must(fresh.Close()) })
	d, err := fresh.DefaultDevice()
	t.Must(err)
	t.Must(d.Exit(target.Var(target.From, &x)))
	t.True("x is absent", !target.IsPresent(d, &x))
	suite.Equal(t, "x", x, 17)
}

//omp:declare target
var ranOnDevice int32

func deleteDeclared(t *suite.T) {
	ranOnDevice = -5
	copies(t, func() {
		//omp:target enter data map(to: ranOnDevice)
		//omp:target
		if !target.IsInitialDevice() {
			ranOnDevice++
		}
	})
	//omp:target update from(ranOnDevice)
	suite.Equal(t, "the device's variable, which started from 0", ranOnDevice, 1)

	//omp:target exit data map(delete: ranOnDevice)
	t.True("the count is still infinite", suite.Entry(t, &ranOnDevice).Infinite)
	ranOnDevice = -5
	//omp:target update from(ranOnDevice)
	suite.Equal(t, "the device's variable after delete", ranOnDevice, 1)
}

func deleteMembers(t *suite.T) {
	var s struct {
		head   int32
		filler [2000]int32
		tail   []int32
	}
	s.tail = make([]int32, 10)
	presence := func() [4]bool {
		return [...]bool{target.IsPresent(t.Dev, &s.head), target.IsPresent(t.Dev, &s.filler),
			target.IsPresent(t.Dev, &s.tail), target.IsPresent(t.Dev, &s.tail[0])}
	}
	const what = "the presence of head, filler, tail and tail[0]"
	//omp:target enter data map(alloc: s.head, s.tail[0:10])
	suite.Equal(t, what, presence(), [...]bool{true, false, false, true})
	//omp:target exit data map(delete: s.head) map(delete: s.tail[0:10])
	suite.Equal(t, what, presence(), [4]bool{})
}

func copyBackRace(t *suite.T) {
	const launches = 2048
	var total float32
	//omp:parallel for num_threads(8)
	for range launches {
		//omp:target map(tofrom: total)
		if !target.IsInitialDevice() {
			//omp:atomic update
			total = total + 1
		}
	}
	suite.Equal(t, "the total", total, launches)
}
