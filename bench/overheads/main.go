// Overheads is ../llvm/overheads.c in Go, with directives. It has the same workloads, sizes,
// rounds and checks, and prints the same line for each workload that is named.
//
//	ompgo run ./bench/overheads [-scale n] [-cpuprofile file] workload...
package main

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"runtime/pprof"
	"strings"
	"time"
)

var (
	scale   = flag.Int("scale", 1, "multiplies the size of each workload")
	profile = flag.String("cpuprofile", "", "write a CPU profile to this file")
)

var workloads = map[string]struct {
	run  func(scale int) float64
	unit string
}{
	"map_new":          {mapNew, "ns/pair"},
	"map_new_2threads": {mapNewTwice, "ns/pair"},
	"map_present_1k":   {func(scale int) float64 { return mapPresent(1000 * scale) }, "ns/pair"},
	"map_present_1m":   {func(scale int) float64 { return mapPresent(1_000_000 * scale) }, "ns/pair"},
	"launch":           {launch, "ns/launch"},
	"launch_loop":      {launchLoop, "ns/launch"},
	"nowait_chain":     {noWaitChain, "ns/task"},
	"deep_copy_2k":     {deepCopy, "ns/row"},
	"update_column":    {updateColumn, "ns/element"},
	"map_large":        {mapLarge, "ns/MiB"},
	"entry_bytes":      {entryBytes, "B/entry"},
	"startup":          {startup, "-"},
}

func main() {
	flag.Parse()
	if *scale < 1 || flag.NArg() == 0 {
		must(errors.New("usage: overheads [-scale n] workload..., where n is positive"))
	}
	if *profile != "" {
		f, err := os.Create(*profile)
		must(err)
		defer f.Close()
		must(pprof.StartCPUProfile(f))
		defer pprof.StopCPUProfile()
	}
	for _, name := range flag.Args() {
		w, ok := workloads[name]
		if !ok {
			must(fmt.Errorf("there is no workload %q", name))
		}
		fmt.Printf("%-18s %10.1f %s", name, w.run(*scale), w.unit)
		if name != "startup" {
			fmt.Printf(" %.1f MiB at most", memory("VmHWM")/(1<<20))
		}
		fmt.Println()
	}
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func require(ok bool, what string) {
	if !ok {
		must(fmt.Errorf("wrong result: %s", what))
	}
}

// best calls body seven times, and returns the fastest call's nanoseconds per
// operation.
func best(ops int, body func(ops int)) float64 {
	least := math.Inf(1)
	for range 7 {
		start := time.Now()
		body(ops)
		least = min(least, float64(time.Since(start))/float64(ops))
	}
	return least
}

// memory returns a field of /proc/self/status, such as VmRSS, in bytes.
func memory(line string) float64 {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return math.NaN() // Only Linux has the file.
	}
	_, rest, _ := strings.Cut(string(status), line+":")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	must(err)
	return kibibytes * 1024
}
