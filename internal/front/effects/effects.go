// Package effects finds out which parts of its data a kernel may read and
// write, through all the functions that it calls. Start at [Analyze].
// [FindVariables] tells which package variables a program may change.
//
// It is a points-to analysis that interprets the kernel's syntax on abstract
// memory, in rounds, until a round adds nothing. It is field-sensitive and
// context-sensitive: a function is analysed separately for each chain of calls,
// so copy(dst, src) in a helper writes only dst. It ignores indices and the
// order of statements. A function without source is assumed to read and write
// all that it is given, unless library.go knows better. So the analysis may
// find too much, and never too little.
//
// The package uses these terms:
//
//   - A root is a host variable that the kernel captures.
//   - A location is a piece of abstract memory. There is one for each variable,
//     allocation site, field and pointee (memory.go).
//   - A value is a points-to set: what an expression may refer to or be a copy
//     of.
//   - A frame is a function in one calling context (frame.go, call.go).
//   - A value escapes when it is passed to code that the analysis cannot see.
//     That code may call the program's methods (callback.go), and may reach the
//     whole object that a pointer points into (unsafe.go).
//   - Host-only data, such as a map or a lock, is never copied to a device
//     (types.go). A kernel that uses it, or stores a reference, needs the
//     host's own memory. That is a problem only if a clause asks for a copy
//     (check.go, host.go). [AnalyzeDynamic] follows the host's interface values
//     instead (dynamic.go).
package effects

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// A Func is a function whose source is known.
type Func struct {
	Decl *ast.FuncDecl
	Info *types.Info
	// Clauses are the expressions that the function's directives evaluate.
	// Everything reachable from them counts as read.
	Clauses []ast.Expr
}

// A Program answers questions about the program around a kernel.
type Program interface {
	// Func returns the source of f, or nil.
	Func(f *types.Func) *Func
	// IsStandard reports whether a package belongs to the standard library.
	IsStandard(p *types.Package) bool
	// OnDevice reports whether a package variable has a copy on the device.
	OnDevice(v *types.Var) bool
	// Guard describes the atomic and critical directives on a statement.
	Guard(s ast.Stmt) Guard
	// TypeArguments returns the types that p stands for, none of them a type
	// parameter. complete is false if code that is not known may give it others.
	TypeArguments(p *types.TypeParam) (list []types.Type, complete bool)
}

// A Root is a piece of the host's data that a kernel is given.
type Root struct {
	Name string
	Type types.Type
	// ByValue says that the kernel has its own copy of the value. The data that
	// the value refers to is still the host's.
	ByValue bool
	// Mapped says that a clause gives the kernel a copy of the data.
	Mapped bool
	// Private says that the threads work on copies of their own, as in a reduction.
	Private bool

	access     Access
	cause      Cause
	atomicCopy bool // see IsCopyUsedAtomically
	lent       bool // a reference to the data has escaped, so an unknown value may be one

	host  *location   // the host's variable
	own   *location   // what the kernel's code names: host, or the kernel's copy of it
	boxes []*location // what its interface values hold, for each dynamic type
}

// A Kernel is the code to analyse.
type Kernel struct {
	Info *types.Info
	Body ast.Stmt
	// Roots has the root that each expression stands for, if any.
	Roots map[ast.Expr]*Root
	// These are the effects of the kernel's clauses. Everything reachable from
	// Reads is read, Writes are assigned to, and so is the data that Elements
	// refer to.
	Reads, Writes, Elements []ast.Expr
	// Copies are firstprivate values that hold references. The threads' copies
	// alias the same data, so it counts as read and written.
	Copies []ast.Expr
	// Initialisers are the originals of all firstprivate values.
	Initialisers []ast.Expr
	// Once are expressions in Body that Go evaluates only once.
	Once []ast.Expr

	// Analyze fills in these fields, without duplicates and in the order of
	// discovery.
	Generic []GenericUse
	// Unrepeatable are those of Once that write, or read what the kernel may write.
	Unrepeatable []ast.Expr
	// KeepsVariables says that a closure, or the address of the kernel's copy of a
	// root, may be left in memory that outlives the kernel.
	KeepsVariables bool
	// Causes say why some roots need the host's own memory.
	Causes  []Cause
	Globals []*GlobalUse
	// Indirect are the functions that are called through a func value or an
	// interface.
	Indirect []*types.Func
	Unknown  UnknownCalls
	// Locks says that the kernel may call a function of package sync.
	Locks bool
	// Blocks is set if the kernel may use a lock or a channel, start a goroutine, or
	// take a reference from a place that the analysis cannot look into.
	Blocks Cause
	// Signals says that it may exchange data with another goroutine through package sync/atomic.
	Signals bool
	// MeetsInterfaces says that it may use an interface value of the host. See [AnalyzeDynamic].
	MeetsInterfaces bool
}

