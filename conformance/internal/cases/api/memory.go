//go:build ompgo

package api

import (
	"fmt"
	"slices"
	"sync"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

const noAllocators = "Go has no allocator handles: Allocate takes the kind of memory."

// The kinds of memory, and the routines that find, lock and pool it.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/api/omp_device_managed_memory.c",
		Commit:   "8c5452a73beb9a490904cb9529d0ec67a7e4fee3",
		About:    "A kernel on a named device writes shared memory, and the host reads it without a copy.",
		Needs:    suite.Kernels, Run: sharedMemory,
	}, suite.Case{
		Upstream: "offload/test/api/omp_device_managed_memory_alloc.c",
		Commit:   "e7b49811068a900e4b5a457f8e388567f53dd17c",
		About:    "The host and kernels on the default device take turns with shared memory, without a copy.",
		Differs:  noAllocators, Needs: suite.Kernels, Run: sharedMemoryInTurns,
	}, suite.Case{
		Upstream: "offload/test/api/omp_device_memory.c",
		Commit:   "942a6e93f0b689a63e5cc7535a2074de8b7f4dff",
		About:    "Device memory keeps what one kernel wrote for the next to sum.",
		Differs:  noAllocators, Needs: suite.Kernels, Run: deviceMemory,
	}, suite.Case{
		Upstream: "offload/test/api/omp_host_pinned_memory.c",
		Commit:   "e145a4ce9e13aa8a9017afecb3df31d56e431e98",
		About:    "Pinned host memory is mapped to a named device like any other.",
		Needs:    suite.Kernels, Run: hostMemory,
	}, suite.Case{
		Upstream: "offload/test/api/omp_host_pinned_memory_alloc.c",
		Commit:   "edf945aab02c418ae2ec412990f0681f40195771",
		About:    "Pinned host memory that is mapped to the default device has a separate copy there.",
		Differs:  noAllocators, Needs: suite.Kernels, Run: hostMemoryIsCopied,
	}, suite.Case{
		Upstream: "offload/test/api/omp_get_mapped_ptr.c",
		Commit:   "bdb915191ee9551c7efa6c5f9cd41ace22f3cd5d",
		About:    "MappedPtr is nil for absent data, and otherwise the address that a kernel sees.",
		Needs:    suite.Kernels, Run: mappedPointers,
	}, suite.Case{
		Upstream: "offload/test/mapping/is_accessible.cpp",
		Commit:   "ff7c19ded966ab1f0376b2cd169e16f49b3c7393",
		Variant:  "unified", About: "Under unified memory the heap is accessible, and a kernel writes it in place.",
		Differs: "It is the program's requirement that decides, not HSA_XNACK.",
		Needs:   suite.Kernels | suite.UnifiedMemory, Run: accessible,
	}, suite.Case{
		Upstream: "offload/test/mapping/is_accessible.cpp",
		Commit:   "ff7c19ded966ab1f0376b2cd169e16f49b3c7393",
		Variant:  "separate", About: "Without unified memory the heap is accessible only to the host.",
		Differs: "It is the program's requirement that decides, not HSA_XNACK.",
		Run:     inaccessible,
	}, suite.Case{
		Upstream: "offload/test/mapping/prelock.cpp",
		Commit:   "cc0e550177cfcba5cc7ecdad0822d5f0215e8de9",
		About:    "Locked memory is mapped whole and in part, by either of its addresses, and stays locked.",
		Needs:    suite.Kernels | suite.Locks, Run: prelocked,
	}, suite.Case{
		Upstream: "offload/test/offloading/memory_manager.cpp",
		Commit:   "c8eb3a9706c21e21b98a8e662619ea835813e61d",
		About:    "Goroutines that allocate and free many sizes at once never get each other's memory.",
		Needs:    suite.Kernels, Run: busyPool,
	}, suite.Case{
		Upstream: "offload/test/offloading/memory_manager_bucket.cpp",
		Commit:   "6cb08a0f05faa579bb6152559ad02454795b5849",
		About:    "Sizes up to the pool's threshold are reused, and larger ones are not.",
		Differs:  "The pools have size classes of their own, so reuse is asserted in place of bucket numbers.",
		Env:      []string{"LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD=8192", "OMPGO_POOL_IDLE_LIMIT=1G"}, Run: poolThreshold,
	})
}

