package faults

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

var soakFor = flag.Duration("soak", time.Second, "how long each subtest of TestSoak runs")

const (
	soakGoroutines = 64
	phases         = 5   // Memory is measured after each, and the first is the baseline.
	maxDepth       = 100 // the most levels that a step's stack is deepened by

	// What memory may grow by after the first phase, for free lists that are not yet full.
	heapSlack     = 2 << 20
	residentSlack = 24 << 20
)

func TestSoak(t *testing.T) {
	// The heap profile keeps every stack that it has sampled, and the soak keeps making new stacks.
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	runtime.MemProfileRate = 0
	locking := envcfg.Default()
	locking.LockMapped = envcfg.LockMandatory
	t.Run("cpu", func(t *testing.T) {
		soak(t, newKernels(), newMachine(t, generic.Provider(), envcfg.Default()), newMachine(t, fakegpu.New(t).Provider(), locking))
	})
	onStandIns(t, func(t *testing.T, p rtl.Provider, k *kernels) {
		soak(t, k, newMachine(t, p, envcfg.Default()), newMachine(t, p, locking))
	})
}

// A sharedData is a machine, with the data that all its goroutines map at once.
type sharedData struct {
	machine
	counter *node
	numbers []int64 // Each element equals its index.
	counted atomic.Int64
}

// A soakRun is the state that all goroutines of one soak share.
type soakRun struct {
	*kernels
	sharedData       []*sharedData
	steps, cancelled atomic.Int64
}

func soak(t *testing.T, k *kernels, machines ...machine) {
	s := &soakRun{kernels: k}
	for _, m := range machines {
		c := &sharedData{machine: m, counter: &node{Row: filled(medium, 0)}, numbers: make([]int64, maxDepth)}
		c.counter.Next = &node{Row: c.counter.Row[1:], Next: c.counter}
		for i := range c.numbers {
			c.numbers[i] = int64(i)
		}
		s.sharedData = append(s.sharedData, c)
	}
	var first footprint
	for phase := range phases {
		harness.Must(t, s.run(*soakFor/phases))
		for _, c := range s.sharedData {
			if got, want := c.counter.Row[0], c.counted.Load(); got != want {
				t.Fatalf("the shared counter on %s is %d, want %d", c.dev.Info().Name, got, want)
			}
			harness.Must(t, errors.Join(c.leftovers(), c.dev.Trim(), c.peer.Trim()))
		}
		now := measure()
		t.Logf("after %d steps, %d cancelled waits and %d collections: %.2f MiB of heap, %.1f MiB resident, %d goroutines",
			s.steps.Load(), s.cancelled.Load(), now.collections, float64(now.heap)/(1<<20), float64(now.resident)/(1<<20), now.goroutines)
		if phase == 0 {
			first = now
		} else if now.heap > first.heap+heapSlack || now.resident > first.resident+residentSlack || now.goroutines > first.goroutines+soakGoroutines {
			t.Errorf("memory has grown from %+v to %+v", first, now)
		}
	}
	for _, m := range machines {
		harness.Must(t, m.Close())
	}
}

// run keeps all goroutines and the collector busy for a while.
func (s *soakRun) run(d time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	all, ctx := errgroup.WithContext(ctx)
	all.Go(func() error {
		for ctx.Err() == nil {
			runtime.GC()
		}
		return nil
	})
	for i := range soakGoroutines {
		all.Go(func() (err error) {
			for again := true; again; again = err == nil && ctx.Err() == nil {
				var fresh sync.WaitGroup // A new goroutine has a small stack.
				fresh.Go(func() { err = s.round(s.sharedData[i%len(s.sharedData)]) })
				fresh.Wait()
			}
			return err
		})
	}
	return all.Wait()
}

// round runs one part of the workload, and uses the shared data between its steps.
func (s *soakRun) round(c *sharedData) (err error) {
	w := &workload{c.machine, s.kernels, rand.Int64N(1 << 40), s.waitImpatiently}
	for _, own := range parts[rand.N(len(parts))](w) {
		for _, step := range []step{own, s.share(c)} {
			deepen(rand.N(maxDepth), func() { err = step.do() })
			if err != nil {
				return fmt.Errorf("%s, on %s: %w", step.name, c.dev.Info().Name, err)
			}
			s.steps.Add(1)
		}
	}
	return nil
}

