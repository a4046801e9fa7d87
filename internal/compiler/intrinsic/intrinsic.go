// Package intrinsic identifies the functions of the kernel runtime that the compiler treats specially.
//
// Such a function starts with a call whose one argument is a constant of this package. The
// compiler looks for that constant and never at the function's name, so a rename changes no kernel.
package intrinsic

// An ID identifies an intrinsic: a function without a real body, whose calls the compiler replaces.
// The function's comment, in package kernelrt, says what the intrinsic does. Where the emitted C uses
// a macro for an intrinsic, the macro's name ends in the ID: [Barrier] becomes RUNTIME_barrier.
type ID string

// These intrinsics become constants, whose values depend on the kernel and on the form being compiled.
const (
	OnGPU      ID = "onGPU"
	Forks      ID = "forks" // the GPU form has a parallel region
	Vectorised ID = "vectorised"
	IsFallback ID = "isFallback"
	Unwinds    ID = "unwinds" // deferred calls run during a panic
)

// These intrinsics read what the hardware or the launch provides.
const (
	Lanes           ID = "lanes"
	Lane            ID = "lane"
	Launch          ID = "launch"
	Params          ID = "params"
	Host            ID = "host"  // the abi.Host that a thread of native code is given
	Arena           ID = "arena" // the state of the thread's arena
	TeamMemory      ID = "teamMemory"
	HardwareThread  ID = "hardwareThread"
	HardwareThreads ID = "hardwareThreads"
	HardwareTeam    ID = "hardwareTeam"
	HardwareTeams   ID = "hardwareTeams"
)

// ArenaStateSize is the bytes at the address that [Arena] returns, which start as zeros. MarkSize is the bytes that the
// function with the role [SetMark] writes.
const ArenaStateSize, MarkSize = 32, 16

// These intrinsics look up a critical section's lock or a package variable. Their operands must be
// constants, so that the compiler can resolve each call.
const (
	LockIndex ID = "lockIndex"
	LockWord  ID = "lockWord"
	Variable  ID = "variable"
)

// These intrinsics tell the compiler a fact about the kernel, and leave no code behind.
const (
	MayVectorise ID = "mayVectorise"
	UsesThreadID ID = "usesThreadID"
	StartsRegion ID = "startsRegion"
	SharedFrame  ID = "sharedFrame"
	ReserveArena ID = "reserveArena"
	// Defers has no function in the kernel runtime. It marks a defer statement whose call a panic would skip.
	Defers ID = "defers"
)

// These intrinsics have effects when the kernel runs.
const (
	FallBack ID = "fallBack"
	CallHost ID = "callHost"
	Barrier  ID = "barrier"
	AnyLane  ID = "anyLane"
	Clock    ID = "clock"
	// Cold has no function in the kernel runtime. The optimiser puts it at the start of a block that seldom runs.
	Cold ID = "cold"
)

// These intrinsics work on the thread's pending panic. Only the first two have functions in the kernel runtime.
const (
	Abort   ID = "abort"
	Rethrow ID = "rethrow"
	// IsFatal reports whether the panic is one that Go would not have had, so that no deferred call may see it.
	IsFatal ID = "isFatal"
	// SavePanic moves the panic to the memory at an address, and RestorePanic makes it pending again.
	SavePanic    ID = "savePanic"
	RestorePanic ID = "restorePanic"
)

// These intrinsics become ordinary operations of the IR.
const (
	CompareAndSwap ID = "compareAndSwap"
	AtomicLoad     ID = "atomicLoad"
	AtomicAdd      ID = "atomicAdd"
	RelaxedAdd     ID = "relaxedAdd"
	RelaxedLoad    ID = "relaxedLoad"
	RelaxedStore   ID = "relaxedStore"
	CheckNotNil    ID = "checkNotNil"
)

// A Role identifies a function that has an ordinary body, and that the compiler must be able to
// call or to recognise.
type Role string

const (
	// Kernel is the function to which the translation of a target directive passes the region's body.
	Kernel Role = "kernel"
	// HostLoop is the same for a parallel loop outside any target region.
	HostLoop Role = "hostLoop"
	// Literal is the function that a literal calls first if a kernel may get its closures from the host.
	Literal Role = "literal"
	// Jobs is the second entry point of a native kernel. The host calls it to run one thread of a
	// parallel region, or to combine the partial results of reductions.
	Jobs Role = "jobs"
	// Worker is the loop in which a GPU thread waits for its team's parallel regions.
	Worker Role = "worker"
	// Try catches the panics of the function that it calls, and then returns false.
	Try Role = "try"
	// PerLane marks a function that is never inlined. Vectorised code calls the function once for
	// each lane, even if all lanes have the same arguments.
	PerLane Role = "perLane"

	// The functions with these roles carry out the operations of Go that take more than a few instructions.

	CompareStrings Role = "compareStrings"
	EqualStrings   Role = "equalStrings"
	NextRune       Role = "nextRune"
	DivideComplex  Role = "divideComplex"
	GrowCapacity   Role = "growCapacity"
	BytesOfString  Role = "bytesOfString"
	RunesOfString  Role = "runesOfString"
	StringOfRunes  Role = "stringOfRunes"
	StringOfRune   Role = "stringOfRune"

	// The functions with these roles manage scratch memory.

	Allocate       Role = "allocate"
	NextChunk      Role = "nextChunk"
	SetMark        Role = "setMark"
	SetMarkIfMoved Role = "setMarkIfMoved"
	Release        Role = "release"
)

// StaysACall reports whether the function with the role is never inlined.
func (r Role) StaysACall() bool { return r == PerLane || r == GrowCapacity || r == NextChunk }
