// Package cases has race-free programs whose directives have no data clause. Each must give the
// result that it gives without its directives.
package cases

import (
	"errors"
	"flag"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/omptarget-go/omptarget/target"
)

var rounds = flag.Int("rounds", 1, "how often each test repeats its program")

// workers is the number of goroutines that share data in a test.
const workers = 4

// repeat calls program once for each round, or until the test has failed.
func repeat(t *testing.T, program func()) {
	for round := 0; round < *rounds && !t.Failed(); round++ {
		program()
	}
}

// together calls work on each of the workers at once. A panic fails the test.
func together(t *testing.T, work func(g int)) {
	var wg sync.WaitGroup
	for g := range workers {
		wg.Go(func() {
			if err := failure(func() { work(g) }); err != nil {
				t.Errorf("goroutine %d: %v", g, err)
			}
		})
	}
	wg.Wait()
}

// beside calls step again and again on another goroutine, from before the call of work until after
// it. It returns the number of steps.
func beside(step, work func()) (steps int) {
	var stop atomic.Bool
	started, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		close(started)
		for last := false; !last; steps++ {
			last = stop.Load()
			step()
			runtime.Gosched()
		}
	}()
	<-started
	defer func() {
		stop.Store(true)
		<-ended
	}()
	work()
	return
}

// failure returns the runtime's error with which f panics, or nil if f returns.
func failure(f func()) (failed error) {
	defer func() {
		if value := recover(); value != nil {
			err, _ := value.(error)
			if _, ok := errors.AsType[*target.Error](err); !ok {
				panic(value)
			}
			failed = err
		}
	}()
	f()
	return nil
}

// refusal matches the error of a launch that cannot give Go's result, which must have a line.
var refusal = regexp.MustCompile(`(?s)_test\.go:\d+.*(needs the host's own memory|a GPU cannot run it|a callee uses this package variable)`)

// unlessRefused calls launch. If the device refuses it, the test is skipped with the error. The
// parent package knows which tests each device may skip, and what the errors must say.
func unlessRefused(t *testing.T, launch func()) {
	t.Helper()
	if err := failure(launch); err != nil && refusal.MatchString(err.Error()) {
		t.Skipf("refused: %q", err)
	} else if err != nil {
		t.Fatal(err)
	}
}

func filled[T any](n int, value T) []T { return slices.Repeat([]T{value}, n) }

// all fails the test unless each element of s is want.
func all[T comparable](t *testing.T, what string, s []T, want T) {
	t.Helper()
	if i := slices.IndexFunc(s, func(got T) bool { return got != want }); i >= 0 {
		t.Errorf("%s: element %d of %d is %v, want %v", what, i, len(s), s[i], want)
	}
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
