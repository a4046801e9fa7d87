package harness

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/tools"
)

// isSetting reports whether a NAME=value pair configures the runtime or ompgo.
func isSetting(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	if name == tools.RequireVariable || name == tools.DirVariable { // These configure the tests.
		return false
	}
	return strings.HasPrefix(name, "OMP") || strings.HasPrefix(name, "LIBOMPTARGET_") ||
		slices.ContainsFunc(settings, func(s envcfg.Setting) bool { return s.Name == name })
}

var _, settings = envcfg.Parse(func(string) (string, bool) { return "", false })

// Verify is the setting with which ompgo verifies the IR after each pass, and fails if clang warns.
const Verify = "OMPGO_VERIFY=1"

// Command returns a command that runs in dir, or in the test's directory if dir is "". Its only
// settings of the runtime and of ompgo are [Verify] and those in env, whatever the user's shell has.
func Command(dir string, env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	// By default the race detector sleeps for a second when a program exits.
	noSleep := "GORACE=atexit_sleep_ms=0 " + os.Getenv("GORACE")
	cmd.Env = slices.Concat(slices.DeleteFunc(cmd.Environ(), isSetting), []string{noSleep, Verify}, env)
	return cmd
}

// A Result is how a program has ended.
type Result struct {
	Stdout, Stderr string
	Status         int // the exit status, or -1 after a signal

	cmd *exec.Cmd
}

// String describes the run for a failure message. It leaves out the runtime's trace.
func (r Result) String() string {
	return fmt.Sprintf("%v: %v\n%s%s", r.cmd, r.cmd.ProcessState, WithoutTrace(r.Stdout), WithoutTrace(r.Stderr))
}

// Run runs a [Command] to its end. It ends the test only if the program cannot be started.
func Run(t testing.TB, dir string, env []string, program string, args ...string) Result {
	t.Helper()
	r, err := run(Command(dir, env, program, args...))
	Must(t, err)
	return r
}

// MustRun is like [Run], but also ends the test unless the exit status is 0.
func MustRun(t testing.TB, dir string, env []string, program string, args ...string) Result {
	t.Helper()
	r := Run(t, dir, env, program, args...)
	if r.Status != 0 {
		t.Fatal(r)
	}
	return r
}

func run(cmd *exec.Cmd) (Result, error) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return Result{}, err
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), cmd}, nil
}

// goOutput runs the go command, and returns its standard output without the final newline.
func goOutput(args ...string) (string, error) {
	// The go command keeps executables only in its own cache, and not in that of a GOCACHEPROG.
	r, err := run(Command("", []string{"GOCACHEPROG="}, "go", args...))
	if err == nil && r.Status != 0 {
		err = fmt.Errorf("%v", r)
	}
	return strings.TrimSpace(r.Stdout), err
}

// RequireCgo ends a test on a machine where the go command cannot use cgo. See [tools.Missing].
func RequireCgo(t testing.TB) {
	t.Helper()
	enabled, err := goOutput("env", "CGO_ENABLED")
	Must(t, err)
	if enabled != "1" {
		tools.Missing(t, "a C compiler for cgo")
	}
}

// TimeoutFlag returns the flag that gives a child test binary most of the time that t has left.
// A child that hangs then prints its stacks before t's process gives up, and a slow machine needs
// only a larger -timeout.
func TimeoutFlag(t *testing.T) string {
	deadline, ok := t.Deadline()
	if !ok {
		return "-test.timeout=0"
	}
	return "-test.timeout=" + max(time.Until(deadline)*9/10, time.Millisecond).String()
}
