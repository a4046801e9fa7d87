package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"sync"
	"time"

	"github.com/omptarget-go/omptarget/target"
)

// The workloads of llvm/overheads.c, with the same sizes, rounds and checks.

type workload struct {
	name, unit string
	goal       float64 // how many times better than LLVM it is meant to be
	goalInC    float64 // the same for the C program on this runtime's library
	run        func(dev *target.Device) float64
}

var workloads = []workload{
	{"map_new", "ns/pair", 10, 4, func(dev *target.Device) float64 { return best(100_000, func(n int) { mapNew(dev, n) }) }},
	{"map_new_2threads", "ns/pair", 20, 8, mapNewTwice},
	{"map_present_1k", "ns/pair", 10, 4, func(dev *target.Device) float64 { return mapPresent(dev, 1000) }},
	{"map_present_1m", "ns/pair", 5, 3, func(dev *target.Device) float64 { return mapPresent(dev, 1_000_000) }},
	{"launch", "ns/launch", 10, 4, launch},
	{"launch_loop", "ns/launch", 3, 1, launchLoop},
	{"nowait_chain", "ns/task", 3, 1, noWaitChain},
	{"deep_copy_2k", "ns/row", 100, 25, func(dev *target.Device) float64 { return deepCopy(dev, 2000) }},
	{"update_column", "ns/element", 5, 5, updateColumn},
	{"map_large", "ns/MiB", 3, 3, mapLarge},
	{"entry_bytes", "B/entry", 3, 3, entryBytes},
	{startupName, "µs", 4, 3, startup},
}

const (
	rounds = 7
	words  = 8
)

type block [words]int64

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

// best returns the fastest of some calls of body, in nanoseconds for each of its operations.
func best(ops int, body func(ops int)) float64 {
	least := math.Inf(1)
	for range rounds {
		start := time.Now()
		body(ops)
		least = min(least, float64(time.Since(start))/float64(ops))
	}
	return least
}

// within runs body in a data region.
func within(dev *target.Device, body func(), clauses ...target.Clause) {
	region, err := dev.Data(clauses...)
	must(err)
	body()
	must(region.End())
}

func mapNew(dev *target.Device, ops int) {
	b := new(block)
	for i := range int64(ops) {
		b[0] = i
		must(dev.Enter(target.Var(target.To, b)))
		b[0] = -1
		must(dev.Exit(target.Var(target.From, b)))
		require(b[0] == i, "map_new")
	}
}

func mapNewTwice(dev *target.Device) float64 {
	return best(100_000, func(ops int) {
		var both sync.WaitGroup
		for range 2 {
			both.Go(func() { mapNew(dev, ops/2) })
		}
		both.Wait()
	})
}

func enterLive(dev *target.Device, n int) []block {
	live := make([]block, n)
	for i := range live {
		must(dev.Enter(target.Section(target.To, live, i, i+1)))
	}
	return live
}

func exitLive(dev *target.Device, live []block) {
	for i := range live {
		must(dev.Exit(target.Section(target.Release, live, i, i+1)))
	}
	require(!target.IsPresent(dev, &live[0]), "entries left")
}

func mapPresent(dev *target.Device, n int) float64 {
	live := enterLive(dev, n)
	defer exitLive(dev, live)
	x := uint64(1)
	return best(100_000, func(ops int) {
		for range ops {
			x = x*6364136223846793005 + 1442695040888963407
			inner := live[x>>33%uint64(n)][2:4]
			must(dev.Enter(target.Slice(target.Present|target.Alloc, inner)))
			must(dev.Exit(target.Slice(target.Release, inner)))
		}
	})
}

func residentBytes() float64 {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return math.NaN() // Only Linux says.
	}
	var total, resident float64
	_, err = fmt.Sscan(string(statm), &total, &resident)
	must(err)
	return resident * float64(os.Getpagesize())
}

// entryBytes includes the 64 device bytes of each entry; the host blocks are never written.
func entryBytes(dev *target.Device) float64 {
	exitLive(dev, enterLive(dev, 1))
	before := residentBytes()
	live := enterLive(dev, 1_000_000)
	defer exitLive(dev, live)
	return (residentBytes() - before) / float64(len(live))
}

