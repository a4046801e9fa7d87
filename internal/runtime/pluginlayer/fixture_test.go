package pluginlayer_test

import (
	"errors"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/internal/testutil/expect"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/rtl"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	unbatched = 64 * kib // a copy that is too large to be staged
)

var (
	errInjected = errors.New("injected failure")
	allKinds    = []rtl.Kind{rtl.DeviceMemory, rtl.HostMemory, rtl.SharedMemory}
)

// A rig is an open device of the fake plugin, and a stream on it.
type rig struct {
	*pluginlayer.Device
	t    *testing.T
	fake *fakegpu.Plugin
	s    pluginlayer.Stream
}

type option func(*envcfg.Config, *fakegpu.Plugin)

func threshold(b envcfg.Bytes) option {
	return func(c *envcfg.Config, _ *fakegpu.Plugin) { c.PoolThreshold = b }
}

func idleLimit(b envcfg.Bytes) option {
	return func(c *envcfg.Config, _ *fakegpu.Plugin) { c.PoolIdleLimit = b }
}

func lockMode(m envcfg.LockMode) option {
	return func(c *envcfg.Config, _ *fakegpu.Plugin) { c.LockMapped = m }
}

func capacity(n uintptr) option { return func(_ *envcfg.Config, p *fakegpu.Plugin) { p.Memory = n } }
func bare(b bool) option        { return func(_ *envcfg.Config, p *fakegpu.Plugin) { p.Bare = b } }

func newRig(t *testing.T, options ...option) *rig {
	t.Helper()
	cfg, fake := envcfg.Default(), fakegpu.New(t)
	for _, o := range options {
		o(&cfg, fake)
	}
	return openRig(t, fake, fake, cfg)
}

// openRig opens plugin, which is fake or wraps it. When the test ends, the fake
// checks that Close has left it no memory, lock, queue or marker.
func openRig(t *testing.T, plugin rtl.Plugin, fake *fakegpu.Plugin, cfg envcfg.Config) *rig {
	t.Helper()
	d, err := pluginlayer.Open(plugin, 0, cfg)
	expect.NoError(t, err)
	t.Cleanup(func() {
		fake.Intercept(nil)
		expect.NoError(t, d.Close())
	})
	r := &rig{Device: d, t: t, fake: fake}
	r.s.Bind(d)
	return r
}

// fullAndBare runs f with and without the optional interfaces.
func fullAndBare(t *testing.T, f func(*testing.T, *rig)) {
	t.Run("full", func(t *testing.T) { f(t, newRig(t)) })
	t.Run("bare", func(t *testing.T) { f(t, newRig(t, bare(true))) })
}

func (r *rig) alloc(kind rtl.Kind, size uintptr) rtl.Ptr {
	r.t.Helper()
	p, err := r.Alloc(kind, size, site.Site{})
	expect.NoError(r.t, err)
	return p
}

func (r *rig) free(ps ...rtl.Ptr) {
	r.t.Helper()
	for _, p := range ps {
		expect.NoError(r.t, r.Free(p, site.Site{}))
	}
}

// memory allocates device memory. The fake's can be read in place, which shows
// what has run without going through a stream.
func (r *rig) memory(size uintptr) (rtl.Ptr, []byte) {
	r.t.Helper()
	p := r.alloc(rtl.DeviceMemory, size)
	return p, raw.Bytes(p, size)
}

// wait waits for the stream, which must end with want and give back its staging memory.
func (r *rig) wait(want error) {
	r.t.Helper()
	expect.ErrorIs(r.t, r.s.Wait(r.t.Context()), want)
	if stats := r.PoolStats(rtl.HostMemory); stats.Blocks != 0 {
		r.t.Errorf("host memory is still held after Wait: %+v", stats)
	}
}

// fail makes every call of one kind fail.
func (r *rig) fail(call fakegpu.Call) {
	r.fake.Intercept(func(c fakegpu.Call) error {
		if c == call {
			return errInjected
		}
		return nil
	})
}

func (r *rig) wantCalls(c fakegpu.Call, want int) {
	r.t.Helper()
	if got := r.fake.Calls(c); got != want {
		r.t.Errorf("the driver saw %d calls of %q, want %d", got, c, want)
	}
}

// A tapped plugin is the fake with a wrapper around each queue.
type tapped struct {
	*fakegpu.Plugin
	wrap func(rtl.Queue) rtl.Queue
}

type tappedDriver struct {
	rtl.Driver
	rtl.Locker
	rtl.PinFinder
	wrap func(rtl.Queue) rtl.Queue
}

func (p tapped) Open(index int) (rtl.Driver, error) {
	d, err := p.Plugin.Open(index)
	if err != nil {
		return nil, err
	}
	return tappedDriver{d, d.(rtl.Locker), d.(rtl.PinFinder), p.wrap}, nil
}

func (d tappedDriver) NewQueue() (rtl.Queue, error) {
	q, err := d.Driver.NewQueue()
	return d.wrap(q), err
}

func newTappedRig(t *testing.T, wrap func(rtl.Queue) rtl.Queue) *rig {
	t.Helper()
	fake := fakegpu.New(t)
	return openRig(t, tapped{fake, wrap}, fake, envcfg.Default())
}
