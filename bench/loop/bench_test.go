package loop

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"
)

const small, large = 64 << 10, 4 << 20

func BenchmarkTriad(b *testing.B) {
	bySize(b, func(b *testing.B, n int) {
		x, y, z := resident(b, n)
		compare(b, n, func() { triad(x, y, z, 3) }, func() { triadByHand(x, y, z, 3) })
		want := slices.Clone(x)
		clear(x)
		//omp:target update from(x)
		if !slices.Equal(x, want) {
			b.Fatal("the two versions disagree")
		}
	})
}

func BenchmarkDot(b *testing.B) {
	bySize(b, func(b *testing.B, n int) {
		_, x, y := resident(b, n)
		var got, want float64
		compare(b, n, func() { got = dot(x, y) }, func() { want = dotByHand(x, y) })
		if got != want {
			b.Fatalf("got %v by directive and %v by hand", got, want)
		}
	})
}

func BenchmarkEmptyLaunch(b *testing.B) {
	needDevice(b)
	b.ReportAllocs()
	empty()
	for b.Loop() {
		empty()
	}
}

func bySize(b *testing.B, run func(b *testing.B, n int)) {
	needDevice(b)
	for _, n := range []int{small, large} {
		b.Run(fmt.Sprintf("%dKi", n>>10), func(b *testing.B) { run(b, n) })
	}
}

// compare reports the median time of two versions of a loop of n iterations, and the
// median of their ratio. In each round both get a turn of some milliseconds, so that
// what the other left in the caches and the scheduler counts for little.
func compare(b *testing.B, n int, directive, hand func()) {
	calls := 4 * large / n
	turn := func(f func()) float64 {
		f()
		start := time.Now()
		for range calls {
			f()
		}
		return float64(time.Since(start).Nanoseconds()) / float64(calls)
	}
	var directives, hands, ratios []float64
	for b.Loop() {
		d, h := turn(directive), turn(hand)
		directives, hands, ratios = append(directives, d), append(hands, h), append(ratios, d/h)
	}
	b.ReportMetric(0, "ns/op") // Leaves out the time of a round.
	b.ReportMetric(median(ratios), "directive/hand")
	b.ReportMetric(median(directives), "directive-ns/loop")
	b.ReportMetric(median(hands), "hand-ns/loop")
	b.ReportMetric(float64(allocations(calls, directive)), "directive-allocs/loop")
	b.ReportMetric(float64(allocations(calls, hand)), "hand-allocs/loop")
}

func median(v []float64) float64 {
	slices.Sort(v)
	return (v[(len(v)-1)/2] + v[len(v)/2]) / 2
}

// allocations is [testing.AllocsPerRun] on all cores. AllocsPerRun itself sets GOMAXPROCS to 1.
func allocations(calls int, f func()) uint64 {
	f()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range calls {
		f()
	}
	runtime.ReadMemStats(&after)
	return (after.Mallocs - before.Mallocs) / uint64(calls)
}
