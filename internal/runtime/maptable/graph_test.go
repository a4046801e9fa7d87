package maptable_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"unsafe"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/omptarget-go/omptarget/target"
)

type graphNode struct {
	Value int
	Next  *graphNode
	Kids  []graphNode
	Data  []int
	Cell  *int // into the numbers, or into a node
	Name  string
}

// graphText is what all names are cut from, so that they overlap.
const graphText = "a string and its parts"

// A graphProgram does each step to a device and to the model.
type graphProgram struct {
	graphTable
	d      modelDevice
	memory *graphMemory
	stamp  int
}

type graphMemory struct {
	nodes   [graphNodes]graphNode
	_       int
	numbers [graphNumbers]int
	_       int
}

func TestDeepCopyAgainstModel(t *testing.T) {
	modelProperty(t, func(t *rapid.T, d modelDevice) {
		p := &graphProgram{d: d, memory: new(graphMemory)}
		p.host, p.device = make([]int, graphCells), make([]int, graphCells)
		for n := range graphNodes {
			p.rewire(t, n)
		}
		p.scribble()
		t.Repeat(map[string]func(*rapid.T){
			"enter": p.stepEnter, "exit": p.stepExit, "update": p.stepUpdate, "kernel": p.stepKernel,
			"rewire": func(t *rapid.T) { p.rewire(t, rapid.IntRange(0, graphNodes-1).Draw(t, "node")) },
			"": func(t *rapid.T) {
				modelMust(t, errors.Join(p.compareEntries(), p.compareContents()))
				p.scribble()
			},
		})
		for _, e := range p.entries {
			modelMust(t, d.Exit(target.Var(target.Delete, p.value(e.lo))))
		}
	})
}

// value returns the number that a cell is, or nil.
func (p *graphProgram) value(cell int) *int {
	switch {
	case cell >= graphFirst:
		return &p.memory.numbers[cell-graphFirst]
	case cell%2 == 0 && cell < 2*graphNodes:
		return &p.memory.nodes[cell/2].Value
	}
	return nil
}

// extent returns the host addresses of a span.
func (p *graphProgram) extent(s modelSpan) (begin, size uintptr) {
	begin = uintptr(unsafe.Pointer(p.value(s.lo)))
	if last := p.value(s.hi - 1); last != nil {
		return begin, uintptr(unsafe.Pointer(last)) + unsafe.Sizeof(*last) - begin
	}
	return begin, uintptr(s.hi-s.lo) / 2 * unsafe.Sizeof(graphNode{})
}

func (p *graphProgram) scribble() {
	for cell := range graphCells {
		if v := p.value(cell); v != nil {
			p.stamp++
			*v, p.host[cell] = p.stamp, p.stamp
		}
	}
}

// node returns a node with the given references into the host's memory.
func (p *graphProgram) node(r graphRefs) (n graphNode) {
	if !r.next.empty() {
		n.Next = &p.memory.nodes[r.next.lo/2]
	}
	if !r.kids.empty() {
		n.Kids = p.memory.nodes[r.kids.lo/2 : r.kids.hi/2]
	}
	if !r.data.empty() {
		n.Data = p.memory.numbers[r.data.lo-graphFirst : r.data.hi-graphFirst]
	}
	if !r.cell.empty() {
		n.Cell = p.value(r.cell.lo)
	}
	n.Name = r.name
	return n
}

func graphDrawNodes(t *rapid.T, most int) modelSpan {
	lo := rapid.IntRange(0, graphNodes-1).Draw(t, "first node")
	return modelSpan{2 * lo, 2 * min(lo+rapid.IntRange(1, most).Draw(t, "nodes"), graphNodes)}
}

func graphDrawNumbers(t *rapid.T, most int) modelSpan {
	lo := graphFirst + rapid.IntRange(0, graphNumbers-1).Draw(t, "first number")
	return modelSpan{lo, min(lo+rapid.IntRange(1, most).Draw(t, "numbers"), graphCells)}
}

func (p *graphProgram) rewire(t *rapid.T, n int) {
	p.wired[n] = rapid.Custom(func(t *rapid.T) (r graphRefs) {
		oneIn := func(n int) bool { return rapid.IntRange(0, n-1).Draw(t, "present") == 1 }
		if oneIn(2) {
			r.next = graphDrawNodes(t, 1)
		}
		if oneIn(5) {
			r.kids = graphDrawNodes(t, 3)
		}
		if oneIn(3) {
			r.data = graphDrawNumbers(t, 4)
		}
		if oneIn(5) {
			r.cell = graphDrawNumbers(t, 1)
		} else if oneIn(8) {
			r.cell = graphDrawNodes(t, 1)
			r.cell.hi--
		}
		if oneIn(2) {
			lo := rapid.IntRange(0, len(graphText)).Draw(t, "lo")
			r.name = graphText[lo:rapid.IntRange(lo, len(graphText)).Draw(t, "hi")]
		}
		return r
	}).Draw(t, fmt.Sprint("node ", n))
	node := p.node(p.wired[n])
	node.Value = p.host[2*n]
	p.memory.nodes[n] = node
}

// compareEntries leaves out the strings, which may have copies outside the table.
func (p *graphProgram) compareEntries() error {
	var got, want []target.Mapping
	for _, e := range p.d.Mappings() {
		if e.Host-uintptr(unsafe.Pointer(p.memory)) < unsafe.Sizeof(*p.memory) {
			got = append(got, target.Mapping{Host: e.Host, Size: e.Size, Dynamic: e.Dynamic, Hold: e.Hold, Reached: e.Reached})
		}
	}
	reached := map[*modelEntry]int{}
	for _, e := range p.entries {
		for _, to := range p.edges(e) {
			reached[to]++
		}
	}
	for _, e := range p.entries {
		begin, size := p.extent(e.modelSpan)
		want = append(want, target.Mapping{Host: begin, Size: size, Dynamic: e.dynamic, Reached: reached[e]})
	}
	if !slices.Equal(got, want) {
		return fmt.Errorf("entries (-model +table):\n%s", cmp.Diff(want, got))
	}
	return nil
}

