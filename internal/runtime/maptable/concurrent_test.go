package maptable_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/omptarget-go/omptarget/target"
)

const concurrentWorkers = 8

// concurrentRun runs a test on the pooled devices, with a thread for each worker so that
// the system can stop one anywhere.
func concurrentRun(t *testing.T, test func(*testing.T, *target.Device)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(concurrentWorkers, runtime.GOMAXPROCS(0))))
	for _, s := range modelSetups {
		if s.pooled {
			t.Run(s.name, func(t *testing.T) {
				d := s.open(t, fastPaths)
				defer func() { modelMust(t, d.close()) }()
				test(t, d.Device)
			})
		}
	}
}

// concurrentRounds has all workers do their rounds at once.
func concurrentRounds(t *testing.T, rounds int, round func(worker, n int) error) {
	t.Helper()
	var workers sync.WaitGroup
	start, errs := make(chan struct{}), make([]error, concurrentWorkers)
	for w := range concurrentWorkers {
		workers.Go(func() {
			<-start
			for n := 0; n < rounds && errs[w] == nil; n++ {
				errs[w] = round(w, n)
				runtime.Gosched() // Or some worker is always inside, and the entries never go.
			}
		})
	}
	close(start)
	workers.Wait()
	if err := errors.Join(errs...); err != nil {
		t.Error(err)
	}
}

func concurrentRows(n, length int) (rows [][]int64) {
	for range n {
		rows = append(rows, make([]int64, length))
	}
	return rows
}

func concurrentWant(t *testing.T, want int, rows ...[]int64) {
	t.Helper()
	for i, row := range rows {
		if first, last := row[0], row[len(row)-1]; first != int64(want) || last != int64(want) {
			t.Fatalf("row %d has the counts %d and %d, want %d", i, first, last, want)
		}
	}
}

// concurrentCount counts at both ends of a row of at least two.
func concurrentCount(row []int64) {
	atomic.AddInt64(&row[0], 1)
	atomic.AddInt64(&row[len(row)-1], 1)
}

var (
	concurrentCountRow  = target.NewKernel("count row", func(_ *target.Thread, row *[]int64) { concurrentCount(*row) })
	concurrentCountRows = target.NewKernel("count rows", func(_ *target.Thread, rows *[][]int64) {
		for _, row := range *rows {
			concurrentCount(row)
		}
	})
)

// concurrentInside launches a kernel between an Enter and an Exit, within a region,
// or by itself, as way says.
func concurrentInside[T any](d *target.Device, way int, k *target.Kernel[[]T], s []T) error {
	switch way % 3 {
	case 0:
		return errors.Join(d.Enter(target.Slice(target.To, s)), k.Launch(d, s), d.Exit(target.Slice(target.From, s)))
	case 1:
		r, err := d.Data(target.Slice(target.ToFrom, s))
		return errors.Join(err, k.Launch(d, s), r.End())
	}
	return k.Launch(d, s)
}

func TestLastToLeaveCopiesBack(t *testing.T) {
	for name, length := range map[string]int{"small": 2, "across granules": 3000} {
		t.Run(name, func(t *testing.T) {
			concurrentRun(t, func(t *testing.T, d *target.Device) {
				const rounds = 300
				row := make([]int64, length)
				concurrentRounds(t, rounds, func(w, n int) error { return concurrentInside(d, w+n, concurrentCountRow, row) })
				concurrentWant(t, concurrentWorkers*rounds, row)
			})
		})
	}
}

func TestLastToLeaveCopiesBackNestedSlices(t *testing.T) {
	concurrentRun(t, func(t *testing.T, d *target.Device) {
		const rounds = 150
		rows := concurrentRows(100, 2)
		concurrentRounds(t, rounds, func(w, n int) error {
			return concurrentInside(d, min(w, 2), concurrentCountRows, rows)
		})
		concurrentWant(t, concurrentWorkers*rounds, rows...)
	})
}

// Each worker has an outer slice of its own, so only edges keep the rows.
func TestValuesThatShareRowsInOppositeOrders(t *testing.T) {
	concurrentRun(t, func(t *testing.T, d *target.Device) {
		const rounds = 100
		rows := concurrentRows(30, 200)
		concurrentRounds(t, rounds, func(w, n int) error {
			mine := slices.Clone(rows)
			if w%2 == 1 {
				slices.Reverse(mine)
			}
			return concurrentInside(d, w+n, concurrentCountRows, mine)
		})
		concurrentWant(t, concurrentWorkers*rounds, rows...)
	})
}

func TestClausesInOppositeOrders(t *testing.T) {
	type params struct{ A, B, C []int64 }
	k := target.NewKernel("count three", func(_ *target.Thread, p *params) {
		concurrentCount(p.A)
		concurrentCount(p.B)
		concurrentCount(p.C)
	})
	concurrentRun(t, func(t *testing.T, d *target.Device) {
		const rounds = 200
		rows := concurrentRows(4, 1500)
		concurrentRounds(t, rounds, func(w, n int) error {
			step := 1 + w%2*2 // forwards or backwards, leaving out another row each round
			return k.Launch(d, params{rows[n%4], rows[(n+step)%4], rows[(n+2*step)%4]})
		})
		concurrentWant(t, concurrentWorkers*rounds*3/4, rows...)
	})
}

