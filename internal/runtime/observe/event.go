package observe

import (
	"time"
	"unsafe"

	"github.com/omptarget-go/omptarget/rtl"
)

// A Verb is the directive of a construct, or the name of a device routine.
type Verb string

// The end of a data region is a construct of its own, with the same line.
const (
	Target    Verb = "target"
	Data      Verb = "target data"
	EndData   Verb = "end target data"
	EnterData Verb = "target enter data"
	ExitData  Verb = "target exit data"
	Update    Verb = "target update"
	Allocate  Verb = "allocate"
	Free      Verb = "free"
	Copy      Verb = "copy"
	Other     Verb = "device routine"
)

// A Kind is a kind of event.
type Kind uint8

// These take time, and are announced.
const (
	// Whole is the construct itself. Its time leaves out that of the installed tools.
	Whole Kind = iota
	// Upload and Download copy Bytes to and from Device, which may lie in Entry.
	Upload
	Download
	// Store changes Size bytes at Device, or some of them, from the device's side.
	Store
	// Kernel runs the kernel with that Name.
	Kernel
	// Alloc and Release get and give back the memory of the entries that follow and precede.
	Alloc
	Release
	// Wait waits for the operations that a GPU has only enqueued.
	Wait
)

// These take none.
const (
	// Mapped says that Entry has its memory, which holds nothing yet.
	Mapped Kind = Wait + 1 + iota
	// Unmapped says that it is about to lose it.
	Unmapped
	// Found is a Variable that was in Entry already. Idle says that it asked for a copy in vain.
	Found
	// Absent is a Variable that an update has passed over. Idle says that part of it is mapped.
	Absent
	// Queued is a Variable of a kernel that will begin later.
	Queued
	// Exposed says that the program has been given the address Device in Entry.
	Exposed
	// Refused says that a call has failed, as Device is no live allocation.
	Refused
)

// An Event is one step of a construct.
type Event struct {
	Kind     Kind
	Entry    *Entry
	Variable Variable
	Idle     bool

	Device rtl.Ptr
	Size   uintptr // how many bytes move
	// Bytes is the host's side of a copy: the variable itself, or an image of it.
	Bytes []byte
	// Rect is the rows of a copy, of which there is mostly one.
	Rect rtl.Rect

	// Name is the kernel's. It starts from the device addresses in Pointers, and may
	// reach any other if Roams is set. Compiled says that it is no Go code.
	Name            string
	Pointers        []rtl.Ptr
	Roams, Compiled bool
	Teams, Threads  int

	// For After: when it began, counted from the start of the process, and how it ended.
	Start, Took time.Duration
	Failed      bool
}

// An Entry is a piece of device memory: a mapping, or an allocation. It is immutable from
// its event Mapped on.
type Entry struct {
	Host   unsafe.Pointer // nil for an allocation
	Device rtl.Ptr
	Size   uintptr
	Kind   rtl.Kind

	// Variables are the clauses that made it. There is at least one.
	Variables []Variable
	// Parent holds the reference, at the host address Slot, by which a deep copy reached it.
	Parent *Entry
	Slot   uintptr

	Hidden  bool // it is one kernel's own copy, which no other construct can find
	Lasting bool // it is a declared variable
	Scratch bool // no clause asked for a copy in either direction
}
