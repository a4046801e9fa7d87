package kernelrt

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// A Thread takes the place of [target.Thread] in compiled kernels, and has the same methods.
type Thread struct {
	team, teams  int  // the number of its team, and how many teams there are
	num, threads int  // its number in the innermost region, and how many threads that has
	first        int  // the hardware's number for thread 0
	nested       bool // inside a parallel region of several threads
	onHost       bool // outside any target region
	state        *threadState
	watch        *Watch // for a loop that is Cancellable
}

// threadState is the state that a thread keeps across parallel regions.
type threadState struct {
	results int   // how many results it has contributed with the scope OfLaunch
	polled  timer // when it last looked whether the host has stopped the kernel, on a GPU
}

// team is the start of a GPU team's shared memory. A slot for each thread follows.
type team struct {
	region       func(*Thread) // the body of the parallel region that is starting, or nil
	cancellation Cancellation  // see TeamCancellation
	threads      int16         // how many threads run that region
	waiting      bool          // a thread is at a barrier of the region
	isLast       bool          // the team is the last to finish the current result: see arriveLast
}

// This does not compile if team outgrows the header that the host reserves for it.
const _ = abi.TeamHeaderSize - unsafe.Sizeof(team{})

// slot returns a thread's slot in the team's shared memory.
func slot[T any](thread int) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(teamMemory()), abi.TeamHeaderSize+abi.TeamSlotSize*uintptr(thread)))
}

// Main runs one thread of a kernel. It is the entry point from which the compiler starts.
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
	t := &Thread{team: hardwareTeam(), teams: hardwareTeams(), num: hardwareThread(), threads: int(l.Threads), nested: l.Threads > 1, state: new(threadState)}
	start := t.arena(t.team, t.num)
	arena().free = span{uintptr(start) + sharedFrame(start), uintptr(start) + l.ArenaSize}
	if forks() && !t.nested {
		// The lanes of a wave cannot wait at different barriers. So the main thread, which runs the body, is the
		// team's last, in a wave of its own. The others are workers for its parallel regions.
		t.first = hardwareThreads() - 1
		if t.num != t.first {
			t.workerLoop()
			return
		}
		t.num = 0
		*teamMemory() = team{}
		barrier()
	}
	body(t, (*P)(params()))
}

// MainOnHost is Main for a parallel loop outside any target region.
func MainOnHost[P any](body func(*Thread, *P)) {
	Main(func(t *Thread, params *P) {
		t.onHost = true
		body(t, params)
	})
}

// hostThread returns the native thread that the host has asked this call to run.
func hostThread() *Thread {
	h := host()
	return &Thread{team: h.Team, teams: h.Teams, num: h.Thread, threads: h.Threads, state: new(threadState)}
}

// Jobs is the second entry point of a native kernel. The host calls it to run one thread of a parallel region,
// or to combine the logs of reductions.
func Jobs() {
	role(intrinsic.Jobs)
	if h := host(); h.Region != nil {
		(*(*func(*Thread))(unsafe.Pointer(&h.Region)))(hostThread())
	} else {
		combineLog(h.Results, h.ResultsSize)
	}
}

// request calls the host, and ends the thread if the answer is that another thread has panicked.
func request(r abi.Request, a, b uintptr) {
	if callHost(r, a, b) != 0 {
		exitThread()
	}
}

// Parallel runs body in n threads of the team, or in the default number if n is 0.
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
		body(&Thread{team: t.team, teams: t.teams, threads: 1, first: hardwareThread(), nested: t.nested, state: t.state})
		return
	}
	teamMemory().region, teamMemory().threads = body, int16(n)
	barrier()
	for forkedBarrier(true) {
	}
	if atomicLoad(&launch().State.Failed) != 0 {
		exitThread()
	}
}

// workerLoop runs the team's parallel regions on a GPU, until the main thread has ended.
func (t *Thread) workerLoop() {
	role(intrinsic.Worker)
	shared := teamMemory()
	for barrier(); ; {
		barrier()
		if shared.region == nil {
			return
		}
		if n := int(shared.threads); t.num < n {
			shared.region(&Thread{team: t.team, teams: t.teams, num: t.num, threads: n, nested: true, state: t.state})
		}
		for forkedBarrier(false) {
		}
	}
}

// forkedBarrier is one round of a barrier in a team that forks. The hardware's barrier waits for all threads of
// the team, so those that are outside the region, or have finished it, must take part too. They call
// forkedBarrier until it returns false, which means that no thread of the region was waiting at a Barrier: the
// region has ended. The main thread resets the shared state in each round.
func forkedBarrier(isMain bool) (waiting bool) {
	shared := teamMemory()
	barrier()
	waiting = shared.waiting
	barrier()
	if isMain {
		shared.region, shared.waiting = nil, false
	}
	barrier()
	return waiting
}

// Barrier waits for the region's threads that are still running.
func (t *Thread) Barrier() {
	switch {
	case t.threads == 1:
	case !onGPU():
		request(abi.Barrier, 0, 0)
	case forks():
		teamMemory().waiting = true
		forkedBarrier(false)
	default:
		barrier()
	}
}

// Combine is a Barrier after which the results of the team's reductions have been stored.
func (t *Thread) Combine() {
	if onGPU() {
		t.Barrier()
	} else {
		request(abi.Combine, 0, 0)
	}
}

// Critical calls body while no other critical section of that name runs.
func Critical(name string, body func()) {
	returned := true
	if onGPU() {
		// The lanes of a wave leave a loop together. So the lane that holds the lock must release it inside the
		// loop, even if it panics. Otherwise it would wait for ever for the lanes that are still spinning.
		for done := false; anyLane(!done); {
			if !done && compareAndSwap(lockWord(name), 0, 1) {
				returned = try(body)
				compareAndSwap(lockWord(name), 1, 0)
				done = true
			}
		}
	} else {
		request(abi.Lock, uintptr(lockIndex(name)), 0)
		if unwinds() {
			returned = try(body)
		} else {
			body() // A panic ends the thread, and the host then unlocks.
		}
		callHost(abi.Unlock, uintptr(lockIndex(name)), 0)
	}
	if !returned {
		rethrow()
	}
}

// These answer OpenMP's queries. A kernel that can tell its threads apart is not vectorised.

func (t *Thread) TeamNum() int     { usesThreadID(); return t.team }
func (t *Thread) NumTeams() int    { usesThreadID(); return t.teams }
func (t *Thread) ThreadNum() int   { usesThreadID(); return t.num }
func (t *Thread) NumThreads() int  { usesThreadID(); return t.threads }
func (t *Thread) ThreadLimit() int { return int(launch().ThreadLimit) }
func (t *Thread) Device() Device   { return Device{t.onHost} }

// A Device is the one that a kernel runs on.
type Device struct{ isHost bool }

func (d Device) IsHost() bool { return d.isHost }
func (Device) Num() int       { return int(launch().Device) }
