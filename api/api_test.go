// Package api has only tests. They hold what a release promises, and the shape of the code:
//
//   - record/ lists every exported name. A change that breaks it fails, and so does one that
//     adds to it until "go test ./api -update" has brought it up to date.
//   - testdata/format1 is code that "ompgo gen" once wrote, which every later version must run.
//   - Each package imports only from the layers below its own.
package api

import (
	"bytes"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const module = "github.com/omptarget-go/omptarget"

// A source is a package as its files have it, whatever their build constraints, less its tests.
type source struct {
	name       string
	imports    map[string]string // to a file that has the import
	documented bool
}

// readSources returns the module's packages by their directories. Reading them also tells
// "go test" not to reuse a result after they have changed: it cannot see what a child reads.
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
	must(t, err)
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
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = "..", &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
