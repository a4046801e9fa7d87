package kernels

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/cpu"

	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/internal/testutil/tools"
)

const module = "github.com/omptarget-go/omptarget"

var (
	root, _ = filepath.Abs("../../..")
	scratch string // a directory for what the tests share
)

func TestMain(m *testing.M) {
	var err error
	scratch, err = os.MkdirTemp("", "kernels")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// command has none of the settings of the runtime or of ompgo but those in env.
func command(dir string, env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "OMP") || strings.HasPrefix(v, "LIBOMPTARGET_")
	}), env...)
	return cmd
}

func run(dir string, env []string, args ...string) (stdout, stderr string, err error) {
	var out, errOut strings.Builder
	cmd := command(dir, env, args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), err
}

// The two builds of ompgo.
const (
	usual = "ompgo"
	eager = "ompgo-lanes" // puts kernels in lanes wherever it may, whether that pays or not
)

var buildOmpgo = sync.OnceValue(func() error {
	for name, flags := range map[string]string{usual: "", eager: "-X " + module + "/internal/compiler/lanes.always=1"} {
		if _, stderr, err := run(root, nil, "go", "build", "-o", filepath.Join(scratch, name), "-ldflags=-w "+flags, "./cmd/ompgo"); err != nil {
			return fmt.Errorf("go build: %v\n%s", err, stderr)
		}
	}
	// The go command sees this, and drops a cached result when a file changes that only children read.
	return filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err == nil && path != root && d.IsDir() && strings.HasPrefix(d.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
})

// prepare skips a test that has no use here, and otherwise lets it run beside the others.
func prepare(t *testing.T) {
	t.Helper()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector does not see into compiled kernels")
	}
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the stand-ins, and the bits that gc's floats are compared for, need linux/amd64")
	}
	tools.Program(t, "clang-22")
	tools.Program(t, "ld.lld-22")
	must(t, buildOmpgo())
	t.Parallel()
}

// build runs a command of ompgo that leaves the kernels' C and images in out.
func build(t *testing.T, ompgo, dir, out string, archs []string, verb string, args ...string) (stderr string, err error) {
	t.Helper()
	_, stderr, err = run(dir, []string{"OMPGO_CLANG=clang-22", "GOAMD64=v1"},
		append([]string{filepath.Join(scratch, ompgo), verb, "-offload-arch=" + strings.Join(archs, ","), "-offload-keep=" + out}, args...)...)
	return stderr, err
}

// levels has the native architectures that this CPU can run, each with the GODEBUG that makes it the best.
func levels() map[string]string {
	all := map[string]string{"x86-64-v2": "cpu.avx2=off,cpu.avx512f=off"}
	if cpu.X86.HasAVX2 {
		all["x86-64-v3"] = "cpu.avx512f=off"
	}
	if cpu.X86.HasAVX512VL {
		all["x86-64-v4"] = ""
	}
	return all
}

func pluginFor(arch string) string {
	switch {
	case strings.HasPrefix(arch, "sm_"):
		return "cuda"
	case strings.HasPrefix(arch, "gfx"):
		return "amdgpu"
	}
	return "generic"
}

// runningOn returns the environment in which a program runs its image for an architecture.
func runningOn(t *testing.T, arch, kept string) []string {
	t.Helper()
	env := []string{"OMPGO_PLUGINS=" + pluginFor(arch)}
	if pluginFor(arch) == "generic" {
		return append(env, "GODEBUG="+levels()[arch])
	}
	return append(env, standin.Env(t, standin.ForArch(arch, standin.KeptKernels(t, kept), *firstSeed))...)
}

// writeModule makes dir a module that requires this one.
func writeModule(t *testing.T, dir string) {
	t.Helper()
	mod, err := os.ReadFile(filepath.Join(root, "go.mod"))
	must(t, err)
	sums, err := os.ReadFile(filepath.Join(root, "go.sum"))
	must(t, err)
	writeFile(t, dir, "go.mod", strings.Replace(string(mod), module, "random", 1)+fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", module, root))
	writeFile(t, dir, "go.sum", string(sums))
}

func writeFile(t *testing.T, dir, name, text string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
}

const traceLaunches = "LIBOMPTARGET_INFO=16"

var traceLine = regexp.MustCompile(`.* device \d+ info: .*\n`)

func withoutTrace(stderr string) string { return traceLine.ReplaceAllString(stderr, "") }

// checkLaunches checks that a trace has launches, and that each has run the image for an architecture.
func checkLaunches(t *testing.T, trace, arch string) {
	t.Helper()
	if arch == "native" {
		arch = slices.Max(slices.Collect(maps.Keys(levels())))
	}
	all, compiled := strings.Count(trace, " info: Launching kernel "), strings.Count(trace, " runs its code for "+arch+"\n")
	if all == 0 || compiled != all {
		t.Errorf("%d of %d launches have run the code for %s", compiled, all, arch)
	}
}
