package cuda_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"unsafe"
	"weak"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// onEachDriver runs a test under each way in which a driver may treat registrations.
func onEachDriver(t *testing.T, test func(*rig, standin.CUDA)) {
	for name, machine := range map[string]standin.CUDA{
		"plain":         {},
		"aliased":       {AliasRegistered: true},
		"rounded":       {RoundRanges: true},
		"no page twice": {RefuseSharedPages: true},
	} {
		machine.GPUs = 2
		t.Run(name, func(t *testing.T) { on(t, machine, func(r *rig) { test(r, machine) }) })
	}
}

func (r *rig) mapIn(d *target.Device, x []byte) {
	r.Helper()
	r.ok(d.Enter(target.Slice(target.To, x)))
	r.holds(rtl.Ptr(raw.Address(target.MappedSlice(d, x))), x)
}

// mapOut checks that the data comes back.
func (r *rig) mapOut(d *target.Device, x []byte) {
	r.Helper()
	want := bytes.Clone(x)
	clear(x)
	r.ok(d.Exit(target.Slice(target.From, x)))
	if !bytes.Equal(x, want) {
		r.Errorf("%d bytes have not come back", len(x))
	}
}

func TestMappingRegistersAsTheModeSays(t *testing.T) {
	on(t, standin.CUDA{}, func(r *rig) {
		for _, mode := range []envcfg.LockMode{envcfg.LockOff, envcfg.LockOn, envcfg.LockMandatory} {
			r.settings.LockMapped = mode
			d, x := r.device(r.runtime(), 0), pages(16)[1:]
			r.mapIn(d, x)
			if r.cu.Locked(x) != (mode != envcfg.LockOff) {
				r.Errorf("in the mode %v mapped memory is registered: %v", mode, r.cu.Locked(x))
			}
			r.mapOut(d, x)
			if r.live("lock") != 0 {
				r.Errorf("the mode %v leaves %q", mode, r.cu.Live())
			}
			if mode == envcfg.LockOff {
				continue
			}
			r.cu.Fail("cuMemHostRegister_v2", 1, unknownError)
			err := d.Enter(target.Slice(target.To, x))
			if mode == envcfg.LockMandatory {
				fails(r, err, rtl.ErrLockFailed, "cuMemHostRegister")
			} else {
				r.ok(err)
				r.mapOut(d, x)
			}
		}
	})
}

func TestHalosOverlapBetweenDevicesAndRuntimes(t *testing.T) {
	onEachDriver(t, func(r *rig, _ standin.CUDA) {
		r.settings.LockMapped = envcfg.LockMandatory
		rt, x := r.runtime(), pages(40)
		first, second, other := r.device(rt, 0), r.device(rt, 1), r.device(r.runtime(), 0)
		left, right, nested := x[8:20*page+8], x[10*page+100:], x[8:10*page]
		r.mapIn(first, left)
		r.mapIn(second, right)
		r.mapIn(other, nested)
		r.mapOut(first, left)
		if !r.cu.Locked(nested) || !r.cu.Locked(x[21*page:]) {
			r.Errorf("one device has taken the others' registrations: %q", r.cu.Live())
		}
		r.mapOut(second, right)
		r.mapOut(other, nested)
		if r.live("lock") != 0 {
			r.Errorf("these are left: %q", r.cu.Live())
		}
	})
}

func TestBuffersShareAPage(t *testing.T) {
	onEachDriver(t, func(r *rig, machine standin.CUDA) {
		r.settings.LockMapped = envcfg.LockMandatory
		d, x := r.device(r.runtime(), 0), pages(12)
		a, b := x[:6*page+100], x[6*page+100:]
		r.mapIn(d, a)
		r.mapIn(d, b)
		r.mapOut(d, a)
		if !r.cu.Locked(x[7*page:]) || !machine.RefuseSharedPages && !r.cu.Locked(b) {
			r.Errorf("the second buffer is not registered: %q", r.cu.Live())
		}
		r.mapOut(d, b)
	})
}

func TestApplicationsMemoryIsLeftAlone(t *testing.T) {
	onEachDriver(t, func(r *rig, _ standin.CUDA) {
		r.settings.LockMapped = envcfg.LockMandatory
		rt := r.runtime()
		d, registered, allocated := r.device(rt, 0), pages(16), r.cu.AppAlloc(16*page)
		r.cu.AppLock(registered)
		managed, err := target.Allocate[byte](r.device(rt, 1), target.SharedMemory, 16*page)
		r.ok(err)
		calls := r.calls(func() {
			for _, x := range [][]byte{registered[100:], allocated[100:], managed[100:]} {
				r.mapIn(d, scramble(x))
				if len(d.Pinned()) != 1 || !d.Pinned()[0].External {
					r.Errorf("the pinned memory is %+v", d.Pinned())
				}
				r.mapOut(d, x)
			}
		})
		if calls["cuMemHostRegister_v2"]+calls["cuMemHostUnregister"] != 0 {
			r.Errorf("the calls were %v", calls)
		}
		r.cu.AppUnlock(registered)
		r.cu.AppFree(allocated)
	})
}

