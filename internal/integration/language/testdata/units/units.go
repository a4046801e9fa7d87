// Package units is two calls away from the kernels that use it.
package units

import "github.com/omptarget-go/omptarget/target"

// Scale has a copy on each device.
//
//omp:declare target
var Scale = 2

var offset = 1000

//omp:declare target enter(offset)

// Convert reads both variables.
func Convert(n int) int { return Scale*n + offset }

// SetOffset changes the copy of whoever calls it.
func SetOffset(n int) { offset = n }

// Thread asks for the calling thread's number.
func Thread() int { return target.ThreadNum() }
