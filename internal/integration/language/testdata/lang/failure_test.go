package lang

import (
	"errors"
	"runtime"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

func checkPanicked(t *testing.T, what string, err error) {
	t.Helper()
	_, isPanic := errors.AsType[*target.PanicError](err)
	if _, ok := errors.AsType[runtime.Error](err); !ok || !isPanic {
		t.Errorf("%s: got %v, want a PanicError with a runtime.Error", what, err)
	}
}

func divideAll[T int | int32](s []T, by T) (err error) {
	//omp:target teams distribute parallel for ompx_error(err)
	for i := range s {
		s[i] /= by - T(i)
	}
	return
}

func TestErrorOfAKernel(t *testing.T) {
	check.Clean(t)
	s := []int{12, 12, 12}
	checkPanicked(t, "a panic", divideAll(s, 2))
	check.List(t, "after a panic", s, 12, 12, 12)
	check.Same(t, "success", divideAll(s, 4), nil)
	check.List(t, "after success", s, 3, 4, 6)

	var result struct{ errs [2]error }
	//omp:target device(99) ompx_error(result.errs[1])
	s[0]++
	checkCause(t, "a missing device", result.errs[1], target.ErrNoDevice)

	var err error
	//omp:parallel for ompx_error(err)
	for i := range 4 {
		s[i]++
	}
	checkPanicked(t, "on the host", err)

	var rows [][]int
	//omp:target update to(rows[0]) ompx_error(err)
	_ = rows
	checkPanicked(t, "in a clause", err)
}

func TestErrorOfDataConstructs(t *testing.T) {
	check.Clean(t)
	var err error
	s := []int{1, 2}
	//omp:target update from(present: s) ompx_error(err)
	checkCause(t, "update", err, target.ErrNotPresent)
	//omp:target enter data map(to: s) ompx_error(err)
	check.Same(t, "enter data", err, nil)
	//omp:target exit data map(release: s)
	//omp:target exit data map(present, from: s) ompx_error(err)
	checkCause(t, "exit data", err, target.ErrNotPresent)

	for range 2 {
		//omp:target data map(s) ompx_error(err)
		{
			check.Same(t, "in a region that has begun", err, nil)
			//omp:target
			s[0]++
			//omp:target data map(s) device(99) ompx_error(err)
			t.Error("the statement of a region that has failed is run")
			if s[1] == 2 {
				continue
			}
		}
	}
	checkCause(t, "after the end of the outer region", err, target.ErrNoDevice)
	check.List(t, "s", s, 3, 2)
}

func divideLater(s []int, divisors ...int) (err error) {
	for i, by := range divisors {
		_ = by
		//omp:target nowait map(s[i:i+1]) ompx_error(err)
		s[i] /= by
	}
	return err
}

func TestErrorOfTasks(t *testing.T) {
	check.Clean(t)
	s := []int{12, 12, 12}
	checkPanicked(t, "one of several tasks", divideLater(s, 2, 0, 3))
	check.List(t, "the other tasks", s, 6, 12, 4)
	check.Same(t, "no failure", divideLater(s, 2, 2, 2), nil)

	err, later, zero := errors.ErrUnsupported, error(nil), 0
	//omp:target nowait depend(out: s) ompx_error(err)
	s[0] /= zero
	check.Same(t, "before the wait", err, nil)
	//omp:taskwait depend(in: s)
	checkPanicked(t, "after a wait with a dependence", err)
	//omp:target depend(in: s) ompx_error(later)
	s[1] = 0
	checkPanicked(t, "a construct that waits for it", later)
	//omp:taskwait
	check.List(t, "s", s, 3, 6, 2)

	//omp:target update to(s) nowait device(99) ompx_error(err)
	//omp:target update to(s) nowait ompx_error(err)
	//omp:taskwait
	checkCause(t, "a task that could not start", err, target.ErrNoDevice)

	check.Fails(t, func() {
		//omp:target nowait depend(out: s) ompx_error(err)
		s[0] /= zero
		//omp:target nowait depend(in: s)
		s[1] = 0
	}, nil, "divide by zero")
	checkPanicked(t, "beside a dependent without the clause", err)
}

var sharedDivisor = 1

func divideByShared(v int) int { return v / sharedDivisor }

// The host waits for each of these kernels, because it assigns to a variable that their callee uses.
func TestErrorOfTasksThatFinishAtOnce(t *testing.T) {
	check.Clean(t)
	var err error
	y := []int{4, 4, 4}
	for i, divisor := range []int{1, 0, 2} {
		sharedDivisor = divisor
		//omp:target nowait ompx_error(err)
		y[i] = divideByShared(y[i])
	}
	//omp:taskwait
	checkPanicked(t, "the second task", err)
	check.List(t, "y", y, 4, 4, 2)
}

// The statements of these regions never reach their ends, but the functions go on after a failure.

func panicsLast() (err error) {
	//omp:target ompx_error(err)
	panic("last")
}

func panicsInARegion(s []int) (int, error) {
	var err error
	if len(s) > 0 {
		//omp:target data map(s)
		{
			//omp:target
			s[0]++
			//omp:target ompx_error(err)
			panic("inside")
		}
	}
	return s[0], err
}

func returnsFromARegion(s []int, device int) (first int, err error) {
	//omp:target data map(to: s) device(device) ompx_error(err)
	return s[0], nil
}

func TestErrorOfATerminatingStatement(t *testing.T) {
	check.Clean(t)
	first, inside := panicsInARegion([]int{1})
	check.Same(t, "after the region", first, 2)
	for value, err := range map[string]error{"last": panicsLast(), "inside": inside} {
		if p, ok := errors.AsType[*target.PanicError](err); !ok || p.Value != value {
			t.Errorf("got %v, want the panic %q", err, value)
		}
	}
	first, err := returnsFromARegion([]int{7}, 0)
	check.List(t, "a return from the region", []any{first, err}, 7, nil)
	_, err = returnsFromARegion([]int{7}, 99)
	checkCause(t, "a region that is skipped", err, target.ErrNoDevice)
}
