// This program prints the results of parallel loops on the host. The comment on each directive says
// whether it is compiled to native code, or stays Go code.
package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/target"
)

const n = 1000

func ramp() []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = 1 / float64(3*i+1)
	}
	return x
}

func digest(x []float64) (h uint64) {
	for _, v := range x {
		h = h*31 + math.Float64bits(v)
	}
	return h
}

func sum[T float32 | float64](x []float64) (total T) {
	//omp:parallel for reduction(+: total) // native
	for _, v := range x {
		total += T(v)
	}
	return total
}

func floats() {
	x, y := ramp(), make([]float64, n)
	var chunked, ofTeams float64
	var buckets [3]float32
	//omp:parallel for reduction(+: chunked, buckets) schedule(dynamic, 7) num_threads(5) // native
	for i := n - 1; i >= 0; i -= 3 {
		chunked += math.Sqrt(x[i]) * math.Sin(x[i])
		buckets[i%3] += float32(x[i])
	}
	//omp:teams distribute parallel for simd collapse(2) reduction(+: ofTeams) // native
	for i := range 50 {
		for j := range i {
			ofTeams += x[i] * x[j]
		}
	}
	//omp:parallel for // Go
	for i, v := range x {
		y[i] = math.Exp(100 * v)
	}
	//omp:parallel loop // Go
	for i := range x {
		x[i] = math.Pow(x[i], 1.7)
	}
	fmt.Println(sum[float32](x), sum[float64](x), chunked, buckets, ofTeams, digest(x), digest(y))
}

var scale = 1

//omp:declare target
var declared = 1

func scaled(i int) int { return i*scale + declared }

type grid struct {
	sync.Mutex
	cells []int
	name  fmt.Stringer
}

func (g *grid) fill() {
	//omp:parallel for // native
	for i := range g.cells {
		g.cells[i] = scaled(i)
	}
}

func sharing() {
	found, last, viaPointer, own := -1, 0, 0, 7
	p, buffer := &viaPointer, []int{1, 2}
	//omp:parallel for lastprivate(last) firstprivate(own, buffer) num_threads(3) // native
	for i := range n {
		if i == 77 {
			found = i
			*p = 5
			found += viaPointer
		}
		own++
		buffer[1] += own
		last = buffer[1]
	}
	g := &grid{cells: make([]int, n)}
	scale, declared = 3, 4
	//omp:target data map(to: g.cells)
	{
		g.fill()
		fmt.Println(found, last, own, buffer, g.cells[n-1])
	}
}

func where() [5]int {
	onHost := 0
	if target.IsInitialDevice() {
		onHost = 1
	}
	return [5]int{target.ThreadNum(), target.NumThreads(), target.TeamNum(), target.NumTeams(), onHost}
}

func threads() {
	var places [4][7][5]int
	//omp:parallel for num_threads(3) schedule(static, 2) // native
	for i := range 7 {
		places[0][i] = where()
	}
	//omp:parallel for if(n < 0) // native
	for i := range 7 {
		places[1][i] = where()
	}
	//omp:teams distribute num_teams(4) // native
	for i := range 7 {
		places[2][i] = where()
	}
	//omp:parallel for num_threads(3) schedule(guided) // native
	for i := range 7 {
		places[3][i] = where()
	}
	var device [1]int
	//omp:parallel for // Go
	for i := range device {
		device[i] = target.DeviceNum()
	}
	fmt.Println(places, device)
}

func synchronisation() {
	var count, locked, flag int32
	var total atomic.Int64
	var others sync.WaitGroup
	others.Go(func() {
		for range n {
			//omp:atomic
			count++
			//omp:critical
			locked++
		}
		//omp:atomic write
		flag = 1
	})
	//omp:parallel for num_threads(2) // native
	for i := range n {
		for seen := int32(0); i == n-1 && seen == 0; {
			//omp:atomic read
			seen = flag
		}
		//omp:atomic
		count++
		total.Add(int64(i))
	}
	//omp:parallel for // Go
	for range n {
		//omp:critical
		locked++
	}
	others.Wait()
	fmt.Println(count, locked, total.Load())
}

