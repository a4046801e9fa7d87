// Package instrument rewrites a translated program for -check and -profile: it links the
// tools, lets them report when the program ends, and for -check wraps its reads and writes.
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

// Tools are what a program is built with.
type Tools struct{ Check, Profile bool }

const (
	targetPath  = "github.com/omptarget-go/omptarget/target"
	runtimePath = targetPath + "/omprt"
)

// Imports are the packages that rewritten files import.
var Imports = []string{runtimePath + "/atexit", runtimePath + "/checked", runtimePath + "/profiled"}

// No program has these names by chance.
const (
	checked = "_ompgo_checked"
	atExit  = "_ompgo_atexit"
	testing = "_ompgo_testing"
	prefix  = "_ompgo_"
)

// A Package is one to rewrite, or its files that import "C".
type Package struct {
	Types *types.Package
	Info  *types.Info
	Files []*ast.File
	// Cgo says that Info has gaps, so that the files can have no checks.
	Cgo bool
	// Dir is the same for a package and its tests.
	Dir string
}

// takesChecks reports whether a file has all its types, and a version of Go that can call generic functions.
func (p *Package) takesChecks(syntax *ast.File) bool {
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
}

// Rewrite returns the new text of each file, by its name in the file set.
func Rewrite(p Program, tools Tools) (map[string][]byte, error) {
	bodies, hasMain := map[token.Pos]*body{}, map[string]bool{}
	for _, pkg := range p.Packages {
		for _, syntax := range pkg.Files {
			for _, decl := range syntax.Decls {
				if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body != nil {
					if pkg.takesChecks(syntax) && !hasPragma(fn) {
						bodies[fn.Name.Pos()] = (&file{Program: &p, Package: pkg}).describe(fn)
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
			f := &file{Program: &p, Package: pkg, syntax: syntax, source: string(source), bodies: bodies}
			f.link(tools)
			if p.Tests && isTest(p.Fset, syntax) && !hasMain[pkg.Dir] {
				hasMain[pkg.Dir] = true
				f.addTestMain()
			}
			f.wrapExits()
			if tools.Check && pkg.takesChecks(syntax) {
				f.wrapAccesses()
			}
			texts[name] = []byte(f.apply(syntax.FileStart, syntax.FileEnd) + f.trailer)
		}
	}
	return texts, nil
}

// A file is one that is being rewritten.
type file struct {
	*Program
	*Package
	syntax *ast.File
	source string
	bodies map[token.Pos]*body // the functions that are rewritten too, by their names' places

	edits   []edit
	trailer string

	shared   map[*types.Var]bool // local variables whose address is taken
	assigned map[*types.Var]bool // those that change after their declaration
	hoisted  map[ast.Expr]bool   // what has been checked ahead of its loop
}

// An edit replaces the text from one position to another. Those at one position apply in order, and
// those inside another do not.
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

func (f *file) apply(from, to token.Pos) string {
	slices.SortStableFunc(f.edits, func(a, b edit) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to)) })
	var b strings.Builder
	for _, e := range f.edits {
		if e.from >= from { // Otherwise its text has been moved.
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

// addImport imports a package, and uses one of its names.
func (f *file) addImport(name, path, use string) {
	f.insert(f.syntax.Name.End(), fmt.Sprintf("; import %s %q", name, path))
	if use != "" {
		f.keep(name + "." + use)
	}
}

// keep uses a name, whose import may have no other use.
func (f *file) keep(name string) { f.trailer += "\nvar _ = " + name + "\n" }
