// Package variables, and the ways in which they may change.
package p

import (
	"slices"
	"sync/atomic"
	"unsafe"
)

type pair struct {
	n    int
	data []int
}

func (p *pair) size() int { return len(p.data) }
func (p *pair) bump()     { p.n++ }

func sum(s []int) (n int) {
	for _, v := range s {
		n += v
	}
	return n
}

func zero(s []int)          { s[0] = 0 }
func tail(s []int) []int    { return s[1:] }
func fresh() []int          { return make([]int, 3) }
func twins() (a, b []int)   { a = make([]int, 1); return a, a }
func each[T any](s []T)     { clear(s) }
func Handle() []int         { return handedOut }
func Set(s []int)           { given = s }
func call(f func(s []int))  { f(toAFuncValue) }
func keep(rows [][]int) any { rows[0] = stored; return nil }

var (
	indexed, summed, searched = []int{1}, []int{1}, []int{1} // constant
	pointedAt, sliced         [2]pair                        // constant
	copiedOut, sized          pair                           // constant
	computed                  = fresh()                      // constant
	Empty                     struct{}                       // constant

	Number int // exported

	inInit, appended                  []int   // assigned
	viaLocal, viaParameter, viaResult []int   // assigned
	viaGeneric, viaCopy, viaClosure   []int   // assigned
	viaRange                          [][]int // assigned
	viaField                          pair    // assigned
	viaTypeSwitch                     any     // assigned
	counted, viaPointer               int     // assigned reassigned
	viaMethod                         pair    // assigned reassigned
	viaView                           [2]int  // assigned reassigned

	handedOut, toAFuncValue, stored, sent []int          // escapes
	cast, original                        []int          // escapes
	alias                                 = original[1:] // escapes
	left, right                           = twins()      // escapes
	atomically                            int64          // assigned reassigned escapes
	sorted                                []int          // assigned escapes
	given                                 []int          // assigned reassigned escapes
)

func init() {
	inInit = make([]int, 1)
	appended = append(appended, 1)
}

func reads() int {
	p, view, c := &pointedAt[0], sliced[:], copiedOut
	c.n = 1
	return indexed[0] + sum(summed[1:]) + slices.Index(searched, 1) + p.n + view[0].n + c.n + sized.size() + computed[0]
}

func writes(c chan []int) {
	w, p, q := viaLocal, &viaPointer, viaField
	w[0], *p, q.data[0] = 1, 1, 1
	counted++
	zero(viaParameter)
	tail(viaResult)[0] = 1
	each(viaGeneric)
	copy(viaCopy, w)
	held := viaClosure
	func() { held[0] = 1 }()
	for _, row := range viaRange {
		row[0] = 1
	}
	switch v := viaTypeSwitch.(type) {
	case []int:
		v[0] = 1
	}
	viaMethod.bump()
	view := viaView[:]
	view[0] = 1

	c <- sent
	slices.Sort(sorted)
	_ = unsafe.SliceData(cast)
	atomic.AddInt64(&atomically, 1)
}
