package main

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/internal/testutil/tools"
)

var (
	suite = flag.String("suite", "none", "as for ompbundle; the suite's kernels take long to compile")
	cases = flag.String("cases", fewCases, "the conformance cases that run on both stand-ins")
)

const fewCases = "omp_target_memcpy_async"

// check runs the bundle with nothing on its path, and returns its report.
func check(t *testing.T, folder, cases string, env []string, wantPass bool) string {
	t.Helper()
	cmd := exec.Command(filepath.Join(folder, "ompcheck"), "-short", "-run", cases)
	cmd.Dir, cmd.Env = t.TempDir(), append(env, "PATH=", "TMPDIR="+t.TempDir())
	out, err := cmd.CombinedOutput()
	report, readErr := os.ReadFile(filepath.Join(cmd.Dir, "report.md"))
	if readErr != nil || (err == nil) != wantPass {
		t.Fatalf("%v, %v\n%s\n%s", err, readErr, out, report)
	}
	t.Logf("%s", out)
	return string(report)
}

// wantMatches checks how often each pattern occurs.
func wantMatches(t *testing.T, report string, counts map[string]int) {
	t.Helper()
	for pattern, want := range counts {
		if got := len(regexp.MustCompile(pattern).FindAllString(report, -1)); got != want {
			t.Errorf("%q occurs %d times, want %d", pattern, got, want)
		}
	}
	if t.Failed() {
		t.Log(report)
	}
}

func TestBundle(t *testing.T) {
	harness.SkipIfRace(t)
	harness.SkipIfShort(t)
	standin.Env(t, standin.CUDA{}, standin.ROCr{}) // This skips the test where the stand-ins cannot be built.
	for _, program := range []string{"go", "clang-22", "ld.lld-22"} {
		tools.Program(t, program)
	}
	harness.DependOnPackages(t, harness.Module+"/cmd/ompbundle/ompcheck", harness.Module+"/cmd/ompconform")
	name, value, _ := strings.Cut(harness.Verify, "=")
	t.Setenv(name, value)
	folder, kept := t.TempDir(), t.TempDir()
	r := recipe{folder: folder, arch: "amd64", amd: []string{"gfx90a", "gfx942"}, suite: *suite,
		ompgo: harness.Ompgo(t), flags: []string{"-offload-keep=" + kept}}
	if _, err := r.build(); err != nil {
		t.Fatal(err)
	}
	kernels := standin.HostKernels(t, []byte(imageSource), "-Wl,--no-as-needed", standin.KeptKernels(t, kept))
	cuda, rocr := standin.CUDA{Kernels: kernels, Eager: true}, standin.ROCr{Kernels: kernels, Eager: true}

	t.Run("both stand-ins", func(t *testing.T) {
		const times = `[^|]* \| [\d.]+ µs[^|]* \| [\d.]+ µs[^|]* \| [\d.]+% \|`
		wantMatches(t, check(t, folder, *cases, standin.Env(t, cuda, rocr), true), map[string]int{
			`All 24 steps have passed. The devices of cuda and amdgpu were stand-ins, not hardware`: 1,

			`stand-in GPU \| sm_80 \|.*\| CUDA driver 13.2 \|`: 1,
			`\| gfx942.*\|`: 1,
			`contract checker, lock (off|on|mandatory) \| passed`:                6,
			`conformance suite, lock (off|on|mandatory) \| passed \(\d+ passed,`: 6,
			`\| pinned (up|down)load \| ` + times:                                12,
			`\| pageable (up|down)load \| ` + times:                              12,
			`\| staged (up|down)load \| ` + times:                                24,
			`\| launch and wait \| ` + times:                                     2,
			`\| region \| ` + times:                                              4,
			`\| directive: (triad|dot) \| ` + times:                              4,
			`Goal|best setting`:                                                  0,
		})
	})

	t.Run("it goes on after a failure", func(t *testing.T) {
		broken := cuda
		broken.Fail = standin.Failure{Function: "cuLaunchKernel", N: 1, Status: 719}
		wantMatches(t, check(t, folder, fewCases, standin.Env(t, broken, standin.ROCr{NoDriver: true}), false), map[string]int{
			`5 of 13 steps have failed`:                                       1,
			`benchmark: kernels \| FAILED`:                                    1,
			`benchmark: staging \| passed`:                                    1,
			`Output of: benchmark: kernels\n\n    .*CUDA_ERROR_LAUNCH_FAILED`: 1,
			`## amdgpu\n\nNo devices: `:                                       1,
		})
	})

	t.Run("no GPU is no pass", func(t *testing.T) {
		report := check(t, folder, fewCases, standin.Env(t, standin.CUDA{InitError: 100}, standin.ROCr{NoDriver: true}), false)
		if !strings.Contains(report, "No GPU was found") {
			t.Error(report)
		}
	})
}

func TestNVIDIAsAssemblerTakesThePTX(t *testing.T) {
	harness.SkipIfRace(t)
	tools.Program(t, "clang-22")
	tools.Program(t, "ld.lld-22")
	folder := t.TempDir()
	harness.Must(t, compileImages(folder, nil))
	ptx := harness.ReadFile(t, filepath.Join(folder, ptxTarget+".ptx"))
	for _, arch := range []string{ptxTarget, "sm_120"} {
		standin.Cubin(t, []byte(ptx), arch)
	}
}
