// Kernels that call the standard library, whose source the analysis does not see.
package p

import (
	"bytes"
	"cmp"
	"container/list"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"
	"unsafe"
)

type state struct {
	a, b  float64
	hits  int64
	count atomic.Int64
	name  string
	when  time.Time
	data  []int
}

type cached struct{ calls int }

func (c *cached) String() string { c.calls++; return "" }

// Finds: s reads b name writes a
func pure(s *state) { s.a = math.Hypot(s.b, float64(strings.Count(s.name, "x"))) }

// Finds: s reads data; b reads .
func searches(s *state, b []byte) {
	_ = slices.Max(s.data) + slices.Index(s.data, 1) + sort.SearchInts(s.data, 1) + bytes.IndexByte(b, 0) + utf8.RuneCount(b)
}

// Finds: s reads a data when
func prints(s *state) { fmt.Println(s.a, s.data, s.when.Unix()) }

// At least: c writes calls
func printsThroughAMethod(c *cached) { _ = fmt.Sprint(c) }

// Finds: s writes hits
func scans(s *state) { fmt.Sscan("1", &s.hits) }

// Finds: s reads hits writes count; n writes .
func atomics(s *state, n []int64) {
	s.count.Add(atomic.LoadInt64(&s.hits))
	atomic.AddInt64(&n[0], 1)
}

// Finds: a writes .; b writes .; c writes .; d writes .
func sorts(a, b, c, d []int) {
	slices.Sort(a)
	sort.Sort(sort.IntSlice(b))
	sort.Slice(c, func(i, j int) bool { return c[i] < c[j] })
	rand.Shuffle(len(d), func(i, j int) { d[i], d[j] = d[j], d[i] })
}

// Finds: a writes .; b writes .; c writes .; d writes .; e writes .
func encodes(a, b, c, d, e []byte) {
	binary.LittleEndian.PutUint32(a, 1)
	strconv.AppendInt(b[:0], 1, 10)
	utf8.EncodeRune(c, 'x')
	strings.NewReader("x").Read(d)
	time.Now().AppendFormat(e[:0], time.Kitchen)
}

// Finds: src reads .; dst writes .; part writes .
func images(dst, src, part *image.Gray) {
	dst.SetGray(0, 0, src.GrayAt(0, 0))
	part.SubImage(image.Rect(0, 0, 1, 1)).(*image.Gray).Pix[0] = 1
}

// At least: pix writes .
func localImage(pix []byte) {
	m := image.NewGray(image.Rect(0, 0, 1, 1))
	m.Pix = pix
	m.Set(0, 0, color.White)
}

// Finds: flat reads .; rows writes .
func clones(flat []int, rows [][]int) {
	slices.Clone(flat)[0] = 1
	slices.Clone(rows)[0][0] = 1
}

// At least: a writes .; b writes .
func resultIsAnArgument(a, b *int) { *cmp.Or(a, b) = 1 }

// At least: a writes .; b writes .
func resultIsAPart(a []int, b []byte) {
	for chunk := range slices.Chunk(a, 2) {
		chunk[0] = 1
	}
	bytes.TrimSpace(b)[0] = 1
}

// At least: rows reads .
func iteratesOverRows(rows [][]int) {
	for row := range slices.Values(rows) {
		_ = row[0]
	}
}

// At least: rows reads .
func searchesRows(rows [][]int) {
	_ = slices.IndexFunc(rows, func(row []int) bool { return row[0] == 0 })
}

// At least: a writes .
func lengthOfAResult(a []int) { _ = len(slices.Compact(a)) }

// At least: a writes .; b writes .
func containers(a, b []int) {
	l := list.New()
	l.PushBack(a)
	l.Front().Value.([]int)[0] = 1
	maps.Clone(map[int][]int{0: b})[0][0] = 1
}

// At least: a writes .
func storedInAnElement(a []int) {
	l := list.New()
	l.PushBack(nil).Value = a
	l.Front().Value.([]int)[0] = 1
}

// At least: a writes .
func storedThroughAnAlias(a []int) {
	rows := make([][]int, 1)
	slices.Clip(rows)[0] = a
	rows[0][0] = 1
}

// At least: a writes .
func once(a []int) { sync.OnceValue(func() []int { return a })()[0] = 1 }

// At least: a writes .; b writes .; s writes a
func unchecked(a, b []int, s *state) {
	reflect.ValueOf(a).Index(0).SetInt(1)
	*unsafe.SliceData(b) = 1
	*(*uint64)(unsafe.Pointer(&s.a)) = 1
}
