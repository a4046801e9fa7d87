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

func TestStoreOfAnotherTypeChangesABound(t *testing.T) {
	bound, x := []int{8}, make([]float32, 8)
	//omp:target
	{
		low := (*uint8)(unsafe.Pointer(&bound[0]))
		for i := 0; i < bound[0]; i++ {
			x[i] = 1
			*low--
		}
	}
	check.List(t, "the elements", x, 1, 1, 1, 1, 0, 0, 0, 0)
}

func TestStoreOfAnotherTypeChangesASliceHeader(t *testing.T) {
	x, count := make([]float32, 8), 4
	//omp:target
	{
		rows := [][]float32{x, x}
		address := (*uintptr)(unsafe.Pointer(&rows[count&1]))
		words := unsafe.Slice((*float64)(unsafe.Pointer(address)), 1)
		next := math.Float64frombits(uint64(uintptr(unsafe.Pointer(&x[4]))))
		for i := range count {
			rows[count&1][i] = 1
			words[0] = next
		}
	}
	check.List(t, "the elements", x, 1, 0, 0, 0, 0, 1, 1, 1)
}

// The kernel itself does not use package unsafe.
func TestStoreThroughTheHostsViewChangesAnIndex(t *testing.T) {
	offsets, x, count := make([]int, 2), make([]float32, 16), 12
	view := unsafe.Slice((*uint8)(unsafe.Pointer(&offsets[0])), 16)
	bytes := []uint8{8: 2, 15: 0}
	//omp:target
	for i := range count {
		x[offsets[1]+i] = 1
		view[i] = bytes[i]
	}
	check.List(t, "the elements", x, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 1, 1, 1, 0, 0)
}
