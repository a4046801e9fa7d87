//go:build ompgo

package unified

import (
	"slices"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/target"
)

const (
	unifiedTests = "offload/test/unified_shared_memory/"
	withKernels  = suite.Kernels | suite.UnifiedMemory

	n = 256
)

// Data that kernels use in place, and associations beside it.
func init() {
	const forced, forcedCommit = "offload/test/offloading/force-usm.cpp", "5ab9a703f3ebe245420176246ed8ea13348bceed"
	suite.Add(suite.Case{
		Upstream: unifiedTests + "shared_update.c", Commit: "66542e2944f8adb842ac9a27b610d811a0643580",
		About: "The host and kernels see each other's writes with no entry and no copy.",
		Needs: withKernels, Run: inPlace,
	}, suite.Case{
		Upstream: unifiedTests + "api.c", Commit: "15a2f924628168122f5fa00a1c1c411411be1a18",
		About: "Device memory, copies and associations work as they do without unified memory.",
		Needs: withKernels, Run: deviceRoutines,
	}, suite.Case{
		Upstream: unifiedTests + "associate_ptr.c", Commit: "6989c0444bf668cebef6553ac2620c5011953049",
		About: "A kernel with always copies associated data, although the clause has no close.",
		Needs: withKernels, Run: associatedIsCopied,
	}, suite.Case{
		Upstream: forced, Commit: forcedCommit, Variant: "separate",
		About:   "Without unified memory, a kernel's variables and the pointee of a declared pointer are copied.",
		Differs: "An array that the kernel only reads is not copied back, and the write of an attached pointer prints no line.",
		Needs:   suite.Kernels, Run: separateMemory,
	}, suite.Case{
		Upstream: forced, Commit: forcedCommit, Variant: "unified",
		About: "With unified memory, the same kernel gives the same results and nothing is copied.",
		Needs: withKernels, Run: forcedUnified,
	})
}

func filled(v int32) []int32 { return slices.Repeat([]int32{v}, n) }

func inPlace(t *suite.T) {
	slice, array := filled(20), [n]int32(filled(5))
	var onHost bool
	var sums [2]int32
	log := t.Trace(envcfg.InfoMappingChanged|envcfg.InfoTransfers, func() {
		//omp:target map(from: onHost)
		{
			onHost = target.IsInitialDevice()
			for i := range n {
				slice[i]++
				array[i]++
			}
		}
		suite.Equal(t, "the slice", slice, filled(21))
		suite.Equal(t, "the array", array[:], filled(6))

		for i := range n {
			slice[i]++
			array[i]++
		}
		//omp:target
		for i := range n {
			sums[0] += slice[i]
			sums[1] += array[i]
		}
	})
	t.True("the kernel ran on the device", !onHost)
	suite.Equal(t, "the sums that the kernel saw", sums, [2]int32{22 * n, 7 * n})
	// With no entry and no copy, the writes can have gone only to the host's addresses.
	log.Lacks("Creating new map entry")
	log.Lacks("Copying data")
}

func deviceRoutines(t *suite.T) {
	host := t.Runtime.Host()
	suite.Equal(t, "the host's number", host.Num(), t.Runtime.NumDevices())

	x, y, z := filled(2), suite.Iota[int32](n), make([]int32, n)
	want := suite.Make(n, func(i int) int32 { return 2 * int32(i) })
	allocate := func() []int32 { return suite.Allocate[int32](t, t.Dev, target.DeviceMemory, n) }
	dx, dy, dz := allocate(), allocate(), allocate()
	t.Must(target.Copy(t.Dev, dx, host, x))
	t.Must(target.Copy(t.Dev, dy, host, y))
	//omp:target is_device_ptr(dx, dy, dz) device(t.Dev.Num())
	//omp:parallel for schedule(static, 1)
	for i := range n {
		dz[i] = dx[i] * dy[i]
	}
	t.Must(target.Copy(host, z, t.Dev, dz))
	suite.Equal(t, "the products in device memory", z, want)

	// From here on only the device's memory has the factors.
	clear(x)
	clear(y)
	clear(z)
	suite.Absent(t, "x before its association", &x[0])
	suite.Absent(t, "y before its association", &y[0])
	t.Must(target.Associate(t.Dev, x, dx))
	t.Must(target.Associate(t.Dev, y, dy))
	//omp:target data map(from: x, y) device(t.Dev.Num())
	{
		suite.Present(t, "x", &x[0])
		suite.Present(t, "y", &y[0])
		suite.Absent(t, "z", &z[0])
		//omp:target map(from: z) device(t.Dev.Num())
		//omp:parallel for schedule(static, 1)
		for i := range n {
			z[i] = x[i] * y[i]
		}
	}
	suite.Equal(t, "the products of associated data", z, want)
	for _, s := range [][]int32{x, y} {
		suite.Equal(t, "the host's side of an association", s, filled(0))
		suite.Present(t, "a factor after the region", &s[0])
		t.Must(target.Disassociate(t.Dev, s))
		suite.Absent(t, "a disassociated factor", &s[0])
	}
}

func associatedIsCopied(t *suite.T) {
	x := []int32{6}
	t.Must(target.Associate(t.Dev, x, suite.Allocate[int32](t, t.Dev, target.DeviceMemory, 1)))
	suite.Poke(t, x, []int32{-1})
	//omp:target map(always, tofrom: x)
	x[0] *= 7
	suite.Equal(t, "the host's x", x, []int32{42})
	suite.Equal(t, "the device's x", suite.Peek(t, x), []int32{42})
	suite.Present(t, "x", &x[0])
	t.Must(target.Disassociate(t.Dev, x))
}

var level int32

//omp:declare target
var gauge *int32

// setGauges returns the copies of a kernel that reaches data in four ways.
func setGauges(t *suite.T) suite.Log {
	step, table := int32(3), [3]int32{10, 20, 30}
	gauge = new(int32(4))
	log := t.Trace(envcfg.InfoTransfers, func() {
		//omp:target map(gauge, level)
		if !target.IsInitialDevice() {
			level = step
			*gauge += table[1]
		}
	})
	suite.Equal(t, "the package variable", level, 3)
	suite.Equal(t, "the pointee", *gauge, 24)
	return log
}

func separateMemory(t *suite.T) {
	log := setGauges(t)
	for _, line := range []string{
		"host to device, HstPtr=" + suite.Hex(gauge) + "...Size=4,",
		"host to device, HstPtr=" + suite.Hex(&level) + "...Size=4,",
		"host to device...Size=12, Name=table",
		"device to host...HstPtr=" + suite.Hex(gauge) + ", Size=4,",
		"device to host...HstPtr=" + suite.Hex(&level) + ", Size=4,",
	} {
		log.Count(line, 1)
	}
	log.Count("Copying data", 5)
}

func forcedUnified(t *suite.T) { setGauges(t).Lacks("Copying data") }
