package kernels

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/standin"
)

// In these a thread spins until another has done something, and a stand-in runs one at a time.
var spinning = []string{"TestAtomicReadAndWrite", "TestReaderThatEndsLastCopiesBackForAWriter", "TestReadersOfOverlappingParts"}

// Some kernels of the language tests are meant not to compile. So ompgo finds the targets by itself here,
// and leaves those as Go code, which a GPU refuses.
func TestLanguage(t *testing.T) {
	prepare(t)
	for _, suite := range []string{"lang", "names", "unified"} {
		t.Run(suite, func(t *testing.T) {
			t.Parallel()
			dir, kept := filepath.Join("../language/testdata", suite), t.TempDir()
			program, machine := filepath.Join(kept, "tests"), standin.CUDA{GPUs: 4, Arch: 90, PageableAccess: suite == "unified"}
			env := append(standin.Env(t, machine), "OMPGO_CLANG=clang-22")
			if _, stderr, err := run(dir, env, filepath.Join(scratch, usual), "test", "-c", "-o", program, "-offload-keep="+kept); err != nil {
				t.Fatalf("ompgo test: %v\n%s", err, stderr)
			}
			list, _, err := run(dir, nil, program, "-test.list=.")
			must(t, err)
			machine.Kernels = standin.KeptKernels(t, kept)
			t.Run("native", func(t *testing.T) {
				runEach(t, dir, program, strings.Fields(list), []string{"OMPGO_PLUGINS=generic"})
			})
			t.Run("sm_90", func(t *testing.T) {
				tests := slices.DeleteFunc(strings.Fields(list), func(name string) bool { return slices.Contains(spinning, name) })
				runEach(t, dir, program, tests, append(standin.Env(t, machine), "OMPGO_PLUGINS=cuda", "OMP_DEFAULT_DEVICE=0"))
			})
		})
	}
}

// runEach gives each test a process, as one whose launch is refused ends that.
func runEach(t *testing.T, dir, program string, tests []string, env []string) {
	compiled := 0
	for _, name := range tests {
		stdout, stderr, err := run(dir, append(env, traceLaunches), program, "-test.timeout=2m", "-compiled", "-test.run=^"+name+"$")
		if err != nil && !strings.Contains(stdout+stderr, "a GPU cannot run it: ") {
			t.Errorf("%s: %v\n%s%s", name, err, stdout, withoutTrace(stderr))
		}
		if n := strings.Count(stderr, " runs its code for "); err == nil && n > 0 && n == strings.Count(stderr, "Launching kernel ") {
			compiled++
		}
	}
	t.Logf("%d of %d tests pass with nothing but compiled kernels", compiled, len(tests))
	if compiled < (len(tests)+1)/2 {
		t.Error("that is too few")
	}
}
