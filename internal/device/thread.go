package device

import "unsafe"

// A Thread stands for [target.Thread], and has the same methods.
type Thread struct {
	team, teams int
	num, number int
	nested      bool // inside a parallel region of several threads
	own         *own
}

// own is what a thread keeps from region to region.
type own struct {
	top, end    uintptr // what is left of its arena, on a GPU
	allocations int     // in native code
	results     int     // how many it has handed in for the whole launch
}

// news is what threads tell each other when they meet.
type news uint32

// The compiler knows the first two.
const (
	alive   news = 1 << iota // it has work left
	_                        // it has panicked
	waiting                  // it is at a barrier
	busy                     // it has yet to get there: nobody may pass
	forked                   // it has started a parallel region
)

// team is the start of a GPU team's shared memory. A slot for each thread follows.
type team struct {
	region  func(*Thread)
	threads int32
	isLast  bool // to hand a result in
}

const slotSize = 16

func slot[T any](thread int) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(teamMemory()), TeamMemory(thread)))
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
	t := &Thread{team: hardwareTeam(), teams: hardwareTeams(), num: hardwareThread(), number: int(l.Threads), nested: l.Threads > 1, own: new(own)}
	arena := t.arena(t.team, t.num)
	t.own.top, t.own.end = uintptr(arena)+frame(arena), uintptr(arena)+l.ArenaSize
	if forks() && t.num >= t.number {
		t.serve()
	}
	body(t, (*P)(params()))
}

func hostThread() *Thread {
	h := host()
	return &Thread{team: h.Team, teams: h.Teams, num: h.Thread, number: h.Threads, own: new(own)}
}

// Jobs is the root of a native kernel's second function.
func Jobs() {
	if h := host(); h.Region != nil {
		(*(*func(*Thread))(unsafe.Pointer(&h.Region)))(hostThread())
	} else {
		combineLog(h.Results, h.ResultsSize)
	}
}

// request is ask for a request that ends the thread if another has panicked.
func request(r Request, a, b uintptr) {
	if ask(r, a, b) != 0 {
		leave()
	}
}

// Parallel runs body in n threads of the team.
func (t *Thread) Parallel(n int, body func(*Thread)) {
	if n < 0 {
		panic("a parallel region cannot have a negative number of threads")
	}
	if !onGPU() {
		request(Parallel, uintptr(n), *(*uintptr)(unsafe.Pointer(&body)))
		return
	}
	if forking(n); n == 0 {
		n = int(launch().AutoThreads)
	}
	if n = min(n, hardwareThreads()); t.nested {
		n = 1
	}
	if n > 1 {
		shared := teamMemory()
		shared.region, shared.threads = body, int32(n)
		meet(alive | forked)
	}
	body(&Thread{team: t.team, teams: t.teams, number: n, nested: t.nested || n > 1, own: t.own})
	if n > 1 {
		join()
	}
}

// serve takes part in the team's parallel regions, until the team ends.
func (t *Thread) serve() {
	for {
		if meet(0)&forked == 0 {
			continue
		}
		if shared := teamMemory(); t.num < int(shared.threads) {
			shared.region(&Thread{team: t.team, teams: t.teams, num: t.num, number: int(shared.threads), nested: true, own: t.own})
		}
		join()
	}
}

// join waits until no thread is in the region any more.
func join() {
	for meet(alive)&(waiting|busy) != 0 {
	}
}

// Barrier waits for the region's threads that are still running.
func (t *Thread) Barrier() {
	switch {
	case t.number == 1:
	case onGPU():
		for meet(alive|waiting)&busy != 0 {
		}
	default:
		request(Barrier, 0, 0)
	}
}

// Combine is a Barrier after which the team's results are in place.
func (t *Thread) Combine() {
	if onGPU() {
		t.Barrier()
	} else {
		request(Combine, 0, 0)
	}
}

// Critical calls body while no other critical section of that name runs.
func Critical(name string, body func()) {
	if !onGPU() {
		request(Lock, uintptr(lockIndex(name)), 0)
		body()
		ask(Unlock, uintptr(lockIndex(name)), 0)
		return
	}
	// A thread that spun here could keep the holder, in its own wave, from ever running.
	for !swap(lockWord(name), 0, 1) {
		if meet(alive | busy); load(&launch().State.Failed) != 0 {
			leave()
		}
	}
	body()
	swap(lockWord(name), 1, 0)
}

// The queries.

func (t *Thread) TeamNum() int     { identified(); return t.team }
func (t *Thread) NumTeams() int    { identified(); return t.teams }
func (t *Thread) ThreadNum() int   { identified(); return t.num }
func (t *Thread) NumThreads() int  { identified(); return t.number }
func (t *Thread) ThreadLimit() int { return int(launch().ThreadLimit) }
func (t *Thread) Device() Device   { return Device{} }

// A Device is the one that a kernel runs on.
type Device struct{}

func (Device) IsHost() bool { return false }
func (Device) Num() int     { return int(launch().Device) }
