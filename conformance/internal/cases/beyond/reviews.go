//go:build ompgo

package beyond

import (
	"errors"
	"slices"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// What LLVM's reviews have settled about pinned and shared memory.
func init() {
	addInEachMode(suite.Case{
		Variant: "review/D142514", Needs: suite.Locks,
		About: "Where the mode asks for it, a buffer is locked from its first mapping to the end of its last.",
	}, lockedWhileMapped)
	suite.Add(suite.Case{
		Variant: "review/D142514:unset", Env: []string{lockVariable + "="},
		About: "Mapped buffers are not locked unless that is asked for.",
		Run:   func(t *suite.T) { lockedWhileMapped(t, envcfg.LockOff) },
	})
	addInEachMode(suite.Case{
		Variant: "review/D142514:refused",
		About:   "A lock that the plugin refuses fails the map in the mode mandatory, and in no other.",
	}, refusedLock)
	addInEachMode(suite.Case{
		Variant: "review/D115279", Needs: suite.Locks,
		About: "A buffer that the program has locked is mapped and copied as it is, and the program's unlock succeeds.",
	}, lockedByProgram)
	addInEachMode(suite.Case{
		Variant: "review/D138389",
		About:   "An address inside a host allocation is known to be pinned, though only its start can be freed.",
	}, insideHostAllocation)
	addInEachMode(suite.Case{
		Variant: "review/PR214754", Env: []string{"LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD=1M", "OMPGO_POOL_IDLE_LIMIT=1G"},
		About: "Host and shared allocations are pooled, and are in the pinned map just while they are in use.",
	}, pooledAndPinned)
	addInEachMode(suite.Case{
		Variant: "review/PR215801",
		About:   "Shared memory is aligned, is the same bytes to the host and the device, and goes when the device closes.",
	}, sharedMemory)
	suite.Add(suite.Case{
		Variant: "review/PR215801:kernel", Needs: suite.Kernels, Run: sharedMemoryInKernel,
		About: "The host and a kernel take turns on shared memory, with no entry and no copy.",
	})
}

func lockedWhileMapped(t *suite.T, mode envcfg.LockMode) {
	all := suite.Iota[int32](6000)
	buffer, neighbour := all[:5000], all[5000:5004] // They touch, as small variables on one page do.
	wantPin(t, "an absent buffer", buffer, uses{})
	//omp:target data map(tofrom: buffer)
	{
		wantPin(t, "a mapped buffer", buffer, mappedIn(mode))
		wantPin(t, "its absent neighbour", neighbour, uses{})
		//omp:target enter data map(to: neighbour)
		//omp:target data map(always, tofrom: buffer[10:20])
		wantPin(t, "a buffer that is mapped twice", buffer, mappedIn(mode))
		//omp:target update to(buffer)
		wantPin(t, "a buffer after its inner region", buffer, mappedIn(mode))
		suite.Equal(t, "the device's buffer", suite.Peek(t, buffer), buffer)
		suite.Poke(t, buffer[4999:], []int32{-1})
	}
	suite.Equal(t, "the buffer's end", all[4998:5001], []int32{4998, -1, 5000})
	wantPin(t, "an unmapped buffer", buffer, uses{})
	wantPin(t, "its mapped neighbour", neighbour, mappedIn(mode))
	//omp:target exit data map(delete: neighbour)
	wantPin(t, "a deleted buffer", neighbour, uses{})

	t.Must(target.Associate(t.Dev, buffer, suite.Allocate[int32](t, t.Dev, target.DeviceMemory, len(buffer))))
	wantPin(t, "an associated buffer", buffer, mappedIn(mode))
	t.Must(target.Disassociate(t.Dev, buffer))
	wantPin(t, "a disassociated buffer", buffer, uses{})
}

func refusedLock(t *suite.T, mode envcfg.LockMode) {
	r, d := ownDevice(t, func(p rtl.Plugin) rtl.Plugin { return lockless{p} })
	defer func() { t.Must(r.Close()) }()
	declared := len(d.Mappings())
	buffer, seen := suite.Iota[int32](64), make([]int32, 64)
	err := d.Enter(target.Slice(target.To, buffer))
	if mode == envcfg.LockMandatory {
		t.Is("the map", err, target.ErrLockFailed)
	} else {
		t.Must(err)
		suite.Equal(t, "the pin of the buffer", pinOf(d, &buffer[0]), uses{})
		t.Must(errors.Join(target.Copy(r.Host(), seen, d, target.MappedSlice(d, buffer)), d.Exit(target.Slice(target.From, buffer))))
		suite.Equal(t, "the device's buffer", seen, buffer)
	}
	suite.Equal(t, "the entries and blocks that are left", [2]int{len(d.Mappings()) - declared, d.PoolStats(target.DeviceMemory).Blocks}, [2]int{})
}

func lockedByProgram(t *suite.T, mode envcfg.LockMode) {
	const n = 100_293 // It ends inside a page.
	buffer := make([]int32, n)
	_, err := target.Lock(t.Dev, buffer)
	t.Must(err)
	//omp:target data map(tofrom: buffer)
	{
		wantPin(t, "a locked and mapped buffer", buffer, uses{true, 1, 1})
		suite.Poke(t, buffer, suite.Iota[int32](n))
	}
	t.True("the buffer has come back", slices.Equal(buffer, suite.Iota[int32](n)))
	wantPin(t, "a locked buffer after its mapping", buffer, uses{true, 0, 1})
	t.Is("the program's unlock", target.Unlock(t.Dev, buffer), nil)
	wantPin(t, "an unlocked buffer", buffer, uses{})

	//omp:target data map(to: buffer)
	wantPin(t, "the same buffer when it is only mapped", buffer, mappedIn(mode))
}

func insideHostAllocation(t *suite.T, _ envcfg.LockMode) {
	block, err := target.Allocate[int32](t.Dev, target.HostMemory, 3000)
	t.Must(err)
	copy(block, suite.Iota[int32](len(block)))
	ranges := len(t.Dev.Pinned())
	middle, end := block[1001:1500], block[2990:]
	//omp:target data map(tofrom: middle, end)
	{
		wantPin(t, "the allocation", block, uses{Pinned: true, Mappings: 2})
		suite.Equal(t, "the number of pinned ranges", len(t.Dev.Pinned()), ranges)
		suite.Equal(t, "the device's copy of the middle", suite.Peek(t, middle), middle)
		suite.Poke(t, end, middle[:len(end)])
		t.Is("a free of the mapped allocation", target.Free(t.Dev, block), target.ErrInUse)
	}
	suite.Equal(t, "the allocation's end", block[2989:], []int32{2989, 1001, 1002, 1003, 1004, 1005, 1006, 1007, 1008, 1009, 1010})
	wantPin(t, "the allocation after its mappings", block, uses{Pinned: true})
	t.Is("a free of the middle", target.Free(t.Dev, middle), target.ErrNotAllocated)
	t.Is("a free of the start", target.Free(t.Dev, block), nil)
}

func pooledAndPinned(t *suite.T, _ envcfg.LockMode) {
	for _, kind := range []target.Kind{target.HostMemory, target.SharedMemory} {
		var misses []uint64
		for round := range int32(3) {
			block, err := target.Allocate[int32](t.Dev, kind, 500)
			t.Must(err)
			misses = append(misses, t.Dev.PoolStats(kind).Misses)
			wantPin(t, kind.String()+" memory", block, uses{Pinned: true})
			block[499] = round
			//omp:target data map(to: block)
			{
				wantPin(t, "mapped "+kind.String()+" memory", block, uses{Pinned: true, Mappings: 1})
				suite.Equal(t, "the device's copy", suite.Peek(t, block[499:]), []int32{round})
			}
			t.Must(target.Free(t.Dev, block))
			wantPin(t, kind.String()+" memory in the pool", block, uses{})
		}
		suite.Equal(t, "the driver's allocations of "+kind.String()+" memory", misses, slices.Repeat(misses[:1], 3))
		t.True("the pool keeps the "+kind.String()+" memory", t.Dev.PoolStats(kind).Idle > 0)
		t.Must(t.Dev.Trim())
		suite.Equal(t, "what it keeps after Trim", t.Dev.PoolStats(kind).Idle, 0)
	}
}

func sharedMemory(t *suite.T, _ envcfg.LockMode) {
	for _, n := range []int{1, 1023, 1025, 70_001} {
		shared := suite.Allocate[int32](t, t.Dev, target.SharedMemory, n)
		there := suite.Allocate[int32](t, t.Dev, target.DeviceMemory, n)
		suite.Equal(t, "its address modulo 16", suite.Address(&shared[0])%16, 0)
		t.True("the device can reach it", target.IsAccessible(t.Dev, shared))
		wantPin(t, "shared memory", shared, uses{Pinned: true})
		copy(shared, suite.Iota[int32](n))
		t.Must(target.Copy(t.Dev, there, t.Dev, shared))
		t.Must(target.Memset(t.Dev, shared, 0xFF))
		t.True("the host sees what the device has set", slices.Equal(shared, slices.Repeat([]int32{-1}, n)))
		t.Must(target.Copy(t.Dev, shared, t.Dev, there))
		t.True("the device saw what the host had written", slices.Equal(shared, suite.Iota[int32](n)))
	}

	r, d := ownDevice(t, func(p rtl.Plugin) rtl.Plugin { return p })
	_, err := target.Allocate[int32](d, target.SharedMemory, 70_001)
	t.Must(err)
	t.Is("closing a device with live shared memory", r.Close(), nil)
	suite.Equal(t, "what a closed device holds", d.PoolStats(target.SharedMemory).Reserved, 0)
}

func sharedMemoryInKernel(t *suite.T) {
	shared := suite.Allocate[int32](t, t.Dev, target.SharedMemory, 2000)
	clear(shared)
	log := t.Trace(envcfg.InfoMappingChanged|envcfg.InfoTransfers, func() {
		for range 3 {
			shared[1999]++
			//omp:target teams distribute parallel for has_device_addr(shared)
			for i := range shared {
				shared[i] = 2*shared[i] + 1
			}
		}
	})
	suite.Equal(t, "the first and the last", []int32{shared[0], shared[1999]}, []int32{7, 21})
	log.Lacks("...")
}