func launch(dev *target.Device) float64 {
	type params struct {
		a, b, c []float64
		k       float64
	}
	kernel := target.NewKernel("launch", func(_ *target.Thread, p *params) { p.a[0] += p.b[0] + p.k*p.c[0] })
	return best(50_000, func(ops int) {
		all := make([]float64, 3*words)
		a, b, c := all[:words], all[words:2*words], all[2*words:]
		b[0], c[0] = 1, 1
		within(dev, func() {
			for range ops {
				must(kernel.Launch(dev, params{a, b, c, 2},
					target.Slice(target.ToFrom, a), target.Slice(target.To, b), target.Slice(target.To, c)))
			}
		}, target.Slice(target.ToFrom, a), target.Slice(target.To, b), target.Slice(target.To, c))
		require(a[0] == 3*float64(ops), "launch")
	})
}

func launchLoop(dev *target.Device) float64 {
	const n = 1024
	kernel := target.NewKernel("launch_loop", func(t *target.Thread, a *[]float64) {
		lo, hi := t.Share(n)
		part := (*a)[lo:hi]
		for j := range part {
			part[j]++
		}
	})
	return best(5000, func(ops int) {
		a := make([]float64, n)
		within(dev, func() {
			for range ops {
				must(kernel.Launch(dev, a, target.Loop(n)))
			}
		}, target.Slice(target.ToFrom, a))
		require(a[0] == float64(ops) && a[n-1] == float64(ops), "launch_loop")
	})
}

func noWaitChain(dev *target.Device) float64 {
	kernel := target.NewKernel("nowait_chain", func(_ *target.Thread, a *[]int64) { (*a)[0]++ })
	return best(1000, func(ops int) {
		a := make([]int64, 1)
		within(dev, func() {
			var tasks target.Group
			for range ops {
				must(kernel.Launch(dev, a, target.NoWait(&tasks), target.Depend(target.InOut, a), target.Slice(target.ToFrom, a)))
			}
			must(tasks.Wait(context.Background()))
		}, target.Slice(target.ToFrom, a))
		require(a[0] == int64(ops), "nowait_chain")
	})
}

func deepCopy(dev *target.Device, n int) float64 {
	type row struct {
		n int32
		v []float64
	}
	kernel := target.NewKernel("deep_copy", func(_ *target.Thread, rows *[]row) { (*rows)[len(*rows)-1].v[3]++ })
	rows := make([]row, n)
	for i := range rows {
		rows[i] = row{words, make([]float64, words)}
	}
	return best(n, func(int) {
		before := rows[n-1].v[3]
		must(kernel.Launch(dev, rows, target.Slice(target.ToFrom, rows)))
		require(rows[n-1].v[3] == before+1, "deep_copy")
	})
}

func updateColumn(dev *target.Device) (ns float64) {
	const side = 1024
	type params struct {
		grid [][side]float64
		seen *float64
	}
	kernel := target.NewKernel("update_column", func(_ *target.Thread, p *params) { *p.seen = p.grid[side-1][1] })
	grid, seen := make([][side]float64, side), 0.0
	within(dev, func() {
		ns = best(100*side, func(elements int) {
			for done := 0; done < elements; done += side {
				grid[side-1][1]++
				must(dev.Update(target.Strided(target.To, grid, target.Range{Hi: side}, target.Range{Lo: 1, Hi: 2})))
			}
		})
		must(kernel.Launch(dev, params{grid, &seen}, target.Var(target.From, &seen)))
	}, target.Slice(target.To, grid))
	require(seen == grid[side-1][1], "update_column")
	return ns
}

func mapLarge(dev *target.Device) float64 {
	const size = 256 << 20
	kernel := target.NewKernel("map_large", func(_ *target.Thread, large *[]byte) { (*large)[size-1]++ })
	large := make([]byte, size)
	for i := range large {
		large[i] = 1
	}
	return best(size>>20, func(int) {
		before := large[size-1]
		must(kernel.Launch(dev, large, target.Slice(target.ToFrom, large)))
		require(large[size-1] == before+1, "map_large")
	})
}

// startupName is the workload that is timed from outside, as a whole process.
const startupName = "startup"

func startup(dev *target.Device) float64 {
	kernel := target.NewKernel("startup", func(t *target.Thread, onHost **bool) { **onHost = t.Device().IsHost() })
	onHost := true
	must(kernel.Launch(dev, &onHost, target.Var(target.From, &onHost)))
	require(!onHost, "ran on the host")
	return 0
}
