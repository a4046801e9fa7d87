package rtl_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/testutil/expect"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/rtl"
)

const mib = 1 << 20

// A bench is Transfers on a queue of the fake GPU, with the locks of a vendor.
type bench struct {
	*rtl.Transfers
	t      *testing.T
	fake   *fakegpu.Plugin
	vendor *vendor
	policy *rtl.TransferPolicy
	device rtl.Ptr
	memory []byte // the device's
	engine *spyEngine
}

// A spyEngine sorts the bytes that it copies by their kind of memory.
type spyEngine struct {
	rtl.Queue
	rtl.Recorder
	b      *bench
	refuse bool // pageable memory
	moved  routes
	locked []rtl.HostBuffer // of pending copies
}

type routes struct{ pageable, locked, staged int }

func (e *spyEngine) note(b rtl.HostBuffer) (rtl.HostBuffer, error) {
	switch {
	case b.Pinned == 0 && e.refuse:
		return b, errors.ErrUnsupported
	case b.Pinned == 0:
		e.moved.pageable += len(b.Bytes)
	case b.Pinned == rtl.Ptr(raw.Address(b.Bytes)):
		e.moved.staged += len(b.Bytes)
	default:
		e.moved.locked += len(b.Bytes)
		e.locked, b.Pinned = append(e.locked, b), 0
	}
	return b, nil
}

func (e *spyEngine) Upload(dst rtl.Ptr, src rtl.HostBuffer) error {
	return e.UploadRect(dst, src, rtl.Rect{Rows: 1, RowBytes: uintptr(len(src.Bytes))})
}

func (e *spyEngine) Download(dst rtl.HostBuffer, src rtl.Ptr) error {
	return e.DownloadRect(dst, src, rtl.Rect{Rows: 1, RowBytes: uintptr(len(dst.Bytes))})
}

func (e *spyEngine) UploadRect(dst rtl.Ptr, src rtl.HostBuffer, r rtl.Rect) error {
	src, err := e.note(src)
	if err != nil {
		return err
	}
	return e.Queue.(rtl.RectCopier).UploadRect(dst, src, r)
}

func (e *spyEngine) DownloadRect(dst rtl.HostBuffer, src rtl.Ptr, r rtl.Rect) error {
	dst, err := e.note(dst)
	if err != nil {
		return err
	}
	return e.Queue.(rtl.RectCopier).DownloadRect(dst, src, r)
}

func (e *spyEngine) Wait(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, b := range e.locked {
		if !e.b.vendor.holds(b) {
			e.b.t.Errorf("%d bytes at %p are not in one lock when their copy runs", len(b.Bytes), b.Bytes)
		}
	}
	e.locked = nil
	return e.Queue.Wait(ctx)
}

func newBench(t *testing.T, size int, directBelow, lockFrom uintptr) *bench {
	b := &bench{t: t, fake: fakegpu.New(t), vendor: &vendor{t: t, scatter: true}}
	driver, err := b.fake.Open(0)
	expect.NoError(t, err)
	q, err := driver.NewQueue()
	expect.NoError(t, err)
	b.device, err = driver.Alloc(rtl.DeviceMemory, uintptr(size))
	expect.NoError(t, err)
	b.memory = raw.Bytes(b.device, uintptr(size))
	b.engine = &spyEngine{Queue: q, Recorder: q.(rtl.Recorder), b: b}
	b.policy = &rtl.TransferPolicy{Locks: new(rtl.LockTable), Locker: b.vendor, Memory: driver, DirectBelow: directBelow, LockFrom: lockFrom}
	b.Transfers = b.policy.NewTransfers(b.engine)
	t.Cleanup(func() {
		b.fake.Intercept(nil)
		expect.NoError(t, errors.Join(b.Close(), q.Close(), b.policy.Close(), driver.Free(rtl.DeviceMemory, b.device, uintptr(size)), driver.Close()))
		b.vendor.wantLocks(nil)
	})
	return b
}

func plain(host []byte) rtl.HostBuffer { return rtl.HostBuffer{Bytes: host} }

