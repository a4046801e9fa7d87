package pluginlayer_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/internal/testutil/expect"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/rtl"
)

func TestAllocationsAreListedAndOwned(t *testing.T) {
	r := newRig(t)
	var want []pluginlayer.Allocation
	for _, kind := range allKinds {
		at := site.At(&site.Source{File: kind.String()})
		p, err := r.Alloc(kind, 100, at)
		expect.NoError(t, err)
		want = append(want, pluginlayer.Allocation{Kind: kind, Ptr: p, Size: 100, Site: at})
		if got, ok := r.Owns(p + 99); !ok || got != kind {
			t.Errorf("Owns says %v, %v of %v memory", got, ok, kind)
		}
		r.free(r.alloc(kind, 100))
	}
	slices.SortFunc(want, func(a, b pluginlayer.Allocation) int { return cmp.Compare(a.Ptr, b.Ptr) })
	if got := r.Allocations(); !slices.Equal(got, want) {
		t.Errorf("allocations are %v, want %v", got, want)
	}
	for _, foreign := range []rtl.Ptr{0, rtl.Ptr(raw.Address(expect.Noise(0, mib))), newRig(t).alloc(rtl.DeviceMemory, 8)} {
		if _, ok := r.Owns(foreign); ok {
			t.Errorf("the device owns %#x", foreign)
		}
		expect.ErrorIs(t, r.CheckRange(foreign, 1), rtl.ErrNotAllocated)
		expect.ErrorIs(t, r.Free(foreign, site.Site{}), rtl.ErrNotAllocated)
	}
}

func TestAllocRefusesNonsense(t *testing.T) {
	r := newRig(t)
	for want, a := range map[string]pluginlayer.Allocation{
		"0 bytes of shared memory":  {Kind: rtl.SharedMemory},
		"8 bytes of invalid memory": {Kind: rtl.SharedMemory + 1, Size: 8},
	} {
		if _, err := r.Alloc(a.Kind, a.Size, a.Site); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got error %v, want one about %s", err, want)
		}
	}
	r.wantCalls(fakegpu.Alloc, 0)
}

func TestCheckRangeStopsAtTheBlock(t *testing.T) {
	r := newRig(t)
	p := r.alloc(rtl.DeviceMemory, 64)
	r.alloc(rtl.DeviceMemory, 64) // a live neighbour
	expect.NoError(t, r.CheckRange(p+63, 1))
	expect.ErrorIs(t, r.CheckRange(p+63, 2), rtl.ErrNotAllocated)
	expect.ErrorIs(t, r.CheckRange(p+1, ^uintptr(0)), rtl.ErrNotAllocated)
}

func TestDoubleAndInteriorFrees(t *testing.T) {
	for _, kind := range allKinds {
		for _, limit := range []envcfg.Bytes{0, envcfg.Unlimited} {
			r := newRig(t, threshold(limit))
			p, err := r.Alloc(kind, 100, site.At(&site.Source{File: "user.go", Line: 7}))
			expect.NoError(t, err)
			err = r.Free(p+24, site.Site{})
			expect.ErrorIs(t, err, rtl.ErrNotAllocated)
			if text := fmt.Sprint(err); !strings.Contains(text, "24 bytes into") || !strings.Contains(text, "user.go:7") {
				t.Errorf("%q does not name the offset and the allocation's line", text)
			}
			r.free(p)
			expect.ErrorIs(t, r.Free(p, site.Site{}), rtl.ErrNotAllocated)
			if a, b := r.alloc(kind, 100), r.alloc(kind, 100); a == b {
				t.Errorf("%v memory at %#x was handed out twice", kind, a)
			}
		}
	}
}

