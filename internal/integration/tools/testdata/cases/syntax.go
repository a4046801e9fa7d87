package main

import (
	"fmt"
	"iter"
	"log"
	. "os"
	"slices"
	"sort"
	"strings"
	"sync/atomic"
	"unsafe"
)

// The checks must change nothing in these, which have no directives.

func init() {
	cases["orderOfEvaluation"] = orderOfEvaluation
	cases["generics"] = generics
	cases["jumps"] = jumps
	cases["methods"] = methods
	cases["ranges"] = ranges
	cases["names"] = names
}

func expect(want string, got ...any) {
	if said := strings.TrimSpace(fmt.Sprintln(got...)); said != want {
		panic("got " + said + ", want " + want)
	}
}

type tree struct {
	nodes []int
	bits  uint8
}

func (t *tree) add(v int) int {
	t.nodes = append(slices.Clip(t.nodes), 0)
	return v
}

func orderOfEvaluation() {
	t := &tree{nodes: []int{0}}
	t.nodes[0] = t.add(7)
	t.nodes[1] += t.add(5)
	t.bits |= 1 << t.add(3)
	t.nodes[2] -= t.add(1) +
		t.add(2)
	t.nodes[copy(t.nodes[4:5], t.nodes)+2] = t.bits2()
	expect("[7 5 -3 16 7 0] 8", t.nodes, t.bits)

	x, order := []int{1, 2}, ""
	note := func(s string, v int) int { order += s; return v }
	x[note("a", 0)], x[note("b", 1)] = note("c", x[1]), note("d", x[0])
	x[note("e", 0)] *= note("f", 10)
	func() {
		defer copy(x, x[1:])
		defer func(v int) { order += fmt.Sprint(v) }(x[0])
		x[0], x[1] = 3, 4
	}()
	expect("[4 4] abcdef20", x, order)
}

func (t *tree) bits2() int { return 2 * int(t.bits) }

type (
	list[E any]    interface{ ~[]E }
	numbers        []float64
	pair[A, B any] struct {
		a A
		b B
	}
)

func (p pair[A, B]) first() A { return p.a }

func sumOf[S list[E], E ~int | ~float64](s S) (sum E) {
	for _, v := range s {
		sum += v
	}
	return sum
}

func doubled[S ~[]float64](s S) (S, float64) {
	out, sum := make(S, len(s)), 0.0
	copy(out, s)
	for k := 0; k < len(s); k++ {
		sum += s[k]
	}
	clear(s)
	return append(append(out, out...), 9), sum
}

func head[T string | []byte | [2]byte](v *T) byte { return (*v)[0] }

func reset[T any, P interface {
	*T
	Store(int32)
}](all []T) {
	for i := range all {
		P(&all[i]).Store(1)
	}
}

func generics() {
	x, s, counters := numbers{1, 2}, "go", make([]atomic.Int32, 2)
	out, sum := doubled(x)
	reset(counters)
	pairs := []pair[int8, string]{{1, "a"}}
	expect("[1 2 1 2 9] 3 15 103 1 1", out, sum, sumOf(out), head(&s), counters[1].Load(), pairs[0].first())
}

func jumps() {
	t, tries := &tree{nodes: []int{1, 2}}, 0
again:
	for _, v := range t.nodes {
		if tries += t.nodes[0]; tries < 3 && v == 1 {
			goto again
		}
	}
rows:
	for _, row := range [][]int{t.nodes[:1], {1, 2}} {
		for _, v := range row {
			switch t.nodes[1] += v; {
			case v == 1:
				continue rows
			}
		}
	}
	ready := make(chan int, 1)
	ready <- 6
	select {
	case t.nodes[0] = <-ready:
		goto last
	default:
	}
last:
	t.nodes[0] += t.add(1)
	expect("4 [7 4 0]", tries, t.nodes)
}

type (
	point  struct{ x, y, z float64 }
	marker struct {
		point
		*tree
		strings.Builder
	}
)

func (p point) dot(q point) float64 { return p.x*q.x + p.y*q.y + p.z*q.z }
func (point) none(_ point, _ any)   {}

func methods() {
	ps, m := []point{{1, 2, 3}}, &marker{point: point{x: 2}, tree: new(tree)}
	bound, write := ps[0].dot, m.WriteString
	ps[0].x = 5
	(ps[0]).none((ps[0]), ps[0])
	write("a")
	m.WriteByte('b')
	both := func() (point, point) { return ps[0], m.point }
	expect("2 10 10 10 10 ab 1", bound(m.point), point.dot(ps[0], m.point), m.dot(ps[0]), (&ps[0]).dot(m.point), point.dot(both()), m.String(), m.add(1))
}

var table struct {
	rows  [][3]int
	cells [3]int
	next  *[2]int
	at    int
}

func evens(x []int) iter.Seq2[int, *int] {
	return func(yield func(int, *int) bool) {
		for i := 0; i < len(x) && yield(i, &x[i]); i += 2 {
		}
	}
}

func ranges() {
	count := 0
	for range table.rows[0] { // Neither is evaluated.
		count++
	}
	for range *table.next {
		count++
	}
	for i, v := range table.cells { // It is a copy.
		table.cells[(i+1)%3] = v + 1
	}
	x := []int{1, 2, 3}
	for i, p := range evens(x) {
		defer func() { x[i]++ }()
		*p += x[1]
	}
	for table.at, x[0] = range x[1:] {
	}
	for _, v := range x {
		x = []int{0, 0, 0}
		count += v
	}
	expect("17 [1 1 1] 1", count, table.cells, table.at)
}

func must[T any](v T, _ func(...any), _ func(int)) T { return v }

func names() {
	rows, sum := [][]int{{1, 2}, {3, 4}}, 0
	for k := 0; k < 2; k++ {
		const second = 1
		sum += rows[second][k]
	}
	for _, v := range must(rows[0], log.Fatal, Exit) {
		if v > 0 {
			sum += v
			continue
		}
	}
	copy, len, checked := func(a, b []int) int { return a[0] + b[0] }, 2, sort.IntSlice(rows[0])
	for k := len; k < 2*len; k++ {
		k := k - len
		sum += checked[k]
	}
	expect("13 4 8", sum, copy(rows[0], rows[1]), unsafe.Sizeof(rows[9][9]))
}
