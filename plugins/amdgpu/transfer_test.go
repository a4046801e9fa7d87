package amdgpu_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/hsa"
	"github.com/omptarget-go/omptarget/rtl"
)

func onEachLock(t *testing.T, body func(*rig, standin.LockMode)) {
	for _, implementation := range standin.LockModes {
		t.Run(fmt.Sprint(implementation), func(t *testing.T) {
			on(t, standin.ROCr{GPUs: 2, Lock: implementation}, func(r *rig) { body(r, implementation) })
		})
	}
}

// A path is what the driver has seen of a copy.
type path struct {
	Locks, Unlocks int
	Staged         bool // the source was read before the GPU ran
}

// upload enqueues a copy of data while the device is held, and reports which path the copy has taken.
func (r *rig) upload(q rtl.Queue, there rtl.Ptr, data []byte) (p path) {
	r.Helper()
	copy(data, random(len(data)))
	first := data[0]
	calls := r.during(func() {
		r.Hold()
		r.ok(q.Upload(there, pageable(data)))
		data[0]++
		r.Release()
		r.wait(q)
	})
	got := r.peek(there, len(data))
	r.sameBytes("the upload", got[1:], data[1:])
	return path{calls[lockCall], calls[unlockCall], got[0] == first}
}

// The behaviour of LLVM's D115279.
func TestCopiesTakeThreePaths(t *testing.T) {
	onEachLock(t, func(r *rig, _ standin.LockMode) {
		there, q := r.alloc(3*mib), r.queue()
		same(r, "a small copy", r.upload(q, there, make([]byte, mib-1)), path{Staged: true})
		same(r, "a large copy", r.upload(q, there, make([]byte, mib)), path{Locks: 1, Unlocks: 1})

		r.HSA.Fail(lockCall, 1, 0x1008)
		same(r, "a large copy that cannot lock", r.upload(q, there, make([]byte, 3*mib)), path{Locks: 1, Staged: true})

		locked, locker := make([]byte, 2*mib), r.gpu(0).(rtl.Locker)
		_, err := locker.Lock(locked[:mib+100])
		r.ok(err)
		same(r, "a copy from the middle of a lock", r.upload(q, there, locked[50:][:mib]), path{})
		same(r, "a copy that reaches out of a lock", r.upload(q, there, locked[mib:][:200]), path{})
		r.ok(locker.Unlock(locked[:mib+100]))

		r.HSA.Fail(copyCall, 1, 0x1008)
		r.fails(q.Download(pageable(locked), there), nil, copyCall)
		r.wait(q)
		same(r, "locks after a copy that failed", r.live("lock"), 0)
	})
}

func TestLockingForACopyCanBeTurnedOff(t *testing.T) {
	on(t, standin.ROCr{}, func(r *rig) {
		r.cfg.AMDGPULockFrom = envcfg.Unlimited
		there := r.alloc(3 * mib)
		same(r, "a large copy", r.upload(r.queue(), there, make([]byte, 3*mib)), path{Staged: true})
	})
}

// The behaviour of LLVM's D115279, as its reviewers asked for it.
func TestApplicationKeepsItsLock(t *testing.T) {
	onEachLock(t, func(r *rig, implementation standin.LockMode) {
		r.cfg.LockMapped = envcfg.LockMandatory
		d, _ := r.device(0)
		there, q, data := r.alloc(4*mib), r.queue(), make([]byte, 4*mib)
		theirs := data[:2*mib]
		r.AppLock(theirs)

		want := path{Locks: 1, Unlocks: 1} // Where the driver hides a lock, an unlock does nothing.
		if implementation == standin.LockUserptr {
			want = path{}
		}
		same(r, "a copy of all", r.upload(q, there, theirs), want)
		same(r, "a copy of the start", r.upload(q, there, theirs[:mib]), want)
		same(r, "a copy of the middle", r.upload(q, there, theirs[333:][:mib]), want)
		same(r, "a copy of more", r.upload(q, there, data).Staged, false)
		pinned, err := d.DataMapped(theirs[:1000])
		r.ok(err)
		r.ok(d.DataUnmapped(theirs[:1000], pinned))

		if implementation == standin.LockUserptr && !r.Locked(theirs) {
			r.Error("the lock is gone")
		}
		r.AppUnlock(theirs)
	})
}

