//go:build !race

// The race detector makes sync.Pool drop what it is given.

package loop

import "testing"

func TestLaunchOnResidentDataAllocatesNothing(t *testing.T) {
	a, b, c := resident(t, small)
	for _, launch := range []struct {
		name    string
		run     func()
		allowed uint64
	}{
		{"triad", func() { triad(a, b, c, 3) }, 0},
		{"empty", empty, 0},
		// The sum is not resident. It is a new local in each call, and being mapped moves it to the heap.
		{"dot", func() { dot(b, c) }, 1},
	} {
		if n := allocations(200, launch.run); n > launch.allowed {
			t.Errorf("%s allocates %d times a launch, want at most %d", launch.name, n, launch.allowed)
		}
	}
}
