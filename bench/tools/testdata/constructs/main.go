// Constructs prints the seconds that the smallest kernel takes, on resident data and on new data.
package main

import (
	"fmt"
	"math"
	"time"
)

func main() {
	x := make([]float64, 512)
	launch := func() {
		//omp:target map(tofrom: x)
		x[0]++
	}
	//omp:target data map(tofrom: x)
	fmt.Println(quickest(launch))
	fmt.Println(quickest(launch))
}

// quickest returns the time of one call in the quickest of many batches.
func quickest(f func()) float64 {
	const calls = 500
	best := math.Inf(1)
	for first := time.Now(); time.Since(first) < 100*time.Millisecond; {
		start := time.Now()
		for range calls {
			f()
		}
		best = min(best, time.Since(start).Seconds()/calls)
	}
	return best
}
