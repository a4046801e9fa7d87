package load

import (
	"fmt"
	"go/types"
	"maps"
	"slices"

	"github.com/omptarget-go/omptarget/internal/base/store"
	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/front/instrument"
)

// Translated returns a copy of the graph that reads its files through the
// overlay.
func (g *Graph) Translated(overlay gocmd.Overlay) *Graph {
	translated, command := *g, *g.Go
	command.Overlay = overlay
	translated.Go = &command
	translated.Packages = nil
	copies := map[*Package]*Package{}
	for _, p := range g.Packages {
		c := &Package{Package: p.Package, Immutable: p.Immutable, directives: p.directives}
		for _, dep := range p.imports {
			c.imports = append(c.imports, copies[dep])
		}
		copies[p] = c
		translated.Packages = append(translated.Packages, c)
	}
	return &translated
}

// isInstrumented reports whether -check and -profile rewrite a package. Other
// modules' packages are left alone unless they are relevant: they may be
// dependencies of the runtime, and so cannot import it.
func (p *Package) isInstrumented() bool { return p.Relevant() || p.Module == nil || p.Module.Main }

// instrumented returns the packages to instrument and all that they import,
// each after its imports.
func (g *Graph) instrumented() []*Package { return g.closure((*Package).isInstrumented) }

// InstrumentKey names the cache entry for the result of Instrument.
func (g *Graph) InstrumentKey(tools instrument.Tools) (store.Name, error) {
	packages := g.instrumented()
	if err := forEach(packages, g.read); err != nil {
		return "", err
	}
	parts := [][]byte{[]byte(g.Key("", fmt.Sprint(tools, g.Go.Line.Verb == gocmd.Test)))}
	for _, p := range packages {
		parts = append(parts, p.identity())
		for _, name := range slices.Sorted(maps.Keys(p.text)) {
			parts = append(parts, p.text[name])
		}
	}
	return store.NameOf(".json", parts...), nil
}

// Instrument returns the new text of each source for a build with -check or
// -profile. complete is false if packages were left out because they do not
// compile.
func (g *Graph) Instrument(tools instrument.Tools) (files map[string][]byte, complete bool, err error) {
	if err := g.RequireForOverlay(instrument.Imports...); err != nil {
		return nil, false, err
	}
	program, err := g.check(g.instrumented())
	if err != nil {
		return nil, false, err
	}
	input := instrument.Program{Fset: program.Fset, Sizes: program.Sizes, ReadFile: program.ReadFile, Tests: g.Go.Line.Verb == gocmd.Test}
	for _, cp := range program.Packages {
		if cp.isInstrumented() {
			input.Packages = append(input.Packages,
				&instrument.Package{Types: cp.Checked.Types, Info: cp.Checked.Info, Files: cp.Checked.Files[:len(cp.GoFiles)], Dir: cp.Dir})
			written, err := program.cgoSources(cp)
			if err != nil {
				return nil, false, err
			}
			input.Packages = append(input.Packages, written)
		}
	}
	files, err = instrument.Rewrite(input, tools)
	return files, program.Broken == nil, err
}

// cgoSources returns the files of a package that import "C", as the user wrote
// them. They are needed because their main function and calls of os.Exit must
// be rewritten. They get only the types that do not depend on C or on the
// package's other files.
func (p *Program) cgoSources(cp *CheckedPackage) (*instrument.Package, error) {
	sources := &instrument.Package{Info: newInfo(), Dir: cp.Dir, Cgo: true}
	for _, name := range cp.paths(cp.CgoFiles) {
		syntax, err := parseFile(p.Fset, name, cp.text[name])
		if err != nil {
			return nil, err
		}
		p.files[name] = &file{name: name, text: cp.text[name], syntax: syntax}
		sources.Files = append(sources.Files, syntax)
	}
	config := types.Config{FakeImportC: true, Error: func(error) {}, Importer: importerFunc(func(path string) (*types.Package, error) {
		imports := cp.Checked.Types.Imports()
		if i := slices.IndexFunc(imports, func(pkg *types.Package) bool { return pkg.Path() == path }); i >= 0 {
			return imports[i], nil
		}
		return nil, fmt.Errorf("%s is not imported", path)
	})}
	sources.Types, _ = config.Check(cp.Path(), p.Fset, sources.Files, sources.Info) // Errors about the missing types are expected.
	return sources, nil
}
