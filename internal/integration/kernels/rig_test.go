package kernels

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/cpu"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/internal/testutil/tools"
)

// runnableArchs has an arch for each plugin: the best that this CPU has, and a GPU of each stand-in.
var runnableArchs = []string{"native", "sm_90", "gfx942"}

// scratch is a directory for the programs that several tests share.
var scratch string

func TestMain(m *testing.M) {
	var err error
	scratch, err = os.MkdirTemp("", "kernels")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

// prepare begins every test. It skips the test where compiled kernels cannot be tested, and
// otherwise makes it parallel.
func prepare(t *testing.T) {
	t.Helper()
	harness.SkipIfRace(t) // The race detector does not see into compiled kernels.
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the stand-ins, and the comparison of floats with gc's bit for bit, need linux/amd64")
	}
	tools.Program(t, "clang-22")
	tools.Program(t, "ld.lld-22")
	harness.DependOnFiles(t, "testdata", "../language/testdata")
	t.Parallel()
}

// compilerEnv is ompgo's environment. With a higher GOAMD64, gc would fuse multiplications and
// additions, and so round differently from the kernels.
var compilerEnv = []string{"OMPGO_CLANG=clang-22", "GOAMD64=v1"}

// build runs "ompgo verb args" in dir. Ompgo compiles the kernels for archs, and leaves their C and
// their images in the directory kept.
func build(t *testing.T, ompgo, dir, kept string, archs []string, verb string, args ...string) harness.Result {
	t.Helper()
	flags := []string{verb, "-offload-arch=" + strings.Join(archs, ","), "-offload-keep=" + kept, "-ldflags=-w"}
	return harness.Run(t, dir, compilerEnv, ompgo, append(flags, args...)...)
}

// buildTests returns the test binary of the package in dir. The C and the images of its kernels lie beside it.
func buildTests(t *testing.T, ompgo, dir string, archs []string, flags ...string) string {
	t.Helper()
	kept := t.TempDir()
	program := filepath.Join(kept, "tests")
	if r := build(t, ompgo, dir, kept, archs, "test", append([]string{"-c", "-o", program}, flags...)...); r.Status != 0 {
		t.Fatal(r)
	}
	return program
}

// runTests runs a binary from buildTests, with and without the trace. Its tests must pass, and
// all their launches must run the image for arch.
func runTests(t *testing.T, program, arch string, args ...string) {
	t.Helper()
	withAndWithoutTrace(t, arch, runningOn(t, arch, filepath.Dir(program)), func(t *testing.T, env []string) string {
		return mustPass(t, "", env, program, args...).Stderr
	})
}

// mustPass runs a test binary once. At least one test must run, and none may fail.
func mustPass(t *testing.T, dir string, env []string, program string, args ...string) harness.Result {
	t.Helper()
	r := harness.Run(t, dir, env, program, append([]string{"-test.v", harness.TimeoutFlag(t)}, args...)...)
	if r.Status != 0 || !strings.Contains(r.Stdout, "--- PASS") {
		t.Fatal(r)
	}
	return r
}

// withAndWithoutTrace calls run in two subtests. The first adds the trace of launches to env, and
// checks in the text which run returns that every launch has run the image for arch. The second
// passes env as it is, which leaves the runtime's fast paths on.
func withAndWithoutTrace(t *testing.T, arch string, env []string, run func(t *testing.T, env []string) (trace string)) {
	t.Helper()
	t.Run("traced", func(t *testing.T) {
		harness.CheckLaunches(t, run(t, append(slices.Clip(env), harness.TraceLaunches)), resolveNative(arch))
	})
	t.Run("untraced", func(t *testing.T) { run(t, slices.Clip(env)) })
}

// cpuLevels returns the x86-64 levels that this CPU can run, each with the GODEBUG that hides the
// higher levels from the runtime.
func cpuLevels() map[string]string {
	levels := map[string]string{"x86-64-v2": "cpu.avx2=off,cpu.avx512f=off"}
	if cpu.X86.HasAVX2 {
		levels["x86-64-v3"] = "cpu.avx512f=off"
	}
	if cpu.X86.HasAVX512VL {
		levels["x86-64-v4"] = ""
	}
	return levels
}

// resolveNative returns the name that the trace has for an arch.
func resolveNative(arch string) string {
	if arch == "native" {
		return slices.Max(slices.Collect(maps.Keys(cpuLevels())))
	}
	return arch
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

// runningOn returns the environment in which a program runs its image for arch. For a GPU, the
// stand-in runs the C that ompgo has left in the directory kept.
func runningOn(t *testing.T, arch, kept string) []string {
	t.Helper()
	env := []string{"OMPGO_PLUGINS=" + pluginFor(arch)}
	if pluginFor(arch) == "generic" {
		return append(env, "GODEBUG="+cpuLevels()[arch])
	}
	return append(env, standin.Env(t, standin.ForArch(arch, standin.KeptKernels(t, kept), *firstSeed))...)
}
