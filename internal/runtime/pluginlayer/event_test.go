package pluginlayer_test

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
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
		check(j.t, s.Launch(launchOf(func() { j.ran = append(j.ran, name) })))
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
		check(t, s.After(last))
		j.launch(s, name)
		last = j.record(s)
		check(t, s.Wait(t.Context())) // The work is the event's now.
		events = append(events, last)
	}
	j.want()
	check(t, events[1].Wait(t.Context()))
	j.want("a", "b")
	for _, e := range slices.Backward(events) {
		check(t, e.Wait(t.Context()))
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
	check(t, busy.After(a))
	j.launch(busy, "busy")
	check(t, first.After(b))
	j.launch(first, "first")
	check(t, second.After(b))
	j.launch(second, "second")
	j.want()
	for _, s := range []*pluginlayer.Stream{busy, second, first} {
		check(t, s.Wait(t.Context()))
	}
	j.want("earlier", "a", "busy", "b", "second", "first")
	check(t, a.Wait(t.Context()))
	check(t, b.Wait(t.Context()))
	j.wantCalls(fakegpu.After, 2)
}

func TestAfterHoldsBackAStagedCopy(t *testing.T) {
	j := journal{rig: newRig(t)}
	p, device := j.memory(2)
	clear(device)
	producer := j.stream()
	check(t, producer.Launch(launchOf(func() { device[0], device[1] = 1, 1 })))
	e, got := j.record(producer), make([]byte, 2)
	check(t, j.s.Download(got[:1], p, 0))
	check(t, j.s.After(e))
	check(t, j.s.Download(got[1:], p+1, 0))
	j.wait(nil)
	check(t, e.Wait(t.Context()))
	wantBytes(t, got, []byte{0, 1})
}

func TestEventThatHasHappenedHoldsNothingBack(t *testing.T) {
	j := journal{rig: newRig(t)}
	e := j.record(j.stream("a"))
	wantErr(t, e.Wait(cancelled()), context.Canceled)
	j.want()
	check(t, e.Wait(t.Context()))
	for _, e := range []*pluginlayer.Event{e, nil} {
		check(t, e.Wait(cancelled()))
		check(t, j.s.After(e))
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
			check(t, r.s.Download(make([]byte, 8), r.alloc(rtl.DeviceMemory, 8), 0))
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
				check(t, j.s.After(e))
			}
			if follower == "waits first" {
				j.wait(errInjected)
			}
			wantErr(t, e.Wait(t.Context()), errInjected)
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
		check(t, j.s.Launch(launchOf(func() { done = true })))
		e := j.record(&j.s)
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() {
				s := j.stream()
				wantErr(t, s.After(e), nil)
				wantErr(t, s.Launch(launchOf(func() {
					if !done {
						t.Error("a follower ran before the event")
					}
				})), nil)
				wantErr(t, s.Wait(t.Context()), nil)
			})
		}
		wg.Go(func() { wantErr(t, e.Wait(t.Context()), nil) })
		wg.Wait()
	}
}
