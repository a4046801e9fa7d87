package lang

import (
	"fmt"
	"math"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

func TestLoopForms(t *testing.T) {
	check.Clean(t)
	for _, b := range []struct{ lo, hi, step int }{{0, 20, 1}, {3, 17, 4}, {3, 15, 4}, {5, 5, 1}, {9, 2, 1}, {0, 1, 7}} {
		lo, hi, step := b.lo, b.hi, b.step
		var got, want [8][21]int
		for i := lo; i <= hi; i++ {
			up, down := (i-lo)%step == 0, (hi-i)%step == 0
			for form, runs := range []bool{i < hi, true, up && i < hi, up, i > lo, true, down && i > lo, down} {
				if runs {
					want[form][i] = 1
				}
			}
		}
		//omp:target teams distribute parallel for
		for i := lo; i < hi; i++ {
			got[0][i]++
		}
		//omp:target teams distribute parallel for
		for i := lo; i <= hi; i++ {
			got[1][i]++
		}
		//omp:target teams distribute parallel for
		for i := lo; i < hi; i += step {
			got[2][i]++
		}
		//omp:target teams distribute parallel for
		for i := lo; i <= hi; i += step {
			got[3][i]++
		}
		//omp:target teams distribute parallel for
		for i := hi; i > lo; i-- {
			got[4][i]++
		}
		//omp:target teams distribute parallel for
		for i := hi; i >= lo; i-- {
			got[5][i]++
		}
		//omp:target teams distribute parallel for
		for i := hi; i > lo; i -= step {
			got[6][i]++
		}
		//omp:target teams distribute parallel for
		for i := hi; i >= lo; i += -step {
			got[7][i]++
		}
		check.Same(t, fmt.Sprint("the iterations of ", b), got, want)
	}
}

func TestRangeForms(t *testing.T) {
	check.Clean(t)
	in, array, n, turns := check.Count(10, 4), [4]int{5, 6, 7, 8}, uint8(3), 0
	var out [5][4]int
	//omp:target parallel for
	for i := range n {
		var same uint8 = i
		out[0][i] = int(same) + 1
	}
	//omp:target parallel for
	for i := range in {
		out[1][i] = i + 1
	}
	//omp:target parallel for
	for i, v := range in {
		v++
		out[2][i] = v
	}
	//omp:target parallel for
	for i, v := range array {
		out[3][i] = v
	}
	//omp:target parallel for
	for i, v := range in[1:3] {
		out[4][i] = v
	}
	//omp:target parallel for reduction(+: turns)
	for range 7 {
		turns++
	}
	//omp:target parallel for reduction(+: turns)
	for _, v := range in {
		turns += 100 * v
	}
	check.Same(t, "out", out, [5][4]int{{1, 2, 3}, {1, 2, 3, 4}, {11, 12, 13, 14}, {5, 6, 7, 8}, {11, 12}})
	check.Same(t, "turns", turns, 4607)
	check.List(t, "the slice, after a write to the loop's copy", in, 10, 11, 12, 13)
}

func TestEmptyLoops(t *testing.T) {
	check.Clean(t)
	var none []int
	negative, turns := -3, 5
	//omp:target teams distribute parallel for map(none) reduction(+: turns)
	for i := range none {
		turns += none[i] + 1
	}
	//omp:target teams distribute parallel for reduction(*: turns)
	for range negative {
		turns *= 2
	}
	//omp:parallel for collapse(2) reduction(+: turns)
	for range 4 {
		for range negative {
			turns++
		}
	}
	check.Same(t, "turns", turns, 5)
}

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// nearLimits runs loops that touch both ends of a type.
func nearLimits[T integer](t *testing.T, least, most T) {
	var up, down [4]T
	//omp:target teams distribute parallel for
	for i := most - 8; i < most; i += 2 {
		up[(i-(most-8))/2] = i
	}
	//omp:target teams distribute parallel for
	for i := least + 4; i > least; i-- {
		down[i-least-1] = i
	}
	check.Same(t, fmt.Sprintf("upwards in %T", most), up, [4]T{most - 8, most - 6, most - 4, most - 2})
	check.Same(t, fmt.Sprintf("downwards in %T", most), down, [4]T{least + 1, least + 2, least + 3, least + 4})
}

func TestLoopVariableTypes(t *testing.T) {
	check.Clean(t)
	type row int16
	nearLimits[int](t, math.MinInt, math.MaxInt)
	nearLimits[int8](t, math.MinInt8, math.MaxInt8)
	nearLimits[row](t, math.MinInt16, math.MaxInt16)
	nearLimits[int32](t, math.MinInt32, math.MaxInt32)
	nearLimits[int64](t, math.MinInt64, math.MaxInt64)
	nearLimits[uint](t, 0, math.MaxUint)
	nearLimits[uint8](t, 0, math.MaxUint8)
	nearLimits[uint16](t, 0, math.MaxUint16)
	nearLimits[uint32](t, 0, math.MaxUint32)
	nearLimits[uint64](t, 0, math.MaxUint64)
	nearLimits[uintptr](t, 0, math.MaxUint)

	var wide [255]int
	//omp:target teams distribute parallel for
	for i := int8(-128); i < 127; i++ {
		wide[int(i)+128]++
	}
	check.All(t, "more iterations than an int8 holds", wide[:], 1)

	var thirds [3]uint64
	//omp:target parallel for
	for i := uint64(0); i < math.MaxUint64; i += math.MaxUint64 / 3 {
		thirds[i/(math.MaxUint64/3)] = i + 1
	}
	check.Same(t, "constants beyond int", thirds, [3]uint64{1, math.MaxUint64/3 + 1, math.MaxUint64/3*2 + 1})
}

func TestBranchesInsideLoops(t *testing.T) {
	check.Clean(t)
	out := make([]int, 6)
	//omp:target teams distribute parallel for num_teams(1) num_threads(2)
rows:
	for i := range out {
		if i == 0 {
			continue
		}
	columns:
		for j := range 10 {
			switch {
			case i == 1:
				continue rows
			case j == i:
				break columns
			case j == 0:
				break
			default:
				out[i]++
			}
		}
		if i == 4 {
			goto end
		}
		out[i] += func() int { return 100 }()
	end:
	}
	check.List(t, "out", out, 0, 0, 101, 102, 3, 104)
}

func TestEachIterationHasItsOwnVariable(t *testing.T) {
	check.Clean(t)
	addresses := make([]*int, 4)
	//omp:parallel for num_threads(2)
	for i := 0; i < 4; i++ {
		addresses[i] = &i
	}
	for i, p := range addresses {
		check.Same(t, "the variable", *p, i)
	}
}

func TestCollapse(t *testing.T) {
	check.Clean(t)
	for threads := 1; threads <= 5; threads++ {
		var got, want [4][7][3]int
		weights := []int{1, 10, 100}
		for i := 1; i < 4; i++ {
			for j := 6; j >= 0; j -= 3 {
				want[i][j] = [3]int{i, 0, 100 * i}
			}
		}
		//omp:target teams distribute parallel for collapse(3) num_teams(2) num_threads(threads)
		for i := 1; i < 4; i++ {
			for j := int8(6); j >= 0; j -= 3 {
				for k, w := range weights {
					if k == 1 {
						continue
					}
					got[i][j][k] += w * i
				}
			}
		}
		check.Same(t, "three loops", got, want)
	}

	var joined, apart [2][3]int
	//omp:target parallel for collapse(2) num_threads(3) schedule(static, 1)
	for i := range 2 {
		for j := range 3 {
			joined[i][j] = target.ThreadNum()
		}
	}
	//omp:target parallel for collapse(1) num_threads(3) schedule(static, 1)
	for i := range 2 {
		for j := range 3 {
			apart[i][j] = target.ThreadNum()
		}
	}
	check.Same(t, "the threads of collapse(2)", joined, [2][3]int{{0, 1, 2}, {0, 1, 2}})
	check.Same(t, "the threads of collapse(1)", apart, [2][3]int{{0, 0, 0}, {1, 1, 1}})
}

func TestSchedules(t *testing.T) {
	check.Clean(t)
	chunk := 2
	who := make([]int, 4*chunk+1)
	//omp:target parallel for num_threads(3) schedule(static)
	for i := range who {
		who[i] = target.ThreadNum()
	}
	check.List(t, "static", who, 0, 0, 0, 1, 1, 1, 2, 2, 2)
	//omp:target parallel for num_threads(3) schedule(static, chunk)
	for i := range who {
		who[i] = target.ThreadNum()
	}
	check.List(t, "static, 2", who, 0, 0, 1, 1, 2, 2, 0, 0, 1)
	// Compiled kernels may deal iterations in any way unless a chunk size is named.
	//omp:parallel for num_threads(3) schedule(dynamic)
	for i := range who {
		who[i] = target.ThreadNum()
	}
	check.List(t, "dynamic", who, 0, 1, 2, 0, 1, 2, 0, 1, 2)
	//omp:parallel for num_threads(2) schedule(guided, chunk+1)
	for i := range who {
		who[i] = target.ThreadNum()
	}
	check.List(t, "guided, 3", who, 0, 0, 0, 1, 1, 1, 0, 0, 0)
	//omp:target teams distribute num_teams(2) dist_schedule(static, chunk)
	for i := range who {
		who[i] = target.TeamNum()
	}
	check.List(t, "dist_schedule", who, 0, 0, 1, 1, 0, 0, 1, 1, 0)
	//omp:target teams distribute parallel for num_teams(2) num_threads(2) \
	//omp:dist_schedule(static, 4) schedule(static, 1)
	for i := range who {
		who[i] = 10*target.TeamNum() + target.ThreadNum()
	}
	check.List(t, "both", who, 0, 1, 0, 1, 10, 11, 10, 11, 0)

	runs := make([]int, 50)
	//omp:target parallel for num_threads(3) schedule(auto)
	for i := range runs {
		runs[i]++
	}
	//omp:target teams distribute parallel for dist_schedule(static) schedule(runtime)
	for i := range runs {
		runs[i]++
	}
	check.All(t, "auto and runtime", runs, 2)
}

func TestLoopHeaders(t *testing.T) {
	check.Clean(t)
	sum, bits, rows := 0, uint(2), [][]int{{1, 2, 3}}
	//omp:target teams distribute parallel for reduction(+: sum)
	for i := 1 << bits; i < 1e1; i++ {
		sum += i
	}
	check.Same(t, "untyped constants", sum, 39)
	//omp:target teams distribute parallel for reduction(+: sum)
	for letter := 'a'; 'c' >= letter; letter++ {
		sum -= int(letter - 'a')
	}
	check.Same(t, "runes, with the bound first", sum, 36)
	//omp:target teams distribute parallel for reduction(+: sum)
	for _, rows := range rows[0] {
		sum += rows
	}
	check.Same(t, "a variable that hides its slice", sum, 42)
	array := &[3]int{1, 2, 3}
	//omp:target teams distribute parallel for
	for i, v := range array {
		array[i] = 2 * v
	}
	check.Same(t, "a pointer to an array", *array, [3]int{2, 4, 6})
}

func TestBoundIsTheDevices(t *testing.T) {
	check.Clean(t)
	v := &struct {
		n     int
		cells []int
	}{3, make([]int, 3)}
	//omp:target data map(v)
	{
		v.n = 0
		//omp:target teams distribute parallel for
		for i := range v.n {
			v.cells[i]++
		}
	}
	check.All(t, "cells", v.cells, 1)
}
