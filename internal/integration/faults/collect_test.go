package faults

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// TestRuntimeKeepsLentMemoryAlive runs on stand-ins that force a garbage collection before they
// touch host memory. The program drops its buffers as early as it may, so only the runtime can
// keep them alive while a GPU has their addresses.
func TestRuntimeKeepsLentMemoryAlive(t *testing.T) {
	onCollectingStandIns(t, func(t *testing.T, p rtl.Provider, k *kernels) {
		for _, mode := range []envcfg.LockMode{envcfg.LockOff, envcfg.LockMandatory} {
			cfg := envcfg.Default()
			cfg.LockMapped = mode
			w := &workload{newMachine(t, p, cfg), k, 1000, func(g *target.Group) error { return g.Wait(t.Context()) }}
			var steps []step
			for _, part := range parts {
				steps = append(steps, part(w)...)
			}
			// These sizes are batched, given to the driver as they are, and staged or locked for the copy.
			for _, n := range []int{medium, 64 << 10, 192 << 10} {
				steps = append(steps, w.temporaries(n)...)
			}
			for _, s := range steps {
				if err := s.do(); err != nil {
					t.Fatalf("with the lock mode %v, %s: %v", mode, s.name, err)
				}
			}
			harness.Must(t, errors.Join(w.leftovers(), w.Close()))
		}
	})
}

// temporaries gives each kind of copy a buffer of n elements that nothing else refers to.
func (w *workload) temporaries(n int) []step {
	d, host, g := w.dev, w.Host(), new(target.Group)
	var there []int64
	// leaves is a step after which the first and the last element on the device are want.
	leaves := func(what string, want int64, do func() error) step {
		return step{fmt.Sprintf("%s of %d temporary elements", what, n), func() error {
			got := make([]int64, n)
			if err := errors.Join(do(), w.wait(g), target.Copy(host, got, d, there)); err != nil {
				return err
			}
			if got := ends(got)(); !slices.Equal(got, []int64{want, want}) {
				return fmt.Errorf("got %v, want %d", got, want)
			}
			return nil
		}}
	}
	matrix := func(d *target.Device, s []int64, columns int) target.Array[int64] {
		return target.Array[int64]{Device: d, Data: s, Shape: []int{len(s) / columns, columns}}
	}
	return []step{
		{"allocate", func() (err error) {
			there, err = target.Allocate[int64](d, target.DeviceMemory, n)
			return err
		}},
		leaves("an upload", 1, func() error { return target.Copy(d, there, host, filled(n, 1)) }),
		leaves("an upload as a task", 2, func() error { return target.Copy(d, there, host, filled(n, 2), target.NoWait(g)) }),
		leaves("a download", 2, func() error { return target.Copy(host, filled(n, 0), d, there) }),
		leaves("a download as a task", 2, func() error { return target.Copy(host, filled(n, 0), d, there, target.NoWait(g)) }),
		leaves("a rectangle", 3, func() error {
			return target.CopyRect(matrix(d, there, 4), matrix(host, filled(2*n, 3), 8), []int{n / 4, 4})
		}),
		leaves("a kernel's implicit maps", 9, func() error {
			return w.add.Launch(d, params{Dst: there, A: filled(n, 4), B: filled(n, 5)})
		}),
		leaves("a task's implicit maps", 13, func() error {
			return w.add.Launch(d, params{Dst: there, A: filled(n, 6), B: filled(n, 7)}, target.NoWait(g))
		}),
		leaves("a firstprivate copy", 16, func() error {
			private := filled(n, 8)
			return w.add.Launch(d, params{Dst: there, A: private, B: private}, target.Slice(target.FirstPrivate, private))
		}),
		{"free", func() error { return target.Free(d, there) }},
	}
}
