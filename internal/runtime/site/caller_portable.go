//go:build !(amd64 || arm64) || purego

package site

import "runtime"

// Caller returns the place from which the calling function was called.
func Caller() Site {
	var pc [2]uintptr
	runtime.Callers(3, pc[:])
	return ofCall(pc[0], pc[1])
}
