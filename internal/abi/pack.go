// Package abi has what the host and compiled kernels must agree on: the description of a Go package's
// kernels, as ompgo embeds it and the runtime reads it, and the memory that a kernel shares with the host.
//
// Users store images, so all of it is a stored format: see [Format].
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

// An Image has one form of each kernel that has it.
type Image struct {
	// Arch is x86-64, x86-64-v2, -v3 or -v4, or aarch64, for a shared library with the
	// native forms; sm_NN for PTX; or gfxNNN for a code object.
	Arch  string
	Bytes []byte `json:"-"`
}

// A Kernel is one target directive, or one instantiation of it.
type Kernel struct {
	// Package, File (without a directory), Line and Column say where the directive stands.
	Package, File string
	Line, Column  int
	// TypeArgs tells instantiations apart: see [TypeArgs].
	TypeArgs string `json:",omitempty"`
	// ParamsSize is that of the Go struct.
	ParamsSize uintptr

	Native, GPU Form
}

// A Form is how a kernel is compiled for native code, or for GPUs.
type Form struct {
	// Symbol names its function. It is "" if there is none, and Refusal then says why.
	Symbol  string `json:",omitempty"`
	Refusal string `json:",omitempty"`

	Variables []Variable `json:",omitempty"`
	Locks     []string   `json:",omitempty"` // the names of its critical sections
	Faults    []Fault    `json:",omitempty"`

	// Jobs names the native function for its parallel regions and reductions, if it has any.
	Jobs string `json:",omitempty"`

	// The rest is for GPUs.

	// ParamsInMemory says that the parameters must lie in device memory, which it may write.
	ParamsInMemory bool `json:",omitempty"`
	// Forks says that a team which starts with one thread needs more for its parallel regions:
	// AutoThreads, or Threads if that is more, or all that the limit allows if Threads is -1.
	Forks   bool `json:",omitempty"`
	Threads int  `json:",omitempty"`
	// TeamMemory says that it needs that.
	TeamMemory bool `json:",omitempty"`
	// Recurses says that it needs [RecursionStack] bytes of stack in each thread.
	Recurses bool `json:",omitempty"`
	// Each thread needs the sum of Arena.
	Arena []Term `json:",omitempty"`
}

// RecursionStack is the stack that a GPU form which Recurses keeps within.
const RecursionStack = 16 << 10

// A Term is Factor bytes for each unit of the int at Offset in the parameters, as the
// device gets them, unless that is negative; or if Offset is -1, Factor bytes.
type Term struct{ Offset, Factor int }

// A Variable is a package variable that a kernel needs the host to find.
type Variable struct {
	// Name is the path of its package, a dot and its own name.
	Name string
	Kind VariableKind
}

// A VariableKind says how a Variable gets to the device.
type VariableKind string

const (
	// Declared is a declare target variable: see omprt.Global.
	Declared VariableKind = "declared"
	// LinkedSlice is a slice with a link clause: see omprt.GlobalSlice.
	LinkedSlice VariableKind = "linked slice"
	// Constant is never changed, but only the host knows its value. The launch maps it.
	Constant VariableKind = "constant"
)

// A Fault is a place where a kernel may panic.
type Fault struct {
	File string
	Line int
	Kind FaultKind
	// Format is for package fmt, with Args. Negative takes its place, with the first
	// argument alone, if it is not empty and that is negative.
	Format   string         `json:",omitempty"`
	Negative string         `json:",omitempty"`
	Args     []reflect.Kind `json:",omitempty"` // of numbers but complex ones, bools and strings
}

// A FaultKind says what the value of a panic is.
type FaultKind string

const (
	// RuntimeError is a [runtime.Error], whose text is "runtime error: " and the message.
	RuntimeError FaultKind = "runtime"
	// Message and Error are the message as a string, and as an error.
	Message FaultKind = "message"
	Error   FaultKind = "error"
	// Value is the one argument itself.
	Value FaultKind = "value"
	// Section is an index outside the mapped part of a view. Its arguments are the index,
	// the first index and the length of that part, and the length of the whole.
	Section FaultKind = "section"
)
