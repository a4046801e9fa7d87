// Package api has only tests. They check what a release promises, and the shape of the code:
//
//   - record/ lists every exported name. An incompatible change fails. So does an addition,
//     until "go test ./api -update" has recorded it.
//   - testdata/format1 is code that "ompgo gen" once wrote, which every later version must run.
//   - Each package imports only from the layers below its own.
package api

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

const module = harness.Module

// A source describes a package from all its Go files but the tests, whatever their build constraints.
type source struct {
	name       string
	imports    map[string]string // from each import path to one file that imports it
	documented bool
}

// readSources returns the module's packages by their directories. It walks the whole module, since
// the rules of this package hold for every package, new ones included.
var readSources = sync.OnceValues(func() (map[string]*source, error) {
	sources := map[string]*source{}
	root := os.DirFS("..")
	return sources, fs.WalkDir(root, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || file == "." {
			return err
		}
		if entry.IsDir() {
			_, err := fs.Stat(root, file+"/go.mod")
			if nested := err == nil; nested || entry.Name() == "testdata" || entry.Name()[0] == '.' {
				return fs.SkipDir
			}
		}
		if !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
			return nil
		}
		syntax, err := parser.ParseFile(token.NewFileSet(), filepath.Join("..", file), nil, parser.ImportsOnly|parser.ParseComments)
		if err != nil {
			return err
		}
		dir := filepath.ToSlash(filepath.Dir(file))
		if sources[dir] == nil {
			sources[dir] = &source{name: syntax.Name.Name, imports: map[string]string{}}
		}
		s := sources[dir]
		s.documented = s.documented || syntax.Doc.Text() != ""
		for _, spec := range syntax.Imports {
			path, _ := strconv.Unquote(spec.Path.Value) // It has been parsed.
			s.imports[path] = file
		}
		return nil
	})
})

func sources(t *testing.T) map[string]*source {
	t.Helper()
	all, err := readSources()
	harness.Must(t, err)
	if all["target"] == nil {
		t.Fatal("the module's packages were not found")
	}
	return all
}

// under reports whether path is dir or lies below it.
func under(path, dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }

// goCommand runs the go command in the module's root, and returns its output.
func goCommand(t *testing.T, args ...string) string {
	t.Helper()
	return harness.MustRun(t, "..", nil, "go", args...).Stdout
}
