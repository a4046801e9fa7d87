package cases

import (
	"errors"
	"io"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

// The kernels of these tests store or compare references. A device that works on a copy may refuse
// them, but must not give another result.

func TestStoreOfNil(t *testing.T) {
	repeat(t, func() {
		pointers, lists := filled(100, new(int)), filled(100, []int{1})
		unlessRefused(t, func() {
			//omp:target teams distribute parallel for
			for i := range pointers {
				pointers[i], lists[i] = nil, nil
			}
		})
		all(t, "pointers", pointers, nil)
		for _, list := range lists {
			same(t, "a slice is nil", list == nil, true)
		}
	})
}

func TestStoreOfPointers(t *testing.T) {
	type node struct {
		next *node
		v    int
	}
	repeat(t, func() {
		nodes := make([]node, 100)
		unlessRefused(t, func() {
			//omp:target teams distribute parallel for
			for i := range nodes {
				nodes[i].next = &nodes[(i+1)%len(nodes)]
			}
		})
		for i := range nodes {
			same(t, "next", nodes[i].next, &nodes[(i+1)%len(nodes)])
		}
	})
}

func TestStoreOfStrings(t *testing.T) {
	repeat(t, func() {
		words := filled(100, strings.Clone("unchanged"))
		unlessRefused(t, func() {
			//omp:target teams distribute parallel for
			for i := range words {
				words[i] = words[i][2:]
			}
		})
		all(t, "words", words, "changed")
	})
}

func TestStoreOfNewSlices(t *testing.T) {
	repeat(t, func() {
		rows := make([][]int, 100)
		unlessRefused(t, func() {
			//omp:target teams distribute parallel for
			for i := range rows {
				for range i {
					rows[i] = append(rows[i], i)
				}
			}
		})
		runtime.GC() // Only rows keeps the new slices alive.
		for i, row := range rows {
			same(t, "length", len(row), i)
			all(t, "row", row, i)
		}
	})
}

func TestStoreOfInterfaces(t *testing.T) {
	repeat(t, func() {
		values := make([]any, 100)
		unlessRefused(t, func() {
			//omp:target teams distribute parallel for
			for i := range values {
				values[i] = 1000 + i
			}
		})
		for i, v := range values {
			same[any](t, "value", v, 1000+i)
		}
	})
}

func TestStoreOfMaps(t *testing.T) {
	repeat(t, func() {
		sets := []map[int]bool{nil, {7: true}}
		unlessRefused(t, func() {
			//omp:target teams distribute parallel for
			for i := range sets {
				if sets[i] == nil {
					sets[i] = map[int]bool{}
				}
				sets[i][i] = true
			}
		})
		same(t, "members", [3]bool{sets[0][0], sets[1][1], sets[1][7]}, [3]bool{true, true, true})
	})
}

func TestStoreOfAStructClearsItsInterfaceAndMap(t *testing.T) {
	type result struct {
		value float64
		err   error
		seen  map[int]bool
	}
	repeat(t, func() {
		results := []result{{0, io.EOF, map[int]bool{1: true}}}
		unlessRefused(t, func() {
			//omp:target teams distribute parallel for
			for i := range results {
				results[i] = result{value: 2}
			}
		})
		if r := results[0]; r.value != 2 || errors.Is(r.err, io.EOF) || r.seen != nil {
			t.Errorf("got %+v", r)
		}
	})
}

type agent struct {
	age   int
	state string
}

func (a *agent) step() { a.age, a.state = a.age+1, "ill" }

func stepAll[T interface{ step() }](agents []T) {
	//omp:target teams distribute parallel for
	for i := range agents {
		agents[i].step()
	}
}

func TestStoreThroughATypeParameter(t *testing.T) {
	repeat(t, func() {
		a := &agent{0, "well"}
		unlessRefused(t, func() { stepAll([]*agent{a}) })
		same(t, "agent", *a, agent{1, "ill"})
	})
}

func TestAppendIntoSpareCapacity(t *testing.T) {
	repeat(t, func() {
		buffers, lengths := [][]byte{make([]byte, 0, 8)}, []int{0}
		unlessRefused(t, func() {
			//omp:target teams distribute parallel for
			for i := range buffers {
				lengths[i] = len(strconv.AppendInt(buffers[i], 42, 10))
			}
		})
		same(t, "text", string(buffers[0][:lengths[0]]), "42")
	})
}

func TestResliceIntoSpareCapacity(t *testing.T) {
	const n = 100
	repeat(t, func() {
		x := make([]int, workers*n)
		together(t, func(g int) {
			empty := x[g*n : g*n]
			//omp:target teams distribute parallel for
			for i := range n {
				empty[:n][i] += cap(empty) + g*n
			}
		})
		all(t, "x", x, workers*n)
	})
}

type material struct{ conductivity float64 }

type cell struct{ m *material }

var steel = &material{50}

func (c cell) isSteel() bool { return c.m == steel }

type tree struct{ left, right *tree }

var leaf = &tree{}

func (t *tree) size() int {
	if t == nil || t == leaf {
		return 0
	}
	return 1 + t.left.size() + t.right.size()
}

func TestPointerEqualsItsPackageVariable(t *testing.T) {
	repeat(t, func() {
		cells, root, found := []cell{{steel}}, &tree{leaf, leaf}, make([]int, 3)
		unlessRefused(t, func() {
			//omp:target
			{
				if cells[0].m == steel {
					found[0] = 1
				}
				if cells[0].isSteel() {
					found[1] = 1
				}
				found[2] = root.size()
			}
		})
		all(t, "inline, in a callee, and in a recursive one", found, 1)
	})
}

func TestPointersOfTwoVariablesAreCompared(t *testing.T) {
	repeat(t, func() {
		values := make([]material, 10)
		pointers, chosen, equal := make([]*material, len(values)), &values[3], make([]bool, len(values))
		for i := range pointers {
			pointers[i] = &values[i]
		}
		unlessRefused(t, func() {
			//omp:target teams distribute parallel for
			for i, p := range pointers {
				equal[i] = p == &values[i] && (p == chosen) == (i == 3)
			}
		})
		all(t, "comparisons", equal, true)
	})
}
