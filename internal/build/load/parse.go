package load

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"slices"

	"github.com/omptarget-go/omptarget/internal/build/gocmd"
)

// A file is a Go file that the compiler is given. The variants of a package
// share it.
type file struct {
	name   string
	text   []byte
	syntax *ast.File
	err    error
}

// parse parses the packages' files into the program, and returns the files of
// each package.
func (g *Graph) parse(program *Program, packages []*Package) (map[*Package][]*file, error) {
	if err := forEach(packages, g.read); err != nil {
		return nil, err
	}
	cgoOutput, err := g.runCgo(packages)
	if err != nil {
		return nil, err
	}
	var all []*file
	files := map[*Package][]*file{}
	for _, p := range packages {
		for _, name := range p.paths(p.GoFiles, cgoOutput[p.Path()]) {
			if program.files[name] == nil {
				f := &file{name: name, text: p.text[name]}
				if f.text == nil {
					f.text, f.err = os.ReadFile(name)
				}
				program.files[name] = f
				all = append(all, f)
			}
			files[p] = append(files[p], program.files[name])
		}
	}
	// Parse sequentially, so that positions, and any order that depends on them,
	// are the same in every run.
	for _, f := range all {
		if f.err == nil {
			f.syntax, f.err = parseFile(program.Fset, f.name, f.text)
		}
	}
	return files, nil
}

func parseFile(fset *token.FileSet, name string, text []byte) (*ast.File, error) {
	return parser.ParseFile(fset, name, text, parser.ParseComments|parser.SkipObjectResolution)
}

// runCgo returns, by import path, the files that cgo makes for the packages that use it.
func (g *Graph) runCgo(packages []*Package) (map[string][]string, error) {
	var paths []string
	for _, p := range packages {
		if len(p.CgoFiles) > 0 {
			paths = append(paths, p.Path())
		}
	}
	if paths == nil {
		return nil, nil
	}
	mode := gocmd.Compiled
	if slices.Contains(paths, "command-line-arguments") { // A package that was named by its files has no import path to list.
		mode, paths = mode|gocmd.Deps, g.Go.Line.Patterns
	}
	listed, err := g.Go.List(mode, paths...)
	output := map[string][]string{}
	for _, p := range listed {
		output[p.ImportPath] = slices.DeleteFunc(p.CompiledGoFiles, func(name string) bool {
			return slices.Contains(p.GoFiles, name)
		})
	}
	return output, err
}
