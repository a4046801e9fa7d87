package pluginlayer_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/testutil/expect"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/rtl"
)

var lockModes = []envcfg.LockMode{envcfg.LockOff, envcfg.LockOn, envcfg.LockMandatory}

func inEachMode(t *testing.T, f func(*testing.T, *rig, envcfg.LockMode)) {
	for _, mode := range lockModes {
		t.Run(mode.String(), func(t *testing.T) { f(t, newRig(t, lockMode(mode)), mode) })
	}
}

// seenAs returns the fake's address for locked host memory.
func seenAs(host []byte) rtl.Ptr { return rtl.Ptr(raw.Address(host) + fakegpu.PinOffset) }

// uses counts the mappings and locks of a range.
type uses struct {
	mappings, locks int
	external        bool
}

func pin(host []byte, u uses) rtl.Pinned {
	region := rtl.PinnedRegion{Host: raw.Address(host), Size: uintptr(len(host)), Device: seenAs(host)}
	return rtl.Pinned{PinnedRegion: region, Mappings: u.mappings, Locks: u.locks, External: u.external}
}

func (r *rig) wantPinned(want ...rtl.Pinned) {
	r.t.Helper()
	if got := r.Pinned(); !slices.Equal(got, want) {
		r.t.Errorf("pinned ranges are %+v, want %+v", got, want)
	}
}

func (r *rig) lock(host []byte) {
	r.t.Helper()
	if got, err := r.Lock(host); err != nil || got != seenAs(host) {
		r.t.Fatalf("Lock returned %#x, %v, want %#x", got, err, seenAs(host))
	}
}

func (r *rig) mapped(host []byte, wantPinned bool) {
	r.t.Helper()
	if pinned, err := r.DataMapped(host); err != nil || pinned != wantPinned {
		r.t.Fatalf("DataMapped returned %v, %v, want %v", pinned, err, wantPinned)
	}
}

func TestLocksNestAndUnlockTakesAnyInteriorAddress(t *testing.T) {
	r, host := newRig(t), expect.Noise(0, 300)
	whole, base := host[100:200], raw.Address(host)
	r.lock(whole)
	r.lock(whole)
	r.lock(whole[99:])
	for _, outside := range []uintptr{0, base + 99, base + 200} {
		expect.ErrorIs(t, r.Unlock(outside), rtl.ErrNotLocked)
	}
	for i, offset := range []uintptr{199, 100, 150} {
		r.wantPinned(pin(whole, uses{locks: 3 - i}))
		r.wantCalls(fakegpu.Unlock, 0)
		expect.NoError(t, r.Unlock(base+offset))
	}
	r.wantPinned()
	expect.ErrorIs(t, r.Unlock(base+100), rtl.ErrNotLocked)
	r.wantCalls(fakegpu.Lock, 1)
	r.wantCalls(fakegpu.Unlock, 1)
}

func TestRangesBesideAndAcrossALock(t *testing.T) {
	const own, shared, pastEnd, fromBelow = "a range of its own", "inside", "past the end", "from below"
	for _, c := range []struct {
		lo, hi int
		is     string
	}{
		{0, 100, own}, {200, 300, own},
		{100, 200, shared}, {150, 151, shared},
		{100, 201, pastEnd}, {199, 300, pastEnd},
		{99, 101, fromBelow}, {0, 200, fromBelow}, {0, 300, fromBelow},
	} {
		t.Run(fmt.Sprintf("%d to %d", c.lo, c.hi), func(t *testing.T) {
			inEachMode(t, func(t *testing.T, r *rig, mode envcfg.LockMode) {
				host := expect.Noise(0, 300)
				locked, part := host[100:200], host[c.lo:c.hi]
				r.lock(locked)

				if c.is == own || c.is == shared {
					r.lock(part)
					expect.NoError(t, r.Unlock(raw.Address(part)))
				} else {
					_, err := r.Lock(part)
					expect.ErrorIs(t, err, rtl.ErrLockOverlap)
				}
				r.wantPinned(pin(locked, uses{locks: 1}))

				if locking := mode != envcfg.LockOff; c.is == pastEnd || c.is == fromBelow && locking {
					_, err := r.DataMapped(part)
					expect.ErrorIs(t, err, rtl.ErrLockOverlap)
				} else {
					r.mapped(part, c.is == shared || locking)
					expect.NoError(t, r.DataUnmapped(part, c.is == shared || locking))
				}
				r.wantPinned(pin(locked, uses{locks: 1}))
			})
		})
	}
}

