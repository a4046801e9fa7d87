package lang

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/target"
)

// scanSizes are lengths that leave threads without work, end within a group of threads, and need several rounds.
var scanSizes = []int{0, 1, 37, 1500}

func scanInput(n int) []int {
	x := make([]int, n)
	for i := range x {
		x[i] = i*7919%23 - 9
	}
	return x
}

// runningSums returns start plus each prefix of x, from the empty one to all of x.
func runningSums(start int, x []int) []int {
	sums := []int{start}
	for _, v := range x {
		sums = append(sums, sums[len(sums)-1]+v)
	}
	return sums
}

func sameElements[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	check.Same(t, what+": length", len(got), len(want))
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Errorf("%s: element %d of %d is %v, want %v", what, i, len(want), got[i], want[i])
			return
		}
	}
}

func scanOrphaned(x, out []int, sum *int) {
	//omp:for reduction(inscan, +: *sum)
	for i, v := range x {
		*sum += v
		//omp:scan inclusive(*sum)
		out[i] = *sum
	}
}

func scanInPlace[T number](x []T, sum T) T {
	//omp:target teams distribute parallel for simd reduction(inscan, +: sum)
	for i := range x {
		sum = x[i] + sum
		//omp:scan inclusive(sum)
		x[i] = sum
	}
	return sum
}

func TestScanUnderEachConstruct(t *testing.T) {
	check.Clean(t)
	for name, scan := range map[string]func(x, out []int, sum int) int{
		"generic, in place": func(x, out []int, sum int) int {
			copy(out, x)
			return scanInPlace(out, sum)
		},
		"teams alone": func(x, out []int, sum int) int {
			//omp:target map(sum)
			//omp:teams distribute reduction(inscan, +: sum) num_teams(3) thread_limit(1)
			for i := len(x); i > 0; i-- {
				sum += x[len(x)-i]
				//omp:scan inclusive(sum)
				out[len(x)-i] = sum
			}
			return sum
		},
		"one team, nowait": func(x, out []int, sum int) int {
			//omp:target parallel for reduction(inscan, -: sum) num_threads(19) nowait
			for i, v := range x {
				sum -= -v
				//omp:scan inclusive(sum)
				out[i] = sum
			}
			//omp:taskwait
			return sum
		},
		"orphaned in a kernel": func(x, out []int, sum int) int {
			//omp:target map(sum)
			{
				half := len(x) / 2
				scanOrphaned(x[:half], out, &sum)
				//omp:parallel num_threads(5)
				scanOrphaned(x[half:], out[half:], &sum)
			}
			return sum
		},
		"host": func(x, out []int, sum int) int {
			//omp:parallel for reduction(inscan, +: sum) num_threads(3)
			for i, v := range x {
				sum += v
				//omp:scan inclusive(sum)
				out[i] = sum
			}
			return sum
		},
		"twice in a region": func(x, out []int, sum int) int {
			//omp:parallel num_threads(4)
			for _, part := range [][2]int{{0, len(x) / 3}, {len(x) / 3, len(x)}} {
				//omp:for simd reduction(inscan, +: sum) nowait
				for i := part[0]; i < part[1]; i++ {
					sum += x[i]
					//omp:scan inclusive(sum)
					out[i] = sum
				}
			}
			return sum
		},
		"simd": func(x, out []int, sum int) int {
			//omp:simd reduction(inscan, +: sum)
			for i, v := range x {
				sum += v
				//omp:scan inclusive(sum)
				out[i] = sum
			}
			return sum
		},
	} {
		for _, n := range scanSizes {
			x, out := scanInput(n), make([]int, n)
			want := runningSums(100, x)
			check.Same(t, name+": total", scan(x, out, 100), want[n])
			sameElements(t, name, out, want[1:])
		}
	}
}

