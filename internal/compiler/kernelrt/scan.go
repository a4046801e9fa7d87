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
	}
	var chain tileChain
	if onGPU() && amongTeams && t.teams > 1 {
		arrived := &launch().State.Arrived
		chain = tileChain{drawn: &arrived[t.state.results], done: &arrived[t.state.results+1]}
		t.state.results += 2
		threads *= t.teams
	}
	most := max(room/max(int(unsafe.Sizeof(record)), 1), 1)
	size := min((n-1)/threads+1, most)
	tileSize := size * t.threads
	tiles := (n-1)/tileSize + 1
	if chain.drawn != nil && tiles > math.MaxInt32 {
		panic("a scan has more iterations than a GPU can count")
	}
	records := allocate[R](size, most)
	var cell *V
	if onGPU() && unsafe.Sizeof(*cell) > abi.TeamSlotSize {
		cell = &allocate[V](1, 1)[0]
	}
	for tile := chain.next(t, -1); tile < tiles; tile = chain.next(t, tile) {
		begin := tile * tileSize
		length := min(n-begin, tileSize)
		lo, hi := block(begin, begin+length, t.num, t.threads)
		mine := first(lo, hi, records[:hi-lo])
		var before V
		if onGPU() {
			before = scanTile(t, min(t.threads, length), mine, cell, combine, func() V { chain.await(tile); return load() },
				func(after V) { store(after); chain.finish() })
		} else {
			if lo < hi {
				logResult(&before, []V{mine}, func(_, block V) V {
					value := load()
					store(combine(value, block))
					return value
				})
			}
			t.Combine()
		}
		second(records[:hi-lo], before)
		last = lo < hi && hi == n
	}
	if chain.drawn != nil && t.arriveLast() && t.num == 0 {
		*chain.drawn, *chain.done = 0, 0
	}
	release(records)
	return last
}

// A tileChain orders the tiles of a scan among a GPU's teams. It has counters of the tiles that teams have drawn,
// and of those whose contribution is in the variables. Both are nil if one team runs all the tiles.
type tileChain struct{ drawn, done *uint32 }

// next returns the team's next tile. All its threads must make the call.
func (c tileChain) next(t *Thread, previous int) int {
	switch {
	case c.drawn == nil:
		return previous + 1
	case t.threads == 1:
		return int(atomicAdd(c.drawn, 1))
	case t.num == 0:
		*slot[uint32](0) = atomicAdd(c.drawn, 1)
	}
	t.meet()
	tile := *slot[uint32](0)
	t.Barrier()
	return int(tile)
}

// await waits until the variables have the contributions of all tiles before the given one.
func (c tileChain) await(tile int) {
	for c.done != nil && atomicLoad(c.done) != uint32(tile) {
		exitIfFailed()
	}
}

// finish lets the next tile go on.
func (c tileChain) finish() {
	if c.done != nil {
		atomicAdd(c.done, 1)
	}
}

// meet is a Barrier that ends the thread if another has panicked, and so may not have written what this one
// is about to read.
func (t *Thread) meet() {
	t.Barrier()
	exitIfFailed()
}

func exitIfFailed() {
	if atomicLoad(&launch().State.Failed) != 0 {
		exitThread()
	}
}

// scanTile returns, to each of a GPU team's first n threads, the combination of what precedes its value mine.
// One thread calls start for the value that precedes the tile, and end with the one that follows it. A value
// that is too large for a thread's slot goes through own, which lies in its arena.
func scanTile[V any](t *Thread, n int, mine V, own *V, combine func(a, b V) V, start func() V, end func(V)) (before V) {
	const group = 16 // threads, whose values the first of them combines
	if t.threads == 1 {
		before = start()
		end(combine(before, mine))
		return before
	}
	cell := slot[V]
	if unsafe.Sizeof(mine) > abi.TeamSlotSize {
		*slot[*V](t.num) = own
		cell = func(thread int) *V { return *slot[*V](thread) }
	}
	// accumulate gives each of some cells the combination of v and the cells before it, and returns that of all.
	accumulate := func(v V, from, to, step int) V {
		for i := from; i < to; i += step {
			next := combine(v, *cell(i))
			*cell(i), v = v, next
		}
		return v
	}
	leader := t.num &^ (group - 1)
	preceding := func() V {
		if t.num == leader {
			return *cell(leader)
		}
		return combine(*cell(leader), *cell(t.num))
	}
	*cell(t.num) = mine
	t.meet()
	if t.num == leader && t.num < n {
		*cell(leader) = accumulate(mine, leader+1, min(leader+group, n), 1)
	}
	t.meet()
	if t.num == n-1 { // This thread's result has the bits that its last iteration will see.
		accumulate(start(), 0, n, group)
		end(combine(preceding(), mine))
	}
	t.meet()
	if t.num < n {
		before = preceding()
	}
	t.Barrier()
	return before
}
