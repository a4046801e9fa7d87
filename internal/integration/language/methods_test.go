//go:build go1.27

package language

import (
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/tools"
)

// TestGenericMethods runs the tests in testdata/methods.txtar with Go kernels and with native ones.
func TestGenericMethods(t *testing.T) {
	harness.SkipIfRace(t)
	harness.DependOnFiles(t, "testdata")
	archive, err := txtar.ParseFile("testdata/methods.txtar")
	harness.Must(t, err)
	files, err := txtar.FS(archive)
	harness.Must(t, err)
	dir := t.TempDir()
	harness.Must(t, os.CopyFS(dir, files))
	// With this path the module may import the helpers in testdata.
	harness.WriteModule(t, dir, harness.Module+"/internal/integration/language/methods")
	harness.MustRun(t, dir, nil, "go", "mod", "edit", "-go=1.27.0")

	run := func(t *testing.T, flags ...string) (output string) {
		env := []string{"OMPGO_PLUGINS=generic", "OMPGO_CLANG=clang-22", harness.TraceLaunches}
		args := append([]string{"test", "-v", "-count=1", "-vet=off", "-ldflags=-w", harness.TimeoutFlag(t)}, flags...)
		r := harness.MustRun(t, dir, env, harness.Ompgo(t), args...)
		if !strings.Contains(r.Stdout, "--- PASS") || !strings.Contains(r.Stdout, "Launching kernel") {
			t.Fatalf("no test has launched a kernel: %v", r)
		}
		return r.Stdout
	}
	t.Run("Go", func(t *testing.T) { run(t, "-offload-arch=none") })
	t.Run("native", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("native kernels need Linux")
		}
		tools.Program(t, "clang-22")
		tools.Program(t, "ld.lld-22")
		trace := run(t, "-offload-arch=native")
		arch := regexp.MustCompile(`runs its code for (\S+)`).FindStringSubmatch(trace)
		if arch == nil {
			t.Fatal("no launch has run native code")
		}
		harness.CheckLaunches(t, trace, arch[1])
	})
}
