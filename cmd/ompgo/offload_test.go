package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/build/offload"
	"github.com/omptarget-go/omptarget/internal/compiler/clang"
	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/tools"
)

var runsImages = offload.Supports(gocmd.Env{GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})

// needClang is the command "needclang". It sets CLANG to the compiler and NATIVE to the CPU's
// arch, and keeps the machine's GPUs out of the script.
func needClang(ts *testscript.TestScript, _ bool, _ []string) {
	t := scriptTest(ts)
	if !runsImages {
		t.Skip("no compiled kernels on this system")
	}
	tools.Program(t, "ld.lld-22")
	native, _ := clang.Host()
	ts.Setenv("CLANG", tools.Program(t, "clang-22"))
	ts.Setenv("NATIVE", string(native))
	ts.Setenv("OMPGO_PLUGINS", "generic")
}

// hideTools is the command "hidetools". It leaves on the path only the test's programs, and the
// directory $WORK/path with go in it.
func hideTools(ts *testscript.TestScript, _ bool, _ []string) {
	dir := filepath.Join(ts.Getenv("WORK"), "path")
	goCommand, err := exec.LookPath("go")
	ts.Check(err)
	ts.Check(os.Mkdir(dir, 0o777))
	ts.Check(os.Symlink(goCommand, filepath.Join(dir, "go")))
	ts.Setenv("PATH", filepath.SplitList(ts.Getenv("PATH"))[0]+string(filepath.ListSeparator)+dir)
	ts.Setenv("CGO_ENABLED", "0")
}

// packs is the command "packs program". For each pack in the program, it prints the shortest import
// path among the pack's kernels, and the archs.
func packs(ts *testscript.TestScript, _ bool, args []string) {
	var lines []string
	for _, pack := range harness.Packs(scriptTest(ts), ts.MkAbs(args[0])) {
		var line string
		for _, k := range pack.Kernels {
			if k.Package != "main" && (line == "" || len(k.Package) < len(line)) {
				line = k.Package
			}
		}
		for _, image := range pack.Images {
			line += " " + image.Arch
		}
		lines = append(lines, line+"\n")
	}
	slices.Sort(lines)
	fmt.Fprint(ts.Stdout(), strings.Join(lines, ""))
}

// holds is the command "holds program text". Unlike grep, it does not print the file.
func holds(ts *testscript.TestScript, negated bool, args []string) {
	if found := strings.Contains(ts.ReadFile(args[0]), args[1]); found == negated {
		ts.Fatalf("%s holds %q: %v", args[0], args[1], found)
	}
}
