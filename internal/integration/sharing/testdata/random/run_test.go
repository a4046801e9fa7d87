// Package random runs generated kernels on several goroutines at once, and compares what they do
// with the same loops run serially. The parent package adds the file that has the kernels.
package random

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/rtl"
)

var (
	seed      = flag.Uint64("seed", 1, "the seed of the data and the schedules")
	schedules = flag.Int("schedules", 100, "the number of schedules")
	late      = flag.Bool("late", false, "register the plugin \"fake\", which runs everything late")
)

// kernels is filled by the generated file.
var kernels []kernel

func TestSchedules(t *testing.T) {
	fake := fakegpu.New(t)
	if *late {
		fake.Intercept(func(fakegpu.Call) error {
			runtime.Gosched() // The other goroutines get a turn between the operations of a launch.
			return nil
		})
		rtl.Register(fake.Provider())
	}
	got, want := newWorld(*seed), newWorld(*seed)
	p := &planner{Rand: rand.New(rand.NewPCG(*seed, 1)), tracer: newTracer(want), exercised: map[int]bool{}}
	for n := range *schedules {
		s := p.plan()
		passes := s.run(t, got)
		for _, i := range s.idle {
			got.cells[i].set(got.cells[i].get() - passes)
		}
		wrong := 0
		for i, c := range got.cells {
			if expected := want.cells[i].get(); c.get() != expected && wrong < 5 {
				t.Errorf("%s is %d, want %d; its use is %+v", c.name, c.get(), expected, p.owners[i])
				wrong++
			}
		}
		if t.Failed() {
			t.Fatalf("schedule %d is\n%v", n, s)
		}
	}
	t.Logf("%d launches, of which %d panic; %d of %d kernels have run to their end", p.launches, p.panicked, len(p.exercised), len(kernels))
	if *schedules >= 100 && (p.panicked == 0 || len(p.exercised) < len(kernels)/2) {
		t.Error("the schedules test too little")
	}
	if *late && fake.Calls(fakegpu.Launch) == 0 {
		t.Error("no kernel has run on the plugin")
	}
}

// run carries out a schedule. Meanwhile one more goroutine keeps adding 1 to each idle cell, and run
// returns how often it has done so.
func (s schedule) run(t *testing.T, w *world) (passes int) {
	table = w.ints
	var running atomic.Int32
	var wg sync.WaitGroup
	running.Store(int32(len(s.goroutines)))
	for _, steps := range s.goroutines {
		wg.Go(func() {
			defer running.Add(-1)
			for _, step := range steps {
				step.run(t, w)
			}
		})
	}
	for ; running.Load() != 0 || passes == 0; passes++ {
		for _, i := range s.idle {
			w.cells[i].set(w.cells[i].get() + 1)
		}
		runtime.Gosched()
	}
	wg.Wait()
	return passes
}

// goPanic matches the messages of the panics that the kernels can raise.
var goPanic = regexp.MustCompile(`index out of range|slice bounds out of range|nil pointer|divide by zero|a rare value`)

func (s step) run(t *testing.T, w *world) {
	for _, f := range s.fills {
		w.cells[f.cell].set(f.v)
	}
	for _, a := range s.additions {
		w.cells[a.cell].addAtomically(a.v)
	}
	if s.call == nil {
		return
	}
	sum := 0
	switch failure := recovered(func() { sum = kernels[s.kernel].offloaded(w, s.call) }); {
	case s.panics != (failure != nil), s.panics && !goPanic.MatchString(fmt.Sprint(failure)):
		t.Errorf("%v: got the panic %v", s, failure)
	case sum != s.sum:
		t.Errorf("%v: got the sum %d, want %d", s, sum, s.sum)
	}
	for _, r := range s.results {
		if c := w.cells[r.cell]; c.get() != r.v {
			t.Errorf("%v: %s is %d after the launch, want %d", s, c.name, c.get(), r.v)
			return
		}
	}
}

func (s step) String() string {
	if s.call == nil {
		return "no launch"
	}
	return fmt.Sprintf("offloaded%d%+v, panics: %v", s.kernel, *s.call, s.panics)
}

func (s schedule) String() (text string) {
	for g, steps := range s.goroutines {
		for _, step := range steps {
			text += fmt.Sprintf("goroutine %d: %v\n", g, step)
		}
	}
	return text
}
