package subset

import (
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
)

// These are corners of the language that random kernels do not reach.

type (
	counter struct{ n int }
	wrapped struct {
		*counter
		_ int8
		z struct{}
	}
	stepper interface{ step() int }
)

func (c *counter) step() int { c.n++; return c.n }

func rotate(n int) (a, b, c [40]int) {
	a[0], b[0], c[0] = 1, 2, 3
	for range n {
		a, b, c = b, c, a
	}
	return b, a, c
}

func deferred(n int) (result int) {
	defer func() { result *= 2 }()
	for i := range 5 {
		if i == n {
			return i + 10
		}
	}
	defer func(by int) { result += by }(result + n)
	return 1
}

func corner(i int) (r [12]int) {
	c := counter{i}
	r[0] = c.step()*100 + c.step()
	var s stepper = wrapped{counter: &c}
	bound, unbound := s.step, stepper.step
	r[1] = bound()*100 + unbound(s)

	x, y, z := rotate(i % 5)
	r[2], r[3] = 100*x[0]+10*y[0]+z[0], deferred(i%7)

	a, k := [3]int{1, 2, 3}, i%2
	for j, v := range a { // over a copy
		a[2-j] += v
	}
	k, a[k] = 2, 9
	r[4] = 100*a[0] + 10*a[1] + a[k]

	for j := 0; j < 6; j++ {
		skip := func() { j += i % 3 }
		var fresh [2]int
		skip()
		fresh[j%2]++
		r[5] = 10*r[5] + j + fresh[0]
	}
	var none *[4]int
	var empty []int
	for j := range none {
		r[6] += j + len(none) + len(empty[:0])
	}
	if empty[0:] == nil && a[:0] != nil {
		r[7] = int(unsafe.Sizeof(wrapped{}))
	}
	overlap := []int{1, 2, 3, 4, 5}
	copy(overlap[i%3:], overlap[1:])
	r[8] = 10*overlap[2] + overlap[4]
	least := int8(-128)
	r[9], r[10] = int(least/int8(-1-i%2)), int(uint8(200)+uint8(i))>>(i%70)
	if 1/-float64(i-i) < 0 {
		r[11] = 1
	}
	return r
}

func TestCornersOfTheLanguage(t *testing.T) {
	got := make([][12]int, 211)
	//omp:target teams distribute parallel for
	for i := range got {
		got[i] = corner(i)
	}
	agree(t, got, corner)
}

func TestOverlappingSlicesInAnInnerLoop(t *testing.T) {
	shift := func(to, from []int) {
		for i := range to {
			to[i] = from[i] + 1
		}
	}
	got, want := make([]int, 100), make([]int, 100)
	shift(want[1:], want)
	//omp:target
	{
		to, from := got[1:], got
		for i := range to {
			to[i] = from[i] + 1
		}
	}
	check.Same(t, "the slice", got, want)
}
