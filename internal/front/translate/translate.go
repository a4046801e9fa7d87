// Package translate rewrites Go source with //omp: directives into Go that
// calls the runtime, and reports the mistakes in the directives.
//
// Start at [Translate], which runs the passes in order:
//
//   - region.go attaches each directive to its statement and checks it.
//   - globals.go finds the package variables that the program may change.
//   - clone.go walks the call graph and decides which functions need a clone.
//     method.go turns the clones of methods into functions.
//   - scan.go checks each loop with a scan directive, and divides it into passes.
//   - plan.go works out each kernel's captures, effects and package variables.
//     uses.go follows its calls to find those variables.
//   - nest.go reads a directive's loops, and transform.go applies tile and unroll
//     to them. loopplan.go decides what every style may do with them.
//   - rewrite.go writes each file. It hands a target region to kernel.go, a
//     parallel region to parallel.go, and a data construct to data.go.
//     hostloop.go adds what native code needs to a parallel loop on the host.
//
// The package uses these terms:
//
//   - A region is a directive inside a function, with the statement that it
//     governs. A region is outlined if its statement becomes a function that
//     threads run.
//   - A directive is orphaned if it lies outside any parallel region of its own
//     function, and so applies to the thread that calls the function.
//   - An item is one operand in a clause's list, such as a[lo:hi] in
//     map(a[lo:hi], b).
//   - A capture is a host variable, or a field of one, that a kernel uses.
//   - A clone is a copy of a function that takes the calling thread as an extra
//     parameter.
//   - A view is a target.View: a slice that keeps the host's indices although
//     only a section of it is mapped.
//
// Generated code is built as text. A method that "returns the code for"
// something returns Go source in a string.
package translate

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// A Package is a package with its syntax, comments included, and without type errors.
type Package struct {
	Types *types.Package
	Files []*ast.File
	// Info has Types, Defs, Uses, Implicits, Selections, Scopes and Instances.
	Info *types.Info
	// ImportersKnown says that the program has every package of the build that
	// imports this one.
	ImportersKnown bool
	// IsDistant says that the package is only a dependency of dependencies. Its closures are left as they are.
	IsDistant bool
}

// A Program is the input of [Translate]. It holds, in any order, the packages
// that have directives or use the runtime, and all their imports other than the
// standard library and the runtime. A package and its variant with tests may
// both be there.
//
// A package that is left out is opaque: a kernel may call its functions, which
// are then assumed to read and write everything that the kernel passes to them.
type Program struct {
	Fset     *token.FileSet
	Packages []*Package
	// ReadFile returns the bytes that a file was parsed from.
	ReadFile func(name string) ([]byte, error)
	// EarlierOutput returns the Standalone file that was generated from a source
	// before, or nil. Other generated packages may depend on what it exports.
	// The field may be nil.
	EarlierOutput func(name string) []byte
}

// A Style selects the kind of files that [Translate] writes.
type Style uint8

const (
	// CheckOnly reports diagnostics and writes no files.
	CheckOnly Style = iota
	// Overlay files replace their source files in a build, through the go
	// command's -overlay flag. Their //line comments name the sources by absolute
	// path.
	Overlay
	// Standalone files lie beside their sources: formatted, marked as generated, and with
	// the build tag ompgo negated.
	Standalone
	// Device files are the input of the kernel compiler. Their kernels call the
	// kernel runtime; their host code is type-checked but never run.
	Device
)

// A Diagnostic is a mistake, or a warning of a likely one.
type Diagnostic struct {
	Pos     token.Pos
	Message string
	Warning bool
}

// A Result is a translated program.
type Result struct {
	// Files has the new text of each file that changes, by its name in the file
	// set. It is empty if any diagnostic is an error.
	Files map[string][]byte
	// Diagnostics are sorted by file and position, without duplicates.
	Diagnostics []Diagnostic
	// HostKernels are the kernels that must not be compiled.
	HostKernels []HostKernel
	// CallsInterfaces says that a kernel may call the host's func values, or methods of its interface values. It is
	// prepared only for the functions and types of the program's packages.
	CallsInterfaces bool
}

// InternalError returns the message for a bug in the translation of the code at
// some position.
func InternalError(cause any) string {
	return fmt.Sprintf("internal error in the translation of this code: %v; please report it. "+
		"To go on, move the code into a function of its own, or remove its directive, which makes it run serially", cause)
}

// Translate checks and rewrites a program. It adds to the file set and to the scopes
// of the packages, so calls on the same packages must not overlap.
//
// It does not panic. A bug of its own is reported as an error at the directive
// or function that it was working on.
func Translate(p Program, style Style) (result Result) {
	t := newTranslator(p, style)
	defer func() {
		if value := recover(); value != nil {
			t.errorf(t.current, "%s", InternalError(value))
			result = Result{Diagnostics: t.diagnostics}
		}
	}()
	for _, f := range t.files {
		f.readDirectives()
	}
	t.findVariables()
	t.planClones()
	for _, f := range t.files {
		f.readScans()
	}
	t.planKernels()
	t.listClones()
	files := map[string][]byte{}
	for _, f := range t.files {
		if text := f.rewrite(); text != nil && style != CheckOnly {
			files[f.name] = text
		}
	}
	slices.SortStableFunc(t.diagnostics, func(a, b Diagnostic) int {
		x, y := p.Fset.Position(a.Pos), p.Fset.Position(b.Pos)
		return cmp.Or(cmp.Compare(x.Filename, y.Filename), x.Line-y.Line, x.Column-y.Column)
	})
	t.dropLesserWarnings()
	if slices.ContainsFunc(t.diagnostics, func(d Diagnostic) bool { return !d.Warning }) {
		files = nil
	}
	return Result{files, t.diagnostics, t.hostKernels, t.callsInterfaces}
}
