package api

import (
	"bytes"
	"flag"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/exp/apidiff"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

var update = flag.Bool("update", false, "add what is new to the record of the API")

// outside lists the trees of packages that users can import, but that a release promises nothing about.
var outside = []string{"bench", "conformance/oracle", "target/omprt/atexit", "target/omprt/checked", "target/omprt/profiled"}

// A record has the declarations of each package, by its directory.
type record map[string][]byte

// recordFile is the inverse of the naming in readRecord.
func recordFile(dir string) string {
	return filepath.Join("record", strings.ReplaceAll(dir, "/", "-")+".txt")
}

func readRecord(t *testing.T) record {
	entries, err := os.ReadDir("record")
	harness.Must(t, err)
	r := record{}
	for _, e := range entries {
		dir := strings.ReplaceAll(strings.TrimSuffix(e.Name(), ".txt"), "-", "/")
		r[dir], err = os.ReadFile(recordFile(dir))
		if err != nil {
			t.Fatal(err)
		}
	}
	return r
}

// current returns the record of the packages as they are, and an importer of other modules.
// It reads this module's declarations from source, which is far quicker than compiling them.
func current(t *testing.T) (record, types.Importer) {
	var dirs, foreign []string
	list := []string{"list", "-deps", "-f", `{{.ImportPath}} {{join .GoFiles " "}}`}
	for dir, s := range sources(t) {
		if s.name != "main" && !isInternal(dir) && !slices.ContainsFunc(outside, func(tree string) bool { return under(dir, tree) }) {
			dirs, list = append(dirs, dir), append(list, "./"+dir)
		}
	}
	files := map[string][][]byte{}
	for line := range strings.Lines(goCommand(t, list...)) {
		fields := strings.Fields(line)
		dir, ours := strings.CutPrefix(fields[0], module+"/")
		if !ours {
			foreign = append(foreign, fields[0])
			continue
		}
		for _, name := range fields[1:] {
			text, err := os.ReadFile(filepath.Join("..", dir, name))
			harness.Must(t, err)
			files[dir] = append(files[dir], text)
		}
	}
	others := exportData(t, foreign)
	packages, r := load(t, files, others), record{}
	for _, dir := range dirs {
		var err error
		r[dir], err = declarations(packages[dir])
		harness.Must(t, err)
	}
	return r, others
}

func exportData(t *testing.T, paths []string) types.Importer {
	exports := map[string]string{}
	for line := range strings.Lines(goCommand(t, append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
}

// A loader type-checks the declarations of this module's packages, which import each other.
type loader struct {
	files  map[string][][]byte // by directory
	others types.Importer
	loaded map[string]*types.Package
}

func (l *loader) Import(path string) (pkg *types.Package, err error) {
	dir, ours := strings.CutPrefix(path, module+"/")
	switch {
	case !ours:
		return l.others.Import(path)
	case l.loaded[dir] != nil:
		return l.loaded[dir], nil
	case l.files[dir] == nil:
		return nil, fmt.Errorf("%s has no record", dir)
	}
	fset := token.NewFileSet()
	var files []*ast.File
	for _, text := range l.files[dir] {
		file, err := parser.ParseFile(fset, dir, text, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok {
				f.Body = new(ast.BlockStmt) // A generic function must have one, even in a record.
			}
		}
		files = append(files, file)
	}
	l.loaded[dir], err = (&types.Config{Importer: l, IgnoreFuncBodies: true}).Check(path, fset, files, nil)
	return l.loaded[dir], err
}

func load(t *testing.T, files map[string][][]byte, others types.Importer) map[string]*types.Package {
	t.Helper()
	l := &loader{files, others, map[string]*types.Package{}}
	for dir := range files {
		_, err := l.Import(module + "/" + dir)
		harness.Must(t, err)
	}
	return l.loaded
}

func (r record) load(t *testing.T, others types.Importer) map[string]*types.Package {
	t.Helper()
	files := map[string][][]byte{}
	for dir, text := range r {
		files[dir] = [][]byte{text}
	}
	return load(t, files, others)
}

// breaks returns the changes that would break a user, as apidiff words them.
func breaks(before, after map[string]*types.Package) (list []string) {
	of := func(packages map[string]*types.Package) *apidiff.Module {
		return &apidiff.Module{Path: module, Packages: slices.Collect(maps.Values(packages))}
	}
	for _, change := range apidiff.ModuleChanges(of(before), of(after)).Changes {
		// Format is there to be raised.
		if !change.Compatible && !strings.Contains(change.Message, "omprt.Format: value changed") {
			list = append(list, change.Message)
		}
	}
	return list
}

func TestRecord(t *testing.T) {
	now, imports := current(t)
	before, after := readRecord(t).load(t, imports), now.load(t, imports)
	if list := breaks(before, after); list != nil {
		t.Fatalf("these changes would break programs that use a release:\n%s", strings.Join(list, "\n"))
	}
	for dir, want := range now {
		if *update {
			harness.Must(t, os.WriteFile(recordFile(dir), want, 0o666))
			continue
		}
		// Both sides are spelled anew, since another version of Go may spell a type differently.
		if diff := cmp.Diff(respell(t, before[dir]), respell(t, after[dir])); diff != "" {
			t.Errorf("%s is stale. If this is to be promised for ever, run go test ./api -update:\n%s", recordFile(dir), diff)
		}
	}
}

func respell(t *testing.T, pkg *types.Package) []string {
	if pkg == nil {
		return nil
	}
	text, err := declarations(pkg)
	harness.Must(t, err)
	return strings.Split(string(text), "\n")
}

// The record keeps enough of each kind of declaration for apidiff to see it change.
func TestRecordShowsBreaks(t *testing.T) {
	now, imports := current(t)
	before := now.load(t, imports)
	for _, c := range []struct{ dir, old, new, want string }{
		{"target", "const Always MapType = 4", "const Always MapType = 64", "Always: value changed"},
		{"target", "func (*Device) Trim() error", "", "Trim: removed"},
		{"target", "func (*Device) Trim() error", "func (*Device) Trim(...int) error", "Trim: changed"},
		{"target", "func Free[T any]", "func Free[T comparable]", "Free: changed"},
		{"target", "func (*View[T]) Len() int", "func (*View[T]) Len() uint", "Len: changed"},
		{"target", "type Region struct {", "type Region struct {\n_ []int", "Region: old is comparable"},
		{"target", "func (*Device) Trim() error", "func (*Device) Trim() error\nfunc (*Device) Shrink()", ""},
		{"target/omprt", "const Format = ", "const Format = 1 + ", ""},
		{"rtl", "type Filler interface {", "type Filler interface {\nFlush()", "Filler.Flush: added"},
		{"mapping", "Conflict *Entry", "Conflict Entry", "Conflict: changed"},
	} {
		changed := maps.Clone(now)
		changed[c.dir] = bytes.Replace(now[c.dir], []byte(c.old), []byte(c.new), 1)
		if bytes.Equal(changed[c.dir], now[c.dir]) {
			t.Fatalf("the record of %s lacks %q", c.dir, c.old)
		}
		got := strings.Join(breaks(before, changed.load(t, imports)), "\n")
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%q to %q: got %q, want %q", c.old, c.new, got, c.want)
		}
	}
}
