package ir

import "strconv"

// An Op is the operation of a value. The comment of each lists the value's Args, and then after a semicolon
// what else there is to know. Int and Aux are the fields of [Value]. Each Op has a row in the table ops, which
// is all that passes know of it: the order of the constants means nothing.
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

	PtrAdd    // address, I64
	NotNil    // pointer; true for any that PtrAdd has made
	TagOf     // closure; loads the Tag or the host word in its first word, which never changes
	Translate // word; its tag if the host's table has the word, and else the word itself. Aux is the StaticType
	Setting   // Aux is the intrinsic.ID of a compile-time constant
	Arg       // the kernel's argument at offset Int; Aux is OfParams or nil
	Machine   // Aux is the intrinsic.ID of something that the hardware or the launch provides
	Lookup    // constants...; Aux is the intrinsic.ID of a lock or variable, which package kernel resolves

	// These cannot be moved, but are removed if they are unused.

	Alloca   // the address of Int bytes, zeroed each time it runs; for a closure, Aux is the *Value of its Tag
	Allocate // size; the address of that many new bytes, which are zeroed unless Int is Uninitialised
	Load     // address
	Failed   // call; whether it has panicked. Only the branch that ends the call's block uses it: see catch.go

	// These have effects.

	Store       // address, x; Int is Trusted or 0
	Move        // to, from, size; they may overlap. Int is HoldsPointers or 0
	Clear       // address, size
	Atomic      // address, operands...; Aux is the AtomicOp
	Call        // arguments...; Aux is the *Func
	Dispatch    // tag, arguments...; an indirect call. Aux is the *Targets
	Check       // condition, details...; if the condition is false, the thread panics with Aux, an *abi.Fault
	Raise       // details...; gives the thread the pending panic Aux, an *abi.Fault, and goes on
	Unsupported // Aux is a *Refusal; it is an error if the kernel may get here
	Runtime     // arguments...; Aux is the intrinsic.ID of an intrinsic that has effects
)

// An opInfo is a row of the table of operations.
type opInfo struct {
	name  string // in the text form
	class class
	args  int // how many it takes, or with the flag variadic the least number
	// types reports whether the types of a value and its arguments are right. It may rely on args and aux.
	types func(*Value) bool
	aux   auxKind
	flags opFlags
}

// A class says how freely the values of an operation may be moved and removed.
type class uint8

const (
	constant  class = iota // belongs to no block
	pure                   // depends on nothing but its arguments
	pinned                 // cannot be moved, but is removed if it is unused
	effectful              // is needed even if nothing uses it
)

type opFlags uint16

const (
	variadic    opFlags = 1 << iota
	hasInt              // Int has a meaning
	needsSite           // it can panic, or cause a refusal
	binaryOp            // arithmetic or a comparison, on two operands of one type
	commutative         // its integer operands may be swapped
	comparison
	conversion
	division
	signed    // it takes its integer operands as signed
	guarded   // it is defined only where the checks before it have passed
	transient // a pass must remove it before the function is emitted
)

// An auxKind says what the Aux of a value is.
type auxKind uint8

const (
	auxNone auxKind = iota
	auxData
	auxVariable
	auxBuiltin
	auxIntrinsic
	auxAtomic
	auxFunc
	auxTargets
	auxFault
	auxRefusal
	auxStaticType
	auxTagOrNil
	auxOfParamsOrNil
)

