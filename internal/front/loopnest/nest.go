// Package loopnest describes a kernel as a nest of loops and guards, with the places that it
// accesses and the conditions under which it panics. Start at [Analyze]. [Nest.String] gives the
// text that package footprint evaluates at a launch; that package's comment defines it.
//
// The analysis executes the kernel's syntax on symbolic values, and inlines the callees whose source
// is known. It may find too much, and never too little: an integer that it cannot follow becomes
// [Unknown], and a parameter whose references it cannot follow is listed in [Nest.Lost].
//
//   - term.go builds the expressions for integers, conditions and places.
//   - value.go has the symbolic values, and memory.go loads and stores them.
//   - flow.go splits and joins paths, and loop.go finds what stays the same in a loop.
//   - statement.go, expression.go, call.go, builtin.go and directive.go execute the syntax.
//   - library.go knows some functions of the standard library.
package loopnest

import (
	"go/token"
	"go/types"
)

// A Nest is what a kernel may do.
type Nest struct {
	Body *Block
	// Lost has an entry for each parameter. It says which of its accesses Body may lack.
	Lost []Loss
}

// A Loss says which accesses are missing.
type Loss uint8

// The losses, of which each includes the one before.
const (
	LostNothing Loss = iota
	LostReads
	LostAll
)

// A Block is the things that happen under the same loops and guards. Each time that it is entered,
// all of them happen, unless the kernel panics. Their order means nothing.
type Block struct {
	Accesses []Access
	Checks   []Check
	// Stores says what may be written at addresses that are not known.
	Stores []Class
	Guards []*Guard
	Loops  []*Loop

	parent *Block
	cond   *Term // when the parent enters the block, or nil for the body of a loop
}

// An Access is a read or a write of a place in the host's memory. The read of a pointer, slice or
// string as such is not listed.
type Access struct {
	Pos   token.Pos
	Place *Term
	Write bool
}

// A Check says that the kernel may panic unless a condition holds.
type Check struct {
	Pos  token.Pos
	Cond *Term
}

// A Class is the name of a sized integer type or of bool, or else one of the constants.
type Class string

// The classes that are not types.
const (
	References Class = "ref"
	Everything Class = "all"
)

// A Guard enters one of two blocks.
type Guard struct {
	Cond       *Term
	Then, Else *Block
}

// A Loop is "for Var := First; Var Test Limit; Var += Step". If Var is nil, nothing is known of its
// iterations.
type Loop struct {
	Pos                     token.Pos
	Var, First, Limit, Step *Term
	Test                    token.Token
	// Shared says that a directive divides the iterations among threads.
	Shared bool
	// Partial says that some of those iterations may be left out, as after a break.
	Partial bool
	Body    *Block
}

// A Term is an integer, a condition or a place. Equal terms are the same pointer. They have the
// same value too, unless they depend on a [Load] of memory that the kernel writes.
//
// Integers have 64 bits and wrap around. A uint64 is the int64 with the same bits.
type Term struct {
	Op      Op
	X, Y, Z *Term
	// N is the value of a constant, or the number that the operation takes.
	N int64
	// Kind is types.Bool, a sized integer type that has all the values, or types.Invalid for a place.
	Kind types.BasicKind
	Loop *Loop // of a Variable

	size int // the number of operations, as a tree
}

// An Op is an operation. Its value is its name in a description.
type Op string

// The operations that give places.
const (
	Parameter Op = "param" // field N of the kernel's parameters
	Field     Op = "field" // field N of X
	Load      Op = "load"  // the integer or bool at X, or what the reference at X refers to
	Index     Op = "index" // element Y of X
	Reach     Op = "reach" // the same, but it may lie beyond the length of a slice
	Array     Op = "array" // the first N elements of X
)

// The operations that give integers. Those with a U are unsigned.
const (
	Constant Op = "constant"
	// Variable is the variable of Loop. A term other than Loop.Var, or one outside the loop, has
	// the value of any one iteration.
	Variable Op = "variable"
	Unknown  Op = "any"
	Len      Op = "len"    // of a Load; for a pointer, 0 if it is nil and else 1
	Wrap     Op = "wrap"   // X, converted to Kind
	Choice   Op = "choice" // Y if X holds, and else Z
	Add      Op = "add"
	Sub      Op = "sub"
	Mul      Op = "mul"
	Div      Op = "div"
	Rem      Op = "rem"
	UDiv     Op = "udiv"
	URem     Op = "urem"
	And      Op = "and"
	Or       Op = "or"
	Xor      Op = "xor"
	Shl      Op = "shl"
	Shr      Op = "shr"
	UShr     Op = "ushr"
	Min      Op = "min"
	Max      Op = "max"
)

// The operations that give conditions.
const (
	Less   Op = "lt"
	ULess  Op = "ult"
	Equal  Op = "eq"
	Within Op = "within" // 0 <= X && X < Y
	Both   Op = "both"
	Either Op = "either"
	Not    Op = "not"
)

// Param returns the index of the parameter through which a place is reached.
func (t *Term) Param() int {
	for t.Op != Parameter {
		t = t.X
	}
	return int(t.N)
}
