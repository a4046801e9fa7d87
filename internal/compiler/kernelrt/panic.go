package kernelrt

import "github.com/omptarget-go/omptarget/internal/compiler/intrinsic"

// try calls body, and reports whether that has returned. If it has panicked instead, the panic is pending. The
// caller may then use only intrinsics, until it calls rethrow.
func try(body func()) (returned bool) {
	role(intrinsic.Try)
	body()
	return true
}

// exitThread unwinds the thread because another has panicked. The launch fails even if this thread recovers.
func exitThread() {
	abort()
	rethrow()
}