var ops = [...]opInfo{
	Const:  {"const", constant, 0, yields(isValue), auxNone, hasInt},
	Tag:    {"tag", constant, 0, signature(I64), auxNone, hasInt},
	Static: {"static", constant, 0, signature(Ptr), auxData, 0},
	Global: {"global", constant, 0, signature(Ptr), auxVariable, transient},

	Param:  {"param", pure, 0, yields(isValue), auxNone, hasInt},
	Phi:    {"phi", pure, 0, uniform(isValue), auxNone, variadic},
	Copy:   {"copy", pure, 1, copyTypes, auxNone, transient},
	Result: {"result", pure, 1, resultTypes, auxNone, hasInt},

	Add:     {"add", pure, 2, uniform(isNumeric), auxNone, binaryOp | commutative},
	Sub:     {"sub", pure, 2, uniform(isNumeric), auxNone, binaryOp},
	Mul:     {"mul", pure, 2, uniform(isNumeric), auxNone, binaryOp | commutative},
	DivS:    {"divs", pure, 2, uniform(isNumeric), auxNone, binaryOp | division | guarded | signed},
	DivU:    {"divu", pure, 2, uniform(Type.IsInteger), auxNone, binaryOp | division | guarded},
	RemS:    {"rems", pure, 2, uniform(Type.IsInteger), auxNone, binaryOp | division | guarded | signed},
	RemU:    {"remu", pure, 2, uniform(Type.IsInteger), auxNone, binaryOp | division | guarded},
	MulHigh: {"mulhigh", pure, 2, signature(I64, I64, I64), auxNone, binaryOp},
	And:     {"and", pure, 2, uniform(isBits), auxNone, binaryOp | commutative},
	Or:      {"or", pure, 2, uniform(isBits), auxNone, binaryOp | commutative},
	Xor:     {"xor", pure, 2, uniform(isBits), auxNone, binaryOp | commutative},
	Shl:     {"shl", pure, 2, uniform(Type.IsInteger), auxNone, binaryOp},
	ShrS:    {"shrs", pure, 2, uniform(Type.IsInteger), auxNone, binaryOp | signed},
	ShrU:    {"shru", pure, 2, uniform(Type.IsInteger), auxNone, binaryOp},
	Eq:      {"eq", pure, 2, compares(isValue), auxNone, binaryOp | comparison | commutative},
	Ne:      {"ne", pure, 2, compares(isValue), auxNone, binaryOp | comparison | commutative},
	LtS:     {"lts", pure, 2, compares(isNumeric), auxNone, binaryOp | comparison | signed},
	LeS:     {"les", pure, 2, compares(isNumeric), auxNone, binaryOp | comparison | signed},
	LtU:     {"ltu", pure, 2, compares(Type.IsInteger), auxNone, binaryOp | comparison},
	LeU:     {"leu", pure, 2, compares(Type.IsInteger), auxNone, binaryOp | comparison},
	Select:  {"select", pure, 3, selectTypes, auxNone, 0},

	Trunc:           {"trunc", pure, 1, truncTypes, auxNone, conversion},
	SExt:            {"sext", pure, 1, extendTypes, auxNone, conversion | signed},
	ZExt:            {"zext", pure, 1, extendTypes, auxNone, conversion},
	FloatToFloat:    {"ftof", pure, 1, converts(Type.IsFloat, Type.IsFloat), auxNone, conversion},
	SignedToFloat:   {"stof", pure, 1, converts(Type.IsInteger, Type.IsFloat), auxNone, conversion | signed},
	UnsignedToFloat: {"utof", pure, 1, converts(Type.IsInteger, Type.IsFloat), auxNone, conversion},
	FloatToSigned:   {"ftos", pure, 1, converts(Type.IsFloat, Type.IsInteger), auxNone, conversion},
	Bitcast:         {"bitcast", pure, 1, bitcastTypes, auxNone, conversion},
	Builtin:         {"builtin", pure, 1, builtinTypes, auxBuiltin, variadic},

	PtrAdd:    {"ptradd", pure, 2, signature(Ptr, Ptr, I64), auxNone, 0},
	NotNil:    {"notnil", pure, 1, signature(Bool, Ptr), auxNone, 0},
	TagOf:     {"tagof", pure, 1, signature(I64, Ptr), auxNone, guarded},
	Translate: {"translate", pure, 1, signature(I64, I64), auxStaticType, transient},
	Setting:   {"setting", pure, 0, intrinsicTypes, auxIntrinsic, transient},
	Arg:       {"arg", pure, 0, yields(isValue), auxOfParamsOrNil, hasInt},
	Machine:   {"machine", pure, 0, intrinsicTypes, auxIntrinsic, 0},
	Lookup:    {"lookup", pure, 0, intrinsicTypes, auxIntrinsic, variadic | transient},

	Alloca:   {"alloca", pinned, 0, signature(Ptr), auxTagOrNil, hasInt},
	Allocate: {"allocate", pinned, 1, signature(Ptr, I64), auxNone, hasInt | needsSite | transient},
	Load:     {"load", pinned, 1, loadTypes, auxNone, guarded},
	Failed:   {"failed", pinned, 1, failedTypes, auxNone, 0},

	Store:       {"store", effectful, 2, storeTypes, auxNone, hasInt},
	Move:        {"move", effectful, 3, signature(Void, Ptr, Ptr, I64), auxNone, hasInt},
	Clear:       {"clear", effectful, 2, signature(Void, Ptr, I64), auxNone, hasInt},
	Atomic:      {"atomic", effectful, 1, atomicTypes, auxAtomic, variadic},
	Call:        {"call", effectful, 0, callTypes, auxFunc, variadic | needsSite},
	Dispatch:    {"dispatch", effectful, 1, dispatchTypes, auxTargets, variadic | needsSite | transient},
	Check:       {"check", effectful, 1, checkTypes, auxFault, variadic | needsSite},
	Raise:       {"raise", effectful, 0, raiseTypes, auxFault, variadic | needsSite},
	Unsupported: {"unsupported", effectful, 0, signature(Void), auxRefusal, needsSite | transient},
	Runtime:     {"runtime", effectful, 0, intrinsicTypes, auxIntrinsic, variadic},
}

func (op Op) isKnown() bool { return int(op) < len(ops) && ops[op].name != "" }

func (op Op) String() string {
	if !op.isKnown() {
		return "op" + strconv.Itoa(int(op))
	}
	return ops[op].name
}

func (op Op) has(flag opFlags) bool { return ops[op].flags&flag != 0 }

// IsConstant reports whether the value is known before the kernel runs, and belongs to no block.
func (op Op) IsConstant() bool { return ops[op].class == constant }

// IsPure reports whether the value depends on nothing but its arguments.
func (op Op) IsPure() bool { return ops[op].class == constant || ops[op].class == pure }

// HasEffect reports whether the value is needed even if nothing uses it.
func (op Op) HasEffect() bool { return ops[op].class == effectful }

// CanSpeculate reports whether the value may be computed where the program would not have computed it. A
// division is pure, for example, but traps if it runs before the check of its divisor.
func (op Op) CanSpeculate() bool { return op.IsPure() && !op.has(guarded) }

// IsComparison reports whether the operation compares two values of one type.
func (op Op) IsComparison() bool { return op.has(comparison) }

// IsDivision reports whether the operation gives a quotient or a remainder.
func (op Op) IsDivision() bool { return op.has(division) }

// IsSigned reports whether the operation takes its integer operands as signed.
func (op Op) IsSigned() bool { return op.has(signed) }
