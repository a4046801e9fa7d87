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

// Translated returns the graph with the text of an overlay in place of its sources.
func (g *Graph) Translated(overlay gocmd.Overlay) *Graph {
	translated, command := *g, *g.Go
	command.Overlay, translated.Go = overlay, &command
	translated.Packages = nil
	copies := map[*Package]*Package{}
	for _, p := range g.Packages {
		c := &Package{Package: p.Package, Immutable: p.Immutable, directives: p.directives}
		for _, dep := range p.imports {
			c.imports = append(c.imports, copies[dep])
		}
		copies[p], translated.Packages = c, append(translated.Packages, c)
	}
	return &translated
}

// isWatched reports whether the tools rewrite a package. The others may be the runtime's own
// dependencies, which cannot import it.
func (p *Package) isWatched() bool { return p.Relevant() || p.Module == nil || p.Module.Main }

// watched returns those packages and all that they import, each after its imports.
func (g *Graph) watched() []*Package { return g.closure((*Package).isWatched) }

// InstrumentKey names the cache entry for the result of Instrument.
func (g *Graph) InstrumentKey(tools instrument.Tools) (store.Name, error) {
	packages := g.watched()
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

// Instrument returns the new text of each source for a build with tools. isWhole is false if it
// has left out packages that the go command is going to reject.
func (g *Graph) Instrument(tools instrument.Tools) (files map[string][]byte, isWhole bool, err error) {
	if err := g.RequireForOverlay(instrument.Imports...); err != nil {
		return nil, false, err
	}
	program, err := g.check(g.watched())
	if err != nil {
		return nil, false, err
	}
	input := instrument.Program{Fset: program.Fset, Sizes: program.Sizes, ReadFile: program.ReadFile, Tests: g.Go.Line.Verb == gocmd.Test}
	for _, u := range program.Units {
		if u.isWatched() {
			input.Packages = append(input.Packages,
				&instrument.Package{Types: u.Checked.Types, Info: u.Checked.Info, Files: u.Checked.Files[:len(u.GoFiles)], Dir: u.Dir})
			written, err := program.cgoSources(u)
			if err != nil {
				return nil, false, err
			}
			input.Packages = append(input.Packages, written)
		}
	}
	files, err = instrument.Rewrite(input, tools)
	return files, program.Broken == nil, err
}

// cgoSources returns a unit's files that import "C" as they were written, for the sake of their
// main and os.Exit. They get the types that do not depend on C or on the other files.
func (p *Program) cgoSources(u *Unit) (*instrument.Package, error) {
	sources := &instrument.Package{Info: newInfo(), Dir: u.Dir, Cgo: true}
	for _, name := range u.paths(u.CgoFiles) {
		syntax, err := parseFile(p.Fset, name, u.text[name])
		if err != nil {
			return nil, err
		}
		p.files[name], sources.Files = &file{name: name, text: u.text[name], syntax: syntax}, append(sources.Files, syntax)
	}
	config := types.Config{FakeImportC: true, Error: func(error) {}, Importer: importerFunc(func(path string) (*types.Package, error) {
		imports := u.Checked.Types.Imports()
		if i := slices.IndexFunc(imports, func(pkg *types.Package) bool { return pkg.Path() == path }); i >= 0 {
			return imports[i], nil
		}
		return nil, fmt.Errorf("%s is not imported", path)
	})}
	sources.Types, _ = config.Check(u.Path(), p.Fset, sources.Files, sources.Info) // Those gaps are its errors.
	return sources, nil
}
