// Package harness has what the end-to-end tests share. They build programs with ompgo or the go
// command, run them as child processes, and check what they print.
//
// Read build.go first: it builds ompgo once for all test packages. command.go runs programs in a
// clean environment, depend.go tells "go test" which files those programs read, and trace.go
// reads the runtime's trace of kernel launches.
package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
)

// Module is the path of this module.
const Module = "github.com/omptarget-go/omptarget"

// buildSetting returns the value of a flag that the running test was built with, or "".
func buildSetting(flag string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == flag {
				return s.Value
			}
		}
	}
	return ""
}

// Race reports whether the running test was built with the race detector.
var Race = buildSetting("-race") == "true"

// OwnBuildFlags returns the flags that build a program as the running test was built: with or
// without the race detector, and with the same build tags, such as invariants.
func OwnBuildFlags() []string {
	return []string{fmt.Sprint("-race=", Race), "-tags=" + buildSetting("-tags")}
}

// SkipIfRace skips a test whose work is done by programs that are built without the race detector,
// so that "go test -race" would only repeat what "go test" does.
func SkipIfRace(t testing.TB) {
	t.Helper()
	if Race {
		t.Skip("its programs have no race detector, so it runs only without -race")
	}
}

// SkipIfShort skips a slow test under "go test -short".
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it is too slow for -short")
	}
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ReadFile returns the contents of a file that must exist.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	Must(t, err)
	return string(content)
}

// WriteFile writes a file in a directory that exists.
func WriteFile(t testing.TB, path, content string) {
	t.Helper()
	Must(t, os.WriteFile(path, []byte(content), 0o666))
}

var findRoot = sync.OnceValues(func() (string, error) { return goOutput("list", "-m", "-f={{.Dir}}", Module) })

// Root returns the absolute path of this module's root directory, even if the test belongs to
// another module nested inside it.
func Root(t testing.TB) string {
	t.Helper()
	root, err := findRoot()
	Must(t, err)
	return root
}

// WriteModule writes a go.mod and a go.sum that make dir a module with the given path. The new
// module requires this module, replaced by the local source tree, and the same versions of its
// dependencies. So it builds without a download.
func WriteModule(t testing.TB, dir, path string) {
	t.Helper()
	root := Root(t)
	goMod := strings.Replace(ReadFile(t, filepath.Join(root, "go.mod")), Module, path, 1)
	goMod += fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", Module, root)
	WriteFile(t, filepath.Join(dir, "go.mod"), goMod)
	WriteFile(t, filepath.Join(dir, "go.sum"), ReadFile(t, filepath.Join(root, "go.sum")))
}
