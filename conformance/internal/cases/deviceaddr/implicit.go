//go:build ompgo

package deviceaddr

import (
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

// Device memory that no clause names.
func init() {
	suite.Add(suite.Case{
		Upstream: mappingTests + "implicit_device_ptr.c", Commit: "f5ef2562b62bbcabbcba1b8275fe05a9985e7133",
		About: "A pointer to device memory keeps its value in a kernel that has no clause for it.",
		Needs: suite.Kernels, Run: implicitPointer,
	})
}

func implicitPointer(t *suite.T) {
	memory := suite.Allocate[int32](t, t.Dev, target.DeviceMemory, 1)
	p, seen := &memory[0], int32(0)
	unmapped(t, func() {
		//omp:target
		*p = 23
	})
	//omp:target map(from: seen)
	seen = *p
	suite.Equal(t, "what a second kernel reads", seen, 23)
	suite.Equal(t, "the device's memory", fetch(t, memory), []int32{23})
}
