//go:build ompgo

package main

import (
	"cmp"
	"strings"

	"github.com/omptarget-go/omptarget/target"
)

//omp:requires unified_address

func regions() {
	x, y, text := []float32{1, 2, 3}, []float32{10, 20, 30}, "abc"
	//omp:target enter data map(to: x)
	x[0] = 100
	//omp:target data map(ompx_hold, tofrom: y) map(to: text) device(0)
	{
		//omp:target teams distribute parallel for map(present, alloc: x)
		for i := range y {
			y[i] += 2*x[i] + float32(text[i]-'a')
		}
		want("inside a region", y, "[10 20 30]")
		//omp:target update from(y[0:3:2])
		want("a strided update", y, "[12 20 38]")
	}
	want("after a region", y, "[12 25 38]")
	//omp:target exit data map(always, from: x[0:1]) map(delete: x)
	want("exit data", x, "[1 2 3]")
}

func total(s []int) (sum int) {
	for _, v := range s {
		sum += v
	}
	return sum
}

func sections() {
	a, b := upTo(8), upTo(3)
	//omp:target map(a[2:6])
	{
		a[2] = total(a[3:5]) + len(a)
		a[5] = cap(a[2:3:5]) + total(b)
	}
	want("a section", a, "[0 1 15 3 4 6 6 7]")
}

type grid struct {
	cur, next []int
	scale     int
	log       map[string]int
}

func (g *grid) step() {
	//omp:target teams distribute parallel for
	for i := range g.cur {
		g.next[i] = g.scale * g.cur[i]
	}
}

func members() {
	g := &grid{cur: upTo(3), next: make([]int, 3), scale: 2}
	g.step()
	want("implicit fields", g.next, "[0 2 4]")
	//omp:target data map(to: g.scale) map(g.cur) map(g.next[0:3])
	{
		//omp:target
		g.cur[0] = g.scale + g.next[2]
	}
	want("members", g.cur, "[6 1 2]")
}

type buffer struct {
	used          int
	data, archive []int
	spare         *int
}

//omp:declare mapper(b buffer) map(to: b.used) map(b.data[:b.used])
//omp:declare mapper(old: b buffer) map(b.archive) map(b.spare)

func mappers() {
	b := buffer{2, []int{1, 2, 3}, []int{4}, new(5)}
	//omp:target map(b)
	{
		b.data[1] += b.used
		b.used = 0
	}
	//omp:target map(mapper(old), tofrom: b)
	b.archive[0] *= *b.spare
	want("mappers", []any{b.used, b.data, b.archive}, "[2 [1 4 3] [20]]")
}

func addresses() {
	x, p, absent := upTo(4), new(7), new(1)
	//omp:target data map(x, p)
	{
		//omp:target data use_device_addr(x) use_device_ptr(p) use_device_ptr(fb_nullify: absent)
		{
			want("fb_nullify", absent == nil, "true")
			//omp:target has_device_addr(x) is_device_ptr(p)
			x[1] = *p
		}
		//omp:target data use_device_addr(x[2:4])
		{
			want("the length of a device's section", len(x), "4")
		}
	}
	want("device addresses", x, "[0 7 2 3]")
}

//omp:declare target
var counter = 5

var weights = []int{1, 2}

//omp:declare target link(weights)

// Only the host knows this constant's value.
var letters = strings.Count("banana", "a")

func bump() { counter += weights[1] * letters }

func variables() {
	//omp:target map(to: weights)
	bump()
	want("the host's variable", counter, "5")
	//omp:target update from(counter)
	want("the device's variable", counter, "11")
}

func fill[T any](s []T, v T) {
	//omp:target teams distribute parallel for
	for i := range s {
		s[i] = v
	}
}

func generics() {
	a, b := make([]int8, 2), make([]float64, 2)
	fill(a, 3)
	fill(b, 0.5)
	want("generic kernels", []any{a, b, least([]int{4, 2, 6})}, "[[3 3] [0.5 0.5] 2]")
}

func tasks() {
	x, n := upTo(3), 1
	for range 3 {
		//omp:target nowait depend(inout: x) depend(in: n)
		x[0] = 2*x[0] + n
	}
	//omp:taskwait
	want("tasks", x, "[7 1 2]")
}

func panics() {
	x, n := upTo(4), 9
	wantPanic("an index", func() {
		//omp:target
		x[0], x[n] = 1, 2
	}, "index out of range [9] with length 4", "data.go:162")
	wantPanic("a section", func() {
		//omp:target map(x[0:2])
		x[n-6] = 1
	}, "[0:2]", "data.go:166")
	wantPanic("a message", func() {
		//omp:target
		if n > target.NumTeams() {
			panic("too many")
		}
	}, "too many")
	want("after the panics", x, "[0 1 2 3]")
}

func least[T cmp.Ordered](s []T) T {
	m := s[0]
	//omp:target teams distribute parallel for reduction(min: m)
	for i := range s {
		m = min(m, s[i])
	}
	return m
}
