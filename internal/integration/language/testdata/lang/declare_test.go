package lang

import (
	"math"
	"strconv"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/grid"
	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/units"
	"github.com/omptarget-go/omptarget/target"
)

//omp:declare target
var counter = 5

var (
	table   = [3]int{1, 2, 3}
	weights = []int{10, 20}
	fresh   = 40 + len(weights)
	linked  = 1
	samples []int
)

//omp:declare target enter(table, weights, fresh) link(linked, samples)

func tick() int {
	counter++
	return counter
}

func TestDeclaredVariableHasADeviceCopy(t *testing.T) {
	check.Clean(t)
	counter = 5
	//omp:target update to(counter)
	got := make([]int, 3)
	counter = 100
	//omp:target
	{
		counter++
		got[0] = tick()
	}
	//omp:target map(counter)
	got[1] = tick()
	//omp:target if(false)
	got[2] = tick()
	check.List(t, "got", got, 7, 8, 101)
	check.Same(t, "called on the host", tick(), 102)
	//omp:target update from(counter)
	check.Same(t, "the device's", counter, 8)
	//omp:target map(always, from: counter)
	tick()
	check.Same(t, "copied by always", counter, 9)
}

func TestEachDeviceStartsFromTheInitialValue(t *testing.T) {
	check.Clean(t)
	got := make([]int, 3)
	fresh, table[0], weights[0] = -1, -1, -1
	defer func() { fresh, table[0], weights[0] = 42, 1, 10 }()
	for _, device := range []int{3, 2} {
		//omp:target device(device)
		{
			got[0], got[1], got[2] = fresh, table[0], weights[0]
			fresh, table[0], weights[0] = 0, 0, 0
		}
		check.List(t, "on device "+strconv.Itoa(device), got, 42, 1, 10)
		//omp:target device(device)
		fresh, table[0], weights[0] = got[0], got[1], got[2]
	}
}

func sample(i int) int { return linked * samples[i] }

func TestLink(t *testing.T) {
	check.Clean(t)
	linked, samples = 2, []int{3, 4}
	check.Same(t, "present before a map", check.Present(&linked), false)
	got := make([]int, 2)
	//omp:target map(to: linked, samples)
	got[0] = sample(0)
	//omp:target data map(to: linked, samples)
	{
		linked, samples[1] = 0, 0
		//omp:target
		got[1] = sample(1)
	}
	check.List(t, "got", got, 6, 8)
}

type dial struct{ turns int }

func (d dial) read() int { return d.turns * table[1] }
func (d *dial) turn()    { d.turns += table[1] }

type panel struct{ dial }

type box[T number] struct{ value T }

func (b box[T]) times() (sum T) {
	for range table[1] {
		sum += b.value
	}
	return sum
}

func repeated[T any](v T) []T {
	s := make([]T, table[1])
	s[0] = v
	return s
}

func even(n int) int {
	if n == 0 {
		return table[1]
	}
	return odd(n - 1)
}

func odd(n int) int { return even(n-1) + 1 }

func variadic(_ int, rest ...int) (n int) {
	defer func() { n += table[1] }()
	return len(rest)
}

func unnamed(int, string) int { return table[1] }

func TestCalleesSeeTheDevicesCopy(t *testing.T) {
	check.Clean(t)
	table[1] = 7
	//omp:target update to(table[1:2])
	table[1] = 2
	var got [9]int
	p := panel{dial{1}}
	//omp:target
	{
		p.turn()
		local := func() int { return table[1] }
		got = [...]int{
			p.read(), dial.read(dial{2}), box[int]{3}.times(), len(repeated("x")), even(4),
			variadic(0, 1, 2), variadic(0, got[:3]...), unnamed(0, ""), local(),
		}
	}
	check.Same(t, "got", got, [...]int{56, 14, 21, 7, 9, 9, 10, 7, 7})
	check.Same(t, "on the host", p.read(), 16)
}

var primes = [...]int{2, 3, 5, 7}

var limits = map[string]int{"low": 1}

func prime(i int) int { return primes[i] }

func TestCalleesUseConstantsAndTheStandardLibrary(t *testing.T) {
	check.Clean(t)
	got, low := make([]int, 4), limits["low"]
	//omp:target teams distribute parallel for
	for i := range got {
		got[i] = prime(i)*int(math.Sqrt(100)) + len(strconv.Itoa(5*primes[i])) - low
	}
	check.List(t, "got", got, 21, 31, 51, 71)
}

var gain, levels = 1, []int{1, 2}

func TestPackageVariablesAreMappedLikeOthers(t *testing.T) {
	check.Clean(t)
	gain, levels = 3, []int{4, 5}
	//omp:target teams distribute parallel for
	for i := range levels {
		levels[i] *= gain
	}
	check.List(t, "levels", levels, 12, 15)
}

func TestCallsAcrossPackages(t *testing.T) {
	check.Clean(t)
	units.Scale = 3
	//omp:target update to(units.Scale)
	units.Scale = 2
	//omp:target
	units.SetOffset(500)
	g := grid.New(1, 2, 3)
	//omp:target teams distribute parallel for
	for i := range 2 {
		g.Convert(i)
	}
	g.Convert(2)
	g.Double()
	check.List(t, "cells", g.Cells(), 1006, 1012, 2012)

	signed := make([]float64, 4)
	//omp:target parallel num_threads(3)
	grid.Sign(signed)
	check.List(t, "threads", signed, 1, 2, 3, 1)
	check.Same(t, "the host's variable is mapped", target.IsPresent(check.Device(0), &units.Scale), true)
}

//omp:declare target
var (
	hits    int
	history []int
)

func record(i int) {
	//omp:atomic
	hits++
	history[i] = i
}

func TestDeclaredSliceAssignedLater(t *testing.T) {
	check.Clean(t)
	hits, history = 0, make([]int, 3)
	//omp:target update to(hits)
	//omp:target data map(from: history)
	//omp:target teams distribute parallel for
	for i := range history {
		record(i)
	}
	//omp:target teams distribute parallel for reduction(+: hits)
	for range 10 {
		hits++
	}
	//omp:target update from(hits)
	check.List(t, "results", append(history, hits), 0, 1, 2, 13)
}

func hidesItLater() int {
	before := table[2]
	table := 10
	return before + table
}

func TestCalleeHidesADeclaredVariable(t *testing.T) {
	check.Clean(t)
	got := 0
	//omp:target map(got)
	got = hidesItLater()
	check.Same(t, "got", got, 13)
}

func TestCalleeTakesSeveralResults(t *testing.T) {
	check.Clean(t)
	got := 0
	//omp:target map(got)
	got = scaled(pair())
	check.Same(t, "got", got, 21)
}

func scaled(n int, _ error) int { return n * table[2] }

func sampleIf(wanted bool) int {
	if wanted {
		return linked
	}
	return -1
}

func TestLinkedVariableThatIsNotReached(t *testing.T) {
	check.Clean(t)
	got := 0
	//omp:target map(got)
	got = sampleIf(false)
	check.Same(t, "got", got, -1)
	check.Fails(t, func() {
		//omp:target map(got)
		got = sampleIf(true)
	}, nil, "linked")
}

var words = []string{"one", "three"}

func letters(i int) int { return len(words[i]) }

func TestConstantThatRefers(t *testing.T) {
	check.Clean(t)
	got := make([]int, 2)
	//omp:target parallel for
	for i, w := range words {
		got[i] = letters(i) + 10*len(w)
	}
	check.List(t, "got", got, 33, 55)
}
