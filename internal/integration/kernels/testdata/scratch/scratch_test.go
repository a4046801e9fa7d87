// Package scratch tests kernels that allocate. It runs once on each form.
package scratch

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

var onGPU = os.Getenv("OMPGO_PLUGINS") != "generic"

// agree checks that each element is what f gives on the host.
func agree[T comparable](t *testing.T, got []T, f func(i int) T) {
	t.Helper()
	for i := range got {
		if want := f(i); got[i] != want {
			t.Fatalf("element %d is %v, want %v", i, got[i], want)
		}
	}
}

func hash[S string | []byte](s S) (h int) {
	for i := range len(s) {
		h = h*31 + int(s[i]) + 1
	}
	return h
}

func sum[T int | int32 | uint8](s []T) (h int) {
	for _, x := range s {
		h = h*31 + int(x) + 1
	}
	return h
}

func slicesOf(i int) (r [8]int) {
	made := make([]int, i%7, i%7+i%3)
	r[0] = sum(made[:cap(made)]) // Reused memory must be zero.
	for k := range made {
		made[k] = i + k
	}
	a, b := append(made, 1), append(made, 2) // They share memory if made has room.
	r[1], r[2] = sum(a), sum(b)
	r[3] = sum(append(a[:1], a...))
	var none []struct{}
	for range i {
		none = append(none, struct{}{})
	}
	r[4] = len(none)
	if make([]int, i-i) != nil && append([]int(nil), made[:0]...) == nil {
		r[5] = 1
	}
	rows := make([][]int32, i%5)
	for k := range rows {
		for j := range k + 3 {
			rows[k] = append(rows[k], int32(i*j))
		}
	}
	for _, row := range rows {
		r[6] += sum(row)
	}
	large := append([][40]int(nil), [40]int{39: i}, [40]int{1})
	r[7] = append(large, large[0])[2][39]
	return r
}

func stringsOf(i int, word string) (r [8]int) {
	s := word[:i%len(word)] + "-" + string(rune(i*97)) + word
	bytes, runes := []byte(s), []rune(s)
	bytes[0]++
	copied := string(bytes)
	bytes[0]++
	runes[0] = rune(i*5000 - 9000)
	r[0], r[1], r[2], r[3] = hash(s), hash(copied), hash(string(runes)), hash(append(bytes, word...))
	var grown string
	for k := range i % 20 {
		grown += string(rune('a' + k))
	}
	r[4] = hash(grown)
	if string(bytes[1:]) == s[1:] && string(bytes) > s {
		r[5] = 1
	}
	constant := []byte("constant")
	constant[i%8] = 0
	r[6], r[7] = hash(constant), sum(runes)
	return r
}

type link struct {
	value int
	next  *link
}

type tree struct {
	key         string
	left, right *tree
}

func (t *tree) insert(key string) *tree {
	switch {
	case t == nil:
		return &tree{key: key}
	case key < t.key:
		t.left = t.left.insert(key)
	default:
		t.right = t.right.insert(key)
	}
	return t
}

func (t *tree) text() string {
	if t == nil {
		return "."
	}
	return t.left.text() + t.key + t.right.text()
}

func subsets(n int) [][]int {
	if n == 0 {
		return [][]int{nil}
	}
	all := subsets(n - 1)
	for _, s := range all {
		all = append(all, append(append([]int(nil), s...), n))
	}
	return all
}

type area interface{ area() int }
type square struct{ side int }

func (s square) area() int { return s.side * s.side }

func keepsAndPanics(keep *[]int, n int) {
	*keep = append(make([]int, n), n)
	if n > 0 {
		keepsAndPanics(keep, n-1)
	}
	_ = (*keep)[n+1]
}

func recovered(keep *[]int, n int) {
	defer func() { _ = recover() }()
	keepsAndPanics(keep, n)
}

