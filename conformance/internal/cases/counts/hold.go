//go:build ompgo

package counts

import (
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/target"
)

// The second count, of ompx_hold.
func init() {
	suite.Add(suite.Case{
		Upstream: mappingTests + "ompx_hold/target.c", Commit: "fef315fc7fd352cc8cec38dc6c1f025e6a4d0203",
		About: "A kernel raises and lowers only the count that its clauses choose, inside regions of either kind.",
		Needs: suite.Kernels, Run: holdKernels,
	}, suite.Case{
		Upstream: mappingTests + "ompx_hold/target-data.c", Commit: "4ff01902b769b9382f9b7ba8d001d1c039f5daa1",
		About: "Data stays mapped until both counts are zero, and exit data lowers only the dynamic one.",
		Run:   holdRegions,
	}, suite.Case{
		Upstream: mappingTests + "ompx_hold/struct.c", Commit: "16955bcffafef338f814521874f66cd9a2453e78",
		About: "A hold on a member keeps its whole struct, and members are copied only when both counts allow it.",
		Needs: suite.Kernels, Run: holdStruct,
	}, suite.Case{
		Upstream: mappingTests + "ompx_hold/omp_target_disassociate_ptr.c", Commit: "c041b179b9c0ecd706b0405aca8ca1c9e755b831",
		About:   "Held data cannot be disassociated, whatever its dynamic count.",
		Differs: "Held data that was never associated fails for that reason, where LLVM names the hold.",
		Run:     holdDisassociate,
	})
}

// A trio is three variables that are mapped alike, and that exit data ends in three ways.
type trio struct {
	t                         *suite.T
	copied, released, deleted *int32
}

func newTrio(t *suite.T) trio { return trio{t, new(int32), new(int32), new(int32)} }

// has checks the counts of all three, which are present unless both are zero.
func (v trio) has(dynamic, hold uint64) {
	for _, p := range []*int32{v.copied, v.released, v.deleted} {
		suite.Counts(v.t, "a variable", p, dynamic, hold)
		suite.Equal(v.t, "its presence", target.IsPresent(v.t.Dev, p), dynamic+hold > 0)
	}
}

// A nest is regions from the outermost in: d for a dynamic one, h for one that holds.
type nest string

// within calls f inside the regions. It checks that each one raises its own count from
// those given, and that its end lowers it again.
func (v trio) within(regions nest, dynamic, hold uint64, f func(dynamic, hold uint64)) {
	v.has(dynamic, hold)
	switch {
	case regions == "":
		f(dynamic, hold)
	case regions[0] == 'h':
		//omp:target data map(ompx_hold, tofrom: v.copied) map(ompx_hold, alloc: v.released, v.deleted)
		v.within(regions[1:], dynamic, hold+1, f)
	default:
		//omp:target data map(tofrom: v.copied) map(alloc: v.released, v.deleted)
		v.within(regions[1:], dynamic+1, hold, f)
	}
	v.has(dynamic, hold)
}

func holdKernels(t *suite.T) {
	v := newTrio(t)
	a := v.copied
	run := func(regions nest, raises string, kernel func()) {
		*a = 0
		v.within(regions, 0, 0, func(dynamic, hold uint64) {
			log := t.Trace(envcfg.InfoMappingExists|envcfg.InfoMappingChanged, kernel)
			if regions == "" {
				log.Count("Creating new map entry..."+raises+"=1,", 3)
			} else {
				log.Count(raises+"=... (incremented)", 3)
				suite.Equal(t, "the host's variable inside a region", *a, 0)
			}
		})
		suite.Equal(t, "what the last to end has copied back", *a, 1)
	}
	for _, regions := range []nest{"", "d", "h", "hhd"} {
		run(regions, "DynRefCount", func() {
			//omp:target map(tofrom: a) map(alloc: v.released, v.deleted)
			*a++
		})
	}
	for _, regions := range []nest{"", "h", "d", "ddh"} {
		run(regions, "HoldRefCount", func() {
			//omp:target map(ompx_hold, tofrom: a) map(ompx_hold, alloc: v.released, v.deleted)
			*a++
		})
	}
}

