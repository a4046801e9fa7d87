// Package ir is the kernel compiler's intermediate representation, and its optimiser. Functions are in static
// single assignment (SSA) form, and their values are only numbers and addresses.
//
// Package lower has already made Go's types, and its rules for overflow, shifts and bounds, explicit. Nothing
// in the IR depends on the target. The optimiser does only what cannot be left to clang: it finds out what a
// kernel calls and allocates, and prepares its loops for vectorisation.
//
// Read the files in this order:
//
//   - ir.go: values, blocks and functions. build.go constructs and edits them.
//   - op.go: the table of operations. intrinsic.go has the table of the kernel runtime's intrinsics.
//   - verify.go: the rules that hold between passes. pass.go names the passes.
//   - print.go and parse.go: the text form.
//   - flow.go: the order of blocks, dominators, loops, and the insertion of phis.
//   - simplify.go: the main loop of the optimiser, with dead code elimination, jump threading and common
//     subexpression elimination.
//   - fold.go: constant folding.
//   - table.go: turning local tables of constants into constant data.
//   - promote.go: the promotion of variables from memory to SSA values (mem2reg).
//   - inline.go: inlining. dispatch.go has devirtualisation, and the translation of the host's words to tags.
//   - catch.go: the edges from a panic to the code that handles it.
//   - unroll.go: the complete unrolling of short loops.
//   - outline.go: splitting a long function.
//   - hoist.go, indexrange.go and overlap.go: loop versioning, which removes bounds checks.
//   - pointsto.go and escape.go: points-to analysis and escape analysis.
//   - scratch.go: the code that allocates and releases scratch memory.
//   - live.go: how many values are live at once.
//
// A function's blocks are "sorted" after [Func.SortBlocks], and the function is "simplified" after
// [Func.Simplify], which also sorts them.
package ir

import (
	"go/token"
	"go/types"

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

// IsInteger reports whether t is I8, I16, I32 or I64.
func (t Type) IsInteger() bool { return t == I8 || t == I16 || t == I32 || t == I64 }

// Integer returns the integer type with the size of t.
func (t Type) Integer() Type { return [...]Type{Void, I8, I8, I16, I32, I64, I32, I64, I64}[t] }

const (
	// Trusted marks a Store of the kernel runtime, which manages the lifetime of the addresses that it stores.
	// Escape analysis lets such a store put the address of an Alloca into memory outside the kernel's own.
	Trusted = 1
	// HoldsPointers marks a Move or Clear of memory that may have addresses in it.
	HoldsPointers = 1
	// Uninitialised marks an Allocate whose bytes are all written before any is read.
	Uninitialised = 1
)

// A StaticType is the Aux of a Translate. It names the interface or func type of the value that the word is from.
type StaticType string

// OfParams is the Aux of an Arg in native code whose offset is in the kernel's parameters, which the arguments
// point to.
type OfParams struct{}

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
// All but the relaxed ones are sequentially consistent, and those that return a number return the old one.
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
	AtomicRelaxedLoad    AtomicOp = "relaxed_load"
	AtomicRelaxedStore   AtomicOp = "relaxed_store"
)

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
	// NoReturn says that a thread never gets past its last value.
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
	// IsDispatcher says that it comes from [NewDispatcher].
	IsDispatcher bool
	// Substitute says that it is compiled from portable source, where the host may run assembly with other results or speed.
	Substitute bool
	// NoInline keeps clang from inlining it.
	NoInline bool
	// Lower fills Blocks, if they are nil.
	Lower func()
	// AfterPass, if not nil, is called after each pass that may have changed the function.
	AfterPass func(Pass, *Func)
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
	Type    types.Type
	// Value returns the variable's contents, or nil if they are not constant or HasSource is false.
	Value     func() *Data
	HasSource bool
	// MayChange says that it is not proven to keep its initial value.
	MayChange bool
	// IsSentinel says that it is an interface value of the standard library that never changes. Its Value behaves as the
	// host's does, but does not compare equal to it.
	IsSentinel bool
	// HostProvides says that the host can pass the variable to a kernel at each launch.
	HostProvides bool
}

// Targets says what a Dispatch may call.
type Targets struct {
	Results []Type
	// For returns the function for a tag, or nil if the tag cannot occur.
	For func(tag int64) *Func
	// Key is comparable, and equal only in Targets that have the same functions.
	Key any
	// Tried has the tags that guards before this Dispatch have already handled: see [Func.Devirtualise].
	Tried []int64
}

// A Refusal describes an operation that no compiled kernel can do.
type Refusal struct {
	What string // continues "it ...", as in "uses a map"
	// Package, if not empty, is a package whose source might lift the refusal.
	Package string
}
