package loopnest_test

import (
	"cmp"
	"fmt"
	"image"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/footprint"
)

type item struct {
	x, v float64
	k    int
}

type node struct {
	next *node
	v    int
}

// data is the parameters of the kernels of TestShapes.
type data struct {
	x, y  []float64
	idx   []int
	text  []uint8
	items []item
	ptrs  []*item
	rows  [][]float64
	head  *node
	gray  *image.Gray
	rgba  *image.RGBA
	n     int
}

const dataSource = `package k
import ("fmt"; "image"; "image/color"; "math"; "sync/atomic"; "unsafe")
var _ = []any{fmt.Sprint, color.Gray{}, math.Sqrt, atomic.AddInt64, unsafe.Pointer(nil)}
type item struct { x, v float64; k int }
type node struct { next *node; v int }
type matrix[T any] struct { cells []T; stride int }
func (m *matrix[T]) at(i, j int) *T { return &m.cells[i*m.stride+j] }
func fill[S ~[]E, E any](s S, v E) { for i := range s { s[i] = v } }
func each(n int, f func(int)) { for i := range n { f(i) } }
func dot(a, b []float64) (s float64) { for i := range a { s += a[i] * b[i] }; return }
func clamp(v, lo, hi int) int { if v < lo { return lo }; if v > hi { return hi }; return v }
func sum(values ...int) (s int) { return values[0] + values[1] }
func next(i *int) float64 { *i += 100; return 0 }
func deep(n int) int { if n == 0 { return 0 }; return deep(n - 1) }
type loud int
func (loud) String() string { table[0]++; return "" }
func opaque([]float64)
var table []int
var counter int
`

func newData() *data {
	d := &data{x: make([]float64, 100), y: make([]float64, 100, 120), idx: make([]int, 100), text: make([]uint8, 100), items: make([]item, 100),
		head: &node{next: new(node), v: 1}, n: 10,
		gray: image.NewGray(image.Rect(0, 0, 4096, 128)).SubImage(image.Rect(64, 64, 128, 128)).(*image.Gray),
		rgba: image.NewRGBA(image.Rect(0, 0, 100, 100)).SubImage(image.Rect(0, 0, 10, 10)).(*image.RGBA)}
	for i := range 100 {
		d.idx[i] = 10 + i%20
		d.ptrs, d.rows = append(d.ptrs, &item{x: 1, v: 2, k: i}), append(d.rows, make([]float64, 10))
	}
	return d
}

// describe returns the regions of f in bytes from the start of each slice or image. A region is
// r or w, in upper case if it is exact. A parameter with missing reads or writes is listed with ?.
func describe(d *data, f *footprint.Footprint) string {
	var words []string
	fields := reflect.ValueOf(d).Elem()
	for _, r := range f.Regions {
		field, name := fields.Field(r.Param), fields.Type().Field(r.Param).Name
		if field.Kind() == reflect.Pointer {
			if r.Begin-field.Pointer() < field.Type().Elem().Size() {
				continue
			} else if pix := field.Elem().FieldByName("Pix"); pix.IsValid() {
				field = pix
			}
		}
		how := map[bool]string{false: "r", true: "w"}[r.Write]
		if r.Exact {
			how = strings.ToUpper(how)
		}
		word := fmt.Sprintf("%s:%s%d+%d", name, how, r.Begin-field.Pointer(), r.RowBytes)
		if r.Rows > 1 {
			word += fmt.Sprintf("x%d/%d", r.Rows, r.Pitch)
		}
		words = append(words, word)
	}
	for i := range fields.NumField() {
		if !f.KnownReads.Has(i) || !f.KnownWrites.Has(i) {
			words = append(words, fields.Type().Field(i).Name+map[bool]string{false: ":?", true: ":?r"}[f.KnownWrites.Has(i)])
		}
	}
	slices.Sort(words)
	if !f.CannotPanic {
		words = append(words, "panics")
	}
	return strings.Join(words, " ")
}

