// Package translate rewrites Go source with //omp: directives into Go that calls the
// runtime, and reports the mistakes in them.
package translate

import (
	"cmp"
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
}

// A Program is the packages that have directives or use the runtime, and all they
// import from outside the standard library and the runtime, in any order. A package
// and its variant with tests may both be there. What is left out is opaque: a kernel
// may call it, and is then assumed to read and write all that it passes.
type Program struct {
	Fset     *token.FileSet
	Packages []*Package
	// ReadFile returns the bytes that a file was parsed from.
	ReadFile func(name string) ([]byte, error)
}

// A Style is what the rewritten files are for.
type Style uint8

const (
	// CheckOnly makes no files.
	CheckOnly Style = iota
	// Overlay files take the place of their sources in a build. They name those by absolute path.
	Overlay
	// Standalone files lie beside their sources: formatted, marked as generated, and with
	// the build tag ompgo negated.
	Standalone
	// Device files are for the kernel compiler, which only type-checks their host's side.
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
	// Files has the new text of each file that changes, by its name in the file set. It is
	// empty if any diagnostic is no warning.
	Files map[string][]byte
	// Diagnostics are in order of file and position, each once.
	Diagnostics []Diagnostic
}

// Translate checks and rewrites a program. It adds to the file set and to the scopes
// of the packages, so calls on the same packages must not overlap.
func Translate(p Program, style Style) Result {
	t := newTranslator(p, style)
	for _, f := range t.files {
		f.readDirectives()
	}
	t.findChangedVariables()
	t.planClones()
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
	return Result{files, t.diagnostics}
}
