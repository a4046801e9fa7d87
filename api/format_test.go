package api

import (
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/standin"
)

// The sample has the output of "ompgo gen -offload-arch=x86-64,sm_70,gfx942", the sources of that
// under the tag ompgo, and in gpu.zip the C of the GPU images, which is what a stand-in runs.
// Its images know its import path, so it cannot move. A new format gets a sample of its own.
const (
	sample       = "testdata/format1"
	sampleDigest = "8b24e264d73abbf0db609372c1499e2a514bedb5756595d787a8aeda93a90d2d"
	sampleOutput = "checked 29\n"
)

func TestSampleIsFrozen(t *testing.T) {
	entries, err := os.ReadDir(sample)
	must(t, err)
	hash := sha256.New()
	for _, e := range entries {
		content, err := os.ReadFile(filepath.Join(sample, e.Name()))
		must(t, err)
		fmt.Fprintf(hash, "%s %d\n%s", e.Name(), len(content), content)
	}
	if got := fmt.Sprintf("%x", hash.Sum(nil)); got != sampleDigest {
		t.Errorf("%s has changed, to %s. It stands for code that users have committed: restore it, and mend the runtime", sample, got)
	}
}

func buildSample(t *testing.T, flags ...string) (program string) {
	t.Helper()
	sources(t)
	program = filepath.Join(t.TempDir(), "sample.exe")
	goCommand(t, slices.Concat([]string{"build", "-ldflags=-w", "-o", program}, flags, []string{"./api/" + sample})...)
	return program
}

// runSample checks the program's results, and returns the trace of its launches.
func runSample(t *testing.T, program, plugin string, env ...string) (trace string) {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program)
	cmd.Stderr = &stderr
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "OMP") || strings.HasPrefix(v, "LIBOMPTARGET_")
	})
	cmd.Env = slices.Concat(cmd.Env, env, []string{"LIBOMPTARGET_INFO=16", "OMPGO_PLUGINS=" + plugin})
	if out, err := cmd.Output(); err != nil || string(out) != sampleOutput {
		t.Fatalf("%v, with the output\n%s\nand the trace\n%s", err, out, &stderr)
	}
	return stderr.String()
}

func TestSampleRunsAsGo(t *testing.T) {
	overlay := filepath.Join(t.TempDir(), "overlay.json")
	must(t, os.WriteFile(overlay, fmt.Appendf(nil, `{"Replace": {"api/%s/0-omp.go": ""}}`, sample), 0o666))
	if trace := runSample(t, buildSample(t, "-overlay", overlay), "generic"); strings.Contains(trace, " runs its code for ") {
		t.Errorf("compiled kernels have run:\n%s", trace)
	}
}

func TestSampleRunsItsImages(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the sample's native code and the stand-ins are for linux/amd64")
	}
	program := buildSample(t)
	for arch, plugin := range map[string]string{"x86-64": "generic", "sm_70": "cuda", "gfx942": "amdgpu"} {
		t.Run(arch, func(t *testing.T) {
			var env []string
			if plugin != "generic" {
				env = standin.Env(t, standin.ForArch(arch, standin.KeptKernels(t, unzip(t, filepath.Join(sample, "gpu.zip"))), 1))
			}
			trace := runSample(t, program, plugin, env...)
			all, compiled := strings.Count(trace, " info: Launching kernel "), strings.Count(trace, " runs its code for "+arch+"\n")
			if compiled == 0 || compiled != all {
				t.Errorf("%d of %d launches have run the image:\n%s", compiled, all, trace)
			}
		})
	}
}

func unzip(t *testing.T, file string) (dir string) {
	archive, err := zip.OpenReader(file)
	must(t, err)
	defer archive.Close()
	dir = t.TempDir()
	must(t, os.CopyFS(dir, archive))
	return dir
}
