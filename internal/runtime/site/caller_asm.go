//go:build (amd64 || arm64) && !purego

package site

// Caller returns the place from which the calling function was called. That
// function must be marked go:noinline, so that it has a frame.
//
// It follows frame pointers, which takes 2 ns. runtime.Callers takes as long as
// a whole construct.
//
//go:noinline
func Caller() Site { return ofCall(returnAddresses()) }

// returnAddresses returns the return address of its caller's caller, and that of the next frame
// out.
func returnAddresses() (pc, outer uintptr)
