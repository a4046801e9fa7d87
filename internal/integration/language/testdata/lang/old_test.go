//go:build go1.21

package lang

import (
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
)

func TestFileFromBeforeGo122(t *testing.T) {
	check.Clean(t)
	x, y := []int{1, 2, 3}, make([]int, 2)
	//omp:target teams distribute parallel for map(to: x[1:3])
	for i := range y {
		var first *int
		for j := range x {
			if j == 0 {
				first = &j
				continue
			}
			y[i] += x[j]
		}
		y[i] += 10 * *first // All iterations share j.
		var last int
		for last = range x {
		}
		for range x {
			y[i] += 100 * last
		}
	}
	check.List(t, "sums", y, 625, 625)
}