func TestExclusiveScanInPlace(t *testing.T) {
	check.Clean(t)
	for _, n := range scanSizes {
		x, before, after, sum := scanInput(n), make([]int, n), make([]int, n), 5
		want := runningSums(sum, x)
		//omp:target teams distribute parallel for reduction(inscan, +: sum) num_teams(3) num_threads(2)
		for i := range x {
			old := x[i]
			x[i] = sum
			half := old / 2
			before[i]++
			//omp:scan exclusive(sum)
			sum += half + (old - half)
			after[i]++
		}
		sameElements(t, "x", append(x, sum), want)
		sameElements(t, "runs of each phase", append(before, after...), slices.Repeat([]int{1}, 2*n))
	}
}

func TestScanFilters(t *testing.T) {
	check.Clean(t)
	for _, n := range scanSizes {
		x, kept := scanInput(n), 0
		want := slices.DeleteFunc(slices.Clone(x), func(v int) bool { return v%3 != 0 })
		//omp:target teams distribute parallel for reduction(inscan, +: kept)
		for _, v := range x {
			keep := v%3 == 0
			if keep {
				kept++
			}
			//omp:scan inclusive(kept)
			if keep {
				x[kept-1] = v
			}
		}
		sameElements(t, "kept", x[:kept], want)
	}
}

func TestScanOfTextsFromScratchMemory(t *testing.T) {
	check.Clean(t)
	var want []byte
	for i := range 3000 {
		want = append(strconv.AppendInt(want, int64(i*i), 10), ',')
	}
	text, end := make([]byte, len(want)), 0
	//omp:target teams distribute parallel for reduction(inscan, +: end) num_teams(1) num_threads(2)
	for i := range 3000 {
		item := strconv.Itoa(i*i) + ","
		copy(text[end:], item)
		//omp:scan exclusive(end)
		end += len(item)
	}
	sameElements(t, "text", text[:end], want)
}

func TestScanWithContinue(t *testing.T) {
	check.Clean(t)
	x, got, want := scanInput(300), make([][3]int, 300), make([][3]int, 300)
	sum, wantSum := 0, 0
	for i, v := range x {
		if v%5 != 0 {
			want[i][0] = wantSum + v
		}
		if v%5 != 0 && v%3 != 0 {
			want[i][1] = wantSum
			wantSum += v
		}
	}
	//omp:target teams distribute parallel for reduction(inscan, +: sum)
rows:
	for i, v := range x {
		if v%5 == 0 {
			continue
		}
		const first = 0
		v := v + first
		got[i][first] = sum + v
		for range 2 {
			if v%3 == first {
				continue rows
			}
		}
		got[i][1] = sum
		//omp:scan exclusive(sum)
		sum += v
	}
	sameElements(t, "exclusive", got, want)
	check.Same(t, "sum", sum, wantSum)

	odd, count := make([]int, len(x)), 0
	//omp:target teams distribute parallel for reduction(inscan, +: count)
	for _, v := range x {
		if v%2 == 0 {
			continue
		}
		count++
		//omp:scan inclusive(count)
		odd[count-1] = v
	}
	sameElements(t, "inclusive", odd[:count], slices.DeleteFunc(x, func(v int) bool { return v%2 == 0 }))
}

// An affine is the function x*a + b. Composing two is not commutative.
type affine struct{ a, b uint32 }

func (f affine) then(g affine) affine { return affine{f.a * g.a, f.b*g.a + g.b} }

//omp:declare reduction(then: affine: omp_out = omp_out.then(omp_in)) initializer(omp_priv = affine{1, 0})

type scanState struct {
	product, and, or, xor uint16
	least                 int
	most                  float64
	all, any              bool
	f                     affine
	counts                [2][2]int32
}

