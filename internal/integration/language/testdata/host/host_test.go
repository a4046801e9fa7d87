// Package host tests the kernels that only Go code on the host's own memory can run. The line of a
// directive for which the build must print a note ends in "// note: " and the note's reason.
package host

import (
	"container/list"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

const needsHost = "needs the host's own memory"

type agent struct {
	age   int
	state string
	next  *agent
}

func (a *agent) step() { a.age, a.state = a.age+1, "ill" }

func TestStoresOfReferences(t *testing.T) {
	check.Clean(t)
	all := []agent{{next: new(agent)}, {}}
	//omp:target teams distribute parallel for // note: it stores a string in all[i].state
	for i := range all {
		all[i].state, all[i].next = strconv.Itoa(i), nil
		if i > 0 {
			all[i].next = &all[i-1]
		}
	}
	check.Same(t, "states", all[0].state+all[1].state, "01")
	check.Same(t, "links", all[0].next == nil && all[1].next == &all[0], true)
}

func TestAppendUnderCritical(t *testing.T) {
	check.Clean(t)
	var even []int
	//omp:target teams distribute parallel for // note: it stores a slice in even
	for i := range 8 {
		if i%2 == 0 {
			//omp:critical
			even = append(even, i)
		}
	}
	slices.Sort(even)
	check.List(t, "even", even, 0, 2, 4, 6)
}

func TestMapsChannelsAndLocks(t *testing.T) {
	check.Clean(t)
	var mu sync.Mutex
	counts, done, wg, x := map[int]int{}, make(chan int, 6), new(sync.WaitGroup), check.Count(0, 6)
	wg.Add(len(x))
	//omp:target teams distribute parallel for map(to: x) // note: it uses mu, which is a sync.Mutex
	for _, v := range x {
		mu.Lock()
		counts[v%2] += v
		mu.Unlock()
		done <- v
		wg.Done()
	}
	wg.Wait()
	check.Same(t, "counts", counts, map[int]int{0: 6, 1: 9})
	check.Same(t, "sent", len(done), 6)
}

func TestClosureSeesTheKernelsWrites(t *testing.T) {
	check.Clean(t)
	x, sum := make([]int, 4), 0
	at := func(i int) int { return x[i] }
	run := func() {
		//omp:target teams distribute parallel for reduction(+: sum)
		for i := range x {
			x[i] = i + 1
			sum += at(i)
		}
	}
	run()
	check.Same(t, "sum", sum, 10)
	//omp:target data map(x)
	run()
	check.Same(t, "with resident data", sum, 20)
	offsets := map[int]int{}
	at = func(i int) int { return x[i] + offsets[i] }
	run()
	check.Same(t, "with a map", sum, 30)
	//omp:target data map(x)
	check.Fails(t, run, target.ErrInvalid, needsHost, "offsets, which is a map")
}

func TestReferenceToResidentData(t *testing.T) {
	check.Clean(t)
	x, indices, out := []int{1, 2}, []int{1}, make([]*int, 1)
	run := func() {
		//omp:target // note: it stores a pointer in out[i]
		out[0] = &x[indices[0]]
	}
	//omp:target data map(x)
	check.Fails(t, run, target.ErrInvalid, needsHost, "a reference to x in out[i]")
	//omp:target data map(to: indices)
	run()
	check.Same(t, "the pointer", out[0] == &x[1], true)
}

func TestWritesStayAfterAPanic(t *testing.T) {
	check.Clean(t)
	names := make([]string, 1)
	check.Fails(t, func() {
		//omp:target // note: it stores a string in names[i]
		for i := range 2 {
			names[i] = "set"
		}
	}, nil, "index out of range")
	check.List(t, "names", names, "set")
}

type result struct {
	value int
	err   error
}

func TestOverwrittenInterface(t *testing.T) {
	check.Clean(t)
	r := []result{{0, io.EOF}}
	//omp:target
	r[0] = result{value: 2}
	check.Same(t, "result", r[0] == result{value: 2}, true)
}

func TestPrintedInterface(t *testing.T) {
	check.Clean(t)
	r, n := []result{{1, errors.New("bad")}}, make([]int, 1)
	//omp:target // note: it passes r[i].err, which is or holds a func or an interface value
	n[0] = len(fmt.Sprint(r[0].err))
	check.List(t, "length", n, 3)
}

func TestAppendIntoCapacity(t *testing.T) {
	check.Clean(t)
	numbers, words, text := make([]int, 0, 1), make([]string, 0, 1), [][]byte{make([]byte, 0, 2)}
	//omp:target
	{
		_, _ = append(numbers, 7), append(words, "seven")
		strconv.AppendInt(text[0], 42, 10)
	}
	check.Same(t, "the spare capacity", fmt.Sprint(numbers[:1], words[:1], string(text[0][:2])), "[7] [seven]42")
}

func stepAll[T interface{ step() }](all []T) {
	//omp:target teams distribute parallel for
	for i := range all {
		all[i].step()
	}
}

func reverseInto[T any](dst, src []T) {
	//omp:target teams distribute parallel for
	for i := range src {
		dst[len(src)-1-i] = src[i]
	}
}

func count[T comparable](all [][1]T, wanted T) (n int) {
	//omp:target teams distribute parallel for reduction(+: n)
	for i := range all {
		if all[i][0] == wanted {
			n++
		}
	}
	return n
}

func TestTypeArguments(t *testing.T) {
	check.Clean(t)
	a := []*agent{{state: "well"}}
	stepAll(a)
	check.Same(t, "the agent", *a[0] == agent{age: 1, state: "ill"}, true)

	words, reversed := []string{"a", "b"}, make([]string, 2)
	reverseInto(reversed, words)
	check.List(t, "reversed", reversed, "b", "a")
	//omp:target data map(to: words)
	check.Fails(t, func() { reverseInto(reversed, words) }, target.ErrInvalid, needsHost, "it stores src[i], which has the type string")

	errs, results := [][1]error{{io.EOF}, {nil}}, [][1]result{{{1, io.EOF}}, {{1, nil}}}
	check.Same(t, "equal interfaces", count(errs, io.EOF), 1)
	check.Same(t, "equal structs", count(results, result{1, nil}), 1)
	//omp:target data map(to: errs)
	check.Fails(t, func() { count(errs, io.EOF) }, target.ErrInvalid, needsHost, "it uses all[i], which has the type error")
	//omp:target data map(to: results)
	check.Fails(t, func() { count(results, result{}) }, target.ErrInvalid, needsHost, "it compares all[i]")
}

var (
	last    *int
	waiting = list.New()
)

func remember(p *int) { last = p }
func add(p *int)      { waiting.PushBack(p) }

func TestPackageVariableKeepsAReference(t *testing.T) {
	check.Clean(t)
	x := []int{1, 2}
	//omp:target // note: it may leave a reference to x in the package variable last
	remember(&x[1])
	enqueue := func() {
		//omp:target // note: it may leave a reference to x in the package variable waiting
		add(&x[0])
	}
	enqueue()
	check.Same(t, "the pointers", last == &x[1] && waiting.Back().Value == &x[0], true)
	//omp:target data map(x)
	check.Fails(t, enqueue, target.ErrInvalid, needsHost)
}

var (
	lock    sync.Mutex
	rows    = map[string][]int{}
	squares = map[int][]int{}
)

func firstOf(name string) int {
	lock.Lock()
	defer lock.Unlock()
	return rows[name][0]
}

func square(n int) int {
	lock.Lock()
	defer lock.Unlock()
	if squares[n] == nil {
		squares[n] = []int{n * n}
	}
	return squares[n][0]
}

func TestAliasBehindALockedMap(t *testing.T) {
	check.Clean(t)
	x := make([]int, 2)
	rows["x"] = x
	run := func() {
		//omp:target // note: it takes a lock and uses a map in the package variable rows, which may share memory with x
		{
			x[0] = 5
			x[1] = firstOf("x")
		}
	}
	run()
	check.List(t, "x", x, 5, 5)
	//omp:target data map(x)
	check.Fails(t, run, target.ErrInvalid, needsHost)

	//omp:target map(x)
	x[0] = square(3)
	check.List(t, "with a map that has memory of its own", x, 9, 5)
}

func newBuffer() (get func(int) uint16, all func() []uint16) {
	buffer := make([]uint16, 2)
	return func(i int) uint16 { return buffer[i] }, func() []uint16 { return buffer }
}

func newTable() func(int) uint16 {
	table := []uint16{4}
	return func(i int) uint16 { return table[i] }
}

var (
	fromBuffer, wholeBuffer = newBuffer()
	fromTable               = newTable()
)

func TestClosureOfAnInitialiser(t *testing.T) {
	check.Clean(t)
	x := wholeBuffer()
	run := func() {
		//omp:target
		{
			x[0] = 3
			x[1] = fromBuffer(0)
		}
	}
	run()
	check.List(t, "x", x, 3, 3)
	x[0] = 0
	//omp:target data map(x)
	check.Fails(t, run, target.ErrInvalid, "fromBuffer", "has a copy on the device")

	x[1] = 3
	//omp:target map(x)
	x[0] = fromTable(0)
	check.List(t, "with a closure that has memory of its own", x, 4, 3)
}
