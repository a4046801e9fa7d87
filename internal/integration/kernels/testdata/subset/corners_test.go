package subset

import (
	"fmt"
	"math"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
)

func TestTypedNilsCompare(t *testing.T) {
	var got [6]bool
	//omp:target
	got = [6]bool{(*int)(nil) == nil, nil != []int(nil), (func())(nil) == nil, unsafe.Pointer(nil) == nil, error(nil) != nil, any((*int)(nil)) == nil}
	if want := [6]bool{true, false, true, true, false, false}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func unsafeLength(which int, x []int32, n int) int {
	var null *int32
	switch which {
	case 0:
		return len(unsafe.Slice(&x[0], n))
	case 1:
		return len(unsafe.Slice(null, n))
	case 2:
		return len(unsafe.Slice(&x[0], uint64(n)))
	case 3:
		return len(unsafe.Slice((*struct{})(nil), int8(n)))
	case 4:
		return len(unsafe.String((*byte)(unsafe.Pointer(&x[0])), n))
	}
	return len(unsafe.String(nil, n))
}

func TestUnsafeChecksLengths(t *testing.T) {
	x := []int32{1, 2, 3}
	for which := range 6 {
		for _, n := range []int{0, 2, -2, math.MaxInt} {
			got, want := 0, 0
			launch := func() {
				//omp:target map(from: got)
				got = unsafeLength(which, x, n)
			}
			cause := func() (cause any) {
				defer func() { cause = recover() }()
				want = unsafeLength(which, x, n)
				return nil
			}()
			if cause == nil {
				launch()
				if got != want {
					t.Errorf("case %d with %d: got %d, want %d", which, n, got, want)
				}
			} else if p := panicOf(t, launch); fmt.Sprint(p.Value) != fmt.Sprint(cause) {
				t.Errorf("case %d with %d: the panic is %q, want %q", which, n, p.Value, cause)
			}
		}
	}
}

func sizesOf[T any](s []T, p *struct{ a, b T }, calls *int) uintptr {
	count := func() T { *calls++; return s[0] }
	return unsafe.Sizeof(s[0]) + 100*unsafe.Alignof(p.b) + 10000*unsafe.Sizeof(count())
}

func TestSizeofEvaluatesNothingInGenericCode(t *testing.T) {
	got, calls := uintptr(0), 0
	//omp:target map(tofrom: got, calls)
	got = sizesOf([]complex64(nil), nil, &calls)
	if got != 80408 || calls != 0 {
		t.Errorf("got %d with %d calls, want 80408 with none", got, calls)
	}
}

type (
	innerOf[T any] struct{ a, b T }
	outerOf[T any] struct {
		first T
		innerOf[T]
	}
)

func offsetsOf[T any](p *outerOf[T]) [4]uintptr {
	byValue := func() (o outerOf[T]) { return o }
	return [4]uintptr{unsafe.Offsetof(p.b), unsafe.Offsetof(p.innerOf.b), unsafe.Offsetof(byValue().b), unsafe.Offsetof(p.innerOf)}
}

func TestOffsetofInGenericCode(t *testing.T) {
	var got [4]uintptr
	//omp:target
	got = offsetsOf[int16](nil)
	if want := [4]uintptr{4, 2, 4, 2}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

type closer struct{ closed *int }

func (c closer) Close() { *c.closed += 10 }

func deferIndirectly(i int) (n int) {
	const debug = false
	var c interface{ Close() } = closer{&n}
	double := []func(){func() { n *= 2 }, func() { n *= 3 }}[i&1]
	defer c.Close()
	defer double()
	defer func() {
		if debug {
			recover()
		}
	}()
	return i
}

func TestDeferredCallsThatCannotRecoverCompile(t *testing.T) {
	got := make([]int, 4)
	//omp:target
	for i := range got {
		got[i] = deferIndirectly(i)
	}
	agree(t, got, deferIndirectly)
}

// rangeOverArray returns -1 if the loop that which selects panics. Each ranges over an array that is not there.
func rangeOverArray(which int) (sum int) {
	defer func() {
		if recover() != nil {
			sum = -1
		}
	}()
	type rows struct{ small *[3]int }
	var (
		large *[100]int
		outer *struct{ *rows }
		list  [][4]int
		short []int
	)
	same := func(p *[100]int) *[100]int { return p }
	switch which {
	case 0:
		for i := range *large {
			sum += i
		}
	case 1:
		for range outer.small {
			sum++
		}
	case 2:
		for i := range list[1/(which-2)] {
			sum += i
		}
	case 3:
		for i, _ := range *large {
			sum += i
		}
	case 4:
		for i := range [2]int{short[0], 1} {
			sum += i
		}
	case 5:
		for i := range [5]int(short) {
			sum += i
		}
	case 6:
		for range *same(large) {
			sum++
		}
	case 7:
		for _, x := range *large {
			sum += x
		}
	case 8:
		row := list[0]
		for i := range row {
			sum += i
		}
	case 9:
		for i := range list[len(short)] {
			sum += i
		}
	}
	return sum
}

func TestRangeOfConstantLengthIsNotEvaluated(t *testing.T) {
	got := make([]int, 10)
	//omp:target
	for i := range got {
		got[i] = rangeOverArray(i)
	}
	agree(t, got, rangeOverArray)
}

// Clang computes the inner loop's sum in closed form, with a remainder of 65 bits.
func TestLoopWithAWideTripCount(t *testing.T) {
	out := make([]int, 30)
	//omp:target
	for i := 0; i < 30; i++ {
		for j := range 10 {
			if j > i%7 {
				break
			}
			out[i] += j
		}
	}
	check.List(t, "sums", out[5:9], 15, 21, 0, 1)
}
