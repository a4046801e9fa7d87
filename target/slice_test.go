package target_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/target"
)

func TestSliceMapsItsLength(t *testing.T) {
	onBoth(t, func(r *rig) {
		all := count(0, 8)
		s := all[:3]
		run(r, s, func(there []int) {
			same(r, "len and cap", []int{len(there), cap(there)}, []int{3, 3})
			same(r, "mapped bytes", r.dev.Mappings()[0].Size, 3*intSize)
			increment(there)
			increment(append(there, 50)) // It must not spill into other device memory.
		})
		same(r, "host", all, []int{1, 2, 3, 3, 4, 5, 6, 7})

		holder := &struct{ s []int }{s}
		same(r, "cap of a field", look(r, holder, func(h *struct{ s []int }) int { return cap(h.s) }), 3)
		same(r, "cap on the host", cap(holder.s), 8)
	})
}

func TestEmptySlices(t *testing.T) {
	type lists struct{ none, empty, emptied []int }
	onBoth(t, func(r *rig) {
		v := lists{empty: []int{}, emptied: count(0, 4)[:0]}
		check := func(l *lists) {
			same(r, "nil", []bool{l.none == nil, l.empty == nil, l.emptied == nil}, []bool{true, false, false})
			same(r, "cap", cap(l.empty)+cap(l.emptied), 0)
		}
		run(r, v, func(l lists) { check(&l) }, target.Slice(target.Present|target.To, v.emptied))
		run(r, &v, check)
		same(r, "zero-size elements", look(r, make([]struct{}, 5), func(s []struct{}) int { return len(s) }), 5)
	})
}

func TestSliceHeaderIsNotTransferred(t *testing.T) {
	r := onFake(t)
	grid := &struct{ cur, next []int }{count(0, 4), count(0, 4)}
	run(r, grid.cur, increment, target.Slice(target.ToFrom, grid.cur))
	same(r, "uploads and downloads", []int{r.fake.Calls(fakegpu.Upload), r.fake.Calls(fakegpu.Download)}, []int{1, 1})
	same(r, "cur", grid.cur, count(1, 4))
}

func TestDeviceMemoryIsSeparate(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := count(0, 4)
		r.enter(target.Slice(target.To, s))
		s[0] = 99
		run(r, s, increment)
		same(r, "host without an update", s, []int{99, 1, 2, 3})
		same(r, "device", seen(r, s), count(1, 4))
		same(r, "present on another device", target.IsPresent(r.other, &s[0]), false)
		r.exit(target.Slice(target.Release, s))
		same(r, "host after a release", s, []int{99, 1, 2, 3})
	})
}

func TestDeviceMemoryIsOutsideTheHeap(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := make([]byte, 8<<20)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r.enter(target.Slice(target.To, s))
		runtime.ReadMemStats(&after)
		if grown := after.TotalAlloc - before.TotalAlloc; grown > uint64(len(s)/2) {
			r.Errorf("mapping %d bytes took %d from the Go heap", len(s), grown)
		}
		r.exit(target.Slice(target.Release, s))
	})
}

func TestSectionKeepsIndices(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := count(0, 8)
		run(r, target.ViewOf(s), func(v target.View[int]) {
			part, lo := v.Mapped()
			same(r, "Len, lo, len and cap", []int{v.Len(), lo, len(part), cap(part)}, []int{8, 2, 3, 3})
			for i := 2; i < 5; i++ {
				*v.At(i) += 100 * i
			}
		}, target.Section(target.ToFrom, s, 2, 5))
		same(r, "host", s, []int{0, 1, 202, 303, 404, 5, 6, 7})
	})
}

func TestIndexOutsideSection(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := count(0, 8)
		for i, text := range map[int]string{
			1:  "index [1] is outside the mapped section [2:5]",
			5:  "index [5] is outside the mapped section [2:5]",
			8:  "index out of range [8] with length 8",
			-1: "index out of range [-1]",
		} {
			body := func(v target.View[int]) { *v.At(2) = -1; *v.At(i) = -1 }
			p := r.panicked(launch(r.dev, target.ViewOf(s), body, target.Section(target.ToFrom, s, 2, 5)), text)
			same(r, "line", p.Source, lineOf(body))
			if _, ok := p.Value.(runtime.Error); !ok {
				r.Errorf("the panic's value is a %T, not a runtime.Error", p.Value)
			}
		}
		same(r, "host", s, count(0, 8))
	})
}

func TestViewOfPresentSection(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := count(0, 8)
		r.enter(target.Section(target.To, s, 3, 6))
		run(r, target.ViewOf(s), func(v target.View[int]) { *v.At(5) = 50 })
		run(r, target.ViewOf(s[4:]), func(v target.View[int]) { *v.At(0) = 40 })
		r.fails(launch(r.dev, s, increment), target.ErrPartlyMapped, "View")
		r.exit(target.Section(target.From, s, 3, 6))
		same(r, "host", s, []int{0, 1, 2, 3, 40, 50, 6, 7})
	})
}

func TestWholeSliceNeedsMoreThanASection(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := count(0, 8)
		for _, bounds := range [][2]int{{0, 4}, {4, 8}, {2, 2}} {
			r.fails(launch(r.dev, s, increment, target.Section(target.ToFrom, s, bounds[0], bounds[1])), target.ErrPartlyMapped)
		}
		same(r, "host", s, count(0, 8))
	})
}

