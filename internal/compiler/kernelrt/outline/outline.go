// Package outline lets the host's side of a program type-check when its regions take a
// [kernelrt.Thread], as in the translation that the kernel compiler reads. Nothing here runs.
package outline

import (
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/kernelrt"
	"github.com/omptarget-go/omptarget/target"
	"github.com/omptarget-go/omptarget/target/omprt"
)

// Kernel takes the place of [omprt.Kernel]. The compiler finds kernels by its calls.
func Kernel[P any](file string, line, column int, body func(*kernelrt.Thread, *P)) *target.Kernel[P] {
	role(intrinsic.Kernel)
	kernelrt.Main(body)
	return nil
}

// HostLoop declares the native form of a call of [omprt.HostLoop].
func HostLoop[P any](file string, line, column int, body func(*kernelrt.Thread, *P)) {
	role(intrinsic.HostLoop)
	kernelrt.MainOnHost(body)
}

// role, as the first statement of a function, tells the compiler what that function is for.
func role(intrinsic.Role) {}

// OnHost takes the place of [omprt.OnHost]. Its go statement gets any code that reaches it refused.
func OnHost(_ *omprt.Site, _ string, body func(*kernelrt.Thread), _ ...target.Clause) error {
	go body(nil)
	return nil
}
