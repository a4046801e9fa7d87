//go:build !(amd64 || arm64) || purego

package site

import "runtime"

// Caller returns the place from which the calling function was called.
func Caller() Site {
	var pc [1]uintptr
	runtime.Callers(3, pc[:])
	return Site{pc: pc[0]}
}