const length = 64

// traffic checks that f launches a kernel on the device, and copies that often in each direction.
func traffic(t *suite.T, copies int, f func()) {
	log := t.Trace(envcfg.InfoKernel|envcfg.InfoTransfers, f)
	log.Count(fmt.Sprintf("device %d info: Launching kernel", t.Dev.Num()), 1)
	log.Count("Copying data from host to device", copies)
	log.Count("Copying data from device to host", copies)
}

func sharedMemory(t *suite.T) {
	shared := suite.Allocate[int32](t, t.Dev, target.SharedMemory, length)
	clear(shared)
	traffic(t, 0, func() {
		//omp:target teams distribute parallel for device(t.Dev.Num()) is_device_ptr(shared)
		for i := range shared {
			shared[i] = int32(i)
		}
	})
	suite.Equal(t, "the shared memory", shared, suite.Iota[int32](length))
}

func sharedMemoryInTurns(t *suite.T) {
	shared := suite.Allocate[int32](t, t.Dev, target.SharedMemory, length)
	for _, v := range []int32{3, 5} {
		copy(shared, slices.Repeat([]int32{v}, length))
		traffic(t, 0, func() {
			//omp:target teams distribute parallel for is_device_ptr(shared)
			for i := range shared {
				shared[i]++
			}
		})
		suite.Equal(t, "the shared memory", shared, slices.Repeat([]int32{v + 1}, length))
	}
}

func deviceMemory(t *suite.T) {
	there := suite.Allocate[int32](t, t.Dev, target.DeviceMemory, length)
	traffic(t, 0, func() {
		//omp:target teams distribute parallel for is_device_ptr(there)
		for i := range there {
			there[i] = int32(i)
		}
	})
	var sum int32
	//omp:target parallel for reduction(+: sum) is_device_ptr(there)
	for i := range there {
		sum += there[i]
	}
	suite.Equal(t, "the sum", sum, length*(length-1)/2)
}

// pinnedAt returns the pinned range that holds *p. It is zero if there is none.
func pinnedAt(t *suite.T, p *int32) rtl.Pinned {
	for _, r := range t.Dev.Pinned() {
		if suite.Address(p)-r.Host < r.Size {
			return r
		}
	}
	return rtl.Pinned{}
}

func hostMemory(t *suite.T) {
	pinned := suite.Allocate[int32](t, t.Dev, target.HostMemory, length)
	t.True("the memory is pinned", pinnedAt(t, &pinned[length-1]).Size != 0)
	copy(pinned, suite.Iota[int32](length))
	traffic(t, 1, func() {
		//omp:target teams distribute parallel for device(t.Dev.Num()) map(tofrom: pinned)
		for i := range pinned {
			pinned[i]--
		}
	})
	suite.Equal(t, "the memory", pinned, suite.Make(length, func(i int) int32 { return int32(i) - 1 }))
	t.True("the memory is still pinned", pinnedAt(t, &pinned[length-1]).Size != 0)
}

func hostMemoryIsCopied(t *suite.T) {
	pinned := suite.Allocate[int32](t, t.Dev, target.HostMemory, length)
	twos := slices.Repeat([]int32{2}, length)
	copy(pinned, twos)
	//omp:target data map(tofrom: pinned)
	{
		//omp:target teams distribute parallel for map(tofrom: pinned)
		for i := range pinned {
			pinned[i]--
		}
		suite.Equal(t, "the memory inside the region", pinned, twos)
	}
	suite.Equal(t, "the memory after it", pinned, slices.Repeat([]int32{1}, length))
}

func mappedPointers(t *suite.T) {
	data := make([]int32, 1024)
	t.True("absent data has no device address", target.MappedPtr(t.Dev, &data[0]) == nil)
	//omp:target enter data map(to: data)
	for _, i := range []int{0, 16} {
		there := target.MappedPtr(t.Dev, &data[i])
		if !t.True("present data has an address of its own", there != nil && there != &data[i]) {
			continue
		}
		same := false
		//omp:target map(from: same) is_device_ptr(there)
		same = there == &data[i]
		t.True(fmt.Sprintf("the kernel has element %d at that address", i), same)
	}
	//omp:target exit data map(release: data)
	t.True("released data has no device address", target.MappedPtr(t.Dev, &data[0]) == nil)
}

