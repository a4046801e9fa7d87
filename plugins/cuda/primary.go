package cuda

import (
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/plugins/cuda/internal/cu"
)

// A primary is a GPU's primary context, for as long as someone has retained it.
type primary struct {
	api     *cu.API
	id      cu.Device
	context cu.Context
	lost    atomic.Pointer[error] // the first failure that ruined it
}

// A visit is the time for which a goroutine has the context current on its thread.
type visit struct {
	api    *cu.API
	pushed bool
}

// visit locks the goroutine to its thread and makes the context current there. It has
// to ask each time, because goroutines change threads and other code shares them. Someone
// else's context comes back at the end, and a thread that had none keeps this one.
func (p *primary) visit() (v visit, call string, r cu.Result) {
	runtime.LockOSThread()
	v.api = p.api
	current, r := p.api.CurrentContext()
	switch {
	case r != cu.Success:
		call = "cuCtxGetCurrent"
	case current == 0:
		call, r = "cuCtxSetCurrent", p.api.SetContext(p.context)
	case current != p.context:
		call, r, v.pushed = "cuCtxPushCurrent", p.api.PushContext(p.context), true
	}
	if r != cu.Success {
		runtime.UnlockOSThread()
	}
	return v, call, r
}

func (v visit) end() {
	if v.pushed && v.api.PopContext() != cu.Success {
		v.api.PopContext() // If that fails too, the next visit copes with whatever is current.
	}
	runtime.UnlockOSThread()
}

// try makes a call in the context, even if that is lost. It returns the name of the call that
// gave the result.
func (p *primary) try(call string, f func() cu.Result) (string, cu.Result) {
	v, failed, r := p.visit()
	if r != cu.Success {
		return failed, r
	}
	defer v.end()
	return call, f()
}

// do makes a call in the context. The result is that call's own, or Success if it was not made.
func (p *primary) do(call string, f func() cu.Result) (cu.Result, error) {
	if err := p.loss(); err != nil {
		return cu.Success, err
	}
	made, r := p.try(call, f)
	if made != call {
		return cu.Success, p.check(made, r)
	}
	return r, p.check(call, r)
}

// run is do for callers to whom all failures are alike.
func (p *primary) run(call string, f func() cu.Result) error {
	_, err := p.do(call, f)
	return err
}

// cleanUp is run for a call that releases something. A lost context refuses those
// too, which is no news, and takes everything with it when it goes.
func (p *primary) cleanUp(call string, f func() cu.Result) error {
	made, r := p.try(call, f)
	if made != call {
		made, r = p.try(call, f) // Giving up would leak.
	}
	if err := p.check(made, r); p.loss() == nil {
		return err
	}
	return nil
}

// check returns the error for a result, which is the first cause if the context is lost.
func (p *primary) check(call string, r cu.Result) error {
	switch {
	case r == cu.Success:
		return nil
	case r.Sticky():
		return p.lose(r)
	}
	if err := p.loss(); err != nil {
		return err
	}
	return failure(p.api, call, r)
}

// lose does not name the call that gave r, as the cause is earlier work on the device.
func (p *primary) lose(r cu.Result) error {
	err := fmt.Errorf("the GPU has failed and cannot be used any more: %s", p.api.Describe(r))
	p.lost.CompareAndSwap(nil, &err)
	return p.loss()
}

func (p *primary) loss() error {
	if err := p.lost.Load(); err != nil {
		return *err
	}
	return nil
}

// retain adds a reference to a context that has one already.
func (p *primary) retain() error {
	_, r := p.api.RetainPrimary(p.id)
	return p.check("cuDevicePrimaryCtxRetain", r)
}

// release drops a reference. With the last one in the process the driver frees all that the context has.
func (p *primary) release() error {
	if r := p.api.ReleasePrimary(p.id); r != cu.Success && !r.Sticky() {
		return failure(p.api, "cuDevicePrimaryCtxRelease", r)
	}
	return nil
}
