package cuda

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/plugins/cuda/internal/cu"
	"github.com/omptarget-go/omptarget/rtl"
)

// A device is an open GPU.
type device struct {
	*primary
	card   card
	policy rtl.TransferPolicy

	// spinSlots is how many more goroutines may wait inside the driver. Such a wait spins, and so
	// occupies a core.
	spinSlots atomic.Int32

	stackMu sync.Mutex     // held while the context's stack limit is raised
	stack   atomic.Uintptr // the bytes of stack that each GPU thread is known to have

	mu      sync.Mutex             // guards the fields below
	markers []*marker              // released markers, for reuse
	peers   map[cu.Device]*primary // the contexts that enablePeerAccess has been given
}

var _ interface {
	rtl.Driver
	rtl.Locker
	rtl.PinFinder
	rtl.Loader
} = (*device)(nil)

// open retains the GPU's primary context. It leaves the context's flags alone, since other
// libraries share the context. Copies of pageable memory that are smaller than stageFrom are left
// to the driver, without this plugin's staging.
func open(api *cu.API, c card, stageFrom envcfg.Bytes) (rtl.Driver, error) {
	handle, r := api.RetainPrimary(c.id)
	if r != cu.Success {
		return nil, failure(api, "cuDevicePrimaryCtxRetain", r)
	}
	d := &device{primary: &primary{api: api, id: c.id, context: handle}, card: c, peers: map[cu.Device]*primary{}}
	d.policy = rtl.TransferPolicy{Locks: &locks, Locker: registrar{d.primary}, Memory: d,
		DirectBelow: uintptr(min(max(stageFrom, 1), math.MaxInt))}
	d.spinSlots.Store(int32(max(1, runtime.GOMAXPROCS(0)/2)))
	return d, nil
}

func (d *device) Close() error {
	err := d.policy.Close()
	for _, m := range d.markers {
		err = errors.Join(err, d.cleanUp("cuEventDestroy", func() cu.Result { return d.api.DestroyEvent(m.event) }))
	}
	d.markers = nil
	return errors.Join(err, d.release())
}

// onHost reports whether memory of that kind is allocated as pinned host memory. SharedMemory is
// normally CUDA's managed memory. But on a GPU where the host must not touch managed memory while a
// kernel runs, it is pinned host memory too.
func (d *device) onHost(kind rtl.Kind) bool {
	return kind == rtl.HostMemory || kind == rtl.SharedMemory && !d.card.managed
}

func (d *device) Alloc(kind rtl.Kind, size uintptr) (rtl.Ptr, error) {
	call, alloc := "cuMemAlloc", (*cu.API).Alloc
	if d.onHost(kind) {
		call, alloc = "cuMemHostAlloc", (*cu.API).AllocHost
	} else if kind == rtl.SharedMemory {
		call, alloc = "cuMemAllocManaged", (*cu.API).AllocManaged
	}
	var p cu.DevicePtr
	r, err := d.do(call, func() (r cu.Result) {
		p, r = alloc(d.api, size)
		return r
	})
	// The size is the only argument that can be invalid, so ErrInvalidValue means that it is too
	// large.
	if r == cu.ErrOutOfMemory || r == cu.ErrInvalidValue {
		err = fmt.Errorf("%w: %w", rtl.ErrOutOfMemory, err)
	}
	if err != nil {
		return 0, err
	}
	return rtl.Ptr(p), nil
}

func (d *device) Free(kind rtl.Kind, p rtl.Ptr, _ uintptr) error {
	if d.onHost(kind) {
		return d.cleanUp("cuMemFreeHost", func() cu.Result { return d.api.FreeHost(cu.DevicePtr(p)) })
	}
	return d.cleanUp("cuMemFree", func() cu.Result { return d.api.Free(cu.DevicePtr(p)) })
}

// enablePeerAccess lets copies from peer go straight across the bus, if the hardware allows. It
// ignores failures: without peer access the driver copies through the host, and
// cuCtxEnablePeerAccess also fails if another library has enabled the access already.
func (d *device) enablePeerAccess(peer *primary) {
	d.mu.Lock()
	known := d.peers[peer.id] == peer
	d.peers[peer.id] = peer
	d.mu.Unlock()
	if known {
		return
	}
	if can, r := d.api.CanAccessPeer(d.id, peer.id); can && r == cu.Success {
		_ = d.run("cuCtxEnablePeerAccess", func() cu.Result { return d.api.EnablePeerAccess(peer.context) })
	}
}
