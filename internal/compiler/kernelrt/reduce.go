package kernelrt

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
)

// A Scope says whose results are combined. All those threads hand theirs in together.
type Scope uint8

const (
	OfTeam   Scope = iota // the threads of the innermost region
	OfLaunch              // all threads of all teams, as the last that they do
)

// Reduce combines the threads' values into *dst, in an order that only the launch size decides.
func Reduce[T any](t *Thread, s Scope, dst *T, v T, op func(a, b T) T) {
	switch {
	case !onGPU():
		logResult(dst, []T{v}, op)
		return
	case unsafe.Sizeof(v) > abi.TeamSlotSize:
		ReduceSlice(t, s, unsafe.Slice(dst, 1), []T{v}, 1, op)
		return
	}
	v = treeReduce(t, v, t.number, op)
	if s == OfLaunch && t.teams > 1 {
		mine := &allocate[T](t, 1, 1)[0]
		if t.num == 0 {
			*mine = v
		}
		if !t.arriveLast() {
			return
		}
		for team := t.num; team < t.teams; team += t.number {
			if theirs := *inArenaOf(t, mine, team, 0); team == t.num {
				v = theirs
			} else {
				v = op(v, theirs)
			}
		}
		v = treeReduce(t, v, min(t.number, t.teams), op)
	}
	if t.num == 0 {
		*dst = op(*dst, v)
	}
}

// treeReduce returns to thread 0 the combination of the first n threads' values. It works through
// team memory, so the width of a wave does not matter.
func treeReduce[T any](t *Thread, v T, n int, op func(a, b T) T) T {
	const fan = 8 // Barriers cost more than a few steps in a row.
	for me, n := uint32(t.num), uint32(n); n > 1; {
		left := (n + fan - 1) / fan
		*slot[T](t.num) = v
		t.Barrier()
		for i := me + left; me < left && i < n; i += left {
			v = op(v, *slot[T](int(i)))
		}
		t.Barrier()
		n = left
	}
	return v
}

// inArenaOf returns what another thread has in its arena where this one has *mine. The threads
// that start a kernel take the same memory in the same order.
func inArenaOf[T any](t *Thread, mine *T, team, thread int) *T {
	return (*T)(unsafe.Add(t.arena(team, t.first+thread), t.offsetOf(unsafe.Pointer(mine))))
}

// offsetOf returns where something lies in the thread's arena.
func (t *Thread) offsetOf(mine unsafe.Pointer) uintptr {
	return uintptr(mine) - uintptr(t.arena(t.team, hardwareThread()))
}

// arriveLast reports whether the team is the last to hand a result in, and no thread has panicked.
// It then sees all that the others have written.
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

// ReduceSlice is Reduce for each element. part has at most room of them.
func ReduceSlice[T any](t *Thread, s Scope, dst, part []T, room int, op func(a, b T) T) {
	if len(dst) == 0 {
		return
	}
	if !onGPU() {
		logResult(&dst[0], part, op)
		return
	}
	mark, mine := t.Mark(), allocate[T](t, len(dst), room)
	copy(mine, part)
	if t.number > 1 {
		*slot[uintptr](t.num) = t.offsetOf(unsafe.Pointer(&mine[0]))
	}
	of := func(thread, i int) *T {
		if t.number == 1 {
			return &mine[i]
		}
		// The slot of a thread that has panicked may hold anything.
		offset := min(*slot[uintptr](thread)&^15, (launch().ArenaSize-uintptr(len(dst))*unsafe.Sizeof(dst[0]))&^15)
		return &unsafe.Slice((*T)(unsafe.Add(t.arena(t.team, t.first+thread), offset)), len(dst))[i]
	}
	t.Barrier()
	for i := t.num; i < len(dst); i += t.number { // Each thread combines some of the elements of all.
		v := *of(0, i)
		for thread := 1; thread < t.number; thread++ {
			v = op(v, *of(thread, i))
		}
		if s == OfTeam {
			dst[i] = op(dst[i], v)
		} else {
			*of(0, i) = v
		}
	}
	if s == OfTeam {
		t.Barrier()
		t.Release(mark)
	} else if t.arriveLast() {
		for i := t.num; i < len(dst); i += t.number {
			v := dst[i]
			for team := range t.teams {
				v = op(v, *inArenaOf(t, &mine[i], team, 0))
			}
			dst[i] = v
		}
	}
}

// Last is lastprivate: *dst gets the value of the thread that ran the last iteration, once
// the others no longer need the original.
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

// LastSlice is Last for each element. part has at most room of them.
func LastSlice[T any](t *Thread, s Scope, dst, part []T, room int, ran bool) {
	switch {
	case !onGPU():
		if ran {
			ReduceSlice(t, s, dst, part, room, later[T])
		}
	case s == OfTeam:
		t.Barrier()
		if ran {
			copy(dst, part)
		}
	default:
		mine, last := allocate[T](t, len(dst), room), &launch().State.Last[t.state.results%abi.MaxResults]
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

func later[T any](_, b T) T { return b }
