// Package refused has kernels that cannot be compiled. A comment that starts with "refused"
// has the reason which the error at its line must give.
package refused

import (
	"fmt"
	"iter"

	"github.com/omptarget-go/omptarget/internal/integration/kernels/testdata/refused/deep"
	"github.com/omptarget-go/omptarget/internal/integration/kernels/testdata/refused/padded"
)

func each(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < n && yield(i); i++ {
		}
	}
}

func spawn(f func()) {
	go f() // refused: it calls refused.spawn (refused.go:21), which starts a goroutine
}

func Kernels(out []int, n int, word string) {
	//omp:target
	out[0] = deep.Outer(n) // refused at deep.go:7: it calls deep.Outer (deep.go:4), which calls deep.inner (deep.go:7), which uses a map

	//omp:target
	out[0] = cap(make(chan int, n)) // refused: it uses a channel

	//omp:target
	spawn(func() {})

	//omp:target
	fmt.Println(n) // refused: it calls fmt.Println, which only runs on the host

	//omp:target
	{
		var shared []int
		//omp:parallel
		//omp:critical
		shared = append(shared, n) // refused: it allocates memory that the host or another thread may use afterwards
		out[0] = shared[0]
	}

	//omp:target
	{
		var last string
		//omp:parallel for lastprivate(last)
		for i := range n {
			last = word + word[i:] // refused: it allocates memory that the host or another thread may use afterwards
		}
		out[0] = int(last[0])
	}

	//omp:target
	func() {
		for i := range n {
			defer func() { out[i]++ }() // refused: it defers a call in a loop
		}
	}()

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
	last = nil // refused: it calls count, which calls refused.(counter).count (refused.go:107), which stores a reference in a package variable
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

type noisy int

func (noisy) String() string { return "noise" }

func positive(n int) error {
	if n < 0 {
		return fmt.Errorf("%d is negative", n) // refused: it calls refused.positive (refused.go:130), which calls fmt.Errorf, which only runs on the host
	}
	return nil
}

func ErrorsThatMatter(out []int, n int) {
	//omp:target
	if err := positive(n); err != nil {
		out[0] = len(err.Error())
	}

	//omp:target
	if fmt.Errorf("%v", noisy(n)) != nil { // refused: it calls fmt.Errorf, which only runs on the host
		out[0] = 1
	}
}
