//go:build ompgo

package unified

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/target"
)

// The close modifier, which asks for a device copy all the same.
func init() {
	suite.Add(suite.Case{
		Upstream: unifiedTests + "close_modifier.c", Commit: "548ebb42a933f570994a62a858c4a47b55e5d775",
		About: "A kernel with close works on a copy, which reaches the host only with from.",
		Needs: withKernels, Run: closeKernels,
	}, suite.Case{
		Upstream: unifiedTests + "close_enter_exit.c", Commit: "dc09492745c469bd3b4e488bec0f8724c0c6f219",
		About: "Kernels, use_device_ptr and exit data find the copy that close has made, and otherwise use the host's data.",
		Needs: withKernels, Run: closeDataConstructs,
	}, suite.Case{
		Upstream: unifiedTests + "close_member.c", Commit: "d5e10edd556a0d8f048cb385340886a1d6544541",
		About: "An exit data of members, without close, copies back and removes a struct that was mapped with it.",
		Needs: withKernels, Run: closeMembers,
	}, suite.Case{
		Upstream: unifiedTests + "close_manual.c", Commit: "0eadd0da69e50d6759887d40c54ec062a5a3b04e",
		About: "LLVM's bit for close, in an untyped argument, makes a device copy.",
		Needs: suite.UnifiedMemory, Run: closeBit,
	})
}

func closeKernels(t *suite.T) {
	slice, array := filled(20), [n]int32(filled(5))
	var sums [2]int32
	//omp:target map(close, to: slice[:n], array[:n])
	for i := range n {
		slice[i]++
		array[i]++
		sums[0] += slice[i]
		sums[1] += array[i]
	}
	suite.Equal(t, "the sums of the device's copies", sums, [2]int32{21 * n, 6 * n})
	suite.Equal(t, "the slice after to", slice, filled(20))
	suite.Equal(t, "the array after to", array[:], filled(5))

	copy(slice, filled(30))
	copy(array[:], filled(8))
	log := t.Trace(envcfg.InfoTransfers, func() {
		//omp:target map(close, tofrom: slice[:n], array[:n])
		for i := range n {
			slice[i]++
			array[i]++
		}
	})
	log.Count("from host to device", 2)
	log.Count("from device to host", 2)
	suite.Equal(t, "the slice after tofrom", slice, filled(31))
	suite.Equal(t, "the array after tofrom", array[:], filled(9))
}

func closeDataConstructs(t *suite.T) {
	a := filled(0)
	host := &a[0]
	increment := func() {
		//omp:target
		if !target.IsInitialDevice() {
			a[0]++
		}
	}

	//omp:target data map(tofrom: a[:n])
	{
		increment()
		suite.Equal(t, "a[0] in a region without close", a[0], 1)
	}
	//omp:target data map(close, tofrom: a[:n])
	{
		increment()
		suite.Equal(t, "a[0] in a region with close", a[0], 1)
	}
	suite.Equal(t, "a[0] after that region", a[0], 2)

	//omp:target data map(tofrom: a[:n]) use_device_ptr(a)
	t.True("without close, the device pointer is the host's", &a[0] == host)
	//omp:target data map(close, tofrom: a[:n]) use_device_ptr(a)
	t.True("with close, it points at the copy", &a[0] != host && &a[0] == target.MappedPtr(t.Dev, host))

	//omp:target enter data map(close, to: a[:n])
	increment()
	suite.Equal(t, "a[0] before exit data", a[0], 2)
	//omp:target exit data map(from: a[:n])
	suite.Equal(t, "a[0] after exit data", a[0], 3)
	suite.Absent(t, "a", host)
}

func closeMembers(t *suite.T) {
	type point struct{ X, Y int32 }
	p := point{3, 4}
	//omp:target enter data map(close, to: p)
	//omp:target map(alloc: p)
	p.X, p.Y = 2*p.X, 2*p.Y
	suite.Equal(t, "p before exit data", p, point{3, 4})
	//omp:target exit data map(from: p.X, p.Y)
	suite.Equal(t, "p", p, point{6, 8})
	suite.Absent(t, "p", &p)
}

func closeBit(t *suite.T) {
	a := filled(7)
	host := a
	begin := unsafe.Pointer(&a[0]) // An untyped argument is what the case is about.
	arguments := target.Raw([]target.Arg{{Base: begin, Begin: begin, Size: 4 * n, Type: 0x401}})
	region, err := t.Dev.Data(arguments)
	t.Must(err)
	//omp:target data use_device_ptr(a)
	t.True("the device pointer points at a copy", &a[0] != &host[0] && &a[0] == target.MappedPtr(t.Dev, &host[0]))
	suite.Equal(t, "the copy", suite.Peek(t, a), a)
	t.Must(region.End())
	suite.Absent(t, "a", &a[0])
}
