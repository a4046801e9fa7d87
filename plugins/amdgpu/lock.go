package amdgpu

import (
	"errors"
	"fmt"
	"slices"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/hsa"
	"github.com/omptarget-go/omptarget/rtl"
)

// locks owns every lock that the plugin takes. ROCr's locks are process-wide, and two locks that
// start at the same address can never be undone.
var locks rtl.LockTable

func (d *device) Lock(host []byte) (rtl.Ptr, error) {
	if err := d.lost(); err != nil {
		return 0, err
	}
	return locks.Lock(pinner{d.system}, host)
}

func (d *device) Unlock(host []byte) error { return locks.Unlock(host) }

func (d *device) FindPinned(host []byte) (rtl.PinnedRegion, bool, error) {
	return locks.FindPinned(pinner{d.system}, host)
}

// A pinner is the [rtl.HostLocker] for the lock table. A lock may outlast the device that took it, but only
// while another device uses the lock, and that device's plugin keeps the library running.
type pinner struct{ *system }

func (pinner) Lock(host []byte) (rtl.Ptr, error) {
	if err := lossOf(everyGPU); err != nil {
		return 0, err
	}
	// Memory from a pool is refused, because its later unlock would take it away from the GPUs that can reach it.
	switch info, err := hsa.Pointer(raw.Address(host)); {
	case err != nil:
		return 0, err
	case info.Type == hsa.PoolPointer:
		return 0, errPoolMemory
	}
	p, err := hsa.Lock(host)
	if err != nil && isReadOnly(raw.Address(host)) { // A string constant must be mappable even in the mode mandatory.
		return 0, errors.ErrUnsupported
	} else if err != nil {
		return 0, fmt.Errorf("%d bytes at %#x: %w", len(host), raw.Address(host), err)
	}
	return rtl.Ptr(p), nil
}

var errPoolMemory = errors.New("it comes from an HSA memory pool, and is not host memory that all GPUs may use")

func (pinner) Unlock(host []byte) error {
	if usedByStuckCopy(raw.Address(host), uintptr(len(host))) {
		return errors.ErrUnsupported // The lock must stay.
	}
	return hsa.Unlock(host)
}

// FindPinned cannot see the application's locks where ROCr makes them through SVM. There
// an unlock does nothing, so locking such memory again is harmless.
func (s pinner) FindPinned(host []byte) (rtl.PinnedRegion, bool, error) {
	address := raw.Address(host)
	if r, ok := findSVM(address); ok {
		return r, true, nil
	}
	info, err := hsa.Pointer(address)
	// ROCr also finds a lock by the GPUs' address for it. Such an address is not host memory, so check the range.
	if err != nil || info.HostBase == 0 || address-info.HostBase >= info.Size {
		return rtl.PinnedRegion{}, false, err
	}
	found := info.Type == hsa.LockedPointer
	// Device memory has a host base as well, so only its owner tells it from host memory.
	if info.Type == hsa.PoolPointer && slices.Contains(s.cpuAgents, info.Owner) {
		allowed, err := hsa.Allowed(address)
		if err != nil {
			return rtl.PinnedRegion{}, false, err
		}
		found = !slices.ContainsFunc(s.gpuAgents, func(a hsa.Agent) bool { return !slices.Contains(allowed, a) })
	}
	if !found {
		return rtl.PinnedRegion{}, false, nil
	}
	return rtl.PinnedRegion{Host: info.HostBase, Size: info.Size, Device: rtl.Ptr(info.AgentBase)}, true, nil
}