func (b *bench) wait() { b.t.Helper(); expect.NoError(b.t, b.Wait(context.Background())) }

// roundTrip checks both directions, and that each moves the bytes by the routes wanted.
func (b *bench) roundTrip(host []byte, want routes) {
	b.t.Helper()
	original := bytes.Clone(host)
	expect.NoError(b.t, b.Upload(b.device, plain(host)))
	b.wait()
	expect.Bytes(b.t, b.memory[:len(host)], original)
	up := b.engine.moved
	b.engine.moved = routes{}
	clear(host)
	expect.NoError(b.t, b.Download(plain(host), b.device))
	b.wait()
	expect.Bytes(b.t, host, original)
	if down := b.engine.moved; up != want || down != want {
		b.t.Errorf("uploaded %+v and downloaded %+v, want %+v", up, down, want)
	}
	b.engine.moved = routes{}
}

func TestPolicyPicksTheRoute(t *testing.T) {
	b, x := newBench(t, 3000, 1000, 2000), expect.Noise(0, 3000)
	b.roundTrip(x[:999], routes{pageable: 999})
	b.roundTrip(x[:1000], routes{staged: 1000})
	b.roundTrip(x[:1999], routes{staged: 1999})
	b.roundTrip(x[:2000], routes{locked: 2000})
	b.vendor.wantLocks(x)

	b.engine.refuse = true
	b.roundTrip(x[:999], routes{staged: 999})
	b.vendor.beforeLock = func() error { return errors.New("refused") }
	b.roundTrip(x[:2000], routes{staged: 2000})
}

func TestCopyIsCutAtLocks(t *testing.T) {
	b, x := newBench(t, 1000, 0, 0), expect.Noise(0, 1000)
	_, err := b.vendor.lock(x[:50], true)
	expect.NoError(t, err)
	lockIn(t, b.policy.Locks, b.vendor, x[100:200])
	lockIn(t, b.policy.Locks, b.vendor, x[150:400])
	b.roundTrip(x, routes{locked: 350, staged: 650})
	expect.NoError(t, errors.Join(b.policy.Locks.Unlock(x[100:200]), b.policy.Locks.Unlock(x[150:400])))
}

func TestLongCopyGoesRoundTheRing(t *testing.T) {
	const size = 11*mib + 7
	b, x := newBench(t, size, 0, 0), expect.Noise(0, size)
	b.roundTrip(x, routes{staged: size})
	if got := b.fake.Calls(fakegpu.Alloc); got != 1+4 {
		t.Errorf("%d allocations, want the device's memory and four chunks", got)
	}
}

func TestStagingMakesDoWithWhatItGets(t *testing.T) {
	const size = 5 * mib
	b, x, spare := newBench(t, size, 1, 0), expect.Noise(0, size), 0
	b.fake.Intercept(func(c fakegpu.Call) error {
		if c != fakegpu.Alloc {
			return nil
		}
		if spare == 0 {
			return rtl.ErrOutOfMemory
		}
		spare--
		return nil
	})
	b.roundTrip(x, routes{pageable: size})
	b.policy.DirectBelow = 0
	expect.ErrorIs(t, b.Upload(b.device, plain(x)), rtl.ErrOutOfMemory)
	spare = 1
	b.roundTrip(x, routes{staged: size})
}

func TestCopyKeepsAnotherDevicesLockUntilItsMarker(t *testing.T) {
	b, x := newBench(t, 100, 0, 0), expect.Noise(0, 200)
	for _, host := range [][]byte{x[:100], x[100:]} {
		lockIn(t, b.policy.Locks, b.vendor, host)
	}
	expect.NoError(t, b.Upload(b.device, plain(x[:100])))
	m, err := b.Record()
	expect.NoError(t, err)
	defer m.Release()
	b.engine.locked = nil // The marker stands for it.
	expect.NoError(t, b.Upload(b.device, plain(x[100:])))
	expect.NoError(t, errors.Join(b.policy.Locks.Unlock(x[:100]), b.policy.Locks.Unlock(x[100:])))
	b.vendor.wantLocks(x, [2]int{0, 100}, [2]int{100, 200})

	ended, cancel := context.WithCancel(context.Background())
	cancel()
	expect.ErrorIs(t, m.Wait(ended), context.Canceled)
	expect.ErrorIs(t, b.Wait(ended), context.Canceled)
	b.vendor.wantLocks(x, [2]int{0, 100}, [2]int{100, 200})
	expect.NoError(t, m.Wait(context.Background()))
	b.vendor.wantLocks(x, [2]int{100, 200})
	b.wait()
	b.vendor.wantLocks(x)
}

