package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/omptarget-go/omptarget/internal/testutil/tools"
)

const runtimeModule = "github.com/omptarget-go/omptarget"

// A host is the Go installation and the checkout that the tests' modules build with.
type host struct {
	GOCACHE, GOMODCACHE, GOMOD, CC string
	Cgo                            string `json:"CGO_ENABLED"`
}

func findHost(tb testing.TB) *host {
	out, err := exec.Command("go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOMOD", "CC", "CGO_ENABLED").Output()
	h := new(host)
	if err == nil {
		err = json.Unmarshal(out, h)
	}
	if err != nil {
		tb.Fatalf("go env: %v", err)
	}
	// Vendoring and workspaces read the go.mod of every requirement. A new module cache lacks some.
	if out, err := exec.Command("go", "mod", "graph").CombinedOutput(); err != nil {
		tb.Fatalf("go mod graph: %v\n%s", err, out)
	}
	return h
}

// environment shares the go command's caches, keeps it offline, and gives ompgo a cache
// of its own in the directory.
func (h *host) environment(dir string) []string {
	home := filepath.Join(dir, ".home")
	return []string{
		"GOCACHE=" + h.GOCACHE, "GOMODCACHE=" + h.GOMODCACHE, "CGO_ENABLED=" + h.Cgo, "CC=" + h.CC,
		"OMPGO_OFFLOAD_ARCH=none", // unless a script is about that
		"GOPROXY=off", "GOSUMDB=off", "GOTOOLCHAIN=local", "GOENV=off", "GOFLAGS=-buildvcs=false",
		"HOME=" + home, "XDG_CACHE_HOME=" + home, "LocalAppData=" + home,
		"TEST_TELEMETRY_DIR=" + os.DevNull, // or a child of go may outlive the test and write in home
		"CHECKOUT=" + filepath.Dir(h.GOMOD),
	}
}

func (h *host) condition(name string) (bool, error) {
	switch name {
	case "cgo":
		return h.Cgo == "1", nil
	case "race":
		info, ok := debug.ReadBuildInfo()
		return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}), nil
	case "images":
		return runsImages, nil
	}
	return false, fmt.Errorf("unknown condition %q", name)
}

// writeModule makes dir a module that requires the checkout, and all that the checkout does.
// With pin, what the runtime imports is found even when GOMODCACHE is another.
func (h *host) writeModule(dir, path string, pin bool) error {
	checkout := filepath.Dir(h.GOMOD)
	text, err := os.ReadFile(h.GOMOD)
	if err != nil {
		return err
	}
	text = []byte(strings.Replace(string(text), runtimeModule, path, 1))
	text = fmt.Appendf(text, "require %s v0.0.0\nreplace %[1]s => %s\n", runtimeModule, modfile.AutoQuote(checkout))
	if pin {
		list := exec.Command("go", "list", "-m", "-f", `replace {{.Path}} => {{printf "%q" .Dir}}`, "golang.org/x/sys", "golang.org/x/exp",
			"github.com/ebitengine/purego")
		lines, err := list.Output()
		if err != nil {
			return err
		}
		text = append(text, lines...)
	}
	sums, err := os.ReadFile(filepath.Join(checkout, "go.sum"))
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "go.sum"), sums, 0o666); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "go.mod"), text, 0o666)
}

// goMod is the command "gomod path [pin]", which makes a module of the working directory.
func (h *host) goMod(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(h.writeModule(ts.MkAbs("."), args[0], len(args) > 1))
}

// publish is the command "publish dir path version". It puts a module in a proxy in the
// directory $WORK/proxy, and sets GOPROXY to that and the host's module cache.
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

// needGit is the command "needgit".
func needGit(ts *testscript.TestScript, _ bool, _ []string) {
	tools.Program(ts.Value(testKey{}).(testing.TB), "git")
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
