package kernelrt

import (
	"math"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
)

// Scan runs a loop that has a scan directive: see omprt.Scan, whose rounds native code follows.
//
// On a GPU a round is a tile, which one team runs. A team draws the number of its next tile from a counter,
// and between the passes waits for the tile before. That tile belongs to a team that is already running, so the
// wait ends however few teams the GPU runs at a time. Which team gets a tile does not affect the result.
func Scan[V, R any](t *Thread, amongTeams bool, n int, combine func(a, b V) V, load func() V, store func(V),
	first func(lo, hi int, records []R) V, second func(records []R, before V)) (last bool) {
	usesThreadID()
	if n == 0 || amongTeams && !onGPU() && t.team != 0 {
		return false
	}
	var record R
	room, threads := abi.ScanBlockOnCPU, t.threads
	if onGPU() {
		room = abi.ScanBlockOnGPU
		if amongTeams {
			threads *= t.teams
		}
	}
	most := max(room/max(int(unsafe.Sizeof(record)), 1), 1)
	size := min((n-1)/threads+1, most)
	tileSize := size * t.threads
	tiles := (n-1)/tileSize + 1
	blockOf := func(tile int) (lo, hi int) {
		return block(tile*tileSize, tile*tileSize+min(n-tile*tileSize, tileSize), t.num, t.threads)
	}
	if onGPU() {
		var own Cancellation
		s := newTileScan(t, amongTeams, tiles, &own)
		cell := allocate[V](1, 1)
		for tile := s.next(-1); tile < tiles; tile = s.next(tile) {
			records := make([]R, most) // The scratch memory that they refer to then ends with the tile.
			lo, hi := blockOf(tile)
			before, ok := scanTile(s, min(t.threads, n-tile*tileSize), &cell[0], combine,
				func() V { return first(lo, hi, records[:hi-lo]) },
				func(advance func(V) V) {
					if s.await(tile) {
						store(advance(load()))
						s.finish()
					}
				})
			if !ok {
				break
			}
			s.guard(func() { second(records[:hi-lo], before) })
			last = lo < hi && hi == n
		}
		s.end()
		release(cell)
		return last
	}
	records := make([]R, size)
	for tile := range tiles {
		lo, hi := blockOf(tile)
		var before partialSum[V]
		if lo < hi { // The closure may have free variables, because this thread waits while it is called.
			logResult(&before, []partialSum[V]{{first(lo, hi, records[:hi-lo])}}, func(_, block partialSum[V]) partialSum[V] {
				value := load()
				store(combine(value, block.value))
				return partialSum[V]{value}
			})
		}
		t.Combine()
		second(records[:hi-lo], before.value)
		last = lo < hi && hi == n
	}
	return last
}

// A partialSum gives the closure that calls a scan's operator a signature of its own. Otherwise the closure would be
// a possible target of that call, and the kernel would count as recursive.
type partialSum[V any] struct{ value V }

// A tileScan is a GPU thread's part in a scan.
type tileScan struct {
	*Thread
	// abandoned tells the team that one of its threads has panicked, or waits for a team where one has.
	abandoned *Cancellation
	chain     *tileChain // nil if one team runs all the tiles
}

// A tileChain orders the tiles of a scan among teams. It takes the place of some counters of results.
type tileChain struct {
	drawn     uint32 // how many tiles teams have drawn
	done      uint32 // how many have their contributions in the variables
	abandoned Cancellation
}

func newTileScan(t *Thread, amongTeams bool, tiles int, own *Cancellation) tileScan {
	s := tileScan{Thread: t, abandoned: TeamCancellation(t, own)}
	if amongTeams && t.teams > 1 {
		if tiles > math.MaxInt32 {
			panic("a scan has more iterations than a GPU can count")
		}
		s.chain = as[tileChain](&launch().State.Arrived[t.state.results])
		t.state.results += int(unsafe.Sizeof(*s.chain) / unsafe.Sizeof(uint32(0)))
	}
	if !amongTeams && t.threads > 1 {
		exitIfFailed() // A thread that has ended earlier would leave a gap in each tile.
	}
	return s
}

