package kernels

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/standin"
)

// The stand-ins have these GPUs, and native is the CPU's best.
var forms = []string{"native", "sm_90", "gfx942"}

var (
	nvidia = []string{"sm_70", "sm_90"}
	amd    = []string{"gfx90a", "gfx942", "gfx1100"}
)

var programs struct {
	sync.Once
	dir string
	err error
}

// buildPrograms returns the directory that has the conformance suite and the examples, with their kernels.
func buildPrograms(t *testing.T) string {
	t.Helper()
	prepare(t)
	programs.Do(func() {
		programs.dir = filepath.Join(scratch, "programs")
		stderr, err := build(t, usual, root, programs.dir, slices.Concat(forms[:1], nvidia, amd), "build", "-o", programs.dir+"/", "./cmd/ompconform", "./examples/...")
		if err != nil || stderr != "" {
			programs.err = fmt.Errorf("ompgo build: %v\n%s", err, stderr)
		}
	})
	must(t, programs.err)
	return programs.dir
}

// These are Go functions that take clang's arguments. Their cases leave them out on a GPU.
var goKernels = regexp.MustCompile(`Launching kernel (look|doubleSecond) `)

func TestConformanceSuite(t *testing.T) {
	dir := buildPrograms(t)
	for _, form := range forms {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			skipped := conform(t, dir, form, "", runningOn(t, form, dir))
			if form != "native" { // What needs unified memory runs on a GPU that has it.
				kernels := standin.KeptKernels(t, dir)
				env := standin.Env(t, standin.CUDA{Arch: 90, PageableAccess: true, Kernels: kernels}, standin.ROCr{XNACK: true, Kernels: kernels})
				skipped = conform(t, dir, form, "^("+strings.Join(skipped, "|")+")$", append(env, "OMPGO_PLUGINS="+pluginFor(form)))
			}
			if skipped != nil {
				t.Errorf("these were skipped: %q", skipped)
			}
		})
	}
}

// conform runs the cases that match a pattern, and returns one for each that was skipped.
func conform(t *testing.T, dir, form, pattern string, env []string) (skipped []string) {
	results, log := filepath.Join(t.TempDir(), "results.json"), filepath.Join(t.TempDir(), "log")
	if stdout, stderr, err := run(dir, append(env, traceLaunches), "./ompconform", "-run", pattern, "-json", results, "-log", log); err != nil {
		t.Fatalf("%v\n%s%s", err, withoutTrace(stdout), stderr)
	}
	var report struct {
		Passed int
		Cases  []struct{ Name, Status, Message string }
	}
	must(t, json.Unmarshal([]byte(readFile(t, results)), &report))
	for _, c := range report.Cases {
		if c.Status == "skipped" {
			skipped = append(skipped, regexp.QuoteMeta(c.Name))
		}
	}
	checkLaunches(t, goKernels.ReplaceAllString(readFile(t, log), ""), form)
	t.Logf("%d of %d cases have passed", report.Passed, len(report.Cases))
	return skipped
}

// Each example checks its result against serial Go. The sizes are odd, so that no loop divides evenly.
var examples = map[string]string{
	"blur":       "-n 75",
	"cg":         "-n 7",
	"heat":       "-n 65 -steps 7",
	"kmeans":     "-n 5001 -k 5 -rounds 4",
	"montecarlo": "-paths 5001 -steps 5",
	"nbody":      "-n 101 -steps 3",
	"server":     "-n 33 -clients 8 -requests 99",
}

func TestExamples(t *testing.T) {
	dir := buildPrograms(t)
	mains, err := filepath.Glob(filepath.Join(root, "examples/*/main.go"))
	if err != nil || len(mains) != len(examples)+1 { // The kernel of saxpy is a Go function, and no directive.
		t.Fatalf("there are %d examples, and arguments for %d", len(mains), len(examples))
	}
	for _, form := range forms {
		env := append(runningOn(t, form, dir), traceLaunches)
		for name, args := range examples {
			t.Run(form+"/"+name, func(t *testing.T) {
				stdout, stderr, err := run(t.TempDir(), env, append([]string{filepath.Join(dir, name)}, strings.Fields(args)...)...)
				if err != nil || !strings.Contains(stdout, "correct") {
					t.Fatalf("%v\n%s%s", err, stdout, withoutTrace(stderr))
				}
				checkLaunches(t, stderr, form)
			})
		}
	}
}

// The build has put each kernel through clang and lld. PTX has NVIDIA's assembler still before it.
func TestEveryKernelAssembles(t *testing.T) {
	sources, err := filepath.Glob(filepath.Join(buildPrograms(t), "*.gpu.c"))
	must(t, err)
	total := 0
	for _, source := range sources {
		stem := strings.TrimSuffix(source, "gpu.c")
		images := map[string]string{}
		for _, arch := range nvidia {
			images[arch] = string(standin.Cubin(t, []byte(strings.TrimRight(readFile(t, stem+arch+".ptx"), "\x00")), arch))
		}
		for _, arch := range amd {
			images[arch] = readFile(t, stem+arch+".hsaco")
		}
		for line := range strings.Lines(readFile(t, source)) {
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

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}
