// Package load finds the packages of a command line that need translation, and
// type-checks them.
//
// Start at [Find], which lists the packages and scans them for directives. It
// is cheap and runs for every build, and its result is a [Graph]. [Graph.Check]
// type-checks a graph into a [Program]. That is expensive, so callers cache
// what they make of it under [Graph.Key].
//
// The package uses these terms:
//
//   - The runtime is the packages of this module that generated code links.
//     They are never translated.
//   - A package is relevant if it may hold a directive or imports the runtime.
//   - A variant is a package as the go command compiles it for a test, with its
//     _test.go files.
//   - The store is ompgo's cache on disk.
package load

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/omptarget-go/omptarget/internal/base/store"
	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// A Graph is the packages that a command line builds.
type Graph struct {
	Go    *gocmd.Go
	Store *store.Store
	// Packages are the packages outside the standard library and the runtime,
	// each after its imports.
	Packages []*Package

	ompgoID []byte           // identifies this ompgo executable, for cache keys
	listed  []*gocmd.Package // the output of go list, without the standard library if it came from the cache
	mode    gocmd.ListMode
}

// A Package is a package that is scanned for directives.
type Package struct {
	*gocmd.Package
	// Immutable says that the package lies in the module cache, so its files
	// never change.
	Immutable bool

	imports    []*Package        // its imports among the graph's Packages
	directives bool              // the scan found text that may be a directive
	text       map[string][]byte // the contents of its files by absolute name; nil until Graph.read
}

// Sources returns the absolute names of the package's Go files.
func (p *Package) Sources() []string { return p.paths(p.GoFiles, p.CgoFiles) }

// FromFiles reports whether the command line names the package by its files, as
// in "ompgo run main.go".
func (p *Package) FromFiles() bool {
	return strings.TrimSuffix(p.Path(), "_test") == "command-line-arguments"
}

// paths returns the absolute names of the files in the lists.
func (p *Package) paths(lists ...[]string) []string {
	names := slices.Concat(lists...)
	for i, name := range names {
		if !filepath.IsAbs(name) {
			names[i] = filepath.Join(p.Dir, name)
		}
	}
	return names
}

// Find lists the packages of the command line and scans them for directives.
// For test, gen and vet it includes their tests. The go command's messages
// about downloads go to progress.
func Find(line gocmd.Line, progress io.Writer) (*Graph, error) {
	if err := refuseVersions(line); err != nil {
		return nil, err
	}
	graph := &Graph{mode: gocmd.Deps}
	if line.Verb == gocmd.Test || line.Verb == gocmd.Gen || line.Verb == gocmd.Vet {
		graph.mode |= gocmd.Tests
	}
	var err error
	graph.ompgoID, err = executableID()
	if err != nil {
		return nil, err
	}
	cache := openListCache(line, graph.mode, graph.ompgoID)
	env, listed := cache.get()
	graph.Go, err = gocmd.Open(line, env, progress)
	if err != nil {
		return nil, err
	}
	graph.Store, err = store.Open(graph.Go.Env.GOCACHE)
	if err != nil {
		return nil, err
	}
	if env == nil { // The list cache had no answer.
		listed, err = graph.Go.List(graph.mode, line.Patterns...)
		if err != nil {
			return nil, err
		}
		cache.put(graph.Go, listed)
	}
	graph.listed = listed
	graph.collectPackages()
	return graph, forEach(graph.Packages, graph.scan)
}

// refuseVersions rejects a pattern such as path@version. "go list" cannot
// describe it, so the go command would build it with its directives ignored.
func refuseVersions(line gocmd.Line) error {
	for _, pattern := range line.Patterns {
		local := strings.HasPrefix(pattern, ".") || filepath.IsAbs(pattern) || strings.HasSuffix(pattern, ".go")
		if path, _, versioned := strings.Cut(pattern, "@"); versioned && !local {
			return errors.New("cannot take a package with a version; in a module, run\n\tgo get " + pattern +
				"\n\tompgo " + string(line.Verb) + " " + path)
		}
	}
	return nil
}

// collectPackages fills in g.Packages from g.listed. It leaves out the runtime, and the
// packages that only the runtime imports.
func (g *Graph) collectPackages() {
	listed := make(map[string]*gocmd.Package, len(g.listed))
	for _, p := range g.listed {
		listed[p.ImportPath] = p
	}
	seen := map[*gocmd.Package]*Package{}
	var visit func(*gocmd.Package) *Package
	visit = func(l *gocmd.Package) *Package {
		if l == nil || l.Standard || inRuntime(l.Path()) || isTestMain(l) {
			return nil
		}
		if p, ok := seen[l]; ok {
			return p
		}
		seen[l] = nil // This cuts an import cycle, which the go command reports.
		p := &Package{Package: l}
		_, p.Immutable = gocmd.Within(g.Go.Env.GOMODCACHE, l.Dir)
		for _, id := range l.Imports {
			if dep := visit(listed[id]); dep != nil {
				p.imports = append(p.imports, dep)
			}
		}
		seen[l] = p
		g.Packages = append(g.Packages, p)
		return p
	}
	for _, p := range g.listed {
		if !p.DepOnly {
			visit(p)
		}
	}
}

