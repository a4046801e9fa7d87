package target_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

func TestDeviceNumbers(t *testing.T) {
	r := onGeneric(t)
	same(r, "devices and the host's number", []int{r.rt.NumDevices(), r.host.Num()}, []int{4, 4})
	for num, want := range map[int]int{0: 0, 3: 3, 4: 4, target.InitialDevice: 4} {
		r.ok(r.rt.SetDefaultDevice(num))
		d, err := r.rt.DefaultDevice()
		r.ok(err)
		byUID, _ := r.rt.DeviceByUID(d.Info().UID)
		same(r, fmt.Sprint("device ", num), []any{d.Num(), d.IsHost(), byUID == d}, []any{want, want == 4, true})
	}
	r.ok(r.rt.SetDefaultDevice(2))
	for _, num := range []int{5, -2} {
		r.fails(errorOf(r.rt.Device(num)), target.ErrNoDevice, fmt.Sprint(num), "4 devices")
		r.fails(r.rt.SetDefaultDevice(num), target.ErrNoDevice)
	}
	d, err := r.rt.DefaultDevice()
	r.ok(err)
	same(r, "the default after failures", d.Num(), 2)
	_, found := r.rt.DeviceByUID("none")
	same(r, "an unknown UID is found", found, false)
}

func TestChoiceOfPlugins(t *testing.T) {
	providers := []rtl.Provider{fakegpu.New(t).Provider(), generic.Provider()}
	r := onGeneric(t, func(cfg *target.Config) { cfg.Providers, cfg.Plugins = providers, []string{"generic", "fake"} })
	fake := r.rt.Plugins()[1]
	same(r, "the second plugin", []any{fake.Name, len(fake.Devices), fake.Devices[0].Num(), fake.Reason}, []any{"fake", 2, 4, nil})

	for says, cfg := range map[string]target.Config{
		`"tpu", only fake, generic`: {Config: envcfg.Config{Plugins: []string{"tpu"}}, Providers: providers},
		`"hollow" has no New`:       {Providers: []rtl.Provider{{Name: "hollow"}}},
	} {
		if _, err := target.New(cfg); !errors.Is(err, target.ErrInvalid) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want ErrInvalid saying %s", err, says)
		}
	}
}

func TestWithoutDevices(t *testing.T) {
	for reason, set := range map[string]setting{
		"OMPGO_GENERIC_DEVICES": func(cfg *target.Config) { cfg.GenericDevices = 0 },
		"OMP_TARGET_OFFLOAD":    func(cfg *target.Config) { cfg.Offload = envcfg.OffloadDisabled },
	} {
		r, s := onGeneric(t, set), count(0, 2)
		same(r, "every number is the host", r.rt.NumDevices() == 0 && r.dev == r.host && r.other == r.host, true)
		same(r, "the reason names "+reason, strings.Contains(r.rt.Plugins()[0].Reason.Error(), reason), true)
		run(r, s, increment, target.Slice(target.To, s))
		same(r, "data", s, count(1, 2))
	}

	r := onGeneric(t, func(cfg *target.Config) { cfg.GenericDevices, cfg.Offload = 0, envcfg.OffloadMandatory })
	r.fails(errorOf(r.rt.DefaultDevice()), target.ErrNoDevice, "mandatory", "OMPGO_GENERIC_DEVICES")
	r.fails(launch(r.host, count(0, 2), increment), target.ErrNoDevice, "mandatory")
	r.ok(launch(r.host, count(0, 2), increment, target.If(false)))
}

func TestDevicesOpenOnFirstUse(t *testing.T) {
	fake, made := fakegpu.New(t), 0
	rt, err := target.New(target.Config{Providers: []rtl.Provider{{Name: "counted", New: func(envcfg.Config) rtl.Plugin { made++; return fake }}}})
	r, s := onFake(t), count(0, 2)
	r.ok(err)
	r.ok(launch(rt.Host(), s, increment, target.If(false)))
	r.ok(rt.Close())
	same(r, "plugins made for a runtime that nobody asked about devices", made, 0)

	r.ok(errors.Join(r.dev.Trim(), r.rt.DumpTables(new(strings.Builder)), r.rt.Require(target.UnifiedAddress), launch(r.dev, s, increment, target.If(false))))
	same(r, "queries", []any{r.dev.Info().Name, len(r.dev.Mappings()), target.IsPresent(r.dev, &s[0])}, []any{"fake GPU", 0, false})
	same(r, "opened by queries", r.fake.Calls(fakegpu.Open), 0)

	r.breakCalls(fakegpu.Open)
	r.fails(launch(r.dev, s, increment), target.ErrNoDevice, "fake GPU", errInjected.Error())
	r.fake.Intercept(nil)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { same(r, "error", launch(r.dev, count(0, 2), increment), nil) })
	}
	wg.Wait()
	same(r, "attempts to open", r.fake.Calls(fakegpu.Open), 2)
}

// The fake GPU fails the test if it is closed with anything left.
func TestClose(t *testing.T) {
	onBoth(t, func(r *rig) {
		v, ring, associated := newRecord(1), &node{}, count(0, 2)
		ring.next = &node{next: ring}
		region, err := r.dev.Data(target.Var(target.Hold|target.ToFrom, v), target.Var(target.To, ring))
		r.ok(err)
		run(r, v, (*record).bump)
		r.ok(errorOf(target.Lock(r.dev, count(0, 8))))
		r.ok(r.rt.Declare(target.Slice(target.To, count(0, 2))))
		var memory []int
		for _, kind := range kinds {
			memory, err = target.Allocate[int](r.dev, kind, 2)
			r.ok(err)
		}
		r.ok(target.Associate(r.dev, associated, memory))

		r.ok(r.rt.Close())
		same(r, "host", v, newRecord(1))
		r.fails(region.End(), target.ErrClosed)
		for _, d := range []*target.Device{r.dev, r.other, r.host} {
			for name, err := range everyUse(d, r.host) {
				if !errors.Is(err, target.ErrClosed) {
					r.Errorf("%s on device %d: got %v, want ErrClosed", name, d.Num(), err)
				}
			}
		}
		same(r, "present", target.IsPresent(r.dev, v), false)
	})
}

func TestLogAndDump(t *testing.T) {
	var log, dump strings.Builder
	r, s := onGeneric(t, func(cfg *target.Config) { cfg.Log = &log }), count(0, 4)
	r.enter(target.Slice(target.To, s).Named("samples"))
	r.ok(r.rt.DumpTables(&dump))
	same(r, "log by default", log.String(), "")
	r.rt.SetInfo(envcfg.InfoArguments | envcfg.InfoKernel)
	run(r, s, increment, target.Teams(3), target.Slice(target.To, s).Named("samples"))
	r.exit(target.Slice(target.Release, s))
	for text, words := range map[string][]string{
		dump.String(): {"samples", fmt.Sprintf("%x", &s[0]), "helpers_test.go"},
		log.String():  {"Entering OpenMP kernel", fmt.Sprintf("to(samples)[%d]", 4*intSize), "Launching kernel test with [3,1,1] blocks", "Exiting OpenMP data region"},
	} {
		for _, w := range words {
			if !strings.Contains(text, w) {
				t.Errorf("%q is missing from:\n%s", w, text)
			}
		}
	}
}
