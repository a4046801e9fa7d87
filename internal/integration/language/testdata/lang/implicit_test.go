package lang

import (
	"io"
	"log"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

type solver struct {
	log       *log.Logger
	mu        sync.Mutex
	requests  int
	served    atomic.Int64
	rate      int
	cur, next []int
}

func (s *solver) at(i int) int { return s.cur[i] * s.rate }

func (s *solver) step() {
	s.log.Print("step")
	//omp:target teams distribute parallel for
	for i := range s.cur {
		s.next[i] = s.at(i)
	}
	s.cur, s.next = s.next, s.cur
}

func newSolver() *solver {
	return &solver{log: log.New(io.Discard, "", 0), rate: 2, cur: []int{1, 3}, next: make([]int, 2)}
}

func TestReceiverWithFieldsThatOthersChange(t *testing.T) {
	check.Clean(t)
	s := newSolver()
	s.rate = 1
	var group sync.WaitGroup
	group.Go(func() {
		for range 20000 {
			s.mu.Lock()
			s.requests++
			s.mu.Unlock()
			s.served.Add(1)
		}
	})
	for s.served.Load() < 20000 {
		s.step()
	}
	group.Wait()
	s.rate = 5
	s.step()
	check.Same(t, "requests", s.requests, 20000)
	check.List(t, "cur", s.cur, 5, 15)
}

func TestResidentSlicesAreSwapped(t *testing.T) {
	check.Clean(t)
	s := newSolver()
	//omp:target data map(s.cur, s.next)
	{
		for range 3 {
			s.step()
			s.rate++
		}
		check.List(t, "the host's, meanwhile", s.cur, 0, 0)
	}
	check.List(t, "cur", s.cur, 24, 72)
}

func TestResidentStructIsTheDevicesCopy(t *testing.T) {
	check.Clean(t)
	s := newSolver()
	next := s.next
	//omp:target data map(s)
	{
		s.rate = 100
		s.step()
		s.step() // The host's swap does not reach the device.
		check.List(t, "the device's", check.Fetch(next), 2, 6)
	}
	check.Same(t, "the rate, copied back", s.rate, 2)
	check.Same(t, "the logger is kept", s.log != nil, true)
}

func TestOnlyWrittenDataIsCopiedBack(t *testing.T) {
	check.Clean(t)
	g, in, out := gate(t), []int{1}, []int{0}
	started := gate(t)
	v := &struct{ read, written int }{read: 1}
	var group sync.WaitGroup
	group.Go(func() {
		pass(started)
		in[0], v.read = 50, 60
		open(g)
	})
	//omp:target is_device_ptr(g, started)
	{
		out[0], v.written = in[0]+1, v.read+2
		open(started)
		pass(g)
	}
	group.Wait()
	check.List(t, "what the kernel wrote", []int{out[0], v.written}, 2, 3)
	check.List(t, "what the host wrote meanwhile", []int{in[0], v.read}, 50, 60)
}

func TestCopiesOfStructsReadAllTheirFields(t *testing.T) {
	check.Clean(t)
	type body struct {
		position, speed vec
		tags            []int
	}
	bodies, other := []body{{vec{1, 2}, vec{3, 4}, []int{5}}}, &body{position: vec{1, 2}}
	var got struct {
		sum   vec
		equal bool
	}
	//omp:target
	for _, b := range bodies {
		got.sum, got.equal = b.position.plus(b.speed), b.position == other.position
		b.tags[0]++
	}
	check.Same(t, "sum", got.sum, vec{4, 6})
	check.Same(t, "equal", got.equal, true)
	check.List(t, "written through the copy", bodies[0].tags, 6)
}

func TestWhatAKernelMayNotWriteKeepsItsValue(t *testing.T) {
	check.Clean(t)
	s, v, never := []int{1, 2}, &vec{3, 4}, false
	//omp:target
	if s[0] = 5; never {
		s[1], v.x = 0, 0
	}
	check.List(t, "values", []int{s[0], s[1], int(v.x)}, 5, 2, 3)
}

type node struct {
	value       int
	name        string
	left, right *node
}

func (n *node) total() int {
	if n == nil {
		return 0
	}
	n.value += n.left.total() + n.right.total() + len(n.name)
	return n.value
}

func TestLinkedData(t *testing.T) {
	check.Clean(t)
	nodes := make([]*node, 12)
	for i := range nodes {
		nodes[i] = &node{value: i}
	}
	for i, n := range nodes {
		n.right = nodes[(i+1)%len(nodes)]
	}
	ring := nodes[0]
	//omp:target
	for n := ring.right; n != ring; n = n.right {
		n.value *= 2
	}
	for i, n := range nodes {
		check.Same(t, "in a ring", n.value, 2*i)
		check.Same(t, "its link is the host's", n.right == nodes[(i+1)%len(nodes)], true)
	}

	leaf := &node{value: 1, name: "leaf"}
	tree := &node{left: &node{right: &node{left: &node{left: leaf}}}, right: &node{value: 10}}
	//omp:target
	tree.total()
	check.List(t, "in a tree", []int{leaf.value, tree.left.value, tree.value}, 5, 5, 15)
}

func TestTwoNamesForOneStruct(t *testing.T) {
	check.Clean(t)
	a := &vec{1, 2}
	b, y := a, &a.y
	//omp:target
	{
		a.x = 10
		*y += b.x
	}
	check.Same(t, "a", *a, vec{10, 12})
}

func TestNilStaysNil(t *testing.T) {
	check.Clean(t)
	var p *solver
	var s []int
	got := make([]bool, 2)
	//omp:target
	got[0], got[1] = p == nil || p.cur[0] == 0, s == nil
	check.All(t, "got", got, true)
}

func TestFieldOfANilPointer(t *testing.T) {
	check.Clean(t)
	var m *struct {
		xs    []int
		array [2]int
	}
	got := []int{-1}
	for use := range 5 {
		check.Fails(t, func() {
			//omp:target
			switch got[0] = use; use {
			case 0:
				got[0] = len(m.xs)
			case 1:
				for range m.xs {
				}
			case 2:
				_ = m.xs[0]
			case 3:
				_ = m.xs == nil
			case 4:
				got[0] = m.array[1]
			}
		}, nil, "nil pointer dereference")
	}
	check.List(t, "after the panics", got, -1)
	reached := false
	//omp:target
	if got[0] = len(m.array); reached {
		got[0] = len(m.xs)
	}
	check.List(t, "where it is not reached", got, 2)
}

func TestWidenedBeyondTheLength(t *testing.T) {
	check.Clean(t)
	resliced, cast := make([]int, 1, 3), make([]int, 1, 3)
	//omp:target
	{
		resliced[:cap(resliced)][2] = 5
		unsafe.Slice(&cast[0], 3)[2] = 6
	}
	check.List(t, "resliced", resliced[:3], 0, 0, 5)
	check.List(t, "cast", cast[:3], 0, 0, 6)
}

func TestStrings(t *testing.T) {
	check.Clean(t)
	v := &struct {
		title string
		lines []string
	}{"héllo", []string{"a", "", "bc"}}
	got, text := make([]int, 3), []byte("...")
	//omp:target
	{
		for range v.title {
			got[0]++
		}
		got[1] = len(v.title + v.lines[2])
		if v.lines[0] == "a" && v.lines[1] == "" {
			got[2] = copy(text, v.lines[2])
		}
	}
	check.List(t, "got", got, 5, 8, 2)
	check.Same(t, "text", string(text), "bc.")
}

func TestEmbeddedAndEmptyFields(t *testing.T) {
	check.Clean(t)
	v := struct {
		*solver
		vec
		marks []struct{}
		none  struct{}
	}{solver: newSolver(), vec: vec{1, 2}, marks: make([]struct{}, 4)}
	//omp:target
	if v.none == struct{}{} {
		v.cur[0] = v.at(1) + len(v.marks)
		v.x += v.y
		v.rate++
	}
	check.List(t, "results", []int{v.cur[0], int(v.x), v.rate}, 10, 3, 3)
}

func TestKernelsAtOnceOnOneReceiver(t *testing.T) {
	check.Clean(t)
	s := newSolver()
	var group sync.WaitGroup
	for n := range 8 {
		group.Go(func() {
			for range 50 {
				out := make([]int, 2)
				//omp:target teams distribute parallel for
				for i := range out {
					out[i] = s.at(i) + s.rate*n
				}
				check.List(t, "out", out, 2+2*n, 6+2*n)
			}
		})
	}
	group.Wait()
}

func TestKernelsAtOnceWriteDifferentFields(t *testing.T) {
	check.Clean(t)
	v := new(struct{ a, b slot })
	var group sync.WaitGroup
	group.Go(func() {
		for range 200 {
			//omp:target
			v.a.set(v.a.value + 1)
		}
	})
	for range 200 {
		//omp:target
		v.b.value++
	}
	group.Wait()
	check.List(t, "counts", []int{v.a.value, v.b.value}, 200, 200)
}

func TestKernelBuildsDataOfItsOwn(t *testing.T) {
	check.Clean(t)
	s := []int{3, 1, 2}
	//omp:target
	{
		var list *node
		var sorted []int
		for _, v := range s {
			list, sorted = &node{value: v, left: list}, append(sorted, v)
		}
		slices.Sort(sorted)
		s[0], s[1], s[2] = list.total(), sorted[0], sorted[2]
	}
	check.List(t, "s", s, 6, 1, 3)
}

func TestOneRowIsResident(t *testing.T) {
	check.Clean(t)
	rows := [][]int{{1}, {2}}
	//omp:target data map(rows[1])
	{
		//omp:target parallel for
		for _, row := range rows {
			row[0] *= 10
		}
		check.Same(t, "meanwhile", rows, [][]int{{10}, {2}})
	}
	check.Same(t, "afterwards", rows, [][]int{{10}, {20}})
}

func TestOneFieldIsResident(t *testing.T) {
	check.Clean(t)
	s, got := newSolver(), make([]int, 1)
	//omp:target data map(to: s.rate)
	{
		s.rate = 100
		//omp:target
		got[0] = s.rate * s.cur[1]
		check.Fails(t, func() { // A callee gets whole values.
			//omp:target
			got[0] = s.at(0)
		}, target.ErrPartlyMapped, "s.rate")
	}
	check.All(t, "got", got, 6)
}

func TestUnusedFieldsOfElementsAreLeftAlone(t *testing.T) {
	check.Clean(t)
	type body struct {
		x    int
		note *log.Logger
		tags map[string]int
		any  any
	}
	bodies := []*body{{1, log.Default(), map[string]int{"a": 1}, 2}, nil}
	//omp:target parallel for
	for _, b := range bodies {
		if b != nil {
			b.x++
		}
	}
	check.Same(t, "the body", *bodies[0], body{2, log.Default(), map[string]int{"a": 1}, 2})
}
