package load

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/compiler/kernel"
	"github.com/omptarget-go/omptarget/internal/front/translate"
)

// A Program is the packages that translation needs, with their types.
type Program struct {
	Fset  *token.FileSet
	Sizes types.Sizes
	// Packages are the packages that compile, each after its imports.
	Packages []*CheckedPackage
	// Broken is the go command's report on the packages that do not compile, or
	// nil if there are none. If it is set, the build is certain to fail.
	Broken error
	// EarlierOutput is passed on to the translator; see [translate.Program].
	EarlierOutput func(source string) []byte
	// HostKernels is set by Translate; see [kernel.Program].
	HostKernels map[token.Position][]kernel.Refusal
	// CallsInterfaces is set by Translate; see [translate.Result].
	CallsInterfaces bool

	files map[string]*file
}

// A CheckedPackage is a package with its syntax and types.
type CheckedPackage struct {
	*Package
	Checked *translate.Package
	Deps    []*CheckedPackage // its imports among the program's packages

	done chan struct{} // closed when Checked and err are final
	err  error         // its own error; both err and Checked are nil if an import is broken
}

// ReadFile returns the text that a file of the program was parsed from.
func (p *Program) ReadFile(name string) ([]byte, error) {
	if f := p.files[name]; f != nil {
		return f.text, nil
	}
	return nil, fmt.Errorf("%s is not a file of the program", name)
}

// Check type-checks the relevant packages and their imports from source. The standard
// library and the runtime come from export data.
func (g *Graph) Check() (*Program, error) { return g.check(g.relevantWithImports()) }

// CheckAll is like Check, for all the packages of the graph. It returns nil if one of them has an error.
func (g *Graph) CheckAll() (*Program, error) {
	program, failed, err := g.checkEach(g.Packages)
	if failed != nil {
		return nil, nil
	}
	return program, err
}

func (g *Graph) check(packages []*Package) (*Program, error) {
	program, failed, err := g.checkEach(packages)
	if failed != nil {
		err = g.confirm(program, failed)
	}
	return program, err
}

// checkEach returns the packages that type-check, and those that have an error
// of their own.
func (g *Graph) checkEach(packages []*Package) (*Program, []*CheckedPackage, error) {
	program := &Program{Fset: token.NewFileSet(), Sizes: types.SizesFor("gc", g.Go.Env.GOARCH), files: map[string]*file{}}
	files, err := g.parse(program, packages)
	if err != nil {
		return nil, nil, err
	}
	opaque, err := g.importOpaque(program, packages)
	if err != nil {
		return nil, nil, err
	}
	checked := map[*Package]*CheckedPackage{}
	var checks sync.WaitGroup
	for _, p := range packages {
		cp := &CheckedPackage{Package: p, done: make(chan struct{})}
		for _, dep := range p.imports {
			cp.Deps = append(cp.Deps, checked[dep])
		}
		checked[p] = cp
		checks.Go(func() { cp.check(program, files[p], opaque) })
	}
	checks.Wait()
	var failed []*CheckedPackage
	for _, p := range packages {
		if cp := checked[p]; cp.Checked != nil {
			program.Packages = append(program.Packages, cp)
		} else if cp.err != nil {
			failed = append(failed, cp)
		}
	}
	return program, failed, nil
}

// An importerFunc finds a package by the path that the source gives.
type importerFunc func(path string) (*types.Package, error)

func (f importerFunc) Import(path string) (*types.Package, error) { return f(path) }

// importOpaque loads the export data of every package that the files import
// from outside the program. The importer that it returns is safe for concurrent
// use.
func (g *Graph) importOpaque(program *Program, packages []*Package) (importerFunc, error) {
	wanted := map[string]bool{}
	for _, f := range program.files {
		if f.err == nil {
			for _, spec := range f.syntax.Imports {
				path, _ := strconv.Unquote(spec.Path.Value) // The parser has checked the literal.
				wanted[path] = true
			}
		}
	}
	for _, p := range packages {
		delete(wanted, p.Path())
	}
	exports := map[string]string{}
	if len(wanted) > 0 {
		listed, err := g.Go.List(gocmd.Export, slices.Sorted(maps.Keys(wanted))...)
		if err != nil {
			return nil, err
		}
		for _, p := range listed {
			exports[p.ImportPath] = p.Export
		}
	}
	reader := importer.ForCompiler(program.Fset, "gc", func(path string) (io.ReadCloser, error) {
		if exports[path] == "" {
			return nil, errors.New("it does not compile")
		}
		return os.Open(exports[path])
	})
	imported, failures := map[string]*types.Package{}, map[string]error{}
	for _, path := range slices.Sorted(maps.Keys(wanted)) {
		imported[path], failures[path] = reader.Import(path)
	}
	return func(path string) (*types.Package, error) {
		if !wanted[path] {
			return nil, errors.New("it is part of an import cycle")
		}
		return imported[path], failures[path]
	}, nil
}

