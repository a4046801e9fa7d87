// Package ir is the kernel compiler's intermediate representation, and its optimiser. Functions are in static
// single assignment (SSA) form, and their values are only numbers and addresses.
//
// Package lower has already made Go's types, and its rules for overflow, shifts and bounds, explicit. Nothing
// in the IR depends on the target. The optimiser does only what cannot be left to clang: it finds out what a
// kernel calls and allocates, and prepares its loops for vectorisation.
//
// Read the files in this order:
//
//   - ir.go: values, blocks and functions. build.go constructs and edits them, and print.go lists them.
//   - flow.go: the order of blocks, dominators, loops, and the insertion of phis.
//   - simplify.go: the main loop of the optimiser, with dead code elimination, jump threading and common
//     subexpression elimination.
//   - fold.go: constant folding.
//   - table.go: turning local tables of constants into constant data.
//   - promote.go: the promotion of variables from memory to SSA values (mem2reg).
//   - inline.go: inlining and devirtualisation.
//   - unroll.go: the complete unrolling of short loops.
//   - hoist.go and indexrange.go: loop versioning, which removes bounds checks.
//   - escape.go: escape analysis.
//
// A function's blocks are "sorted" after [Func.SortBlocks], and the function is "simplified" after
// [Func.Simplify], which also sorts them.
package ir

import (
	"go/token"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// A Type is the type of a value. As in LLVM, integers have no sign, and operations are signed or unsigned.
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

// An Op is the operation of a value. The comment of each lists the value's Args, and then after a semicolon
// what else there is to know. Int and Aux are the fields of [Value]. Passes compare Ops, so their order
// matters.
type Op uint8

const (
	// These belong to no block, and any function may use them.

	Const  Op = iota // Int has its bits, sign-extended; a Bool is 0 or 1
	Tag              // a constant that names a function or a dynamic type
	Static           // the address of Aux, a *Data
	Global           // the address of Aux, a *Variable

	// These depend on nothing but their arguments.

	Param  // the function's parameter with index Int
	Phi    // one argument for each predecessor
	Copy   // x; equals x, and is left by ReplaceWith until the next Fold
	Result // call; the call's result with index Int

	Add // x, y; Add, Sub and Mul take floats too
	Sub
	Mul
	DivS // x, y; takes floats too. Lowering ensures that no integer division overflows or divides by zero
	DivU
	RemS
	RemU
	MulHigh // x, y; the high half of the unsigned product of two I64
	And
	Or
	Xor
	Shl // x, y; y has the type of x, and is less than its width in bits
	ShrS
	ShrU
	Eq // x, y; Eq, Ne, LtS and LeS take floats too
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
	Builtin // operands...; Aux is the BuiltinOp, and the operands have the type of the result

	PtrAdd  // address, I64
	NotNil  // pointer; true for any that PtrAdd has made
	TagOf   // closure; loads the Tag in its first word, which never changes
	Setting // Aux is the intrinsic.ID of a compile-time constant
	Arg     // the kernel's argument at offset Int
	Machine // Aux is the intrinsic.ID of something that the hardware or the launch provides
	Lookup  // constants...; Aux is the intrinsic.ID of a lock or variable, which package kernel resolves

	// These cannot be moved, but are removed if they are unused.

	Alloca // the address of Int bytes, zeroed each time it runs; for a closure, Aux is the *Value of its Tag
	Load   // address; Aux is Opaque or nil

	// These have effects.

	Store       // address, x; Int is Trusted or 0
	Move        // to, from, size; they may overlap. Int is HoldsPointers or 0
	Clear       // address, size
	Atomic      // address, operands...; Aux is the AtomicOp
	Call        // arguments...; Aux is the *Func
	Dispatch    // tag, arguments...; an indirect call. Aux is the *Targets
	Check       // condition, details...; if the condition is false, the thread panics with Aux, an *abi.Fault
	Unsupported // Aux is a *Refusal; it is an error if the kernel may get here
	Runtime     // arguments...; Aux is the intrinsic.ID of an intrinsic that has effects
)

const (
	// Trusted marks a Store of the kernel runtime, which manages the lifetime of the addresses that it stores.
	// Escape analysis ignores such a store if it may go to memory other than an Alloca.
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
	Aux   any    // must be comparable; its meaning depends on Op
	Block *Block // nil for a Const, Tag, Static or Global
	Site  *Site  // set for values that can panic, or cause the kernel to be refused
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

// A Block is a basic block. Its phis come first among its values. Its terminator is implied by its successors.
// With one, it jumps. With two, it branches to the first if Controls[0] is true. With none, it returns its
// Controls, unless NoReturn is set.
type Block struct {
	Values       []*Value
	Controls     []*Value
	Preds, Succs []*Block
	// NoReturn says that its last value ends the thread.
	NoReturn bool

	// [Func.SortBlocks] sets these: the block's position in reverse postorder, and its immediate dominator.
	Index int
	Idom  *Block
}

// A Func is a function. Its first block is the entry, and has no predecessors.
type Func struct {
	Name            string
	Params, Results []Type
	Blocks          []*Block

	// Library says that the function is not the user's code, so a panic in it is reported at its caller's line.
	Library bool
	// Runtime says that it belongs to the kernel runtime, and Role what it does there, if the compiler must know.
	Runtime bool
	Role    intrinsic.Role
	// Anonymous says that it is a function literal, or the wrapper for a method value or expression.
	Anonymous bool
	// NoInline keeps clang from inlining it.
	NoInline bool
	// Lower fills Blocks, if they are nil.
	Lower func()
}

// Data is constant memory.
type Data struct {
	Bytes []byte
	Words map[int64]*Value // the words that hold an address or a Tag, by offset; they override Bytes
}

// A Variable is a package variable.
type Variable struct {
	Name    string // with its package's path
	Package string
	// Value returns the variable's contents, or nil if they are not constant or HasSource is false.
	Value     func() *Data
	HasSource bool
	// HostProvides says that the host can pass the variable to a kernel at each launch.
	HostProvides bool
	// Opaque says that a func or an interface can be reached through it.
	Opaque bool
}

// Targets says what a Dispatch may call.
type Targets struct {
	Results []Type
	// For returns the function for a tag, or nil if the tag cannot occur.
	For func(tag int64) *Func
	// Tried has the tags that guards before this Dispatch have already handled: see [Func.Devirtualise].
	Tried []int64
}

// A Refusal describes an operation that no compiled kernel can do.
type Refusal struct {
	What string // continues "it ...", as in "uses a map"
	// Package, if not empty, is a package whose source might lift the refusal.
	Package string
}
