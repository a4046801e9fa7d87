//go:build ompgo

package strided

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/offloading/non_contiguous_update_empty.cpp",
		Commit:   "204e85857f45921cc66df3e18234b8884a50bfb5",
		About:    "An untyped update with a count of 0 does nothing, whatever the other counts and strides are.",
		Run:      emptyDimensions,
	})
}

// No Go array has the strides and counts that these updates have.
func emptyDimensions(t *suite.T) {
	data := make([]int32, 120)
	update := func(how target.MapType, size uintptr, dims ...target.Dimension) error {
		p := unsafe.Pointer(&data[0]) // The untyped form takes nothing else.
		return t.Dev.Update(target.Raw([]target.Arg{{Base: p, Begin: p, Size: size, Type: how, Dims: dims}}))
	}
	hollow := []target.Dimension{{Count: 2}, {Count: 3}, {Count: 5}, {Count: 0, Stride: 4}}
	//omp:target data map(to: data)
	exchanges(t, func() { t.Must(update(target.From, 4, hollow...)) }, func() { t.Must(update(target.To, 4, hollow...)) }, at(data))

	t.Must(update(target.To|target.Present, 4, hollow...))
	t.Must(update(target.From|target.Present, 4, hollow...))

	// Visiting each of so many pieces would outlast the runner's patience.
	var huge uint64 = 1 << 32
	t.Must(update(target.To, 1, target.Dimension{Count: uintptr(huge), Stride: 1}))
	t.Must(update(target.To|target.Present, 4,
		target.Dimension{Count: uintptr(huge), Stride: 8}, target.Dimension{Count: 0, Stride: 4}))
}
