// Package lower translates Go functions from the form of package ssa to that of package ir.
//
// A function is lowered when a kernel first needs it. Lowering splits each Go value into scalars, and makes
// Go's rules explicit: nil and bounds checks, shifts, division and conversions. An operation that no kernel can
// do, such as using a map, becomes an [ir.Unsupported] value, which is an error only if it survives the
// optimiser.
//
// Read the files in this order:
//
//   - program.go: the entry point [Program.Func], and tags, the small integers that identify a function or a
//     dynamic type at run time.
//   - repr.go: how a Go value is split into scalar parts, or kept in memory if it is "large".
//   - function.go: the walk over a function's blocks and instructions.
//   - arithmetic.go, memory.go, allocate.go, call.go, builtin.go, defer.go, closure.go and interface.go: the instructions, by kind.
//   - host.go: printing, and the other calls that native code passes on to the host.
//   - typename.go: the names of types, as the runtime has them.
//   - hostfunc.go: the functions that the host's func values may hold.
//   - panic.go: how a panic reports its message without building it.
//   - constant.go and variable.go: constants, and the package variables that can be compiled in as constants.
//   - order.go: the order of evaluation within a statement. unevaluated.go has what is not evaluated at all.
//   - intrinsic.go and runtime.go: the functions of the standard library and of the kernel runtime that the
//     compiler implements itself.
package lower

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// RuntimePath is the import path of the kernel runtime.
const (
	module      = "github.com/omptarget-go/omptarget"
	RuntimePath = module + "/internal/compiler/kernelrt"
)

// A Source is what is known of a package whose functions have been type-checked.
type Source struct {
	Files []*ast.File
	Info  *types.Info
	// Library is set for the standard library and the runtime.
	Library bool
	// Portable says that Files are the pure Go version of a package that the host builds with assembly.
	Portable bool
	// Foreign are the variables that assembly or a go:linkname directive names, and so may change.
	Foreign []*types.Var
}

// A Program lowers the functions of one ssa.Program, which instantiates generics.
type Program struct {
	ssa     *ssa.Program
	sources map[*types.Package]Source
	// AfterPass becomes the field of that name of each function.
	AfterPass func(ir.Pass, *ir.Func)
	// Unwinds makes deferred calls run during a panic. Without it, each defer statement is marked with
	// [intrinsic.Defers]. It must not change once a function has been lowered.
	Unwinds bool

	funcs     map[version]*ir.Func
	reprs     typeutil.Map // to *repr
	strings   map[string]*ir.Data
	closures  map[*ssa.Function]*ir.Value
	variables map[*ssa.Global]*ir.Variable
	analysed  map[*types.Package]*effects.Variables
	roles     map[intrinsic.Role]*ssa.Function

	// A tag is an index into tagged, plus 1.
	tagged   []tagged
	funcTags map[version]int64
	typeTags typeutil.Map // to int64

	canonicals typeutil.Map // to types.Type
	answers    map[answerKey]*ir.Func
}

// tagged is what a tag identifies: a function, or else a dynamic type.
type tagged struct {
	version
	typ types.Type
}

// New returns a Program. The functions of a package that is missing from sources cannot be lowered.
func New(program *ssa.Program, sources map[*types.Package]Source) *Program {
	return &Program{ssa: program, sources: sources, funcs: map[version]*ir.Func{}, strings: map[string]*ir.Data{},
		closures: map[*ssa.Function]*ir.Value{}, variables: map[*ssa.Global]*ir.Variable{},
		analysed: map[*types.Package]*effects.Variables{}, funcTags: map[version]int64{}, answers: map[answerKey]*ir.Func{}}
}

// packageOf returns the package that declares fn, or nil for a wrapper.
func packageOf(fn *ssa.Function) *ssa.Package {
	for fn.Parent() != nil {
		fn = fn.Parent()
	}
	if fn.Origin() != nil {
		fn = fn.Origin()
	}
	return fn.Pkg
}

// Functions returns the functions and methods that a package declares, in source order.
func Functions(pkg *ssa.Package) (list []*ssa.Function) {
	for _, member := range pkg.Members {
		switch m := member.(type) {
		case *ssa.Function:
			list = append(list, m)
		case *ssa.Type:
			if named, ok := m.Type().(*types.Named); ok {
				for method := range named.Methods() {
					list = append(list, pkg.Prog.FuncValue(method))
				}
			}
		}
	}
	slices.SortFunc(list, func(a, b *ssa.Function) int { return cmp.Compare(a.Pos(), b.Pos()) })
	return list
}