// share returns one of the ways to add to the shared counter, or to disturb the counter's mapping.
func (s *soakRun) share(c *sharedData) step {
	d, n := c.dev, rand.N(maxDepth)
	count := func(clauses ...target.Clause) error {
		c.counted.Add(int64(n))
		return s.count.Launch(d, params{Root: c.counter, A: c.numbers, N: n}, append(clauses, target.Slice(target.To, c.numbers))...)
	}
	ways := []step{
		{"count", func() error { return count() }},
		{"count between enter and exit", func() error {
			return errors.Join(d.Enter(target.Var(target.To, c.counter)), count(), d.Exit(target.Var(target.From, c.counter)))
		}},
		{"count in a region", func() error {
			r, err := d.Data(target.Var(target.ToFrom, c.counter), target.Slice(target.To, c.numbers))
			return errors.Join(err, count(), r.End())
		}},
		{"count through a value that reaches the counter", func() error {
			holder := &node{Next: c.counter}
			return errors.Join(d.Enter(target.Var(target.To, holder)), count(), d.Exit(target.Var(target.From, holder)))
		}},
		{"fail to map the counter", func() error {
			if err := d.Enter(target.Var(target.To, c.counter), target.Var(target.Present, new(int))); !errors.Is(err, target.ErrNotPresent) {
				return fmt.Errorf("got the error %v, want %q", err, target.ErrNotPresent)
			}
			return nil
		}},
		{"count in tasks", func() error {
			var g target.Group
			return errors.Join(count(target.NoWait(&g)), count(target.NoWait(&g)), s.waitImpatiently(&g))
		}},
		{"give up on a task that cannot end", func() error {
			var g target.Group
			gate, order := make(chan struct{}), target.Depend(target.InOut, c.numbers)
			err := errors.Join(g.Go(func() error { <-gate; return nil }, order), count(target.NoWait(&g), order))
			ctx, cancel := context.WithCancel(context.Background())
			go cancel()
			for _, got := range []error{g.Wait(ctx), g.Wait(ctx, order)} {
				s.cancelled.Add(1)
				if got != context.Canceled {
					err = errors.Join(err, fmt.Errorf("the cancelled wait has returned %v", got))
				}
			}
			close(gate)
			return errors.Join(err, s.waitImpatiently(&g))
		}},
		{"map a variable while the stack grows", func() error {
			var local [2]int64
			err := d.Enter(target.Var(target.To, &local))
			deepen(2*maxDepth, func() {})
			err = errors.Join(err, s.add.Launch(d, params{Dst: local[:], A: c.numbers, B: c.numbers}, target.Slice(target.To, c.numbers)),
				d.Exit(target.Var(target.From, &local)))
			if local != [2]int64{0, 2} {
				err = errors.Join(err, fmt.Errorf("got %v, want [0 2]", local))
			}
			return err
		}},
	}
	return ways[rand.N(len(ways))]
}

// waitImpatiently gives up its wait at about the time when the tasks end, and then waits again.
func (s *soakRun) waitImpatiently(g *target.Group) error {
	ctx, cancel := context.WithTimeout(context.Background(), rand.N(time.Millisecond))
	defer cancel()
	if err := g.Wait(ctx); err != context.DeadlineExceeded {
		return err
	}
	s.cancelled.Add(1)
	return g.Wait(context.Background())
}

type footprint struct {
	heap, resident uint64
	goroutines     int
	collections    uint32
}

// measure leaves resident at 0 off Linux, and under the race detector, whose own memory grows.
func measure() footprint {
	runtime.GC() // A sync.Pool outlasts one collection.
	debug.FreeOSMemory()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	f := footprint{heap: stats.HeapAlloc, goroutines: runtime.NumGoroutine(), collections: stats.NumGC}
	if text, err := os.ReadFile("/proc/self/statm"); err == nil && !harness.Race {
		var size, pages uint64
		if _, err := fmt.Sscan(string(text), &size, &pages); err == nil {
			f.resident = pages * uint64(os.Getpagesize())
		}
	}
	return f
}
