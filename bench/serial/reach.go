package main

import (
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
)

// near is the bytes of one record's vector, and so what the smaller launch can reach.
const near = 1 << 10

// lookUp reads one record, however many there are.
func lookUp(scores, query []float32, records []*record, at int) {
	//omp:target teams distribute parallel for
	for i := range scores {
		scores[i] = dot(query, records[(at+i)%len(records)].vector)
	}
}

// measureReach prints the time and the memory of the same launch with little and with much data in reach.
func measureReach(table io.Writer) {
	const width = near / 4
	sizes, query, scores := []int{near, *far}, noise[float32](width, -1), make([]float32, 1)
	var launches []func()
	var added, allocated []float64
	lookUp(scores, query, newRecords(1, width), 0) // This opens the device.
	for _, size := range sizes {
		records := newRecords(size/near, width)
		launch := func() { lookUp(scores, query, records, len(records)/2) }
		launches = append(launches, launch)

		debug.FreeOSMemory()
		resetPeak()
		var before, after runtime.MemStats
		const calls = 10
		resident := memory("VmRSS")
		launch() // The collection has emptied the runtime's pools, which this fills again.
		runtime.ReadMemStats(&before)
		for range calls {
			launch()
		}
		runtime.ReadMemStats(&after)
		added, allocated = append(added, memory("VmHWM")-resident), append(allocated, float64(after.TotalAlloc-before.TotalAlloc)/calls)
		if want := dot(query, records[len(records)/2].vector); scores[0] != want {
			log.Fatalf("the launch gives %v, want %v", scores[0], want)
		}
	}
	fmt.Fprintln(table, "KiB in reach\tns a launch\tbytes allocated a launch\tKiB added to the peak\t")
	for i, seconds := range inTurn(launches...) {
		fmt.Fprintf(table, "%d\t%.0f\t%.0f\t%.0f\t\n", sizes[i]>>10, 1e9*seconds, allocated[i], added[i])
	}
}

// resetPeak makes the process's peak memory its current memory, on Linux. If that fails, the growth
// of the peak is overstated.
func resetPeak() { _ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) }

// memory returns a field of /proc/self/status in KiB, or NaN where there is no such file.
func memory(field string) float64 {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), field+":")
	var kibibytes float64
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		return math.NaN()
	}
	return kibibytes
}
