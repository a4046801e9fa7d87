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

// A Unit is a home on its way into a build.
type Unit struct {
	*kernel.Package
	Targets
	// Pack has its images after [Compile]. It has no kernels if the unit only provides variables.
	Pack abi.Pack
}

// Options returns those that give the forms which the archs need.
func Options(archs []clang.Arch, fileName func(string) string) kernel.Options {
	return kernel.Options{FileName: fileName, GPU: slices.ContainsFunc(archs, clang.Arch.IsGPU),
		Native: slices.ContainsFunc(archs, func(a clang.Arch) bool { return !a.IsGPU() })}
}

// NewUnit takes from a home what the targets need.
func NewUnit(home *kernel.Package, t Targets) *Unit {
	u, forms := &Unit{Package: home, Targets: t}, Options(t.Archs, nil)
	if len(t.Archs)+len(t.Unserved) == 0 {
		return u
	}
	for _, k := range home.Kernels {
		if !forms.Native {
			k.Native = abi.Form{}
		}
		if !forms.GPU {
			k.GPU = abi.Form{}
		}
		u.Pack.Kernels = append(u.Pack.Kernels, k)
		// Package reflect knows a command by its path in its tests, and otherwise as main.
		if k.Package == home.Path && home.Name == "main" && !home.Test {
			k.Package = "main"
			u.Pack.Kernels = append(u.Pack.Kernels, k)
		}
	}
	for _, a := range t.Archs {
		if u.source(a).Text != "" {
			u.Pack.Images = append(u.Pack.Images, abi.Image{Arch: string(a)})
		}
	}
	return u
}

func (u *Unit) source(a clang.Arch) clang.Source {
	if a.IsGPU() {
		return clang.Source{Text: u.GPU, Headers: emit.Headers()}
	}
	return clang.Source{Text: u.Native, Headers: emit.Headers()}
}

// Digest covers all that decides the unit's pack but the compiler. It needs no images.
func (u *Unit) Digest() store.Name {
	description, _ := json.Marshal(u.Pack) // It has only strings, numbers and bools.
	parts := [][]byte{fmt.Append(nil, abi.Format), description}
	for _, image := range u.Pack.Images {
		a := clang.Arch(image.Arch)
		parts = append(parts, []byte(u.source(a).Digest(a)))
	}
	return store.NameOf("", parts...)
}

// Compile makes the images of the units. If keep is not "", it leaves them in that
// directory, with the C and its headers, which it writes even if clang fails.
func Compile(c *clang.Compiler, units []*Unit, keep string) error {
	if err := keepSources(keep, units); err != nil {
		return fmt.Errorf("keeping the kernels' C: %w", err)
	}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, u := range units {
		for i := range u.Pack.Images {
			group.Go(func() (err error) {
				image := &u.Pack.Images[i]
				a := clang.Arch(image.Arch)
				image.Bytes, err = c.Compile(u.source(a), a)
				if err != nil {
					return fmt.Errorf("compiling the kernels of %s for %s: %w\n"+
						"-offload-keep=DIR shows their C, and -offload-arch=none builds without it", u.Path, a, err)
				}
				if keep == "" {
					return nil
				}
				return store.WriteFile(u.keptAs(keep, image.Arch+a.Extension()), image.Bytes)
			})
		}
	}
	return group.Wait()
}

func keepSources(dir string, units []*Unit) error {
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
	for _, u := range units {
		for _, image := range u.Pack.Images {
			a, name := clang.Arch(image.Arch), "native.c"
			if a.IsGPU() {
				name = "gpu.c"
			}
			failures = append(failures, store.WriteFile(u.keptAs(dir, name), []byte(u.source(a).Text)))
		}
	}
	return cmp.Or(failures...)
}

func (u *Unit) keptAs(dir, suffix string) string {
	if u.Test {
		suffix = "test." + suffix
	}
	return filepath.Join(dir, strings.ReplaceAll(u.Path, "/", "_")+"."+suffix)
}
