package translate_test

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/omptarget-go/omptarget/internal/front/translate"
)

// fset is shared by all tests, so that imports are read once. No test is parallel.
var fset = token.NewFileSet()

// library imports the runtime and the standard library from their export data.
var library = sync.OnceValues(func() (types.Importer, error) {
	command := exec.Command("go", "list", "-export", "-deps", "-f={{.ImportPath}}={{.Export}}",
		"github.com/omptarget-go/omptarget/target/omprt", "math/rand/v2")
	command.Stderr = os.Stderr
	out, err := command.Output()
	exports := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		exports[path] = file
	}
	return importer.ForCompiler(fset, "gc", func(path string) (io.ReadCloser, error) {
		if exports[path] == "" {
			return nil, fmt.Errorf("no export data was listed for %s", path)
		}
		return os.Open(exports[path])
	}), err
})

// sources has the text of a program's files by name. The directory of each is the
// import path of its package.
type sources map[string]string

const generatedSuffix = "_omp.go"

// eachArchive runs a subtest on each archive of a directory in testdata. Generated
// files are not among the sources.
func eachArchive(t *testing.T, dir string, test func(t *testing.T, name string, s sources)) {
	names, err := filepath.Glob(filepath.Join("testdata", dir, "*.txtar"))
	if err != nil || len(names) == 0 {
		t.Fatalf("no archives in testdata/%s: %v", dir, err)
	}
	for _, name := range names {
		t.Run(strings.TrimSuffix(filepath.Base(name), ".txtar"), func(t *testing.T) {
			s := sources{}
			for _, f := range readArchive(t, name).Files {
				if !strings.HasSuffix(f.Name, generatedSuffix) {
					s[f.Name] = string(f.Data)
				}
			}
			test(t, name, s)
		})
	}
}

// readArchive undoes what git may have done to the line ends on Windows.
func readArchive(t *testing.T, name string) *txtar.Archive {
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return txtar.Parse([]byte(strings.ReplaceAll(string(text), "\r\n", "\n")))
}

func (s sources) names() []string { return slices.Sorted(maps.Keys(s)) }

// edited returns the sources with a change made to each.
func (s sources) edited(edit func(text string) string) sources {
	result := sources{}
	for name, text := range s {
		result[name] = edit(text)
	}
	return result
}

type importerFunc func(path string) (*types.Package, error)

func (f importerFunc) Import(path string) (*types.Package, error) { return f(path) }

// check parses and type-checks the sources.
func (s sources) check(t *testing.T) translate.Program {
	t.Helper()
	others, err := library()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	program := translate.Program{Fset: fset, ReadFile: func(name string) ([]byte, error) { return []byte(s[name]), nil }}
	packages := map[string]*translate.Package{}
	for _, name := range s.names() {
		syntax, err := parser.ParseFile(fset, name, s[name], parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			t.Fatalf("%v\n%s", err, s[name])
		}
		dir := path.Dir(name)
		if packages[dir] == nil {
			packages[dir] = new(translate.Package)
			program.Packages = append(program.Packages, packages[dir])
		}
		packages[dir].Files = append(packages[dir].Files, syntax)
	}
	var load importerFunc
	load = func(path string) (_ *types.Package, err error) {
		p := packages[path]
		if p == nil {
			return others.Import(path)
		}
		if p.Types == nil {
			p.Info = &types.Info{
				Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
				Implicits: map[ast.Node]types.Object{}, Selections: map[*ast.SelectorExpr]*types.Selection{},
				Scopes: map[ast.Node]*types.Scope{}, Instances: map[*ast.Ident]types.Instance{},
			}
			p.Types, err = (&types.Config{Importer: load}).Check(path, fset, p.Files, p.Info)
		}
		return p.Types, err
	}
	for _, name := range s.names() {
		if _, err := load(path.Dir(name)); err != nil {
			t.Fatalf("%v\n%s", err, s[name])
		}
	}
	return program
}

var styles = map[string]translate.Style{"overlay": translate.Overlay, "standalone": translate.Standalone}

// generate returns the files that change. It wants no diagnostic, and a result that type-checks.
func (s sources) generate(t *testing.T, style translate.Style) sources {
	t.Helper()
	generated, all := filesOf(t, translate.Translate(s.check(t), style)), maps.Clone(s)
	maps.Copy(all, generated)
	all.check(t)
	return generated
}

func filesOf(t *testing.T, result translate.Result) sources {
	t.Helper()
	for _, d := range result.Diagnostics {
		t.Errorf("%s: %s", fset.Position(d.Pos), d.Message)
	}
	if len(result.Files) == 0 {
		t.Fatal("no file was generated")
	}
	files := sources{}
	for name, text := range result.Files {
		files[name] = string(text)
	}
	return files
}
