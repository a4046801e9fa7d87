package offload

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/base/store"
	"github.com/omptarget-go/omptarget/internal/compiler/clang"
	"github.com/omptarget-go/omptarget/internal/compiler/emit"
	"github.com/omptarget-go/omptarget/internal/compiler/kernel"
)

// A KernelSet is the compiled kernels of one Go package, with the targets that
// a build makes images for.
type KernelSet struct {
	*kernel.Package
	Targets
	// Pack has its images after [Compile]. It has no kernels if the package only
	// provides variables to the kernels of other packages.
	Pack abi.Pack
}

// Options returns the kernel compiler's options that produce the forms which
// the archs need.
func Options(archs []clang.Arch, fileName func(string) string, debug kernel.Debug) kernel.Options {
	native := slices.ContainsFunc(archs, func(a clang.Arch) bool { return !a.IsGPU() })
	return kernel.Options{FileName: fileName, Debug: debug, GPU: slices.ContainsFunc(archs, clang.Arch.IsGPU), Native: native, HostLoops: native}
}

// NewKernelSet describes the pack of a Go package for the targets. It keeps
// only the forms that the targets need.
func NewKernelSet(pkg *kernel.Package, t Targets) *KernelSet {
	set, forms := &KernelSet{Package: pkg, Targets: t}, Options(t.Archs, nil, kernel.Debug{})
	if len(t.Archs)+len(t.Unsupported) == 0 {
		return set
	}
	for _, k := range pkg.Kernels {
		if !forms.Native && k.HostLoop {
			continue
		} else if !forms.Native {
			k.Native = abi.Form{}
		}
		if !forms.GPU {
			k.GPU = abi.Form{}
		}
		set.Pack.Kernels = append(set.Pack.Kernels, k)
		// Package reflect gives a command's path as "main", except in the command's
		// tests. So the kernel is listed under both names.
		if k.Package == pkg.Path && pkg.Name == "main" && !pkg.Test {
			k.Package = "main"
			set.Pack.Kernels = append(set.Pack.Kernels, k)
		}
	}
	for _, a := range t.Archs {
		if set.source(a).Text != "" {
			set.Pack.Images = append(set.Pack.Images, abi.Image{Arch: string(a)})
		}
	}
	return set
}

// HasTargetRegions reports whether the set has kernels other than host loops.
func (set *KernelSet) HasTargetRegions() bool {
	return slices.ContainsFunc(set.Kernels, func(k abi.Kernel) bool { return !k.HostLoop })
}

// source returns the C that clang compiles for an arch. Its text is "" if no
// kernel has that form.
func (set *KernelSet) source(a clang.Arch) clang.Source {
	if a.IsGPU() {
		return clang.Source{Text: set.GPU, Headers: emit.Headers()}
	}
	return clang.Source{Text: set.Native, Headers: emit.Headers()}
}

// Digest returns a hash of everything that decides the pack, except the version
// of clang. It can be called before [Compile].
func (set *KernelSet) Digest() store.Name {
	description, _ := json.Marshal(set.Pack) // It has only strings, numbers and bools.
	parts := [][]byte{fmt.Append(nil, abi.Format), description}
	for _, image := range set.Pack.Images {
		a := clang.Arch(image.Arch)
		parts = append(parts, []byte(set.source(a).Digest(a)))
	}
	return store.NameOf("", parts...)
}

// Compile makes the images of the sets. If r.Keep is not "", it also writes them
// to that directory. It writes the C and its headers there first, so that they
// are left even if clang fails.
func Compile(c *clang.Compiler, sets []*KernelSet, r Request) error {
	if err := keepSources(r.Keep, sets); err != nil {
		return fmt.Errorf("keeping the kernels' C: %w", err)
	}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, set := range sets {
		for i := range set.Pack.Images {
			group.Go(func() (err error) {
				image := &set.Pack.Images[i]
				a := clang.Arch(image.Arch)
				source := set.source(a)
				source.Strict = r.Debug.Verify
				image.Bytes, err = c.Compile(source, a)
				if err != nil {
					return fmt.Errorf("compiling the kernels of %s for %s: %w\n"+
						"-offload-keep=DIR shows their C, and -offload-arch=none builds without it", set.Path, a, err)
				}
				if r.Keep == "" {
					return nil
				}
				return store.WriteFile(set.keptAs(r.Keep, image.Arch+a.Extension()), image.Bytes)
			})
		}
	}
	return group.Wait()
}

func keepSources(dir string, sets []*KernelSet) error {
	if dir == "" {
		return nil
	}
	headers, err := fs.ReadDir(emit.Headers(), ".")
	if err := cmp.Or(err, os.MkdirAll(dir, 0o777)); err != nil {
		return err
	}
	var failures []error
	for _, header := range headers {
		text, err := fs.ReadFile(emit.Headers(), header.Name())
		failures = append(failures, err, store.WriteFile(filepath.Join(dir, header.Name()), text))
	}
	for _, set := range sets {
		for _, image := range set.Pack.Images {
			a, name := clang.Arch(image.Arch), "native.c"
			if a.IsGPU() {
				name = "gpu.c"
			}
			failures = append(failures, store.WriteFile(set.keptAs(dir, name), []byte(set.source(a).Text)))
		}
	}
	return cmp.Or(failures...)
}

// keptAs returns the name under which -offload-keep writes one of the set's
// files.
func (set *KernelSet) keptAs(dir, suffix string) string {
	if set.Test {
		suffix = "test." + suffix
	}
	return filepath.Join(dir, strings.ReplaceAll(set.Path, "/", "_")+"."+suffix)
}
