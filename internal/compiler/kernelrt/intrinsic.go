package kernelrt

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// This file has the intrinsics: the compiler replaces each call of these functions.

// notOnHost is a variable, or staticcheck would take all that follows an intrinsic for dead code.
var notOnHost = func() { panic("the kernel runtime only runs in compiled kernels") }

// stub is the body of every intrinsic. Its argument tells the compiler which one that is.
func stub[T any](intrinsic.ID) (none T) {
	notOnHost()
	return none
}

// role, as the first statement of a function, tells the compiler what that function is for.
func role(intrinsic.Role) {}

// These are constants of one compilation of a kernel.

// onGPU reports whether this is the kernel's GPU form.
func onGPU() bool { return stub[bool](intrinsic.OnGPU) }

// forks reports whether the GPU form has a parallel region.
func forks() bool { return stub[bool](intrinsic.Forks) }

// vectorised reports whether one native call runs several threads in lockstep, one in each lane.
func vectorised() bool { return stub[bool](intrinsic.Vectorised) }

// isFallback reports whether this is the scalar code that [fallBack] runs.
func isFallback() bool { return stub[bool](intrinsic.IsFallback) }

// These serve vectorised code.

// lanes returns the number of lanes, and lane the index of the current one, from 0.
func lanes() int { return stub[int](intrinsic.Lanes) }
func lane() int  { return stub[int](intrinsic.Lane) }

// fallBack abandons the vectorised code, which must not have had any effect yet, for scalar code.
func fallBack() { stub[int](intrinsic.FallBack) }

// mayVectorise tells the compiler that the kernel's threads may be vector lanes. usesThreadID
// overrules it: the program can see how many threads there are, or which one runs an iteration.
func mayVectorise() { stub[int](intrinsic.MayVectorise) }
func usesThreadID() { stub[int](intrinsic.UsesThreadID) }

// These read the kernel's arguments.

func launch() *abi.Launch    { return stub[*abi.Launch](intrinsic.Launch) }
func params() unsafe.Pointer { return stub[unsafe.Pointer](intrinsic.Params) }

// lockIndex returns the number by which the host knows the lock of a critical section, and lockWord
// that lock itself on a GPU. The name must be a constant.
func lockIndex(name string) int    { return stub[int](intrinsic.LockIndex) }
func lockWord(name string) *uint32 { return stub[*uint32](intrinsic.LockWord) }

// variable returns where the device has the package variable at p, and for a linked slice its length.
func variable(p unsafe.Pointer, linkedSlice bool) (data unsafe.Pointer, n int) {
	return stub[unsafe.Pointer](intrinsic.Variable), 0
}

// arena returns the state of the thread's arena.
func arena() *arenaState { return stub[*arenaState](intrinsic.Arena) }

// These serve native code.

// host returns what the host has passed to this thread.
func host() *abi.Host { return stub[*abi.Host](intrinsic.Host) }

// callHost calls back into the host's runtime, and returns its answer.
func callHost(r abi.Request, a, b uintptr) uintptr { return stub[uintptr](intrinsic.CallHost) }

// These serve GPUs.

func hardwareThread() int  { return stub[int](intrinsic.HardwareThread) }
func hardwareThreads() int { return stub[int](intrinsic.HardwareThreads) }
func hardwareTeam() int    { return stub[int](intrinsic.HardwareTeam) }
func hardwareTeams() int   { return stub[int](intrinsic.HardwareTeams) }
func teamMemory() *team    { return stub[*team](intrinsic.TeamMemory) }

// startsRegion tells the compiler that a parallel region asks for n threads.
func startsRegion(n int) { stub[int](intrinsic.StartsRegion) }

// sharedFrame puts the kernel's local variables at base if other threads must reach them,
// and returns how many bytes they take there.
func sharedFrame(base unsafe.Pointer) uintptr { return stub[uintptr](intrinsic.SharedFrame) }

// reserveArena tells the compiler that the thread takes size bytes of its arena, so that the host provides them.
func reserveArena(size uintptr) { stub[int](intrinsic.ReserveArena) }

// barrier is the GPU's own. It waits for the team's threads that have not ended.
func barrier() { stub[int](intrinsic.Barrier) }

// anyLane reports whether b is true in any lane of the thread's wave.
func anyLane(b bool) bool { return stub[bool](intrinsic.AnyLane) }

// clock returns a time in microseconds, roughly. It wraps around.
func clock() uint32 { return stub[uint32](intrinsic.Clock) }

// These serve panics.

// unwinds reports whether the kernel runs deferred calls during a panic, and so may recover from it.
func unwinds() bool { return stub[bool](intrinsic.Unwinds) }

// abort gives the thread a pending panic that is not reported to the host.
func abort() { stub[int](intrinsic.Abort) }

// rethrow goes on unwinding with the pending panic.
func rethrow() { stub[int](intrinsic.Rethrow) }

// checkNotNil panics as Go would at *p. The compiler adds no checks of its own to this package.
func checkNotNil(p unsafe.Pointer) { stub[int](intrinsic.CheckNotNil) }

// These are sequentially consistent atomic operations. atomicAdd returns the old value.

func compareAndSwap[T uint32 | uint64](p *T, old, next T) bool {
	return stub[bool](intrinsic.CompareAndSwap)
}
func atomicLoad[T uint32 | uint64](p *T) T         { return stub[T](intrinsic.AtomicLoad) }
func atomicAdd[T uint32 | uint64](p *T, delta T) T { return stub[T](intrinsic.AtomicAdd) }

// relaxedAdd is an atomic addition to an integer or float of 4 or 8 bytes that orders no other access.
func relaxedAdd[T any](p *T, delta T) { stub[int](intrinsic.RelaxedAdd) }

// relaxedLoad and relaxedStore access a flag atomically, and order no other access. Vectorised code may use them.

func relaxedLoad[T ~uint32 | uint64 | uintptr](p *T) T { return stub[T](intrinsic.RelaxedLoad) }
func relaxedStore[T ~uint32](p *T, v T)                { stub[int](intrinsic.RelaxedStore) }
