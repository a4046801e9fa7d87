package lang

import (
	"math"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

func TestReductionOperators(t *testing.T) {
	check.Clean(t)
	in := []int{7, 14, 6, 22, 15}
	sum, difference, product, and, or, xor, least, most := 100, 100, 2, 0xff, 0x100, 1, 50, -50
	all, notAll, some, none := true, true, false, false
	//omp:target teams distribute parallel for num_teams(2) num_threads(4) \
	//omp:reduction(+: sum) reduction(-: difference) reduction(*: product) \
	//omp:reduction(&: and) reduction(|: or) reduction(^: xor) reduction(min: least) reduction(max: most) \
	//omp:reduction(&&: all, notAll) reduction(||: some, none)
	for _, v := range in {
		sum += v
		difference -= v
		product *= v
		and &= v
		or |= v
		xor ^= v
		least, most = min(least, v), max(most, -v)
		all, notAll = all && v > 0, notAll && v != 6
		some, none = some || v == 6, none || v < 0
	}
	check.List(t, "numbers", []int{sum, difference, product, and, or, xor, least, most}, 164, 36, 388080, 6, 0x11f, 1^7^14^6^22^15, 6, -6)
	check.List(t, "truths", []bool{all, notAll, some, none}, true, false, true, false)
}

func TestReductionStartsFromTheIdentity(t *testing.T) {
	check.Clean(t)
	type celsius float32
	type values struct {
		a, b int8
		c, d uint16
		e, f celsius
		g    complex128
		h    uint64
	}
	v := values{1, 2, 3, 4, 5, 6, 7i, 8}
	a, b, c, d, e, f, g, h := v.a, v.b, v.c, v.d, v.e, v.f, v.g, v.h
	var inside values
	//omp:target parallel num_threads(1) reduction(min: a, c, e) reduction(max: b, d, f) reduction(*: g) reduction(&: h)
	inside = values{a, b, c, d, e, f, g, h}
	if inside.e < math.MaxFloat32 || inside.f > -math.MaxFloat32 {
		t.Errorf("min and max of a float start from %v and %v", inside.e, inside.f)
	}
	check.Same(t, "inside", inside, values{math.MaxInt8, math.MinInt8, math.MaxUint16, 0, inside.e, inside.f, 1, math.MaxUint64})
	check.Same(t, "afterwards", values{a, b, c, d, e, f, g, h}, v)
}

type totals struct {
	sum   float64
	inner struct{ most int }
	bins  []int
	other int
}

func (s *totals) add(in []int) {
	//omp:target teams distribute parallel for num_teams(2) num_threads(2) \
	//omp:reduction(+: s.sum, s.bins) reduction(max: s.inner.most)
	for _, v := range in {
		s.sum += float64(v * s.other)
		s.inner.most = max(s.inner.most, v)
		s.bins[v%2]++
	}
}

func TestReductionOfFields(t *testing.T) {
	check.Clean(t)
	s := totals{sum: 0.5, bins: []int{10, 20}, other: 2}
	s.add(check.Count(1, 9))
	check.Same(t, "s", s, totals{90.5, struct{ most int }{9}, []int{14, 25}, 2})
}

func TestReductionOfArraysAndSlices(t *testing.T) {
	check.Clean(t)
	array, grid := [3]int{1, 1, 1}, [2][2]int{}
	slice, section, element := []float64{-9, 99}, check.Count(0, 5), []int{5, 5}
	//omp:target teams distribute parallel for num_teams(3) num_threads(2) \
	//omp:reduction(+: array, grid, section[2:4], element[1]) reduction(max: slice)
	for i := range 12 {
		array[i%3] += i
		grid[i%2][i/6]++
		slice[i%len(slice)] = max(slice[i%2], float64(-i-1))
		section[2+i%2] += len(section)
		element[1]++
	}
	check.Same(t, "array", array, [3]int{19, 23, 27})
	check.Same(t, "grid", grid, [2][2]int{{3, 3}, {3, 3}})
	check.List(t, "slice", slice, -1, 99)
	check.List(t, "section", section, 0, 1, 32, 33, 4)
	check.List(t, "element", element, 5, 17)

	//omp:parallel for num_threads(3) reduction(*: section[:2]) reduction(+: array[1:])
	for i := range 4 {
		section[i%2] *= 3
		array[1+i%2]++
	}
	check.List(t, "a section on the host", section, 0, 9, 32, 33, 4)
	check.Same(t, "a section of an array", array, [3]int{19, 25, 29})
}

func TestReductionIntoResidentData(t *testing.T) {
	check.Clean(t)
	sum, bins := 1, []int{1, 1}
	//omp:target data map(sum, bins)
	{
		for range 2 {
			//omp:target teams distribute parallel for reduction(+: sum, bins)
			for i := range 10 {
				sum += i
				bins[i%2]++
			}
		}
		check.List(t, "the host's, meanwhile", []int{sum, bins[0]}, 1, 1)
	}
	check.List(t, "afterwards", []int{sum, bins[0], bins[1]}, 91, 11, 11)
}

func TestReductionOfRegions(t *testing.T) {
	check.Clean(t)
	teams, threads, both, lanes, rows := 0, 0, 0, 1, make([]int, 4)
	//omp:target teams num_teams(3) reduction(+: teams)
	teams += target.TeamNum() + 1
	//omp:parallel num_threads(4) reduction(+: threads)
	threads += target.ThreadNum() + 1
	//omp:target map(both, lanes)
	//omp:teams distribute num_teams(3) reduction(+: both, lanes)
	for i := range rows {
		row := i
		//omp:parallel for num_threads(2) reduction(+: row, both)
		for j := range 5 {
			row += j
			both++
		}
		rows[i] = row
		//omp:simd reduction(+: lanes)
		for range 3 {
			lanes++
		}
	}
	check.List(t, "counts", []int{teams, threads, both, lanes}, 6, 10, 20, 13)
	check.List(t, "rows", rows, 10, 11, 12, 13)
}

func TestReductionOfForInsideParallel(t *testing.T) {
	check.Clean(t)
	sum, late, outer, seen := 1, 0, 0, make([]int, 3)
	//omp:target parallel num_threads(3) map(sum, late) reduction(+: outer)
	{
		outer++
		for range 2 {
			//omp:for reduction(+: sum)
			for i := range 10 {
				sum += i
			}
			seen[target.ThreadNum()] += sum
			//omp:barrier
		}
		//omp:for reduction(max: late) nowait
		for i := range 10 {
			late = max(late, i)
		}
		//omp:barrier
		seen[target.ThreadNum()] += 1000 * late
	}
	check.All(t, "what each thread saw after the loops", seen, 46+91+9000)
	check.List(t, "results", []int{sum, late, outer}, 91, 9, 3)
}

func TestReductionRepeatsItsBits(t *testing.T) {
	check.Clean(t)
	results := make([]float32, 30)
	for run := range results {
		var sum float32
		//omp:target teams distribute parallel for num_teams(5) num_threads(3) schedule(dynamic, 7) reduction(+: sum)
		for i := range 3000 {
			sum += float32(1-i%2*2) * 1e6 / float32(i+1)
		}
		results[run] = sum
	}
	check.All(t, "sums", results, results[0])
	if got := float64(results[0]) / 1e6; math.Abs(got-math.Ln2) > 1e-3 {
		t.Errorf("the series sums to %v, want ln 2", got)
	}
}

type best struct{ value, at int }

type vec struct{ x, y float64 }

func (a vec) plus(b vec) vec { return vec{a.x + b.x, a.y + b.y} }

func keepLower(out *best, in best) {
	if in.value < out.value {
		*out = in
	}
}

//omp:declare reduction(lowest: best: keepLower(&omp_out, omp_in)) initializer(omp_priv = best{math.MaxInt, -1})
//omp:declare reduction(+: vec: omp_out = omp_out.plus(omp_in))
//omp:declare reduction(larger: int, float64: omp_out = max(omp_out, omp_in)) initializer(omp_priv = omp_orig)

func TestDeclaredReductions(t *testing.T) {
	check.Clean(t)
	in := []int{8, 5, 9, 3, 7, 4}
	low, sum, sums, whole, real := best{6, -1}, vec{1, 1}, make([]vec, 2), -100, -1.5
	//omp:target teams distribute parallel for num_teams(2) num_threads(4) \
	//omp:reduction(lowest: low) reduction(+: sum, sums) reduction(larger: whole, real)
	for i, v := range in {
		keepLower(&low, best{v, i})
		sum = sum.plus(vec{float64(v), 1})
		sums[i%2].x += float64(v)
		whole, real = max(whole, -v), max(real, float64(-v))
	}
	check.Same(t, "low", low, best{3, 3})
	check.Same(t, "sum", sum, vec{37, 7})
	check.List(t, "sums", sums, vec{24, 0}, vec{12, 0})
	check.Same(t, "whole", whole, -3)
	check.Same(t, "real", real, -1.5)
}

func TestReductionThroughPointers(t *testing.T) {
	check.Clean(t)
	p, array := new(1), &[2]int{1, 1}
	//omp:target teams distribute parallel for num_teams(3) reduction(+: *p, array[:])
	for i := range 10 {
		*p += i
		array[i%2]++
	}
	check.List(t, "results", []int{*p, array[0], array[1]}, 46, 6, 6)
}

func TestReductionOfTwoElements(t *testing.T) {
	check.Clean(t)
	s := []int{1, 1}
	//omp:target teams distribute parallel for num_teams(3) reduction(+: s[0]) reduction(max: s[1])
	for i := range 10 {
		s[0] += i
		s[1] = max(s[1], i)
	}
	check.List(t, "s", s, 46, 9)
}

func TestReductionOfAFieldBesideAMethod(t *testing.T) {
	check.Clean(t)
	s := newSolver()
	//omp:target teams distribute parallel for num_teams(2) reduction(+: s.requests)
	for i := range s.cur {
		s.requests += s.at(i)
	}
	check.Same(t, "requests", s.requests, 8)
}

func TestReductionOfLoopAndOfNestedTeams(t *testing.T) {
	check.Clean(t)
	var sums [4]int
	a, b, c, d := 0, 0, 0, 0
	//omp:target teams loop num_teams(3) reduction(+: a)
	for i := range 100 {
		a += i
	}
	//omp:target teams num_teams(3) reduction(+: b)
	//omp:distribute parallel for num_threads(2) reduction(+: b)
	for i := range 100 {
		b += i
	}
	//omp:target teams num_teams(3) map(c)
	//omp:loop reduction(+: c)
	for i := range 100 {
		c += i
	}
	//omp:teams num_teams(3) reduction(+: d)
	{
		//omp:distribute
		for i := range 10 {
			//omp:parallel num_threads(2)
			//omp:for reduction(+: d)
			for j := range 10 {
				d += 10*i + j
			}
		}
	}
	sums = [4]int{a, b, c, d}
	check.All(t, "sums", sums[:], 4950)
}

func accumulate(total *int, s []int) {
	//omp:for reduction(+: *total)
	for _, v := range s {
		*total += v
	}
}

func TestOrphanedReduction(t *testing.T) {
	check.Clean(t)
	total, s := 0, check.Count(1, 10)
	//omp:target parallel num_threads(3) map(total)
	accumulate(&total, s)
	accumulate(&total, s)
	check.Same(t, "total", total, 110)
}
