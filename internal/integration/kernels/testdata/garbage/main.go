// Command garbage has kernels whose garbage, or whose recursion, only Go code can cope with.
package main

import "fmt"

// generations leaves 8 KiB of garbage in each step.
func generations(steps, n int) int {
	row := make([]int, n)
	for range steps {
		next := make([]int, n)
		next[0] = row[0] + 1
		row = next
	}
	return row[0]
}

func depth(n int) int {
	if n == 0 {
		return 0
	}
	return depth(n-1) + len(make([]byte, n%3+1)[:1])
}

type node interface{ depth() int }

type (
	leaf struct{ weights []int }
	link struct{ next node }
)

func (l *leaf) depth() int { return l.weights[0] }
func (l *link) depth() int { return l.next.depth()*3%1001 + 1 }

// chains launches a kernel on a leaf, with which it cannot recurse, and then on a chain for which it gives up.
func chains() {
	sums := make([]int, 4)
	var root node = &leaf{[]int{7}}
	for range 2 {
		//omp:target teams distribute parallel for
		for i := range sums {
			if i != 1 {
				sums[i]++
				sums[i] += root.depth()
			}
		}
		for range 30_000 {
			root = &link{root}
		}
	}
	fmt.Println(sums)
}

func main() {
	out, mapped, total, n := make([]int, 4), make([]int, 4), 0, 1024
	for _, steps := range []int{10, 10_000, 20} { // It runs as native code, gives up, and then stays Go code.
		//omp:target teams distribute parallel for reduction(+: total) map(tofrom: mapped)
		for i := range out {
			out[i]++
			mapped[i]++
			total += generations(steps*i, n)
		}
	}
	fmt.Println(out, mapped, total)

	//omp:target teams distribute parallel for
	for i := range out {
		out[i]++
		out[i] += depth(i * 100_000)
	}
	fmt.Println(out)

	//omp:target data map(tofrom: out)
	{
		//omp:target teams distribute parallel for
		for i := range out { // Its writes could not be undone, so it runs as Go code from the start.
			out[i]++
			out[i] += generations(5000, n)
		}
	}
	fmt.Println(out)
	chains()
}
