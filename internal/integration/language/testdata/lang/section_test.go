package lang

import (
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

func TestSectionsKeepTheirIndices(t *testing.T) {
	check.Clean(t)
	s, array, lo, hi := check.Count(0, 6), [6]int{}, 2, uint8(4)
	//omp:target teams distribute parallel for map(s[lo:hi]) map(from: array[lo:hi])
	for i := lo; i < int(hi); i++ {
		s[i] += 10 * len(s)
		array[i] = s[i] + len(array)
	}
	check.List(t, "s", s, 0, 1, 62, 63, 4, 5)
	check.Same(t, "array", array, [6]int{2: 68, 3: 69})

	//omp:target data map(to: s[:2], array[4:])
	for i := range s {
		check.Same(t, "present", [2]bool{check.Present(&s[i]), check.Present(&array[i])}, [2]bool{i < 2, i >= 4})
	}
}

func fill(s []int, v int) {
	for i := range s {
		s[i] = v
	}
}

func TestWaysToReachASection(t *testing.T) {
	check.Clean(t)
	s, points := make([]int, 8), make([]vec, 3)
	holder := &struct{ cells []int }{make([]int, 4)}
	//omp:target map(s[2:7], points[1:], holder.cells[1:3])
	{
		fill(s[2:4], 1)
		p := &s[4]
		*p = 2
		s[5], s[6] = 3, s[4]+2
		s[s[5]]++
		points[2].y = 5
		holder.cells[2] = len(holder.cells)
	}
	check.List(t, "s", s, 0, 0, 1, 2, 2, 3, 4, 0)
	check.List(t, "points", points, vec{}, vec{}, vec{0, 5})
	check.List(t, "a field", holder.cells, 0, 0, 4, 0)
}

func TestSectionsOfRows(t *testing.T) {
	check.Clean(t)
	rows := [][]int{{1, 2}, {3, 4}, {5, 6}}
	//omp:target parallel for map(rows[1:3])
	for i := 1; i < 3; i++ {
		rows[i][1] += rows[i][0]
	}
	check.Same(t, "rows", rows, [][]int{{1, 2}, {3, 7}, {5, 11}})
}

func TestIndexOutsideASection(t *testing.T) {
	check.Clean(t)
	s, array := make([]int, 6), [6]int{}
	for _, i := range []int{1, 4} {
		check.Fails(t, func() {
			//omp:target map(s[2:4])
			s[2], s[i] = 1, 1
		}, nil, "outside the mapped section [2:4]")
		check.Fails(t, func() {
			//omp:target map(array[2:4])
			array[i] = 1
		}, nil, "outside the mapped section [2:4]")
	}
	check.Fails(t, func() {
		//omp:target map(s[:4])
		s[len(s)-1] = 1
	}, nil, "outside the mapped section [0:4]")
	check.Fails(t, func() {
		//omp:target map(s[2:4])
		fill(s, 1)
	}, nil, "mapped")
	check.Fails(t, func() {
		//omp:target map(s[2:4])
		s[6] = 1
	}, nil, "index out of range [6] with length 6")
	check.All(t, "s", s, 0)
}

func TestSectionOutsideItsSlice(t *testing.T) {
	check.Clean(t)
	s, n := make([]int, 4), 5
	_, _ = s, n
	check.Fails(t, func() {
		//omp:target enter data map(to: s[1:n])
	}, target.ErrInvalid, "5")
}

func TestPartlyPresentData(t *testing.T) {
	check.Clean(t)
	s, array := make([]int, 6), [6]int{}
	//omp:target data map(s[2:4], array[2:4])
	{
		//omp:target teams distribute parallel for
		for i := 2; i < 4; i++ {
			s[i], array[i] = i+len(s), i
		}
		check.All(t, "the host's, meanwhile", s, 0)
		check.Fails(t, func() {
			//omp:target
			s[4] = 1
		}, nil, "outside the mapped section [2:4]")
		check.Fails(t, func() {
			//omp:target map(s)
			s[2] = 1
		}, target.ErrOverlap)
	}
	check.List(t, "s", s, 0, 0, 8, 9, 0, 0)
	check.Same(t, "array", array, [6]int{2: 2, 3: 3})
}

func TestSliceGrownPastItsEntry(t *testing.T) {
	check.Clean(t)
	s := make([]int, 2, 4)
	//omp:target data map(s)
	{
		s = append(s, 0)
		//omp:target
		s[1] = len(s)
		check.Fails(t, func() {
			//omp:target
			s[2] = 1
		}, nil, "outside the mapped section [0:2]")
	}
	check.List(t, "s", s, 0, 3, 0)
}

func TestOverlappingSlicesShareTheirElements(t *testing.T) {
	check.Clean(t)
	s := make([]int, 4)
	left, right := s[:3], s[1:]
	//omp:target
	{
		left[1] = 5
		right[2] = right[0] + 1
	}
	check.List(t, "s", s, 0, 5, 0, 6)
}

func TestRangeAndCopyWithinASection(t *testing.T) {
	check.Clean(t)
	s, sum := check.Count(0, 6), 0
	//omp:target teams distribute parallel for map(s[2:5]) reduction(+: sum)
	for _, v := range s[2:5] {
		sum += v
	}
	//omp:target map(s[2:5])
	copy(s[3:5], s[2:4:4])
	check.List(t, "results", append(s, sum), 0, 1, 2, 2, 3, 5, 9)
}

func TestSectionOfOneRow(t *testing.T) {
	check.Clean(t)
	rows := [][]int{{1, 2, 3}}
	//omp:target map(rows[0][1:])
	rows[0][2] += rows[0][1]
	check.List(t, "the row", rows[0], 1, 2, 5)
}

func TestCalleeCannotHaveASection(t *testing.T) {
	check.Clean(t)
	s := newSolver()
	check.Fails(t, func() {
		//omp:target data map(to: s.cur[:1])
		//omp:target
		s.next[0] = s.at(0)
	}, target.ErrOverlap, "s.cur[:1]")
}
