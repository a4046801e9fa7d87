package lang

import (
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/grid"
)

type buffer struct {
	used          int
	data, archive []int
}

//omp:declare mapper(b buffer) map(to: b.used) map(b.data[:b.used])
//omp:declare mapper(old: b buffer) map(b.archive)

type stage struct {
	in, out buffer
	steps   int
}

//omp:declare mapper(s stage) map(s.steps) map(to: s.in) map(mapper(old), tofrom: s.out)

func newBuffer() buffer { return buffer{2, []int{1, 2, 3}, []int{4}} }

// presence reports on the first and last of data, and on the archive.
func (b *buffer) presence() [3]bool {
	return [3]bool{check.Present(&b.data[0]), check.Present(&b.data[2]), check.Present(&b.archive[0])}
}

func TestDefaultMapper(t *testing.T) {
	check.Clean(t)
	b := newBuffer()
	//omp:target data map(b)
	{
		check.Same(t, "present", b.presence(), [3]bool{true, false, false})
		//omp:target
		{
			b.data[1] += b.used
			b.used = 0
		}
	}
	check.Same(t, "b", b, buffer{2, []int{1, 4, 3}, []int{4}})

	list := []buffer{newBuffer(), newBuffer()}
	//omp:target parallel for
	for i := range list {
		list[i].data[0] = 10 + i
	}
	//omp:target map(mapper(default), to: list)
	list[0].data[0] = -1
	check.List(t, "the elements of a slice", []int{list[0].data[0], list[1].data[0]}, 10, 11)
}

func TestNamedMapper(t *testing.T) {
	check.Clean(t)
	b := newBuffer()
	//omp:target enter data map(mapper(old), to: b)
	check.Same(t, "present", b.presence(), [3]bool{false, false, true})
	b.archive[0] = 5
	//omp:target update to(mapper(old): b)
	//omp:target map(mapper(old), alloc: b)
	b.archive[0] *= 2
	//omp:target exit data map(mapper(old), from: b)
	check.List(t, "the archive", b.archive, 10)
}

func TestNestedMappers(t *testing.T) {
	check.Clean(t)
	s := &stage{in: newBuffer(), out: newBuffer()}
	//omp:target data map(s)
	{
		check.List(t, "present", [][3]bool{s.in.presence(), s.out.presence()}, [3]bool{true, false, false}, [3]bool{false, false, true})
		//omp:target
		{
			s.in.data[1] *= 10
			s.out.archive[0] += s.in.data[1]
			s.steps++
		}
	}
	check.List(t, "results", []int{s.in.data[1], s.out.archive[0], s.steps}, 2, 24, 1)
}

func TestMapperOfAnotherPackage(t *testing.T) {
	check.Clean(t)
	w := grid.Window{Data: []int{1}, History: []int{2}}
	//omp:target data map(w)
	check.List(t, "present", []bool{check.Present(&w.Data[0]), check.Present(&w.History[0])}, true, false)
}

func TestFieldTag(t *testing.T) {
	check.Clean(t)
	v := struct {
		data  []int
		cache []int `omp:"-"`
	}{[]int{1}, []int{2}}
	//omp:target data map(v)
	check.List(t, "present", []bool{check.Present(&v.data[0]), check.Present(&v.cache[0])}, true, false)
}

type chain struct {
	value      int
	next, skip *chain
}

//omp:declare mapper(c chain) map(c.value, c.next)

func TestRecursiveMapper(t *testing.T) {
	check.Clean(t)
	c := &chain{1, &chain{value: 2}, &chain{value: 3}}
	//omp:target data map(c)
	{
		check.List(t, "present", []bool{check.Present(c.next), check.Present(c.skip)}, true, false)
		//omp:target
		c.next.value += c.value
	}
	check.Same(t, "the second value", c.next.value, 3)
}
