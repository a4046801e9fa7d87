// Package effects finds out which parts of its data a kernel may read and write,
// through all the functions that it calls.
//
// It runs the kernel on abstract memory: one location for each variable, allocation
// site, field and pointee, whatever the index and whenever the access. A function is
// run afresh for each chain of calls, so copy(dst, src) in a helper writes only dst.
// What it cannot see into is taken to read and write all that it is given. So it may
// find too much, and never too little.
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
	// Clauses are the expressions that its directives evaluate. All that they reach is read.
	Clauses []ast.Expr
}

// A World answers questions about the program around a kernel.
type World interface {
	// Func returns the source of f, or nil.
	Func(f *types.Func) *Func
	// OnDevice reports whether a package variable has a copy on the device.
	OnDevice(v *types.Var) bool
}

// A Root is a piece of the host's data that a kernel is given.
type Root struct {
	Name string
	Type types.Type
	// ByValue says that the kernel has its own copy of the value, though not of what
	// that refers to.
	ByValue bool

	host, own *location
}

// A Kernel is the code to analyse.
type Kernel struct {
	Info *types.Info
	Body ast.Stmt
	// Roots has the root that each expression stands for, if any.
	Roots map[ast.Expr]*Root
	// Clauses read all that Reads reach, assign to Writes, and assign to what Elements refer to.
	Reads, Writes, Elements []ast.Expr
	// Copies are expressions that threads have copies of, which may refer to what they do.
	Copies []ast.Expr

	// Analyze fills in the rest, without duplicates and in the order of discovery.
	Generic        []GenericUse
	WrittenGlobals []GlobalWrite
}

// A GenericUse is a use of the host's data that works for some type arguments only.
type GenericUse struct {
	Name   string     // of the data
	Type   types.Type // a type parameter that it is or has in it, and that need not be a number or bool
	Stores bool       // rather than reads
}

// A GlobalWrite is a store into or through a package variable that is not on the device.
type GlobalWrite struct {
	Var *types.Var
	Pos token.Pos // of the first such store
}

// A Problem is something that the kernel may do, and that cannot work on a device.
type Problem struct {
	Pos     token.Pos
	Message string
}

// Analyze records in the roots how they are used.
func Analyze(w World, k *Kernel) []Problem {
	a := &analysis{world: w, kernel: k, globals: map[*types.Var]*location{}, shared: map[*ast.FuncDecl]*frame{},
		members: map[member]bool{}, outside: value{{at: &location{outside: true}}}}
	top := a.newFrame(k.Info, nil, nil)
	for a.changed = true; a.changed; {
		a.round, a.changed = a.round+1, false
		top.statement(k.Body)
		for _, e := range k.Reads {
			a.escape(top.value(e), false)
		}
		for _, e := range k.Copies {
			a.escape(top.value(e), true)
		}
		for _, e := range k.Writes {
			top.store(top.places(e), nil, e)
		}
		for _, e := range k.Elements {
			top.store(a.follow(top.value(e)), nil, e)
		}
	}
	return a.problems
}

func (a *analysis) noteGeneric(l *location, stores bool) {
	for _, param := range openParameters(l.typ) {
		if use := (GenericUse{l.name, param, stores}); !slices.Contains(a.kernel.Generic, use) {
			a.kernel.Generic = append(a.kernel.Generic, use)
		}
	}
}

func (a *analysis) noteGlobal(v *types.Var, pos token.Pos) {
	if v != nil && !slices.ContainsFunc(a.kernel.WrittenGlobals, func(w GlobalWrite) bool { return w.Var == v }) {
		a.kernel.WrittenGlobals = append(a.kernel.WrittenGlobals, GlobalWrite{v, pos})
	}
}

type analysis struct {
	world  World
	kernel *Kernel

	round   int
	changed bool // in this round

	frames   int
	shared   map[*ast.FuncDecl]*frame // when there are too many for one each
	globals  map[*types.Var]*location
	problems []Problem

	outside value           // whatever unseen code comes up with
	thrown  location        // by panic
	kept    value           // in the library's containers, from which a type assertion may get it back
	members map[member]bool // of the values that grow
	tags    typeutil.Map    // from a type to the first that was identical to it
}

func (a *analysis) problem(pos token.Pos, format string, args ...any) {
	if !slices.ContainsFunc(a.problems, func(p Problem) bool { return p.Pos == pos }) {
		a.problems = append(a.problems, Problem{pos, fmt.Sprintf(format, args...)})
	}
}

// Writes reports whether the kernel may write any of the host's data through r.
func (r *Root) Writes() bool { return r.host != nil && r.host.writtenBelow() }

// Uses returns the paths that the kernel may only read, and those that it may write,
// in the form that target.NewUses takes.
func (r *Root) Uses() (reads, writes []string) {
	var list func(l *location, path string, read bool) (listed bool)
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
		if !read && (l.read || l.recursive || !isStruct && len(l.below) == 0) {
			reads, read = append(reads, whole), true
		}
		listed := read
		for _, child := range l.below {
			if child.field == "" {
				listed = list(child, path, read) || listed
			} else if !child.bound {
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
