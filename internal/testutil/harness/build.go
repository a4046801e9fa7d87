package harness

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// Ompgo returns the path of ompgo, built from this checkout. The test's cached result then depends
// on the sources of ompgo and of the runtime that it links into programs.
//
// Every test gets the same file until those sources change. Ompgo's cache is keyed by its
// executable, so the tests share translations and images too.
func Ompgo(t testing.TB) string {
	t.Helper()
	return buildOmpgo(t)
}

// OmpgoAlwaysVectorizing is like [Ompgo], for a build of ompgo that runs a kernel's loop in SIMD
// lanes wherever that is correct, whether or not it is faster.
func OmpgoAlwaysVectorizing(t testing.TB) string {
	t.Helper()
	return buildOmpgo(t, "-ldflags=-X "+Module+"/internal/compiler/lanes.always=1")
}

func buildOmpgo(t testing.TB, flags ...string) string {
	t.Helper()
	// Ompgo does not import the packages that -check and -profile link.
	DependOnPackages(t, Module+"/target/omprt/...")
	return Build(t, "cmd/ompgo", flags...)
}

// programs holds a func() (string, error) for each build that this process has asked for.
var programs sync.Map

// Build returns the path of the command in a directory of this module, such as "cmd/ompconform",
// built by the go command with the given flags. The file lies in the go command's cache and must
// not be changed. The test's cached result depends on the command's sources.
func Build(t testing.TB, dir string, flags ...string) string {
	t.Helper()
	root := Root(t)
	DependOnPackages(t, Module+"/"+dir)
	key := fmt.Sprintf("%q %q %q", root, dir, flags)
	build, _ := programs.LoadOrStore(key, sync.OnceValues(func() (string, error) {
		unlock, err := lockBuild(key)
		if err != nil {
			return "", err
		}
		defer unlock()
		return cachedExecutable(root, dir, flags)
	}))
	path, err := build.(func() (string, error))()
	Must(t, err)
	return path
}

// lockBuild waits until no other process is doing the build that key names. "go test" runs the
// tests of several packages at once, and each would otherwise miss the cache and do the same work.
func lockBuild(key string) (unlock func(), err error) {
	cache, err := goOutput("env", "GOCACHE")
	if err != nil {
		return nil, err
	}
	return lockedfile.MutexAt(filepath.Join(cache, fmt.Sprintf("ompgo-test-%.8x.lock", sha256.Sum256([]byte(key))))).Lock()
}

// cachedExecutable returns the executable that "go run" keeps in the build cache. With -exec, "go run"
// does not start the executable but passes it to "go version", which prints "path: go1.26".
// A run that has to link prints a temporary path, and then the next run prints the path in the cache.
func cachedExecutable(root, dir string, flags []string) (string, error) {
	args := append([]string{"-C", root, "run", "-exec=go version"}, flags...)
	for range 2 {
		out, err := goOutput(append(args, "./"+dir)...)
		if err != nil {
			return "", err
		}
		path := out[:max(strings.LastIndex(out, ": "), 0)]
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("go run does not keep %s in the build cache", dir)
}
