package harness

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// "go test" reuses a test's result until the test binary changes, or a file of the module that the
// test process has opened or called os.Stat on. It does not see what child processes read. So the
// functions here call os.Stat on the files that a child reads. They include the directories, whose
// modification times change when a file is added or removed.

// DependOnFiles makes the test's cached result depend on files, and on all that lies below directories.
func DependOnFiles(t testing.TB, paths ...string) {
	t.Helper()
	for _, path := range paths {
		// Reading a directory makes the result depend on the size and time of each of its entries.
		Must(t, filepath.WalkDir(path, func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
}

// listed holds a func() ([]string, error) for each pattern, which returns its source files.
var listed sync.Map

// DependOnPackages makes the test's cached result depend on the sources of the packages that match
// the patterns, and of all that they import. Their tests and testdata do not count.
func DependOnPackages(t testing.TB, patterns ...string) {
	t.Helper()
	root := Root(t)
	for _, pattern := range patterns {
		list, _ := listed.LoadOrStore(pattern, sync.OnceValues(func() ([]string, error) { return sourceFiles(root, pattern) }))
		paths, err := list.(func() ([]string, error))()
		Must(t, err)
		for _, path := range paths {
			_, _ = os.Stat(path) // Only the call matters.
		}
	}
}

// sourceFiles returns the files and directories of this module that building a pattern reads,
// with the files that build tags leave out. The pattern is an import path.
func sourceFiles(root, pattern string) ([]string, error) {
	const fields = "Dir,Module,GoFiles,CgoFiles,CFiles,HFiles,SFiles,EmbedFiles,IgnoredGoFiles,IgnoredOtherFiles"
	out, err := goOutput("-C", root, "list", "-deps", "-json="+fields, pattern)
	if err != nil {
		return nil, err
	}
	paths := []string{filepath.Join(root, "go.mod"), filepath.Join(root, "go.sum")}
	for packages := json.NewDecoder(strings.NewReader(out)); packages.More(); {
		var p struct {
			Dir    string
			Module struct{ Main bool }

			GoFiles, CgoFiles, CFiles, HFiles, SFiles, EmbedFiles, IgnoredGoFiles, IgnoredOtherFiles []string
		}
		if err := packages.Decode(&p); err != nil {
			return nil, err
		}
		if !p.Module.Main {
			continue
		}
		for _, name := range slices.Concat(p.GoFiles, p.CgoFiles, p.CFiles, p.HFiles, p.SFiles, p.EmbedFiles, p.IgnoredGoFiles, p.IgnoredOtherFiles) {
			if !strings.HasSuffix(name, "_test.go") {
				path := filepath.Join(p.Dir, name)
				paths = append(paths, path, filepath.Dir(path))
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}
