package lang

import (
	"sync"
	"testing"
	"time"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
)

func dot[S ~[]E, E number](a, b S) (sum E) {
	//omp:target teams distribute parallel for map(to: a, b) reduction(+: sum)
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

func largest[T integer | ~float64](s []T) T {
	most := s[0]
	//omp:target teams distribute parallel for num_teams(4) reduction(max: most)
	for _, v := range s {
		most = max(most, v)
	}
	return most
}

// width uses its type parameter only inside the kernel.
func width[T integer]() (bits int) {
	//omp:target map(bits)
	for v := T(1); v != 0; v <<= 1 {
		bits++
	}
	return bits
}

func TestGenericFunctions(t *testing.T) {
	check.Clean(t)
	type row []float32
	check.Same(t, "int", dot([]int{1, 2}, []int{3, 4}), 11)
	check.Same(t, "a named slice", dot(row{0.5, 2}, row{3, 4}), 9.5)
	check.Same(t, "complex", dot([]complex128{1i}, []complex128{1i}), -1)
	check.Same(t, "the largest int8", largest([]int8{-9, -3}), -3)
	check.Same(t, "the largest float", largest([]float64{-9, -3}), -3)
	check.List(t, "widths", []int{width[int8](), width[uint32](), width[int8]()}, 8, 32, 8)
}

type matrix[T number] struct {
	columns int
	cells   []T
}

func (m *matrix[U]) rowSums() []U {
	type total struct{ value U }
	totals := make([]total, len(m.cells)/m.columns)
	//omp:target teams distribute parallel for
	for i := range totals {
		type span struct{ lo, hi int }
		s := span{i * m.columns, (i + 1) * m.columns}
		for _, v := range m.cells[s.lo:s.hi] {
			totals[i].value += v
		}
	}
	var sums []U
	for _, t := range totals {
		sums = append(sums, t.value)
	}
	return sums
}

func (m matrix[_]) clearFirstRow() {
	//omp:target parallel for
	for i := range m.columns {
		m.cells[i] = 0
	}
}

func TestGenericMethods(t *testing.T) {
	check.Clean(t)
	whole, real := matrix[int]{2, []int{1, 2, 3, 4}}, matrix[float64]{1, []float64{0.5, 1.5}}
	whole.clearFirstRow()
	check.List(t, "int", whole.rowSums(), 0, 7)
	check.List(t, "float64", real.rowSums(), 0.5, 1.5)
}

func TestLocalDeclarations(t *testing.T) {
	check.Clean(t)
	const scale, big = 2.5, 1 << 70
	type cell struct{ weight float32 }
	cells, anonymous, wait := []cell{{2}}, struct{ a, b int }{1, 2}, 3*time.Second
	{
		type cell int // The variable's type can no longer be named.
		//omp:target
		{
			cells[0].weight *= scale
			anonymous.b = int(cell(big>>68)) + int(wait.Seconds())
		}
	}
	check.List(t, "results", []int{int(cells[0].weight), anonymous.b}, 5, 7)

	var boxed any = []int{1}
	switch v := boxed.(type) {
	case []int:
		//omp:target
		v[0]++
	}
	check.Same(t, "the variable of a type switch", boxed, any([]int{2}))
}

var triple = func(s []int) []int {
	//omp:target teams distribute parallel for
	for i := range s {
		s[i] *= 3
	}
	return s
}

var tripledAtStart = triple([]int{1, 2})

var setByInit = make([]int, 1)

func init() {
	//omp:target
	setByInit[0] = 4
}

func TestFunctionLiterals(t *testing.T) {
	check.Clean(t)
	check.List(t, "in an initializer", tripledAtStart, 3, 6)
	check.List(t, "in init", setByInit, 4)

	adder := func(n int) func([]int) {
		return func(s []int) {
			//omp:target parallel for
			for i := range s {
				add := func(v int) { s[i] += v }
				add(n)
			}
		}
	}
	rows := make([][]int, 8)
	var group sync.WaitGroup
	for i := range rows {
		rows[i] = []int{0, 100}
		group.Go(func() { adder(i)(rows[i]) })
	}
	group.Wait()
	for i, row := range rows {
		check.List(t, "from many goroutines", row, i, 100+i)
	}
}

func TestInnerDeclarationsHideOuterOnes(t *testing.T) {
	check.Clean(t)
	s, n, x := []int{0, 0}, 3, 1.0
	//omp:target map(s[1:])
	{
		n := n * 2
		s[1] = n
		{
			s := [1]int{5}
			n += s[0]
		}
		v := vec{x: x}
		s[1] += n + int(v.x)
	}
	check.List(t, "s", s, 0, 18)
}
