package sharing

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/internal/testutil/tools"
)

// These are the environments of the CPU devices' two modes.
var (
	inPlace  = []string{"OMPGO_PLUGINS=generic"}
	onCopies = []string{"OMPGO_PLUGINS=generic", "OMPGO_GENERIC_IN_PLACE=false"}
)

// onStandin returns the environment in which a result of buildTests runs its kernels for a GPU arch.
func onStandin(t *testing.T, arch, program string) []string {
	t.Helper()
	plugin := "amdgpu"
	if strings.HasPrefix(arch, "sm_") {
		plugin = "cuda"
	}
	driver := standin.ForArch(arch, standin.KeptKernels(t, filepath.Dir(program)), *firstSeed)
	return append(standin.Env(t, driver), "OMPGO_PLUGINS="+plugin, "OMP_TARGET_OFFLOAD=mandatory")
}

// requireCompiler ends a test where compiled kernels cannot be tested.
func requireCompiler(t *testing.T) {
	t.Helper()
	harness.SkipIfRace(t) // The race detector does not see into compiled kernels.
	harness.SkipIfShort(t)
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the stand-ins need linux/amd64")
	}
	tools.Program(t, "clang-22")
	tools.Program(t, "ld.lld-22")
}

// buildTests returns the test binary of the package in dir, built as the running test was. The C of
// its kernels lies beside it.
func buildTests(t *testing.T, dir string, env []string, flags ...string) string {
	t.Helper()
	kept := t.TempDir()
	program := filepath.Join(kept, "tests")
	args := slices.Concat([]string{"test", "-c", "-o", program, "-offload-keep=" + kept, "-ldflags=-w", "-vet=off"}, harness.OwnBuildFlags(), flags)
	harness.MustRun(t, dir, append(slices.Clip(env), "OMPGO_CLANG=clang-22"), harness.Ompgo(t), args...)
	return program
}

// mustPass runs a test binary. At least one test must run, and none may fail.
func mustPass(t *testing.T, env []string, program string, args ...string) harness.Result {
	t.Helper()
	r := harness.Run(t, "", env, program, append([]string{"-test.v", harness.TimeoutFlag(t)}, args...)...)
	if r.Status != 0 || !strings.Contains(r.Stdout, "--- PASS") {
		t.Fatal(r)
	}
	return r
}
