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

// buildGo builds bench/overheads, with its kernels compiled for the given
// -offload-arch.
func buildGo(dir, arch string) (program, error) {
	path := filepath.Join(dir, "overheads-"+arch)
	return program{command: []string{path}}, inModule("go", "run", "./cmd/ompgo", "build", "-offload-arch="+arch, "-o", path, "./bench/overheads")
}

// buildC builds bench/llvm/overheads.c, and returns the same binary set up in
// two ways: to run on LLVM's libomptarget, and on this runtime's C library.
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
		"-Wl,--enable-new-dtags", // Let LD_LIBRARY_PATH override the rpath.
		"-Wl,-rpath,"+filepath.Join(filepath.Dir(compiler), "..", "lib"))
	if err == nil {
		err = inModule("make", "libomptarget", "BUILD="+libraries)
	}
	return program{command: []string{path}}, program{[]string{path}, libraries}, err
}
