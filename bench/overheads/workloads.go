package main

import (
	"sync"

	"github.com/omptarget-go/omptarget/target"
)

const words = 8

type block [words]int64

func mapNewBody(ops int) {
	b := new(block)
	for i := range int64(ops) {
		b[0] = i
		//omp:target enter data map(to: *b)
		b[0] = -1
		//omp:target exit data map(from: *b)
		require(b[0] == i, "map_new")
	}
}

func mapNew(scale int) float64 { return best(100_000*scale, mapNewBody) }

func mapNewTwice(scale int) float64 {
	return best(100_000*scale, func(ops int) {
		var both sync.WaitGroup
		for range 2 {
			both.Go(func() { mapNewBody(ops / 2) })
		}
		both.Wait()
	})
}

func enterLive(n int) []block {
	live := make([]block, n)
	for i := range live {
		_ = i
		//omp:target enter data map(to: live[i:i+1])
	}
	return live
}

func exitLive(live []block) {
	for i := range live {
		_ = i
		//omp:target exit data map(release: live[i:i+1])
	}
	dev, err := target.Default().DefaultDevice()
	must(err)
	require(!target.IsPresent(dev, &live[0]), "entries left")
}

func mapPresent(n int) float64 {
	live := enterLive(n)
	defer exitLive(live)
	x := uint64(1)
	return best(100_000, func(ops int) {
		for range ops {
			x = x*6364136223846793005 + 1442695040888963407
			inner := live[x>>33%uint64(n)][2:4]
			_ = inner
			//omp:target enter data map(present, alloc: inner)
			//omp:target exit data map(release: inner)
		}
	})
}

// entryBytes returns the resident memory per entry of the table. That includes
// the entry's 64 bytes on the device. The host blocks are never written, so
// they take no memory.
func entryBytes(scale int) float64 {
	exitLive(enterLive(1))
	before := memory("VmRSS")
	live := enterLive(1_000_000 * scale)
	defer exitLive(live)
	return (memory("VmRSS") - before) / float64(len(live))
}

func launch(scale int) float64 {
	return best(50_000*scale, func(ops int) {
		all, k := make([]float64, 3*words), 2.0
		a, b, c := all[:words], all[words:2*words], all[2*words:]
		b[0], c[0] = 1, 1
		//omp:target data map(tofrom: a) map(to: b, c)
		for range ops {
			//omp:target map(tofrom: a) map(to: b, c)
			a[0] += b[0] + k*c[0]
		}
		require(a[0] == 3*float64(ops), "launch")
	})
}

func launchLoop(scale int) float64 {
	return best(5000, func(ops int) {
		a := make([]float64, 1024*scale)
		//omp:target data map(tofrom: a)
		for range ops {
			//omp:target teams distribute parallel for
			for j := range a {
				a[j]++
			}
		}
		require(a[0] == float64(ops) && a[len(a)-1] == float64(ops), "launch_loop")
	}) / float64(scale)
}

func noWaitChain(scale int) float64 {
	return best(1000*scale, func(ops int) {
		a := make([]int64, 1)
		//omp:target data map(tofrom: a)
		{
			for range ops {
				//omp:target nowait depend(inout: a[0]) map(tofrom: a)
				a[0]++
			}
			//omp:taskwait
		}
		require(a[0] == int64(ops), "nowait_chain")
	})
}

type row struct {
	n int32
	v []float64
}

func deepCopy(scale int) float64 {
	rows := make([]row, 2000*scale)
	for i := range rows {
		rows[i] = row{words, make([]float64, words)}
	}
	return best(len(rows), func(n int) {
		before := rows[n-1].v[3]
		//omp:target map(tofrom: rows)
		rows[n-1].v[3]++
		require(rows[n-1].v[3] == before+1, "deep_copy")
	})
}

func updateColumn(scale int) (ns float64) {
	grid, seen := make([][1024]float64, 1024*scale), 0.0
	last := len(grid) - 1
	//omp:target data map(to: grid)
	{
		ns = best(100*len(grid), func(elements int) {
			for done := 0; done < elements; done += len(grid) {
				grid[last][1]++
				//omp:target update to(grid[:][1:2])
			}
		})
		//omp:target map(from: seen)
		seen = grid[last][1]
	}
	require(seen == grid[last][1], "update_column")
	return ns
}

func mapLarge(scale int) float64 {
	large := make([]byte, 256<<20*scale)
	for i := range large {
		large[i] = 1
	}
	last := len(large) - 1
	return best(len(large)>>20, func(int) {
		before := large[last]
		//omp:target map(tofrom: large)
		large[last]++
		require(large[last] == before+1, "map_large")
	})
}

// startup does the least work that brings a device up. The whole process is timed.
func startup(int) float64 {
	onHost := true
	//omp:target map(from: onHost)
	onHost = target.IsInitialDevice()
	require(!onHost, "ran on the host")
	return 0
}
