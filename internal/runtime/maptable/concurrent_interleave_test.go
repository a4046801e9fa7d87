package maptable_test

import (
	"errors"
	"runtime"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/target"
)

// An interleaving puts one construct in the middle of another. The outcome must be that of
// one of their two orders.
type interleaving struct {
	*target.Device
	t    *testing.T
	fake *fakegpu.Plugin
}

func newInterleaving(t *testing.T) interleaving {
	fake := fakegpu.New(t)
	d := modelOpen(t, envcfg.Default(), fake.Provider())
	t.Cleanup(func() { modelMust(t, d.close()) })
	return interleaving{d.Device, t, fake}
}

// during runs inner within the first such call of outer, and ends that call with result.
func (d interleaving) during(call fakegpu.Call, result error, outer, inner func() error) {
	d.t.Helper()
	innerErr := errors.New("the call never came")
	d.fake.Intercept(func(c fakegpu.Call) error {
		if c != call {
			return nil
		}
		d.fake.Intercept(nil)
		innerErr = inner()
		return result
	})
	if err := outer(); !errors.Is(err, result) {
		d.t.Errorf("got the error %v, want %v", err, result)
	}
	modelMust(d.t, innerErr)
}

type interleavedValue struct {
	Result int
	Row    []int
}

// The only mapping of a value ends with From, while a construct that has no count on it
// in the end is at work.
func TestExitCopiesBackDuringAnotherConstruct(t *testing.T) {
	type holder struct{ Value *interleavedValue }
	for _, tc := range []struct {
		name   string
		call   fakegpu.Call
		result error
		outer  func(*target.Device, *holder, []int) error
	}{
		{"an Enter that reaches it", fakegpu.Upload, nil, func(d *target.Device, h *holder, _ []int) error {
			return d.Enter(target.Var(target.To, h))
		}},
		{"a kernel that reaches it", fakegpu.Launch, nil, func(d *target.Device, h *holder, _ []int) error {
			return modelKernel(func() {}).Launch(d, struct{}{}, target.Var(target.To, h))
		}},
		{"an Enter that attaches to it", fakegpu.Upload, nil, func(d *target.Device, h *holder, row []int) error {
			h.Value.Row = row
			return d.Enter(target.Attach(target.To, &h.Value.Row, 0, len(row)))
		}},
		{"an Enter of it that fails", fakegpu.Upload, errFaultInjected, func(d *target.Device, h *holder, row []int) error {
			return d.Enter(target.Var(target.To, h.Value), target.Slice(target.To, row))
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			d, h, row := newInterleaving(t), &holder{new(interleavedValue)}, make([]int, 4)
			modelMust(t, d.Enter(target.Var(target.To, h.Value)))
			target.MappedPtr(d.Device, h.Value).Result = 42
			d.during(tc.call, tc.result,
				func() error { return tc.outer(d.Device, h, row) },
				func() error { return d.Exit(target.Var(target.From, h.Value)) })
			modelMust(t, d.Exit(target.Var(target.Delete, h), target.Slice(target.Delete, row)))
			if h.Value.Result != 42 {
				t.Errorf("the result is %d, want 42", h.Value.Result)
			}
		})
	}
}

func TestFailedExitKeepsWhatItReached(t *testing.T) {
	d, v := newInterleaving(t), &interleavedValue{Row: make([]int, 4)}
	modelMust(t, d.Enter(target.Var(target.To, v), target.Slice(target.To, v.Row)))
	d.during(fakegpu.Download, errFaultInjected,
		func() error { return d.Exit(target.Var(target.From, v)) },
		func() error { return d.Exit(target.Slice(target.Release, v.Row)) })
	if there := target.MappedPtr(d.Device, v); there == nil || &there.Row[0] != target.MappedPtr(d.Device, &v.Row[0]) {
		t.Errorf("want the value still mapped, with its row; got %+v", d.Mappings())
	}
	modelMust(t, d.Exit(target.Var(target.Release, v)))
}

func TestFailedExitKeepsItsCount(t *testing.T) {
	d, row := newInterleaving(t), make([]int, 4)
	modelMust(t, errors.Join(d.Enter(target.Slice(target.To, row)), d.Enter(target.Slice(target.To, row))))
	other := make(chan error, 1)
	d.during(fakegpu.Download, errFaultInjected,
		func() error { return d.Exit(target.Slice(target.Always|target.From, row)) },
		func() error {
			go func() { other <- d.Exit(target.Slice(target.Release, row)) }()
			for len(other) == 0 && target.IsPresent(d.Device, &row[0]) { // It may wait for the copy.
				runtime.Gosched()
			}
			return nil
		})
	modelMust(t, <-other)
	if entries := d.Mappings(); len(entries) != 1 || entries[0].Dynamic != 1 {
		t.Errorf("want one entry with the count of the Exit that failed; got %+v", entries)
	}
	modelMust(t, d.Exit(target.Slice(target.Release, row)))
}
