package maptable

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestOrderSortsRunsOfAnyLength(t *testing.T) {
	var o order
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		length, apart := 1+random.IntN(100), 1+random.IntN(1000) // Runs interleave unless they are far apart.
		var want []key
		o.reset(0)
		for _, place := range random.Perm(1 + random.IntN(40)) {
			for i := range length {
				begin := uintptr(place*apart + i*8)
				o.add(begin, begin+8, itemID(len(want)))
				want = append(want, key{begin, begin + 8, itemID(len(want))})
			}
		}
		slices.SortStableFunc(want, func(a, b key) int { return cmp.Compare(a.begin, b.begin) })
		if got := o.sorted(); !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}
