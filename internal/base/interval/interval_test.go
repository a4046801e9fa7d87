package interval

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// TestAgainstSortedSlice grows a tree to three levels and empties it again, in
// three orders, comparing each answer with a search of a plain slice.
func TestAgainstSortedSlice(t *testing.T) {
	const ranges, pitch = 3 * fanout * fanout, 10
	orders := map[string]func([]int){
		"ascending":  func([]int) {},
		"descending": slices.Reverse[[]int],
		"shuffled": func(s []int) {
			rand.New(rand.NewPCG(1, 2)).Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] })
		},
	}
	var leaves Leaves[int]
	for name, arrange := range orders {
		t.Run(name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(3, 4))
			m := Map[int]{Leaves: &leaves}
			var model []Item[int]
			next := func(addr uintptr) int {
				i, _ := slices.BinarySearchFunc(model, addr, func(it Item[int], addr uintptr) int {
					return 2*boolToInt(it.End > addr) - 1
				})
				return i
			}
			check := func() {
				begin := uintptr(rng.IntN(ranges*pitch + pitch))
				end := begin + 1 + uintptr(rng.IntN(20*pitch))
				var got, want []Item[int]
				for it := range m.Overlapping(begin, end) {
					got = append(got, *it)
				}
				for _, it := range model[next(begin):] {
					if it.Begin >= end {
						break
					}
					want = append(want, it)
				}
				if !slices.Equal(got, want) {
					t.Fatalf("Overlapping(%d, %d) (-want +got):\n%s", begin, end, cmp.Diff(want, got))
				}
				if first := m.First(begin, end); (first == nil) != (want == nil) || first != nil && *first != want[0] {
					t.Fatalf("First(%d, %d) = %v, want the first of %v", begin, end, first, want)
				}
				if m.Empty() != (len(model) == 0) {
					t.Fatalf("Empty() = %v with %d ranges", m.Empty(), len(model))
				}
			}
			order := make([]int, ranges)
			for i := range order {
				order[i] = i
			}
			arrange(order)
			for _, i := range order {
				it := Item[int]{uintptr(i * pitch), uintptr(i*pitch + 1 + rng.IntN(pitch)), i}
				m.Insert(it.Begin, it.End, it.Value)
				model = slices.Insert(model, next(it.Begin), it)
				check()
			}
			for _, i := range order {
				at := next(uintptr(i * pitch))
				m.Delete(model[at].End - 1)
				model = slices.Delete(model, at, at+1)
				check()
			}
		})
	}
}

func TestFillingAndEmptyingAllocatesNothing(t *testing.T) {
	var m Map[int]
	if n := testing.AllocsPerRun(10, func() { m.Insert(1, 2, 0); m.Delete(1) }); n != 0 {
		t.Errorf("%v allocations, want 0", n)
	}
}
