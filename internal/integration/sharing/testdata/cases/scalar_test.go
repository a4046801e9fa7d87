package cases

import (
	"sync/atomic"
	"testing"
)

// The kernels of these tests have a scalar under two names, or give it a second name.

var offset = 10

func TestStoreOfAScalarsAddress(t *testing.T) {
	unlessRefused(t, func() {
		number, name := 9, "default"
		numbers, names := make([]*int, 4), make([]struct{ name *string }, 4)
		//omp:target teams distribute parallel for
		for i := range numbers {
			numbers[i] = &number
			names[i].name = &name
		}
		same(t, "the number", *numbers[3], 9)
		same(t, "the name", *names[3].name, "default")

		later := 5
		//omp:target nowait
		numbers[0] = &later
		later++
		//omp:taskwait
		same(t, "the number after nowait", *numbers[0], 6)
	})
}

func TestStoreOfClosures(t *testing.T) {
	unlessRefused(t, func() {
		local, table := 100, []int{0, 0}
		offset = 10
		funcs := make([]func() int, 2)
		//omp:target teams distribute parallel for
		for i := range funcs {
			funcs[i] = func() int { return i + local + offset + table[i] }
		}
		local, offset, table = 200, 20, []int{0, 1000}
		same(t, "the closure's result", funcs[1](), 1221)
	})
}

func TestStoreInAScalarBehindHostOnlyData(t *testing.T) {
	unlessRefused(t, func() {
		seen := make([]int, 3)
		a, b, c := 1, 1, 1
		var boxed any = &a
		//omp:target
		{
			*boxed.(*int) = 5
			seen[0] = a
		}
		set := map[*int]bool{}
		set[&b] = true
		//omp:target
		for p := range set {
			*p = 5
			seen[1] = b
		}
		var current atomic.Pointer[int]
		current.Store(&c)
		//omp:target
		{
			*current.Load() = 5
			seen[2] = c
		}
		all(t, "the values that the kernels saw", seen, 5)
	})
}

func TestReductionOnAnElementSpelledOtherwise(t *testing.T) {
	const one = 1
	h := make([]int, 4)
	//omp:target teams distribute parallel for reduction(+: h[1])
	for i := range 100 {
		h[one] += i
	}
	same(t, "the sum", h[1], 4950)
}
