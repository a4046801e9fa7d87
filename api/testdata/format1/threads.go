//go:build ompgo

package main

import "github.com/omptarget-go/omptarget/target"

func loops() {
	var cells [2][3]int
	//omp:target teams distribute parallel for collapse(2)
	for y := range 2 {
		for x := int8(4); x >= 0; x -= 2 {
			cells[y][x/2] = 10*y + int(x)
		}
	}
	want("collapse", cells, "[[0 2 4] [10 12 14]]")

	owner, last := make([]int, 7), 0
	//omp:target parallel for num_threads(2) if(parallel: len(owner) > 1) schedule(static, 2) lastprivate(last) map(last)
	for i := 0; i <= 6; i++ {
		owner[i], last = target.ThreadNum(), i*i
	}
	want("a schedule", []any{owner, last}, "[[0 0 1 1 0 0 1] 36]")
}

type span struct{ lo, hi int }

//omp:declare reduction(hull: span: omp_out = span{min(omp_out.lo, omp_in.lo), max(omp_out.hi, omp_in.hi)}) \
//omp:initializer(omp_priv = omp_orig)

func reductions() {
	sum, product, least, most := 0.0, 1, 99, -99
	and, or, xor, all, some := 15, 0, 0, true, false
	s := span{3, 3}
	//omp:target teams distribute parallel for reduction(+: sum) reduction(*: product) reduction(min: least) \
	//omp:reduction(max: most) reduction(&: and) reduction(|: or) reduction(^: xor) reduction(&&: all) \
	//omp:reduction(||: some) reduction(hull: s)
	for i := 1; i < 6; i++ {
		sum, product, least, most = sum+float64(i), product*i, min(least, i), max(most, i)
		and, or, xor, all, some = and&(i|8), or|i, xor^i, all && i < 5, some || i == 2
		s = span{min(s.lo, i), max(s.hi, i)}
	}
	want("reductions", []any{sum, product, least, most, and, or, xor, all, some, s}, "[15 120 1 5 8 7 1 false true {1 5}]")

	counts, firsts, factors := make([]int, 3), [][2]int{{99, 99}}, []int{1, 1}
	//omp:target teams distribute parallel for reduction(+: counts) reduction(min: firsts) reduction(*: factors)
	for i := range 10 {
		counts[i%3]++
		firsts[0][i%2] = min(firsts[0][i%2], i)
		factors[i%2] *= 2
	}
	want("reductions of slices", []any{counts, firsts, factors}, "[[4 3 3] [[0 1]] [32 32]]")
}

func depth(n int) int {
	if n < 2 {
		return n
	}
	return depth(n-1) + depth(n-2)
}

func privates() {
	scratch, base, out := make([]int, 2), []int{5, 6}, make([]int, 3)
	//omp:target teams distribute parallel for private(scratch) firstprivate(base)
	for i := range out {
		scratch[0], scratch[1] = base[0], depth(base[1])
		out[i] = i + scratch[0]*scratch[1]
	}
	want("private slices", []any{scratch, out}, "[[0 0] [40 41 42]]")
}

func place() int { return 10*target.TeamNum() + target.NumThreads() }

func teamwork() {
	var hits, guarded, largest int32
	var half float64
	seen := make([]int, 2)
	//omp:target teams num_teams(2) thread_limit(4) map(hits, guarded, largest, half)
	{
		sum := 0
		//omp:parallel num_threads(3)
		{
			//omp:atomic
			hits++
			//omp:atomic
			half += 0.5
			//omp:atomic compare
			if largest < int32(target.ThreadNum()) {
				largest = int32(target.ThreadNum())
			}
			//omp:critical(sample)
			guarded += 2
			//omp:barrier
			//omp:for reduction(+: sum)
			for i := range 5 {
				sum += i
			}
			//omp:single
			seen[target.TeamNum()] = 100*sum + place()
		}
	}
	want("teams and threads", []any{hits, half, largest, guarded, seen}, "[6 3 2 12 [1003 1013]]")
}

func onHost() {
	sum := 0
	//omp:parallel for reduction(+: sum)
	for _, v := range upTo(5) {
		sum += v
	}
	want("a host region", sum, "10")

	var initial [2]bool
	for i := range initial {
		//omp:target if(i == 0)
		initial[i] = target.IsInitialDevice()
	}
	want("if", initial, "[false true]")
}
