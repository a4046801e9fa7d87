package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// inModule runs a command at the top of the module that holds the current directory.
func inModule(command ...string) error {
	out, err := exec.Command("go", "env", "GOMOD").CombinedOutput()
	if err == nil {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir = filepath.Dir(string(bytes.TrimSpace(out)))
		out, err = cmd.CombinedOutput()
	}
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, out)
	}
	return nil
}

// buildGo builds the Go program with directives, and its kernels for an -offload-arch.
func buildGo(dir, arch string) (program, error) {
	path := filepath.Join(dir, "overheads-"+arch)
	return program{command: []string{path}}, inModule("go", "run", "./cmd/ompgo", "build", "-offload-arch="+arch, "-o", path, "./bench/overheads")
}

// buildC returns one binary of the C program, on LLVM's library and on this runtime's.
func buildC(dir string) (theirs, ours program, err error) {
	compiler, err := exec.LookPath(*clang)
	if err == nil {
		compiler, err = filepath.EvalSymlinks(compiler)
	}
	if err != nil {
		return theirs, ours, fmt.Errorf("%w\nInstall LLVM 22 as docs/benchmarks.md says", err)
	}
	triple, err := exec.Command(compiler, "-dumpmachine").Output()
	if err != nil {
		return theirs, ours, fmt.Errorf("%s: %w", compiler, err)
	}
	path, libraries := filepath.Join(dir, "overheads-c"), filepath.Join(dir, "lib")
	err = inModule(compiler, "-O2", "-fopenmp", "-fopenmp-version=52", "-fopenmp-extensions",
		"-fopenmp-targets="+string(bytes.TrimSpace(triple)), "bench/llvm/overheads.c", "-o", path,
		"-Wl,--enable-new-dtags", // LD_LIBRARY_PATH comes first.
		"-Wl,-rpath,"+filepath.Join(filepath.Dir(compiler), "..", "lib"))
	if err == nil {
		err = inModule("make", "libomptarget", "BUILD="+libraries)
	}
	return program{command: []string{path}}, program{[]string{path}, libraries}, err
}
