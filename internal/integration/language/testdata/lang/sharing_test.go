package lang

import (
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

func TestScalarsAreFirstprivate(t *testing.T) {
	check.Clean(t)
	for _, offload := range []bool{true, false} {
		_ = offload
		n, name, out := 1, "abc", make([]int, 1)
		//omp:target if(offload)
		{
			n++ // warning
			out[0] = n + len(name) + int(name[1])
		}
		check.List(t, "n and out", []int{n, out[0]}, 1, 5+'b')
	}
}

func TestPrivateAndFirstprivate(t *testing.T) {
	check.Clean(t)
	scratch, start, array, point := 7, 10, [2]int{1, 2}, vec{3, 4}
	var onDevice, onHost [3]int
	//omp:target parallel num_threads(3) private(scratch) firstprivate(start, array, point)
	{
		me := target.ThreadNum()
		scratch = me
		start, array[1], point.y = start+me, array[1]+me, point.y+float64(me)
		//omp:barrier
		onDevice[me] = scratch + start + array[1] + int(point.y)
	}
	//omp:parallel num_threads(3) private(scratch) firstprivate(start, array, point) shared(onHost)
	{
		me := target.ThreadNum()
		scratch = me
		start, array[1], point.y = start+me, array[1]+me, point.y+float64(me)
		//omp:barrier
		onHost[me] = scratch + start + array[1] + int(point.y)
	}
	check.List(t, "results", [][3]int{onDevice, onHost}, [3]int{16, 20, 24}, [3]int{16, 20, 24})
	check.List(t, "the originals", []int{scratch, start, array[1], int(point.y)}, 7, 10, 2, 4)
}

func TestPrivateSlices(t *testing.T) {
	check.Clean(t)
	scratch, start, out := []int{7, 7, 7}, []int{10, 20}, make([]int, 3)
	//omp:target parallel num_threads(3) private(scratch) firstprivate(start)
	{
		me := target.ThreadNum()
		scratch[2] = me
		start[1] += me
		//omp:barrier
		out[me] = 100*len(scratch) + scratch[2] + start[1]
	}
	check.List(t, "on the device", out, 320, 322, 324)
	//omp:parallel for num_threads(3) private(scratch) firstprivate(start)
	for i := range out {
		scratch[0] = i
		start[0] += scratch[0]
		out[i] = start[0]
	}
	check.List(t, "on the host", out, 10, 11, 12)
	//omp:target private(scratch) firstprivate(start)
	{
		scratch[1], start[0] = 1, start[0]+1
		out[0] = scratch[1] + start[0]
	}
	check.Same(t, "in a bare target", out[0], 12)
	check.Same(t, "the originals", [][]int{scratch, start}, [][]int{{7, 7, 7}, {10, 20}})
}

func TestFirstprivateIgnoresTheDevicesCopy(t *testing.T) {
	check.Clean(t)
	s, n, got := []int{1}, 1, make([]int, 2)
	//omp:target data map(to: s, n)
	{
		s[0], n = 2, 2
		//omp:target firstprivate(s)
		got[0], got[1] = s[0], n
	}
	check.List(t, "got", got, 2, 2)
}

func TestTeamsShareWithTheirThreads(t *testing.T) {
	check.Clean(t)
	count, out := 10, make([]int, 2)
	//omp:target teams num_teams(2) firstprivate(count)
	{
		//omp:parallel num_threads(3) shared(count)
		//omp:atomic
		count += target.TeamNum() + 1
		out[target.TeamNum()] = count
	}
	check.List(t, "out", out, 13, 16)
}

func TestPrivateOnInnerConstructs(t *testing.T) {
	check.Clean(t)
	base, scratch, out := 100, 5, make([]int, 5)
	//omp:target parallel num_threads(2) map(base, scratch)
	{
		//omp:for firstprivate(base) private(scratch) schedule(static)
		for i := range 4 {
			base++
			scratch = base
			out[i] = scratch
		}
		//omp:single firstprivate(base) private(scratch)
		{
			base, scratch = base*2, 1
			out[4] = base + scratch
		}
	}
	check.List(t, "out", out, 101, 102, 101, 102, 201)
	check.List(t, "the originals", []int{base, scratch}, 100, 5)
}

func TestLastprivate(t *testing.T) {
	check.Clean(t)
	last, pair, slice := 0, [2]int{}, make([]int, 2)
	//omp:target teams distribute parallel for num_teams(3) num_threads(4) lastprivate(last, pair, slice)
	for i := 20; i > 3; i -= 4 {
		last, pair = i, [2]int{i, -i}
		slice[0], slice[1] = i+1, i+2
	}
	check.List(t, "more threads than iterations", []int{last, pair[1], slice[0], slice[1]}, 4, -4, 5, 6)

	//omp:parallel for collapse(2) num_threads(3) schedule(dynamic, 2) lastprivate(last)
	for i := range 3 {
		for j := range 3 {
			last = 10*i + j
			if j == 2 {
				continue
			}
			last = -1
		}
	}
	check.Same(t, "collapsed, in chunks", last, 22)

	//omp:target parallel for num_threads(2) firstprivate(last) lastprivate(last) schedule(static)
	for i := range 6 {
		last += i
	}
	check.Same(t, "also firstprivate", last, 22+3+4+5)

	seen := make([]int, 3)
	//omp:target parallel num_threads(3) map(last)
	{
		//omp:for lastprivate(last)
		for i := range 8 {
			last = i
		}
		seen[target.ThreadNum()] = last
	}
	check.All(t, "after a for", seen, 7)

	//omp:target teams num_teams(3) map(last)
	//omp:distribute lastprivate(last) dist_schedule(static, 1)
	for i := range 5 {
		last = i
	}
	check.Same(t, "of distribute", last, 4)

	//omp:simd lastprivate(last)
	for i := range 3 {
		last = i
	}
	check.Same(t, "of simd", last, 2)
}

func TestFirstprivateValuesThatRefer(t *testing.T) {
	check.Clean(t)
	type cursor struct {
		at    int
		cells []int
	}
	c, p, out := cursor{1, []int{5, 6, 7}}, &vec{1, 2}, make([]int, 2)
	//omp:target parallel num_threads(2) firstprivate(c, p)
	{
		c.at += target.ThreadNum()
		out[target.ThreadNum()] = c.cells[c.at] + int(p.y)
	}
	check.List(t, "results", append(out, c.at), 8, 9, 1)
}

func TestKernelMovesItsOwnPointer(t *testing.T) {
	check.Clean(t)
	head := &node{value: 1, right: &node{value: 2}}
	p := head
	//omp:target firstprivate(p)
	for ; p != nil; p = p.right {
		p.value *= 10
	}
	check.List(t, "values", []int{p.value, head.right.value}, 10, 20)
}

func TestPrivateSliceIsResliced(t *testing.T) {
	check.Clean(t)
	stack, out := make([]int, 4), make([]int, 4)
	//omp:target parallel for num_threads(2) private(stack)
	for i := range out {
		stack = stack[:0]
		for j := range i {
			stack = append(stack, j)
		}
		out[i] = len(stack)
	}
	check.List(t, "out", out, 0, 1, 2, 3)
}
