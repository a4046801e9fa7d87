// Package instrument rewrites a translated program for ompgo's -check and
// -profile flags. It links the checker and the profiler, and lets them report
// when the program ends (exit.go). Start at [Rewrite].
//
// For -check it also wraps each access to memory that could be mapped in a
// check, which is a call of package omprt/checked that takes the address and
// returns it:
//
//	y = x[i]   becomes   y = (*checked.Read(&x[i]))
//
// access.go does that for expressions, statement.go for statements and call.go
// for calls. loop.go hoists checks out of loops.
//
// Text is only added and moved within lines, so every line keeps its number.
package instrument

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"go/version"
	"slices"
	"strings"
)

// Tools says which tools a program is built with.
type Tools struct{ Check, Profile bool }

const (
	targetPath  = "github.com/omptarget-go/omptarget/target"
	runtimePath = targetPath + "/omprt"
)

// Imports are the packages that rewritten files import.
var Imports = []string{runtimePath + "/atexit", runtimePath + "/checked", runtimePath + "/profiled"}

// These are the import names and the prefix of variables in generated code.
// They are unlikely to collide with a program's own names.
const (
	checked = "_ompgo_checked"
	atExit  = "_ompgo_atexit"
	testing = "_ompgo_testing"
	prefix  = "_ompgo_"
)

// A Package is a package to rewrite. The files that import "C" form a separate
// Package.
type Package struct {
	Types *types.Package
	Info  *types.Info
	Files []*ast.File
	// Cgo says that the files import "C". Info then lacks some types, so the
	// files get no checks.
	Cgo bool
	// Dir is the same for a package and its tests.
	Dir string
}

// canCheck reports whether checks can be added to a file. It needs complete
// type information, and a Go version that can call generic functions.
func (p *Package) canCheck(syntax *ast.File) bool {
	v := p.Info.FileVersions[syntax]
	return !p.Cgo && (v == "" || version.Compare(v, "go1.18") >= 0)
}

// A Program is the packages to rewrite. A package and its variant with tests may both be there.
type Program struct {
	Fset     *token.FileSet
	Sizes    types.Sizes
	Packages []*Package
	// ReadFile returns the bytes that a file was parsed from.
	ReadFile func(name string) ([]byte, error)
	// Tests says that the packages' tests are what runs.
	Tests bool

	current token.Pos // the file, function or statement that is being worked on
}

// Rewrite returns the new text of each file, by its name in the file set.
// It does not panic: a bug of its own is an error that gives the user's line.
func Rewrite(p Program, tools Tools) (_ map[string][]byte, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%v: internal error in adding the checks to this code: %v; please report it. To go on, build without -check and -profile",
				p.Fset.Position(p.current), value)
		}
	}()
	summaries, hasMain := map[token.Pos]*funcSummary{}, map[string]bool{}
	for _, pkg := range p.Packages {
		for _, syntax := range pkg.Files {
			for _, decl := range syntax.Decls {
				if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body != nil {
					p.current = fn.Pos()
					if pkg.canCheck(syntax) && !hasPragma(fn) {
						summaries[fn.Name.Pos()] = (&file{Program: &p, Package: pkg}).summarise(fn)
					}
					hasMain[pkg.Dir] = hasMain[pkg.Dir] || isTestMain(p.Fset, fn, pkg.Info)
				}
			}
		}
	}
	texts := map[string][]byte{}
	for _, pkg := range p.Packages {
		for _, syntax := range pkg.Files {
			name := p.Fset.File(syntax.Package).Name()
			if texts[name] != nil {
				continue
			}
			source, err := p.ReadFile(name)
			if err != nil {
				return nil, err
			}
			f := &file{Program: &p, Package: pkg, syntax: syntax, source: string(source), summaries: summaries}
			p.current = syntax.Package
			f.link(tools)
			if p.Tests && isTest(p.Fset, syntax) && !hasMain[pkg.Dir] {
				hasMain[pkg.Dir] = true
				f.addTestMain()
			}
			f.wrapExits()
			if tools.Check && pkg.canCheck(syntax) {
				f.wrapAccesses()
			}
			texts[name] = []byte(f.apply(syntax.FileStart, syntax.FileEnd) + f.trailer)
		}
	}
	return texts, nil
}

// A file is a source file that is being rewritten.
type file struct {
	*Program
	*Package
	syntax    *ast.File
	source    string
	summaries map[token.Pos]*funcSummary // the functions that get checks too, by the position of their names

	edits   []edit
	trailer string // the text to add at the end of the file

	addressTaken map[*types.Var]bool // local variables whose address is taken
	assigned     map[*types.Var]bool // variables that are assigned after their declaration
	hoisted      map[ast.Expr]bool   // expressions whose check has been hoisted out of their loop
}

// An edit replaces the text from one position to another. Edits at the same
// position apply in the order in which they were made. An edit inside the range
// of another is dropped.
type edit struct {
	from, to token.Pos
	text     string
}

func (f *file) insert(at token.Pos, text string) { f.edits = append(f.edits, edit{at, at, text}) }

func (f *file) replace(from, to token.Pos, text string) {
	f.edits = append(f.edits, edit{from, to, text})
}

func (f *file) between(from, to token.Pos) string {
	return f.source[from-f.syntax.FileStart : to-f.syntax.FileStart]
}

func (f *file) text(n ast.Node) string { return f.between(n.Pos(), n.End()) }

// apply returns the source between two positions, with the edits applied.
func (f *file) apply(from, to token.Pos) string {
	slices.SortStableFunc(f.edits, func(a, b edit) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to)) })
	var b strings.Builder
	for _, e := range f.edits {
		if e.from >= from { // Otherwise the edit lies in text that another edit has replaced.
			b.WriteString(f.between(from, e.from) + e.text)
			from = e.to
		}
	}
	return b.String() + f.between(from, to)
}

// link imports the tools. Every file does, so that they start before any initialiser runs.
func (f *file) link(tools Tools) {
	f.addImport(atExit, runtimePath+"/atexit", "Exit")
	if tools.Check {
		f.addImport(checked, runtimePath+"/checked", "Linked")
	}
	if tools.Profile {
		f.addImport("_", runtimePath+"/profiled", "")
	}
}

// addImport imports a package under a name. Unless use is "", it also refers to
// that member of the package, so that the import is never unused.
func (f *file) addImport(name, path, use string) {
	f.insert(f.syntax.Name.End(), fmt.Sprintf("; import %s %q", name, path))
	if use != "" {
		f.keep(name + "." + use)
	}
}

// keep adds a use of a qualified name, so that its import is not unused.
func (f *file) keep(name string) { f.trailer += "\nvar _ = " + name + "\n" }
