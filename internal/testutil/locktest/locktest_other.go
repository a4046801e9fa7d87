//go:build !linux

package locktest

import "testing"

func locked(t testing.TB) uint64 {
	t.Helper()
	t.Skip("reading the amount of locked memory needs Linux")
	return 0
}

func limited(t *testing.T, _ uint64) bool {
	t.Helper()
	t.Skip("limiting locked memory needs Linux")
	return false
}
