// Package kernel is the driver of the kernel compiler: it finds a program's kernels and compiles them to C.
//
// Its input is the program as the translator writes it in its Device style, in which directives call the kernel
// runtime. Each kernel is lowered to IR with all that it calls, the kernel runtime included, and is optimised
// once for each form: native code and GPUs. Clang then compiles the C.
//
// Read the files in this order:
//
//   - kernel.go: the entry point [Compile], and its results for each Go package.
//   - instance.go: finding each target directive, and each instantiation of a generic one.
//   - form.go: the sequence of passes for the native form and for the GPU form.
//   - compilation.go: the optimisation of the whole kernel.
//   - inline.go: which calls are inlined. dispatch.go turns indirect calls into direct ones.
//   - host.go: the dynamic types that the host's interface values may have. scope.go finds them in the program, and
//     importer.go compiles a library's kernel again for the types of a command or a test.
//   - refuse.go: the reasons why a kernel cannot be compiled, which are called refusals.
//   - arguments.go: the layout of the kernel's arguments.
//   - scratch.go: the memory that a kernel allocates. arena.go has its size on a GPU.
//   - hostloop.go: what keeps a parallel loop outside any target region from being compiled.
//   - debug.go: verifying and dumping the IR after each pass.
package kernel

import (
	"crypto/sha256"
	"fmt"
	"go/token"
	"go/types"
	"iter"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/emit"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
	"github.com/omptarget-go/omptarget/internal/compiler/lower"
)

// Options say what to compile.
type Options struct {
	Native, GPU bool
	// HostLoops adds native forms for the parallel loops outside target regions, as far as they agree with Go code.
	HostLoops bool
	// PreferGo refuses a native form whose deferred calls cannot run during a panic, so that the kernel stays Go
	// code. Otherwise the form is compiled, and its panics say that they have skipped those calls. It also becomes
	// [abi.Form.PrefersGo].
	PreferGo bool
	// FileName gives the name by which a panic cites a file.
	FileName func(string) string
	Debug    Debug
}

// A Package is a Go package, or its tests, that launches kernels or declares a variable that a kernel needs. A
// generic kernel belongs to the package that instantiates it.
type Package struct {
	Dir, Name, Path string
	Test            bool

	Kernels []abi.Kernel
	// Native and GPU are the C for those forms of its kernels, or "" if there are none.
	Native, GPU string
	// Provides has the names of the package's variables that kernels of any package need from the host.
	Provides []string
	// Borrows has the full names of the standard library's variables that the package's kernels need from the
	// host. The package provides those too.
	Borrows  []string
	Refusals []Refused

	native, gpu []compiledForm
	instances   []*instance
}

// A Refused says why one form of a kernel could not be compiled.
type Refused struct {
	Directive token.Position
	GPU       bool
	Position  token.Position
	Reason    string
	// Advice says what to change, or is empty.
	Advice string
}

// A Program is a type-checked program that has been translated in the Device style.
type Program struct {
	SSA     *ssa.Program
	Sources map[*types.Package]lower.Source
	// Own has the packages that may launch kernels or declare their variables, each with the
	// directory that the go command knows it by. A package's variant with tests stands for both.
	Own map[*ssa.Package]string
	// HostKernels has the reasons, for each directive whose kernel can only run as Go code on the host's own
	// memory. Such a kernel is refused without being compiled. The keys have no Offset.
	HostKernels map[token.Position][]Refusal
}

// A MissingError names the packages that kernels call, but that were loaded without their function bodies. The
// caller loads their source and compiles again.
type MissingError struct{ Paths []string }

func (e *MissingError) Error() string {
	return "kernels need the source of " + strings.Join(e.Paths, ", ")
}

// An InternalError is a panic of the compiler itself.
type InternalError struct {
	// Position is that of the kernel, or of the function in which kernels were being looked for.
	Position token.Position
	Cause    any
	Stack    []byte
}

func (e *InternalError) Error() string {
	return fmt.Sprintf("%v: internal error in the kernel compiler: %v\n"+
		"This is a fault of ompgo, not of your program. With -offload-arch=none the program builds, and its kernels run as Go code.\n"+
		"Please report it with this stack:\n%s", e.Position, e.Cause, e.Stack)
}

