package faults

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

var (
	// The workload must make each of these calls fail on every plugin. A plugin that has queues, markers
	// or images also gets failures in the calls that create them.
	neededCalls = []fakegpu.Call{fakegpu.Alloc, fakegpu.Lock, fakegpu.Upload, fakegpu.Download, fakegpu.Copy, fakegpu.Fill, fakegpu.Launch,
		dataMapped, dataUnmapped}
	queueCalls = []fakegpu.Call{fakegpu.Upload, fakegpu.Download, fakegpu.Launch, fakegpu.Copy, fakegpu.Fill, fakegpu.After}
)

func TestEachCallFailsInTurn(t *testing.T) {
	t.Run("generic", func(t *testing.T) {
		failInTurn(t, newKernels(), func(*injector) rtl.Provider { return generic.Provider() })
	})
	onStandIns(t, func(t *testing.T, p rtl.Provider, k *kernels) {
		failInTurn(t, k, func(*injector) rtl.Provider { return p })
	})
	t.Run("failing only at the wait", func(t *testing.T) {
		failInTurn(t, newKernels(), func(f *injector) rtl.Provider {
			fake := fakegpu.New(t)
			f.late = true
			fake.Intercept(func(c fakegpu.Call) error {
				if !slices.Contains(queueCalls, c) {
					return nil
				}
				return f.ask(c, false)
			})
			return fake.Provider()
		})
	})
}

func failInTurn(t *testing.T, k *kernels, provider func(*injector) rtl.Provider) {
	bare := envcfg.Default() // Each allocation and each mapping reaches the plugin.
	bare.PoolThreshold, bare.LockMapped = 0, envcfg.LockMandatory
	for _, cfg := range []envcfg.Config{bare, envcfg.Default()} {
		faults := map[fakegpu.Call]int{}
		for _, part := range parts {
			run := func(call fakegpu.Call, nth int) *injector {
				f := &injector{t: t, call: call, nth: nth, calls: map[fakegpu.Call]int{}}
				if err := runWithFault(f, newMachine(t, f.wrap(provider(f)), cfg), k, part); err != nil {
					t.Fatalf("with the lock mode %v, and %s %d failing: %v", cfg.LockMapped, call, nth, err)
				}
				return f
			}
			// Tasks make the number of some calls vary a little, so the nth call may never happen.
			for call, n := range run("no call", 1).calls {
				for nth := range n {
					if injected, _ := run(call, nth+1).injected(); injected {
						faults[call]++
					}
				}
			}
		}
		t.Logf("with the lock mode %v, the faults were %v", cfg.LockMapped, faults)
		for _, call := range neededCalls {
			if faults[call] == 0 {
				t.Errorf("the workload never comes to %s", call)
			}
		}
	}
}

// A state is all that a construct which fails must leave as it was.
type state struct {
	Device, Peer   usage
	Locks, Markers int // in the plugin
}

// runWithFault runs a part of the workload with one fault, and closes the machine. It checks that
// the failed step reports the fault, leaves no trace, and succeeds when it is repeated.
func runWithFault(f *injector, m machine, k *kernels, part func(*workload) []step) error {
	observe := func() state {
		held := f.holdings()
		return state{usageOf(m.dev), usageOf(m.peer), held[locks], held[markers]}
	}
	w := &workload{m, k, 1000, func(g *target.Group) error { return g.Wait(f.t.Context()) }}
	reported := false
	for _, s := range part(w) {
		var before state
		if !reported {
			before = observe()
		}
		err := s.do()
		if told, entries := f.holdings()[mappings], len(m.dev.Mappings())+len(m.peer.Mappings()); told != entries {
			return fmt.Errorf("after %s the plugin has been told of %d entries, and there are %d", s.name, told, entries)
		}
		if injected, optional := f.injected(); err == nil && injected && !optional && !reported {
			return fmt.Errorf("%s: the fault was not reported", s.name)
		} else if err == nil {
			continue
		}
		if _, ok := errors.AsType[*target.Error](err); !ok || !errors.Is(err, errInjected) || reported {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		if f.call == dataUnmapped { // A removal is not undone, so the step cannot be tried again.
			return closeAndCount(f, m)
		}
		reported = true
		if diff := cmp.Diff(before, observe()); diff != "" {
			return fmt.Errorf("%s is not undone (-before +after):\n%s", s.name, diff)
		}
		if err := s.do(); err != nil {
			return fmt.Errorf("%s, at the next try: %w", s.name, err)
		}
	}
	return errors.Join(m.leftovers(), closeAndCount(f, m))
}

// closeAndCount closes the machine, and returns an error if the plugin is left holding anything.
func closeAndCount(f *injector, m machine) error {
	err := m.Close()
	if held := f.holdings(); len(held) != 0 {
		err = errors.Join(err, fmt.Errorf("the plugin is left with %v", held))
	}
	return err
}
