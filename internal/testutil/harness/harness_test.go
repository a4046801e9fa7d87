package harness

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestSourceFilesAreOnlyWhatABuildReads(t *testing.T) {
	root := Root(t)
	DependOnPackages(t, Module+"/cmd/ompgo")
	paths, err := sourceFiles(root, Module+"/cmd/ompgo")
	Must(t, err)
	for name, want := range map[string]bool{
		"go.mod":                   true,
		"cmd/ompgo":                true,
		"cmd/ompgo/main.go":        true,
		"cmd/ompgo/vendored.go":    true, // It has a build tag.
		"rtl/contract.go":          true,
		".":                        false,
		"README.md":                false,
		"cmd/ompgo/script_test.go": false,
		"cmd/ompgo/testdata":       false,
		"examples/heat/main.go":    false,
	} {
		if got := slices.Contains(paths, filepath.Join(root, name)); got != want {
			t.Errorf("%s is among the sources: %v, want %v", name, got, want)
		}
	}
	if !slices.ContainsFunc(paths, func(path string) bool { return filepath.Ext(path) == ".h" }) {
		t.Error("the embedded headers of the kernel compiler are not among the sources")
	}
}

// Ompgo's cache is keyed by the contents and the modification time of its executable.
func TestASecondBuildLeavesOmpgoAsItIs(t *testing.T) {
	SkipIfRace(t)
	first := Ompgo(t)
	before, err := os.Stat(first)
	Must(t, err)
	second, err := cachedExecutable(Root(t), "cmd/ompgo", nil) // as another test process would
	Must(t, err)
	after, err := os.Stat(second)
	Must(t, err)
	if second != first || !after.ModTime().Equal(before.ModTime()) {
		t.Errorf("got %s of %v, and then %s of %v", first, before.ModTime(), second, after.ModTime())
	}
}

func TestCommandHasOnlyTheGivenSettings(t *testing.T) {
	t.Setenv("OMP_DEFAULT_DEVICE", "3")
	t.Setenv("LIBOMPTARGET_INFO", "1")
	t.Setenv("UNRELATED", "1")
	env := Command("", []string{"OMPGO_PLUGINS=generic"}, "program").Env
	for variable, want := range map[string]bool{
		"OMP_DEFAULT_DEVICE=3": false, "LIBOMPTARGET_INFO=1": false, "UNRELATED=1": true, "OMPGO_PLUGINS=generic": true,
	} {
		if got := slices.Contains(env, variable); got != want {
			t.Errorf("the environment has %s: %v, want %v", variable, got, want)
		}
	}
}
