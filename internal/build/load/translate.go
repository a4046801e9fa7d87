package load

import (
	"errors"
	"go/ast"
	"go/scanner"
	"go/token"
	"go/types"
	"maps"
	"strings"

	"github.com/omptarget-go/omptarget/internal/compiler/kernel"
	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/translate"
)

// Translate translates the program's packages. It returns the new text of each
// source that changes, or nil if there is an error.
func (p *Program) Translate(style translate.Style) (map[string][]byte, Diagnostics) {
	diagnostics := p.CgoDirectives()
	input := translate.Program{Fset: p.Fset, ReadFile: p.ReadFile, EarlierOutput: p.EarlierOutput}
	for _, cp := range p.Packages {
		input.Packages = append(input.Packages, cp.Checked)
	}
	result := translate.Translate(input, style)
	for _, d := range result.Diagnostics {
		diagnostics = append(diagnostics, Diagnostic{p.Fset.Position(d.Pos), d.Message, d.Warning})
	}
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	p.CallsInterfaces = result.CallsInterfaces
	p.HostKernels = map[token.Position][]kernel.Refusal{}
	for _, k := range result.HostKernels {
		at := p.Fset.Position(k.Directive)
		at.Offset = 0
		for _, c := range k.Causes {
			p.HostKernels[at] = append(p.HostKernels[at], kernel.Refusal{Position: p.Fset.Position(c.Pos), Reason: c.What, Advice: c.Advice})
		}
	}
	for _, cp := range p.Packages {
		for _, f := range cp.cgoOutput() {
			if result.Files[p.Fset.File(f.Package).Name()] != nil {
				diagnostics = append(diagnostics, Diagnostic{Position: p.Fset.Position(f.Package),
					Message: `ompgo must rewrite this file for its kernels' sake, but cannot, because it imports "C"; ` +
						"move what kernels use to a file that does not"})
			}
		}
	}
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	return result.Files, diagnostics
}

// CheckTranslation type-checks the files that Translate has returned. It reports
// a fault in them as an internal error at the user's line. The go command would
// report it as the user's mistake, in terms of code that the user cannot see.
func (g *Graph) CheckTranslation(files map[string][]byte) (Diagnostics, error) {
	translated := g.Translated(g.Go.Overlay)
	changed := map[*Package]bool{}
	for i, p := range translated.Packages {
		p.text = maps.Clone(g.Packages[i].text)
		for name := range p.text {
			if files[name] != nil {
				p.text[name] = files[name]
				changed[p] = true
			}
		}
	}
	_, failed, err := translated.checkEach(translated.closure(func(p *Package) bool { return changed[p] }))
	var diagnostics Diagnostics
	for _, cp := range failed {
		if d, ok := internalError(cp.err); ok && changed[cp.Package] {
			diagnostics = append(diagnostics, d)
		}
	}
	return diagnostics, err
}

// internalError returns the diagnostic for a syntax or type error in generated
// code, and false for any other error.
func internalError(err error) (Diagnostic, bool) {
	if list, ok := errors.AsType[scanner.ErrorList](err); ok {
		return Diagnostic{Position: list[0].Pos, Message: translate.InternalError(list[0].Msg)}, true
	}
	if e, ok := errors.AsType[types.Error](err); ok && !strings.HasPrefix(e.Msg, "could not import") {
		return Diagnostic{Position: e.Fset.Position(e.Pos), Message: translate.InternalError(e.Msg)}, true
	}
	return Diagnostic{}, false
}

// cgoOutput returns the files that cgo generated from the package's sources.
// They still have the comments, and so the directives.
func (cp *CheckedPackage) cgoOutput() []*ast.File { return cp.Checked.Files[len(cp.GoFiles):] }

// CgoDirectives returns an error for the first directive of each file that
// imports "C".
func (p *Program) CgoDirectives() Diagnostics {
	var diagnostics Diagnostics
	for _, cp := range p.Packages {
		for _, f := range cp.cgoOutput() {
			if pos := p.firstDirective(f); pos.IsValid() {
				diagnostics = append(diagnostics, Diagnostic{Position: p.Fset.Position(pos),
					Message: `a file that imports "C" cannot have directives; move this code to a file that does not`})
			}
		}
	}
	return diagnostics
}

// firstDirective returns the position of a directive of the file, well formed or not.
func (p *Program) firstDirective(f *ast.File) token.Pos {
	directives, mistakes := directive.Parse(p.Fset, f, p.files[p.Fset.File(f.Package).Name()].text)
	switch {
	case len(directives) > 0:
		return directives[0].Pos
	case len(mistakes) > 0:
		return mistakes[0].Pos
	}
	return token.NoPos
}
