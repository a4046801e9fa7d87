package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/tools"
)

// A host has what "go env" says of the Go installation and the checkout that the tests' modules build with.
type host struct {
	GOCACHE, GOMODCACHE, GOMOD, CC string
	Cgo                            string `json:"CGO_ENABLED"`
}

func findHost(tb testing.TB) *host {
	// The programs that the tests build link the runtime from the checkout.
	harness.DependOnPackages(tb, harness.Module+"/cmd/ompgo", harness.Module+"/target/omprt/...")
	h := new(host)
	env := harness.MustRun(tb, "", nil, "go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOMOD", "CC", "CGO_ENABLED")
	harness.Must(tb, json.Unmarshal([]byte(env.Stdout), h))
	// Vendoring and workspaces read the go.mod of every requirement. This downloads any that a new module cache lacks.
	harness.MustRun(tb, "", nil, "go", "mod", "graph")
	return h
}

// environment shares the go command's caches, keeps it offline, and gives ompgo a cache
// of its own in the directory.
func (h *host) environment(dir string) []string {
	home := filepath.Join(dir, ".home")
	return []string{
		"GOCACHE=" + h.GOCACHE, "GOMODCACHE=" + h.GOMODCACHE, "CGO_ENABLED=" + h.Cgo, "CC=" + h.CC,
		"OMPGO_OFFLOAD_ARCH=none", // Scripts about compiled kernels change this.
		harness.Verify,
		"GOPROXY=off", "GOSUMDB=off", "GOTOOLCHAIN=local", "GOENV=off", "GOFLAGS=-buildvcs=false",
		"HOME=" + home, "XDG_CACHE_HOME=" + home, "LocalAppData=" + home,
		"TEST_TELEMETRY_DIR=" + os.DevNull, // Otherwise a child of go may outlive the test and write in $HOME.
		"CHECKOUT=" + filepath.Dir(h.GOMOD),
	}
}

func (h *host) condition(name string) (bool, error) {
	switch name {
	case "cgo":
		return h.Cgo == "1", nil
	case "race":
		return harness.Race, nil
	case "images":
		return runsImages, nil
	}
	return false, fmt.Errorf("unknown condition %q", name)
}

// goMod is the command "gomod path [pin]", which makes the working directory a module that requires
// the checkout. With pin, the runtime's dependencies are replaced by their directories in the host's
// module cache, so that they are found even when the script sets another GOMODCACHE.
func goMod(ts *testscript.TestScript, _ bool, args []string) {
	t := scriptTest(ts)
	harness.WriteModule(t, ts.MkAbs("."), args[0])
	if len(args) > 1 {
		replacements := harness.MustRun(t, "", nil, "go", "list", "-m", "-f", `replace {{.Path}} => {{printf "%q" .Dir}}`,
			"golang.org/x/sys", "golang.org/x/exp", "github.com/ebitengine/purego").Stdout
		harness.WriteFile(t, ts.MkAbs("go.mod"), ts.ReadFile("go.mod")+replacements)
	}
}

// publish is the command "publish dir path version". It puts a module in a proxy in the
// directory $WORK/proxy, and sets GOPROXY to that proxy and the host's module cache.
func (h *host) publish(ts *testscript.TestScript, _ bool, args []string) {
	source, version := ts.MkAbs(args[0]), module.Version{Path: args[1], Version: args[2]}
	proxy := filepath.Join(ts.Getenv("WORK"), "proxy")
	base := filepath.Join(proxy, version.Path, "@v", version.Version)
	ts.Check(os.MkdirAll(filepath.Dir(base), 0o777))
	goMod, err := os.ReadFile(filepath.Join(source, "go.mod"))
	if err != nil {
		goMod = []byte("module " + version.Path + "\n")
	}
	ts.Check(os.WriteFile(base+".mod", goMod, 0o666))
	ts.Check(os.WriteFile(base+".info", fmt.Appendf(nil, `{"Version":%q}`, version.Version), 0o666))
	archive, err := os.Create(base + ".zip")
	ts.Check(err)
	ts.Check(zip.CreateFromDir(archive, version, source))
	ts.Check(archive.Close())
	ts.Setenv("GOPROXY", fileURL(proxy)+","+fileURL(filepath.Join(h.GOMODCACHE, "cache", "download")))
}

// needGit is the command "needgit", which skips the script on a machine without git.
func needGit(ts *testscript.TestScript, _ bool, _ []string) {
	tools.Program(scriptTest(ts), "git")
}

func fileURL(path string) string { return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/") }

// tree is the command "tree dir". It prints the name, digest and time of each file below dir.
func tree(ts *testscript.TestScript, _ bool, args []string) {
	root := os.DirFS(ts.MkAbs(args[0]))
	ts.Check(fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(root, name)
		ts.Check(err)
		info, err := entry.Info()
		ts.Check(err)
		_, err = fmt.Fprintf(ts.Stdout(), "%s %x %d\n", name, sha256.Sum256(text), info.ModTime().UnixNano())
		return err
	}))
}
