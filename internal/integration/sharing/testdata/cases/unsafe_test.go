package cases

import (
	"testing"
	"unsafe"
)

func TestScalarBehindAView(t *testing.T) {
	seen := make([]int, 2)
	a, b := 1, 0
	view, bytes := unsafe.Slice(&a, 1), (*[8]byte)(unsafe.Pointer(&b))
	//omp:target
	{
		view[0] = -1
		for i := range bytes {
			bytes[i] = 0xff
		}
		seen[0], seen[1] = a, b
	}
	all(t, "the values that the kernel saw", seen, -1)
}