func TestScanWithEachOperator(t *testing.T) {
	check.Clean(t)
	const rows, columns = 30, 11
	x := scanInput(rows * columns)
	s := scanState{product: 3, and: 0xfff0, or: 1, xor: 5, least: -3, most: 2.5, all: true, f: affine{7, 9}, counts: [2][2]int32{{4}}}
	want, w := make([]scanState, len(x)), s
	for i, v := range x {
		w.product, w.and, w.or, w.xor = w.product*uint16(v|1), w.and&^(1<<(i/25)), w.or|1<<(i/25), w.xor^uint16(v)
		w.least, w.most, w.all, w.any = min(w.least, v*i), max(w.most, float64(v*i)), w.all && i != 200, w.any || i == 100
		w.f = w.f.then(affine{uint32(v | 1), uint32(i)})
		w.counts[i&1][v&1]++
		want[i] = w
	}
	got := make([]scanState, len(x))
	//omp:target teams distribute parallel for collapse(2) num_teams(2) num_threads(35) \
	//omp:reduction(inscan, *: s.product) reduction(inscan, &: s.and) reduction(inscan, |: s.or) reduction(inscan, ^: s.xor) \
	//omp:reduction(inscan, min: s.least) reduction(inscan, max: s.most) reduction(inscan, &&: s.all) reduction(inscan, ||: s.any) \
	//omp:reduction(inscan, then: s.f) reduction(inscan, +: s.counts)
	for row := range rows {
		for column := range columns {
			i := row*columns + column
			v := x[i]
			s.product *= uint16(v | 1)
			s.and &^= 1 << (i / 25)
			s.or, s.xor = s.or|1<<(i/25), uint16(v)^s.xor
			if v*i < s.least {
				s.least = v * i
			}
			s.most = math.Max(s.most, float64(v*i))
			s.all = s.all && i != 200
			if i == 100 {
				s.any = true
			}
			s.f = s.f.then(affine{uint32(v | 1), uint32(i)})
			s.counts[i&1][v&1]++
			//omp:scan inclusive(s.product, s.and, s.or, s.xor, s.least, s.most, s.all, s.any, s.f, s.counts)
			got[row*columns+column] = scanState{s.product, s.and, s.or, s.xor, s.least, s.most, s.all, s.any, s.f, s.counts}
		}
	}
	sameElements(t, "states", append(got, s), append(want, w))
}

func TestScanBesideOtherClauses(t *testing.T) {
	check.Clean(t)
	x := scanInput(700)
	want, out := runningSums(0, x), make([]int, len(x))
	sum, highest, count, last, scratch := 0, 0, 0, 0, 0
	//omp:target teams distribute parallel for reduction(inscan, +: sum) reduction(max: highest) reduction(+: count) lastprivate(last) private(scratch)
	for i, v := range x {
		scratch = v
		sum += scratch
		count++
		//omp:scan inclusive(sum)
		out[i] = sum - scratch
		highest, last = max(highest, sum), sum+i
	}
	sameElements(t, "out", append(out, sum), want)
	check.Same(t, "the other results", [3]int{highest, count, last}, [3]int{slices.Max(want), len(x), sum + len(x) - 1})
}

func TestScanThatOneThreadMustRun(t *testing.T) {
	check.Clean(t)
	x, out, sum, last := []int{3, 4, 0, 5, 6, 0, 1}, make([]int, 7), 10, 0
	//omp:target teams distribute parallel for reduction(inscan, +: sum) lastprivate(last)
	for i, v := range x {
		sum += v
		if v == 0 {
			sum = 0 // warning: this scan runs in one thread
		}
		//omp:scan inclusive(sum)
		out[i], last = sum, i
	}
	sameElements(t, "out, sum and last", append(out, sum, last), []int{13, 17, 0, 5, 11, 0, 1, 1, 6})
}

func TestScanOfFloatsRepeats(t *testing.T) {
	check.Clean(t)
	var first []float32
	for range 3 {
		out, sum, squares := make([]float32, 900), float32(0), float32(0)
		//omp:target teams distribute parallel for reduction(inscan, +: sum) reduction(+: squares)
		for i := range out {
			sum += 1 / float32(i+1)
			//omp:scan inclusive(sum)
			out[i] = sum
			squares += sum * sum
		}
		check.Same(t, "the total", sum, out[len(out)-1])
		check.Same(t, "its hundredths", int(sum*100), 738)
		if first == nil {
			first = append(out, squares)
		}
		sameElements(t, "sums", append(out, squares), first)
	}
}

