// Package directive finds and parses the //omp: comments of a Go file. It knows
// their grammar and which clause belongs to which construct, but nothing of the
// program's types or statements.
//
// This file has the syntax tree, and [Parse] is the entry point. A directive
// passes through these steps:
//
//   - recognize.go decides whether a comment is a directive or prose.
//   - text.go joins its continuation lines.
//   - lex.go turns the text into token trees, in which a pair of brackets is
//     one node.
//   - parser.go reads the construct's name (construct.go) and the clauses
//     (clause.go).
//   - check.go checks the clauses against each other.
//
// As in OpenMP's grammar, a construct here is a kind of directive, such as
// teams or parallel, and one directive may combine several. An item is one
// operand in a clause's list.
package directive

import (
	"go/ast"
	"go/token"
)

// A Set is the constructs that one directive combines.
type Set uint32

// The constructs. Target is set only for a kernel, and not for the data constructs.
const (
	Target Set = 1 << iota
	Teams
	Distribute
	Parallel
	For
	Loop
	Simd
	TargetData
	EnterData
	ExitData
	Update
	Atomic
	Critical
	Single
	Masked
	Scan
	Barrier
	Taskwait
	Tile
	Unroll
	DeclareTarget
	DeclareMapper
	DeclareReduction
	Requires
	Cancel
	CancellationPoint

	// Loops are the constructs that govern a for statement.
	Loops = Distribute | For | Loop | Simd
	// Transforms govern a for statement too, and generate other loops from it.
	Transforms = Tile | Unroll
	// StandAlone constructs govern no statement, and go wherever a statement may.
	StandAlone = EnterData | ExitData | Update | Scan | Barrier | Taskwait | Cancel | CancellationPoint
	// Declarative constructs go among the declarations of a file.
	Declarative = DeclareTarget | DeclareMapper | DeclareReduction | Requires
)

// Has reports whether s includes any of the given constructs.
func (s Set) Has(any Set) bool { return s&any != 0 }

// A Directive is one directive that has parsed without a mistake.
type Directive struct {
	Constructs Set
	Pos, End   token.Pos // from the first comment's slashes to the end of the last comment
	Clauses    []*Clause

	// Name is the name of a critical section, a mapper or a declared reduction,
	// or "".
	Name Word
	// Variable is the v of `declare mapper(name: v T)`.
	Variable Word
	// Types holds the T of a mapper, or the types of `declare reduction(name: T, U: combiner)`.
	Types []*Expr
	// Combiner is the statement that combines two values in a declared reduction.
	Combiner *Expr
	// Ordered reports whether an atomic or requires directive names a memory order other than
	// relaxed.
	Ordered bool
}

// Find returns the first clause of a kind, or nil.
func (d *Directive) Find(kind ClauseKind) *Clause {
	for _, c := range d.Clauses {
		if c.Kind == kind {
			return c
		}
	}
	return nil
}

// A ClauseKind is a clause's name, in lower case.
type ClauseKind string

