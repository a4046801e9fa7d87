package lang

import (
	"fmt"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

func TestTileChangesTheOrder(t *testing.T) {
	check.Clean(t)
	height, width := 3, 5
	var order []int
	//omp:tile sizes(2, 3)
	for i := range height {
		for j := 2*width - 2; j >= 0; j -= 2 {
			order = append(order, 10*i+j)
		}
	}
	check.List(t, "the order on the host", order, 8, 6, 4, 18, 16, 14, 2, 0, 12, 10, 28, 26, 24, 22, 20)

	var times [4][6]int
	//omp:target
	{
		now := 0
		//omp:tile sizes(1, 2)
		//omp:tile sizes(2, 2)
		for i := range times {
			for j := range times[i] {
				times[i][j] = now
				now++
			}
		}
	}
	check.Same(t, "the order in a kernel", times, [4][6]int{{0, 1, 4, 5, 8, 9}, {2, 3, 6, 7, 10, 11}, {12, 13, 16, 17, 20, 21}, {14, 15, 18, 19, 22, 23}})
}

func TestThreadsDivideTiles(t *testing.T) {
	check.Clean(t)
	const size = 4
	for _, c := range [][2]int{{10, 7}, {8, 8}, {1, 3}, {0, 5}, {5, 0}} {
		height, width := c[0], c[1]
		var counts, owners, wantOwners, rows pairCounts
		sum, last, wantLast := 0, -1, -1
		//omp:target teams distribute parallel for collapse(2) reduction(+: sum) lastprivate(last)
		//omp:tile sizes(size, size)
		for i := range height {
			for j := range width {
				last = 100*i + j
				if i == j {
					continue
				}
				counts[i][j]++
				sum++
			}
		}
		//omp:parallel for collapse(4) num_threads(3) schedule(static, 1)
		//omp:tile sizes(size, size)
		for i := range height {
			for j := range width {
				owners[i][j] = int32(target.ThreadNum())
			}
		}
		//omp:target teams distribute parallel for collapse(2)
		for i := range height {
			//omp:unroll partial(3)
			for j := range width {
				rows[i][j]++
			}
		}
		for k := range height * width {
			i, j := k/width, k%width
			wantOwners[i][j], wantLast = int32((i/size*((width+size-1)/size)+j/size)%3), 100*i+j
		}
		check.Same(t, fmt.Sprint("the visits of ", c), counts, pairsWhere(func(i, j int) bool { return i < height && j < width && i != j }))
		check.Same(t, fmt.Sprint("the unrolled visits of ", c), rows, pairsWhere(func(i, j int) bool { return i < height && j < width }))
		check.Same(t, fmt.Sprint("the threads of ", c), owners, wantOwners)
		check.List(t, fmt.Sprint("the results of ", c), []int{sum, last}, height*width-min(height, width), wantLast)
	}
}

func TestUnrollKeepsTheOrder(t *testing.T) {
	check.Clean(t)
	digits := func(n int) (got [5]int) {
		values := check.Count(1, n)
		//omp:target
		{
			//omp:unroll partial(3)
		next:
			for _, v := range values {
				for range 2 {
					if v == 2 {
						continue next
					}
				}
				got[0] = 10*got[0] + v
			}
			//omp:unroll full
			for i := uint8(9); i > 2; i -= 3 {
				//omp:unroll
				for range 2 {
					got[1] = 10*got[1] + int(i)
				}
			}
			//omp:unroll
			for i := 1; i <= n; i++ {
				got[2] = 10*got[2] + i
			}
			//omp:unroll partial
			//omp:tile sizes(2)
			for i := range n {
				got[3] = 10*got[3] + i + 1
			}
			//omp:unroll full
			for range 0 {
				got[4]++
			}
		}
		return got
	}
	check.Same(t, "the digits of 9", digits(9), [5]int{13456789, 996633, 123456789, 123456789, 0})
	check.Same(t, "the digits of 2", digits(2), [5]int{1, 996633, 12, 12, 0})
	check.Same(t, "the digits of 0", digits(0), [5]int{0, 996633, 0, 0, 0})
}

func TestUnrollFollowsGoInAnyLoop(t *testing.T) {
	queue := []int{3}
	//omp:unroll partial(2)
	for i := 0; i < len(queue); i++ {
		if queue[i] > 0 {
			queue = append(queue, queue[i]-1)
		}
	}
	check.List(t, "the queue", queue, 3, 2, 1, 0)

	limits, runs := []int{9}, 0
	alias := limits
	//omp:unroll partial(4)
	for i := 0; i < limits[0]; i++ {
		alias[0]--
		runs++
	}
	check.Same(t, "the runs", runs, 5)

	var closures []func() int
	//omp:unroll full
	for i := range 3 {
		closures = append(closures, func() int { return i })
	}
	check.List(t, "the closures", []int{closures[0](), closures[2]()}, 0, 2)

	found := 0
	//omp:unroll partial(2)
	for i, v := range queue {
		if found = i; v == 1 {
			break
		}
	}
	check.Same(t, "the index", found, 2)

	//omp:unroll full
	for range 3 {
	again:
		if found++; found%2 == 1 {
			goto again
		}
	}
	check.Same(t, "the count", found, 8)
}

func TestKernelCallsClosuresOfAnUnrolledLoop(t *testing.T) {
	check.Clean(t)
	var terms [3]func(int8) uint16
	//omp:unroll full
	for i := range terms {
		terms[i] = func(x int8) uint16 { return uint16(i) + uint16(x) }
	}
	var got [3]uint16
	//omp:target teams distribute parallel for
	for i := range got {
		got[i] = terms[i](10)
	}
	check.Same(t, "the results", got, [3]uint16{10, 11, 12})
}