func holdRegions(t *suite.T) {
	v := newTrio(t)
	a, b, c := v.copied, v.released, v.deleted
	for _, regions := range []nest{"dd", "hhdd", "ddhh"} {
		v.within(regions, 0, 0, func(uint64, uint64) {})
	}

	enterTwice := func() {
		for i := range uint64(2) {
			//omp:target enter data map(to: a) map(alloc: b, c)
			v.has(i+1, 0)
		}
	}
	exit := func() {
		//omp:target exit data map(from: a) map(release: b) map(delete: c)
	}
	// drain takes a dynamic count of 2 or 0 to zero, in two steps or by one delete.
	drain := func(dynamic, hold uint64) {
		//omp:target exit data map(from: a) map(release: b)
		suite.Counts(t, "the copied variable", a, dynamic/2, hold)
		suite.Counts(t, "the released variable", b, dynamic/2, hold)
		suite.Counts(t, "the variable to delete", c, dynamic, hold)
		exit()
		v.has(0, hold)
	}

	//omp:target data map(tofrom: a) map(alloc: b, c)
	{
		//omp:target data map(tofrom: a) map(alloc: b, c)
		drain(2, 0)
		v.has(0, 0)
		exit()
		v.has(0, 0)
	}
	v.has(0, 0)

	drainHeld := func(dynamic uint64) {
		//omp:target data map(ompx_hold, tofrom: a) map(ompx_hold, alloc: b, c)
		copies(t, func() {
			v.has(dynamic, 1)
			//omp:target data map(ompx_hold, tofrom: a) map(ompx_hold, alloc: b, c)
			drain(dynamic, 2)
			v.has(0, 1)
			exit()
			v.has(0, 1)
		})
		v.has(0, 0)
	}
	drainHeld(0)
	enterTwice()
	drainHeld(2)

	enterTwice()
	v.within("hh", 2, 0, func(uint64, uint64) {})
	drain(2, 0)
}

type pair struct{ First, Second int32 }

func holdStruct(t *suite.T) {
	before, after := pair{3, 4}, pair{30, 40}
	var s, seen pair
	stillMapped := func() {
		suite.Present(t, "the first member", &s.First)
		suite.Present(t, "the second member", &s.Second)
		suite.Equal(t, "the host's struct while it is mapped", s, before)
	}
	changeAndDelete := func() {
		stillMapped()
		//omp:target map(tofrom: s)
		s.First, s.Second = 10*s.First, 10*s.Second
		//omp:target exit data map(delete: s, s.First)
		suite.Counts(t, "the struct", &s, 0, 1)
		stillMapped()
	}
	for _, region := range []func(){
		func() {
			//omp:target data map(tofrom: s) map(ompx_hold, tofrom: s.First) map(tofrom: s.Second)
			changeAndDelete()
		},
		func() {
			//omp:target data map(tofrom: s) map(tofrom: s.First) map(ompx_hold, tofrom: s.Second)
			changeAndDelete()
		},
		func() {
			//omp:target data map(ompx_hold, tofrom: s) map(tofrom: s.First) map(tofrom: s.Second)
			changeAndDelete()
		},
		func() { // A dynamic count of 1 is no reason to copy.
			//omp:target data map(ompx_hold, tofrom: s)
			//omp:target data map(ompx_hold, tofrom: s)
			{
				//omp:target map(from: s.First, s.Second)
				s.First, s.Second = 30, 40
				stillMapped()
				//omp:target map(to: s.First, s.Second) map(from: seen)
				seen = pair{s.First, s.Second}
				suite.Equal(t, "the device's struct", seen, after)
			}
		},
		func() { // Nor is a hold count of 1.
			//omp:target data map(tofrom: s)
			//omp:target data map(tofrom: s)
			{
				//omp:target map(ompx_hold, from: s.First, s.Second)
				s.First, s.Second = 30, 40
				stillMapped()
				//omp:target map(ompx_hold, to: s.First, s.Second) map(from: seen)
				seen = pair{s.First, s.Second}
				suite.Equal(t, "the device's struct", seen, after)
			}
		},
		func() { // Nor is a total of 1, if the other count is the one to fall.
			//omp:target data map(ompx_hold, tofrom: s)
			{
				//omp:target map(ompx_hold, tofrom: s.First, s.Second)
				s.First, s.Second = 30, 40
				//omp:target exit data map(from: s.First, s.Second)
				stillMapped()
			}
		},
	} {
		s, seen = before, pair{}
		region()
		suite.Absent(t, "the first member", &s.First)
		suite.Absent(t, "the second member", &s.Second)
		suite.Equal(t, "the struct after its region", s, after)
	}
}

func holdDisassociate(t *suite.T) {
	x := make([]int32, 1)
	cause := target.ErrNotAssociated
	attempt := func(dynamic, hold uint64) {
		t.Is("Disassociate", target.Disassociate(t.Dev, x), cause)
		suite.Counts(t, "x", &x[0], dynamic, hold)
	}
	held := func(dynamic uint64) {
		//omp:target data map(ompx_hold, alloc: x)
		{
			attempt(dynamic, 1)
			//omp:target data map(ompx_hold, alloc: x)
			//omp:target data map(ompx_hold, alloc: x)
			attempt(dynamic, 3)
		}
	}
	held(0)
	//omp:target data map(alloc: x)
	held(1)

	t.Must(target.Associate(t.Dev, x, suite.Allocate[int32](t, t.Dev, target.DeviceMemory, 1)))
	cause = target.ErrInUse
	held(0)
	t.True("x is still associated", suite.Entry(t, &x[0]).Associated)
	t.Must(target.Disassociate(t.Dev, x))
	suite.Absent(t, "x, once nothing holds it", &x[0])
}
