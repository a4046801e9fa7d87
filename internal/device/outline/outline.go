// Package outline lets the host's side of a program type-check when its regions take a
// [device.Thread], as in the translation that the kernel compiler reads. Nothing here runs.
package outline

import (
	"github.com/omptarget-go/omptarget/internal/device"
	"github.com/omptarget-go/omptarget/internal/intrinsic"
	"github.com/omptarget-go/omptarget/target"
	"github.com/omptarget-go/omptarget/target/omprt"
)

// Kernel stands for [omprt.Kernel]. The compiler starts from its calls.
func Kernel[P any](file string, line, column int, body func(*device.Thread, *P)) *target.Kernel[P] {
	role(intrinsic.Kernel)
	device.Main(body)
	return nil
}

// role, as the first statement of a function, tells the compiler what that function is for.
func role(intrinsic.Role) {}

// OnHost stands for [omprt.OnHost].
func OnHost(*omprt.Site, string, func(*device.Thread), ...target.Clause) error { return nil }