// Compile compiles a program's kernels, and returns them by Go package. If a kernel needs the source of more
// packages, it returns a [*MissingError] with those for which canLoad is true.
func Compile(p Program, o Options, canLoad func(path string) bool) (packages []*Package, err error) {
	c := compiler{Program: p, Options: o, canLoad: canLoad, plain: lower.New(p.SSA, p.Sources), unwinding: lower.New(p.SSA, p.Sources)}
	c.unwinding.Unwinds, c.surveys = true, map[surveyKey]*survey{}
	c.debugger.Debug = o.Debug
	c.plain.AfterPass, c.unwinding.AfterPass = c.debugger.afterLowering, c.debugger.afterLowering
	defer c.debugger.flush()
	defer func() {
		if cause := recover(); cause != nil {
			packages, err = nil, &InternalError{Position: c.at, Cause: cause, Stack: debug.Stack()}
		}
	}()
	c.findInstances()
	for _, pkg := range c.packages {
		pkg.instances = slices.DeleteFunc(pkg.instances, func(inst *instance) bool {
			if inst.HostLoop {
				return !c.HostLoops || !c.compileHostLoop(pkg, inst)
			}
			c.compile(pkg, inst)
			return false
		})
	}
	c.packages = slices.DeleteFunc(c.packages, func(pkg *Package) bool { return len(pkg.instances) == 0 })
	c.compileForImporters()
	if missing := slices.DeleteFunc(c.missing, func(path string) bool { return !canLoad(path) }); len(missing) > 0 {
		c.debugger.dumped.Reset()
		return nil, &MissingError{missing}
	}
	for _, pkg := range slices.Clone(c.packages) {
		c.provide(pkg)
		if pkg.native != nil {
			pkg.Native = emit.Source(c.toEmit(pkg.native), false, o.FileName)
		}
		if pkg.gpu != nil {
			pkg.GPU = emit.Source(c.toEmit(pkg.gpu), true, o.FileName)
		}
		for _, inst := range pkg.instances {
			pkg.Kernels = append(pkg.Kernels, inst.Kernel)
		}
	}
	return c.packages, nil
}

type compiler struct {
	Program
	Options
	plain, unwinding *lower.Program // see compileForm
	debugger         debugger
	packages         []*Package
	at               token.Position // what is being compiled, for an [InternalError]
	canLoad          func(path string) bool
	missing          []string // the packages whose source might lift a refusal
	surveys          map[surveyKey]*survey
}

// A compiledForm is one form of the kernel at a directive, ready for the emitter.
type compiledForm struct {
	emit.Kernel
	directive token.Position
}

// toEmit yields the forms, and keeps track of which one the emitter is working on.
func (c *compiler) toEmit(forms []compiledForm) iter.Seq[emit.Kernel] {
	return func(yield func(emit.Kernel) bool) {
		for _, form := range forms {
			c.at = form.directive
			if !yield(form.Kernel) {
				return
			}
		}
	}
}

// packageOf returns the Package that owns the declaration at pos: pkg itself, or its tests.
func (c *compiler) packageOf(pkg *ssa.Package, pos token.Pos) *Package {
	found := Package{Dir: c.Own[pkg], Name: pkg.Pkg.Name(), Path: pkg.Pkg.Path(), Test: c.isInTest(pos)}
	i := slices.IndexFunc(c.packages, func(other *Package) bool { return other.Path == found.Path && other.Test == found.Test })
	if i < 0 {
		c.packages = append(c.packages, &found)
		return &found
	}
	return c.packages[i]
}

// compile compiles the requested forms of one instance, and describes them in it.
func (c *compiler) compile(pkg *Package, inst *instance) {
	k := &inst.Kernel
	c.at = inst.directive
	if reasons := c.HostKernels[inst.directive]; reasons != nil {
		c.skip(pkg, k, inst, reasons)
		return
	}
	c.debugger.kernel = inst
	// The symbol must be unique in the whole program, because a GPU stand-in links all kernels into one library.
	digest := sha256.Sum256(fmt.Append(nil, pkg.Path, pkg.Test, k.Package, k.File, k.Line, k.Column, k.TypeArgs))
	symbol := fmt.Sprintf("omp_%s_l%d_%x", identifier(strings.TrimSuffix(k.File, ".go")), k.Line, digest[:4])

	form := func(form *abi.Form, gpu bool, list *[]compiledForm) {
		compiled, refusals := c.compileForm(inst, form, gpu)
		if inst.ambiguous {
			refusals = []*Refusal{{Reason: "it is instantiated with two types of the same name, which the runtime cannot tell apart"}}
		}
		if refusals == nil {
			form.Symbol, *list = symbol, append(*list, compiledForm{compiled, inst.directive})
			return
		}
		first := refusals[0]
		if !first.Position.IsValid() {
			first.Position = inst.directive
		}
		*form = abi.Form{Refusal: first.String()}
		pkg.Refusals = append(pkg.Refusals, Refused{inst.directive, gpu, first.Position, first.Reason, ""})
	}
	if c.Native {
		form(&k.Native, false, &pkg.native)
	}
	if c.GPU && !inst.HostLoop && !(c.Native && slices.ContainsFunc(c.missing, c.canLoad)) { // If source is missing, one form is enough to find out which.
		form(&k.GPU, true, &pkg.gpu)
	}
}

