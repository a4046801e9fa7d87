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

// Run prints the errors that would stop a build of the graph, and the warnings
// about the packages that were asked for. It fails if it prints anything.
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

// convert returns the program as the go/packages values that the analysis
// driver takes, and the set of relevant packages.
func convert(program *load.Program) (all []*packages.Package, relevant map[*types.Package]bool) {
	relevant = map[*types.Package]bool{}
	converted := map[*load.CheckedPackage]*packages.Package{}
	for _, cp := range program.Packages {
		p := &packages.Package{
			ID: cp.ImportPath, Name: cp.Name, PkgPath: cp.Path(), Imports: map[string]*packages.Package{},
			Fset: program.Fset, Syntax: cp.Checked.Files,
			Types: cp.Checked.Types, TypesInfo: cp.Checked.Info, TypesSizes: program.Sizes,
		}
		for _, dep := range cp.Deps {
			p.Imports[dep.Path()] = converted[dep]
		}
		converted[cp], relevant[p.Types] = p, cp.Relevant()
		all = append(all, p)
	}
	return all, relevant
}