// nameOf returns the path of fn's package and its name, without type arguments.
func nameOf(fn *ssa.Function) (path, name string) {
	if fn.Origin() != nil {
		fn = fn.Origin()
	}
	if pkg := packageOf(fn); pkg != nil {
		return pkg.Pkg.Path(), fn.RelString(pkg.Pkg)
	}
	return "", fn.Name()
}

// Func returns the IR function for fn, whose body is lowered on first use. Its parameters are the closure, then
// an address for each large result, and then the parts of fn's receiver and parameters.
func (p *Program) Func(fn *ssa.Function) *ir.Func { return p.funcFor(version{fn: fn}) }

// A version is one of the IR functions for a Go function.
type version struct {
	fn *ssa.Function
	manner
	// madeByHost says that the function is a literal, and that its closure has the host's layout.
	madeByHost bool
}

// A manner is what a call asks of the version of its callee.
type manner struct {
	// Only a deferred call that a panic makes may recover, so that runs a version of its own, whose last parameter
	// is the address of a flag: see [function.recover].
	duringPanic bool
	// errorsUnread says that the caller at most compares the errors among the results with nil.
	errorsUnread bool
}

func (p *Program) funcFor(v version) *ir.Func {
	if f := p.funcs[v]; f != nil {
		return f
	}
	fn := v.fn
	path, name := nameOf(fn)
	f := &ir.Func{Name: strings.TrimPrefix(name, "omp_"), Params: []ir.Type{ir.Ptr}, Library: true,
		Runtime: path == RuntimePath, Role: RoleOf(fn), Anonymous: strings.Contains(name, "$")} // go/ssa's mark of literals and wrappers
	if pkg := packageOf(fn); pkg != nil {
		source, known := p.sources[pkg.Pkg]
		f.Name, f.Library = pkg.Pkg.Name()+"."+f.Name, source.Library || !known
		f.Substitute = source.Portable && !matchesAssembly(path, name)
	}
	for result := range fn.Signature.Results().Variables() {
		if p.reprOf(result.Type()).large {
			f.Params = append(f.Params, ir.Ptr)
		}
	}
	for _, t := range parameterTypes(fn.Signature) {
		f.Params = append(f.Params, p.reprOf(t).types()...)
	}
	if v.duringPanic {
		f.Params = append(f.Params, ir.Ptr)
	}
	f.Results = p.resultTypes(fn.Signature)
	f.AfterPass = p.AfterPass
	f.Lower = func() { p.lower(v, f) }
	p.funcs[v] = f
	return f
}

// matchesAssembly reports whether a function of a package with assembly is known to have the same results either way,
// and to be no slower in a kernel.
func matchesAssembly(path, name string) bool {
	return path == "sync/atomic" || path == "math" && name != "Exp" && name != "Log"
}

func parameterTypes(sig *types.Signature) (list []types.Type) {
	if sig.Recv() != nil {
		list = append(list, sig.Recv().Type())
	}
	for v := range sig.Params().Variables() {
		list = append(list, v.Type())
	}
	return list
}

func (p *Program) resultTypes(sig *types.Signature) (list []ir.Type) {
	for result := range sig.Results().Variables() {
		if s := p.reprOf(result.Type()); !s.large {
			list = append(list, s.types()...)
		}
	}
	return list
}

// Root returns an entry point: a function without parameters that calls fn with args as func values.
func (p *Program) Root(fn *ssa.Function, at token.Position, args ...*ssa.Function) *ir.Func {
	root := &ir.Func{Name: "the kernel"}
	values := []*ir.Value{null}
	for _, arg := range args {
		values = append(values, p.closure(arg))
	}
	root.NewBlock().Append(&ir.Value{Op: ir.Call, Args: values, Aux: p.Func(fn), Site: &ir.Site{Position: at, Func: root}})
	return root
}

func tag(n int64) *ir.Value { return &ir.Value{Op: ir.Tag, Type: ir.I64, Int: n} }

func (p *Program) tagOfFunc(fn *ssa.Function) *ir.Value { return tag(p.tagOfVersion(version{fn: fn})) }

func (p *Program) tagOfVersion(v version) int64 {
	if p.funcTags[v] == 0 {
		p.tagged = append(p.tagged, tagged{version: v})
		p.funcTags[v] = int64(len(p.tagged))
	}
	return p.funcTags[v]
}

// TagOfType returns the tag of a dynamic type.
func (p *Program) TagOfType(t types.Type) int64 {
	if p.typeTags.At(t) == nil {
		p.tagged = append(p.tagged, tagged{typ: t})
		p.typeTags.Set(t, int64(len(p.tagged)))
	}
	return p.typeTags.At(t).(int64)
}
