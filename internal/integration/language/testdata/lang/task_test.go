package lang

import (
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

func TestDependOrdersTasks(t *testing.T) {
	check.Clean(t)
	s, snapshots := []int{0}, make([]int, 8)
	//omp:target enter data map(to: s) nowait depend(out: s)
	for i := range snapshots {
		//omp:target nowait depend(inout: s)
		s[0] = 10*s[0] + i + 1
		//omp:target nowait depend(in: s) map(from: snapshots[i:i+1])
		snapshots[i] = s[0]
	}
	//omp:target update from(s) nowait depend(inout: s)
	//omp:target exit data map(release: s) nowait depend(out: s)
	//omp:taskwait
	check.List(t, "snapshots", snapshots, 1, 12, 123, 1234, 12345, 123456, 1234567, 12345678)
	check.List(t, "s", s, 12345678)
}

func TestDependNamesStorage(t *testing.T) {
	check.Clean(t)
	s, n := []int{1, 1}, 1
	alias, p := s[1:], &n
	for range 10 {
		//omp:target nowait depend(inout: s, n) map(n)
		s[1], n = 2*s[1], 2*n
		//omp:target nowait depend(inout: alias)
		alias[0]++
		//omp:target nowait depend(inout: p)
		*p++
	}
	//omp:target depend(in: s[1], n) map(to: n)
	s[0] = s[1] + n
	check.List(t, "after a construct that waits for its dependences", s, 4094, 2047)
}

// gate returns memory that the host and a running kernel can both reach.
func gate(t *testing.T) []int32 {
	s, err := target.Allocate[int32](check.Device(0), target.SharedMemory, 1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { check.Same(t, "Free", target.Free(check.Device(0), s), nil) })
	s[0] = 0
	return s
}

// A gate is guarded by critical, as the race detector ignores atomics outside the Go heap.

func open(gate []int32) {
	//omp:critical(gate)
	gate[0] = 1
}

func pass(gate []int32) {
	for state := int32(0); state == 0; {
		//omp:critical(gate)
		state = gate[0]
	}
}

func TestNowaitCapturesAndGoesOn(t *testing.T) {
	check.Clean(t)
	g, first, n := gate(t), []int{0}, 1
	s, array := first, [1]int{10}
	//omp:target nowait is_device_ptr(g) depend(out: g)
	pass(g)
	//omp:target nowait depend(in: g) firstprivate(array)
	s[0] = n + array[0]
	s, n, array[0] = []int{0}, 2, 20
	open(g)
	//omp:taskwait depend(out: g)
	check.List(t, "results", []int{first[0], s[0], n}, 11, 0, 2)
}

func slowly(n int) (sum int) {
	for i := range n {
		sum += i % 2
	}
	return sum
}

func returnsAResult(s []int, deferred *int) int {
	defer func() { *deferred = s[0] }()
	//omp:target nowait
	s[0] = slowly(2e6)
	return s[0]
}

func fallsOffItsEnd(s []int, deferred *int) {
	//omp:target nowait
	s[0] = slowly(4e6)
	defer func() { *deferred = s[0] }()
}

func reducesIntoItsResult() (sum int) {
	//omp:target teams distribute parallel for nowait reduction(+: sum)
	for range 4 {
		sum += slowly(2e5)
	}
	return
}

func TestReturnWaitsForTasks(t *testing.T) {
	check.Clean(t)
	s, deferred := []int{0}, 0
	check.Same(t, "the operand", returnsAResult(s, &deferred), 1e6)
	check.Same(t, "what the deferred call saw", deferred, 1e6)
	fallsOffItsEnd(s, &deferred)
	check.Same(t, "without a return statement", deferred, 2e6)
	check.Same(t, "a named result", reducesIntoItsResult(), 4e5)
	func() {
		//omp:target nowait
		s[0] = slowly(6e5)
	}()
	check.List(t, "after a function literal", s, 3e5)
	check.Recovered(func() {
		//omp:target nowait
		s[0] = slowly(2e6)
		panic("early")
	})
	check.List(t, "after a panic", s, 1e6)
}

func TestFailedTaskPanicsAtTheWait(t *testing.T) {
	check.Clean(t)
	s, reached := []int{0}, 0
	check.Fails(t, func() {
		//omp:target nowait depend(out: s)
		s[len(s)] = 1
		//omp:target nowait depend(inout: s)
		s[0] = 2
		reached = 1
		//omp:taskwait
		reached = 2
	}, nil, "index out of range")
	check.List(t, "reached and s", []int{reached, s[0]}, 1, 0)
	check.Fails(t, func() {
		//omp:target nowait
		s[len(s)] = 1
	}, nil, "index out of range")
}

func TestTaskwaitWithoutTasks(t *testing.T) {
	check.Clean(t)
	s := []int{0}
	//omp:target depend(out: s) // warning
	s[0]++
	//omp:taskwait // warning
	check.List(t, "s", s, 1)
}

func TestTasksOnSwappedFields(t *testing.T) {
	check.Clean(t)
	s := newSolver()
	for range 5 {
		//omp:target teams distribute parallel for nowait depend(in: s.cur) depend(out: s.next)
		for i := range s.cur {
			s.next[i] = 2 * s.cur[i]
		}
		s.cur, s.next = s.next, s.cur
	}
	//omp:taskwait
	check.List(t, "cur", s.cur, 32, 96)
}

func TestTasksOnSwappedFieldsThroughAMethod(t *testing.T) {
	check.Clean(t)
	s, g := newSolver(), gate(t)
	//omp:target nowait is_device_ptr(g) depend(out: s.cur)
	pass(g)
	for range 3 {
		//omp:target teams distribute parallel for nowait depend(in: s.cur) depend(out: s.next)
		for i := range s.cur {
			s.next[i] = s.at(i)
		}
		s.cur, s.next = s.next, s.cur
	}
	open(g)
	//omp:taskwait
	check.List(t, "cur", s.cur, 8, 24)
}

func TestTasksOfHostThreads(t *testing.T) {
	check.Clean(t)
	s := make([]int, 6)
	//omp:parallel for num_threads(3)
	for i := range s {
		//omp:target nowait map(from: s[i:i+1])
		s[i] = slowly(2 * i)
	}
	check.List(t, "s", s, 0, 1, 2, 3, 4, 5)
}