func survivorsOf(i int, word string) (r [9]int) {
	var list *link
	var funcs []func() int
	var shapes []area
	for k := range i % 9 {
		list = &link{k + i, list}
		funcs = append(funcs, func() int { k++; return k })
		shapes = append(shapes, square{k})
	}
	for k := 0; list != nil; list, k = list.next, k+1 {
		r[0] = r[0]*7 + list.value + funcs[k]() + funcs[0]() + shapes[k].area()
	}
	var root *tree
	for k := range i % 6 {
		root = root.insert(word[(i+k*k)%len(word):])
	}
	r[1] = hash(root.text())
	for _, s := range subsets(i % 4) {
		r[2] = r[2]*3 + sum(s)
	}
	var path []int
	var visit func(depth int)
	visit = func(depth int) {
		path = append(path, int(word[depth]))
		if depth < i%4 {
			visit(depth + 1)
			visit(depth + 1)
		}
	}
	visit(0)
	r[3] = sum(path)
	var kept [2]*int
	for k := range i%5 + 2 {
		pair := &[2]int{1: k}
		kept[k%2] = (*int)(unsafe.Pointer(uintptr(unsafe.Pointer(pair)) + 8))
	}
	r[4] = *kept[0] - *kept[1]
	row := []int{1}
	for range i % 12 {
		scribble := make([]int, len(row)+5)
		next := make([]int, len(row)+1)
		for k, x := range row {
			next[k], next[k+1], scribble[k] = next[k]+x, x, -1
		}
		row, r[6] = next, r[6]+sum(scribble)
	}
	r[5] = sum(row)
	var last []int
	for k := range 3 {
		r[7] += sum(append(make([]int, k+i%2), -1)) + sum(last)
		recovered(&last, k)
	}
	r[8] = throughGoto(i%6 + 2)
	return r
}

func throughGoto(n int) int {
	kept, i := [2]*int{&n, &n}, 0
	if n > 5 {
		goto count
	}
again:
	kept[i%2] = new(i)
count:
	if i++; i < n {
		goto again
	}
	return *kept[0] - *kept[1]
}

func TestResultsAreGos(t *testing.T) {
	const n = 300
	word := "größer \xff als"
	a, b, c := make([][8]int, n), make([][8]int, n), make([][9]int, n)
	//omp:target teams distribute parallel for num_teams(2) num_threads(3)
	for i := range n {
		a[i], b[i], c[i] = slicesOf(i), stringsOf(i, word), survivorsOf(i, word)
	}
	agree(t, a, slicesOf)
	agree(t, b, func(i int) [8]int { return stringsOf(i, word) })
	agree(t, c, func(i int) [9]int { return survivorsOf(i, word) })
}

// capacities is not inlined and returns its slices, so that gc puts them on the heap.
//
//go:noinline
func capacities(i int) (b []byte, w [][3]int, p []*int) {
	b, w, p = make([]byte, i*i/30), make([][3]int, i), make([]*int, i)
	return append(b, make([]byte, i%50+1)...), append(w, [3]int{}), append(p, nil, nil)
}

func TestAppendGrowsAsWithGC(t *testing.T) {
	caps := func(i int) [3]int { b, w, p := capacities(i); return [3]int{cap(b), cap(w), cap(p)} }
	got := make([][3]int, 330)
	//omp:target teams distribute parallel for
	for i := range got {
		b, w, p := capacities(i)
		got[i] = [3]int{cap(b), cap(w), cap(p)}
	}
	agree(t, got, caps)
}

func descend(depth, n int) int {
	s := make([]int, n)
	if s[n-1] = depth; depth > 0 {
		s[0] = descend(depth-1, n) + descend(depth-1, n)
	}
	return s[0] + s[n-1]
}

// Without the releases, each of these loops and the recursion would use up a GPU thread's arena.
func TestMemoryIsReleased(t *testing.T) {
	var got [3]int
	n := 200
	//omp:target
	{
		var buffer []int
		for i := range 1000 {
			before := make([]int, n+i%2)
			buffer = append(buffer[:0], before[:i%n]...)
			after := make([]int, n+i%3)
			for k := range after {
				after[k] = 1
			}
			got[0] += sum(buffer) + sum(after)
			for range 50 {
				got[1] += sum(make([]int, n+i%2)[:1])
			}
		}
		got[2] = descend(8, n)
	}
	want := [3]int{1: 50 * 1000, 2: descend(8, n)}
	for i := range 1000 {
		ones := make([]int, n+i%3)
		for k := range ones {
			ones[k] = 1
		}
		want[0] += sum(make([]int, i%n)) + sum(ones)
	}
	check.Same(t, "the sums", got, want)
}

