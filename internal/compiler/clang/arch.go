// Package clang finds clang and lld, and turns the C of kernels into images with them.
//
// arch.go names the target architectures, find.go finds a suitable compiler, and compile.go runs it and caches
// the images.
package clang

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	_ "github.com/omptarget-go/omptarget/target/omprt/native" // sets compiled.ThisMachine
)

// An Arch is the target architecture of an image, such as x86-64-v3, sm_90 or gfx942.
type Arch string

// A Family is the set of archs that one LLVM back end compiles for.
type Family uint8

// X86 and ARM run the native form of kernels, and NVIDIA and AMD the GPU form.
const (
	Unknown Family = iota
	X86
	ARM
	NVIDIA
	AMD
)

var x86Levels = []Arch{"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"}

// ptxVersions has the oldest version of PTX that supports each compute capability, so that old drivers accept
// the image. GPUs before sm_70 lack ordered atomics, and are not supported.
var ptxVersions = map[int]int{70: 70, 72: 70, 75: 70, 80: 70, 86: 71, 87: 74, 89: 78, 90: 78,
	100: 86, 103: 88, 110: 90, 120: 87, 121: 88}

// Family returns the family that the name of the arch suggests. [Arch.Check] says whether the arch is
// supported.
func (a Arch) Family() Family {
	processor, amd := strings.CutPrefix(string(a), "gfx")
	switch {
	case slices.Contains(x86Levels, a):
		return X86
	case a == "aarch64":
		return ARM
	case a.capability() > 0:
		return NVIDIA
	case amd && len(processor) >= 3 && strings.Trim(processor, "0123456789abcdef") == "":
		return AMD
	}
	return Unknown
}

// IsGPU reports whether images for the arch have the GPU forms of kernels.
func (a Arch) IsGPU() bool { return a.Family() == NVIDIA || a.Family() == AMD }

// GOARCH returns the GOARCH of the programs that can load the arch's images, or "" for a GPU.
func (a Arch) GOARCH() string { return map[Family]string{X86: "amd64", ARM: "arm64"}[a.Family()] }

// Extension returns the usual file name extension of the arch's images.
func (a Arch) Extension() string {
	return map[Family]string{X86: ".so", ARM: ".so", NVIDIA: ".ptx", AMD: ".hsaco"}[a.Family()]
}

func sm(capability int) Arch { return Arch("sm_" + strconv.Itoa(capability)) }

// capability returns the compute capability: 90 for sm_90, and 0 for a name of any other form.
func (a Arch) capability() int {
	n, _ := strconv.Atoi(strings.TrimPrefix(string(a), "sm_")) // The comparison catches an error.
	if sm(n) != a {
		return 0
	}
	return n
}

// Serving returns the arch to compile for, so that a GPU of arch a can run the image. That is a itself, except
// for an NVIDIA GPU that is not known here, which gets the newest known arch before it.
func (a Arch) Serving() Arch {
	for n := min(a.capability(), 999); n > 0; n-- {
		if ptxVersions[n] != 0 {
			return sm(n)
		}
	}
	return a
}

// Check returns an error if the arch is unsupported, whichever clang is installed.
func (a Arch) Check() error {
	switch family := a.Family(); {
	case family == Unknown:
		return fmt.Errorf("unknown arch %q; want native, x86-64, x86-64-v2, -v3 or -v4, aarch64, "+
			"or a GPU's, such as sm_90 or gfx942", a)
	case family == NVIDIA && ptxVersions[a.capability()] == 0:
		var known []Arch
		for _, n := range slices.Sorted(maps.Keys(ptxVersions)) {
			known = append(known, sm(n))
		}
		return fmt.Errorf("%s is not supported; want one of %s, each of which also serves newer cards", a, Join(known, ", "))
	case family == AMD && len(a) == len("gfx900") && a < "gfx900":
		return fmt.Errorf("%s is not supported; want gfx900 or newer", a)
	}
	return nil
}

// Join is [strings.Join] for archs.
func Join(archs []Arch, separator string) string {
	names := make([]string, len(archs))
	for i, a := range archs {
		names[i] = string(a)
	}
	return strings.Join(names, separator)
}

// Host returns the highest arch that this machine can run, if it can run any.
func Host() (Arch, bool) {
	archs := compiled.ThisMachine.Archs()
	if len(archs) == 0 {
		return "", false
	}
	return Arch(archs[0]), true
}
