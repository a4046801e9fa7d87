// Package ir is the form in which kernels are optimised: functions in static single
// assignment, on nothing but numbers and addresses.
//
// Go's types, and its rules for overflow, shifts and bounds, have been spelled out by then,
// and nothing in it depends on the target. It does only what clang cannot: it finds out what
// a kernel calls and allocates, and prepares its loops for vectors.
package ir

import (
	"go/token"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// A Type is that of a value. Integers have no sign; operations do.
type Type uint8

const (
	Void Type = iota
	Bool
	I8
	I16
	I32
	I64
	F32
	F64
	Ptr
)

// Size returns the bytes that a value takes in memory.
func (t Type) Size() int64 { return [...]int64{0, 1, 1, 2, 4, 8, 4, 8, 8}[t] }

// IsFloat reports whether t is F32 or F64.
func (t Type) IsFloat() bool { return t == F32 || t == F64 }

// Integer returns the integer type with the size of t.
func (t Type) Integer() Type { return [...]Type{Void, I8, I8, I16, I32, I64, I32, I64, I64}[t] }

// An Op is what a value is, or does. The comments list its arguments.
type Op uint8

const (
	// These belong to no block, and any function may use them.

	Const  Op = iota // Int has its bits, sign-extended; a Bool is 0 or 1
	Tag              // a constant that names a function or a dynamic type
	Static           // the address of Aux, a *Data
	Global           // the address of Aux, a *Variable

	// These depend on nothing but their arguments.

	Param  // number Int of the function
	Phi    // one for each predecessor
	Copy   // x; it stands for x until its users have been told
	Result // call; its result number Int

	Add // x, y; these three on floats too
	Sub
	Mul
	DivS // x, y; on floats too. Integer division never overflows or divides by zero
	DivU
	RemS
	RemU
	MulHigh // x, y; of unsigned I64
	And
	Or
	Xor
	Shl // x, y; y has the type of x, and is below its width
	ShrS
	ShrU
	Eq // x, y; the first four on floats too
	Ne
	LtS
	LeS
	LtU
	LeU
	Select // condition, x, y

	Trunc // x
	SExt
	ZExt
	FloatToFloat
	SignedToFloat
	UnsignedToFloat
	FloatToSigned // its value is undefined where x is out of range
	Bitcast
	Builtin // Aux names an operation, such as "sqrt", on arguments of its own type

	PtrAdd  // address, I64
	NotNil  // pointer; true for any that PtrAdd has made
	TagOf   // closure; its first word, which never changes
	Setting // Aux names a constant of the compilation
	Arg     // the kernel's argument at offset Int
	Machine // Aux names something that the hardware or the launch provides
	Lookup  // Aux names what the compiler makes of the constant arguments

	// These must stay in their place, but need not stay.

	Alloca // Int zero bytes, anew each time; Aux may be the *Value of a closure's Tag
	Load   // address; Aux is Opaque or nil

	// These have effects.

	Store       // address, x; Int is Trusted or 0
	Move        // to, from, size; they may overlap. Int is HoldsPointers or 0
	Clear       // address, size
	Atomic      // address, operands...; Aux names the operation
	Call        // arguments...; Aux is the *Func
	Dispatch    // tag, arguments...; Aux is the *Targets
	Check       // condition, details...; unless that holds the thread panics with Aux, a *code.Fault
	Unsupported // Aux is a *Refusal; it is an error if the kernel may get here
	Runtime     // Aux names a step of the device's runtime
)

const (
	// Trusted marks a Store of the device's runtime, which knows how long what it stores lives.
	Trusted = 1
	// HoldsPointers marks a Move of memory that may have addresses in it.
	HoldsPointers = 1
)

// Opaque is the Aux of a Load of a func or an interface, whose bits on the host mean nothing in a kernel.
type Opaque struct{}

// A BuiltinOp is the Aux of a Builtin. The emitted C calls the macro with its text after "op_".
type BuiltinOp string

const (
	Negate        BuiltinOp = "negate"
	Abs           BuiltinOp = "abs"
	Sqrt          BuiltinOp = "sqrt"
	Floor         BuiltinOp = "floor"
	Ceil          BuiltinOp = "ceil"
	RoundToZero   BuiltinOp = "trunc"
	RoundToEven   BuiltinOp = "roundeven"
	FMA           BuiltinOp = "fma"
	LeadingZeros  BuiltinOp = "clz"
	TrailingZeros BuiltinOp = "ctz"
	OnesCount     BuiltinOp = "popcount"
)

// An AtomicOp is the Aux of an Atomic. The emitted C calls the macro with its text after "atomic_".
// All but AtomicRelaxedAdd are sequentially consistent, and those that return a number return the old one.
type AtomicOp string

const (
	AtomicLoad           AtomicOp = "load"
	AtomicStore          AtomicOp = "store"
	AtomicAdd            AtomicOp = "add"
	AtomicAnd            AtomicOp = "and"
	AtomicOr             AtomicOp = "or"
	AtomicSwap           AtomicOp = "swap"
	AtomicCompareAndSwap AtomicOp = "compareandswap"
	AtomicRelaxedAdd     AtomicOp = "relaxed_add"
)

// IsPure reports whether the value depends on nothing but its arguments.
func (op Op) IsPure() bool { return op < Alloca }

// HasEffect reports whether the value is needed even if nothing uses it.
func (op Op) HasEffect() bool { return op >= Store }

// A Value is one operation and its result.
type Value struct {
	Op    Op
	Type  Type
	Args  []*Value
	Int   int64
	Aux   any // comparable; each Op says what
	Block *Block
	Site  *Site // of those that can fail, to run or to compile
}

// A Site is a place in the source, and the calls that have been inlined to get there.
type Site struct {
	Position token.Position
	Func     *Func
	Caller   *Site
}

// CallOf returns the innermost call, among those inlined to get to s, of the function with that
// role. It is nil if s is not inside that function.
func (s *Site) CallOf(role intrinsic.Role) *Site {
	for ; s != nil; s = s.Caller {
		if s.Func.Role == role {
			return s.Caller
		}
	}
	return nil
}

// A Block runs its values, of which the phis come first. With two successors it then takes
// the first if its one control is true. With none it returns its controls, or has Ended.
type Block struct {
	Values       []*Value
	Controls     []*Value
	Preds, Succs []*Block
	// NoReturn says that its last value ends the thread.
	NoReturn bool

	// These are set by [Func.Order].
	Index int
	Idom  *Block
}

// A Func is a function. Its first block is the entry, and has no predecessors.
type Func struct {
	Name            string
	Params, Results []Type
	Blocks          []*Block

	// Library says that a panic in it counts as its caller's.
	Library bool
	// Runtime says that it belongs to the kernel runtime, and Role what it does there, if the compiler must know.
	Runtime bool
	Role    intrinsic.Role
	// Anonymous says that it is a function literal, or the wrapper for a method value or expression.
	Anonymous bool
	// Lower fills Blocks, if they are nil.
	Lower func()
}

// Data is constant memory.
type Data struct {
	Bytes []byte
	Words map[int64]*Value // those that hold an address or a Tag, by offset
}

// A Variable is a package variable.
type Variable struct {
	Name    string // with its package's path
	Package string
	// Value returns its value, or nil if that is no constant or its source is not Known.
	Value     func() *Data
	HasSource bool
	// HostProvides says that the host can hand it to a kernel.
	HostProvides bool
	// Opaque says that a func or an interface can be reached through it.
	Opaque bool
}

// Targets says what a Dispatch may call.
type Targets struct {
	Results []Type
	// For returns the function for a tag, or nil if the tag cannot occur.
	For func(tag int64) *Func
	// Tried are the tags that have been ruled out.
	Tried []int64
}

// A Refusal is something that no compiled kernel can do.
type Refusal struct {
	What string
	// Package, if not empty, is one whose source would help.
	Package string
}
