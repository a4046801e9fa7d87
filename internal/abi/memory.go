package abi

import "unsafe"

// This file has the memory that a compiled kernel shares with the host.

// A Launch is the start of a kernel's arguments. A [VariableAddress] follows for each of its
// form's Variables, then a pointer to a word for each of its Locks (on a GPU only), and
// then the parameters (on a GPU, unless the form has ParamsInMemory).
type Launch struct {
	// Params are the parameters, in native code and with ParamsInMemory.
	Params unsafe.Pointer
	// Device is the device's number, and ThreadLimit omp_get_thread_limit.
	Device, ThreadLimit int32

	// The rest is for GPUs.

	// Threads is how many of a team's threads start the body: all, or in a form that
	// Forks one. AutoThreads is how many a parallel region gets that names no number.
	Threads, AutoThreads int32
	// State is device memory that no other running kernel has. It starts as zeros, and a
	// kernel that does not fail leaves it fit for the next.
	State *State
	// Leader is the State of a kernel that has ended, or nil. If that has failed, this one
	// does nothing, and fails without a Fault.
	Leader *State
	// Fault is host memory that the device can write.
	Fault *FaultRecord
	// Arena is device memory, ArenaSize bytes for each thread of each team. Both are
	// multiples of 16.
	Arena     unsafe.Pointer
	ArenaSize uintptr
}

// A VariableAddress says where a package variable lies on the device. Data is nil if it is not
// there. For a slice with a link clause, Data and Len are those of its elements.
type VariableAddress struct {
	Data unsafe.Pointer
	Len  int
}

// A State is what the teams of one launch know of each other.
type State struct {
	Failed  uint32
	Arrived [MaxResults]uint32         // how many teams have handed each result in
	Last    [MaxResults]unsafe.Pointer // the value of each that is lastprivate
}

// MaxResults is the most reductions and lastprivate variables that a GPU combines across teams.
const MaxResults = 63

// A FaultRecord is the first panic of a launch.
type FaultRecord struct {
	// Site is 1 more than an index into the form's Faults, or 0 if there was no panic.
	Site uint64
	// Args are the bits of the values that the site lists. For a string that is its length,
	// and its first bytes follow those of earlier strings in Text, as far as there is room.
	Args [8]uint64
	Text [184]byte
}

// Wave is the most threads that a GPU runs in lockstep. A team of a form that Forks, and starts
// with one thread, has a multiple of that for its regions, and that one after them.
const Wave = 64

// The dynamic shared memory of a GPU team starts with a header that only the kernel runtime reads.
// A slot for each thread follows, through which reductions pass their values.
const (
	TeamHeaderSize = 16
	TeamSlotSize   = 16
)

// TeamMemory returns the bytes of dynamic shared memory that a form with TeamMemory needs.
func TeamMemory(threads int) uintptr { return TeamHeaderSize + TeamSlotSize*uintptr(threads) }

// A Host is one thread of a native kernel. The symbols of the form are C functions of a
// *Host. The host sets all but LogSize and Fault before each call, and those to
// zero. The memory does not move during the call.
type Host struct {
	// Ask is a C function of the Host, a [Request] and two words, which returns a word.
	Ask uintptr
	// Launch is the start of the arguments.
	Launch unsafe.Pointer

	// A call runs the thread in each team from Team to before EndTeam, up to a panic.
	Team, EndTeam, Teams, Thread, Threads int

	// The Jobs symbol runs the thread in the region that a Parallel request has named, or
	// if Region is nil combines the ResultsSize bytes of Results.
	Region      unsafe.Pointer
	Results     unsafe.Pointer
	ResultsSize uintptr

	// Log is where the thread puts the results of its reductions. Whenever it asks or
	// returns, the host takes the first LogSize bytes away and sets LogSize to 0. It has them
	// combined when [target.Reduce] would. They need an alignment of 8, and may be concatenated.
	Log             unsafe.Pointer
	LogSize, LogCap uintptr

	Fault FaultRecord
}

// A Request is what a native thread asks of the host. Unless it says otherwise the answer
// is 0, or not 0 if another thread has panicked: the thread then returns at once.
type Request uintptr

const (
	// Barrier and Combine are the methods of [target.Thread].
	Barrier Request = iota
	Combine
	// Parallel takes a number of threads, and the Region for each of them.
	Parallel
	// Lock and Unlock take an index into the form's Locks. The host unlocks what a thread
	// still holds when it returns.
	Lock
	Unlock
	// Allocate takes a size, and answers with as many zero bytes, aligned to 16, or with 0 if
	// there are none. Release takes the number of allocations to keep, oldest first. The rest
	// go when the thread returns.
	Allocate
	Release
	// GrowLog takes a size, and makes LogCap at least that.
	GrowLog
)
