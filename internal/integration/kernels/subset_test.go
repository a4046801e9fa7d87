package kernels

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/tools"
)

const linker = "-ldflags=-w -X " + module + "/internal/integration/kernels/testdata/subset/table.version=linked"

// buildTests returns the program of the tests in a directory, which lies beside its kernels.
func buildTests(t *testing.T, dir string, archs ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "tests")
	if stderr, err := build(t, usual, dir, filepath.Dir(program), archs, "test", "-c", "-tags=salted", "-o", program, linker); err != nil {
		t.Fatalf("ompgo test: %v\n%s", err, stderr)
	}
	return program
}

// pass runs tests that must pass, with all their launches in one form.
func pass(t *testing.T, program, form string, args ...string) {
	t.Helper()
	env := append(runningOn(t, form, filepath.Dir(program)), traceLaunches)
	stdout, stderr, err := run(".", env, append([]string{program, "-test.v", "-test.timeout=5m"}, args...)...)
	if err != nil || !strings.Contains(stdout, "--- PASS") {
		t.Fatalf("%s: %v\n%s%s", form, err, stdout, withoutTrace(stderr))
	}
	checkLaunches(t, stderr, form)
}

func TestSubset(t *testing.T) {
	prepare(t)
	program := buildTests(t, "testdata/subset", forms...)
	for _, form := range forms {
		t.Run(form, func(t *testing.T) {
			pass(t, program, form)
			if form != "native" {
				pass(t, program, form, "-test.run=StandInFaults", "-stray")
			}
		})
	}
}

func TestControlFlowInLanes(t *testing.T) {
	prepare(t)
	out := t.TempDir()
	program := filepath.Join(out, "tests")
	if stderr, err := build(t, eager, "testdata/flow", out, []string{"native"}, "test", "-c", "-o", program, "-ldflags=-w"); err != nil {
		t.Fatalf("ompgo test: %v\n%s", err, stderr)
	}
	sources, _ := filepath.Glob(filepath.Join(out, "*.native.c"))
	if len(sources) != 1 {
		t.Fatalf("the C is in %q, want one file", sources)
	}
	native, err := os.ReadFile(sources[0])
	must(t, err)
	if !strings.Contains(string(native), "  LANES(") {
		t.Error("the kernel does not run in lanes")
	}
	pass(t, program, "native")
}

func TestGonum(t *testing.T) {
	prepare(t)
	program := buildTests(t, "gonum", forms[:2]...)
	for _, form := range forms[:2] {
		pass(t, program, form)
	}
}

func TestPackageWithCgo(t *testing.T) {
	prepare(t)
	if enabled, _, _ := run(".", nil, "go", "env", "CGO_ENABLED"); enabled != "1\n" {
		tools.Missing(t, "a C compiler for cgo")
	}
	pass(t, buildTests(t, "testdata/withc", "native"), "native")
}
