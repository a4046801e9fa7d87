package workers

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

type taskFunc func(part int)

func (f taskFunc) Do(part int) { f(part) }

func withCores(t *testing.T, n int) {
	old := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(old) })
}

func TestEveryPartRunsOnce(t *testing.T) {
	var cost Cost
	ways := map[string]func(int, Task){
		"Each":      Each,
		"Together":  Together,
		"Cost.Each": func(n int, task Task) { cost.Each(n, task, n) },
	}
	for _, cores := range []int{1, 5} {
		withCores(t, cores)
		var callers sync.WaitGroup
		for name, run := range ways {
			callers.Go(func() {
				for n := 1; n < 100; n++ {
					runs := make([]int, n)
					run(n, taskFunc(func(part int) { runs[part]++ }))
					for part, got := range runs {
						if got != 1 {
							t.Errorf("%s on %d cores: part %d of %d ran %d times", name, cores, part, n, got)
						}
					}
				}
			})
		}
		callers.Wait()
	}
}

// meet returns a task that ends only if n of its parts run at the same time.
func meet(n int, then func(part int)) Task {
	var arrived sync.WaitGroup
	arrived.Add(n)
	return taskFunc(func(part int) {
		arrived.Done()
		arrived.Wait()
		then(part)
	})
}

func TestPartsRunSideBySide(t *testing.T) {
	withCores(t, 4)
	var met atomic.Int32
	count := func(int) { met.Add(1) }
	Each(4, meet(4, count))
	Together(50, meet(50, count))
	if got := met.Load(); got != 54 {
		t.Errorf("%d parts met, want 54", got)
	}
}

func TestWorkerOutlivesGoexit(t *testing.T) {
	withCores(t, 2)
	var ended atomic.Int32
	for range 3 {
		Together(2, meet(2, func(part int) {
			defer ended.Add(1)
			if part == 1 {
				runtime.Goexit()
			}
		}))
	}
	Each(2, meet(2, func(int) { ended.Add(1) }))
	if got := ended.Load(); got != 8 {
		t.Errorf("%d parts ended, want 8", got)
	}
}

// A task that was tiny last time and is long now must not stay on one core.
func TestMisjudgedTaskIsShared(t *testing.T) {
	withCores(t, 2)
	var cost Cost
	cost.picoseconds.Store(1)
	rest := meet(2, func(int) {})
	cost.Each(3, taskFunc(func(part int) {
		if part > 0 {
			rest.Do(part)
			return
		}
		for start := now(); now()-start <= tiny; {
		}
	}), 3)
}