// The behaviour of LLVM's D138389.
func TestPointerIntoAHostAllocationIsRecognised(t *testing.T) {
	on(t, standin.ROCr{GPUs: 2}, func(r *rig) {
		there, q, finder := r.alloc(2*mib), r.queue(), r.gpu(0).(rtl.PinFinder)
		theirs := r.AppAlloc(3 * mib)
		defer r.AppFree(theirs)
		for _, whole := range [][]byte{theirs, raw.Bytes(r.allocOn(1, rtl.HostMemory, 3*mib), 3*mib)} {
			region, found, err := finder.FindPinned(whole[4321:])
			r.ok(err)
			same(r, "found", found, true)
			same(r, "the region", region, rtl.PinnedRegion{Host: raw.Address(whole), Size: 3 * mib, Device: rtl.Ptr(raw.Address(whole))})
			same(r, "a small copy", r.upload(q, there, whole[4321:][:10]), path{})
			same(r, "a large copy", r.upload(q, there, whole[4321:][:2*mib]), path{})
		}
	})
}

func TestOnlyHostMemoryCountsAsPinned(t *testing.T) {
	on(t, standin.ROCr{}, func(r *rig) {
		d := r.gpu(0).(rtl.HostLocker)
		theirs := make([]byte, 8192)
		alias := r.AppLock(theirs)
		defer r.AppUnlock(theirs)
		vram := raw.Bytes(r.alloc(100), 100)
		for what, b := range map[string][]byte{"device memory": vram, "the GPU's address of a lock": raw.Bytes(alias, 100), "Go memory": random(100)} {
			_, found, err := d.FindPinned(b)
			r.ok(err)
			same(r, what, found, false)
		}
		_, err := d.Lock(vram)
		r.fails(err, nil, "HSA memory pool")
	})
}

// A GPU that was given such memory as pinned would fault.
func TestPoolMemoryThatGPUsMayNotUseIsStaged(t *testing.T) {
	on(t, standin.ROCr{}, func(r *rig) {
		there, q := r.alloc(mib), r.queue()
		agents, err := hsa.Agents()
		r.ok(err)
		cpu := agents[slices.IndexFunc(agents, func(a hsa.Agent) bool { kind, _ := hsa.AgentDevice.Of(a); return kind == hsa.CPU })]
		pools, err := cpu.Pools()
		r.ok(err)
		p, err := pools[0].Allocate(mib)
		r.ok(err)
		same(r, "a large copy", r.upload(q, there, raw.Bytes(p, mib)), path{Staged: true})
		r.ok(hsa.Free(p))
	})
}

// The behaviour of LLVM's D142514.
func TestMappedMemoryIsLockedByMode(t *testing.T) {
	onEachLock(t, func(r *rig, _ standin.LockMode) {
		data := random(100_000)
		for _, mode := range []envcfg.LockMode{envcfg.LockOff, envcfg.LockOn, envcfg.LockMandatory} {
			r.cfg.LockMapped = mode
			d, s := r.device(0)
			there, err := d.Alloc(rtl.DeviceMemory, uintptr(len(data)), site.Site{})
			r.ok(err)
			calls := r.during(func() {
				pinned, err := d.DataMapped(data)
				r.ok(err)
				r.ok(s.Upload(there, data[1:], 0))
				r.wait(s)
				r.ok(d.DataUnmapped(data, pinned))
			})
			r.sameBytes("the upload", r.peek(there, len(data)-1), data[1:])
			want := []int{1, 1, 0}
			if mode == envcfg.LockOff {
				want = []int{0, 0, 1}
			}
			same(r, fmt.Sprint(mode, ": locks, unlocks and staging"), []int{calls[lockCall], calls[unlockCall], calls[allocateCall]}, want)

			if mode != envcfg.LockOff {
				r.HSA.Fail(lockCall, 1, 0x1000)
			}
			if pinned, err := d.DataMapped(data); mode == envcfg.LockMandatory {
				r.fails(err, rtl.ErrLockFailed, lockCall)
			} else if pinned || err != nil {
				r.Errorf("%v: without a lock it gives %v, %v", mode, pinned, err)
			}
		}
	})
}

