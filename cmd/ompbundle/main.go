// Ompbundle builds a folder that tests the runtime on a machine with an NVIDIA or AMD GPU.
//
// Usage, anywhere in the module:
//
//	go run ./cmd/ompbundle [-o folder] [-arch amd64|arm64] [-amd gfx942,...] [-suite sm_70,gfx942,...]
//
// Building needs Go, clang and ld.lld. The folder needs only the GPU's driver: copy it to
// the machine and run ompcheck in it.
package main

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/omptarget-go/omptarget/conformance"
)

const (
	module  = "github.com/omptarget-go/omptarget"
	maxSize = 64 << 20

	// An AMD code object runs on one processor only, so each processor needs an
	// image. PTX runs on its target and all later ones.
	amdTargets = "gfx900,gfx906,gfx908,gfx90a,gfx90c,gfx942,gfx950,gfx1010,gfx1011,gfx1012," +
		"gfx1030,gfx1031,gfx1032,gfx1033,gfx1034,gfx1035,gfx1036," +
		"gfx1100,gfx1101,gfx1102,gfx1103,gfx1150,gfx1151,gfx1152,gfx1153,gfx1200,gfx1201"
	ptxTarget = "sm_52"

	// directiveTarget is the oldest NVIDIA target that ompgo compiles for. The
	// conformance suite has many kernels, so by default it is compiled for only
	// one AMD processor.
	directiveTarget = "sm_70"
	suiteTargets    = directiveTarget + ",gfx942"
)

//go:embed kernels/streams.c
var streams string

// imageSource has all the kernels that are written in C.
var imageSource = conformance.ProbeSource + streams

// A recipe says what to build.
type recipe struct {
	folder, arch string
	amd          []string
	suite        string   // the -offload-arch of the conformance suite
	ompgo        string   // the path of ompgo, or "" to build it from the module
	flags        []string // for ompgo
}

func main() {
	folder := flag.String("o", "build/bundle", "the `folder` to fill")
	arch := flag.String("arch", "amd64", "the host `architecture` of the Linux machine that will run it")
	amd := flag.String("amd", amdTargets, "the AMD `processors` to compile the checker's and benchmarks' kernels for")
	suite := flag.String("suite", suiteTargets, "the GPU `architectures` to compile the conformance suite's kernels for, or none")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "ompbundle: unexpected argument %q; -o names the folder\n", flag.Arg(0))
		os.Exit(2)
	}
	size, err := recipe{folder: *folder, arch: *arch, amd: strings.FieldsFunc(*amd, func(r rune) bool { return r == ',' }), suite: *suite}.build()
	if err != nil {
		fmt.Fprintln(os.Stderr, "ompbundle:", err)
		os.Exit(1)
	}
	fmt.Printf("%s has %.1f MiB. Copy it to the machine with the GPU, and run ompcheck in it.\n", *folder, float64(size)/(1<<20))
}

// build fills the folder, and returns its size.
func (r recipe) build() (int64, error) {
	folder := r.folder
	images := filepath.Join(folder, "images")
	if err := os.MkdirAll(images, 0o777); err != nil {
		return 0, err
	}
	if err := compileImages(images, r.amd); err != nil {
		return 0, err
	}
	if err := r.buildPrograms(); err != nil {
		return 0, err
	}
	var size int64
	err := filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += info.Size()
		}
		return err
	})
	if err == nil && size >= maxSize {
		err = fmt.Errorf("%s has %d bytes, and a bundle must stay under %d MiB", folder, size, maxSize>>20)
	}
	return size, err
}

// buildPrograms builds ompgo, and with it ompcheck and ompconform.
func (r recipe) buildPrograms() error {
	if r.ompgo == "" {
		scratch, err := os.MkdirTemp("", "ompbundle")
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		if err := run(exec.Command("go", "build", "-o", scratch+string(filepath.Separator), module+"/cmd/ompgo")); err != nil {
			return err
		}
		r.ompgo = filepath.Join(scratch, "ompgo")
	}
	for program, targets := range map[string]string{
		"cmd/ompbundle/ompcheck": strings.Join(append([]string{directiveTarget}, r.amd...), ","),
		"cmd/ompconform":         r.suite,
	} {
		args := append([]string{"build", "-offload-arch=" + targets, "-ldflags=-s -w", "-o", filepath.Join(r.folder, path.Base(program))}, r.flags...)
		cmd := exec.Command(r.ompgo, append(args, module+"/"+program)...)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+r.arch)
		if err := run(cmd); err != nil {
			return err
		}
	}
	return nil
}

// compileImages compiles imageSource, and writes an image for each target,
// named after the target.
func compileImages(folder string, amd []string) error {
	clang, noClang := lookPath("clang-22", "clang")
	lld, noLinker := lookPath("ld.lld-22", "ld.lld")
	if err := errors.Join(noClang, noLinker); err != nil {
		return err
	}
	compile := func(flags ...string) error {
		cmd := exec.Command(clang, append(flags, "-nogpulib", "-ffreestanding", "-O2", "-x", "c", "-")...)
		cmd.Stdin = strings.NewReader(imageSource)
		return run(cmd)
	}
	err := compile("--target=nvptx64-nvidia-cuda", "-march="+ptxTarget, "--cuda-feature=+ptx63", "-S", "-o", filepath.Join(folder, ptxTarget+".ptx"))
	if err != nil {
		return err
	}
	object := filepath.Join(folder, "probe.o")
	defer os.Remove(object)
	for _, target := range amd {
		// Code object version 5 loads on more releases of ROCm than clang's
		// default.
		if err := compile("--target=amdgcn-amd-amdhsa", "-mcpu="+target, "-mcode-object-version=5", "-fPIC", "-c", "-o", object); err != nil {
			return err
		}
		if err := run(exec.Command(lld, "-shared", "-o", filepath.Join(folder, target+".hsaco"), object)); err != nil {
			return err
		}
	}
	return nil
}

func lookPath(names ...string) (string, error) {
	for _, name := range names {
		if found, err := exec.LookPath(name); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("the kernels need %s, which is not on the path", strings.Join(names, " or "))
}

func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", cmd, err, out)
	}
	return nil
}
