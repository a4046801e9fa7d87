//go:build ompgo

package attach

import (
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

// Clauses that name a struct together with parts of it, or of what it points to.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/mapping/chained_containing_structs_1.cc", Commit: "28e3d248c63c154bf2d29c4856c79cfbd1832550",
		About: "Of the structs that a mapped struct points to, only the fields named with from come back.",
		Needs: suite.Kernels, Run: fieldsBehindPointer,
	}, suite.Case{
		Upstream: "offload/test/mapping/chained_containing_structs_2.cc", Commit: "6c5bc5ab2dc42f67d1bd1697dd93085847103569",
		About: "Fields two pointers away are mapped together with some of the pointers that lead to them.",
		Needs: suite.Kernels, Run: fieldsBehindTwoPointers,
	}, suite.Case{
		Upstream: "offload/test/mapping/chained_containing_structs_3.cc", Commit: "cccb00fa17d554fa7ff07b9f7d590b7986e755b8",
		About: "A struct and a part of it in one construct share storage, and each keeps its own direction.",
		Needs: suite.Kernels, Run: wholeAndPart,
	}, suite.Case{
		Upstream: "offload/test/mapping/pr38704.c", Commit: "1960b47ba0a3f8c23874284e000e7f9b62ff0463",
		About: "Sections of two fields are mapped together, and an exit passes over the one of two that is absent.",
		Needs: suite.Kernels, Run: twoFieldSections,
	}, suite.Case{
		Upstream: "offload/test/mapping/target_pointers_members_map.cpp", Commit: "a82ad27afa302005a1e6a08cb6b7b8ce5bdcb2f2",
		About: "Sections in the elements of a field's section come back, while the elements themselves only go in.",
		Needs: suite.Kernels, Run: sectionsInSection,
	}, suite.Case{
		Upstream: "offload/test/mapping/target_derefence_array_pointrs.cpp", Commit: "3ba26129d8531045234ea77d1d5434b43578a08e",
		About: "Data is named through chains of dereferences and computed indices, with the pointers on the way.",
		Needs: suite.Kernels, Run: dereferences,
	})
}

type (
	vector struct{ X, Y, Z int32 }
	// A fan is three pointers.
	fan[T any] struct{ A, B, C *T }
)

func newFan[T any](a, b, c T) fan[T] { return fan[T]{&a, &b, &c} }

func fieldsBehindPointer(t *suite.T) {
	f := new(newFan(vector{1, 2, 3}, vector{4, 5, 6}, vector{7, 8, 9}))
	//omp:target map(to: f) map(tofrom: f.B.Y, f.B.Z, f.C.Y)
	{
		f.B.Y += 10
		f.B.Z += 20
		f.C.Y += 30
		f.A.Y, f.B.X, f.C.Z = -1, -1, -1
	}
	suite.Equal(t, "the vectors", *f, newFan(vector{1, 2, 3}, vector{4, 15, 26}, vector{7, 38, 9}))
}

func fieldsBehindTwoPointers(t *suite.T) {
	ones := func() fan[vector] { return newFan(vector{1, 1, 1}, vector{1, 1, 1}, vector{1, 1, 1}) }
	f := new(newFan(ones(), ones(), ones()))
	//omp:target map(to: f.B, f.C, *f.B, f.B.B, *f.C, f.C.A) \
	//omp:map(tofrom: f.B.B.X, f.B.B.Y, f.B.C.X, f.B.C.Z, f.C.A.Y)
	{
		f.B.B.X += 10
		f.B.B.Y += 20
		f.B.C.X += 30
		f.B.C.Z += 40
		f.C.A.Y += 50
	}
	want := newFan(ones(), ones(), ones())
	*want.B.B, *want.B.C, *want.C.A = vector{11, 21, 1}, vector{31, 1, 41}, vector{1, 51, 1}
	suite.Equal(t, "the vectors", *f, want)
}

type body struct {
	ID, Steps int32
	State     struct {
		Mass int32
		At   vector
		Goal *vector
	}
	Flags int32
}

type series struct {
	Head   int32
	Values []int32
	Tail   int32
}

func (v *vector) move() { v.X, v.Y, v.Z = v.X+1, v.Y+2, v.Z+3 }

func wholeAndPart(t *suite.T) {
	v, p := vector{}, new(vector)
	//omp:target map(tofrom: v) map(tofrom: v.Y)
	v.X, v.Y, v.Z = v.X+1, v.Y+2, v.Z+3
	//omp:target map(tofrom: *p) map(tofrom: p.Y)
	p.X, p.Y, p.Z = p.X+1, p.Y+2, p.Z+3
	suite.Equal(t, "a variable and a pointee", [2]vector{v, *p}, [2]vector{{1, 2, 3}, {1, 2, 3}})

	b, bp := body{}, new(body)
	b.State.Goal, bp.State.Goal = new(vector), new(vector)
	check := func(what string, b *body, at, goal vector) {
		suite.Equal(t, "the steps of "+what, b.Steps, 0)
		suite.Equal(t, "the place and goal of "+what, [2]vector{b.State.At, *b.State.Goal}, [2]vector{at, goal})
	}
	//omp:target map(to: b) map(tofrom: b.State.At.Y)
	{
		b.Steps++
		b.State.At.move()
	}
	check("a variable", &b, vector{Y: 2}, vector{})
	//omp:target map(to: b, b.Steps) map(to: *b.State.Goal) map(tofrom: b.State.Goal.Y)
	{
		b.Steps++
		b.State.Goal.move()
	}
	check("a variable", &b, vector{Y: 2}, vector{Y: 2})
	//omp:target map(to: *bp) map(tofrom: bp.State.At.Y)
	{
		bp.Steps++
		bp.State.At.move()
	}
	check("a pointee", bp, vector{Y: 2}, vector{})
	//omp:target map(to: *bp) map(to: *bp.State.Goal) map(tofrom: bp.State.Goal.Y)
	{
		bp.Steps++
		bp.State.Goal.move()
	}
	check("a pointee", bp, vector{Y: 2}, vector{Y: 2})

	s := series{Values: make([]int32, 4)}
	//omp:target map(tofrom: s) map(tofrom: s.Values[2:3])
	s.Head, s.Values[2], s.Tail = s.Head+1, s.Values[2]+20, s.Tail+300
	suite.Equal(t, "s with a section", s, series{1, []int32{0, 0, 20, 0}, 300})
	//omp:target map(tofrom: s) map(tofrom: s.Head)
	s.Tail++
	suite.Equal(t, "s with a field", s, series{1, []int32{0, 0, 20, 0}, 301})
	//omp:target map(tofrom: s) map(tofrom: s.Values[2:3], s.Head)
	s.Head, s.Values[2], s.Tail = s.Head+1, s.Values[2]+20, s.Tail+300
	suite.Equal(t, "s with both", s, series{2, []int32{0, 0, 40, 0}, 601})
	//omp:target map(tofrom: s) map(tofrom: s.Values[2:3], s.Head)
	{
	}
	suite.Equal(t, "s after an empty kernel", s, series{2, []int32{0, 0, 40, 0}, 601})
}

