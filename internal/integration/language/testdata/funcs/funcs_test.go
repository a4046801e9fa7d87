package funcs

import (
	"iter"
	"math"
	"runtime"
	"slices"
	"sort"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/funcs/easing"
	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/funcs/slicefn"
)

const n = 40

func ramp() []float64 {
	xs := make([]float64, n)
	for i := range xs {
		xs[i] = float64(i)
	}
	return xs
}

// agrees checks that a kernel of another package gets from f what the host does.
func agrees(t *testing.T, what string, f func(float64) float64) {
	t.Helper()
	got, want := ramp(), ramp()
	slicefn.Apply(got, f)
	for i, x := range want {
		want[i] = f(x)
	}
	check.Same(t, what, got, want)
}

func mapAgrees[T, U any](t *testing.T, what string, xs []T, f func(T) U) {
	t.Helper()
	var want []U
	for _, x := range xs {
		want = append(want, f(x))
	}
	check.Same(t, what, slicefn.Map(xs, f), want)
}

func square(x float64) float64 { return x * x }

func negate[T int | float64](x T) T { return -x }

type Curve interface{ At(float64) float64 }

type line struct{ a, b float64 }

func (l line) At(x float64) float64 { return l.a*x + l.b }

type table struct {
	values []float64
	names  map[int]string // No kernel uses this.
}

func (t *table) At(x float64) float64 { return t.values[int(x)%len(t.values)] }

type offset[T int | float64] struct{ by T }

func (o offset[T]) Add(x T) T { return x + o.by }

func (l line) Sum() float64 { return l.a + l.b }

func TestDeclaredFunctions(t *testing.T) {
	check.Clean(t)
	agrees(t, "of the package", square)
	agrees(t, "of the standard library", math.Sqrt)
	agrees(t, "with assembly", math.Floor)
	agrees(t, "generic", negate[float64])
	mapAgrees(t, "inferred", []int{1, 2}, negate)
	mapAgrees(t, "a method expression", []line{{1, 2}, {3, 4}}, line.Sum)
	mapAgrees(t, "one of a pointer", []*line{{1, 2}, {3, 4}}, (*line).Sum)
}

func TestMethodValues(t *testing.T) {
	l := line{2, 1}
	at := l.At
	l.a = 100
	agrees(t, "a copy of the receiver", at)
	values := &table{values: []float64{3, 1, 4}, names: map[int]string{}}
	at = values.At
	values.values = []float64{1, 5}
	agrees(t, "a pointer", at)
	agrees(t, "promoted", struct{ *table }{values}.At)
	agrees(t, "of a type that is not exported", easing.Step(3).At)
	agrees(t, "generic", offset[float64]{7}.Add)
	for _, c := range []Curve{l, values} {
		agrees(t, "of an interface", c.At)
	}
}

func TestCaptures(t *testing.T) {
	check.Clean(t)
	k, small, weights, l := 3.0, int8(2), []float64{1, 2, 3}, &line{2, 5}
	var big [50]float64
	big[7] = 9
	var c Curve = line{1, 1}
	name, inner := "four", square
	agrees(t, "nothing", func(x float64) float64 { return x + 1 })
	agrees(t, "numbers", func(x float64) float64 { return float64(small)*x + k })
	agrees(t, "references", func(x float64) float64 { return weights[int(x)%3]*l.a + float64(name[1]) })
	agrees(t, "an array", func(x float64) float64 { return big[int(x)] })
	agrees(t, "an interface and a func", func(x float64) float64 { return inner(c.At(x)) })
	agrees(t, "dead code", func(x float64) float64 {
		if false {
			return float64(small) + weights[0]
		}
		k := k + float64(len(big))
		return func() float64 { return k * x }()
	})
	var power func(float64) float64
	power = func(x float64) float64 {
		if x < 1 {
			return 1
		}
		return k + power(x/2-1)
	}
	agrees(t, "itself", power)
}

func TestLaterAssignmentsAreSeen(t *testing.T) {
	k, weights := 1.0, []float64{1}
	f := func(x float64) float64 { return k*x + weights[0] }
	agrees(t, "at first", f)
	k, weights = 5, []float64{8}
	agrees(t, "later", f)
}

func TestEachIterationHasItsVariable(t *testing.T) {
	var fs []func(int) int
	for i := 0; i < n; i++ {
		fs = append(fs, func(x int) int { return i * x })
	}
	fs[3], fs[4] = nil, negate
	got, want := make([]int, n), make([]int, n)
	//omp:target teams distribute parallel for
	for i, f := range fs {
		if f != nil {
			got[i] = f(10)
		}
	}
	for i := range want {
		want[i] = 10 * i
	}
	want[3], want[4] = 0, -10
	check.Same(t, "results", got, want)
}

