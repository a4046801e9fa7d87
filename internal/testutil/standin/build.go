package standin

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/tools"
)

//go:embed core rocr cuda gpu
var sources embed.FS

// A library says how to build one stand-in.
type library struct {
	name            string // the folder of its sources
	soname, exports string
	include, header string // where .ci/install puts the vendor's headers, and the main one
	omit            []string
}

// build returns the path of the library.
func (l library) build(t testing.TB) string {
	t.Helper()
	cc := hostCompiler(t)
	header := tools.File(t, filepath.Join(l.include, l.header))
	files := embedded(t, "core", l.name)
	compile := []string{cc, "-std=gnu2x", "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE", "-fcf-protection=none", "-O1", "-g1", "-fPIC",
		"-Icore", "-isystem", tools.File(t, l.include), "-r", "-o", "standin.o"}
	for _, pattern := range []string{"core/*.c", l.name + "/*.c"} {
		names, _ := fs.Glob(sources, pattern) // The patterns are valid.
		compile = append(compile, names...)
	}
	files["header"] = read(t, header) // It is part of the cache key, so that new headers cause a new build.
	object := cached(t, "standin.o", files, compile)

	script := fmt.Sprintf("{ global: %s; standin_*; local: %s; };", l.exports, strings.Join(append(l.omit, "*"), "; "))
	return cached(t, l.soname, map[string][]byte{"exports": []byte(script)},
		[]string{cc, "-shared", "-pthread", object, "-ldl", "-o", l.soname,
			"-Wl,-soname," + l.soname + ",--version-script=exports,-Bsymbolic,-z,defs,-z,nodelete,-z,now"})
}

func hostCompiler(t testing.TB) string {
	t.Helper()
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the stand-in drivers need linux/amd64")
	}
	return tools.Program(t, "gcc", "clang", "clang-22")
}

func embedded(t testing.TB, folders ...string) map[string][]byte {
	t.Helper()
	files := make(map[string][]byte)
	for _, folder := range folders {
		names, err := fs.Glob(sources, folder+"/*")
		must(t, err)
		for _, name := range names {
			files[name], err = sources.ReadFile(name)
			must(t, err)
		}
	}
	return files
}

// building keeps parallel tests from doing the same work.
var building sync.Mutex

// cached runs commands in a folder that holds files, and returns the path of their
// output in the user's cache. It does so only once for the same files and commands.
func cached(t testing.TB, output string, files map[string][]byte, commands ...[]string) string {
	t.Helper()
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %s", commands, files) // Maps are printed in order.
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = t.TempDir()
	}
	dir := filepath.Join(cache, "ompgo-standin", fmt.Sprintf("%x", hash.Sum(nil)[:12]))
	path := filepath.Join(dir, output)

	building.Lock()
	defer building.Unlock()
	if _, err := os.Stat(path); err == nil {
		return path
	}
	must(t, os.MkdirAll(dir, 0o777))
	work, err := os.MkdirTemp(dir, "work")
	must(t, err)
	defer os.RemoveAll(work)
	for name, content := range files {
		name = filepath.Join(work, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o777))
		must(t, os.WriteFile(name, content, 0o666))
	}
	for _, command := range commands {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir = work
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("building %s with %s: %v\n%s", output, command[0], err, out)
		}
	}
	// Another process sees all of the output or none.
	must(t, os.Rename(filepath.Join(work, output), path))
	return path
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
