package lang

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

func everyOther[T integer](n T) (trips int) {
	//omp:target teams distribute parallel for reduction(+: trips)
	for i := T(0); i < n; i += 2.0 {
		trips++
	}
	return trips
}

func TestUntypedOperandsHaveTheTypeOfTheLoopVariable(t *testing.T) {
	check.Clean(t)
	k := 7
	var a, b, c, d, e, f int
	//omp:target teams distribute parallel for reduction(+: a)
	for i := uint8(0); i < 150; i += 3 << k >> 2 {
		a++
	}
	//omp:target teams distribute parallel for reduction(+: b)
	for i := int64(0); i < 1e4; i += 1e3 {
		b++
	}
	//omp:target teams distribute parallel for reduction(+: c)
	for r := 'a'; r < 1e3; r += 'a' {
		c++
	}
	//omp:parallel for reduction(+: d) schedule(static, 'a')
	for i := 1000; i > 0; i -= 2.0 << k {
		d++
	}
	//omp:target teams distribute parallel for reduction(+: e)
	for i := time.Duration(0); i <= 1<<k; i = i + 1<<k>>1 {
		e++
	}
	//omp:parallel for reduction(+: f)
	for i := uint16(9); i >= 3; i -= 3.0 {
		f++
	}
	check.List(t, "trips", []int{a, b, c, d, e, f, everyOther(int8(9))}, 5, 10, 10, 4, 3, 3, 5)
}

func TestALoopVariableThatWrapsAroundFails(t *testing.T) {
	check.Clean(t)
	step, trips := uint(3), 0
	check.Fails(t, func() {
		//omp:target teams distribute parallel for reduction(+: trips)
		for i := uint(10); i > 0; i -= step {
			trips++
		}
	}, nil, "wrap around")
	value := check.Recovered(func() {
		//omp:parallel for reduction(+: trips)
		for i := uint8(0); i < 250; i += 100 {
			trips++
		}
	})
	if !strings.Contains(fmt.Sprint(value), "wrap around") {
		t.Errorf("got the panic %v", value)
	}
}

func TestHeadersThatGoDoesNotEvaluate(t *testing.T) {
	check.Clean(t)
	type shape struct {
		columns int
		corners [4]int
	}
	var (
		grid  [][]int
		none  *shape
		quad  *[4]int
		zero  int
		trips int
	)
	//omp:target teams distribute parallel for collapse(2) reduction(+: trips)
	for range grid {
		for _, v := range grid[0] {
			trips += 1 + v
		}
	}
	//omp:target teams distribute parallel for collapse(3) reduction(+: trips)
	for range 2 {
		for range zero {
			for j := int32(1); j < int32(none.columns); j += 2 {
				trips++
			}
		}
	}
	//omp:parallel for collapse(2) reduction(+: trips)
	for range zero {
		for range 8 / zero {
			trips++
		}
	}
	//omp:target teams distribute parallel for reduction(+: trips)
	for i := 0; i < zero; i += 8 / zero {
		trips++
	}
	check.Same(t, "trips of empty loops", trips, 0)

	//omp:target teams distribute parallel for reduction(+: trips)
	for i := range quad {
		trips += i
	}
	//omp:target teams distribute parallel for reduction(+: trips)
	for i := range none.corners {
		trips += 10 * i
	}
	//omp:target map(trips)
	for i := range none.corners {
		trips += 100 * i
	}
	calls := 0
	//omp:parallel for reduction(+: trips)
	for i := range func() *[4]int { calls++; return nil }() {
		trips += 1000 * i
	}
	check.List(t, "sums of indices, and calls", []int{trips, calls}, 6666, 1)

	grid = [][]int{{1, 2, 3}, {4, 5, 6}}
	some := &shape{columns: 6}
	trips = 0
	//omp:target teams distribute parallel for collapse(3) reduction(+: trips)
	for range grid {
		for _, v := range grid[1] {
			for j := int32(1); j < int32(some.columns); j += int32(grid[0][1]) {
				trips += v * int(j)
			}
		}
	}
	check.Same(t, "sum", trips, 2*15*9)
}

func offsetOfSecond[T any]() (offset int) {
	var pair struct{ first, second T }
	//omp:target map(from: offset)
	offset = int(unsafe.Offsetof(pair.second))
	return offset
}

func TestConstantsOfCapturedVariables(t *testing.T) {
	check.Clean(t)
	var h struct {
		tag, size int32
		cells     [3]int16
	}
	p, table, sum := &h, [3]int32{1, 2, 3}, 0
	var got [7]float64
	//omp:target map(to: table[1:2]) private(h.size)
	{
		h.tag = int32(unsafe.Offsetof(h.size))
		var scratch [len(table) + cap(h.cells)]byte
		const width = unsafe.Sizeof(table[0]) + unsafe.Alignof(p.cells)
		got[0], got[1], got[2] = float64(len(scratch)), float64(width), float64(len(table)/2.0)
		got[3] = float64(unsafe.Offsetof(p.cells)+unsafe.Sizeof(got)) + float64(table[1])
	}
	//omp:target teams distribute parallel for reduction(+: sum)
	for i := 0; i < len(h.cells); i++ {
		sum += int(unsafe.Sizeof(h))
	}
	got[4], got[5], got[6] = float64(h.tag), float64(sum), float64(offsetOfSecond[int16]())
	check.List(t, "values", got[:], 6, 6, 1, 66, 4, 48, 2)
}