func TestMarkerCoversStagedDownloads(t *testing.T) {
	b, x := newBench(t, 100, 0, 0), make([]byte, 100)
	expect.NoError(t, b.Download(plain(x), b.device))
	m, err := b.Record()
	expect.NoError(t, err)
	expect.NoError(t, m.Wait(context.Background()))
	m.Release()
	expect.Bytes(t, x, b.memory)
	b.wait()
}

func TestUploadSeesAnEarlierDownload(t *testing.T) {
	for _, directBelow := range []uintptr{0, 150} {
		b, x := newBench(t, 400, directBelow, 0), make([]byte, 200)
		copy(b.memory, expect.Noise(3, 100))
		expect.NoError(t, b.Download(plain(x[:100]), b.device))
		expect.NoError(t, b.Upload(b.device+200, plain(x)))
		b.wait()
		expect.Bytes(t, b.memory[200:300], expect.Noise(3, 100))
	}
}

func TestEachFailureIsReportedAndLeavesNothing(t *testing.T) {
	const size = 9 * mib
	b, x, injected := newBench(t, size, 0, 0), expect.Noise(0, size), errors.New("injected")
	for n, fired := 0, true; fired; n++ {
		calls := 0
		b.fake.Intercept(func(c fakegpu.Call) error {
			if c == fakegpu.Alloc {
				return nil
			}
			calls++
			if calls == n+1 {
				return injected
			}
			return nil
		})
		err := errors.Join(b.Download(plain(x), b.device), b.Wait(context.Background()))
		fired = calls > n
		if errors.Is(err, injected) != fired {
			t.Fatalf("failing call %d gives %v", n, err)
		}
	}
	expect.Bytes(t, x, b.memory)
}

func TestRects(t *testing.T) {
	for _, r := range []rtl.Rect{
		{Rows: 5, RowBytes: 8, HostPitch: 24, DevicePitch: 16},
		{Rows: 700, RowBytes: 3001, HostPitch: 3100, DevicePitch: 3050}, // more than a chunk
		{Rows: 2, RowBytes: mib, HostPitch: mib + 1, DevicePitch: mib + 2},
	} {
		for _, locked := range []uintptr{0, r.HostPitch, r.Rows * r.HostPitch} {
			t.Run(fmt.Sprint(r, locked), func(t *testing.T) {
				b, x := newBench(t, int(r.Rows*r.DevicePitch), 0, 0), expect.Noise(7, int(r.Rows*r.HostPitch))
				lockIn(t, b.policy.Locks, b.vendor, x[:locked])
				wantThere, wantHere := bytes.Clone(b.memory), make([]byte, len(x))
				for i := range r.Rows {
					copy(wantThere[i*r.DevicePitch:], x[i*r.HostPitch:][:r.RowBytes])
					copy(wantHere[i*r.HostPitch:], x[i*r.HostPitch:][:r.RowBytes])
				}
				host := plain(x[:(r.Rows-1)*r.HostPitch+r.RowBytes])
				expect.NoError(t, b.UploadRect(b.device, host, r))
				b.wait()
				expect.Bytes(t, b.memory, wantThere)
				clear(x)
				expect.NoError(t, b.DownloadRect(host, b.device, r))
				b.wait()
				expect.Bytes(t, x, wantHere)
				if all := int(locked) == len(x); all != (b.engine.moved.staged == 0) {
					t.Errorf("the routes are %+v", b.engine.moved)
				}
				expect.NoError(t, b.policy.Locks.Unlock(x[:locked]))
			})
		}
	}
}
