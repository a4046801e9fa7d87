package amdgpu

import (
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/omptarget-go/omptarget/internal/base/interval"
	"github.com/omptarget-go/omptarget/rtl"
)

// A device is an open GPU.
//
// Its locks are taken in the order blitMu, mu. No other lock is held together with either.
type device struct {
	*gpu
	plugin    *plugin
	transfers rtl.TransferPolicy

	memoryMu sync.Mutex // guards memory
	memory   interval.Map[allocation]

	blitMu sync.Mutex // held by engine.Copy, so that no more than maxBlits copies become pending

	// mu guards the fields below, and all of the device's engines, operations, markers and rings.
	// Nothing waits for the GPU while holding it.
	mu       sync.Mutex
	ops      []*op // all that the device has made
	idle     []*op // those without a reference, for reuse
	blits    []*op // the pending copies within the device, oldest first
	buffers  buffers
	rings    []*ring
	nextRing int
	halted   bool // The GPU is lost, and its rings have been stopped.
}

// The runtime would silently do without an optional interface that a type failed to implement.
var (
	_ interface {
		rtl.HostLocker
		rtl.Loader
	} = (*device)(nil)
	_ interface {
		rtl.Recorder
		rtl.RectCopier
		rtl.PeerCopier
		rtl.Filler
		rtl.Interoper
	} = (*queue)(nil)
)

func openDevice(p *plugin, g *gpu) (*device, error) {
	if err := g.lost(); err != nil {
		return nil, err
	}
	d := &device{gpu: g, plugin: p}
	d.transfers.Locks, d.transfers.Locker, d.transfers.Memory = &locks, pinner{g.system}, d
	d.transfers.LockFrom = uintptr(min(max(p.cfg.AMDGPULockFrom, 1), math.MaxInt))
	d.buffers.pool = &g.kernarg
	for range p.cfg.AMDGPUSignals {
		if err := d.addOp(); err != nil {
			return nil, errors.Join(fmt.Errorf("cannot open %s: %w", g.info.UID, err), d.release())
		}
	}
	addOpenDevice(d)
	return d, nil
}

func (d *device) NewQueue() (rtl.Queue, error) { return d.newQueue(), nil }

func (d *device) Close() error {
	return errors.Join(d.transfers.Close(), d.release(), d.plugin.closed())
}

// release destroys the rings, signals and kernarg buffers that the device's queues have shared.
func (d *device) release() error {
	if d.lost() != nil {
		// Work that will never end still refers to the rings, signals and buffers. The device
		// stays in openDevices, which keeps the host memory of that work alive.
		d.mu.Lock()
		defer d.mu.Unlock()
		d.halt()
		return nil
	}
	removeOpenDevice(d)
	d.mu.Lock()
	defer d.mu.Unlock()
	var errs []error
	for _, r := range d.rings {
		errs = append(errs, r.Destroy())
	}
	for _, o := range d.ops {
		errs = append(errs, o.signal.Destroy())
	}
	d.rings, d.ops, d.idle = nil, nil, nil
	return errors.Join(append(errs, d.buffers.free())...)
}
