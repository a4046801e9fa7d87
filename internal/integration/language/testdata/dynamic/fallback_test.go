package dynamic

import (
	"flag"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

var copies = flag.Bool("copies", false, "the device never uses the host's memory in place")

// inPlaceOnly runs f, which must fail with the given words unless the device uses the host's memory.
func inPlaceOnly(t *testing.T, f func(), words ...string) {
	t.Helper()
	if *copies {
		check.Fails(t, f, nil, words...)
	} else {
		f()
	}
}

func TestFallbackForTypesThatNeedTheHost(t *testing.T) {
	inPlaceOnly(t, func() {
		s := Union{Ball{-9}, Mapped{map[int]float64{1: 5, 2: 6}}}
		check.Same(t, "a map", distances(s), serial(s))
	}, "holds a dynamic.Mapped", "which is a map")
	inPlaceOnly(t, func() {
		locked := new(Locked)
		distances(Ball{}, Group{locked})
		check.Same(t, "calls under a lock", locked.Calls, n/2)
	}, "holds a *dynamic.Locked", "sync.Mutex")
	inPlaceOnly(t, func() {
		noting := &Noting{make([]string, n)}
		distances(noting)
		check.All(t, "stored strings", noting.Notes, "seen")
	}, "holds a *dynamic.Noting", "it stores a string")
	inPlaceOnly(t, func() {
		at := []float64{1}
		distances(Leaky{at})
		check.Same(t, "the stored slice is the host's", &leaked[0] == &at[0], true)
	}, "holds a dynamic.Leaky", "the package variable leaked")
	inPlaceOnly(t, func() {
		s := struct{ Mapped }{Mapped{map[int]float64{3: 4}}}
		check.Same(t, "a type without a name", distances(s), serial(s))
	}, "ompgo did not see that type")
}

func TestFallbackIsImpossibleOnACopy(t *testing.T) {
	check.Clean(t)
	shapes := []Shape{Ball{}, Group{Mapped{}}}
	check.Fails(t, func() { distancesUnderClause(shapes...) }, nil, "holds a dynamic.Mapped")
	//omp:target data map(to: shapes)
	{
		shapes[1] = Ball{}
		check.Fails(t, func() { distances(shapes...) }, nil, "holds a dynamic.Mapped")
	}
}

func TestFallbackBesideAClause(t *testing.T) {
	var s Shape = Mapped{map[int]float64{1: 5}}
	out := make([]float64, n)
	inPlaceOnly(t, func() {
		//omp:target teams distribute parallel for map(from: out)
		for i := range out {
			out[i] = s.Dist(float64(i))
		}
		check.Same(t, "out", out, serial(s))
	}, "holds a dynamic.Mapped")
}

func TestFallbackForComparedChannels(t *testing.T) {
	values, same := []any{make(chan int), make(chan int)}, []bool{true}
	inPlaceOnly(t, func() {
		//omp:target
		same[0] = values[0] == values[1]
		check.List(t, "same", same, false)
	}, "holds a chan int")
}

func TestFallbackForFirstprivateValues(t *testing.T) {
	var s Shape = &Noting{make([]string, n)}
	inPlaceOnly(t, func() {
		//omp:target teams distribute parallel for firstprivate(s)
		for i := range n {
			s.Dist(float64(i))
		}
		check.All(t, "stored strings", s.(*Noting).Notes, "seen")
	}, "holds a *dynamic.Noting")
	if *copies {
		return
	}
	u, out := &Union{Ball{1}, Level(3)}, make([]float64, n)
	//omp:target
	//omp:parallel for firstprivate(u)
	for i := range out {
		out[i] = u.Dist(float64(i))
	}
	check.Same(t, "behind a pointer", out, serial(u))
}

func TestFallbackInAPackageVariable(t *testing.T) {
	s := Group{Mapped{map[int]float64{1: 5}}}
	run := func() { check.Same(t, "out", distancesOfVariable(s), serial(s)) }
	if check.Device(0).Info().RunsGo { // Go code uses the host's package variables.
		run()
	} else {
		check.Fails(t, run, target.ErrWrongImage, "holds a dynamic.Mapped")
	}
}
