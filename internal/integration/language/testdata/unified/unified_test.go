package unified

import (
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

//omp:requires unified_shared_memory unified_address dynamic_allocators

//omp:declare target link(linked)
var linked = 1

func readLinked() int { return linked }

func TestKernelsUseHostMemory(t *testing.T) {
	check.Clean(t)
	s, n, onDevice := []int{1, 2}, 1, false
	v := &struct{ cells []int }{[]int{1}}
	linked = 5
	//omp:target data map(to: s)
	{
		check.Same(t, "present", check.Present(&s[0]), false)
		s[0] = 10
		//omp:target map(to: s[:1], n) map(from: onDevice)
		{
			s[0], n, onDevice = s[0]+1, n+1, !target.IsInitialDevice()
			v.cells[0] += readLinked()
		}
		check.List(t, "written in place", []int{s[0], n, v.cells[0]}, 11, 2, 6)
	}
	check.Same(t, "on a device", onDevice, true)
}

func TestCloseMakesACopy(t *testing.T) {
	check.Clean(t)
	s := []int{1}
	//omp:target data map(close, tofrom: s)
	{
		//omp:target
		s[0]++
		check.List(t, "the host's, meanwhile", s, 1)
	}
	check.List(t, "afterwards", s, 2)
}

type (
	meter interface{ read(i int) int }
	cells []int
	pair  struct{ a, b meter }
)

func (c cells) read(i int) int { c[i]++; return c[i] }
func (p pair) read(i int) int  { return p.a.read(i) * p.b.read(i) }

func TestInterfaceValuesAreUsedInPlace(t *testing.T) {
	check.Clean(t)
	a, b, out := cells{1, 2}, cells{3, 4}, make([]int, 2)
	var m meter = &pair{a, b}
	//omp:target teams distribute parallel for
	for i := range out {
		out[i] = m.read(i)
	}
	check.List(t, "out", out, 8, 15)
	check.List(t, "written", append(a, b...), 2, 3, 4, 5)
}
