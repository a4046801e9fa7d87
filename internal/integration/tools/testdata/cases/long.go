package main

import (
	"fmt"
	"runtime"
)

func init() { cases["longRun"] = longRun }

// longRun maps and loses data at ever new addresses, and prints the size of the heap at two times
// when the tools' tables are equally full.
func longRun() {
	const size, period = 16, 1 << 16
	all := make([]float64, 2*period*size)
	for i := range 2 * period {
		x := all[i*size:][:size]
		//omp:target map(to: x)
		x[0] = 1
		if (i+1)%period == 0 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			fmt.Println(stats.HeapAlloc)
		}
	}
}
