package rtl_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/testutil/expect"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/rtl"
)

var page = os.Getpagesize()

// pages returns n whole pages of noise.
func pages(n int) []byte {
	b := expect.Noise(1, (n+1)*page)
	return b[page-int(raw.Address(b))%page:][:n*page]
}

// A vendor is a library that has the faults of both real ones: it refuses overlap,
// and may give each lock an unrelated address.
type vendor struct {
	t           *testing.T
	scatter     bool // device addresses are unrelated
	wholePages  bool // it refuses a page that has a lock on it
	roundRanges bool // it reports whole pages
	beforeLock  func() error

	mu    sync.Mutex
	locks []vendorLock
	taken int
}

// seenAs returns the address that a vendor gives host, unless it scatters them.
func seenAs(host []byte) rtl.Ptr { return rtl.Ptr(raw.Address(host) + fakegpu.PinOffset) }

type vendorLock struct {
	host   []byte
	device rtl.Ptr
	theirs bool
}

func bounds(b []byte, rounded bool) (begin, end uintptr) {
	begin, end = raw.Address(b), raw.Address(b)+uintptr(len(b))
	if mask := uintptr(page - 1); rounded {
		return begin &^ mask, (end + mask) &^ mask
	}
	return begin, end
}

func (v *vendor) lock(host []byte, theirs bool) (rtl.Ptr, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	begin, end := bounds(host, false)
	for _, l := range v.locks {
		if b, e := bounds(l.host, false); !l.theirs && b < end && begin < e {
			v.t.Errorf("[%#x, %#x) is locked over the table's own [%#x, %#x)", begin, end, b, e)
		}
		if b, e := bounds(l.host, v.wholePages); b < end && begin < e {
			return 0, rtl.ErrLockOverlap
		}
	}
	device := seenAs(host)
	v.taken++
	if v.scatter {
		device += rtl.Ptr(v.taken) << 41
	}
	v.locks = append(v.locks, vendorLock{host, device, theirs})
	return device, nil
}

func (v *vendor) Lock(host []byte) (rtl.Ptr, error) {
	if v.beforeLock != nil {
		if err := v.beforeLock(); err != nil {
			return 0, err
		}
	}
	return v.lock(host, false)
}

func (v *vendor) Unlock(host []byte) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	i := slices.IndexFunc(v.locks, func(l vendorLock) bool { return &l.host[0] == &host[0] && len(l.host) == len(host) && !l.theirs })
	if i < 0 {
		v.t.Errorf("%d bytes at %p are unlocked, and are no lock of the table's", len(host), host)
		return nil
	}
	v.locks = slices.Delete(v.locks, i, i+1)
	return nil
}

func (v *vendor) FindPinned(host []byte) (rtl.PinnedRegion, bool, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, l := range v.locks {
		if begin, end := bounds(l.host, v.roundRanges); begin <= raw.Address(host) && raw.Address(host) < end {
			return rtl.PinnedRegion{Host: begin, Size: end - begin, Device: l.device - rtl.Ptr(raw.Address(l.host)-begin)}, true, nil
		}
	}
	return rtl.PinnedRegion{}, false, nil
}

// holds reports whether b lies in one lock, at the address that it claims.
func (v *vendor) holds(b rtl.HostBuffer) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	begin, end := bounds(b.Bytes, false)
	return slices.ContainsFunc(v.locks, func(l vendorLock) bool {
		first, last := bounds(l.host, false)
		return first <= begin && end <= last && b.Pinned == l.device+rtl.Ptr(begin-first)
	})
}

// wantLocks compares the table's locks with pairs of offsets into host.
func (v *vendor) wantLocks(host []byte, want ...[2]int) {
	v.t.Helper()
	v.mu.Lock()
	defer v.mu.Unlock()
	var got [][2]int
	for _, l := range v.locks {
		if at := int(raw.Address(l.host) - raw.Address(host)); !l.theirs {
			got = append(got, [2]int{at, at + len(l.host)})
		}
	}
	slices.SortFunc(got, func(a, b [2]int) int { return a[0] - b[0] })
	if !slices.Equal(got, want) {
		v.t.Errorf("the library has the locks %v, want %v", got, want)
	}
}

func lockIn(t *testing.T, table *rtl.LockTable, v *vendor, host []byte) rtl.Ptr {
	t.Helper()
	p, err := table.Lock(v, host)
	expect.NoError(t, err)
	return p
}

