package lang

import (
	"image/color"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/units"
)

var (
	filledByInit [4]int
	amplifier    = 1
)

func init() {
	for i := range filledByInit {
		filledByInit[i] = i * i
	}
}

func amplified(i int) int { return amplifier * filledByInit[i] }

func TestCalleeSeesVariablesAsTheyAreAtTheLaunch(t *testing.T) {
	check.Clean(t)
	got := make([]int, 4)
	for amplifier = 1; amplifier <= 2; amplifier++ {
		//omp:target teams distribute parallel for
		for i := range got {
			got[i] += amplified(i)
		}
	}
	check.List(t, "got", got, 0, 3, 12, 27)

	for i := range got {
		amplifier = i
		//omp:target nowait depend(inout: got)
		got[i] = amplified(1)
	}
	//omp:taskwait
	check.List(t, "with nowait", got, 0, 1, 2, 3)
}

func whiteLevel() uint16 { return color.White.Y }

func TestLibraryVariablesThatTheProgramAssigns(t *testing.T) {
	check.Clean(t)
	defer func(white color.Gray16) { color.White, units.Gain = white, 1 }(color.White)
	color.White.Y, units.Gain = 235, 10
	before := units.LookUps()
	var got [4]int
	//omp:target
	got = [...]int{int(color.White.Y), int(whiteLevel()), units.Level(2), units.Cube(3)}
	check.Same(t, "got", got, [...]int{235, 235, 30, 27})
	check.Same(t, "calls", units.LookUps()-before, 1)
}

var (
	aliasedSlice = []int{1, 2, 3}
	aliasedArray = [3]int{1, 2, 3}
	aliasedRows  = struct{ rows [][]int }{[][]int{{1}, {2}}}
)

func sumOfAliased() int { return aliasedSlice[1] + aliasedArray[1] + aliasedRows.rows[1][0] }
func doubleAliased()    { aliasedSlice[1] *= 2 }

func TestVariableAndItsAliasHaveOneLocation(t *testing.T) {
	check.Clean(t)
	slice, view, row := aliasedSlice, aliasedArray[1:], aliasedRows.rows[1]
	got := make([]int, 3)
	//omp:target
	{
		slice[1], view[0], row[0] = 10, 200, 3000
		got[0] = sumOfAliased()
	}
	//omp:target
	{
		doubleAliased()
		got[1] = slice[1]
	}
	holder := &struct{ unused, used []int }{used: aliasedSlice}
	//omp:target
	{
		holder.used[1]++
		got[2] = sumOfAliased()
	}
	check.List(t, "got", got, 3210, 20, 3221)
	check.Same(t, "on the host", sumOfAliased(), 3221)
}

var threshold = 1

func TestScalarVariableIsWrittenThroughAPointer(t *testing.T) {
	check.Clean(t)
	p, got := &threshold, 0
	//omp:target map(from: got)
	{
		*p = 6
		got = threshold
	}
	check.List(t, "got", []int{got, threshold}, 6, 6)
}

func TestAliasOfAnotherPackagesVariable(t *testing.T) {
	check.Clean(t)
	levels, steps := units.Levels, units.Steps()
	defer func() { levels[0], steps[0] = 1, 1 }()
	got := 0
	//omp:target map(from: got)
	{
		levels[0], steps[0] = 40, 2
		got = units.Level(0) + units.Step(0)
	}
	check.Same(t, "got", got, 42)
}

var (
	visits   int
	arrivals atomic.Int64
	cells    = make([]int, 4)
)

func visit()           { visits++ }
func arrive()          { arrivals.Add(1) }
func setCell(i, v int) { cells[i] = v }
func cellAt(i int) int { return cells[i] }

func TestCalleeWritesVariables(t *testing.T) {
	check.Clean(t)
	visits = 0
	arrivals.Store(0)
	//omp:target teams distribute parallel for
	for i := range cells {
		arrive()
		setCell(i, 2*i)
	}
	//omp:target
	{
		visits += 10
		visit()
	}
	//omp:target map(tofrom: visits)
	visit()
	check.List(t, "cells", cells, 0, 2, 4, 6)
	check.List(t, "counts", []int{visits, int(arrivals.Load())}, 12, 4)
}

