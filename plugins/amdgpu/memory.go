package amdgpu

import (
	"errors"
	"fmt"
	"slices"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/hsa"
	"github.com/omptarget-go/omptarget/rtl"
)

// An allocation is a result of Alloc that comes from a pool.
type allocation struct {
	pool         *pool
	peersAllowed bool // All GPUs that the pool allows have been given access.
}

func (d *device) Alloc(kind rtl.Kind, size uintptr) (rtl.Ptr, error) {
	if err := d.lost(); err != nil {
		return 0, err
	}
	p, err := d.alloc(kind, size)
	if err != nil {
		return 0, fmt.Errorf("cannot allocate %v of %v memory: %w", envcfg.Bytes(size), kind, err)
	}
	return rtl.Ptr(p), nil
}

func (d *device) alloc(kind rtl.Kind, size uintptr) (uintptr, error) {
	if kind == rtl.SharedMemory && d.system.svm {
		return allocSVM(d.system.gpuAgents, size)
	}
	from := &d.host
	if kind == rtl.DeviceMemory {
		from = &d.device
	}
	// Giving other GPUs access to this GPU's own memory is slow, so that is left to the first copy that needs it.
	a := allocation{pool: from, peersAllowed: from.owner != d.agent}
	p, err := from.allocate(size, a.peersAllowed)
	if err != nil {
		return 0, err
	}
	d.memoryMu.Lock()
	defer d.memoryMu.Unlock()
	d.memory.Insert(p, p+size, a)
	return p, nil
}

func (d *device) Free(kind rtl.Kind, p rtl.Ptr, size uintptr) error {
	if usedByStuckCopy(uintptr(p), size) {
		return nil
	}
	if kind == rtl.SharedMemory && d.system.svm {
		return freeSVM(uintptr(p))
	}
	d.memoryMu.Lock()
	it := d.memory.At(uintptr(p))
	known := it != nil && it.Begin == uintptr(p)
	if known {
		d.memory.Delete(uintptr(p))
	}
	d.memoryMu.Unlock()
	if !known {
		return fmt.Errorf("%#x is %w", p, rtl.ErrNotAllocated)
	}
	return hsa.Free(uintptr(p))
}

// allocate returns memory that the pool's owner can reach. If open is set, so can all GPUs in p.allowed.
func (p *pool) allocate(size uintptr, open bool) (uintptr, error) {
	address, err := p.handle.Allocate(size)
	if err == nil && open {
		err = hsa.AllowAccess(p.allowed, address)
		if err != nil {
			err = errors.Join(err, hsa.Free(address))
		}
	}
	if errors.Is(err, hsa.OutOfResources) || errors.Is(err, hsa.InvalidAllocation) {
		err = fmt.Errorf("%w: %w", rtl.ErrOutOfMemory, err)
	}
	return address, err
}

// allowPeer lets another GPU reach the allocation that holds p, and reports whether it can.
func (d *device) allowPeer(peer hsa.Agent, p rtl.Ptr) bool {
	if _, ok := findSVM(uintptr(p)); ok || peer == d.agent {
		return true
	}
	d.memoryMu.Lock()
	defer d.memoryMu.Unlock()
	it := d.memory.At(uintptr(p))
	if it == nil || !slices.Contains(it.Value.pool.allowed, peer) {
		return false
	}
	if !it.Value.peersAllowed {
		it.Value.peersAllowed = hsa.AllowAccess(it.Value.pool.allowed, it.Begin) == nil
	}
	return it.Value.peersAllowed
}
