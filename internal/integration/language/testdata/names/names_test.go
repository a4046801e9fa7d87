package names

import (
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	omp "github.com/omptarget-go/omptarget/target"
)

func TestPredeclaredNames(t *testing.T) {
	check.Clean(t)
	sum, least := Sum([]int{3, 1, 2})
	check.List(t, "sum and least", []int{sum, least}, 6+3*(105+15), 1)
	check.Same(t, "count", Count([]int{0, 0, 0}, &least), 10)
}

func TestLocalNames(test *testing.T) {
	check.Clean(test)
	var thread, params, lo, hi, t, p, k, n, tasks, regions, site, err, _omp, omp_, ompThread, _ompThread int = 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1
	target, omprt := []int{0, 0}, []int{0, 0}
	//omp:target data map(target)
	//omp:target teams distribute parallel for num_teams(1) num_threads(2) map(omprt[0:hi+lo])
	for end := lo - 1; end <= hi; end++ {
		target[end] = thread + params + lo + hi + t + p + k + n + tasks + regions + site + err + _omp + omp_ + ompThread + _ompThread
		omprt[end] = int(omp.ThreadNum()) + callee(1, 2)
	}
	check.List(test, "target", target, 16, 16)
	check.List(test, "omprt", omprt, 5, 6)
}

func callee(thread, t int) int {
	target := struct{ NumThreads func() int }{func() int { return thread + t }}
	return target.NumThreads() + int(omp.NumThreads())
}

func TestVariablesNamedLikeKeywordsOfDirectives(t *testing.T) {
	check.Clean(t)
	var to, from, always, present int = 1, 2, 3, 4
	//omp:target map(to, always) map(to: from) map(from: present)
	to, from, always, present = to+10, from+10, always+10, 14
	check.List(t, "values", []int{to, from, always, present}, 11, 2, 13, 14)
}
