package main

import (
	"math"
	"runtime"
	"sync"
)

// A workload is one benchmark. Its run function makes the data, calls repeat
// with a function that makes one pass over the data, and returns a checksum.
// The pass uses the directive if offload is set, and otherwise goroutines.
// c/kernels.c has the same loops, sizes and data.
type workload struct {
	name string
	run  func(repeat func(func()), offload bool) float64
}

var workloads = []workload{
	{"triad", triad}, {"dot", dot}, {"jacobi", jacobi}, {"matmul", matmul}, {"matmul_dot", matmulDot}, {"nbody", nbody}, {"spmv", spmv},
}

// split divides a loop of n among as many goroutines as there are cores.
func split(n int, part func(worker, lo, hi int)) {
	var wg sync.WaitGroup
	workers := runtime.GOMAXPROCS(0)
	for w := range workers {
		wg.Go(func() { part(w, n*w/workers, n*(w+1)/workers) })
	}
	wg.Wait()
}

// noise returns n numbers from 0 to 1.
func noise(n, seed int) []float64 {
	s := make([]float64, n)
	for i := range s {
		s[i] = float64(uint32(i+seed)*2654435761>>8) / (1 << 24)
	}
	return s
}

func checksum(s []float64) (sum float64) {
	for i, x := range s {
		sum += math.Abs(x) * float64(1+i%7)
	}
	return sum
}

func triad(repeat func(func()), offload bool) float64 {
	const n = 1 << 22
	a, b, c := make([]float64, n), noise(n, 1), noise(n, 2)
	//omp:target data map(from: a) map(to: b, c) if(offload)
	repeat(func() {
		if !offload {
			split(n, func(_, lo, hi int) {
				a, b, c := a[lo:hi], b[lo:hi], c[lo:hi]
				for i := range a {
					a[i] = b[i] + 3*c[i]
				}
			})
			return
		}
		//omp:target teams distribute parallel for
		for i := range a {
			a[i] = b[i] + 3*c[i]
		}
	})
	return checksum(a)
}

func dot(repeat func(func()), offload bool) (result float64) {
	const n = 1 << 22
	x, y := noise(n, 1), noise(n, 2)
	//omp:target data map(to: x, y) if(offload)
	repeat(func() {
		if !offload {
			parts := make([]float64, runtime.GOMAXPROCS(0))
			split(n, func(worker, lo, hi int) {
				x, y, sum := x[lo:hi], y[lo:hi], 0.0
				for i := range x {
					sum += x[i] * y[i]
				}
				parts[worker] = sum
			})
			result = 0
			for _, part := range parts {
				result += part
			}
			return
		}
		sum := 0.0
		//omp:target teams distribute parallel for reduction(+: sum)
		for i := range x {
			sum += x[i] * y[i]
		}
		result = sum
	})
	return result
}

// The remaining workloads have variable sizes, as they would in a real program.
var gridSide, matrixSide, stars, sparseRows = 500, 500, 2000, 200_000

func jacobi(repeat func(func()), offload bool) float64 {
	n := gridSide
	cur, next := noise(n*n, 1), make([]float64, n*n)
	//omp:target data map(to: cur) map(tofrom: next) if(offload)
	repeat(func() {
		if !offload {
			split(n-2, func(_, lo, hi int) {
				for y := lo + 1; y < hi+1; y++ {
					for x := 1; x < n-1; x++ {
						next[y*n+x] = 0.25 * (cur[y*n+x-1] + cur[y*n+x+1] + cur[(y-1)*n+x] + cur[(y+1)*n+x])
					}
				}
			})
			return
		}
		//omp:target teams distribute parallel for collapse(2)
		for y := 1; y < n-1; y++ {
			for x := 1; x < n-1; x++ {
				next[y*n+x] = 0.25 * (cur[y*n+x-1] + cur[y*n+x+1] + cur[(y-1)*n+x] + cur[(y+1)*n+x])
			}
		}
	})
	return checksum(next)
}

// multiplyRow computes row i of a matrix product, with the loop order that
// suits a CPU.
func multiplyRow(c, a, b []float64, n, i int) {
	for j := range n {
		c[i*n+j] = 0
	}
	for k := range n {
		factor := a[i*n+k]
		for j := range n {
			c[i*n+j] += factor * b[k*n+j]
		}
	}
}

