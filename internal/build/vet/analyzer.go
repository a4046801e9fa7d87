// Package vet implements "ompgo vet", which checks directives without building
// anything. Start at [Run].
package vet

import (
	"go/types"
	"slices"
	"strings"
	"sync"

	"golang.org/x/tools/go/analysis"

	"github.com/omptarget-go/omptarget/internal/front/translate"
)

// warning is the category of a diagnostic that does not stop a build.
const warning = "warning"

// source is an analysis fact that carries a package's syntax to its importers,
// whose kernels may call into it. It cannot be serialized, so the analyzer
// needs a driver that works in one process.
type source struct{ pkg *translate.Package }

func (*source) AFact() {}

// newAnalyzer returns the analyzer. It checks the packages for which relevant
// is true. It reads files through readFile, because Pass.ReadFile allows only
// the files of the pass's own package.
//
// A diagnostic may lie in an imported package, and is then reported once for
// each importer.
func newAnalyzer(relevant func(*types.Package) bool, readFile func(string) ([]byte, error)) *analysis.Analyzer {
	var translating sync.Mutex // Translate changes the scopes of packages, which passes share.
	return &analysis.Analyzer{
		Name:      "omp",
		Doc:       "check //omp: directives and the code that they govern",
		FactTypes: []analysis.Fact{new(source)},
		Run: func(pass *analysis.Pass) (any, error) {
			pass.ExportPackageFact(&source{&translate.Package{Types: pass.Pkg, Files: pass.Files, Info: pass.TypesInfo}})
			if !relevant(pass.Pkg) {
				return nil, nil
			}
			program := translate.Program{Fset: pass.Fset, ReadFile: readFile}
			for _, fact := range pass.AllPackageFacts() {
				program.Packages = append(program.Packages, fact.Fact.(*source).pkg)
			}
			slices.SortFunc(program.Packages, func(a, b *translate.Package) int {
				return strings.Compare(a.Types.Path(), b.Types.Path())
			})
			translating.Lock()
			defer translating.Unlock()
			for _, d := range translate.Translate(program, translate.CheckOnly).Diagnostics {
				report := analysis.Diagnostic{Pos: d.Pos, Message: d.Message}
				if d.Warning {
					report.Category = warning
				}
				pass.Report(report)
			}
			return nil, nil
		},
	}
}