func TestRangeThatTheApplicationHasPartlyRegistered(t *testing.T) {
	onEachDriver(t, func(r *rig, _ standin.CUDA) {
		x := pages(32)
		theirs := x[9*page+8 : 20*page+8]
		r.cu.AppLock(theirs)
		for _, mode := range []envcfg.LockMode{envcfg.LockOff, envcfg.LockMandatory} {
			r.settings.LockMapped = mode
			d := r.device(r.runtime(), 0)
			r.mapIn(d, x)
			if mode == envcfg.LockMandatory && !(r.cu.Locked(x[:page]) && r.cu.Locked(x[21*page:])) {
				r.Errorf("the rest is not registered: %q", r.cu.Live())
			}
			r.mapOut(d, x)
		}
		d := r.open(0)
		r.roundTrip(r.queue(d), r.alloc(d, rtl.DeviceMemory, len(x)), x[10*page:])
		r.cu.AppUnlock(theirs)
	})
}

func TestRegistrationOutlivesItsDeviceUnderAnothersCopy(t *testing.T) {
	on(t, standin.CUDA{GPUs: 2}, func(r *rig) {
		owner, err := r.plugin().Open(0)
		r.ok(err)
		d, x := r.open(1), pages(8)
		q, p := r.queue(d), r.alloc(d, rtl.DeviceMemory, len(x))
		_, err = owner.(driver).Lock(x)
		r.ok(err)
		r.cu.Hold()
		r.ok(q.Upload(p, pageable(x)))
		r.ok(errors.Join(owner.(driver).Unlock(x), owner.Close()))
		if !r.cu.Locked(x) {
			r.Error("the registration has gone under a pending copy")
		}
		r.cu.Release()
		r.wait(q)
		if r.cu.Locked(x) {
			r.Error("the registration has outlived the copy")
		}
		r.holds(p, x)
	})
}

func TestLockGivesTheDevicesAddress(t *testing.T) {
	for _, aliased := range []bool{false, true} {
		t.Run(fmt.Sprint("aliased=", aliased), func(t *testing.T) {
			on(t, standin.CUDA{AliasRegistered: aliased}, func(r *rig) {
				d, x := r.open(0), pages(1)[8:]
				q := r.queue(d)
				p, err := d.Lock(x)
				r.ok(err)
				r.ok(q.Fill(p+1, 'x', 2))
				r.wait(q)
				if string(x[1:3]) != "xx" || (uintptr(p) != raw.Address(x)) != aliased {
					r.Errorf("memory at %p is locked at %#x, and has %q", x, p, x[1:3])
				}
				r.ok(d.Unlock(x))
			})
		})
	}
}

func TestLockAcrossUnrelatedAddressesHasNone(t *testing.T) {
	on(t, standin.CUDA{GPUs: 2, AliasRegistered: true}, func(r *rig) {
		rt, x := r.runtime(), pages(1)
		for i, part := range [][]byte{x[:100], x[50:150]} {
			if locked, err := target.Lock(r.device(rt, i), part); err != nil || (locked == nil) != (i == 1) {
				r.Errorf("lock %d gives %p, %v", i, locked, err)
			}
		}
	})
}

func TestConstantIsRegisteredReadOnly(t *testing.T) {
	on(t, standin.CUDA{}, func(r *rig) {
		const text = "in a page that the host cannot write"
		d, x := r.open(0), raw.View(unsafe.Pointer(unsafe.StringData(text)), uintptr(len(text)))
		_, err := d.Lock(x)
		r.ok(err)
		if !r.cu.Locked(x) || r.cu.Calls("cuMemHostRegister_v2") != 2 {
			r.Errorf("after %d calls there is %q", r.cu.Calls("cuMemHostRegister_v2"), r.cu.Live())
		}
		r.ok(d.Unlock(x))
	})
}

func TestRegistrationThatALostContextKeepsIsNeverTrusted(t *testing.T) {
	on(t, standin.CUDA{GPUs: 2}, func(r *rig) {
		lost, sound, x := r.open(0), r.open(1), scramble(make([]byte, mib))
		_, err := lost.Lock(x)
		r.ok(err)
		q := r.queue(lost)
		r.cu.StickyError(illegalAddress)
		r.ok(q.Fill(r.alloc(lost, rtl.DeviceMemory, 1), 0, 1))
		fails(r, q.Wait(context.Background()), nil, "ILLEGAL_ADDRESS")
		r.ok(lost.Unlock(x))
		fails(r, lost.Unlock(x), rtl.ErrNotLocked)
		if _, found, err := sound.FindPinned(x); found || err != nil || !r.cu.Locked(x) {
			r.Errorf("registered: %v; taken for the application's: %v, %v", r.cu.Locked(x), found, err)
		}
		r.roundTrip(r.queue(sound), r.alloc(sound, rtl.DeviceMemory, len(x)), x)
		object := weak.Make(&x[0])
		runtime.GC()
		if object.Value() == nil {
			r.Error("memory that is still registered has been collected")
		}
	})
}
