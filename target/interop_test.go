package target_test

import (
	"context"
	"errors"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// A vendorPlugin is the fake GPU plus a mock vendor's library, which uses the queue of the latest Interop.
type vendorPlugin struct {
	rtl.Plugin
	lent rtl.Queue
}

type vendorDriver struct {
	rtl.Driver
	plugin *vendorPlugin
}

type vendorQueue struct {
	rtl.Queue
	plugin *vendorPlugin
}

func (p *vendorPlugin) Open(index int) (rtl.Driver, error) {
	d, err := p.Plugin.Open(index)
	return vendorDriver{d, p}, err
}

func (d vendorDriver) NewQueue() (rtl.Queue, error) {
	q, err := d.Driver.NewQueue()
	return vendorQueue{q, d.plugin}, err
}

func (q vendorQueue) Interop(use func(rtl.Native) error) error {
	q.plugin.lent = q.Queue
	return use(rtl.Native{Runtime: "fake"})
}

func withVendor(t *testing.T) (*rig, *vendorPlugin) {
	p := &vendorPlugin{Plugin: fakegpu.New(t)}
	return newRig(t, rtl.Provider{Name: "fake", New: func(envcfg.Config) rtl.Plugin { return p }}), p
}

func TestInteropIsOrderedLikeATask(t *testing.T) {
	r, vendor := withVendor(t)
	x, err := target.Allocate[byte](r.dev, target.DeviceMemory, 4)
	r.ok(err)
	var g target.Group
	got := make([]byte, 4)
	r.ok(target.Memset(r.dev, x, 1, target.NoWait(&g), target.Depend(target.Out, x)))
	r.ok(target.Interop(r.dev, func(n target.Native) error {
		if n.Runtime != "fake" {
			t.Errorf("the handles are %+v", n)
		}
		return vendor.lent.(rtl.Filler).Fill(rtl.Ptr(raw.Address(x)), 2, 2) // It runs only when it is waited for.
	}, target.NoWait(&g), target.Depend(target.InOut, x)))
	r.ok(target.Copy(r.host, got, r.dev, x, target.NoWait(&g), target.Depend(target.In, x)))
	r.ok(g.Wait(context.Background()))
	if string(got) != "\x02\x02\x01\x01" {
		t.Errorf("got %v", got)
	}
	r.ok(target.Free(r.dev, x))
}

func TestInteropWaitsEvenAfterAFailure(t *testing.T) {
	r, vendor := withVendor(t)
	x, err := target.Allocate[byte](r.dev, target.SharedMemory, 1)
	r.ok(err)
	cause := errors.New("the library has failed")
	for i, fail := range []func() error{func() error { return cause }, func() error { panic(cause) }} {
		r.fails(target.Interop(r.dev, func(target.Native) error {
			return errors.Join(vendor.lent.(rtl.Filler).Fill(rtl.Ptr(raw.Address(x)), byte(i), 1), fail())
		}), cause)
		if x[0] != byte(i) {
			t.Errorf("failure %d leaves the library's work pending", i)
		}
	}
	r.ok(target.Free(r.dev, x))
}

func TestInteropNeedsAVendor(t *testing.T) {
	never := func(target.Native) error { panic("called") }
	onAll(t, func(r *rig) {
		r.fails(target.Interop(r.dev, never), errors.ErrUnsupported, "vendor's library")
		r.fails(target.Interop(r.dev, nil), target.ErrInvalid)
		r.fails(target.Interop(nil, never), target.ErrNoDevice)
	})
}
