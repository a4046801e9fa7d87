// Serial times loops that have one directive and no data clause, beside the same loops split over
// goroutines by hand. It then shows what a launch costs when it can reach much more data than it reads.
//
//	go run ./cmd/ompgo run -offload-arch=native ./bench/serial [-runs n] [workload...]
//	go run ./cmd/ompgo run -offload-arch=none ./bench/serial [-runs n] [workload...]
//
// The first command measures native kernels, and the second Go kernels. The two versions of a loop
// take turns on the same data, and the median of each one's turns counts. Their results must agree.
package main

import (
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"
)

var (
	runs = flag.Int("runs", 15, "turns that each version takes")
	turn = flag.Duration("turn", 50*time.Millisecond, "how long a version repeats its loop in one turn")
	far  = flag.Int("reach", 1<<30, "the `bytes` that the larger launch of the workload \"reach\" can reach")
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("serial: ")
	flag.Parse()
	if *runs < 1 || *far < near {
		log.Fatalf("-runs must be positive, and -reach at least %d", near)
	}
	for _, name := range flag.Args() {
		if name != "reach" && !slices.ContainsFunc(workloads, func(w workload) bool { return w.name == name }) {
			log.Fatalf("there is no workload %q", name)
		}
	}
	isChosen := func(name string) bool { return flag.NArg() == 0 || slices.Contains(flag.Args(), name) }

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	heading := "workload\tdirective µs\tgoroutines µs\tspeed-up\t\n"
	for _, w := range workloads {
		if isChosen(w.name) {
			ours, theirs := w.measure()
			fmt.Fprintf(table, "%s%s\t%.1f\t%.1f\t%.2f×\t\n", heading, w.name, 1e6*ours, 1e6*theirs, theirs/ours)
			heading = ""
		}
	}
	if isChosen("reach") {
		if heading == "" {
			fmt.Fprintln(table)
		}
		measureReach(table)
	}
	if err := table.Flush(); err != nil {
		log.Fatal(err)
	}
}

// measure returns the seconds of one pass with the directive, and of one with goroutines.
func (w workload) measure() (directive, goroutines float64) {
	var results [2]float64
	var l loop
	for i := range results {
		l = w.prepare()
		[]func(){l.directive, l.goroutines}[i]()
		results[i] = l.result()
	}
	if !(math.Abs(results[0]-results[1]) <= 1e-9*math.Abs(results[1])) {
		log.Fatalf("%s gives %v with the directive, and %v with goroutines", w.name, results[0], results[1])
	}
	seconds := inTurn(l.directive, l.goroutines)
	return seconds[0], seconds[1]
}

// inTurn returns the seconds that a call of each function takes: the median over the turns of the
// mean within a turn.
func inTurn(passes ...func()) []float64 {
	runtime.GC() // Otherwise a collection would run during the first turns.
	times := make([][]float64, len(passes))
	for range *runs {
		for i, pass := range passes {
			start, calls := time.Now(), 0
			for ; calls == 0 || time.Since(start) < *turn; calls++ {
				pass()
			}
			times[i] = append(times[i], time.Since(start).Seconds()/float64(calls))
		}
	}
	medians := make([]float64, len(passes))
	for i, list := range times {
		slices.Sort(list)
		medians[i] = list[len(list)/2]
	}
	return medians
}
