//go:build unix

package faults

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// protected returns n threes, of which those in the last page are read-only. So a copy of several
// pages faults only at its end.
func protected(t *testing.T, n int) []int64 {
	memory, err := unix.Mmap(-1, 0, 8*n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, unix.Munmap(memory)) })
	s := unsafe.Slice((*int64)(unsafe.Pointer(&memory[0])), n)
	copy(s, filled(n, 3))
	harness.Must(t, unix.Mprotect(memory[(len(memory)-1)&^(os.Getpagesize()-1):], unix.PROT_READ))
	return s
}

// A guarded is an element of which only Value is copied back, through a buffer.
type guarded struct {
	Kept  int64 `omp:"-"`
	Value int64
}

// copiesBack are the ways in which the last element of s comes back from a device. Each is called
// while s is mapped, and leaves it mapped if it fails.
var copiesBack = map[string]func(d *target.Device, s []int64) error{
	"exit": func(d *target.Device, s []int64) error { return d.Exit(target.Slice(target.From, s)) },
	"exit always": func(d *target.Device, s []int64) error {
		return d.Exit(target.Slice(target.Always|target.From, s))
	},
	"update": func(d *target.Device, s []int64) error { return d.Update(target.Slice(target.From, s)) },
	"strided update": func(d *target.Device, s []int64) error {
		grid := unsafe.Slice((*[4]int64)(s), len(s)/4)
		return d.Update(target.Strided(target.From, grid, target.Range{Lo: len(grid) - 2, Hi: len(grid)}, target.Range{Lo: 3, Hi: 4}).Named("table"))
	},
	"buffered update": func(d *target.Device, s []int64) error {
		return d.Update(target.Slice(target.From, unsafe.Slice((*guarded)(unsafe.Pointer(&s[0])), len(s)/2)))
	},
}

func TestCopyBackToReadOnlyMemory(t *testing.T) {
	t.Run("generic", func(t *testing.T) { copyBackToReadOnly(t, generic.Provider(), newKernels()) })
	t.Run("late", func(t *testing.T) { copyBackToReadOnly(t, fakegpu.New(t).Provider(), newKernels()) })
	onStandIns(t, copyBackToReadOnly)
}

func copyBackToReadOnly(t *testing.T, p rtl.Provider, k *kernels) {
	// The sizes take the one-clause path and a staged copy, a direct copy, and a copy that cores share.
	for _, c := range []struct {
		n    int
		lock envcfg.LockMode
	}{{8, envcfg.LockOff}, {8, envcfg.LockOn}, {40 << 10, envcfg.LockOff}, {40 << 10, envcfg.LockOn}, {520 << 10, envcfg.LockOff}} {
		cfg := envcfg.Default()
		cfg.LockMapped, cfg.AMDGPULockFrom = c.lock, 1<<20
		m, s := newMachine(t, p, cfg), protected(t, c.n)
		check := func(what string, last int64, err error) {
			t.Helper()
			what = fmt.Sprintf("%s of %d elements, lock mode %v", what, c.n, c.lock)
			switch {
			case last == 3 && err != nil:
				t.Errorf("%s changes nothing, and has failed: %v", what, err)
			case last != 3 && (!errors.Is(err, raw.ErrReadOnly) || !strings.Contains(err.Error(), "table (")):
				t.Errorf("%s: got %v, want an error that names the read-only variable", what, err)
			}
			if slices.ContainsFunc(s, func(v int64) bool { return v != 3 }) {
				t.Errorf("%s has changed the host's memory", what)
			}
		}
		for _, last := range []int64{3, 4} {
			store := params{Dst: s[c.n-1:], A: []int64{last}, B: []int64{0}}
			check("a kernel", last, k.add.Launch(m.dev, store, target.Slice(target.ToFrom, s).Named("table")))
			harness.Must(t, m.leftovers())
			for name, copyBack := range copiesBack {
				harness.Must(t, m.dev.Enter(target.Slice(target.To, s).Named("table")))
				harness.Must(t, k.add.Launch(m.dev, store))
				err := copyBack(m.dev, s)
				check(name, last, err)
				if left := m.dev.Mappings(); err != nil && (len(left) != 1 || left[0].Dynamic != 1) {
					t.Errorf("%s has failed, and left %+v", name, left)
				}
				harness.Must(t, errors.Join(m.dev.Exit(target.Slice(target.Release, s)), m.leftovers()))
			}
		}
		harness.Must(t, m.Close())
	}
}
