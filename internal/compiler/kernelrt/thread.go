package kernelrt

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// A Thread stands for [target.Thread], and has the same methods.
type Thread struct {
	team, teams int
	num, number int
	first       int  // the hardware's number for thread 0
	nested      bool // inside a parallel region of several threads
	state       *threadState
}

// threadState is what a thread keeps from region to region.
type threadState struct {
	top, end    uintptr // what is left of its arena, on a GPU
	allocations int     // in native code
	results     int     // how many it has handed in for the whole launch
}

// team is the start of a GPU team's shared memory. A slot for each thread follows.
type team struct {
	region  func(*Thread) // that is starting, or nil
	threads int32
	waiting bool // a thread is at a barrier of the region
	isLast  bool // to hand a result in
}

// This does not compile if the header outgrows its room.
const _ = abi.TeamHeaderSize - unsafe.Sizeof(team{})

func slot[T any](thread int) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(teamMemory()), abi.TeamHeaderSize+abi.TeamSlotSize*uintptr(thread)))
}

// Main runs one thread of a kernel. It is the root of what is compiled.
func Main[P any](body func(*Thread, *P)) {
	if !onGPU() {
		body(hostThread(), (*P)(params()))
		return
	}
	l := launch()
	if l.Leader != nil && l.Leader.Failed != 0 {
		l.State.Failed = 1
		return
	}
	t := &Thread{team: hardwareTeam(), teams: hardwareTeams(), num: hardwareThread(), number: int(l.Threads), nested: l.Threads > 1, state: new(threadState)}
	arena := t.arena(t.team, t.num)
	t.state.top, t.state.end = uintptr(arena)+sharedFrame(arena), uintptr(arena)+l.ArenaSize
	if forks() && !t.nested {
		// The lanes of a wave cannot wait at different barriers. So the thread that runs the body
		// is the last, in a wave of its own, and the others serve its parallel regions.
		t.first = hardwareThreads() - 1
		if t.num != t.first {
			t.workerLoop()
			return
		}
		t.num, *teamMemory() = 0, team{}
		barrier()
	}
	body(t, (*P)(params()))
}

func hostThread() *Thread {
	h := host()
	return &Thread{team: h.Team, teams: h.Teams, num: h.Thread, number: h.Threads, state: new(threadState)}
}

// Jobs is the root of a native kernel's second function.
func Jobs() {
	role(intrinsic.Jobs)
	if h := host(); h.Region != nil {
		(*(*func(*Thread))(unsafe.Pointer(&h.Region)))(hostThread())
	} else {
		combineLog(h.Results, h.ResultsSize)
	}
}

// request is ask for a request that ends the thread if another has panicked.
func request(r abi.Request, a, b uintptr) {
	if callHost(r, a, b) != 0 {
		exitThread()
	}
}

// Parallel runs body in n threads of the team.
func (t *Thread) Parallel(n int, body func(*Thread)) {
	if n < 0 {
		panic("a parallel region cannot have a negative number of threads")
	}
	if !onGPU() {
		request(abi.Parallel, uintptr(n), *(*uintptr)(unsafe.Pointer(&body)))
		return
	}
	startsRegion(n)
	if n == 0 {
		n = int(launch().AutoThreads)
	}
	n = min(n, int(launch().ThreadLimit), hardwareThreads()-1)
	if t.nested || n <= 1 {
		body(&Thread{team: t.team, teams: t.teams, number: 1, first: hardwareThread(), nested: t.nested, state: t.state})
		return
	}
	teamMemory().region, teamMemory().threads = body, int32(n)
	barrier()
	for forkedBarrier(true) {
	}
	if atomicLoad(&launch().State.Failed) != 0 {
		exitThread()
	}
}

// workerLoop takes part in the team's parallel regions, until the thread that starts them has ended.
func (t *Thread) workerLoop() {
	role(intrinsic.Worker)
	shared := teamMemory()
	for barrier(); ; {
		barrier()
		if shared.region == nil {
			return
		}
		if n := int(shared.threads); t.num < n {
			shared.region(&Thread{team: t.team, teams: t.teams, num: t.num, number: n, nested: true, state: t.state})
		}
		for forkedBarrier(false) {
		}
	}
}

// forkedBarrier is a barrier in a team that forks. The hardware's waits for all threads, so those that are
// not in the region, or no longer, meet too: for as long as they hear that another is waiting.
func forkedBarrier(isSerial bool) (waiting bool) {
	shared := teamMemory()
	barrier()
	waiting = shared.waiting
	barrier()
	if isSerial {
		shared.region, shared.waiting = nil, false
	}
	barrier()
	return waiting
}

// Barrier waits for the region's threads that are still running.
func (t *Thread) Barrier() {
	switch {
	case t.number == 1:
	case !onGPU():
		request(abi.Barrier, 0, 0)
	case forks():
		teamMemory().waiting = true
		forkedBarrier(false)
	default:
		barrier()
	}
}

// Combine is a Barrier after which the team's results are in place.
func (t *Thread) Combine() {
	if onGPU() {
		t.Barrier()
	} else {
		request(abi.Combine, 0, 0)
	}
}

// Critical calls body while no other critical section of that name runs.
func Critical(name string, body func()) {
	role(intrinsic.Critical)
	if !onGPU() {
		request(abi.Lock, uintptr(lockIndex(name)), 0)
		body()
		callHost(abi.Unlock, uintptr(lockIndex(name)), 0)
		return
	}
	// The lanes of a wave leave a loop together. So the holder must unlock inside it, even if it
	// panics, or those that spin would keep it from ever doing so.
	for done := false; anyLane(!done); {
		if !done && compareAndSwap(lockWord(name), 0, 1) {
			if opaqueTrue() {
				body()
			}
			landingPad()
			compareAndSwap(lockWord(name), 1, 0)
			done = true
		}
	}
	rethrow()
}

// The queries.

func (t *Thread) TeamNum() int     { usesThreadID(); return t.team }
func (t *Thread) NumTeams() int    { usesThreadID(); return t.teams }
func (t *Thread) ThreadNum() int   { usesThreadID(); return t.num }
func (t *Thread) NumThreads() int  { usesThreadID(); return t.number }
func (t *Thread) ThreadLimit() int { return int(launch().ThreadLimit) }
func (t *Thread) Device() Device   { return Device{} }

// A Device is the one that a kernel runs on.
type Device struct{}

func (Device) IsHost() bool { return false }
func (Device) Num() int     { return int(launch().Device) }