// check waits for the package's imports to be checked, and then type-checks the
// package.
func (cp *CheckedPackage) check(program *Program, files []*file, opaque importerFunc) {
	defer close(cp.done)
	for _, dep := range cp.Deps {
		<-dep.done
		if dep.Checked == nil {
			return
		}
	}
	if cp.Error != nil {
		cp.err = cp.Error
		return
	}
	checked := &translate.Package{Info: newInfo()}
	for _, f := range files {
		cp.err = f.err
		if cp.err != nil {
			return
		}
		checked.Files = append(checked.Files, f.syntax)
	}
	if len(cp.CgoFiles) > 0 && len(files) == len(cp.GoFiles) {
		cp.err = errors.New("cgo failed")
		return
	}
	config := types.Config{Sizes: program.Sizes, Importer: importerFunc(func(path string) (*types.Package, error) {
		id := cmp.Or(cp.ImportMap[path], path)
		if dep := cp.dependency(id); dep != nil {
			return dep.Checked.Types, nil
		}
		return opaque(path)
	})}
	if cp.Module != nil {
		config.GoVersion = "go" + cmp.Or(cp.Module.GoVersion, "1.16") // as the go command assumes
	}
	checked.Types, cp.err = config.Check(cp.Path(), program.Fset, checked.Files, checked.Info)
	if cp.err == nil {
		cp.Checked = checked
	}
}

// dependency returns the package with the given import path among those that cp
// imports, or nil. Indirect imports count, because generated code may name a
// type or a clone of theirs.
func (cp *CheckedPackage) dependency(importPath string) *CheckedPackage {
	queue := slices.Clone(cp.Deps)
	seen := map[*CheckedPackage]bool{}
	for i := 0; i < len(queue); i++ {
		dep := queue[i]
		if path, _, _ := strings.Cut(dep.ImportPath, " "); dep.ImportPath == importPath || i >= len(cp.Deps) && path == importPath {
			return dep
		}
		if !seen[dep] {
			seen[dep] = true
			queue = append(queue, dep.Deps...)
		}
	}
	return nil
}

func newInfo() *types.Info {
	return &types.Info{
		Types:        map[ast.Expr]types.TypeAndValue{},
		Instances:    map[*ast.Ident]types.Instance{},
		Defs:         map[*ast.Ident]types.Object{},
		Uses:         map[*ast.Ident]types.Object{},
		Implicits:    map[ast.Node]types.Object{},
		Selections:   map[*ast.SelectorExpr]*types.Selection{},
		Scopes:       map[ast.Node]*types.Scope{},
		FileVersions: map[*ast.File]string{},
	}
}

// confirm makes sure that the go command also rejects the packages that failed
// to type-check here, and stores its report in program.Broken. If the go
// command accepted such a package, the build would succeed with the directives
// ignored.
func (g *Graph) confirm(program *Program, failed []*CheckedPackage) error {
	listed, err := g.Go.List(g.mode|gocmd.Export, g.Go.Line.Patterns...)
	if err != nil {
		return err
	}
	program.Broken = packageErrors(listed)
	for _, cp := range failed {
		compiles := slices.ContainsFunc(listed, func(p *gocmd.Package) bool {
			return p.ImportPath == cp.ImportPath && p.Export != "" && p.Error == nil
		})
		if compiles || program.Broken == nil {
			return fmt.Errorf("cannot type-check %s, though the go command can; if %s is newer than this ompgo's %s, build ompgo again:\n%w",
				cp.Path(), g.Go.Env.GOVERSION, runtime.Version(), cp.err)
		}
	}
	return nil
}
