// Package tools finds the programs and files that some tests need besides Go.
//
// A test skips where its tool is missing, unless OMPGO_REQUIRE_TOOLS is 1: then it
// fails, so that a machine which should have everything cannot pass by skipping.
package tools

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The environment variables that this package reads.
const (
	RequireVariable = "OMPGO_REQUIRE_TOOLS"
	DirVariable     = "OMPGO_TOOLS"
)

// Missing skips or fails a test that lacks the tool which the message describes.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	what := fmt.Sprintf(format, args...)
	if os.Getenv(RequireVariable) == "1" {
		t.Fatalf("%s is set, and this is missing: %s", RequireVariable, what)
	}
	t.Skipf("missing: %s (.ci/install installs it)", what)
}

// Program returns the first of the named programs that is on the path.
func Program(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(t, "the program %s", strings.Join(names, " or "))
	return ""
}

// File returns the first of the paths that exists. A relative path starts at the
// directory that .ci/install fills: OMPGO_TOOLS, or ompgo-tools in the user's cache.
func File(t testing.TB, paths ...string) string {
	t.Helper()
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(installed, path)
		}
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	Missing(t, "the file %s", strings.Join(paths, " or "))
	return ""
}

// installed is the directory that .ci/install fills.
var installed = func() string {
	if dir := os.Getenv(DirVariable); dir != "" {
		return dir
	}
	cache, _ := os.UserCacheDir() // Without a cache directory, no file is found.
	return filepath.Join(cache, "ompgo-tools")
}()