func twoFieldSections(t *suite.T) {
	type pair struct{ Short, Long []int32 }
	used, idle := pair{[]int32{0}, []int32{0, 0}}, pair{[]int32{4}, []int32{5, 6}}
	//omp:target enter data map(to: idle.Long[:1])
	idle.Short[0], idle.Long[0], idle.Long[1] = -1, -1, -1
	onHost := true
	//omp:target map(used.Short[:1], used.Long[:2]) map(from: onHost)
	used.Short[0], used.Long[0], used.Long[1], onHost = 7, 8, 9, target.IsInitialDevice()
	//omp:target exit data map(from: idle.Short[:1], idle.Long[:1])
	t.True("the kernel ran on the device", !onHost)
	suite.Equal(t, "the kernel's pair", used, pair{[]int32{7}, []int32{8, 9}})
	suite.Equal(t, "the other pair", idle, pair{[]int32{-1}, []int32{5, -1}})
}

func sectionsInSection(t *suite.T) {
	type channel struct {
		wave struct {
			samples []int16
			rate    int64
		}
		_ int64
	}
	var mixer struct {
		channels []channel
		volume   int64
	}
	mixer.channels = make([]channel, 2)
	left, right := &mixer.channels[0].wave, &mixer.channels[1].wave
	left.samples, left.rate, right.samples = suite.Iota[int16](10), 48, suite.Iota[int16](10)
	//omp:target map(to: mixer, mixer.channels[:2]) \
	//omp:map(tofrom: mixer.channels[0].wave.samples[:10], mixer.channels[1].wave.samples[:10])
	{
		w := &mixer.channels[0].wave
		w.samples[0] = w.samples[3] + int16(w.rate)
		w.rate = 96
		mixer.channels[1].wave.samples[9] *= 2
	}
	suite.Equal(t, "the samples", [2]int16{left.samples[0], right.samples[9]}, [2]int16{51, 18})
	suite.Equal(t, "the rate", left.rate, 48)
}

// In Go a clause maps the storage of a pointer or slice by naming what points to it.
func dereferences(t *suite.T) {
	row := make([]int32, 3)
	one := &row
	two := &one
	three := &two
	check := func(what string, want ...int32) { suite.Equal(t, "the row after "+what, row, want) }
	//omp:target map(tofrom: (*one)[:3]) map(alloc: one)
	(*one)[1]++
	check("one dereference", 0, 1, 0)
	//omp:target map(tofrom: (**two)[:3]) map(alloc: *two, two)
	(**two)[1]++
	check("two", 0, 2, 0)
	//omp:target map(tofrom: (***three)[:3]) map(alloc: **three, *three, three)
	(***three)[1]++
	check("three", 0, 3, 0)
	//omp:target map(tofrom: (*one)[0]) map(alloc: one)
	(*one)[0], (*one)[2] = (*one)[0]+4, -1
	check("its first element", 4, 3, 0)
	//omp:target map(tofrom: (*one)[1]) map(alloc: one)
	(*one)[1], (*one)[2] = (*one)[1]+2, -1
	check("its second element", 4, 5, 0)

	rows, i, j := [][]int32{row}, 0, 2
	//omp:target map(tofrom: rows[i][j]) map(to: rows)
	rows[i][j], rows[i][0] = rows[i][j]+6, -1
	check("variable indices", 4, 5, 6)

	cell := &row[0]
	pointer := &cell
	//omp:target map(**pointer) map(alloc: pointer)
	**pointer += 3
	check("a pointer to a pointer", 7, 5, 6)

	grid := [2][3]int32{{1, 2, 3}, {4, 5, 6}}
	first := new(&grid[0])
	//omp:target map((**first)[:3]) map(alloc: *first, first)
	(**first)[1] *= 10
	suite.Equal(t, "the grid", grid, [2][3]int32{{1, 20, 3}, {4, 5, 6}})

	type cursor struct {
		at   int
		self *cursor
	}
	c := &cursor{at: 1}
	c.self = c
	rows = [][]int32{2: row}
	//omp:target map(rows[1+c.at][c.self.at]) map(alloc: c.self) map(to: c.at, c.self.at) map(to: rows)
	rows[1+c.at][c.self.at], rows[2][0] = rows[1+c.at][c.self.at]+3, -1
	check("indices from a struct that points to itself", 7, 8, 6)
}
