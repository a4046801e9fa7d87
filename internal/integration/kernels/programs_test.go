package kernels

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
)

// The GPUs that every kernel of the programs must assemble for.
var (
	nvidia = []string{"sm_70", "sm_90"}
	amd    = []string{"gfx90a", "gfx942", "gfx1100"}
)

var programs struct {
	sync.Mutex
	build *harness.Result // nil until ompgo has run
}

// buildPrograms returns the directory that has the conformance suite and the examples, with their
// kernels' C and images. Only the first call builds them.
func buildPrograms(t *testing.T) string {
	t.Helper()
	harness.SkipIfShort(t)
	prepare(t)
	packages := []string{harness.Module + "/cmd/ompconform", harness.Module + "/examples/..."}
	harness.DependOnPackages(t, packages...)
	dir := filepath.Join(scratch, "programs")

	programs.Lock()
	defer programs.Unlock()
	if programs.build == nil {
		archs := slices.Concat([]string{"native"}, nvidia, amd)
		programs.build = new(build(t, harness.Ompgo(t), "", dir, archs, "build", append([]string{"-o", dir + "/"}, packages...)...))
	}
	if r := programs.build; r.Status != 0 || r.Stderr != "" {
		t.Fatal(r)
	}
	return dir
}

// goKernels matches the launches of the suite's two kernels that are Go functions and not directives,
// and so are never compiled. Their cases leave them out on a GPU.
var goKernels = regexp.MustCompile(`Launching kernel (look|doubleSecond) `)

func TestConformanceSuite(t *testing.T) {
	dir := buildPrograms(t)
	for _, arch := range runnableArchs {
		t.Run(arch, func(t *testing.T) {
			t.Parallel()
			withAndWithoutTrace(t, arch, runningOn(t, arch, dir), func(t *testing.T, env []string) string {
				skipped, trace := conform(t, dir, "", env)
				if arch != "native" { // The cases that need unified memory run again, on a GPU that has it.
					kernels := standin.KeptKernels(t, dir)
					unified := standin.Env(t, standin.CUDA{Arch: 90, PageableAccess: true, Kernels: kernels}, standin.ROCr{XNACK: true, Kernels: kernels})
					var more string
					skipped, more = conform(t, dir, "^("+strings.Join(skipped, "|")+")$", append(env, unified...))
					trace += more
				}
				if skipped != nil {
					t.Errorf("these were skipped: %q", skipped)
				}
				return goKernels.ReplaceAllString(trace, "")
			})
		})
	}
}

// conform runs the cases that match a pattern. It returns a pattern for each case that was skipped,
// and what the cases have logged.
func conform(t *testing.T, dir, pattern string, env []string) (skipped []string, trace string) {
	results, log := filepath.Join(t.TempDir(), "results.json"), filepath.Join(t.TempDir(), "log")
	harness.MustRun(t, dir, env, "./ompconform", "-run", pattern, "-json", results, "-log", log)
	var report struct {
		Passed int
		Cases  []struct{ Name, Status, Message string }
	}
	harness.Must(t, json.Unmarshal([]byte(harness.ReadFile(t, results)), &report))
	for _, c := range report.Cases {
		if c.Status == "skipped" {
			skipped = append(skipped, regexp.QuoteMeta(c.Name))
		}
	}
	t.Logf("%d of %d cases have passed", report.Passed, len(report.Cases))
	return skipped, harness.ReadFile(t, log)
}

// Each example checks its result against serial Go. The sizes are odd, so that no loop divides evenly.
var examples = map[string]string{
	"blur":       "-n 75",
	"cg":         "-n 7",
	"heat":       "-n 65 -steps 7",
	"kmeans":     "-n 5001 -k 5 -rounds 4",
	"raytrace":   "-n 45",
	"montecarlo": "-paths 5001 -steps 5",
	"nbody":      "-n 101 -steps 3",
	"search":     "-n 1001 -dims 9 -requests 6",
	"server":     "-n 33 -clients 8 -requests 99",
}

func TestExamples(t *testing.T) {
	dir := buildPrograms(t)
	mains, err := filepath.Glob("../../../examples/*/main.go")
	if err != nil || len(mains) != len(examples)+1 { // The kernel of saxpy is a Go function, and no directive.
		t.Fatalf("there are %d examples, and arguments for %d", len(mains), len(examples))
	}
	for _, arch := range runnableArchs {
		env := runningOn(t, arch, dir)
		for name, args := range examples {
			t.Run(arch+"/"+name, func(t *testing.T) {
				withAndWithoutTrace(t, arch, env, func(t *testing.T, env []string) string {
					r := harness.MustRun(t, t.TempDir(), env, filepath.Join(dir, name), strings.Fields(args)...)
					if !strings.Contains(r.Stdout, "correct") {
						t.Fatal(r)
					}
					return r.Stderr
				})
			})
		}
	}
}

// The build has put each kernel through clang and lld. This test also puts the PTX through NVIDIA's assembler.
func TestEveryKernelAssembles(t *testing.T) {
	sources, err := filepath.Glob(filepath.Join(buildPrograms(t), "*.gpu.c"))
	harness.Must(t, err)
	total := 0
	for _, source := range sources {
		stem := strings.TrimSuffix(source, "gpu.c")
		images := map[string]string{}
		for _, arch := range nvidia {
			images[arch] = string(standin.Cubin(t, []byte(strings.TrimRight(harness.ReadFile(t, stem+arch+".ptx"), "\x00")), arch))
		}
		for _, arch := range amd {
			images[arch] = harness.ReadFile(t, stem+arch+".hsaco")
		}
		for line := range strings.Lines(harness.ReadFile(t, source)) {
			heading, isKernel := strings.CutPrefix(line, "KERNEL(")
			if !isKernel {
				continue
			}
			total++
			symbol, _, _ := strings.Cut(heading, ",")
			for arch, image := range images {
				if !strings.Contains(image, symbol) {
					t.Errorf("the image for %s lacks %s", arch, symbol)
				}
			}
		}
	}
	t.Logf("%d kernels of %d packages", total, len(sources))
	if total < 100 {
		t.Error("that is too few")
	}
}
