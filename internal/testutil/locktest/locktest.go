// Package locktest lets tests observe and limit the memory that the process
// has locked. It works on Linux, and skips the calling test elsewhere.
package locktest

import "testing"

// Locked returns the bytes that the process has locked, by the kernel's own
// account (VmLck). The figure is process-wide, so a test that compares two
// readings must not run in parallel with another that locks memory.
func Locked(t testing.TB) uint64 {
	t.Helper()
	return locked(t)
}

// Limited runs the calling test again in a subprocess that may lock only limit
// bytes, even as root. In the subprocess it returns true. In the parent it
// fails or skips t if the subprocess did, and returns false:
//
//	if !locktest.Limited(t, 64<<10) {
//		return
//	}
//
// Whatever precedes the call runs in both processes. The caller may be a
// subtest.
func Limited(t *testing.T, limit uint64) (inChild bool) {
	t.Helper()
	return limited(t, limit)
}
