package subset

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
)

// A trail records the order of events, one decimal digit for each.
type trail struct{ digits int }

func (t *trail) add(digit int) int {
	t.digits = 10*t.digits + digit
	return t.digits
}

func (t *trail) Rescue() {
	if recover() != nil {
		t.add(9)
	}
}

type (
	rescuer   interface{ Rescue() }
	embedding struct{ rescuer }
)

// descend is recursive, so its panics come from a call that is not inlined.
func descend(t *trail, depth, divisor int) int {
	defer t.add(depth)
	if depth == 1 {
		return 100 / divisor
	}
	return descend(t, depth-1, divisor) + 1
}

func quietly(t *trail, divisor int) (n int) {
	defer t.Rescue()
	n = 5
	return descend(t, 2, divisor)
}

// untilPanic returns only by recovering.
func untilPanic(s []int) (sum int, seen [40]bool) {
	defer func() { _ = recover() }()
	for i := 0; ; i++ {
		sum += s[i]
		seen[i] = true
	}
}

// unwinding panics in the way that which selects, if zero is 0.
func unwinding(t *trail, which, zero int) (n int) {
	defer t.add(1)
	switch which {
	case 0: // Only the statements that have run count, with the operands that they had.
		defer t.add(2 + n)
		n = 3 / zero
		defer t.add(3)
	case 1: // A later panic replaces an earlier one.
		defer func() { panic(fmt.Sprintf("second %d", n)) }()
		n = 4
		panic("first" + "text"[zero:])
	case 2: // A panic before a return leaves the earlier calls to be made, each once.
		defer t.add(2)
		defer func() { t.add(3); n /= zero }()
		defer t.add(4)
	case 3:
		return descend(t, 4, zero)
	case 4: // A panic that a deferred call recovers from does not disturb the one that is under way.
		defer func() { t.add(quietly(t, zero)) }()
		panic(fmt.Sprintf("%s %d", "outer"[zero:], which))
	case 5: // Only the deferred function itself can recover.
		defer func() { t.Rescue() }()
		defer func() { defer t.Rescue() }()
		t.Rescue()
		n = 1 / zero
	case 6: // One recover ends both panics, and the next finds none.
		defer t.Rescue()
		defer t.Rescue()
		defer func() { n++; panic("second") }()
		n = 6
		n /= zero
	case 7:
		var r rescuer = embedding{t}
		defer r.Rescue()
		n = descend(t, 3, zero)
	case 8:
		handlers := [2]func(){t.Rescue, func() { t.add(8) }}
		defer handlers[zero]()
		panic(errors.New("an error"))
	case 9: // The argument of a panic has its effects.
		defer (*trail).Rescue(t)
		panic([]int{t.add(7)})
	case 10:
		sum, seen := untilPanic([]int{1, 2, 3}[zero:])
		if seen[1] && !seen[3] {
			return sum
		}
	case 11:
		var missing func()
		defer t.Rescue()
		defer missing()
		return 11
	case 12: // A recovered panic gives its stack back.
		for range 20_000 {
			n += quietly(t, zero)
		}
	case 13:
		defer func() {
			if recover() != nil {
				panic("again")
			}
		}()
		for i := range func(yield func(int) bool) { defer t.add(2); _ = yield(1) && yield(zero) } {
			t.add(3 / i)
		}
	}
	return n
}

func TestDeferredCallsRunDuringAPanic(t *testing.T) {
	check.Clean(t)
	for which := range 14 {
		for zero := range 2 {
			var want trail
			wantResult := 0
			wantPanic := check.Recovered(func() { wantResult = unwinding(&want, which, zero) })

			got, result := make([]trail, 1), make([]int, 1)
			launch := func() {
				//omp:target
				result[0] = unwinding(&got[0], which, zero)
			}
			//omp:target data map(got, result)
			if wantPanic == nil {
				launch()
			} else if p := panicOf(t, launch); fmt.Sprint(p.Value) != fmt.Sprint(wantPanic) || strings.Contains(p.Error(), "deferred") {
				t.Errorf("case %d with %d: got %q, want the panic %q", which, zero, p, wantPanic)
			}
			if got[0] != want || result[0] != wantResult {
				t.Errorf("case %d with %d: got %v and %d, want %v and %d", which, zero, got[0], result[0], want, wantResult)
			}
		}
	}
}

func quotient(i int) (q int) {
	defer func() {
		if recover() != nil {
			q = -i
		}
	}()
	return 1000 / (i % 3)
}

func TestEachThreadRecoversByItself(t *testing.T) {
	got := make([]int, n)
	//omp:target teams distribute parallel for
	for i := range got {
		got[i] = quotient(i)
	}
	agree(t, got, quotient)
}

func TestRecoveringLeavesACriticalSection(t *testing.T) {
	entered, left := 0, 0
	//omp:target teams distribute parallel for map(entered, left) num_teams(2) num_threads(3)
	for i := range 30 {
		func() {
			defer func() { _ = recover() }()
			//omp:critical
			{
				entered++
				left += (i % 3) / (i % 3)
			}
		}()
	}
	check.List(t, "the counts", []int{entered, left}, 30, 20)
}

func TestPanicOfARegionRunsTheCallsDeferredAroundIt(t *testing.T) {
	s := []int{0}
	//omp:target data map(s)
	check.Fails(t, func() {
		//omp:target
		func() {
			defer func() { s[0] = 7 }()
			//omp:parallel num_threads(3)
			panic("in the region")
		}()
	}, nil, "in the region")
	check.List(t, "s", s, 7)
}

func TestKernelCannotRecoverFromALimitOfTheDevice(t *testing.T) {
	result := []int{-1}
	check.Fails(t, func() {
		//omp:target
		func() {
			defer func() { _ = recover() }()
			result[0] = sumTo(result[0])
		}()
	}, nil, "recursion is too deep")
}

func TestPanicSaysWhyItSkipsDeferredCalls(t *testing.T) {
	s := []int{0}
	printing := func(i int) {
		//omp:target
		func() {
			done := false
			defer func() {
				if !done {
					fmt.Println("failed")
				}
			}()
			s[i]++
			done = true
		}()
	}
	inspecting := func(i int) {
		//omp:target
		func() {
			defer func() { s[0], _ = recover().(int) }()
			s[i]++
		}()
	}
	printing(0)
	check.List(t, "s", s, 1)
	inspecting(0)
	check.List(t, "s", s, 0)
	check.Fails(t, func() { printing(1) }, nil, "index out of range [1]", "cannot run its deferred calls", "it calls fmt.Println")
	check.Fails(t, func() { inspecting(1) }, nil, "index out of range [1]", "it uses the value that recover returns")
}
