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
}