// A Problem is something that the kernel may do, and that cannot work on the copy
// that a clause asks for.
type Problem struct {
	Pos     token.Pos
	Message string
	// Warning says that the kernel may well be right.
	Warning bool
	// Aliasing says that the problem is only that unknown code might use the original of a copy.
	Aliasing bool
}

// Analyze records in k's roots which of their parts the kernel may read and
// write, and in which ways. It returns the problems.
func Analyze(w Program, k *Kernel) []Problem { return newAnalysis(w, k).analyse() }

func (a *analysis) analyse() []Problem {
	k := a.kernel
	top := a.newFrame(k.Info, nil, nil)
	a.solve(func() {
		top.statement(k.Body)
		for _, e := range k.Reads {
			a.escape(top.value(e), false)
		}
		for _, e := range k.Copies {
			a.escape(top.value(e), true)
		}
		for _, e := range k.Initialisers {
			top.initialise(e)
		}
		for _, e := range k.Writes {
			top.store(top.places(e), nil, e)
		}
		for _, e := range k.Elements {
			top.store(a.deref(top.value(e)), nil, e)
		}
	})
	top.findUnrepeatable()
	return a.problems
}

func newAnalysis(w Program, k *Kernel) *analysis {
	return &analysis{program: w, kernel: k, globals: map[*types.Var]*location{}, shared: map[*ast.FuncDecl]*frame{},
		members: map[member]bool{}, methodEffects: map[concreteMethod]methodEffects{}, unknown: value{{at: &location{unknown: true}}}}
}

// solve runs rounds until one adds nothing, and then draws the conclusions.
func (a *analysis) solve(round func()) {
	for a.changed = true; a.changed; {
		a.round++
		a.changed = false
		a.retentions, a.waits = nil, nil
		round()
	}
	a.finishBoxes()
	a.finishHost()
	a.finishAtomics()
	a.finishAccess()
}

// An analysis holds the state of one call of Analyze.
type analysis struct {
	program Program
	kernel  *Kernel
	dynamic *dynamicState // nil but in AnalyzeDynamic

	round   int
	changed bool // this round has added something, so another is needed

	frames   int                      // the number of frames made so far
	shared   map[*ast.FuncDecl]*frame // the frame that each function reuses after maxFrames
	globals  map[*types.Var]*location
	roots    []*Root // those that the kernel has named so far
	problems []Problem

	position token.Pos // of the statement that is being analysed
	context  context   // that of the code which is being analysed
	dropped  ast.Node  // the expression whose results the current statement does not use

	trace *trace // nil but in findUnrepeatable

	retentions    []retention // those of this round
	loads         []*location // what package sync/atomic may load
	waits         []wait      // those of this round
	hostCode      Cause       // a call of a func or method that host-only data holds, if any
	lentDeclared  bool        // as Root.lent, for any declare target variable
	unknownAccess Access      // what the kernel does to unknown memory
	methodEffects map[concreteMethod]methodEffects

	unknown        value           // any value that comes from code without source
	thrown         location        // the arguments of panic, which recover returns
	kept           value           // the values put in the library's containers, which a type assertion may get back
	punned         value           // the pointers that have lost their type in package unsafe, and come back as unknown values
	members        map[member]bool // the terms of every value that add has extended, for fast look-up
	canonicalTypes typeutil.Map    // maps each type to one representative of the types identical to it
}

func (a *analysis) problem(pos token.Pos, format string, args ...any) {
	if !slices.ContainsFunc(a.problems, func(p Problem) bool { return p.Pos == pos && !p.Warning }) {
		a.problems = append(a.problems, Problem{Pos: pos, Message: fmt.Sprintf(format, args...)})
	}
}

// Writes reports whether the kernel may write any of the host's data through r.
func (r *Root) Writes() bool { return r.host != nil && r.host.writtenBelow() }

// Uses returns the paths that the kernel may only read, and those that it may write,
// in the form that target.NewUses takes.
func (r *Root) Uses() (reads, writes []string) {
	var list func(l *location, path string, read bool) (listed bool)
	// list adds the paths at and below l. If read is set, a path above l is
	// listed as read already.
	list = func(l *location, path string, read bool) bool {
		whole := path
		if whole == "" {
			whole = "."
		}
		if l.written || l.recursive && l.writtenBelow() {
			writes = append(writes, whole)
			return true
		}
		_, isStruct := Core(l.typ).(*types.Struct)
		if !read && (l.read || l.recursive || !isStruct && len(l.children) == 0) {
			reads = append(reads, whole)
			read = true
		}
		listed := read
		for _, child := range l.children {
			if child.field == "" {
				listed = list(child, path, read) || listed
			} else if !child.hostOnly {
				listed = list(child, join(path, child.field), read) || listed
			}
		}
		if !listed {
			reads = append(reads, join(path, "_"))
		}
		return true
	}
	if r.host == nil {
		return []string{"."}, nil
	}
	list(r.host, "", false)
	slices.Sort(reads)
	slices.Sort(writes)
	return reads, writes
}

func join(path, field string) string {
	if path == "" {
		return field
	}
	return path + "." + field
}