func TestMappingLocksAsTheModeSays(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig, mode envcfg.LockMode) {
		host, locking := expect.Noise(0, 100), mode != envcfg.LockOff
		var want []rtl.Pinned
		if locking {
			want = append(want, pin(host, uses{mappings: 1}))
		}
		r.mapped(host, locking)
		expect.ErrorIs(t, r.Unlock(raw.Address(host)), rtl.ErrNotLocked) // A mapping is not the program's lock.
		r.wantPinned(want...)
		expect.NoError(t, r.DataUnmapped(host, locking))
		r.wantPinned()
		r.wantCalls(fakegpu.Lock, len(want))
		r.wantCalls(fakegpu.Unlock, len(want))
		expect.ErrorIs(t, r.DataUnmapped(host, true), rtl.ErrNotLocked)
	})
}

func TestUnmappingLeavesTheProgramsLock(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig, mode envcfg.LockMode) {
		host := expect.Noise(0, 100)
		r.mapped(host, mode != envcfg.LockOff)
		r.lock(host)
		expect.NoError(t, r.DataUnmapped(host, mode != envcfg.LockOff))
		r.wantPinned(pin(host, uses{locks: 1}))
		r.wantCalls(fakegpu.Unlock, 0)
	})
}

func TestMappingsOutliveTheLockAroundThem(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig, _ envcfg.LockMode) {
		host := expect.Noise(0, 100)
		r.lock(host)
		r.mapped(host[:50], true)
		r.mapped(host[50:], true)
		expect.NoError(t, r.Unlock(raw.Address(host)))
		expect.NoError(t, r.DataUnmapped(host[:50], true))
		r.wantPinned(pin(host, uses{mappings: 1}))
		expect.NoError(t, r.DataUnmapped(host[50:], true))
		r.wantPinned()
		r.wantCalls(fakegpu.Unlock, 1)
	})
}

func TestOnlyMandatoryModeMindsAFailedLock(t *testing.T) {
	for _, cause := range []error{errInjected, errors.ErrUnsupported} {
		for _, mode := range lockModes {
			t.Run(fmt.Sprint(mode, " ", cause), func(t *testing.T) {
				r, host := newRig(t, lockMode(mode), bare(cause != errInjected)), expect.Noise(0, 100)
				r.fail(fakegpu.Lock)
				if mode == envcfg.LockMandatory {
					_, err := r.DataMapped(host)
					expect.ErrorIs(t, err, rtl.ErrLockFailed)
					expect.ErrorIs(t, err, cause)
				} else {
					r.mapped(host, false)
					expect.NoError(t, r.DataUnmapped(host, false))
				}
				_, err := r.Lock(host)
				expect.ErrorIs(t, err, rtl.ErrLockFailed)
				expect.ErrorIs(t, err, cause)
				r.wantPinned()
				r.wantCalls(fakegpu.Unlock, 0)
			})
		}
	}
}

func TestEmptyLockFails(t *testing.T) {
	r := newRig(t)
	_, err := r.Lock(expect.Noise(0, 8)[:0])
	expect.ErrorIs(t, err, rtl.ErrLockFailed)
	r.wantCalls(fakegpu.Lock, 0)
}

func TestFailedUnlockIsReportedAndSpent(t *testing.T) {
	r, host := newRig(t), expect.Noise(0, 100)
	r.lock(host)
	r.fail(fakegpu.Unlock)
	expect.ErrorIs(t, r.Unlock(raw.Address(host)), errInjected)
	r.wantPinned()
}

func TestEachDeviceHasItsOwnMap(t *testing.T) {
	a, host := newRig(t), expect.Noise(0, 100)
	b := openRig(t, a.fake, a.fake, envcfg.Default())
	a.lock(host[:60])
	b.lock(host[40:])
	expect.NoError(t, a.Unlock(raw.Address(host[50:])))
	a.wantPinned()
	b.wantPinned(pin(host[40:], uses{locks: 1}))
}

func TestApplicationsPinIsRecognisedAndLeftAlone(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig, _ envcfg.LockMode) {
		host := expect.Noise(0, 300)
		theirs := host[100:200]
		r.fake.PinExternally(theirs)

		r.lock(theirs[70:80])
		r.mapped(theirs[10:20], true)
		r.wantPinned(pin(theirs, uses{mappings: 1, locks: 1, external: true}))
		expect.NoError(t, r.Unlock(raw.Address(theirs[70:])))
		expect.NoError(t, r.DataUnmapped(theirs[10:20], true))
		r.wantPinned()

		r.mapped(theirs[10:20], true)
		r.wantPinned(pin(theirs, uses{mappings: 1, external: true}))
		expect.NoError(t, r.DataUnmapped(theirs[10:20], true))

		_, err := r.DataMapped(host[150:201])
		expect.ErrorIs(t, err, rtl.ErrLockOverlap)
		r.wantPinned()
		r.wantCalls(fakegpu.Lock, 0)
		r.wantCalls(fakegpu.Unlock, 0)
	})
}