func TestSliceGrownByAppend(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := count(0, 8)[:4]
		r.enter(target.Slice(target.To, s))
		grown := append(s, 4, 5)
		same(r, "the last mapped element", look(r, target.ViewOf(grown), func(v target.View[int]) int { return *v.At(3) }), 3)
		r.panicked(launch(r.dev, target.ViewOf(grown), func(v target.View[int]) { *v.At(4) = 0 }), "outside the mapped section [0:4]")
		r.fails(launch(r.dev, grown, increment), target.ErrPartlyMapped)
		r.fails(r.dev.Enter(target.Slice(target.To, grown)), target.ErrOverlap)
		r.exit(target.Slice(target.Release, s))
	})
}

func TestZeroLengthSection(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := count(0, 4)
		r.enter(target.Section(target.To, s, 1, 1), target.Section(target.To, s, 4, 4))
		r.entries(0)
		r.enter(target.Slice(target.To, s))
		r.enter(target.Section(target.To, s, 1, 1))
		same(r, "count", r.dev.Mappings()[0].Dynamic, 2)
		r.exit(target.Slice(target.Delete, s))
	})
}

func TestStrings(t *testing.T) {
	const text = "constant bytes, which a write would fault on"
	type pair struct{ a, b string }
	onBoth(t, func(r *rig) {
		same(r, "implicit", look(r, pair{text[:8], text[4:14]}, func(p pair) string { return p.a + "|" + p.b }), "constant|tant bytes")
		same(r, "empty", look(r, pair{}, func(p pair) int { return len(p.a) }, target.String(target.To, "")), 0)
		for _, mt := range []target.MapType{target.Alloc, target.From, target.Always | target.ToFrom} {
			same(r, fmt.Sprint("launch with ", mt), look(r, text, strings.Clone, target.String(mt, text)), text)
			region, err := r.dev.Data(target.String(mt, text))
			r.ok(err)
			r.entries(1)
			same(r, fmt.Sprint("region with ", mt), look(r, text, strings.Clone), text)
			r.update(target.String(target.From, text))
			r.ok(region.End())
			r.entries(0)
		}

		r.enter(target.String(target.To, text[:8]))
		same(r, "a string of which a part is mapped", look(r, text, strings.Clone), text)
		same(r, "the same in a struct", look(r, &pair{a: text}, func(p *pair) string { return strings.Clone(p.a) }), text)
		r.exit(target.String(target.Always|target.From, text[:8]))
	})
}

func TestStrided(t *testing.T) {
	type matrix = [4][3]int
	for name, c := range map[string]struct {
		ranges []target.Range
		want   matrix
	}{
		"rows":          {[]target.Range{{Lo: 0, Hi: 4, Step: 2}}, matrix{{1, 1, 1}, {}, {1, 1, 1}, {}}},
		"column":        {[]target.Range{{Lo: 0, Hi: 4}, {Lo: 2, Hi: 3}}, matrix{{0, 0, 1}, {0, 0, 1}, {0, 0, 1}, {0, 0, 1}}},
		"both":          {[]target.Range{{Lo: 1, Hi: 4, Step: 2}, {Lo: 0, Hi: 3, Step: 2}}, matrix{{}, {1, 0, 1}, {}, {1, 0, 1}}},
		"block":         {[]target.Range{{Lo: 1, Hi: 3}, {Lo: 1, Hi: 3}}, matrix{{}, {0, 1, 1}, {0, 1, 1}, {}}},
		"enormous step": {[]target.Range{{Lo: 3, Hi: 4, Step: 1<<63 - 1}}, matrix{3: {1, 1, 1}}},
		"empty":         {[]target.Range{{Lo: 0, Hi: 4}, {Lo: 3, Hi: 3}}, matrix{}},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(r *rig) {
				var m matrix
				ones := matrix{{1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}}
				r.enter(target.Var(target.To, &m))
				m = ones
				r.update(target.Strided(target.To, m[:], c.ranges...))
				same(r, "device", look(r, &m, func(m *matrix) matrix { defer func() { *m = ones }(); return *m }), c.want)
				m = matrix{}
				r.update(target.Strided(target.From, m[:], c.ranges...))
				same(r, "host", m, c.want)
				r.exit(target.Var(target.Release, &m))
			})
		})
	}
}

func TestEmptyStridedIsPresent(t *testing.T) {
	onBoth(t, func(r *rig) {
		m := make([][3]int, 4)
		update := func(rows, columns uintptr) error {
			p := unsafe.Pointer(&m[0])
			return r.dev.Update(target.Raw([]target.Arg{{Base: p, Begin: p, Size: intSize, Type: target.Present | target.To,
				Dims: []target.Dimension{{Count: rows, Stride: 3 * intSize}, {Count: columns, Stride: 2 * intSize}}}}))
		}
		r.update(target.Strided(target.Present|target.To, m, target.Range{Hi: 4}, target.Range{}))
		r.ok(update(0, 2))
		r.ok(update(4, 0))
		r.fails(update(4, 2), target.ErrNotPresent)
	})
}

func TestStridedOverReferences(t *testing.T) {
	onBoth(t, func(r *rig) {
		rows := [][]int{{0}, {10}, {20}}
		even := target.Range{Hi: 3, Step: 2}
		r.update(target.Strided(target.From, rows, even)) // Absent data is passed over.
		r.fails(r.dev.Update(target.Strided(target.Present|target.From, rows, even)), target.ErrNotPresent)
		r.enter(target.Slice(target.To, rows))
		run(r, rows, incrementRows)
		r.update(target.Strided(target.From, rows, even))
		same(r, "rows", rows, [][]int{{1}, {10}, {21}})
		r.exit(target.Slice(target.Release, rows))
	})
}

func incrementRows(rows [][]int) {
	for _, row := range rows {
		increment(row)
	}
}
