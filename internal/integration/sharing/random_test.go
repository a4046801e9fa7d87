package sharing

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of TestRandomPrograms, and that of the stand-ins")
	seeds     = flag.Uint64("seeds", 1, "the number of seeds, each of which is a program to build")
	kernels   = flag.Int("kernels", 36, "the number of kernels in a program")
	schedules = flag.Int("schedules", 200, "the number of schedules that a program runs on each device")
	gpu       = flag.String("gpu", "", "also run the programs on the stand-in for this `arch`, such as sm_90 or gfx942")
	keep      = flag.String("keep", "", "write the programs below this `directory`, and keep them")
)

func TestRandomPrograms(t *testing.T) {
	harness.DependOnFiles(t, "testdata/random")
	harness.DependOnPackages(t, harness.Module+"/internal/testutil/fakegpu")
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			dir := writeProgram(t, seed)
			run := func(t *testing.T, device string, env []string, program string, args ...string) {
				t.Run(device, func(t *testing.T) {
					t.Log(mustPass(t, env, program, append(args, fmt.Sprint("-seed=", seed), fmt.Sprint("-schedules=", *schedules))...).Stdout)
				})
			}
			t.Run("Go", func(t *testing.T) {
				t.Parallel()
				program := buildTests(t, dir, nil, "-offload-arch=none")
				run(t, "in place", inPlace, program)
				run(t, "on copies", onCopies, program)
				run(t, "late", []string{"OMPGO_PLUGINS=fake"}, program, "-late")
			})
			t.Run("compiled", func(t *testing.T) {
				requireCompiler(t)
				t.Parallel()
				program := buildTests(t, dir, nil, strings.TrimSuffix("-offload-arch=native,"+*gpu, ","))
				run(t, "in place", inPlace, program)
				run(t, "on copies", onCopies, program)
				if *gpu != "" {
					run(t, *gpu, onStandin(t, *gpu, program), program)
				}
			})
		})
	}
}

// writeProgram returns a directory with a module that has testdata/random and the kernels of a seed.
func writeProgram(t *testing.T, seed uint64) string {
	dir := t.TempDir()
	if *keep != "" {
		dir = filepath.Join(*keep, fmt.Sprint(seed))
		harness.Must(t, os.MkdirAll(dir, 0o777))
	}
	// The module's path lets it import package fakegpu.
	harness.WriteModule(t, dir, harness.Module+"/internal/random")
	paths, err := filepath.Glob("testdata/random/*.go")
	harness.Must(t, err)
	for _, path := range paths {
		harness.WriteFile(t, filepath.Join(dir, filepath.Base(path)), harness.ReadFile(t, path))
	}
	source, err := generate(seed, *kernels)
	harness.Must(t, err)
	harness.WriteFile(t, filepath.Join(dir, "kernels_test.go"), source)
	return dir
}
