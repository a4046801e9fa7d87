package kernelrt

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
)

// A Scope says which threads' results are combined. All those threads must make the call.
type Scope uint8

const (
	OfTeam   Scope = iota // the threads of the innermost region
	OfLaunch              // all threads of all teams, at the end of the kernel
)

// Reduce combines the threads' values into *dst. The order depends only on the size of the launch, so the
// result is reproducible. On a GPU each team reduces its own values, and the last team to finish combines those
// of all teams.
func Reduce[T any](t *Thread, s Scope, dst *T, v T, op func(a, b T) T) {
	switch {
	case !onGPU():
		logResult(dst, []T{v}, op)
		return
	case unsafe.Sizeof(v) > abi.TeamSlotSize:
		ReduceSlice(t, s, unsafe.Slice(dst, 1), []T{v}, 1, op)
		return
	}
	v = treeReduce(t, v, t.threads, op)
	if s == OfLaunch && t.teams > 1 {
		mine := &allocate[T](1, 1)[0]
		if t.num == 0 {
			*mine = v
		}
		if !t.arriveLast() {
			return
		}
		for team := t.num; team < t.teams; team += t.threads {
			if theirs := *inArenaOf(t, mine, team, 0); team == t.num {
				v = theirs
			} else {
				v = op(v, theirs)
			}
		}
		v = treeReduce(t, v, min(t.threads, t.teams), op)
	}
	if t.num == 0 {
		*dst = op(*dst, v)
	}
}

// treeReduce returns to thread 0 the combination of the first n threads' values. It works through
// team memory, so the width of a wave does not matter.
func treeReduce[T any](t *Thread, v T, n int, op func(a, b T) T) T {
	const fanIn = 8 // A barrier costs more than combining a few values serially.
	for me, n := uint32(t.num), uint32(n); n > 1; {
		remaining := (n + fanIn - 1) / fanIn
		*slot[T](t.num) = v
		t.Barrier()
		for i := me + remaining; me < remaining && i < n; i += remaining {
			v = op(v, *slot[T](int(i)))
		}
		t.Barrier()
		n = remaining
	}
	return v
}

// inArenaOf returns another thread's counterpart of *mine, which lies in this thread's arena. The threads that
// start a kernel make the same allocations in the same order, so the offsets are equal.
func inArenaOf[T any](t *Thread, mine *T, team, thread int) *T {
	return (*T)(unsafe.Add(t.arena(team, t.first+thread), t.offsetOf(unsafe.Pointer(mine))))
}

// offsetOf returns where something lies in the thread's arena.
func (t *Thread) offsetOf(mine unsafe.Pointer) uintptr {
	return uintptr(mine) - uintptr(t.arena(t.team, hardwareThread()))
}

// sharedBy returns the size bytes in the arena of a thread of the team whose offset that thread has put into its slot.
func (t *Thread) sharedBy(thread int, size uintptr) unsafe.Pointer {
	// The slot of a thread that has panicked may hold anything.
	offset := min(*slot[uintptr](thread)&^15, (launch().ArenaSize-size)&^15)
	return unsafe.Add(t.arena(t.team, t.first+thread), offset)
}

// arriveLast records that the team has finished its part of a result. It reports whether the team is the last
// to do so, and no thread has panicked. The team then sees all that the other teams have written.
func (t *Thread) arriveLast() bool {
	if t.state.results >= abi.MaxResults {
		panic("a directive has more reductions than a GPU can combine")
	}
	state, shared := launch().State, teamMemory()
	arrived := &state.Arrived[t.state.results]
	t.state.results++
	t.Barrier()
	if t.num == 0 {
		shared.isLast = atomicAdd(arrived, 1) == uint32(t.teams-1)
		if shared.isLast {
			compareAndSwap(arrived, uint32(t.teams), 0)
		}
	}
	t.Barrier()
	return shared.isLast && atomicLoad(&state.Failed) == 0
}

// ReduceSlice is Reduce for each element of a slice. maxLen is an upper bound of its length: see allocate.
func ReduceSlice[T any](t *Thread, s Scope, dst, part []T, maxLen int, op func(a, b T) T) {
	if len(dst) == 0 {
		return
	}
	if !onGPU() {
		logResult(&dst[0], part, op)
		return
	}
	mine := allocate[T](len(dst), maxLen)
	copy(mine, part)
	if t.threads > 1 {
		*slot[uintptr](t.num) = t.offsetOf(unsafe.Pointer(&mine[0]))
	}
	elementOf := func(thread, i int) *T {
		if t.threads == 1 {
			return &mine[i]
		}
		return &unsafe.Slice((*T)(t.sharedBy(thread, uintptr(len(dst))*unsafe.Sizeof(dst[0]))), len(dst))[i]
	}
	t.Barrier()
	for i := t.num; i < len(dst); i += t.threads { // Each thread combines some of the indices, across all threads.
		v := *elementOf(0, i)
		for thread := 1; thread < t.threads; thread++ {
			v = op(v, *elementOf(thread, i))
		}
		if s == OfTeam {
			dst[i] = op(dst[i], v)
		} else {
			*elementOf(0, i) = v
		}
	}
	if s == OfTeam {
		t.Barrier()
		release(mine)
	} else if t.arriveLast() {
		for i := t.num; i < len(dst); i += t.threads {
			v := dst[i]
			for team := range t.teams {
				v = op(v, *inArenaOf(t, &mine[i], team, 0))
			}
			dst[i] = v
		}
	}
}

// Last implements lastprivate: *dst gets v from the thread that ran the last iteration, for which ran is true.
// The store waits until the other threads no longer need the original value.
func Last[T any](t *Thread, s Scope, dst *T, v T, ran bool) {
	switch {
	case !onGPU():
		if ran {
			logResult(dst, []T{v}, later[T])
		}
	case s == OfTeam:
		t.Barrier()
		if ran {
			*dst = v
		}
	default:
		LastSlice(t, s, unsafe.Slice(dst, 1), []T{v}, 1, ran)
	}
}

// LastSlice is Last for each element of a slice. maxLen is an upper bound of its length: see allocate.
func LastSlice[T any](t *Thread, s Scope, dst, part []T, maxLen int, ran bool) {
	switch {
	case !onGPU():
		if ran {
			ReduceSlice(t, s, dst, part, maxLen, later[T])
		}
	case s == OfTeam:
		t.Barrier()
		if ran {
			copy(dst, part)
		}
	default:
		mine, last := allocate[T](len(dst), maxLen), &launch().State.Last[t.state.results%abi.MaxResults]
		if ran {
			copy(mine, part)
			*last = unsafe.Pointer(unsafe.SliceData(mine))
		}
		if t.arriveLast() && t.num == 0 && *last != nil {
			copy(dst, unsafe.Slice((*T)(*last), len(dst)))
			*last = nil
		}
	}
}

// later is the reduction operator that keeps the later value.
func later[T any](_, b T) T { return b }
