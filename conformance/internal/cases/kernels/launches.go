//go:build ompgo

package kernels

import (
	"slices"
	"sync"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

const entryPoint = "Upstream calls the device library's loop routine itself; here a directive asks for the same division."

// Plain launches, and how they divide a loop.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/offloading/offloading_success.c",
		Commit:   "51189a2b47deed0d07c926fb3e2114d46e28136d",
		About:    "A target region runs on the device, and its answer replaces the host's number.",
		Needs:    suite.Kernels, Run: launching(1, answerAsNumber),
	}, suite.Case{
		Upstream: "offload/test/offloading/offloading_success.cpp",
		Commit:   "c287e764f91243820c5764e29cf79ed954c7d4a0",
		About:    "A target region runs on the device, and its answer replaces the host's bool.",
		Needs:    suite.Kernels, Run: launching(1, answerAsBool),
	}, suite.Case{
		Upstream: "offload/test/offloading/parallel_offloading_map.cpp",
		Commit:   "f83082a8712eb74794461cb502338a18bd06fb3d",
		About:    "Goroutines launch one kernel at once, each on a local array of its own.",
		Needs:    suite.Kernels, Run: launching(64, concurrentLocals),
	}, suite.Case{
		Upstream: "offload/test/offloading/distribute_for_thread_chunk.c",
		Commit:   "df13b38b517c76a6045c7831ac4cd3d4ce36e4ae",
		About:    "A static schedule with a chunk size deals the chunks to the threads in turn.",
		Differs:  entryPoint, Needs: suite.Kernels, Run: launching(1, threadChunks),
	}, suite.Case{
		Upstream: "offload/test/offloading/distribute_for_no_loop_num_threads.c",
		Commit:   "b003bb7009c601ebfe6283f5c00c9f01e7abfba2",
		About:    "A loop that asks for more threads than the limit allows still runs each iteration once.",
		Differs:  entryPoint, Needs: suite.Kernels, Run: launching(1, threadsAboveLimit),
	})
}

func answerAsNumber(t *suite.T) {
	onHost := -1
	//omp:target map(from: onHost)
	if onHost = 0; target.IsInitialDevice() {
		onHost = 1
	}
	suite.Equal(t, "onHost", onHost, 0)
}

func answerAsBool(t *suite.T) {
	onHost := true
	//omp:target map(from: onHost)
	onHost = target.IsInitialDevice()
	suite.Equal(t, "onHost", onHost, false)
}

func concurrentLocals(t *suite.T) {
	var wg sync.WaitGroup
	for g := range int32(64) {
		wg.Go(func() {
			var local [128]int32
			for i := range local {
				local[i] = 1000 * g
			}
			//omp:target teams distribute parallel for map(tofrom: local)
			for i := range local {
				local[i] += int32(i)
			}
			t.True("a goroutine has its own results", slices.Equal(local[:], suite.Make(len(local), func(i int) int32 { return 1000*g + int32(i) })))
		})
	}
	wg.Wait()
}

func threadChunks(t *suite.T) {
	const threads, chunk = 8, 4
	owners := slices.Repeat([]int{-1}, 2*threads*chunk)
	//omp:target teams distribute parallel for num_teams(1) thread_limit(threads) num_threads(threads) \
	//omp:schedule(static, chunk) map(tofrom: owners)
	for i := range owners {
		owners[i] = target.ThreadNum()
	}
	suite.Equal(t, "the thread of each iteration", owners, suite.Make(len(owners), func(i int) int { return i / chunk % threads }))
}

func threadsAboveLimit(t *suite.T) {
	visits, most := make([]int32, 128), 0
	//omp:target teams distribute parallel for num_teams(4) thread_limit(32) num_threads(256) \
	//omp:map(tofrom: visits) reduction(max: most)
	for i := range visits {
		visits[i]++
		most = max(most, target.NumThreads())
	}
	suite.Equal(t, "the visits of each iteration", visits, slices.Repeat([]int32{1}, len(visits)))
	t.True("no team is larger than the limit", 1 <= most && most <= 32)
}
