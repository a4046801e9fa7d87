package cuda

import (
	"errors"
	"fmt"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/plugins/cuda/internal/cu"
	"github.com/omptarget-go/omptarget/rtl"
)

// locks lists the host memory that any device has registered, which is CUDA's word for locking it
// with cuMemHostRegister. All devices share the table, because a registration is valid in all
// contexts.
var locks rtl.LockTable

func (d *device) Lock(host []byte) (rtl.Ptr, error) {
	if err := d.lostError(); err != nil {
		return 0, err
	}
	return locks.Lock(d.policy.Locker, host)
}

func (d *device) Unlock(host []byte) error { return locks.Unlock(host) }

func (d *device) FindPinned(host []byte) (rtl.PinnedRegion, bool, error) {
	return locks.FindPinned(d.policy.Locker, host)
}

// A registrar is the [rtl.HostLocker] for the lock table. It makes the driver's calls for pinned memory.
type registrar struct{ *primary }

// Lock registers host. It retains the context until Unlock, because a registration ends with the
// context that made it, and another device may go on using the registration after this one has
// closed.
func (g registrar) Lock(host []byte) (rtl.Ptr, error) {
	if err := g.retain(); err != nil {
		return 0, err
	}
	begin, size := raw.Address(host), uintptr(len(host))
	r, err := g.do("cuMemHostRegister", func() cu.Result {
		r := g.api.Register(begin, size, false)
		// The driver answers ErrInvalidValue for pages that the host cannot write, such as a string
		// constant's. Try to register them as read-only.
		if r == cu.ErrInvalidValue && g.api.Register(begin, size, true) == cu.Success {
			return cu.Success
		}
		return r
	})
	if r == cu.ErrHostMemoryAlreadyPinned {
		err = fmt.Errorf("%w: %w", rtl.ErrLockOverlap, err)
	}
	if err != nil {
		return 0, errors.Join(err, g.release())
	}
	var device cu.DevicePtr
	err = g.run("cuMemHostGetDevicePointer", func() (r cu.Result) {
		device, r = g.api.DevicePointer(begin)
		return r
	})
	if err != nil {
		return 0, errors.Join(err, g.Unlock(host))
	}
	return rtl.Ptr(device), nil
}

// Unlock returns [errors.ErrUnsupported] if the context is lost and has kept the registration. Other GPUs
// still see that registration, so the lock table must keep the memory alive.
func (g registrar) Unlock(host []byte) error {
	unregistered := false
	err := g.cleanUp("cuMemHostUnregister", func() cu.Result {
		r := g.api.Unregister(raw.Address(host))
		unregistered = r == cu.Success
		return r
	})
	err = errors.Join(err, g.release())
	if err == nil && !unregistered {
		return errors.ErrUnsupported
	}
	return err
}

// FindPinned also reports managed memory, which cannot be registered and need not be.
func (g registrar) FindPinned(host []byte) (rtl.PinnedRegion, bool, error) {
	at := raw.Address(host)
	var info cu.PointerInfo
	err := g.run("cuPointerGetAttributes", func() (r cu.Result) {
		info, r = g.api.PointerInfo(at)
		return r
	})
	if err != nil || info.Type != cu.MemoryHost && !info.Managed {
		return rtl.PinnedRegion{}, false, err
	}
	device := uintptr(info.Device)
	if device == 0 { // Kernels cannot reach the memory, but copies can, through its host address.
		device = at
	}
	// If the host's and the device's addresses differ, the manual does not say which kind info.Start is. Try both.
	offset := at - info.Start
	if offset >= info.Size {
		offset = device - info.Start
	}
	if offset >= info.Size {
		return rtl.PinnedRegion{}, false, nil
	}
	return rtl.PinnedRegion{Host: at - offset, Size: info.Size, Device: rtl.Ptr(device - offset)}, true, nil
}