func TestFactories(t *testing.T) {
	agrees(t, "a slice", easing.Polynomial(1, -2, 3))
	agrees(t, "generic", easing.Scale(2.5))
	agrees(t, "composed", easing.Compose(easing.Compose(math.Sqrt, easing.Scale(2.0)), easing.Polynomial(1, 0, 1)))
	mapAgrees(t, "another instance", []float32{1, 2}, easing.Scale[float32](3))
	mapAgrees(t, "a table", []int{1, 0, 1}, easing.Lookup([]line{{1, 2}, {3, 4}}))
}

func TestFields(t *testing.T) {
	check.Same(t, "from an initialiser", slicefn.Weigh(slicefn.Tent), 3)
	k := 2.0
	check.Same(t, "a closure", slicefn.Weigh(slicefn.Filter{Support: 3, Kernel: func(x float64) float64 { return k + x }}), 9)

	type step func(float64) float64
	type layer struct {
		activate step
		next     *layer
		log      func(string)
	}
	counts := map[string]int{}
	first := &layer{square, &layer{activate: easing.Scale(k)}, func(s string) { counts[s]++ }}
	xs := []float64{1, 2, 3}
	//omp:target teams distribute parallel for
	for i := range xs {
		for l := first; l != nil; l = l.next {
			xs[i] = l.activate(xs[i])
		}
	}
	check.List(t, "layers", xs, 2, 8, 18)
}

type curveFunc func(float64) float64

func (f curveFunc) At(x float64) float64 { return f(x) }

type wrapped struct{ curveFunc }

func atTwo(curves ...Curve) []float64 {
	out := make([]float64, len(curves))
	//omp:target teams distribute parallel for
	for i, c := range curves {
		out[i] = c.At(2)
	}
	return out
}

func TestFuncsInInterfaceValues(t *testing.T) {
	check.Clean(t)
	curves := []Curve{curveFunc(square), curveFunc(easing.Scale(3.0)), wrapped{easing.Polynomial(1, 5)}}
	check.List(t, "absent", atTwo(curves...), 4, 6, 7)
	//omp:target data map(to: curves)
	check.List(t, "resident", atTwo(curves...), 4, 6, 7)
}

func callOnce[F ~func(int8) int8](f F) int8 {
	out := []int8{0}
	//omp:target
	out[0] = f(2)
	return out[0]
}

func TestFuncOfATypeParameter(t *testing.T) {
	k := int8(4)
	check.Same(t, "the result", callOnce(func(x int8) int8 { return k * x }), 8)
}

func TestClosuresWriteTheirCaptures(t *testing.T) {
	check.Clean(t)
	xs, out, last := ramp(), make([]float64, n), 0
	var total int64
	sum := 0.0
	slicefn.For(n, func(i int) {
		out[i] = 2 * xs[i]
		if i == n-1 {
			last = i
		}
		atomic.AddInt64(&total, int64(i))
		//omp:atomic
		sum += xs[i]
	})
	check.Same(t, "results", []float64{out[1], out[n-1], float64(last), float64(total), sum}, []float64{2, 2 * (n - 1), n - 1, n * (n - 1) / 2, n * (n - 1) / 2})
	slicefn.For(0, func(i int) { last = -1 })
	check.Same(t, "after an empty loop", last, n-1)

	lines := []line{{1, 2}, {3, 4}}
	slicefn.Update(lines, func(l *line) { l.b += l.a * sum })
	check.List(t, "through an argument", lines, line{1, 2 + sum}, line{3, 4 + 3*sum})
}

func TestClosuresShareDataWithTheKernel(t *testing.T) {
	xs, out := ramp(), make([]float64, n)
	twice := func(i int) float64 { return 2 * xs[i] }
	put := func(i int, x float64) { out[i] += x }
	//omp:target teams distribute parallel for
	for i := range xs {
		xs[i] = float64(i + 1)
		out[i] = 100
		put(i, twice(i))
		xs[i] = out[i]
	}
	check.Same(t, "elements", []float64{xs[0], xs[n-1], out[1]}, []float64{102, 100 + 2*n, 104})

	old := ramp()
	before := func(i int) float64 { return old[i] + 1 }
	//omp:target teams distribute parallel for
	for i := range old {
		old[i] = before(i)
	}
	check.Same(t, "what the closure reads before the kernel overwrites it", old[n-1], n)

	count, seen := 1, []int{0, 0}
	bump := func() int { count *= 2; return count }
	//omp:target
	{
		count += 2
		seen[0] = bump()
		seen[1] = count
	}
	check.List(t, "a number", append(seen, count), 6, 6, 6)
}

func TestClosuresUseTheCopiesOfClauses(t *testing.T) {
	check.Clean(t)
	xs, out := ramp(), make([]float64, n)
	get := func(i int) float64 { return xs[i] }
	//omp:target teams distribute parallel for map(tofrom: xs) map(from: out)
	for i := range xs {
		xs[i]++
		out[i] = get(i)
	}
	check.Same(t, "under a clause", out, xs)

	//omp:target data map(to: xs)
	{
		xs[0] = -1
		check.Same(t, "resident data", slicefn.Map([]int{0}, get), []float64{1})
	}

	k := 2.0
	filter := &slicefn.Filter{Kernel: func(x float64) float64 { return k * x }}
	//omp:target data map(to: filter)
	{
		filter.Kernel = square
		//omp:target
		out[0] = filter.Kernel(5)
	}
	check.Same(t, "a resident func", out[0], 10)
}

