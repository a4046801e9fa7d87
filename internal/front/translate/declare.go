package translate

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// A mapper is a declare mapper directive.
type mapper struct {
	directive *directive.Directive
	typ       types.Type
	variable  *types.Var // the variable that the directive declares for its map clauses
	name      string     // the name of the generated package variable that holds the mapper
}

// A reduction is what a declare reduction directive defines for one of the types
// that it lists.
type reduction struct {
	directive           *directive.Directive
	name                string
	typ                 types.Type
	typeExpr            *directive.Expr // typ as the directive spells it
	combine, initialise string          // the names of the generated functions; initialise may be ""
}

// readDeclaration checks a declarative directive. If the directive stands
// inside a declaration, such as a var group, within is that declaration.
func (f *file) readDeclaration(d *directive.Directive, within ast.Decl) {
	f.ordersAtomics = f.ordersAtomics || d.Ordered
	switch {
	case d.Constructs.Has(directive.DeclareTarget):
		f.readDeclareTarget(d, within)
	case d.Constructs.Has(directive.DeclareMapper):
		f.readMapper(d)
	case d.Constructs.Has(directive.DeclareReduction):
		f.readReduction(d)
	case d.Find(directive.UnifiedSharedMemory) != nil:
		f.addPrerequisite(d)
	}
}

// A prerequisite is a directive, such as requires or declare mapper, that takes
// effect when a generated package variable is initialised. Every construct of
// the package refers to that variable, so Go initialises the variable before the
// construct runs, even if the construct is in another variable's initialiser.
type prerequisite struct {
	directive *directive.Directive
	variable  string
	inTest    bool // the directive is in a test file, so only test files can refer to the variable
}

func (f *file) addPrerequisite(d *directive.Directive) {
	f.prerequisites = append(f.prerequisites, prerequisite{d, f.fresh("ompReady"), f.isTest()})
}

// prerequisiteOf returns the name of the variable whose initialiser carries out d.
func (f *file) prerequisiteOf(d *directive.Directive) string {
	i := slices.IndexFunc(f.prerequisites, func(p prerequisite) bool { return p.directive == d })
	return f.prerequisites[i].variable
}

// mentionPrerequisites returns the statements that refer to the variables of
// the package's prerequisites.
func (f *file) mentionPrerequisites() (code string) {
	for _, p := range f.prerequisites {
		if f.isTest() || !p.inTest {
			code += "_ = " + p.variable + "\n"
		}
	}
	return code
}

// readDeclareTarget marks the variables that a declare target directive lists. A
// directive without a list applies to the declaration that follows it.
func (f *file) readDeclareTarget(d *directive.Directive, within ast.Decl) {
	markOnDevice := func(obj types.Object, pos token.Pos, link bool) {
		v, _ := obj.(*types.Var)
		switch g := f.globalOf(v); {
		case is[*types.Signature](obj.Type()) && v == nil: // Any function can be called from a kernel.
		case g == nil || obj.Pkg() != f.Types:
			f.errorf(pos, "declare target takes this package's variables and functions, and %s is neither", obj.Name())
		case effects.HostOnly(v.Type()) != "":
			f.errorf(pos, "%s is %s and stays on the host, so it cannot be declared for a device", v.Name(), effects.HostOnly(v.Type()))
		case g.onDevice && g.link != link:
			f.errorf(pos, "%s cannot be in both an enter and a link clause", v.Name())
		case !g.onDevice:
			g.onDevice = true
			g.link = link
			g.declared = d
			g.declaredInTest = f.isTest()
		}
	}
	for c, item := range items(d, directive.Enter, directive.Link) {
		id, ok := item.Expr.Node.(*ast.Ident)
		if !ok {
			f.errorf(item.Pos, "declare target takes whole variables and functions, not %s", item.Text)
		} else if obj := f.Types.Scope().Lookup(id.Name); obj != nil {
			markOnDevice(obj, item.Pos, c.Kind == directive.Link)
		} else {
			f.errorf(item.Pos, "unknown variable %s%s", quote(id.Name), suggestion(id.Name, f.Types.Scope().Names()))
		}
	}
	if len(d.Clauses) > 0 {
		return
	}
	decl := within
	next := slices.IndexFunc(f.syntax.Decls, func(decl ast.Decl) bool { return decl.Pos() > d.Pos })
	if decl == nil && next >= 0 {
		decl = f.syntax.Decls[next]
	}
	if _, isFunc := decl.(*ast.FuncDecl); isFunc {
		return
	}
	variables, _ := decl.(*ast.GenDecl)
	if variables == nil || variables.Tok != token.VAR {
		f.errorf(d.Pos, `"declare target" without a list must stand above a var or func declaration`)
		return
	}
	for _, spec := range variables.Specs {
		if spec.Pos() > d.Pos {
			for _, name := range spec.(*ast.ValueSpec).Names {
				markOnDevice(f.Info.Defs[name], name.Pos(), false)
			}
			if within != nil { // Inside a var group, the directive applies only to the next line.
				return
			}
		}
	}
}