func matmul(repeat func(func()), offload bool) float64 {
	n := matrixSide
	a, b, c := noise(n*n, 1), noise(n*n, 2), make([]float64, n*n)
	//omp:target data map(to: a, b) map(from: c) if(offload)
	repeat(func() {
		if !offload {
			split(n, func(_, lo, hi int) {
				for i := lo; i < hi; i++ {
					multiplyRow(c, a, b, n, i)
				}
			})
			return
		}
		//omp:target teams distribute parallel for
		for i := range n {
			multiplyRow(c, a, b, n, i)
		}
	})
	return checksum(c)
}

// rowTimesColumn computes one element of a matrix product. This textbook order
// suits a GPU.
func rowTimesColumn(a, b []float64, n, i, j int) (sum float64) {
	for k := range n {
		sum += a[i*n+k] * b[k*n+j]
	}
	return sum
}

func matmulDot(repeat func(func()), offload bool) float64 {
	n := matrixSide
	a, b, c := noise(n*n, 1), noise(n*n, 2), make([]float64, n*n)
	//omp:target data map(to: a, b) map(from: c) if(offload)
	repeat(func() {
		if !offload {
			split(n, func(_, lo, hi int) {
				for i := lo; i < hi; i++ {
					for j := range n {
						c[i*n+j] = rowTimesColumn(a, b, n, i, j)
					}
				}
			})
			return
		}
		//omp:target teams distribute parallel for collapse(2)
		for i := range n {
			for j := range n {
				c[i*n+j] = rowTimesColumn(a, b, n, i, j)
			}
		}
	})
	return checksum(c)
}

type body struct{ x, y, z, mass float64 }

func pull(bodies []body, at body) (ax, ay, az float64) {
	for _, b := range bodies {
		dx, dy, dz := b.x-at.x, b.y-at.y, b.z-at.z
		r2 := dx*dx + dy*dy + dz*dz + 0.01
		f := b.mass / (r2 * math.Sqrt(r2))
		ax, ay, az = ax+f*dx, ay+f*dy, az+f*dz
	}
	return ax, ay, az
}

func nbody(repeat func(func()), offload bool) float64 {
	bodies, numbers, acc := make([]body, stars), noise(4*stars, 1), make([]float64, 3*stars)
	for i := range bodies {
		bodies[i] = body{numbers[4*i], numbers[4*i+1], numbers[4*i+2], numbers[4*i+3]}
	}
	//omp:target data map(to: bodies) map(from: acc) if(offload)
	repeat(func() {
		if !offload {
			split(len(bodies), func(_, lo, hi int) {
				for i := lo; i < hi; i++ {
					acc[3*i], acc[3*i+1], acc[3*i+2] = pull(bodies, bodies[i])
				}
			})
			return
		}
		//omp:target teams distribute parallel for
		for i := range bodies {
			acc[3*i], acc[3*i+1], acc[3*i+2] = pull(bodies, bodies[i])
		}
	})
	return checksum(acc)
}

// A sparse matrix is stored by compressed rows.
type sparse struct {
	starts  []int
	columns []int32
	values  []float64
}

func (m *sparse) rowTimes(x []float64, row int) (sum float64) {
	for k := m.starts[row]; k < m.starts[row+1]; k++ {
		sum += m.values[k] * x[m.columns[k]]
	}
	return sum
}

func spmv(repeat func(func()), offload bool) float64 {
	n := sparseRows
	m := &sparse{starts: make([]int, n+1)}
	for row := range n { // Each row has 5 to 27 elements, in a band.
		for k := range 5 + row*7%23 {
			m.columns = append(m.columns, int32((row+k*k*3)%n))
		}
		m.starts[row+1] = len(m.columns)
	}
	m.values = noise(len(m.columns), 1)
	x, y := noise(n, 2), make([]float64, n)
	//omp:target data map(to: m, x) map(from: y) if(offload)
	repeat(func() {
		if !offload {
			split(n, func(_, lo, hi int) {
				for row := lo; row < hi; row++ {
					y[row] = m.rowTimes(x, row)
				}
			})
			return
		}
		//omp:target teams distribute parallel for
		for row := range y {
			y[row] = m.rowTimes(x, row)
		}
	})
	return checksum(y)
}
