package mapping_test

import (
	"errors"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/fakegpu"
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