func TestBufferOfAThreadAndSharedMemory(t *testing.T) {
	const threads = 4
	got, n := make([]int, 100), 10
	total, counted := 0, 0
	//omp:target map(tofrom: total, counted)
	{
		now, next := make([]int, n), make([]int, n)
		for step := range 3 {
			weights := make([]int, n)
			weights[step] = 1
			//omp:parallel num_threads(threads)
			{
				var buffer []int
				//omp:for reduction(+: counted)
				for i := range got {
					buffer = append(buffer[:0], weights[:i%n]...)
					got[i] += len(buffer) + sum(buffer[:min(len(buffer), 1)])
					counted += len(make([]byte, i))
				}
				//omp:for
				for i := range next {
					next[i] = now[i] + weights[i] + 1
				}
				//omp:critical
				total += len(append(buffer[:0], make([]int, n+step)...))
			}
			now, next = next, now
		}
		total += 1000 * (now[0] + now[n-1])
	}
	agree(t, got, func(i int) int { return 3*(i%n) + 4*min(i%n, 1) })
	check.Same(t, "the totals", [2]int{total, counted}, [2]int{7000 + threads*33, 3 * 4950})
}

func TestLargeMemory(t *testing.T) {
	got, n := make([]int, 4), 3<<20
	//omp:target teams distribute parallel for num_teams(1) num_threads(2)
	for i := range got {
		var fixed [1 << 18]int
		made := make([]int, n)
		fixed[n%1000+i], made[n-1-i] = i, 7
		got[i] = fixed[n%1000+1] + made[n-1] + made[n-2]
	}
	agree(t, got, func(i int) int { return []int{7, 8, 0, 0}[i] })
}

func panicOf(t *testing.T, f func()) string {
	t.Helper()
	p, ok := errors.AsType[*target.PanicError](check.Fails(t, f, nil))
	if !ok {
		t.Fatal("the cause is no PanicError")
	}
	return fmt.Sprint(p.Value)
}

func makeBadly(which, n, m int) int {
	switch which {
	case 0:
		return len(make([]int, n, m))
	case 1:
		return len(make([]int, n, 4))
	}
	return len(make([]struct{}, uint64(n)))
}

func TestBadLengths(t *testing.T) {
	for _, c := range [][3]int{{0, -1, 1}, {0, 2, 1}, {0, 1, -1}, {0, 1, 1 << 60}, {0, 1 << 60, 1 << 60}, {1, 5}, {1, -1}, {2, -1}} {
		which, n, m, out := c[0], c[1], c[2], make([]int, 1)
		got := panicOf(t, func() {
			//omp:target
			out[0] = makeBadly(which, n, m)
		})
		func() {
			defer func() { check.Same(t, fmt.Sprint(c), got, fmt.Sprint(recover())) }()
			makeBadly(which, n, m)
		}()
	}
}

func TestLimit(t *testing.T) {
	out := make([]int, 70)
	launch := func(n int) {
		//omp:target teams distribute parallel for num_teams(1) num_threads(70)
		for i := range out {
			//omp:critical
			{
				s := make([]byte, n*n)
				s[i] = 1
				out[i] += int(s[i%2])
			}
		}
	}
	n, want := 1<<24-1, "there is no memory for"
	if onGPU {
		n, want = 300, "raise OMPGO_GPU_SCRATCH_SIZE"
	}
	if got := panicOf(t, func() { launch(n) }); !strings.Contains(got, want) {
		t.Errorf("the panic is %q, want %q", got, want)
	}
	launch(200)
	agree(t, out, func(i int) int { return min(max(2-i, 0), 1) })
}
