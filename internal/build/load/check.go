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
	"sync"

	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/front/translate"
)

// A Program is the packages that translation needs, with their types.
type Program struct {
	Fset  *token.FileSet
	Sizes types.Sizes
	// Units are the packages that compile, each after its imports.
	Units []*Unit
	// Broken is what the go command says of the others, or nil if there are none.
	// It is certain to fail when it builds them.
	Broken error

	files map[string]*file
}

// A Unit is a package with its types.
type Unit struct {
	*Package
	Checked *translate.Package
	Deps    []*Unit // the units that it imports

	done chan struct{} // closed when Checked and err are final
	err  error         // its own; it has neither if an import is broken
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
func (g *Graph) Check() (*Program, error) { return g.check(g.program()) }

func (g *Graph) check(packages []*Package) (*Program, error) {
	program := &Program{Fset: token.NewFileSet(), Sizes: types.SizesFor("gc", g.Go.Env.GOARCH), files: map[string]*file{}}
	files, err := g.parse(program, packages)
	if err != nil {
		return nil, err
	}
	opaque, err := g.importOpaque(program, packages)
	if err != nil {
		return nil, err
	}
	units := map[*Package]*Unit{}
	var checks sync.WaitGroup
	for _, p := range packages {
		u := &Unit{Package: p, done: make(chan struct{})}
		for _, dep := range p.imports {
			u.Deps = append(u.Deps, units[dep])
		}
		units[p] = u
		checks.Go(func() { u.check(program, files[p], opaque) })
	}
	checks.Wait()
	var failed []*Unit
	for _, p := range packages {
		if u := units[p]; u.Checked != nil {
			program.Units = append(program.Units, u)
		} else if u.err != nil {
			failed = append(failed, u)
		}
	}
	if failed != nil {
		err = g.confirm(program, failed)
	}
	return program, err
}

// An importerFunc finds a package by the path that the source gives.
type importerFunc func(path string) (*types.Package, error)

func (f importerFunc) Import(path string) (*types.Package, error) { return f(path) }

// importOpaque loads the export data of all that the files import from outside the
// program. Its result is safe for concurrent use.
func (g *Graph) importOpaque(program *Program, packages []*Package) (importerFunc, error) {
	wanted := map[string]bool{}
	for _, f := range program.files {
		if f.err == nil {
			for _, spec := range f.syntax.Imports {
				path, _ := strconv.Unquote(spec.Path.Value) // It has parsed.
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

// check type-checks a unit once its imports are done.
func (u *Unit) check(program *Program, files []*file, opaque importerFunc) {
	defer close(u.done)
	for _, dep := range u.Deps {
		<-dep.done
		if dep.Checked == nil {
			return
		}
	}
	if u.Error != nil {
		u.err = u.Error
		return
	}
	checked := &translate.Package{Info: newInfo()}
	for _, f := range files {
		u.err = f.err
		if u.err != nil {
			return
		}
		checked.Files = append(checked.Files, f.syntax)
	}
	if len(u.CgoFiles) > 0 && len(files) == len(u.GoFiles) {
		u.err = errors.New("cgo failed")
		return
	}
	config := types.Config{Sizes: program.Sizes, Importer: importerFunc(func(path string) (*types.Package, error) {
		id := cmp.Or(u.ImportMap[path], path)
		if i := slices.IndexFunc(u.Deps, func(dep *Unit) bool { return dep.ImportPath == id }); i >= 0 {
			return u.Deps[i].Checked.Types, nil
		}
		return opaque(path)
	})}
	if u.Module != nil {
		config.GoVersion = "go" + cmp.Or(u.Module.GoVersion, "1.16") // as the go command assumes
	}
	checked.Types, u.err = config.Check(u.Path(), program.Fset, checked.Files, checked.Info)
	if u.err == nil {
		u.Checked = checked
	}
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

// confirm makes sure that the go command rejects the packages that failed here, and keeps
// its words. If it accepted one, a build would succeed with directives ignored.
func (g *Graph) confirm(program *Program, failed []*Unit) error {
	listed, err := g.Go.List(g.mode|gocmd.Export, g.Go.Line.Patterns...)
	if err != nil {
		return err
	}
	program.Broken = complaints(listed)
	for _, u := range failed {
		compiles := slices.ContainsFunc(listed, func(p *gocmd.Package) bool {
			return p.ImportPath == u.ImportPath && p.Export != "" && p.Error == nil
		})
		if compiles || program.Broken == nil {
			return fmt.Errorf("cannot type-check %s, though the go command can; if %s is newer than this ompgo's %s, build ompgo again:\n%w",
				u.Path(), g.Go.Env.GOVERSION, runtime.Version(), u.err)
		}
	}
	return nil
}
