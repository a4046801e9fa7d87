package api

import (
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
)

// The sample has the output of "ompgo gen -offload-arch=x86-64,sm_70,gfx942", and that command's input
// under the build tag ompgo. Its gpu.zip has the C of the GPU images, which is what a stand-in runs.
// The images contain the sample's import path, so it cannot move. A new format gets a sample of its own.
const (
	sample       = "testdata/format1"
	sampleDigest = "8b24e264d73abbf0db609372c1499e2a514bedb5756595d787a8aeda93a90d2d"
	sampleOutput = "checked 29\n"
)

func TestSampleIsFrozen(t *testing.T) {
	entries, err := os.ReadDir(sample)
	harness.Must(t, err)
	hash := sha256.New()
	for _, e := range entries {
		content, err := os.ReadFile(filepath.Join(sample, e.Name()))
		harness.Must(t, err)
		fmt.Fprintf(hash, "%s %d\n%s", e.Name(), len(content), content)
	}
	if got := fmt.Sprintf("%x", hash.Sum(nil)); got != sampleDigest {
		t.Errorf("%s has changed, to %s. It stands for code that users have committed: restore it, and mend the runtime", sample, got)
	}
}

// runSample checks the program's results with and without the trace of launches, which switches the
// fast paths off. It returns the trace.
func runSample(t *testing.T, program string, env ...string) (trace string) {
	t.Helper()
	for _, tracing := range [][]string{nil, {harness.TraceLaunches}} {
		r := harness.MustRun(t, "", slices.Concat(env, tracing), program)
		if r.Stdout != sampleOutput {
			t.Fatalf("want the output %q from %v", sampleOutput, r)
		}
		trace = r.Stderr
	}
	return trace
}

func TestSampleRunsAsGo(t *testing.T) {
	harness.SkipIfRace(t)
	const overlay = "testdata/without_images.json" // It removes the file that registers the images.
	harness.DependOnFiles(t, overlay)
	program := harness.Build(t, "api/"+sample, "-overlay=api/"+overlay)
	if trace := runSample(t, program, "OMPGO_PLUGINS=generic"); strings.Contains(trace, " runs its code for ") {
		t.Errorf("compiled kernels have run:\n%s", trace)
	}
}

func TestSampleRunsItsImages(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the sample's native code and the stand-ins are for linux/amd64")
	}
	harness.SkipIfRace(t)
	program := harness.Build(t, "api/"+sample)
	for arch, plugin := range map[string]string{"x86-64": "generic", "sm_70": "cuda", "gfx942": "amdgpu"} {
		t.Run(arch, func(t *testing.T) {
			var env []string
			if plugin != "generic" {
				env = standin.Env(t, standin.ForArch(arch, standin.KeptKernels(t, unzip(t, filepath.Join(sample, "gpu.zip"))), 1))
			}
			harness.CheckLaunches(t, runSample(t, program, append(env, "OMPGO_PLUGINS="+plugin)...), arch)
		})
	}
}

func unzip(t *testing.T, file string) (dir string) {
	archive, err := zip.OpenReader(file)
	harness.Must(t, err)
	defer archive.Close()
	dir = t.TempDir()
	harness.Must(t, os.CopyFS(dir, archive))
	return dir
}
