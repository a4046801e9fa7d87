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
// touch host memory. Memory is lent while a GPU's queue has its address, which the garbage collector
// cannot see. The test drops its buffers as early as it may, so only the runtime can keep them alive.
func TestRuntimeKeepsLentMemoryAlive(t *testing.T) {
	onCollectingStandIns(t, func(t *testing.T, p rtl.Provider, k *kernels) {
		for _, mode := range []envcfg.LockMode{envcfg.LockOff, envcfg.LockMandatory} {
			cfg := envcfg.Default()
			cfg.LockMapped = mode
			wait := func(g *target.Group) error { return g.Wait(t.Context()) }
			w := &workload{machine: newMachine(t, p, cfg), kernels: k, seed: 1000, wait: wait}
			var steps []step
			for _, part := range parts {
				steps = append(steps, part(w)...)
			}
			// A copy of the first length is batched by the plugin layer. The second length
			// is given to the driver as it is, and the third is staged by the plugin or locked for the copy.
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

// temporaries returns a step for each kind of copy. Each step uses host buffers that nothing else
// refers to, and copies n elements.
func (w *workload) temporaries(n int) []step {
	d, host := w.dev, w.Host()
	g := new(target.Group)
	var onDevice []int64
	// checked returns a step that calls do, and then checks that the first and the last element of
	// onDevice equal want.
	checked := func(what string, want int64, do func() error) step {
		return step{fmt.Sprintf("%s of %d temporary elements", what, n), func() error {
			got := make([]int64, n)
			if err := errors.Join(do(), w.wait(g), target.Copy(host, got, d, onDevice)); err != nil {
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
			onDevice, err = target.Allocate[int64](d, target.DeviceMemory, n)
			return err
		}},
		checked("an upload", 1, func() error { return target.Copy(d, onDevice, host, filled(n, 1)) }),
		checked("an upload as a task", 2, func() error { return target.Copy(d, onDevice, host, filled(n, 2), target.NoWait(g)) }),
		checked("a download", 2, func() error { return target.Copy(host, filled(n, 0), d, onDevice) }),
		checked("a download as a task", 2, func() error { return target.Copy(host, filled(n, 0), d, onDevice, target.NoWait(g)) }),
		checked("a rectangle", 3, func() error {
			return target.CopyRect(matrix(d, onDevice, 4), matrix(host, filled(2*n, 3), 8), []int{n / 4, 4})
		}),
		checked("a kernel's implicit maps", 9, func() error {
			return w.add.Launch(d, params{Dst: onDevice, A: filled(n, 4), B: filled(n, 5)})
		}),
		checked("a task's implicit maps", 13, func() error {
			return w.add.Launch(d, params{Dst: onDevice, A: filled(n, 6), B: filled(n, 7)}, target.NoWait(g))
		}),
		checked("a firstprivate copy", 16, func() error {
			private := filled(n, 8)
			return w.add.Launch(d, params{Dst: onDevice, A: private, B: private}, target.Slice(target.FirstPrivate, private))
		}),
		{"free", func() error { return target.Free(d, onDevice) }},
	}
}
