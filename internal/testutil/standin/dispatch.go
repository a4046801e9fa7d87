package standin

import (
	"bytes"
	"structs"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
	"github.com/omptarget-go/omptarget/internal/base/raw"
)

// A Dispatch is a launch that has passed the stand-in's checks.
type Dispatch struct {
	Kernel         string
	Packet         []byte // the AQL packet; nil on CUDA
	Args           []byte // the explicit arguments
	Teams, Threads [3]uint32
	Shared         uint32 // bytes of dynamic shared memory
}

// dispatch is the struct of that name in core/core.h.
type dispatch struct {
	_                    structs.HostLayout
	kernel               uintptr
	packet               *[64]byte
	args                 uintptr
	argsSize, sharedSize uint32
	teams, threads       [3]uint32
}

var (
	onDispatch       atomic.Pointer[func(Dispatch) error]
	dispatchCallback = sync.OnceValue(func() uintptr { return dynlib.Callback(execute) })
)

func execute(c *dispatch) (ok bool) {
	d := Dispatch{
		Kernel: dynlib.String(c.kernel), Args: bytes.Clone(raw.Bytes(c.args, uintptr(c.argsSize))),
		Teams: c.teams, Threads: c.threads, Shared: c.sharedSize,
	}
	if c.packet != nil {
		d.Packet = bytes.Clone(c.packet[:])
	}
	return (*onDispatch.Load())(d) == nil
}

// OnDispatch has f run each kernel in place of its host function, one at a time
// and on a thread of the stand-in's. It reaches device memory through [Driver.Read]
// and [Driver.Write]. An error is a trap in the kernel. nil brings the host functions back.
func (d *Driver) OnDispatch(f func(Dispatch) error) {
	var callback uintptr
	if f != nil {
		onDispatch.Store(&f)
		callback = dispatchCallback()
	}
	d.control("on_dispatch").Call(callback)
}
