package implicit

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func (a area) bytes() (list []uintptr) {
	for row := range a.rows {
		for i := range a.rowBytes {
			list = append(list, a.begin+row*a.pitch+i)
		}
	}
	return list
}

func TestUnionCoversItsAreasAndIsExactOnlyIfTheyAre(t *testing.T) {
	limit := span{1000, 3000}
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var areas []area
		var wanted, certain [3000]bool
		for len(areas) <= int(seed%5) {
			a := area{begin: limit.begin + uintptr(random.IntN(900)), rowBytes: 1 + uintptr(random.IntN(40)), rows: 1 + uintptr(random.IntN(3)*random.IntN(5)),
				pitch: []uintptr{50, 128, 128, 200}[random.IntN(4)], exact: random.IntN(3) != 0}
			if a.rows == 1 {
				a.pitch = a.rowBytes
			}
			if limit.contains(a.span()) {
				areas = append(areas, a)
				for _, b := range a.bytes() {
					wanted[b], certain[b] = true, certain[b] || a.exact
				}
			}
		}
		merged := union(slices.Clone(areas), limit)
		for i, a := range merged {
			if !limit.contains(a.span()) || i > 0 && merged[i-1].span().end > a.begin {
				t.Fatalf("union(%v) = %v, which overlap or leave %v", areas, merged, limit)
			}
			for _, b := range a.bytes() {
				wanted[b] = false
				if a.exact && !certain[b] {
					t.Fatalf("union(%v) = %v, but byte %d is not certain to be written", areas, merged, b)
				}
			}
		}
		if b := slices.Index(wanted[:], true); b >= 0 {
			t.Fatalf("union(%v) = %v, which lacks byte %d", areas, merged, b)
		}
	}
}

func TestUnionOfAStencilOnATileIsARectangle(t *testing.T) {
	const pitch, centre = 4096, 100*4096 + 100
	var areas []area
	for _, offset := range []int{0, -1, 1, -pitch, pitch} {
		areas = append(areas, area{begin: uintptr(centre + offset), rowBytes: 64, rows: 64, pitch: pitch})
	}
	want := []area{{begin: centre - pitch - 1, rowBytes: 66, rows: 66, pitch: pitch}}
	if got := union(areas, span{0, pitch * pitch}); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
