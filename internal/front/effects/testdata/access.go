// Kernels with the facts about their data, other than its reads and writes.
package p

import (
	"container/list"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"unsafe"
)

type node struct {
	n    int64
	name string
	next *node
}

type result struct {
	value int
	err   error
}

type table struct {
	mu    sync.Mutex
	rows  map[int][]int
	count map[*node]int
	hook  func([]int)
}

func count(p *int64) { atomic.AddInt64(p, 1) }

// Access: a Adds; b Adds; c Synchronises; d Synchronises; e Synchronises
func atomics(a []int64, b *atomic.Int32, c, d, e []int64) {
	count(&a[0])
	_ = b.Add(1)
	println(atomic.AddInt64(&c[0], 1))
	atomic.StoreInt64(&d[0], atomic.LoadInt64(&e[0]))
}

// Access: x Synchronises Reinterprets
func atomicThroughACast(x []float64) {
	atomic.CompareAndSwapUint64((*uint64)(unsafe.Pointer(&x[0])), 0, 1)
}

func isSet(flag *atomic.Bool) bool { return flag.Load() }

// Access: a Synchronises Awaits; b Synchronises Awaits; own Synchronises; polled Synchronises; table Synchronises
func waits(a *atomic.Bool, b, own, polled *int32, table []int32) {
	for !isSet(a) {
	}
	for {
		if atomic.LoadInt32(b) != 0 {
			break
		}
	}
	for !atomic.CompareAndSwapInt32(own, atomic.LoadInt32(own), 1) {
	}
	for i := 0; i < 9 && atomic.LoadInt32(polled) == 0; i++ {
	}
	for j := 0; j < len(table); {
		println(atomic.LoadInt32(&table[j]))
		j++
	}
}

// Access: a Grows; b Reslices; c Grows; d Grows; e Grows Reinterprets; f none; g none
func capacity(a, b, c []int, d [][]byte, e, f []int, g [4]int) {
	_ = cap(a)
	_ = b[:2]
	_ = append(c, 1)
	strconv.AppendInt(d[0], 1, 10)
	_ = unsafe.Slice(&e[0], 9)
	_, _, _ = f[1:], f[1:len(f)], g[:2]
}

// Finds: x writes .
func appendWrites(x []int) { _ = append(x, 1) }

// Access: names Grows Replaces
func appendsAString(names []string) { _ = append(names, "") }

func same(a, b *node) bool { return a == b }

// Access: a Compares; b Compares; c Compares; d Compares; e Compares; f Compares; g none; h none
func comparisons(a, b *node, c []node, d *node, e []*node, f, g *node, h []string) {
	_ = same(a.next, b)
	_ = c[0] == node{}
	_ = map[*node]bool{}[d]
	_ = slices.Contains(e, new(node))
	switch f {
	case new(node):
	}
	_ = g.next == nil || g.n == 0 || h[0] == h[1]
}

// Access: r Replaces; plain none
func overwritesAnError(r, plain []result) {
	r[0] = result{value: 1}
	plain[0].value = 1
}

// Access: out HostOnly; in HostOnly; other none
func storesAnAddress(out []*node, in []node, other []int) {
	local := &node{next: &in[other[0]]}
	out[0] = local
}

// Access: out HostOnly; names HostOnly; unread none
func storesAString(out []node, names []string, unread []node) {
	out[unread[0].n].name = names[0][1:]
}

// Access: out HostOnly; x HostOnly
func writesThroughWhatItStored(out [][]int, x []int) {
	out[0] = x
	out[1][0] = 1
}

// Access: t HostOnly; x none; y none
func usesAMapAndALock(t *table, x, y []int) {
	t.mu.Lock()
	y[0] = t.rows[x[0]][0]
}

// Access: t Compares HostOnly; row HostOnly; key Compares HostOnly
func mapKeepsData(t *table, row []int, key *node) {
	t.rows[0] = row
	_ = t.count[key]
}

// Access: f HostOnly; x none; y HostOnly
func callsAClosure(f func(int) int, x, y []int) { y[0] = f(x[0]) }

// Access: t HostOnly; x Synchronises Grows HostOnly
func lendsToAClosure(t *table, x []int) {
	c := *t
	c.hook(x)
}

// Access: s HostOnly; y HostOnly
func callsAnInterface(s fmt.Stringer, y []int) { y[0] = len(fmt.Sprint(s)) }

// Access: c HostOnly; x HostOnly
func sendsAnAddress(c chan *int, x []int) { c <- &x[0] }

// Access: r HostOnly; n none
func printsAnError(r []result, n []node) { fmt.Println(r[0], n[0]) }

var (
	last    *int
	waiting = list.New()
	spare   sync.Pool
)

type scratch struct{ row []int }

// Access: x HostOnly; y none
func storesInAVariable(x, y []int) { last = &x[y[0]] }

// Access: x HostOnly; y none
func keepsInAList(x, y []int) {
	waiting.PushBack(&x[0])
	waiting.PushBack(y[0])
}

// Access: x HostOnly; counts Adds
func keepsInAPool(x []int, counts []int64) {
	s := spare.Get().(*scratch)
	s.row = x
	atomic.AddInt64(&counts[0], 1)
	spare.Put(s)
}

type (
	walker  struct{ steps []int }
	patient struct{ state string }
	tally   struct{ n *int64 }
)

func (w *walker) step()  { w.steps[0]++ }
func (p *patient) step() { p.state = "ill" }
func (t tally) step()    { count(t.n) }

// Access: xs none
func methodStoresNumbers[T interface{ step() }](xs []T) { xs[0].step() }

// Access: xs Replaces
func methodStoresAString[T interface{ step() }](xs []T) { xs[0].step() }

// Access: xs Adds
func methodCounts[T interface{ step() }](xs []T) { xs[0].step() }

// Access: xs Synchronises Grows Compares Replaces
func MethodOfAnImporter[T interface{ step() }](xs []T) { xs[0].step() }

// Access: dst Replaces; src none
func storesATypeParameter[T any](dst, src []T) { dst[0] = src[0] }

func indirectly[U interface{ step() }](xs []U) { methodStoresAString(xs) }

func instantiate() {
	methodStoresNumbers([]*walker{})
	methodStoresAString([]*walker{})
	indirectly([]*patient{})
	methodCounts([]tally{})
	MethodOfAnImporter([]*walker{})
}
