package target_test

import (
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/omptarget-go/omptarget/target"
)

func TestKernelPanics(t *testing.T) {
	for says, body := range map[string]func([]int){
		"index out of range [4] with length 4": func(s []int) { s[len(s)] = 0 },
		"nil pointer dereference":              func(s []int) { s[0] = new(node).next.value },
		"assignment to entry in nil map":       func(s []int) { new(withHostState).table[""] = s[0] },
		"injected failure":                     func([]int) { panic(errInjected) },
		"[1 2]":                                func([]int) { panic([]int{1, 2}) },
		"nil argument":                         func([]int) { panic(nil) },
		"slices.Max":                           func(s []int) { s[0] = slices.Max(s[:0]) },
	} {
		t.Run(says, func(t *testing.T) {
			onBoth(t, func(r *rig) {
				s := count(0, 4)
				err := launch(r.dev, s, func(s []int) { increment(s); body(s) }, target.Slice(target.Always|target.ToFrom, s))
				p := r.panicked(err, says, "kernel test", lineOf(body).String())
				same(r, "line", p.Source, lineOf(body))
				same(r, "the stack names the test", strings.Contains(string(p.Stack), "TestKernelPanics"), true)
				same(r, "host", s, count(0, 4))
				r.entries(0)
			})
		})
	}
}

func TestPanicLeavesEnclosingMappings(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := count(0, 4)
		r.enter(target.Slice(target.To, s))
		r.fails(launch(r.dev, s, func(s []int) { increment(s); panic(errInjected) }), errInjected)
		r.exit(target.Slice(target.From, s))
		same(r, "host", s, count(1, 4))
	})
}

func TestPanicWhileOthersWaitAtABarrier(t *testing.T) {
	onAll(t, func(r *rig) {
		var passed atomic.Int32
		for culprit := range 4 {
			body := func(t *target.Thread) {
				t.Barrier()
				if t.ThreadNum() == culprit {
					panic(errInjected)
				}
				t.Barrier()
				passed.Add(1)
			}
			r.fails(spread(r.dev, body, target.Teams(3), target.Threads(4)), errInjected)
			r.fails(spread(r.dev, func(t *target.Thread) { t.Parallel(4, body); passed.Add(1) }, target.Teams(3)), errInjected)
		}
		same(r, "threads that went on", passed.Load(), 0)
	})
}

// Goexit ends the caller if the thread happens to run on its goroutine, and is an
// error otherwise. Either way the kernel ends first, and copies nothing back.
func TestGoexitInKernel(t *testing.T) {
	r := onGeneric(t)
	for _, size := range [][2]int{{1, 1}, {1, 4}, {8, 1}, {4, 2}} {
		for culprit := range size[0] * size[1] {
			s, ended := count(0, 8), make(chan struct{})
			var running atomic.Int32
			k := target.NewKernel("quit", func(t *target.Thread, s *[]int) {
				running.Add(1)
				defer running.Add(-1)
				own := t.TeamNum()*t.NumThreads() + t.ThreadNum()
				(*s)[own] = -1
				if own == culprit {
					runtime.Goexit()
				}
				t.Barrier()
			})
			go func() {
				defer close(ended)
				err := k.Launch(r.dev, s, target.Teams(size[0]), target.Threads(size[1]))
				if err == nil || !strings.Contains(err.Error(), "Goexit") {
					t.Errorf("thread %d of %v: got the error %v", culprit, size, err)
				}
			}()
			r.await("the launch", ended)
			same(r, "threads still running", running.Load(), 0)
			same(r, "host", s, count(0, 8))
			r.entries(0)
		}
	}
	var teams atomic.Int32
	r.ok(spread(r.dev, func(*target.Thread) { teams.Add(1) }, target.Teams(16)))
	same(r, "teams of a later kernel", teams.Load(), 16)
}
