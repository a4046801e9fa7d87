package kernel

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/compiler/lower"
)

// A library cannot know the types that its importers convert to its interfaces, nor their funcs. So a command, or a package's tests,
// gets its own copy of a kernel if it brings more candidates for the host's values. The runtime prefers that copy. The
// library's pack stays the same whoever imports it, and no pack needs code that its program may lack.

// compileForImporters adds those copies.
func (c *compiler) compileForImporters() {
	var dynamic []*instance
	for _, pkg := range c.packages {
		for _, inst := range pkg.instances {
			if inst.hostTypes != nil {
				dynamic = append(dynamic, inst)
			}
		}
	}
	if dynamic == nil {
		return
	}
	for _, pkg := range slices.SortedFunc(maps.Keys(c.Own), func(a, b *ssa.Package) int { return cmp.Compare(a.Pkg.Path(), b.Pkg.Path()) }) {
		for _, tests := range []bool{false, true} {
			files := c.Sources[pkg.Pkg].Files
			i := slices.IndexFunc(files, func(f *ast.File) bool { return c.isInTest(f.Pos()) == tests })
			if i < 0 || !tests && pkg.Pkg.Name() != "main" {
				continue
			}
			s := &scope{compiler: c, root: pkg.Pkg, tests: tests}
			for _, inst := range dynamic {
				if copied := s.copyOf(inst); copied != nil {
					c.addCopy(c.packageOf(pkg, files[i].Pos()), copied)
				}
			}
		}
	}
}

// copyOf returns an instance as the scope's program has it, or nil if the program lacks it or adds nothing to it.
func (s *scope) copyOf(inst *instance) (copied *instance) {
	home := inst.scope
	i := slices.IndexFunc(s.ownPackages(), func(pkg *types.Package) bool { return pkg.Path() == home.root.Path() })
	if i < 0 || i == 0 && s.tests == home.tests || home.tests && !s.tests || !s.mayAddTo(inst) {
		return nil
	}
	// The program may import another variant of the package, whose types are not identical.
	s.search(s.SSA.Package(s.ownPackages()[i]), func(_ token.Pos, other *instance) {
		if other.directive == inst.directive && other.TypeArgs == inst.TypeArgs {
			copied = other
			copied.scope, copied.ambiguous = s, inst.ambiguous
		}
	})
	return copied
}

// mayAddTo reports whether the scope may have a candidate that an instance was not compiled for. It goes by names,
// which are the same in all variants of a package.
func (s *scope) mayAddTo(inst *instance) bool {
	known := map[string]bool{}
	for _, c := range slices.Concat(inst.Native.Types, inst.GPU.Types, inst.Native.Funcs, inst.GPU.Funcs) {
		known[c.Name] = true
	}
	interfaces := slices.DeleteFunc(slices.Clone(inst.hostTypes), func(t types.Type) bool { return !types.IsInterface(t) })
	isNewFunc := func(fn *lower.HostFunc) bool {
		static := lower.StaticType(fn.Signature())
		return !known[fn.Names[0]] && slices.ContainsFunc(inst.hostTypes, func(t types.Type) bool { return lower.StaticType(t) == static })
	}
	isNew := func(t types.Type) bool {
		hasMethodsOf := func(iface types.Type) bool {
			return !slices.ContainsFunc(slices.Collect(iface.Underlying().(*types.Interface).Methods()), func(m *types.Func) bool {
				return s.SSA.MethodSets.MethodSet(t).Lookup(m.Pkg(), m.Name()) == nil
			})
		}
		return slices.ContainsFunc(interfaces, hasMethodsOf) && !known[lower.TypeNames(t)[0]]
	}
	for _, pkg := range s.ownPackages() {
		if slices.ContainsFunc(inst.scope.ownPackages(), func(other *types.Package) bool { return other.Path() == pkg.Path() }) && s.tests == inst.scope.tests {
			continue
		}
		if slices.ContainsFunc(s.survey(pkg).funcs, isNewFunc) || slices.ContainsFunc(s.survey(pkg).dynamic, isNew) ||
			s.Sources[pkg].Info == nil && slices.ContainsFunc(declaredTypes(pkg), isNew) {
			return true
		}
		for _, o := range s.survey(pkg).imported {
			if slices.ContainsFunc(interfaces, func(iface types.Type) bool {
				methods := iface.Underlying().(*types.Interface)
				return !methods.Empty() && yields(o.Type(), methods) && !slices.Contains(homesOf(iface), o.Pkg())
			}) {
				return true
			}
		}
	}
	return false
}

// addCopy compiles a copy into a package. If a form is refused, the original is left to serve.
func (c *compiler) addCopy(pkg *Package, copied *instance) {
	refusals := pkg.Refusals
	c.compile(pkg, copied)
	pkg.instances, pkg.Refusals = append(pkg.instances, copied), refusals
}
