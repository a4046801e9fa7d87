// Cg solves Poisson's equation on a square grid by conjugate gradients, and checks the
// solution against serial Go. The sparse matrix and the vectors stay on the device;
// only the dot products come back.
//
//	go run ./cmd/ompgo run ./examples/cg
package main

import (
	"flag"
	"fmt"
	"log"
	"math"
	"slices"
	"time"
)

const (
	// A solver stops when the residual's norm has shrunk by this factor.
	shrink = 1e-10
	// Parallel sums round differently, so the solutions may differ by this part of their peak.
	tolerance = 1e-8
)

// A CSR is a square sparse matrix, stored by rows.
type CSR struct {
	start []int // Row i is col and val from start[i] up to start[i+1].
	col   []int
	val   []float64
}

// row returns the product of row i and x.
func (a *CSR) row(i int, x []float64) (sum float64) {
	for k := a.start[i]; k < a.start[i+1]; k++ {
		sum += a.val[k] * x[a.col[k]]
	}
	return sum
}

// Mul sets y to Ax, and returns x·y.
func (a *CSR) Mul(y, x []float64) float64 {
	dot := 0.0
	//omp:target teams distribute parallel for reduction(+: dot)
	for i := range y {
		y[i] = a.row(i, x)
		dot += x[i] * y[i]
	}
	return dot
}

// Solve returns the x for which Ax = b. A must be symmetric and positive definite.
func (a *CSR) Solve(b []float64) (x []float64, steps int) {
	x, q := make([]float64, len(b)), make([]float64, len(b))
	r, p := slices.Clone(b), slices.Clone(b)
	rr := squares(b)
	//omp:target data map(to: a, r, p) map(alloc: q) map(tofrom: x)
	for goal := shrink * shrink * rr; rr > goal && steps < len(b); steps++ {
		alpha, next := rr/a.Mul(q, p), 0.0
		//omp:target teams distribute parallel for reduction(+: next)
		for i := range x {
			x[i] += alpha * p[i]
			r[i] -= alpha * q[i]
			next += r[i] * r[i]
		}
		beta := next / rr
		//omp:target teams distribute parallel for
		for i := range p {
			p[i] = r[i] + beta*p[i]
		}
		rr = next
	}
	return x, steps
}

func (a *CSR) solveSerially(b []float64) []float64 {
	x, q := make([]float64, len(b)), make([]float64, len(b))
	r, p := slices.Clone(b), slices.Clone(b)
	rr := squares(b)
	for goal, steps := shrink*shrink*rr, 0; rr > goal && steps < len(b); steps++ {
		dot := 0.0
		for i := range q {
			q[i] = a.row(i, p)
			dot += p[i] * q[i]
		}
		alpha, next := rr/dot, 0.0
		for i := range x {
			x[i] += alpha * p[i]
			r[i] -= alpha * q[i]
			next += r[i] * r[i]
		}
		beta := next / rr
		for i := range p {
			p[i] = r[i] + beta*p[i]
		}
		rr = next
	}
	return x
}

func squares(v []float64) (sum float64) {
	for _, x := range v {
		sum += x * x
	}
	return sum
}

// laplacian returns the matrix of the five-point stencil on an n×n grid.
func laplacian(n int) *CSR {
	a := &CSR{start: []int{0}}
	add := func(x, y int, v float64) {
		if 0 <= x && x < n && 0 <= y && y < n {
			a.col, a.val = append(a.col, y*n+x), append(a.val, v)
		}
	}
	for y := range n {
		for x := range n {
			add(x, y-1, -1)
			add(x-1, y, -1)
			add(x, y, 4)
			add(x+1, y, -1)
			add(x, y+1, -1)
			a.start = append(a.start, len(a.col))
		}
	}
	return a
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("cg: ")
	n := flag.Int("n", 300, "points along a side of the grid")
	flag.Parse()
	if *n < 1 || flag.NArg() > 0 {
		log.Fatal("-n must be positive, and there are no other arguments")
	}
	a, b := laplacian(*n), slices.Repeat([]float64{1}, *n**n)

	start := time.Now()
	got, steps := a.Solve(b)
	took := time.Since(start)

	start = time.Now()
	want := a.solveSerially(b)
	serial := time.Since(start)

	peak := slices.Max(want)
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= tolerance*peak) { // A NaN fails too.
			log.Fatalf("x[%d] is %v, and %v in serial Go", i, got[i], want[i])
		}
	}
	fmt.Printf("cg: %d unknowns, %d steps, peak %.6g: correct to %g in %.3fs (serial Go %.3fs)\n",
		len(b), steps, slices.Max(got), tolerance, took.Seconds(), serial.Seconds())
}
