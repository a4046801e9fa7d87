package device

import "unsafe"

// The compiler replaces each call of the functions in this file.

// refuse is a variable, or staticcheck would take all that follows such a call for dead code.
var refuse = func() { panic("package device only runs in compiled kernels") }

func intrinsic[T any]() (none T) {
	refuse()
	return none
}

// These are constants.
func onGPU() bool   { return intrinsic[bool]() }
func forks() bool   { return intrinsic[bool]() } // the kernel has a parallel region
func inLanes() bool { return intrinsic[bool]() } // one native call runs several threads in lockstep
func spare() bool   { return intrinsic[bool]() } // this is the code for what those leave undone

// lanes is how many those threads are, and lane tells them apart, from 0.
func lanes() int { return intrinsic[int]() }
func lane() int  { return intrinsic[int]() }

// giveUp ends the lanes before they have done anything, and runs the spare code.
func giveUp() { intrinsic[int]() }

// anonymous says that the threads may be lanes, unless identified says that the program
// tells them apart.
func anonymous()  { intrinsic[int]() }
func identified() { intrinsic[int]() }

// forking says that a region asks for n threads.
func forking(n int) { intrinsic[int]() }

// leave ends the thread, after another's panic.
func leave() { intrinsic[int]() }

// The arguments.
func launch() *Launch              { return intrinsic[*Launch]() }
func params() unsafe.Pointer       { return intrinsic[unsafe.Pointer]() }
func lockIndex(name string) int    { return intrinsic[int]() } // name is a constant
func lockWord(name string) *uint32 { return intrinsic[*uint32]() }

// variable returns the Variable for p, which is the address of a package variable.
func variable(p unsafe.Pointer, linkedSlice bool) (data unsafe.Pointer, n int) {
	return intrinsic[unsafe.Pointer](), 0
}

// For native code.
func host() *Host                         { return intrinsic[*Host]() }
func ask(r Request, a, b uintptr) uintptr { return intrinsic[uintptr]() }

// For GPUs.
func hardwareThread() int  { return intrinsic[int]() }
func hardwareThreads() int { return intrinsic[int]() }
func hardwareTeam() int    { return intrinsic[int]() }
func hardwareTeams() int   { return intrinsic[int]() }
func teamMemory() *team    { return intrinsic[*team]() }

// frame gives the kernel's variables the memory at base if other threads must reach them,
// and returns how much they take.
func frame(base unsafe.Pointer) uintptr { return intrinsic[uintptr]() }

// reserve says that the thread takes size bytes of its arena, so that the host provides them.
func reserve(size uintptr) { intrinsic[int]() }

// barrier is the GPU's own. It waits for the team's threads that have not ended.
func barrier() { intrinsic[int]() }

// anyLane reports whether b is true in any of the lanes that run in lockstep with this one.
func anyLane(b bool) bool { return intrinsic[bool]() }

// A panic in what [Critical] calls goes on at caught, and rethrow then ends the thread. always
// is true, and keeps the compiler from finding that caught is never reached otherwise.
func caught()      { intrinsic[int]() }
func rethrow()     { intrinsic[int]() }
func always() bool { return intrinsic[bool]() }

// swap is an atomic compare-and-swap of 4 or 8 bytes, load an atomic load and add an
// atomic addition that returns the old value. All are sequentially consistent.
func swap[T uint32 | uint64](p *T, old, next T) bool { return intrinsic[bool]() }
func load[T uint32 | uint64](p *T) T                 { return intrinsic[T]() }
func add[T uint32 | uint64](p *T, delta T) T         { return intrinsic[T]() }

// count is a relaxed atomic addition of 4 or 8 bytes.
func count[T any](p *T, delta T) { intrinsic[int]() }

// checkNotNil panics as Go would at *p. The compiler checks nothing else in this package.
func checkNotNil(p unsafe.Pointer) { intrinsic[int]() }
