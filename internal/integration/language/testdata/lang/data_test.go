package lang

import (
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
)

// bump adds to the device's copy, which must be there.
func bump(s []int) {
	//omp:target map(present, alloc: s)
	s[0]++
}

func leftByReturn(s []int, log *[]int) (result int) {
	defer func() { *log = append(*log, s[0], result) }()
	//omp:target data map(s)
	{
		defer func() { *log = append(*log, -s[0]) }()
		bump(s)
		if len(s) > 0 {
			return s[0] + 100
		}
	}
	return -1
}

func TestDataLeftByReturn(t *testing.T) {
	check.Clean(t)
	var log []int
	s := []int{1}
	check.Same(t, "the operand, which is evaluated inside", leftByReturn(s, &log), 101)
	check.List(t, "what the deferred calls saw", log, -2, 2, 101)
}

func pair() (int, error) { return 7, nil }

func leftByEveryPath(a, b []int) (int, error) {
	//omp:target data map(a)
	//omp:target data map(b)
	{
		bump(a)
		bump(b)
		return pair()
	}
}

func TestDataThatEndsItsFunction(t *testing.T) {
	check.Clean(t)
	a, b := []int{1}, []int{2}
	n, _ := leftByEveryPath(a, b)
	check.List(t, "results", []int{n, a[0], b[0]}, 7, 2, 3)
}

func TestDataLeftByBranches(t *testing.T) {
	check.Clean(t)
	outer, inner := []int{0}, []int{0}
	var log [][2]int
rounds:
	for round := 0; ; round++ {
		log = append(log, [2]int{outer[0], inner[0]})
		//omp:target data map(outer)
		for range 2 {
			bump(outer)
			//omp:target data map(inner)
			{
				bump(inner)
				switch round {
				case 0:
					continue
				case 1:
					continue rounds
				case 2:
					break // only the switch
				case 4:
					break rounds
				}
				if round == 3 {
					break
				}
				bump(inner)
			}
			check.Same(t, "present", [2]bool{check.Present(&outer[0]), check.Present(&inner[0])}, [2]bool{true, false})
		}
	}
	check.Same(t, "log", log, [][2]int{{0, 0}, {2, 2}, {3, 3}, {5, 7}, {6, 8}})
	check.List(t, "afterwards", []int{outer[0], inner[0]}, 7, 9)
}

func TestDataLeftByGoto(t *testing.T) {
	check.Clean(t)
	s := []int{0}
again:
	if s[0] == 3 {
		goto done
	}
	//omp:target data map(s)
	{
		bump(s)
		if s[0] == 0 {
			goto again
		}
		goto inside
	inside:
		bump(s)
	}
	goto again
done:
	//omp:target data map(s)
	{
		bump(s)
		goto end
	}
end:
	check.List(t, "s", s, 4)
}

func TestDataLeftByPanic(t *testing.T) {
	check.Clean(t)
	s, seen := []int{0}, -1
	value := check.Recovered(func() {
		defer func() { seen = s[0] }()
		//omp:target data map(s)
		{
			bump(s)
			panic("mine")
		}
	})
	check.Same(t, "the panic", value, any("mine"))
	check.Same(t, "what the deferred call saw", seen, 1)

	func() {
		//omp:target data map(s)
		{
			defer func() {
				value, seen = recover(), s[0]
			}()
			bump(s)
			panic("again")
		}
	}()
	check.Same(t, "the panic, recovered by a call deferred inside", value, any("again"))
	check.Same(t, "what that call saw", seen, 2)
}

func TestDataInsideRangeOverFunc(t *testing.T) {
	check.Clean(t)
	s := []int{0}
	forever := func(yield func() bool) {
		for yield() {
		}
	}
	for range forever {
		//omp:target data map(s)
		{
			bump(s)
			if s[0] == 2 {
				break
			}
		}
	}
	check.List(t, "s", s, 3)
}

func TestDataClausesAreEvaluatedOnEntry(t *testing.T) {
	check.Clean(t)
	first, n, device, on := []int{0, 0}, 1, 0, true
	s := first
	//omp:target data map(s[:n]) device(device) if(on)
	{
		bump(s[:1])
		s, n, device, on = []int{5, 5}, 2, 1, false
	}
	check.Same(t, "slices", [][]int{first, s}, [][]int{{1, 0}, {5, 5}})
	check.Same(t, "what the region assigned", n == 2 && device == 1 && !on, true)
}

func TestDataInRecursion(t *testing.T) {
	check.Clean(t)
	s := make([]int, 3)
	var descend func(rest []int)
	descend = func(rest []int) {
		if len(rest) == 0 {
			check.All(t, "the host's, at the bottom", s, 0)
			return
		}
		//omp:target data map(rest[:1])
		{
			bump(rest[:1])
			descend(rest[1:])
		}
	}
	descend(s)
	check.All(t, "s", s, 1)
}
