package random

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
)

// This file has the shared data, and the functions that the generated kernels call.

type number interface {
	uint8 | int16 | int32 | float64
}

// A record has padding, and fields that share a word.
type record struct {
	a, b  uint8
	n     int32
	x     float64
	small [3]int16
}

func (r *record) setN(v int) { r.n = int32(v) }
func (r *record) getN() int  { return int(r.n) }

type node struct {
	x    float64
	data []int32
	next *node
}

type view[T number] struct {
	data   []T
	offset int
}

func (v *view[T]) at(i int) T       { return v.data[v.offset+i] }
func (v *view[T]) set(i int, x T)   { v.data[v.offset+i] = x }
func (v view[T]) from(i int) []T    { return v.data[v.offset+i:] }
func load[T number](s []T, i int) T { return s[i] }

func store[T number](s []T, i int, x T)   { s[i] = x }
func pointerTo[T number](s []T, i int) *T { return &s[i] }

func storeIf[T number](condition bool, p *T, x int) {
	if condition {
		*p = T(x)
	}
}

func clamp(i, lo, hi int) int {
	if i < lo {
		return lo
	}
	if i > hi {
		return hi
	}
	return i
}

// table is the ints of the world in use.
var table []int32

func tableAt(i int) int32     { return table[i] }
func setTable(i int, x int32) { table[i] = x }

// size is the length of each slice of a world.
const size = 600

// A world is the data that the goroutines share. All its numbers are whole, so sums of floats do not
// depend on their order.
type world struct {
	bytes   []uint8
	ints    []int32
	floats  []float64
	peaks   []int32 // for atomic maxima, which on a copy cannot be mixed with the host's additions
	records []record
	rows    [][]int32 // Some are windows of ints.
	nodes   []*node   // A few are nil, and some share a node or their data.
	order   []int     // a permutation, which nothing writes

	cells []cell // every number that may be written
}

// newWorld returns equal worlds for equal seeds.
func newWorld(seed uint64) *world {
	r := rand.New(rand.NewPCG(seed, 0))
	w := &world{records: make([]record, size), order: r.Perm(size)}
	w.bytes, w.ints = numbers[uint8](w, "bytes", size), numbers[int32](w, "ints", size)
	w.floats, w.peaks = numbers[float64](w, "floats", size), numbers[int32](w, "peaks", size)
	for i := range w.records {
		p := &w.records[i]
		for field, number := range []any{&p.a, &p.b, &p.n, &p.x, &p.small[0], &p.small[1], &p.small[2]} {
			w.cells = append(w.cells, cell{number, fmt.Sprintf("number %d of records[%d]", field, i)})
		}
	}
	row := func(name string) []int32 {
		n := maxWidth + r.IntN(3)
		if r.IntN(100) == 0 {
			n = r.IntN(maxWidth)
		}
		if r.IntN(4) == 0 {
			return w.ints[r.IntN(size-n):][:n]
		}
		return numbers[int32](w, name, n)
	}
	for i := range size {
		w.rows = append(w.rows, row(fmt.Sprintf("rows[%d]", i)))
	}
	for i := range size {
		p := &node{data: row(fmt.Sprintf("nodes[%d].data", i))}
		w.nodes, w.cells = append(w.nodes, p), append(w.cells, cell{&p.x, fmt.Sprintf("nodes[%d].x", i)})
	}
	for i, p := range w.nodes {
		p.next = w.nodes[w.order[i]]
	}
	for range size / 200 {
		w.nodes[r.IntN(size)], w.nodes[r.IntN(size)] = nil, w.nodes[r.IntN(size)]
	}
	for _, c := range w.cells {
		c.set(r.IntN(1000))
	}
	return w
}

// numbers returns a new slice whose elements are cells of w.
func numbers[T number](w *world, name string, n int) []T {
	s := make([]T, n)
	for i := range s {
		w.cells = append(w.cells, cell{&s[i], fmt.Sprintf("%s[%d]", name, i)})
	}
	return s
}

// A cell is one number of a world.
type cell struct {
	pointer any
	name    string
}

func (c cell) get() int {
	switch p := c.pointer.(type) {
	case *uint8:
		return int(*p)
	case *int16:
		return int(*p)
	case *int32:
		return int(*p)
	}
	return int(*c.pointer.(*float64))
}

func (c cell) set(v int) {
	switch p := c.pointer.(type) {
	case *uint8:
		*p = uint8(v)
	case *int16:
		*p = int16(v)
	case *int32:
		*p = int32(v)
	case *float64:
		*p = float64(v)
	}
}

// addAtomically adds to a cell of type int32.
func (c cell) addAtomically(v int) { atomic.AddInt32(c.pointer.(*int32), int32(v)) }

// maxWidth is the most iterations of a kernel's inner loop.
const maxWidth = 4

// A call is the arguments of a kernel, apart from the world.
type call struct {
	lo, hi, step, width int
	enabled             bool
	operands            []operand
}

// An operand is a window of one of the world's slices, and the numbers with which a kernel indexes it.
type operand struct {
	begin, end, limit int
	offset, stride    int
}

func window[T any](s []T, o operand) []T { return s[o.begin:o.end:o.limit] }

// A kernel is one loop in three forms. Each returns the sum of some numbers that it has read.
type kernel struct {
	offloaded, serial func(*world, *call) int
	// traced tells the tracer of each access before it is made, and goes on after a panic.
	traced   func(*world, *call, *tracer) int
	operands int
	// keepsWrites says that it may write a package variable which a callee uses. The CPU does not undo
	// such writes after a panic, so the kernel gets no arguments for which it panics.
	keepsWrites bool
}
