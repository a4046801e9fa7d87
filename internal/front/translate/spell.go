package translate

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path"
	"slices"
	"strconv"
	"strings"
)

// spell returns the code for the type t, as it must be written at a position.
// It reports an error if the type cannot be named there.
func (f *file) spell(t types.Type, at token.Pos) string {
	if !f.canSpell(t, at) {
		f.errorf(at, "this directive needs to name the type %s, which is hidden here or not exported by its package", f.typeName(t))
		return "_"
	}
	text, _ := speller{f, at, true}.spell(types.Default(t))
	return text
}

func (f *file) canSpell(t types.Type, at token.Pos) bool {
	_, ok := speller{f, at, false}.spell(types.Default(t))
	return ok
}

// A speller writes types as Go source.
type speller struct {
	*file
	at     token.Pos
	commit bool // add the imports and aliases that a type needs; false in a dry run
}

func (s speller) spell(t types.Type) (text string, ok bool) {
	ok = true
	part := func(t types.Type) string {
		text, spelled := s.spell(t)
		ok = ok && spelled
		return text
	}
	generic := func(obj types.Object, args *types.TypeList) string {
		var list []string
		for arg := range args.Types() {
			list = append(list, part(arg))
		}
		name, named := s.name(obj, len(list) > 0)
		ok = ok && named
		if len(list) > 0 {
			name += "[" + strings.Join(list, ", ") + "]"
		}
		return name
	}
	switch t := t.(type) {
	case *types.Basic:
		if t.Kind() == types.UnsafePointer {
			return s.name(types.Unsafe.Scope().Lookup("Pointer"), false)
		}
		return s.name(types.Universe.Lookup(t.Name()), false)
	case *types.TypeParam:
		if t.Obj().Name() == "_" {
			return s.blankParameter(t.Index()), true
		}
		return s.name(t.Obj(), false)
	case *types.Named:
		text = generic(t.Obj(), t.TypeArgs())
	case *types.Alias:
		if _, visible := (speller{s.file, s.at, false}).name(t.Obj(), true); !visible {
			return s.spell(t.Rhs())
		}
		text = generic(t.Obj(), t.TypeArgs())
	case *types.Pointer:
		text = "*" + part(t.Elem())
	case *types.Slice:
		text = "[]" + part(t.Elem())
	case *types.Array:
		text = fmt.Sprintf("[%d]%s", t.Len(), part(t.Elem()))
	case *types.Struct:
		var fields []string
		for i := range t.NumFields() {
			field := t.Field(i)
			declaration := part(field.Type())
			ok = ok && (field.Exported() || field.Pkg().Path() == s.Types.Path())
			if !field.Embedded() {
				declaration = field.Name() + " " + declaration
			}
			if t.Tag(i) != "" {
				declaration += " " + strconv.Quote(t.Tag(i))
			}
			fields = append(fields, declaration)
		}
		text = "struct{" + strings.Join(fields, "; ") + "}"
	case *types.Map:
		text = "map[" + part(t.Key()) + "]" + part(t.Elem())
	case *types.Chan:
		arrows := map[types.ChanDir]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}
		text = arrows[t.Dir()] + "(" + part(t.Elem()) + ")"
	case *types.Signature:
		text = "func" + signature(t, part)
	case *types.Union:
		var terms []string
		for term := range t.Terms() {
			text := part(term.Type())
			if term.Tilde() {
				text = "~" + text
			}
			terms = append(terms, text)
		}
		text = strings.Join(terms, " | ")
	case *types.Interface:
		var elements []string
		for embedded := range t.EmbeddedTypes() {
			elements = append(elements, part(embedded))
		}
		for m := range t.ExplicitMethods() {
			ok = ok && (m.Exported() || m.Pkg().Path() == s.Types.Path())
			elements = append(elements, m.Name()+signature(m.Signature(), part))
		}
		text = "interface{" + strings.Join(elements, "; ") + "}"
	default:
		ok = false
	}
	return text, ok
}

