package api

import (
	"bytes"
	"errors"
	"fmt"
	"go/format"
	"go/types"
	"maps"
	"slices"
	"strings"
)

// A declarer writes the API of a package as Go source without bodies. Unlike the
// compiler's export data, source can be read in a review and by every later version of Go.
type declarer struct {
	pkg     *types.Package
	body    bytes.Buffer
	imports map[string]bool
}

// declarations returns the record of a package. It fails if the record would have to name
// a type that users cannot name.
func declarations(pkg *types.Package) ([]byte, error) {
	d := &declarer{pkg: pkg, imports: map[string]bool{}}
	for _, name := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(name); object.Exported() || d.isUsedConstraint(object) {
			d.object(object)
		}
	}
	var err error
	text := fmt.Appendf(nil, "// Written by \"go test ./api -update\". Do not edit.\n\npackage %s\n\n", pkg.Name())
	for _, path := range slices.Sorted(maps.Keys(d.imports)) {
		text = fmt.Appendf(text, "import %q\n", path)
		if isInternal(path) {
			err = errors.Join(err, fmt.Errorf("the API of %s names a type of %s", pkg.Path(), path))
		}
	}
	if err != nil {
		return nil, err
	}
	return format.Source(append(text, d.body.Bytes()...))
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// isUsedConstraint reports whether object constrains a type parameter of an exported function.
// No other unexported type is declared, so a record that names one does not compile.
func (d *declarer) isUsedConstraint(object types.Object) bool {
	for _, name := range d.pkg.Scope().Names() {
		if f, ok := d.pkg.Scope().Lookup(name).(*types.Func); ok && f.Exported() {
			for p := range f.Signature().TypeParams().TypeParams() {
				if named, ok := p.Constraint().(*types.Named); ok && named.Obj() == object {
					return true
				}
			}
		}
	}
	return false
}

func (d *declarer) printf(format string, args ...any) { fmt.Fprintf(&d.body, format, args...) }

func (d *declarer) qualifier(other *types.Package) string {
	if other == d.pkg {
		return ""
	}
	d.imports[other.Path()] = true
	return other.Name()
}

func (d *declarer) spell(t types.Type) string { return types.TypeString(t, d.qualifier) }

func (d *declarer) object(object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		if basic, ok := object.Type().(*types.Basic); ok && basic.Info()&types.IsUntyped != 0 {
			d.printf("const %s = %s\n", object.Name(), object.Val().ExactString())
		} else {
			d.printf("const %s %s = %s\n", object.Name(), d.spell(object.Type()), object.Val().ExactString())
		}
	case *types.Var:
		d.printf("var %s %s\n", object.Name(), d.spell(object.Type()))
	case *types.Func:
		d.function(object)
	case *types.TypeName:
		if named, ok := object.Type().(*types.Named); ok {
			d.named(named)
		} else {
			d.printf("%s\n", types.ObjectString(object, d.qualifier))
		}
	}
}

func (d *declarer) function(f *types.Func) {
	d.printf("func ")
	if receiver := f.Signature().Recv(); receiver != nil {
		d.printf("(%s) ", d.spell(receiver.Type()))
	}
	d.printf("%s%s\n", f.Name(), strings.TrimPrefix(d.spell(f.Type()), "func"))
}

func (d *declarer) named(named *types.Named) {
	d.printf("type %s ", d.spell(named))
	switch under := named.Underlying().(type) {
	case *types.Struct:
		d.fields(under)
	case *types.Interface:
		d.printf("interface {\n")
		for embedded := range under.EmbeddedTypes() {
			d.printf("%s\n", d.spell(embedded))
		}
		for m := range under.ExplicitMethods() {
			d.printf("%s%s\n", m.Name(), strings.TrimPrefix(d.spell(m.Type()), "func"))
		}
		d.printf("}\n")
	default:
		d.printf("%s\n", d.spell(under))
	}
	byName := func(a, b *types.Func) int { return strings.Compare(a.Name(), b.Name()) }
	for _, m := range slices.SortedFunc(named.Methods(), byName) {
		if m.Exported() {
			d.function(m)
		}
	}
}

// fields writes a struct. One blank field stands for all that are unexported, and keeps the
// one thing about them that users can depend on: whether they can be compared.
func (d *declarer) fields(s *types.Struct) {
	hidden := ""
	d.printf("struct {\n")
	for i := range s.NumFields() {
		f := s.Field(i)
		if !f.Exported() {
			if !types.Comparable(f.Type()) {
				hidden = "_ func()\n"
			} else if hidden == "" {
				hidden = "_ int\n"
			}
			continue
		}
		if !f.Embedded() {
			d.printf("%s ", f.Name())
		}
		d.printf("%s", d.spell(f.Type()))
		if tag := s.Tag(i); tag != "" {
			d.printf(" %#q", tag)
		}
		d.printf("\n")
	}
	d.printf("%s}\n", hidden)
}
