package kernel

import (
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/omptarget-go/omptarget/internal/compiler/lower"
)

// A scope is the code that is searched for the dynamic types and functions of the host's values: the package that holds a compiled
// kernel, and all that it imports. Any program with that kernel has all of this code.
type scope struct {
	*compiler
	root  *types.Package
	tests bool

	packages []*types.Package // those that are not libraries, once they have been listed
}

func (c *compiler) isInTest(pos token.Pos) bool {
	return strings.HasSuffix(c.SSA.Fset.PositionFor(pos, false).Filename, "_test.go")
}

// need asks for the source of a package, unless path is "".
func (c *compiler) need(path string) {
	if path != "" {
		intern(&c.missing, path)
	}
}

// ownPackages returns the packages of the scope, without the standard library and the runtime.
func (s *scope) ownPackages() []*types.Package {
	if s.packages != nil {
		return s.packages
	}
	isOwn := map[string]bool{}
	for pkg := range s.Own {
		isOwn[pkg.Pkg.Path()] = true
	}
	s.packages = []*types.Package{s.root}
	for i := 0; i < len(s.packages); i++ {
		for _, imported := range s.imports(s.packages[i]) {
			if isOwn[imported.Path()] {
				intern(&s.packages, imported)
			}
		}
	}
	return s.packages
}

func (s *scope) imports(pkg *types.Package) (list []*types.Package) {
	source := s.Sources[pkg]
	if source.Info == nil {
		return pkg.Imports()
	}
	for _, file := range source.Files {
		for _, spec := range file.Imports {
			if name := source.Info.PkgNameOf(spec); name != nil && (s.tests || !s.isInTest(file.Pos())) {
				list = append(list, name.Imported())
			}
		}
	}
	return list
}

// dynamicTypes returns the types that the host's values of an interface type are expected to have, sorted by name.
// Those are the types that implement it, and that the scope converts to any interface or asserts. The source of a
// library is searched only if the interface's declaration mentions it, or if the scope gets such a value from it. The
// former kind also contributes all its exported types, since code that is never searched may convert those.
func (s *scope) dynamicTypes(iface types.Type) []types.Type {
	methods, homes := iface.Underlying().(*types.Interface), homesOf(iface)
	searched := slices.Clone(homes)
	if types.Implements(iface, types.Universe.Lookup("error").Type().Underlying().(*types.Interface)) { // Most libraries get their errors from there.
		intern(&searched, s.SSA.ImportedPackage("errors").Pkg)
	}
	var found typeutil.Map
	add := func(list []types.Type) {
		for _, t := range list {
			if types.Implements(t, methods) && (s.tests || !s.isInTest(declarationOf(t))) {
				found.Set(t, true)
			}
		}
	}
	for _, pkg := range s.ownPackages() {
		if s.Sources[pkg].Info != nil || !methods.Empty() && slices.ContainsFunc(declaredTypes(pkg), func(t types.Type) bool { return types.Implements(t, methods) }) {
			intern(&searched, pkg)
		}
		for _, o := range s.survey(pkg).imported {
			if !methods.Empty() && yields(o.Type(), methods) {
				intern(&searched, o.Pkg())
			}
		}
	}
	for _, pkg := range searched {
		if s.Sources[pkg].Info == nil {
			s.need(pkg.Path())
		}
		add(s.survey(pkg).dynamic)
	}
	for _, pkg := range homes {
		add(slices.DeleteFunc(declaredTypes(pkg), func(t types.Type) bool { return !namedIn(t).Obj().Exported() }))
	}
	list := found.Keys()
	slices.SortFunc(list, func(a, b types.Type) int { return strings.Compare(lower.TypeNames(a)[0], lower.TypeNames(b)[0]) })
	return list
}

// funcs returns the functions that the host's values of a func type are expected to hold, sorted by name. Those are the
// ones of that signature which the scope uses as values.
func (s *scope) funcs(static types.Type) (list []*lower.HostFunc) {
	for _, pkg := range s.ownPackages() {
		for _, fn := range s.survey(pkg).funcs {
			if types.IdenticalIgnoreTags(fn.Signature(), static.Underlying()) && !slices.ContainsFunc(list, fn.IsSame) {
				list = append(list, fn)
			}
		}
	}
	slices.SortStableFunc(list, func(a, b *lower.HostFunc) int { return strings.Compare(a.Names[0], b.Names[0]) })
	return list
}

// homesOf returns the packages that declare an interface's methods, and the types of their results.
func homesOf(iface types.Type) (homes []*types.Package) {
	for m := range iface.Underlying().(*types.Interface).Methods() {
		intern(&homes, m.Pkg())
		for result := range m.Signature().Results().Variables() {
			if named := namedIn(result.Type()); named != nil {
				intern(&homes, named.Obj().Pkg())
			}
		}
	}
	return slices.DeleteFunc(homes, func(pkg *types.Package) bool { return pkg == nil }) // The type error has no package.
}