// ROCr can undo neither of two locks that have one start and different sizes.
func TestLocksHaveOneOwnerInTheProcess(t *testing.T) {
	on(t, standin.ROCr{GPUs: 2}, func(r *rig) {
		r.cfg.LockMapped = envcfg.LockMandatory
		first, _ := r.device(0)
		r.plugin = nil // The other belongs to another runtime.
		second, s := r.device(1)
		there, err := second.Alloc(rtl.DeviceMemory, 60_000, site.Site{})
		r.ok(err)
		data := random(60_000)
		for d, part := range map[*pluginlayer.Device][]byte{first: data[:30_000], second: data} {
			_, err := d.DataMapped(part)
			r.ok(err)
		}
		r.ok(first.DataUnmapped(data[:30_000], true))
		same(r, "still locked", r.Locked(data[:30_000]), true)
		r.ok(s.Upload(there, data, 0))
		r.wait(s)
		r.sameBytes("the upload", r.peek(there, len(data)), data)
		r.ok(second.DataUnmapped(data, true))
		same(r, "locks", r.live("lock"), 0)
	})
}

// copyRows sends rows to the device and back, at odd addresses if shift is odd, and returns the driver's calls.
func (r *rig) copyRows(rect rtl.Rect, shift int, pinned bool) map[string]int {
	r.Helper()
	span := func(pitch uintptr) int { return int((rect.Rows-1)*pitch + rect.RowBytes) }
	buffer := func(data []byte) rtl.HostBuffer {
		if !pinned {
			return pageable(data[shift:])
		}
		b := r.pinned(data)
		return rtl.HostBuffer{Bytes: b.Bytes[shift:], Pinned: b.Pinned + rtl.Ptr(shift)}
	}
	host, back := buffer(random(span(rect.HostPitch)+shift)), buffer(make([]byte, span(rect.HostPitch)+shift))
	there, q := r.alloc(span(rect.DevicePitch)+2*shift)+rtl.Ptr(2*shift), r.queue()
	wantThere, wantBack := r.peek(there, span(rect.DevicePitch)), slices.Clone(back.Bytes)
	for i := range rect.Rows {
		row := host.Bytes[i*rect.HostPitch:][:rect.RowBytes]
		copy(wantThere[i*rect.DevicePitch:], row)
		copy(wantBack[i*rect.HostPitch:], row)
	}
	calls := r.during(func() {
		r.ok(q.UploadRect(there, host, rect))
		r.ok(q.DownloadRect(back, there, rect))
		r.wait(q)
	})
	r.sameBytes(fmt.Sprintf("the upload of %+v", rect), r.peek(there, len(wantThere)), wantThere)
	r.sameBytes(fmt.Sprintf("the download of %+v", rect), back.Bytes, wantBack)
	return calls
}

func TestColumnIsNoCopyForEachRow(t *testing.T) {
	on(t, standin.ROCr{}, func(r *rig) {
		for _, c := range []struct {
			rect          rtl.Rect
			shift, copies int
		}{
			{rtl.Rect{Rows: 1000, RowBytes: 8, HostPitch: 8000, DevicePitch: 8000}, 0, 1},
			{rtl.Rect{Rows: 1000, RowBytes: 4, HostPitch: 4, DevicePitch: 64}, 4, 1},
			{rtl.Rect{Rows: 1001, RowBytes: 1, HostPitch: 77, DevicePitch: 33}, 1, 4},
			{rtl.Rect{Rows: 6, RowBytes: 8, HostPitch: 12, DevicePitch: 8}, 1, 4},
		} {
			for _, pinned := range []bool{false, true} {
				calls := r.copyRows(c.rect, c.shift, pinned)
				same(r, fmt.Sprintf("the copies for %+v", c.rect), []int{calls[rectCall], calls[copyCall]}, []int{2 * c.copies, 0})
			}
		}
	})
}

func TestRowsAreCopiedWithoutDMAEngines(t *testing.T) {
	on(t, standin.ROCr{NoSDMA: true}, func(r *rig) {
		for _, pinned := range []bool{false, true} {
			calls := r.copyRows(rtl.Rect{Rows: 100, RowBytes: 8, HostPitch: 80, DevicePitch: 16}, 0, pinned)
			same(r, "copies", calls[copyCall], 200)
		}
	})
}