// end leaves the chain ready for the next launch. All threads must make the call.
func (s tileScan) end() {
	if s.abandoned.IsCancelled() {
		exitIfFailed()
	} else if s.chain != nil && s.arriveLast() && s.num == 0 {
		*s.chain = tileChain{}
	}
}

func exitIfFailed() {
	if atomicLoad(&launch().State.Failed) != 0 {
		exitThread()
	}
}

// guard calls body, and abandons the scan if that panics. State.Failed would come too late: the lanes of a wave
// leave a loop together, so the thread may not end before others have stopped waiting for it.
func (s tileScan) guard(body func()) {
	returned := try(body)
	if anyLane(!returned) {
		relaxedStore(s.abandoned, 1)
		if s.chain != nil {
			relaxedStore(&s.chain.abandoned, 1)
		}
	}
	if !returned {
		rethrow()
	}
}

// step runs body under guard, and waits for the team's other threads. It reports whether the scan goes on.
func (s tileScan) step(body func()) bool {
	s.guard(body)
	s.Barrier()
	return !s.abandoned.IsCancelled()
}

// next returns the team's next tile, or a number beyond all if the scan is abandoned. All its threads must make the call.
func (s tileScan) next(previous int) int {
	switch {
	case s.chain == nil:
		return previous + 1
	case s.threads == 1:
		return int(atomicAdd(&s.chain.drawn, 1))
	case s.num == 0:
		*slot[uint32](0) = atomicAdd(&s.chain.drawn, 1)
	}
	s.Barrier()
	if s.abandoned.IsCancelled() {
		return math.MaxInt
	}
	tile := *slot[uint32](0)
	s.Barrier()
	return int(tile)
}

// await waits until the variables have the contributions of all tiles before the given one. It returns false
// if the scan is abandoned instead.
func (s tileScan) await(tile int) bool {
	for s.chain != nil && atomicLoad(&s.chain.done) != uint32(tile) {
		if s.chain.abandoned.IsCancelled() {
			s.abandoned.Cancel()
			return false
		}
	}
	return true
}

// finish lets the next tile go on.
func (s tileScan) finish() {
	if s.chain != nil {
		atomicAdd(&s.chain.done, 1)
	}
}

// scanTile has each thread of a GPU team compute a value, and returns to the first n the combination of all that
// precedes it. ok is false if the scan is abandoned. One thread calls pass, with the function that turns the
// value before the tile into the one after it. A value that is too large for a thread's slot goes through
// own, which lies in its arena.
func scanTile[V any](s tileScan, n int, own *V, combine func(a, b V) V, compute func() V, pass func(advance func(V) V)) (before V, ok bool) {
	const group = 16 // threads, whose values the first of them combines
	var mine, alone V
	cell := func(thread int) *V {
		switch {
		case s.threads == 1: // The slots may be those of a region around this one.
			return &alone
		case unsafe.Sizeof(mine) <= abi.TeamSlotSize:
			return slot[V](thread)
		}
		return (*V)(s.sharedBy(thread, unsafe.Sizeof(mine)))
	}
	// accumulate gives each of some cells the combination of v and the cells before it, and returns that of all.
	accumulate := func(v V, from, to, step int) V {
		for i := from; i < to; i += step {
			next := combine(v, *cell(i))
			*cell(i), v = v, next
		}
		return v
	}
	leader := s.num &^ (group - 1)
	preceding := func() V {
		if s.num == leader {
			return *cell(leader)
		}
		return combine(*cell(leader), *cell(s.num))
	}
	ok = s.step(func() {
		mine = compute()
		if s.threads > 1 && unsafe.Sizeof(mine) > abi.TeamSlotSize {
			*slot[uintptr](s.num) = s.offsetOf(unsafe.Pointer(own))
		}
		*cell(s.num) = mine
	}) && s.step(func() {
		if s.num == leader && s.num < n {
			*cell(leader) = accumulate(mine, leader+1, min(leader+group, n), 1)
		}
	}) && s.step(func() {
		if s.num == n-1 { // The value after the tile gets the bits that this thread's last iteration will see.
			pass(func(start V) V {
				accumulate(start, 0, n, group)
				return combine(preceding(), mine)
			})
		}
	}) && s.step(func() {
		if s.num < n {
			before = preceding()
		}
	})
	return before, ok
}