// signature returns the parameters and results of a function type, with each
// type written by spell.
func signature(t *types.Signature, spell func(types.Type) string) string {
	list := func(tuple *types.Tuple, variadic bool) string {
		var parts []string
		for i := range tuple.Len() {
			if t := tuple.At(i).Type(); variadic && i == tuple.Len()-1 {
				parts = append(parts, "..."+spell(elementOf(t)))
			} else {
				parts = append(parts, spell(t))
			}
		}
		return "(" + strings.Join(parts, ", ") + ")"
	}
	if t.Results().Len() == 0 {
		return list(t.Params(), t.Variadic())
	}
	return list(t.Params(), t.Variadic()) + " " + list(t.Results(), false)
}

func (s speller) qualifier(p *types.Package) string {
	if p.Path() == s.Types.Path() || !s.commit {
		return ""
	}
	return s.importName(p.Path(), p.Name())
}

// name returns the name of a type, or of an alias for it if a later declaration
// shadows it. It returns false if the type cannot be named.
func (s speller) name(obj types.Object, generic bool) (string, bool) {
	if p := obj.Pkg(); p != nil && p.Path() != s.Types.Path() {
		return s.qualifier(p) + "." + obj.Name(), obj.Exported() && obj.Parent() == p.Scope() && s.mayImport(p.Path())
	}
	if _, found := s.Types.Scope().Innermost(s.at).LookupParent(obj.Name(), s.at); found == obj {
		return obj.Name(), true
	}
	_, global := s.Types.Scope().LookupParent(obj.Name(), token.NoPos)
	_, isParameter := obj.Type().(*types.TypeParam)
	isLocal := obj.Parent() != nil && obj.Parent().Contains(s.at) && !isParameter
	switch {
	case generic || global != obj && !isLocal:
		return "", false
	case !s.commit:
		return "", true
	case global == obj:
		return s.declare("Type", obj.Name(), func(name string) string { return "type " + name + " = " + obj.Name() }), true
	case s.aliases[obj] == "":
		s.aliases[obj] = s.fresh(obj.Name())
	}
	return s.aliases[obj], true
}

// aliasesAfter returns the aliases that go after a declaration inside a function.
func (f *file) aliasesAfter(s *ast.DeclStmt) (code string) {
	for _, spec := range s.Decl.(*ast.GenDecl).Specs {
		if spec, ok := spec.(*ast.TypeSpec); ok && f.aliases[f.Info.Defs[spec.Name]] != "" {
			code += "\ntype " + f.aliases[f.Info.Defs[spec.Name]] + " = " + spec.Name.Name
		}
	}
	return code
}

// blankParameter returns the name that nameBlankParameters gives to a type
// parameter.
func (f *file) blankParameter(index int) string { return f.local("T" + strconv.Itoa(index)) }

// nameBlankParameters names the blank type parameters of a method's receiver, if a
// directive in it may have to spell them.
func (e *editor) nameBlankParameters(decl *ast.FuncDecl) {
	if decl.Recv == nil || !slices.ContainsFunc(e.regions, func(r *region) bool { return r.owner == decl }) {
		return
	}
	ast.Inspect(decl.Recv.List[0].Type, func(n ast.Node) bool {
		var parameters []ast.Expr
		switch n := n.(type) {
		case *ast.IndexExpr:
			parameters = []ast.Expr{n.Index}
		case *ast.IndexListExpr:
			parameters = n.Indices
		}
		for i, p := range parameters {
			if p.(*ast.Ident).Name == "_" {
				e.replace(p, e.blankParameter(i))
			}
		}
		return true
	})
}

// mayImport reports whether Go's rule for internal packages lets the file
// import a package.
func (f *file) mayImport(importPath string) bool {
	for dir := importPath; dir != "." && dir != "/"; dir = path.Dir(dir) {
		if path.Base(dir) == "internal" {
			return strings.HasPrefix(strings.TrimSuffix(f.Types.Path(), "_test")+"/", path.Dir(dir)+"/") || f.Types.Path() == "command-line-arguments"
		}
	}
	return true
}

// isPredeclared reports whether a name has its predeclared meaning at a position.
func (f *file) isPredeclared(name string, at token.Pos) bool {
	_, found := f.Types.Scope().Innermost(at).LookupParent(name, at)
	return found == types.Universe.Lookup(name)
}
