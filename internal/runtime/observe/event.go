package observe

import (
	"time"
	"unsafe"

	"github.com/omptarget-go/omptarget/rtl"
)

// An Operation is the directive of a construct, or the name of a device routine.
type Operation string

// The end of a data region is a separate construct, EndData, with the source line of its beginning.
const (
	Target    Operation = "target"
	Data      Operation = "target data"
	EndData   Operation = "end target data"
	EnterData Operation = "target enter data"
	ExitData  Operation = "target exit data"
	Update    Operation = "target update"
	Allocate  Operation = "allocate"
	Free      Operation = "free"
	Copy      Operation = "copy"
	Other     Operation = "device routine"
)

// A Kind is a kind of event.
type Kind uint8

// These events take time. Watchers get both Before and After for them.
const (
	// Whole is the construct itself. Its time excludes the time spent in installed tools.
	Whole Kind = iota
	// Upload and Download copy between Bytes and the address Device, which may lie in Entry.
	Upload
	Download
	// Store is a fill, or a copy between devices, that changes up to Size bytes at Device.
	Store
	// Kernel runs the kernel with that Name.
	Kernel
	// Alloc allocates the memory of the entries whose Mapped events follow. Release frees the
	// memory of those whose Unmapped events came before.
	Alloc
	Release
	// Wait waits for the operations that have been enqueued on a GPU.
	Wait
)

// These events take no time. Watchers get only After for them.
const (
	// Mapped says that Entry has been given its device memory, which is still uninitialised.
	Mapped Kind = Wait + 1 + iota
	// Unmapped says that Entry is about to lose its device memory.
	Unmapped
	// Found says that Variable was present in Entry already. CopySkipped says that its clause asked for a
	// copy, which was therefore skipped.
	Found
	// Absent says that an update has skipped Variable, which is not mapped. PartlyMapped says that a part
	// of it is mapped.
	Absent
	// Queued says that a kernel which will run later, as a task, has a clause for Variable.
	Queued
	// Exposed says that the program has been given the address Device in Entry.
	Exposed
	// Refused says that a call has failed because the address Device is not in a live allocation.
	Refused
	// InPlace says that a kernel uses Variable, which has Size bytes, in the host's memory.
	InPlace
)

// An Event is one step of a construct.
type Event struct {
	Kind     Kind
	Entry    *Entry
	Variable Variable

	CopySkipped  bool // see Found
	PartlyMapped bool // see Absent

	Device rtl.Ptr
	Size   uintptr // how many bytes move
	// Bytes is the host's side of a copy: the variable itself, or a staging buffer for it.
	Bytes []byte
	// Rect describes the rows of a copy. Most copies have one row.
	Rect rtl.Rect

	// These fields describe a kernel. Pointers are the device addresses that it is given.
	// ReachesAny says that it may also reach any other device memory, through references in its
	// data. Compiled says that it is not Go code.
	Name                 string
	Pointers             []rtl.Ptr
	ReachesAny, Compiled bool
	Teams, Threads       int

	// These fields are set for After. Start is counted from the start of the process.
	Start, Took time.Duration
	Failed      bool
}

// An Entry is a piece of device memory: a mapping, or an allocation. It is immutable once its
// Mapped event has been reported.
type Entry struct {
	Host   unsafe.Pointer // nil for an allocation
	Device rtl.Ptr
	Size   uintptr
	Kind   rtl.Kind

	// Variables describe the clauses that made the entry. There is at least one.
	Variables []Variable
	// If a deep copy reached this entry through a reference, Parent is the entry that holds the
	// reference, and Slot is the reference's host address.
	Parent *Entry
	Slot   uintptr

	Hidden   bool // it is one kernel's own copy, which no other construct can find
	Declared bool // it is a `declare target` variable
	Scratch  bool // no clause asked for a copy in either direction
}