// checkType returns the type that e names in the scope at the given position. If e
// names no type, checkType reports an error and returns nil.
func (f *file) checkType(e *directive.Expr, at token.Pos) types.Type {
	if !f.check(e, at) {
		return nil
	}
	tv := f.Info.Types[e.Node]
	named, ok := types.Unalias(tv.Type).(*types.Named)
	lacksArguments := ok && named.TypeParams().Len() > named.TypeArgs().Len()
	if !tv.IsType() || lacksArguments {
		f.errorf(e.Node.Pos(), "%s is not a type, or lacks its type arguments", types.ExprString(e.Node))
		return nil
	}
	return tv.Type
}

// introduce declares variables of type t, such as omp_in, in a new scope that
// covers only the given position. The position lies inside a directive's comment,
// so the user's code cannot see the variables. introduce returns the first of them.
func (f *file) introduce(at token.Pos, t types.Type, names ...string) (first *types.Var) {
	scope := types.NewScope(f.Info.Scopes[f.syntax], at, at+1, "directive")
	if existing := f.Types.Scope().Innermost(at); existing != scope { // An earlier Translate of the same package made the scope.
		scope = existing
	}
	for _, name := range slices.Backward(names) {
		scope.Insert(types.NewVar(token.NoPos, f.Types, name, t))
		first = scope.Lookup(name).(*types.Var)
		first.SetKind(types.LocalVar)
	}
	return first
}

func (f *file) readMapper(d *directive.Directive) {
	t := f.checkType(d.Types[0], d.Pos)
	if t == nil {
		return
	}
	if !is[*types.Struct](t) {
		f.errorf(d.Types[0].Node.Pos(), "a mapper is for a struct type, and %s is none", f.typeName(t))
		return
	}
	for _, other := range f.mappers {
		if other.directive.Name.Text == d.Name.Text && types.Identical(other.typ, t) {
			f.errorf(d.Pos, "this mapper for %s was declared at %s already", f.typeName(t), f.shortPosition(other.directive.Pos))
			return
		}
	}
	m := &mapper{directive: d, typ: t, variable: f.introduce(d.Pos+1, t, d.Variable.Text)}
	if !f.checkClauses(&region{Directive: d, scopePos: d.Pos + 1}) {
		return
	}
	for _, item := range items(d, directive.Map) {
		base := f.operand(item).base
		if k, _ := f.keyOf(base); k.variable != m.variable || strings.Contains(k.path, "*") || f.crossesPointer(base) {
			f.errorf(item.Pos, "a mapper takes %s, its fields and sections of them, not %s; give the type behind a pointer a mapper of its own", d.Variable.Text, item.Text)
		}
	}
	m.name = f.fresh("ompMapper_" + identifier(d.Name.Text+" "+types.ExprString(d.Types[0].Node)))
	f.mappers = append(f.mappers, m)
	f.addPrerequisite(d)
}

// crossesPointer reports whether a chain of field selections dereferences a
// pointer.
func (f *file) crossesPointer(e ast.Expr) bool {
	selector, ok := ast.Unparen(e).(*ast.SelectorExpr)
	return ok && f.Info.Selections[selector] != nil && (f.Info.Selections[selector].Indirect() || f.crossesPointer(selector.X))
}

// mapperFor returns the name of the generated variable for the mapper that has
// the given name and suits item's type. If there is no such mapper, mapperFor
// reports an error and returns "_".
func (f *file) mapperFor(name directive.Word, item *directive.Item) string {
	t := f.typeOf(f.operand(item).base)
	if elem := elementOf(t); elem != nil {
		t = elem
	} else if p, ok := effects.Core(t).(*types.Pointer); ok {
		t = p.Elem()
	}
	var names []string
	for _, m := range f.mappers {
		if types.Identical(m.typ, t) {
			names = append(names, m.directive.Name.Text)
			if m.directive.Name.Text == name.Text {
				return m.name
			}
		}
	}
	f.errorf(name.Pos, "this package has no mapper %s for %s%s", quote(name.Text), f.typeName(t), suggestion(name.Text, names))
	return "_"
}

