package cases

import (
	"errors"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/target"
)

// In these tests a kernel can reach the same memory in several ways, or a part of its data has a
// copy on the device already.

// addTwice sees its own store through src, if that is the same element.
func addTwice(dst, src []int, n int) {
	//omp:target teams distribute parallel for
	for i := range n {
		dst[i] += src[i]
		dst[i] += src[i]
	}
}

func TestOneSlicePassedTwice(t *testing.T) {
	const n = 1000
	repeat(t, func() {
		x := filled(workers*n, 1)
		together(t, func(g int) { addTwice(x[g*n:], x[g*n:(g+1)*n], n) })
		all(t, "x", x, 4)
	})
}

func TestOverlappingWindowsInOneLaunch(t *testing.T) {
	const n = 1000
	repeat(t, func() {
		x := filled(workers*2*n, 1)
		together(t, func(g int) {
			even, odd, inner := x[g*2*n:], x[g*2*n+1:], &struct{ s []int }{x[:(g+1)*2*n]}
			//omp:target teams distribute parallel for
			for i := range n {
				even[2*i]++
				odd[2*i] += inner.s[g*2*n+2*i]
				inner.s[g*2*n+2*i] = even[2*i+1]
			}
		})
		all(t, "x", x, 3)
	})
}

func TestResidentSliceInsideAnAbsentStruct(t *testing.T) {
	type layer struct{ weights, bias []int }
	type model struct{ layers []*layer }
	const n = 100
	d, err := target.Default().DefaultDevice()
	if err != nil {
		t.Fatal(err)
	}
	repeat(t, func() {
		weights, bias := filled(n, 1), filled(n, 10)
		m := &model{[]*layer{{filled(n, 0), filled(n, 0)}, {weights, bias}}}
		//omp:target enter data map(to: weights)
		clear(weights) // The kernel must not see this.
		//omp:target teams distribute parallel for
		for i := range n {
			l := m.layers[1]
			l.weights[i]++
			l.bias[i] += l.weights[i]
		}
		all(t, "the host's weights", weights, 0)
		all(t, "the bias", bias, 12)
		//omp:target exit data map(from: weights)
		all(t, "the device's weights", weights, 2)
		same(t, "entries left", len(d.Mappings()), 0)
	})
}

func TestNowaitKeepsTheSlicesOfAStruct(t *testing.T) {
	type buffers struct{ current, next []int }
	repeat(t, func() {
		first, second := filled(1000, 1), filled(500, 10)
		b := &buffers{first, second}
		for range 3 {
			n := len(b.current)
			//omp:target teams distribute parallel for nowait depend(inout: first)
			for i := range n {
				b.current[i]++
			}
			b.current, b.next = b.next, b.current
		}
		//omp:taskwait
		all(t, "the first buffer", first, 3)
		all(t, "the second buffer", second, 11)
		same(t, "the current buffer", &b.current[0], &second[0])
	})
}

var lazyTable = sync.OnceValue(func() []int { return make([]int, 4) })

func TestLibraryClosureReachesTheData(t *testing.T) {
	table, order, got := lazyTable(), order, make([]int, 4)
	clear(table)
	write := func(n int) {
		//omp:target
		for i := range n {
			table[order[i]] = n
			got[i] = lazyTable()[order[i]]
		}
	}
	unlessRefused(t, func() { write(4) })
	all(t, "got", got, 4)
	same(t, "the launch has failed", failure(func() { write(5) }) != nil, true)
	all(t, "the table after a panic", table, 4)
}

type dataError struct{ data []int }

func (*dataError) Error() string { return "data" }

var errWithData = errors.Join(&dataError{make([]int, 4)})

func dataOfError() []int {
	e, _ := errors.AsType[*dataError](errWithData)
	return e.data
}

func TestErrorReachesTheData(t *testing.T) {
	data, order, got := dataOfError(), order, make([]int, 4)
	unlessRefused(t, func() {
		//omp:target
		for i := range got {
			data[order[i]] = 9
			got[i] = dataOfError()[order[i]]
		}
	})
	all(t, "got", got, 9)
}

var settings struct {
	overrides map[string]int
	scales    []int
}

func scaleAt(i int) int {
	if settings.overrides != nil {
		return -1
	}
	return settings.scales[i]
}

func TestCalleeTestsAPackageMap(t *testing.T) {
	scales := filled(4, 1)
	settings.overrides, settings.scales = map[string]int{}, scales
	unlessRefused(t, func() {
		//omp:target
		for i := range scales {
			scales[order[i]] = scaleAt(order[i])
		}
	})
	all(t, "scales", scales, -1)
}
