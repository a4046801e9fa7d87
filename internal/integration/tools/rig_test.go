// Package tools tests -check, -profile and the trace as they are used: in programs that ompgo
// builds, which are in testdata. Read rig_test.go, which has the shared helpers, first. In these
// tests, "the manual" means docs/check.md.
package tools

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

// scratch is a directory that lasts for all the tests.
var scratch string

func TestMain(m *testing.M) {
	var err error
	scratch, err = os.MkdirTemp("", "tools")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

// run runs a program on the CPU device, with the Go form of each kernel. settings are further
// environment variables, as NAME=value.
func run(t testing.TB, settings []string, program string, args ...string) harness.Result {
	t.Helper()
	return harness.Run(t, "", append([]string{"OMPGO_PLUGINS=generic", "OMPGO_OFFLOAD_ARCH=none"}, settings...), program, args...)
}

func runOmpgo(t testing.TB, settings []string, args ...string) harness.Result {
	t.Helper()
	harness.DependOnFiles(t, "testdata")
	return run(t, settings, harness.Ompgo(t), args...)
}

// build returns the path of the program that ompgo builds from a package with the given flags. It builds
// each program once, and must not be called from parallel tests.
func build(t testing.TB, pkg string, flags ...string) string {
	t.Helper()
	name := filepath.Join(scratch, filepath.Base(pkg)+strings.Join(flags, "")+".exe")
	if _, err := os.Stat(name); err != nil {
		if r := runOmpgo(t, nil, slices.Concat([]string{"build", "-ldflags=-w", "-o", name}, flags, []string{pkg})...); r.Status != 0 {
			t.Fatal(r)
		}
	}
	return name
}

// A sourceLine is a place in the source, as the report gives it.
type sourceLine struct {
	File string
	Line int
}

// A finding is an error or a note of -check. Mend is the fix that it suggests.
type finding struct {
	Kind, Severity, Variable, Elements, Mend string
	Construct, Mapping, Access               sourceLine
	Count                                    int
}

// A report is the JSON that a program writes to OMPGO_REPORT_JSON, with the keys that docs/check.md gives.
type report struct {
	Check struct {
		Errors, Notes int
		Findings      []finding
	}
	Profile struct {
		Directives []struct {
			Construct                                           sourceLine
			Directive                                           string
			Count, BytesToDevice, BytesFromDevice, BytesInPlace int
			Nanoseconds, KernelNanoseconds, CopyNanoseconds     int64
		}
		Waste []struct {
			Kind, Variable, Mend string
			Construct            sourceLine
			Count, Bytes         int
			Nanoseconds          int64
		}
	}
}

func readJSON[T any](t testing.TB, name string) (v T) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte(harness.ReadFile(t, name)), &v))
	return v
}

// runReporting runs a program that has been built with -check or -profile, and returns its report too.
func runReporting(t testing.TB, settings []string, program string, args ...string) (harness.Result, report) {
	t.Helper()
	name := filepath.Join(t.TempDir(), "report.json")
	r := run(t, append(settings, "OMPGO_REPORT_JSON="+name), program, args...)
	if _, err := os.Stat(name); err != nil {
		t.Fatalf("no report, and status %d after\n%s", r.Status, r.Stderr)
	}
	return r, readJSON[report](t, name)
}