// Each record is so large that the CPU needs several rounds too.
func TestScanRunsBothPhasesInEveryThread(t *testing.T) {
	check.Clean(t)
	threads, out, sum := make([][2]int, 400), make([]int, 400), 0
	//omp:target parallel for reduction(inscan, +: sum) num_threads(3)
	for i := range out {
		var large [512]int
		large[i] = target.ThreadNum()
		sum++
		//omp:scan inclusive(sum)
		threads[i], out[i] = [2]int{large[i], target.ThreadNum()}, sum
	}
	for thread := range 3 {
		check.Same(t, "a thread has run both phases", slices.Contains(threads, [2]int{thread, thread}), true)
	}
	sameElements(t, "out", out, runningSums(0, slices.Repeat([]int{1}, 400))[1:])
}

func TestPanicInAScan(t *testing.T) {
	check.Clean(t)
	x, out := scanInput(900), make([]int, 900)
	for _, bad := range [][2]int{{500, -1}, {-1, 0}, {-1, -1}} {
		sum := 0
		scan := func() {
			//omp:target teams distribute parallel for reduction(inscan, +: sum) num_threads(20)
			for i, v := range x {
				if i == bad[0] {
					panic("bad iteration")
				}
				sum += v
				//omp:scan inclusive(sum)
				if i == bad[1] {
					panic("bad iteration")
				}
				out[i] = sum
			}
		}
		if bad != [2]int{-1, -1} {
			check.Fails(t, scan, nil, "bad iteration")
			check.All(t, "out", out, 0)
			check.Same(t, "sum", sum, 0)
			continue
		}
		scan()
		sameElements(t, "after the panics", out, runningSums(0, x)[1:])
	}
}

func TestMasked(t *testing.T) {
	check.Clean(t)
	ran, chosen := make([]int, 4), int8(2)
	//omp:target parallel num_threads(4) default(none) shared(ran, chosen)
	{
		//omp:masked
		ran[target.ThreadNum()] += 1
		//omp:master
		ran[target.ThreadNum()] += 10
		//omp:masked filter(chosen)
		ran[target.ThreadNum()] += 50 * int(chosen)
		//omp:masked filter(4)
		ran[0] = -1
		markInThread(ran, 3)
	}
	sameElements(t, "in a kernel", ran, []int{11, 0, 100, 1000})

	clear(ran)
	threads := 0
	//omp:parallel masked filter(1) num_threads(3) reduction(+: threads)
	threads += target.NumThreads() * target.ThreadNum()
	markInThread(ran, 0)
	markInThread(ran, 1)
	sameElements(t, "on the host", append(ran, threads), []int{1000, 0, 0, 0, 3})
}

func markInThread(ran []int, thread int) {
	//omp:masked filter(thread)
	ran[thread] += 1000
}

func TestDefaultPrivate(t *testing.T) {
	check.Clean(t)
	seen, n, pair := make([]int, 6), 5, [2]int{1, 2}
	//omp:target parallel num_threads(3) default(firstprivate) shared(seen)
	{
		n += target.ThreadNum()
		pair[1] += n
		//omp:barrier
		seen[target.ThreadNum()] = pair[1]
	}
	//omp:parallel num_threads(3) default(private) shared(seen)
	{
		n = target.ThreadNum()
		//omp:barrier
		seen[3+n] = n
	}
	sameElements(t, "seen, and the originals", append(seen, n, pair[1]), []int{7, 8, 9, 0, 1, 2, 5, 2})
}

func TestScanWhoseLastIterationSkipsTheSecondPhase(t *testing.T) {
	x, out, sum, last := []int{1, 2, 3}, make([]int, 3), 0, 0
	//omp:target teams distribute parallel for reduction(inscan, +: sum) lastprivate(last)
	for i := range x {
		last = 10 * x[i]
		if i == 2 {
			continue
		}
		sum += x[i]
		//omp:scan inclusive(sum)
		out[i] = sum + last // warning
	}
	check.List(t, "the results and last", append(out, last), 11, 23, 0, 30)
}
