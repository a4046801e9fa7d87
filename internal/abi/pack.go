// Package abi has what the host and compiled kernels must agree on: the description of a Go package's
// kernels, as ompgo embeds it and the runtime reads it, and the memory that a kernel shares with the host.
//
// pack.go has the description, stored.go its encoding, and memory.go the shared memory. tags.go and typename.go
// are for the host's interface and func values.
//
// Users store images, so all of this is a stored format: see [Format].
package abi

import "reflect"

// Format is the version of a stored [Pack], and of the memory that its images share with
// the host. A runtime runs every format up to its own.
const Format = 1

// A Pack is the kernels that one Go package launches, with an image of them for each target.
type Pack struct {
	Kernels []Kernel
	Images  []Image
}

// An Image is the code for one architecture. It contains the native or the GPU form of each kernel that has
// that form.
type Image struct {
	// Arch is x86-64, x86-64-v2, -v3 or -v4, or aarch64, for a shared library with the
	// native forms; sm_NN for PTX; or gfxNNN for a code object.
	Arch  string
	Bytes []byte `json:"-"`
}

// A Kernel is one target directive or host loop, or one instantiation of it.
type Kernel struct {
	// Package, File (without a directory), Line and Column say where the directive stands.
	Package, File string
	Line, Column  int
	// TypeArgs tells instantiations apart: see [TypeArgs].
	TypeArgs string `json:",omitempty"`
	// ParamsSize is the size of the Go struct that holds the kernel's parameters.
	ParamsSize uintptr
	// HostLoop says that the directive is a parallel loop outside any target region. It has only a native form.
	HostLoop bool `json:",omitempty"`

	Native, GPU Form
}

// A Form describes a kernel as it is compiled for native code, or for GPUs.
type Form struct {
	// Symbol names the form's function in the image. It is "" if the form was not compiled. Refusal says why if
	// the compiler refused it.
	Symbol  string `json:",omitempty"`
	Refusal string `json:",omitempty"`

	Variables []Variable `json:",omitempty"`
	Locks     []string   `json:",omitempty"` // the names of its critical sections
	Faults    []Fault    `json:",omitempty"`
	// SkipsDeferred, if not empty, says why the form's deferred calls do not run during a panic.
	SkipsDeferred string `json:",omitempty"`

	// HostTypes has the [TypeName] of each interface and func type whose values the form may get from the host, and
	// does more with than to copy them or compare them with nil. Such a value must hold one of Types or Funcs that
	// has a tag. If there are any HostTypes, one of the Variables is of the kind [Tags].
	HostTypes []string    `json:",omitempty"`
	Types     []Candidate `json:",omitempty"`
	Funcs     []Candidate `json:",omitempty"`

	// Jobs names the native function that runs the kernel's parallel regions and combines its reductions, if it
	// needs one.
	Jobs string `json:",omitempty"`

	// MayGiveUp says that native code may need far more memory than the Go form, which has a garbage collector and a stack
	// that grows. PrefersGo then says that the Go form is to run wherever the native code could not be undone.
	MayGiveUp bool `json:",omitempty"`
	PrefersGo bool `json:",omitempty"`
	// GivesUpForCandidates says that both hold only for a launch that meets a Recursive candidate.
	GivesUpForCandidates bool `json:",omitempty"`

	// NeedsBaseline says that a host loop's native code agrees with Go code only if that is compiled for amd64, and
	// fuses no multiplication with an addition.
	NeedsBaseline bool `json:",omitempty"`

	// The rest is for GPUs.

	// ParamsInMemory says that the parameters must lie in device memory, which the kernel may write, instead of
	// among its arguments.
	ParamsInMemory bool `json:",omitempty"`
	// Forks says that the kernel starts parallel regions, so that a team which starts with one thread needs more
	// threads for them. It needs the greater of the launch's AutoThreads and Threads, or if Threads is -1, as many
	// as the thread limit allows.
	Forks   bool `json:",omitempty"`
	Threads int  `json:",omitempty"`
	// TeamMemory says that each team needs dynamic shared memory, of the size that the function [TeamMemory]
	// gives.
	TeamMemory bool `json:",omitempty"`
	// Recurses says that the kernel needs [RecursionStack] bytes of stack in each thread.
	Recurses bool `json:",omitempty"`
	// The sum of the terms of Arena and Scratch is the size of each thread's arena: see [Launch]. The kernel checks that it
	// has the part for Scratch, which it may not use at all. ScratchUnknown says that it may use more.
	Arena          []Term `json:",omitempty"`
	Scratch        []Term `json:",omitempty"`
	ScratchUnknown bool   `json:",omitempty"`
}

// RecursionStack is the most bytes of stack that a thread of a recursive GPU form uses.
const RecursionStack = 16 << 10

// A Term is Factor bytes times the int at Offset in the parameters, as the device gets them. A negative int
// counts as 0. If Offset is -1, the term is just Factor bytes.
type Term struct{ Offset, Factor int }

// A Variable is a package variable that a kernel needs the host to find.
type Variable struct {
	// Name is the path of its package, a dot and its own name.
	Name string
	Kind VariableKind
	// MayChange says that a Provided variable is not proven to keep its initial value.
	MayChange bool `json:",omitempty"`
}

// A VariableKind says how a Variable gets to the device.
type VariableKind string

const (
	// Declared is a declare target variable: see omprt.Global.
	Declared VariableKind = "declared"
	// LinkedSlice is a slice with a link clause: see omprt.GlobalSlice.
	LinkedSlice VariableKind = "linked slice"
	// Provided is any other variable whose value only the host knows. A launch on a GPU maps it.
	Provided VariableKind = "constant"
	// Tags is no variable of the program, but the form's [TagTable]. Its [VariableAddress] has the address of the
	// slots, and the key in place of a length.
	Tags VariableKind = "tags"
)

// A Fault is a place where a kernel may panic.
type Fault struct {
	File string
	Line int
	Kind FaultKind
	// Format is the message, as a format of package fmt for values of the kinds in Args. If Negative is not empty
	// and the first value is negative, Negative is the format instead, and takes only that value.
	Format   string         `json:",omitempty"`
	Negative string         `json:",omitempty"`
	Args     []reflect.Kind `json:",omitempty"` // integers, floats, bools and strings
	// Fatal says that the cause is a limit of compiled kernels, so the kernel must not recover from the panic.
	Fatal bool `json:",omitempty"`
	// Inexact says that the value which the host builds may differ from the argument of panic. Only the compiler reads it.
	Inexact bool `json:"-"`
}

// A FaultKind says what the value of a panic is.
type FaultKind string

const (
	// RuntimeError is a [runtime.Error], whose text is "runtime error: " and the message.
	RuntimeError FaultKind = "runtime"
	// Assertion is the [runtime.Error] of a failed type assertion, whose text is the message alone.
	Assertion FaultKind = "assertion"
	// Message and Error are the message as a string, and as an error.
	Message FaultKind = "message"
	Error   FaultKind = "error"
	// Value means that the value of the panic is the only argument itself.
	Value FaultKind = "value"
	// Section is an index outside the mapped part of a slice. Its arguments are the fields of a [SectionError]:
	// the index, the first index and the length of the mapped part, and the length of the whole slice.
	Section FaultKind = "section"
)
