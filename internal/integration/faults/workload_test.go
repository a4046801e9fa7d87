package faults

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/omptarget-go/omptarget/target"
)

// A step is one construct, or one group of tasks. After a failure it can be done again.
type step struct {
	name string
	do   func() error
}

// A workload uses each kind of construct and routine, on data of its own that depends on a seed.
type workload struct {
	machine
	*kernels
	seed int64
	wait func(*target.Group) error
}

// These lengths of a []int64 take the three paths of a copy: a small one is batched with others, a medium
// one has a staging block to itself, and a large one goes straight to the driver.
const small, medium, large = 5, 600, 2500

// parts make the steps of a workload. Each leaves nothing on the devices.
var parts = []func(*workload) []step{(*workload).flatData, (*workload).deepCopy, (*workload).mappers, (*workload).strided,
	(*workload).chains, (*workload).reductions, (*workload).routines}

func filled(n int, value int64) []int64 { return slices.Repeat([]int64{value}, n) }

// expect is a step that checks the results of the steps before it.
func expect(name string, got func() []int64, want ...int64) step {
	return step{"the results of " + name, func() error {
		if got := got(); !slices.Equal(got, want) {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return nil
	}}
}

// ends returns the first and the last element of each slice.
func ends(all ...[]int64) func() []int64 {
	return func() (list []int64) {
		for _, s := range all {
			list = append(list, s[0], s[len(s)-1])
		}
		return list
	}
}

func (w *workload) flatData() []step {
	d, s := w.dev, w.seed
	a, b, c, few := filled(large, s), filled(large, 2), filled(large, 0), filled(small, 0)
	var region target.Region
	return []step{
		{"enter one clause", func() error { return d.Enter(target.Slice(target.To, a)) }},
		{"enter new and present data", func() error { return d.Enter(target.Slice(target.To, a), target.Slice(target.To, b)) }},
		{"a kernel on new and present data", func() error {
			return w.add.Launch(d, params{Dst: c, A: a, B: b}, target.Slice(target.From, c))
		}},
		{"begin a region", func() (err error) {
			b[0] = 3
			region, err = d.Data(target.Slice(target.Alloc|target.Hold, few), target.Slice(target.Always|target.To, b))
			return err
		}},
		{"a kernel on present data", func() error { return w.add.Launch(d, params{Dst: few, A: a, B: b}) }},
		{"update", func() error { return d.Update(target.Slice(target.From, few)) }},
		{"end the region", func() error { return region.End() }},
		{"a whole region", func() error {
			r, err := d.Data(target.Slice(target.ToFrom, few), target.Slice(target.ToFrom, c))
			return cmp.Or(err, r.End())
		}},
		{"a kernel that writes present data", func() error { return w.add.Launch(d, params{Dst: a, A: b, B: c}) }},
		{"exit several clauses", func() error { return d.Exit(target.Slice(target.From, a), target.Slice(target.From, b)) }},
		{"exit one clause", func() error { return d.Exit(target.Slice(target.From, a)) }},
		expect("flat data", ends(a, c, few), s+5, s+4, s+2, s+2, s+3, s+2),
	}
}

func (w *workload) deepCopy() []step {
	d, s := w.dev, w.seed
	root := &node{Row: filled(small, 1), Name: "root"}
	next := &node{Row: filled(large, s), Next: root}
	root.Next = next
	row, extra := filled(medium, 20), filled(small, 300)
	return []step{
		{"a kernel on a new cycle", func() error { return w.visit.Launch(d, params{Root: root, N: 2}) }},
		expect("a kernel on a new cycle", ends(root.Row, next.Row), 1, 5, s, s),
		{"enter a cycle", func() error { return d.Enter(target.Var(target.To, root)) }},
		{"walk it again", func() error {
			root.Row = row
			return d.Enter(target.Var(target.Always|target.To, root))
		}},
		{"attach", func() error {
			next.Extra = extra
			return d.Enter(target.Attach(target.To, &next.Extra, 0, len(extra)))
		}},
		{"update what it reaches", func() error {
			next.Row[0] = s + 1
			return d.Update(target.Var(target.To, root))
		}},
		{"a kernel on a present cycle", func() error { return w.visit.Launch(d, params{Root: root, N: 2}) }},
		{"exit always", func() error { return d.Exit(target.Var(target.Always|target.From, root)) }},
		{"exit the cycle", func() error { return d.Exit(target.Var(target.From, root), target.Slice(target.Release, extra)) }},
		expect("a deep copy", func() []int64 { return append(ends(row, next.Row)(), root.Sum, next.Sum) }, 20, 24, s+1, s+301, 24, s+301),
	}
}

var rowMapper = target.NewMapper(func(n *node, parts *target.Parts) {
	parts.Map(target.Var(target.From, &n.Sum), target.Attach(target.ToFrom, &n.Row, 0, len(n.Row)))
})

func (w *workload) mappers() []step {
	d, s := w.dev, w.seed
	nodes := []node{{Row: filled(small, s), Name: "left out"}, {Row: filled(medium, 7)}}
	mapped := func(t target.MapType) target.Clause { return rowMapper.Apply(target.Slice(t, nodes)) }
	return []step{
		{"enter with a mapper", func() error { return d.Enter(mapped(target.To)) }},
		{"update with a mapper", func() error {
			nodes[0].Row[0] = s + 1
			return d.Update(mapped(target.To))
		}},
		{"a kernel on a mapper's data", func() error { return w.visit.Launch(d, params{Root: &nodes[0], N: 1}) }},
		{"exit with a mapper", func() error { return d.Exit(mapped(target.From)) }},
		expect("a mapper", func() []int64 { return append(ends(nodes[0].Row, nodes[1].Row)(), nodes[0].Sum) }, s+1, s+1, 7, 7, s+1),
	}
}

func (w *workload) strided() []step {
	d, s := w.dev, w.seed
	grid := make([][4]int64, 3)
	column := func(t target.MapType, i int) target.Clause {
		return target.Strided(t, grid, target.Range{Hi: len(grid)}, target.Range{Lo: i, Hi: i + 1})
	}
	return []step{
		{"enter a grid", func() error { return d.Enter(target.Slice(target.To, grid)) }},
		{"update columns to", func() error {
			grid[2] = [4]int64{s, s, s, s}
			return d.Update(column(target.To, 1), column(target.To, 2))
		}},
		{"update columns from", func() error {
			grid[2] = [4]int64{-1, -1, -1, -1}
			return d.Update(column(target.From, 0), column(target.From, 1))
		}},
		{"delete the grid", func() error { return d.Exit(target.Slice(target.Delete, grid)) }},
		expect("strided updates", func() []int64 { return grid[2][:] }, 0, s, -1, -1),
	}
}

func (w *workload) chains() []step {
	d, s := w.dev, w.seed
	a, b, c, e, f, out := filled(medium, 0), filled(medium, 0), filled(medium, 0), filled(medium, 0), filled(medium, 0), filled(medium, 0)
	g := new(target.Group)
	task := target.NoWait(g)
	all := func(t target.MapType) []target.Clause {
		return []target.Clause{task, target.Slice(t, a), target.Slice(t, b), target.Slice(t, c), target.Slice(t, e), target.Slice(t, f)}
	}
	add := func(dst, x, y []int64) error {
		return w.add.Launch(d, params{Dst: dst, A: x, B: y}, task, target.Depend(target.Out, dst), target.Depend(target.In, x), target.Depend(target.In, y))
	}
	return []step{
		{"enter as a task", func() error { return errors.Join(d.Enter(all(target.To)...), w.wait(g)) }},
		{"a chain that forks and joins", func() error {
			a[0], a[medium-1] = s, 1
			// The gate holds the tasks back until all are created, so that each must follow tasks that are still in flight.
			gate := make(chan struct{})
			err := errors.Join(g.Go(func() error { <-gate; return nil }, target.Depend(target.Out, a)),
				d.Update(target.Slice(target.To, a), task, target.Depend(target.Out, a)),
				add(b, a, a), add(c, b, a), add(e, b, b), add(f, c, e), add(out, f, a),
				d.Update(target.Slice(target.From, f), task, target.Depend(target.InOut, f)))
			close(gate)
			return errors.Join(err, w.wait(g))
		}},
		expect("a chain", ends(f, out), 7*s, 7, 8*s, 8),
		{"exit as a task", func() error { return errors.Join(d.Exit(all(target.From)...), w.wait(g)) }},
		expect("an exit as a task", ends(c, e), 3*s, 3, 4*s, 4),
	}
}

func (w *workload) reductions() []step {
	d, s := w.dev, w.seed
	sum, a, factor, scratch := filled(1, 0), filled(medium, s), filled(small, 3), filled(medium, -1)
	return []step{
		{"a reduction with firstprivate data", func() error {
			sum[0] = 1
			return w.total.Launch(d, params{Dst: sum, A: a, B: factor}, target.Teams(3), target.Slice(target.FirstPrivate, factor))
		}},
		{"a kernel with a private slice", func() error {
			return w.add.Launch(d, params{Dst: scratch, A: a, B: a}, target.Slice(target.Private, scratch))
		}},
		expect("private data", func() []int64 { return []int64{sum[0], scratch[0]} }, 1+3*medium*s, -1),
	}
}

func (w *workload) routines() []step {
	d, peer, host, s := w.dev, w.peer, w.Host(), w.seed
	var x, y, there, shared []int64
	in, out, lent := filled(medium, s), filled(medium, 0), filled(medium, 0)
	allocate := func(s *[]int64, d *target.Device, kind target.Kind) step {
		return step{fmt.Sprintf("allocate %v memory", kind), func() (err error) {
			*s, err = target.Allocate[int64](d, kind, medium)
			return err
		}}
	}
	square := func(d *target.Device, s []int64) target.Array[int64] {
		return target.Array[int64]{Device: d, Data: s, Shape: []int{medium / 20, 20}}
	}
	return []step{
		allocate(&x, d, target.DeviceMemory), allocate(&y, d, target.DeviceMemory), allocate(&there, peer, target.DeviceMemory),
		allocate(&shared, d, target.SharedMemory),
		{"lock", func() error {
			_, err := target.Lock(d, in)
			return err
		}},
		{"memset", func() error { return target.Memset(d, x, 0xff) }},
		{"copy a rectangle in", func() error { return target.CopyRect(square(d, x), square(host, in), []int{3, 2}) }},
		{"copy within a device", func() error { return target.Copy(d, y, d, x) }},
		{"copy between devices", func() error { return target.Copy(peer, there, d, y) }},
		{"copy out", func() error { return target.Copy(host, out, peer, there) }},
		{"associate", func() error { return target.Associate(d, lent, x) }},
		{"a kernel on allocations", func() error { return w.add.Launch(d, params{Dst: lent, A: y, B: y}) }},
		{"update an association", func() error { return d.Update(target.Slice(target.From, lent)) }},
		{"copy in", func() error { return target.Copy(d, shared, host, in) }},
		{"let go", func() error {
			return errors.Join(target.Disassociate(d, lent), target.Unlock(d, in),
				target.Free(d, x), target.Free(d, y), target.Free(peer, there), target.Free(d, shared))
		}},
		expect("the routines", ends(out, lent), s, -1, 2*s, -2),
	}
}