func TestErrorsNameTheLatestFree(t *testing.T) {
	line := func(n int) site.Site { return site.At(&site.Source{File: "user.go", Line: n}) }
	for _, limit := range []envcfg.Bytes{0, envcfg.Unlimited} {
		r := newRig(t, threshold(limit))
		others := make([]rtl.Ptr, 64)
		for i := range others {
			others[i] = r.alloc(rtl.DeviceMemory, 8)
		}
		var p rtl.Ptr
		for _, n := range []int{10, 20} {
			var err error
			p, err = r.Alloc(rtl.HostMemory, 100, line(n))
			expect.NoError(t, err)
			r.mapped(raw.Bytes(p, 100), true)
			expect.ErrorIs(t, r.Free(p, line(n+1)), rtl.ErrInUse)
			expect.NoError(t, r.DataUnmapped(raw.Bytes(p, 100), true))
			expect.NoError(t, r.Free(p, line(n+2)))
		}
		says := func(want bool, err error) {
			t.Helper()
			expect.ErrorIs(t, err, rtl.ErrNotAllocated)
			if strings.Contains(fmt.Sprint(err), "100 bytes that were allocated there at user.go:20 were freed at user.go:22") != want {
				t.Errorf("threshold %v: got %q, want the lines: %t", limit, err, want)
			}
		}
		says(true, r.Free(p, line(30)))
		says(true, r.CheckRange(p+99, 1))
		says(false, r.CheckRange(p+100, 1))
		for _, other := range others {
			r.free(other)
		}
		says(false, r.Free(p, line(30)))
	}
}

func TestHostAndSharedMemoryIsPinned(t *testing.T) {
	for _, kind := range allKinds[1:] {
		for _, mode := range lockModes {
			t.Run(fmt.Sprint(kind, " ", mode), func(t *testing.T) {
				r := newRig(t, lockMode(mode))
				r.alloc(rtl.DeviceMemory, 100)
				p := r.alloc(kind, 100)
				host := raw.Bytes(p, 100)
				idle := rtl.Pinned{PinnedRegion: rtl.PinnedRegion{Host: uintptr(p), Size: 100, Device: p}}
				r.wantPinned(idle)
				expect.ErrorIs(t, r.Unlock(uintptr(p)), rtl.ErrNotLocked)
				r.wantPinned(idle)

				r.mapped(host[10:20], true)
				expect.ErrorIs(t, r.Free(p, site.Site{}), rtl.ErrInUse)
				expect.NoError(t, r.DataUnmapped(host[10:20], true))
				if got, err := r.Lock(host[30:]); err != nil || got != p+30 {
					t.Errorf("Lock returned %#x, %v, want %#x", got, err, p+30)
				}
				expect.ErrorIs(t, r.Free(p, site.Site{}), rtl.ErrInUse)
				expect.NoError(t, r.CheckRange(p, 100))
				expect.NoError(t, r.Unlock(uintptr(p)+30))
				r.wantPinned(idle)

				r.free(p)
				r.wantPinned()
				r.wantCalls(fakegpu.Lock, 0)
				r.wantCalls(fakegpu.Unlock, 0)
			})
		}
	}
}

func TestOpenFailure(t *testing.T) {
	fake := fakegpu.New(t)
	fake.Intercept(func(fakegpu.Call) error { return errInjected })
	_, err := pluginlayer.Open(fake, 0, envcfg.Default())
	expect.ErrorIs(t, err, errInjected)
}

// The fake's own Close reports whatever is left.
func TestCloseReleasesEverything(t *testing.T) {
	for failing, want := range map[fakegpu.Call]error{"nothing": nil, fakegpu.Free: errInjected, fakegpu.Unlock: errInjected} {
		t.Run(string(failing)+" fails", func(t *testing.T) {
			fake, cfg := fakegpu.New(t), envcfg.Default()
			cfg.LockMapped = envcfg.LockOn
			d, err := pluginlayer.Open(fake, 0, cfg)
			expect.NoError(t, err)
			r := &rig{Device: d, t: t, fake: fake}
			r.s.Bind(d)

			p, _ := r.memory(8)
			expect.NoError(t, r.s.Upload(p, expect.Noise(0, 8), 0))
			r.wait(nil)
			for _, kind := range allKinds {
				r.alloc(kind, 100)
				r.free(r.alloc(kind, mib))
			}
			host := expect.Noise(0, 300)
			fake.PinExternally(host[200:])
			r.lock(host[:100])
			r.mapped(host[100:200], true)
			r.mapped(host[200:], true)

			r.fail(failing)
			expect.ErrorIs(t, d.Close(), want)
			r.wantCalls(fakegpu.Free, fake.Calls(fakegpu.Alloc))
			r.wantCalls(fakegpu.Unlock, 2)
		})
	}
}
