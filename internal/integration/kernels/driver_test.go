package kernels

import (
	"errors"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/build/load"
	"github.com/omptarget-go/omptarget/internal/compiler/kernel"
	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

// The tests in this file call the kernel compiler directly, and need no clang.

// compileToC compiles the kernels of testdata/roles, which use each special function of the kernel runtime.
func compileToC(t *testing.T, fileName func(string) string, flags ...string) ([]*kernel.Package, error) {
	t.Helper()
	harness.SkipIfRace(t)
	harness.DependOnFiles(t, "testdata/roles")
	line, err := gocmd.Parse(gocmd.Build, append(flags, "./testdata/roles"))
	harness.Must(t, err)
	graph, err := load.Find(line, io.Discard)
	harness.Must(t, err)
	program, err := graph.Check()
	harness.Must(t, err)
	return graph.Kernels(program, kernel.Options{Native: true, GPU: true, FileName: fileName})
}

func TestRenamingTheKernelRuntimeChangesNoKernel(t *testing.T) {
	t.Parallel()
	usual, err := compileToC(t, filepath.Base)
	harness.Must(t, err)
	renamed, err := compileToC(t, filepath.Base, "-overlay", renameKernelRuntime(t))
	harness.Must(t, err)
	if usual[0].Refusals != nil || renamed[0].Refusals != nil {
		t.Fatalf("kernels are refused: %v as usual, and %v after the renaming", usual[0].Refusals, renamed[0].Refusals)
	}
	if !strings.Contains(usual[0].Native, "LANES(") || !strings.Contains(usual[0].GPU, "RUNTIME_anyLane(") {
		t.Error("the kernels lack vectorised code or a critical section")
	}
	if usual[0].Native != renamed[0].Native || usual[0].GPU != renamed[0].GPU {
		t.Error("the C has changed")
	}
	if a, b := usual[0].Kernels, renamed[0].Kernels; !cmp.Equal(a, b) {
		t.Errorf("the kernels' descriptions have changed:\n%s", cmp.Diff(a, b))
	}
}

// renameKernelRuntime returns an overlay that renames the functions of the kernel runtime, except for those that
// translated code names.
func renameKernelRuntime(t *testing.T) (overlayFile string) {
	paths, err := filepath.Glob(filepath.Join(harness.Root(t), "internal/compiler/kernelrt/*.go"))
	harness.Must(t, err)
	fset, files := token.NewFileSet(), map[string]*ast.File{}
	rename := map[string]bool{"Jobs": true, "CompareStrings": true, "EqualStrings": true, "NextRune": true, "DivideComplex": true}
	for _, path := range paths {
		files[path], err = parser.ParseFile(fset, path, nil, parser.SkipObjectResolution)
		harness.Must(t, err)
		for _, decl := range files[path].Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && !fn.Name.IsExported() {
				rename[fn.Name.Name] = true
			}
		}
	}
	dir, overlay := t.TempDir(), gocmd.Overlay{}
	for path, file := range files {
		ast.Inspect(file, func(n ast.Node) bool {
			if selector, ok := n.(*ast.SelectorExpr); ok && selector.Sel.IsExported() && types.ExprString(selector.X) == "intrinsic" {
				return false
			}
			if id, ok := n.(*ast.Ident); ok && rename[id.Name] {
				id.Name += "Renamed"
			}
			return true
		})
		var text strings.Builder
		harness.Must(t, format.Node(&text, fset, file))
		overlay[path] = filepath.Join(dir, filepath.Base(path))
		harness.WriteFile(t, overlay[path], text.String())
	}
	encoded, err := overlay.Encode()
	harness.Must(t, err)
	overlayFile = filepath.Join(dir, "overlay.json")
	harness.WriteFile(t, overlayFile, string(encoded))
	return overlayFile
}

func TestAPanicOfTheCompilerNamesTheKernel(t *testing.T) {
	t.Parallel()
	_, err := compileToC(t, func(string) string { panic("a planted fault") })
	if _, ok := errors.AsType[*kernel.InternalError](err); !ok {
		t.Fatalf("got %v, want an internal error", err)
	}
	for _, want := range []string{"roles.go:5:2: internal error", "a planted fault", "-offload-arch=none"} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("the message lacks %q:\n%v", want, err)
		}
	}
}
