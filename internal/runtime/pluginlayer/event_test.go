package pluginlayer_test

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/testutil/expect"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/rtl"
)

// A journal notes the order in which kernels run.
type journal struct {
	*rig
	ran []string
}

// stream returns a new stream, with a kernel pending for each name.
func (j *journal) stream(names ...string) *pluginlayer.Stream {
	s := new(pluginlayer.Stream)
	s.Bind(j.Device)
	j.launch(s, names...)
	return s
}

func (j *journal) launch(s *pluginlayer.Stream, names ...string) {
	for _, name := range names {
		expect.NoError(j.t, s.Launch(launchOf(func() { j.ran = append(j.ran, name) })))
	}
}

func (j *journal) record(s *pluginlayer.Stream) *pluginlayer.Event {
	j.t.Helper()
	e, err := s.Record()
	if e == nil || err != nil {
		j.t.Fatalf("Record returned %v, %v, want an event", e, err)
	}
	return e
}

func (j *journal) want(names ...string) {
	j.t.Helper()
	if !slices.Equal(j.ran, names) {
		j.t.Errorf("these have run: %q, want %q", j.ran, names)
	}
}

func TestChainStaysInOneQueue(t *testing.T) {
	j := journal{rig: newRig(t)}
	var events []*pluginlayer.Event
	var last *pluginlayer.Event
	for _, name := range []string{"a", "b", "c"} {
		s := j.stream()
		expect.NoError(t, s.After(last))
		j.launch(s, name)
		last = j.record(s)
		expect.NoError(t, s.Wait(t.Context())) // The work is the event's now.
		events = append(events, last)
	}
	j.want()
	expect.NoError(t, events[1].Wait(t.Context()))
	j.want("a", "b")
	for _, e := range slices.Backward(events) {
		expect.NoError(t, e.Wait(t.Context()))
	}
	j.want("a", "b", "c")
	j.launch(&j.s, "d")
	j.wait(nil)
	j.wantCalls(fakegpu.NewQueue, 1)
	j.wantCalls(fakegpu.After, 0)
}

func TestFollowersWithQueuesOfTheirOwn(t *testing.T) {
	j := journal{rig: newRig(t)}
	a, b := j.record(j.stream("a")), j.record(j.stream("b"))
	busy, first, second := j.stream("earlier"), j.stream(), j.stream()
	expect.NoError(t, busy.After(a))
	j.launch(busy, "busy")
	expect.NoError(t, first.After(b))
	j.launch(first, "first")
	expect.NoError(t, second.After(b))
	j.launch(second, "second")
	j.want()
	for _, s := range []*pluginlayer.Stream{busy, second, first} {
		expect.NoError(t, s.Wait(t.Context()))
	}
	j.want("earlier", "a", "busy", "b", "second", "first")
	expect.NoError(t, a.Wait(t.Context()))
	expect.NoError(t, b.Wait(t.Context()))
	j.wantCalls(fakegpu.After, 2)
}

func TestAfterHoldsBackAStagedCopy(t *testing.T) {
	j := journal{rig: newRig(t)}
	p, device := j.memory(2)
	clear(device)
	producer := j.stream()
	expect.NoError(t, producer.Launch(launchOf(func() { device[0], device[1] = 1, 1 })))
	e, got := j.record(producer), make([]byte, 2)
	expect.NoError(t, j.s.Download(got[:1], p, 0))
	expect.NoError(t, j.s.After(e))
	expect.NoError(t, j.s.Download(got[1:], p+1, 0))
	j.wait(nil)
	expect.NoError(t, e.Wait(t.Context()))
	expect.Bytes(t, got, []byte{0, 1})
}

func TestEventThatHasHappenedHoldsNothingBack(t *testing.T) {
	j := journal{rig: newRig(t)}
	e := j.record(j.stream("a"))
	expect.ErrorIs(t, e.Wait(cancelled()), context.Canceled)
	j.want()
	expect.NoError(t, e.Wait(t.Context()))
	for _, e := range []*pluginlayer.Event{e, nil} {
		expect.NoError(t, e.Wait(cancelled()))
		expect.NoError(t, j.s.After(e))
		j.wait(nil)
	}
	j.want("a")
	j.wantCalls(fakegpu.After, 0)
	j.wantCalls(fakegpu.NewQueue, 1)
}

func TestRecordWaitsWhereItCannotMakeAnEvent(t *testing.T) {
	for name, setUp := range map[string]func(*testing.T) *rig{
		"no events":   func(t *testing.T) *rig { return newRig(t, bare(true)) },
		"synchronous": newGenericRig,
		"the marker fails": func(t *testing.T) *rig {
			r := newRig(t)
			r.fail(fakegpu.Record)
			return r
		},
		"a staged copy": func(t *testing.T) *rig {
			r := newRig(t)
			expect.NoError(t, r.s.Download(make([]byte, 8), r.alloc(rtl.DeviceMemory, 8), 0))
			return r
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := journal{rig: setUp(t)}
			j.launch(&j.s, "a")
			if e, err := j.s.Record(); e != nil || err != nil {
				t.Errorf("Record returned %v, %v, want no event", e, err)
			}
			j.want("a")
			j.wait(nil)
		})
	}
}

func TestFailureReachesTheEvent(t *testing.T) {
	for _, follower := range []string{"none", "waits second", "waits first"} {
		t.Run("follower "+follower, func(t *testing.T) {
			j := journal{rig: newRig(t)}
			j.fail(fakegpu.Launch)
			e := j.record(j.stream("fails"))
			if follower != "none" {
				expect.NoError(t, j.s.After(e))
			}
			if follower == "waits first" {
				j.wait(errInjected)
			}
			expect.ErrorIs(t, e.Wait(t.Context()), errInjected)
			if follower == "waits second" {
				j.wait(errInjected)
			}

			j.fake.Intercept(nil) // The queue's next user starts afresh.
			j.launch(&j.s, "next")
			j.wait(nil)
			j.want("next")
		})
	}
}

func TestFollowersRaceWithTheWait(t *testing.T) {
	j := journal{rig: newRig(t)}
	for range 100 {
		done := false
		expect.NoError(t, j.s.Launch(launchOf(func() { done = true })))
		e := j.record(&j.s)
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() {
				s := j.stream()
				expect.ErrorIs(t, s.After(e), nil)
				expect.ErrorIs(t, s.Launch(launchOf(func() {
					if !done {
						t.Error("a follower ran before the event")
					}
				})), nil)
				expect.ErrorIs(t, s.Wait(t.Context()), nil)
			})
		}
		wg.Go(func() { expect.ErrorIs(t, e.Wait(t.Context()), nil) })
		wg.Wait()
	}
}
