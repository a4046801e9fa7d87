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
	// neededCalls are the calls that the workload must reach on every plugin, so that a failure is injected
	// into each. A plugin that has queues, markers or images also gets failures in the calls that create them.
	neededCalls = []fakegpu.Call{fakegpu.Alloc, fakegpu.Lock, fakegpu.Upload, fakegpu.Download, fakegpu.Copy, fakegpu.Fill, fakegpu.Launch,
		dataMapped, dataUnmapped}
	// queueCalls are the operations that a queue runs later, so that they can fail at the wait.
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

// failInTurn runs each part of the workload once to count its calls of the plugin, and then once more for
// each of those calls, with that call failing.
func failInTurn(t *testing.T, k *kernels, provider func(*injector) rtl.Provider) {
	unpooled := envcfg.Default()
	unpooled.PoolThreshold = 0                 // Each allocation reaches the plugin.
	unpooled.LockMapped = envcfg.LockMandatory // Each mapping asks the plugin for a lock.
	for _, cfg := range []envcfg.Config{unpooled, envcfg.Default()} {
		faults := map[fakegpu.Call]int{}
		for _, part := range parts {
			run := func(call fakegpu.Call, nth int) *injector {
				f := &injector{t: t, call: call, nth: nth, calls: map[fakegpu.Call]int{}}
				if err := runWithFault(f, newMachine(t, f.wrap(provider(f)), cfg), k, part); err != nil {
					t.Fatalf("with the lock mode %v, and %s %d failing: %v", cfg.LockMapped, call, nth, err)
				}
				return f
			}
			callCounts := run("no call", 1).calls // No call has this name, so none fails.
			for call, n := range callCounts {
				for nth := range n {
					// Tasks make the number of some calls vary a little, so the nth call may never happen.
					f := run(call, nth+1)
					if injected, _ := f.injected(); injected {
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

// A state describes the resources in use. A construct that fails must leave the state unchanged.
type state struct {
	Device, Peer   usage
	Locks, Markers int // how many of each the runtime holds in the plugin
}

// runWithFault runs a part of the workload with one fault, and closes the machine. It checks that
// the failed step reports the fault, leaves no trace, and succeeds when it is repeated.
func runWithFault(f *injector, m machine, k *kernels, part func(*workload) []step) error {
	observe := func() state {
		held := f.holdings()
		return state{usageOf(m.dev), usageOf(m.peer), held[locks], held[markers]}
	}
	wait := func(g *target.Group) error { return g.Wait(f.t.Context()) }
	w := &workload{machine: m, kernels: k, seed: 1000, wait: wait}
	reported := false // a step has returned the injected error
	for _, s := range part(w) {
		var before state
		if !reported {
			before = observe()
		}
		err := s.do()
		notified := f.holdings()[mappings] // the calls of DataMapped, less those of DataUnmapped
		entries := len(m.dev.Mappings()) + len(m.peer.Mappings())
		if notified != entries {
			return fmt.Errorf("after %s the plugin has been told of %d entries, and there are %d", s.name, notified, entries)
		}
		injected, mayGoUnreported := f.injected()
		if err == nil {
			if injected && !mayGoUnreported && !reported {
				return fmt.Errorf("%s: the fault was not reported", s.name)
			}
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
