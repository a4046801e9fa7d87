package sort

import "math/bits"

// These take the same steps as the originals, without reflection.

func Slice(x any, less func(i, j int) bool) {
	n := sliceLength(x)
	pdqsort_func(lessSwap{less, func(i, j int) { swapElements(x, i, j) }}, 0, n, bits.Len(uint(n)))
}

func SliceStable(x any, less func(i, j int) bool) {
	stable_func(lessSwap{less, func(i, j int) { swapElements(x, i, j) }}, sliceLength(x))
}

func SliceIsSorted(x any, less func(i, j int) bool) bool {
	for i := sliceLength(x) - 1; i > 0; i-- {
		if less(i, i-1) {
			return false
		}
	}
	return true
}

// The kernel compiler implements these.

func sliceLength(x any) int
func swapElements(x any, i, j int)
