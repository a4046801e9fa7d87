package maptable_test

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/target"
)

type lastCopyNode struct {
	Count int64
	Row   []int64
	Next  *lastCopyNode
}

var lastCopyCount = target.NewKernel("count", func(_ *target.Thread, n **lastCopyNode) {
	(*n).Count++
	concurrentCount((*n).Row)
})

// The last mapping of a value ends with From. A value that reaches it is released just before
// the copy back is planned. In either order of the two, there would be a copy.
func TestExitCopiesBackAValueWhoseHolderIsReleased(t *testing.T) {
	for name, shape := range map[string]func(s *stepper, holder, v *lastCopyNode) error{
		"a tree": func(s *stepper, holder, v *lastCopyNode) error {
			holder.Next = v
			return s.Enter(target.Var(target.To, v), target.Var(target.To, holder))
		},
		"a reference that was attached later": func(s *stepper, holder, v *lastCopyNode) error {
			err := s.Enter(target.Var(target.To, v), target.Var(target.To, holder))
			holder.Next = v
			return errors.Join(err, s.Enter(target.Var(target.Always|target.To, holder)), s.Exit(target.Var(target.Release, holder)))
		},
		"a cycle through the holder": func(s *stepper, holder, v *lastCopyNode) error {
			holder.Next, v.Next = v, holder
			return s.Enter(target.Var(target.To, v), target.Var(target.To, holder))
		},
		"a cycle that the holder reaches": func(s *stepper, holder, v *lastCopyNode) error {
			v.Next = &lastCopyNode{Next: v}
			holder.Next = v.Next
			return errors.Join(s.Enter(target.Var(target.To, v)), s.Enter(target.Var(target.To, holder)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, holder, v := newStepper(t), new(lastCopyNode), &lastCopyNode{Row: handoverRow()}
			modelMust(t, errors.Join(shape(s, holder, v), lastCopyCount.Launch(s.Device, v)))
			resume := s.untilCountsAreDown(func() error { return s.Exit(target.Var(target.From, v)) })
			modelMust(t, errors.Join(s.Exit(target.Var(target.Release, holder)), resume()))
			concurrentWant(t, 1, []int64{v.Count}, v.Row)
		})
	}
}

// The last mapping of a value ends with From, while a construct that has found it present is
// still looking for its other data. That construct then fails, so it has mapped nothing.
func TestExitCopiesBackBesideAConstructThatFailsInItsLookups(t *testing.T) {
	// Each starts such a construct, and returns what lets it fail.
	inMapper := func(run func(*stepper, ...target.Clause) error) func(*stepper, *lastCopyNode) func() error {
		return func(s *stepper, v *lastCopyNode) func() error {
			var stop func()
			failing := target.NewMapper(func(*lastCopyNode, *target.Parts) {
				stop()
				panic(errFaultInjected)
			})
			resume := s.start(func(f func()) { stop = f }, func() error {
				return run(s, target.Var(target.To, v), failing.Apply(target.Var(target.To, new(lastCopyNode))))
			})
			return func() error { return modelOutcome(resume(), []error{errFaultInjected}) }
		}
	}
	behindAnother := func(run func(*stepper, ...target.Clause) error) func(*stepper, *lastCopyNode) func() error {
		return func(s *stepper, v *lastCopyNode) func() error {
			busy, failed := handoverRow(), make(chan error)
			resume := s.untilCall(fakegpu.Alloc, nil, func() error { return s.Enter(target.Slice(target.To, busy[:2])) })
			go func() { failed <- run(s, target.Slice(target.To, v.Row), target.Slice(target.To, busy)) }()
			for !slices.ContainsFunc(s.Mappings(), func(m target.Mapping) bool { return m.Host == uintptr(unsafe.Pointer(&v.Row[0])) && m.Dynamic == 1 }) {
				runtime.Gosched()
			}
			return func() error {
				return errors.Join(resume(), modelOutcome(<-failed, []error{target.ErrOverlap}), s.Exit(target.Slice(target.Release, busy[:2])))
			}
		}
	}
	enter := func(s *stepper, clauses ...target.Clause) error { return s.Enter(clauses...) }
	launch := func(s *stepper, clauses ...target.Clause) error {
		return modelKernel(func() {}).Launch(s.Device, struct{}{}, clauses...)
	}
	for name, start := range map[string]func(*stepper, *lastCopyNode) func() error{
		"an Enter in a mapper": inMapper(enter), "a kernel in a mapper": inMapper(launch),
		"an Enter that waits for an entry": behindAnother(enter), "a kernel that waits for an entry": behindAnother(launch),
	} {
		t.Run(name, func(t *testing.T) {
			s, v := newStepper(t), &lastCopyNode{Row: handoverRow()}
			modelMust(t, errors.Join(s.Enter(target.Var(target.To, v)), lastCopyCount.Launch(s.Device, v)))
			fail := start(s, v)
			modelMust(t, errors.Join(s.Exit(target.Var(target.From, v)), fail()))
			concurrentWant(t, 1, []int64{v.Count}, v.Row)
		})
	}
}

// A region ends, and leaves its copy back to a reference. All that keeps that reference is a
// construct which then fails, so it has to make the copy.
func TestFailedConstructCopiesBackWhatWasLeftToIt(t *testing.T) {
	failing := func(s *stepper, call fakegpu.Call, cl target.Clause) func() error {
		resume := s.untilCall(call, errFaultInjected, func() error { return s.Enter(cl, target.Slice(target.To, handoverRow())) })
		return func() error { return modelOutcome(resume(), []error{errFaultInjected}) }
	}
	to := func(n *lastCopyNode) target.Clause { return target.Var(target.To, n) }
	for name, c := range map[string]struct {
		cyclic bool
		start  func(s *stepper, v *lastCopyNode) (fail func() error)
	}{
		"it counts on the cycle": {true, func(s *stepper, v *lastCopyNode) func() error { return failing(s, fakegpu.Alloc, to(v)) }},
		"it counts elsewhere in the cycle": {true, func(s *stepper, v *lastCopyNode) func() error {
			return failing(s, fakegpu.Alloc, to(v.Next))
		}},
		"it has attached a new holder": {false, func(s *stepper, v *lastCopyNode) func() error {
			return failing(s, fakegpu.Upload, to(&lastCopyNode{Next: v}))
		}},
		"it counts on a holder that has been unmapped": {false, func(s *stepper, v *lastCopyNode) func() error {
			holder := &lastCopyNode{Next: v}
			modelMust(s.t, s.Enter(to(holder)))
			fail := failing(s, fakegpu.Alloc, to(holder))
			modelMust(s.t, s.Exit(target.Var(target.From, holder)))
			return fail
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s, v := newStepper(t), &lastCopyNode{Row: handoverRow()}
			if c.cyclic {
				v.Next = &lastCopyNode{Next: v}
			}
			region, err := s.Data(target.Var(target.ToFrom, v))
			modelMust(t, err)
			fail := c.start(s, v)
			modelMust(t, errors.Join(lastCopyCount.Launch(s.Device, v), region.End(), fail()))
			concurrentWant(t, 1, []int64{v.Count}, v.Row)
		})
	}

	t.Run("nothing was left to a later one", func(t *testing.T) {
		s, v := newStepper(t), &lastCopyNode{Row: handoverRow()}
		holder := &lastCopyNode{Next: v}
		modelMust(t, s.Enter(to(holder)))
		fail := failing(s, fakegpu.Alloc, to(v))
		modelMust(t, errors.Join(lastCopyCount.Launch(s.Device, v), fail()))
		fail = failing(s, fakegpu.Alloc, to(holder))
		modelMust(t, errors.Join(s.Exit(target.Var(target.Release, holder)), fail()))
		concurrentWant(t, 0, []int64{v.Count}, v.Row)
	})
}

var lastCopyCountNext = target.NewKernel("count next", func(_ *target.Thread, n **lastCopyNode) {
	atomic.AddInt64(&(*n).Next.Count, 1)
	concurrentCount((*n).Next.Row)
})

// A few goroutines map one value in every way, so that it often comes and goes. Many of their
// constructs fail to begin, and every mapping that has begun ends with From.
func TestFailuresBesideSharedValuesLoseNoUpdate(t *testing.T) {
	for _, cyclic := range []bool{false, true} {
		s, v := newStepper(t), &lastCopyNode{Row: make([]int64, 2)}
		if cyclic {
			v.Next = &lastCopyNode{Next: v}
		}
		s.fake.Intercept(func(c fakegpu.Call) error {
			runtime.Gosched()
			if (c == fakegpu.Alloc || c == fakegpu.Upload) && rand.N(5) == 0 {
				return errFaultInjected
			}
			return nil
		})
		var counted atomic.Int64
		count := func() error {
			err := lastCopyCountNext.Launch(s.Device, &lastCopyNode{Next: v})
			if err == nil {
				counted.Add(1)
			}
			return err
		}
		ways := []func(*lastCopyNode) error{
			func(*lastCopyNode) error { return count() },
			func(n *lastCopyNode) error {
				if err := s.Enter(target.Var(target.To, n), target.Var(target.Present, new(int))); !errors.Is(err, target.ErrNotPresent) {
					return cmp.Or(err, errors.New("absent data was present"))
				}
				return nil
			},
			func(n *lastCopyNode) error {
				if err := s.Enter(target.Var(target.To, n)); err != nil {
					return err
				}
				return errors.Join(count(), s.Exit(target.Var(target.From, n)))
			},
			func(n *lastCopyNode) error {
				r, err := s.Data(target.Var(target.ToFrom, n), target.Var(target.To, new(int)))
				return errors.Join(err, count(), r.End())
			},
		}
		holder := &lastCopyNode{Next: v}
		var all sync.WaitGroup
		for range 3 {
			all.Go(func() {
				for range 300 {
					values := []*lastCopyNode{v, v.Next, holder, {Next: v}}
					if err := ways[rand.N(len(ways))](values[rand.N(len(values))]); err != nil && !errors.Is(err, errFaultInjected) {
						t.Error(err)
					}
				}
			})
		}
		all.Wait()
		concurrentWant(t, int(counted.Load()), []int64{v.Count}, v.Row)
	}
}
