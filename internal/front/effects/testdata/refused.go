// Kernels that cannot work on a device, and some that only look like them.
package p

import (
	"bytes"
	"container/heap"
	"math/big"
	"math/rand/v2"
	"slices"
	"sort"
	"sync"
	"unsafe"
)

type server struct {
	n       int
	data    []int
	name    string
	next    *server
	cache   map[int]int
	done    chan int
	hook    func()
	boxed   any
	raw     unsafe.Pointer
	mu      sync.Mutex
	wg      *sync.WaitGroup
	scratch []int `omp:"-"`
}

func (s *server) grow()     { s.data = append(s.data, 1) }
func (s *server) size() int { return len(s.cache) }

var deviceRows [][]int

// Refused: ^a kernel cannot store into s.data, which is mapped and holds a pointer, slice or string: the store would not be copied back$
func storesSlice(s *server) { s.data = s.data[1:] }

// Refused: cannot store into s.name,
func storesString(s *server) { s.name += "x" }

// Refused: cannot store into s.next,
func storesNil(s *server) { s.next = nil }

// Refused: cannot store into s\[i\],
func storesStruct(s []server) { s[0] = server{} }

// Refused: cannot store into rows\[i\],
func copiesHeaders(rows [][]int) { copy(rows, rows[1:]) }

// Refused: cannot store into rows\[i\],
func clearsHeaders(rows [][]int) { clear(rows) }

// Refused: cannot store into rows\[i\],
func appendsInPlace(rows [][]int) { _ = append(rows[:0], nil) }

// Refused: cannot store into names\[i\],
func sortsStrings(names []string) { slices.Sort(names) }

// Refused: cannot store into deviceRows\[i\],
func storesIntoDeviceVariable() { deviceRows[0] = nil }

// Refused: s.data
func storesInCallee(s *server) { s.grow() }

// Refused: s.data
func storesThroughMethodValue(s *server) {
	grow := s.grow
	grow()
}

// Refused: s.data
func storesThroughMethodExpression(s *server) { (*server).grow(s) }

// Refused: s.data
func storesThroughInterface(s *server) {
	var g interface{ grow() } = s
	g.grow()
}

// Refused: ^(a kernel cannot store into )?sum\b
func storesInBigInt(sum *big.Int) { sum.Add(sum, big.NewInt(1)) }

// Refused: ^(a kernel cannot store into )?out\b
func storesInBuffer(out *bytes.Buffer) { out.WriteByte(1) }

type queue struct{ sort.IntSlice }

func (q *queue) Push(v any) { q.IntSlice = append(q.IntSlice, v.(int)) }
func (q *queue) Pop() any   { return nil }

// Refused: ^(a kernel cannot store into )?q\b
func storesThroughLibrary(q *queue) { heap.Push(q, 1) }

// Refused: ^s.cache is a map and stays on the host, so a kernel cannot use it$
func usesMap(s *server) { _ = s.cache[0] }

// Refused: ^m is a map
func rangesOverMap(m map[int]int) {
	for range m {
	}
}

// Refused: ^s.cache is a map
func usesMapOfACopy(s *server) {
	c := *s
	_ = len(c.cache)
}

// Refused: s.cache is a map
func usesMapThroughInterface(s *server) {
	var v interface{ size() int } = s
	v.size()
}

// Refused: ^s.done is a channel
func usesChannel(s *server) { s.done <- 1 }

// Refused: ^s.hook is a func
func usesFunc(s *server) { s.hook() }

// Refused: ^s.boxed is an interface
func usesInterface(s *server) { _ = s.boxed != nil }

// Refused: ^s.raw is an unsafe.Pointer
func usesUnsafePointer(s *server) { _ = s.raw }

// Refused: ^s.mu is a sync.Mutex
func usesLock(s *server) { s.mu.Lock() }

// Refused: ^s.wg is a sync.WaitGroup
func usesPointerToLock(s *server) { s.wg.Done() }

// Refused: ^s.scratch is tagged omp:"-"
func usesExcludedField(s *server) { s.scratch[0] = 1 }

// Refused: ^r holds an interface, which stays on the host, so a kernel cannot call its methods$
func usesGenerator(r *rand.Rand) { r.Int() }

// Finds: s reads data writes n
func leavesTheRestAlone(s *server) { s.n = len(s.data) }

// At least: s reads data; x reads .
func storesIntoCopies(s *server, x []int) {
	c := *s
	c.grow()
	x = x[1:]
}

// Finds: x writes .
func ownMapAndLock(x []int) {
	s := server{cache: map[int]int{}}
	s.mu.Lock()
	x[0] = s.size() + rand.New(rand.NewPCG(1, 2)).Int()
}
