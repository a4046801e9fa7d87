package subset

import (
	"math"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
)

func TestLoopUpToTheGreatestIntKeepsItsChecks(t *testing.T) {
	x, first, last := make([]int, 8), math.MaxInt-2, math.MaxInt
	check.Fails(t, func() {
		//omp:target
		for i := first; i <= last; i++ {
			x[i-first]++
		}
	}, nil, "index out of range [8] with length 8")
}

func TestStoreOfAnotherTypeIsSeen(t *testing.T) {
	word, seen, count := []uint64{0}, make([]float32, 4), 4
	//omp:target
	{
		low := (*uint8)(unsafe.Pointer(&word[0]))
		for i := range count {
			*low++
			seen[i] = float32(word[0])
		}
	}
	check.List(t, "what was seen", seen, 1, 2, 3, 4)
}
