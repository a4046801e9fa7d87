package lang

import (
	"fmt"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

const side = 24

// pairCounts says how often each pair of indices occurs.
type pairCounts [side][side]int32

// pairsWhere returns one visit for each pair that passes a test.
func pairsWhere(test func(i, j int) bool) (v pairCounts) {
	for i := range side {
		for j := range side {
			if test(i, j) {
				v[i][j] = 1
			}
		}
	}
	return v
}

func TestTriangularNests(t *testing.T) {
	check.Clean(t)
	for _, n := range []int{0, 1, 2, 10} {
		var got [6]pairCounts
		step, values := 3, check.Count(0, n)
		//omp:target teams distribute parallel for collapse(2)
		for i := 0; i < n; i++ {
			for j := i + 1; j < n; j++ {
				got[0][i][j]++
			}
		}
		//omp:target teams distribute parallel for collapse(2) dist_schedule(static, 7) schedule(dynamic, 2) num_threads(3)
		for i := range int32(n) {
		columns:
			for j := range i - 2 {
				if j == 1 {
					continue columns
				}
				got[1][i][j]++
			}
		}
		//omp:target teams loop collapse(2)
		for i := n; i >= 0; i -= 2 {
			for j := 2*i + 3; j > n-i; j -= step {
				got[2][i][j]++
			}
		}
		//omp:target teams distribute collapse(2)
		for i, a := range values {
			for _, b := range values[i+1:] {
				got[3][a][b]++
			}
		}
		//omp:parallel for collapse(2) num_threads(3)
		for i := range uint8(n) {
			for j := 250 + 2*i; j < 20; j++ { // The first value wraps around.
				got[4][i][j]++
			}
		}
		//omp:target parallel num_threads(3) firstprivate(n)
		{
			//omp:for collapse(2) firstprivate(step)
			for i := range n {
				for j := i; j <= i+step; j++ {
					got[5][i][j]++
				}
			}
		}
		for form, test := range []func(i, j int) bool{
			func(i, j int) bool { return i < j && j < n },
			func(i, j int) bool { return i < n && j < i-2 && j != 1 },
			func(i, j int) bool { return i <= n && (n-i)%2 == 0 && n-i < j && j <= 2*i+3 && (2*i+3-j)%3 == 0 },
			func(i, j int) bool { return i < j && j < n },
			func(i, j int) bool { return 3 <= i && i < n && 2*i-6 <= j && j < 20 },
			func(i, j int) bool { return i < n && i <= j && j <= i+3 },
		} {
			check.Same(t, fmt.Sprintf("form %d with n = %d", form, n), got[form], pairsWhere(test))
		}
	}
}

// TestDependentNestsKeepTheirOrder checks that the threads get the iterations that they
// would get from one loop with as many, so that their work is balanced.
func TestDependentNestsKeepTheirOrder(t *testing.T) {
	check.Clean(t)
	const n, threads = 9, 4
	var got, want [3][n][n][n]int
	//omp:target parallel for collapse(3) num_threads(threads) schedule(static, 5)
	for i := range n {
		for j := i + 1; j < n; j++ {
			for k := j + 1; k < n; k++ {
				got[0][i][j][k] = 1 + target.ThreadNum()
			}
		}
	}
	//omp:target parallel for collapse(3) num_threads(threads) schedule(static)
	for i := range 4 {
		for j := range n {
			for k := range j {
				got[1][i][j][k] = 1 + target.ThreadNum()
			}
		}
	}
	//omp:parallel for collapse(3) num_threads(threads) schedule(static, 2)
	for i := range n {
		for j := 0; j <= i; j++ {
			for k := range 3 {
				got[2][i][j][k] = 1 + target.ThreadNum()
			}
		}
	}
	for form, chunk := range []int{5, n * (n - 1) / 2, 2} {
		number := 0
		for cell := range n * n * n {
			if i, j, k := cell/n/n, cell/n%n, cell%n; []bool{i < j && j < k, i < 4 && k < j, j <= i && k < 3}[form] {
				want[form][i][j][k] = 1 + number/chunk%threads
				number++
			}
		}
		check.Same(t, fmt.Sprint("the threads of form ", form), got[form], want[form])
	}
}

func sumOfTriangle[T ~int16 | ~uint](n T) (sum T) {
	//omp:target teams distribute parallel for collapse(4) reduction(+: sum)
	for i := T(0); i < n; i++ {
		for j := T(0); j < i; j++ {
			for k := T(0); k < j; k++ {
				for l := T(0); l < k; l++ {
					sum++
				}
			}
		}
	}
	return sum
}

func TestDeepDependentNest(t *testing.T) {
	check.Clean(t)
	check.Same(t, "the sum in int16", sumOfTriangle[int16](10), 210)
	check.Same(t, "the sum in uint", sumOfTriangle[uint](3), 0)
}

func TestLastPrivateOfDependentNests(t *testing.T) {
	check.Clean(t)
	for _, c := range []struct{ n, triangle, ragged int }{{7, 506, 302}, {1, -1, -1}, {0, -1, -1}} {
		n, starts := c.n, []int{0, 0, 2, 2, 5, 5, 5, 5}
		triangle, ragged, chunked := -1, -1, -1
		//omp:target teams distribute parallel for collapse(2) lastprivate(triangle)
		for i := range n {
			for j := i + 1; j < n; j++ {
				triangle = 100*i + j
			}
		}
		//omp:target teams distribute parallel for collapse(2) lastprivate(ragged)
		for i := range n {
			for j := range starts[i+1] - starts[i] {
				ragged = 100*i + j
			}
		}
		//omp:parallel for collapse(2) lastprivate(chunked) schedule(dynamic) num_threads(3)
		for i := range n {
			for j := starts[i]; j < starts[i+1]; j++ {
				chunked = 100*i + j - starts[i]
			}
		}
		check.List(t, fmt.Sprint("the last values with n = ", n), []int{triangle, ragged, chunked}, c.triangle, c.ragged, c.ragged)
	}
}

func TestCollapseOverRowsOfData(t *testing.T) {
	check.Clean(t)
	rows, sum := [][]int{{1, 2}, nil, {3}, {4, 5, 6}, {}}, 0
	//omp:target teams distribute parallel for collapse(2)
	for i := range rows {
		for j := range rows[i] {
			rows[i][j] *= 10
		}
	}
	//omp:target teams distribute parallel for collapse(2) reduction(+: sum)
	for _, row := range rows {
		for _, v := range row {
			sum += v
		}
	}
	check.Same(t, "the sum", sum, 210)

	var grid, owners [2][6]int
	var unread *[2][3]int
	//omp:target parallel for collapse(2) num_threads(4) schedule(static)
	for i := range grid {
		for j := range grid[i] {
			grid[i][j], owners[i][j] = 6*i+j, target.ThreadNum()
		}
	}
	check.Same(t, "the threads", owners, [2][6]int{{0, 0, 0, 1, 1, 1}, {2, 2, 2, 3, 3, 3}})
	sum = 0
	//omp:target teams distribute parallel for collapse(3) reduction(+: sum)
	for i := range grid {
		for j := 1; j < len(unread[i]); j++ {
			for _, v := range grid[i] {
				sum += j * v
			}
		}
	}
	check.Same(t, "the sum of the grid", sum, 3*66)
}

func TestOuterVariablesLastForTheirRow(t *testing.T) {
	check.Clean(t)
	values := []int{10, 20, 30}
	var got [3][3][4]int
	//omp:target teams distribute parallel for collapse(2) num_teams(5)
	for i, v := range values {
		for j := range 4 {
			v += j
			got[0][i][j] = v
		}
	}
	//omp:parallel for collapse(2) num_threads(5)
	for i := range 3 {
		for j := range 4 {
			got[1][i%10][j] = i
			i += 10
		}
	}
	//omp:target teams distribute parallel for collapse(2) num_teams(5)
	for i, v := range values {
		for j := range 4 {
			got[2][i][j] = v
			if j == 0 {
				values[i] = 0
			}
		}
	}
	check.Same(t, "the values", got, [3][3][4]int{
		{{10, 11, 13, 16}, {20, 21, 23, 26}, {30, 31, 33, 36}},
		{{0, 10, 20, 30}, {1, 11, 21, 31}, {2, 12, 22, 32}},
		{{10, 10, 10, 10}, {20, 20, 20, 20}, {30, 30, 30, 30}}})
}

func TestRowKeepsItsValueWhenAnAliasChangesTheElement(t *testing.T) {
	check.Clean(t)
	values := []int{1, 2, 3, 4}
	front, back := values[:2], values[2:]
	reset := func(i int) { back[i] = 0 }
	var got [4][3]int
	//omp:target teams distribute parallel for collapse(2) num_teams(6)
	for i, v := range front {
		for j := range 3 {
			if got[i][j] = v; j == 0 {
				values[i] = 0
			}
		}
	}
	//omp:parallel for collapse(2) schedule(static, 1) num_threads(1)
	for i, v := range values[2:] {
		for j := range 3 {
			if got[2+i][j] = v; j == 0 {
				reset(i)
			}
		}
	}
	check.Same(t, "the values", got, [4][3]int{{1, 1, 1}, {2, 2, 2}, {3, 3, 3}, {4, 4, 4}})
}

func TestTriangleWritesOnlyItsElements(t *testing.T) {
	check.Clean(t)
	cells := check.Count(1, 16)
	clearUpper := func(n int) {
		//omp:target teams distribute parallel for collapse(2)
		for i := range n {
			for j := i; j < n; j++ {
				cells[i*n+j] = 0
			}
		}
	}
	check.Fails(t, func() { clearUpper(5) }, nil, "index out of range")
	check.Same(t, "the cells after a panic", cells, check.Count(1, 16))
	clearUpper(4)
	check.List(t, "the cells", cells, 0, 0, 0, 0, 5, 0, 0, 0, 9, 10, 0, 0, 13, 14, 15, 0)
}

func TestScanOverDependentNests(t *testing.T) {
	check.Clean(t)
	n, count, starts := 4, 0, []int{0, 2, 2, 5}
	pairs, sums := make([]int, 6), make([]int, 5)
	//omp:target teams distribute parallel for collapse(2) reduction(inscan, +: count)
	for i := range n {
		for j := range i {
			count++
			//omp:scan inclusive(count)
			pairs[count-1] = 10*i + j
		}
	}
	check.List(t, "the pairs", pairs, 10, 20, 21, 30, 31, 32)
	//omp:parallel for collapse(2) reduction(inscan, +: count)
	for i := range 3 {
		for j := starts[i]; j < starts[i+1]; j++ { // warning
			count += i
			//omp:scan inclusive(count)
			sums[j] = count
		}
	}
	check.List(t, "the sums", sums, 6, 6, 8, 10, 12)
}