// namedIn returns the named type that t is or points to, or nil.
func namedIn(t types.Type) *types.Named {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		t = p.Elem()
	}
	named, _ := types.Unalias(t).(*types.Named)
	return named
}

func declarationOf(t types.Type) token.Pos {
	if named := namedIn(t); named != nil {
		return named.Obj().Pos()
	}
	return token.NoPos
}

// declaredTypes returns the concrete types that a package declares, unless they are generic, and the pointers to them.
func declaredTypes(pkg *types.Package) (list []types.Type) {
	for _, name := range pkg.Scope().Names() {
		o, ok := pkg.Scope().Lookup(name).(*types.TypeName)
		if !ok {
			continue
		}
		if t, ok := o.Type().(*types.Named); ok && t.TypeParams() == nil && !types.IsInterface(t) {
			list = append(list, t, types.NewPointer(t))
		}
	}
	return list
}

// yields reports whether a variable or a function of type t gives interface values that have the methods.
func yields(t types.Type, methods *types.Interface) bool {
	if sig, ok := t.(*types.Signature); ok {
		return slices.ContainsFunc(slices.Collect(sig.Results().Variables()), func(v *types.Var) bool { return yields(v.Type(), methods) })
	}
	return types.IsInterface(t) && types.Implements(t, methods)
}

// A survey is what the code of one package says about the host's values.
type survey struct {
	dynamic  []types.Type      // the concrete types that it converts to interfaces, or asserts
	funcs    []*lower.HostFunc // the functions that it uses as values
	imported []types.Object    // the functions and variables of other packages that it refers to
}

type surveyKey struct {
	pkg   *types.Package
	tests bool
}

// survey searches a package. It finds nothing if the source has not been loaded.
func (s *scope) survey(pkg *types.Package) *survey {
	key := surveyKey{pkg, s.tests}
	if s.surveys[key] != nil {
		return s.surveys[key]
	}
	found := new(survey)
	s.surveys[key] = found
	if s.Sources[pkg].Info == nil {
		return found
	}
	s.SSA.Package(pkg).Build()
	seen, imported := map[*ssa.Function]bool{}, map[types.Object]bool{}
	for _, fn := range lower.Functions(s.SSA.Package(pkg)) {
		if fn.TypeParams() != nil || !s.tests && s.isInTest(fn.Pos()) {
			continue
		}
		s.walk(fn, seen, func(instr ssa.Instruction) {
			switch instr := instr.(type) {
			case *ssa.MakeInterface:
				if !isOnlyPrinted(instr) {
					found.dynamic = append(found.dynamic, instr.X.Type())
				}
			case *ssa.TypeAssert:
				if !types.IsInterface(instr.AssertedType) {
					found.dynamic = append(found.dynamic, instr.AssertedType)
				}
			}
			found.funcs = append(found.funcs, lower.HostFuncsIn(instr)...)
			for _, operand := range instr.Operands(nil) {
				if m, ok := (*operand).(ssa.Member); ok && m.Object() != nil && m.Object().Pkg() != nil && m.Object().Pkg() != pkg {
					imported[m.Object()] = true
				}
			}
		})
	}
	found.imported = slices.Collect(maps.Keys(imported))
	return found
}

// isOnlyPrinted reports whether an interface value is made just to be among the variadic arguments of a function of
// the packages fmt, log or testing.
func isOnlyPrinted(box *ssa.MakeInterface) bool {
	store, ok := onlyUser(box).(*ssa.Store)
	if !ok {
		return false
	}
	element, ok := store.Addr.(*ssa.IndexAddr)
	if !ok || element.X.Referrers() == nil {
		return false
	}
	return slices.ContainsFunc(*element.X.Referrers(), func(user ssa.Instruction) bool {
		slice, ok := user.(*ssa.Slice)
		array, isNew := element.X.(*ssa.Alloc)
		if !ok || !isNew || array.Comment != "varargs" {
			return false
		}
		call, ok := onlyUser(slice).(*ssa.Call)
		if !ok || call.Call.StaticCallee() == nil || call.Call.StaticCallee().Object() == nil {
			return false
		}
		return slices.Contains([]string{"fmt", "log", "testing"}, call.Call.StaticCallee().Object().Pkg().Path())
	})
}

// onlyUser returns the instruction that uses v, or nil unless there is exactly one.
func onlyUser(v ssa.Value) ssa.Instruction {
	if users := *v.Referrers(); len(users) == 1 {
		return users[0]
	}
	return nil
}
