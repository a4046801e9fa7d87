package abi

import "unsafe"

// This file has the memory that a compiled kernel shares with the host.

// A Launch is the start of a kernel's arguments. These follow it, in order: a [VariableAddress] for each of the
// form's Variables; on a GPU, a pointer to a lock word for each of its Locks; and on a GPU, the parameters,
// unless the form has ParamsInMemory. The parameters are the struct of the variables that the directive's body
// uses.
type Launch struct {
	// Params points to the parameters, in native code and in a GPU form with ParamsInMemory.
	Params unsafe.Pointer
	// Device is the device's number, and ThreadLimit the value of omp_get_thread_limit.
	Device, ThreadLimit int32

	// The rest is for GPUs.

	// Threads is how many of a team's threads start the body: all of them, or just one if the body is to start
	// parallel regions. AutoThreads is how many threads such a region gets if it has no num_threads clause.
	Threads, AutoThreads int32
	// State is device memory that no other running kernel uses. It starts as zeros, and a kernel that does not
	// fail leaves it ready for the next launch.
	State *State
	// Leader is the State of an earlier kernel that this one depends on, or nil. That kernel has ended when this
	// one starts. If it has failed, this kernel does nothing, and fails without a Fault.
	Leader *State
	// Fault is host memory in which the device records a panic.
	Fault *FaultRecord
	// Arena is device memory for the threads' scratch memory and shared variables: ArenaSize bytes for each thread
	// of each team. The address and the size are multiples of 16.
	Arena     unsafe.Pointer
	ArenaSize uintptr
}

// A VariableAddress says where a package variable lies on the device. Data is nil if it is not
// there. For a slice with a link clause, Data and Len are those of its elements.
type VariableAddress struct {
	Data unsafe.Pointer
	Len  int
}

// A State is the memory through which the teams of one GPU launch coordinate.
type State struct {
	Failed  uint32
	Arrived [MaxResults]uint32         // for each result, how many teams have finished their part
	Last    [MaxResults]unsafe.Pointer // for each lastprivate result, where its value lies
}

// MaxResults is the most reductions and lastprivate variables that a GPU combines across teams.
const MaxResults = 63

// A FaultRecord is the first panic of a launch.
type FaultRecord struct {
	// Site is 1 more than an index into the form's Faults, or 0 if there was no panic. To stop a GPU's kernel, the
	// host sets it to [Stopped].
	Site uint64
	// Args are the bits of the values that the [Fault] lists. For a string, the argument is its length. The bytes
	// of the strings are concatenated in Text, as far as there is room.
	Args [8]uint64
	Text [184]byte
}

// Stopped is the Site by which the host tells a kernel that its context has ended.
const Stopped = ^uint64(0)

// Strip is how many short iterations a CPU thread runs between two looks at its kernel's context. It is a multiple
// of any number of SIMD lanes, so that a context does not change the bits of a reduction.
const Strip = 4096

// SavedPanicSize is the bytes in which a function keeps a panic while its deferred calls run: a word for the site,
// and two for each argument.
const SavedPanicSize = int64(8 + 16*len(FaultRecord{}.Args))

// Wave is the most threads that any GPU runs in lockstep. If a form Forks and one thread starts its body, each
// team has a multiple of Wave threads for its parallel regions, followed by that one main thread.
const Wave = 64

// The dynamic shared memory of a GPU team starts with a header that only the kernel runtime reads.
// A slot for each thread follows, through which reductions pass their values.
const (
	TeamHeaderSize = 16
	TeamSlotSize   = 16
)

// TeamMemory returns the bytes of dynamic shared memory that a form with TeamMemory needs.
func TeamMemory(threads int) uintptr { return TeamHeaderSize + TeamSlotSize*uintptr(threads) }

// A Host is what the host passes to one thread of a native kernel. The form's symbols are C functions that take
// a *Host. Before each call the host zeroes LogSize and Fault, and sets the other fields. The memory does not
// move during the call.
type Host struct {
	// Ask is the callback into the host: a C function that takes the Host, a [Request] and two words, and returns
	// a word.
	Ask uintptr
	// Launch is the start of the arguments.
	Launch unsafe.Pointer

	// One call runs thread number Thread in each team from Team to EndTeam-1, and stops at a panic.
	Team, EndTeam, Teams, Thread, Threads int

	// These are for the form's Jobs function. It runs the thread in Region, which a Parallel request has named. If
	// Region is nil, it instead combines the ResultsSize bytes of logs at Results.
	Region      unsafe.Pointer
	Results     unsafe.Pointer
	ResultsSize uintptr

	// Log is where the thread appends its parts of reductions. Whenever the thread makes a request or returns, the
	// host takes the first LogSize bytes away and sets LogSize to 0. The host has the Jobs function combine them
	// at the point where [target.Reduce] would. Logs need an alignment of 8, and may be concatenated.
	Log             unsafe.Pointer
	LogSize, LogCap uintptr

	Fault FaultRecord

	// Failed points to a word that is not zero once the launch has failed, or its context has ended.
	Failed *uintptr
}

// A Request is what a native thread asks of the host. Unless the request says otherwise, the answer is 0 for
// success. Any other answer means that another thread has panicked, and this thread must return at once.
type Request uintptr

const (
	// Barrier and Combine do what the methods of [target.Thread] with those names do.
	Barrier Request = iota
	Combine
	// Parallel takes a number of threads, and the Region that each of them runs.
	Parallel
	// Lock and Unlock take an index into the form's Locks. The host unlocks what a thread
	// still holds when it returns.
	Lock
	Unlock
	// Allocate takes a size, and answers with the address of that many zero bytes, aligned to 16, or with 0 if
	// there is no memory. Release takes a number n, and frees all but the thread's n oldest allocations. The host
	// frees the rest when the thread returns.
	Allocate
	Release
	// GrowLog takes a size, and makes LogCap at least that.
	GrowLog
	// Print takes a basic reflect.Kind and the address of 16 bytes that start with such a value. The host adds the
	// value to the thread's text, which Flush writes as one call of the built-in function print.
	Print
	Flush
	// Collect calls runtime.GC, and Exit calls os.Exit with the status that it takes.
	Collect
	Exit
	// TeamCancellation answers with the address of the 4 bytes through which the threads of the innermost parallel
	// region cancel a loop.
	TeamCancellation
)

// These are the most bytes that a thread keeps between the two passes of a scan, unless one iteration needs more.
// They decide how a loop is divided, and so the bits of a floating-point result.
const (
	ScanBlockOnCPU = 256 << 10
	ScanBlockOnGPU = 512
)
