//go:build ompgo

package beyond

import (
	"slices"
	"sync"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

// Faults that users of other offload runtimes have met.
func init() {
	suite.Add(suite.Case{
		Variant: "program/concurrent_map_counter", Needs: suite.Kernels, Run: concurrentMapCounter,
		About: "Of goroutines that map one array at once, the last to leave copies every increment back.",
	}, suite.Case{
		Variant: "program/deep_copy_large", Needs: suite.Kernels, Run: deepCopyLarge,
		About: "Each of more records than a 16-bit index can number points at its own buffer on the device.",
	}, suite.Case{
		Variant: "program/mapper_leaves_no_entry", Needs: suite.Kernels, Run: mapperLeavesNoEntry,
		About: "A mapper that names some members of an array's elements leaves nothing mapped.",
	}, suite.Case{
		Variant: "program/pool_returns_memory", Env: []string{"LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD=", "OMPGO_POOL_IDLE_LIMIT=8M"}, Run: poolReturnsMemory,
		About: "Buffers of ever-changing sizes reuse the pool's blocks, and it keeps no more than its limit.",
	}, suite.Case{
		Variant: "program/remap_needs_always", Run: remapNeedsAlways,
		About: "Mapping present data again copies it only with always.",
	}, suite.Case{
		Variant: "program/strided_update", Run: stridedUpdate,
		About: "A strided update that does not start at 0 moves exactly the named elements.",
	}, suite.Case{
		Variant: "program/teardown_order", Needs: suite.Kernels, Run: teardownOrder,
		About: "Device data is released from a deferred call during a panic, and from a cleanup of the collector.",
	})
}

func concurrentMapCounter(t *suite.T) {
	const goroutines, rounds = 8, 2000
	var bins [16]int64
	var wg sync.WaitGroup
	for g := range goroutines {
		wg.Go(func() {
			onHost := false
			for k := g; k < goroutines*rounds && !onHost; k += goroutines {
				//omp:target map(tofrom: bins) map(from: onHost)
				{
					onHost = target.IsInitialDevice()
					//omp:atomic
					bins[k%len(bins)]++
				}
			}
			t.True("the kernels ran on the device", !onHost)
		})
	}
	wg.Wait()
	suite.Equal(t, "bins", bins[:], slices.Repeat([]int64{goroutines * rounds / 16}, 16))
	suite.Absent(t, "bins", &bins)
}

type cell struct {
	id   int32
	load *int32
}

func deepCopyLarge(t *suite.T) {
	const n = 70_000
	loads := suite.Iota[int32](2 * n)
	cells := suite.Make(n, func(i int) cell { return cell{int32(i), &loads[2*i]} })
	//omp:target data map(tofrom: cells)
	{
		suite.Absent(t, "the gap between two loads", &loads[2*n-3])
		//omp:target teams distribute parallel for
		for i := range cells {
			*cells[i].load += 3 * cells[i].id
		}
	}
	wrong := slices.IndexFunc(cells, func(c cell) bool { return c.load != &loads[2*c.id] || *c.load != 5*c.id })
	suite.Equal(t, "the first wrong record", wrong, -1)
}

type probe struct{ input, untouched, output int32 }

//omp:declare mapper(p probe) map(to: p.input) map(from: p.output)

func mapperLeavesNoEntry(t *suite.T) {
	probes := suite.Make(12, func(i int) probe { return probe{int32(i), -7, 0} })
	//omp:target map(tofrom: probes)
	for i := range probes {
		probes[i].output = 3 * probes[i].input
	}
	for i := range probes {
		t.True("an element has its output, and is otherwise as it was", probes[i] == probe{int32(i), -7, 3 * int32(i)})
		suite.Absent(t, "an element", &probes[i])
	}
}

func poolReturnsMemory(t *suite.T) {
	buffer := make([]byte, 8<<10)
	t.Must(t.Dev.Trim())
	before := t.Dev.PoolStats(target.DeviceMemory)
	for n := 1; n <= len(buffer); n++ {
		//omp:target enter data map(to: buffer[:n])
		//omp:target exit data map(delete: buffer[:n])
	}
	// Keeping a block of each size would take 32 MiB.
	after := t.Dev.PoolStats(target.DeviceMemory)
	t.True("the pool has grown by at most 8 MiB", after.Reserved <= before.Reserved+8<<20)
	t.True("at most a quarter of the sizes have called the driver", after.Misses-before.Misses <= uint64(len(buffer)/4))
	t.Must(t.Dev.Trim())
	suite.Equal(t, "the pool's memory after Trim", t.Dev.PoolStats(target.DeviceMemory).Reserved, before.Reserved)
}

func remapNeedsAlways(t *suite.T) {
	v := []int32{1}
	//omp:target enter data map(to: v)
	v[0] = 2
	//omp:target enter data map(to: v)
	suite.Equal(t, "the device's v after a second map", suite.Peek(t, v), []int32{1})
	//omp:target enter data map(always, to: v)
	suite.Equal(t, "the device's v after always", suite.Peek(t, v), []int32{2})
	suite.Counts(t, "v", &v[0], 3, 0)
	//omp:target exit data map(delete: v)
	suite.Absent(t, "v", &v[0])
}

func stridedUpdate(t *suite.T) {
	a := slices.Repeat([]int32{-1}, 14)
	//omp:target data map(alloc: a)
	{
		suite.Poke(t, a, suite.Iota[int32](len(a)))
		//omp:target update from(a[2:12:3])
	}
	suite.Equal(t, "a", a, []int32{-1, -1, 2, -1, -1, 5, -1, -1, 8, -1, -1, 11, -1, -1})
}

// Go has neither atexit handlers nor destructors. These are its last chances to tidy up.
func teardownOrder(t *suite.T) {
	early, late := make([]int32, 8), make([]int32, 8)
	//omp:target enter data map(to: early, late)
	//omp:target
	early[3], late[3] = 11, 22

	func() {
		defer func() {
			_ = recover()
			//omp:target exit data map(from: early)
		}()
		panic("leaving")
	}()
	onCollection(func() {
		//omp:target exit data map(from: late)
	})
	suite.Equal(t, "what the two have copied back", []int32{early[3], late[3]}, []int32{11, 22})
}
