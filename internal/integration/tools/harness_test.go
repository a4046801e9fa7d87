// Package tools tests -check, -profile and the trace as they are used: in programs that ompgo
// builds, which are in testdata.
package tools

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

const root = "../../.."

var work string // a directory for the whole run

func TestMain(m *testing.M) {
	var err error
	work, err = os.MkdirTemp("", "tools")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(work)
	m.Run()
}

var ompgo = sync.OnceValues(func() (string, error) {
	// This lets the go command's test cache notice a change in files that only child processes read.
	err := filepath.WalkDir(root, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && d.Name() == ".git" && d.IsDir() {
			return fs.SkipDir
		}
		return err
	})
	name := filepath.Join(work, "ompgo.exe")
	if out, failed := exec.Command("go", "build", "-o", name, root+"/cmd/ompgo").CombinedOutput(); failed != nil {
		err = fmt.Errorf("go build: %w\n%s", failed, out)
	}
	return name, err
})

// A result is how a program has ended.
type result struct {
	stdout, stderr string
	status         int
}

// run runs a program with the given settings, and none from outside.
func run(t testing.TB, settings []string, program string, args ...string) result {
	t.Helper()
	cmd := exec.Command(program, args...)
	outside := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "OMP") || strings.HasPrefix(v, "LIBOMPTARGET_") })
	cmd.Env = slices.Concat(outside, []string{"OMPGO_PLUGINS=generic", "OMPGO_OFFLOAD_ARCH=none", "GORACE=atexit_sleep_ms=0"}, settings)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func runOmpgo(t testing.TB, settings []string, args ...string) result {
	t.Helper()
	program, err := ompgo()
	if err != nil {
		t.Fatal(err)
	}
	return run(t, settings, program, args...)
}

func hasRaceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// skipWithRaceDetector is for a test whose programs are the same with it and without.
func skipWithRaceDetector(t *testing.T) {
	if hasRaceDetector() {
		t.Skip("this runs without -race")
	}
}

// build returns the program of a package. It builds each once, and is not for parallel tests.
func build(t testing.TB, pkg string, flags ...string) string {
	t.Helper()
	name := filepath.Join(work, filepath.Base(pkg)+strings.Join(flags, "")+".exe")
	if _, err := os.Stat(name); err != nil {
		if r := runOmpgo(t, nil, slices.Concat([]string{"build", "-o", name}, flags, []string{pkg})...); r.status != 0 {
			t.Fatalf("ompgo build %s: %s", pkg, r.stderr)
		}
	}
	return name
}

type line struct {
	File string
	Line int
}

type finding struct {
	Kind, Severity, Variable, Elements, Mend string
	Construct, Mapping, Access               line
	Count                                    int
}

// A report is the JSON, by the names that the manual gives.
type report struct {
	Check struct {
		Errors, Notes int
		Findings      []finding
	}
	Profile struct {
		Directives []struct {
			Construct                                       line
			Directive                                       string
			Count, BytesToDevice, BytesFromDevice           int
			Nanoseconds, KernelNanoseconds, CopyNanoseconds int64
		}
		Waste []struct {
			Kind, Variable, Mend string
			Construct            line
			Count, Bytes         int
			Nanoseconds          int64
		}
	}
}

func readJSON[T any](t testing.TB, name string) (v T) {
	t.Helper()
	text, err := os.ReadFile(name)
	if err == nil {
		err = json.Unmarshal(text, &v)
	}
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// runReporting runs a program that has been built with a tool.
func runReporting(t testing.TB, settings []string, program string, args ...string) (result, report) {
	t.Helper()
	name := filepath.Join(t.TempDir(), "report.json")
	r := run(t, append(settings, "OMPGO_REPORT_JSON="+name), program, args...)
	if _, err := os.Stat(name); err != nil {
		t.Fatalf("no report, and status %d after\n%s", r.status, r.stderr)
	}
	return r, readJSON[report](t, name)
}