type doorbell struct{}

var rings int

func (doorbell) ring() { rings++ }

func ringTwice[T interface{ ring() }](bell T) {
	//omp:target
	for range 2 {
		bell.ring()
	}
}

func TestMethodOfATypeParameterWritesAVariable(t *testing.T) {
	check.Clean(t)
	rings = 1
	ringTwice(doorbell{})
	check.Same(t, "rings", rings, 3)
}

func TestKernelsOfSeveralGoroutinesReadOneVariable(t *testing.T) {
	check.Clean(t)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 50 {
				levels, got := units.Levels[1:], 0
				//omp:target map(from: got)
				got = levels[0] + units.Level(2)
				check.Same(t, "got", got, 5)
			}
		})
	}
	group.Wait()
}

func TestCalleeUsesResidentVariable(t *testing.T) {
	check.Clean(t)
	clear(cells)
	got := make([]int, 3)
	//omp:target data map(tofrom: cells)
	{
		//omp:target
		cells[1] = 5
		//omp:target
		setCell(2, cellAt(1)+1)
		got[0] = cells[2]
		//omp:target
		got[1] = cellAt(2)
	}
	//omp:target map(to: cells[1:2])
	got[2] = cellAt(1) + cellAt(2)
	check.List(t, "got", got, 0, 6, 11)
	check.List(t, "cells", cells, 0, 5, 6, 0)
}

var (
	journal []int
	lazy    struct {
		once  sync.Once
		table map[int]int
	}
)

func note(i int) { journal = append(journal, i) }

func lazyAt(i int) int {
	lazy.once.Do(func() { lazy.table = map[int]int{1: 7} })
	return lazy.table[i]
}

func TestCalleeStoresReferencesInVariables(t *testing.T) {
	check.Clean(t)
	journal = nil
	//omp:target
	note(lazyAt(1))
	check.List(t, "journal", journal, 7)
}

var rowsByName = map[string][]int{"a": {1}}

func firstOfRow(name string) int { return rowsByName[name][0] }

func TestAliasThatACalleeCannotFollowFails(t *testing.T) {
	check.Clean(t)
	row, got := rowsByName["a"], 0
	//omp:target map(from: got)
	got = row[0] + firstOfRow("a")
	check.Same(t, "only read", got, 2)
	check.Fails(t, func() {
		//omp:target map(from: got) defaultmap(tofrom: aggregate)
		{
			row[0] = 2
			got = firstOfRow("a")
		}
	}, nil, "rowsByName")
	//omp:target data map(to: row)
	{
		//omp:target
		row[0] = 3
		check.Fails(t, func() {
			//omp:target map(from: got)
			got = firstOfRow("a")
		}, nil, "rowsByName")
	}
}

var (
	closedOver            = []int{1, 2}
	getSecond, storeFirst = accessors(closedOver)
)

func accessors(s []int) (func() int, func(int)) {
	return func() int { return s[1] }, func(v int) { s[0] = v }
}

func TestClosureInAVariableSharesATable(t *testing.T) {
	check.Clean(t)
	got := make([]int, 2)
	//omp:target
	{
		closedOver[1] = 9
		got[0] = getSecond()
	}
	//omp:target
	{
		storeFirst(4)
		got[1] = closedOver[0]
	}
	check.List(t, "got", got, 9, 4)
	check.List(t, "the table", closedOver, 4, 9)
}

type shelfOf[T any] struct{ of []T }

func (s shelfOf[T]) put(i int, x T) { putAt(&s.of[i], x) }
func putAt[T any](p *T, x T)        { *p = x }

var numberShelf shelfOf[int]

// The type arguments show that these stores are of numbers, so the variable may be mapped.
func TestGenericCalleeStoresNumbersInAnAliasedVariable(t *testing.T) {
	check.Clean(t)
	alias := make([]int, 3)
	numberShelf.of = alias
	//omp:target
	{
		putAt(&numberShelf.of[0], 1)
		numberShelf.put(1, 2)
		alias[2] = alias[0] + alias[1]
	}
	check.List(t, "the elements", alias, 1, 2, 3)
}
