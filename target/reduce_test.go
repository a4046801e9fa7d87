package target_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/omptarget-go/omptarget/target"
)

func TestReductionOperators(t *testing.T) {
	type results struct {
		sum, least, most int
		product          float64
		phase            complex128
	}
	k := target.NewKernel("operators", func(t *target.Thread, p **results) {
		for i, hi := t.Share(6); i < hi; i++ {
			target.Reduce(t, &(*p).sum, i, target.Sum)
			target.Reduce(t, &(*p).product, float64(i+1), target.Product)
			target.Reduce(t, &(*p).least, i+3, target.Min)
			target.Reduce(t, &(*p).most, i, target.Max)
			target.Reduce(t, &(*p).phase, 1i, target.Product)
		}
	})
	onAll(t, func(r *rig) {
		for _, size := range [][2]int{{4, 3}, {1, 1}, {2, 2}, {5, 1}, {1, 8}} {
			got := results{sum: 100, least: 50, most: -1, product: 2, phase: 1}
			r.ok(k.Launch(r.dev, &got, target.Teams(size[0]), target.Threads(size[1])))
			same(r, fmt.Sprint("in ", size), got, results{115, 3, 5, 1440, -1})
		}
	})
}

func TestReductionHasRepeatableBits(t *testing.T) {
	const teams, threads = 7, 3
	type params struct {
		values, bins []float64
		sum          *float64
	}
	k := target.NewKernel("sum", func(t *target.Thread, p *params) {
		if rand.N(2) == 0 {
			runtime.Gosched()
		}
		v := p.values[t.TeamNum()*threads+t.ThreadNum()]
		target.Reduce(t, p.sum, v, target.Sum)
		target.ReduceSlice(t, p.bins, []float64{v, -v}, target.Sum)
	})
	random := rand.New(rand.NewPCG(1, 2))
	values, want := make([]float64, teams*threads), 0.1
	for i := range values {
		values[i] = math.Ldexp(random.NormFloat64(), random.IntN(20))
		want += values[i]
	}
	onAll(t, func(r *rig) {
		for range 30 {
			sum, bins := 0.1, []float64{0.1, -0.1}
			r.ok(k.Launch(r.dev, params{values, bins, &sum}, target.Teams(teams), target.Threads(threads)))
			same(r, "sums in the order of teams and threads", append(bins, sum), []float64{want, -want, want})
		}
	})
}

func appendDigit(a, b int) int { return 10*a + b }

func TestReductionInParallel(t *testing.T) {
	k := target.NewKernel("nested", func(t *target.Thread, total **int) {
		team := 0
		for range 2 {
			t.Parallel(3, func(t *target.Thread) { target.Reduce(t, &team, t.ThreadNum()+1, appendDigit) })
		}
		target.Reduce(t, *total, team, target.Sum)
	})
	onAll(t, func(r *rig) {
		total := 0
		r.ok(k.Launch(r.dev, &total, target.Teams(2)))
		same(r, "total", total, 2*123123)
	})
}

func TestFailedReductionLeavesNothingBehind(t *testing.T) {
	type params struct {
		sum  *int
		fail string
	}
	k := target.NewKernel("fragile", func(t *target.Thread, p *params) {
		op := target.Sum[int]
		if p.fail == "operator" {
			op = func(int, int) int { panic("operator") }
		}
		target.Reduce(t, p.sum, 1, op)
		t.Barrier()
		switch p.fail {
		case "body":
			panic("body")
		case "2 elements into 1":
			target.ReduceSlice(t, make([]int, 1), make([]int, 2), op)
		}
	})
	onAll(t, func(r *rig) {
		for _, fail := range []string{"body", "operator", "2 elements into 1"} {
			sum := 0
			r.panicked(k.Launch(r.dev, params{&sum, fail}, target.Teams(2), target.Threads(3)), fail)
			r.ok(k.Launch(r.dev, params{sum: &sum}, target.Teams(2), target.Threads(3)))
			same(r, "sum after a panic in "+fail, sum, 6)
		}
	})
}
