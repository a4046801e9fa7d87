package kernel

import (
	"cmp"
	"go/constant"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/lower"
)

// An instance is a target directive or a host loop with one list of type arguments. Each instance becomes a kernel.
type instance struct {
	abi.Kernel
	directive  token.Position
	main, body *ssa.Function // the instantiation of kernelrt.Main, and the directive's body
	params     types.Type    // the struct of its parameters
	ambiguous  bool          // another instance has different type arguments with the same names

	scope     *scope       // where the candidates for the host's values are found
	hostTypes []types.Type // the host's types that its forms use, once they are compiled
}

// findInstances finds the kernels of the program's own packages.
func (c *compiler) findInstances() {
	var packages []*ssa.Package
	for pkg := range c.Own {
		if c.Sources[pkg.Pkg].Info != nil {
			packages = append(packages, pkg)
		}
	}
	slices.SortFunc(packages, func(a, b *ssa.Package) int { return cmp.Compare(a.Pkg.Path(), b.Pkg.Path()) })
	for _, pkg := range packages {
		scopes := map[bool]*scope{}
		c.search(pkg, func(from token.Pos, in *instance) {
			owner := c.packageOf(pkg, from)
			in.scope = cmp.Or(scopes[owner.Test], &scope{compiler: c, root: pkg.Pkg, tests: owner.Test})
			scopes[owner.Test] = in.scope
			c.add(owner, in)
		})
	}
}

// search reports the kernels of a package. It starts at each function that is not generic, and follows the function
// literals and the instantiations of generic functions that it refers to. from is a position in the function where it
// began, which decides whether the kernel belongs to the package or to its tests.
func (c *compiler) search(pkg *ssa.Package, found func(from token.Pos, in *instance)) {
	seen := map[*ssa.Function]bool{}
	for _, fn := range lower.Functions(pkg) {
		if fn.Pos().IsValid() {
			c.at = c.SSA.Fset.Position(fn.Pos())
		}
		pkg.Build() // Only the first call does anything.
		if fn.TypeParams() != nil {
			continue
		}
		from := fn.Pos()
		c.walk(fn, seen, func(instr ssa.Instruction) {
			if instr.Parent() == fn { // A package's initialiser has code from all its files.
				from = cmp.Or(fn.Pos(), instr.Pos())
			}
			if call, ok := instr.(*ssa.Call); ok && isKernel(call) {
				found(cmp.Or(from, call.Parent().Pos()), c.instanceOf(call))
			}
		})
	}
}

func isKernel(call *ssa.Call) bool {
	role := lower.RoleOf(call.Call.StaticCallee())
	return role == intrinsic.Kernel || role == intrinsic.HostLoop
}

// walk visits the instructions of fn, and of the literals and instantiations that it refers to, but for
// the bodies of kernels.
func (c *compiler) walk(fn *ssa.Function, seen map[*ssa.Function]bool, visit func(ssa.Instruction)) {
	if fn == nil || seen[fn] {
		return
	}
	seen[fn] = true
	for _, b := range fn.Blocks {
		for _, instr := range b.Instrs {
			visit(instr)
			if call, ok := instr.(*ssa.Call); ok && isKernel(call) {
				continue
			}
			if box, ok := instr.(*ssa.MakeInterface); ok { // The methods of a generic type may be called through the interface.
				for method := range c.SSA.MethodSets.MethodSet(box.X.Type()).Methods() {
					if method.Obj().(*types.Func).Origin() != method.Obj() {
						c.walk(c.SSA.MethodValue(method), seen, visit)
					}
				}
			}
			for _, operand := range instr.Operands(nil) {
				if named, ok := (*operand).(*ssa.Function); ok && (named.Parent() != nil || named.Pkg == nil) {
					c.walk(named, seen, visit)
				}
			}
		}
	}
}

// instanceOf returns the kernel that a call of outline.Kernel declares.
func (c *compiler) instanceOf(call *ssa.Call) *instance {
	outline, args := call.Call.StaticCallee(), call.Call.Args
	number := func(i int) int { return int(args[i].(*ssa.Const).Int64()) }
	params, outer := outline.TypeArgs()[0], call.Parent()
	for outer.Parent() != nil {
		outer = outer.Parent()
	}
	in := &instance{params: params, body: args[3].(*ssa.Function), Kernel: abi.Kernel{Package: cmp.Or(outer.Origin(), outer).Pkg.Pkg.Path(),
		File: constant.StringVal(args[0].(*ssa.Const).Value), Line: number(1), Column: number(2), ParamsSize: uintptr(lower.Sizeof(params))}}
	in.HostLoop = lower.RoleOf(outline) == intrinsic.HostLoop
	var typeArgs []string
	for _, t := range outer.TypeArgs() {
		typeArgs = append(typeArgs, lower.RuntimeName(t))
	}
	in.TypeArgs = abi.TypeArgs("[" + strings.Join(typeArgs, ",") + "]")
	in.directive = token.Position{Filename: filepath.Join(filepath.Dir(c.SSA.Fset.Position(call.Pos()).Filename), in.File), Line: in.Line, Column: in.Column}
	for _, instr := range outline.Blocks[0].Instrs {
		if main, ok := instr.(*ssa.Call); ok {
			in.main = main.Call.StaticCallee()
		}
	}
	return in
}

// add adds an instance to owner.
func (c *compiler) add(owner *Package, in *instance) {
	isSameKernel := func(other *instance) bool { return other.directive == in.directive && other.TypeArgs == in.TypeArgs }
	for _, pkg := range c.packages {
		for _, other := range pkg.instances {
			if isSameKernel(other) && !slices.EqualFunc(other.body.TypeArgs(), in.body.TypeArgs(), c.isSameType) {
				other.ambiguous, in.ambiguous = true, true
			}
		}
	}
	if !slices.ContainsFunc(owner.instances, isSameKernel) { // The translator may clone a function, which repeats its kernels.
		owner.instances = append(owner.instances, in)
	}
}

// isSameType is types.Identical, except that a named type is the same in a package and in its test variant.
func (c *compiler) isSameType(a, b types.Type) bool {
	describe := func(t types.Type) string {
		if named, ok := types.Unalias(t).(*types.Named); ok {
			return c.SSA.Fset.Position(named.Obj().Pos()).String() + named.String()
		}
		return ""
	}
	return types.Identical(a, b) || describe(a) != "" && describe(a) == describe(b)
}
