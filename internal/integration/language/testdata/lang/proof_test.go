package lang

import (
	"sort"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
)

type countedOrder struct {
	x     []int
	calls int
}

func (c *countedOrder) Len() int           { return len(c.x) }
func (c *countedOrder) Less(i, j int) bool { c.calls++; return c.x[i] < c.x[j] }
func (c *countedOrder) Swap(i, j int)      { c.x[i], c.x[j] = c.x[j], c.x[i] }

func inversions[T sort.Interface](v T) (n int) {
	//omp:target map(tofrom: n)
	for i := 1; i < v.Len(); i++ {
		if v.Less(i, i-1) {
			n++
		}
	}
	return n
}

func TestMethodWithALibrarysNameWrites(t *testing.T) {
	check.Clean(t)
	c := &countedOrder{x: []int{3, 1, 2, 0}}
	check.Same(t, "inversions", inversions(c), 2)
	check.Same(t, "calls", c.calls, 3)
}

type axes struct{ x, y, z float64 }

func (v *axes) array() *[3]float64 { return (*[3]float64)(unsafe.Pointer(&v.x)) }

func TestPointerToAFieldIsWidened(t *testing.T) {
	check.Clean(t)
	method, field := &axes{1, 2, 3}, &axes{4, 5, 6}
	nested := struct {
		first [1]float64
		rest  axes
	}{rest: axes{7, 8, 9}}
	//omp:target
	{
		method.array()[1] = method.array()[2]
		unsafe.Slice(&field.x, 3)[1] = *(*float64)(unsafe.Add(unsafe.Pointer(&field.x), 16))
		all := (*[4]float64)(unsafe.Pointer(&nested.first[0]))
		all[2] = all[3]
	}
	check.List(t, "results", []axes{*method, *field, nested.rest}, axes{1, 3, 3}, axes{4, 6, 6}, axes{7, 9, 9})
}

type rawRow struct {
	first *float64
	n     int
}

func (r *rawRow) elements() []float64 { return unsafe.Slice(r.first, r.n) }

func asSlice[T any](p *T) []T { return unsafe.Slice(p, 1) }

func TestSliceOfOnePointeeNeedsNoClause(t *testing.T) {
	check.Clean(t)
	x := []float64{1, 2, 3}
	p, q := &x[0], &x[2]
	//omp:target
	unsafe.Slice(p, 1)[0] = 10
	//omp:target
	asSlice(q)[0] = 30
	check.List(t, "x", x, 10, 2, 30)
}

func TestPointerToAnElementIsWidened(t *testing.T) {
	check.Clean(t)
	x := []float64{1, 2, 3}
	p, row := &x[0], &rawRow{&x[0], 3}
	check.Fails(t, func() {
		//omp:target
		unsafe.Slice(p, 3)[1] = 9
	}, nil, "beyond this pointee")
	check.Fails(t, func() {
		//omp:target
		row.elements()[1] = 9
	}, nil, "beyond this pointee")
	//omp:target map(x)
	row.elements()[1] = 20
	//omp:target
	*(*float64)(unsafe.Add(unsafe.Pointer(p), 16)) = x[1] + 10
	//omp:target data map(x)
	//omp:target
	unsafe.Slice(p, 3)[0] = 10
	check.List(t, "x", x, 10, 20, 30)
}

var foundKey, foundType bool

func wereFound() bool { return foundKey && foundType }

func TestCommaOkAssignsAPackageVariable(t *testing.T) {
	check.Clean(t)
	_, foundKey = map[int]int{1: 1}[1]
	_, foundType = any(1).(int)
	got := []bool{false}
	//omp:target
	got[0] = wereFound()
	check.List(t, "found", got, true)
}
