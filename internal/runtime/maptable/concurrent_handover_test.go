package maptable_test

import (
	"bytes"
	"errors"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// A stepper stops constructs at points of the test's choice, and lets them go on in any order.
type stepper struct {
	modelDevice
	t    *testing.T
	fake *fakegpu.Plugin
	line func([]byte) // sees each line of the log
}

func newStepper(t *testing.T) *stepper {
	s, cfg := &stepper{t: t, fake: fakegpu.New(t)}, envcfg.Default()
	cfg.PoolThreshold = 0 // so that the plugin sees each allocation and free
	r, err := target.New(target.Config{Config: cfg, Providers: []rtl.Provider{s.fake.Provider()}, Log: s})
	modelMust(t, err)
	d, err := r.Device(0)
	modelMust(t, err)
	s.modelDevice = modelDevice{d, r}
	t.Cleanup(func() { modelMust(t, s.close()) })
	return s
}

func (s *stepper) Write(line []byte) (int, error) {
	s.line(line)
	return len(line), nil
}

// start runs a construct until it calls the function that arm was given. The result lets
// it go on, and returns its error.
func (s *stepper) start(arm func(stop func()), construct func() error) (resume func() error) {
	stopped, resumed, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	arm(sync.OnceFunc(func() {
		close(stopped)
		<-resumed
	}))
	go func() { ended <- construct() }()
	select {
	case <-stopped:
	case err := <-ended:
		s.t.Fatalf("the construct has ended without stopping: %v", err)
	}
	return func() error {
		close(resumed)
		return <-ended
	}
}

// untilCall stops a construct in its first such call of the plugin, which ends with result.
func (s *stepper) untilCall(call fakegpu.Call, result error, construct func() error) func() error {
	return s.start(func(stop func()) {
		s.fake.Intercept(func(c fakegpu.Call) error {
			if c != call {
				return nil
			}
			s.fake.Intercept(nil)
			stop()
			return result
		})
	}, construct)
}

// untilCountsAreDown stops a construct when it has let go of its entries, and has yet to
// decide what it copies back. That is when it traces its end.
func (s *stepper) untilCountsAreDown(construct func() error) func() error {
	return s.start(func(stop func()) {
		s.line = func(line []byte) {
			if bytes.Contains(line, []byte("decremented")) {
				s.runtime.SetInfo(0)
				stop()
			}
		}
		s.runtime.SetInfo(envcfg.InfoMappingExists)
	}, construct)
}

// handoverRow is too long to share a block, or to be copied through a staging buffer.
func handoverRow() []int64 { return make([]int64, 16<<10) }

// Two values share a row. The Exit of the first has copied it back, and still keeps it,
// while the second comes and goes. It lets go just before the second plans its own copy.
func TestExitCopiesBackARowThatAnEarlierExitLetsGoOf(t *testing.T) {
	s, row := newStepper(t), handoverRow()
	first, second := [][]int64{row}, [][]int64{row}
	modelMust(t, errors.Join(s.Enter(target.Slice(target.To, first)), concurrentCountRows.Launch(s.Device, first)))
	enterSecond := s.untilCall(fakegpu.Alloc, nil, func() error { return s.Enter(target.Slice(target.To, second)) })
	exitFirst := s.untilCall(fakegpu.Free, nil, func() error { return s.Exit(target.Slice(target.From, first)) })
	modelMust(t, errors.Join(enterSecond(), concurrentCountRows.Launch(s.Device, second)))
	exitSecond := s.untilCountsAreDown(func() error { return s.Exit(target.Slice(target.From, second)) })
	modelMust(t, errors.Join(exitFirst(), exitSecond()))
	concurrentWant(t, 2, row)
}

// The last mapping of a row ends with From. What else keeps the row copies nothing, and
// lets go just before the copy back is planned.
func TestLastMappingCopiesBackWhatAnotherLetsGoOf(t *testing.T) {
	failing := func(s *stepper, cl target.Clause) func() error {
		resume := s.untilCall(fakegpu.Alloc, errFaultInjected, func() error { return s.Enter(cl, target.Slice(target.To, handoverRow())) })
		return func() error { return modelOutcome(resume(), []error{errFaultInjected}) }
	}
	for keeper, keep := range map[string]func(*stepper, []int64) (letGo func() error){
		"an Enter of it that fails": func(s *stepper, row []int64) func() error {
			return failing(s, target.Slice(target.To, row))
		},
		"an Enter that reaches it and fails": func(s *stepper, row []int64) func() error {
			return failing(s, target.Slice(target.To, [][]int64{row}))
		},
		"a value that is released": func(s *stepper, row []int64) func() error {
			value := [][]int64{row}
			modelMust(s.t, s.Enter(target.Slice(target.To, value)))
			return func() error { return s.Exit(target.Slice(target.Release, value)) }
		},
	} {
		for _, ending := range []string{"Exit", "End"} {
			if ending == "End" && keeper == "a value that is released" {
				continue // A region leaves the copy to the value.
			}
			t.Run(ending+" beside "+keeper, func(t *testing.T) {
				s, row := newStepper(t), handoverRow()
				region, err := s.Data(target.Slice(target.ToFrom, row))
				modelMust(t, errors.Join(err, concurrentCountRow.Launch(s.Device, row)))
				end := region.End
				if ending == "Exit" {
					end = func() error { return s.Exit(target.Slice(target.From, row)) }
				}
				letGo := keep(s, row)
				resume := s.untilCountsAreDown(end)
				modelMust(t, errors.Join(letGo(), resume()))
				concurrentWant(t, 1, row)
				modelMust(t, region.End())
			})
		}
	}
}
