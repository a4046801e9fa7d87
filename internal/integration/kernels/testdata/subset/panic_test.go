package subset

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

func panicOf(t *testing.T, f func()) *target.PanicError {
	t.Helper()
	p, ok := errors.AsType[*target.PanicError](check.Fails(t, f, nil))
	if !ok {
		t.Fatal("the cause is no PanicError")
	}
	return p
}

type (
	shapeError struct{ text string }
	kelvin     float32
)

func (e shapeError) Error() string { return e.text }

var errOwn = errors.New("an error of the package")

func TestAnyPanicArgument(t *testing.T) {
	word := "some text"
	var first target.Source
	launch := func(which int) {
		first = check.Below(4)
		//omp:target
		switch which {
		case 0:
			panic("100% constant")
		case 1:
			panic(which - 8)
		case 2:
			panic(float64(which) / 8)
		case 3:
			panic(word[which:])
		case 4:
			panic("bad " + word + "!")
		case 5:
			panic(fmt.Sprintf("%03d is not %q, %t or %.2f", which, word, which > 0, float32(which)))
		case 6:
			panic(fmt.Errorf("number %d", uint8(which)))
		case 7:
			panic(errors.New("a new error"))
		case 8:
			panic(errOwn)
		case 9:
			panic(shapeError{"wrong shape"})
		case 10:
			panic(kelvin(which))
		case 11:
			panic(io.EOF)
		case 12:
			panic(map[string]int{word: which})
		case 13:
			panic(&node{weight: which})
		case 14:
			panic(fmt.Sprint(which, []int{1}))
		case 15:
			panic(nil)
		}
	}
	for which, want := range []string{"100% constant", "-7", "0.25", "e text", "bad some text!", `005 is not "some text", true or 5.00`,
		"number 6", "a new error", "an error of the package", "wrong shape", "10", "EOF",
		"a value of type map[string]int", "a value of type *subset.node", "a value of type string", "panic called with nil argument"} {
		p := panicOf(t, func() { launch(which) })
		if _, isError := p.Value.(error); !strings.Contains(fmt.Sprint(p.Value), want) || isError != (6 <= which && which <= 9 || which == 11 || which == 15) {
			t.Errorf("case %d panics with the %T %q, want %q", which, p.Value, fmt.Sprint(p.Value), want)
		}
		check.Same(t, "the place", p.Source, target.Source{File: first.File, Line: first.Line + 2*which})
	}
}

func sumTo(n int) int {
	if n == 0 {
		return 0
	}
	return n + sumTo(n-1)
}

func TestEndlessRecursionIsAPanic(t *testing.T) {
	result := make([]int, 1)
	launch := func(n int) {
		//omp:target
		result[0] = sumTo(n)
	}
	check.Fails(t, func() { launch(-1) }, nil, "recursion is too deep")
	launch(20)
	check.List(t, "the sum", result, 210)
}

// Each kernel adds up s, and panics if bad is one of its indices.
var sums = map[string]func(s []int, bad int) int{
	"reduction": func(s []int, bad int) (sum int) {
		//omp:target teams distribute parallel for reduction(+: sum)
		for i := range s {
			sum += s[i] * (i - bad) / (i - bad)
		}
		return sum
	},
	"array reduction": func(s []int, bad int) int {
		var parts [2]int
		//omp:target teams distribute parallel for reduction(+: parts)
		for i := range s {
			parts[i%2] += s[i] * (i - bad) / (i - bad)
		}
		return parts[0] + parts[1]
	},
	"critical": func(s []int, bad int) (sum int) {
		//omp:target teams distribute parallel for map(sum) num_teams(3) num_threads(7)
		for i := range s {
			//omp:critical
			sum += s[i] * (i - bad) / (i - bad)
		}
		return sum
	},
	"barrier": func(s []int, bad int) (sum int) {
		//omp:target map(sum)
		{
			//omp:parallel num_threads(5)
			{
				//omp:for reduction(+: sum)
				for i := range s {
					sum += s[i] * (i - bad) / (i - bad)
				}
				//omp:barrier
			}
		}
		return sum
	},
}

func TestDeviceStaysUsableAfterAPanic(t *testing.T) {
	check.Clean(t)
	s := check.Count(0, n)
	for name, sum := range sums {
		for _, bad := range []int{0, n / 2, n - 1} {
			check.Fails(t, func() { sum(s, bad) }, nil, "integer divide by zero")
			check.Same(t, name, sum(s, -1), n*(n-1)/2)
		}
	}
}

func TestConcurrentLaunchesOfOneReducingKernel(t *testing.T) {
	check.Clean(t)
	var all sync.WaitGroup
	for name, sum := range sums {
		for first := range 6 {
			all.Go(func() {
				for round := range 4 {
					length := n + 300*round
					s := check.Count(first, length)
					if first == round && check.Recovered(func() { sum(s, 5) }) == nil {
						t.Errorf("%s does not panic", name)
					}
					check.Same(t, name, sum(s, -1), first*length+length*(length-1)/2)
				}
			})
		}
	}
	all.Wait()
}

var stray = flag.Bool("stray", false, "let a kernel read the host's memory, which may ruin a GPU")

var onHost int

func TestStandInFaultsAtHostMemory(t *testing.T) {
	if !*stray {
		t.Skip("it needs -stray")
	}
	address, got := uintptr(unsafe.Pointer(&onHost)), make([]int, 1)
	err := check.Fails(t, func() {
		//omp:target
		got[0] = **(**int)(unsafe.Pointer(&address))
	}, nil)
	if _, panicked := errors.AsType[*target.PanicError](err); panicked {
		t.Errorf("got %v, want a fault of the device", err)
	}
}