func TestDependencesThatSimdAllows(t *testing.T) {
	check.Clean(t)
	const n = 200
	var x [5][n]int32
	no, four := false, 4
	_, _ = no, four
	a, b, c, d, e := x[0][:], x[1][:], x[2][:], x[3][:], x[4][:]
	//omp:target teams distribute parallel for simd safelen(4) num_teams(1) num_threads(1)
	for i := 4; i < n; i++ {
		a[i] = a[i-4] + 1
	}
	//omp:target teams distribute simd safelen(four) num_teams(1)
	for i := 4; i < n; i++ {
		b[i] = b[i-4] + 1
	}
	//omp:target parallel for simd if(simd: no) num_threads(1)
	for i := 4; i < n; i++ {
		c[i] = c[i-4] + 1
	}
	//omp:target teams distribute parallel for simd if(no)
	for i := 4; i < n; i++ {
		d[i] = d[i-4] + 1
	}
	//omp:target
	//omp:teams distribute parallel for simd if(no)
	for i := 4; i < n; i++ {
		e[i] = e[i-4] + 1
	}
	for row := range x {
		check.Same(t, fmt.Sprint("the last element of row ", row), x[row][n-1], n/4-1)
	}
}

func TestIfOfTeams(t *testing.T) {
	check.Clean(t)
	var teams [3]int
	for i, many := range []bool{false, true} {
		_ = many
		//omp:target teams num_teams(3) if(teams: many)
		if target.TeamNum() == 0 {
			teams[i] = target.NumTeams()
		}
	}
	calls := 0
	never := func() bool { calls++; return false }
	_ = never
	//omp:teams distribute parallel for num_teams(3) if(never())
	for range 100 {
		teams[2] = target.NumTeams() * target.NumThreads() // warning
	}
	check.List(t, "teams, and calls", append(teams[:], calls), 1, 3, 1, 1)
}

func TestRegionsThatEndTheirFunctions(t *testing.T) {
	check.Clean(t)
	for i, f := range []func(n int) int{
		func(int) int {
			//omp:target
			panic("stop")
		},
		func(n int) int {
			//omp:target data map(n)
			//omp:target nowait
			for {
				if n++; n > 3 {
					panic("stop")
				}
			}
		},
		func(n int) int {
			if n > 0 {
				return n
			} else {
				//omp:parallel num_threads(2)
				switch n {
				default:
					panic("stop")
				}
			}
		},
		func(int) int {
			//omp:critical
			{
				panic("stop")
			}
		},
		func(int) int {
			//omp:parallel num_threads(3)
			_ = stopInOneThread()
			return 0
		},
	} {
		if value := check.Recovered(func() { f(0) }); !strings.Contains(fmt.Sprint(value), "stop") {
			t.Errorf("function %d panics with %v", i, value)
		}
	}
}

func stopInOneThread() int {
	//omp:single nowait
	panic("stop")
}

func addAt(x []int, i, v int) { x[i] += v }

func TestElementsOutsideAReducedSection(t *testing.T) {
	check.Clean(t)
	x := []int{0, 0, 7, 7, 0}
	//omp:target teams distribute parallel for reduction(+: x[0:2])
	for i := range 10 {
		x[i%2] += x[2]
		if i == 3 {
			x[i+1] = 9
		}
	}
	check.List(t, "in a kernel", x, 35, 35, 7, 7, 9)

	a := [5]float64{0, 1, 2, 0, 0}
	//omp:parallel for reduction(+: a[0:1], a[3:4])
	for i := range 10 {
		a[i%2*3] += a[1+i%2]
		//omp:atomic
		a[4]++
	}
	check.List(t, "on the host", a[:], 5, 1, 2, 10, 10)

	//omp:target teams distribute parallel for reduction(+: x[1:2])
	for range 10 {
		addAt(x, 1, x[3])
	}
	check.List(t, "through a callee", x, 35, 105, 7, 7, 9)

	//omp:target teams distribute parallel for map(x[1:4]) reduction(+: x[1:2])
	for range 10 {
		addAt(x, 1, x[3])
	}
	check.List(t, "with a part mapped", x, 35, 175, 7, 7, 9)

	//omp:target data map(x[1:3])
	{
		//omp:target teams distribute parallel for reduction(+: x[1:2])
		for range 10 {
			addOuter(x)
		}
	}
	check.List(t, "from elements that are not mapped", x, 35, 615, 7, 7, 9)
	check.Fails(t, func() {
		//omp:target teams distribute parallel for map(x[1:4]) reduction(+: x[1:2])
		for range 3 {
			addAt(x, 4, 1)
		}
	}, nil, "outside the section of its reduction")

	check.Fails(t, func() {
		//omp:target teams distribute parallel for reduction(+: x[1:2])
		for i := range 3 {
			addAt(x, i, 1)
		}
	}, nil, "outside the section of its reduction")
	check.Fails(t, func() {
		//omp:target teams distribute parallel for reduction(+: x[1:2])
		for i := range 3 {
			x[i]++
		}
	}, nil, "outside the mapped section")
}

func addOuter(x []int) { x[1] += x[0] + x[len(x)-1] }

func TestAGuardComesBeforeTheIndex(t *testing.T) {
	check.Clean(t)
	x := make([]int, 3)
	check.Fails(t, func() {
		//omp:target teams distribute parallel for num_teams(1) num_threads(1)
		for i := range 5 {
			v := belowThree(i)
			x[i] = v
		}
	}, nil, "not below three")
}

func belowThree(i int) int {
	if i >= 3 {
		panic("not below three")
	}
	return i
}
