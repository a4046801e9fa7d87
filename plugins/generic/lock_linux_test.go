package generic_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/testutil/locktest"
	"github.com/omptarget-go/omptarget/target"
)

var page = os.Getpagesize()

// pages returns n whole pages of the Go heap.
func pages(n int) []byte {
	b := noise(1, uintptr((n+1)*page))
	return b[-raw.Address(b)%uintptr(page):][:n*page]
}

func lockingDevices(t *testing.T, mode envcfg.LockMode) []*target.Device {
	cfg := envcfg.Default()
	cfg.LockMapped = mode
	return devices(t, cfg)
}

// wantLocked checks the kernel's count of the process's locked pages.
func wantLocked(t *testing.T, want int) {
	t.Helper()
	if got := locktest.Locked(t); got != uint64(want*page) {
		t.Errorf("%d pages are locked, want %d", got/uint64(page), want)
	}
}

func TestKernelSeesMappedMemoryLocked(t *testing.T) {
	enter := func(d *target.Device, b []byte) error { return d.Enter(target.Slice(target.To, b)) }
	exit := func(d *target.Device, b []byte) error { return d.Exit(target.Slice(target.From, b)) }
	mlock := func(_ *target.Device, b []byte) error { return unix.Mlock(b) }
	munlock := func(_ *target.Device, b []byte) error { return unix.Munlock(b) }
	lock := func(d *target.Device, b []byte) error {
		_, err := target.Lock(d, b)
		return err
	}
	type step struct {
		do             func(*target.Device, []byte) error
		device, lo, hi int
		on, off        int // pages locked afterwards, with and without locking
	}
	p := page
	for name, steps := range map[string][]step{
		"one buffer, mapped twice": {
			{enter, 0, 1, 3*p + 1, 4, 0},
			{enter, 0, p, 2 * p, 4, 0},
			{exit, 0, 1, 3*p + 1, 4, 0},
			{exit, 0, p, 2 * p, 0, 0},
		},
		"two buffers on one page": {
			{enter, 0, 0, p + 64, 2, 0},
			{enter, 0, p + 64, 4 * p, 4, 0},
			{exit, 0, 0, p + 64, 3, 0},
			{exit, 0, p + 64, 4 * p, 0, 0},
		},
		"one buffer on two devices": {
			{enter, 0, 0, 2 * p, 2, 0},
			{enter, 3, 0, 2 * p, 2, 0},
			{exit, 0, 0, 2 * p, 2, 0},
			{exit, 3, 0, 2 * p, 0, 0},
		},
		"the application's mlock survives": {
			{mlock, 0, p, 3 * p, 2, 2},
			{enter, 0, 0, 4 * p, 4, 2},
			{exit, 0, 0, 4 * p, 2, 2},
			{munlock, 0, p, 3 * p, 0, 0},
		},
		"an explicit lock survives": {
			{enter, 0, 0, 2 * p, 2, 0},
			{lock, 0, 0, 2 * p, 2, 2},
			{exit, 0, 0, 2 * p, 2, 2},
			{target.Unlock[byte], 0, p, 2 * p, 0, 0},
		},
	} {
		for _, mode := range []envcfg.LockMode{envcfg.LockOff, envcfg.LockOn, envcfg.LockMandatory} {
			t.Run(fmt.Sprint(name, "/", mode), func(t *testing.T) {
				list, host := lockingDevices(t, mode), pages(4)
				for _, s := range steps {
					check(t, s.do(list[s.device], host[s.lo:s.hi]))
					if mode == envcfg.LockOff {
						wantLocked(t, s.off)
					} else {
						wantLocked(t, s.on)
					}
				}
			})
		}
	}
}

func TestCloseUnlocks(t *testing.T) {
	cfg := target.Config{Config: envcfg.Default()}
	cfg.LockMapped, cfg.Plugins = envcfg.LockMandatory, []string{"generic"}
	r, err := target.New(cfg)
	check(t, err)
	d, err := r.Device(0)
	check(t, err)
	check(t, d.Enter(target.Slice(target.To, pages(2))))
	_, err = target.Lock(d, pages(3))
	check(t, err)
	wantLocked(t, 5)
	check(t, r.Close())
	wantLocked(t, 0)
}

func TestRefusedLock(t *testing.T) {
	if !locktest.Limited(t, uint64(8*page)) {
		return
	}
	host := pages(16)
	earlier, before, large, after := host[:page], host[page:3*page], host[3*page:15*page], host[15*page:]
	clauses := []target.Clause{target.Slice(target.ToFrom, earlier), target.Slice(target.ToFrom, before),
		target.Slice(target.ToFrom, large).Named("large"), target.Slice(target.ToFrom, after)}

	t.Run("on", func(t *testing.T) {
		d := lockingDevices(t, envcfg.LockOn)[0]
		region, err := d.Data(clauses...)
		check(t, err)
		wantLocked(t, 4)
		want := large[0] + 1
		target.MappedSlice(d, large)[0]++
		check(t, region.End())
		if large[0] != want {
			t.Errorf("the buffer that was not locked came back with %d, want %d", large[0], want)
		}
		wantLocked(t, 0)
	})

	t.Run("mandatory", func(t *testing.T) {
		d := lockingDevices(t, envcfg.LockMandatory)[0]
		check(t, d.Enter(target.Slice(target.To, earlier)))
		_, err := d.Data(clauses...)
		e, ok := errors.AsType[*target.Error](err)
		if !ok || e.Name != "large" || !errors.Is(err, target.ErrLockFailed) || !strings.Contains(err.Error(), "ulimit -l") {
			t.Errorf("got %v, want a failed lock that names the variable and ulimit -l", err)
		}
		wantLocked(t, 1)
		check(t, d.Exit(target.Slice(target.From, earlier)))
		wantEmpty(t, d)
		wantLocked(t, 0)
	})
}