// The clauses, with the fields of [Clause] that each sets.
const (
	Map           ClauseKind = "map"             // Type (never ""), Modifiers, Mapper, Items
	To            ClauseKind = "to"              // of an update: Modifiers, Mapper, Items
	From          ClauseKind = "from"            // likewise
	DefaultMap    ClauseKind = "defaultmap"      // Type, Category
	Device        ClauseKind = "device"          // Value
	If            ClauseKind = "if"              // Value, Applies
	NoWait        ClauseKind = "nowait"          //
	Depend        ClauseKind = "depend"          // Type (in, out or inout), Items
	Private       ClauseKind = "private"         // Items
	FirstPrivate  ClauseKind = "firstprivate"    // Items
	LastPrivate   ClauseKind = "lastprivate"     // Items
	Shared        ClauseKind = "shared"          // Items
	Reduction     ClauseKind = "reduction"       // Operator, Items, Type (InScan or "")
	Inclusive     ClauseKind = "inclusive"       // Items
	Exclusive     ClauseKind = "exclusive"       // Items
	Default       ClauseKind = "default"         // Type (shared, none, private or firstprivate)
	Filter        ClauseKind = "filter"          // Value
	Collapse      ClauseKind = "collapse"        // Value
	Schedule      ClauseKind = "schedule"        // Type (static, dynamic, guided, auto or runtime), Value or nil
	DistSchedule  ClauseKind = "dist_schedule"   // Type (static), Value or nil
	NumTeams      ClauseKind = "num_teams"       // Value
	NumThreads    ClauseKind = "num_threads"     // Value
	ThreadLimit   ClauseKind = "thread_limit"    // Value
	SimdLen       ClauseKind = "simdlen"         // Value
	SafeLen       ClauseKind = "safelen"         // Value
	UseDevicePtr  ClauseKind = "use_device_ptr"  // Type (fb_nullify, fb_preserve or ""), Items
	UseDeviceAddr ClauseKind = "use_device_addr" // Items
	IsDevicePtr   ClauseKind = "is_device_ptr"   // Items
	HasDeviceAddr ClauseKind = "has_device_addr" // Items
	Enter         ClauseKind = "enter"           // Items; also `declare target(x)` and `declare target to(x)`
	Link          ClauseKind = "link"            // Items
	Initializer   ClauseKind = "initializer"     // Value
	Context       ClauseKind = "ompx_context"    // Value
	StoreError    ClauseKind = "ompx_error"      // Value

	Sizes   ClauseKind = "sizes"   // Values
	Partial ClauseKind = "partial" // Value or nil
	Full    ClauseKind = "full"

	Read       ClauseKind = "read"
	Write      ClauseKind = "write"
	UpdateKind ClauseKind = "update"
	Capture    ClauseKind = "capture"
	Compare    ClauseKind = "compare"

	UnifiedAddress      ClauseKind = "unified_address"
	UnifiedSharedMemory ClauseKind = "unified_shared_memory"
	DynamicAllocators   ClauseKind = "dynamic_allocators"
)

// InScan is the Type of a reduction that a scan directive uses.
const InScan = "inscan"

// A Clause is one clause. Its keywords are in lower case.
type Clause struct {
	Kind ClauseKind
	Pos  token.Pos

	Type      string
	Modifiers Modifiers
	Mapper    Word   // the name in mapper(name), or ""
	Category  string // scalar, aggregate or pointer, or "" for all
	Applies   Set    // the construct that `if(parallel: x)` names, or 0 for all
	Operator  Word   // + - * & | ^ && || min max, or the name of a declared reduction
	Value     *Expr
	Values    []*Expr
	Items     []*Item
}

// Modifiers is the set of modifiers of a map, to or from clause.
type Modifiers uint8

// The modifiers.
const (
	Always Modifiers = 1 << iota
	Close
	Present
	Hold
)

// A Word is a name as it was written.
type Word struct {
	Text string
	Pos  token.Pos
}

// An Item is one element of a clause's list.
type Item struct {
	// Expr is the item without its sections: the a of a[i:j][k:l].
	Expr *Expr
	// Sections are the brackets from the first one with a colon to the last.
	Sections []Section
	// Text is the whole item, spaced as gofmt would.
	Text string
	Pos  token.Pos
}

// A Section is [Lo:Hi:Step], where any may be nil, or the index [Lo].
type Section struct {
	Lo, Hi, Step *Expr
	Index        bool
	Pos          token.Pos
}

// An Expr is Go code in a directive. It is parsed as a small file of its own in
// the file set. Positions in that file print as the places in the user's file
// where the code was written.
//
// A combiner and an initializer are statements, such as omp_out += omp_in.
// Their Node is a function literal without parameters that has the statements
// as its body.
type Expr struct {
	Node ast.Expr
	// Source is the text of the small file, on one line. Node's offsets index it.
	Source string
}

// An Error is a mistake in a directive.
type Error struct {
	Pos     token.Pos
	Message string
}