func graphSameSlice[T any](a, b []T) bool {
	return unsafe.SliceData(a) == unsafe.SliceData(b) && len(a) == len(b) && cap(a) == cap(b)
}

func graphSameRefs(a, b *graphNode) bool {
	return a.Next == b.Next && a.Cell == b.Cell && graphSameSlice(a.Kids, b.Kids) && graphSameSlice(a.Data, b.Data) && a.Name == b.Name
}

// compareContents checks all values, that the host's references are its own, and that the
// device's lead to the one copy of what was recorded.
func (p *graphProgram) compareContents() error {
	d := p.d.Device
	for cell := range graphCells {
		v := p.value(cell)
		if want := p.host[cell]; v != nil && want != modelUndefined && *v != want {
			return fmt.Errorf("cell %d on the host is %d, want %d", cell, *v, want)
		}
		if there, want := target.MappedPtr(d, v), p.device[cell]; there != nil && want != modelUndefined && *there != want {
			return fmt.Errorf("cell %d on the device is %d, want %d", cell, *there, want)
		}
	}
	for n := range graphNodes {
		host, want := &p.memory.nodes[n], p.node(p.wired[n])
		if !graphSameRefs(host, &want) || unsafe.StringData(host.Name) != unsafe.StringData(want.Name) {
			return fmt.Errorf("the host's references in node %d were written", n)
		}
		there := target.MappedPtr(d, host)
		if there == nil {
			continue
		}
		want = p.node(p.recorded[n])
		want.Next, want.Cell = target.MappedPtr(d, want.Next), target.MappedPtr(d, want.Cell)
		want.Kids, want.Data = target.MappedSlice(d, want.Kids), target.MappedSlice(d, want.Data)
		if !graphSameRefs(there, &want) || want.Name != "" && unsafe.StringData(there.Name) == unsafe.StringData(want.Name) {
			return fmt.Errorf("the device's references in node %d do not lead to its copies of %+v", n, p.recorded[n])
		}
	}
	return nil
}

func (p *graphProgram) drawClauses(t *rapid.T, types ...target.MapType) ([]modelClause, []target.Clause) {
	clauses := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) modelClause {
		c := modelClause{typ: rapid.SampledFrom(types).Draw(t, "type")}
		switch rapid.IntRange(0, 5).Draw(t, "shape") {
		case 3:
			c.modelSpan = graphDrawNodes(t, 3)
		case 4:
			c.modelSpan = graphDrawNumbers(t, 4)
		default:
			c.modelSpan = graphDrawNodes(t, 1)
		}
		return c
	}), 1, 3).Draw(t, "clauses")
	var list []target.Clause
	for _, c := range clauses {
		if c.lo < graphFirst {
			list = append(list, target.Slice(c.typ, p.node(graphRefs{kids: c.modelSpan}).Kids))
		} else {
			list = append(list, target.Slice(c.typ, p.node(graphRefs{data: c.modelSpan}).Data))
		}
	}
	return clauses, list
}

func (p *graphProgram) stepEnter(t *rapid.T) {
	clauses, list := p.drawClauses(t, target.To, target.Always|target.To, target.Alloc)
	causes := p.enter(clauses)
	modelMust(t, modelOutcome(p.d.Enter(list...), causes))
	p.collect()
}

func (p *graphProgram) stepExit(t *rapid.T) {
	clauses, list := p.drawClauses(t, target.From, target.Delete|target.From, target.Release, target.Delete, target.Always|target.From)
	modelMust(t, p.d.Exit(list...))
	p.leave(clauses, true)
}

func (p *graphProgram) stepUpdate(t *rapid.T) {
	clauses, list := p.drawClauses(t, rapid.SampledFrom([]target.MapType{target.To, target.From}).Draw(t, "direction"))
	modelMust(t, p.d.Update(list...))
	p.updateDeep(clauses)
}

// stepKernel runs a kernel that writes all that it can reach from its parameter.
func (p *graphProgram) stepKernel(t *rapid.T) {
	clauses, list := p.drawClauses(t, target.ToFrom, target.From, target.To, target.Always|target.ToFrom, target.Always|target.From)
	causes := p.enter(clauses)
	root := clauses[0].modelSpan
	refs := graphRefs{kids: root}
	if root.lo >= graphFirst {
		refs = graphRefs{data: root}
	}
	p.stamp++
	var inside error
	err := target.NewKernel("fill", func(_ *target.Thread, params *graphNode) {
		inside = p.compareContents()
		if inside == nil {
			params.fill(p.stamp, map[*graphNode]bool{})
		}
	}).Launch(p.d.Device, p.node(refs), list...)
	modelMust(t, errors.Join(modelOutcome(err, causes), inside))
	if err != nil {
		return
	}
	for _, cell := range p.reach(root, graphAll) {
		p.device[cell] = p.stamp
	}
	p.leave(clauses, false)
}

func (n *graphNode) fill(value int, seen map[*graphNode]bool) {
	if n == nil || seen[n] {
		return
	}
	seen[n], n.Value = true, value
	n.Next.fill(value, seen)
	for i := range n.Kids {
		n.Kids[i].fill(value, seen)
	}
	for i := range n.Data {
		n.Data[i] = value
	}
	if n.Cell != nil {
		*n.Cell = value
	}
}
