package lang

import (
	"slices"
	"sort"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
)

type setter interface{ set(int) }

type slot struct{ value int }

func (s *slot) set(n int) { s.value = n }

type slots []int

func (s slots) set(n int) { s[0] = n }

func tail(s []int) []int { return s[1:] }

func setAny[S setter](s S, n int) { s.set(n) }

func deeply(s []int, depth int) {
	if depth == 0 {
		s[0] = 1
		return
	}
	deeply(s, depth-1)
}

// Each kernel has one way to write, so that no other can make up for it.
func TestIndirectWritesAreCopiedBack(t *testing.T) {
	check.Clean(t)
	for name, write := range map[string]func(s []int){
		"a callee": func(s []int) {
			//omp:target
			fill(s[:1], 1)
		},
		"recursion": func(s []int) {
			//omp:target
			deeply(s, 3)
		},
		"an alias": func(s []int) {
			//omp:target
			{
				alias := s
				alias[0] = 1
			}
		},
		"a pointer": func(s []int) {
			//omp:target
			{
				p := &s[0]
				*p = 1
			}
		},
		"copy": func(s []int) {
			//omp:target
			copy(s, []int{1})
		},
		"append": func(s []int) {
			//omp:target
			_ = append(s[:0], 1)
		},
		"a local struct": func(s []int) {
			//omp:target
			{
				h := struct{ s []int }{s}
				h.s[0] = 1
			}
		},
		"a local slice of slices": func(s []int) {
			//omp:target
			{
				for _, row := range [][]int{s} {
					row[0] = 1
				}
			}
		},
		"a late alias": func(s []int) {
			//omp:target
			{
				var a, b []int
				for range 2 {
					if a, b = b, s; a != nil {
						a[0] = 1
					}
				}
			}
		},
		"a closure": func(s []int) {
			//omp:target
			func(s []int) { s[0] = 1 }(s)
		},
		"a func value": func(s []int) {
			//omp:target
			{
				f := fill
				f(s[:1], 1)
			}
		},
		"a conversion": func(s []int) {
			//omp:target
			slots(s).set(1)
		},
		"a method value": func(s []int) {
			//omp:target
			{
				f := slots(s).set
				f(1)
			}
		},
		"an array pointer": func(s []int) {
			//omp:target
			(*[1]int)(s)[0] = 1
		},
		"an interface": func(s []int) {
			//omp:target
			{
				var to setter = slots(s)
				to.set(1)
			}
		},
		"a type parameter": func(s []int) {
			//omp:target
			setAny(slots(s), 1)
		},
		"a type assertion": func(s []int) {
			//omp:target
			any(s).([]int)[0] = 1
		},
		"a local map": func(s []int) {
			//omp:target
			map[int][]int{0: s}[0][0] = 1
		},
		"a local channel": func(s []int) {
			//omp:target
			{
				c := make(chan []int, 1)
				c <- s
				(<-c)[0] = 1
			}
		},
		"a range clause": func(s []int) {
			//omp:target
			{
				for s[0] = range 2 {
				}
			}
		},
		"a deferred call": func(s []int) {
			//omp:target
			func() { defer fill(s[:1], 1) }()
		},
		"sort": func(s []int) {
			//omp:target
			sort.Ints(s)
		},
		"slices": func(s []int) {
			//omp:target
			slices.Reverse(s)
		},
	} {
		s := []int{9, 1}
		write(s)
		check.Same(t, "written through "+name, s[0], 1)
	}

	a, b, c, d := []int{9, 9}, []int{9}, &struct{ slot }{}, struct{ array [2]int }{}
	//omp:target
	{
		tail(a)[0] = 1
		clear(b)
		c.set(2)
		fill(d.array[:], 3)
	}
	check.List(t, "a result, clear, a promoted method and a sliced array", []int{a[1], b[0], c.value, d.array[1]}, 1, 0, 2, 3)
}