var shapes = []struct {
	body, flat string
	deep       string // if it differs
}{
	{"for i := range y { y[i] += math.Sqrt(x[i]) }", "x:R0+800 y:R0+800 y:W0+800", ""},
	{"for i := n; i < 2*n; i++ { y[i] = 1 }", "y:W80+80", ""},
	{"for i := 98; i >= n; i -= 4 { y[i] = 1 }", "y:W80+8x23/32", ""},
	{"for i := 0; i <= len(y); i++ { y[i] = 1 }", "y:w0+800 panics", ""},
	{"for i := range n - 10 { y[i-1] = 1 }", "", ""},
	{"for i := uint8(0); i < 250; i += 100 { y[i%100] = 1 }", "y:w0+800", ""},
	{"for i := range n { y[int8(i*20)] = 1 }", "y:w0+800 panics", ""},
	{"for i := range 5 { y[i<<62] = 1 }", "y:w0+800 panics", ""},
	{"for i := range n { for j := range 4 { y[i*n+j] = x[j*n+i] } }", "x:R0+320 y:W0+32x10/80", ""},
	{"for i := range n { for j := i; j < n; j++ { y[i*n+j] = x[j-i] } }", "x:r0+80 y:w0+800", ""},
	{"for i := range 2 { for j := range 2 { for k := range 2 { y[i*50+j*n+k] = 1 } } }", "y:w0+96x2/400", ""},
	{"for i := range n { row := y[i*n : (i+1)*n]; for j, v := range x[i*n:][:n] { row[j] = v } }", "x:R0+800 y:W0+800", ""},
	{"for lo := 0; lo < len(y); lo += 16 { part := y[lo:min(lo+16, len(y))]; for j := range part { part[j] = 1 } }", "y:w0+800", ""},
	{"for i := range n { y[:110][100+i] = 1 }", "y:W800+80 panics", ""},
	{"copy(y[n:], x[:n]); clear(x[90:])", "x:R0+80 x:W720+80 y:W80+80", ""},

	{"for i := range y { if x[i] > 0 { y[i] = 1 } }", "x:R0+800 y:w0+800", ""},
	{"for i := range y { if x[i] > 0 { y[i] = 1 } else { y[i] = 2 } }", "x:R0+800 y:W0+800", ""},
	{"for i := range y { switch { case x[i] > 0: y[i] = 1; continue; default: }; y[i] = 2 }", "x:R0+800 y:W0+800", ""},
	{"for i := range y { if x[i] > 0 { break }; y[i] = 1 }", "x:r0+800 y:w0+800", ""},
	{"for i := range y { if i > 0 { y[i] = x[i-1] } }", "x:R0+792 y:W8+792", ""},
	{"for i := range y { if i == 0 || i == len(y)-1 { continue }; y[i] = x[i-1] + x[i] + x[i+1] }", "x:R0+800 y:W8+784", ""},
	{"for i := range y { if n > 10 { y[i+1] = 1 } else { x[i] = 1 } }", "x:W0+800", ""},
	{"if len(x) != len(y) { panic(fmt.Sprint(n)) }; y[0] = 1", "y:W0+8", ""},
	{"for i := range y { if x[i] < 0 { panic(i) }; y[i] = 1 }", "x:R0+800 y:W0+800 panics", ""},
	{"for i := range n { for j := range n { for di := -1; di <= 1; di++ { for _, dj := range [...]int{-1, 1} { " +
		"if a, b := i+di, j+dj; a >= 0 && a < n && b >= 0 && b < n { y[i*n+j] += x[a*n+b] } } } } }", "x:r0+800 y:r0+800 y:w0+800", ""},
	{"for i := range y { for d := -2; d <= 2; d++ { y[i] = x[clamp(i+d, 0, len(x)-1)] } }", "x:r0+800 y:W0+800", ""},
	{"for i := range y { k := i - n; if k < 0 { k += len(x) }; y[i] = x[k] + x[(i+1)%n] + x[i>>1&7] }", "x:r0+64 x:r0+80 x:r0+800 y:W0+800", ""},
	{"var counts [256]int; for _, c := range text { counts[c]++ }", "text:R0+100", ""},
	{"best := 0; for i := range n { if x[i] > 0 { best = i } }; y[best]++", "x:R0+80 y:r0+80 y:w0+80", ""},
	{"for i := range y { y[i] = float64(100 / i) }", "y:W0+800 panics", ""},
	{"for i := range y { y[i] = float64(100 / (i + 1) << i) }", "y:W0+800", ""},
	{"for i := range y { idx[i] = 1 << (i - 1) }", "idx:W0+800 panics", ""},

	{"for i := range items { items[i].x++ }", "items:R0+8x100/24 items:W0+8x100/24", ""},
	{"for i := range items { p := &items[i]; p.x, p.k, p.v = 1, 2, 3 }", "items:W0+2400", ""},
	{"for i, it := range items { y[i] = it.x }", "items:R0+2400 y:W0+800", ""},
	{"for r := range gray.Rect.Dy() { for c := range gray.Rect.Dx() { gray.Pix[r*gray.Stride+c] = 1 } }", "gray:W0+64x64/4096", ""},
	{"b := gray.Bounds(); for r := b.Min.Y; r < b.Max.Y; r++ { for c := b.Min.X; c < b.Max.X; c++ { gray.SetGray(c, r, gray.GrayAt(c-1, r)) } }",
		"gray:R0+63x64/4096 gray:W0+64x64/4096", ""},
	{"for r := range n { for c := range n { o := rgba.PixOffset(c, r); rgba.Pix[o], rgba.Pix[o+2], rgba.Pix[o+1], rgba.Pix[o+3] = 1, 2, 3, 4 } }", "rgba:W0+40x10/400", ""},
	{"for r := range n { for c := range n { rgba.SetRGBA(c, r, rgba.RGBAAt(c, r)) } }", "rgba:R0+40x10/400 rgba:W0+40x10/400", ""},

	{"m := matrix[float64]{y, n}; for i := range n { *m.at(i, i) = 1 }", "y:W0+8x10/88", ""},
	{"fill(y[:n], 1); each(n, func(i int) { x[sum(i, n)] = 1 })", "x:W80+80 y:W0+80", ""},
	{"k := 0; each(n, func(int) { k++ }); y[k] = 1", "y:w0+800 panics", ""},
	{"i := 0; y[i] = next(&i)", "y:w0+800 panics", ""},
	{"opaque(x); y[0] = 1", "x:? y:W0+8 panics", ""},
	{"y[0] = float64(deep(n))", "y:W0+8 panics", ""},
	{"y[0] = float64(table[0])", "y:W0+8 panics", ""},
	{"*(*int)(unsafe.Pointer(&y[0])) = 1", "y:? panics", ""},
	{"var v any = y; v.([]float64)[0] = 1", "y:? panics", ""},
	{"s := x; if idx[0] > 0 { s = y }; s[0] = 1", "idx:R0+8 x:? y:?", ""},
	{"s := make([]float64, n); for i := range n { s[i] = x[i] }; y[0] = dot(s, x)", "x:R0+80 y:W0+8", ""},
	{"_ = append(y, 1)", "y:?", ""},
	{"atomic.AddInt64((*int64)(nil), 1)", "panics", ""},
	{"_ = image.Rect(0, 0, n, n).Inset(1); y[idx[0]] = 1", "idx:R0+8 y:W80+8 panics", ""},
	{"_ = fmt.Sprint(loud(n)); y[idx[0]] = 1", "idx:R0+8 y:w0+800 panics", ""},
	{"func() { defer func() { y[1] = 1 }(); y[0] = 1 }(); x[0] = 1", "x:W0+8 y:? panics", ""},
	{"outer: for i := range n { for j := range n { if x[j] > 0 { continue outer } }; y[i] = 1 }", "x:r0+80 y:w0+80", ""},
	{"for i := range n { it := items[i]; p := &it; p.k = i; y[it.k] = 1 }", "items:R0+240 y:W0+80", ""},
	{"var ps [2]*float64; ps[0] = &y[0]; *ps[0] = 1", "y:? panics", ""},
	{"k := 0; ks := []*int{&k}; for _, p := range ks { *p = 1000 }; y[k] = 1", "y:w0+800 panics", ""},
	{"f := (&matrix[float64]{y, n}).at; *f(0, 0) = 1", "y:? panics", ""},
	{"for i := range n { switch i { case 0, 9: continue }; y[i] = 1 }", "y:W8+64", ""},
	{"for i := range string(text) { y[i] = 1 }", "text:R0+100 y:w0+800 panics", ""},
	{"rows[0] = y; rows[0][50] = 1", "rows:? rows:W0+24 y:? panics", ""},
	{"_ = [101]float64(y)", "y:r0+800 panics", ""},
	{"var m map[int]int; m[0] = 1", "panics", ""},
	{"_ = make([]int, n-11)", "panics", ""},

	{"for i := range y { y[i] = x[idx[i]] }", "idx:R0+800 x:r0+800 y:W0+800 panics", "idx:R0+800 x:r80+160 y:W0+800"},
	{"for i := range y { if k := idx[i]; uint(k) < uint(n) { y[k] = 1 } }", "idx:R0+800 y:w0+80", "idx:R0+800"},
	{"for i := range items { items[i].x = x[items[i].k] }", "items:R16+8x100/24 items:W0+8x100/24 x:r0+800 panics", "items:R16+8x100/24 items:W0+8x100/24 x:R0+8"},
	{"for _, p := range ptrs { p.x += p.v }", "ptrs:? panics", "ptrs:?"},
	{"for _, p := range ptrs { if p != nil { p.k++ } }", "ptrs:?", ""},
	{"for i := range rows { for j := range n { rows[i][j] = 1 } }", "rows:? panics", "rows:?"},
	{"for i := range rows { for j := range rows[i] { rows[i][j] = 1 } }", "rows:?", ""},
	{"for i := range rows { rows[i][n] = 1 }", "rows:? panics", "panics"},
	{"for i, row := range rows { y[i] = dot(x[:n], row) }", "rows:?r x:R0+80 y:W0+800 panics", "rows:?r x:R0+80 y:W0+800"},
	{"for p := head; p != nil; p = p.next { idx[0] += p.v; p.v++ }", "head:? idx:r0+8 idx:w0+8", ""},

	{"for i := range n { y[idx[0]] = 1; idx[i+1] = 1000 }", "idx:R0+8 idx:W8+80 y:W80+8", ""},
	{"for i := range n { y[idx[0]] = 1; idx[i] = 1000 }", "idx:R0+8 idx:W0+80 y:w0+800 panics", ""},
	{"if idx[0] >= 0 && idx[0] < 100 { idx[0] += 1000; y[idx[0]] = 1 }", "idx:R0+8 idx:w0+8 y:w0+800 panics", ""},
	{"for i := range gray.Pix { gray.Pix = nil; gray.Pix[i] = 1 }", "gray:? panics", ""},
	{"counter++; y[idx[0]] = 1", "idx:R0+8 y:w0+800 panics", ""},
	{"for range 2 { y[n] = 1; n += 1000 }", "y:w0+800 panics", ""},
}

