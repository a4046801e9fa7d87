package cuda

import (
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/plugins/cuda/internal/cu"
)

// A primary is a GPU's primary context. It is valid as long as someone has retained it.
type primary struct {
	api     *cu.API
	id      cu.Device
	context cu.Context
	lost    atomic.Pointer[error] // the first sticky error, or nil
}

// A binding lasts as long as a goroutine is locked to its thread and has the context current there.
type binding struct {
	api    *cu.API
	pushed bool // Another context was current, and must be restored.
}

// bind locks the goroutine to its thread and makes the context current there. It has to ask the driver
// for the current context each time, because goroutines change threads and other code shares them.
// If another context was current, the binding's end restores it. A thread that had none keeps this one.
// If r is not Success, call names the driver call that has failed, and there is no binding.
func (p *primary) bind() (b binding, call string, r cu.Result) {
	runtime.LockOSThread()
	b.api = p.api
	current, r := p.api.CurrentContext()
	switch {
	case r != cu.Success:
		call = "cuCtxGetCurrent"
	case current == 0:
		call, r = "cuCtxSetCurrent", p.api.SetContext(p.context)
	case current != p.context:
		call, r = "cuCtxPushCurrent", p.api.PushContext(p.context)
		b.pushed = true
	}
	if r != cu.Success {
		runtime.UnlockOSThread()
	}
	return b, call, r
}

func (b binding) end() {
	if b.pushed && b.api.PopContext() != cu.Success {
		b.api.PopContext() // If that fails too, the next bind copes with whatever is current.
	}
	runtime.UnlockOSThread()
}

// try calls f with the context current, even if the context is lost. It returns the result with the name
// of the driver call that gave it. That name is not call if making the context current has failed.
func (p *primary) try(call string, f func() cu.Result) (string, cu.Result) {
	b, failed, r := p.bind()
	if r != cu.Success {
		return failed, r
	}
	defer b.end()
	return call, f()
}

// do calls f with the context current, unless the context is lost. The result is f's own, or Success
// if f was not called. The error covers both cases.
func (p *primary) do(call string, f func() cu.Result) (cu.Result, error) {
	if err := p.lostError(); err != nil {
		return cu.Success, err
	}
	made, r := p.try(call, f)
	if made != call {
		return cu.Success, p.check(made, r)
	}
	return r, p.check(call, r)
}

// run is do for callers that need only the error.
func (p *primary) run(call string, f func() cu.Result) error {
	_, err := p.do(call, f)
	return err
}

// cleanUp is run for a call that releases a resource. It reports no error if the context is lost: the
// loss has been reported already, and the driver frees all of a context's resources when it destroys it.
func (p *primary) cleanUp(call string, f func() cu.Result) error {
	made, r := p.try(call, f)
	if made != call {
		made, r = p.try(call, f) // The context could not be made current. Try once more, or the resource leaks.
	}
	if err := p.check(made, r); p.lostError() == nil {
		return err
	}
	return nil
}

// check returns the error for a result. If the context is lost, that is the error that lost it.
func (p *primary) check(call string, r cu.Result) error {
	switch {
	case r == cu.Success:
		return nil
	case r.Sticky():
		return p.markLost(r)
	}
	if err := p.lostError(); err != nil {
		return err
	}
	return failure(p.api, call, r)
}

// markLost records that r has ruined the context. The error does not name the call that returned r,
// because the cause is earlier work on the device.
func (p *primary) markLost(r cu.Result) error {
	err := fmt.Errorf("the GPU has failed and cannot be used any more: %s", p.api.Describe(r))
	p.lost.CompareAndSwap(nil, &err)
	return p.lostError()
}

// lostError returns the error that has ruined the context, or nil.
func (p *primary) lostError() error {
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

// release drops a reference. With the last reference in the process, the driver frees all of the context's resources.
func (p *primary) release() error {
	if r := p.api.ReleasePrimary(p.id); r != cu.Success && !r.Sticky() {
		return failure(p.api, "cuDevicePrimaryCtxRelease", r)
	}
	return nil
}