func TestTableLocksOnlyTheGaps(t *testing.T) {
	var table rtl.LockTable
	v, x := &vendor{t: t}, pages(1)
	requests := [][]byte{x[10:100], x[50:150], x[10:50], x[10:100], x[0:200]}
	for _, r := range requests {
		if got := lockIn(t, &table, v, r); got != seenAs(r) {
			t.Errorf("locked at %#x, want %#x", got, seenAs(r))
		}
	}
	v.wantLocks(x, [2]int{0, 10}, [2]int{10, 100}, [2]int{100, 150}, [2]int{150, 200})
	for _, i := range []int{4, 0, 3, 2} {
		expect.NoError(t, table.Unlock(requests[i]))
	}
	v.wantLocks(x, [2]int{10, 100}, [2]int{100, 150})
	expect.ErrorIs(t, table.Unlock(x[50:151]), rtl.ErrNotLocked)
	expect.NoError(t, table.Unlock(x[50:150]))
	v.wantLocks(x)
}

func TestTableGivesNoAddressAcrossUnrelatedLocks(t *testing.T) {
	var table rtl.LockTable
	v, x := &vendor{t: t, scatter: true}, pages(1)
	first := lockIn(t, &table, v, x[:100])
	if got := lockIn(t, &table, v, x[20:60]); got != first+20 {
		t.Errorf("a nested lock is at %#x, want %#x", got, first+20)
	}
	if got := lockIn(t, &table, v, x[50:150]); got != 0 {
		t.Errorf("an overlapping lock is at %#x, want 0", got)
	}
}

func TestTableLocksAroundTheApplication(t *testing.T) {
	var table rtl.LockTable
	v, x := &vendor{t: t}, pages(8)
	for _, theirs := range [][]byte{x[:100], x[4*page+8 : 6*page+8]} {
		_, err := v.lock(theirs, true)
		expect.NoError(t, err)
	}
	lockIn(t, &table, v, x)
	// The page on which a lock of the application starts is resident, and stays as it is.
	v.wantLocks(x, [2]int{100, 4 * page}, [2]int{6*page + 8, 8 * page})
	for at, want := range map[int]bool{0: true, 100: false, 5 * page: true, 7 * page: false} {
		if _, found, err := table.FindPinned(v, x[at:]); found != want || err != nil {
			t.Errorf("FindPinned at %d: %v, %v", at, found, err)
		}
	}
	expect.NoError(t, table.Unlock(x))
	v.wantLocks(x)
}

func TestTableCopesWithSharedPages(t *testing.T) {
	x := pages(3)
	for name, c := range map[string]struct {
		v      *vendor
		second [2]int
	}{
		"reported whole": {&vendor{roundRanges: true}, [2]int{100, 3 * page}},
		"refused":        {&vendor{wholePages: true}, [2]int{page, 3 * page}},
	} {
		t.Run(name, func(t *testing.T) {
			var table rtl.LockTable
			c.v.t = t
			lockIn(t, &table, c.v, x[10:100])
			if _, found, _ := table.FindPinned(c.v, x[100:]); found {
				t.Error("the table's own page passes for the application's")
			}
			lockIn(t, &table, c.v, x[100:])
			expect.NoError(t, table.Unlock(x[10:100]))
			c.v.wantLocks(x, c.second)
			expect.NoError(t, table.Unlock(x[100:]))
			c.v.wantLocks(x)
		})
	}
}

func TestFailedTableLockChangesNothing(t *testing.T) {
	var table rtl.LockTable
	v, x, refusal := &vendor{t: t}, pages(1), errors.New("refused")
	lockIn(t, &table, v, x[100:200])
	v.beforeLock = func() error {
		v.beforeLock = func() error { return refusal }
		return nil
	}
	_, err := table.Lock(v, x[:300])
	expect.ErrorIs(t, err, refusal)
	v.wantLocks(x, [2]int{100, 200})
	expect.NoError(t, table.Unlock(x[100:200]))
	v.wantLocks(x)
}

func TestSlowLockHoldsUpNoOtherRange(t *testing.T) {
	var table rtl.LockTable
	v, x := &vendor{t: t}, pages(1)
	v.beforeLock = func() error {
		v.beforeLock = nil
		lockIn(t, &table, v, x[100:200])
		return nil
	}
	lockIn(t, &table, v, x[:100])
	v.wantLocks(x, [2]int{0, 100}, [2]int{100, 200})
}

func TestTableUnderConcurrentDevices(t *testing.T) {
	var table rtl.LockTable
	v, x := &vendor{t: t, scatter: true}, pages(1)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 500 {
				host := x[rand.N(64):][:1+rand.N(64)]
				if _, found, _ := table.FindPinned(v, host); found {
					t.Error("another device's lock passes for the application's")
				}
				if _, err := table.Lock(v, host); err != nil {
					t.Error(err)
				}
				if _, found, _ := v.FindPinned(host[len(host)-1:]); !found {
					t.Error("the last byte of a lock is not locked")
				}
				if err := table.Unlock(host); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	v.wantLocks(x)
}
