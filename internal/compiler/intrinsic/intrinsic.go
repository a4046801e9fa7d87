// Package intrinsic identifies the functions of the kernel runtime that the compiler treats specially.
//
// Such a function starts with a call whose one argument is a constant of this package. The
// compiler looks for that constant and never at the function's name, so a rename changes no kernel.
package intrinsic

// An ID identifies an intrinsic: a function without a real body, whose calls the compiler replaces.
// The function's comment in the kernel runtime says what it does. Where the emitted C uses a macro
// for it, the ID's text is the end of the macro's name.
type ID string

// These are constants of one compilation of a kernel.
const (
	OnGPU      ID = "onGPU"
	Forks      ID = "forks"
	Vectorised ID = "vectorised"
	IsFallback ID = "isFallback"
)

// These read what the hardware or the launch provides.
const (
	OpaqueTrue      ID = "opaqueTrue"
	Lanes           ID = "lanes"
	Lane            ID = "lane"
	Launch          ID = "launch"
	Params          ID = "params"
	Host            ID = "host"
	TeamMemory      ID = "teamMemory"
	HardwareThread  ID = "hardwareThread"
	HardwareThreads ID = "hardwareThreads"
	HardwareTeam    ID = "hardwareTeam"
	HardwareTeams   ID = "hardwareTeams"
)

// These stand for a kernel argument, which the compiler picks by their constant operands.
const (
	LockIndex ID = "lockIndex"
	LockWord  ID = "lockWord"
	Variable  ID = "variable"
)

// These tell the compiler a fact about the kernel, and leave no code behind.
const (
	MayVectorise ID = "mayVectorise"
	UsesThreadID ID = "usesThreadID"
	StartsRegion ID = "startsRegion"
	SharedFrame  ID = "sharedFrame"
	ReserveArena ID = "reserveArena"
)

// These have effects when the kernel runs.
const (
	ExitThread ID = "exitThread"
	FallBack   ID = "fallBack"
	CallHost   ID = "callHost"
	Barrier    ID = "barrier"
	AnyLane    ID = "anyLane"
	LandingPad ID = "landingPad"
	Rethrow    ID = "rethrow"
	// Cold has no function. The optimiser puts it at the start of a block that seldom runs.
	Cold ID = "cold"
)

// These become ordinary operations of the IR.
const (
	CompareAndSwap ID = "compareAndSwap"
	AtomicLoad     ID = "atomicLoad"
	AtomicAdd      ID = "atomicAdd"
	RelaxedAdd     ID = "relaxedAdd"
	CheckNotNil    ID = "checkNotNil"
)

// A Role identifies a function that has an ordinary body, and that the compiler must be able to
// call or to recognise.
type Role string

const (
	// Kernel is the function that each target directive calls with its body.
	Kernel Role = "kernel"
	// Jobs is the second entry point of a native kernel.
	Jobs Role = "jobs"
	// Worker is the loop in which a GPU thread waits for its team's parallel regions.
	Worker Role = "worker"
	// Critical runs a critical section. A panic inside it continues at its [LandingPad].
	Critical Role = "critical"
	// PerLane is never inlined, and each vector lane calls it in turn, even with equal arguments.
	PerLane Role = "perLane"

	// These carry out the operations of Go that take more than a few instructions.

	CompareStrings Role = "compareStrings"
	EqualStrings   Role = "equalStrings"
	NextRune       Role = "nextRune"
	DivideComplex  Role = "divideComplex"
)
