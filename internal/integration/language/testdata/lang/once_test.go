package lang

import (
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
)

type ticker struct {
	calls, limit int
	cells        []int
}

func (c *ticker) next() int {
	c.calls++
	return 4
}

func TestRangeOperandIsEvaluatedOnce(t *testing.T) {
	check.Clean(t)
	cells := []int{4, 0, 0, 0}
	//omp:target teams distribute parallel for
	for i := range cells[0] {
		cells[i] = 1
	}
	check.List(t, "an element as the count", cells, 1, 1, 1, 1)

	//omp:target teams distribute parallel for
	for i := uint8(cells[1]); i < 4; i += 2 {
		cells[i] = 9
	}
	check.List(t, "an element as the first value", cells, 1, 9, 1, 9)

	c := &ticker{limit: 2, cells: make([]int, 4)}
	//omp:target teams distribute parallel for
	for i := range int32(c.next()) {
		c.cells[i] = 5
	}
	check.List(t, "a call", append(c.cells, c.calls), 5, 5, 5, 5, 1)

	//omp:target data map(c)
	//omp:target teams distribute parallel for collapse(2)
	for i := range c.limit {
		for j := range 2 {
			c.cells[2*i+j] = 6
			if i+j == 0 {
				c.limit = 0 // warning
			}
		}
	}
	check.List(t, "a resident field", c.cells, 6, 6, 6, 6)
}

func TestRangeGoesOverACopyOfAnArray(t *testing.T) {
	check.Clean(t)
	array := [4]int{1, 2, 3, 4}
	alias := array[:]
	//omp:target teams distribute parallel for
	for i, v := range array {
		alias[3-i] = v
	}
	check.List(t, "in a kernel", alias, 4, 3, 2, 1)

	//omp:parallel for num_threads(2)
	for i, v := range array {
		alias[3-i] = v
	}
	check.List(t, "on the host", alias, 1, 2, 3, 4)

	p := &array
	//omp:target
	//omp:parallel for num_threads(2)
	for i, v := range *p {
		alias[3-i] = v
	}
	check.List(t, "through a pointer, in a nested region", alias, 4, 3, 2, 1)
}

func TestScalarIsSharedWithPointersToIt(t *testing.T) {
	check.Clean(t)
	k, got := 1, make([]int, 2)
	p := &k
	//omp:target
	{
		*p = 5
		got[0] = k
		k++
		got[1] = *p
	}
	check.List(t, "got", append(got, k), 5, 6, 6)
}

func TestSeparateForGoesOverACopyOfAnArray(t *testing.T) {
	check.Clean(t)
	array := [6]int{1, 2, 3, 4, 5, 6}
	alias := array[:]
	//omp:parallel num_threads(2)
	//omp:for
	for i, v := range array {
		alias[(i+1)%6] = v
	}
	check.List(t, "the rotated array", alias, 6, 1, 2, 3, 4, 5)
}
