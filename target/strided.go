package target

import (
	"reflect"
	"unsafe"

	"github.com/omptarget-go/omptarget/mapping"
)

// A Range is the indices Lo, Lo+Step and so on, below Hi. A Step of 0 means 1.
type Range struct {
	Lo, Hi, Step int
}

// Strided names some elements of s, for [Device.Update]. The first range indexes
// s, and each further one the next level of arrays in T. So for a [][64]float64,
// the ranges {0, n, 1} and {3, 4, 1} are column 3.
func Strided[T any](t MapType, s []T, ranges ...Range) Clause {
	if len(ranges) == 0 {
		return bad("Strided needs a range")
	}
	elem, length := reflect.TypeFor[T](), len(s)
	dims := make([]mapping.Dimension, len(ranges))
	offset, empty := uintptr(0), false
	for i, r := range ranges {
		if i > 0 {
			if elem.Kind() != reflect.Array {
				return bad("range %d of Strided would index a %v, which is not an array", i+1, elem)
			}
			elem, length = elem.Elem(), elem.Len()
		}
		if r.Lo < 0 || r.Hi < r.Lo || r.Hi > length || r.Step < 0 {
			return bad("the range [%d:%d:%d] is not within a length of %d", r.Lo, r.Hi, r.Step, length)
		}
		step := min(max(r.Step, 1), max(length, 1))
		dims[i] = mapping.Dimension{Count: uintptr((r.Hi - r.Lo + step - 1) / step), Stride: uintptr(step) * elem.Size()}
		offset += uintptr(r.Lo) * elem.Size()
		empty = empty || r.Lo == r.Hi
	}
	if empty {
		return Clause{}
	}
	base := unsafe.Pointer(unsafe.SliceData(s))
	return mapOf(t, unsafe.Add(base, offset), 1, elem).with(stridedClause, dims)
}
