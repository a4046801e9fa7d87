// Package subset tests what compiled kernels promise beyond the language. It runs once on each form.
package subset

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"sort"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/omptarget-go/omptarget/internal/integration/kernels/testdata/subset/mix"
	"github.com/omptarget-go/omptarget/internal/integration/kernels/testdata/subset/table"
)

const n = 1003

// agree checks that each element is what f gives on the host.
func agree[T comparable](t *testing.T, got []T, f func(i int) T) {
	t.Helper()
	for i := range got {
		if want := f(i); got[i] != want {
			t.Fatalf("element %d is %v, want %v", i, got[i], want)
		}
	}
}

type draws struct {
	raw     uint64
	below   int
	narrow  float32
	uniform float64
	order   [4]uint8
}

func draw(i int) (d draws) {
	r := rand.New(rand.NewPCG(uint64(i), 7))
	d = draws{r.Uint64(), r.IntN(i + 1), r.Float32(), r.Float64(), [4]uint8{0, 1, 2, 3}}
	r.Shuffle(len(d.order), func(a, b int) { d.order[a], d.order[b] = d.order[b], d.order[a] })
	return d
}

func TestRandOnAPCGMadeInTheKernel(t *testing.T) {
	got, normal := make([]draws, n), make([]float64, n)
	//omp:target teams distribute parallel for
	for i := range got {
		got[i] = draw(i)
		normal[i] = rand.New(rand.NewPCG(3, uint64(i))).NormFloat64()
	}
	agree(t, got, draw)
	agree(t, normal, func(i int) float64 { return rand.New(rand.NewPCG(3, uint64(i))).NormFloat64() })
}

func lookup(i int) float64 {
	return float64(table.Lookup(i)) + math.Pow10(i%40-20) + float64(bits.Len8(uint8(i))+utf8.RuneCountInString("größer"[i%6:]))
}

func TestConstantTables(t *testing.T) {
	got := make([]float64, n)
	//omp:target teams distribute parallel for
	for i := range got {
		got[i] = lookup(i)
	}
	agree(t, got, lookup)
}

var factor = 1

type byFactor struct{}

func (byFactor) apply(v int) int { return v * factor }

// The translator does not look into the method, and so does not refuse the variable.
func TestChangedVariableBehindAnInterface(t *testing.T) {
	got := make([]int, n)
	factor = 5
	//omp:target teams distribute parallel for
	for i := range got {
		var f interface{ apply(int) int } = byFactor{}
		got[i] = f.apply(i)
	}
	agree(t, got, byFactor{}.apply)
}

func TestGoBodyStandsForAssembly(t *testing.T) {
	got := make([]uint64, n)
	//omp:target teams distribute parallel for
	for i := range got {
		got[i] = mix.Mix(uint64(i)<<50, mix.Salt()+mix.Seed())
	}
	agree(t, got, func(i int) uint64 { return mix.Mix(uint64(i)<<50, mix.Salt()+mix.Seed()) })
}

func helped(i int) complex128 {
	s := []int{i % 7, i % 5, 3, i % 11}
	var b [8]byte
	binary.BigEndian.PutUint64(b[:], uint64(i)*0x9e3779b97f4a7c15)
	slices.Reverse(s)
	place, _ := slices.BinarySearch([]int{1, 10, 100}, i)
	root := sort.Search(100, func(r int) bool { return r*r >= i })
	whole := slices.Max(s) + slices.Index(s, 3) + place + root + cmp.Or(s[0], s[3]) + int(binary.LittleEndian.Uint16(b[2:]))
	return cmplx.Conj(complex(float64(whole), 1))
}

func TestSmallFunctionsOfTheStandardLibrary(t *testing.T) {
	got := make([]complex128, n)
	//omp:target teams distribute parallel for
	for i := range got {
		got[i] = helped(i)
	}
	agree(t, got, helped)
}

func TestSyncAtomic(t *testing.T) {
	type counters struct {
		sum, most    int64
		ones, zeros  uint32
		last, stored uint64
	}
	c, tickets, handed := &counters{zeros: math.MaxUint32}, make([]int32, n), make([]uint64, n)
	next := make([]int32, 1)
	//omp:target teams distribute parallel for
	for i := range n {
		tickets[i] = atomic.AddInt32(&next[0], 1)
		atomic.AddInt64(&c.sum, -int64(i))
		atomic.OrUint32(&c.ones, 1<<(i%20))
		atomic.AndUint32(&c.zeros, ^uint32(1<<(i%20)))
		atomic.StoreUint64(&c.stored, 9)
		handed[i] = atomic.SwapUint64(&c.last, uint64(i+1))
		for {
			if old := atomic.LoadInt64(&c.most); old >= int64(i) || atomic.CompareAndSwapInt64(&c.most, old, int64(i)) {
				break
			}
		}
	}
	slices.Sort(tickets)
	agree(t, tickets, func(i int) int32 { return int32(i + 1) })
	agree(t, slices.Sorted(slices.Values(append(handed, c.last))), func(i int) uint64 { return uint64(i) })
	if want := (counters{-n * (n - 1) / 2, n - 1, 1<<20 - 1, 0xfff << 20, c.last, 9}); *c != want {
		t.Errorf("got %+v, want %+v", *c, want)
	}
}

func TestAtomicTypes(t *testing.T) {
	bins, seen := make([]atomic.Int64, 5), new(atomic.Bool)
	//omp:target teams distribute parallel for
	for i := range 1000 {
		if bins[i%5].Add(2) == 400 {
			seen.Store(true)
		}
	}
	for i := range bins {
		if bins[i].Load() != 400 || !seen.Load() {
			t.Errorf("bin %d has %d, want 400; some thread saw that: %t", i, bins[i].Load(), seen.Load())
		}
	}
}

type node struct {
	weight      int
	left, right *node
}

func (n *node) total() int {
	if n == nil {
		return 0
	}
	return n.weight + n.left.total() + n.right.total()
}

func isEven(n int) bool { return n == 0 || isOdd(n-1) }
func isOdd(n int) bool  { return n != 0 && isEven(n-1) }

func TestRecursion(t *testing.T) {
	nodes := make([]node, 31)
	for i := range nodes {
		if nodes[i].weight = i * i; 2*i+2 < len(nodes) {
			nodes[i].left, nodes[i].right = &nodes[2*i+1], &nodes[2*i+2]
		}
	}
	totals, even := make([]int, len(nodes)), make([]bool, len(nodes))
	//omp:target teams distribute parallel for map(to: nodes)
	for i := range nodes {
		totals[i], even[i] = nodes[i].total(), isEven(i)
	}
	agree(t, totals, func(i int) int { return nodes[i].total() })
	agree(t, even, func(i int) bool { return i%2 == 0 })
}
