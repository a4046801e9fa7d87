// Package offload puts compiled kernels into a build. It chooses the targets
// (targets.go), has clang make the images (kernelset.go), and writes the Go
// code that embeds and registers them in each package (source.go). Packages
// overlay and gen both use it.
//
// An arch is a processor that clang compiles for, such as x86-64-v3, sm_80 or
// gfx942. The targets of a build are its archs. A refusal is the kernel
// compiler's reason why a kernel cannot have a native or a GPU form.
package offload

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/base/store"
	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/build/load"
	"github.com/omptarget-go/omptarget/internal/compiler/clang"
	"github.com/omptarget-go/omptarget/internal/compiler/kernel"
)

// Variable is the environment variable that builds use if there is no
// -offload-arch flag.
const Variable = "OMPGO_OFFLOAD_ARCH"

// A Request is what the user has asked for.
type Request struct {
	// Given says that Archs is the user's list, which may be empty. Otherwise ompgo chooses.
	Given bool
	Archs []clang.Arch // sorted
	// Keep is the directory to leave the C and the images in, or "".
	Keep string
	// Debug says what the kernel compiler verifies and dumps. With Verify, a warning of clang is an error too.
	Debug kernel.Debug
}

// ReadRequest reads ompgo's flags of a command line.
func ReadRequest(line gocmd.Line) (Request, error) {
	var r Request
	r.Keep, _ = line.Lookup(gocmd.KeepFlag)
	var err error
	r.Debug, err = readDebug(line)
	if err != nil {
		return r, err
	}
	origin := "-" + gocmd.ArchFlag
	list, given := line.Lookup(gocmd.ArchFlag)
	if !given && line.Verb != gocmd.Gen { // What gen writes must not depend on the machine.
		origin, list = Variable, os.Getenv(Variable)
		given = list != ""
	}
	if !given || list == "auto" {
		return r, nil
	}
	r.Archs, err = ParseArchs(list)
	if err != nil {
		return r, fmt.Errorf("%s: %w", origin, err)
	}
	r.Given = true
	return r, nil
}

// ParseArchs parses a comma-separated list of archs, or the word none. The
// result is sorted.
func ParseArchs(list string) (archs []clang.Arch, _ error) {
	if list == "none" {
		return nil, nil
	}
	for name := range strings.SplitSeq(list, ",") {
		a := clang.Arch(strings.TrimSpace(name))
		switch a {
		case "":
			return nil, fmt.Errorf("%q has an empty arch; for Go kernels only, say none", list)
		case "none", "auto":
			return nil, fmt.Errorf("%s cannot be listed with anything else", a)
		case "native":
			var ok bool
			a, ok = clang.Host()
			if !ok {
				return nil, fmt.Errorf("there is no native code for %s/%s; name an arch such as x86-64-v3", runtime.GOOS, runtime.GOARCH)
			}
		}
		if err := a.Check(); err != nil {
			return nil, err
		}
		archs = append(archs, a)
	}
	slices.Sort(archs)
	return slices.Compact(archs), nil
}

// Targets are what a package's kernels are compiled for.
type Targets struct {
	Archs []clang.Arch
	// Asked says that the user named the archs, so a kernel that cannot be
	// compiled for one is an error.
	Asked bool
	// Unsupported are the archs of this machine's GPUs that the installed clang
	// cannot compile for.
	Unsupported []clang.Arch
}

// Choose returns the targets of a build, and the compiler if there are any. If
// the user has named no archs, it calls gpus for the archs of this machine's
// GPUs. It calls note with a message for each arch that it has to leave out.
func Choose(graph *load.Graph, r Request, gpus func() []clang.Arch, note func(string)) (Targets, *clang.Compiler, error) {
	env := graph.Go.Env
	if r.Given {
		for _, a := range r.Archs {
			if !Supports(env) || !a.IsGPU() && a.GOARCH() != env.GOARCH {
				return Targets{}, nil, fmt.Errorf("a program for %s/%s cannot run kernels for %s", env.GOOS, env.GOARCH, a)
			}
		}
		compiler, err := Require(graph.Store, r.Archs)
		return Targets{Archs: r.Archs, Asked: true}, compiler, err
	}
	host, ok := clang.Host()
	if !ok || !Supports(env) || env.GOOS != runtime.GOOS || env.GOARCH != runtime.GOARCH || graph.Go.Instruments() {
		return Targets{}, nil, nil
	}
	compiler, err := clang.Find(graph.Store)
	if errors.Is(err, clang.ErrAbsent) {
		if found := gpus(); len(found) > 0 {
			note(fmt.Sprintf("kernels are not compiled for %s: %v", clang.Join(found, " or "), err))
		}
		return Targets{}, nil, nil
	} else if err != nil {
		return Targets{}, nil, err
	}
	var t Targets
	for _, a := range append([]clang.Arch{host}, gpus()...) {
		if err := compiler.Check(a.Serving()); err == nil {
			t.Archs = append(t.Archs, a.Serving())
		} else {
			note(fmt.Sprintf("kernels are not compiled for %s: %v", a, err))
			if a.IsGPU() {
				t.Unsupported = append(t.Unsupported, a)
			}
		}
	}
	if t.Archs == nil && t.Unsupported == nil {
		return t, nil, nil
	}
	slices.Sort(t.Archs)
	t.Archs = slices.Compact(t.Archs)
	return t, compiler, nil
}

// Supports reports whether the programs of a build can load images.
func Supports(env gocmd.Env) bool {
	return env.GOOS == "linux" && (env.GOARCH == "amd64" || env.GOARCH == "arm64")
}

// Require returns a compiler for all of the archs, or nil if there are none.
func Require(s *store.Store, archs []clang.Arch) (*clang.Compiler, error) {
	if len(archs) == 0 {
		return nil, nil
	}
	compiler, err := clang.Find(s)
	if err != nil {
		return nil, fmt.Errorf("cannot compile kernels for %s: %w", clang.Join(archs, ", "), err)
	}
	for _, a := range archs {
		if err := compiler.Check(a); err != nil {
			return nil, fmt.Errorf("cannot compile kernels for %s: %w", a, err)
		}
	}
	return compiler, nil
}
