package maptable_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/omptarget-go/omptarget/internal/runtime/maptable"

	"pgregory.net/rapid"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// A modelSetup is a kind of device that must behave like all others.
type modelSetup struct {
	name         string
	fake, pooled bool
}

var modelSetups = []modelSetup{
	{"generic", false, true},
	{"fake", true, true},
	{"generic unpooled", false, false},
	{"fake unpooled", true, false},
}

// A modelDevice is the first device of a runtime of its own.
type modelDevice struct {
	*target.Device
	runtime *target.Runtime
}

func (s modelSetup) open(t testing.TB, p path) modelDevice {
	cfg, provider := envcfg.Default(), generic.Provider()
	if p == generalPath {
		cfg.Info = silentTrace
	}
	if s.fake {
		provider = fakegpu.New(t).Provider()
	}
	if !s.pooled {
		cfg.PoolThreshold = 0
	}
	return modelOpen(t, cfg, provider)
}

func modelOpen(t testing.TB, cfg envcfg.Config, provider rtl.Provider) modelDevice {
	t.Helper()
	r, err := target.New(target.Config{Config: cfg, Providers: []rtl.Provider{provider}})
	modelMust(t, err)
	d, err := r.Device(0)
	modelMust(t, err)
	return modelDevice{d, r}
}

// close closes the runtime, and reports whatever the program has left on the device.
func (d modelDevice) close() error {
	var left error
	entries, pins := d.Mappings(), d.Pinned()
	blocks := d.PoolStats(target.DeviceMemory).Blocks + d.PoolStats(target.HostMemory).Blocks
	if len(entries)+len(pins)+blocks != 0 {
		left = fmt.Errorf("left on the device: %d blocks, %d pins, and the entries %+v", blocks, len(pins), entries)
	}
	return errors.Join(left, d.runtime.Close())
}

type modelT interface {
	Helper()
	Fatalf(format string, args ...any)
}

func modelMust(t modelT, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// modelProperty checks a property on each setup, with the fast paths and without. Every run
// tries the same programs, unless -rapid.seed asks for others.
func modelProperty(t *testing.T, property func(*rapid.T, modelDevice)) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		modelMust(t, errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")))
	}
	for _, s := range modelSetups {
		for _, p := range bothPaths {
			t.Run(s.name+"/"+string(p), func(t *testing.T) {
				var watcher tableWatcher
				var taken maptable.FastPathCounts
				defer watcher.watch(func(*maptable.Table) {})()
				rapid.Check(t, func(rt *rapid.T) {
					d := s.open(t, p)
					defer d.runtime.Close()
					property(rt, d)
					watcher.drain(&taken)
					modelMust(rt, d.close())
				})
				p.check(t, taken)
			})
		}
	}
}

// modelOutcome compares a construct's result with the causes for which it may fail.
// Which of several it reports is not specified.
func modelOutcome(got error, causes []error) error {
	if got == nil && len(causes) == 0 || slices.ContainsFunc(causes, func(c error) bool { return errors.Is(got, c) }) {
		return nil
	}
	return fmt.Errorf("got the error %v, want one of %q", got, causes)
}

// A modelSpan is the cells [lo, hi) of a model's memory.
type modelSpan struct{ lo, hi int }

func (s modelSpan) empty() bool                 { return s.lo >= s.hi }
func (s modelSpan) clip(to modelSpan) modelSpan { return modelSpan{max(s.lo, to.lo), min(s.hi, to.hi)} }
func (s modelSpan) overlaps(o modelSpan) bool   { return !s.clip(o).empty() }
func (s modelSpan) contains(o modelSpan) bool   { return s.lo <= o.lo && o.hi <= s.hi }

// modelMerge joins the spans that overlap. Those that only touch stay apart.
func modelMerge(spans []modelSpan) (merged []modelSpan) {
	slices.SortFunc(spans, func(a, b modelSpan) int { return a.lo - b.lo })
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && merged[last].overlaps(s) {
			merged[last].hi = max(merged[last].hi, s.hi)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// modelUndefined is the value of a cell that may hold anything.
const modelUndefined = -1

// modelKernel returns a kernel without parameters. Both plugins run kernels on
// the host, so body can look at the device as a kernel finds it.
func modelKernel(body func()) *target.Kernel[struct{}] {
	return target.NewKernel("probe", func(*target.Thread, *struct{}) { body() })
}
