// Package interfaces tests interface values in compiled kernels. Each kernel calls a function that the host calls too.
package interfaces

import (
	"errors"
	"fmt"
	"math/rand"
	"slices"
	"testing"

	"github.com/omptarget-go/omptarget/target"
)

type (
	sizer interface{ size() int }
	namer interface{ Name() string }
	both  interface {
		sizer
		namer
	}

	number  int
	pair    struct{ a, b int32 }
	counter struct{ n int }
	handle  struct{ c *counter } // An interface holds it directly.
	nothing struct{}
	long    [40]int // It is too large for registers.
	list    []int
	boxed   struct {
		key  int
		what any
	}
	embedding       struct{ sizer }
	generic[T ~int] struct{ x T }
)

func (n number) size() int     { return int(n) }
func (number) Name() string    { return "number" }
func (p pair) size() int       { return int(p.a * p.b) }
func (h handle) size() int     { return h.c.n + 1000 }
func (nothing) size() int      { return 77 }
func (l long) size() int       { return l[39] }
func (l list) size() int       { return len(l) }
func (g generic[T]) size() int { return int(g.x) * 2 }

func (c *counter) size() int {
	if c == nil {
		return -1
	}
	return c.n
}

func (*counter) Name() string { return "counter" }

// describe uses every operation that cannot panic.
func describe(x any) (n int) {
	switch x := x.(type) {
	case nil:
		return -7
	case int:
		n = x
	case string, float64:
		n = 2
	case pair:
		n = int(x.b)
	case long:
		n = x[39] + 1
	case handle:
		n = x.c.n
	case both:
		size := sizer(x).size
		n = size() + len(x.Name())
	case sizer:
		n = -x.size()
	}
	if s, ok := x.(sizer); ok {
		_, isNamer := s.(namer)
		_, isCounter := s.(*counter)
		n = 4*(n+100*sizer.size(s)) + bit(isNamer) + 2*bit(isCounter)
	} else if s != nil {
		return -1
	}
	return 2*n + bit(x == 5 || x == pair{2, 3})
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// risk does one of the operations that may panic.
func risk(operation int, x, y any) int {
	switch operation {
	case 0:
		return bit(x == y)
	case 1:
		return bit(boxed{1, x} == boxed{2, y}) + 2*bit([2]any{1, x} != [2]any{1, y})
	case 2:
		return int(x.(pair).a)
	case 3:
		return x.(both).size()
	case 4:
		s, _ := x.(sizer)
		return int(s.(number))
	}
	s, _ := x.(sizer)
	size := s.size
	return size()
}

const numRisks = 6

// outcome returns the result of f, or the message of its panic.
func outcome(f func() int) (text string) {
	defer func() {
		if r := recover(); r != nil {
			text = fmt.Sprint(r)
			if err, ok := r.(error); ok {
				if p, ok := errors.AsType[*target.PanicError](err); ok {
					text = fmt.Sprint(p.Value)
				}
			}
		}
	}()
	return fmt.Sprint(f())
}

const numMade = 9

// made returns a different value for each k. Those that need memory use c.
func made(k int, c *counter, l list) any {
	switch k {
	case 0:
		return k + 5
	case 1:
		return number(k)
	case 2:
		return pair{int32(k), 3}
	case 3:
		return c
	case 4:
		return handle{c}
	case 5:
		return (*counter)(nil)
	case 6:
		return l
	case 7:
		return "text"
	}
	return nil
}

func TestValuesThatTheKernelMakes(t *testing.T) {
	got, want := make([]int, numMade), make([]int, numMade)
	//omp:target teams distribute parallel for
	for k := range got {
		got[k] = describe(made(k, &counter{k}, list{k}))
	}
	for k := range want {
		want[k] = describe(made(k, &counter{k}, list{k}))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPanicsOfValuesThatTheKernelMakes(t *testing.T) {
	for operation := range numRisks {
		for k := range numMade {
			for _, other := range []int{k, 1} {
				got := outcome(func() (n int) {
					//omp:target map(from: n)
					{
						c := &counter{k}
						n = risk(operation, made(k, c, list{k}), made(other, c, list{k}))
					}
					return n
				})
				c := &counter{k}
				if want := outcome(func() int { return risk(operation, made(k, c, list{k}), made(other, c, list{k})) }); got != want {
					t.Errorf("operation %d on the values %d and %d: got %q, want %q", operation, k, other, got, want)
				}
			}
		}
	}
}

type (
	source   struct{ state int64 }
	source64 struct{ source }
)

func (s *source) Seed(seed int64)  { s.state = seed }
func (s *source) Int63() int64     { s.state = (s.state*48271 + 11) & (1<<63 - 1); return s.state }
func (s *source64) Uint64() uint64 { return uint64(s.Int63()) + 1 }

// rand.New asks whether its source is a Source64.
func random(i int) uint64 {
	return rand.New(&source{int64(i)}).Uint64() ^ rand.New(&source64{source{int64(i)}}).Uint64()
}

func TestAssertionInALibrary(t *testing.T) {
	got := make([]uint64, 9)
	//omp:target teams distribute parallel for
	for i := range got {
		got[i] = random(i)
	}
	for i := range got {
		if want := random(i); got[i] != want {
			t.Errorf("got[%d] = %d, want %d", i, got[i], want)
		}
	}
}