var (
	hook    func(float64) float64
	shift   = 1.0
	initial = easing.Polynomial(2, 0)
	fixed   = []func(float64) float64{square, func(x float64) float64 { return x + shift }}
	marks   []int
	mark    = marker()
)

func marker() func(int) {
	seen := make([]int, n)
	marks = seen
	return func(i int) { seen[i] = i }
}

func hooked(x float64) float64 {
	if hook == nil {
		return x
	}
	return hook(x)
}

func TestPackageVariables(t *testing.T) {
	run := func() float64 {
		out := make([]float64, n)
		//omp:target teams distribute parallel for
		for i := range out {
			out[i] = fixed[i%2](initial(hooked(float64(i))))
			mark(i)
		}
		return out[3]
	}
	hook, shift = nil, 1
	check.Same(t, "without a hook", run(), 7)
	check.Same(t, "what a closure has written", marks[n-1], n-1)
	k := 10.0
	hook, shift = func(x float64) float64 { return k*x + shift }, 2
	check.Same(t, "with one", run(), 66)
}

func TestIteratorsAndCallbacks(t *testing.T) {
	limit, sums := 4, make([]int, 3)
	var below iter.Seq[int] = func(yield func(int) bool) {
		for i := 0; i < limit && yield(i); i++ {
		}
	}
	//omp:target teams distribute parallel for
	for i := range sums {
		for k := range below {
			sums[i] += i * k
		}
	}
	check.List(t, "sums", sums, 0, 6, 12)

	xs := ramp()
	isLarge := func(i int) bool { return xs[i] > 6.5 }
	isSeven := func(x float64) bool { return x == xs[7] }
	//omp:target
	sums[0], sums[1] = sort.Search(n, isLarge), slices.IndexFunc(xs, isSeven)
	check.List(t, "indices", sums[:2], 7, 7)
}

func TestNoWait(t *testing.T) {
	outs := [][]float64{ramp(), ramp()}
	var f func(float64) float64
	for i, next := range []func(float64) float64{square, easing.Scale(3.0)} {
		out := outs[i]
		f = next
		//omp:target teams distribute parallel for nowait
		for j := range out {
			out[j] = f(out[j])
		}
	}
	f = nil
	//omp:taskwait
	check.List(t, "results", []float64{outs[0][5], outs[1][5]}, 25, 15)
}

func TestFirstprivate(t *testing.T) {
	out := make([]int16, n)
	put := func(i int16) { out[i] = i }
	//omp:target teams distribute parallel for default(none) firstprivate(put)
	for i := range int16(n) {
		put(i)
	}
	check.Same(t, "the last element", out[n-1], n-1)
}

func TestPanics(t *testing.T) {
	check.Fails(t, func() { slicefn.Apply(ramp(), nil) }, nil, "nil pointer dereference")
	short := []float64{1}
	xs := ramp()
	check.Fails(t, func() { slicefn.Apply(xs, func(x float64) float64 { return short[int(x)] }) }, nil, "index out of range")
	check.List(t, "the data after a panic", xs, ramp()...)
}

// The literals of this test have a signature that kernels call, so they are rewritten.
func TestHostCodeIsUnchanged(t *testing.T) {
	var recovered any
	var name string
	var line int
	handlers := []func(int){
		func(int) { recovered = recover() },
		func(int) {
			var pc uintptr
			pc, _, line, _ = runtime.Caller(0)
			name = runtime.FuncForPC(pc).Name()
		},
	}
	_, _, after, _ := runtime.Caller(0)
	func() {
		defer handlers[0](0)
		panic("caught")
	}()
	handlers[1](0)
	check.Same(t, "recovered", recovered, any("caught"))
	check.Same(t, "lines apart", after-line, 4)
	check.Same(t, "the function's name", name[strings.LastIndex(name, "Test"):], "TestHostCodeIsUnchanged.func2")
	check.Same(t, "a constant", [len([1]func(int){func(int) { line++ }})]int{}, [1]int{})
}

// The kernel's plan must not refer to steps, whose initialiser refers to the kernel.
var steps = []func([]int16, func(int16) int16){applyToShorts}

func applyToShorts(xs []int16, f func(int16) int16) {
	//omp:target teams distribute parallel for
	for i := range xs {
		xs[i] = f(xs[i])
	}
}

func TestNoInitialisationCycle(t *testing.T) {
	xs, alias := []int16{1, 2}, steps
	alias[0](xs, func(x int16) int16 { return x + int16(len(steps)) })
	alias[0](xs, func(x int16) int16 { return x + int16(len(alias)) })
	check.List(t, "xs", xs, 3, 4)
}
