package translate

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Generated code must not shadow the user's names, nor be shadowed by them. So
// it declares no name that occurs anywhere in the user's package, and it uses a
// predeclared name only after checking that the user has not redeclared it.

// collectNames fills in taken and defined on its first call.
func (u *pkgState) collectNames() {
	if u.taken != nil {
		return
	}
	u.taken, u.defined, u.names = map[string]bool{}, map[string]bool{}, map[string]string{}
	for _, syntax := range u.Files {
		ast.Inspect(syntax, func(n ast.Node) bool {
			if id, ok := n.(*ast.Ident); ok {
				u.taken[id.Name] = true
				if obj, defines := u.Info.Defs[id]; defines && id != syntax.Name {
					_, isImport := obj.(*types.PkgName)
					u.defined[id.Name] = u.defined[id.Name] || !isImport
				}
			}
			return true
		})
	}
}

// fresh returns an unused name: want, or want with a numeric suffix.
func (u *pkgState) fresh(want string) string {
	u.collectNames()
	name := want
	for n := 2; u.taken[name] || types.Universe.Lookup(name) != nil; n++ {
		name = want + "_" + strconv.Itoa(n)
	}
	u.taken[name] = true
	return name
}

// local returns the name for a generated local variable. The same want always
// gives the same name, so a nested region shadows the variable of the region
// around it.
func (u *pkgState) local(want string) string {
	u.collectNames()
	if u.names[want] == "" {
		u.names[want] = u.fresh(want)
	}
	return u.names[want]
}

// identifier turns any text into an identifier, by joining its words with
// underscores.
func identifier(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return strings.Join(words, "_")
}

// declare adds a declaration to the end of the file, once for each purpose, and
// returns its name.
func (f *file) declare(kind, purpose string, declaration func(name string) string) string {
	if f.topLevel[kind+purpose] == "" {
		stem := identifier(strings.TrimSuffix(filepath.Base(f.name), ".go"))
		name := f.fresh(fmt.Sprintf("omp%s_%s_%d", kind, stem, len(f.topLevel)))
		f.topLevel[kind+purpose] = name
		text := declaration(name)
		f.trailer.WriteString("\n" + text + "\n")
	}
	return f.topLevel[kind+purpose]
}

// site returns the name of the omprt.Site variable for the directive at pos.
// The site has the file's base name only, because -trimpath could not remove a
// directory from a string literal.
func (f *file) site(pos token.Pos) string {
	at := f.Fset.Position(pos)
	return f.declare("Site", at.String(), func(name string) string {
		more := ""
		if i := slices.IndexFunc(f.regions, func(r *region) bool { return r.Pos == pos && r.plan != nil }); i >= 0 {
			more = f.planField(f.regions[i])
		}
		return fmt.Sprintf("var %s = %s{Source: %s{File: %q, Line: %d, Column: %d}%s}",
			name, f.rt("Site"), f.api("Source"), filepath.Base(at.Filename), at.Line, at.Column, more)
	})
}

// api and rt qualify a name of package target and of package omprt.
func (f *file) api(name string) string { return f.qualify(targetPath, "target", name) }
func (f *file) rt(name string) string  { return f.qualify(runtimePath, "omprt", name) }

// importName returns the name by which generated code refers to a package. It
// is the name of the user's own import if no declaration can shadow that;
// otherwise importName adds an import with a fresh name.
func (f *file) importName(path, name string) string {
	f.collectNames()
	for _, spec := range f.syntax.Imports {
		if p := f.Info.PkgNameOf(spec); p != nil && p.Imported().Path() == path && p.Name() != "." && p.Name() != "_" && !f.defined[p.Name()] {
			return p.Name()
		}
	}
	if f.imports[path] == "" {
		if f.names["import "+path] == "" {
			f.names["import "+path] = f.fresh(name)
		}
		f.imports[path] = f.names["import "+path]
	}
	return f.imports[path]
}
