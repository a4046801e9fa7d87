package loop

import (
	"runtime"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/target"
)

func triad(a, b, c []float64, s float64) {
	//omp:target teams distribute parallel for
	for i := range a {
		a[i] = b[i] + s*c[i]
	}
}

func triadByHand(a, b, c []float64, s float64) {
	split(len(a), func(_, lo, hi int) {
		a, b, c := a[lo:hi], b[lo:hi], c[lo:hi]
		for i := range a {
			a[i] = b[i] + s*c[i]
		}
	})
}

func dot(x, y []float64) float64 {
	sum := 0.0
	//omp:target teams distribute parallel for reduction(+: sum)
	for i := range x {
		sum += x[i] * y[i]
	}
	return sum
}

func dotByHand(x, y []float64) (sum float64) {
	parts := make([]float64, workers)
	split(len(x), func(worker, lo, hi int) {
		x, y, sum := x[lo:hi], y[lo:hi], 0.0
		for i := range x {
			sum += x[i] * y[i]
		}
		parts[worker] = sum
	})
	for _, part := range parts {
		sum += part
	}
	return sum
}

func empty() {
	//omp:target
	{
	}
}

var workers = runtime.GOMAXPROCS(0)

// split gives each worker a goroutine and an equal part of n iterations, and waits for them.
func split(n int, part func(worker, lo, hi int)) {
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() { part(w, w*n/workers, (w+1)*n/workers) })
	}
	wg.Wait()
}

// needDevice stops unless directives take effect, as the serial loops would mislead.
// A benchmark fails, since the go command does not show that one was skipped.
func needDevice(tb testing.TB) {
	tb.Helper()
	onHost := true
	//omp:target map(from: onHost)
	{
		onHost = target.IsInitialDevice()
	}
	if !onHost {
		return
	}
	const why = "directives do not run on a device; use: go run ./cmd/ompgo test -bench . ./bench/loop"
	if _, ok := tb.(*testing.B); ok {
		tb.Fatal(why)
	}
	tb.Skip(why)
}

// resident returns three vectors that are on the device until the test ends. They hold
// small integers, so their sums and products are exact in any order.
func resident(tb testing.TB, n int) (a, b, c []float64) {
	tb.Helper()
	needDevice(tb)
	a, b, c = make([]float64, n), make([]float64, n), make([]float64, n)
	for i := range n {
		a[i], b[i], c[i] = -1, float64(i%7), float64(i%11)
	}
	//omp:target enter data map(to: a, b, c)
	tb.Cleanup(func() {
		//omp:target exit data map(release: a, b, c)
	})
	return a, b, c
}
