// Package kernel compiles the kernels of a program to C.
//
// It reads the program as the translator writes it in its Device style. Each kernel is lowered
// with all that it calls, package kernelrt included, and optimised once for native code and once
// for GPUs. Clang does the rest.
package kernel

import (
	"crypto/sha256"
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/emit"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/lower"
)

// Options say what to compile.
type Options struct {
	Native, GPU bool
	// FileName gives the name by which a panic cites a file.
	FileName func(string) string
}

// A Package is a Go package, or its tests, that launches kernels or declares a variable that one
// needs. A generic kernel belongs to whoever instantiates it.
type Package struct {
	Dir, Name, Path string
	Test            bool

	Kernels []abi.Kernel
	// Native and GPU are the C for those forms of its kernels, or "" if there are none.
	Native, GPU string
	// Provides has the names of its variables that kernels need.
	Provides []string
	Refusals []Refused

	native, gpu []emit.Kernel
	instances   []*instance
}

// Refused is why a kernel lacks a form.
type Refused struct {
	Directive token.Position
	GPU       bool
	Position  token.Position
	Reason    string
}

// A Program is a program in the Device style.
type Program struct {
	SSA     *ssa.Program
	Sources map[*types.Package]lower.Source
	// Own has the packages that may launch kernels or declare their variables, each with the
	// directory that the go command knows it by. A package's variant with tests stands for both.
	Own map[*ssa.Package]string
}

// A MissingError names packages whose functions must be type-checked for the kernels' sake.
type MissingError struct{ Paths []string }

func (e *MissingError) Error() string {
	return "kernels need the source of " + strings.Join(e.Paths, ", ")
}

// Compile returns the homes of a program's kernels. canLoad says whether it may ask for the
// source of a package, by a [*MissingError].
func Compile(p Program, o Options, canLoad func(path string) bool) ([]*Package, error) {
	c := compiler{Program: p, Options: o, lowered: lower.New(p.SSA, p.Sources)}
	c.findInstances()
	for _, home := range c.packages {
		home.Kernels = make([]abi.Kernel, len(home.instances))
		for i, in := range home.instances {
			c.compile(home, &home.Kernels[i], in)
		}
	}
	if missing := slices.DeleteFunc(c.missing, func(path string) bool { return !canLoad(path) }); len(missing) > 0 {
		return nil, &MissingError{missing}
	}
	for _, home := range slices.Clone(c.packages) {
		c.provide(home)
		if home.native != nil {
			home.Native = emit.Source(home.native, false, o.FileName)
		}
		if home.gpu != nil {
			home.GPU = emit.Source(home.gpu, true, o.FileName)
		}
	}
	return c.packages, nil
}

type compiler struct {
	Program
	Options
	lowered  *lower.Program
	packages []*Package
	missing  []string
}

// packageOf returns the home of what a package declares at a position.
func (c *compiler) packageOf(pkg *ssa.Package, pos token.Pos) *Package {
	h := Package{Dir: c.Own[pkg], Name: pkg.Pkg.Name(), Path: pkg.Pkg.Path(), Test: strings.HasSuffix(c.SSA.Fset.PositionFor(pos, false).Filename, "_test.go")}
	i := slices.IndexFunc(c.packages, func(other *Package) bool { return other.Path == h.Path && other.Test == h.Test })
	if i < 0 {
		i, c.packages = len(c.packages), append(c.packages, &h)
	}
	return c.packages[i]
}

func (c *compiler) compile(home *Package, k *abi.Kernel, in *instance) {
	*k = in.Kernel
	r := roots{paramsSize: int64(k.ParamsSize),
		main: c.lowered.Root(in.main, in.directive, in.body), jobs: c.lowered.Root(c.lowered.WithRole(intrinsic.Jobs), in.directive)}
	// A stand-in for a GPU has the kernels of a whole program in one library.
	digest := sha256.Sum256(fmt.Append(nil, home.Path, home.Test, k.Package, k.File, k.Line, k.Column, k.TypeArgs))
	symbol := fmt.Sprintf("omp_%s_l%d_%x", identifier(strings.TrimSuffix(k.File, ".go")), k.Line, digest[:4])

	form := func(form *abi.Form, gpu bool, list *[]emit.Kernel, compile func(*abi.Form) (emit.Kernel, []*Refusal)) {
		compiled, refusals := compile(form)
		if in.ambiguous {
			refusals = []*Refusal{{Reason: "it is instantiated with two types of the same name, which the runtime cannot tell apart"}}
		}
		if refusals == nil {
			form.Symbol, *list = symbol, append(*list, compiled)
			return
		}
		first := refusals[0]
		if !first.Position.IsValid() {
			first.Position = in.directive
		}
		*form = abi.Form{Refusal: first.String()}
		home.Refusals = append(home.Refusals, Refused{in.directive, gpu, first.Position, first.Reason})
		for _, r := range refusals {
			if r.missing != "" {
				intern(&c.missing, r.missing)
			}
		}
	}
	if c.Native {
		form(&k.Native, false, &home.native, r.native)
	}
	if c.GPU {
		form(&k.GPU, true, &home.gpu, r.gpu)
	}
}

// identifier keeps the ASCII letters and digits of a name.
func identifier(name string) string {
	return strings.Join(strings.FieldsFunc(name, func(r rune) bool {
		return !('a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9')
	}), "_")
}

// provide has the variables that a home's kernels need provided by their own homes.
func (c *compiler) provide(user *Package) {
	for _, k := range user.Kernels {
		for _, v := range slices.Concat(k.Native.Variables, k.GPU.Variables) {
			dot := strings.LastIndex(v.Name, ".")
			for pkg := range c.Own {
				if g := pkg.Var(v.Name[dot+1:]); g != nil && pkg.Pkg.Path() == v.Name[:dot] {
					intern(&c.packageOf(pkg, g.Pos()).Provides, g.Name())
				}
			}
		}
	}
}