// isTestMain reports whether p is the main package that the go command generates to run tests. Its
// source lies in the build cache, so go list gives that file an absolute name.
func isTestMain(p *gocmd.Package) bool {
	return strings.HasSuffix(p.ImportPath, ".test") && slices.ContainsFunc(p.GoFiles, filepath.IsAbs)
}

// scan sets p.directives. The files of a package in the module cache never change, so for such a
// package the answer is kept in the store.
func (g *Graph) scan(p *Package) error {
	var cacheKey store.Name
	if p.Immutable {
		cacheKey = store.NameOf(".scan", g.ompgoID, p.identity())
		if answer, ok := g.Store.Get(cacheKey); ok && len(answer) == 1 {
			p.directives = answer[0] == 'y'
			return nil
		}
	}
	if err := g.read(p); err != nil {
		return err
	}
	p.directives = slices.ContainsFunc(p.Sources(), func(name string) bool { return directive.MayContain(p.text[name]) })
	switch {
	case !p.Immutable || p.Error != nil:
		return nil
	case p.directives:
		return g.Store.Set(cacheKey, []byte("y"))
	}
	return g.Store.Set(cacheKey, []byte("n"))
}

// read reads a package's files once, so that the text that is translated is the text
// that the cache's key was made from.
func (g *Graph) read(p *Package) error {
	if p.text != nil {
		return nil
	}
	p.text = map[string][]byte{}
	for _, name := range p.paths(p.GoFiles, p.CgoFiles, p.HFiles, p.SFiles) {
		text, err := g.Go.Overlay.ReadFile(name)
		if _, unreadable := errors.AsType[*fs.PathError](err); unreadable && p.Error != nil {
			continue // The go command will report the error.
		}
		if err != nil {
			return err
		}
		p.text[name] = text
	}
	return nil
}

// ReadFile returns a file's contents as they were when the cache's keys were
// computed, even if the file has been edited since.
func (g *Graph) ReadFile(name string) ([]byte, error) {
	for _, p := range g.Packages {
		if text, ok := p.text[name]; ok {
			return text, nil
		}
	}
	return g.Go.Overlay.ReadFile(name)
}

// HasDirectives reports whether any package may hold a directive.
func (g *Graph) HasDirectives() bool {
	return slices.ContainsFunc(g.Packages, func(p *Package) bool { return p.directives })
}

// Relevant reports whether the package may hold a directive, or uses the runtime.
func (p *Package) Relevant() bool { return p.directives || slices.ContainsFunc(p.Imports, inRuntime) }

// relevantWithImports returns the relevant packages and all that they import, each after its imports.
func (g *Graph) relevantWithImports() []*Package { return g.closure((*Package).Relevant) }

// NoteImporters tells the translator which of the program's packages have no importer
// outside the program, and which have none in the main module or with directives. The translation then depends on every package of the graph.
func (g *Graph) NoteImporters(p *Program) {
	imported := map[string]bool{}
	for _, pkg := range g.Packages {
		if !slices.ContainsFunc(p.Packages, func(cp *CheckedPackage) bool { return cp.Package == pkg }) {
			for _, dep := range pkg.imports {
				imported[dep.Path()] = true
			}
		}
	}
	isNear := map[string]bool{}
	for _, pkg := range g.Packages {
		for _, dep := range append(slices.Clip(pkg.imports), pkg) {
			isNear[dep.Path()] = isNear[dep.Path()] || pkg.isInstrumented()
		}
	}
	for _, cp := range p.Packages {
		cp.Checked.ImportersKnown, cp.Checked.IsDistant = !imported[cp.Path()], !isNear[cp.Path()]
	}
}

// closure returns the chosen packages and all that they import, each after its
// imports.
func (g *Graph) closure(chosen func(*Package) bool) []*Package {
	needed := map[*Package]bool{}
	for _, p := range slices.Backward(g.Packages) {
		if needed[p] || chosen(p) {
			needed[p] = true
			for _, dep := range p.imports {
				needed[dep] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(g.Packages), func(p *Package) bool { return !needed[p] })
}

// Err returns the go command's errors for the packages that it could not load,
// or nil. It ignores a package whose files are all excluded by build
// constraints.
func (g *Graph) Err() error {
	return packageErrors(slices.DeleteFunc(slices.Clone(g.listed), func(p *gocmd.Package) bool {
		return !p.DepOnly && len(p.GoFiles)+len(p.CgoFiles) == 0 && len(p.IgnoredGoFiles) > 0
	}))
}

// packageErrors joins the distinct errors of the packages into one, or returns
// nil.
func packageErrors(packages []*gocmd.Package) error {
	var lines []string
	seen := map[string]bool{}
	for _, p := range packages {
		if p.Error == nil {
			continue
		}
		// A variant for tests repeats the compiler's errors under a different
		// heading.
		if text := strings.TrimPrefix(p.Error.Error(), "# "+p.ImportPath+"\n"); !seen[text] {
			seen[text] = true
			lines = append(lines, p.Error.Error())
		}
	}
	if lines == nil {
		return nil
	}
	return &gocmd.Failure{Output: strings.Join(lines, "\n") + "\n", Status: 1}
}

// forEach calls f on the items in parallel.
func forEach[T any](items []T, f func(T) error) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, item := range items {
		group.Go(func() error { return f(item) })
	}
	return group.Wait()
}
