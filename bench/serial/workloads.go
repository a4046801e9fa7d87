package main

import (
	"math"
	"runtime"
	"sync"
)

// A workload is one benchmark, whose prepare function makes new data.
type workload struct {
	name    string
	prepare func() loop
}

// A loop is two ways to make one pass over the same data, and a checksum of the outcome.
type loop struct {
	directive, goroutines func()
	result                func() float64
}

var workloads = []workload{{"update", update}, {"reduction", reduction}, {"stencil", stencil}, {"window", window}, {"scan", scan}}

// split divides the iterations from lo to hi among as many goroutines as there are cores.
func split(lo, hi int, part func(worker, lo, hi int)) {
	var wg sync.WaitGroup
	workers := runtime.GOMAXPROCS(0)
	for w := range workers {
		wg.Go(func() { part(w, lo+(hi-lo)*w/workers, lo+(hi-lo)*(w+1)/workers) })
	}
	wg.Wait()
}

// noise returns n numbers from 0 to 1.
func noise[T float32 | float64](n, seed int) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = T(uint32(i+seed)*2654435761>>8) / (1 << 24)
	}
	return s
}

func checksum[T float32 | float64](s []T) (sum float64) {
	for i, x := range s {
		sum += math.Abs(float64(x)) * float64(1+i%7)
	}
	return sum
}

func update() loop {
	x := noise[float64](1<<22, 1)
	return loop{
		directive: func() {
			//omp:target teams distribute parallel for
			for i := range x {
				x[i] = 0.5*x[i] + 1
			}
		},
		goroutines: func() {
			split(0, len(x), func(_, lo, hi int) {
				x := x[lo:hi]
				for i := range x {
					x[i] = 0.5*x[i] + 1
				}
			})
		},
		result: func() float64 { return checksum(x) },
	}
}

func reduction() loop {
	x, total := noise[float64](1<<22, 1), 0.0
	return loop{
		directive: func() {
			sum := 0.0
			//omp:target teams distribute parallel for reduction(+: sum)
			for _, v := range x {
				sum += v * v
			}
			total = sum
		},
		goroutines: func() {
			sums := make([]float64, runtime.GOMAXPROCS(0))
			split(0, len(x), func(worker, lo, hi int) {
				sum := 0.0
				for _, v := range x[lo:hi] {
					sum += v * v
				}
				sums[worker] = sum
			})
			total = 0
			for _, sum := range sums {
				total += sum
			}
		},
		result: func() float64 { return total },
	}
}

func stencil() loop {
	const side = 1024
	in, out := noise[float64](side*side, 1), make([]float64, side*side)
	return loop{
		directive:  func() { smooth(out, in, side) },
		goroutines: func() { split(1, side-1, func(_, lo, hi int) { smoothRows(out, in, side, lo, hi) }) },
		result:     func() float64 { return checksum(out) },
	}
}

func smooth(out, in []float64, n int) {
	//omp:target teams distribute parallel for
	for y := 1; y < n-1; y++ {
		for x := 1; x < n-1; x++ {
			out[y*n+x] = 0.25 * (in[(y-1)*n+x] + in[(y+1)*n+x] + in[y*n+x-1] + in[y*n+x+1])
		}
	}
}

func smoothRows(out, in []float64, n, lo, hi int) {
	for y := lo; y < hi; y++ {
		for x := 1; x < n-1; x++ {
			out[y*n+x] = 0.25 * (in[(y-1)*n+x] + in[(y+1)*n+x] + in[y*n+x-1] + in[y*n+x+1])
		}
	}
}

// window works on 65,536 elements of two slices of 64 MiB.
func window() loop {
	x, y := noise[float64](1<<23, 1), noise[float64](1<<23, 2)
	lo, hi := len(x)/3, len(x)/3+1<<16
	return loop{
		directive: func() {
			//omp:target teams distribute parallel for
			for i := lo; i < hi; i++ {
				y[i] = 0.5*y[i] + x[i]
			}
		},
		goroutines: func() {
			split(lo, hi, func(_, lo, hi int) {
				x, y := x[lo:hi], y[lo:hi]
				for i := range y {
					y[i] = 0.5*y[i] + x[i]
				}
			})
		},
		result: func() float64 { return checksum(y[lo-10 : hi+10]) },
	}
}

type record struct {
	name   string
	vector []float32
}

func newRecords(n, width int) []*record {
	records := make([]*record, n)
	for i := range records {
		records[i] = &record{"a record", noise[float32](width, i)}
	}
	return records
}

func dot(a, b []float32) (sum float32) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

func scan() loop {
	const n, width = 20000, 768
	records, query, scores := newRecords(n, width), noise[float32](width, -1), make([]float32, n)
	return loop{
		directive: func() {
			//omp:target teams distribute parallel for
			for i, r := range records {
				scores[i] = dot(query, r.vector)
			}
		},
		goroutines: func() {
			split(0, n, func(_, lo, hi int) {
				for i := lo; i < hi; i++ {
					scores[i] = dot(query, records[i].vector)
				}
			})
		},
		result: func() float64 { return checksum(scores) },
	}
}
