package lang

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

// soon returns a context that is likely to end while a kernel runs. No test depends on that.
func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func checkCause(t *testing.T, what string, err, cause error) {
	t.Helper()
	if _, ok := errors.AsType[*target.Error](err); !ok || !errors.Is(err, cause) {
		t.Errorf("%s: got %v, want a target.Error caused by %v", what, err, cause)
	}
}

func scramble(x, rounds int) int {
	for range rounds {
		x = x*x>>3 + 1
	}
	return x
}

// sumForEver has loops that a context must stop in a callee.
func sumForEver() (sum int) {
	//omp:parallel for reduction(+: sum) num_threads(2)
	for i := range endless {
		sum ^= i * i >> 5
	}
	return sum
}

func TestContextStopsLoops(t *testing.T) {
	check.Clean(t)
	var err error
	sum, y, mapped := 5, check.Count(0, 64), check.Count(0, 64)
	stopped := func(what string) {
		t.Helper()
		checkCause(t, what, err, context.DeadlineExceeded)
		check.Same(t, what+": the reduction", sum, 5)
		check.Same(t, what+": data without a clause", y, check.Count(0, 64))
		check.Same(t, what+": mapped data", mapped, check.Count(0, 64))
	}
	for _, offload := range []bool{true, false} {
		_ = offload
		//omp:target teams distribute parallel for reduction(+: sum) ompx_context(soon(t)) ompx_error(err) if(target: offload)
		for i := range endless {
			sum += i * i >> 5
		}
		stopped("short iterations")
	}

	//omp:target teams distribute parallel for collapse(2) map(mapped) ompx_context(soon(t)) ompx_error(err)
	for i := range endless / 3 {
		for j := range 3 {
			if x := scramble(i, 100); i == 0 {
				y[j], mapped[j] = x, x
			}
		}
	}
	stopped("long iterations")

	//omp:target parallel num_threads(4) ompx_context(soon(t)) ompx_error(err)
	for range endless {
		//omp:for reduction(+: y[:2]) schedule(static, 3)
		for i := range 100 {
			y[i%2]++
		}
		//omp:barrier
	}
	stopped("barriers")

	//omp:target teams distribute parallel for reduction(inscan, +: sum) ompx_context(soon(t)) ompx_error(err)
	for i := range math.MaxInt32 * 16 {
		sum += i & 1
		//omp:scan inclusive(sum)
		if i < len(y) {
			y[i] = sum
		}
	}
	stopped("a scan")
}

func TestContextStopsSerialCode(t *testing.T) {
	check.Clean(t)
	var err error
	y := []int{1}
	//omp:target ompx_context(soon(t)) ompx_error(err)
	for y[0] != 0 {
		y[0] |= y[0] << 1
	}
	checkCause(t, "a plain loop", err, context.DeadlineExceeded)
	//omp:target ompx_context(soon(t)) ompx_error(err)
	y[0] = sumForEver()
	checkCause(t, "a callee's loop", err, context.DeadlineExceeded)
	check.List(t, "y", y, 1)

	//omp:parallel for reduction(+: y) ompx_context(soon(t)) ompx_error(err)
	for i := range endless {
		y[0] += i * i >> 5
	}
	checkCause(t, "on the host", err, context.DeadlineExceeded)
	check.List(t, "the host's reduction", y, 1)
}

func TestContextThatDoesNotEnd(t *testing.T) {
	check.Clean(t)
	x := make([]float32, 3*4096*9+5)
	for i := range x {
		x[i] = 1 / float32(1+i%97)
	}
	var want float32
	//omp:target teams distribute parallel for reduction(+: want)
	for _, v := range x {
		want += v
	}
	for _, ctx := range []context.Context{t.Context(), context.Background()} {
		y, sum, last, err := make([]float32, len(x)), float32(0), 0, errors.ErrUnsupported
		//omp:target teams distribute parallel for reduction(+: sum) lastprivate(last) ompx_context(ctx) ompx_error(err)
		for i := range x {
			y[i], last = x[i], i
			sum += x[i]
		}
		_ = ctx
		check.Same(t, "err", err, nil)
		check.Same(t, "y", y, x)
		check.Same(t, "last", last, len(x)-1)
		if d := sum - want; d < -want/1e4 || d > want/1e4 {
			t.Errorf("the sum is %v, and %v without a context", sum, want)
		}
	}
}

func TestContextThatHasEnded(t *testing.T) {
	check.Clean(t)
	cause := errors.New("the client has left")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	y := []int{1}
	//omp:target data map(y)
	{
		e := check.Fails(t, func() {
			//omp:target ompx_context(ctx)
			y[0]++
		}, context.Canceled)
		checkCause(t, "the context's cause", e, cause)
	}
	check.List(t, "resident data", y, 1)

	var err error
	//omp:target enter data map(to: y) ompx_context(ctx) ompx_error(err)
	checkCause(t, "enter data", err, context.Canceled)

	ctx, cancel = context.WithCancelCause(t.Context())
	defer cancel(nil)
	//omp:target data map(y) ompx_context(ctx) ompx_error(err)
	{
		//omp:target
		y[0]++
		cancel(nil)
	}
	check.Same(t, "a data region that has begun", err, nil)
	check.List(t, "y", y, 2)

	ctx = nil
	//omp:target ompx_context(ctx) ompx_error(err)
	y[0]++
	_ = ctx
	checkCause(t, "a nil context", err, target.ErrInvalid)
}

func TestContextOfATask(t *testing.T) {
	check.Clean(t)
	var first, second error
	y := []int{0}
	//omp:target data map(y)
	{
		//omp:target teams distribute parallel for reduction(^: y) nowait depend(out: y) ompx_context(soon(t)) ompx_error(first)
		for i := range endless {
			y[0] ^= i * i >> 5
		}
		//omp:target nowait depend(inout: y) ompx_error(second)
		y[0] = -7
		//omp:taskwait
	}
	checkCause(t, "the task", first, context.DeadlineExceeded)
	checkCause(t, "its dependent", second, context.DeadlineExceeded)
	check.List(t, "y", y, 0)
}
