// Package refused has kernels that cannot be compiled. A comment that starts with "refused"
// has the reason which the error at its line must give.
package refused

import (
	"fmt"
	"iter"
	"strings"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/integration/kernels/testdata/refused/deep"
	"github.com/omptarget-go/omptarget/internal/integration/kernels/testdata/refused/padded"
)

type link struct{ next *link }

func grow(s []int) []int {
	return append(s, 1) // refused: it calls refused.grow (refused.go:18), which may allocate, in append
}

func each(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < n && yield(i); i++ {
		}
	}
}

func spawn(f func()) {
	go f() // refused: it calls refused.spawn (refused.go:29), which starts a goroutine
}

func Kernels(out []int, n int, word string) {
	//omp:target
	out[0] = len(make([]int, n)) // refused: it allocates a slice whose length is no constant

	//omp:target
	out[0] = len(grow([]int{n}))

	//omp:target
	out[0] = len(word + word) // refused: it allocates a string

	//omp:target
	out[0] = len([]rune(word)) // refused: it allocates, to convert string to []rune

	//omp:target
	out[0] = deep.Outer(n) // refused at deep.go:7: it calls deep.Outer (deep.go:4), which calls deep.inner (deep.go:7), which uses a map

	//omp:target
	out[0] = cap(make(chan int, n)) // refused: it uses a channel

	//omp:target
	spawn(func() {})

	//omp:target
	fmt.Println(n) // refused: it calls fmt.Println, which only runs on the host

	//omp:target
	out[0] = len(strings.Repeat(word, n)) // refused: it calls strings.Repeat, which

	//omp:target
	{
		var head *link
		for range n {
			head = &link{head} // refused: it allocates memory that may outlive its call or its loop's iteration
		}
		for ; head != nil; head = head.next {
			out[0]++
		}
	}

	//omp:target
	{
		var kept [2]*int
		i := 0
		if n > 5 {
			goto count
		}
	again:
		kept[i%2] = new(i) // refused: it allocates memory that may outlive its call or its loop's iteration
	count:
		if i++; i < n {
			goto again
		}
		out[0] = *kept[0] - *kept[1]
	}

	//omp:target
	func() {
		for i := range n {
			defer func() { out[i]++ }() // refused: it defers a call in a loop
		}
	}()

	//omp:target
	{
		var large [1 << 18]int // refused: it has more than
		large[n] = n
		out[0] = large[out[1]]
	}

	//omp:target
	//omp:critical (a)
	//omp:critical (b)
	//omp:critical (c)
	//omp:critical (d)
	//omp:critical (e)
	//omp:critical (f)
	//omp:critical (g)
	//omp:critical (h)
	//omp:critical (i)
	//omp:critical (j) // refused: it nests more than 9 critical sections
	out[0]++

	//omp:target
	out[0] = made(n) // refused: it uses a func value that only the host has, in

	//omp:target
	interface{ count() }(counter{}).count()

	// What cannot be reached is no reason.
	//omp:target
	out[0] = mixed.number

	//omp:target
	for i := range each(n) {
		if len(word) < 0 && false {
			fmt.Println(i)
		}
		out[i] = i
	}
}

var (
	made  = adder(1)
	mixed = struct {
		number int
		f      func(int) int
	}{made(1), made}
)

func adder(k int) func(int) int { return func(v int) int { return v + k } }

var last *int

type counter struct{}

func (counter) count() {
	last = nil // refused: it calls count, which calls refused.(counter).count (refused.go:148), which stores a reference in a package variable
}

func ThroughUintptr(out []int, n int) {
	//omp:target
	{
		var kept [2]*int
		for i := range n {
			pair := &[2]int{1: i} // refused: it allocates memory that may outlive its call or its loop's iteration
			kept[i%2] = (*int)(unsafe.Pointer(uintptr(unsafe.Pointer(pair)) + 8))
		}
		out[0] = *kept[0] - *kept[1]
	}
}

func OtherLayout(cells []padded.Cell) {
	//omp:target
	cells[0].Value = padded.Twice(cells[1].Value) // refused at padded_amd64.go:5: it calls padded.Twice (padded_amd64.go:5), which has no Go source
}

func NeedsTheHost(names []string, counts map[int]int) {
	//omp:target
	{
		names[0] = "set" // refused: it stores a string in names[i]; store numbers there instead
		counts[0]++      // refused: it uses counts, which is a map; take what the kernel needs out of it
		counts[1]++
	}
}
