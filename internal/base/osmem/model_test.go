package osmem

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// A subject is a locker on some kernel, with a view of that kernel's state.
type subject struct {
	locker *locker
	kernel pageLockAPI
	arena  []byte
	flags  func() []bool // which pages of the arena are locked
}

// compareWithModel makes random calls and checks each against a plain count per
// page. Now and then the application locks or unlocks a page that no Lock covers.
func compareWithModel(t *testing.T, s subject, seed uint64, steps int) {
	type extent struct{ lo, hi int }
	var (
		rng    = rand.New(rand.NewPCG(seed, 0))
		count  = make([]int, len(s.arena)/onePage)
		theirs = make([]bool, len(count))
		held   []extent
	)
	adjust := func(e extent, delta int) {
		for p := e.lo / onePage; p*onePage < e.hi; p++ {
			count[p] += delta
		}
	}
	random := func() extent {
		if len(held) > 0 && rng.IntN(5) == 0 {
			return held[rng.IntN(len(held))]
		}
		unit := []int{1, onePage}[rng.IntN(2)]
		lo := rng.IntN(len(s.arena)/unit) * unit
		longest := []int{64, 3 * onePage, len(s.arena)}[rng.IntN(3)]
		return extent{lo, min(lo+(1+rng.IntN(max(longest/unit, 1)))*unit, len(s.arena))}
	}

	for step := 0; step < steps || len(held) > 0; step++ {
		switch op := rng.IntN(10); {
		case step >= steps || op < len(held) && op < 8:
			i := rng.IntN(len(held))
			must(t, s.locker.unlock(s.kernel, s.arena[held[i].lo:held[i].hi]))
			adjust(held[i], -1)
			held = slices.Delete(held, i, i+1)
		case op < 8:
			e := random()
			must(t, s.locker.lock(s.kernel, s.arena[e.lo:e.hi]))
			adjust(e, +1)
			held = append(held, e)
		case op == 8:
			if e := random(); !slices.Contains(held, e) {
				wantError(t, s.locker.unlock(s.kernel, s.arena[e.lo:e.hi]), "not locked")
			}
		default:
			p := rng.IntN(len(count))
			if count[p] > 0 {
				continue
			}
			theirs[p] = !theirs[p]
			if theirs[p] {
				must(t, s.kernel.lock(pages(s.arena, p, p+1)))
			} else {
				must(t, s.kernel.unlock(pages(s.arena, p, p+1)))
			}
		}

		var ours uintptr
		for p, got := range s.flags() {
			if want := count[p] > 0 || theirs[p]; got != want {
				t.Fatalf("seed %d, step %d: page %d has count %d and application lock %t, but locked is %t",
					seed, step, p, count[p], theirs[p], got)
			}
			if count[p] > 0 && !theirs[p] {
				ours += pageSize()
			}
		}
		if s.locker.locked != ours {
			t.Fatalf("seed %d, step %d: total is %d bytes, want %d", seed, step, s.locker.locked, ours)
		}
	}
	wantIdle(t, s.locker)
}

func TestModel(t *testing.T) {
	arena := mapped(t, 3*chunkPages*onePage)
	for seed := range uint64(20) {
		k := newFakeKernel(arena)
		compareWithModel(t, subject{new(locker), k, arena, k.flags}, seed, 1000)
	}
}