func shapeSource(bodies ...string) string {
	source := dataSource
	for i, body := range bodies {
		source += fmt.Sprintf("func kernel%d(x, y []float64, idx []int, text []uint8, items []item, ptrs []*item, rows [][]float64, "+
			"head *node, gray *image.Gray, rgba *image.RGBA, n int) {\n%s\n}\n", i, body)
	}
	return source
}

func TestShapes(t *testing.T) {
	var bodies []string
	for _, s := range shapes {
		bodies = append(bodies, s.body)
	}
	nests, err := analyze(shapeSource(bodies...))
	if err != nil {
		t.Fatal(err)
	}
	d := newData()
	var f footprint.Footprint
	for i, s := range shapes {
		nest := nests[fmt.Sprint("kernel", i)]
		p := compile[data](t, nest)
		for depth, want := range []string{footprint.Flat: s.flat, footprint.Deep: cmp.Or(s.deep, s.flat)} {
			p.Evaluate(unsafe.Pointer(d), footprint.Depth(depth), &f)
			if got := describe(d, &f); got != want {
				t.Errorf("%s\nat depth %d: got %q, want %q\n%s", s.body, depth, got, want, nest)
				break
			}
		}
	}
}

// BenchmarkEvaluate alternates between two sets of data, so that no result is reused.
func BenchmarkEvaluate(b *testing.B) {
	for _, k := range []struct {
		name, body string
		depth      footprint.Depth
	}{
		{"saxpy", "for i := range y { y[i] += x[i] }", footprint.Flat},
		{"stencil", "for i := 1; i < n-1; i++ { for j := 1; j < n-1; j++ { k := i*n + j; y[k] = x[k-1] + x[k+1] + x[k-n] + x[k+n] } }", footprint.Flat},
		{"tile", "for r := range n { for c := range n { gray.Pix[r*gray.Stride+c]++ } }", footprint.Flat},
		{"pointers", "for _, p := range ptrs { p.x += p.v }", footprint.Deep},
	} {
		b.Run(k.name, func(b *testing.B) {
			nests, err := analyze(shapeSource(k.body))
			if err != nil {
				b.Fatal(err)
			}
			p, d, other := compile[data](b, nests["kernel0"]), newData(), newData()
			var f footprint.Footprint
			b.ReportAllocs()
			for b.Loop() {
				p.Evaluate(unsafe.Pointer(d), k.depth, &f)
				d, other = other, d
			}
		})
	}
}
