package simtest

import (
	"fmt"
	"math"
	"math/bits"
	"regexp"
	"strconv"
	"sync/atomic"
)

// The trip count leaves the last wave of a launch partly idle.
const trips = 700

// A loop runs a kernel, on the GPU or as Go code on the host, and returns what it has computed.
type loop func(gpu bool) []uint64

var loops = map[string]loop{
	"saxpy": saxpy, "triad": triad, "dot": dot, "stencil": stencil, "matmul": matmul, "sparse": sparse,
	"hash": hash, "collatz": collatz, "extremes": extremes, "histogram": histogram, "bytes": smallNumbers,
	"structs": structs, "remainder": remainder, "quotient": quotient, "root": root, "out of range": outOfRange,
}

type number interface {
	uint8 | int32 | int | uint64 | float32 | float64
}

// series returns numbers from 1 to 101 in no simple order, divided by scale.
func series[T number](n int, scale T) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = T(i*i%101+1) / scale
	}
	return s
}

// exactly returns the bits of floats, and the values of integers.
func exactly[T number](values ...T) []uint64 {
	words := make([]uint64, len(values))
	for i, v := range values {
		words[i] = uint64(v)
		if T(1)/2 != 0 {
			words[i] = math.Float64bits(float64(v))
		}
	}
	return words
}

// Here and below, conversions keep Go from fusing a product with a sum.
func saxpy(gpu bool) []uint64 {
	x, y, a := series[float32](trips, 7), series[float32](trips, 3), float32(2.7)
	//omp:target teams distribute parallel for if(target: gpu)
	for i := range y {
		y[i] += float32(a * x[i])
	}
	return exactly(y...)
}

func triad(gpu bool) []uint64 {
	a, b, c := make([]float64, trips), series(trips, 7.0), series(trips, 3.0)
	//omp:target teams distribute parallel for if(target: gpu) num_teams(2) thread_limit(96)
	for i := range a {
		a[i] = b[i] + float64(0.4*c[i])
	}
	return exactly(a...)
}

// Eighths add up exactly, in any order.
func dot(gpu bool) []uint64 {
	x, y, sum := series(trips, 2.0), series(trips, 4.0), 0.5
	//omp:target teams distribute parallel for if(target: gpu) reduction(+: sum)
	for i := range x {
		sum += x[i] * y[i]
	}
	return exactly(sum)
}

func stencil(gpu bool) []uint64 {
	old, next := series(trips, 7.0), make([]float64, trips)
	//omp:target teams distribute parallel for if(target: gpu)
	for i := 1; i < len(old)-1; i++ {
		next[i] = 0.5 * (old[i-1] - old[i+1])
	}
	return exactly(next...)
}

func matmul(gpu bool) []uint64 {
	const n = 16
	a, b, c := series[float32](n*n, 7), series[float32](n*n, 3), make([]float32, n*n)
	//omp:target teams distribute parallel for collapse(2) if(target: gpu)
	for i := range n {
		for j := range n {
			for k := range n {
				c[i*n+j] += float32(a[i*n+k] * b[k*n+j])
			}
		}
	}
	return exactly(c...)
}

func sparse(gpu bool) []uint64 {
	const rows = 100
	starts := make([]int, rows+1)
	for i := range rows {
		starts[i+1] = starts[i] + i%7
	}
	columns, values, x, y := series[int32](starts[rows], 1), series(starts[rows], 7.0), series(102, 3.0), make([]float64, rows)
	//omp:target teams distribute parallel for if(target: gpu)
	for i := range y {
		for k := starts[i]; k < starts[i+1]; k++ {
			y[i] += float64(values[k] * x[columns[k]])
		}
	}
	return exactly(y...)
}

func hash(gpu bool) []uint64 {
	x := series[uint64](trips, 1)
	//omp:target teams distribute parallel for if(target: gpu)
	for i := range x {
		v := (x[i] + uint64(i)) * 0x9e3779b97f4a7c15
		x[i] = v ^ v>>29 + uint64(bits.OnesCount64(v))
	}
	return x
}

func collatz(gpu bool) []uint64 {
	steps := make([]int32, 100)
	//omp:target teams distribute parallel for if(target: gpu)
	for i := range steps {
		for v := i + 1; v != 1; steps[i]++ {
			if v&1 == 0 {
				v >>= 1
			} else {
				v = 3*v + 1
			}
		}
	}
	return exactly(steps...)
}

func extremes(gpu bool) []uint64 {
	x, least, most := series(trips, 1), math.MaxInt, 0
	//omp:target teams distribute parallel for if(target: gpu) reduction(min: least) reduction(max: most)
	for i, v := range x {
		least, most = min(least, v+i), max(most, v*i)
	}
	return exactly(least, most)
}

func histogram(gpu bool) []uint64 {
	x, counts := series[int32](trips, 1), make([]int32, 16)
	//omp:target teams distribute parallel for if(target: gpu)
	for _, v := range x {
		atomic.AddInt32(&counts[v&15], 1)
	}
	return exactly(counts...)
}

func smallNumbers(gpu bool) []uint64 {
	x := series[uint8](trips, 1)
	//omp:target teams distribute parallel for if(target: gpu)
	for i := range x {
		x[i] = x[i]*5 + 200
	}
	return exactly(x...)
}

func structs(gpu bool) []uint64 {
	type particle struct {
		x, v float64
		age  int32
	}
	particles, result := make([]particle, trips), []float64{}
	for i, v := range series(trips, 7.0) {
		particles[i] = particle{v, -v / 3, int32(i)}
	}
	//omp:target teams distribute parallel for if(target: gpu)
	for i := range particles {
		p := &particles[i]
		p.x += float64(p.v * float64(p.age))
		p.age++
	}
	for _, p := range particles {
		result = append(result, p.x, p.v, float64(p.age))
	}
	return exactly(result...)
}

func remainder(gpu bool) []uint64 {
	x := series[int32](trips, 1)
	//omp:target teams distribute parallel for if(target: gpu)
	for i := range x {
		x[i] = int32(i) * 1001 % x[i]
	}
	return exactly(x...)
}

func quotient(gpu bool) []uint64 {
	x := series(trips, 7.0)
	//omp:target teams distribute parallel for if(target: gpu)
	for i := range x {
		x[i] = 3 / x[i]
	}
	return exactly(x...)
}

func root(gpu bool) []uint64 {
	x := series(trips, 7.0)
	//omp:target teams distribute parallel for if(target: gpu)
	for i := range x {
		x[i] = math.Sqrt(x[i])
	}
	return exactly(x...)
}

// outOfRange returns the two numbers in the message of its panic.
func outOfRange(gpu bool) (numbers []uint64) {
	defer func() { numbers = indexAndLength(recover()) }()
	x, index := make([]int32, 200), series(trips, 1)
	index[345] = 1234
	//omp:target teams distribute parallel for if(target: gpu)
	for i := range index {
		index[i] = int(x[index[i]])
	}
	return nil
}

func indexAndLength(panicked any) (numbers []uint64) {
	for i, text := range regexp.MustCompile(`index out of range \[(\d+)\] with length (\d+)`).FindStringSubmatch(fmt.Sprint(panicked)) {
		if n, err := strconv.ParseUint(text, 10, 64); i > 0 && err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}