// isDeclared reports whether a declare reduction directive defines the operator
// for t.
func (u *pkgState) isDeclared(operator string, t types.Type) bool {
	return slices.ContainsFunc(u.reductions, func(r *reduction) bool { return r.name == operator && types.Identical(r.typ, t) })
}

func (f *file) readReduction(d *directive.Directive) {
	for i, typeExpr := range d.Types {
		t := f.checkType(typeExpr, d.Pos)
		if t == nil {
			continue
		}
		if f.isDeclared(d.Name.Text, t) {
			f.errorf(typeExpr.Node.Pos(), "the reduction %s is declared twice for %s", d.Name.Text, f.typeName(t))
			continue
		}
		// Each type gets two positions inside the directive's comment, for two scopes.
		combinerPos := d.Pos + 1 + 2*token.Pos(i)
		initialiserPos := combinerPos + 1
		f.introduce(combinerPos, t, "omp_in", "omp_out")
		f.introduce(initialiserPos, t, "omp_orig", "omp_priv")
		stem := identifier(d.Name.Text + " " + types.ExprString(typeExpr.Node))
		r := &reduction{directive: d, name: d.Name.Text, typ: t, typeExpr: typeExpr, combine: f.fresh("ompCombine_" + stem)}
		f.check(d.Combiner, combinerPos)
		if c := d.Find(directive.Initializer); c != nil && f.check(c.Value, initialiserPos) {
			r.initialise = f.fresh("ompInitialise_" + stem)
		}
		f.reductions = append(f.reductions, r)
	}
}

// declarationText returns the code for a declarative directive.
func (f *file) declarationText(d *directive.Directive) (code string) {
	if d.Find(directive.UnifiedSharedMemory) != nil {
		return fmt.Sprintf("\nvar %s = %s(&%s, %s)\n", f.prerequisiteOf(d), f.rt("Require"), f.site(d.Pos), f.api("UnifiedSharedMemory"))
	}
	for _, name := range f.Types.Scope().Names() {
		v, _ := f.Types.Scope().Lookup(name).(*types.Var)
		if g := f.globalOf(v); g != nil && g.declared == d && !g.link {
			code += fmt.Sprintf("\nvar %s = %s(&%s, %q, &%s)\n", f.local("ompDeclared_"+name), f.rt("Declare"), f.site(d.Pos), name, name)
		}
	}
	for _, m := range f.mappers {
		if m.directive == d {
			code += f.mapperText(m)
		}
	}
	statements := func(e *directive.Expr) string { return f.text(e.Node.(*ast.FuncLit).Body, scope{}) }
	for _, r := range f.reductions {
		if r.directive != d {
			continue
		}
		t := f.text(r.typeExpr.Node, scope{})
		code += fmt.Sprintf("\nfunc %s(omp_out, omp_in %s) %[2]s {%s%s\nreturn omp_out\n}\n", r.combine, t, f.atLine(d.Pos), statements(d.Combiner))
		if r.initialise != "" {
			code += fmt.Sprintf("\nfunc %s(omp_orig %s) (omp_priv %[2]s) {%s%s\nreturn\n}\n", r.initialise, t, f.atLine(d.Pos), statements(d.Find(directive.Initializer).Value))
		}
	}
	return code
}

// mapperText returns the code for a mapper. It declares the mapper's variable
// first and defines its clauses in a second declaration, so that mappers can
// refer to each other without an initialisation cycle.
func (f *file) mapperText(m *mapper) string {
	d := m.directive
	t := f.text(d.Types[0].Node, scope{})
	v := d.Variable.Text
	parts := f.local("parts")
	s := scope{}.binding(key{variable: m.variable}, binding{text: "(*" + v + ")"})
	var clauses []string
	for c, item := range items(d, directive.Map) {
		clauses = append(clauses, f.mapClause(c, item, attachFields, s))
	}
	code := fmt.Sprintf("\nvar %s = %s[%s]()\n\nvar %[9]s = %[1]s.Define(func(%[4]s *%[3]s, %[5]s *%[6]s) {%[7]s%[8]s\n})",
		m.name, f.rt("NewMapper"), t, v, parts, f.api("Parts"), f.atLine(d.Pos), call(parts+".Map", clauses...), f.prerequisiteOf(d))
	if d.Name.Text == "" {
		code += fmt.Sprintf(" && %s.Check(%s.Declare())", f.site(d.Pos), m.name)
	}
	return code + "\n"
}