func countInTeams(counts []int) {
	//omp:teams distribute // native
	for i := range counts {
		counts[i]++
	}
}

func countInKernel(counts []int) {
	//omp:target if(n < 0)
	counts[0] += 10
}

func nesting() {
	var counts [2][3]int
	//omp:parallel for // Go
	for i := range counts {
		countInTeams(counts[i][:])
	}
	//omp:parallel for // Go
	for i := range counts {
		countInKernel(counts[i][:])
	}
	fmt.Println(counts)
}

func deadline() {
	ctx, cancel := context.WithCancel(context.Background())
	var started int32
	var err error
	go func() {
		for atomic.LoadInt32(&started) == 0 {
			runtime.Gosched()
		}
		cancel()
	}()
	_ = ctx
	//omp:parallel for ompx_context(ctx) ompx_error(err) // native
	for range math.MaxInt {
		atomic.StoreInt32(&started, 1)
	}
	fmt.Println(errors.Is(err, context.Canceled))
}

func depth(i int) int {
	if i == 0 {
		return 0
	}
	return depth(i-1)*3 + 1
}

type unit int

func (u unit) String() string { return "unit" }

func references() {
	x, names, rows := ramp(), make([]string, n), make([][]float64, n)
	var results [4]int
	var text string
	var stringer fmt.Stringer = unit(0)
	double := func(i int) int { return 2 * i }
	//omp:parallel for // Go
	for i := range n {
		names[i], rows[i] = "name", x[i:]
	}
	//omp:parallel for // Go
	for i := range 2 {
		clear(rows[i:][:1])
	}
	//omp:parallel for lastprivate(text) // Go
	for _, name := range names {
		text = name[1:]
	}
	//omp:parallel for // Go
	for i := range 1 {
		results[i] = double(21)
	}
	//omp:parallel for // Go
	for i := range 1 {
		results[i+1] = len(stringer.String())
	}
	//omp:parallel for // Go
	for i := range 1 {
		results[i+2] = depth(1 << 20)
	}
	//omp:parallel for // native
	for i := range 1 {
		scratch := make([]int, len(rows[i+5]))
		for j := range scratch {
			scratch[j] = j
		}
		results[i+3] = scratch[len(scratch)/2]
	}
	fmt.Println(names[n-1], rows[0], len(rows[2]), text, results)
}

var errOdd = errors.New("odd")

func report(f func(y []int)) {
	y := make([]int, 4)
	defer func() {
		err := recover().(error)
		p, _ := errors.AsType[*target.PanicError](err)
		fmt.Printf("%v %T %v %T %v %v\n", y, err, err, p.Value, p.Value == errOdd, p.Stack != nil)
	}()
	f(y)
}

func panics() {
	report(func(y []int) {
		total := 0
		defer func() { fmt.Println(total) }()
		//omp:parallel for num_threads(1) reduction(+: total) schedule(static) // native
		for i := range 9 {
			y[0]++
			total++
			y[i]++
		}
	})
	report(func(y []int) {
		//omp:parallel for num_threads(1) // native
		for i := range y {
			y[i] = 6 / (2 - i)
		}
	})
	report(func(y []int) {
		//omp:parallel for num_threads(1) // native
		for i := range y {
			if y[i] = 1; i == 2 {
				panic(fmt.Sprintf("at %d", i))
			}
		}
	})
	report(func(y []int) {
		//omp:parallel for num_threads(1) // Go
		for i := range y {
			if y[i] = 1; i == 1 {
				panic(errOdd)
			}
		}
	})
	report(func(y []int) {
		//omp:parallel for num_threads(1) // Go
		for i := range y {
			if y[i] = 1; i == 1 {
				panic(unit(i))
			}
		}
	})
}

func main() {
	floats()
	sharing()
	threads()
	synchronisation()
	nesting()
	deadline()
	references()
	panics()
}