func TestApplicationPinsAroundOurLock(t *testing.T) {
	r, host := newRig(t), expect.Noise(0, 300)
	r.lock(host[:100])
	r.fake.PinExternally(host)
	r.lock(host[200:250])
	r.wantPinned(pin(host[:100], uses{locks: 1}), pin(host[200:250], uses{locks: 1, external: true}))
}

// A pinSpy notes what its queue is told about host memory.
type pinSpy struct {
	rtl.Queue
	rtl.RectCopier
	seen *[]rtl.Ptr
}

func (q pinSpy) note(b rtl.HostBuffer) rtl.HostBuffer {
	*q.seen = append(*q.seen, b.Pinned)
	return b
}

func (q pinSpy) Upload(dst rtl.Ptr, b rtl.HostBuffer) error { return q.Queue.Upload(dst, q.note(b)) }
func (q pinSpy) Download(b rtl.HostBuffer, p rtl.Ptr) error { return q.Queue.Download(q.note(b), p) }

func (q pinSpy) UploadRect(dst rtl.Ptr, b rtl.HostBuffer, r rtl.Rect) error {
	return q.RectCopier.UploadRect(dst, q.note(b), r)
}

func (q pinSpy) DownloadRect(b rtl.HostBuffer, src rtl.Ptr, r rtl.Rect) error {
	return q.RectCopier.DownloadRect(q.note(b), src, r)
}

func TestCopyIsPinnedOnlyFromEndToEnd(t *testing.T) {
	var seen []rtl.Ptr
	r := newTappedRig(t, func(q rtl.Queue) rtl.Queue { return pinSpy{q, q.(rtl.RectCopier), &seen} })
	const n = unbatched
	host, allocated := expect.Noise(0, 6*n), r.alloc(rtl.SharedMemory, 2*n)
	r.lock(host[n : 3*n])
	r.lock(host[3*n : 4*n])
	r.fake.PinExternally(host[4*n:])
	r.mapped(host[5*n:], true)
	p, _ := r.memory(2 * n)
	for name, c := range map[string]struct {
		host []byte
		want rtl.Ptr
	}{
		"the whole range":        {host[n : 3*n], seenAs(host[n:])},
		"up to its last byte":    {host[2*n : 3*n], seenAs(host[2*n:])},
		"one byte into the next": {host[2*n : 3*n+1], 0},
		"from one byte before":   {host[n-1 : 2*n], 0},
		"the application's":      {host[5*n:], seenAs(host[5*n:])},
		"shared memory":          {raw.Bytes(allocated+n, n), allocated + n},
	} {
		seen = nil
		rect := rtl.Rect{Rows: 2, RowBytes: 1, HostPitch: uintptr(len(c.host) - 1), DevicePitch: 1}
		expect.NoError(t, cmp.Or(r.s.Upload(p, c.host, 0), r.s.UploadRect(p, c.host, rect), r.s.Wait(t.Context())))
		expect.NoError(t, cmp.Or(r.s.Download(c.host, p, 0), r.s.Wait(t.Context())))
		expect.NoError(t, cmp.Or(r.s.DownloadRect(c.host, p, rect), r.s.Wait(t.Context())))
		if !slices.Equal(seen, slices.Repeat([]rtl.Ptr{c.want}, 4)) {
			t.Errorf("%s: the copies were pinned at %#x, want %#x", name, seen, c.want)
		}
	}
}

// The fake fails the test if it is asked to lock what is locked, or the reverse.
func TestConcurrentLocksAndMappings(t *testing.T) {
	r, host := newRig(t, lockMode(envcfg.LockMandatory)), expect.Noise(0, 200)
	var wg sync.WaitGroup
	for id := range 8 {
		wg.Go(func() {
			part := host[id%2*100:][:100]
			for range 200 {
				pinned, err := r.DataMapped(part)
				_, lockErr := r.Lock(part[id:])
				if err := errors.Join(err, lockErr, r.DataUnmapped(part, pinned), r.Unlock(raw.Address(part))); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
	r.wantPinned()
	r.wantCalls(fakegpu.Unlock, r.fake.Calls(fakegpu.Lock))
}
