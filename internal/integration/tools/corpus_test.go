package tools

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

// A false error is worse than a missed one, so the checker is run over all the programs that
// the project has.

func TestExamplesHaveNoErrors(t *testing.T) {
	harness.SkipIfRace(t)
	harness.SkipIfShort(t)
	const examples = harness.Module + "/examples/..."
	harness.DependOnPackages(t, examples)
	dir := t.TempDir()
	if r := runOmpgo(t, nil, "build", "-check", "-ldflags=-w", "-o", dir+string(filepath.Separator), examples); r.Status != 0 {
		t.Fatal(r.Stderr)
	}
	sizes := map[string]string{
		"blur": "-n 75", "cg": "-n 30", "heat": "-n 65 -steps 7 -o " + filepath.Join(dir, "heat.png"), "kmeans": "-n 5001 -k 5 -rounds 4",
		"montecarlo": "-paths 2001", "nbody": "-n 101 -steps 3", "raytrace": "-n 21", "saxpy": "-n 5001", "server": "-n 33 -clients 8 -requests 99",
		"search": "-n 1001 -dims 9 -requests 6",
	}
	for name, args := range sizes {
		if r, got := runReporting(t, nil, filepath.Join(dir, name), strings.Fields(args)...); r.Status != 0 || got.Check.Errors != 0 {
			t.Errorf("%s: status %d\n%s", name, r.Status, r.Stderr)
		}
	}
}

func TestConformanceErrorsAreDeliberate(t *testing.T) {
	harness.SkipIfRace(t)
	harness.SkipIfShort(t)
	const ompconform = harness.Module + "/cmd/ompconform"
	harness.DependOnPackages(t, ompconform)
	reports := t.TempDir()
	r := run(t, []string{"OMPGO_REPORT_JSON=" + filepath.Join(reports, "%p.json")}, build(t, ompconform, "-check"))
	// A process that has run a wrong case ends with the checker's status, and nothing else may fail.
	for _, m := range regexp.MustCompile(`(?m)^FAIL .*\n(.*)`).FindAllStringSubmatch(r.Stdout+r.Stderr, -1) {
		if strings.TrimSpace(m[1]) != "(exit status 66)" {
			t.Error(m[0])
		}
	}
	checkDeliberate(t, reports, "../../../conformance/internal/cases", "conformance.txt")
}

func TestLanguageErrorsAreDeliberate(t *testing.T) {
	harness.SkipIfRace(t)
	harness.SkipIfShort(t)
	harness.DependOnFiles(t, "../language/testdata")
	reports := t.TempDir()
	r := runOmpgo(t, []string{"OMPGO_REPORT_JSON=" + filepath.Join(reports, "%p.json")},
		"test", "-check", "-count=1", "-vet=off", "-ldflags=-w", "../language/testdata/lang", "../language/testdata/names", "../language/testdata/unified")
	if strings.Contains(r.Stdout, "--- FAIL") || strings.Contains(r.Stdout, "build failed") {
		t.Error(r.Stdout, r.Stderr)
	}
	checkDeliberate(t, reports, "../language/testdata", "language.txt")
}

// checkDeliberate compares the errors in a directory of reports with a list in testdata. The list names
// the functions below sources that are wrong on purpose, because they test that data is not copied.
func checkDeliberate(t *testing.T, reports, sources, list string) {
	text, err := os.ReadFile(filepath.Join("testdata", list))
	harness.Must(t, err)
	isFound := map[string]bool{} // by "file function kind"
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[0] != "#" {
			isFound[strings.Join(fields, " ")] = false
		}
	}
	functions := functionsIn(t, sources)
	names, err := filepath.Glob(filepath.Join(reports, "*.json"))
	harness.Must(t, err)
	for _, name := range names {
		for _, f := range readJSON[report](t, name).Check.Findings {
			at := f.Access
			if at.Line == 0 {
				at = f.Construct
			}
			var keys []string // Files in different directories may have one name.
			for _, fn := range functions[filepath.Base(at.File)] {
				if fn.first <= at.Line && at.Line <= fn.last {
					keys = append(keys, fn.name+" "+f.Kind)
				}
			}
			i := slices.IndexFunc(keys, func(key string) bool { _, listed := isFound[key]; return listed })
			if i >= 0 {
				isFound[keys[i]] = true
			} else if f.Severity == "error" {
				t.Errorf("an error that %s does not list: %s\n\t%+v", list, strings.Join(keys, " or "), f)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(isFound)) {
		if !isFound[key] {
			t.Errorf("not found: %s", key)
		}
	}
}

type function struct {
	name        string // as "directory/file.go function"
	first, last int
}

// functionsIn returns the functions below a directory, by the base name of their files.
func functionsIn(t *testing.T, dir string) map[string][]function {
	functions, fset := map[string][]function{}, token.NewFileSet()
	harness.Must(t, filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_omp.go") {
			return err
		}
		syntax, err := parser.ParseFile(fset, name, nil, parser.SkipObjectResolution)
		for i := 0; err == nil && i < len(syntax.Decls); i++ {
			if fn, ok := syntax.Decls[i].(*ast.FuncDecl); ok {
				file := filepath.Base(filepath.Dir(name)) + "/" + d.Name()
				functions[d.Name()] = append(functions[d.Name()], function{file + " " + fn.Name.Name, fset.Position(fn.Pos()).Line, fset.Position(fn.End()).Line})
			}
		}
		return err
	}))
	return functions
}
