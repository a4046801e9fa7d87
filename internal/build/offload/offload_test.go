package offload

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/build/load"
	"github.com/omptarget-go/omptarget/internal/compiler/clang"
	"github.com/omptarget-go/omptarget/internal/compiler/kernel"
)

func TestFileNamesHeedTrimpath(t *testing.T) {
	root := t.TempDir()
	at := func(name string) string { return filepath.Join(root, name) }
	names := func(flag string) func(string) string {
		line, err := gocmd.Parse(gocmd.Build, []string{flag})
		if err != nil {
			t.Fatal(err)
		}
		return FileNames(&load.Graph{Go: &gocmd.Go{Line: line, Env: gocmd.Env{GOROOT: at("go")}}, Packages: []*load.Package{
			{Package: &gocmd.Package{ImportPath: "b.org/lib/sub", Dir: at("lib/sub"), Module: &gocmd.Module{Path: "b.org/lib", Version: "v1.2.0"}}},
			{Package: &gocmd.Package{ImportPath: "a.org/m [a.org/m.test]", Dir: at("m"), Module: &gocmd.Module{Path: "a.org/m"}}},
			{Package: &gocmd.Package{ImportPath: "a.org/m_test [a.org/m.test]", Dir: at("m")}},
		}})
	}
	for name, want := range map[string]string{"m/x.go": "a.org/m/x.go", "lib/sub/x.go": "b.org/lib@v1.2.0/sub/x.go",
		"go/src/math/x.go": "math/x.go", "elsewhere/x.go": "x.go"} {
		if got := names("-trimpath")(at(name)); got != want {
			t.Errorf("%s is cited as %s, want %s", name, got, want)
		}
		if got := names("-trimpath=false")(at(name)); got != filepath.ToSlash(at(name)) {
			t.Errorf("without -trimpath, %s is cited as %s", name, got)
		}
	}
}

// Gen writes a list of archs in a comment and reads it back, and each becomes part of a file's name.
func FuzzParseArchs(f *testing.F) {
	f.Add("sm_90, gfx90a,x86-64-v3,aarch64,sm_90")
	f.Fuzz(func(t *testing.T, list string) {
		archs, err := ParseArchs(list)
		if err != nil || archs == nil {
			return
		}
		written := clang.Join(archs, ",")
		if again, err := ParseArchs(written); !slices.Equal(again, archs) || strings.ContainsAny(written, "./ \r\n") {
			t.Errorf("%q is written as %q, and read as %q: %v", list, written, again, err)
		}
	})
}

func TestFilesSortFirstAndDiffer(t *testing.T) {
	others := []string{"0.go", "00.go", "0-omp.go", "0--a_test.go", "0_a.go", "A.go"}
	seen := map[string]bool{}
	for _, pkg := range []kernel.Package{{Name: "p"}, {Name: "p", Test: true}, {Name: "p_test", Test: true}} {
		source, pack := (&KernelSet{Package: &pkg}).FileNames(others)
		if source >= slices.Min(others) || seen[source] || seen[pack] {
			t.Errorf("package %s gets %s and %s, after %v", pkg.Name, source, pack, seen)
		}
		seen[source], seen[pack] = true, true
	}
}
