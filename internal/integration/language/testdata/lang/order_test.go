package lang

import (
	"cmp"
	"slices"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
)

// These tests are about when things are evaluated, and what is seen when.

func TestHostLoopHeaderIsEvaluatedOnce(t *testing.T) {
	calls, seen := 0, make([]int, 8)
	jobs := func() []int {
		calls++
		return []int{7, 6, 5, 4, 3, 2, 1, 0}
	}
	//omp:parallel for num_threads(4)
	for _, job := range jobs() {
		seen[job]++
	}
	check.Same(t, "calls", calls, 1)
	check.All(t, "seen", seen, 1)
}

func TestLoopHeaderSeesTheOriginalVariables(t *testing.T) {
	check.Clean(t)
	n, chunk := 5, 2
	//omp:target teams distribute parallel for reduction(+: n) private(chunk) schedule(static, chunk)
	for range n {
		chunk = 1
		n += chunk
	}
	check.Same(t, "n", n, 10)
}

func TestBarrierCompletesTasks(t *testing.T) {
	check.Clean(t)
	x, y := make([]int, 4), make([]int, 4)
	//omp:parallel num_threads(2)
	{
		//omp:single
		{
			//omp:target nowait map(x)
			for i := range x {
				x[i] = 7
			}
		}
		//omp:for
		for i := range y {
			y[i] = x[i]
		}
	}
	check.All(t, "y", y, 7)
}

// The loop's bounds checks are hoisted, and must still name the first bad index.
func TestShortSlicePanicsAtItsEnd(t *testing.T) {
	check.Clean(t)
	long, short := make([]int, 9), make([]int, 5)
	check.Fails(t, func() {
		//omp:target parallel for num_threads(1)
		for i := range long {
			long[i] = short[i]
		}
	}, nil, "index out of range [5] with length 5")
	//omp:target teams distribute parallel for
	for i := range long {
		long[i] = 1
		if i < len(short) {
			short[i] = 2
		}
	}
	check.All(t, "long", long, 1)
	check.All(t, "short", short, 2)
}

//omp:declare target
var factor = 3

var scaledAtStart = func() []int {
	out := []int{2}
	//omp:target
	out[0] *= factor
	return out
}()

func TestKernelInAnInitialiser(t *testing.T) { check.List(t, "scaled", scaledAtStart, 6) }

// besideAReader calls f while another goroutine's kernel is reading data.
func besideAReader(t *testing.T, data []int, f func()) {
	started, done := gate(t), gate(t)
	var reader sync.WaitGroup
	reader.Go(func() {
		//omp:target is_device_ptr(started, done)
		{
			_ = data[0]
			open(started)
			pass(done)
		}
	})
	pass(started)
	f()
	open(done)
	reader.Wait()
}

func TestReaderThatEndsLastCopiesBackForAWriter(t *testing.T) {
	check.Clean(t)
	y := make([]int, 4)
	besideAReader(t, y, func() {
		//omp:target
		y[3] = 2
	})
	check.List(t, "y", y, 0, 0, 0, 2)
}

func TestReadersOfOverlappingParts(t *testing.T) {
	check.Clean(t)
	x, got := check.Count(0, 9), []int{0}
	besideAReader(t, x[:5], func() {
		right := x[4:]
		//omp:target
		got[0] = right[0] + right[4]
	})
	check.List(t, "got", got, 12)
}

//omp:declare reduction(join: []int: omp_out = append(omp_out, omp_in...))

func highest[T cmp.Ordered](s []T) (most T) {
	most = s[0]
	//omp:parallel for num_threads(3) reduction(max: most)
	for _, v := range s {
		most = max(most, v)
	}
	return most
}

func TestReductionsOfWholeValuesAndElements(t *testing.T) {
	a, even := check.Count(0, 6), []int(nil)
	//omp:parallel for num_threads(3) reduction(+: a[0]) reduction(join: even)
	for i := 1; i < len(a); i++ {
		if a[0] += a[i]; i%2 == 0 {
			even = append(even, i)
		}
	}
	check.Same(t, "a[0]", a[0], 15)
	check.List(t, "even", even, 2, 4)
	check.Same(t, "largest", highest([]string{"b", "z", "a", "c"}), "z")
}

func TestFirstprivateStructSharesWhatItRefersTo(t *testing.T) {
	check.Clean(t)
	s := struct {
		out []int
		k   int
	}{out: make([]int, 3)}
	//omp:target teams distribute parallel for firstprivate(s)
	for i := range 3 {
		s.k = i + 1
		s.out[i] = s.k
	}
	check.List(t, "out", s.out, 1, 2, 3)
	check.Same(t, "k", s.k, 0)
}

func reverseInto[T any](dst, src []T) {
	//omp:target teams distribute parallel for map(from: dst)
	for i := range src {
		dst[len(src)-1-i] = src[i]
	}
}

func TestGenericStoreDependsOnTheTypeArgument(t *testing.T) {
	check.Clean(t)
	numbers := make([]int, 2)
	reverseInto(numbers, []int{1, 2})
	check.List(t, "numbers", numbers, 2, 1)
	words := []string{"a", "b"}
	check.Fails(t, func() { reverseInto(slices.Clone(words), words) }, nil, "cannot store a value of type string into dst[i]")
}