func accessible(t *suite.T) {
	heap := make([]int32, 10_000)
	t.True("the heap is accessible", target.IsAccessible(t.Dev, heap))
	traffic(t, 0, func() {
		//omp:target teams distribute parallel for
		for i := range heap {
			heap[i] = int32(i)
		}
	})
	suite.Equal(t, "the heap", heap, suite.Iota[int32](len(heap)))
}

func inaccessible(t *suite.T) {
	heap := make([]int32, 10_000)
	t.True("the device cannot reach the heap", !target.IsAccessible(t.Dev, heap))
	t.True("the host can", target.IsAccessible(t.Runtime.Host(), heap))
}

func prelocked(t *suite.T) {
	data := suite.Iota[int32](100)
	locked, err := target.Lock(t.Dev, data)
	t.Must(err)
	for _, s := range [][]int32{data, locked} {
		if &s[0] != &data[0] { // The host cannot use the address, so it cannot be mapped.
			traffic(t, 0, func() {
				//omp:target teams distribute parallel for is_device_ptr(s)
				for i := range s {
					if s[i]++; 10 <= i && i < 20 {
						s[i]++
					}
				}
			})
			continue
		}
		traffic(t, 1, func() {
			//omp:target teams distribute parallel for map(tofrom: s)
			for i := range s {
				s[i]++
			}
		})
		traffic(t, 1, func() {
			//omp:target teams distribute parallel for map(tofrom: s[10:20])
			for i := 10; i < 20; i++ {
				s[i]++
			}
		})
		r := pinnedAt(t, &data[0])
		suite.Equal(t, "the bytes, locks and mappings of the pinned range", []int{int(r.Size), r.Locks, r.Mappings}, []int{400, 1, 0})
	}
	t.Must(target.Unlock(t.Dev, data))
	t.True("the memory is pinned no more", pinnedAt(t, &data[0]).Size == 0)
	suite.Equal(t, "the data", data, suite.Make(len(data), func(i int) int32 {
		if 10 <= i && i < 20 {
			return int32(i) + 4
		}
		return int32(i) + 2
	}))
}

func busyPool(t *suite.T) {
	// everySize lends use a block of each size, in each of many goroutines.
	everySize := func(use func(id int32, block []int32)) {
		var wg sync.WaitGroup
		for id := range int32(16) {
			wg.Go(func() {
				for n := 1; n < 1<<13; n *= 2 {
					block, err := target.Allocate[int32](t.Dev, target.DeviceMemory, n)
					t.Must(err)
					use(id, block)
					t.Must(target.Free(t.Dev, block))
				}
			})
		}
		wg.Wait()
	}
	everySize(func(int32, []int32) {})
	everySize(func(id int32, block []int32) {
		mark, seen := id<<16+int32(len(block)), make([]int32, len(block))
		//omp:target teams distribute parallel for is_device_ptr(block)
		for i := range block {
			block[i] = mark + int32(i)
		}
		//omp:target teams distribute parallel for is_device_ptr(block) map(from: seen)
		for i := range block {
			seen[i] = block[i] - int32(i)
		}
		t.True("a block holds what its owner wrote", slices.Min(seen) == mark && slices.Max(seen) == mark)
	})
}

func poolThreshold(t *suite.T) {
	// misses counts the calls of the driver that one allocation takes.
	misses := func(size int) uint64 {
		before := t.Dev.PoolStats(target.DeviceMemory).Misses
		block, err := target.Allocate[byte](t.Dev, target.DeviceMemory, size)
		t.Must(err)
		t.Must(target.Free(t.Dev, block))
		return t.Dev.PoolStats(target.DeviceMemory).Misses - before
	}
	for size, want := range map[int]uint64{4: 0, 64: 0, 8192: 0, 8193: 1} {
		misses(size)
		suite.Equal(t, fmt.Sprintf("the driver's calls for a second block of %d bytes", size), misses(size), want)
	}
}