// An Enter that finds a value present must find all of it so, or a copy back that follows
// would pass over the rest in silence.
func TestAllThatAValueReachesIsPresentAfterEnter(t *testing.T) {
	concurrentRun(t, func(t *testing.T, d *target.Device) {
		rows := concurrentRows(5000, 2)
		for range 10 {
			first := make(chan error, 1)
			go func() { first <- d.Enter(target.Slice(target.To, rows)) }()
			for len(first) == 0 && !target.IsPresent(d, &rows[0]) { // Enter the moment that it shows.
			}
			err := d.Enter(target.Slice(target.To, rows))
			for i := len(rows) - 1; i >= 0 && err == nil; i -= 100 {
				if !target.IsPresent(d, &rows[i][0]) {
					err = fmt.Errorf("row %d is absent", i)
				}
			}
			modelMust(t, errors.Join(err, <-first, d.Exit(target.Slice(target.Delete, rows))))
		}
	})
}

// Each worker copies only its own part of one entry, which comes and goes.
func TestUpdatesAndAlwaysFromAgainstExits(t *testing.T) {
	concurrentRun(t, func(t *testing.T, d *target.Device) {
		const length = 300
		all := make([]int64, concurrentWorkers*length)
		concurrentRounds(t, 300, func(w, n int) error {
			mine := all[w*length:][:length]
			if w%4 == 0 { // It has no count, so its entry may go in mid-copy.
				return errors.Join(d.Update(target.Slice(target.From, mine)), d.Update(target.Slice(target.To, mine)))
			}
			err := errors.Join(d.Enter(target.Slice(target.Alloc, all)), d.Update(target.Slice(target.To, mine)), concurrentCountRow.Launch(d, mine))
			if n%2 == 0 {
				err = errors.Join(err, d.Exit(target.Slice(target.Always|target.From, mine)))
			} else {
				err = errors.Join(err, d.Update(target.Slice(target.From, mine)), d.Exit(target.Slice(target.Release, all)))
			}
			if err == nil && (mine[0] != int64(n+1) || mine[length-1] != int64(n+1)) {
				err = fmt.Errorf("worker %d has the counts %d and %d, want %d", w, mine[0], mine[length-1], n+1)
			}
			return err
		})
	})
}

type concurrentNode struct {
	Row  []int64
	Next *concurrentNode
}

func concurrentRing(rows [][]int64) (ring []*concurrentNode) {
	for _, row := range rows {
		ring = append(ring, &concurrentNode{Row: row})
	}
	for i, n := range ring {
		n.Next = ring[(i+1)%len(ring)]
	}
	return ring
}

var concurrentCountRing = target.NewKernel("count ring", func(_ *target.Thread, first **concurrentNode) {
	for n := (*first).Next; ; n = n.Next {
		concurrentCount(n.Row)
		if n == *first {
			return
		}
	}
})

func TestSharedCycleEnteredAnywhere(t *testing.T) {
	concurrentRun(t, func(t *testing.T, d *target.Device) {
		const rounds = 150
		rows := concurrentRows(6, 2)
		ring := concurrentRing(rows)
		concurrentRounds(t, rounds, func(w, n int) error { return concurrentCountRing.Launch(d, ring[(w+n)%len(ring)]) })
		concurrentWant(t, concurrentWorkers*rounds, rows...)
	})
}

// The host gives a mapped cycle new rows, and all workers walk it again at once.
func TestAlwaysWalksOfOneValue(t *testing.T) {
	concurrentRun(t, func(t *testing.T, d *target.Device) {
		ring := concurrentRing(concurrentRows(4, 2))
		modelMust(t, d.Enter(target.Var(target.To, ring[0])))
		for range 30 {
			rows := concurrentRows(len(ring), 2)
			for i, n := range ring {
				n.Row = rows[i]
			}
			concurrentRounds(t, 2, func(w, _ int) error {
				n := ring[w%len(ring)]
				return errors.Join(d.Enter(target.Var(target.Always|target.To, n)), d.Exit(target.Var(target.Release, n)))
			})
			entries := d.Mappings()
			if len(entries) != len(ring)+len(rows) || slices.ContainsFunc(entries, func(e target.Mapping) bool { return e.Reached != 1 }) {
				t.Fatalf("want the nodes and their new rows, each reached once; got %+v", entries)
			}
			modelMust(t, errors.Join(concurrentCountRing.Launch(d, ring[0]), d.Update(target.Var(target.From, ring[0]))))
			concurrentWant(t, 1, rows...)
		}
		modelMust(t, d.Exit(target.Var(target.Release, ring[0])))
	})
}

func TestRunningKernelsHoldTheirEntries(t *testing.T) {
	concurrentRun(t, func(t *testing.T, d *target.Device) {
		rows := concurrentRows(3, 2)
		k := target.NewKernel("deleted", func(_ *target.Thread, there *[][]int64) {
			runtime.Gosched()
			if err := d.Exit(target.Slice(target.Delete, rows), target.Slice(target.Delete, rows[0])); err != nil {
				panic(err)
			}
			for i, row := range *there {
				if target.MappedPtr(d, &rows[i][0]) != &row[0] {
					panic(fmt.Sprintf("row %d has gone", i))
				}
				concurrentCount(row)
			}
		})
		const rounds = 100
		concurrentRounds(t, rounds, func(int, int) error { return k.Launch(d, rows) })
		concurrentWant(t, concurrentWorkers*rounds, rows...)
	})
}
