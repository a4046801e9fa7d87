package api

import (
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

// layers is the table of docs/architecture.md, from the top. Each name stands for a tree of
// packages, less any longer name. A package imports only from its own tree and from lower rows.
var layers = [][]string{
	{"internal/integration"},
	{"cmd", "bench", "examples"},
	{"conformance"},
	{"internal/testutil"},
	{"internal/build"},
	{"internal/compiler"},
	{"internal/front"},
	{"target/omprt"},
	{"target"},
	{"plugins/generic", "plugins/amdgpu", "plugins/cuda"},
	{"internal/runtime"},
	{"mapping"},
	{"rtl"},
	{"envcfg"},
	{"internal/abi", "internal/base"},
}

// layerOf returns the tree that a directory belongs to, or "", and its row.
func layerOf(dir string) (tree string, row int) {
	for i, trees := range layers {
		for _, name := range trees {
			if under(dir, name) && len(name) > len(tree) {
				tree, row = name, i
			}
		}
	}
	return tree, row
}

func TestImportsGoDownTheLayers(t *testing.T) {
	for dir, s := range sources(t) {
		tree, row := layerOf(dir)
		if tree == "" {
			t.Errorf("%s is in no layer", dir)
			continue
		}
		for path, file := range s.imports {
			imported, ours := strings.CutPrefix(path, module+"/")
			if other, otherRow := layerOf(imported); ours && other != tree && otherRow <= row {
				t.Errorf("%s imports %s, but %s is not below %s", file, imported, other, tree)
			}
		}
	}
}

// A plugin in this module has nothing of the runtime that one outside it would lack.
func TestPluginsSeeOnlyTheContract(t *testing.T) {
	_, contract := layerOf("rtl")
	for dir, s := range sources(t) {
		for path, file := range s.imports {
			imported, ours := strings.CutPrefix(path, module+"/")
			if _, row := layerOf(imported); under(dir, "plugins") && ours && !under(imported, "plugins") && row < contract {
				t.Errorf("%s imports %s, which lies above rtl", file, imported)
			}
		}
	}
}

func TestTheProductImportsNoFixtures(t *testing.T) {
	for dir, s := range sources(t) {
		for path, file := range s.imports {
			if under(path, module+"/internal/testutil") && !under(dir, "internal/testutil") && !under(dir, "internal/integration") {
				t.Errorf("%s imports %s", file, path)
			}
		}
	}
}

func TestOnlyTheCLibraryUsesCgo(t *testing.T) {
	for dir, s := range sources(t) {
		if file, uses := s.imports["C"]; uses != (dir == "cmd/libomptarget") {
			t.Errorf("%s: uses cgo is %v %s", dir, uses, file)
		}
	}
}

func TestEachPackageHasADocComment(t *testing.T) {
	for dir, s := range sources(t) {
		if !s.documented {
			t.Errorf("%s has no doc comment", dir)
		}
	}
}

func TestRuntimeLinksNoCompiler(t *testing.T) {
	harness.SkipIfRace(t)
	core := []string{"golang.org/x/exp/constraints", "golang.org/x/sys"}
	loading := append(slices.Clip(core), "github.com/ebitengine/purego")
	for dir, allowed := range map[string][]string{
		"target":              core,
		"target/omprt":        core,
		"target/omprt/native": loading,
		"plugins/cuda":        loading,
		"plugins/amdgpu":      append(slices.Clip(loading), "github.com/tinylib/msgp", "github.com/philhofer/fwd"),
	} {
		harness.DependOnPackages(t, module+"/"+dir)
		linked := strings.Fields(goCommand(t, "list", "-deps", "./"+dir))
		if !slices.Contains(linked, module+"/"+dir) {
			t.Fatalf("go list has left out %s itself: %v", dir, linked)
		}
		for _, path := range linked {
			first, _, _ := strings.Cut(path, "/")
			foreign := strings.Contains(first, ".") && !under(path, module)
			isTool := under(path, module+"/internal/build") || under(path, module+"/internal/compiler") || under(path, module+"/internal/front")
			if isTool || first == "go" || path == "os/exec" ||
				foreign && !slices.ContainsFunc(allowed, func(tree string) bool { return under(path, tree) }) {
				t.Errorf("a program that imports %s links %s", dir, path)
			}
		}
	}
}
