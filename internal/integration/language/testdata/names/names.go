// Package names declares the names that generated code might want for itself.
package names

type (
	int     = int32
	bool    struct{}
	any     struct{}
	error   struct{}
	string  struct{}
	float64 struct{}
)

const (
	nil, true, false       = 1, 2, 3
	len, cap, make, new    = 4, 5, 6, 7
	min, max, copy, append = 8, 9, 10, 11
	panic, recover, iota   = 12, 13, 14
)

var omprt, target, unsafe, math, context int = 1, 2, 3, 4, 5

// Sum adds s, each element with all the constants and variables above.
func Sum(s []int) (sum, least int) {
	least = 1000
	scratch := []int{0}
	//omp:target data map(to: s) if(sum == 0)
	//omp:target teams distribute parallel for reduction(+: sum) reduction(min: least) private(scratch) schedule(static, 2)
	for _, v := range s {
		scratch[0] = nil + true + false + len + cap + make + new + min + max + copy + append + panic + recover + iota
		sum += v + scratch[0] + omprt + target + unsafe + math + context
		if v < least {
			least = v
		}
	}
	return
}

// Count counts with atomics, in a task.
func Count(bins []int, p *int) int {
	//omp:target parallel for collapse(2) map(bins[1:3]) nowait depend(out: bins)
	for i := 1; i < 3; i++ {
		for range 4 {
			//omp:atomic
			bins[i]++
			//omp:atomic compare
			if *p < int(i) {
				*p = int(i)
			}
		}
	}
	return bins[1] + bins[2] + *p
}
