// The race detector cannot see into a library that a C program has loaded.
//go:build linux && !race

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/tools"
	"github.com/omptarget-go/omptarget/target"
)

// built is the directory for the library and the programs.
var built string

func TestMain(m *testing.M) {
	if os.Getenv("PRINT_DEFAULT_DEVICE") != "" { // See TestRanksInGo.
		d, err := target.Default().DefaultDevice()
		fmt.Printf("rank %s: device %d, %v\n", os.Getenv("OMPI_COMM_WORLD_RANK"), d.Num(), err)
		return
	}
	var err error
	built, err = os.MkdirTemp("", "libomptarget")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(built)
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}) // Many cases abort, which is quicker without a core file.
	m.Run()
}

var makeLibrary = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("make", "-C", "../..", "libomptarget", "BUILD="+built).CombinedOutput()
})

// A compiler builds a test's programs with clang. It links them with LLVM's own libomptarget, as users do,
// and [run] then puts this project's library in its place.
type compiler struct {
	*testing.T
	path  string
	flags []string
}

// shortTests are the tests with a compiler that run under -short. Clang takes seconds for each program.
var shortTests = []string{"TestExportsAllOfLLVM", "TestData"}

func newCompiler(t *testing.T) compiler {
	t.Helper()
	if !slices.Contains(shortTests, t.Name()) {
		harness.SkipIfShort(t)
	}
	t.Parallel()
	tools.Program(t, "make")
	tools.Program(t, "gcc")
	clang, err := filepath.EvalSymlinks(tools.Program(t, "clang-22"))
	if err != nil {
		t.Fatal(err)
	}
	lib := filepath.Dir(tools.File(t, filepath.Join(filepath.Dir(clang), "../lib/libomptarget.so")))
	harness.DependOnFiles(t, "../../Makefile", "exports.map", "testdata")
	harness.DependOnPackages(t, harness.Module+"/cmd/libomptarget")
	if out, err := makeLibrary(); err != nil {
		t.Fatalf("make libomptarget: %v\n%s", err, out)
	}
	c := compiler{T: t, path: clang}
	c.flags = []string{"-fopenmp", "-fopenmp-version=52", "-fopenmp-targets=" + c.tool(clang, "-dumpmachine"), "-L" + built, "-Wl,-rpath," + lib}
	return c
}

// tool runs a program that must succeed, and returns its output.
func (c compiler) tool(command ...string) string {
	c.Helper()
	out, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err != nil {
		c.Fatalf("%s: %v\n%s", strings.Join(command, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

// build compiles a file of testdata for offloading, and returns the path of the result.
func (c compiler) build(output, source string, flags ...string) string {
	c.Helper()
	output = filepath.Join(built, output)
	c.tool(slices.Concat([]string{c.path, filepath.Join("testdata", source), "-o", output}, c.flags, flags)...)
	return output
}

// An outcome is how a program has ended.
type outcome struct {
	stdout, stderr string
	end            string // "exit status 0", or as "signal: aborted"
}

const (
	exited  = "exit status 0"
	aborted = "signal: aborted"
)

// run runs a command on the library, with no settings but env.
func run(t *testing.T, env []string, command ...string) outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute) // for a hang
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.Dir = &stdout, &stderr, built
	// libomp's idle threads need not spin, on cores that other tests want.
	cmd.Env = append([]string{"LD_LIBRARY_PATH=" + built, "KMP_BLOCKTIME=0", "PATH=" + os.Getenv("PATH"), "HOME=" + built}, env...)
	err := cmd.Run()
	if _, ended := errors.AsType[*exec.ExitError](err); err != nil && !ended {
		t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), strings.TrimSuffix(cmd.ProcessState.String(), " (core dumped)")}
}

// expect checks the end and the standard output of a program.
func (o outcome) expect(t *testing.T, end, stdout string) {
	t.Helper()
	if o.end != end || o.stdout != stdout {
		t.Errorf("%s with the output %q, want %s and %q; standard error:\n%s", o.end, o.stdout, end, stdout, o.stderr)
	}
}

// runCases runs each case of a program that includes cases.h in a process of its own.
func runCases(t *testing.T, program string) {
	names := strings.Fields(run(t, nil, program).stdout)
	if len(names) == 0 {
		t.Fatal("the program lists no cases")
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) { run(t, nil, program, name).expect(t, exited, "ok\n") })
	}
}
