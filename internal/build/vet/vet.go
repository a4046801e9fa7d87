package vet

import (
	"go/types"
	"io"
	"path/filepath"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/checker"
	"golang.org/x/tools/go/packages"

	"github.com/omptarget-go/omptarget/internal/build/load"
)

// Run prints the mistakes that would stop a build of the graph, and the warnings about
// the packages that were asked for. It fails if there is any.
func Run(graph *load.Graph, stderr io.Writer) error {
	if err := graph.Err(); err != nil || !graph.HasDirectives() {
		return err
	}
	program, err := graph.Check()
	if err != nil {
		return err
	}
	all, relevant := convert(program)
	analyzer := newAnalyzer(func(p *types.Package) bool { return relevant[p] }, program.ReadFile)
	result, err := checker.Analyze([]*analysis.Analyzer{analyzer}, all, nil)
	if err != nil {
		return err
	}
	asked := map[string]bool{}
	for _, p := range graph.Packages {
		asked[p.Dir] = asked[p.Dir] || !p.DepOnly
	}
	diagnostics := program.CgoDirectives()
	for _, action := range result.Roots {
		if action.Err != nil {
			return action.Err
		}
		for _, d := range action.Diagnostics {
			dir := filepath.Dir(program.Fset.PositionFor(d.Pos, false).Filename)
			if isWarning := d.Category == warning; !isWarning || asked[dir] {
				diagnostics = append(diagnostics, load.Diagnostic{
					Position: program.Fset.Position(d.Pos), Message: d.Message, Warning: isWarning})
			}
		}
	}
	diagnostics.Print(stderr)
	if program.Broken == nil && len(diagnostics) > 0 {
		return load.ErrReported
	}
	return program.Broken
}

// convert puts the program in the checker's terms.
func convert(program *load.Program) (all []*packages.Package, relevant map[*types.Package]bool) {
	relevant = map[*types.Package]bool{}
	converted := map[*load.Unit]*packages.Package{}
	for _, u := range program.Units {
		p := &packages.Package{
			ID: u.ImportPath, Name: u.Name, PkgPath: u.Path(), Imports: map[string]*packages.Package{},
			Fset: program.Fset, Syntax: u.Checked.Files,
			Types: u.Checked.Types, TypesInfo: u.Checked.Info, TypesSizes: program.Sizes,
		}
		for _, dep := range u.Deps {
			p.Imports[dep.Path()] = converted[dep]
		}
		converted[u], relevant[p.Types] = p, u.Relevant()
		all = append(all, p)
	}
	return all, relevant
}
