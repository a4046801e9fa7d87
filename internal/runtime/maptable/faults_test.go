package maptable_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"
	"unsafe"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

var errFaultInjected = errors.New("injected fault")

type faultNode struct {
	Sum   int
	Row   []int
	Extra []int
	Next  *faultNode
	Name  string
}

// A faultWorkload uses every way into and out of the table. Each step can be repeated
// after a failure.
type faultWorkload struct {
	d                   modelDevice
	root                *faultNode
	small, large, alone []int
	out, lent           []int
	storage             []int // on the device, for lent
}

func faultInts(n, value int) []int { return slices.Repeat([]int{value}, n) }

// newFaultWorkload has no pools, so that each allocation reaches the plugin.
func newFaultWorkload(t *testing.T, fake *fakegpu.Plugin) *faultWorkload {
	cfg := envcfg.Default()
	cfg.LockMapped, cfg.PoolThreshold = envcfg.LockMandatory, 0
	w := &faultWorkload{d: modelOpen(t, cfg, fake.Provider()), root: &faultNode{Row: faultInts(3, 1), Name: "root"},
		small: faultInts(4, 10), large: faultInts(5000, 100), alone: faultInts(2, 7), out: make([]int, 3000), lent: make([]int, 2)}
	w.root.Next = &faultNode{Row: faultInts(1000, 2), Next: w.root}
	var err error
	w.storage, err = target.Allocate[int](w.d.Device, target.DeviceMemory, len(w.lent))
	modelMust(t, err)
	return w
}

type faultParams struct {
	Root              *faultNode
	Small, Large, Out []int
}

var faultKernel = target.NewKernel("sum", func(_ *target.Thread, p *faultParams) {
	p.Root.Sum = p.Root.Row[0] + p.Root.Extra[0] + p.Root.Next.Row[0] + len(p.Root.Next.Next.Name)
	p.Root.Next.Row[1], p.Large[1] = p.Small[0], p.Large[0]+1
	for i := range p.Out {
		p.Out[i] = p.Root.Sum
	}
})

type faultStep struct {
	name string
	do   func() error
}

func (w *faultWorkload) steps() []faultStep {
	d, root := w.d.Device, w.root
	row, extra := faultInts(2000, 20), faultInts(5, 300)
	return []faultStep{
		{"enter one clause", func() error { return d.Enter(target.Slice(target.To, w.alone)) }},
		{"associate", func() error { return target.Associate(d, w.lent, w.storage) }},
		{"enter", func() error {
			return d.Enter(target.Slice(target.To, w.small), target.Var(target.To, root), target.Slice(target.To, w.large))
		}},
		{"walk again", func() error {
			root.Row = row
			return d.Enter(target.Var(target.Always|target.To, root), target.Slice(target.To, w.small))
		}},
		{"attach", func() error {
			root.Extra = extra
			return d.Enter(target.Attach(target.To, &root.Extra, 0, len(extra)))
		}},
		{"update to", func() error {
			w.small[0], root.Next.Row[0] = 11, 4000
			return d.Update(target.Slice(target.To, w.small), target.Var(target.To, root.Next))
		}},
		{"region", func() error {
			r, err := d.Data(target.Slice(target.ToFrom|target.Hold, w.small), target.Slice(target.ToFrom, w.out))
			return cmp.Or(err, r.End())
		}},
		{"kernel", func() error {
			return faultKernel.Launch(d, faultParams{root, w.small, w.large, w.out}, target.Slice(target.From, w.out))
		}},
		{"update from", func() error { return d.Update(target.Slice(target.From, w.large)) }},
		{"exit always", func() error {
			return d.Exit(target.Slice(target.Always|target.From, w.small), target.Var(target.From, root), target.Slice(target.Release, w.large))
		}},
		{"exit", func() error {
			return d.Exit(target.Var(target.From, root), target.Slice(target.From, w.small), target.Slice(target.Release, extra))
		}},
		{"disassociate", func() error { return target.Disassociate(d, w.lent) }},
		{"exit one clause", func() error { return d.Exit(target.Slice(target.From, w.alone)) }},
	}
}

// A faultState is all that a failed construct must leave as it was.
type faultState struct {
	Entries      []target.Mapping
	Pins         []rtl.Pinned
	Blocks       [2]int
	DeviceSlices [2]string
}

func (w *faultWorkload) state() faultState {
	s := faultState{Entries: w.d.Mappings(), Pins: w.d.Pinned(),
		Blocks: [2]int{w.d.PoolStats(target.DeviceMemory).Blocks, w.d.PoolStats(target.HostMemory).Blocks}}
	if there := target.MappedPtr(w.d.Device, w.root); there != nil {
		for i, field := range [][]int{there.Row, there.Extra} {
			s.DeviceSlices[i] = fmt.Sprint(unsafe.SliceData(field), len(field))
		}
	}
	return s
}

// run returns how many steps have failed.
func (w *faultWorkload) run(t *testing.T, fault string) (failures int) {
	for _, step := range w.steps() {
		before := w.state()
		err := step.do()
		if err == nil {
			continue
		}
		failures++
		if _, ok := errors.AsType[*target.Error](err); !ok || !errors.Is(err, errFaultInjected) {
			t.Fatalf("%s, in %q: got %v, want an Error with the injected cause", fault, step.name, err)
		}
		if diff := gocmp.Diff(before, w.state()); diff != "" {
			t.Fatalf("%s, in %q: not undone (-before +after):\n%s", fault, step.name, diff)
		}
		if err := step.do(); err != nil {
			t.Fatalf("%s, in %q: the next try: %v", fault, step.name, err)
		}
	}
	const sum = 20 + 300 + 4000 + len("root")
	got := []int{w.root.Sum, w.out[len(w.out)-1], w.root.Next.Row[1], w.large[1], w.alone[1]}
	if want := []int{sum, sum, 11, 101, 7}; !slices.Equal(got, want) {
		t.Errorf("%s: the results are %v, want %v", fault, got, want)
	}
	if err := errors.Join(target.Free(w.d.Device, w.storage), w.d.close()); err != nil {
		t.Errorf("%s: %v", fault, err)
	}
	return failures
}

func TestEveryFaultIsUndone(t *testing.T) {
	for _, call := range []fakegpu.Call{fakegpu.Alloc, fakegpu.Lock, fakegpu.Upload, fakegpu.Download, fakegpu.Launch, fakegpu.Wait} {
		t.Run(string(call), func(t *testing.T) {
			for n := 1; ; n++ {
				fake := fakegpu.New(t)
				w := newFaultWorkload(t, fake)
				calls := 0
				fake.Intercept(func(c fakegpu.Call) error {
					if c == call {
						calls++
						if calls == n {
							return errFaultInjected
						}
					}
					return nil
				})
				fault := fmt.Sprintf("with %s %d failing", call, n)
				failures := w.run(t, fault)
				if calls < n {
					if n == 1 || failures != 0 {
						t.Errorf("the workload has %d such calls, and %d steps fail without a fault", calls, failures)
					}
					return
				}
				// A transfer can do without its staging memory, and then must still be right.
				if failures != 1 && (call != fakegpu.Alloc || failures != 0) {
					t.Errorf("%s: %d steps failed, want 1", fault, failures)
				}
			}
		})
	}
}