// compileForm compiles one form of a kernel. Unwinding has a price, so it first compiles the kernel without, and
// again with it only if a defer statement is left. The second attempt may be refused for code that only a panic
// reaches. The first then stands, unless Go code can take its place.
func (c *compiler) compileForm(inst *instance, form *abi.Form, gpu bool) (emit.Kernel, []*Refusal) {
	attempt := func(p *lower.Program) (k emit.Kernel, refusals []*Refusal, skipsDeferred bool) {
		r := roots{paramsSize: int64(inst.ParamsSize), debugger: &c.debugger, preferGo: c.PreferGo, canLoad: c.canLoad, isHostLoop: inst.HostLoop,
			host:     &hostValues{program: p, scope: inst.scope, params: inst.params, admitsNone: inst.HostLoop, dropped: map[int64]*Refusal{}},
			withRole: func(role intrinsic.Role) *ir.Func { return p.Func(p.WithRole(role)) },
			main:     p.Root(inst.main, inst.directive, inst.body), jobs: p.Root(p.WithRole(intrinsic.Jobs), inst.directive)}
		if gpu {
			k, refusals = r.gpu(form)
		} else {
			k, refusals = r.native(form)
		}
		for _, r := range refusals {
			c.need(r.missing)
		}
		if refusals == nil {
			inst.hostTypes = append(inst.hostTypes, r.host.used...)
		}
		return k, refusals, r.skipsDeferred
	}
	plain, refusals, skipsDeferred := attempt(c.plain)
	if !skipsDeferred {
		return plain, refusals
	}
	plainForm := *form
	*form = abi.Form{}
	unwinding, refusals, _ := attempt(c.unwinding)
	if refusals == nil || (c.PreferGo || inst.HostLoop) && !gpu {
		return unwinding, refusals
	}
	*form = plainForm
	if !refusals[0].Position.IsValid() {
		refusals[0].Position = inst.directive
	}
	form.SkipsDeferred = refusals[0].String()
	return plain, nil
}

// skip refuses the requested forms of one instance for all of the reasons.
func (c *compiler) skip(pkg *Package, k *abi.Kernel, inst *instance, reasons []Refusal) {
	refuse := func(form *abi.Form, gpu bool) {
		*form = abi.Form{Refusal: reasons[0].String()}
		for _, r := range reasons {
			pkg.Refusals = append(pkg.Refusals, Refused{inst.directive, gpu, r.Position, r.Reason, r.Advice})
		}
	}
	if c.Native {
		refuse(&k.Native, false)
	}
	if c.GPU {
		refuse(&k.GPU, true)
	}
}

// identifier keeps the ASCII letters and digits of a name.
func identifier(name string) string {
	return strings.Join(strings.FieldsFunc(name, func(r rune) bool {
		return !('a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9')
	}), "_")
}

// provide adds each variable that user's kernels need to the Provides of the package that declares it.
func (c *compiler) provide(user *Package) {
	for _, k := range user.instances {
		for _, v := range slices.Concat(k.Native.Variables, k.GPU.Variables) {
			if v.Kind == abi.Tags {
				continue
			}
			dot := strings.LastIndex(v.Name, ".")
			isOwn := false
			for pkg := range c.Own {
				if g := pkg.Var(v.Name[dot+1:]); g != nil && pkg.Pkg.Path() == v.Name[:dot] {
					intern(&c.packageOf(pkg, g.Pos()).Provides, g.Name())
					isOwn = true
				}
			}
			if !isOwn {
				intern(&user.Borrows, v.Name)
			}
		}
	}
}
