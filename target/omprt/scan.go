package omprt

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/target"
)

// Scan runs a loop of n iterations that has a scan directive. Every thread of the team calls it, and it
// reports whether this thread ran the last iteration.
//
// A V holds the scan's variables; load and store read and write the originals. The threads take the
// loop in rounds, each thread a block of consecutive iterations. first runs the first pass over a block.
// It leaves a record R for each iteration, and returns what the block contributes to the variables.
// second then runs the rest of those iterations, given the variables' values before the block.
//
// If the loop is divided among teams too, the first team runs all of it: see [ScanTeams].
func Scan[V, R any](t *target.Thread, amongTeams bool, n int, combine func(a, b V) V, load func() V, store func(V),
	first func(lo, hi int, records []R) V, second func(records []R, before V)) (last bool) {
	if n == 0 || amongTeams && t.TeamNum() != 0 {
		return false
	}
	var before V
	pass := func(_, block V) V { // The runtime calls this for one thread after the other.
		value := load()
		store(combine(value, block))
		return value
	}
	size := min((n-1)/t.NumThreads()+1, max(abi.ScanBlockOnCPU/max(int(unsafe.Sizeof(*new(R))), 1), 1))
	records := make([]R, size)
	for begin := 0; begin < n; {
		end := begin + min(n-begin, size*t.NumThreads())
		lo, hi := t.For(begin, end)
		if lo < hi {
			target.Reduce(t, &before, first(lo, hi, records[:hi-lo]), pass)
		}
		t.Combine()
		second(records[:hi-lo], before)
		begin, last = end, lo < hi && hi == n
	}
	return last
}

// ScanTeams returns the number of teams for a scan that asks for n. The teams of a CPU device cannot wait
// for each other, so there the threads of one team share the loop.
func ScanTeams(d *target.Device, n int) int {
	if d.IsHost() || d.Info().RunsGo {
		return 1
	}
	return n
}

// CombineEach applies a reduction's operator to each element of dst and the same element of src.
func CombineEach[E any](dst, src []E, op func(a, b E) E) {
	for i := range dst {
		dst[i] = op(dst[i], src[i])
	}
}
